"""Simulated studies in which each patient's true gain in restricted mean survival is known.

The learner's settings were chosen on DEVELOPMENT. REPORTED has other covariates, outcome models and
censoring, and was written before the learner.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr

HORIZON = 18.0
OfCovariates = Callable[[np.ndarray], np.ndarray | float]


@dataclass(frozen=True)
class Study:
    x: np.ndarray
    treated: np.ndarray
    time: np.ndarray
    event: np.ndarray
    truth: np.ndarray
    randomised: bool


@dataclass(frozen=True)
class Design:
    """`benefit` lowers the log hazard, or in a log-normal design raises the log time."""

    risk: OfCovariates
    benefit: OfCovariates
    # The Weibull shape, or None for log-normal times.
    shape: float | None
    propensity: OfCovariates | None = None
    # The log of the rate of dropping out, against its usual value.
    dropout: OfCovariates = lambda _: 0.0
    correlation: float = 0.0

    def simulate(self, patients: int, seed: int, width: int = 12) -> Study:
        """Columns 0 to 5 are continuous, 6 to 11 are yes or no, and any others are continuous noise."""
        random = np.random.default_rng(seed)
        x = random.normal(size=(patients, width)) * np.sqrt(1 - self.correlation)
        x += random.normal(size=(patients, 1)) * np.sqrt(self.correlation)
        x[:, 6:12] = x[:, 6:12] > [0, 0.3, 0.5, 0, 0.8, 1.1]
        treated = random.random(patients) < (self.propensity(x) if self.propensity else 0.5)
        risk, benefit = self.risk(x) + np.zeros(patients), self.benefit(x)
        own = risk - benefit * treated
        if self.shape:
            death = 14 * (random.exponential(size=patients) / np.exp(own)) ** (1 / self.shape)
        else:
            death = 11 * np.exp(random.normal(size=patients) - own)
        dropout = random.exponential(60, patients) / np.exp(self.dropout(x))
        censoring = np.minimum(random.uniform(12, 40, patients), dropout)
        truth = self._restricted_mean(risk - benefit) - self._restricted_mean(risk)
        return Study(x, treated, np.minimum(death, censoring), death <= censoring, truth, not self.propensity)

    def _restricted_mean(self, risk: np.ndarray) -> np.ndarray:
        times = (np.arange(360) + 0.5) * HORIZON / 360
        if self.shape:
            return HORIZON * np.exp(-np.outer(np.exp(risk), (times / 14) ** self.shape)).mean(axis=1)
        return HORIZON * ndtr(-risk[:, None] - np.log(times / 11)).mean(axis=1)


def seed_of(*names: object) -> int:
    return zlib.crc32(repr(names).encode())


def _linear(x: np.ndarray) -> np.ndarray:
    return 0.5 * x[:, 0] + 0.3 * x[:, 1] + 0.4 * x[:, 6]


def _curved(x: np.ndarray) -> np.ndarray:
    return 0.4 * x[:, 2] + 0.35 * np.abs(x[:, 4]) + 0.4 * x[:, 7] * (x[:, 5] > 0) - 0.3 * x[:, 9]


DEVELOPMENT = {
    "no effect": Design(_linear, lambda _: 0.0, 1.0),
    "constant ratio": Design(_linear, lambda _: 0.4, 1.0),
    "linear": Design(_linear, lambda x: 0.3 + 0.4 * x[:, 2], 1.0),
    "dense": Design(_linear, lambda x: 0.2 + 0.15 * x[:, 1:6].sum(axis=1), None),
    "marker": Design(_linear, lambda x: 0.7 * x[:, 7], 1.4),
    "step": Design(lambda x: 0.3 * x[:, 0] ** 2 - 0.3, lambda x: 0.8 * (x[:, 3] > 0), 1.0),
    "both": Design(_linear, lambda x: 1.0 * (x[:, 2] > 0) * x[:, 9], None),
    "hump": Design(_linear, lambda x: 0.9 * np.exp(-(x[:, 3] ** 2)), 1.0),
    "selected": Design(_linear, lambda x: 0.2 + 0.3 * x[:, 1], 1.0, lambda x: expit(0.7 * x[:, 0])),
}
REPORTED = {
    "no effect": Design(_curved, lambda _: 0.0, None, correlation=0.2),
    "constant": Design(lambda _: 0.0, lambda _: 0.45, 1.3, correlation=0.2),
    "constant ratio": Design(_curved, lambda _: 0.45, 0.8, correlation=0.2),
    "smooth": Design(
        _curved, lambda x: 0.9 * expit(2 * x[:, 0]) + 0.15 * x[:, 1] - 0.2, None, correlation=0.2
    ),
    "threshold": Design(_curved, lambda x: 0.9 * (x[:, 1] > 0.5) - 0.1, 1.2, correlation=0.2),
    "interaction": Design(_curved, lambda x: 0.1 + 0.9 * x[:, 6] * (x[:, 0] < 0.3), 0.9, correlation=0.2),
    "confounded": Design(
        _curved,
        lambda x: 0.1 + 0.25 * x[:, 2] + 0.4 * x[:, 8],
        1.1,
        propensity=lambda x: expit(0.6 * x[:, 2] - 0.7 * x[:, 9] + 0.4 * (x[:, 4] > 0.5)),
        dropout=lambda x: 0.5 * x[:, 2],
        correlation=0.2,
    ),
}
