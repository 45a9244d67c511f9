"""Finds the endpoints among a cohort's columns, and applies the user's choices about them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from cohortlens.data.cohort.endpoints import event_coding, match_event_values
from cohortlens.data.draft import Draft
from cohortlens.data.errors import InputError
from cohortlens.data.meaning import names
from cohortlens.data.recipe import EndpointChoice
from cohortlens.data.values import cells
from cohortlens.data.values.units import DAYS_IN, unit_in_name
from cohortlens.data.variables import Endpoint, Variable

_KNOWN = {
    "OS": ("Overall survival", r"overall( survival)?|vital|death|dead(status)?|died|deceased"),
    "PFS": ("Progression-free survival", r"progress(ion)?( free)?( survival)?|progressed"),
    "DFS": ("Disease-free survival", r"disease free( survival)?"),
    "RFS": ("Recurrence-free survival", r"(relapse|recurrence)( free)?( survival)?|rec|recurred|relapsed"),
    "DSS": ("Disease-specific survival", r"disease specific( survival)?"),
    "EFS": ("Event-free survival", r"event free( survival)?"),
    "DMFS": ("Distant metastasis-free survival", r"distant metastasis free( survival)?"),
    "TTP": ("Time to progression", r"ttp"),
    "PFI": ("Progression-free interval", r"pfi"),
    "DFI": ("Disease-free interval", r"dfi"),
}
_TIME = re.compile(
    r"\b(time|t|tte|duration|(day|week|wk|month|mo|mth|year|yr)s?)\b|time$|^lenfol$|\bfollow ?up\b"
)
_STATUS = re.compile(
    r"\b(status|stat|event(?! free)|cnsr|cens|censor(ed|ing)?|ind|indicator|flag)\b|^f(u)?stat$|^cens"
)
_FILLER = re.compile(r"\b(of|to|in|from)\b")
_GENERIC = re.compile(r"|surv(ival)?|fu|s|last|outcome|patient|obs(erved)?|alive")
# What the date that starts the clock may be called, the likeliest first.
_START = "random|randdt|enrol|treatment start|start|baseline|index|entry|surgery|diagnos|dx"
_DEATH = r"death|\bdied\b|\bdod\b|dthdt"
_LAST_SEEN = r"\blast\b|follow ?up|\bfu\b|censor|\bend date\b|lstalvdt"
_PROGRESSION = {"PFS": r"progress", "RFS": r"recur|relapse"}


def find_endpoints(draft: Draft, parameters: Sequence[str] = ()) -> None:
    """Pair time and status columns whose names share a stem, as OS_MONTHS and OS_STATUS do.

    `parameters` are ADaM's, which need no finding.
    """
    for name in parameters:
        _add(draft, Endpoint(name, draft.variables[name].label, name, f"{name}.CNSR", ()))
    if parameters:
        return
    times: dict[str, list[str]] = {}
    statuses: dict[str, list[str]] = {}
    for variable in draft.variables.values():
        if variable.block != "clinical":
            continue
        text = names.words(variable.name)
        stem = _stem(text)
        is_time = bool(_TIME.search(text)) and not re.search(r"^(year|month|day)\b", text)
        is_numeric = variable.kind == "number" or (variable.kind == "text" and "decimals" in variable.note)
        if (is_numeric or (is_time and variable.has_numerals)) and (
            is_time or stem in _KNOWN or text in ("survival", "surv", "fu")
        ):
            times.setdefault(stem, []).append(variable.name)
        elif variable.kind == "category" and (_STATUS.search(text) or stem in _KNOWN or not stem):
            statuses.setdefault(stem, []).append(variable.name)
    # A plain `time` goes with `dead`, and `os_months` with a plain `status`, if neither has a partner.
    for lone, partners in ((times, statuses), (statuses, times)):
        single = [stem for stem in partners if stem in _KNOWN and stem not in lone]
        if "" in lone and "" not in partners and (len(single) == 1 or "OS" in single):
            lone["OS" if "OS" in single else single[0]] = lone.pop("")
    for stem in sorted(times.keys() & statuses.keys(), key=lambda stem: ([*_KNOWN, stem].index(stem), stem)):
        # Of several candidates, the one that spells the stem out leads, and then the most complete.
        event = min(
            statuses[stem], key=lambda c: (not event_coding(c, draft.variables[c].levels), stem not in c)
        )
        time = min(
            times[stem],
            key=lambda c: (
                stem not in c,
                "follow" in c.casefold() and stem != "",
                draft.columns[c].null_count(),
            ),
        )
        if not (time := _with_censored_times(draft, time, event)):
            continue
        name = stem.upper().replace(" ", "_") or "survival"
        label = _KNOWN[stem][0] if stem in _KNOWN else draft.variables[time].label if stem else "Survival"
        _add(draft, Endpoint(name, label, time, event, ()))
    if "OS" not in draft.endpoints:
        unpaired = None if draft.endpoints else statuses.get("OS") or statuses.get("")
        _from_dates(draft, unpaired[0] if unpaired else None)


def _with_censored_times(draft: Draft, time: str, event: str) -> str:
    """A column such as days_to_death is empty for the living, and would leave only deaths to analyse.

    It is filled from the time to last contact. Without such a column, there is no endpoint.
    """
    happened = cells.text(draft.columns[event]).is_in(
        list(event_coding(event, draft.variables[event].levels))
    )
    censored = draft.columns[time].filter(~happened)
    if not happened.any() or censored.is_empty() or censored.count() > 0.1 * len(censored):
        return time
    unit = unit_in_name(time)
    numbers = (v.name for v in draft.variables.values() if v.kind == "number" and v.name != time)
    last = next(
        (c for c in numbers if re.search(_LAST_SEEN, names.words(c)) and unit_in_name(c) == unit), None
    )
    if not last:
        draft.notes.append(f"{time} is empty for patients without an event, so it makes no endpoint.")
        return ""
    name = draft.free_name(f"{time} or last contact", "(derived)")
    filled = pl.select(pl.when(happened).then(draft.columns[time]).otherwise(draft.columns[last])).to_series()
    draft.add(
        Variable(name, name, "number", note=f"{time} for patients with an event, and {last} for the others."),
        filled,
    )
    for source in (time, last):
        draft.amend(source, role="endpoint")
    return name


def choose_endpoints(draft: Draft, choices: Mapping[str, EndpointChoice]) -> None:
    for name, choice in choices.items():
        found = draft.endpoints.get(name)
        if choice.drop:
            draft.endpoints.pop(name, None)
            continue
        time, event = choice.time or (found and found.time), choice.event or (found and found.event)
        if not time or not event:
            raise InputError(f"No endpoint {name} was found in the data. Give its time and event columns.")
        cohort = draft.view()
        time, event = cohort.variable(time).name, cohort.variable(event).name
        if time == event:
            raise InputError(f"{event} cannot be both the time and the event of {name}.")
        values = found.event_values if found and found.event == event else ()
        if choice.event_values:
            values = match_event_values(cells.text(draft.columns[event]), choice.event_values)
        label = choice.label or (found.label if found else _KNOWN.get(name, (name,))[0])
        entry = cohort.variable(choice.entry).name if choice.entry else None
        if entry == time:
            raise InputError(f"{time} cannot be both the time and the entry of {name}.")
        _add(draft, Endpoint(name, label, time, event, values, choice.unit or "", entry))


def mark_endpoint_columns(draft: Draft) -> None:
    for endpoint in draft.endpoints.values():
        draft.amend(endpoint.time, role="endpoint", unit=endpoint.unit)
        if draft.variables[endpoint.time].label == endpoint.time:
            draft.amend(endpoint.time, label=endpoint.label)
        draft.amend(endpoint.event, role="endpoint")


def add_made_endpoint(
    draft: Draft, name: str, label: str, time: pl.Series, happened: pl.Series, unit: str, rule: str
) -> None:
    """Add an endpoint whose two columns were computed, by the stated rule."""
    time_name, event_name = (
        draft.free_name(f"{name}_{end}", "(derived)") for end in (unit or "time", "event")
    )
    levels = ("censored", "event")
    status = pl.Series(levels, dtype=pl.Enum(levels)).gather(happened.cast(pl.UInt32))
    draft.add(Variable(time_name, label, "text" if time.dtype == pl.String else "number", note=rule), time)
    draft.add(Variable(event_name, f"{label} status", "category", levels=levels), status)
    draft.endpoints[name] = Endpoint(name, label, time_name, event_name, ("event",), unit)


def _add(draft: Draft, endpoint: Endpoint) -> None:
    time, event = draft.variables[endpoint.time], draft.variables[endpoint.event]
    if time.has_numerals:
        draft.add(
            replace(time, kind="number", levels=()), draft.columns[time.name].cast(pl.String).cast(pl.Float64)
        )
    elif time.kind in ("category", "date"):
        raise InputError(f"{time.name} is a {time.kind} column, so it cannot be the time of {endpoint.name}.")
    values = endpoint.event_values or event_coding(
        event.name, cells.text(draft.columns[event.name].unique()).drop_nulls()
    )
    unit = (
        endpoint.unit
        or unit_in_name(f"{time.unit} {time.name} {time.label}")
        or _evident_unit(draft.columns[time.name])
    )
    draft.endpoints[endpoint.name] = replace(endpoint, event_values=values, unit=unit)


def _stem(text: str) -> str:
    stem = " ".join(_FILLER.sub(" ", _STATUS.sub(" ", _TIME.sub(" ", text))).split())
    known = (
        key for key, (_, spelling) in _KNOWN.items() if stem == key.lower() or re.fullmatch(spelling, stem)
    )
    return next(known, "" if _GENERIC.fullmatch(stem) else stem)


def _evident_unit(time: pl.Series) -> str:
    """Times computed from dates are whole days in disguise, which shows their unit."""
    if not time.dtype.is_numeric():
        return ""
    values = time.drop_nulls().unique().to_numpy()
    if len(values) and np.quantile(values, 0.9) > 600:
        return "days"
    fractions = values[values % 1 != 0]
    for unit, days in list(DAYS_IN.items())[1:]:
        if len(fractions) >= 10 and np.allclose(
            fractions * days, np.round(fractions * days), rtol=0, atol=0.02
        ):
            return unit
    return ""


def _from_dates(draft: Draft, status: str | None) -> None:
    """Survival from a start date, a date of death and a date of last contact."""
    dated = [v.name for v in draft.variables.values() if v.kind == "date" or "day_first" in v.note]

    def named(pattern: str) -> str | None:
        return next((name for name in dated if re.search(pattern, names.words(name))), None)

    death, last = named(_DEATH), named(_LAST_SEEN)
    start = next(
        (name for word in _START.split("|") if (name := named(word)) and name not in (death, last)), None
    )
    if not start or not last or not (status or (death and death != last)):
        return
    used = list(dict.fromkeys(name for name in (start, death, last) if name))
    if question := next(
        (draft.variables[name].note for name in used if draft.variables[name].kind == "text"), None
    ):
        unknown = pl.Series([None] * len(draft.ids), dtype=pl.String)
        add_made_endpoint(draft, "OS", _KNOWN["OS"][0], unknown, unknown.cast(pl.Boolean), "months", question)
        return
    end = pl.select(pl.coalesce(draft.columns[name] for name in used[1:])).to_series()

    def months_to(dates: pl.Series) -> pl.Series:
        return (dates - draft.columns[start]).dt.total_days() / DAYS_IN["months"]

    rule = f"Months from {start} to {' or else '.join(used[1:])}."
    if status:
        time = draft.free_name("OS_months", "(derived)")
        draft.add(Variable(time, _KNOWN["OS"][0], "number", note=rule), months_to(end))
        _add(draft, Endpoint("OS", _KNOWN["OS"][0], time, status, (), "months"))
    else:
        died = draft.columns[used[1]].is_not_null()
        add_made_endpoint(draft, "OS", _KNOWN["OS"][0], months_to(end), died, "months", rule)
    for name in used[1:]:
        draft.amend(name, role="endpoint")
    for key, pattern in _PROGRESSION.items():
        first = named(pattern)
        if first and death and key not in draft.endpoints and draft.variables[first].kind == "date":
            event = pl.select(pl.min_horizontal(draft.columns[first], draft.columns[death])).to_series()
            rule = f"Months from {start} to the first of {first} and {death}, or else to {last}."
            months = months_to(event.fill_null(end))
            add_made_endpoint(draft, key, _KNOWN[key][0], months, event.is_not_null(), "months", rule)
