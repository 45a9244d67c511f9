"""Dividing patients into folds."""

from collections.abc import Iterator

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Ints
from cohortlens.analytics.methods.target import Target


def scrambled(keys: Ints) -> Ints:
    """SplitMix64's mixing of unsigned 64-bit numbers. Unlike a library's hash, it never changes."""
    mixed = keys.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return mixed ^ mixed >> np.uint64(31)


def keyed_folds(
    keys: Ints, count: int, seed: int, strata: Ints | Bools | None = None, even: bool = False
) -> Ints:
    """Each patient's fold, drawn from their own key, so that other patients' coming and going leaves it.

    A stratum, such as the events, that would leave some fold under half its share is cut into equal parts
    in the order of the same draws, as all are if `even`. An added patient then moves at most one other
    across each boundary.
    """
    draws = scrambled(keys.astype(np.uint64) ^ scrambled(np.array([seed])))
    folds = (draws >> np.uint64(32)).astype(np.int64) * count >> 32
    strata = np.zeros(len(keys), bool) if strata is None else strata
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        if even or 2 * count * np.bincount(folds[rows], minlength=count).min() <= len(rows):
            folds[rows[np.argsort(draws[rows], kind="stable")]] = np.arange(len(rows)) * count // len(rows)
    return folds


def balanced_folds(target: Target, count: int, seed: int) -> Ints:
    """Folds for tuning within one fit. They get like shares of each class, or of early and late events.

    Patients are ranked by outcome, and each run of `count` neighbours is dealt out in a random order.
    """
    random = np.random.default_rng(seed)
    ranked = np.lexsort((random.random(len(target)), target.y, ~target.event))
    hands = random.permuted(np.tile(np.arange(count), (len(target) // count + 1, 1)), axis=1)
    folds = np.empty(len(target), np.int64)
    folds[ranked] = hands.ravel()[: len(target)]
    return folds


def grouped_folds(keys: Ints, count: int, seed: int) -> Ints:
    """Each row's fold, where the rows of one key, such as a cell line's, must stay together."""
    distinct, index = np.unique(keys, return_inverse=True)
    return keyed_folds(distinct, count, seed)[index]


def widening(cross_validated: bool) -> float:
    """The factor on the standard error of a held-out score.

    In cross-validation two patients' luck counts twice, as each trains the model that scores the other. With
    no signal that doubles the variance, and the plain interval would clear chance about one time in ten.
    """
    return 2**0.5 if cross_validated else 1.0


def splits(folds: Ints) -> Iterator[tuple[Ints, Ints]]:
    """The training rows and the held-out rows of each fold."""
    for fold in np.unique(folds):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
