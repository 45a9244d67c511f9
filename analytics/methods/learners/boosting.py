"""Gradient-boosted trees by XGBoost."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy import sparse

from cohortlens.analytics.methods import cox
from cohortlens.analytics.methods.arrays import Bools, Floats
from cohortlens.analytics.methods.folds import balanced_folds
from cohortlens.analytics.methods.learners import MARGIN_SCALES, Learner, Model, Settings
from cohortlens.analytics.methods.risk_sets import among, risk_sets
from cohortlens.analytics.methods.target import Target

_OBJECTIVES = {"class": "binary:logistic", "number": "reg:squarederror", "survival": "reg:squarederror"}
_ROUNDS_AT_ONCE = 10
_MOST_ROUNDS = 600
_MOST_COLUMNS = 1000


@dataclass(frozen=True)
class BoostedTrees(Model):
    """`saved` is XGBoost's own portable format. The score is the booster's margin."""

    saved: bytes

    @property
    def booster(self) -> Any:
        return _opened(self.saved)

    def score(self, x: Floats) -> Floats:
        return self.booster.inplace_predict(x, predict_type="margin").astype(float)


@lru_cache(maxsize=32)
def _opened(saved: bytes) -> Any:
    import xgboost

    return xgboost.Booster({"nthread": 1}, model_file=bytearray(saved))


class _Run:
    """A booster that grows on some rows. Survival uses our Cox likelihood, which has Efron's rule."""

    def __init__(self, x: Floats, target: Target, rows: Bools, parameters: dict[str, Any]) -> None:
        import xgboost

        self.x, self.target, self.rows, own = x, target, rows, target[rows]
        start = {"class": np.clip(own.mean, 1e-6, 1 - 1e-6), "number": own.mean, "survival": 0}[own.task]
        self.objective: Callable | None = None
        if target.task == "survival":
            self.all_sets, self.objective = risk_sets(target.y, target.event), self._cox_derivatives
            self.sets = among(self.all_sets, rows)
        self.data = xgboost.DMatrix(self._screened(x[rows]), own.y, weight=own.weight, nthread=1)
        self.booster = xgboost.Booster({**parameters, "base_score": float(start)}, [self.data])
        self.rounds = self.scored_rounds = 0
        self.scores = np.zeros(len(x))

    def grow(self, rounds: int) -> None:
        for _ in range(rounds):
            self.booster.update(self.data, self.rounds, self.objective)
            self.rounds += 1

    def held_out_loss(self) -> float:
        self.scores = self.booster.inplace_predict(
            self.x,
            predict_type="margin",
            iteration_range=(self.scored_rounds, self.rounds),
            base_margin=self.scores if self.scored_rounds else None,
        ).astype(float)
        self.scored_rounds = self.rounds
        if self.target.task == "survival":
            return cox.log_likelihood(self.sets, self.scores) - cox.log_likelihood(self.all_sets, self.scores)
        return float(self.target.losses(self.scores)[~self.rows].sum())

    def _screened(self, x: Floats) -> Any:
        """Of very many columns, those most related to the outcome in these rows. The rest are missing."""
        if x.shape[1] <= _MOST_COLUMNS:
            return x
        own = self.target[self.rows]
        pull = (
            self.objective(np.zeros(len(x)), None)[0] if self.objective else own.weight * (own.y - own.mean)
        )
        kept = np.sort(np.argsort(-np.abs(pull @ x) / np.maximum(x.std(axis=0), 1e-12))[:_MOST_COLUMNS])
        starts = np.arange(len(x) + 1) * len(kept)
        return sparse.csr_matrix((x[:, kept].ravel(), np.tile(kept, len(x)), starts), x.shape)

    def _cox_derivatives(self, margins: Floats, _: Any) -> tuple[Floats, Floats]:
        eta, gradient, hessian = np.zeros((3, len(self.rows)))
        eta[self.rows] = margins
        cox.derivatives(self.sets, eta, gradient, hessian)
        return gradient[self.rows], np.maximum(hessian[self.rows], 1e-12)


def _parameters(target: Target, settings: Settings, depth: int) -> dict[str, Any]:
    return {
        "objective": _OBJECTIVES[target.task],
        # Many patients can bear longer steps, and so fewer rounds.
        "eta": (0.1 if depth > 1 else 0.2) * float(np.clip(np.sqrt(len(target) / 3000), 1, 3)),
        "max_depth": depth,
        "min_child_weight": 1 if target.task == "class" else 3,
        "lambda": 5,
        "subsample": 0.8,
        "colsample_bynode": 0.5,
        "max_bin": 32,
        "nthread": 1,
        "seed": settings.seed,
    }


def boost(
    x: Floats, target: Target, settings: Settings, rounds: int, depth: int = 3, held_out: Floats | None = None
) -> BoostedTrees:
    run = _Run(x, target, np.full(len(x), True), _parameters(target, settings, depth))
    run.grow(rounds)
    saved = bytes(run.booster.save_raw("ubj"))
    return BoostedTrees(saved, scale=MARGIN_SCALES[target.task], out_of_sample=held_out)


def fit_boosted(x: Floats, target: Target, settings: Settings, depth: int) -> Model:
    """With the number of rounds that has the least three-fold loss."""
    folds = balanced_folds(target, 3, settings.seed)
    x = np.ascontiguousarray(x)
    runs = [_Run(x, target, folds != fold, _parameters(target, settings, depth)) for fold in range(3)]
    least, best, held_out = np.inf, 0, None
    while runs[0].rounds < min(best + max(2 * _ROUNDS_AT_ONCE, best // 3), _MOST_ROUNDS):
        for run in runs:
            run.grow(_ROUNDS_AT_ONCE)
        if (loss := sum(run.held_out_loss() for run in runs)) < least:
            least, best, held_out = loss, runs[0].rounds, np.choose(folds, [run.scores for run in runs])
    return boost(x, target, settings, max(best, 1), depth, held_out)


LEARNERS = [
    Learner("xgboost", "XGBoost", ("class", "number", "survival"), partial(fit_boosted, depth=3), ("xgb",)),
    Learner("boosted-cox", "Boosted Cox", ("survival",), partial(fit_boosted, depth=1), ("gbm",)),
]
