"""What to explain, besides the options that say what was trained."""

from collections.abc import Mapping
from typing import Annotated, Any

from cohortlens.analytics.core import choices
from cohortlens.analytics.core.options import Control
from cohortlens.analytics.features.prediction.training import DEFAULT_MODELS
from cohortlens.analytics.inputs.model_options import TrainingOptions, model_choices
from cohortlens.analytics.methods.learners import all_learners
from cohortlens.data.cohort import Cohort


def trained_models(cohort: Cohort, options: Mapping[str, Any]) -> dict[str, str]:
    offered = model_choices(cohort, options)
    wanted = {*(options.get("models") or DEFAULT_MODELS)}
    return {name: label for name, label in offered.items() if wanted & {name, *all_learners()[name].aliases}}


class ExplainOptions(TrainingOptions):
    model: Annotated[
        str | None,
        Control("Model", "Which of the trained models to explain.", trained_models, "the chosen one"),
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
