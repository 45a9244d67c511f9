"""Weights that let the patients whose outcome is known stand in for those censored before it."""

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats


def uncensored_until(time: Floats, event: Bools, at: Floats | float, just_before: bool = False) -> Floats:
    """The Kaplan–Meier chance of staying uncensored through `at`, in its shape. `time` and `event` are (n,).
    At a tie, events come before censorings."""
    moments, index, leaving = np.unique(time, return_inverse=True, return_counts=True)
    censored = np.bincount(index, ~event, len(moments))
    could_be_censored = len(time) - np.cumsum(leaving) + censored
    curve = np.cumprod(1 - censored / np.maximum(could_be_censored, 1))
    return np.append(1.0, curve)[np.searchsorted(moments, at, side="left" if just_before else "right")]


def horizon_weights(time: Floats, event: Bools, horizon: float) -> Floats:
    """Inverse probability of censoring weights (Graf and others, 1999), (n,): 0 if censored before, mean 1.

    A patient censored exactly at the horizon is known to have been free of the event until then.
    """
    known = event | (time >= horizon)
    chance = uncensored_until(time, event, np.minimum(time, horizon), just_before=True)
    return np.divide(1, chance, out=np.zeros(len(time)), where=known)
