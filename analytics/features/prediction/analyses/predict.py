"""Train models, and judge them on patients that no step of the fit has seen."""

from collections import Counter
from typing import Annotated, Any

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control
from cohortlens.analytics.core.result import PATIENT, Result
from cohortlens.analytics.features.prediction import final_model
from cohortlens.analytics.features.prediction.held_out_score import HeldOutScore
from cohortlens.analytics.features.prediction.multiclass import predict_classes
from cohortlens.analytics.features.prediction.performance_report import Figures, JudgingOptions, judge
from cohortlens.analytics.features.prediction.performance_tables import observed_columns
from cohortlens.analytics.features.prediction.predictions import BASELINE, CHOSEN, Assessment, assess
from cohortlens.analytics.features.prediction.training import Trained, train
from cohortlens.analytics.inputs.model_options import TrainingOptions
from cohortlens.analytics.inputs.outcome import SeveralClasses

_FEW_EVENTS = 30  # With fewer, the interval of an AUC or C is about ±0.1 or wider.


class PredictOptions(JudgingOptions, TrainingOptions):
    figures_for: Annotated[
        str | None,
        Control(
            "Figures for",
            "The cohort for figures that show only one. The training cohort is shown with its held-out "
            "predictions.",
            choices.levels_of("split_by"),
            "the first other cohort",
        ),
    ] = None


def compute(context: Context, options: PredictOptions) -> Result:
    try:
        trained = train(context, options)
    except SeveralClasses as asked:
        return predict_classes(context, options, asked)
    problem, assessments = trained.problem, assess(trained)
    verdict = HeldOutScore.on(assessments)
    labels = trained.labels | {CHOSEN: f"Best of {len(trained.labels)}", BASELINE: "Clinical baseline"}
    held_out = dict(zip(problem.cohorts, assessments[1:], strict=True))
    shown = held_out[problem.cohort_named(options.figures_for)] if options.figures_for else verdict.grounds[0]
    tables, figures = judge(assessments, shown, labels, problem.sample, options)
    inner_tables, inner_figures = final_model.inspect(trained, options.select)
    chosen = trained.labels[trained.final.chosen]
    subject = f"The best of {len(trained.labels)} models ({chosen})" if len(trained.labels) > 1 else chosen
    return problem.sample.result(
        headline=verdict.sentence(subject[0].upper() + subject[1:]),
        claims_finding=verdict.beats_chance,
        methods=_methods(trained, options),
        libraries=trained.libraries(options),
        summary=verdict.summary() | _summary(trained, assessments, options),
        tables=tables | inner_tables | {"predictions": _predictions(trained, assessments)},
        figures=_tree_in_view(figures | inner_figures),
        notes=filter(None, [*_notes(trained, assessments, verdict), *_unused(options)]),
    )


def _tree_in_view(figures: Figures) -> Figures:
    return {key: figures[key] for key in (*list(figures)[:2], "tree", *figures) if key in figures}


def _summary(trained: Trained, assessments: list[Assessment], options: PredictOptions) -> dict[str, Any]:
    key, final = trained.problem.outcome.measure.key, trained.final.pipeline()
    seen, held_out, *external = assessments
    summary = {
        f"training_{key}": seen.scores[seen.main].value,
        f"internal_{key}": held_out.scores[seen.main].value,
        "model": trained.final.chosen,
        "features": [final.encoder.variables[owner].name for owner in np.unique(final.encoder.owners)],
        "leaks": list(trained.problem.leaks),
    }
    if external:
        summary[f"{key}_by_cohort"] = {one.cohort: one.scores[one.main].value for one in external}
    return summary | ({} if key == "r2" else {"threshold": options.threshold or final.threshold})


def _predictions(trained: Trained, assessments: list[Assessment]) -> pl.DataFrame:
    """Each patient's prediction by a fit that did not see them."""
    ids = trained.problem.sample.cohort.ids
    return pl.concat(
        pl.DataFrame(
            {PATIENT: ids.gather(one.rows)}
            | ({"cohort": one.cohort} if one.cohort else {})
            | {"predicted": one.forecasts[one.main].predicted}
            | observed_columns(one.outcome, one.target.y, one.target.event)
        )
        for one in assessments[1:]
    )


