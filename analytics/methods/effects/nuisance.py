"""The models that an effect is measured against: of prognosis, of censoring and of who gets treated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.effects.shrinkage import strongest
from cohortlens.analytics.methods.effects.two_arms import TwoArms
from cohortlens.analytics.methods.learners import Model, Settings
from cohortlens.analytics.methods.learners.linear import fit_penalised
from cohortlens.analytics.methods.learners.random_forest import fit_forest, fit_survival_forest
from cohortlens.analytics.methods.p_values import normal_p
from cohortlens.analytics.methods.regression.logistic import regress
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.risk_sets import risk_sets
from cohortlens.analytics.methods.target import Target

_MOST_COLUMNS = 400
_SCREENED_COLUMNS = 100
_MOST_ROWS = 10_000
_FEWEST_EVENTS = 10  # With fewer, a model would only add noise, so the score is flat.
_TREES = 100
# So many stacks are averaged, or as many as see this many rows together, since more patients steady a fit.
_MOST_REPEATS, _ROWS_IN_ALL = 12, 20_000
_CENSORING_P = 0.01  # After Bonferroni's correction. It is strict, since needless weights add noise.
# This share of the scores at each end is drawn in, so that one extreme value earns no extreme weight.
_TAIL = 0.02
_LARGEST_WEIGHT = 1.5


@dataclass(frozen=True)
class Stack:
    """Elastic nets and forests, blended on the log-hazard or log-odds scale."""

    # For each model: the columns that it takes, and its weight.
    columns: tuple[Ints, ...]
    models: tuple[Model, ...]
    weights: tuple[float, ...]
    constant: float
    limits: tuple[float, float] = (-np.inf, np.inf)

    def __call__(self, x: Floats) -> Floats:
        parts = zip(self.columns, self.models, self.weights, strict=True)
        scores = (weight * _linked(model, model.score(x[:, own])) for own, model, weight in parts)
        return np.clip(sum(scores, np.full(len(x), self.constant)), *self.limits)


def fit_stack(
    x: Floats,
    target: Target,
    seed: int,
    with_forest: bool = True,
    report: Callable[[float], None] = lambda _: None,
) -> tuple[Stack, Floats]:
    """Log hazards or log-odds from `x`, (n, p): the stack, and each row's score from models without it.

    It is the mean over several random divisions of the rows, so that the seed hardly matters.
    """
    repeats = int(np.clip(_ROWS_IN_ALL // len(x), 2, _MOST_REPEATS))
    seeds = np.random.default_rng(seed).integers(2**31, size=repeats).tolist()

    def repeat(number: int) -> tuple[Stack, Floats]:
        report(number / repeats)
        return fit_once(x, target, seeds[number], with_forest)

    stacks, scores = zip(*in_threads(repeat, range(repeats)), strict=True)
    inner = np.mean(scores, axis=0)
    low, high = np.quantile(inner, [_TAIL, 1 - _TAIL]).tolist()
    return replace(_mean(stacks), limits=(low, high)), np.clip(inner, low, high)


def fit_once(x: Floats, target: Target, seed: int, with_forest: bool = True) -> tuple[Stack, Floats]:
    """As `fit_stack`, on one random division of the rows."""
    order = np.random.default_rng(seed).permutation(len(x))
    rows, rest = order[:_MOST_ROWS], order[_MOST_ROWS:]
    shares: list[tuple[Ints, Ints]]
    if x.shape[1] <= _MOST_COLUMNS:
        shares = [(rows, np.arange(x.shape[1]))]
    else:
        # Columns picked on the rows that then judge them would make noise look like signal.
        halves = rows[::2], rows[1::2]
        shares = [(own, _screened(x[other], target[other])) for own, other in (halves, halves[::-1])]
    inner, stacks = np.empty(len(x)), []
    for own, columns in shares:
        stack, inner[own] = _fit(x[np.ix_(own, columns)], columns, target[own], seed, with_forest)
        stacks.append(stack)
    mean = _mean(stacks)
    inner[rest] = mean(x[rest])
    return mean, inner


def _mean(stacks: Sequence[Stack]) -> Stack:
    return Stack(
        tuple(own for stack in stacks for own in stack.columns),
        tuple(model for stack in stacks for model in stack.models),
        tuple(weight / len(stacks) for stack in stacks for weight in stack.weights),
        float(np.mean([stack.constant for stack in stacks])),
    )


def _fit(x: Floats, columns: Ints, target: Target, seed: int, with_forest: bool) -> tuple[Stack, Floats]:
    is_class, varies = target.task == "class", np.ptp(x, axis=0) > 0
    flat = _flat(len(x), float(logit(np.clip(target.mean, 1e-3, 1 - 1e-3))) if is_class else 0.0)
    if (
        min(target.event.sum(), (~target.event).sum() if is_class else np.inf) < _FEWEST_EVENTS
        or not varies.any()
    ):
        return flat
    settings = Settings(seed=seed, trees=_TREES)
    models: list[Model] = [fit_penalised(x[:, varies], target, settings, mixing=0.7, rough=True)]
    if with_forest:
        models.append((fit_forest if is_class else fit_survival_forest)(x[:, varies], target, settings))
    scores = np.column_stack([_linked(model, np.asarray(model.out_of_sample)) for model in models])
    weights = _blend(scores, target)
    if not (used := np.flatnonzero(weights)).size:
        return flat
    blended = scores @ weights
    constant = intercept(blended, target.mean) if is_class else -float(blended.mean())
    stack = Stack(
        (columns[varies],) * len(used), tuple(models[i] for i in used), tuple(weights[used]), constant
    )
    return stack, blended + constant


def censoring_scores(study: TwoArms, seed: int) -> Floats:
    """Held-out log hazards by an elastic net, if any column is plainly related to censoring, and else 0."""
    if study.target.task != "survival":
        return np.zeros(len(study))
    x, leaving = study.x, study.leaving
    residual, variance = martingale(leaving, np.zeros(len(x)))
    centred = x - variance @ x / max(float(variance.sum()), 1e-9)
    # With few censorings, either estimate of the variance alone is often far too small for a skewed column.
    spread = np.sqrt(np.einsum("ij,ij,ki->kj", centred, centred, [variance, residual**2]).max(axis=0))
    is_related = normal_p(residual @ centred / np.maximum(spread, 1e-9)).min() * len(spread) < _CENSORING_P
    return fit_stack(x, leaving, seed, with_forest=False)[1] if is_related else np.zeros(len(x))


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
    return Stack((), (), (), level), np.full(rows, level)


def _screened(x: Floats, target: Target) -> Ints:
    residual = martingale(target, np.zeros(len(x)))[0]
    return strongest(x, residual - residual.mean(), _SCREENED_COLUMNS)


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


def intercept(scores: Floats, share: float) -> float:
    """The shift of log-odds that gives the observed share."""
    from scipy.optimize import brentq

    reach = 20 + np.abs(scores).max()
    return float(brentq(lambda shift: expit(scores + shift).mean() - share, -reach, reach))
