"""The options that the drug-response analyses share, and what they can be set to."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from cohortlens.analytics.core.choices import Choices
from cohortlens.analytics.core.options import Control, Options
from cohortlens.data.cohort import Cohort
from cohortlens.data.cohort.drug_screens import columns
from cohortlens.data.cohort.drug_screens.screen import Screen


def responses(cohort: Cohort, _: Mapping[str, Any]) -> dict[str, str]:
    screen = Screen.of(cohort)
    return {
        variable.name: variable.label for role in columns.RESPONSES if (variable := screen.variable(role))
    }


def lines(cohort: Cohort, options: Mapping[str, Any]) -> dict[str, str]:
    return {label: label for label in _among(cohort, "tissue", options.get("tissue")).lines.labels}


def drugs(cohort: Cohort, options: Mapping[str, Any]) -> dict[str, str]:
    return {label: label for label in _among(cohort, "pathway", options.get("pathway")).drugs.labels}


def _among(cohort: Cohort, role: str, chosen: Any) -> Screen:
    screen = Screen.of(cohort)
    if not (chosen and isinstance(chosen, list | tuple) and (variable := screen.variable(role))):
        return screen
    kept = cohort.column(variable.name).cast(str).is_in([str(level) for level in chosen]).fill_null(False)
    return Screen.of(cohort.subset(kept.to_numpy()))


def levels(role: str) -> Choices:
    def choices(cohort: Cohort, _: Mapping[str, Any]) -> dict[str, str]:
        variable = Screen.of(cohort).variable(role)
        return {level: level for level in variable.levels} if variable else {}

    return choices


def features(cohort: Cohort, _: Mapping[str, Any]) -> dict[str, str]:
    return {variable.name: variable.label for variable in Screen.of(cohort).descriptions}


def feature_levels(cohort: Cohort, _: Mapping[str, Any]) -> dict[str, str]:
    screen = Screen.of(cohort)
    of_drugs = (screen.variable("pathway"), screen.variable("target"))
    variables = [v for v in screen.descriptions if 1 < len(v.levels) <= 40 and v not in of_drugs]
    variables.sort(key=lambda variable: variable.block != "mutation")
    return {f"{v.name}={level}": f"{v.label}: {level}" for v in variables for level in reversed(v.levels)}


class DrugOptions(Options):
    response: Annotated[
        str | None,
        Control(
            "Response",
            "What was measured. AUC needs no extrapolation past the top dose.",
            responses,
            "LN_IC50",
        ),
    ] = None
    tissue: Annotated[
        tuple[str, ...],
        Control(
            "Tissue",
            "Keep the lines of these histologies, such as LUAD.",
            levels("tissue"),
            "all",
            narrows=True,
        ),
    ] = ()
    pathway: Annotated[
        tuple[str, ...],
        Control(
            "Pathway",
            "Keep the drugs that act on this pathway.",
            levels("pathway"),
            "all",
            repeated=True,
            narrows=True,
        ),
    ] = ()


class ModelOptions(DrugOptions):
    features: Annotated[
        tuple[str, ...],
        Control("Features", "The features of cell lines and drugs that the model may use.", features, "all"),
    ] = ()
    folds: Annotated[int, Control("Folds", "The number of cross-validation folds."), Field(ge=2, le=10)] = 5
    searches: Annotated[
        int,
        Control("Settings to try", "XGBoost settings drawn at random, inside each fold."),
        Field(ge=1, le=100),
    ] = 6
