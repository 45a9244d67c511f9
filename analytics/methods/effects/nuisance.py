"""The models that an effect is measured against: of prognosis, of censoring and of who gets treated."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from cohortlens.analytics.methods import cox
from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.effects.shrinkage import strongest
from cohortlens.analytics.methods.learners import Model, Settings
from cohortlens.analytics.methods.learners.forest import fit_forest, fit_survival_forest
from cohortlens.analytics.methods.learners.linear import fit_penalised
from cohortlens.analytics.methods.logistic import regress
from cohortlens.analytics.methods.normal import normal_p
from cohortlens.analytics.methods.risk_sets import risk_sets
from cohortlens.analytics.methods.target import Target

_MOST_COLUMNS = 150
_MOST_ROWS = 10_000
_FEWEST_EVENTS = 10
_TREES = 100
_CENSORING_P = 0.1
_LARGEST_WEIGHT = 1.5


@dataclass(frozen=True)
class Stack:
    """An elastic net and a forest, blended on the log-hazard or log-odds scale."""

    columns: Ints
    models: tuple[Model, ...]
    weights: Floats
    constant: float

    def __call__(self, x: Floats) -> Floats:
        own = x[:, self.columns]
        parts = (
            w * _linked(model, model.score(own)) for model, w in zip(self.models, self.weights, strict=True)
        )
        return sum(parts, np.full(len(x), self.constant))


def fit_stack(x: Floats, target: Target, seed: int, with_forest: bool = True) -> tuple[Stack, Floats]:
    """The stack, and each training row's score from models that did not see it."""
    is_class = target.task == "class"
    level = float(logit(np.clip(target.mean, 1e-3, 1 - 1e-3))) if is_class else 0.0
    flat = _flat(len(x), level)
    rows = np.random.default_rng(seed).permutation(len(x))[:_MOST_ROWS]
    own, columns = target[rows], _columns(x, target, rows)
    if min(own.event.sum(), (~own.event).sum() if is_class else np.inf) < _FEWEST_EVENTS or not columns.size:
        return flat
    narrow, settings = x[np.ix_(rows, columns)], Settings(seed=seed, trees=_TREES)
    models: list[Model] = [fit_penalised(narrow, own, settings, mixing=0.7)]
    if with_forest:
        models.append((fit_forest if is_class else fit_survival_forest)(narrow, own, settings))
    scores = np.column_stack([_linked(model, np.asarray(model.out_of_sample)) for model in models])
    weights = _blend(scores, own)
    used = np.flatnonzero(weights)
    if not used.size:
        return flat
    blended = scores @ weights
    constant = _intercept(blended, own.mean) if is_class else -float(blended.mean())
    stack = Stack(columns, tuple(models[i] for i in used), weights[used], constant)
    inner = stack(x) if len(rows) < len(x) else np.empty(len(x))
    inner[rows] = blended + constant
    return stack, inner


def fit_censoring(x: Floats, leaving: Target, seed: int) -> tuple[Stack, Floats]:
    """An elastic net, if any column is plainly related to censoring. In most trials none is."""
    residual, variance = martingale(leaving, np.zeros(len(x)))
    z = residual @ x / np.maximum(x.std(axis=0) * np.sqrt(variance.sum()), 1e-9)
    is_related = normal_p(z).min() * len(z) < _CENSORING_P
    return fit_stack(x, leaving, seed, with_forest=False) if is_related else _flat(len(x), 0.0)


def martingale(target: Target, eta: Floats) -> tuple[Floats, Floats]:
    """Each patient's observed minus expected events, and the variance of that."""
    if target.task == "class":
        chance = expit(eta)
        return target.y - chance, chance * (1 - chance)
    expected = cox.baseline_hazard(risk_sets(target.y, target.event), eta).at(target.y) * np.exp(eta)
    return target.event - expected, expected


def baselines(time: Floats, event: Bools, treated: Bools, eta: Floats) -> tuple[cox.Baseline, ...]:
    """The cumulative hazard of each arm, control first."""
    arms = (~treated, treated)
    return tuple(cox.baseline_hazard(risk_sets(time[arm], event[arm]), eta[arm]) for arm in arms)


def _flat(rows: int, level: float) -> tuple[Stack, Floats]:
    return Stack(np.arange(0), (), np.empty(0), level), np.full(rows, level)


def _columns(x: Floats, target: Target, rows: Ints) -> Ints:
    """Of very many columns, the strongest in half the rows, so that the other half keeps the blend fair."""
    half = rows[::2]
    residual = martingale(target[half], np.zeros(len(half)))[0]
    columns = strongest(x[half], residual - residual.mean(), _MOST_COLUMNS)
    return columns[np.ptp(x[np.ix_(rows, columns)], axis=0) > 0]


def _linked(model: Model, scores: Floats) -> Floats:
    if model.scale == "probability":
        return logit(np.clip(scores, 0.01, 0.99))
    return np.log(scores + 0.01) if model.scale == "risk score" else scores


def _blend(scores: Floats, target: Target) -> Floats:
    """Regression weights, none of them negative."""
    weights, used = np.zeros(scores.shape[1]), np.flatnonzero(scores.std(axis=0) > 1e-6)
    while used.size:
        own = scores[:, used]
        fit = (
            regress(own, target)
            if target.task == "class"
            else cox.fit(risk_sets(target.y, target.event), own)
        )
        if fit.coefficients.min() >= 0:
            weights[used] = np.minimum(fit.coefficients, _LARGEST_WEIGHT)
            break
        used = np.delete(used, fit.coefficients.argmin())
    return weights


def _intercept(scores: Floats, share: float) -> float:
    """The shift of log-odds that gives the observed share."""
    from scipy.optimize import brentq

    reach = 20 + np.abs(scores).max()
    return float(brentq(lambda shift: expit(scores + shift).mean() - share, -reach, reach))
