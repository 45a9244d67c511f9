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

from cohortlens.analytics.methods import cox
from cohortlens.analytics.methods.arrays import Bools, Floats
from cohortlens.analytics.methods.effects.nuisance import (
    Stack,
    baselines,
    fit_censoring,
    fit_stack,
    martingale,
)
from cohortlens.analytics.methods.effects.shrinkage import Prior, Shrunken, fit_shrunken
from cohortlens.analytics.methods.effects.study import Study
from cohortlens.analytics.methods.target import Target

_INTERVALS = 48
# No patient stands in for more than twenty who were censored.
_LEAST_UNCENSORED = 0.05
_RATIO_PRIOR = Prior(size=0.65, single=(0.65, 0.4, 0.2), ridge=0.3)
# In standard deviations of the scores.
_CORRECTION_PRIOR = Prior(size=0.2, single=(0.1, 0.05), ridge=0.02)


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

    def surprise(self, arm: int, study: Study, rows: Bools, eta: Floats, censoring: Floats) -> Floats:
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
class OutcomeModel:
    prognosis: Stack
    log_ratio: Shrunken
    # Both are None for a yes-or-no outcome.
    censoring: Stack | None
    clock: Clock | None

    def predictors(self, x: Floats, propensity: Floats) -> Floats:
        """The log hazards or log-odds under control and under treatment, by patients."""
        return _predictors(self.prognosis(x), self.log_ratio(x), propensity)

    def expected(self, etas: Floats) -> Floats:
        if self.clock is None:
            return expit(etas)
        return np.array([self.clock.prospects(arm, eta)[0] for arm, eta in enumerate(etas)])

    def scores(self, study: Study) -> Floats:
        """Each patient's doubly robust score, whose mean over any baseline subgroup is its effect."""
        etas = self.predictors(study.x, study.propensity)
        control, treated = self.expected(etas)
        return treated - control + self.residuals(study, _own(etas, study.treated))

    def residuals(self, study: Study, eta: Floats) -> Floats:
        """What each patient's outcome adds to the model's effect. `eta` is under the patient's own arm."""
        surprise = study.target.y - expit(eta)
        if self.clock and self.censoring:
            censoring = self.censoring(study.x)
            for arm, rows in enumerate((~study.treated, study.treated)):
                surprise[rows] = self.clock.surprise(arm, study, rows, eta[rows], censoring[rows])
        return surprise / np.where(study.treated, study.propensity, study.propensity - 1)


@dataclass(frozen=True)
class DoublyRobust:
    outcomes: OutcomeModel
    correction: Shrunken
    noise: float
    # The outcome lies between 0 and this.
    ceiling: float

    def under_each_arm(self, x: Floats, propensity: Floats) -> Floats:
        """The expected outcome under control and under treatment, by patients."""
        expected = self.outcomes.expected(self.outcomes.predictors(x, propensity))
        shift = self.noise * self.correction(x) * np.array([-propensity, 1 - propensity])
        return np.clip(expected + shift, 0, self.ceiling)


def fit_doubly_robust(study: Study, seed: int) -> DoublyRobust:
    x, target = study.x, study.target
    prognosis, inner = fit_stack(x, target, seed)
    ratio: Floats = np.zeros(len(study))
    for _ in range(2):
        etas = _predictors(inner, ratio, study.propensity)
        residual, variance = martingale(target, _own(etas, study.treated))
        offset = study.treated - _treated_share_of_information(study, etas)
        weight = offset**2 * variance
        log_ratio = fit_shrunken(x, offset * residual + weight * ratio, weight, _RATIO_PRIOR, study.favour)
        ratio = log_ratio(x)
    eta = _own(_predictors(inner, ratio, study.propensity), study.treated)
    censoring, clock = _timed(study, eta, seed) if target.task == "survival" else (None, None)
    outcomes = OutcomeModel(prognosis, log_ratio, censoring, clock)
    left, precision = outcomes.residuals(study, eta), study.precision
    noise = float(np.sqrt(np.mean(precision * left**2))) or 1.0
    correction = fit_shrunken(x, precision * left / noise, precision, _CORRECTION_PRIOR, study.favour)
    return DoublyRobust(outcomes, correction, noise, study.survivors_payoff)


def _predictors(prognosis: Floats, log_ratio: Floats, propensity: Floats) -> Floats:
    # Prognosis was fitted to both arms, so it lies between them, nearer the likelier arm.
    return np.clip(prognosis + np.array([-propensity, 1 - propensity]) * log_ratio, -12, 12)


def _treated_share_of_information(study: Study, etas: Floats) -> Floats:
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


def _timed(study: Study, eta: Floats, seed: int) -> tuple[Stack, Clock]:
    time, event = study.target.y, study.target.event
    knots = np.unique(np.append(time[time < study.horizon], [0, study.horizon]))
    if len(knots) > _INTERVALS:
        knots = np.unique(np.append(knots[:: len(knots) // _INTERVALS + 1], np.linspace(0, study.horizon, 9)))
    early = time[event & (time <= study.horizon)]
    interval = np.searchsorted(knots, early)
    totals, counts = (np.bincount(interval, w, len(knots)) for w in (study.payoff(early), None))
    payoffs = np.where(counts > 0, totals / np.maximum(counts, 1), study.payoff(knots))
    # At a tie, events come before censorings. Censoring after the horizon costs nothing.
    leaving = Target.survival(np.where(event, np.nextafter(time, -1), time), ~event & (time < study.horizon))
    censoring, inner = fit_censoring(study.x, leaving, seed)
    events, censorings = (
        baselines(time, event, study.treated, eta),
        baselines(leaving.y, leaving.event, study.treated, inner),
    )
    return censoring, Clock(knots, np.append(payoffs, study.survivors_payoff), events, censorings)
