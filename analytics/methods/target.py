"""What a model is asked to predict."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.survival.censoring_weights import horizon_weights

Task = Literal["class", "number", "survival"]


@dataclass(frozen=True)
class Target:
    """`y` is 0 or 1 for a class, the value for a number, and the time for survival."""

    task: Task
    y: Floats
    event: Bools
    weight: Floats

    @classmethod
    def classes(cls, positive: Bools, weight: Floats | None = None) -> Target:
        positive = np.asarray(positive, bool)
        return cls(
            "class", positive.astype(float), positive, np.ones(len(positive)) if weight is None else weight
        )

    @classmethod
    def numbers(cls, values: Floats, weight: Floats | None = None) -> Target:
        ones = np.ones(len(values))
        return cls("number", np.asarray(values, float), ones > 0, ones if weight is None else weight)

    @classmethod
    def survival(cls, time: Floats, event: Bools) -> Target:
        return cls("survival", np.asarray(time, float), np.asarray(event, bool), np.ones(len(time)))

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Ints | Bools) -> Target:
        return Target(self.task, self.y[rows], self.event[rows], self.weight[rows])

    @property
    def mean(self) -> float:
        return float(np.average(self.y, weights=self.weight))

    def losses(self, eta: Floats) -> Floats:
        """Each row's weighted negative log-likelihood, given log-odds for a class or values for a number."""
        if self.task == "number":
            return self.weight * (self.y - eta) ** 2 / 2
        return self.weight * (np.logaddexp(0, eta) - self.y * eta)

    def at_horizon(self, horizon: float) -> Target:
        """Survival as the class "had the event by then". Patients censored earlier get the weight 0."""
        return Target.classes(self.event & (self.y <= horizon), horizon_weights(self.y, self.event, horizon))
