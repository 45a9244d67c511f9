"""A small tree that imitates the predicted effects, and the same tree regrown within folds to judge it."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.features.treatment_effect.binary_splits import SplitSide
from cohortlens.analytics.features.treatment_effect.effect_modifiers import Questions
from cohortlens.analytics.features.treatment_effect.fitting import Effects
from cohortlens.analytics.figures.decision_tree import Node, tree_figure
from cohortlens.analytics.figures.figure import Figure, Spec, text
from cohortlens.analytics.figures.forest import Row, forest_figure
from cohortlens.analytics.methods.arrays import Bools, Floats, evenly_spaced
from cohortlens.analytics.methods.survival.kaplan_meier import Interval

MOST_DEPTH = 3
MOST_LEAVES = 6
# A split stays only if it explains this share of the effects' variance.
LEAST_GAIN = 0.025
_SMALLEST_LEAF = 0.07  # Of the patients. A smaller leaf is too few to check against outcomes.
_FEWEST_IN_LEAF = 30
_MOST_ROWS = 5000


@dataclass
class Branch:
    """`members` covers all patients; `value` is the mean prediction of those that the tree was grown on."""

    path: tuple[SplitSide, ...]
    members: Bools
    value: float
    children: list[Branch] = field(default_factory=list)
    variable: str = ""

    @property
    def leaves(self) -> list[Branch]:
        return [leaf for child in self.children for leaf in child.leaves] or [self]

    @property
    def conditions(self) -> list[SplitSide]:
        """The path without those steps that a later one implies, as "over 60" implies "over 40"."""
        return [
            side
            for step, side in enumerate(self.path, start=1)
            if all((later.members & ~side.members).any() for later in self.path[step:])
        ]

    @property
    def words(self) -> str:
        parts = (f"({side.words})" if " or " in side.words else side.words for side in self.conditions)
        return " and ".join(parts) or "All patients"


def grow_surrogate(questions: Questions, predicted: Floats, rows: Bools) -> Branch:
    """Best split first, on these rows alone, until the tree is full or no split is worth its place."""
    factors = [f for variable in questions.promising(predicted, rows) for f in questions.about(variable)]
    sides = [factor.covering for factor in factors]
    used = np.flatnonzero(rows)
    used = used[evenly_spaced(len(used), _MOST_ROWS)]
    yes = np.array([side.members[used] for side, _ in sides], float).reshape(len(sides), len(used))
    y, fewest = predicted[used], max(_FEWEST_IN_LEAF, _SMALLEST_LEAF * len(used))

    def gains(leaf: Branch) -> Floats:
        inside = leaf.members[used]
        size, count, excess = inside.sum(), yes @ inside, yes @ (inside * (y - y[inside].mean()))
        allowed = (np.minimum(count, size - count) >= fewest) & (len(leaf.path) < MOST_DEPTH)
        return np.append(allowed * excess**2 * size / np.maximum(count * (size - count), 1), 0)

    def branch(path: tuple[SplitSide, ...], members: Bools) -> Branch:
        return Branch(path, members, float(predicted[members & rows].mean()))

    root = branch((), np.full(len(rows), True))
    while len(root.leaves) < MOST_LEAVES:
        leaf, gain = max(((leaf, gains(leaf)) for leaf in root.leaves), key=lambda pair: pair[1].max())
        if gain.max() <= LEAST_GAIN * len(y) * y.var() or not np.ptp(y):
            break
        children = [branch((*leaf.path, side), leaf.members & side.members) for side in sides[gain.argmax()]]
        leaf.children = sorted(children, key=lambda child: -child.value)
        leaf.variable = factors[gain.argmax()].variable.label
    return root


def fidelity(root: Branch, predicted: Floats) -> float:
    """The share of the predicted effects' variance that the leaves explain."""
    between = sum(leaf.members.mean() * (leaf.value - root.value) ** 2 for leaf in root.leaves)
    return float(between / predicted.var()) if root.children else 0.0


