"""A fitted CART as a drawn tree and as if-then rules."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.figures.decision_tree import Node, tree_figure
from cohortlens.analytics.figures.figure import Figure
from cohortlens.analytics.inputs import cuts
from cohortlens.analytics.inputs.encoding import NUMBER, Encoder
from cohortlens.analytics.inputs.prediction_problem import PredictionProblem
from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.learners.cart import LEAF, Tree


def tree_and_rules(tree: Tree, encoder: Encoder, problem: PredictionProblem) -> tuple[pl.DataFrame, Figure]:
    outcome = problem.outcome
    reach = np.abs(tree.value - tree.value[0]).max() or 1.0
    what = f"Mean {outcome.title}" if outcome.task == "number" else outcome.classes[0]
    show = wording.number if outcome.task == "number" else wording.percent

    def node(index: int, condition: str) -> Node:
        children = []
        if tree.left[index] != LEAF:
            sides = _conditions(
                encoder, int(tree.feature[index]), float(tree.threshold[index]), problem.values
            )
            children = [node(tree.left[index], sides[0]), node(tree.right[index], sides[1])]
        lines = [f"{show(tree.value[index])} (n = {tree.size[index]:,})"]
        return Node(condition, lines, float(tree.value[0] - tree.value[index]) / reach, children, [index])

    root = node(0, "All training patients")
    leaves = list(_leaves(root, []))
    rules = pl.DataFrame(
        {
            "rule": [f"If {' and '.join(path)}, then" if path else "For everyone" for path, _ in leaves],
            "predicted": [tree.value[index] for _, index in leaves],
            "n": [tree.size[index] for _, index in leaves],
        }
    )
    caption = (
        "The final CART, in the patients that it was fitted to: the leaves will differ less in new ones."
    )
    if not root.children:
        caption = "No feature could split the training patients."
    if outcome.horizon:
        caption += " Proportions are weighted for censoring, and n counts patients whose status is known."
    return rules, tree_figure(root, heading=what, table="rules", caption=caption)


def _leaves(node: Node, path: list[str]) -> Iterator[tuple[list[str], int]]:
    if not node.children:
        yield path, node.click[0]
    for child in node.children:
        yield from _leaves(child, [*path, child.condition])


def _conditions(encoder: Encoder, column: int, threshold: float, values: Floats) -> list[str]:
    """What sends a patient left, and right."""
    owner, level = encoder.owners[column], encoder.levels[column]
    variable = encoder.variables[owner]
    if level == NUMBER:
        cut = cuts.rounded(float(np.nextafter(threshold, np.inf)), values[:, owner])
        sides = [
            f"{variable.label} {side} {variable.unit}".strip()
            for side in cuts.ranges(variable.name, [cut])[0]
        ]
    else:
        named = variable.levels[level]
        other = variable.levels[1 - level] if len(variable.levels) == 2 else f"not {named}"
        sides = [f"{variable.label}: {other}", f"{variable.label}: {named}"]
    if np.isnan(values[:, owner]).any():
        sides[int(encoder.fills[column] > threshold)] += f" (or {variable.missing_label})"
    return sides
