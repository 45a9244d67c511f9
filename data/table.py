"""A table as a file holds it, before any column has a type or a meaning."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from cohortlens.data.findings import Finding

# What one row is. "auto" leaves that to be worked out from the columns.
Shape = Literal["auto", "patients", "variants", "fusions", "matrix", "timeline", "coverage", "panel"]

# From this many numeric columns, a table holds a matrix of measurements.
WIDE = 100


@dataclass(frozen=True, eq=False)
class Table:
    """Cells are text, unless the file itself types them or the table is a wide block of numbers."""

    name: str
    frame: pl.DataFrame
    shape: Shape = "auto"
    labels: Mapping[str, str] = field(default_factory=dict)
    # The order that the file gives to a coded column's levels.
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    # What the file says of itself: "separator", "study", "block".
    hints: Mapping[str, str] = field(default_factory=dict)

    def renamed(self, renames: Mapping[str, str]) -> Table:
        if not renames:
            return self
        labels = {renames.get(name, name): label for name, label in self.labels.items()}
        levels = {renames.get(name, name): order for name, order in self.levels.items()}
        return replace(self, frame=self.frame.rename(dict(renames)), labels=labels, levels=levels)
