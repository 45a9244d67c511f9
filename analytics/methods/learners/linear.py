"""Linear, logistic and Cox models, plain and penalised."""

from dataclasses import dataclass, field
from functools import partial

from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.learners import MARGIN_SCALES, Learner, Model, Settings
from cohortlens.analytics.methods.regression.elastic_net import ValidatedPath, cross_validate
from cohortlens.analytics.methods.regression.logistic import regress
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.risk_sets import risk_sets
from cohortlens.analytics.methods.target import Target
from cohortlens.data.errors import NotEstimable


@dataclass(frozen=True)
class LinearModel(Model):
    """Coefficients are in the columns' own units. A Cox model's intercept centres its training scores."""

    coefficients: Floats
    intercept: float
    # Of the coefficients of a model without a penalty.
    covariance: Floats | None = None
    path: ValidatedPath | None = field(default=None, repr=False, metadata={"kept": False})

    def score(self, x: Floats) -> Floats:
        return x @ self.coefficients + self.intercept


def fit_plain(x: Floats, target: Target, _: Settings) -> LinearModel:
    """Cox (1972), logistic or linear regression on `x`, (n, p), without a penalty."""
    if x.shape[1] >= len(x):
        raise NotEstimable(
            f"A model without a penalty cannot fit {x.shape[1]:,} columns to {len(x):,} patients. "
            "Select features first, or use lasso."
        )
    if target.task == "survival":
        fit = cox.fit(risk_sets(target.y, target.event), x)
        centre = float(x.mean(axis=0) @ fit.coefficients)
        return LinearModel(fit.coefficients, -centre, fit.covariance, scale="log hazard")
    line = regress(x, target)
    return LinearModel(line.coefficients, line.intercept, line.covariance, scale=MARGIN_SCALES[target.task])


def fit_penalised(
    x: Floats, target: Target, settings: Settings, mixing: float, rough: bool = False
) -> LinearModel:
    """The elastic net (Friedman and others, 2010) on `x`, (n, p), at its least five-fold deviance."""
    path = cross_validate(x, target, mixing, settings.seed, rough=rough)
    return LinearModel(
        path.coefficients[path.best].copy(),
        float(path.intercepts[path.best]),
        path=path,
        scale=MARGIN_SCALES[target.task],
        out_of_sample=path.out_of_sample,
    )


_lasso, _ridge, _elastic_net = (partial(fit_penalised, mixing=mixing) for mixing in (1.0, 0.0, 0.5))
LEARNERS = [
    Learner("logistic", "Logistic regression", ("class",), fit_plain, ("linear",)),
    Learner("linear", "Linear regression", ("number",), fit_plain),
    Learner("lasso", "LASSO", ("class", "number"), _lasso),
    Learner("ridge", "Ridge", ("class", "number"), _ridge),
    Learner("elastic-net", "Elastic net", ("class", "number"), _elastic_net, ("enet",)),
    Learner("cox", "Cox", ("survival",), fit_plain, ("linear",)),
    Learner("lasso-cox", "LASSO-Cox", ("survival",), _lasso, ("lasso",)),
    Learner("ridge-cox", "Ridge Cox", ("survival",), _ridge, ("ridge",)),
    Learner("elastic-net-cox", "Elastic-net Cox", ("survival",), _elastic_net, ("elastic-net", "enet")),
]
