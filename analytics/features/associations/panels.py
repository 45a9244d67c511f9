"""Side-by-side panels of patients, and the words that several analyses of association share."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.core.options import Control, EndpointOptions
from cohortlens.analytics.features.associations.pair_tests import NAMES, Used
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.inputs.groups import GroupOptions, split
from cohortlens.analytics.inputs.sample import Sample, SurvivalSample, survival_sample
from cohortlens.analytics.methods.testing.false_discovery import Q_LIMIT
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.data.variables import Endpoint

MOST_PANELS = 4
PanelsOption = Annotated[
    str | None,
    Control(
        "Panels by", "One panel for each level of this variable.", choices.variables("category"), "one panel"
    ),
]
STARS = "Stars mark q: * below 0.05, ** below 0.01, *** below 0.001."


def split_into_panels(cohort: Cohort, by: str | None) -> tuple[Sample, Groups]:
    sample, panels = split(Sample(cohort), GroupOptions(by=(by,) if by else ()))
    if len(panels) > MOST_PANELS:
        raise InputError(
            f"{panels.title} gives {len(panels)} panels, and at most {MOST_PANELS} fit side by side. "
            "Filter to some of its levels."
        )
    return sample, panels


def followed_in(
    context: Context, cohort: Cohort, panels: Groups, endpoint: Endpoint, landmark: float | None
) -> SurvivalSample:
    """The patients with follow-up. Panels select patients as filters do, so the same guard holds."""
    narrowed = replace(context, cohort=cohort, filters=(*context.filters, *filter(None, panels.filters)))
    return survival_sample(narrowed, EndpointOptions(landmark=landmark), endpoint=endpoint)


def picked_from(tests: int, q: float) -> str:
    """The option `picked` of a result that a search suggested."""
    return wording.count(tests, "test") + ("" if np.isnan(q) else f" ({wording.p_phrase(q, 'q')})")


def stars(q: float) -> str:
    return "*" * sum(q < limit for limit in (Q_LIMIT, 0.01, 0.001))


def tests_in_words(used: Iterable[int]) -> str:
    return (
        wording.listing((NAMES[test] for test in sorted(set(used)) if test < Used.CONSTANT), most=20)
        or "none"
    )
