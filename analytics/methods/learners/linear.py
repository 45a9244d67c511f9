"""Linear, logistic and Cox models, plain and penalised."""

from dataclasses import dataclass

from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.learners import Learner, Model


@dataclass(frozen=True)
class LinearModel(Model):
    """Coefficients are in the columns' own units. A Cox model's intercept centres its training scores."""

    coefficients: Floats
    intercept: float

    def score(self, x: Floats) -> Floats:
        return x @ self.coefficients + self.intercept


LEARNERS: list[Learner] = []
