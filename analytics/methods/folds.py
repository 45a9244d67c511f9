"""Dividing patients into folds."""

from collections.abc import Iterator

import numpy as np

from cohortlens.analytics.methods.arrays import Ints
from cohortlens.analytics.methods.target import Target


def balanced_folds(target: Target, count: int, seed: int) -> Ints:
    """Each patient's fold. Folds get like shares of each class, or of early and late events and censorings.

    Patients are ranked by outcome, and each run of `count` neighbours is dealt out in a random order.
    """
    random = np.random.default_rng(seed)
    ranked = np.lexsort((random.random(len(target)), target.y, ~target.event))
    hands = random.permuted(np.tile(np.arange(count), (len(target) // count + 1, 1)), axis=1)
    folds = np.empty(len(target), np.int64)
    folds[ranked] = hands.ravel()[: len(target)]
    return folds


def grouped_folds(groups: Ints, count: int, seed: int) -> Ints:
    """Each row's fold, where the rows of one group, such as a cell line, must stay together."""
    distinct, index = np.unique(groups, return_inverse=True)
    return (np.random.default_rng(seed).permutation(len(distinct)) % count)[index]


def splits(folds: Ints) -> Iterator[tuple[Ints, Ints]]:
    """The training rows and the held-out rows of each fold."""
    for fold in np.unique(folds):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
