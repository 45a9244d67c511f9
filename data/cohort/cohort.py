"""The Cohort: one row for each patient, whatever files it came from."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortlens.data.errors import InputError
from cohortlens.data.findings import Finding, Question
from cohortlens.data.variables import Endpoint, Variable

_COLUMNS_AT_ONCE = 200


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Patients and what is known about them. A subgroup shares its parent's columns and adds a row index."""

    name: str
    # Changes whenever a value or its meaning does; cache keys rest on it.
    fingerprint: str
    frame: pl.DataFrame
    id_column: str
    variables: Mapping[str, Variable]
    endpoints: Mapping[str, Endpoint] = field(default_factory=dict)
    # What a command or script passes to open the same cohort again.
    sources: tuple[str, ...] = ()
    sheets: tuple[str, ...] = ()
    # The workspace item that holds it, if it is saved.
    dataset_id: str | None = None
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    simulated: bool = False
    row_noun: str = "patient"
    # Long tables with a `patient` column. "alterations": gene, kind, effect, change.
    # "timeline": start, stop (days), kind, detail. "assays": block, genes.
    records: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    rows: NDArray[np.int64] | None = None

    def __len__(self) -> int:
        return self.frame.height if self.rows is None else len(self.rows)

    def __repr__(self) -> str:
        return f"<Cohort {self.name}: {len(self):,} {self.row_noun}s, {len(self.variables):,} variables>"

    @property
    def positions(self) -> NDArray[np.int64]:
        """Each patient's row in the whole cohort."""
        return np.arange(len(self)) if self.rows is None else self.rows

    @property
    def ids(self) -> pl.Series:
        return self._take(self.frame.get_column(self.id_column))

    @property
    def treatment(self) -> Variable | None:
        return next((v for v in self.variables.values() if v.role == "treatment"), None)

    @property
    def questions(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_open]

    def concept(self, key: str) -> Variable | None:
        """The variable that stands for a concept of the vocabulary, such as "stage"."""
        return next((v for v in self.variables.values() if v.concept == key), None)

    def findings_on(self, names: Iterable[str]) -> list[Finding]:
        """Those of these variables, and of the columns that they were computed from."""
        columns = set(names)
        waiting = list(columns) if self.findings else []
        while waiting:
            variable = self.variables.get(waiting.pop())
            sources = set(variable.sources if variable else ()) - columns
            columns |= sources
            waiting += sources
        return [finding for finding in self.findings if not columns.isdisjoint(finding.columns)]

    def require(self, names: Iterable[str]) -> None:
        """Ask the question that holds up any of these variables."""
        for finding in self.findings_on(names) if self.questions else ():
            if finding.holds_columns:
                raise Question(finding)

    def subset(self, keep: NDArray[Any]) -> Cohort:
        """The patients that a mask or an index picks."""
        return replace(self, rows=self.positions[keep])

    def whole(self) -> Cohort:
        return replace(self, rows=None)

    def variable(self, name: str) -> Variable:
        """Look a variable up by name or label, in any case."""
        return _look_up("variable", name, self.variables)

    def endpoint(self, name: str) -> Endpoint:
        return _look_up("endpoint", name, self.endpoints)

    def column(self, name: str) -> pl.Series:
        return self._take(self.frame.get_column(self.variable(name).name))

    def table(self, names: Iterable[str]) -> pl.DataFrame:
        return pl.DataFrame([self.column(name) for name in names])

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A variable's values, NaN where missing. A category must have numerals for levels."""
        variable = self.variable(name)
        if variable.kind == "number":
            return self.column(name).cast(pl.Float64).to_numpy()
        if not variable.has_numerals:
            raise self._wrong_kind(variable, "a number")
        return np.array([*map(float, variable.levels), np.nan])[self.codes(name)]

    def codes(self, name: str) -> NDArray[np.int64]:
        """Each patient's index into the variable's levels, −1 where missing."""
        variable = self.variable(name)
        if variable.kind != "category":
            raise self._wrong_kind(variable, "a category")
        return np.nan_to_num(self.matrix([name])[:, 0], nan=-1).astype(np.int64)

    def matrix(self, names: Sequence[str]) -> NDArray[np.float64]:
        """Patients by variables: numbers as they are, categories as level indexes, NaN where missing."""
        matrix = np.empty((len(names), len(self)))
        rows = slice(None) if self.rows is None else self.rows
        by_levels: dict[tuple[str, ...], list[tuple[int, pl.Series]]] = {}
        for place, variable in enumerate(map(self.variable, names)):
            column = self.frame.get_column(variable.name)
            if variable.kind == "number":
                matrix[place] = column.to_numpy()[rows]
            elif variable.kind == "category":
                by_levels.setdefault(variable.levels, []).append((place, column))
            else:
                raise self._wrong_kind(variable, "a number or a category")
        # A conversion has a fixed cost that would add up over 20,000 genes, so like columns go together.
        for alike in by_levels.values():
            for start in range(0, len(alike), _COLUMNS_AT_ONCE):
                places, columns = zip(*alike[start : start + _COLUMNS_AT_ONCE], strict=True)
                codes = pl.concat(columns).to_physical().to_numpy()
                matrix[list(places)] = codes.reshape(len(places), self.frame.height)[:, rows]
        return matrix.T

    def _take(self, column: pl.Series) -> pl.Series:
        return column if self.rows is None else column.gather(self.rows)

    def _wrong_kind(self, variable: Variable, needed: str) -> InputError:
        self.require([variable.name])
        advice = variable.note or "Choose another variable, or change its type in the review step."
        return InputError(
            f"{variable.name} is a {variable.kind} column, and {needed} is needed here. {advice}"
        )


def _look_up(noun: str, name: str, known: Mapping[str, Any]) -> Any:
    if name in known:
        return known[name]
    wanted = name.strip().casefold()
    for attribute in ("name", "label"):
        matches = [item for item in known.values() if getattr(item, attribute).casefold() == wanted]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise InputError(f"'{name}' could mean {' or '.join(item.name for item in matches)}. Give one.")
    by_folded = {key.casefold(): key for key in known}
    if close := difflib.get_close_matches(wanted, by_folded, n=3):
        hint = f"Did you mean {' or '.join(by_folded[key] for key in close)}?"
    else:
        hint = f"It has {', '.join(list(known)[:12]) or 'none'}{', …' if len(known) > 12 else '.'}"
    raise InputError(f"This cohort has no {noun} named '{name}'. {hint}")
