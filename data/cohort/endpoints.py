"""Times to events: which status means the event, and each patient's follow-up."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.data.meaning import names
from cohortlens.data.values import cells
from cohortlens.data.values.levels import UNKNOWN
from cohortlens.data.values.units import unit_in_name
from cohortlens.data.variables import Endpoint

_NO_EVENT = re.compile(
    r"(alive|living|censor(ed)?|lost|ltfu|withdr[ae]wn?|ongoing|ned|awd|not?)\b.*|"
    r"(disease|event|progression|recurrence|relapse) ?free"
)
_EVENT = re.compile(
    r"(dead|deceased|died|death|expired|dod|event|progress(ed|ion|ive)|recur(red|rence)|relapsed?|failed|failure)\b.*"
)
_YES, _NO = {"1", "yes", "y", "true", "t"}, {"0", "no", "n", "false", "f"}
_SPEAKS_OF_CENSORING = re.compile(r"\bcens|\b(alive|living|survived)\b")


def make_endpoint(
    cohort: Cohort, time: str, event: str, event_values: Sequence[object] = (), entry: str | None = None
) -> Endpoint:
    """An endpoint from two columns. Without `event_values`, the coding must be plain from the data."""
    duration, status = cohort.variable(time), cohort.variable(event)
    if duration.name == status.name:
        raise InputError(f"{status.name} cannot be both the time and the event. Choose two columns.")
    known = next(
        (e for e in cohort.endpoints.values() if (e.time, e.event) == (duration.name, status.name)), None
    )
    statuses = _statuses(cohort.whole(), status.name)
    if event_values:
        values = match_event_values(statuses, event_values)
    else:
        values = known.event_values if known else event_coding(status.name, statuses.drop_nulls().unique())
    if not values:
        raise InputError(_coding_question(statuses))
    return Endpoint(
        name=known.name if known else duration.name,
        label=known.label if known else "Survival",
        time=duration.name,
        event=status.name,
        event_values=values,
        unit=known.unit if known else duration.unit or unit_in_name(duration.name),
        entry=cohort.variable(entry).name if entry else known.entry if known else None,
    )


def follow_up(cohort: Cohort, endpoint: Endpoint) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each patient's time, and 1 for an event or 0 for censoring. Both are NaN where they are missing."""
    if not endpoint.event_values:
        raise InputError(_coding_question(_statuses(cohort.whole(), endpoint.event)))
    time, status = cohort.variable(endpoint.time), cohort.variable(endpoint.event)
    if time.kind == "text" and time.note:
        raise InputError(time.note)
    if time.kind == "date":
        raise InputError(
            f"{time.name} holds dates. Derive the time between two dates on the Data page or in a recipe."
        )
    if status.kind == "category":
        levels, codes = status.levels, cohort.codes(status.name)
    else:
        statuses = _statuses(cohort, status.name)
        levels = tuple(statuses.drop_nulls().unique())
        codes = statuses.cast(pl.Enum(levels)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    meanings = [
        1.0 if x in endpoint.event_values else np.nan if x.casefold() in UNKNOWN else 0.0 for x in levels
    ]
    return cohort.numbers(time.name), np.array([*meanings, np.nan])[codes]


def event_counts(cohort: Cohort, endpoint: Endpoint) -> str:
    """Such as "569 events, 281 censored"."""
    time, event = follow_up(cohort, endpoint)
    events, censored = int(np.sum(event == 1)), int(np.sum(event == 0))
    counts = f"{events:,} event{'' if events == 1 else 's'}, {censored:,} censored"
    incomplete = int(np.sum(np.isnan(time) | np.isnan(event)))
    return f"{counts}; time or status is missing for {incomplete:,}" if incomplete else counts


def event_coding(column: str, statuses: Iterable[str]) -> tuple[str, ...]:
    """The statuses that mean the event, or nothing where that takes a person to say."""
    known = sorted(status for status in statuses if status.casefold() not in UNKNOWN)
    name = names.words(column)
    if "cnsr" in name and all(status.isdigit() for status in known):
        return ("0",)
    # A death from another cause ends overall survival, but not an endpoint about the disease.
    if re.search(r"\b(dss|css|specific|cause)\b", name) and any(
        "other" in status.casefold() for status in known
    ):
        return ()
    meanings = [_is_event(status, bool(_SPEAKS_OF_CENSORING.search(name))) for status in known]
    if None in meanings:
        return ()
    # With no event yet, any value that is absent will do.
    return tuple(status for status, is_event in zip(known, meanings, strict=True) if is_event) or ("1",)


def match_event_values(statuses: pl.Series, wanted: Sequence[object]) -> tuple[str, ...]:
    """The user's event values as the column spells them."""
    present = statuses.drop_nulls().unique().to_list()
    matched: list[str] = []
    for value in wanted:
        typed = str(value).strip().casefold().removesuffix(".0")
        matches = [
            status for status in present if typed in (status.casefold(), *status.casefold().split(":"))
        ]
        if not matches and not {typed, *present} <= {"0", "1"}:
            raise InputError(f"{statuses.name} never holds “{value}”. Its values are {_tally(statuses)}.")
        matched += matches or [typed]
    return tuple(sorted(set(matched)))


def _is_event(status: str, may_be_reversed: bool) -> bool | None:
    text = status.casefold()
    if text in _YES | _NO:
        return None if may_be_reversed else text in _YES
    code, _, meaning = text.rpartition(":")
    if _NO_EVENT.fullmatch(names.words(meaning)):
        return False
    if _EVENT.fullmatch(names.words(meaning)):
        return True
    return {"0": False, "1": True}.get(code)


def _statuses(cohort: Cohort, name: str) -> pl.Series:
    return cells.text(cohort.column(name))


def _tally(statuses: pl.Series) -> str:
    counts = statuses.drop_nulls().rename("status").value_counts().sort("status")
    return names.listed(f"{status} (n = {count:,})" for status, count in counts.rows())


def _coding_question(statuses: pl.Series) -> str:
    return (
        f"Which value of {statuses.name} means that the event happened? It holds {_tally(statuses)}. "
        "Give it with --event-value, or choose it in the review step on the Data page."
    )
