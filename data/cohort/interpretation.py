"""From typed clinical columns to their meanings, each step resting on the ones before."""

from collections.abc import Sequence
from contextlib import suppress

from cohortlens.data.checks import times, timing
from cohortlens.data.cohort import outcomes
from cohortlens.data.cohort.endpoints import follow_up
from cohortlens.data.draft import Draft
from cohortlens.data.errors import InputError
from cohortlens.data.findings import Finding
from cohortlens.data.meaning import clinical, concepts, endpoints, identifiers, responses
from cohortlens.data.recipe import Correction, Recipe
from cohortlens.data.variables import Variable


def interpret(draft: Draft, recipe: Recipe, parameters: Sequence[str]) -> None:
    """`parameters` are the endpoints that a specification names."""
    concepts.find_arm(draft)
    clinical.correct(draft, recipe.columns)
    concepts.assign(draft, recipe.columns)
    identifiers.mark(
        draft, [v for v in _unexplained(draft, recipe) if v.role in ("baseline", "after_baseline")]
    )
    for name in recipe.columns.keys() & draft.variables.keys():
        times.convert_sites(draft, name, recipe.columns[name])
    times.join_units(draft)
    draft.plans = endpoints.plans(draft, parameters)
    outcomes.add_endpoints(draft, recipe, last_chance=False)
    outcomes.mark_endpoint_columns(draft)
    _mark_later_columns(draft, recipe)
    concepts.add_stage_group(draft, recipe.columns)
    _class_responses(draft, recipe)


def _unexplained(draft: Draft, recipe: Recipe) -> list[Variable]:
    """The columns that neither the user nor the vocabulary has placed."""
    stated = {name for name, fix in recipe.columns.items() if fix.role}
    stated |= {
        name
        for choice in recipe.endpoints.values()
        for name in (choice.time, choice.start, choice.entry)
        if name
    }
    return [v for v in draft.variables.values() if not v.concept and v.name not in stated]


def _mark_later_columns(draft: Draft, recipe: Recipe) -> None:
    cohort, followed = draft.view(), {}
    for endpoint in sorted(draft.endpoints.values(), key=lambda endpoint: endpoint.name != "OS"):
        with suppress(InputError):
            followed[endpoint.name] = follow_up(cohort, endpoint)
    timing.mark_suspects(draft, [v for v in _unexplained(draft, recipe) if v.role == "baseline"], followed)


def _class_responses(draft: Draft, recipe: Recipe) -> None:
    for variable in [v for v in draft.variables.values() if v.concept == "response" and v.levels]:
        fix = recipe.columns.get(variable.name, Correction())
        if isinstance(found := responses.responders(variable, fix.non_responders), Finding):
            draft.findings.append(found)
        else:
            draft.amend(variable.name, responders=found)
