"""A patient's characteristics and alterations, each against the cohort."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.patient.shown_patient import Subject
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, Spec, text
from cohortlens.analytics.figures.shap_values import value_text
from cohortlens.analytics.inputs.variable_order import first_table
from cohortlens.data.cohort import Cohort
from cohortlens.data.variables import CLINICAL_BLOCKS, GENOMIC_BLOCKS, Variable

_MOST_CHARACTERISTICS = 14
_MOST_ALTERATIONS = 6
_MOST_LISTED = 200


@dataclass(frozen=True)
class Trait:
    """On a strip of all patients with a value, in order, this one's like run from `start` to `stop`."""

    label: str
    value: str
    start: float
    stop: float
    standing: str
    is_number: bool = False


def characteristics(cohort: Cohort) -> list[Variable]:
    """The baseline numbers and categories that are not genes, the arm, age, stage and the like first."""
    found = [
        variable
        for variable in cohort.variables.values()
        if variable.role in ("baseline", "treatment")
        and variable.kind in ("number", "category")
        and variable.block in CLINICAL_BLOCKS
    ]
    return list(dict.fromkeys([*first_table(found), *found]))[:_MOST_LISTED]


def profile(subject: Subject, leading: Sequence[Variable] = ()) -> Result:
    """Where not all fit in the figure, the `leading` variables, such as a model's strongest, go first."""
    cohort, variables = subject.cohort, characteristics(subject.cohort)
    own = dict(zip(variables, subject.values(variables), strict=True))
    traits = {variable: _trait(cohort, variable, value) for variable, value in own.items()}
    first = first_table(variables)
    known = [v for v in dict.fromkeys([*first, *leading, *variables]) if v in own and not np.isnan(own[v])]
    drawn = [traits[variable] for variable in variables if variable in known[:_MOST_CHARACTERISTICS]]
    altered, notes = _alterations(subject)
    tables = {"profile": _table(list(traits.values()))} | (
        {"alterations": _table(altered)} if altered else {}
    )
    hidden = len(known) - len(drawn) + len(altered[_MOST_ALTERATIONS:])
    caption = (
        "Each strip shows the whole cohort, sorted by that variable. A dot marks this patient's rank, and a "
        "bar marks the patients with the same value."
    )
    caption += f" The tables list {hidden:,} more." if hidden else ""
    figures = {"profile": _figure(drawn, altered[:_MOST_ALTERATIONS], caption)} if drawn or altered else {}
    what = (
        f"Characteristics and {wording.count(len(altered), 'alteration')}" if altered else "Characteristics"
    )
    return Result(
        headline=f"{what}, compared with {wording.count(len(cohort), 'patient')}.",
        n=len(cohort),
        methods="Characteristics were ranked within the cohort.",
        tables=tables,
        figures=figures,
        notes=tuple(notes),
    )


def _trait(cohort: Cohort, variable: Variable, value: float) -> Trait:
    values, shown = cohort.matrix([variable.name])[:, 0], value_text(variable, value)
    known = values[~np.isnan(values)]
    if np.isnan(value) or not known.size:
        return Trait(variable.label, shown, np.nan, np.nan, "")
    start, stop = float((known < value).mean()), float((known <= value).mean())
    if variable.kind == "category":
        return Trait(variable.label, shown, start, stop, f"{_share(stop - start)} of patients")
    standing = f"Percentile {100 * (start + stop) / 2:.0f}; median {value_text(variable, np.median(known))}"
    return Trait(variable.label, shown, start, stop, standing, True)


