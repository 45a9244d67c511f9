"""Why a prediction model says what it does: SHAP, permutation importance, partial dependence, a nomogram."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
import polars as pl

from cohortlens.analytics import choices, wording
from cohortlens.analytics.analysis import Analysis, Context
from cohortlens.analytics.explaining import attribution
from cohortlens.analytics.explaining.attribution import Explainer
from cohortlens.analytics.explaining.held_out import HeldOut
from cohortlens.analytics.explaining.nomogram import nomogram
from cohortlens.analytics.figures import nomogram as nomogram_figure
from cohortlens.analytics.figures import reliance, shap_cohort, shap_row
from cohortlens.analytics.figures.explanation import Explanation, value_text
from cohortlens.analytics.figures.figure import Figure, link
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.learners import all_learners, find_learner
from cohortlens.analytics.methods.normal import Z_95
from cohortlens.analytics.modelling.options import TrainingOptions, model_choices
from cohortlens.analytics.modelling.training import DEFAULT_MODELS, Trained, train
from cohortlens.analytics.options import Control
from cohortlens.analytics.result import PATIENT, Result
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError

# The most patients of a cohort that each method works on. More are sampled from.
MOST_EXACT, MOST_SAMPLED, MOST_SHUFFLED, MOST_CURVES = 10_000, 400, 3000, 400
MOST_SHUFFLED_VARIABLES = 25
_MOST_CELLS = 4_000_000
_MEASURES = {"class": ("AUC", 0.5), "number": ("R²", 0.0), "survival": ("C-index", 0.5)}


def _trained_models(cohort: Cohort, options: Mapping[str, Any]) -> dict[str, str]:
    offered = model_choices(cohort, options)
    wanted = {*(options.get("models") or DEFAULT_MODELS)}
    return {name: label for name, label in offered.items() if wanted & {name, *all_learners()[name].aliases}}


class ExplainOptions(TrainingOptions):
    model: Annotated[
        str | None,
        Control("Model", "Which of the trained models to explain.", _trained_models, "the chosen one"),
    ] = None
    variable: Annotated[
        str | None,
        Control(
            "Variable",
            "For the dependence and partial dependence plots.",
            choices.variables(baseline=True),
            "the most important",
        ),
    ] = None
    patient: Annotated[
        str | None,
        Control("Patient", "For the waterfall and force plots.", choices.patients, "the highest prediction"),
    ] = None
    cohort: Annotated[
        str | None,
        Control(
            "Cohort",
            "Where the patients are split: whose dependence and permutation importance to show.",
            choices.levels_of("split_by"),
            "the training cohort",
        ),
    ] = None


@dataclass
class _Report:
    """The result, as its parts are added."""

    context: Context
    options: ExplainOptions
    trained: Trained
    model: str
    cohort: str
    figures: dict[str, Figure] = field(default_factory=dict)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def held_out(self, most: int, cohort: str | None = None) -> HeldOut:
        most = min(most, max(200, _MOST_CELLS // len(self.trained.problem.variables)))
        return HeldOut.of(self.trained, cohort or self.cohort, most, self.context.seed)

    def cached(self, key: list[object], compute: Any) -> Any:
        fit = self.options.model_dump(include=set(TrainingOptions.model_fields) - {"picked"})
        return self.context.cached([fit, *key], compute)


def compute(context: Context, options: ExplainOptions) -> Result:
    if options.model and not options.models and not _is_default(context, options):
        options = options.model_copy(update={"models": (options.model,)})
    trained = train(context, options)
    problem = trained.problem
    report = _Report(context, options, trained, _model(trained, options), _cohort(trained, options))
    explainer = Explainer.of(problem, trained.final.pipeline(report.model))
    explanations = {name: _explanation(report, explainer, name) for name in problem.cohorts}
    shown = explanations[report.cohort]
    # The last column can be several weak variables together.
    ranking = shown.ranking[shown.ranking < len(explainer.own)]
    varied = _varied(report, explainer.own[ranking[0]])

    _add_shap(report, explanations, np.flatnonzero(explainer.own == varied))
    predicted = _add_patient(report, explainer, shown)
    is_chance = _add_permutation(report, explainer.own[ranking[:MOST_SHUFFLED_VARIABLES]])
    _add_partial_dependence(report, varied)
    _add_nomogram(report)

    label, importance = trained.labels[report.model], shown.shares.importance
    leading = [shown.variables[column] for column in ranking[:5] if importance[column] > 1e-12]
    headline = (
        f"{label} predicts {problem.title} mostly from {wording.listing(v.label for v in leading[:3])}"
        if leading
        else f"{label} uses no variable to predict {problem.title}"
    )
    headline += f" in {report.cohort}" * (len(problem.cohorts) > 1)
    caution = ", but does no better than chance on held-out patients, so this may describe noise"
    how = "exact" if explainer.is_exact else "estimated by permutation sampling"
    return problem.sample.result(
        headline=f"{headline}{caution * (is_chance and bool(leading))}.",
        summary={
            "model": report.model,
            "scale": explainer.scale,
            "top_features": [variable.name for variable in leading],
            "explained": len(shown.x),
            **predicted,
        },
        figures=report.figures,
        tables=report.tables,
        notes=report.notes,
        methods=(
            f"SHAP values of {label} ({how}), on the scale of {explainer.scale}, with a category's columns "
            "summed. Each patient is explained, shuffled and varied by a fit that did not see them."
        ),
    )


def _is_default(context: Context, options: ExplainOptions) -> bool:
    defaults = _trained_models(context.cohort, options.model_dump())
    return options.model in (*DEFAULT_MODELS, *defaults)


def _model(trained: Trained, options: ExplainOptions) -> str:
    if options.model is None or options.model in trained.labels:
        return options.model or trained.final.chosen
    for task in (trained.problem.task, trained.problem.target.task):
        if (name := find_learner(options.model, task, trained.problem.target.task).name) in trained.labels:
            return name
    raise InputError(
        f"{options.model} was not trained. Add it to the models (--models), or explain "
        f"{' or '.join(trained.labels)}."
    )


def _cohort(trained: Trained, options: ExplainOptions) -> str:
    names = list(trained.problem.cohorts)
    wanted = (options.cohort or "").casefold()
    found = [
        name for name in names if not wanted or wanted in (name.casefold(), *name.casefold().split(" + "))
    ]
    if not found:
        raise InputError(f"There is no cohort named '{options.cohort}'. There are {wording.listing(names)}.")
    return found[0]


def _varied(report: _Report, leading: int) -> int:
    problem = report.trained.problem
    if not report.options.variable:
        return int(leading)
    variable = problem.sample.cohort.variable(report.options.variable)
    if variable not in problem.variables:
        raise InputError(f"{variable.label} is not among the model's features. Choose one that is.")
    return problem.variables.index(variable)


def _explanation(report: _Report, explainer: Explainer, cohort: str) -> Explanation:
    problem, context = report.trained.problem, report.context
    most = MOST_EXACT if explainer.is_exact else MOST_SAMPLED
    patients = report.held_out(most, cohort)
    shares = report.cached(
        ["shap", report.model, cohort],
        lambda: patients.contributions(
            explainer, report.model, context.seed, lambda: context.progress(0.3, "Computing SHAP values")
        ),
    )
    if len(patients.rows) < len(problem.cohorts[cohort]):
        report.notes.append(
            f"The SHAP plots show {len(patients.rows):,} held-out patients, drawn at random from the "
            f"{len(problem.cohorts[cohort]):,} of {cohort if len(problem.cohorts) > 1 else 'the cohort'}."
        )
    handles = [choices.patient_handle(row) for row in problem.sample.cohort.positions[patients.rows]]
    return explainer.explanation(shares, problem.values[patients.rows], handles)


def _add_shap(report: _Report, explanations: dict[str, Explanation], varied: Ints) -> None:
    shown, to_patient = explanations[report.cohort], link(patient="$0", show="waterfall")
    ordered = {report.cohort: shown} | explanations
    for index, (name, explanation) in enumerate(ordered.items()):
        title = f"Beeswarm: {name}" if len(ordered) > 1 else "Beeswarm"
        key = f"beeswarm_{index + 1}" if index else "beeswarm"
        report.figures[key] = shap_cohort.beeswarm(explanation, meta=to_patient, table="shap", title=title)
    to_variable = link(variable="$0", show="dependence")
    report.figures["bar"] = shap_cohort.bar(ordered, meta=to_variable, table="importance")
    report.tables["importance"] = pl.concat(
        explanation.importance_table().select(pl.lit(name).alias("cohort"), pl.all())
        for name, explanation in ordered.items()
    ).drop(["cohort"] * (len(ordered) == 1))
    if varied.size:
        report.figures["dependence"] = shap_cohort.dependence(shown, int(varied[0]), to_patient, "shap")
    ids, columns = report.trained.problem.sample.cohort.whole().ids, shown.ranking[:20]
    report.tables["shap"] = pl.concat(
        pl.DataFrame(
            {
                PATIENT: ids.gather([int(handle[1:]) - 1 for handle in explanation.handles]),
                "average": explanation.shares.base,
                "prediction": explanation.shares.prediction,
                **{
                    f"SHAP {shown.variables[c].name or 'others'}": explanation.shares.values[:, c]
                    for c in columns
                },
            }
        )
        for explanation in ordered.values()
    )


def _add_patient(report: _Report, explainer: Explainer, shown: Explanation) -> dict[str, float]:
    trained, cohort = report.trained, report.trained.problem.sample.cohort
    handle = report.options.patient or shown.handles[int(shown.shares.prediction.argmax())]
    row = choices.find_patient(cohort, handle)
    pipeline, values = trained.pipeline_for(row, report.model), trained.problem.values[[row]]
    if (handle := choices.patient_handle(cohort.positions[row])) in shown.handles:
        one = shown.take([list(shown.handles).index(handle)])
    else:
        fold = next(fold for fold in (*trained.folds, trained.final) if row in fold.test)
        shares = explainer.contributions(pipeline, values, fold.train, 50, report.context.seed)
        one = explainer.explanation(shares, values)
    predicted, scale = float(pipeline.predict(values)[0]), attribution.outcome_scale(trained.problem)
    who = "This patient" if report.options.patient else "The patient with the highest prediction"
    amount = wording.number(predicted) if trained.problem.task == "number" else wording.percent(predicted)
    lead = f"{who} has a predicted {scale} of {amount}."
    report.figures["waterfall"] = shap_row.waterfall(one, 0, table="contributions", lead=lead)
    report.figures["force"] = shap_row.force(one, 0, table="contributions", lead=lead)
    report.tables["contributions"] = one.row_table(0)
    return {"base": one.shares.base[0], "output": one.shares.prediction[0], "predicted": predicted}


def _add_permutation(report: _Report, variables: Ints) -> bool:
    """Whether the explained model's held-out score could be chance."""
    trained, context, patients = report.trained, report.context, report.held_out(MOST_SHUFFLED)
    measure, chance = _MEASURES[trained.problem.task]

    def shuffle() -> tuple[list[tuple[str, str, float, float]], dict[str, float]]:
        rows, lowest = [], {}
        for model, label in trained.labels.items():
            whole, falls = patients.permutation_importance(
                model, variables, context.seed, lambda: context.progress(0.7, "Shuffling variables")
            )
            lowest[model] = whole.value - Z_95 * float(np.linalg.norm(whole.influence))
            rows += [
                (trained.problem.variables[index].label, label, fall.value, np.linalg.norm(fall.influence))
                for index, fall in zip(variables, falls, strict=True)
            ]
        return rows, lowest

    rows, lowest = report.cached(["permutation", report.cohort, variables.tolist()], shuffle)
    fall, reach = pl.col("fall"), Z_95 * pl.col("se")
    falls = (
        pl.DataFrame(rows, schema={"variable": str, "model": str, "fall": float, "se": float}, orient="row")
        .select("variable", "model", fall, low=fall - reach, high=fall + reach)
        .sort(fall.mean().over("variable"), "variable", descending=[True, False], maintain_order=True)
    )
    if falls["fall"].is_finite().all():
        report.tables["permutation"] = falls
        report.figures["permutation"] = reliance.permutation_importance(falls, measure, "permutation")
    return not lowest[report.model] > chance


