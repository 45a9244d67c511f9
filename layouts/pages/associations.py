"""The Associations page: what goes with what, and what goes with outcome."""

import re

from cohortlens.analytics.features.associations import variable_selection
from cohortlens.analytics.inputs.default_variables import usual_marker
from cohortlens.analytics.inputs.groups import MAX_GROUPS
from cohortlens.analytics.inputs.pooled_studies import study_variable
from cohortlens.data.cohort import Cohort
from cohortlens.layouts.page import Card, Page, Values

_HISTOLOGY = re.compile(r"cancer type|histology$|^hist$", re.IGNORECASE)


def _matrix_presets(cohort: Cohort) -> dict[str, Values]:
    relapse = [name for name in ("RFS", "DFS", "PFS") if name in cohort.endpoints][:1]
    return _lung_presets(cohort, relapse + ["OS"] * ("OS" in cohort.endpoints))


def _factor_presets(cohort: Cohort) -> dict[str, Values]:
    recurrence = [name for name in ("RFS", "DFS") if name in cohort.endpoints][:1]
    outcomes = ["OS"] * ("OS" in cohort.endpoints) + recurrence
    chosen = {"outcomes": outcomes} if outcomes else _opening_outcome(cohort)
    return {name: values | chosen for name, values in _lung_presets(cohort, []).items()}


def _lung_presets(cohort: Cohort, endpoints: list[str]) -> dict[str, Values]:
    """For all patients, and by histology where the cohort has two."""
    if not (sets := variable_selection.lung_sets(cohort)):
        return {}
    variables = [*variable_selection.usual_clinical(cohort, at_least=0, later=True), *sets, *endpoints]
    presets: dict[str, Values] = {"Lung genes": {"variables": variables}}
    kinds = [v for v in cohort.variables.values() if len(v.levels) == 2 and _HISTOLOGY.search(v.label)]
    if by := min(kinds, key=lambda v: len("".join(v.levels)), default=None):
        presets[f"Lung genes: {' and '.join(by.levels)}"] = {"variables": variables, "by": by.name}
    return presets


def _opening_pair(cohort: Cohort) -> Values:
    return {"variables": variable_selection.usual_variables(cohort)[:2]}


def _opening_outcome(cohort: Cohort) -> Values:
    if cohort.endpoints:
        return {}
    binary = [v for v in cohort.variables.values() if len(v.levels) == 2]
    outcome = cohort.concept("response") or min(binary[::-1], key=lambda v: v.known_at_baseline, default=None)
    return {"outcomes": [outcome.name]} if outcome else {}


def _opening_table(cohort: Cohort) -> Values:
    """The arm, or else the study of stacked cohorts."""
    grouping = cohort.treatment or study_variable(cohort)
    return {"by": [grouping.name]} if grouping and 1 < len(grouping.levels) <= MAX_GROUPS else {}


def _opening_screen(cohort: Cohort) -> Values:
    return {} if cohort.endpoints else {"by": _opening_outcome(cohort).get("outcomes", [None])[0]}


def _opening_tracks(cohort: Cohort) -> Values:
    usual = variable_selection.usual_clinical(cohort)
    return {"tracks": [name for name in usual if 2 <= len(cohort.variables[name].levels) <= 5][:3]}


PAGE = Page(
    title="Associations",
    order=20,
    tabs=(
        Card(
            "associations",
            "Matrix",
            main=("variables", "by", "measure"),
            presets=_matrix_presets,
        ),
        Card("pair", "One pair", main=("variables", "test"), opening=_opening_pair),
        Card(
            "factors",
            "Significant factors",
            main=("outcomes", "variables", "by"),
            opening=_opening_outcome,
            presets=_factor_presets,
        ),
        Card("table-one", "Table 1", main=("by", "variables"), opening=_opening_table),
        Card(
            "oncoprint",
            "Oncoprint",
            main=("genes", "tracks", "by"),
            opening=_opening_tracks,
            presets=lambda cohort: (
                {"Lung genes": {"genes": ["lung-genes"]}} if variable_selection.lung_sets(cohort) else {}
            ),
        ),
        Card("screen", "Screen", main=("variables", "adjust", "by"), opening=_opening_screen),
        Card(
            "cutpoint",
            "Best cut",
            main=("marker", "smallest_group"),
            opening=lambda cohort: {"marker": usual_marker(cohort)},
        ),
    ),
)
