"""Gradient-boosted trees by XGBoost."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.learners import Learner, Model, Scale, Settings
from cohortlens.analytics.methods.target import Target

_OBJECTIVES = {"class": "binary:logistic", "number": "reg:squarederror", "survival": "survival:cox"}
_SCALES: dict[str, Scale] = {"class": "log-odds", "number": "value", "survival": "log hazard"}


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


def fit_xgboost(x: Floats, target: Target, settings: Settings) -> Model:
    import xgboost

    parameters = {"objective": _OBJECTIVES[target.task], "eta": 0.05, "max_depth": 3, "nthread": 1}
    label = np.where(target.event, 1, -1) * (target.y + 1) if target.task == "survival" else target.y
    booster = xgboost.train(parameters, xgboost.DMatrix(x, label, weight=target.weight, nthread=1), 100)
    return BoostedTrees(bytes(booster.save_raw("ubj")), scale=_SCALES[target.task])


LEARNERS = [Learner("xgboost", "XGBoost", ("class", "number", "survival"), fit_xgboost, ("xgb",))]
