"""Who gets treated: propensity scores, and the balance of the arms before and after weighting."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.effects.nuisance import Stack, fit_once, fit_stack, intercept
from cohortlens.analytics.methods.target import Target

# A patient has no counterparts when their odds of either arm are this many times the cohort's.
LONGEST_ODDS = 19.0
# Arms count as unlike when the held-out score separates them by this many standard errors.
_CLEARLY = 3.5
_FAINTLY = 1.0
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
    def of(cls, x: Floats, treated: Bools) -> Support:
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

    # None where the arms are known to be randomised, or nothing tells them apart.
    model: Stack | None
    support: Support | None
    share: float
    # What each stratum adds to the log-odds, so that its scores average to its own share.
    shifts: dict[int, float]
    held_out: Floats
    arms_differ: bool

    def __call__(self, x: Floats, stratum: int = 0) -> Floats:
        shift = self.shifts.get(stratum, 0.0 if self.model else logit(self.share))
        scores = expit(shift + (self.model(x) if self.model else np.zeros(len(x))))
        return self.bounded(self.support.applied(x, scores) if self.support else scores)

    @property
    def limits(self) -> tuple[float, float]:
        odds = self.share / (1 - self.share)
        return odds / (odds + LONGEST_ODDS), odds / (odds + 1 / LONGEST_ODDS)

    @property
    def without_counterparts(self) -> Bools:
        return self.bounded(self.held_out) != self.held_out

    def bounded(self, scores: Floats) -> Floats:
        return np.clip(scores, *self.limits)


def fit_propensity(
    x: Floats, treated: Bools, seed: int, randomised: bool = False, strata: Ints | None = None
) -> Propensity:
    """The chance of treatment given `x`, (n, p) (Rosenbaum and Rubin, 1983). Each of the `strata`, such as
    pooled trials, has its own share of treated patients."""
    share, strata = float(treated.mean()), np.zeros(len(x), np.int64) if strata is None else strata
    index = np.unique(strata, return_inverse=True)[1]
    usual = (np.bincount(index, treated) / np.bincount(index))[index]
    support = None if randomised else Support.of(x, treated)
    held_out = support.applied(x, usual) if support else usual.copy()
    inside = (held_out > 0) & (held_out < 1)
    model, scores, shifts = None, np.zeros(len(x)), {}
    if support and len(np.unique(treated[inside])) == 2:
        own, arms = x[inside], Target.classes(treated[inside])
        # In a trial one fit nearly always finds nothing, and weights would only add noise.
        if _separation(treated[inside], usual[inside], expit(fit_once(own, arms, seed)[1])) > _FAINTLY:
            model, scores[inside] = fit_stack(own, arms, seed)
    for stratum in np.unique(strata).tolist():
        members = strata == stratum
        rows = members & inside if (members & inside).any() else members
        shifts[stratum] = intercept(scores[rows], float(np.clip(treated[rows].mean(), 1e-6, 1 - 1e-6)))
        held_out[members & inside] = expit(scores[members & inside] + shifts[stratum])
    return Propensity(
        model, support, share, shifts, held_out, _separation(treated, usual, held_out) > _CLEARLY
    )


def _separation(treated: Bools, usual: Floats, scores: Floats) -> float:
    """In standard errors, by how much better the scores foretell the arm than the usual shares do."""
    before, after = (float(np.mean((treated - chance) ** 2)) for chance in (usual, scores))
    return (len(treated) * max(before - after, 0) / (before or 1)) ** 0.5


def standardised_differences(x: Floats, treated: Bools, propensity: Floats) -> tuple[Floats, Floats]:
    """Differences of the means of `x`, (n, p), over pooled deviations: as observed, and after weighting."""
    spread = np.sqrt((x[treated].var(axis=0, ddof=1) + x[~treated].var(axis=0, ddof=1)) / 2)

    def difference(weight: Floats) -> Floats:
        control, other = (np.average(x[arm], axis=0, weights=weight[arm]) for arm in (~treated, treated))
        return (other - control) / np.maximum(spread, 1e-12)

    return difference(np.ones(len(x))), difference(1 / np.where(treated, propensity, 1 - propensity))
