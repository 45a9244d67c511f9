"""A feed-forward network with one hidden layer."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.learners import Learner, Model, Settings
from cohortlens.analytics.methods.scaling import Scaler
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation.folds import balanced_folds

_RATE = 0.01
_DECAY = 1e-3
_BATCH = 512
_PATIENCE = 60
_MOST_STEPS = 3000


@dataclass(frozen=True)
class Network(Model):
    """The last row of `hidden` and the last item of `output` are the biases."""

    scaler: Scaler
    hidden: Floats
    output: Floats

    def score(self, x: Floats) -> Floats:
        return _forward(self.scaler(x), self.hidden, self.output)[1]


def _forward(z: Floats, hidden: Floats, output: Floats) -> tuple[Floats, Floats]:
    units = np.tanh(z @ hidden[:-1] + hidden[-1])
    return units, units @ output[:-1] + output[-1]


def fit_network(x: Floats, target: Target, settings: Settings) -> Model:
    """Log-odds or a number from `x`, (n, p), through one layer of tanh units."""
    scaler = Scaler.fit(x)
    if target.task == "class":
        hidden, output = _train(scaler(x), target, settings)
        return Network(scaler, hidden, output, scale="log-odds")
    spread = target.y.std() or 1
    hidden, output = _train(
        scaler(x), Target.numbers((target.y - target.mean) / spread, target.weight), settings
    )
    output *= spread
    output[-1] += target.mean
    return Network(scaler, hidden, output, scale="value")


def _train(z: Floats, target: Target, settings: Settings) -> tuple[Floats, Floats]:
    """Adam on four fifths of the rows, stopped where the loss on the other fifth was least."""
    random, width = np.random.default_rng(settings.seed), settings.hidden_units
    watched = balanced_folds(target, 5, settings.seed) == 0
    watched_z, watched_target, rows = z[watched], target[watched], np.flatnonzero(~watched)
    weights = np.zeros((z.shape[1] + 2) * width + 1)
    hidden, output = weights[: -width - 1].reshape(-1, width), weights[-width - 1 :]
    hidden[:] = random.normal(0, 1 / np.sqrt(len(hidden)), hidden.shape)
    output[:-1] = random.normal(0, 0.01, width)
    output[-1] = logit(target.mean) if target.task == "class" else 0
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    least, best, best_step = np.inf, weights.copy(), 0
    for step in range(1, _MOST_STEPS):
        batch = rows if len(rows) <= _BATCH else random.choice(rows, _BATCH)
        gradient = _gradient(z[batch], target[batch], hidden, output) + _DECAY * weights
        mean += 0.1 * (gradient - mean)
        square += 0.001 * (gradient**2 - square)
        weights -= _RATE * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        loss = watched_target.losses(_forward(watched_z, hidden, output)[1]).sum()
        if loss < least:
            least, best, best_step = float(loss), weights.copy(), step
        elif step - best_step > max(_PATIENCE, best_step // 2):
            break
    weights[:] = best
    return hidden.copy(), output.copy()


def _gradient(z: Floats, target: Target, hidden: Floats, output: Floats) -> Floats:
    units, eta = _forward(z, hidden, output)
    error = ((expit(eta) if target.task == "class" else eta) - target.y) * target.weight / target.weight.sum()
    back = np.outer(error, output[:-1]) * (1 - units**2)
    return np.concatenate([(z.T @ back).ravel(), back.sum(axis=0), error @ units, [error.sum()]])


LEARNERS = [
    Learner("network", "Neural network", ("class", "number"), fit_network, ("mlp", "neural-network", "ann"))
]
