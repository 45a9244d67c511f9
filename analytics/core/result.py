"""The Request that page, command line and Python all make, and the Result that they all get."""

import html
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from cohortlens.analytics import wording
from cohortlens.analytics.figures.figure import Figure
from cohortlens.analytics.figures.shap_values import Explanation

# A table with a column of this name holds patient rows, and stays out of reports and slides by default.
PATIENT = "patient"


class Request(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    dataset: str | None = None
    filters: tuple[str, ...] = ()
    analysis: str
    options: dict[str, Any] = {}
    seed: int = 0


@dataclass(frozen=True)
class Provenance:
    """Where a result came from. The request's options are those that differ from the defaults."""

    request: Request
    title: str
    dataset_name: str
    fingerprint: str
    sources: tuple[str, ...]
    sheets: tuple[str, ...]
    filters_in_words: tuple[str, ...]
    simulated: bool
    row_noun: str
    version: str

    @property
    def patients_in_words(self) -> tuple[str, ...]:
        """The dataset, and then each filter."""
        return self.dataset_name + " (simulated data)" * self.simulated, *self.filters_in_words


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """Tables have snake_case columns at full precision; `p`, `q`, `*_p` and `*_q` print as p-values.

    The headline, notes and drawn text never hold a patient's identifier, since they go onto slides.
    """

    headline: str
    n: int
    methods: str
    # Whether the headline says that chance does not explain what it reports; None where it tests nothing.
    claims_finding: bool | None = None
    # The packages that fitted its models, for the methods paragraph.
    libraries: tuple[str, ...] = ()
    summary: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    # The SHAP values behind its figures, if any.
    explanation: Explanation | None = None
    notes: tuple[str, ...] = ()
    # Patients who passed the filters and were not used, by reason.
    left_out: Mapping[str, int] = field(default_factory=dict)
    # Columns of its tables that hold names or record numbers. They show on screen, and nowhere else.
    identifying: tuple[str, ...] = ()
    # The variables that it rests on, besides those that its options and tables name.
    uses: frozenset[str] = frozenset()
    # Whether it gives estimates for one patient, which every export must mark as for research.
    is_individual: bool = False
    provenance: Provenance | None = None

    @property
    def footer(self) -> str:
        """Dataset, filters and n, for the foot of a card, slide or figure."""
        if self.provenance is None:
            return f"n = {self.n:,}"
        return " · ".join(
            [*self.provenance.patients_in_words, wording.count(self.n, self.provenance.row_noun)]
        )

    def for_export(self) -> Result:
        """Without the identifying columns."""
        if not self.identifying:
            return self
        tables = {name: table.drop(self.identifying, strict=False) for name, table in self.tables.items()}
        return replace(self, tables=tables, identifying=())

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. A number that cannot be estimated is null."""
        tables = {name: table.to_dicts() for name, table in self.tables.items()}
        fields: dict[str, Any] = {
            "headline": self.headline,
            "claims_finding": self.claims_finding,
            "n": self.n,
        }
        fields |= {"summary": self.summary, "tables": tables}
        return plain({**fields, "notes": self.notes, "left_out": self.left_out, "methods": self.methods})

    def __repr__(self) -> str:
        return (
            f"<Result: {self.headline} Tables: {', '.join(self.tables)}. Figures: {', '.join(self.figures)}.>"
        )

    def _ipython_display_(self) -> None:
        from IPython.display import HTML, display

        display(HTML(f"<p><strong>{html.escape(self.headline)}</strong></p>"))
        display(*list(self.figures.values())[:1], *list(self.tables.values())[:1])
        display(HTML("<br>".join(html.escape(line) for line in (*self.notes, self.methods, self.footer))))


def plain(value: Any) -> Any:
    """The same value in the types that JSON has."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value.isoformat() if isinstance(value, date) else value