def _alterations(subject: Subject) -> tuple[list[Trait], list[str]]:
    cohort = subject.cohort
    genes = [v for v in cohort.variables.values() if v.block in GENOMIC_BLOCKS and v.kind == "category"]
    own, changes, found = subject.values(genes), _changes(subject), []
    for index in np.flatnonzero(own > 0):
        gene, codes = genes[index], cohort.codes(genes[index].name)
        share = float((codes == own[index]).sum() / max((codes >= 0).sum(), 1))
        value = changes.get(gene.label, "") if gene.block == "mutation" else ""
        standing = f"{_share(share)} of {(codes >= 0).sum():,} profiled"
        found.append(Trait(gene.label, value or gene.levels[int(own[index])], 0, share, standing))
    lacking, notes = int(np.isnan(own).sum()), []
    if lacking and subject.row is not None:
        which = "any gene" if lacking == len(genes) else f"{lacking:,} of the {len(genes):,} gene features"
        notes.append(f"This patient was not profiled for {which}.")
    elif genes and not found and not lacking:
        notes.append("No alteration was detected in this patient.")
    return sorted(found, key=lambda trait: -trait.stop), notes


def _changes(subject: Subject) -> dict[str, str]:
    records = subject.cohort.records.get("alterations")
    if records is None or subject.row is None:
        return {}
    own = records.filter(pl.col("patient") == subject.cohort.ids[subject.row], pl.col("kind") == "mutation")
    listed = own.group_by("gene").agg(
        pl.col("change").cast(pl.String).drop_nulls().unique().sort().str.join(", ")
    )
    return dict(listed.iter_rows())


def _share(share: float) -> str:
    return "<1%" if 0 < share < 0.01 else wording.percent(share)


def _table(traits: list[Trait]) -> pl.DataFrame:
    rows = [(trait.label, trait.value, trait.standing) for trait in traits]
    return pl.DataFrame(
        rows, schema=dict.fromkeys(("variable", "value", "in_the_cohort"), pl.String), orient="row"
    )


def _figure(clinical: list[Trait], altered: list[Trait], caption: str) -> Figure:
    gap = 0.5 * bool(clinical and altered)
    traits = [*clinical, *altered]
    heights = [row + gap * (row >= len(clinical)) for row in range(len(traits))]
    colours = [theme.BLUE] * len(clinical) + [theme.ORANGE] * len(altered)
    bar = {"type": "bar", "orientation": "h", "y": heights, "width": 0.42, "hoverinfo": "skip"}
    numbers = [row for row, trait in enumerate(traits) if trait.is_number]
    traces: list[Spec] = [
        bar | {"x": [1] * len(traits), "marker": {"color": theme.GRID}},
        bar
        | {"name": "shared", "base": [trait.start for trait in traits], "marker": {"color": colours}}
        | {"x": [0 if trait.is_number else max(trait.stop - trait.start, 0.005) for trait in traits]},
        {"name": "ranks", "x": [(traits[row].start + traits[row].stop) / 2 for row in numbers]}
        | {"y": [heights[row] for row in numbers], "mode": "markers", "hoverinfo": "skip"}
        | {"marker": {"color": theme.BLUE, "size": 12}},
        _column(-2.0, heights, [text(trait.label, 36, 1) for trait in traits], theme.MUTED),
        _column(-0.8, heights, [f"<b>{text(trait.value, 21, 1)}</b>" for trait in traits], theme.INK),
        _column(1.05, heights, [text(trait.standing, 38, 1) for trait in traits], theme.MUTED),
    ]
    hidden = {"visible": False, "fixedrange": True}
    rule = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "line": {"color": theme.NEUTRAL, "width": 1}}
    layout = {
        "barmode": "overlay",
        "showlegend": False,
        "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
        "xaxis": hidden | {"range": [-2.02, 2.1]},
        "yaxis": hidden | {"range": [heights[-1] + 0.5, -0.5]},
        "shapes": [rule | {"y0": len(clinical) - 0.25, "y1": len(clinical) - 0.25}] if gap else [],
    }
    height = 16 + int(min(32 * (heights[-1] + 1), 420))
    return Figure("Profile", traces, layout, height, "profile", caption)


def _column(x: float, heights: list[float], words: list[str], colour: str) -> Spec:
    cells = {
        "name": "cells",
        "x": [x] * len(words),
        "y": heights,
        "text": words,
        "textfont": {"color": colour},
    }
    return cells | {"mode": "text", "textposition": "middle right", "hoverinfo": "skip", "cliponaxis": False}
