"""A kept model's inputs in other patients, and what is missing or strange in each patient's own."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.features.prediction.kept.model import Predictor
from cohortlens.analytics.features.prediction.kept.uncalled_genes import Calls
from cohortlens.analytics.inputs.predictors import names_the_study, values_of
from cohortlens.analytics.methods.arrays import Bools, Floats
from cohortlens.data.cohort import Cohort
from cohortlens.data.cohort.drug_screens.annotations import FLAG_WORDS
from cohortlens.data.cohort.genomics.alterations import KINDS
from cohortlens.data.errors import InputError
from cohortlens.data.meaning.statuses import as_answer
from cohortlens.data.recipe import Correction
from cohortlens.data.values import cells
from cohortlens.data.variables import CLINICAL_BLOCKS, GENOMIC_BLOCKS, Variable

# A patient gets no class where their missing inputs carry more than this share of the model's variance.
MOST_UNKNOWN = 0.25
# From so many patients on, a column that is mostly strange is taken for a wrong unit or coding.
_ENOUGH_TO_REFUSE = 10
_MOST_NAMED = 6
_MOST_STRANGE = 0.2  # A few unknown values are new patients; more are another coding.


@dataclass(frozen=True)
class Inputs:
    """`values` are patients by the encoder's variables. The masks are patients by `model.needs`."""

    model: Predictor
    values: Floats
    # A level that the model's variable does not have, which `values` holds as missing.
    strange: Bools

    def __getitem__(self, rows: Bools | slice) -> Inputs:
        return Inputs(self.model, self.values[rows], self.strange[rows])

    @cached_property
    def unknown(self) -> Bools:
        """A level that no training patient had."""
        unknown, used = self.strange.copy(), self.model.pipeline.used
        for owner, level in self.model.pipeline.encoder.unseen:
            unknown[:, used == owner] |= self.values[:, [owner]] == level
        return unknown & self._counted

    @cached_property
    def missing(self) -> Bools:
        return np.isnan(self.values[:, self.model.pipeline.used]) & ~self.unknown & self._counted

    def outside(self, widths: float = 0) -> Bools:
        """A number beyond the training range by more than so many of that range's widths."""
        used, numbers = self.model.pipeline.used, [v.kind == "number" for v in self.model.needs]
        least, most, own = self.model.least[used], self.model.most[used], self.values[:, used]
        margin = widths * (most - least)
        return ((own < least - margin) | (own > most + margin)) & np.array(numbers, bool)

    @cached_property
    def unknown_share(self) -> Floats:
        """For each patient, the share of the score's variance that their missing inputs would carry."""
        pipeline, reference = self.model.pipeline, self.model.reference_patients
        patterns, index = np.unique(self.missing | self.unknown, axis=0, return_inverse=True)
        whole, shares = pipeline.score(reference), np.zeros(len(patterns))
        for place in np.flatnonzero(patterns.any(axis=1)):
            blanked = reference.copy()
            blanked[:, pipeline.used[patterns[place]]] = np.nan
            shares[place] = np.var(whole - pipeline.score(blanked)) / (whole.var() or 1)
        return np.minimum(shares, 1)[index.ravel()]

    @cached_property
    def can_be_classed(self) -> Bools:
        return (self.unknown_share <= MOST_UNKNOWN) & ~self.outside(1).any(axis=1)

    def marks(self) -> dict[str, pl.Series]:
        """Columns that name each patient's inputs of each kind."""
        labels = np.array([variable.label for variable in self.model.needs], object)
        masks = {"missing": self.missing, "unknown_level": self.unknown, "out_of_range": self.outside()}
        return {
            name: pl.Series(
                [wording.listing(labels[row], len(labels)) or None for row in mask], dtype=pl.String
            )
            for name, mask in masks.items()
        }

    def notes(self) -> list[str]:
        patients = len(self.values)

        def counted(mask: Bools) -> str:
            counts, needs = mask.sum(axis=0), self.model.needs
            order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            named = (needs[i].label + f" ({counts[i]:,})" * (patients > 1) for i in order)
            return wording.listing(named, _MOST_NAMED)

        kinds = {
            "Missing, and imputed from the training patients": self.missing,
            "A level that no training patient had, and so treated as missing": self.unknown,
            "Outside the training range": self.outside(),
        }
        return [f"{words}: {counted(mask)}." for words, mask in kinds.items() if mask.any()]

    @property
    def _counted(self) -> Bools:
        """New patients come from another study than those that were pooled, and count as their average."""
        return np.array([not names_the_study(variable) for variable in self.model.needs], bool)


