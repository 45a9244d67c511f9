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


@dataclass(frozen=True)
class Propensity:
    """`held_out` has each patient's score as estimated; calling it gives scores for new patients."""

    model: Stack | None
    share: float
    held_out: Floats
    arms_differ: bool

    def __call__(self, x: Floats) -> Floats:
        return self.bounded(expit(self.model(x)) if self.model else np.full(len(x), self.share))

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
        return Propensity(None, share, np.full(len(x), share), False)
    model, scores = fit_stack(x, Target.classes(treated), seed)
    separation = np.corrcoef(scores, treated)[0, 1] * np.sqrt(len(x)) if model.models else 0.0
    return Propensity(model, share, expit(scores), bool(separation > _CLEARLY))


def standardised_differences(x: Floats, treated: Bools, propensity: Floats) -> tuple[Floats, Floats]:
    """Each column's difference of means over its pooled deviation: as observed, and after weighting."""
    spread = np.sqrt((x[treated].var(axis=0, ddof=1) + x[~treated].var(axis=0, ddof=1)) / 2)

    def difference(weight: Floats) -> Floats:
        control, other = (np.average(x[arm], axis=0, weights=weight[arm]) for arm in (~treated, treated))
        return (other - control) / np.maximum(spread, 1e-12)

    return difference(np.ones(len(x))), difference(1 / np.where(treated, propensity, 1 - propensity))
