"""Which baseline variables the predicted effects follow, and what the outcomes show on each side of them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from cohortlens.analytics.features.treatment_effect.binary_splits import BinarySplit, factors_of
from cohortlens.analytics.features.treatment_effect.fitting import FEWEST_IN_SUBGROUP_ARM, Effects
from cohortlens.analytics.figures import lines, theme
from cohortlens.analytics.figures.figure import Figure, Spec, text
from cohortlens.analytics.figures.upset import ForestColumn, UpsetRow, upset_figure
from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.effects.shrinkage import strongest
from cohortlens.data.errors import InputError

_MOST_COLUMNS = 60
_RANKED_IN_FIGURE = 12
_UPSET_FACTORS = 3
_LEADERS = 4
_SAME_SPLIT = 0.8  # Two splits so correlated pick nearly the same patients, so one is shown.


@dataclass(frozen=True)
class Modifier:
    """This question explains `share` of the predicted effects' variance, beyond those ranked above it."""

    factor: BinarySplit
    share: float


class Questions:
    """The factors of a comparison's variables, made when first asked for."""

    def __init__(self, effects: Effects) -> None:
        self.effects = effects
        self._made: dict[int, list[BinarySplit]] = {}

    def about(self, variable: int) -> list[BinarySplit]:
        if variable not in self._made:
            comparison = self.effects.comparison
            self._made[variable] = factors_of(comparison.variables[variable], comparison.values[:, variable])
        return self._made[variable]

    def promising(self, predicted: Floats, rows: Bools) -> list[int]:
        """Every variable, or of very many those that these rows' predictions follow most."""
        columns = strongest(
            self.effects.x, np.where(rows, predicted - predicted[rows].mean(), 0), _MOST_COLUMNS
        )
        return np.unique(self.effects.encoder.owners[columns]).tolist()


def rank_modifiers(questions: Questions) -> list[Modifier]:
    """The leaders are taken one by one, so that no variable ranks high just for going with a higher one."""
    effects = questions.effects
    left, total = effects.predicted - effects.predicted.mean(), effects.predicted.var()
    variables = questions.promising(left, np.full(len(left), True))
    ranked: list[Modifier] = []
    while variables := [variable for variable in variables if questions.about(variable)]:
        found = {variable: _best(questions.about(variable), left, float(total)) for variable in variables}
        leader, *variables = sorted(found, key=lambda variable: -found[variable].share)
        ranked.append(found[leader])
        if len(ranked) == _LEADERS:
            ranked += [found[variable] for variable in variables]
            break
        sides = np.array([factor.yes.members for factor in questions.about(leader)])
        left = _within(left, np.arange(1, len(sides) + 1) @ sides).astype(float)
    return sorted(ranked, key=lambda modifier: -modifier.share)


def upset_factors(questions: Questions, ranked: list[Modifier], names: Sequence[str]) -> list[BinarySplit]:
    """The variables named, or the top ones that leave enough patients of each arm on both sides."""
    effects, chosen = questions.effects, list[BinarySplit]()
    for variable in dict.fromkeys(map(effects.comparison.sample.cohort.variable, names)):
        if variable not in effects.comparison.variables:
            raise InputError(f"{variable.label} is not among the baseline variables that were fitted.")
        if factors := questions.about(effects.comparison.variables.index(variable)):
            chosen.append(_best(factors, effects.predicted, 1.0).factor)
    for factor in () if names else (modifier.factor for modifier in ranked):
        roomy = all(
            min(effects.by_arm(side.members)) >= FEWEST_IN_SUBGROUP_ARM for side in (factor.yes, factor.no)
        )
        if roomy and len(chosen) < _UPSET_FACTORS and not any(_same(factor, other) for other in chosen):
            chosen.append(factor)
    return chosen


