"""A cohort while it is being put together."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import orjson
import polars as pl

from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.data.findings import Finding
from cohortlens.data.recipe import EndpointChoice
from cohortlens.data.variables import Endpoint, Kind, Variable

_CELLS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Plan:
    """The likeliest way to make an endpoint."""

    choice: EndpointChoice
    # For each setting of `choice` that has several candidates, all of them.
    rivals: dict[str, Sequence[Any]] = field(default_factory=dict)
    # Whether its status is named for it, and so outranks other columns that tell who died.
    is_named: bool = False
    # Whether its time and status were paired only for want of other partners, and may not belong together.
    is_doubtful: bool = False


@dataclass
class Draft:
    """Typed columns in the order of `ids`. The ID column is not itself a variable."""

    ids: pl.Series
    columns: dict[str, pl.Series] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    endpoints: dict[str, Endpoint] = field(default_factory=dict)
    records: dict[str, pl.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # What `Typed` says of a column: what it awaits being, and which cells were unknown or partial.
    awaits: dict[str, Kind] = field(default_factory=dict)
    unknown: dict[str, pl.Series] = field(default_factory=dict)
    partial: dict[str, pl.Series] = field(default_factory=dict)
    # How each endpoint could be made, and how it was.
    plans: dict[str, Plan] = field(default_factory=dict)
    rules: dict[str, EndpointChoice] = field(default_factory=dict)
    # For the review step: what each table was taken to be, and columns that may be one variable.
    tables: dict[str, str] = field(default_factory=dict)
    suggested_pairs: dict[str, str] = field(default_factory=dict)
    partial_columns: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, cohort: Cohort) -> Draft:
        columns = cohort.frame.to_dict()
        ids = columns.pop(cohort.id_column)
        return cls(
            ids,
            columns,
            dict(cohort.variables),
            dict(cohort.endpoints),
            dict(cohort.records),
            [*cohort.notes],
            [*cohort.findings],
        )

    def add(self, variable: Variable, values: pl.Series) -> None:
        self.variables[variable.name] = variable
        self.columns[variable.name] = values if values.name == variable.name else values.alias(variable.name)

    def add_stacked(self, variables: Sequence[Variable], values: pl.Series) -> None:
        """Add variables whose columns lie end to end in `values`. They share its memory."""
        height = len(self.ids)
        for position, variable in enumerate(variables):
            self.variables[variable.name] = variable
            self.columns[variable.name] = values.slice(position * height, height).alias(variable.name)

    def amend(self, name: str, **changes: Any) -> None:
        """Change what is known of a variable. New levels recode its column."""
        self.variables[name] = replace(self.variables[name], **changes)
        if "levels" in changes and self.columns[name].dtype != pl.Enum(changes["levels"]):
            self.columns[name] = self.columns[name].cast(pl.String).cast(pl.Enum(changes["levels"]))

    def kind_of(self, name: str) -> Kind:
        """Its type, or the one that it will have once its question is answered."""
        return self.awaits.get(name) or self.variables[name].kind

    def free_name(self, name: str, suffix: str) -> str:
        """`name`, with `suffix` added for as long as it is taken."""
        while name in self.variables or name == self.ids.name:
            name = f"{name} {suffix}"
        return name

    def view(self) -> Cohort:
        """The draft as it stands, for code that reads a Cohort."""
        frame = pl.DataFrame([self.ids, *self.columns.values()])
        return Cohort(
            "",
            "",
            frame,
            self.ids.name,
            self.variables,
            self.endpoints,
            findings=tuple(self.findings),
            records=self.records,
        )

    def finish(self, name: str, **details: Any) -> Cohort:
        """The Cohort, with its fingerprint. `details` are further fields of it, such as `row_noun`."""
        if self.ids.is_empty():
            raise InputError(f"{name} has a header and no patients.")
        notes = tuple(dict.fromkeys(self.notes))
        return replace(
            self.view(),
            name=name,
            fingerprint=self._fingerprint(details),
            notes=notes,
            **details,
        )

    def _fingerprint(self, details: dict[str, Any]) -> str:
        meanings = [
            details.get("simulated", False),
            *self.findings,
            *self.endpoints.values(),
            *self.variables.values(),
        ]
        digest = hashlib.sha256(orjson.dumps(meanings))
        recorded = [[column] for _, frame in sorted(self.records.items()) for column in frame]
        # Neighbours of one type are hashed together, as 20,000 columns one by one take seconds.
        batches, at_once = [[self.ids], *recorded], max(1, _CELLS_AT_ONCE // len(self.ids))
        for _, alike in groupby(self.variables.values(), lambda variable: (variable.kind, variable.levels)):
            columns = [self.columns[variable.name] for variable in alike]
            batches += [columns[start : start + at_once] for start in range(0, len(columns), at_once)]
        with ThreadPoolExecutor(2) as pool:
            digest.update(b"".join(pool.map(_digest, batches)))
        return digest.hexdigest()[:32]


def _digest(columns: list[pl.Series]) -> bytes:
    values = pl.concat(columns, rechunk=True).to_physical()
    if values.dtype == pl.String:
        return hashlib.sha256(values.fill_null("\x1e").str.join("\x1f").item().encode()).digest()
    digest = hashlib.sha256(values.fill_null(0).to_numpy().data)
    if values.has_nulls():
        digest.update(values.is_null().to_numpy().data)
    return digest.digest()
