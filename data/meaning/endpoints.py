"""Every way in which a table's columns could make an endpoint."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import polars as pl

from cohortlens.data.draft import Draft, Plan
from cohortlens.data.meaning import names, statuses
from cohortlens.data.meaning.vocabulary import TERMS, says, words
from cohortlens.data.recipe import EndpointChoice
from cohortlens.data.values.units import TIME_UNIT, unit_in_name

# Each endpoint's label, the names that spell it out, and the names of its event.
KNOWN = {
    "OS": (
        "Overall survival",
        "overall( survival)?|os survival|gesamtuberleben|sg|"
        "(survie|supervivencia|sopravvivenza|sobrevida) globale?",
        "vital|vitalstatus|((any|all|overall) (cause )?)?(death|mortality)|death (any|all) cause|"
        "dead(status)?|died|deceased|"
        "(dead|death) (or )?alive|alive (or )?dead|expired|"
        "tod|verstorben|deces|decede|muerte|exitus|fallecido|decesso|obito",
    ),
    "PFS": (
        "Progression-free survival",
        "progress(ion)? free( survival)?|slp|ssp",
        "(disease )?progress(ion|ed)?( or death)?",
    ),
    "DFS": ("Disease-free survival", "disease free( survival)?", ""),
    "RFS": (
        "Recurrence-free survival",
        "(relapse|recurrence) free( survival)?",
        "(any |disease )?(relapse|recurrence)( survival)?|rec|recur|recurred|relapsed|rezidiv|"
        "recidiv[ae]|rechute",
    ),
    "DSS": (
        "Disease-specific survival",
        "(disease|cancer|cause) specific( survival)?|css|bcss",
        "(disease|cancer) (specific |related )?death|(death|died|dead) (disease|cancer)",
    ),
    "EFS": ("Event-free survival", "event free( survival)?", ""),
    "DMFS": ("Distant metastasis-free survival", "distant metastasis free( survival)?", ""),
    "TTP": ("Time to progression", "", ""),
    "TTR": ("Time to recurrence", "", ""),
    "PFI": ("Progression-free interval", "", ""),
    "DFI": ("Disease-free interval", "", ""),
}
_TIME = re.compile(
    rf"\b(time|t|tte|duration|zeit|dauer|temps|duree|tiempo|tempo|{TIME_UNIT}|follow ?up|suivi|"
    r"seguimiento)\b|"
    r"time$|s?zeit$|^lenfol$"
)
_STATUS = re.compile(
    r"\b(status|stat|e|event(?! free)|cnsr|cens|censor(ed|ing)?|ind|indicator|flag|statut|etat|estado|"
    r"stato|ereignis)\b|"
    r"^f(u)?stat$|^cens"
)
_FILLER = re.compile(r"\b(of|to|in|from|at|en|de|date|is|length|still|currently|y n|yes no|0 1|1 0|[dmy]$)\b")
_LIVING = r"surv(ival)?|uberleben|survie|supervivencia|sopravvivenza|sobrevida|nachbeobachtung|生存\w*"
_GENERIC = re.compile(
    rf"|{_LIVING}|fu|s|last( (fu|contact|known))?|outcome|patient|obs(erved|ervation)?|latest|(alive|"
    r"living)( last( fu|"
    r" contact)?)?|survived|current"
)
# What "months from diagnosis to death or last contact" and REDCap's "death___1" hold besides the death.
_SPAN = re.compile(r"^(dx|diagnosis|surgery|randomi[sz]ation|enrol\w+)\b|\bor( last( \w+)?)?$| 1$")
_OTHER_PEOPLE = r"\b(donor|spender\w*|mother|father|parents?|spouse|partner)\b"
_GLUED = re.compile(r"^(os|pfs|dfs|rfs|dss|efs)(?=(time|stat|status|event|cens|months|days|years)$)")
_EVENT_TERMS = {"OS": "death_date", "PFS": "progression_date", "RFS": "recurrence_date"}
# A date that starts the clock is known for about as many patients as the best-filled one.
_WELL_FILLED = 0.9
Stems = dict[str, list[str]]


def plans(draft: Draft, parameters: Sequence[str] = ()) -> dict[str, Plan]:
    """Pair times and statuses that share a stem, as OS_MONTHS and OS_STATUS do; then try dates.

    `parameters` are ADaM's, which need no finding.
    """
    if parameters:
        return {
            name: Plan(
                EndpointChoice(time=name, event=f"{name}.CNSR", label=draft.variables[name].label), {}, True
            )
            for name in parameters
        }
    times, states = _by_stem(draft)
    found = {}
    for stem in sorted(times.keys() & states.keys(), key=lambda stem: ([*KNOWN, stem].index(stem), stem)):
        if plan := _from_times(draft, stem, times, states.pop(stem)):
            found[stem.upper().replace(" ", "_") or "survival"] = plan
    if found and not any(map(statuses.says_dead, _levels(draft, states.get("", [])))):
        states.pop("", None)
    for name in _EVENT_TERMS:
        own = states.get(name) or (states.get("") if name == "OS" else None) or []
        plan = (
            None if name in found else _from_dates(draft, name, own) or _from_event_dates(draft, name, times)
        )
        # Beside a survival time that the file gives, one that needs a question would only be a burden.
        if plan and not ("survival" in found and plan.rivals):
            counts_deaths = (
                name == "OS"
                or plan.choice.event
                or any(says("death_date", d) for d in plan.choice.event_dates or ())
            )
            found[name if counts_deaths else {"PFS": "TTP", "RFS": "TTR"}[name]] = plan
    found = found or _by_their_words(draft)
    return dict(sorted(found.items(), key=lambda item: item[0] not in ("survival", "OS")))


def _by_their_words(draft: Draft) -> dict[str, Plan]:
    """As a last resort, the one column that tells who died, with any time that has a unit."""
    events = [
        name
        for name in _clinical(draft, "category")
        if not re.search(_OTHER_PEOPLE, words(name))
        and (stem_of(name) == "OS" or _tells_who_died(draft, name))
    ]
    times = [
        name
        for name in _filled(draft, _clinical(draft, "number"))
        if unit_in_name(name)
        and not draft.variables[name].concept
        and not re.search(r"\b(age|years?|birth)\b", words(name))
    ]
    if len(events) != 1 or not times:
        return {}
    return {
        "OS": Plan(
            EndpointChoice(time=times[0], event=events[0]),
            _contested({"time": times}),
            is_doubtful=len(times) == 1,
        )
    }


def ending(name: str, time: str) -> statuses.Ending:
    """What ends the endpoint of this name and time column."""
    return next((stem for stem in (stem_of(name), stem_of(time)) if stem in KNOWN), "")


def tells_of_life(time: str) -> bool:
    """Whether a time is called survival or follow-up, which go on after a recurrence."""
    return bool(re.search(rf"\b({_LIVING}|follow ?up|fu|lenfol|futime|suivi|seguimiento|last)", words(time)))


@lru_cache(maxsize=4096)
def stem_of(header: str) -> str:
    """What a header names besides a time or a status: a key of KNOWN, other words, or nothing."""
    stem = " ".join(_FILLER.sub(" ", _STATUS.sub(" ", _TIME.sub(" ", _text(header)))).split())
    if re.search(r"\b(death|dead|died)\b", stem):
        stem = " ".join(_SPAN.sub(" ", stem).split())
    for key, (_, spelled_out, event) in KNOWN.items():
        if stem and re.fullmatch(
            f"{key.lower()}|({key.lower()} )?({spelled_out}|{event})( {key.lower()})?", stem
        ):
            return key
    return "" if _GENERIC.fullmatch(stem) else stem


def _text(header: str) -> str:
    return _GLUED.sub(r"\1 ", words(names.without_legend(header)))


def _is_named_for(stem: str, header: str) -> bool:
    if stem not in KNOWN:
        return bool(stem)
    return bool(re.search(rf"\b({stem.lower()}|{KNOWN[stem][1] or stem})\b", _text(header)))


def _clinical(draft: Draft, kind: str) -> list[str]:
    suitable = (v.name for v in draft.variables.values() if v.block == "clinical" and v.role != "identifier")
    return sorted(name for name in suitable if draft.kind_of(name) == kind)


def _tells_who_died(draft: Draft, name: str) -> bool:
    return {*map(statuses.says_dead, draft.variables[name].levels[:8])} == {True, False}


def _levels(draft: Draft, columns: Sequence[str]) -> list[str]:
    return [level for name in columns for level in draft.variables[name].levels]


def _by_stem(draft: Draft) -> tuple[Stems, Stems]:
    times: Stems = defaultdict(list)
    states: Stems = defaultdict(list)
    spare = []
    for name in (*_clinical(draft, "number"), *_clinical(draft, "category")):
        variable = draft.variables[name]
        # A statistical package's v2 or VAR001 is known by its label.
        header = variable.axis_title if re.fullmatch(r"[a-z]{1,3} \d+", words(name)) else name
        text, stem = _text(header), stem_of(header)
        is_flag = 0 < len(variable.levels) <= 2
        if re.search(_OTHER_PEOPLE, text) or (is_flag and re.search(rf"\d ({TIME_UNIT})\b", text)):
            continue
        is_time = bool(_TIME.search(text)) and not re.search(r"^(year|month|day)\b|status|flag", text)
        if variable.kind != "category" or (is_time and variable.has_numerals and len(variable.levels) > 0):
            if is_time or stem in KNOWN or re.fullmatch(f"{_LIVING}|fu", text):
                times[stem].append(name)
        elif _STATUS.search(text) or stem in KNOWN or not stem:
            states[stem].append(name)
        elif _tells_who_died(draft, name) or (is_flag and statuses.is_about_an_outcome(name)):
            spare.append(name)
    times, states = dict(times), dict(states)
    if spare and not states.keys() & {"", "OS"}:
        states[""] = spare
    # "OS from surgery" goes with a plain OS status that has no time of its own, and the other way round.
    for own, partners in ((times, states), (states, times)):
        for stem in [stem for stem in partners if stem in KNOWN and stem not in own]:
            longer = [
                key for key in own if key not in partners and key not in KNOWN and _is_named_for(stem, key)
            ]
            if longer:
                own[stem] = sorted(name for key in longer for name in own.pop(key))
    # DFS goes with a flag of recurrence. Whether deaths count too is tested later.
    for stem in ("DFS", "EFS"):
        if stem in times and stem not in states and "RFS" in states and "RFS" not in times:
            states[stem] = states.pop("RFS")
    only_last_seen = all(says("last_seen_date", name) for name in times.get("", ()))
    if "" in states and "OS" in times and "OS" not in states and only_last_seen:
        states["OS"] = states.pop("")
    # A plain `time` goes with `dead`, and `os_months` with a plain `status`, if neither has a partner.
    for lone, partners in ((times, states), (states, times)):
        single = [stem for stem in partners if stem in KNOWN and stem not in lone]
        if "" in lone and "" not in partners and (len(single) == 1 or "OS" in single):
            lone["OS" if "OS" in single else single[0]] = lone.pop("")
    return times, states


def _best(candidates: Sequence[str], rank: Any) -> list[str]:
    ranks = {name: rank(name) for name in candidates}
    return [name for name in candidates if ranks[name] == min(ranks.values())]


def _best_statuses(draft: Draft, stem: str, candidates: Sequence[str]) -> list[str]:
    def rank(name: str) -> tuple[bool, ...]:
        variable = draft.variables[name]
        is_unread = bool(
            statuses.read(name, variable.levels, stem if stem in KNOWN else "", variable.label).unclassed
        )
        is_sparse = draft.columns[name].null_count() > len(draft.ids) / 2
        return not variable.levels, is_unread, is_sparse, not _is_named_for(stem, name)

    best = sorted(_best(candidates, rank), key=lambda name: draft.columns[name].null_count())
    return best[:1] if best and rank(best[0])[1] else best


def _from_times(draft: Draft, stem: str, times: Stems, candidates: list[str]) -> Plan | None:
    events = _best_statuses(draft, stem, candidates)
    event, is_named = events[0], _is_named_for(stem, events[0])
    label = KNOWN[stem][0] if stem in KNOWN else draft.variables[times[stem][0]].label if stem else "Survival"
    last_seen = [name for name in _clinical(draft, "number") if says("last_seen_date", name)]
    partial = [n for n in times[stem] if n not in last_seen and _only_for_events(draft, n, event, stem)]
    whole = _best([n for n in times[stem] if n not in partial], lambda name: not _is_named_for(stem, name))
    if partial and not (whole and _is_named_for(stem, whole[0])):
        last_seen = last_seen or whole or [n for n in times.get("OS", []) if stem != "OS"][:1]
        if not last_seen:
            draft.notes.append(
                f"{partial[0]} is empty for patients without an event, so it makes no endpoint."
            )
            return None
        last_seen = _latest(draft, last_seen)
        choice = EndpointChoice(label=label, event=event, event_dates=(partial[0],), last_seen=last_seen[0])
        rivals = {"event": events, "event_dates": [(name,) for name in partial], "last_seen": last_seen}
        return Plan(choice, _contested(rivals), is_named)
    whole = _filled(draft, _best(whole, lambda name: says("last_seen_date", name)))
    whole.sort(key=lambda name: (draft.columns[name].null_count(), unit_in_name(name) != "months"))
    time = whole[0]
    only_deaths = all(
        statuses.says_dead(level) is not None for level in draft.variables[event].levels
    ) and all(
        "disease" not in facts and "cause" not in facts
        for level in draft.variables[event].levels
        for facts in statuses.alternatives(level)
    )
    is_doubtful = (
        stem in KNOWN
        and stem != "OS"
        and (
            (not stem_of(time) and tells_of_life(time) and not is_named)
            or (not stem_of(event) and only_deaths)
        )
    )
    choice = EndpointChoice(label=label, time=time, event=event)
    return Plan(choice, _contested({"event": events, "time": whole}), is_named, is_doubtful)


def _only_for_events(draft: Draft, time: str, event: str, stem: str) -> bool:
    """A column such as days_to_death is empty for the living, and would leave only deaths to analyse."""
    variable, is_filled = draft.variables[event], draft.columns[time].is_not_null()
    if is_filled.all():
        return False
    coding = statuses.read(event, variable.levels, stem if stem in KNOWN else "", variable.label)
    status = draft.columns[event].cast(pl.String)
    sides = (
        status
        if coding.unclassed
        else status.is_in(coding.events).fill_null(False)
        if not coding.censored
        else status.is_in(coding.events)
    )
    shares = pl.DataFrame({"side": sides, "filled": is_filled}).drop_nulls().group_by("side").mean()["filled"]
    return len(shares) > 1 and (shares <= 0.3).any() and (shares >= 0.5).any()


def _dates_events(draft: Draft, date: str, event: str, stem: str) -> bool:
    filled = draft.columns[event].filter(draft.columns[date].is_not_null()).cast(pl.String)
    coding = statuses.read(event, draft.variables[event].levels, stem, draft.variables[event].label)
    return _only_for_events(draft, date, event, stem) and filled.is_in(coding.censored).sum() <= 0.1 * len(
        filled
    )


def _dates_the_censored(draft: Draft, date: str, event: str, stem: str) -> bool:
    """A date of progression that patients without one have too is that of their last assessment."""
    coding = statuses.read(event, draft.variables[event].levels, stem, draft.variables[event].label)
    dates = draft.columns[date].filter(draft.columns[event].cast(pl.String).is_in(coding.censored))
    return dates.count() > len(dates) / 2


def _from_dates(draft: Draft, name: str, candidates: list[str]) -> Plan | None:
    """From a start date to the event's date, or else to the date of last contact."""
    dates = _clinical(draft, "date")
    own, deaths = ([d for d in dates if says(_EVENT_TERMS[key], d)] for key in (name, "OS"))
    either = [d for d in dates if stem_of(re.split(r"(?i)[ _/](?:or[ _])|/", d)[0]) == name and d not in own]
    last_seen = [
        d
        for d in dates
        if says("last_seen_date", d)
        and (
            name != "OS"
            or stem_of(d) in ("", "OS")
            or not re.search("progress|recur|relapse|pfs|dfs|rfs", words(d))
        )
    ]
    if name != "OS":
        last_seen = [d for d in dates if says("last_assessment_date", d)] or last_seen
    events = _best_statuses(draft, name, candidates)
    if name != "OS" and own and events and _dates_the_censored(draft, own[0], events[0], name):
        either, own = own[:1], []
    if events and either and not own:
        last_seen = either
    elif not own and not (events and name == "OS"):
        return None
    starts = _starts(draft, [d for d in dates if d not in (*own, *deaths, *either, *last_seen)])
    # A date that only the dead have may be their death's, in words that the vocabulary lacks.
    unnamed = [
        d
        for d in dates
        if events and not own and d not in last_seen and _dates_events(draft, d, events[0], name)
    ]
    if not starts or not last_seen:
        return None
    spread = [d for d in dates if name == "RFS" and says("metastasis_date", d) and d not in (*own, *starts)]
    ends = [(d,) for d in _filled(draft, own)] if name == "OS" else [(*own, *spread, *deaths[:1])] * bool(own)
    # A flag of recurrence alone leaves out the deaths that the dates count.
    events = [event for event in events if name == "OS" or not own or _is_named_for(name, event)]
    last_seen = _latest(draft, last_seen)
    choice = EndpointChoice(
        start=starts[0],
        event_dates=ends[0] if ends else (),
        last_seen=last_seen[0],
        event=next(iter(events), None),
    )
    rivals = _contested({"event": events, "start": starts, "event_dates": ends, "last_seen": last_seen})
    if unnamed:
        rivals["event_dates"] = [(), *((d,) for d in unnamed)]
    if not any(says(term, starts[0]) for term in ("randomization_date", "start_date")):
        rivals["start"] = starts
    return Plan(choice, rivals, bool(events) and _is_named_for(name, events[0]))


