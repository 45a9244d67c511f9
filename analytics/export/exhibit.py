"""One figure, table or picture with what was found, as plain data that outlives its Result."""

from typing import Any, Literal

import orjson
from pydantic import BaseModel, ConfigDict

from cohortlens.analytics import tables
from cohortlens.analytics.figures.figure import Figure, Spec
from cohortlens.analytics.result import PATIENT, Result
from cohortlens.data.errors import InputError

# More rows than these belong in a spreadsheet, not on slides or in a picture.
MAX_ROWS = 120


class Exhibit(BaseModel):
    """Decks store this as JSON, so a new field needs a default and no field may change its meaning."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    kind: Literal["figure", "table", "picture"]
    key: str = ""
    name: str = ""
    caption: str = ""
    spec: Spec = {}
    headings: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
    png: bytes = b""
    headline: str = ""
    footer: str = ""
    methods: str = ""
    notes: tuple[str, ...] = ()
    simulated: bool = False


def of_figure(result: Result, key: str) -> Exhibit:
    figure = result.figures[checked("figure", key, result.figures)]
    shown = {"name": figure.title, "caption": figure.caption, "spec": plain_spec(figure)}
    return Exhibit(kind="figure", key=key, **shown, **_finding(result))


def of_table(result: Result, key: str) -> Exhibit:
    table = result.tables[checked("table", key, result.tables)]
    headings, rows = tables.readable(table.head(MAX_ROWS))
    caption = f"The first {MAX_ROWS} of {table.height:,} rows." if table.height > MAX_ROWS else ""
    shown: Spec = {"name": tables.heading(key), "caption": caption, "headings": headings, "rows": rows}
    return Exhibit(kind="table", key=key, **shown, **_finding(result))


def checked(noun: str, key: str, known: dict[str, Any]) -> str:
    if key not in known:
        raise InputError(f"This result has no {noun} named '{key}'. It has {', '.join(known) or 'none'}.")
    return key


def lists_patients(result: Result, key: str) -> bool:
    return PATIENT in result.tables[key].columns


def plain_spec(figure: Figure) -> Spec:
    encoded = orjson.dumps(
        figure.spec(),
        default=lambda values: values.tolist() if hasattr(values, "tolist") else list(values),
        option=orjson.OPT_SERIALIZE_NUMPY,
    )
    return orjson.loads(encoded)


def _finding(result: Result) -> dict[str, Any]:
    return {
        "headline": result.headline,
        "footer": result.footer,
        "methods": result.methods,
        "notes": result.notes,
        "simulated": bool(result.provenance and result.provenance.simulated),
    }
