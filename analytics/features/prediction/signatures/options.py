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
        "Allow", "Features that look like leaks, but are truly known beforehand.", choices.variables(), "none"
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
            "Families", "The kinds of selector and learner to combine.", placeholder="all ten", names=FAMILIES
        ),
    ] = ()
    candidates: Annotated[
        int,
        Control(
            "Candidates", "Each fit starts from so many features, by univariate Cox on its training patients."
        ),
        Field(ge=2, le=2000),
    ] = 200
    folds: Annotated[
        int,
        Control("Folds", "They stand in for cohorts where there are fewer than three."),
        Field(ge=3, le=10),
    ] = 5


class SignatureOptions(SearchOptions):
    combination: Annotated[
        str | None,
        Control(
            "Combination",
            "A row of the search, in place of its winner.",
            lambda *_: {one.name: one.name for one in combinations()},
            "the winner",
        ),
    ] = None
    compare: Annotated[
        tuple[str, ...],
        Control(
            "Compare with",
            "A published signature, as 'NAME: 0.3*GENE1 - 0.2*GENE2' or a list of genes. On the page, part "
            "several with semicolons.",
            placeholder="NAME: 0.3*GENE1 - 0.2*GENE2",
            repeated=True,
        ),
        Field(max_length=30),
    ] = ()
    clinical: Annotated[
        tuple[str, ...],
        Control(
            "Clinical variables",
            "What the signature has to add to.",
            choices.variables(baseline=True),
            "age, sex, stage and the like",
        ),
    ] = ()
    times: Annotated[
        tuple[Annotated[float, Field(gt=0)], ...],
        Control("ROC at times", "The times of the ROC curves.", placeholder="round times"),
        Field(max_length=5),
    ] = ()
