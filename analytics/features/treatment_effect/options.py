"""The options that say which arms to compare, on what outcome, and by which method."""

from typing import Annotated, Literal

from pydantic import Field

from cohortlens.analytics.core import choices
from cohortlens.analytics.core.options import Control
from cohortlens.analytics.inputs.arms import ArmOptions
from cohortlens.analytics.inputs.model_options import OutcomeOptions, feature_choices


class DesignOptions(ArmOptions):
    design: Annotated[
        Literal["auto", "randomized", "observational"],
        Control(
            "Design",
            "Unless you choose randomized, each patient's probability of treatment (propensity score) is "
            "estimated.",
            names={"auto": "Check the balance", "randomized": "Randomized", "observational": "Observational"},
        ),
    ] = "auto"


class ComparisonOptions(OutcomeOptions, DesignOptions):
    """Analyses that extend these share one cached fit."""

    outcome: Annotated[
        str | None,
        Control(
            "Outcome",
            "A yes-or-no outcome, in place of the endpoint.",
            choices.variables("category"),
            "the endpoint",
        ),
    ] = None
    horizon: Annotated[
        float | None,
        Control("Horizon", "The time up to which the arms are compared.", placeholder="automatic"),
        Field(gt=0),
    ] = None
    scale: Annotated[
        Literal["rmst", "survival", "mortality"],
        Control(
            "Scale",
            "How an endpoint's effect is measured. Predicted mortality is the split model's own scale.",
            names={
                "rmst": "Restricted mean survival",
                "survival": "Survival probability",
                "mortality": "Predicted mortality",
            },
        ),
    ] = "rmst"
    method: Annotated[
        Literal["doubly-robust", "split"],
        Control(
            "Method",
            "The default shrinks toward the average effect. The split model is a forest in each arm.",
            names={"doubly-robust": "Doubly robust", "split": "Split model"},
        ),
    ] = "doubly-robust"
    features: Annotated[
        tuple[str, ...],
        Control(
            "Baseline variables",
            "The variables that effects may depend on, and that the arms are balanced for.",
            feature_choices,
            "all",
        ),
    ] = ()
    exclude: Annotated[
        tuple[str, ...], Control("Exclude", "Baseline variables to leave out.", feature_choices, "none")
    ] = ()
