"""Sorts a screen's columns by their behaviour: known of the line or the drug, or measured on the pair."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core import patient_keys
from cohortlens.analytics.features.drug_response.pairs import MeasuredPairs
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.regression import two_way
from cohortlens.data.cohort.drug_screens import columns
from cohortlens.data.cohort.drug_screens.screen import Screen, Units
from cohortlens.data.errors import InputError
from cohortlens.data.variables import CLINICAL_BLOCKS, Variable

# The rank correlations from which a column is the response again: for a pair's, and for a line's or drug's.
REPEATS_PAIR, REPEATS_MEAN = 0.5, 0.95
_FEWEST_UNITS = 8  # Among fewer lines or drugs, luck can give a near-perfect rank correlation.
_BY_LUCK = 1e-4  # Strict, since every column is tried and one that fails is left out.


@dataclass(frozen=True)
class Measured:
    """A column that no model may use, with its rank correlations with the response."""

    variable: Variable
    overall: float
    within_drugs: float
    is_leak: bool


@dataclass(frozen=True)
class Features:
    of_lines: list[Variable]
    of_drugs: list[Variable]
    measured: list[Measured]

    @property
    def leaks(self) -> list[Variable]:
        return [column.variable for column in self.measured if column.is_leak]

    def notes(self, response: Variable) -> list[str]:
        leaks = [
            f"{column.variable.name} ({wording.number(column.overall, 2)} overall, "
            f"{wording.number(column.within_drugs, 2, 'none')} within drugs)"
            for column in self.measured
            if column.is_leak
        ]
        others = [column.variable.name for column in self.measured if not column.is_leak]
        notes = []
        if leaks:
            notes.append(
                "Left out to avoid data leakage, since they come from the same measurement as "
                f"{response.label}. Rank correlations: {wording.listing(leaks, 20)}."
            )
        if others:
            notes.append(
                f"Left out because they differ from pair to pair, and so are unknown before the "
                f"experiment: {wording.listing(others, 20)}."
            )
        return notes

    def table(self) -> pl.DataFrame:
        rows = [(c.variable.name, c.overall, c.within_drugs, c.is_leak) for c in self.measured]
        schema = {
            "column": str,
            "correlation_overall": float,
            "correlation_within_drugs": float,
            "leak": bool,
        }
        return pl.DataFrame(rows, schema=schema, orient="row")


def sort_columns(pairs: MeasuredPairs, named: Sequence[str] = ()) -> Features:
    """No name is trusted. The whole screen is judged, so that no filter can disguise a leak."""
    whole = Screen.of(pairs.sample.cohort.whole())
    allowed = {variable.name for variable in whole.descriptions}
    results = {whole.columns.get(role) for role in columns.RESPONSES}
    features = Features([], [], [])
    for variable in sorted(whole.cohort.variables.values(), key=patient_keys.by_name):
        is_suspect = variable.name in results or variable.role == "after_baseline"
        if (
            variable == pairs.response
            or variable.kind not in ("number", "category")
            or not (is_suspect or variable.name in allowed)
        ):
            continue
        unit = None if variable.name in results else _described_unit(whole, variable)
        if unit is None or _repeats_mean(whole, pairs.response, variable, unit):
            features.measured.append(_measured(whole, pairs.response, variable, certain=unit is not None))
        elif not is_suspect:
            (features.of_lines if unit is whole.lines else features.of_drugs).append(variable)
    return _narrowed(features, [whole.cohort.variable(name) for name in named]) if named else features


def _narrowed(features: Features, named: list[Variable]) -> Features:
    sorted_out = {*features.of_lines, *features.of_drugs, *(column.variable for column in features.measured)}
    if unusable := [variable.name for variable in named if variable not in sorted_out]:
        raise InputError(
            f"{unusable[0]} cannot be a feature, since it does not describe a line or a drug. "
            "The drug itself is always used."
        )
    lines, drugs = ([v for v in side if v in named] for side in (features.of_lines, features.of_drugs))
    return Features(lines, drugs, features.measured)


def _described_unit(whole: Screen, variable: Variable) -> Units | None:
    # These blocks were joined by line.
    if variable.block not in CLINICAL_BLOCKS:
        return whole.lines
    values = whole.cohort.matrix([variable.name])[:, 0]
    units = (
        [whole.drugs, whole.lines]
        if variable.name in map(whole.columns.get, ("pathway", "target"))
        else [whole.lines, whole.drugs]
    )
    return next((unit for unit in units if _is_constant_within(values, unit)), None)


def _is_constant_within(values: Floats, unit: Units) -> bool:
    known = ~np.isnan(values)
    any_value = np.empty(len(unit))
    any_value[unit.index[known]] = values[known]
    return bool((any_value[unit.index[known]] == values[known]).all())


def _repeats_mean(whole: Screen, response: Variable, variable: Variable, unit: Units) -> bool:
    """Whether a line's or drug's column is its average response, a cut of that, or one drug's response."""
    if variable.block not in CLINICAL_BLOCKS or variable.name in whole.columns.values():
        return False
    values, y, known = _known(whole, response, variable)
    present, first, index = np.unique(unit.index[known], return_index=True, return_inverse=True)
    if len(present) < _FEWEST_UNITS or not np.ptp(values):
        return False
    drug = whole.drugs.index[known]
    centred = y - two_way.group_means(y, drug, len(whole.drugs))[drug]
    means = [two_way.group_means(v, index, len(present)) for v in (y, centred)[: 1 + (unit is whole.lines)]]
    if variable.kind == "category":
        return any(_is_cut_of(values[first], mean) for mean in means)
    strongest = max(abs(np.nan_to_num(_rank_correlations(values[first], mean)[0])) for mean in means)
    by_drug = np.abs(_rank_correlations(values, y, drug))[np.bincount(drug) >= 2 * _FEWEST_UNITS]
    limit = REPEATS_PAIR if len(whole.drugs) == 1 else REPEATS_MEAN
    return bool(strongest >= limit or (by_drug >= REPEATS_MEAN).any())


