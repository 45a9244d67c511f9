"""A column once it has a type."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from cohortlens.data.findings import Choice, Finding, FindingKind
from cohortlens.data.phrases import listing
from cohortlens.data.variables import Kind


@dataclass(frozen=True)
class Typed:
    values: pl.Series
    kind: Kind
    ordered: bool = False
    unit: str = ""
    findings: tuple[Finding, ...] = ()
    # Cells that held something other than a value, which a blank date of death does not.
    unknown: pl.Series | None = None
    # Dates that were given to the month.
    partial: pl.Series | None = None
    # While a question is open the column stays text. This is what it will be.
    awaits: Kind | None = None

    def noting(self, kind: FindingKind, text: str) -> Typed:
        return replace(self, findings=(*self.findings, Finding(kind, text, (self.values.name,))))

    def without(self, unknown: pl.Series) -> Typed:
        """With these cells missing."""
        unknown = unknown.fill_null(False)
        together = unknown if self.unknown is None else unknown | self.unknown
        return replace(self, values=self.values.set(unknown, None), unknown=together)


def asking(cells: pl.Series, awaits: Kind, kind: FindingKind, text: str, answers: dict[str, Any]) -> Typed:
    """A column that waits for one of `answers`: {label: correction of the column}."""
    choices = tuple(Choice(label, {"columns": {cells.name: fix}}) for label, fix in answers.items())
    question = Finding(kind, text, (cells.name,), choices=choices, is_open=True)
    return Typed(cells.cast(pl.String), "text", findings=(question,), awaits=awaits)


def quoted(cells: pl.Series) -> str:
    """Such as "“a”, “b” (12 rows)"."""
    values = listing((f"“{value}”" for value in cells.unique().sort()), 4)
    return f"{values} ({len(cells):,} row{'s' * (len(cells) != 1)})"
