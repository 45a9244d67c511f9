"""XGBoost for a number, tuned by randomised search (Bergstra and Bengio, 2012) with early stopping."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.trees.boosting_run import BoostingRun

MOST_ROUNDS = 300
_PATIENCE = 12
# Every candidate runs until its rounds times its learning rate come to this, and the best third go on.
_HEAT = 4
_FIXED = {"objective": "reg:squarederror", "base_score": 0.0, "max_bin": 64, "nthread": 1}


@dataclass(frozen=True)
class Tuned:
    """The best candidate, with its RMSE before the first round and after each."""

    parameters: dict[str, float]
    training_error: Floats
    validation_error: Floats

    @property
    def rounds(self) -> int:
        return int(self.validation_error.argmin())


def matrix(x: Floats, y: Floats | None = None) -> Any:
    """Zeros go in as missing, which trees treat as one more value, and sparse mutations then cost little."""
    import xgboost

    return xgboost.DMatrix(x, y, missing=0.0, nthread=1)


def train(parameters: dict[str, float], x: Floats, y: Floats, rounds: int) -> Any:
    import xgboost

    return xgboost.train(_FIXED | parameters, matrix(x, y), rounds)


def predict(booster: Any, x: Floats) -> Floats:
    return booster.inplace_predict(x, missing=0.0).astype(float)


def search(
    training: tuple[Floats, Floats],
    validation: tuple[Floats, Floats],
    candidates: int,
    rng: np.random.Generator,
    between: Callable[[], None],
) -> Tuned:
    """The best of some random settings (Bergstra and Bengio, 2012). Each pair is x, (n, p), and y, (n,). The
    rows are binned once for all candidates; `between` runs before each."""
    watched = [matrix(*training), matrix(*validation)]
    start = [math.sqrt(np.mean(y**2)) for _, y in (training, validation)]
    runs = [_Candidate(_draw(rng), watched, start) for _ in range(candidates)]
    for run in runs:
        between()
        run.grow_to(round(_HEAT / run.parameters["eta"]))
    finalists = sorted(runs, key=_Candidate.least)[: math.ceil(candidates / 3)]
    for run in finalists:
        run.grow_to(MOST_ROUNDS)
    best = min(finalists, key=_Candidate.least)
    return Tuned(best.parameters, *np.array(best.errors).T)


class _Candidate(BoostingRun):
    def __init__(self, parameters: dict[str, float], matrices: list[Any], start: list[float]) -> None:
        super().__init__(_FIXED | parameters, matrices)
        self.parameters, self.errors, self.best = parameters, [start], 0

    def least(self) -> float:
        return self.errors[self.best][1]

    def grow_to(self, rounds: int) -> None:
        """Unless the validation error stops falling."""
        while self.rounds < min(rounds, self.best + _PATIENCE):
            self.grow(1)
            scores = self.booster.eval_set([(rows, "rows") for rows in self.matrices]).split()[1:]
            self.errors.append([float(score.partition(":")[2]) for score in scores])
            # A gain of a ten-thousandth is not worth a dozen more rounds.
            if self.errors[-1][1] < self.least() * (1 - 1e-4):
                self.best = self.rounds


def _draw(rng: np.random.Generator) -> dict[str, float]:
    def log_uniform(low: float, high: float) -> float:
        return float(f"{np.exp(rng.uniform(np.log(low), np.log(high))):.2g}")

    return {
        "eta": log_uniform(0.08, 0.3),
        "max_depth": int(rng.integers(2, 7)),
        "min_child_weight": log_uniform(3, 60),
        "lambda": log_uniform(1, 100),
        "subsample": log_uniform(0.6, 1),
        "colsample_bytree": log_uniform(0.5, 1),
        "seed": int(rng.integers(2**31)),
    }
