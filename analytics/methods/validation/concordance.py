"""Harrell's concordance, with the conventions and standard error of R's `concordance`."""

from typing import NamedTuple

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.compiled import kernel
from cohortlens.analytics.methods.survival.risk_sets import RiskSets, risk_sets


class Concordance(NamedTuple):
    """NaN where no pair can be compared."""

    c: float
    se: float
    pairs: float
    # Each patient's pull on C. The error of a difference of two Cs is the norm of the difference of these.
    influence: Floats


def concordance(
    time: Floats,
    event: Bools,
    risk: Floats,
    *,
    strata: Ints | None = None,
    entry: Floats | None = None,
    event_weights: Floats | None = None,
) -> Concordance:
    """Harrell's C (1982): the share of comparable pairs in which the higher risk fails first, with tied risks
    as a half. Arrays are (n,).

    A pair counts by the `event_weights` of the patient who fails first: 1/G(t)² gives Uno's C.
    """
    return concordance_in(risk_sets(time, event, strata=strata, entry=entry), risk, event_weights)


def concordance_in(sets: RiskSets, risk: Floats, event_weights: Floats | None = None) -> Concordance:
    """The same, on risk sets that are already sorted. `risk` covers all patients."""
    levels, rank = np.unique(risk, return_inverse=True)
    weights = np.ones(len(risk)) if event_weights is None else np.array(event_weights, float)
    agreeing, compared = _count_pairs(sets, rank + 1, len(levels), weights)
    pairs = float(compared.sum() / 2)
    if pairs <= 0 or np.isnan(risk[sets.patient]).any():
        return Concordance(np.nan, np.nan, 0.0, np.full(len(risk), np.nan))
    c = float(agreeing.sum() / 2 / pairs)
    influence = (agreeing - c * compared) / pairs
    return Concordance(c, float(np.sqrt(influence @ influence)), pairs, influence)


@kernel
def _count_pairs(sets: RiskSets, rank: Ints, levels: int, weights: Floats) -> tuple[Floats, Floats]:
    """Each patient's agreeing and comparable pairs: first as the one who fails, then as the one who lasts."""
    agreeing, compared = np.zeros(len(rank)), np.zeros(len(rank))
    for stratum in range(len(sets.bounds) - 1):
        first, end = sets.bounds[stratum], sets.bounds[stratum + 1]
        tree, tied, total, added = np.zeros(levels + 1), np.zeros(levels + 1), 0.0, first
        for row in range(first, end):
            if not sets.event[row]:
                continue
            while added < row and (sets.time[added] > sets.time[row] or not sets.event[added]):
                total += _add(tree, tied, rank[sets.patient[added]], np.sign(sets.weight[added]))
                added += 1
            patient = sets.patient[row]
            agreeing[patient] += weights[patient] * _below(tree, tied, rank[patient])
            compared[patient] += weights[patient] * total
        tree, tied, total, added = np.zeros(levels + 1), np.zeros(levels + 1), 0.0, end - 1
        for row in range(end - 1, first - 1, -1):
            while added > row and (sets.time[added] < sets.time[row] or not sets.event[row]):
                if sets.event[added]:
                    total += _add(tree, tied, rank[sets.patient[added]], weights[sets.patient[added]])
                added -= 1
            patient, sign = sets.patient[row], np.sign(sets.weight[row])
            agreeing[patient] += sign * (total - _below(tree, tied, rank[patient]))
            compared[patient] += sign * total
    return agreeing, compared


@kernel
def _add(tree: Floats, tied: Floats, rank: int, amount: float) -> float:
    tied[rank] += amount
    while rank < len(tree):
        tree[rank] += amount
        rank += rank & -rank
    return amount


@kernel
def _below(tree: Floats, tied: Floats, rank: int) -> float:
    """The amount at lower ranks and half of that at this one, from a Fenwick tree."""
    total = -tied[rank] / 2
    while rank > 0:
        total += tree[rank]
        rank -= rank & -rank
    return total
