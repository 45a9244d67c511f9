"""The default learner: a model of the outcome under each arm, corrected by doubly robust scores.

1. Prognosis is a stack of an elastic net and a forest.
2. The log hazard ratio, or log odds ratio, is a shrunken function of the covariates. Each arm has its own
   baseline hazard. This scale comes first because it draws the most from each event.
3. What the doubly robust scores still show beyond that model is fitted by a second shrunken function, so
   the effects do not rest on proportional hazards (Kennedy, 2023).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cohortlens.analytics.methods.arrays import Bools, Floats
from cohortlens.analytics.methods.effects.nuisance import baselines, intercept, martingale
from cohortlens.analytics.methods.effects.shrinkage import Pooled, Prior, Shrunken, fit_shrunken
from cohortlens.analytics.methods.effects.two_arms import TwoArms
from cohortlens.analytics.methods.survival import cox

_INTERVALS = 48
# No patient stands in for more than twenty who were censored.
_LEAST_UNCENSORED = 0.05
_RATIO_PRIOR = Prior(size=0.65, single=(0.8, 0.3), ridge=0.3)
# In standard deviations of the scores.
_CORRECTION_PRIOR = Prior(size=0.2, single=(0.1,), ridge=0.02)
# A modifier too weak to be found leaves the fits flat and sure of it. Its variance is taken as this many
# times the average's, so that intervals cover about 95% of patients in simulations with real modifiers.
_UNFOUND = 2


@dataclass(frozen=True)
class Clock:
    """Time up to the horizon, in intervals that end at `knots`, with each arm's baseline hazards."""

    knots: Floats
    # What an event in each interval counts for, and then what outlasting them all does.
    payoffs: Floats
    events: tuple[cox.Baseline, ...]
    censorings: tuple[cox.Baseline, ...]

    def prospects(self, arm: int, eta: Floats) -> Floats:
        """The expected payoff at the start, and then of those still alive at each knot, by patients."""
        lasting = np.exp(-np.outer(np.diff(self.events[arm].at(self.knots), prepend=0), np.exp(eta)))
        expected = np.full((len(self.knots) + 1, len(eta)), self.payoffs[-1])
        for k in reversed(range(len(self.knots))):
            expected[k] = self.payoffs[k] + lasting[k] * (expected[k + 1] - self.payoffs[k])
        return expected

    def surprise(self, arm: int, study: TwoArms, rows: Bools, eta: Floats, censoring: Floats) -> Floats:
        """Outcome minus expectation: each interval's news, weighted for those censored before it."""
        time, expected = study.target.y[rows], self.prospects(arm, eta)
        starts = np.append(-1.0, self.knots[:-1])
        passed = np.clip((time - starts[:, None]) / (self.knots - starts)[:, None], 0, 1)
        news = passed * np.diff(expected, axis=0)
        died = np.flatnonzero(study.target.event[rows] & (time <= study.horizon))
        last = np.searchsorted(self.knots, time[died])
        news[last, died] = study.payoff(time[died]) - expected[last, died]
        uncensored = np.exp(-np.outer(self.censorings[arm].at(starts), np.exp(censoring)))
        return (news / np.maximum(uncensored, _LEAST_UNCENSORED)).sum(axis=0)


@dataclass(frozen=True)
class DoublyRobust:
    log_ratio: Shrunken
    # None for a yes-or-no outcome.
    clock: Clock | None
    correction: Shrunken
    noise: float
    # The outcome lies between 0 and this.
    ceiling: float
    # For each fitted patient: the doubly robust score, whose mean over any baseline subgroup is its effect,
    scores: Floats
    # and what their own outcome added to the log ratio and to the correction at their place.
    pulls: Floats

    def under_each_arm(
        self, x: Floats, propensity: Floats, prognosis: Floats, are_fitted: bool = False
    ) -> Floats:
        """The expected outcome under control and under treatment, by patients.

        If these are the fitted patients, each one's own outcome is taken out of their estimate.
        """
        ratio, correction = np.array([self.log_ratio(x), self.correction(x)]) - (
            self.pulls if are_fitted else 0.0
        )
        expected = _expected(self.clock, _predictors(prognosis, ratio, propensity))
        shift = self.noise * correction * np.array([-propensity, 1 - propensity])
        return np.clip(expected + shift, 0, self.ceiling)

    def variance(self, x: Floats, propensity: Floats, prognosis: Floats) -> Floats:
        """Of each patient's effect: from both fits, missing values, the average, and modifiers not found."""
        ratio, step = self.log_ratio(x), np.sqrt(self.log_ratio.variance(x) + self.log_ratio.unknown(x))
        low, high = (
            np.diff(_expected(self.clock, _predictors(prognosis, ratio + move, propensity)), axis=0)[0]
            for move in (-step, step)
        )
        correction = self.noise**2 * (
            self.correction.variance(x) + self.correction.unknown(x) + (1 + _UNFOUND) / len(self.scores)
        )
        return ((high - low) / 2) ** 2 + correction


