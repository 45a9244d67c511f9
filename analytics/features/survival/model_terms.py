"""The columns of a regression model: numbers, levels against a reference, and interactions."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.inputs.overflow import checked_matrix
from cohortlens.analytics.inputs.sample import SurvivalSample
from cohortlens.analytics.inputs.time_to_event import reference_level
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.data.variables import Variable

MAX_LEVELS = 60
MAX_COLUMNS = 200


@dataclass(frozen=True, eq=False)
class Covariate:
    """A category's `values` index its levels; `levels` are those that have patients."""

    variable: Variable
    values: Floats
    levels: tuple[int, ...] = ()
    reference: int = 0

    @property
    def is_number(self) -> bool:
        return not self.levels

    @property
    def compared(self) -> list[int]:
        return [level for level in self.levels if level != self.reference]

    @property
    def column_names(self) -> list[str]:
        return [""] if self.is_number else [self.variable.levels[level] for level in self.compared]

    @cached_property
    def typical(self) -> float:
        return float(np.median(self.values)) if self.is_number else self.reference

    @cached_property
    def step(self) -> float:
        """A power of ten near the spread, since a ratio per day or per cell would read 1.00."""
        if not self.is_number or not np.ptp(self.values):
            return 1.0
        step = 10.0 ** math.floor(math.log10(self.values.std()) + 0.4)
        return 1.0 if step < 1 and (self.values == self.values.round()).all() else step

    @property
    def per_step(self) -> str:
        """`Age, per 10 years`."""
        unit = self.variable.unit.removesuffix("s") if self.step == 1 else self.variable.unit
        amount = f"{self.step:,.12g}{'' if unit == '%' else ' '}{unit}".strip()
        return f"{self.variable.label}, per {'unit' if amount == '1' else amount}"

    def columns(self, values: Floats) -> list[Floats]:
        return [values] if self.is_number else [values == level for level in self.compared]


@dataclass(frozen=True)
class ModelTerm:
    """One covariate, or the interaction of two, and its columns in the design."""

    parts: tuple[Covariate, ...]
    columns: Ints

    @property
    def label(self) -> str:
        return " × ".join(part.variable.label for part in self.parts)

    @property
    def name(self) -> str:
        return ":".join(part.variable.name for part in self.parts)

    @property
    def column_names(self) -> list[str]:
        combinations = itertools.product(*(part.column_names for part in self.parts))
        return [" × ".join(filter(None, names)) for names in combinations]


@dataclass(frozen=True)
class DesignMatrix:
    terms: tuple[ModelTerm, ...]
    patients: int

    @property
    def covariates(self) -> list[Covariate]:
        return [term.parts[0] for term in self.terms if len(term.parts) == 1]

    @property
    def width(self) -> int:
        return sum(len(term.columns) for term in self.terms)

    @cached_property
    def x(self) -> Floats:
        """Patients by columns."""
        return self._matrix({part: part.values for term in self.terms for part in term.parts}, self.patients)

    def fitted(self, coefficients: Floats) -> Floats:
        """Each patient's linear predictor. A matrix product would part equal patients by rounding."""
        return sum(map(np.multiply, coefficients, self.x.T, strict=True), np.zeros(self.patients))

    def predictor(self, coefficients: Floats, covariate: Covariate, value: float) -> Floats:
        """Each patient's linear predictor, were they all to have this value."""
        predictor = self.x @ coefficients
        for term in (term for term in self.terms if covariate in term.parts):
            values = {part: part.values for part in term.parts} | {covariate: np.full(self.patients, value)}
            for index, column in zip(term.columns, _term_columns(term, values), strict=True):
                predictor += coefficients[index] * (column - self.x[:, index])
        return predictor

    def contrast(self, covariate: Covariate, value: float, given: Mapping[Covariate, float]) -> Floats:
        """The change in the columns from the reference to a level, or from zero to a number."""
        values = {part: np.full(2, given.get(part, 0.0)) for term in self.terms for part in term.parts}
        values[covariate] = np.array([covariate.reference, value], float)
        before, after = self._matrix(values, 2)
        return after - before

    def partners(self, covariate: Covariate) -> list[Covariate]:
        """The covariates that it interacts with."""
        within = (term.parts for term in self.terms if covariate in term.parts)
        return [part for parts in within for part in parts if part is not covariate]

    def _matrix(self, values: Mapping[Covariate, Floats], rows: int) -> Floats:
        matrix = np.empty((self.width, rows))
        for term in self.terms:
            for index, column in zip(term.columns, _term_columns(term, values), strict=True):
                matrix[index] = column
        return matrix.T