def modifier_exhibits(effects: Effects, ranked: list[Modifier]) -> tuple[pl.DataFrame, Figure]:
    rows: list[dict[str, Any]] = [
        {
            "variable": modifier.factor.variable.label,
            "split": modifier.factor.yes.words,
            "share": modifier.share,
        }
        | {
            f"predicted_if_{word}": float(effects.predicted[side.members].mean())
            for word, side in (("yes", modifier.factor.yes), ("no", modifier.factor.no))
        }
        | {
            f"observed_if_{word}": effects.observed(side.members).value
            for word, side in (("yes", modifier.factor.yes), ("no", modifier.factor.no))
        }
        for modifier in ranked
    ]
    top, scale = rows[:_RANKED_IN_FIGURE], effects.scale
    gaps = [row["predicted_if_yes"] - row["predicted_if_no"] for row in top]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [100 * modifier.share for modifier in ranked[: len(top)]],
        "y": list(range(len(top))),
        "text": [text(scale.amount(gap)) for gap in gaps],
        "textposition": "outside",
        "cliponaxis": False,
        "marker": {"color": [theme.BLUE if gap > 0 else theme.ORANGE for gap in gaps]},
        "hoverinfo": "skip",
    }
    axis = {"tickvals": bars["y"], "ticktext": [text(row["split"], 44, 1) for row in top], "ticks": ""}
    layout = {
        "margin": {"r": 100, "t": 30},
        "annotations": lines.note(text(scale.title), 0, 1, "left", yshift=6),
        "xaxis": {"title": {"text": "Share of the variation in predicted effects (%)"}},
        "yaxis": axis | {"autorange": "reversed", "ticklabelstandoff": 6},
    }
    caption = "Labels give the predicted effect of these patients minus that of the others. " + (
        "Among correlated variables, the shared variation is assigned to the strongest."
        if effects.patients_differ
        else "There is no evidence that the effect differs among patients, so this order may be due to "
        "chance."
    )
    return pl.DataFrame(rows), Figure("Modifiers", [bars], layout, table="modifiers", caption=caption)


def upset_exhibits(effects: Effects, factors: list[BinarySplit], link: Spec) -> tuple[pl.DataFrame, Figure]:
    """Everyone, each side of each factor, and then each full combination that has enough patients."""
    comparison, count = effects.comparison, len(factors)
    singles = [
        (None,) * at + (state,) + (None,) * (count - at - 1) for at in range(count) for state in (True, False)
    ]
    patterns = dict.fromkeys([(None,) * count, *singles, *itertools.product((True, False), repeat=count)])
    rows, drawn = [], []
    for states in patterns:
        sides = [
            f.yes if state else f.no for f, state in zip(factors, states, strict=True) if state is not None
        ]
        members = np.logical_and.reduce([effects.comparable, *(side.members for side in sides)])
        effect, counts = effects.observed(members), effects.by_arm(members)
        rows.append(
            {"subgroup": " and ".join(side.words for side in sides) or "All patients"}
            | {"n_control": counts[0], "n_treated": counts[1]}
            | dict(zip(("effect", "low", "high"), effect, strict=True))
        )
        if np.isfinite(effect.value):
            click = [[side.filter for side in sides]]
            drawn.append(UpsetRow(states, counts, *comparison.scale.shown(effect), click))
    figure = upset_figure(
        [factor.yes.words for factor in factors],
        drawn,
        bars=list(zip(comparison.arms.labels, comparison.colours, strict=True)),
        forest=ForestColumn(
            comparison.scale.title, comparison.scale.factor * effects.average.value, comparison.scale.decimals
        ),
        link=link,
        title="Upset forest",
        table="combinations",
        caption=(
            "A plus means that patients have the feature, a minus that they do not, and a dot either. These "
            "subgroups were found in the data, so their differences look larger than they will in new "
            "patients: see Regrown tree."
        ),
    )
    return pl.DataFrame(rows), figure


def _best(factors: list[BinarySplit], predicted: Floats, variance: float) -> Modifier:
    def scored(factor: BinarySplit) -> Modifier:
        yes, no = predicted[factor.yes.members], predicted[factor.no.members]
        between = (yes.mean() - no.mean()) ** 2 * len(yes) * len(no) / (len(yes) + len(no)) / len(predicted)
        return Modifier(factor, float(between / variance) if variance else 0.0)

    return max(map(scored, factors), key=lambda modifier: modifier.share)


def _within(values: Floats, groups: Ints) -> Floats:
    return values - (np.bincount(groups, values) / np.maximum(np.bincount(groups), 1))[groups]


def _same(first: BinarySplit, second: BinarySplit) -> bool:
    return abs(np.corrcoef(first.yes.members, second.yes.members)[0, 1]) > _SAME_SPLIT
