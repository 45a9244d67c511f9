"""Exact path-dependent SHAP values of a forest (Lundberg and others, 2020), in time linear in its nodes.

Along the path to a leaf, let z be the share of training rows that pass a column's conditions, and o be 1 if
the explained row does. The leaf gives that column its value times (o − z) times the integral over t in
[0, 1] of the product, over the other columns, of z(1 − t) + ot. That product is a polynomial, so Gauss's
rule integrates it, and leaves share their partial products down the tree.
"""

import numpy as np

from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.compiled import summing_kernel
from cohortlens.analytics.methods.learners.random_forest import Forest
from cohortlens.analytics.methods.learners.shapley import Contributions

# Exact for paths of up to 24 different columns, and all but exact beyond.
_POINTS = 12


def forest_shap(forest: Forest, x: Floats) -> Contributions:
    """Exact TreeSHAP values, (n, p), of the rows `x`, (n, p) (Lundberg and others, 2020)."""
    inner = np.flatnonzero(forest.left >= 0)
    parent = np.full(len(forest.left), -1)
    parent[forest.left[inner]] = parent[forest.left[inner] + 1] = inner
    ends = np.append(forest.roots, len(parent))
    points, weights = np.polynomial.legendre.leggauss(_POINTS)
    leaf_values = np.where(forest.left < 0, forest.value, 0) / len(forest.roots)
    values = np.zeros(x.shape)
    nodes = (parent, forest.left.astype(int), forest.feature.astype(int), forest.threshold, forest.size * 1.0)
    _add_trees(
        np.ascontiguousarray(x, float), ends, *nodes, leaf_values, (points + 1) / 2, weights / 2, values
    )
    base = leaf_values @ (forest.size / np.repeat(forest.size[forest.roots], np.diff(ends)))
    return Contributions(np.full(len(x), base), values)


@summing_kernel
def _add_trees(
    x: Floats,
    ends: Ints,
    parent: Ints,
    left: Ints,
    feature: Ints,
    threshold: Floats,
    size: Floats,
    leaf_values: Floats,
    points: Floats,
    weights: Floats,
    values: Floats,
) -> None:
    """An edge's state is 2 if the row passes it, 1 if it fails, and 0 if it had failed on that column."""
    for tree in range(len(ends) - 1):
        root, count = ends[tree], ends[tree + 1] - ends[tree]
        # For the edge into each node: the last edge above it on the same column, or 0, and their joint z.
        earlier, share, state = np.zeros(count, np.int64), np.ones(count), np.zeros(count, np.int64)
        ratio, gain = np.zeros((count, 3, _POINTS)), np.zeros((count, 3, _POINTS))
        product, total = np.ones((count, _POINTS)), np.ones((count, _POINTS))
        for node in range(1, count):
            above = parent[root + node]
            edge = above
            while edge != root and feature[parent[edge]] != feature[above]:
                edge = parent[edge]
            earlier[node] = edge - root
            before = share[edge - root]
            share[node] = z = before * size[root + node] / size[above]
            for case in range(3):
                passes, passed = case == 2, case >= 1
                for q in range(_POINTS):
                    t = points[q]
                    new, old = z * (1 - t) + passes * t, before * (1 - t) + passed * t
                    ratio[node, case, q] = new / old
                    gain[node, case, q] = weights[q] * ((passes - z) / new - (passed - before) / old)
        state[0] = 2
        for row in range(len(x)):
            for node in range(1, count):
                above = parent[root + node]
                follows = left[above] + (x[row, feature[above]] > threshold[above]) == root + node
                state[node] = case = (state[earlier[node]] == 2) * (1 + follows)
                for q in range(_POINTS):
                    product[node, q] = product[above - root, q] * ratio[node, case, q]
                    total[node, q] = product[node, q] * leaf_values[root + node]
            for node in range(count - 1, 0, -1):
                above, case, credit = parent[root + node], state[node], 0.0
                for q in range(_POINTS):
                    credit += total[node, q] * gain[node, case, q]
                    total[above - root, q] += total[node, q]
                values[row, feature[above]] += credit