def _is_cut_of(levels: Floats, means: Floats) -> bool:
    """Whether the levels do not overlap, with too many units in them for that to be luck."""
    sizes = np.unique(levels, return_counts=True)[1]
    runs = 1 + np.count_nonzero(np.diff(levels[np.argsort(means, kind="stable")]))
    luck = math.lgamma(len(sizes) + 1) + sum(math.lgamma(n + 1) for n in sizes) - math.lgamma(len(levels) + 1)
    return runs == len(sizes) and luck < math.log(_BY_LUCK)


def _measured(whole: Screen, response: Variable, variable: Variable, certain: bool) -> Measured:
    values, y, known = _known(whole, response, variable)
    overall = float(_rank_correlations(values, y)[0])
    by_drug = _rank_correlations(values, y, whole.drugs.index[known])
    within = float(np.nanmedian(by_drug)) if np.isfinite(by_drug).any() else np.nan
    return Measured(
        variable, overall, within, certain or abs(within) >= REPEATS_PAIR or abs(overall) >= REPEATS_PAIR
    )


def _known(whole: Screen, response: Variable, variable: Variable) -> tuple[Floats, Floats, Ints]:
    both = whole.cohort.matrix([variable.name, response.name])
    known = np.flatnonzero(~np.isnan(both).any(axis=1))
    return both[known, 0], both[known, 1], known


def _rank_correlations(a: Floats, b: Floats, group: Ints | None = None) -> Floats:
    if not len(a):
        return np.full(1, np.nan)
    group = np.zeros(len(a), np.int64) if group is None else group
    ranks = pl.DataFrame({"a": a, "b": b, "group": group}).select(pl.col("a", "b").rank().over("group"))
    return two_way.correlation_within(ranks["a"].to_numpy(), ranks["b"].to_numpy(), group)
