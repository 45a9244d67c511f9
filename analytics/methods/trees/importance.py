"""How much a fitted forest rests on each column."""

import numpy as np

from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.learners.random_forest import Forest


def minimal_depths(forest: Forest, width: int) -> Floats:
    """Trees by columns: the first split's depth, or else the tree's (Ishwaran and others, 2010)."""
    first, reached = np.full((len(forest.roots), width), np.inf), np.zeros(len(forest.roots))
    nodes, trees, depth = forest.roots, np.arange(len(forest.roots)), 0
    while (splits := forest.left[nodes] >= 0).any():
        nodes, trees = nodes[splits], trees[splits]
        np.minimum.at(first, (trees, forest.feature[nodes]), depth)
        reached[trees] = depth = depth + 1
        nodes, trees = np.append(forest.left[nodes], forest.left[nodes] + 1), np.tile(trees, 2)
    return np.minimum(first, reached[:, None])


def impurity_drops(forest: Forest, width: int) -> Floats:
    """Each column's drop in squared error, (width,): for a class, half the drop in Gini (Breiman, 2001)."""
    splits = np.flatnonzero(forest.left >= 0)
    children = forest.left[splits, None] + np.arange(2)
    drops = forest.size[children] * (forest.value[children] - forest.value[splits, None]) ** 2
    return np.bincount(forest.feature[splits], drops.sum(axis=1), width).astype(float)
