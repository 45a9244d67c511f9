"""How nearly one variable alone restates the outcome."""

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.regression.two_way import correlation_within
from cohortlens.analytics.methods.testing.group_tests import ranks

FEWEST = 10  # In fewer rows, luck alone can give a near-perfect correlation.
_MOST_NEGATIVE = 0.03  # A time is never negative, but for a few errors of entry.


def level_means(codes: Ints, y: Floats) -> Floats:
    """Each row's prediction from its level: the level's mean, or the overall one for a row that is alone."""
    sizes, totals = np.bincount(codes)[codes], np.bincount(codes, y)[codes]
    return np.where(sizes > 1, totals / sizes, y.mean())


def explained_by_levels(codes: Ints, y: Floats) -> float:
    """The share of variance that levels explain, each row being predicted by the others of its level."""
    sizes, totals = np.bincount(codes)[codes], np.bincount(codes, y)[codes]
    predicted = np.where(sizes > 1, (totals - y) / np.maximum(sizes - 1, 1), y.mean())
    return float(1 - np.mean((y - predicted) ** 2) / y.var()) if y.var() else 0.0


def correlation(values: Floats, y: Floats, groups: Ints | None = None) -> float:
    """The larger of Pearson's and Spearman's correlation in size. With groups, its mean within them."""
    if len(values) < FEWEST:
        return 0.0
    groups = np.zeros(len(y), np.int64) if groups is None else groups
    return max(_within(values, y, groups), _within(ranks(values), ranks(y), groups))


def _within(a: Floats, b: Floats, groups: Ints) -> float:
    """The mean size of the correlation in the groups that are large enough."""
    sizes = np.bincount(groups)
    sizes = np.where(sizes >= FEWEST, sizes, 0)
    return float(sizes @ np.nan_to_num(np.abs(correlation_within(a, b, groups))) / max(int(sizes.sum()), 1))


def bounded_by(values: Floats, time: Floats) -> bool:
    """Whether the values keep to one side of each patient's time, as another event's time does.

    Shuffled among the patients, many of them would lie on the other side. A strong marker can come near
    that, so stray values are excused only where many others equal the time, as censored ones do.
    """
    if (values < 0).mean() > _MOST_NEGATIVE or len(np.unique(values)) < FEWEST:
        return False
    fewest, strays = (2 * FEWEST, 0.1) if (values == time).sum() >= FEWEST else (4 * FEWEST, 0.0)
    for own, limit in ((values, time), (-values, -time)):
        by_chance = np.searchsorted(np.sort(limit), own).mean()
        if by_chance >= fewest and (own > limit).sum() <= strays * by_chance:
            return True
    return False


def separation(values: Floats, positive: Bools) -> float:
    """The AUC in its better direction, or 0.5 where the classes are too small to tell it from luck."""
    cases, controls = int(positive.sum()), int((~positive).sum())
    if min(cases, controls) < FEWEST / 2 or cases + controls < 2 * FEWEST:
        return 0.5
    area = (ranks(values)[positive].mean() - (cases + 1) / 2) / controls
    return float(max(area, 1 - area))