def _notes(trained: Trained, assessments: list[Assessment], verdict: HeldOutScore) -> list[str]:
    problem, (seen, held_out, *external) = trained.problem, assessments
    measure = problem.outcome.measure.name
    scores = (wording.number(one.scores[one.main].value, 2) for one in (seen, held_out))
    notes = [
        "In the training patients{}, {} was {} as fitted and {} {}.".format(
            seen.cohort and f" ({seen.cohort})", measure, *scores, held_out.kind
        ),
        final_model.nothing_chosen(trained),
    ]
    if external and verdict.beats_chance and not HeldOutScore([held_out]).beats_chance:
        notes.append(
            f"It did no better than chance within {seen.cohort}, so the external result may be due to chance."
        )
    if len(trained.labels) > 1:
        counts = Counter(trained.labels[fold.chosen] for fold in trained.all_folds)
        choices_made = wording.listing(f"{label} in {count}" for label, count in counts.most_common())
        notes.append(
            f"The model was chosen within each fold, from its training patients only: {choices_made}."
        )
    if baseline := wording.listing(variable.label for variable in problem.baseline_variables):
        notes.append(f"The clinical baseline is a ridge model of {baseline}.")
    else:
        notes.append(
            "No age, sex, stage or ECOG was found for a clinical baseline. Name one with --baseline."
        )
    if unscored := wording.listing(
        one.cohort for one in external if not np.isfinite(one.scores[one.main].value)
    ):
        notes.append(f"Too few patients have each outcome to score the model in {unscored}.")
    if problem.task == "survival":
        notes.append(
            f"Risks, ROC curves and calibration are at the horizon of {problem.outcome.horizon_text}."
        )
    events = sum(int(one.outcome.judged(one.target).event.sum()) for one in verdict.grounds)
    if problem.task != "number" and events < _FEW_EVENTS:
        notes.append(
            f"Caution: the score is based on only {wording.count(events, 'event')}, and may not hold in "
            "other patients."
        )
    return notes


def _unused(options: PredictOptions) -> list[str]:
    needs = {"repeats": "repeated", "test_share": "hold-out"}
    return [
        f"{options.fields()[name].flag} was not used, since it applies only to --validation {validation}."
        for name, validation in needs.items()
        if name in options.changed() and options.validation != validation
    ]


def _methods(trained: Trained, options: PredictOptions) -> str:
    problem = trained.problem
    scheme = {
        "k-fold": f"{len(trained.folds)}-fold cross-validation",
        "repeated": f"{options.repeats} repeats of {len(trained.folds)}-fold cross-validation",
        "hold-out": f"holding out {wording.count(len(trained.folds[0].test), 'patient')}",
    }[options.validation]
    steps = {
        "univariate": f"univariate p < {options.univariate_p:g}",
        "multivariable": f"multivariable p < {options.multivariable_p:g}",
        "lasso": "five-fold LASSO",
        "shap": f"the top {options.top_k} by SHAP",
    }
    home, *others = problem.cohorts
    intervals = {
        "class": "Intervals and tests of the AUC follow DeLong.",
        "survival": "The C-index is Harrell's, with an infinitesimal jackknife interval.",
        "number": "R² has a delta-method interval.",
    }
    features = wording.count(len(problem.variables), "feature")
    sentences = [
        f"{wording.listing(trained.labels.values(), 20)} on {features}"
        + (
            f", selected by {', then '.join(map(steps.__getitem__, options.select))}"
            if options.select
            else ""
        )
        + f", validated by {scheme}"
        + (f" in {home} and then on {wording.listing(others, 12)}." if others else "."),
        "Imputation, encoding, selection, tuning and thresholds used training patients only.",
        intervals[problem.task],
    ]
    if len(trained.folds) > 1:
        sentences.append(
            "Cross-validated standard errors were widened by √2, since the folds share patients."
        )
    if problem.horizon:
        sentences.append(
            f"Status at {problem.outcome.horizon_text} was weighted by the inverse probability of censoring."
        )
    return " ".join(sentences)


ANALYSIS = Analysis(
    title="Prediction",
    purpose="Train models of survival, a class or a number, and validate them in held-out patients.",
    options=PredictOptions,
    compute=compute,
    slow=True,
    example="gbsg2",
    example_options={"models": ["lasso-cox"], "folds": 3},
)