def _from_event_dates(draft: Draft, name: str, times: Stems) -> Plan | None:
    """With no status, a patient died if the death has a date or a day."""
    if name != "OS":
        return None
    dates, numbers = (
        [c for c in _clinical(draft, kind) if says("death_date", c) and draft.columns[c].has_nulls()]
        for kind in ("date", "number")
    )
    numbers = [c for c in numbers if unit_in_name(c) and draft.columns[c].null_count() > len(draft.ids) / 10]
    if last_seen := [
        c for c in _clinical(draft, "number") if numbers and says("last_seen_date", c) and unit_in_name(c)
    ]:
        last_seen = _latest(draft, last_seen)
        choice = EndpointChoice(event_dates=(numbers[0],), last_seen=last_seen[0])
        return Plan(choice, _contested({"last_seen": last_seen}))
    own = [c for c in times.get("OS", []) if _is_named_for("OS", c)] or list(
        filter(tells_of_life, times.get("", []))
    )
    if dates and own:
        return Plan(EndpointChoice(time=own[0], event_dates=(dates[0],)), _contested({"time": own}))
    return None


def _starts(draft: Draft, dates: list[str]) -> list[str]:
    """A trial's clock starts at randomization. Elsewhere, any date that nearly all have may start it."""
    dates = [d for d in dates if not any(says(term, d) for term in _EVENT_TERMS.values())]
    randomized = [d for d in dates if says("randomization_date", d)]
    named = _filled(
        draft, [*randomized, *(d for d in dates if says("start_date", d) and d not in randomized)]
    )
    if any(d in named for d in randomized):
        return [d for d in randomized if d in named]
    unnamed = [d for d in dates if draft.columns[d].count() >= _WELL_FILLED * len(draft.ids)]
    return sorted(named, key=lambda d: TERMS["start_date"].rank(d) or 0) or unnamed


def _filled(draft: Draft, columns: list[str]) -> list[str]:
    most = max((draft.columns[name].count() for name in columns), default=0)
    return [name for name in columns if draft.columns[name].count() >= _WELL_FILLED * most]


def _latest(draft: Draft, columns: list[str]) -> list[str]:
    """One date of last contact that is never before another, nor missing beside it, stands for all."""
    units = {unit_in_name(name) for name in columns}
    if len(columns) == 1 or len(units) > 1 or any(name in draft.awaits for name in columns):
        return columns
    latest = pl.select(pl.max_horizontal(draft.columns[name] for name in columns)).to_series()
    return [name for name in columns if draft.columns[name].eq_missing(latest).all()][:1] or columns


def _contested(rivals: dict[str, Any]) -> dict[str, Sequence[Any]]:
    return {setting: candidates for setting, candidates in rivals.items() if len(candidates) > 1}
