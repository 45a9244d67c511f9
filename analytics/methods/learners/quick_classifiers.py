"""Four untuned classifiers for curves that need thousands of fits. Two of them share their distances."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.compiled import kernel
from cohortlens.analytics.methods.learners import Settings
from cohortlens.analytics.methods.learners.random_forest import fit_forest, grow_forest, mean_rule, shape_for
from cohortlens.analytics.methods.scaling import Scaler
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.trees.tree_growth import BINS

CLASSIFIERS = {"tree": "Decision tree", "knn": "k-nearest neighbors", "forest": "Random forest", "svm": "SVM"}
_TREES = 60
# Distances are used while they are still in the processor's cache.
_CELLS_AT_ONCE = 2**17
_SVM_TOLERANCE = 1e-3


def classify(names: Sequence[str], x: Floats, classes: Sequence[Target], new: Floats, seed: int) -> Floats:
    """The scores of the `new` rows, as classifiers by classes by rows."""
    scores = {}
    if "tree" in names:
        shape = shape_for(x, x.shape[1], max(5, len(x) // 40), cuts=BINS, share=1)
        trees = (grow_forest(x, mean_rule(one.y, one.weight), shape, 1, seed) for one in classes)
        scores["tree"] = np.array([tree.score(new) for tree in trees])
    if "forest" in names:
        scores["forest"] = np.array(
            [fit_forest(x, one, Settings(seed, trees=_TREES)).score(new) for one in classes]
        )
    if by_distance := [name for name in names if name in ("knn", "svm")]:
        near = _Neighbourhood(x, classes)
        methods = [{"knn": near.votes, "svm": near.margins}[name] for name in by_distance]
        blocks = [[method(block) for method in methods] for block in near.distances(new)]
        scores |= dict(zip(by_distance, np.concatenate(blocks, axis=1).swapaxes(1, 2), strict=True))
    return np.array([scores[name] for name in names])


class _Neighbourhood:
    """Standardised training rows. A distance is the mean squared difference over the columns."""

    def __init__(self, x: Floats, classes: Sequence[Target]) -> None:
        self.x, self.classes, self.scaler = x, classes, Scaler.fit(x)
        z = self.scaler(x)
        self._factors = np.vstack([-2 * z.T, np.ones(len(z)), np.square(z).sum(axis=1)]) / x.shape[1]
        masses = [classes[0].weight, *(one.weight * one.y for one in classes)]
        self._masses = np.column_stack(masses)

    def distances(self, new: Floats) -> Iterator[Floats]:
        """Blocks of new rows by training rows."""
        z = self.scaler(new)
        factors, step = (
            np.column_stack([z, np.square(z).sum(axis=1), np.ones(len(z))]),
            _CELLS_AT_ONCE // len(self.x),
        )
        for first in range(0, len(z), step):
            yield (factors[first : first + step] @ self._factors).astype(np.float32)

    def votes(self, distances: Floats) -> Floats:
        """All who tie with the last neighbour vote, so that the order of the file decides nothing."""
        k = min(Settings.neighbors, len(self.x)) - 1
        last = np.partition(distances, k, axis=1)[:, k, None]
        totals = (distances <= last * (1 + 1e-6) + 1e-10) @ self._masses
        return totals[:, 1:] / totals[:, :1]

    def margins(self, distances: Floats) -> Floats:
        weights, intercepts = self._machines
        return np.exp(-distances) @ weights + intercepts

    @cached_property
    def _machines(self) -> tuple[Floats, Floats]:
        """Radial kernel, cost 1, and each side weighted to half of the total."""
        likeness = np.concatenate([np.exp(-block) for block in self.distances(self.x)])
        weights, intercepts = np.zeros((len(self.classes), len(self.x)), np.float32), []
        for own, one in zip(weights, self.classes, strict=True):
            cost = (one.weight / (2 * np.where(one.event, one.mean, one.mean - 1))).astype(np.float32)
            intercepts.append(_solve_svm(likeness, np.minimum(cost, 0), np.maximum(cost, 0), own))
        return weights.T, np.array(intercepts)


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
