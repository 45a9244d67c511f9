"""One binned random forest for classes, numbers (Breiman, 2001) and survival (Ishwaran and others, 2008)."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.learners import Learner, Model, ScoreScale, Settings
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.trees.tree_growth import (
    KAPLAN_MEIER,
    MEAN,
    MORTALITY,
    Rule,
    Shape,
    bin_columns,
    grow_trees,
    mean_of_leaves,
)

_TREES_AT_ONCE = 25
# These two bound a forest's time and memory in a registry-sized cohort. The kernels count rows to 32,767.
_MOST_ROWS_PER_TREE = 20_000
_MOST_LEAVES = 1000


@dataclass(frozen=True)
class Forest(Model):
    """The nodes of all trees, end to end. The score is the mean of the leaves' values.

    A row goes to `left` if its column is at most the threshold, and otherwise to `left + 1`. A leaf's left
    is LEAF. Children come after their parents, and `size` counts the training rows in a node.
    """

    roots: Ints
    left: Ints
    feature: Ints
    threshold: Floats
    value: Floats
    size: Ints

    def score(self, x: Floats) -> Floats:
        x = np.ascontiguousarray(x, float)
        return mean_of_leaves(x, self.roots, self.left, self.feature, self.threshold, self.value)


def mean_rule(y: Floats, weight: Floats) -> Rule:
    """Weights must be positive."""
    return Rule(
        MEAN, np.array(y, float), np.array(weight, float), np.zeros(len(y)), np.zeros(len(y), bool), 0.0
    )


def mortality_rule(time: Floats, event: Bools, moments: Floats) -> Rule:
    """Ishwaran's mortality: the cumulative hazard, averaged over some moments, which must be sorted."""
    later = 1 - np.searchsorted(moments, time) / len(moments)
    return Rule(MORTALITY, later, np.ones(len(time)), np.array(time, float), np.array(event, bool), 0.0)


def kaplan_meier_rule(time: Floats, event: Bools, payoff: Floats, survivors_payoff: float) -> Rule:
    """The expected payoff of the time of the event, such as that time cut off at a horizon."""
    time, event, payoff = np.array(time, float), np.array(event, bool), np.array(payoff, float)
    return Rule(KAPLAN_MEIER, payoff, np.ones(len(time)), time, event, float(survivors_payoff))


def shape_for(x: Floats, columns: float, leaf: int, cuts: int = 10, share: float = 0.632) -> Shape:
    rows = int(np.clip(share * len(x), 1, _MOST_ROWS_PER_TREE))
    return Shape(rows, min(math.ceil(columns), x.shape[1]), max(leaf, rows // _MOST_LEAVES), cuts)


def grow_forest(
    x: Floats,
    rule: Rule,
    shape: Shape,
    trees: int,
    seed: int,
    scale: ScoreScale = "value",
    run: Callable[[Any, Any], Iterable[Any]] = map,
) -> Forest:
    """Trees on subsamples of the complete `x`, (n, p). `run` may be `in_threads`, for the same forest."""
    order = np.argsort(rule.time, kind="stable")
    columns = np.ascontiguousarray(x[order].T, float)
    codes, edges = bin_columns(columns, np.sort(columns))
    rule = rule._replace(
        payoff=rule.payoff[order], weight=rule.weight[order], time=rule.time[order], event=rule.event[order]
    )
    seeds = np.random.default_rng(seed).integers(2**64, size=trees, dtype=np.uint64)
    batches = np.array_split(seeds, math.ceil(trees / _TREES_AT_ONCE))
    grow = partial(grow_trees, codes, codes.max(axis=1), rule, shape)
    nodes, values, roots, votes = zip(*run(grow, batches), strict=True)
    starts = np.cumsum([0, *map(len, nodes[:-1])], dtype=np.int32)
    left, feature, cut, size = np.concatenate(nodes).T
    value, (total, count) = np.concatenate(values), np.sum(votes, axis=0).T
    out_of_bag = np.empty(len(x))
    out_of_bag[order] = np.where(count > 0, total / np.maximum(count, 1), value[0])
    return Forest(
        np.concatenate([first + start for first, start in zip(roots, starts, strict=True)]),
        np.where(left < 0, left, left + np.repeat(starts, list(map(len, nodes)))),
        feature.copy(),
        np.where(left < 0, 0.0, edges[feature, cut]),
        value,
        size.copy(),
        scale=scale,
        out_of_sample=out_of_bag,
    )


def survival_shape(x: Floats) -> Shape:
    return shape_for(x, math.sqrt(x.shape[1]), leaf=8)


def fit_survival_forest(x: Floats, target: Target, settings: Settings) -> Forest:
    """Each patient's mortality by a random survival forest on `x`, (n, p) (Ishwaran and others, 2008)."""
    rule = mortality_rule(target.y, target.event, np.sort(target.y[target.event]))
    return grow_forest(x, rule, survival_shape(x), settings.trees, settings.seed, "risk score")


def fit_forest(x: Floats, target: Target, settings: Settings) -> Forest:
    """A probability or a number by a random forest on `x`, (n, p) (Breiman, 2001)."""
    rule, width = mean_rule(target.y, target.weight), x.shape[1]
    if target.task == "class":
        shape = shape_for(x, math.sqrt(width), leaf=3)
        return grow_forest(x, rule, shape, settings.trees, settings.seed, "probability")
    shape = shape_for(x, min(width / 3, 4 * math.sqrt(width)), leaf=3)
    return grow_forest(x, rule, shape, settings.trees, settings.seed)


LEARNERS = [
    Learner("random-forest", "Random forest", ("class", "number"), fit_forest, ("forest", "rf")),
    Learner(
        "survival-forest",
        "Random survival forest",
        ("survival",),
        fit_survival_forest,
        ("forest", "rsf", "random-forest", "random-survival-forest"),
    ),
]
