"""One pruned decision tree (Breiman and others, 1984)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.learners import Learner, Model, Settings
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation.folds import balanced_folds, splits

MOST_DEPTH = 4
LEAF = -1


@dataclass(frozen=True)
class Tree(Model):
    """Node 0 is the root. A row goes left if its column is at most the threshold; a leaf's left is LEAF."""

    left: Ints
    right: Ints
    feature: Ints
    threshold: Floats
    value: Floats
    size: Ints

    def score(self, x: Floats) -> Floats:
        return self.value[self.leaves(x)]

    def leaves(self, x: Floats) -> Ints:
        node = np.zeros(len(x), np.int64)
        while (moving := np.flatnonzero(self.left[node] != LEAF)).size:
            at = node[moving]
            goes_left = x[moving, self.feature[at]] <= self.threshold[at]
            node[moving] = np.where(goes_left, self.left[at], self.right[at])
        return node


def fit_cart(x: Floats, target: Target, settings: Settings) -> Model:
    """A tree on `x`, (n, p), pruned by five-fold cost-complexity (Breiman and others, 1984)."""
    grown = _grow(x, target, settings)
    costs = np.append(0, np.geomspace(1e-3, 1, 16)) * grown.impurity[0]
    held_out = np.empty((len(costs), len(x)))
    for train, test in splits(balanced_folds(target, 5, settings.seed)):
        part = _grow(x[train], target[train], settings)
        held_out[:, test] = [_pruned(part, cost, target).score(x[test]) for cost in costs]
    errors = (held_out - target.y) ** 2 @ target.weight
    best = len(costs) - 1 - int(errors[::-1].argmin())
    return _pruned(grown, costs[best], target, held_out[best])


def _grow(x: Floats, target: Target, settings: Settings) -> Any:
    from sklearn.tree import DecisionTreeRegressor

    # For a 0/1 outcome the Gini impurity is twice the variance, so one criterion grows both kinds of tree.
    tree = DecisionTreeRegressor(
        max_depth=MOST_DEPTH, min_samples_leaf=max(7, len(x) // 100), random_state=settings.seed
    )
    return tree.fit(x, target.y, sample_weight=target.weight).tree_


def _pruned(grown: Any, cost: float, target: Target, held_out: Floats | None = None) -> Tree:
    """The subtree with the least impurity plus `cost` for each leaf. Children come after their parents.

    The first split always stays, since a tree without one cannot rank patients.
    """
    left, right = grown.children_left.copy(), grown.children_right.copy()
    total = grown.impurity * grown.weighted_n_node_samples / grown.weighted_n_node_samples[0] + cost
    for node in np.flatnonzero(left != LEAF)[::-1]:
        if (split := total[left[node]] + total[right[node]]) < total[node] * (1 - 1e-12) or node == 0:
            total[node] = split
        else:
            left[node] = right[node] = LEAF
    nodes = [0]
    for node in nodes:
        nodes += [left[node], right[node]] if left[node] != LEAF else []
    renumbered = np.full(len(left) + 1, LEAF)
    renumbered[nodes] = np.arange(len(nodes))
    return Tree(
        renumbered[left[nodes]],
        renumbered[right[nodes]],
        grown.feature[nodes],
        # A value at the cut joins the group above it, as everywhere else.
        np.nextafter(grown.threshold[nodes], -np.inf),
        grown.value[nodes, 0, 0],
        grown.n_node_samples[nodes],
        scale="probability" if target.task == "class" else "value",
        out_of_sample=held_out,
    )


LEARNERS = [
    Learner("cart", "CART", ("class", "number"), fit_cart, ("tree", "decision-tree"), library="scikit-learn")
]
