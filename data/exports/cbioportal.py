"""A cBioPortal study folder: clinical files, calls, matrices, case lists and gene panels."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import polars as pl

from cohortlens.data.meaning import names
from cohortlens.data.readers import delimited
from cohortlens.data.table import Shape, Table

_CLINICAL = ("data_clinical_patient*", "data_clinical_sample*", "data_clinical.*", "data_bcr_clinical_data_*")
# Of each kind, the first pattern that matches is read: studies hold several versions of one measurement.
_MOLECULAR: tuple[tuple[Shape, str, tuple[str, ...]], ...] = (
    ("variants", "", ("data_mutations.*", "data_mutations_extended.*")),
    ("fusions", "", ("data_sv.*", "data_structural_variants.*")),
    ("matrix", "copy_number", ("data_cna.*", "data_CNA.*")),
    ("matrix", "expression", ("data_mrna*all_samples.*", "data_mrna*", "data_expression*", "data_RNA_Seq*")),
)
_ASSAYS = {
    "mutation": ("cases_sequenced.txt", "mutations"),
    "copy_number": ("cases_cna.txt", "cna"),
    "fusion": ("cases_sv.txt", "structural_variants"),
}
ReadFile = Callable[[Path], Table]


def is_study(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in _CLINICAL)


def read(folder: Path, read_file: ReadFile) -> list[Table]:
    study = _settings(folder / "meta_study.txt").get("cancer_study_identifier") or folder.name
    used = [path for pattern in _CLINICAL for path in sorted(folder.glob(pattern))]
    tables = [replace(read_file(path), shape="patients") for path in used]
    for path in sorted(folder.glob("data_timeline*")):
        used.append(path)
        tables.append(replace(read_file(path), shape="timeline"))
    for shape, block, patterns in _MOLECULAR:
        if found := next((path for pattern in patterns for path in sorted(folder.glob(pattern))), None):
            used.append(found)
            tables.append(replace(read_file(found), shape=shape, hints={"block": block}))
    tables += _coverage(folder, read_file) + _panels(folder)
    if unread := [
        path.name
        for path in sorted(folder.glob("data_*"))
        if path not in used and "gene_panel" not in path.name
    ]:
        note = f"These files of {study} were not read: {names.listed(unread)}. "
        note += "Add one as a further source to use it."
        tables[0] = replace(tables[0], notes=(*tables[0].notes, note))
    return [replace(table, hints={**table.hints, "study": study}) for table in tables]


def _coverage(folder: Path, read_file: ReadFile) -> list[Table]:
    """Which samples each assay was run on, and with which panel."""
    matrix_file = next(iter(sorted(folder.glob("data_gene*matrix*"))), None)
    matrix = read_file(matrix_file).frame if matrix_file else pl.DataFrame()
    sample = names.sample_column(matrix.columns)
    rows: list[tuple[str, str, str | None]] = []
    for assay, (case_list, column) in _ASSAYS.items():
        has_panels = sample and column in matrix.columns
        panels = (
            dict(matrix.select(sample, column).filter(pl.col(column) != "NA").rows()) if has_panels else {}
        )
        samples = _settings(folder / "case_lists" / case_list).get("case_list_ids", "").split()
        if assay == "fusion":
            # Some studies list only the samples in which a structural variant was found.
            samples += list(panels) or [row[0] for row in rows if row[1] == "mutation"]
        rows += [(name, assay, panels.get(name)) for name in dict.fromkeys(samples or panels)]
    frame = pl.DataFrame(rows, schema=dict.fromkeys(("sample", "assay", "panel"), pl.String), orient="row")
    return [Table("case lists", frame, "coverage")] if rows else []


def _panels(folder: Path) -> list[Table]:
    described = [
        _settings(path) for path in sorted(folder.rglob("*gene_panel*.txt")) if "matrix" not in path.name
    ]
    rows = [
        (panel.get("stable_id"), gene) for panel in described for gene in panel.get("gene_list", "").split()
    ]
    return (
        [Table("gene panels", pl.DataFrame(rows, schema=["panel", "gene"], orient="row"), "panel")]
        if rows
        else []
    )


def _settings(path: Path) -> dict[str, str]:
    lines = delimited.utf8(path.read_bytes(), path.name).decode().splitlines() if path.is_file() else []
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
