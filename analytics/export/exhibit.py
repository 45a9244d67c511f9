"""One figure, table or picture with what was found, as plain data that outlives its Result."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, Self

import orjson
from pydantic import BaseModel, ConfigDict

from cohortlens.analytics.core import tables
from cohortlens.analytics.core.result import PATIENT, Result
from cohortlens.analytics.figures.figure import Figure, Spec
from cohortlens.data.errors import InputError

# More rows and columns than these belong in a spreadsheet, not on slides or in a picture.
MAX_ROWS, MAX_COLUMNS = 120, 14
_PATIENT_HEADING = tables.heading(PATIENT)
# Other notes go to the speaker's notes, but this one stays in sight.
_FOR_RESEARCH = "For research use only"
_ABOUT_THE_POINTER = re.compile(r"(?:^|(?<=\. ))(?:Click|Drag|Hover)\b.*?\.(?: |$)")
# Printed values, by row and column.
Numbers = dict[str, dict[str, str]]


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
    # A result's finding is about its first figure, so any other is shown under its own name.
    secondary: bool = False
    analysis_title: str = ""
    # Set when it is added to a deck, for the deck's recipe.
    numbers: Numbers = {}

    @property
    def slide_title(self) -> str:
        return ": ".join(filter(None, [self.analysis_title, self.name])) if self.secondary else self.headline

    @property
    def says_what_it_shows(self) -> bool:
        """False for a figure with no axis title or annotation, such as one variable's bars."""
        layout = self.spec.get("layout", {})
        titled = (axis.get("title") for key, axis in layout.items() if key[1:5] == "axis")
        return self.kind != "figure" or any(titled) or bool(layout.get("annotations") or layout.get("shapes"))

    @property
    def patients(self) -> tuple[str, ...]:
        """The identifiers of those whom a table lists."""
        if _PATIENT_HEADING not in self.headings:
            return ()
        return tuple(dict.fromkeys(row[self.headings.index(_PATIENT_HEADING)] for row in self.rows))

    def with_case_labels(self, cases: Mapping[str, int]) -> Self:
        if not self.patients:
            return self
        at = self.headings.index(_PATIENT_HEADING)
        rows = tuple(
            (*row[:at], f"Case {cases.get(row[at], '')}".strip(), *row[at + 1 :]) for row in self.rows
        )
        return self.model_copy(update={"rows": rows})


def of_figure(result: Result, key: str) -> Exhibit:
    figure = result.figures[checked("figure", key, result.figures)]
    caption = _ABOUT_THE_POINTER.sub("", figure.caption).strip()
    shown: Spec = {"name": figure.title, "caption": caption, "spec": plain_spec(figure)}
    secondary = key != next(iter(result.figures)) and not figure.finding
    return Exhibit(kind="figure", key=key, secondary=secondary, **shown, **_finding(_about(result, figure)))


def of_table(result: Result, key: str) -> Exhibit:
    table = result.for_export().tables[checked("table", key, result.tables)]
    headings, rows = tables.readable(table[:MAX_ROWS, :MAX_COLUMNS])
    sizes = (("rows", MAX_ROWS, table.height), ("columns", MAX_COLUMNS, table.width))
    caption = " ".join(f"The first {most} of {n:,} {noun}." for noun, most, n in sizes if n > most)
    shown: Spec = {"name": tables.heading(key), "caption": caption, "headings": headings, "rows": rows}
    secondary = bool(result.figures) or key != next(iter(result.tables))
    drawn = [figure for figure in result.figures.values() if figure.table == key]
    own = _about(result, drawn[0]) if drawn else result
    return Exhibit(kind="table", key=key, secondary=secondary, **shown, **_finding(own))


def _about(result: Result, figure: Figure) -> Result:
    """With the figure's own finding and methods, where it has them. They are its table's too."""
    picked = result.provenance and result.provenance.request.options.get("picked")
    finding = figure.finding and figure.finding + f" Picked from {picked}." * bool(picked)
    return replace(result, headline=finding or result.headline, methods=figure.methods or result.methods)


def checked(noun: str, key: str, known: dict[str, Any]) -> str:
    if key not in known:
        raise InputError(f"This result has no {noun} named '{key}'. It has {', '.join(known) or 'none'}.")
    return key


def lists_patients(result: Result, key: str) -> bool:
    return PATIENT in result.tables[key].columns


def spec_as_json(figure: Figure) -> bytes:
    return orjson.dumps(
        figure.spec(),
        default=lambda values: values.tolist() if hasattr(values, "tolist") else list(values),
        option=orjson.OPT_SERIALIZE_NUMPY,
    )


def plain_spec(figure: Figure) -> Spec:
    return orjson.loads(spec_as_json(figure))


def _finding(result: Result) -> dict[str, Any]:
    return {
        "headline": result.headline,
        "footer": result.footer + f" · {_FOR_RESEARCH}" * result.is_individual,
        "analysis_title": result.provenance.title if result.provenance else "",
        "methods": result.methods,
        "notes": result.notes,
        "simulated": bool(result.provenance and result.provenance.simulated),
    }
