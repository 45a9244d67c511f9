"""An XGBoost booster that grows round by round, so that its caller can say when to stop."""

from collections.abc import Callable, Sequence
from typing import Any


class BoostingRun:
    """`matrices` are XGBoost's own, the training rows first. `objective` replaces the parameters' one."""

    def __init__(
        self, parameters: dict[str, Any], matrices: Sequence[Any], objective: Callable | None = None
    ) -> None:
        import xgboost

        self.booster, self.matrices, self.objective = (
            xgboost.Booster(parameters, matrices),
            matrices,
            objective,
        )
        self.rounds = 0

    def grow(self, rounds: int) -> None:
        for _ in range(rounds):
            self.booster.update(self.matrices[0], self.rounds, self.objective)
            self.rounds += 1