def inputs_in(cohort: Cohort, model: Predictor) -> Inputs:
    """Each patient's inputs are their own: who else is in the cohort changes none of them."""
    used, calls = model.pipeline.used, Calls(cohort)
    present = {name.casefold(): variable for name, variable in cohort.variables.items()}
    here = {variable: _counterpart(variable, present, calls) for variable in model.needs}
    blocks = {variable.block for variable in cohort.variables.values()} & set(GENOMIC_BLOCKS)
    absent = [v for v in model.needs if not here[v] and not calls.can_tell(v)]
    if lacking := [v.name for v in absent if v.block not in blocks and not names_the_study(v)]:
        raise InputError(
            f"The model needs {wording.listing(lacking)}, which this cohort lacks. "
            "Give the columns those names, or train a model without them."
        )
    values = np.full((len(cohort), len(model.pipeline.encoder.variables)), np.nan)
    strange = np.zeros((len(cohort), len(used)), bool)
    for place, (index, variable) in enumerate(zip(used, model.needs, strict=True)):
        own = None
        if column := here[variable]:
            own = _column(cohort, column, variable)
            strange[:, place] = cohort.column(column.name).is_not_null().to_numpy() & np.isnan(own)
        if calls.can_tell(variable):
            own = np.where(strange[:, place], np.nan, calls.completed(variable, own))
        values[:, index] = np.nan if own is None else own
    inputs = Inputs(model, values, strange)
    _refuse_other_codings(cohort, inputs, here)
    return inputs


def _counterpart(variable: Variable, present: dict[str, Variable], calls: Calls) -> Variable | None:
    """A clinical EGFR result is renamed only in a file where somebody has a call in that gene."""
    name = variable.name.casefold()
    if variable.block in CLINICAL_BLOCKS:
        name = name.removesuffix(" (clinical)")
        return present.get(f"{name} (clinical)") or present.get(name)
    found = present.get(name)
    return None if found and found.block in CLINICAL_BLOCKS and calls.can_tell(variable) else found


def _column(cohort: Cohort, here: Variable, variable: Variable) -> Floats:
    if cohort.column(here.name).is_null().all():
        return np.full(len(cohort), np.nan)
    if here.unit and variable.unit and here.unit.casefold() != variable.unit.casefold():
        raise InputError(f"{here.name} is in {here.unit} here, and was in {variable.unit}. Check its unit.")
    if variable.kind == "number" and here.kind in ("category", "text"):
        # In a small file, no plain number may stand beside "<1" to show that the column holds numbers.
        with suppress(InputError):
            written = cohort.column(here.name).cast(pl.String)
            return cells.read_column(written, Correction(kind="number")).values.to_numpy()
        return np.full(len(cohort), np.nan)
    if (answers := list(map(_says_yes, variable.levels))) in ([False, True], [True, False]):
        written = cells.text(cohort.column(here.name))
        places = {
            cell: answers.index(said)
            for cell in written.drop_nulls().unique()
            if (said := _says_yes(cell)) is not None
        }
        return np.array([places.get(cell, np.nan) for cell in written], float)
    if variable.kind == "category" and here.kind == "text":
        # In a small file, a column whose values all differ is read as free text.
        index = {level.casefold(): float(place) for place, level in enumerate(variable.levels)}
        return np.array([index.get(str(cell).casefold(), np.nan) for cell in cohort.column(here.name)])
    return values_of(cohort, [replace(variable, name=here.name)])[:, 0]


def _says_yes(cell: str) -> bool | None:
    """Files write a gene's state, or any yes and no, in many ways: 1, "mutated", "positive"."""
    text = cell.casefold()
    own = (bool(levels.index(text)) for _, levels in KINDS.values() if text in levels)
    return next(own, as_answer(FLAG_WORDS.get(text, cell)))


def _refuse_other_codings(cohort: Cohort, inputs: Inputs, here: dict[Variable, Variable | None]) -> None:
    model, far = inputs.model, inputs.outside(1).sum(axis=0)
    for place, (index, variable) in enumerate(zip(model.pipeline.used, model.needs, strict=True)):
        column, strange = inputs.values[:, index], inputs.strange[:, place]
        known = column[~np.isnan(column)]
        if len(known) >= _ENOUGH_TO_REFUSE and 2 * far[place] > len(known):
            span = f"{wording.number(model.least[index])} to {wording.number(model.most[index])}"
            raise InputError(
                f"{variable.name} is typically {wording.number(float(np.median(known)))} here, "
                f"and ran from {f'{span} {variable.unit}'.strip()} in training. Check its unit."
            )
        if (
            len(column) >= _ENOUGH_TO_REFUSE
            and strange.mean() > _MOST_STRANGE
            and not names_the_study(variable)
        ):
            given = cohort.column((here[variable] or variable).name).filter(strange).unique().sort()
            raise InputError(
                f"{variable.name} has the values {wording.listing(map(str, given), 4)} here, and "
                f"{wording.listing(variable.levels) or 'numbers'} in training. Recode them to match, or "
                "filter those patients out."
            )
