"""SHAP values: each variable's share of the gap between one prediction and the average prediction.

Lundberg and Lee (2017), "A unified approach to interpreting model predictions". Every function here is
exactly additive: the base plus a row's values is that row's prediction.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from cohortlens.analytics.methods.arrays import Floats, Ints, sum_by_owner

Predict = Callable[[Floats], Floats]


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
    predict: Predict, x: Floats, background: Floats, owners: Ints, orders: int, seed: int
) -> Contributions:
    """For any model, by shap's permutation explainer. `x` is (n, p), `background` (m, p) and `owners` (p,).

    Each of the random `orders` is walked both ways, which is exact for main effects and for interactions of
    two variables. Columns with the same owner change together, so the model never sees a patient with two
    levels of one category.
    """
    import shap

    # shap masks one column for each variable, which holds the number of a row that has its value.
    rows, variables = np.vstack([x, background]), range(owners.max() + 1)
    alike = (np.unique(rows[:, owners == v], True, True, axis=0) for v in variables)
    sources = np.column_stack([first[which] for _, first, which in alike]).astype(float)
    draws = _OwnDraws()

    def model(masked: Floats) -> Floats:
        with draws.paused():
            return predict(np.take_along_axis(rows, masked.astype(int)[:, owners], axis=0))

    with draws:
        masker = shap.maskers.Independent(sources[len(x) :], len(background))
        explainer = shap.PermutationExplainer(model, masker, seed=seed)
        found = explainer(sources[: len(x)], max_evals=orders * (2 * len(variables) + 1), silent=True)
    return Contributions(found.base_values, found.values)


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


class _OwnDraws:
    """shap seeds numpy's global generator and draws from it, so threads take turns to put their own there."""

    _turn = threading.Lock()

    def __init__(self) -> None:
        self._set_aside: np.random.BitGenerator = np.random.MT19937(0)

    def __enter__(self) -> None:
        self._turn.acquire()
        self._swap()

    def __exit__(self, *_: object) -> None:
        self._swap()
        self._turn.release()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def _swap(self) -> None:
        waiting, self._set_aside = self._set_aside, np.random.get_bit_generator()
        np.random.set_bit_generator(waiting)
