"""Which cause ended each patient's follow-up: from a column of causes, or from two endpoints."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.core.options import Control, EndpointOptions
from cohortlens.analytics.inputs.sample import SurvivalSample, survival_sample
from cohortlens.analytics.methods.arrays import Ints
from cohortlens.data.cohort import Cohort, endpoints
from cohortlens.data.errors import InputError, NotEstimable
from cohortlens.data.values import cells
from cohortlens.data.values.missing import PERHAPS_UNKNOWN
from cohortlens.data.values.units import DAYS_IN
from cohortlens.data.variables import Endpoint

MAX_CAUSES = 8
NOBODY = "nobody"
_UNKNOWN_CAUSE = "Unknown cause"
_CENSORED = re.compile(
    r"0(\s*:.*)?|cens(or(ed|ing)?)?|alive|living|none|no event|event.free|lost( to follow.?up)?|ltfu",
    re.IGNORECASE,
)
_SPEAKS_OF_CAUSES = re.compile(r"cause|event|status|outcome|fail", re.IGNORECASE)
# An endpoint such as disease-specific survival is itself a kind of death.
_NEARLY_ALL = 0.95


def _status_columns(cohort: Cohort, _: object) -> dict[str, str]:
    return {
        v.name: v.label
        for v in cohort.variables.values()
        if v.block == "clinical"
        and (
            _SPEAKS_OF_CAUSES.search(v.name)
            or (len(v.levels) > 2 and any(map(_CENSORED.fullmatch, v.levels)))
        )
    }


def _status_values(cohort: Cohort, options: Mapping[str, Any]) -> dict[str, str]:
    column = options.get("event")
    values = _values(cohort, column)[: 2 * MAX_CAUSES] if column in cohort.variables else []
    return {value: value for value in [*values, NOBODY]}


class CauseOptions(EndpointOptions):
    event: Annotated[
        str | None,
        Control(
            "Column of causes",
            "A column with 0 for censored and a code or name for each cause.",
            _status_columns,
            "from the endpoints",
        ),
    ] = None
    censored: Annotated[
        tuple[str, ...],
        Control(
            "Censored is",
            "Its values that mean no event.",
            _status_values,
            "0, censored or alive",
        ),
    ] = ()
    competing: Annotated[
        str | None,
        Control(
            "Competing endpoint",
            "Without a column of causes: the endpoint whose event competes with the chosen one.",
            choices.all_endpoints,
            "overall survival",
        ),
    ] = None


@dataclass(frozen=True)
class Causes:
    """`codes` covers the whole cohort: 0 for censoring, and then 1, 2, … for `labels`."""

    labels: tuple[str, ...]
    codes: Ints
    # Other names by which each cause can be asked for.
    values: tuple[str, ...] = ()

    def of(self, sample: SurvivalSample) -> Ints:
        return self.codes[sample.cohort.positions]

    def find(self, name: str) -> int:
        numbers = [str(code + 1) for code in range(len(self.labels))]
        for names in (self.labels, self.values or numbers):
            folded = [known.casefold() for known in names]
            if name.strip().casefold() in folded:
                return folded.index(name.strip().casefold()) + 1
        raise InputError(f"No cause is named '{name}'. The causes are {wording.listing(self.labels)}.")


# The endpoint that gives the time, the causes, and how they were told apart.
Found = tuple[Endpoint, Causes, str]


def competing_sample(
    context: Context, options: CauseOptions, uses: list[str]
) -> tuple[SurvivalSample, Causes]:
    """The sample's `event` is true for any cause."""
    endpoint, causes, note = find_causes(context.cohort.whole(), options)
    sample = survival_sample(context, options, uses, endpoint)
    sample = sample.keep(causes.of(sample) >= 0, "cause unknown")
    return replace(sample, event=causes.of(sample) > 0).noting(note), causes


def find_causes(cohort: Cohort, options: CauseOptions) -> Found:
    if options.event_value:
        raise InputError("Every value but the censored ones is a cause here. Use --censored and --cause.")
    if options.time and not options.event:
        raise InputError("Give --event with --time: a column with 0 for censored and a code for each cause.")
    if options.time and options.event:
        return _from_column(cohort, options.time, options.event, options.censored)
    if not cohort.endpoints:
        raise InputError("This cohort has no time-to-event endpoint. Add one (or give --time and --event).")
    endpoint = cohort.endpoint(options.endpoint or next(iter(cohort.endpoints)))
    if options.event or (not options.competing and len(_values(cohort, endpoint.event)) > 2):
        return _from_column(cohort, endpoint.time, options.event or endpoint.event, options.censored)
    death = cohort.endpoint(options.competing) if options.competing else cohort.endpoints.get("OS")
    others = [other for other in cohort.endpoints.values() if other != death]
    if death is None or not others:
        raise NotEstimable(
            "Competing risks need a column with 0 for censored and a code or name for each cause (--event), "
            "or two endpoints, such as PFS and OS (--competing). The example simulated-nsclc has those."
        )
    others.sort(key=lambda other: (other != endpoint, "specific" in other.label.casefold()))
    return _from_endpoints(cohort, others[0], death)


