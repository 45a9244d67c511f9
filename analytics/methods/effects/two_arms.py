"""Two arms and an outcome, as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.target import Target

# Restricted mean survival, survival past the horizon, or the chance of a yes-or-no outcome.
EffectMeasure = Literal["rmst", "survival", "risk"]


@dataclass(frozen=True)
class TwoArms:
    """`x` is complete. `propensity` is each patient's chance of being treated."""

    x: Floats
    treated: Bools
    target: Target
    propensity: Floats
    measure: EffectMeasure
    horizon: float = np.nan
    # Each column's share of the prior belief that it modifies the effect.
    favour: Floats | None = None
    # Which values of `x` only stand in for missing ones.
    imputed: Bools | None = None

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Ints | Bools) -> TwoArms:
        own = {name: getattr(self, name)[rows] for name in ("x", "treated", "target", "propensity")}
        return replace(self, imputed=None if self.imputed is None else self.imputed[rows], **own)

    @cached_property
    def measured(self) -> Floats:
        """`x` with NaN for the imputed values. A heap of them at the median would blur a threshold."""
        return self.x if self.imputed is None else np.where(self.imputed, np.nan, self.x)

    @property
    def leaving(self) -> Target:
        """Censoring as the outcome. At a tie events come first, and after the horizon it costs nothing."""
        time, event = self.target.y, self.target.event
        return Target.survival(np.where(event, np.nextafter(time, -1), time), ~event & (time < self.horizon))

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
