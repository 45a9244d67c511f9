"""SHAP values: each variable's share of the gap between one prediction and the average prediction.

Lundberg and Lee (2017), "A unified approach to interpreting model predictions". Every function here is
exactly additive: the base plus a row's values is that row's prediction.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cohortlens.analytics.methods.arrays import Floats, Ints, sum_by_owner

Predict = Callable[[Floats], Floats]
# How many numbers the sampling estimator hands to a model at once.
_BATCH = 2_000_000


@dataclass(frozen=True)
class Contributions:
    """`values` is rows by variables. Each row has its own `base`, since each fold has its own model."""

    base: Floats
    values: Floats

    @classmethod
    def stacked(cls, parts: Sequence[Contributions]) -> Contributions:
        return cls(np.concatenate([part.base for part in parts]), np.vstack([part.values for part in parts]))

    @property
    def prediction(self) -> Floats:
        return self.base + self.values.sum(axis=1)

    @property
    def importance(self) -> Floats:
        return np.abs(self.values).mean(axis=0)

    def take(self, rows: Any) -> Contributions:
        return Contributions(self.base[rows], self.values[rows])

    def folded(self, owners: Ints, variables: int) -> Contributions:
        return Contributions(self.base, sum_by_owner(self.values, owners, variables))


def linear(coefficients: Floats, intercept: float, x: Floats, background: Floats) -> Contributions:
    """Exact values, (n, p), for a linear predictor of `x`, (n, p), against the mean of `background`, (m,
    p)."""
    centre = background.mean(axis=0)
    return Contributions(np.full(len(x), intercept + centre @ coefficients), (x - centre) * coefficients)


def boosted(booster: Any, x: Any) -> Contributions:
    """XGBoost's TreeSHAP (Lundberg and others, 2020) of `x`, (n, p), on the scale of its margin."""
    import xgboost

    matrix = x if isinstance(x, xgboost.DMatrix) else xgboost.DMatrix(x, nthread=1)
    shares = booster.predict(matrix, pred_contribs=True).astype(float)
    return Contributions(shares[:, -1], shares[:, :-1])


def sampled(
    predict: Predict, x: Floats, background: Floats, rng: np.random.Generator, owners: Ints | None = None
) -> Contributions:
    """For any model, by permutation sampling (Štrumbelj and Kononenko, 2014).

    Each background row turns into the explained row one variable at a time, in a random order and then
    in its reverse, which is exact for main effects and for interactions of two variables. Columns with
    the same owner change together, so the model never sees a patient with two levels of one category.
    """
    owners = np.arange(x.shape[1]) if owners is None else owners
    variables = int(owners.max()) + 1
    values = np.zeros((len(x), variables))
    starts = predict(background)
    rows_at_once = max(1, _BATCH // (variables * x.shape[1]))
    for reference, start in zip(background, starts, strict=True):
        order = rng.permutation(variables)
        for turns in (order, variables - 1 - order):
            for first in range(0, len(x), rows_at_once):
                rows = slice(first, first + rows_at_once)
                values[rows] += _walk(predict, x[rows], reference, start, turns[owners], variables)[:, turns]
    return Contributions(np.full(len(x), starts.mean()), values / (2 * len(background)))


def representatives(x: Floats, predictions: Floats, count: int) -> Ints:
    """A few rows whose mean prediction and column means are close to those of all rows, picked greedily."""
    both = np.column_stack([x, predictions])
    both = (both - both.mean(axis=0)) / np.maximum(both.std(axis=0), 1e-12)
    both[:, -1] *= np.sqrt(x.shape[1])
    lengths, total, chosen = (both**2).sum(axis=1), np.zeros(both.shape[1]), []
    for _ in range(min(count, len(x))):
        chosen.append(best := int(np.argmin(lengths + 2 * both @ total)))
        total, lengths[best] = total + both[best], np.inf
    return np.array(chosen)


def strongest_partner(shares: Floats, own: Floats, others: Floats) -> int | None:
    """The column of `others` that best explains the scatter of `shares` among rows with similar `own`."""
    known = np.isfinite(own)
    edges = np.unique(np.quantile(own[known], np.linspace(0, 1, 11))) if known.any() else np.zeros(1)
    bands = np.where(known, np.searchsorted(edges, own), -1)
    explained, total = np.zeros(others.shape[1]), 0.0
    for band in np.unique(bands):
        inside = bands == band
        if inside.sum() < 10:
            continue
        scatter = shares[inside] - shares[inside].mean()
        filled = np.nan_to_num(others[inside])
        present = np.isfinite(others[inside])
        centred = (filled - filled.sum(axis=0) / np.maximum(present.sum(axis=0), 1)) * present
        explained += (scatter @ centred) ** 2 / np.maximum((centred**2).sum(axis=0), 1e-12)
        total += scatter @ scatter
    telling = total > 0.02 * len(shares) * shares.var() > 0 and explained.max(initial=0) > 0.2 * total
    return int(explained.argmax()) if telling else None


def _walk(predict: Predict, x: Floats, reference: Floats, start: float, turn: Ints, steps: int) -> Floats:
    """The change in the prediction at each step. A step that changes no value costs no prediction."""
    differs = (x != reference) & ~(np.isnan(x) & np.isnan(reference))
    changes = np.zeros((len(x), steps), bool)
    rows, columns = np.nonzero(differs)
    changes[rows, turn[columns]] = True
    rows, at = np.nonzero(changes)
    gains = np.zeros((len(x), steps))
    if rows.size:
        reached = predict(np.where(turn <= at[:, None], x[rows], reference))
        is_first = np.diff(rows, prepend=-1) > 0
        gains[rows, at] = reached - np.where(is_first, start, np.roll(reached, 1))
    return gains
