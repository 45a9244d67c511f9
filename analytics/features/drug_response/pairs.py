"""The measured pairs that an analysis of a screen works on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.features.drug_response.options import DrugOptions
from cohortlens.analytics.inputs.sample import Sample
from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.regression import two_way
from cohortlens.data.cohort.drug_screens.screen import Screen, Units
from cohortlens.data.errors import InputError
from cohortlens.data.variables import CLINICAL_BLOCKS, Variable


@dataclass(frozen=True)
class MeasuredPairs:
    sample: Sample
    response: Variable

    @cached_property
    def screen(self) -> Screen:
        return Screen.of(self.sample.cohort)

    @cached_property
    def y(self) -> Floats:
        return self.sample.cohort.numbers(self.response.name)

    @property
    def lines(self) -> Units:
        return self.screen.lines

    @property
    def drugs(self) -> Units:
        return self.screen.drugs

    @cached_property
    def top_dose(self) -> Floats:
        return self.screen.top_dose(self.response)

    @property
    def extrapolated(self) -> Bools:
        return self.y > self.top_dose

    @cached_property
    def above_top_dose(self) -> pl.Series:
        """`extrapolated` for a table: null where the top dose is unknown."""
        return pl.Series(self.extrapolated).set(pl.Series(~np.isfinite(self.top_dose)), None)

    @cached_property
    def drug_means(self) -> Floats:
        return two_way.group_means(self.y, self.drugs.index, len(self.drugs))

    @cached_property
    def drug_sds(self) -> Floats:
        """NaN for a drug with under three lines, or with one value in all."""
        drug = self.drugs.index
        counts, squares = np.bincount(drug), np.bincount(drug, (self.y - self.drug_means[drug]) ** 2)
        return np.where(
            (counts > 2) & (squares > 1e-18), np.sqrt(squares / np.maximum(counts - 1, 1)), np.nan
        )

    @property
    def lower_is_sensitive(self) -> bool:
        """Known for LN_IC50 and AUC. Other responses are only ever called lower or higher."""
        return self.response.name in (self.screen.columns.get("ln_ic50"), self.screen.columns.get("auc"))

    @property
    def directions(self) -> tuple[str, str]:
        return ("more sensitive", "more resistant") if self.lower_is_sensitive else ("lower", "higher")

    def respond(self, difference: float) -> str:
        """`are more sensitive to`, for lines whose response differs by this much."""
        if self.lower_is_sensitive:
            return f"are {self.directions[int(difference > 0)]} to"
        return f"have a {self.directions[int(difference > 0)]} {self.response.label} under"

    @property
    def axis_title(self) -> str:
        return self.response.axis_title + " (lower is more sensitive)" * self.lower_is_sensitive

    @cached_property
    def z_scores(self) -> Floats:
        """Each response in SDs from its drug's mean."""
        return (self.y - self.drug_means[self.drugs.index]) / self.drug_sds[self.drugs.index]

    @property
    def most_varied_drug(self) -> int:
        return int(np.argmax(np.nan_to_num(self.drug_sds) * np.sqrt(np.bincount(self.drugs.index))))

    def of_drugs(self, role: str) -> pl.Series:
        """Each drug's target or pathway; null where unknown."""
        if not (variable := self.screen.variable(role)):
            return pl.Series([None] * len(self.drugs), dtype=pl.String)
        return self.sample.cohort.column(variable.name).gather(self.drugs.first).cast(pl.String)

    def described(self, role: str, drug: int) -> str:
        return self.of_drugs(role)[int(drug)] or ""

    @property
    def size(self) -> str:
        return f"{wording.count(len(self.lines), 'line')} and {wording.count(len(self.drugs), 'drug')}"

    def table(self, values: Floats) -> Floats:
        """One value for each pair, as lines by drugs, NaN where untested."""
        table = np.full((len(self.lines), len(self.drugs)), np.nan)
        table[self.lines.index, self.drugs.index] = values
        return table

    def by_unit(self, variables: list[Variable], unit: Units) -> Floats:
        """Lines or drugs by variables, as `Cohort.matrix` codes them."""
        cohort = self.sample.cohort
        values = cohort.subset(unit.first).matrix([variable.name for variable in variables])
        for column, variable in zip(values.T, variables, strict=True):
            # A column of the response table may be blank in some of a line's rows.
            if variable.block in CLINICAL_BLOCKS and np.isnan(column).any():
                np.fmax.at(column, unit.index, cohort.matrix([variable.name])[:, 0])
        return values

    def extrapolation_note(self) -> str:
        if not (known := self.above_top_dose.count()):
            return ""
        advice = " AUC needs no extrapolation: choose it as the response." * ("auc" in self.screen.columns)
        return (
            f"{wording.percent(self.extrapolated.sum() / known)} of the {self.response.label} values lie "
            f"above the top dose tested, so they were extrapolated from the fitted curve.{advice}"
        )


def known_columns(table: pl.DataFrame) -> pl.DataFrame:
    return table.select(column for column in table if column.count())


def measured_pairs(context: Context, options: DrugOptions, drugs: tuple[str, ...] = ()) -> MeasuredPairs:
    screen = Screen.of(context.cohort)
    response, chosen = screen.response(options.response), np.ones(len(context.cohort), bool)
    for role, wanted in (("tissue", options.tissue), ("pathway", options.pathway)):
        if wanted:
            chosen &= np.isin(
                context.cohort.codes(_column(screen, role).name), _levels(_column(screen, role), wanted)
            )
    if drugs:
        chosen &= np.isin(screen.drugs.index, [screen.drugs.find(name) for name in drugs])
    sample = Sample(context.cohort).keep(chosen, "outside the chosen tissues, pathways or drugs")
    return MeasuredPairs(sample.complete([response.name]), response)


def _column(screen: Screen, role: str) -> Variable:
    if variable := screen.variable(role):
        return variable
    unit = "line" if role == "tissue" else "drug"
    raise InputError(f"This screen has no {role} column. Add a table that gives each {unit} its {role}.")


def _levels(variable: Variable, wanted: tuple[str, ...]) -> Ints:
    known = {level.casefold(): index for index, level in enumerate(variable.levels)}
    if unknown := [name for name in wanted if name.casefold() not in known]:
        raise InputError(
            f"{variable.label} has no '{unknown[0]}'. It has {wording.listing(variable.levels, 30)}."
        )
    return np.array([known[name.casefold()] for name in wanted])
