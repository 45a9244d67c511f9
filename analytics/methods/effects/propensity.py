"""Who gets treated: propensity scores, and the balance of the arms before and after weighting."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cohortlens.analytics.methods.arrays import Bools, Floats
from cohortlens.analytics.methods.effects.nuisance import Stack, fit_stack
from cohortlens.analytics.methods.target import Target

# A patient has no counterparts when their odds of either arm are this many times the cohort's.
LONGEST_ODDS = 19.0
# Arms count as unlike when the held-out score separates them by this many standard errors.
_CLEARLY = 3.5
# A stretch of one arm at the end of a variable's range counts if chance would give any so long this rarely.
_BY_CHANCE = 0.001


@dataclass(frozen=True)
class Support:
    """For each arm, control first, the least and the greatest value of each column at which it is given.

    A regression smooths over a rule such as "nobody over 75 is treated", so such rules are sought directly.
    """

    least: Floats
    greatest: Floats

    @classmethod
    def of(cls, x: Floats, treated: Bools) -> "Support":
        least, greatest = [], []
        for arm in (~treated, treated):
            longest = np.log(_BY_CHANCE / (4 * x.shape[1])) / np.log1p(-arm.mean())
            low, high = x[arm].min(axis=0), x[arm].max(axis=0)
            least.append(np.where((x < low).sum(axis=0) > longest, low, -np.inf))
            greatest.append(np.where((x > high).sum(axis=0) > longest, high, np.inf))
        return cls(np.array(least), np.array(greatest))

    def applied(self, x: Floats, scores: Floats) -> Floats:
        """The scores, but 0 or 1 for patients beyond where one of the arms is given."""
        no_control, no_treated = (
            ((x < a) | (x > b)).any(axis=1) for a, b in zip(self.least, self.greatest, strict=True)
        )
        return np.select([no_treated, no_control], [0.0, 1.0], scores)


@dataclass(frozen=True)
class Propensity:
    """`held_out` has each patient's score as estimated; calling it gives scores for new patients."""

    # None where the arms are known to be randomised, or nobody is left to fit to.
    model: Stack | None
    support: Support | None
    share: float
    held_out: Floats
    arms_differ: bool

    def __call__(self, x: Floats) -> Floats:
        if self.model is None or self.support is None:
            return np.full(len(x), self.share)
        return self.bounded(self.support.applied(x, expit(self.model(x))))

    @property
    def limits(self) -> tuple[float, float]:
        odds = self.share / (1 - self.share)
        return odds / (odds + LONGEST_ODDS), odds / (odds + 1 / LONGEST_ODDS)

    @property
    def without_counterparts(self) -> Bools:
        return self.bounded(self.held_out) != self.held_out

    def bounded(self, scores: Floats) -> Floats:
        return np.clip(scores, *self.limits)


def fit_propensity(x: Floats, treated: Bools, seed: int, randomised: bool = False) -> Propensity:
    share = float(treated.mean())
    if randomised:
        return Propensity(None, None, share, np.full(len(x), share), False)
    support = Support.of(x, treated)
    held_out = support.applied(x, np.full(len(x), share))
    inside = held_out == share
    if len(np.unique(treated[inside])) < 2:
        return Propensity(None, support, share, held_out, True)
    model, scores = fit_stack(x[inside], Target.classes(treated[inside]), seed)
    held_out[inside] = expit(scores)
    separation = np.corrcoef(held_out, treated)[0, 1] * np.sqrt(len(x)) if np.ptp(held_out) else 0.0
    return Propensity(model, support, share, held_out, bool(separation > _CLEARLY))


def standardised_differences(x: Floats, treated: Bools, propensity: Floats) -> tuple[Floats, Floats]:
    """Each column's difference of means over its pooled deviation: as observed, and after weighting."""
    spread = np.sqrt((x[treated].var(axis=0, ddof=1) + x[~treated].var(axis=0, ddof=1)) / 2)

    def difference(weight: Floats) -> Floats:
        control, other = (np.average(x[arm], axis=0, weights=weight[arm]) for arm in (~treated, treated))
        return (other - control) / np.maximum(spread, 1e-12)

    return difference(np.ones(len(x))), difference(1 / np.where(treated, propensity, 1 - propensity))
