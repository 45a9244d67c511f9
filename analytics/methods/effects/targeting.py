"""What doubly robust scores show in groups of patients, and along a ranking by predicted effect."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.p_values import Z_95
from cohortlens.analytics.methods.survival.kaplan_meier import Interval
from cohortlens.analytics.methods.validation.folds import widening

_SHARES = np.arange(1, 21) / 20


@dataclass(frozen=True)
class Targeting:
    """The gain over the average among the top share of patients, and the area under that curve."""

    shares: Floats
    gain: Floats
    margin: Floats
    area: Interval


def mean_interval(scores: Floats) -> Interval:
    """A group's average effect with its t interval, from its doubly robust `scores`, (n,)."""
    if len(scores) < 2:
        return Interval(np.nan, np.nan, np.nan)
    margin = stdtrit(len(scores) - 1, 0.975) * scores.std(ddof=1) / np.sqrt(len(scores))
    return Interval(float(scores.mean()), float(scores.mean() - margin), float(scores.mean() + margin))


def priority(effects: Floats, folds: Ints) -> Floats:
    """Each patient's place from the top of their own fold, between 0 and 1. Ties share their middle place.

    Folds are ranked apart, since a fold's level reflects only the outcomes in the other folds.
    """
    places = np.empty(len(effects))
    for fold in np.unique(folds):
        own = folds == fold
        _, index, counts = np.unique(-effects[own], return_inverse=True, return_counts=True)
        places[own] = (np.cumsum(counts) - counts / 2)[index] / own.sum()
    return places


def targeting(scores: Floats, places: Floats) -> Targeting:
    """The targeting curve and its area, the RATE (Yadlowsky and others, 2025), from arrays (n,)."""
    _, index, counts = np.unique(places, return_inverse=True, return_counts=True)
    size, centred = len(scores), scores - scores.mean()
    ranked = np.repeat(np.bincount(index, centred) / counts, counts)
    squares = np.repeat(np.bincount(index, centred**2) / counts, counts)
    tops = np.arange(1, size + 1)
    gain = np.cumsum(ranked) / tops
    above = np.cumsum(squares)
    variance = above * (1 / tops - 1 / size) ** 2 + (above[-1] - above) / size**2
    weights = np.cumsum(1 / tops[::-1])[::-1] - 1
    reach = Z_95 * widening(cross_validated=True)
    area, margin = float(gain.mean()), reach * float(np.sqrt(weights**2 @ squares)) / size
    at = np.maximum(np.round(_SHARES * size).astype(int), 1) - 1
    return Targeting(
        _SHARES, gain[at], reach * np.sqrt(variance[at]), Interval(area, area - margin, area + margin)
    )