def _add_partial_dependence(report: _Report, index: int) -> None:
    problem = report.trained.problem
    variable, grid = problem.variables[index], _grid(report, index)
    if not grid.size:
        return
    curves = report.held_out(MOST_CURVES).curves(report.model, index, grid)
    values = grid if variable.kind == "number" else [value_text(variable, level) for level in grid]
    report.tables["partial_dependence"] = pl.DataFrame(
        {"value": values, "mean_prediction": curves.mean(axis=0)}
    )
    report.figures["partial_dependence"] = reliance.partial_dependence(
        variable, grid, curves, attribution.outcome_scale(problem), "partial_dependence"
    )


def _grid(report: _Report, index: int) -> Floats:
    """The training levels, or values from the 2.5th to the 97.5th percentile."""
    problem = report.trained.problem
    values = problem.values[problem.training_rows, index]
    known = values[~np.isnan(values)]
    if problem.variables[index].kind == "category" or len(np.unique(known)) <= 20:
        return np.unique(known)
    return np.unique(np.quantile(known, np.linspace(0.025, 0.975, 20)))


def _add_nomogram(report: _Report) -> None:
    trained = report.trained
    for model in dict.fromkeys([report.model, *trained.labels]):
        if found := nomogram(trained.problem, trained.final.pipeline(model)):
            caption = (
                f"{trained.labels[model]}, fitted to all training patients. Read each variable's points from "
                "the top ruler, add them up, and read down from the total."
            )
            if found.hidden:
                caption += (
                    f" It holds {wording.count(found.hidden, 'weaker variable')} at the average: "
                    "choose ten features or fewer for the whole model."
                )
            report.tables["nomogram"] = found.table()
            report.figures["nomogram"] = nomogram_figure.nomogram(
                found.variables, found.outcomes, found.most_points, "nomogram", caption
            )
            return
    report.notes.append("For a nomogram, add a Cox, logistic or LASSO model that uses at least one variable.")


ANALYSIS = Analysis(
    title="Explanation",
    purpose="Show what a prediction model rests on: SHAP, permutation importance, partial dependence, a nomogram.",
    options=ExplainOptions,
    compute=compute,
    slow=True,
    example="gbsg2",
    example_options={"models": ["cox"], "folds": 3},
)
