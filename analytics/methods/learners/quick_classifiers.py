"""Four untuned classifiers for curves that need thousands of fits. Two of them share their distances."""

from collections.abc import Sequence

import numpy as np

from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.learners import Settings
from cohortlens.analytics.methods.learners.random_forest import fit_forest, grow_forest, mean_rule, shape_for
from cohortlens.analytics.methods.learners.svm_knn import classifying_svm, neighbor_votes, squared_distances
from cohortlens.analytics.methods.scaling import Scaler
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.trees.tree_growth import BINS

CLASSIFIERS = {"tree": "Decision tree", "knn": "k-nearest neighbors", "forest": "Random forest", "svm": "SVM"}
_TREES = 60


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
    if {"knn", "svm"} & {*names}:
        scores |= _by_distance(names, x, classes, new)
    return np.array([scores[name] for name in names])


def _by_distance(
    names: Sequence[str], x: Floats, classes: Sequence[Target], new: Floats
) -> dict[str, Floats]:
    scaler, scores = Scaler.fit(x), {}
    z, y = scaler(x), np.column_stack([one.y for one in classes])
    distances = squared_distances(scaler(new), z)
    if "knn" in names:
        scores["knn"] = neighbor_votes(distances, min(Settings.neighbors, len(x)), y, classes[0].weight).T
    if "svm" in names:
        kernel, across = (
            np.exp(-own.astype(np.float32) / x.shape[1]) for own in (squared_distances(z, z), distances)
        )
        # Each side has half of the weight.
        costs = (one.weight / (2 * np.where(one.event, one.mean, 1 - one.mean)) for one in classes)
        machines = (
            classifying_svm(kernel, one.event, cost) for one, cost in zip(classes, costs, strict=True)
        )
        scores["svm"] = np.array([across @ weights + intercept for weights, intercept in machines])
    return scores
