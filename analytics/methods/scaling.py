"""Putting columns on one scale."""

from dataclasses import dataclass

import numpy as np

from cohortlens.analytics.methods.arrays import Floats


@dataclass(frozen=True)
class Scaler:
    """Standardises with the training rows' means and standard deviations. A constant column becomes 0."""

    centre: Floats
    spread: Floats

    @classmethod
    def fit(cls, x: Floats, weight: Floats | None = None) -> Scaler:
        share = np.full(len(x), 1 / len(x)) if weight is None else weight / weight.sum()
        centre = share @ x
        spread = np.sqrt(share @ np.square(x - centre))
        return cls(centre, np.where(spread > 1e-12 * np.abs(centre), spread, np.inf))

    def __call__(self, x: Floats) -> Floats:
        return (x - self.centre) / self.spread
