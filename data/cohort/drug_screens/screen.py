"""A cohort seen as a screen: which line and which drug each row is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortlens.data.cohort import Cohort
from cohortlens.data.cohort.drug_screens import columns
from cohortlens.data.cohort.drug_screens.columns import Columns
from cohortlens.data.errors import InputError
from cohortlens.data.phrases import listing
from cohortlens.data.variables import Variable

ROW_NOUN = "line–drug pair"
NOT_A_SCREEN = (
    "This dataset is not a drug screen, which is a table with a cell line, a drug and a response in each row."
)


@dataclass(frozen=True)
class Units:
    """The lines or the drugs of some pairs: each pair's index, and each unit's label and first pair."""

    noun: str
    index: NDArray[np.int64]
    labels: list[str]
    first: NDArray[np.int64]

    @classmethod
    def of(cls, noun: str, labels: pl.Series, rows: NDArray[np.int64]) -> Units:
        labels = labels.fill_null(f"unnamed {noun}")
        every = labels.unique().sort().to_list()
        codes = labels.cast(pl.Enum(every)).to_physical().to_numpy()[rows]
        present, first, index = np.unique(codes, return_index=True, return_inverse=True)
        return cls(noun, index, [every[code] for code in present], first)

    def __len__(self) -> int:
        return len(self.labels)

    def find(self, name: str) -> int:
        if name in self.labels:
            return self.labels.index(name)
        wanted = name.strip().casefold()
        close = [label for label in self.labels if label.casefold() == wanted] or [
            label for label in self.labels if label.casefold().startswith(f"{wanted} (")
        ]
        if len(close) == 1:
            return self.labels.index(close[0])
        if close:
            raise InputError(f"{name} was screened more than once. Choose among {listing(close)}.")
        similar = [label for label in self.labels if wanted[:4] in label.casefold()] or self.labels
        raise InputError(f"No {self.noun} named '{name}' passes the filters. There are {listing(similar)}.")


@dataclass(frozen=True)
class Screen:
    cohort: Cohort
    columns: Columns

    @classmethod
    def of(cls, cohort: Cohort) -> Screen:
        if cohort.row_noun != ROW_NOUN:
            raise InputError(f"{NOT_A_SCREEN} Try the example simulated-screen.")
        return cls(cohort, columns.find(cohort.variables))

    @cached_property
    def lines(self) -> Units:
        """Numbered, if their names were marked as identifiers, as a patient-derived line's can be."""
        named = labels(self.cohort.frame, self.columns, "line")
        if self.cohort.variables[self.columns["line"]].role == "identifier":
            numbers = named.rank("dense").cast(pl.String)
            named = "Line " + numbers.str.zfill(len(str(named.n_unique())))
        return Units.of("line", named, self.cohort.positions)

    @cached_property
    def drugs(self) -> Units:
        """One for each release and drug ID."""
        return Units.of("drug", labels(self.cohort.frame, self.columns, "drug"), self.cohort.positions)

    @cached_property
    def compounds(self) -> NDArray[np.int64]:
        """Each pair's drug by name alone, so that a second ID or release is never taken for a new drug."""
        return self.cohort.codes(self.columns["drug"])

    @property
    def descriptions(self) -> list[Variable]:
        """The numbers and categories that may describe a line or a drug, without naming it or its doses."""
        reserved = {
            name for role, name in self.columns.items() if role not in ("tissue", "msi", "pathway", "target")
        }
        return [
            variable
            for variable in self.cohort.variables.values()
            if variable.kind in ("number", "category")
            and variable.role == "baseline"
            and variable.name not in reserved
        ]

    def variable(self, role: str) -> Variable | None:
        return self.cohort.variables[self.columns[role]] if role in self.columns else None

    def response(self, name: str | None = None) -> Variable:
        variable = self.cohort.variable(name or str(columns.response(self.columns)))
        if variable.kind != "number":
            raise InputError(
                f"The response must be a number, and {variable.label} is a {variable.kind} column."
            )
        return variable

    def top_dose(self, response: Variable) -> NDArray[np.float64]:
        """The highest dose tested on the scale of the response. NaN where unknown, or where it is no dose."""
        if "top_dose" not in self.columns or response.name != self.columns.get("ln_ic50"):
            return np.full(len(self.cohort), np.nan)
        dose = self.cohort.numbers(self.columns["top_dose"])
        return np.log(np.where(dose > 0, dose, np.nan))


def labels(frame: pl.DataFrame, found: Columns, unit: str) -> pl.Series:
    """Each row's line or drug by name, with its ID or release where the name alone would be ambiguous."""
    parts = {"name": found[unit], "id": found[f"{unit}_id"]}
    parts |= {"release": found["release"]} if unit == "drug" and "release" in found else {}
    rows = frame.select(pl.col(column).alias(part) for part, column in parts.items())
    keys = [part for part in parts if part != "name"]
    units = rows.unique(keys, keep="first", maintain_order=True)
    details = [
        pl.when(pl.col(key).n_unique().over("name") > 1).then(pl.col(key).cast(pl.String)) for key in keys
    ]
    detail = pl.concat_str(details, separator=", ", ignore_nulls=True)
    name = pl.col("name").cast(pl.String)
    units = units.select(
        *keys, label=pl.when(detail != "").then(pl.format("{} ({})", name, detail)).otherwise(name)
    )
    return rows.join(units, on=keys, how="left", nulls_equal=True, maintain_order="left")["label"]
