"""Stepwise Cox regression by AIC, as R's `step` does it.

Wald and score statistics shortlist the moves, and only those near the best are refitted, so a step costs
one information matrix instead of one fit for each column.
"""

from typing import Literal, NamedTuple

import numpy as np

from cohortlens.analytics.methods.arrays import Floats, Ints, ascending
from cohortlens.analytics.methods.regression import coordinate_descent
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.risk_sets import RiskSets

Direction = Literal["forward", "backward", "both"]
_SHORTLIST = 4
# A move is refitted if its approximate gain in AIC is within this share of a chi-square of the best.
_SLACK = 0.1
_MOST_ITERATIONS = 40


class _State(NamedTuple):
    members: Ints
    beta: Floats
    log_likelihood: float

    @property
    def aic(self) -> float:
        return 2 * len(self.members) - 2 * self.log_likelihood


def stepwise(sets: RiskSets, z: Floats, direction: Direction) -> Ints:
    """The columns of the standardized `z`, (n, p), that AIC keeps (Venables and Ripley, 2002). Forward starts
    from none, and the others from all."""
    columns = cox.by_row(sets, z)
    # Renumbering the patients as rows lets the likelihood take linear predictors in the columns' order.
    sets = sets._replace(patient=np.arange(len(sets.patient)))
    if direction == "forward":
        state = _State(np.empty(0, np.int64), np.empty(0), cox.log_likelihood(sets, np.zeros(len(z))))
    else:
        full = cox.fit(sets, columns.T)
        estimable = np.flatnonzero(np.diag(full.covariance) > 0)
        full = full if len(estimable) == len(columns) else cox.fit(sets, columns[estimable].T)
        state = _State(estimable, full.coefficients, full.log_likelihood)
    while True:
        best = min(_moves(sets, columns, state, direction), key=lambda move: move.aic, default=state)
        if not best.aic < state.aic - 1e-7:
            return np.sort(state.members)
        state = best


def _moves(sets: RiskSets, columns: Floats, state: _State, direction: Direction) -> list[_State]:
    """The refitted models that the most promising single additions and removals lead to."""
    size = len(state.members)
    others = np.setdiff1d(np.arange(len(columns) * (direction != "backward")), state.members)
    order = np.append(state.members, others)
    own, beta = columns[order], np.append(state.beta, np.zeros(len(others)))
    loss = coordinate_descent.Loss(coordinate_descent.COX, sets.patient, sets.time, sets.weight, sets)
    information = coordinate_descent.metric(loss, own, beta) * columns.shape[1]
    covariance = np.linalg.inv(information[:size, :size] + 1e-9 * np.eye(size))
    shared = covariance @ information[:size, size:]
    variance = np.diag(information)[size:] - (information[:size, size:] * shared).sum(axis=0)
    variance = np.where(variance > 1e-7 * len(sets.event_row), variance, np.inf)
    wald = state.beta**2 / np.diag(covariance)
    score = _slope(sets, own, beta)[size:] ** 2 / variance
    gains = np.append(2 - wald if direction != "forward" else np.full(size, -np.inf), score - 2)
    shortlist = ascending(-gains)[:_SHORTLIST]
    reach = max(gains.max(initial=0), 0) - _SLACK * np.append(wald, score) - 1e-3
    moves = []
    for index in shortlist[gains[shortlist] > reach[shortlist]]:
        if index < size:
            kept, pivot = np.delete(np.arange(size), index), covariance[index]
            metric = (covariance - np.outer(pivot, pivot / pivot[index]))[kept][:, kept]
            start = (state.beta - pivot * state.beta[index] / pivot[index])[kept]
        else:
            kept, pivot = np.append(np.arange(size), index), np.append(-shared[:, index - size], 1)
            metric = np.pad(covariance, (0, 1)) + np.outer(pivot, pivot / variance[index - size])
            start = beta[kept]
        moves.append(_State(order[kept], *_refit(sets, own[kept], start, metric)))
    return moves


def _refit(sets: RiskSets, columns: Floats, beta: Floats, metric: Floats) -> tuple[Floats, float]:
    """Newton steps with the neighbouring model's inverse information, or a full fit where that is too far."""
    before = np.inf
    for _ in range(_MOST_ITERATIONS):
        slope = _slope(sets, columns, beta)
        step = metric @ slope
        if not (left := float(step @ slope)) < before / 2:
            break
        beta, before = beta + step, left
        if left < 1e-7:
            return beta, cox.log_likelihood(sets, beta @ columns)
    full = cox.fit(sets, columns.T)
    return full.coefficients, full.log_likelihood


def _slope(sets: RiskSets, columns: Floats, beta: Floats) -> Floats:
    gradient, hessian = np.empty((2, columns.shape[1]))
    cox.derivatives(sets, beta @ columns, gradient, hessian)
    return -(columns @ gradient)
