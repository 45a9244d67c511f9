"""Features ranked for a class by seven rankers, their overlap, and how many of them a classifier needs."""

import itertools
from collections import defaultdict
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from pydantic import Field

from cohortlens.analytics import wording
from cohortlens.analytics.core import patient_keys
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.choices import Disabled
from cohortlens.analytics.core.options import Control
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.prediction.figures.incremental_selection import incremental_figure
from cohortlens.analytics.features.prediction.multiclass import MOST_CLASSES
from cohortlens.analytics.features.prediction.signatures import incremental_selection
from cohortlens.analytics.features.prediction.signatures.cohorts import pose_on_genes
from cohortlens.analytics.features.prediction.signatures.incremental_selection import (
    SelectionCurves,
    SelectionPlan,
)
from cohortlens.analytics.features.prediction.signatures.options import Allow, Exclude, Features
from cohortlens.analytics.features.prediction.signatures.sentences import (
    at_chance,
    beats_chance,
    with_interval,
)
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure
from cohortlens.analytics.figures.heatmap import Cells, ColorScale, matrix_figure
from cohortlens.analytics.figures.upset import UpsetRow, upset_figure
from cohortlens.analytics.inputs.encoding import Encoder
from cohortlens.analytics.inputs.leakage import leak_note
from cohortlens.analytics.inputs.model_options import OutcomeOptions
from cohortlens.analytics.inputs.outcome import SeveralClasses
from cohortlens.analytics.inputs.prediction_problem import PredictionProblem
from cohortlens.analytics.methods.learners.feature_ranking import DEPTH, RANKERS
from cohortlens.analytics.methods.learners.quick_classifiers import CLASSIFIERS
from cohortlens.analytics.methods.target import Target
from cohortlens.data.errors import InputError, NotEstimable

MOST_DRAWN, MOST_SETS = 20, 12
_FEWEST_IN_A_FOLD = 2


def _ranker_choices(*_: object) -> dict[str, str]:
    return {
        name: Disabled(one.unavailable) if one.unavailable else one.label for name, one in RANKERS.items()
    }


class RankOptions(OutcomeOptions):
    features: Features = ()
    exclude: Exclude = ()
    allow: Allow = ()
    rankers: Annotated[
        tuple[Literal["lasso", "lightgbm", "mcfs", "mrmr", "forest", "catboost", "xgboost"], ...],
        Control("Rankers", "The ranking methods.", _ranker_choices, "all"),
    ] = ()
    classifiers: Annotated[
        tuple[Literal["tree", "knn", "forest", "svm"], ...],
        Control(
            "Classifiers",
            "The classifiers for the selection curves.",
            placeholder="all four",
            names=CLASSIFIERS,
        ),
    ] = ()
    top: Annotated[
        int,
        Control("Overlap of the top", "How many of each ranker's features the overlap counts."),
        Field(ge=1, le=100),
    ] = 20
    most: Annotated[
        int, Control("Curves up to", "The most features that a classifier gets."), Field(ge=1, le=100)
    ] = 50
    candidates: Annotated[
        int,
        Control(
            "Candidates",
            "Each ranking starts from this many features, preselected by a univariate test in its training "
            "patients.",
        ),
        Field(ge=2, le=50_000),
    ] = 500
    folds: Annotated[int, Control("Folds", "The number of folds."), Field(ge=3, le=10)] = 4


