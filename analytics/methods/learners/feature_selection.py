"""Choosing columns by their relation to the outcome. Call it on training rows alone."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cohortlens.analytics.methods.arrays import Floats, Ints, ascending
from cohortlens.analytics.methods.learners import Settings, shapley
from cohortlens.analytics.methods.learners.boosting import boost
from cohortlens.analytics.methods.p_values import normal_p
from cohortlens.analytics.methods.regression.elastic_net import ValidatedPath, cross_validate
from cohortlens.analytics.methods.regression.logistic import regress
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.risk_sets import risk_sets
from cohortlens.analytics.methods.target import Target

SelectionStep = Literal["univariate", "multivariable", "lasso", "shap"]
# A joint model takes the most significant columns, up to one for so many events.
EVENTS_PER_COLUMN = 3


@dataclass(frozen=True)
class Rules:
    steps: tuple[SelectionStep, ...] = ()
    univariate_p: float = 0.2
    multivariable_p: float = 0.05
    top_k: int = 10


@dataclass(frozen=True)
class Selection:
    """The columns at the start and after each step, and the LASSO's path on those that it was given."""

    survivors: tuple[Ints, ...]
    path: ValidatedPath | None = None


def select(x: Floats, target: Target, rules: Rules, seed: int) -> Selection:
    """The columns of `x`, (n, p), that pass each of the steps in turn."""
    survivors: list[Ints] = [np.arange(x.shape[1])]
    path = None
    for step in rules.steps:
        columns = survivors[-1]
        part = x[:, columns]
        if not columns.size:
            kept = columns
        elif step == "univariate":
            kept = np.flatnonzero(univariate_p(part, target) < rules.univariate_p)
        elif step == "multivariable":
            kept = _jointly_significant(part, target, rules.multivariable_p)
        elif step == "lasso":
            path = cross_validate(part, target, seed=seed)
            kept = np.flatnonzero(path.coefficients[path.best])
        else:
            kept = _top_by_shap(part, target, rules.top_k, seed)
        survivors.append(np.sort(columns[kept]))
    return Selection(tuple(survivors), path)


def univariate_p(x: Floats, target: Target) -> Floats:
    """For each column of `x`, (n, p), a Cox model's Wald p, or a logistic or linear one's score test."""
    if target.task == "survival":
        found = cox.screen(risk_sets(target.y, target.event), x)
        return np.where(np.isnan(found.p), normal_p(found.score_z), found.p)
    weight = target.weight
    centred, residual = x - weight @ x / weight.sum(), target.y - target.mean
    variance = weight**2 @ centred**2 * np.average(residual**2, weights=weight)
    return normal_p((weight * residual) @ centred / np.sqrt(np.where(variance > 0, variance, np.nan)))


def _jointly_significant(x: Floats, target: Target, level: float) -> Ints:
    events = target.event.sum() if target.task != "class" else min(target.event.sum(), (~target.event).sum())
    columns = np.sort(ascending(univariate_p(x, target))[: max(events // EVENTS_PER_COLUMN, 1)])
    if target.task == "survival":
        return columns[cox.fit(risk_sets(target.y, target.event), x[:, columns]).p < level]
    fit = regress(x[:, columns], target)
    return columns[normal_p(fit.coefficients / np.sqrt(np.diag(fit.covariance))) < level]


def _top_by_shap(x: Floats, target: Target, count: int, seed: int) -> Ints:
    size = shapley.boosted(boost(x, target, Settings(seed), rounds=60).booster, x).importance
    top = ascending(-size)[:count]
    return top[size[top] > 0]