def tree_exhibits(effects: Effects, root: Branch, link: Spec) -> tuple[pl.DataFrame, Figure]:
    scale, seen = effects.scale, effects.comparison.scale
    # Shades are set against the uncertainty of the average too, so that trivial differences look trivial.
    reach = max(abs(leaf.value) for leaf in root.leaves) or 1.0
    reach = max(reach, effects.average.high - effects.average.low) if scale is seen else reach

    def node(branch: Branch) -> Node:
        predicted = wording.number(scale.factor * branch.value, scale.decimals)
        lines = [f"n = {branch.members.sum():,} · predicted {predicted}"]
        if not branch.children and scale is seen:
            lines.append(
                f"Observed {wording.estimate(*seen.shown(effects.observed(branch.members)), seen.decimals)}"
            )
        condition = branch.path[-1].words if branch.path else branch.words
        click = [[side.filter for side in branch.conditions]]
        return Node(condition, lines, branch.value / reach, [node(child) for child in branch.children], click)

    table = pl.DataFrame(
        {"leaf": leaf.words, "n": int(leaf.members.sum()), "predicted": leaf.value}
        | dict(zip(("observed", "low", "high"), effects.observed(leaf.members), strict=True))
        for leaf in root.leaves
    )
    faithful = f"The tree reproduces {wording.percent(fidelity(root, effects.predicted))} of the variation"
    heading = f"{scale.title}. {faithful} in predictions."
    caption = (
        "Click a box to open its patients. These subgroups were found in the data; Regrown tree shows how "
        "they hold up in held-out patients."
        if effects.patients_differ
        else "There is no evidence that the effect differs among patients, so these subgroups may be due to "
        "chance."
    )
    return table, tree_figure(
        node(root), heading=heading, link=link, title="Tree", table="leaves", caption=caption
    )


def regrown_exhibits(questions: Questions, root: Branch) -> tuple[pl.DataFrame, Figure]:
    """Each fold's tree is grown on its own model's predictions, and sorts the patients that it never saw."""
    effects, scale = questions.effects, questions.effects.comparison.scale
    folds, alike = effects.fit.folds, 0
    held_out = np.zeros((2, len(folds)), bool)
    for fold, predicted in enumerate(effects.fit.by_fold):
        tree = grow_surrogate(questions, predicted, (folds != fold) & effects.comparable)
        held_out |= np.array([leaf.members for leaf in _extremes(tree)]) & (folds == fold)
        alike += tree.variable == root.variable
    rows, drawn = [], []
    for name, leaf, regrown in zip(("Highest leaf", "Lowest leaf"), _extremes(root), held_out, strict=True):
        drawn.append(Row(name, kind="heading"))
        for judged, members in (("As the tree shows it", leaf.members), ("Regrown and held out", regrown)):
            effect = effects.observed(members)
            rows.append(_row(name, judged, members, effect))
            drawn.append(Row(judged, *scale.shown(effect), "level", [f"{members.sum():,}"]))
    drawn.append(Row("All patients", *scale.shown(effects.average), "overall", [f"{len(folds):,}"]))
    stable = (
        f" {alike} of {folds.max() + 1} regrown trees split first on {root.variable}."
        if root.children
        else ""
    )
    figure = forest_figure(
        drawn,
        measure="Effect",
        scale="difference",
        left=["Patients"],
        overall=scale.factor * effects.average.value,
        decimals=scale.decimals,
        title="Regrown tree",
        table="regrown",
        caption=f"The held-out rows are what to expect of new patients who fall in these leaves.{stable}",
    )
    figure.layout["xaxis"]["title"] = {"text": text(scale.title)}
    return pl.DataFrame(rows), figure


def _extremes(root: Branch) -> tuple[Branch, Branch]:
    ranked = sorted(root.leaves, key=lambda leaf: leaf.value)
    return ranked[-1], ranked[0]


def _row(leaf: str, judged: str, members: Bools, effect: Interval) -> dict[str, object]:
    limits = dict(zip(("effect", "low", "high"), effect, strict=True))
    return {"leaf": leaf, "judged": judged, "n": int(members.sum())} | limits
