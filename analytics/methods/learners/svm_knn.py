"""Support vector machines and nearest neighbours: models that compare a patient with training patients."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats
from cohortlens.analytics.methods.compiled import kernel
from cohortlens.analytics.methods.learners import Learner, Model, Settings, out_of_fold
from cohortlens.analytics.methods.regression.logistic import platt_scaling
from cohortlens.analytics.methods.scaling import Scaler
from cohortlens.analytics.methods.target import Target
from cohortlens.data.errors import NotEstimable

MOST_PATIENTS = 5000
_CELLS_AT_ONCE = 2**22
# libsvm stops at the same gap.
_SVM_TOLERANCE = 1e-3


@dataclass(frozen=True)
class KernelModel(Model):
    """A weighted sum of exp(−distance² / sigma2) to standardised training rows."""

    scaler: Scaler
    rows: Floats
    weights: Floats
    intercept: float
    sigma2: float

    def score(self, x: Floats) -> Floats:
        def total(distances: Floats) -> Floats:
            return np.exp(-distances / self.sigma2) @ self.weights + self.intercept

        return from_distances(self.scaler(x), self.rows, total)


@dataclass(frozen=True)
class Neighbours(Model):
    scaler: Scaler
    rows: Floats
    y: Floats
    weight: Floats
    k: int

    def score(self, x: Floats) -> Floats:
        vote = partial(neighbor_votes, k=self.k, y=self.y[:, None], weight=self.weight)
        return from_distances(self.scaler(x), self.rows, vote)[:, 0]


def neighbor_votes(distances: Floats, k: int, y: Floats, weight: Floats) -> Floats:
    """Weighted means of `y`, (n, outcomes), among the k nearest. All who tie with the last one vote, so that
    the order of the file decides nothing."""
    last = np.partition(distances, k - 1, axis=1)[:, k - 1, None]
    totals = (distances <= last + 1e-9) @ np.column_stack([weight, weight[:, None] * y])
    return totals[:, 1:] / totals[:, :1]


def classifying_svm(likeness: Floats, event: Bools, cost: Floats) -> tuple[Floats, float]:
    """Each training row's signed dual weight, and the intercept. `likeness` is the kernel, (n, n).

    It agrees with libsvm, whose overhead would make a ranking's thousands of small fits half as slow again.
    """
    weights, limits = np.zeros(len(cost), np.float32), np.where(event, cost, -cost).astype(np.float32)
    likeness = likeness.astype(np.float32, copy=False)
    return weights, _solve_svm(likeness, np.minimum(limits, 0), np.maximum(limits, 0), weights)


@kernel
def _solve_svm(likeness: Floats, least: Floats, most: Floats, weights: Floats) -> float:
    """Fill in the signed dual weights and give the intercept, by moving the most violating pair in turn
    (Keerthi and others, 2001). `likeness` has 1 on its diagonal, and the positive rows a `most` above 0."""
    size = len(weights)
    residual, rising, falling = (
        np.empty(size, np.float32),
        np.empty(size, np.float32),
        np.empty(size, np.float32),
    )
    # A row that is at a limit is kept out of that side's search by an infinite offset.
    for row in range(size):
        residual[row] = 1 if most[row] > 0 else -1
        rising[row], falling[row] = (0, np.inf) if most[row] > 0 else (-np.inf, 0)
    for _ in range(100 * size):
        up, down, highest, lowest = 0, 0, np.float32(-np.inf), np.float32(np.inf)
        for row in range(size):
            if residual[row] + rising[row] > highest:
                up, highest = row, residual[row] + rising[row]
            if residual[row] + falling[row] < lowest:
                down, lowest = row, residual[row] + falling[row]
        if highest - lowest < _SVM_TOLERANCE:
            break
        wanted = (highest - lowest) / max(2 - 2 * likeness[up, down], 1e-12)
        step = np.float32(min(wanted, most[up] - weights[up], weights[down] - least[down]))
        weights[up] += step
        weights[down] -= step
        for row in (up, down):
            rising[row] = 0 if weights[row] < most[row] - 1e-6 else -np.inf
            falling[row] = 0 if weights[row] > least[row] + 1e-6 else np.inf
        for row in range(size):
            residual[row] -= step * (likeness[up, row] - likeness[down, row])
    return float(highest + lowest) / 2


def squared_distances(a: Floats, b: Floats) -> Floats:
    return np.maximum(np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T, 0)


def from_distances(x: Floats, rows: Floats, reduce: Callable[[Floats], Floats]) -> Floats:
    parts = np.array_split(x, 1 + len(x) * len(rows) // _CELLS_AT_ONCE)
    return np.concatenate([reduce(squared_distances(part, rows)) for part in parts])


def _refuse_many(x: Floats) -> None:
    if len(x) > MOST_PATIENTS:
        raise NotEstimable(f"SVM models take at most {MOST_PATIENTS:,} training patients. Try XGBoost.")


def solve_ls_svm(
    z: Floats, y: Floats, weight: Floats, gamma: float, sigma2: float
) -> tuple[Floats, float, Floats]:
    """The weights, intercept and exact leave-one-out fits of a least-squares SVM (Suykens and Vandewalle)."""
    system = np.ones((len(z) + 1, len(z) + 1))
    system[0, 0] = 0
    system[1:, 1:] = np.exp(-squared_distances(z, z) / sigma2) + np.diag(1 / (gamma * weight))
    inverse = np.linalg.inv(system)
    solution = inverse[:, 1:] @ y
    return solution[1:], float(solution[0]), y - solution[1:] / np.diag(inverse)[1:]


def fit_ls_svm(x: Floats, target: Target, settings: Settings) -> Model:
    """Log-odds or a number from `x`, (n, p), by a least-squares SVM (Suykens and Vandewalle, 1999)."""
    _refuse_many(x)
    scaler = Scaler.fit(x)
    z, y = scaler(x), 2 * target.y - 1 if target.task == "class" else target.y
    # σ² is per column. Distances grow with the columns, and past a dozen no patient would be near another.
    sigma2 = settings.sigma2 * x.shape[1]
    weights, intercept, left_out = solve_ls_svm(z, y, target.weight, settings.gamma, sigma2)
    model = KernelModel(scaler, z, weights, intercept, sigma2, scale="value")
    return _calibrated(model, left_out, target)


def fit_svm(x: Floats, target: Target, settings: Settings) -> Model:
    """Log-odds or a number from `x`, (n, p), by a radial SVM (Cortes and Vapnik, 1995)."""
    _refuse_many(x)
    held_out = out_of_fold(_support_vectors, x, target, settings)
    return _calibrated(_support_vectors(x, target, settings), held_out, target)


def _support_vectors(x: Floats, target: Target, _: Settings) -> KernelModel:
    scaler, sigma2 = Scaler.fit(x), float(x.shape[1])
    z = scaler(x)
    if target.task == "class":
        weights, intercept = classifying_svm(
            np.exp(-squared_distances(z, z) / sigma2), target.event, target.weight
        )
        return KernelModel(
            scaler, z[weights != 0], weights[weights != 0].astype(float), intercept, sigma2, scale="value"
        )
    from sklearn.svm import SVR

    spread = target.y.std() or 1
    machine = SVR(gamma=1 / sigma2)
    # It takes no seed, yet would draw one from numpy's global generator, which shap may be using.
    machine.random_state = 0
    machine.fit(z, (target.y - target.mean) / spread, sample_weight=target.weight)
    weights, intercept = spread * machine.dual_coef_[0], float(target.mean + spread * machine.intercept_[0])
    return KernelModel(scaler, machine.support_vectors_, weights, intercept, sigma2, scale="value")


def _calibrated(model: KernelModel, held_out: Floats, target: Target) -> KernelModel:
    """A classifier's margins become log-odds, by a line fitted to margins of rows that it had not seen."""
    shift, slope = platt_scaling(held_out, target) if target.task == "class" else (0.0, 1.0)
    return KernelModel(
        model.scaler,
        model.rows,
        slope * model.weights,
        shift + slope * model.intercept,
        model.sigma2,
        scale="log-odds" if target.task == "class" else "value",
        out_of_sample=shift + slope * held_out,
    )


def fit_neighbours(x: Floats, target: Target, settings: Settings) -> Model:
    """The mean outcome of the nearest rows of `x`, (n, p), once standardized."""
    scaler, k = Scaler.fit(x), min(settings.neighbors, len(x))
    return Neighbours(
        scaler,
        scaler(x),
        target.y,
        target.weight,
        k,
        scale="probability" if target.task == "class" else "value",
    )


LEARNERS = [
    Learner("ls-svm", "LS-SVM", ("class", "number"), fit_ls_svm, ("lssvm",)),
    Learner("svm", "SVM", ("class", "number"), fit_svm, library="scikit-learn"),
    Learner("knn", "k-nearest neighbors", ("class", "number"), fit_neighbours, ("k-nearest-neighbors",)),
]