def design(
    sample: SurvivalSample,
    names: Sequence[str],
    interactions: Sequence[tuple[str, str]] = (),
    references: Sequence[str] = (),
) -> DesignMatrix:
    """The sample has a value of every variable. One that only `interactions` names has no term of its own."""
    cohort = sample.cohort
    chosen = dict(chosen_reference(cohort, text) for text in references)
    variables = dict.fromkeys(map(cohort.variable, itertools.chain(names, *interactions)))
    covariates = {v.name: _covariate(sample, v, chosen.pop(v.name, None)) for v in variables}
    if chosen:
        raise InputError(f"{wording.listing(chosen)} has a reference level but is not a covariate. Add it.")
    pairs = {frozenset(pair): pair for pair in interactions}.values()
    terms, width = [], 0
    for members in (*dict.fromkeys((cohort.variable(name).name,) for name in names), *pairs):
        parts = tuple(covariates[name] for name in members)
        size = math.prod(len(part.column_names) for part in parts)
        terms.append(ModelTerm(parts, np.arange(width, width + size)))
        width += size
    if width > MAX_COLUMNS:
        raise InputError(
            f"This model has {width:,} coefficients, and at most {MAX_COLUMNS} can be fitted. "
            "Use screen or predict for so many variables."
        )
    return DesignMatrix(tuple(terms), len(sample))


def interacting(cohort: Cohort, text: str) -> tuple[str, str]:
    """The two variables' names in `arm:sex` or `arm*sex`. A name may itself hold either sign."""
    problem = InputError(f"Write an interaction as two variables, such as arm:sex, not '{text}'.")
    for sign in re.finditer(r"[:*×]", text):
        try:
            first, second = (cohort.variable(n).name for n in (text[: sign.start()], text[sign.end() :]))
        except InputError as error:
            problem = error
        else:
            if first != second:
                return first, second
    raise problem


def chosen_covariates(cohort: Cohort, options: Mapping[str, Any]) -> dict[str, str]:
    """The choices of a control that follows the covariates' own, as are the next two."""
    chosen = options.get("covariates") or ()
    return {name: cohort.variables[name].label for name in chosen if name in cohort.variables}


def possible_interactions(cohort: Cohort, options: Mapping[str, Any]) -> dict[str, str]:
    pairs = itertools.combinations(chosen_covariates(cohort, options).items(), 2)
    return {f"{first[0]}:{second[0]}": f"{first[1]} × {second[1]}" for first, second in pairs}


def possible_references(cohort: Cohort, options: Mapping[str, Any]) -> dict[str, str]:
    return {
        f"{name}={level}": f"{label}: {level}"
        for name, label in chosen_covariates(cohort, options).items()
        for level in cohort.variables[name].levels
    }


def _term_columns(term: ModelTerm, values: Mapping[Covariate, Floats]) -> list[Floats]:
    own = [part.columns(values[part]) for part in term.parts]
    return own[0] if len(own) == 1 else [first * second for first, second in itertools.product(*own)]


def chosen_reference(cohort: Cohort, text: str) -> tuple[str, str]:
    name, sign, level = text.partition("=")
    if not sign:
        raise InputError(f"Write a reference level as VARIABLE=LEVEL, such as stage=IV, not '{text}'.")
    return cohort.variable(name.strip()).name, level.strip()


def _covariate(sample: SurvivalSample, variable: Variable, reference: str | None) -> Covariate:
    values = checked_matrix(sample.cohort, [variable.name])[:, 0]
    if variable.kind == "number":
        if reference is not None:
            raise InputError(f"{variable.label} is a number, so it has no reference level.")
        return Covariate(variable, values)
    codes = values.astype(np.int64)
    present = tuple(np.flatnonzero(np.bincount(codes)).tolist())
    if len(present) > MAX_LEVELS:
        raise InputError(
            f"{variable.label} has {len(present):,} levels, and a covariate can have at most {MAX_LEVELS}. "
            "Stratify by it instead, or merge levels in the review step."
        )
    if reference is None:
        has_control = variable.role == "treatment" and present[0] == 0
        return Covariate(
            variable, values, present, 0 if has_control else reference_level(codes, sample.event)
        )
    by_name = {variable.levels[level]: level for level in present}
    if reference not in by_name:
        raise InputError(
            f"No patient here has {variable.label} '{reference}'. Its levels are {wording.listing(by_name)}."
        )
    return Covariate(variable, values, present, by_name[reference])
