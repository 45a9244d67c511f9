"""Times to events: each patient's follow-up, and endpoints that an analysis makes from two columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortlens.data.checks import statuses, times
from cohortlens.data.cohort import Cohort
from cohortlens.data.draft import Draft
from cohortlens.data.errors import InputError
from cohortlens.data.findings import Finding, Question
from cohortlens.data.phrases import listing
from cohortlens.data.recipe import EndpointChoice
from cohortlens.data.values import cells
from cohortlens.data.values.missing import PERHAPS_UNKNOWN
from cohortlens.data.values.units import unit_in_name
from cohortlens.data.variables import CLINICAL_BLOCKS, Endpoint

# R's survival package takes times this near, in proportion to their mean, as tied.
_TIED = 1.5e-8


def make_endpoint(
    cohort: Cohort, time: str, event: str, event_values: Sequence[object] = (), entry: str | None = None
) -> Endpoint:
    """An endpoint from two columns. Without `event_values`, the coding must be plain from the data."""
    duration, status = cohort.variable(time), cohort.variable(event)
    if duration.name == status.name:
        raise InputError(f"{status.name} cannot be both the time and the event. Choose two columns.")
    pair = duration.name, status.name
    known = next((e for e in cohort.endpoints.values() if (e.time, e.event) == pair), None)
    unit = unit_in_name(duration.unit) or unit_in_name(duration.name)
    endpoint = known or Endpoint(duration.name, "Survival", *pair, (), unit)
    endpoint = replace(endpoint, entry=cohort.variable(entry).name) if entry else endpoint
    if endpoint.event_values and not event_values:
        return endpoint
    draft = _clinical(cohort, *pair)
    chosen = EndpointChoice(event=status.name)
    if event_values:
        written = cells.text(draft.columns[status.name])
        events = match_event_values(written, event_values)
        others = [
            x
            for x in written.drop_nulls().unique()
            if x not in events and (x.casefold() not in PERHAPS_UNKNOWN or written.n_unique() == 2)
        ]
        chosen = EndpointChoice(event_values=events, censored_values=tuple(others))
    coding, findings = statuses.classed(draft, statuses.Status(endpoint.name, *pair[::-1], chosen))
    questions = [finding for finding in findings if finding.is_open and not event_values]
    if questions:
        raise Question(questions[0] if known else _with_columns(questions[0], endpoint))
    check_time_of_censored(
        duration.name, draft.columns[duration.name], statuses.happened(draft.columns[status.name], coding)
    )
    return replace(
        endpoint,
        event_values=coding.events or chosen.event_values or ("(none)",),
        censored_values=coding.censored,
    )


def follow_up(cohort: Cohort, endpoint: Endpoint) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each patient's time, and 1 for an event or 0 for censoring. Both are NaN where they are missing."""
    cohort.require([endpoint.time])
    if not endpoint.event_values:
        if question := next((q for q in cohort.questions if q.endpoint == endpoint.name), None):
            raise Question(question)
        endpoint = make_endpoint(cohort, endpoint.time, endpoint.event)
    time, status = cohort.variable(endpoint.time), cohort.variable(endpoint.event)
    if time.kind == "date":
        raise InputError(
            f"{time.name} holds dates. Give the endpoint its start date on the Data page or in a recipe."
        )
    if status.kind == "category":
        levels, codes = status.levels, cohort.codes(status.name)
    else:
        written = cells.text(cohort.column(status.name))
        levels = tuple(written.drop_nulls().unique())
        codes = written.cast(pl.Enum(levels)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return _with_ties(cohort.numbers(time.name)), np.array([_meaning(x, endpoint) for x in (*levels, "")])[
        codes
    ]


def likely_entry(cohort: Cohort, endpoint: Endpoint) -> Finding | None:
    """For an endpoint that was not reviewed."""
    return times.likely_entry(_clinical(cohort, endpoint.time), endpoint.name, endpoint.time)


def event_counts(cohort: Cohort, endpoint: Endpoint) -> str:
    """Such as "569 events, 281 censored"."""
    time, event = follow_up(cohort, endpoint)
    events, censored = int(np.sum(event == 1)), int(np.sum(event == 0))
    counts = f"{events:,} event{'' if events == 1 else 's'}, {censored:,} censored"
    incomplete = int(np.sum(np.isnan(time) | np.isnan(event)))
    return f"{counts}; time or status is missing for {incomplete:,}" if incomplete else counts


def match_event_values(written: pl.Series, wanted: Sequence[object]) -> tuple[str, ...]:
    """The user's event values as the column spells them."""
    present = written.drop_nulls().unique().to_list()
    matched: list[str] = []
    for value in wanted:
        matches, typed = statuses.matching(value, present), str(value).strip().removesuffix(".0")
        if not matches and not {typed, *present} <= {"0", "1"}:
            counts = written.drop_nulls().rename("status").value_counts().sort("status").rows()
            tally = listing(f"{status} (n = {count:,})" for status, count in counts)
            raise InputError(f"{written.name} never holds “{value}”. Its values are {tally}.")
        matched += matches or [typed]
    return tuple(sorted(set(matched)))


def check_time_of_censored(name: str, time: pl.Series, happened: pl.Series) -> None:
    censored = time.filter(~happened)
    if len(censored) >= 3 and censored.count() <= 0.1 * len(censored) and time.filter(happened).count():
        raise InputError(
            f"{name} is empty for patients without an event, so only events would be left. Give the endpoint "
            "a column of last contact, in the review or with `last_seen` in a recipe."
        )


def _meaning(status: str, endpoint: Endpoint) -> float:
    if status in endpoint.event_values:
        return 1.0
    if endpoint.censored_values:
        return 0.0 if status in endpoint.censored_values else np.nan
    return np.nan if not status or status.casefold() in PERHAPS_UNKNOWN else 0.0


def _with_ties(time: NDArray[np.float64]) -> NDArray[np.float64]:
    """Times that differ only by rounding error become the least of them."""
    ordered = np.sort(time)
    distinct = ordered[:-1][ordered[1:] > ordered[:-1]]
    if not len(distinct):
        return time
    distinct = np.append(distinct, np.nanmax(ordered))
    is_near = np.diff(distinct, prepend=-np.inf) <= _TIED * np.abs(distinct).mean()
    if not is_near.any():
        return time
    least = np.maximum.accumulate(np.where(is_near, -np.inf, distinct))
    return pl.Series(time).replace(distinct[is_near], least[is_near]).to_numpy()


def _clinical(cohort: Cohort, *others: str) -> Draft:
    whole = cohort.whole()
    variables = {
        v.name: v for v in whole.variables.values() if v.block in CLINICAL_BLOCKS or v.name in others
    }
    return Draft(whole.ids, {name: whole.column(name) for name in variables}, variables)


def _with_columns(question: Finding, endpoint: Endpoint) -> Finding:
    """A recipe must also name the columns of an endpoint that was not found."""
    columns = {"time": endpoint.time, "event": endpoint.event}
    choices = (
        replace(c, recipe={"endpoints": {endpoint.name: columns | c.recipe["endpoints"][endpoint.name]}})
        for c in question.choices
    )
    return replace(question, choices=tuple(choices))
