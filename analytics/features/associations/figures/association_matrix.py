"""The matrix of associations as a figure: which variables show, in what order, and on which scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.features.associations.pair_tests import NAMES, Findings, Used
from cohortlens.analytics.features.associations.panels import picked_from
from cohortlens.analytics.features.associations.variable_selection import BLOCK_TITLES, Item, block_of
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, Spec, text
from cohortlens.analytics.figures.heatmap import Cells, ColorScale, matrix_figure
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.testing.false_discovery import Q_LIMIT

MatrixMeasure = Literal["p", "q", "effect"]
MEASURES = {"p": "p-value", "q": "q-value", "effect": "Effect size"}
MOST_DRAWN = 60
_STEPS = (0.05, 0.01, 0.001, 0.0001)


@dataclass(frozen=True)
class MatrixPanel:
    """`found` and `q` are symmetric, in the order of the variables."""

    label: str
    filter: str
    n: int
    found: Findings
    q: Floats

    @property
    def tests(self) -> int:
        return int(np.isfinite(self.q).sum()) // 2


def drawing_order(items: Sequence[Item], panels: Sequence[MatrixPanel], clustered: bool) -> Ints:
    """Of more variables than can be read, those with the strongest evidence."""
    smallest = np.nan_to_num([panel.found["p"] for panel in panels], nan=2).min(axis=(0, 2))
    drawn = np.sort(np.argsort(smallest, kind="stable")[:MOST_DRAWN])
    if not clustered:
        blocks = list(BLOCK_TITLES)
        return drawn[np.argsort([blocks.index(block_of(items[index])) for index in drawn], kind="stable")]
    from scipy.cluster import hierarchy

    strength = np.abs(np.nan_to_num([panel.found["effect"] for panel in panels])).mean(axis=0)
    distance = np.clip(1 - strength[np.ix_(drawn, drawn)], 0, 1)[np.triu_indices(len(drawn), 1)]
    return drawn[hierarchy.leaves_list(hierarchy.linkage(distance, "average", optimal_ordering=True))]


def association_figure(
    items: Sequence[Item],
    panels: Sequence[MatrixPanel],
    order: Ints,
    *,
    measure: MatrixMeasure,
    in_blocks: bool,
    all_anova: bool,
    link: Spec,
) -> Figure:
    shown = [items[index] for index in order]
    roomy = len(order) * len(panels) <= 16
    tests = sum(panel.tests for panel in panels)
    cells = [_cells(items, panel, tests, order, measure, roomy, all_anova) for panel in panels]
    marks = "* marks q < 0.05." if roomy else "A dot marks q < 0.05."
    marks += " † marks a test other than ANOVA." if all_anova else ""
    return matrix_figure(
        cells,
        [item.label for item in shown],
        None,
        _scale(measure),
        row_blocks=[BLOCK_TITLES[block_of(item)] for item in shown] if in_blocks else (),
        link=link,
        table="pairs",
        caption=f"Each name labels the row to its left and the column below it. {marks}",
    )


def _scale(measure: MatrixMeasure) -> ColorScale:
    if measure == "effect":
        ticks = {0: "0", 0.25: "0.25", 0.5: "≥ 0.5"}
        return ColorScale(MEASURES[measure], 0, 0.5, ticks=ticks, absent="not testable")
    steps = [-np.log10(step) for step in _STEPS]
    ticks = {0: "1"} | {at: f"{step:g}" for at, step in zip(steps, _STEPS, strict=True)}
    return ColorScale(MEASURES[measure], 0, 5, theme.SEQUENTIAL, ticks, steps, "not testable")


def _cells(
    items: Sequence[Item],
    panel: MatrixPanel,
    tests: int,
    order: Ints,
    measure: MatrixMeasure,
    roomy: bool,
    all_anova: bool,
) -> Cells:
    found, q = panel.found[np.ix_(order, order)], panel.q[np.ix_(order, order)]
    values = {"p": found["p"], "q": q, "effect": found["effect"]}[measure]
    labels, indexes = [text(items[index].label) for index in order], order.tolist()
    marks, hover = ([list[str]() for _ in order] for _ in range(2))
    clicks = [list[list[str]]() for _ in order]
    for row, (own, own_q, own_values) in enumerate(
        zip(found.tolist(), q.tolist(), values.tolist(), strict=True)
    ):
        for column, (p, effect, signed, n, used) in enumerate(own[:row]):
            words = NAMES[used]
            if used < Used.CONSTANT:
                size = f"{'+' * (signed and effect > 0)}{wording.number(effect, 2)}"
                evidence = f"{wording.p_phrase(p)}, {wording.p_phrase(own_q[column], 'q')}"
                words = f"{text(evidence)}<br>effect size {size}<br>{words}"
            hover[row].append(f"<b>{labels[column]} × {labels[row]}</b><br>{words}{f', n = {n:,}' * (n > 0)}")
            mark = _mark(own_values[column], own_q[column], measure, roomy)
            marks[row].append(mark + "†" * (all_anova and Used.ANOVA < used < Used.CONSTANT))
            first, second = sorted((indexes[row], indexes[column]))
            clicks[row].append(
                [items[first].name, items[second].name, picked_from(tests, own_q[column]), panel.filter]
            )
    title = f"{panel.label} (n = {panel.n:,})" if panel.filter else ""
    return Cells(np.abs(values) if measure == "effect" else -np.log10(values), title, marks, hover, clicks)


def _mark(value: float, q: float, measure: MatrixMeasure, roomy: bool) -> str:
    if not roomy or np.isnan(value):
        return "•" * (q < Q_LIMIT)
    return (wording.number(value, 2) if measure == "effect" else wording.p_value(value)) + "*" * (q < Q_LIMIT)