def _values(cohort: Cohort, column: Any) -> list[str]:
    variable = cohort.variable(column)
    values = variable.levels or cells.text(cohort.column(column).drop_nulls().unique().sort())
    return [value for value in values if value.casefold() not in PERHAPS_UNKNOWN]


def _from_column(cohort: Cohort, time: str, column: str, censored: tuple[str, ...]) -> Found:
    statuses, values = cells.text(cohort.column(column)), _values(cohort, column)
    if "cnsr" in statuses.name.casefold():
        raise NotEstimable(
            f"{statuses.name} gives reasons for censoring. Choose a column of causes (--event)."
        )
    if len(values) > MAX_CAUSES + max(2, len(censored)):
        raise InputError(
            f"{statuses.name} has {len(values):,} values, and at most {MAX_CAUSES} causes can be compared. "
            "Merge the rarer ones in the review step."
        )
    if not censored:
        censored = tuple(filter(_CENSORED.fullmatch, values))
        if not censored:
            return _causes_of_events(cohort, time, statuses, values)
    elif censored == (NOBODY,):
        censored = ()
    else:
        censored = endpoints.match_event_values(statuses, censored)
    causes = _coded(statuses, [value for value in values if value not in censored], censored)
    note = f"In {statuses.name}, {wording.listing(censored)} is read as censored." if censored else ""
    return endpoints.make_endpoint(cohort, time, column, causes.values), causes, note


def _causes_of_events(cohort: Cohort, time: str, statuses: pl.Series, values: list[str]) -> Found:
    """A column such as the cause of death, which is blank for exactly those whom an endpoint censors."""
    for endpoint in cohort.endpoints.values():
        if endpoint.time == cohort.variable(time).name and endpoint.event_values:
            event = endpoints.follow_up(cohort, endpoint)[1]
            blank = ~statuses.is_in(values).fill_null(False).to_numpy()
            if (event == 0).any() and blank[event == 0].all():
                filled = statuses.set(pl.Series(blank), None).set(
                    pl.Series(blank & (event == 1)), _UNKNOWN_CAUSE
                )
                causes = _coded(filled, values + [_UNKNOWN_CAUSE] * bool(blank[event == 1].any()), ())
                note = f"{statuses.name} gives the cause of each {endpoint.name} event."
                return endpoint, replace(causes, codes=np.where(event == 0, 0, causes.codes)), note
    raise InputError(
        f"Which value of {statuses.name} means censored? It holds {wording.listing(values, 12)}. "
        f"Give it with --censored, or --censored {NOBODY} if every patient had an event."
    )


def _coded(statuses: pl.Series, found: list[str], censored: tuple[str, ...]) -> Causes:
    if len(found) < 2:
        raise NotEstimable(
            f"{statuses.name} holds {wording.count(len(found), 'cause')}, so nothing competes. Use survival "
            "instead."
        )
    meanings = dict.fromkeys(censored, 0) | {value: code + 1 for code, value in enumerate(found)}
    codes = statuses.replace_strict(meanings, default=-1, return_dtype=pl.Int64).fill_null(-1).to_numpy()
    return Causes(
        tuple(f"Cause {value}" if value.isdigit() else value for value in found), codes, tuple(found)
    )


def _from_endpoints(cohort: Cohort, first: Endpoint, death: Endpoint) -> Found:
    (time, event), (death_time, died) = (endpoints.follow_up(cohort, e) for e in (first, death))
    if first.unit in DAYS_IN and death.unit in DAYS_IN:
        death_time = death_time * DAYS_IN[death.unit] / DAYS_IN[first.unit]
    # Times in different units were rounded apart, so they match to half a day.
    slack = 0.5 / DAYS_IN.get(first.unit, np.inf) if first.unit != death.unit else 0
    died_then = (died == 1) & (death_time <= time * (1 + 1e-6) + slack)
    rival = "Death" if death.name == "OS" else f"{death.name} event"
    if (died_then & (event == 1)).sum() > _NEARLY_ALL * (event == 1).sum():
        codes = np.where(event == 1, 1, 2 * died_then)
        labels = (f"{first.name} event", f"Other {rival.lower() if death.name == 'OS' else rival}")
        rule = f"{labels[1]} is a {death.name} event at which {first.name} was censored."
    else:
        codes = np.where(died_then, 2, event == 1)
        named = re.search(r"progression|recurrence|relapse|metastasis", first.label, re.IGNORECASE)
        own = named[0].lower() if named else f"{first.name} event"
        labels = (own[0].upper() + own[1:], f"{rival} without {own}")
        rule = f"{labels[1]} is an event of {death.name} on the date at which {first.name} ends."
    codes = np.where(np.isnan(died + death_time), -1, codes)
    return first, Causes(labels, codes), f"The causes come from {first.name} and {death.name}. {rule}"
