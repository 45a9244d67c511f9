"""The options that say what to predict, from what, and how to train and validate."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from cohortlens.analytics.core import choices
from cohortlens.analytics.core.options import Control, EndpointOptions
from cohortlens.analytics.inputs.predictors import BLOCKS
from cohortlens.analytics.methods.learners import learners_for
from cohortlens.analytics.methods.learners.feature_selection import SelectionStep
from cohortlens.analytics.methods.target import Task
from cohortlens.data.cohort import Cohort

STEP_NAMES = {
    "univariate": "Univariate p-value",
    "multivariable": "Multivariable p-value",
    "lasso": "LASSO",
    "shap": "Top k by SHAP",
}


def model_choices(cohort: Cohort, options: Mapping[str, Any]) -> dict[str, str]:
    outcome = cohort.variables.get(options.get("outcome") or "")
    tasks: tuple[Task, ...] = ("survival", "class") if options.get("horizon") else ("survival",)
    if outcome and outcome.name not in cohort.endpoints:
        tasks = ("number",) if outcome.kind == "number" and not options.get("positive") else ("class",)
    return {
        learner.name: choices.Disabled(learner.unavailable) if learner.unavailable else learner.label
        for learner in learners_for(*tasks)
    }


def feature_choices(cohort: Cohort, options: Mapping[str, Any]) -> dict[str, str]:
    present = {variable.block for variable in cohort.variables.values()}
    blocks = {word: f"All {word}" for word, blocks in BLOCKS.items() if present & set(blocks)}
    blocks |= {"clinical": "All clinical variables"} if "clinical" in blocks else {}
    return blocks | choices.variables(baseline=True)(cohort, options)


class OutcomeOptions(EndpointOptions):
    outcome: Annotated[
        str | None,
        Control(
            "Outcome",
            "A class or a number to predict, in place of the endpoint.",
            choices.variables(),
            "the endpoint",
        ),
    ] = None
    positive: Annotated[
        tuple[str, ...],
        Control(
            "Positive class",
            "The levels of the outcome that count as positive; CR and PR for a response.",
            choices.levels_of("outcome"),
            "automatic",
        ),
    ] = ()
    horizon: Annotated[
        float | None,
        Control(
            "Horizon",
            "Predict whether the event happens by this time, weighting for censoring.",
            placeholder="automatic",
        ),
        Field(gt=0),
    ] = None


class TrainingOptions(OutcomeOptions):
    """Analyses that extend these share one cached fit, whatever their own options are."""

    features: Annotated[
        tuple[str, ...],
        Control(
            "Features",
            "Variables, or the words clinical, genes, mutations and expression for all of a kind.",
            feature_choices,
            "all baseline variables",
        ),
    ] = ()
    models: Annotated[
        tuple[str, ...],
        Control(
            "Models",
            "The models to compare. The best is chosen within each cross-validation fold.",
            model_choices,
            "elastic net, forest, XGBoost",
        ),
    ] = ()
    split_by: Annotated[
        str | None,
        Control(
            "Split by",
            "A variable that names cohorts: train on one, and validate on each of the others.",
            choices.variables("category", baseline=True),
            "no other cohort",
        ),
    ] = None
    train: Annotated[
        tuple[str, ...],
        Control("Train on", "The cohorts to train on.", choices.levels_of("split_by"), "the largest"),
    ] = ()
    exclude: Annotated[
        tuple[str, ...], Control("Exclude", "Variables to keep out of the features.", feature_choices, "none")
    ] = ()
    allow: Annotated[
        tuple[str, ...],
        Control(
            "Allow",
            "Features that were excluded as data leakage, but are truly known when the prediction is made.",
            choices.variables(),
            "none",
        ),
    ] = ()
    baseline: Annotated[
        tuple[str, ...],
        Control(
            "Clinical baseline",
            "The variables of the simple clinical model that the others are compared with.",
            choices.variables(baseline=True),
            "age, sex, stage, ECOG, arm, study",
        ),
    ] = ()
    select: Annotated[
        tuple[SelectionStep, ...],
        Control(
            "Select features by",
            "Steps in this order, inside each fold: Cox models for an endpoint, else logistic or linear.",
            placeholder="no selection",
            names=STEP_NAMES,
        ),
        AfterValidator(lambda steps: tuple(dict.fromkeys(steps))),
    ] = ()
    univariate_p: Annotated[
        float,
        Control("Univariate p below", "The significance level of the univariate step."),
        Field(gt=0, le=1),
    ] = 0.2
    multivariable_p: Annotated[
        float,
        Control("Multivariable p below", "The significance level of the multivariable step."),
        Field(gt=0, le=1),
    ] = 0.05
    top_k: Annotated[int, Control("Top k", "How many columns the SHAP step keeps."), Field(ge=1)] = 10
    validation: Annotated[
        Literal["k-fold", "repeated", "hold-out"],
        Control(
            "Validation",
            "The kind of internal validation.",
            names={"k-fold": "Cross-validation", "repeated": "Repeated", "hold-out": "Hold-out"},
        ),
    ] = "k-fold"
    folds: Annotated[
        int | None,
        Control("Folds", "10, or 5 from 2,000 events and 3 from 15,000.", placeholder="automatic"),
        Field(ge=2, le=20),
    ] = None
    repeats: Annotated[int, Control("Repeats", "For repeated validation."), Field(ge=2, le=20)] = 5
    test_share: Annotated[
        float, Control("Held-out share", "For hold-out validation."), Field(ge=0.1, le=0.5)
    ] = 0.3
    gamma: Annotated[
        float, Control("LS-SVM γ", "Larger values fit the training data more closely."), Field(gt=0, le=1e6)
    ] = 5.0
    sigma2: Annotated[float, Control("LS-SVM σ²", "The kernel's squared width, per column."), Field(gt=0)] = (
        2.0
    )
    hidden_units: Annotated[
        int, Control("Hidden units", "The size of the neural network's hidden layer."), Field(ge=1, le=500)
    ] = 20
    trees: Annotated[int, Control("Trees", "In a forest."), Field(ge=10, le=5000)] = 300
    neighbors: Annotated[int, Control("Neighbors", "The k of k-nearest neighbors."), Field(ge=1)] = 15
