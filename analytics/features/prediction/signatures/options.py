"""The options that the search and the chosen signature share."""

from typing import Annotated

from pydantic import Field

from cohortlens.analytics.core import choices
from cohortlens.analytics.core.options import Control, EndpointOptions
from cohortlens.analytics.features.prediction.signatures.combinations import FAMILIES, Family, combinations
from cohortlens.analytics.inputs.model_options import feature_choices

Features = Annotated[
    tuple[str, ...],
    Control(
        "Features",
        "Variables, or the words clinical, genes, mutations and expression for all of a kind.",
        feature_choices,
        "expression, or else all",
    ),
]
Exclude = Annotated[
    tuple[str, ...], Control("Exclude", "Variables to keep out of the features.", feature_choices, "none")
]
Allow = Annotated[
    tuple[str, ...],
    Control(
        "Allow",
        "Features that were excluded as data leakage, but are truly known at baseline.",
        choices.variables(),
        "none",
    ),
]


class SearchOptions(EndpointOptions):
    split_by: Annotated[
        str | None,
        Control(
            "Split by",
            "A variable that names cohorts: train on one, and validate on the others.",
            choices.variables("category", baseline=True),
            "folds of one cohort",
        ),
    ] = None
    train: Annotated[
        tuple[str, ...],
        Control("Train on", "The cohorts to train on.", choices.levels_of("split_by"), "the largest"),
    ] = ()
    features: Features = ()
    exclude: Exclude = ()
    allow: Allow = ()
    families: Annotated[
        tuple[Family, ...],
        Control(
            "Families",
            "The methods to combine, for feature selection and for the model.",
            placeholder="all ten",
            names=FAMILIES,
        ),
    ] = ()
    candidates: Annotated[
        int,
        Control(
            "Candidates",
            "Each model starts from this many features, preselected by univariate Cox regression in its "
            "training patients.",
        ),
        Field(ge=2, le=2000),
    ] = 200
    folds: Annotated[
        int,
        Control("Folds", "Cross-validation folds, used when there are fewer than three cohorts."),
        Field(ge=3, le=10),
    ] = 5


class SignatureOptions(SearchOptions):
    combination: Annotated[
        str | None,
        Control(
            "Combination",
            "A row of the search, in place of the best one.",
            lambda *_: {one.name: one.name for one in combinations()},
            "the winner",
        ),
    ] = None
    compare: Annotated[
        tuple[str, ...],
        Control(
            "Compare with",
            "A published signature, as 'NAME: 0.3*GENE1 - 0.2*GENE2' or a list of genes. On the page, "
            "separate several with semicolons.",
            placeholder="NAME: 0.3*GENE1 - 0.2*GENE2",
            repeated=True,
        ),
        Field(max_length=30),
    ] = ()
    clinical: Annotated[
        tuple[str, ...],
        Control(
            "Clinical variables",
            "The clinical variables to which the signature should add prognostic value.",
            choices.variables(baseline=True),
            "age, sex, stage and the like",
        ),
    ] = ()
    times: Annotated[
        tuple[Annotated[float, Field(gt=0)], ...],
        Control("ROC at times", "The times of the ROC curves.", placeholder="round times"),
        Field(max_length=5),
    ] = ()