def fit_doubly_robust(study: TwoArms, prognosis: Floats, censoring: Floats) -> DoublyRobust:
    """The outcome under each arm, and doubly robust scores (Kennedy, 2023). `prognosis` and `censoring`,
    (n,), are held-out log hazards or log-odds, which take no account of the arm."""
    x, target = study.measured, study.target
    ratio: Floats = np.zeros(len(study))
    for _ in range(2):
        etas = _predictors(prognosis, ratio, study.propensity)
        residual, variance = martingale(target, _own(etas, study.treated))
        offset = study.treated - _treated_share_of_information(study, etas)
        weight = offset**2 * variance
        working = offset * residual + weight * ratio
        log_ratio = fit_shrunken(x, working, weight, _RATIO_PRIOR, study.favour, _pooled(study, ratio))
        ratio = log_ratio(x)
    ratio_pull = log_ratio.own_pull(x, working, weight)
    etas = _predictors(prognosis, ratio - ratio_pull, study.propensity)
    eta = _own(etas, study.treated)
    clock = _clock(study, eta, censoring) if target.task == "survival" else None
    left, precision = _residuals(study, clock, eta, censoring), study.precision
    noise = float(np.sqrt(np.mean(precision * left**2))) or 1.0
    working = precision * left / noise
    correction = fit_shrunken(x, working, precision, _CORRECTION_PRIOR, study.favour)
    # A patient's share in the average comes out here, once for both fits and the baseline hazards.
    pulls = np.array([ratio_pull, correction.own_pull(x, working, precision) + working / len(study)])
    control, treated = _expected(clock, etas)
    return DoublyRobust(
        log_ratio, clock, correction, noise, study.survivors_payoff, treated - control + left, pulls
    )


def _pooled(study: TwoArms, log_ratio: Floats) -> Pooled:
    share, target = float(study.treated.mean()), study.target
    eta = (study.treated - share) * log_ratio.mean()
    level = intercept(eta, float(np.clip(target.mean, 1e-3, 1 - 1e-3))) if target.task == "class" else 0.0
    return Pooled(*martingale(target, level + eta), share)


def _expected(clock: Clock | None, etas: Floats) -> Floats:
    if clock is None:
        return expit(etas)
    return np.array([clock.prospects(arm, eta)[0] for arm, eta in enumerate(etas)])


def _residuals(study: TwoArms, clock: Clock | None, eta: Floats, censoring: Floats) -> Floats:
    """What each patient's outcome adds to the model's effect. `eta` is under the patient's own arm."""
    surprise = study.target.y - expit(eta)
    if clock:
        for arm, rows in enumerate((~study.treated, study.treated)):
            surprise[rows] = clock.surprise(arm, study, rows, eta[rows], censoring[rows])
    return surprise / np.where(study.treated, study.propensity, study.propensity - 1)


def _predictors(prognosis: Floats, log_ratio: Floats, propensity: Floats) -> Floats:
    # Prognosis was fitted to both arms, so it lies between them, nearer the likelier arm.
    return np.clip(prognosis + np.array([-propensity, 1 - propensity]) * log_ratio, -12, 12)


def _treated_share_of_information(study: TwoArms, etas: Floats) -> Floats:
    """Centring the arm on this, and not on the propensity, keeps errors in prognosis out of the ratio."""
    if study.target.task == "class":
        information = expit(etas) * expit(-etas)
    else:
        usual_hazard = -np.log1p(-np.clip(study.target.event.mean(), 0.001, 0.999))
        information = -np.expm1(-usual_hazard * np.exp(etas - _own(etas, study.treated).mean()))
    control, treated = information * [1 - study.propensity, study.propensity]
    return treated / (control + treated)


def _own(etas: Floats, treated: Bools) -> Floats:
    return np.where(treated, etas[1], etas[0])


def _clock(study: TwoArms, eta: Floats, censoring: Floats) -> Clock:
    time, event = study.target.y, study.target.event
    knots = np.unique(np.append(time[time < study.horizon], [0, study.horizon]))
    if len(knots) > _INTERVALS:
        knots = np.unique(np.append(knots[:: len(knots) // _INTERVALS + 1], np.linspace(0, study.horizon, 9)))
    early = time[event & (time <= study.horizon)]
    interval = np.searchsorted(knots, early)
    totals, counts = (np.bincount(interval, w, len(knots)) for w in (study.payoff(early), None))
    payoffs = np.where(counts > 0, totals / np.maximum(counts, 1), study.payoff(knots))
    events = baselines(time, event, study.treated, eta)
    censorings = baselines(study.leaving.y, study.leaving.event, study.treated, censoring)
    return Clock(knots, np.append(payoffs, study.survivors_payoff), events, censorings)
