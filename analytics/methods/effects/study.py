"""Two arms and an outcome, as arrays."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.target import Target

# Restricted mean survival, survival past the horizon, or the chance of a yes-or-no outcome.
Measure = Literal["rmst", "survival", "risk"]


@dataclass(frozen=True)
class Study:
    """`x` is complete. `propensity` is each patient's chance of being treated."""

    x: Floats
    treated: Bools
    target: Target
    propensity: Floats
    measure: Measure
    horizon: float = np.nan
    # Each column's share of the prior belief that it modifies the effect.
    favour: Floats | None = None

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Ints | Bools) -> "Study":
        own = {name: getattr(self, name)[rows] for name in ("x", "treated", "target", "propensity")}
        return replace(self, **own)

    def payoff(self, time: Floats) -> Floats:
        """What an event at this time counts for."""
        return np.minimum(time, self.horizon) if self.measure == "rmst" else 1.0 * (time > self.horizon)

    @property
    def precision(self) -> Floats:
        """Of each patient's doubly robust score, against the mean."""
        precision = self.propensity * (1 - self.propensity)
        return precision / precision.mean()

    @property
    def survivors_payoff(self) -> float:
        return self.horizon if self.measure == "rmst" else 1.0
