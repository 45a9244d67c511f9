"""Why a prediction model says what it does: SHAP, permutation importance, ICE curves and a nomogram."""

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.prediction.explanation.options import ExplainOptions, trained_models
from cohortlens.analytics.features.prediction.explanation.report import Report
from cohortlens.analytics.features.prediction.explanation.shap_values import Explainer
from cohortlens.analytics.features.prediction.held_out_score import HeldOutScore
from cohortlens.analytics.features.prediction.predictions import assess
from cohortlens.analytics.features.prediction.training import DEFAULT_MODELS, Trained, train
from cohortlens.analytics.methods.learners import find_learner
from cohortlens.data.errors import InputError

MOST_SHUFFLED_VARIABLES = 25


def compute(context: Context, options: ExplainOptions) -> Result:
    options = _with_its_model(context, options)
    trained = train(context, options)
    problem, model = trained.problem, _model(trained, options)
    explainer = Explainer.of(problem, trained.final.pipeline(model))
    cohort = problem.cohort_named(options.cohort) if options.cohort else next(iter(problem.cohorts))
    report = Report(context, options, trained, model, cohort, explainer)
    explanations = {name: report.explanation(name) for name in problem.cohorts}
    shown = explanations[report.cohort]
    # The last column can be several weak variables together.
    ranking = shown.ranking[shown.ranking < len(explainer.own)]
    varied = _varied(trained, options) if options.variable else int(explainer.own[ranking[0]])

    report.add_shap(explanations, varied)
    predicted = report.add_patient(shown)
    report.add_permutation(explainer.own[ranking[:MOST_SHUFFLED_VARIABLES]])
    report.add_partial_dependence(varied)
    report.add_nomogram()

    leading = [shown.variables[column] for column in ranking[:5] if shown.shares.importance[column] > 1e-12]
    how = "exact" if explainer.is_exact else "estimated by permutation sampling"
    return problem.sample.result(
        headline=_headline(report, [variable.label for variable in leading[:3]]),
        claims_finding=bool(leading) and _clears_chance(report),
        libraries=(*trained.libraries(options), *shown.libraries),
        # In the file's order, as the table is.
        explanation=shown.take(np.argsort([int(handle[1:]) for handle in shown.handles], kind="stable")),
        summary={
            "model": model,
            "scale": explainer.scale,
            "top_features": [variable.name for variable in leading],
            "explained": len(shown.x),
            **predicted,
        },
        figures=report.figures,
        tables=report.tables,
        notes=report.notes,
        methods=(
            f"SHAP values of {trained.labels[model]} ({how}), on the scale of {explainer.scale}, with a "
            "category's columns summed. Each patient's SHAP values, permutation importance and partial "
            "dependence come from a model trained without that patient."
        ),
    )


def _headline(report: Report, leading: list[str]) -> str:
    problem, label = report.trained.problem, report.trained.labels[report.model]
    where = f" in {report.cohort}" * (len(problem.cohorts) > 1)
    if not leading:
        return f"{label} uses no variable to predict {problem.title}{where}."
    finding = f"{label} predicts {problem.title}{where} mostly from {wording.listing(leading)}"
    if _clears_chance(report):
        return f"{finding}."
    return f"{finding}, but does no better than chance in held-out patients, so this may describe noise."


def _clears_chance(report: Report) -> bool:
    # Unless a model is named, the score is that of `predict`, whose choice of model is itself held out.
    named = report.model if report.options.model else None
    return report.cached(
        ["clears chance", named], lambda: HeldOutScore.on(assess(report.trained)).clears_chance(named)
    )


def _with_its_model(context: Context, options: ExplainOptions) -> ExplainOptions:
    """A model that is asked for is trained, alone or beside those that were named."""
    trained = (*(options.models or DEFAULT_MODELS), *trained_models(context.cohort, options.model_dump()))
    if options.model is None or options.model in trained:
        return options
    return options.model_copy(update={"models": (*options.models, options.model)})


def _model(trained: Trained, options: ExplainOptions) -> str:
    if options.model is None or options.model in trained.labels:
        return options.model or trained.final.chosen
    problem = trained.problem
    learners = (
        find_learner(options.model, task, problem.target.task) for task in (problem.task, problem.target.task)
    )
    if name := next((learner.name for learner in learners if learner.name in trained.labels), None):
        return name
    raise InputError(
        f"{options.model} was not trained. Add it to the models (--models), or explain "
        f"{' or '.join(trained.labels)}."
    )


def _varied(trained: Trained, options: ExplainOptions) -> int:
    variable = trained.problem.sample.cohort.variable(str(options.variable))
    if variable not in trained.problem.variables:
        raise InputError(f"{variable.label} is not among the model's features. Choose one that is.")
    return trained.problem.variables.index(variable)


ANALYSIS = Analysis(
    title="Explanation",
    purpose="Explain a prediction model by SHAP, permutation importance, partial dependence and a nomogram.",
    options=ExplainOptions,
    compute=compute,
    slow=True,
    example="gbsg2",
    example_options={"models": ["cox"], "folds": 3},
)
