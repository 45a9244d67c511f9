"""How well a screen's responses can be predicted: for a new line, an untested pair and a new drug."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Literal, get_args

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.drug_response.design_matrix import Scenario
from cohortlens.analytics.features.drug_response.figures import performance
from cohortlens.analytics.features.drug_response.options import ModelOptions
from cohortlens.analytics.features.drug_response.scores import BASELINES, MODELS, QUESTIONS, Scores
from cohortlens.analytics.features.drug_response.validation import PreparedScreen, Validation
from cohortlens.analytics.methods.arrays import Floats
from cohortlens.data.variables import CLINICAL_BLOCKS


class DrugResponseOptions(ModelOptions):
    question: Annotated[
        Scenario,
        Control(
            "Predict for", "Which question the headline and the detailed figures answer.", names=QUESTIONS
        ),
    ] = "line"
    measure: Annotated[
        Literal["r2", "mae", "rmse"],
        Control("Score by", "The measure that the figure of scores shows.", names=performance.MEASURES),
    ] = "r2"


def compute(context: Context, options: DrugResponseOptions) -> Result:
    study = PreparedScreen.of(context, options)
    others = [q for q in get_args(Scenario) if q != options.question and not study.obstacle(q)]
    questions = [options.question, *others]
    scores: dict[str, Scores] = {}
    so_far = None

    def report(place: int, share: float) -> None:
        message = f"Validating on {QUESTIONS[questions[place]].lower()}"
        context.progress((place + 0.8 * share) / len(questions), message, so_far)

    for place, question in enumerate(questions):
        validation = study.validation(question, partial(report, place))
        if not so_far:
            so_far = _result(
                study, options, {question: Scores(study.problem, validation, validation.predictions)}
            )
        forest = study.forest(validation, partial(report, place, 1))
        scores[question] = Scores(study.problem, validation, validation.predictions | {"forest": forest})
        so_far = _result(study, options, scores)
    assert so_far
    if not study.features.leaks:
        return so_far
    main = scores[options.question]
    leaky = study.with_leaks(main.validation, partial(report, len(questions) - 1, 1.2))
    return _with_leak_comparison(so_far, study, main, leaky)


def _result(study: PreparedScreen, options: DrugResponseOptions, found: dict[str, Scores]) -> Result:
    pairs, main = study.pairs, found[options.question]
    scores = {question: found[question] for question in QUESTIONS if question in found}
    model, baseline = main.overall["model"], main.overall["baseline"]
    notes = [*study.features.notes(pairs.response), _features_note(study, main), pairs.extrapolation_note()]
    notes += [
        f"{QUESTIONS[question]} is not scored: {obstacle}."
        for question in get_args(Scenario)
        if (obstacle := study.obstacle(question))
    ]
    tables = {
        "scores": pl.concat(one.table() for one in scores.values()),
        "folds": pl.concat(one.by_fold() for one in scores.values()),
        "tuning": _tuning(main.validation),
    }
    return pairs.sample.result(
        headline=_headline(study, main),
        claims_finding=main.gain.limits(-float("inf"))[0] > 0,
        libraries=("xgboost",),
        summary={
            "question": options.question,
            **model,
            **{f"baseline_{name}": value for name, value in baseline.items()},
            **{f"{question}_r2": one.overall["model"]["r2"] for question, one in scores.items()},
            **{f"{question}_baseline_r2": one.overall["baseline"]["r2"] for question, one in scores.items()},
            "lines": len(pairs.lines),
            "drugs": len(pairs.drugs),
            "leaks": [variable.name for variable in study.features.leaks],
        },
        figures={
            "scores": performance.by_question(scores, options.measure),
            "observed": performance.against_observed(pairs, main),
            "rounds": performance.boosting_rounds(main.validation, pairs.response.label),
        },
        tables=tables | ({"columns_left_out": study.features.table()} if study.features.measured else {}),
        notes=filter(None, [*notes, *study.context.cohort.notes]),
        methods=(
            f"{len(main.validation.fits)}-fold cross-validation that holds out whole lines, pairs or drugs. "
            "XGBoost, a random forest and ridge regression each modeled the residuals of the baseline, "
            "after a correction from similar drugs. The best of "
            f"{wording.count(options.searches, 'random XGBoost setting')}, its rounds, the features and the "
            "weight of its correction were chosen on inner folds."
        ),
    )


def _headline(study: PreparedScreen, scores: Scores) -> str:
    question = scores.validation.question
    model, baseline = (scores.overall[k] for k in ("model", "baseline"))
    low, high = scores.gain.limits(-float("inf"), float("inf"))
    r2, plain = (wording.number(one["r2"], 2) for one in (model, baseline))
    opening = f"For {QUESTIONS[question].lower()}, {study.pairs.response.label} is predicted with R² {r2}"
    if not low > 0:
        return f"{opening}, which is no better than {BASELINES[question]} alone ({plain})."
    gain = f"{wording.number(scores.gain.value, 3)}, 95% CI {wording.interval(low, high, 3)}"
    within = wording.number(model["r_within_drugs"], 2, "")
    return f"{opening}, compared with {plain} from {BASELINES[question]} alone (gain {gain})." + (
        f" Within a drug, r = {within}." * bool(within)
    )


def _features_note(study: PreparedScreen, scores: Scores) -> str:
    question = scores.validation.question
    if question == "pair" or not np.array_equal(scores.predictions["model"], scores.predictions["baseline"]):
        return ""
    has_genes = any(variable.block not in CLINICAL_BLOCKS for variable in study.features.of_lines)
    advice = {
        "line": "" if has_genes else " A table of each line's mutations or expression may help.",
        "drug": "" if study.features.of_drugs else " A table of each drug's target and pathway may help.",
    }[question]
    return (
        f"No feature improved on {BASELINES[question]} within the training pairs, "
        f"so the final model is the baseline.{advice}"
    )


def _tuning(validation: Validation) -> pl.DataFrame:
    rows = [
        {"fold": fold, "rounds": fit.tuned.rounds, "weight": fit.weight, **fit.tuned.parameters}
        for fold, fit in enumerate(validation.fits, 1)
    ]
    return pl.DataFrame(rows).drop("seed")


def _with_leak_comparison(result: Result, study: PreparedScreen, scores: Scores, leaky: Floats) -> Result:
    question, names = scores.validation.question, wording.listing((v.name for v in study.features.leaks), 4)
    measures = scores.measures(leaky)
    table = pl.DataFrame(
        [
            {"model": f"{MODELS['baseline']}: {BASELINES[question]}", **scores.overall["baseline"]},
            {"model": f"{MODELS['model']}, without leaks", **scores.overall["model"]},
            {"model": f"Not valid: XGBoost given {names}", **measures},
        ]
    )
    return replace(
        result,
        summary=result.summary | {"invalid_r2_with_leaks": measures["r2"]},
        tables={**result.tables, "leak_comparison": table},
        figures={**result.figures, "leaks": performance.leak_comparison(table, question)},
    )


ANALYSIS = Analysis(
    title="Drug response",
    purpose="Predict drug responses in a cell-line screen, with a baseline and without data leakage.",
    options=DrugResponseOptions,
    compute=compute,
    slow=True,
    example="simulated-screen",
    example_options={"folds": 2, "searches": 1},
)
