"""XGBoost for a number, tuned by randomised search (Bergstra and Bengio, 2012) with early stopping."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cohortlens.analytics.methods.arrays import Floats

MOST_ROUNDS = 300
_PATIENCE = 12
_BINS = 64
_FIXED = {"objective": "reg:squarederror", "base_score": 0.0, "max_bin": _BINS, "nthread": 1}


@dataclass(frozen=True)
class Tuned:
    """The best candidate, with its RMSE before the first round and after each."""

    parameters: dict[str, float]
    training_error: Floats
    validation_error: Floats

    @property
    def rounds(self) -> int:
        return int(self.validation_error.argmin())


def matrix(x: Floats) -> Any:
    """Zeros go in as missing, which trees treat as one more value, and sparse mutations then cost little."""
    import xgboost

    return xgboost.DMatrix(x, missing=0.0, nthread=1)


def train(parameters: dict[str, float], x: Floats, y: Floats, rounds: int) -> Any:
    import xgboost

    return xgboost.train(_FIXED | parameters, _binned(x, y), rounds)


def predict(booster: Any, x: Floats) -> Floats:
    return booster.inplace_predict(x, missing=0.0).astype(float)


def search(
    training: tuple[Floats, Floats],
    validation: tuple[Floats, Floats],
    candidates: int,
    rng: np.random.Generator,
    between: Callable[[], None],
) -> Tuned:
    """Each pair is x and y. The rows are binned once for all candidates; `between` runs before each."""
    binned = _binned(*training)
    watched = [(binned, training[1]), (matrix(validation[0]), validation[1])]
    tried = []
    for _ in range(candidates):
        between()
        tried.append(_stopped_early(_draw(rng), watched))
    return min(tried, key=lambda tuned: tuned.validation_error.min())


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


def _binned(x: Floats, y: Floats) -> Any:
    import xgboost

    return xgboost.QuantileDMatrix(x, y, missing=0.0, max_bin=_BINS, nthread=1)


def _stopped_early(parameters: dict[str, float], watched: list[tuple[Any, Floats]]) -> Tuned:
    import xgboost

    booster = xgboost.Booster(_FIXED | parameters, [rows for rows, _ in watched])
    errors = [[np.sqrt(np.mean(y**2)) for _, y in watched]]
    best = 0
    while len(errors) <= min(MOST_ROUNDS, best + _PATIENCE):
        booster.update(watched[0][0], len(errors) - 1)
        errors.append(
            [
                np.sqrt(np.mean((booster.predict(rows, validate_features=False) - y) ** 2))
                for rows, y in watched
            ]
        )
        # A gain of a ten-thousandth is not worth a dozen more rounds.
        best = len(errors) - 1 if errors[-1][1] < errors[best][1] * (1 - 1e-4) else best
    return Tuned(parameters, *np.array(errors).T)