def compute(context: Context, options: RankOptions) -> Result:
    rankers, notes = _rankers(options)
    problem, classes, title = _classes(context, options)
    known = classes[0].weight > 0
    sample, values = problem.sample.keep(known, "censored before the horizon"), problem.values[known]
    classes = [one[known] for one in classes]
    fewest = min(side.sum() for one in classes for side in (one.event, ~one.event))
    if fewest < _FEWEST_IN_A_FOLD * options.folds:
        raise NotEstimable(
            f"Ranking in {options.folds} folds needs {_FEWEST_IN_A_FOLD * options.folds} patients of each "
            f"class, and one class has {fewest}. Widen the filters or choose another outcome."
        )
    encoder = Encoder.fit(problem.variables, values)
    most = min(options.most, len(encoder))
    if not most:
        raise NotEstimable("No feature varies among these patients. Choose others (--features).")
    design = SelectionPlan(
        replace(encoder, fills=np.full(len(encoder), np.nan))(values),
        patient_keys.keys(sample.cohort),
        classes,
        rankers,
        list(dict.fromkeys(options.classifiers or CLASSIFIERS)),
        [*(size for size in incremental_selection.SIZES if size < most), most],
        options.folds,
        options.candidates,
        context.seed,
        options.model_dump(mode="json", exclude={"picked", "rankers", "top"}),
    )
    curves = incremental_selection.select_incrementally(context, design)
    areas, top = curves.areas.mean(axis=0), min(options.top, max(len(encoder) // 2, 1))
    peak, ranks = incremental_selection.best_place(areas), _ranks(design, curves, encoder.names, top)
    best, overlap = _described(design, peak), _overlap(design, ranks, top)
    low, high = curves.held_out.limits()
    leading = wording.listing(ranks["feature"].head(3)) or "No features"
    colours = {RANKERS[name].label: theme.colour(list(RANKERS).index(name)) for name in rankers}
    curves_figure = incremental_figure(
        areas,
        design.sizes,
        colours,
        [CLASSIFIERS[name] for name in design.classifiers],
        peak,
        curves.held_out.value,
        table="curves",
        caption=(
            "Features were ranked within each fold's training patients. The circled peak is the best of "
            "many and is optimistic, so report the held-out AUC."
        ),
    )
    figures = (
        {"ranks": _ranks_figure(design, ranks), "overlap": _overlap_figure(design, overlap, top)}
        if len(ranks)
        else {}
    )
    return sample.result(
        headline=(
            f"{leading} rank highest for {title}. In held-out patients, the selected features reached AUC "
            f"{with_interval(curves.held_out)}{at_chance(curves.held_out)}; the curves peak at "
            f"{areas[peak]:.2f} ({best['classifier']} on the top {best['features']} by {best['ranker']})."
        ),
        claims_finding=beats_chance(curves.held_out),
        libraries=tuple(RANKERS[name].library for name in rankers),
        methods=_methods(design, len(encoder), problem),
        summary={"auc": curves.held_out.value, "auc_low": low, "auc_high": high, "peak_auc": areas[peak]}
        | {
            "peak": best,
            "selected": [encoder.names[c] for c in curves.orders[peak[1]][: design.sizes[peak[0]]]],
        }
        | {"rankers": list(colours)},
        tables={
            "ranks": ranks,
            "overlap": overlap,
            "curves": frame(
                [_described(design, place) | {"auc": areas[place]} for place in np.ndindex(areas.shape)]
            ),
            "held_out": frame(
                [
                    {"fold": fold + 1, **_described(design, place), "auc": curves.chosen_areas[fold]}
                    for fold, place in enumerate(curves.choices)
                ]
            ),
        },
        figures=figures | {"curves": curves_figure},
        notes=notes,
    )


def _rankers(options: RankOptions) -> tuple[list[str], list[str]]:
    """The rankers to use, and how to install the others."""
    wanted = {name: RANKERS[name].unavailable for name in options.rankers or RANKERS}
    lacking = [why for why in wanted.values() if why]
    if options.rankers and lacking:
        raise InputError(lacking[0])
    return [name for name, why in wanted.items() if not why], lacking


def _classes(context: Context, options: RankOptions) -> tuple[PredictionProblem, list[Target], str]:
    """The problem, each class against the rest, and its title. An endpoint is a class by its horizon."""
    try:
        problem = pose_on_genes(context, options)
    except SeveralClasses as asked:
        if len(asked.levels) > MOST_CLASSES:
            raise
        each = [options.model_copy(update={"positive": (level,)}) for level in asked.levels]
        # What gives one class away must stay out for all of them.
        leaks = {name: why for own in each for name, why in pose_on_genes(context, own).leaks.items()}
        posed = [
            pose_on_genes(context, own.model_copy(update={"exclude": (*own.exclude, *leaks)})) for own in each
        ]
        sample = posed[0].sample.noting(
            *(leak_note(context.cohort.variable(n), why) for n, why in leaks.items())
        )
        title = f"the {len(each)} classes of {asked.variable.label}"
        return replace(posed[0], sample=sample), [one.target for one in posed], title
    if problem.task == "number":
        raise InputError(
            f"{problem.title} is a number, and ranking needs a class. Choose a category, or cut it into bins."
        )
    outcome = problem.outcome.with_horizon(problem.sample, problem.horizon)
    return problem, [outcome.binary(problem.target)], outcome.title


def _described(design: SelectionPlan, place: tuple[int, ...]) -> dict[str, Any]:
    size, ranker, classifier = place
    return {
        "ranker": RANKERS[design.rankers[ranker]].label,
        "classifier": CLASSIFIERS[design.classifiers[classifier]],
        "features": design.sizes[size],
    }


def _ranks(design: SelectionPlan, curves: SelectionCurves, names: list[str], top: int) -> pl.DataFrame:
    """Every feature in some ranker's first hundred, by the geometric mean of its ranks."""
    ranks = np.full((len(names), len(curves.orders)), np.inf)
    for column, order in zip(ranks.T, curves.orders, strict=True):
        column[order] = np.arange(1, len(order) + 1)
    in_folds = [order[:top] for order in itertools.chain(*curves.fold_orders)]
    stability = np.bincount(np.concatenate(in_folds), minlength=len(names)) / len(in_folds)
    listed = np.flatnonzero(ranks.min(axis=1) <= DEPTH)
    listed = listed[np.argsort(np.log(np.minimum(ranks[listed], DEPTH + 1)).sum(axis=1), kind="stable")]
    by_ranker = {
        RANKERS[name].label: pl.Series(ranks[listed, index]).cast(pl.Int64, strict=False)
        for index, name in enumerate(design.rankers)
    }
    features = pl.Series([names[row] for row in listed], dtype=pl.String)
    counts = {"rankers_with_it_on_top": (ranks[listed] <= top).sum(axis=1), "stability": stability[listed]}
    return pl.DataFrame({"feature": features, **counts, **by_ranker})


def _labels(design: SelectionPlan) -> list[str]:
    return [RANKERS[name].label for name in design.rankers]


def _overlap(design: SelectionPlan, ranks: pl.DataFrame, top: int) -> pl.DataFrame:
    """The features that exactly these rankers have on top, the widest agreement first."""
    members = defaultdict(list)
    for row in ranks.iter_rows(named=True):
        if agreeing := tuple(label for label in _labels(design) if row[label] and row[label] <= top):
            members[agreeing].append(row["feature"])
    ordered = sorted(members.items(), key=lambda item: (-len(item[0]), -len(item[1])))
    rows = [(", ".join(agreeing), len(features), ", ".join(features)) for agreeing, features in ordered]
    return pl.DataFrame(rows, {"rankers": pl.String, "n": pl.Int64, "features": pl.String}, orient="row")


def _ranks_figure(design: SelectionPlan, ranks: pl.DataFrame) -> Figure:
    shown, labels = ranks.head(MOST_DRAWN), _labels(design)
    places = shown.select(labels).cast(pl.Float64).to_numpy()
    marks = [["" if np.isnan(place) else f"{place:.0f}" for place in row] for row in places]
    ticks = {0.0: "1", -1.0: "10", -2.0: "100 or more"}
    return matrix_figure(
        [Cells(-np.log10(places), marks=marks)],
        shown["feature"].to_list(),
        labels,
        ColorScale("Rank", -2, 0, ticks=ticks, absent="not used"),
        title="Ranks",
        table="ranks",
        caption="Each ranker's order on all patients; rows go by the geometric mean of their ranks.",
    )


def _overlap_figure(design: SelectionPlan, overlap: pl.DataFrame, top: int) -> Figure:
    labels = _labels(design)
    shown = (
        overlap.with_row_index().sort("n", descending=True, maintain_order=True).head(MOST_SETS).sort("index")
    )
    rows = [
        UpsetRow([label in agreeing.split(", ") for label in labels], [n])
        for agreeing, n in shown.select("rankers", "n").rows()
    ]
    return upset_figure(
        labels,
        rows,
        bars=[("Features", theme.BLUE)],
        bar_title="Features",
        title="Overlap",
        table="overlap",
        caption=f"How many features are in the top {top} of exactly these rankers; the table names them."
        + f" The {len(shown)} largest of {len(overlap)} sets are drawn." * (len(shown) < len(overlap)),
    )


def _methods(design: SelectionPlan, features: int, problem: PredictionProblem) -> str:
    screen = (
        f", from the {design.candidates:,} strongest by a score test," if features > design.candidates else ""
    )
    classifiers = wording.listing(CLASSIFIERS[name] for name in design.classifiers)
    choice = "on a second held-out fold" if design.in_pairs else "by cross-validation in the other folds"
    caps = {
        "each classifier was trained on": (incremental_selection.MOST_FOR_CLASSIFIERS, 1),
        "each ranker was trained on": (incremental_selection.MOST_FOR_RANKERS, 1),
        "the curves were measured on": (incremental_selection.MOST_FOR_CURVES, design.folds),
    }
    capped = [
        f"{words} at most {most:,}" for words, (most, parts) in caps.items() if len(design.x) > most * parts
    ]
    return (
        f"{wording.count(features, 'feature')} were ranked by {wording.listing(_labels(design))}{screen} "
        f"within the training patients of each of {design.folds} folds. {classifiers} were fitted to the "
        f"top {wording.listing(map(str, design.sizes), 12)}. For the held-out score, each fold's ranker, "
        f"classifier and size were chosen {choice}."
        + " Each class was compared with the rest; the rankings were interleaved and the AUCs averaged."
        * (len(design.classes) > 1)
        + " Patients were weighted for censoring before the horizon." * bool(problem.horizon)
        + f" Within a fold, {wording.listing(capped)} patients." * bool(capped)
    )


ANALYSIS = Analysis(
    title="Ranked features",
    purpose="Rank the features that predict a class by seven methods, and see how many a classifier needs.",
    options=RankOptions,
    compute=compute,
    slow=True,
    example="simulated-expression",
    example_options={"outcome": "subtype", "rankers": ["lasso", "mrmr"], "classifiers": ["knn"], "folds": 3},
)
