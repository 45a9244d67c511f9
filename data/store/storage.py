"""Cohorts and their source tables as Parquet and JSON in a folder. Later releases must keep reading this."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.data.findings import Finding
from cohortlens.data.readers import footers
from cohortlens.data.table import Table
from cohortlens.data.variables import Endpoint, Variable

FORMAT = 2
# Parquet is slow with thousands of columns, so this many of one type are stored end to end as one.
_STACK_FROM = 200


def write_cohort(cohort: Cohort, folder: Path) -> None:
    about = {
        "format": FORMAT,
        **{
            name: getattr(cohort, name)
            for name in ("fingerprint", "id_column", "notes", "findings", "simulated", "row_noun")
        },
        "variables": list(cohort.variables.values()),
        "endpoints": list(cohort.endpoints.values()),
        "frame": _write_frame(cohort.frame, folder / "cohort"),
        "records": list(cohort.records),
    }
    for position, frame in enumerate(cohort.records.values()):
        frame.write_parquet(folder / f"records-{position}.parquet")
    (folder / "cohort.json").write_bytes(orjson.dumps(about))


def read_cohort(folder: Path, name: str) -> tuple[Cohort, int]:
    """With the format that it was saved in."""
    about = orjson.loads((folder / "cohort.json").read_bytes())
    if about["format"] > FORMAT:
        raise InputError(f"A newer CohortLens saved {name}. Upgrade to open it.")
    variables = (Variable(**_with_tuples(v)) for v in about["variables"])
    endpoints = (Endpoint(**_with_tuples(e)) for e in about["endpoints"])
    return Cohort(
        name=name,
        frame=_read_frame(about["frame"], folder / "cohort"),
        variables={variable.name: variable for variable in variables},
        endpoints={endpoint.name: endpoint for endpoint in endpoints},
        notes=tuple(about["notes"]),
        findings=tuple(map(Finding.from_json, about.get("findings", ()))),
        records={kind: _read(folder / f"records-{i}.parquet") for i, kind in enumerate(about["records"])},
        **{key: about[key] for key in ("fingerprint", "id_column", "simulated", "row_noun")},
    ), about["format"]


def write_tables(tables: Sequence[Table], folder: Path) -> None:
    folder.mkdir()
    about = [
        {
            name: getattr(table, name)
            for name in ("name", "shape", "labels", "levels", "notes", "findings", "hints")
        }
        | {"frame": _write_frame(table.frame, folder / str(position))}
        for position, table in enumerate(tables)
    ]
    (folder / "tables.json").write_bytes(orjson.dumps(about))


def read_tables(folder: Path) -> list[Table]:
    tables = []
    for position, about in enumerate(orjson.loads((folder / "tables.json").read_bytes())):
        about["frame"] = _read_frame(about["frame"], folder / str(position))
        about["levels"] = {name: tuple(order) for name, order in about["levels"].items()}
        findings = tuple(map(Finding.from_json, about.get("findings", ())))
        table = Table(**about | {"notes": tuple(about["notes"]), "findings": findings})
        # Format 1 has no findings, and kept a table's sums and legends as rows.
        tables.append(table if "findings" in about else footers.without_footer(table))
    return tables


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}


def _write_frame(frame: pl.DataFrame, stem: Path) -> dict[str, Any]:
    by_type: dict[str, list[pl.Series]] = {}
    for column in frame:
        by_type.setdefault(repr(column.dtype), []).append(column)
    stacks = [columns for columns in by_type.values() if len(columns) >= _STACK_FROM]
    plain = [column for columns in by_type.values() if len(columns) < _STACK_FROM for column in columns]
    pl.DataFrame(plain).write_parquet(f"{stem}.parquet")
    for position, columns in enumerate(stacks):
        pl.concat(columns, rechunk=True).to_frame("value").write_parquet(
            f"{stem}-{position}.parquet", compression="lz4", statistics=False
        )
    return {"columns": frame.columns, "stacks": [[column.name for column in columns] for columns in stacks]}


def _read_frame(about: dict[str, Any], stem: Path) -> pl.DataFrame:
    columns = _read(Path(f"{stem}.parquet")).to_dict()
    for position, stacked in enumerate(about["stacks"]):
        values = _read(Path(f"{stem}-{position}.parquet")).to_series()
        height = len(values) // len(stacked)
        columns |= {
            name: values.slice(index * height, height).alias(name) for index, name in enumerate(stacked)
        }
    return pl.DataFrame([columns[name] for name in about["columns"]])


def _read(path: Path) -> pl.DataFrame:
    return pl.read_parquet(path, glob=False)
