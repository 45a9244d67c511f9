"""Gradient-boosted trees by XGBoost."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints, ascending
from cohortlens.analytics.methods.learners import MARGIN_SCALES, Learner, Model, Settings
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.risk_sets import among, risk_sets
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.trees.boosting_run import BoostingRun
from cohortlens.analytics.methods.validation.folds import balanced_folds

_OBJECTIVES = {"class": "binary:logistic", "number": "reg:squarederror", "survival": "survival:cox"}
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


class _RunOnRows(BoostingRun):
    """A booster that grows on some rows.

    XGBoost's own Cox gradient is quicker than ours, but takes ties in the order of the rows. Where many
    patients share a time, ours is used, which has Efron's rule.
    """

    def __init__(self, x: Floats, target: Target, rows: Bools, parameters: dict[str, Any]) -> None:
        import xgboost

        self.target, self.rows, own = target, rows, target[rows]
        start = {"class": np.clip(own.mean, 1e-6, 1 - 1e-6), "number": own.mean, "survival": 1}[own.task]
        label = own.y
        objective: Callable | None = None
        if target.task == "survival":
            self.all_sets = risk_sets(target.y, target.event)
            self.sets = among(self.all_sets, rows)
            # A censored time is given as negative, so ranks from 1 stand in for times, which may be 0.
            rank = 1 + np.unique(own.y, return_inverse=True)[1]
            label = np.where(own.event, rank, -rank)
            if np.bincount(rank)[rank[own.event]].max(initial=0) > max(3, len(rank) / 100):
                objective = self._cox_derivatives
        self.columns = self._screened(x) if x.shape[1] > _MOST_COLUMNS else None
        self.x = x if self.columns is None else np.take(x, self.columns, axis=1)
        data = xgboost.DMatrix(self.x[rows], label, weight=own.weight, nthread=1)
        super().__init__({**parameters, "base_score": float(start)}, [data], objective)
        self.scored_rounds, self.scores = 0, np.zeros(len(x))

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

    def _screened(self, x: Floats) -> Ints:
        """Of very many columns, those most related to the outcome in these rows."""
        own, centred = self.target[self.rows], np.asarray(x[self.rows], float)
        is_survival = own.task == "survival"
        pull = (
            self._cox_derivatives(np.zeros(len(own)), None)[0]
            if is_survival
            else own.weight * (own.y - own.mean)
        )
        centred -= centred.mean(axis=0)
        spread = np.sqrt(np.maximum(np.einsum("ij,ij->j", centred, centred), 1e-24))
        return np.sort(ascending(-np.abs(pull @ centred) / spread)[:_MOST_COLUMNS])

    def _cox_derivatives(self, margins: Floats, _: Any) -> tuple[Floats, Floats]:
        eta, gradient, hessian = np.zeros((3, len(self.rows)))
        eta[self.rows] = margins
        cox.derivatives(self.sets, eta, gradient, hessian)
        return gradient[self.rows], np.maximum(hessian[self.rows], 1e-12)


def _widened(booster: Any, columns: Ints, width: int) -> Any:
    """A booster that was grown on these columns, as one that takes all of them."""
    import xgboost

    model = json.loads(booster.save_raw("json"))
    model["learner"]["learner_model_param"]["num_feature"] = str(width)
    for tree in model["learner"]["gradient_booster"]["model"]["trees"]:
        tree["split_indices"] = columns[tree["split_indices"]].tolist()
        tree["tree_param"]["num_feature"] = str(width)
    return xgboost.Booster({"nthread": 1}, model_file=bytearray(json.dumps(model), "ascii"))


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
    """So many rounds of XGBoost (Chen and Guestrin, 2016) on `x`, (n, p)."""
    run = _RunOnRows(x, target, np.full(len(x), True), _parameters(target, settings, depth))
    run.grow(rounds)
    booster = run.booster if run.columns is None else _widened(run.booster, run.columns, x.shape[1])
    saved = bytes(booster.save_raw("ubj"))
    return BoostedTrees(saved, scale=MARGIN_SCALES[target.task], out_of_sample=held_out)


def fit_boosted(x: Floats, target: Target, settings: Settings, depth: int) -> Model:
    """Gradient boosting (Friedman, 2001) on `x`, (n, p), for the rounds with the least three-fold loss."""
    folds = balanced_folds(target, 3, settings.seed)
    x = np.ascontiguousarray(x)
    runs = [_RunOnRows(x, target, folds != fold, _parameters(target, settings, depth)) for fold in range(3)]
    least, best, held_out = np.inf, 0, None
    while runs[0].rounds < min(best + max(2 * _ROUNDS_AT_ONCE, best // 3), _MOST_ROUNDS):
        for run in runs:
            run.grow(_ROUNDS_AT_ONCE)
        if (loss := sum(run.held_out_loss() for run in runs)) < least:
            least, best, held_out = loss, runs[0].rounds, np.choose(folds, [run.scores for run in runs])
    return boost(x, target, settings, max(best, 1), depth, held_out)


LEARNERS = [
    Learner(
        "xgboost",
        "XGBoost",
        ("class", "number", "survival"),
        partial(fit_boosted, depth=3),
        ("xgb",),
        library="xgboost",
    ),
    Learner(
        "boosted-cox",
        "Boosted Cox",
        ("survival",),
        partial(fit_boosted, depth=1),
        ("gbm",),
        library="xgboost",
    ),
]
