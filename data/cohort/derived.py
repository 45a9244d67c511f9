"""Variables and endpoints that a recipe computes from others."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from cohortlens.data import recipe as steps
from cohortlens.data.cohort import Cohort, outcomes
from cohortlens.data.cohort.endpoints import follow_up
from cohortlens.data.cohort.genomics.alterations import three_states
from cohortlens.data.draft import Draft
from cohortlens.data.errors import InputError
from cohortlens.data.findings import Choice, Finding, Question
from cohortlens.data.phrases import listing
from cohortlens.data.values.levels import find
from cohortlens.data.values.units import DAYS_IN
from cohortlens.data.variables import MUTATED, NO_VARIANT, Endpoint, Role, Variable

Made = tuple[Variable, pl.Series]
_STATES = (NO_VARIANT, MUTATED)


def add_all(draft: Draft, recipe: steps.Recipe) -> None:
    """Add each variable in turn, so that one can build on another."""
    for step in recipe.derived:
        if isinstance(step, steps.FirstEvent):
            continue
        existing = draft.variables.get(step.name)
        if step.name == draft.ids.name or (existing and existing.block != "variant"):
            raise InputError(
                f"A column is already named {step.name}. Give the derived variable another name."
            )
        cohort = draft.view()
        named = [getattr(step, key) for key in ("of", "start", "end", "gene") if hasattr(step, key)]
        sources = [cohort.variable(name) for name in (*named, *getattr(step, "genes", ()))]
        question = _new_levels(sources[0], step) if isinstance(step, steps.Merge) else None
        if question or any(source.name in draft.awaits for source in sources):
            draft.findings += filter(None, [question])
            draft.awaits[step.name] = "category" if step.make in ("bins", "merge") else "number"
            variable, values = Variable(step.name, step.name, "text"), draft.ids.clear(len(draft.ids))
        else:
            variable, values = _MAKERS[step.make](cohort, step)
        role, columns = (
            _role(cohort, recipe, *sources),
            tuple(source.name for source in sources) or variable.sources,
        )
        draft.add(replace(variable, role=role, sources=columns, concept="", responders=()), values)


def add_endpoints(draft: Draft, recipe: steps.Recipe) -> None:
    for step in recipe.derived:
        if isinstance(step, steps.FirstEvent):
            _first_event(draft, step)


def _role(cohort: Cohort, recipe: steps.Recipe, *sources: Variable) -> Role:
    """What is computed from an outcome is an outcome, and what is computed from an identifier is none."""
    endpoints: tuple[Endpoint | steps.EndpointChoice, ...] = (
        *cohort.endpoints.values(),
        *recipe.endpoints.values(),
    )
    outcome_columns = {name for endpoint in endpoints for name in (endpoint.time, endpoint.event)}
    for source in sources:
        stated = recipe.columns[source.name].role if source.name in recipe.columns else None
        if source.name in outcome_columns or (stated or source.role) in ("after_baseline", "endpoint"):
            return "after_baseline"
    return "baseline"


def _bins(cohort: Cohort, step: steps.Bins) -> Made:
    source, values = cohort.variable(step.of), cohort.numbers(step.of)
    cuts = sorted(set(step.cuts))
    marks = [f"{cut:.12g}" for cut in cuts]
    levels = (f"<{marks[0]}", *(f"{low} to <{high}" for low, high in pairwise(marks)), f"≥{marks[-1]}")
    column = pl.Series(levels, dtype=pl.Enum(levels)).gather(np.searchsorted(cuts, values, side="right"))
    note = f"{step.name} is {source.name} cut at {', '.join(marks)}."
    variable = Variable(step.name, step.name, "category", levels=levels, ordered=True, note=note)
    return variable, column.set(pl.Series(np.isnan(values)), None)


def _merge(cohort: Cohort, step: steps.Merge) -> Made:
    source = cohort.variable(step.of)
    if source.kind != "category":
        raise InputError(f"{source.name} is not a category, so it has no levels to merge.")
    merged = {find(x, source.levels) or x: group for group, members in step.groups.items() for x in members}
    if len(merged) < sum(map(len, step.groups.values())):
        raise InputError(f"{step.name} puts a level of {source.name} in two groups. Keep it in one.")
    absent = [level for level in merged if level not in source.levels]
    if len(absent) == len(merged):
        raise InputError(f"{source.name} has no level {listing(absent)}. It has {listing(source.levels)}.")
    levels = tuple(dict.fromkeys(merged.get(level, level) for level in source.levels))
    rule = "; ".join(f"{group} is {' or '.join(members)}" for group, members in step.groups.items())
    note = f"{step.name} merges levels of {source.name}: {rule}." + (
        f" No patient has {listing(absent)}." if absent else ""
    )
    variable = replace(source, name=step.name, label=step.name, levels=levels, note=note)
    return variable, cohort.column(step.of).cast(pl.String).replace(merged).cast(pl.Enum(levels))


def _new_levels(source: Variable, step: steps.Merge) -> Finding | None:
    listed = [*(step.apart or ()), *(level for members in step.groups.values() for level in members)]
    known = {find(level, source.levels) for level in listed}
    new = next((level for level in source.levels if level not in known), None)
    if step.apart is None or new is None:
        return None
    written = step.model_dump(mode="json")
    answers = {
        f"In {g}": {"groups": written["groups"] | {g: [*members, new]}} for g, members in step.groups.items()
    }
    answers["On its own"] = {"apart": [*step.apart, new]}
    choices = tuple(Choice(label, {"derived": [written | answer]}) for label, answer in answers.items())
    text = f"{source.name} has the new value “{new}”. Where does it go in {step.name}?"
    return Finding("levels", text, (step.name,), choices=choices, is_open=True)


def _log(cohort: Cohort, step: steps.Log) -> Made:
    source, values = cohort.variable(step.of), cohort.numbers(step.of) + step.offset
    if count := int(np.sum(values <= 0)):
        raise InputError(
            f"{source.name} is zero or less for {count:,} patients, and has no logarithm there. "
            "Add an offset, such as 1."
        )
    argument = f"{source.name} + {step.offset:g}" if step.offset else source.name
    note = f"{step.name} is {'ln' if step.base == 'e' else f'log{step.base}'}({argument})."
    logs = np.log(values) / (1 if step.base == "e" else math.log(int(step.base)))
    return Variable(step.name, step.name, "number", note=note), pl.Series(logs, nan_to_null=True)


def _mutation_count(cohort: Cohort, step: steps.MutationCount) -> Made:
    genes = [v.name for v in cohort.variables.values() if v.block == "mutation"]
    if not genes or "alterations" not in cohort.records:
        raise InputError("A mutation count needs variant calls. Add a MAF or another variant table.")
    calls = cohort.records["alterations"].filter(pl.col("kind") == "mutation")
    # A variant that two of a patient's samples share counts once.
    calls = calls.filter(
        pl.col("change").is_null() | pl.struct("patient", "gene", "change").is_first_distinct()
    )
    counts = cohort.ids.replace_strict(
        dict(calls["patient"].value_counts().rows()), default=0, return_dtype=pl.Float64
    )
    profiled = cohort.table(genes).select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    note = f"{step.name} counts each profiled patient's calls. It is not adjusted for the size of the panel."
    # One gene stands for all, so that a question about who was tested holds up the count too.
    variable = Variable(step.name, step.name, "number", note=note, sources=(genes[0],))
    return variable, counts.set(~profiled, None)


def _gene_set(cohort: Cohort, step: steps.GeneSet) -> Made:
    members = [cohort.variable(gene) for gene in step.genes]
    if other := next(
        (v for v in members if v.block not in ("mutation", "copy_number", "fusion", "variant")), None
    ):
        raise InputError(f"{other.name} is not a gene alteration, so it cannot be in a gene set.")
    codes = np.array([cohort.codes(member.name) for member in members])
    altered = (codes == 1).any(axis=0)
    note = (
        f"{step.name} is mutated where any of {listing(m.name for m in members)} is altered, "
        "and not profiled where none is and some were not tested."
    )
    variable = Variable(step.name, step.name, "category", block="variant", levels=_STATES, note=note)
    return variable, three_states(altered, altered | (codes >= 0).all(axis=0), _STATES)


def _change(cohort: Cohort, step: steps.GeneChange) -> Made:
    gene = cohort.variable(step.gene)
    calls = cohort.records.get("alterations")
    if (
        gene.block != "mutation"
        or calls is None
        or not (calls := calls.filter(pl.col("gene") == gene.name))["change"].count()
    ):
        raise InputError(f"The sources give no protein changes for {gene.name}.")
    wanted = [change.removeprefix("p.").upper() for change in step.changes]
    # A position alone, such as G12, stands for every change there.
    written = pl.col("change").str.to_uppercase()
    carriers = calls.filter(written.is_in(wanted) | written.str.extract(r"^([A-Z]\d+)").is_in(wanted))[
        "patient"
    ]
    note = f"{step.name} is mutated where {gene.name} has {' or '.join(step.changes)}."
    variable = Variable(step.name, step.name, "category", block="variant", levels=_STATES, note=note)
    return variable, three_states(
        cohort.ids.is_in(carriers.implode()).to_numpy(), cohort.codes(gene.name) >= 0, _STATES
    )


def _time_between(cohort: Cohort, step: steps.TimeBetween) -> Made:
    start, end = cohort.variable(step.start), cohort.variable(step.end)
    if other := next((v for v in (start, end) if v.kind != "date"), None):
        raise InputError(other.note or f"{other.name} does not hold dates.")
    days = (cohort.column(end.name) - cohort.column(start.name)).dt.total_days()
    note = f"{step.name} is the time from {start.name} to {end.name}."
    variable = Variable(step.name, step.name, "number", unit=step.unit, note=note)
    return variable, days / DAYS_IN[step.unit]


def _first_event(draft: Draft, step: steps.FirstEvent) -> None:
    """The earlier event. A patient with neither is censored when the shorter follow-up ends."""
    cohort = draft.view()
    if step.name in draft.endpoints:
        raise InputError(f"An endpoint is already named {step.name}. Give the derived one another name.")
    first, second = (cohort.endpoint(name) for name in step.endpoints)
    if first.unit != second.unit and not (first.unit and second.unit):
        raise InputError(
            f"Give both {first.name} and {second.name} a unit, so that their times can be compared."
        )
    sources = [column for endpoint in (first, second) for column in (endpoint.time, endpoint.event)]
    try:
        times, events = np.array([follow_up(cohort, first), follow_up(cohort, second)]).transpose(1, 0, 2)
    except Question as asked:
        blank = draft.ids.clear(len(draft.ids))
        outcomes.add_made_endpoint(
            draft,
            step.name,
            blank.cast(pl.Float64),
            pl.Series([None] * len(blank), dtype=pl.Boolean),
            first.unit,
            "",
            sources,
        )
        draft.endpoints[step.name] = replace(draft.endpoints[step.name], event_values=())
        draft.findings.append(replace(asked.finding, endpoint=step.name))
        return
    if first.unit != second.unit:
        times[1] *= DAYS_IN[second.unit] / DAYS_IN[first.unit]
    happened = (events == 1).any(axis=0)
    time = np.where(happened, np.where(events == 1, times, np.inf).min(axis=0), times.min(axis=0))
    unknown = pl.Series(np.isnan(times + events).any(axis=0))
    rule = f"To the first event of {first.name} or {second.name}, or else to the end of the shorter follow-up"
    duration, status = (pl.Series(values).set(unknown, None) for values in (time, happened))
    outcomes.add_made_endpoint(draft, step.name, duration, status, first.unit, rule, sources)


_MAKERS: dict[str, Callable[[Cohort, Any], Made]] = {
    "bins": _bins,
    "merge": _merge,
    "log": _log,
    "mutation_count": _mutation_count,
    "gene_set": _gene_set,
    "change": _change,
    "time_between": _time_between,
}
