"""Pooling estimates from several cohorts."""

from typing import NamedTuple

import numpy as np

from cohortlens.analytics.methods.arrays import Floats


class Pooled(NamedTuple):
    beta: float
    se: float
    tau_squared: float
    i_squared: float
    # Each cohort's share of the weight: 0 where it has no estimate.
    shares: Floats


def random_effects(beta: Floats, se: Floats) -> Pooled:
    """DerSimonian and Laird's (1986) pooled estimate from `beta` and `se`, (cohorts,). NaN takes no part."""
    known = np.isfinite(beta + se)
    if not known.any():
        return Pooled(np.nan, np.nan, np.nan, np.nan, np.zeros(len(beta)))
    beta, weight = np.where(known, beta, 0), np.where(known, 1 / se**2, 0)
    q = float(weight @ (beta - np.average(beta, weights=weight)) ** 2)
    excess = q - (known.sum() - 1)
    tau_squared = i_squared = 0.0
    if known.sum() > 1 and excess > 0:
        tau_squared, i_squared = excess / (weight.sum() - weight @ weight / weight.sum()), excess / q
    weight = np.where(known, 1 / (se**2 + tau_squared), 0)
    shares = weight / weight.sum()
    return Pooled(float(shares @ beta), float(weight.sum() ** -0.5), tau_squared, i_squared, shares)
