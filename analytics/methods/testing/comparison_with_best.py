"""Which of many scores on the same patients could be the best (Hsu, 1984; Gupta, 1965)."""

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats

_DRAWS = 1000


def could_be_best(values: Floats, influence: Floats, seed: int, level: float = 0.95) -> Bools:
    """Which of k scores could be the best at this level (Hsu, 1984), from `influence`, (k, n).

    A score is out if another beats it by more paired standard errors than chance would give the luckiest.
    """
    covariance = influence @ influence.T
    variance = np.diag(covariance)
    errors = np.sqrt(np.maximum(variance[:, None] + variance - 2 * covariance, 1e-12))
    sizes, axes = np.linalg.eigh(covariance)
    root = (axes * np.sqrt(np.maximum(sizes, 0))) @ axes.T
    draws = np.random.default_rng(seed).standard_normal((_DRAWS, len(values))) @ root
    by_chance = [
        np.quantile(((draws - draws[:, [j]]) / errors[j]).max(axis=1), level) for j in range(len(values))
    ]
    return ((values - values[:, None]) / errors).max(axis=1) <= by_chance
