"""A status against the other columns that tell who died: vital status, and the cause and date of death."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from cohortlens.data.draft import Draft
from cohortlens.data.findings import Choice, Finding
from cohortlens.data.meaning import endpoints, statuses
from cohortlens.data.meaning.statuses import Coding
from cohortlens.data.meaning.vocabulary import says, words
from cohortlens.data.phrases import listing
from cohortlens.data.recipe import NONE, EndpointChoice
from cohortlens.data.values import cells, levels

# A column bears witness if the share that it calls dead differs this much between events and the censored.
_TELLING = 0.25
# A code means dead, or alive, if at least, or at most, this share of its patients are dead by a witness.
_MOSTLY_DEAD, _HARDLY_DEAD = 0.6, 0.15
# Below this share, blanks beside a lone "Yes" are more likely gaps than the living.
_FEWEST_BLANKS = 0.1
_FEWEST = 3
_MOST_LEVELS = 30


@dataclass(frozen=True)
class Status:
    """What is to be read: a column, for the endpoint of this name, with what the user has said of it."""

    endpoint: str
    column: str
    time: str
    chosen: EndpointChoice
    is_named: bool = False
    # The times, where they come from dates.
    elapsed: pl.Series | None = None


def classed(draft: Draft, status: Status) -> tuple[Coding, list[Finding]]:
    """Which values are events. If a finding is open, the coding is only the likeliest."""
    values = draft.columns[status.column]
    values = values if values.dtype == pl.Enum else cells.text(values)
    present = sorted(values.drop_nulls().unique().to_list())
    ending = endpoints.ending(status.endpoint, status.time)
    is_death = ending == "OS" or (not ending and endpoints.tells_of_life(status.time))
    if is_death and not ending and any(map(statuses.says_dead, present)):
        ending = "OS" * all(statuses.is_event(value, "OS") is not None for value in present)
    coding = statuses.read(status.column, present, ending, draft.variables[status.column].label)
    found: list[Finding] = []
    if status.chosen.event_values or status.chosen.censored_values:
        coding = _as_chosen(coding, status.chosen)
    else:
        coding, found = _tested(draft, status, values, coding, is_death, bool(ending))
    if coding.unclassed:
        question = _question(status, values, coding)
        return coding, [replace(question, text=question.text + _codes_by_study(draft, values)), *found]
    are_followed = (
        status.time not in draft.columns or draft.columns[status.time].filter(values.is_null()).count()
    )
    blanks = values.null_count()
    if len(present) != 1 or not are_followed or blanks < _FEWEST_BLANKS * len(values):
        return coding, found
    if "" in status.chosen.event_values:
        return replace(coding, events=("",)), found
    if coding.events:
        note = f"{status.column} marks only the events, so its blanks count as censored (n = {blanks:,})."
        return replace(coding, censored=("",)), [*found, Finding("status", note, (status.column,))]
    if status.chosen.censored_values or not coding.censored:
        return coding, found
    choices = (
        Choice(
            f"They had the event (n = {blanks:,})", _patch(status, event_values=[""], censored_values=present)
        ),
        Choice("Their status is not known", _patch(status, censored_values=present)),
    )
    text = f"{status.column} marks only patients without an event. What do its blanks mean?"
    return coding, [*found, Finding("status", text, (status.column,), (), choices, True, status.endpoint)]


def happened(values: pl.Series, coding: Coding) -> pl.Series:
    """True for an event, False for censoring, and null where the status is not known."""
    meanings = dict.fromkeys(coding.censored, False) | dict.fromkeys(coding.events, True)
    if not isinstance(values.dtype, pl.Enum):
        return (
            cells.text(values).fill_null("").replace_strict(meanings, default=None, return_dtype=pl.Boolean)
        )
    each = pl.Series(
        values.name, [meanings.get(level) for level in (*values.dtype.categories, "")], pl.Boolean
    )
    return each.gather(values.to_physical().cast(pl.UInt32).fill_null(len(each) - 1))


def witnesses(draft: Draft, but: Sequence[str]) -> Iterator[tuple[str, pl.Series]]:
    """Each column that tells who died, with what it says of each patient."""
    for name in sorted(
        v.name for v in draft.variables.values() if v.block == "clinical" and v.name not in but
    ):
        variable, column = draft.variables[name], draft.columns[name]
        if variable.sources or name in draft.awaits or not column.count():
            continue
        if variable.kind != "category":
            is_of_death = says("cause_of_death", name) or (
                variable.kind != "text" and says("death_date", name)
            )
            if is_of_death and column.has_nulls():
                yield name, column.is_not_null() | draft.unknown.get(name, False)
        elif says("cause_of_death", name, variable.label):
            no_cause = [
                x
                for x in variable.levels
                if statuses.says_dead(x) is False or words(x) in ("", "0", "none", "no")
            ]
            yield name, (~column.is_in(no_cause)).fill_null(False)
        elif 0 < len(variable.levels) <= _MOST_LEVELS:
            said = {level: statuses.says_dead(level) for level in variable.levels[:1]}
            if None not in said.values() or endpoints.stem_of(name) in ("OS", "", "DSS"):
                coding = Coding.of({level: statuses.says_dead(level) for level in variable.levels})
                if not coding.events and endpoints.stem_of(name) == "OS":
                    coding = statuses.read(name, variable.levels, "OS", variable.label)
                if coding.events and coding.basis != "convention":
                    yield name, happened(column, coding)


def _as_chosen(read: Coding, chosen: EndpointChoice) -> Coding:
    """Values that the user did not class are censored, unless they are new and their words say otherwise."""
    values = (*read.events, *read.censored, *read.unclassed)
    events, censored = (
        {found for wanted in listed for found in matching(wanted, values)}
        for listed in (chosen.event_values, chosen.censored_values or ())
    )
    trusts_words = bool(events or censored) and events <= set(read.events) and censored <= set(read.censored)
    meanings: dict[str, bool | None] = {}
    for value in values:
        if value in events | censored:
            meanings[value] = value in events
        elif chosen.censored_values is None:
            is_synonym = statuses.alternatives(value) in filter(None, map(statuses.alternatives, events))
            meanings[value] = None if is_synonym else False
        else:
            meanings[value] = value in read.events if trusts_words and value not in read.unclassed else None
    return Coding.of(meanings)


def matching(wanted: object, present: Sequence[str]) -> list[str]:
    """The values that a user means by this one: 1 or deceased for 1:DECEASED."""
    typed = str(wanted).strip().removesuffix(".0")
    if found := levels.find(typed, present):
        return [found]
    return [value for value in present if typed.casefold() in value.casefold().split(":")]


def _tested(
    draft: Draft, status: Status, values: pl.Series, coding: Coding, is_death: bool, has_ending: bool
) -> tuple[Coding, list[Finding]]:
    known = (*coding.events, *coding.censored, *coding.unclassed)
    is_open_to_proof = (coding.basis == "convention" or len(coding.unclassed) == len(known)) and (
        is_death or (not has_ending and len(known) == 2)
    )
    told = list(witnesses(draft, (status.column, status.time)))
    proofs = {
        proof: name for name, dead in told if is_open_to_proof and (proof := _proof(values, known, dead))
    }
    if len(proofs) == 1:
        (proven, witness), found = *proofs.items(), []
        if proven.events != coding.events:
            note = f"In {status.column}, {listing(proven.events)} means dead, as {witness} shows."
            found.append(Finding("status", note, (status.column,)))
        return proven, found + _contradictions(draft, status, happened(values, proven), told) * is_death
    if coding.unclassed or not (coding.events and (coding.censored or values.has_nulls())):
        return coding, []
    event = happened(values, coding if coding.censored else replace(coding, censored=("",)))
    against = [f"{name} says the opposite" for name, dead in told if _gap(event, dead) < -_TELLING]
    if not proofs and coding.basis == "convention" and _events_come_last(draft, status, event):
        against.append("those patients' follow-up does not end sooner")
    if against:
        doubt = f" {listing(coding.events)} would be usual, but {against[0]}."
        question = _question(status, values, Coding(unclassed=known))
        return coding, [replace(question, text=question.text + doubt)]
    return coding, _contradictions(draft, status, event, told) if is_death else []


def _proof(values: pl.Series, known: Sequence[str], dead: pl.Series) -> Coding | None:
    """The coding that a witness shows, if it leaves no value in doubt."""
    rows = pl.DataFrame({"value": values, "dead": dead}).drop_nulls()
    shares = dict(rows.group_by("value").mean().rows())
    meanings = {
        v: True
        if shares.get(v, 0.5) >= _MOSTLY_DEAD
        else False
        if shares.get(v, 0.5) <= _HARDLY_DEAD
        else None
        for v in known
    }
    coding = Coding.of(meanings)
    return (
        coding
        if coding.events and coding.censored and not coding.unclassed and rows["dead"].sum() >= _FEWEST
        else None
    )


def _gap(event: pl.Series, dead: pl.Series) -> float:
    """How much more often a witness calls the events dead than the censored."""
    sides = [dead.filter(side).drop_nulls() for side in (event, ~event)]
    if min(map(len, sides)) < _FEWEST:
        return 0.0
    return int(sides[0].sum()) / len(sides[0]) - int(sides[1].sum()) / len(sides[1])


def _contradictions(
    draft: Draft, status: Status, event: pl.Series, told: list[tuple[str, pl.Series]]
) -> list[Finding]:
    """Patients who are censored, and dead by another column. One that lacks some deaths is merely older."""
    found = []
    for name, dead in told:
        if not (count := (missed := dead & ~event).sum()) or _gap(event, dead) < _TELLING:
            continue
        text = f"{name} says that {count:,} of the patients died whom {status.column} counts as alive."
        patients = tuple(draft.ids.filter(missed))
        if status.is_named or status.chosen.event:
            found.append(Finding("status", f"{text} {status.column} is used.", (status.column,), patients))
            continue
        is_dated = draft.variables[name].kind in ("date", "number")
        choices = [
            Choice(f"{status.column} is right ({event.sum():,} deaths)", _patch(status, event=status.column))
        ]
        if not says("cause_of_death", name):
            other = _patch(status, event=NONE, event_dates=[name]) if is_dated else _patch(status, event=name)
            choices.append(Choice(f"{name} is right ({dead.sum():,} deaths)", other))
        question = f"{text} Which is right?"
        found.append(
            Finding(
                "endpoint", question, (status.column, name), patients, tuple(choices), True, status.endpoint
            )
        )
    return found


def _events_come_last(draft: Draft, status: Status, event: pl.Series) -> bool:
    """Follow-up ends sooner for the dead. Registries write 1 for alive under vital status."""
    time = draft.columns.get(status.time) if status.elapsed is None else status.elapsed
    if time is None or time.dtype != pl.Float64:
        return False
    rows = pl.DataFrame({"time": time, "event": event}).drop_nulls().with_columns(pl.col("time").rank())
    events, others = int(rows["event"].sum()), int((~rows["event"]).sum())
    if min(events, others) < 2 * _FEWEST:
        return False
    later = (float(rows["time"].filter(rows["event"]).sum()) / events - (events + 1) / 2) / others
    z = (later - 0.5) / ((events + others + 1) / (12 * events * others)) ** 0.5
    return z > -1 if "vital" in words(status.column) else z > 3 and later > 0.7


def _codes_by_study(draft: Draft, values: pl.Series) -> str:
    """No answer is right for studies that code one status as 0 and 1, and as 1 and 2."""
    study = next((v.name for v in draft.variables.values() if v.concept == "study"), None)
    rows = (
        pl.DataFrame({"study": draft.columns[study], "value": values}).drop_nulls().unique()
        if study
        else None
    )
    codes = [] if rows is None else [sorted(part["value"]) for part in rows.partition_by("study")]
    if ["0", "1"] in codes and ["1", "2"] in codes:
        return " One study uses 0 and 1, and another 1 and 2: give them the same codes in the files first."
    return ""


def _patch(status: Status, **settings: object) -> dict[str, object]:
    return {"endpoints": {status.endpoint: settings}}


def _question(status: Status, values: pl.Series, coding: Coding) -> Finding:
    counts = dict(values.drop_nulls().cast(pl.String).rename("value").value_counts().rows())
    tally = listing((f"{value} (n = {counts[value]:,})" for value in coding.unclassed), _MOST_LEVELS)

    def choice(label: str, events: Sequence[str], censored: Sequence[str]) -> Choice:
        return Choice(label, _patch(status, event_values=[*events], censored_values=[*censored]))

    if not (coding.events or coding.censored) and len(coding.unclassed) == 2:
        text = f"Which value of {status.column} means that the event happened? It holds {tally}."
        choices = [
            choice(
                f"{value} is the event (n = {counts[value]:,})",
                [value],
                [v for v in coding.unclassed if v != value],
            )
            for value in coding.unclassed
        ]
    else:
        text = (
            f"Which values of {status.column} are events of {status.endpoint}? Not yet classified: {tally}."
        )
        choices = [
            answer
            for value in coding.unclassed
            for answer in (
                choice(f"{value}: event (n = {counts[value]:,})", [*coding.events, value], coding.censored),
                choice(f"{value}: censored", coding.events, [*coding.censored, value]),
            )
        ]
    return Finding(
        "status", text, (status.column,), (), tuple(choices), True, status.endpoint, "--event-value"
    )
