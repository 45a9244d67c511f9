"""What a status means for an endpoint. A value has a meaning only if all of it is understood."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

from cohortlens.data.meaning import names
from cohortlens.data.meaning.vocabulary import words
from cohortlens.data.values.missing import UNKNOWN

# What ends an endpoint: "OS", "PFS" and the like, or "" where its name does not say.
Ending = str
Basis = Literal["words", "header", "convention"]
# dead: yes or no. disease: none, stable, present, progressed, local or distant. cause: cancer, other or
# unknown. event: yes or no, where the value says no more than that. contact: ended.
Facts = dict[str, str]

_YES = "1|yes|y|true|t|x|positive|pos|present|checked|ja|j|oui|si|sim|ano|tak|da|是|あり|有"
_NO = "0|no|n|false|f|negative|neg|absent|unchecked|none|nein|non|nao|ne|nie|nee|nej|否|なし|無"
_DEAD = (
    "dead|deceased|died|death|expired|tot|tod|verstorben|gestorben|decedee?|deces|dcd|morte?|muert[oae]|"
    "fallecid[oa]|exitus|mort[oa]|decedut[oa]|obito|overleden|死亡"
)
_ALIVE = (
    "alive|living|survived|surviving|survivor|lebt|lebend|am leben|vivante?|en vie|viv[oa]|in leven|存活|生存"
)
_GREW = (
    r"((disease|tumou?r|cancer) )?(progress(ion|ed)?( of disease)?|progressive disease|pd|recur(red|rence)?|"
    r"recurrent disease|relapsed?|rezidiv|recidiv[ae]|rechute|recaida|progresion|progressione)"
)
_CANCER = r"(this |the )?((breast|lung|prostate|ovarian|colorectal) )?(disease|tumou?r|cancer)( dx)?"
_ILL = f"({_GREW}|{_CANCER}|metasta[st][ie]s)"
_NOT = r"(no|not|non|never|without|free (of|from)|absence of|kein|ohne|sans|pas de|sin|senza)"
_AFTER_NOT = "(free|absent|negative|no|none)"
_OF = "(of|from|due to|attributable to|related to|by)"
# The first that fits is taken, so the longer and the negated come first.
_PHRASES: tuple[tuple[str, Facts], ...] = (
    (rf"{_NOT} ({_DEAD})|({_DEAD}) (no|absent|negative)", {"dead": "no"}),
    (rf"{_NOT} events?|events? {_AFTER_NOT}|censor(ed|ing)?|zensiert|censure|censurado", {"event": "no"}),
    (
        r"lost( to)?( follow ?up| fu)?|lt?fu|withdr[ae]wn?( consent)?|ongoing|on study|end of study",
        {"contact": "ended"},
    ),
    (rf"({_OF} )?(unknown|missing unknown) (causes?|cod)|cause unknown", {"cause": "unknown"}),
    (
        rf"({_OF} )?((an ?)?other|unrelated|intercurrent|non ?cancer|natural)( (causes?|diseases?|"
        r"illness|reasons?))?"
        rf"( to {_CANCER})?|{_NOT} ({_OF} )?{_CANCER} (related|specific)|not {_OF} {_CANCER}",
        {"cause": "other"},
    ),
    (rf"{_OF} ({_GREW}|{_CANCER})|{_CANCER} (related|specific)|{_CANCER}(?= death)", {"cause": "cancer"}),
    (
        rf"{_NOT} (evidence of )?{_ILL}|{_ILL} ?{_AFTER_NOT}|(in )?(complete )?remission|ned|and well",
        {"disease": "none"},
    ),
    ("stable( disease)?|sd|pr|cr|(partial|complete) response", {"disease": "stable"}),
    (rf"(local|loco ?regional|regional)( {_GREW}|$)", {"disease": "local"}),
    (rf"distant( {_GREW}| metastas[ie]s|$)|metastas[ie]s", {"disease": "distant"}),
    (_GREW, {"disease": "progressed"}),
    (
        rf"(with|evidence of|active|persistent) ({_CANCER})(?! progress| recur)|active$",
        {"disease": "present"},
    ),
    ("awd", {"dead": "no", "disease": "present"}),
    ("awod|aned", {"dead": "no", "disease": "none"}),
    ("dod", {"dead": "yes", "cause": "cancer"}),
    ("dooc|doc|dood", {"dead": "yes", "cause": "other"}),
    (_DEAD, {"dead": "yes"}),
    (_ALIVE, {"dead": "no"}),
    ("events?|failed|failure|ereignis|evento|evenement", {"event": "yes"}),
    (
        "with|and|still|is|has|patient|present|positive|yes|confirmed|occurred|at last (follow up|"
        "contact)|any cause",
        {},
    ),
)
_STATUS_WORD = r"\b(status|stat|indicator|ind|flag|event(?! free))\b"
_UNTIL_DISEASE = ("TTP", "TTR", "PFI", "DFI")
_FROM_REMISSION = ("DFS", "RFS", "EFS", "DFI", "TTR")


@dataclass(frozen=True)
class Coding:
    """A status column's values, classed. "" among the censored stands for a blank."""

    events: tuple[str, ...] = ()
    censored: tuple[str, ...] = ()
    unclassed: tuple[str, ...] = ()
    basis: Basis = "words"

    @classmethod
    def of(cls, meanings: dict[str, bool | None], basis: Basis = "words") -> Coding:
        events, censored, unclassed = (
            tuple(sorted(value for value, meaning in meanings.items() if meaning is wanted))
            for wanted in (True, False, None)
        )
        return cls(events, censored, unclassed, basis)


def read(header: str, values: Iterable[str], ending: Ending, label: str = "") -> Coding:
    """By the header's own legend, or the values' words, or what the header says of yes and no."""
    values = [value for value in values if value.casefold() not in UNKNOWN]
    legend = names.legend(header) or names.legend(label)
    if legend.keys() & {value.casefold() for value in values}:
        return Coding.of(_by_legend(names.without_legend(header), values, legend, ending))
    if "cnsr" in words(header) and all(value.isdigit() for value in values):
        return Coding.of({value: value == "0" for value in values}, "header")
    if {value.casefold() for value in values} == {"a", "d"} and all(
        _says(w, header) for w in (_DEAD, _ALIVE)
    ):
        return Coding.of({value: value.casefold() == "d" for value in values})
    answers = {value: as_answer(value) for value in values}
    if None in answers.values():
        return Coding.of(_by_words(header, values, ending))
    yes_is_event, basis = _yes_is_event(header, ending, all(value.isdigit() for value in values))
    return Coding.of(
        {v: None if yes_is_event is None else a == yes_is_event for v, a in answers.items()}, basis
    )


@lru_cache(maxsize=1024)
def alternatives(value: str) -> tuple[Facts, ...]:
    """The facts of each part of "Recurred/Progressed" or "Alive or dead of other cause". None if unread."""
    text = re.sub(r"(?i)\bw/o\b", "without", re.sub(r"^\d+ ?[:=.,-] ?", "", value))
    text = re.sub(r"(?i)\bw/", "with ", text).replace("issing/unknown", "issing unknown")
    text = re.sub(r"\(?([-+−])\)?$", lambda sign: " positive" if sign[1] == "+" else " negative", text)
    parts = [words(part) for part in re.split(r"(?i)/|\bor\b", text)]
    found = [_facts(part) for part in parts]
    # In "no progression or death", the no may cover both.
    if not all(found) or (len(parts) > 1 and re.search(rf"\b{_NOT}\b", parts[0])):
        return ()
    return tuple(found)


def is_event(value: str, ending: Ending) -> bool | None:
    meanings = {_ends(facts, ending) for facts in alternatives(value)}
    return meanings.pop() if len(meanings) == 1 else None


def is_about_an_outcome(header: str) -> bool:
    """Such as "In remission" or "overleden", with no more than one other word."""
    is_short = len(words(header).split()) <= 2
    return is_short and _says(rf"{_DEAD}|{_ALIVE}|{_GREW}|remission|\w*(zensiert|frei)", header)


def _says(pattern: str, header: str) -> bool:
    return bool(re.search(rf"\b({pattern})\b", words(header)))


def says_dead(value: str) -> bool | None:
    said = {facts.get("dead") for facts in alternatives(value)}
    return None if len(said) != 1 or None in said else said == {"yes"}


@cache
def _phrases() -> list[tuple[re.Pattern[str], Facts]]:
    return [(re.compile(f"(?:{pattern})(?: |$)"), facts) for pattern, facts in _PHRASES]


def _facts(text: str) -> Facts:
    found: Facts = {}
    while text:
        match, facts = next(((m, f) for pattern, f in _phrases() if (m := pattern.match(text))), (None, {}))
        if not match or any(found.get(key, fact) != fact for key, fact in facts.items()):
            return {}
        found, text = found | facts, text[match.end() :]
    return found


def _ends(facts: Facts, ending: Ending) -> bool | None:
    dead, disease, cause, event = (facts.get(key) for key in ("dead", "disease", "cause", "event"))
    if event == "no":
        return None if dead == "yes" and ending in ("OS", "") else False
    if not (dead or disease):
        return True if event else False if "contact" in facts else None
    if ending in ("OS", "DSS", "") and dead == "no":
        return None if (ending, disease) == ("", "progressed") else False
    if ending == "DSS":
        return {"cancer": True, "other": False}.get(cause or "", True if facts == {"dead": "yes"} else None)
    if ending in ("OS", ""):
        return True if dead else False if disease in ("none", "stable") else None if ending else True
    if disease in ("progressed", "local", "distant"):
        return True if ending != "DMFS" or disease == "distant" else None
    if dead == "yes":
        if cause == "cancer":
            return True
        is_unrelated = cause == "other" or disease == "none"
        if ending in _UNTIL_DISEASE:
            return False if is_unrelated else None
        # Some count a death without recurrence in RFS, and some censor it.
        return None if is_unrelated and ending in ("RFS", "DMFS") else True
    if disease == "present":
        return True if ending in _FROM_REMISSION else None
    return None if disease == "stable" and ending in _FROM_REMISSION else False


def as_answer(value: str) -> bool | None:
    """True for any way to write yes, False for no, and None for all else."""
    text = {"+": "yes", "(+)": "yes", "-": "no", "−": "no", "(−)": "no", "(-)": "no"}.get(value) or words(
        value
    ) * (value[0] != "-")
    text = re.sub(r"^[01] (?=\D)", "", text)
    return True if re.fullmatch(_YES, text) else False if re.fullmatch(_NO, text) else None


def _yes_is_event(header: str, ending: Ending, is_numeric: bool) -> tuple[bool | None, Basis]:
    text = words(header)
    has_status_word = re.search(_STATUS_WORD, text)
    if re.search(r"cens|zens", text):
        # 1 under "censor" goes both ways in real files.
        return (False if not is_numeric and "censored" in text.split() else None), "header"
    if re.search(rf"\b({_ALIVE})\b", text):
        return (
            None if re.search(rf"\b({_DEAD})\b", text) or (is_numeric and has_status_word) else False
        ), "header"
    if re.search(r"\bevent\b(?! free)", text):
        return True, "header"
    if re.search(rf"\b({_NOT}|\w*frei|\w*free|ned|remission|control)\b", text):
        if has_status_word:
            return (True if is_numeric else None), "convention"
        return (None if is_numeric or "survival" in text else False), "header"
    if re.search(rf"\b({_DEAD}|{_GREW})\b", text):
        return True, "header"
    is_about_living = re.search(
        r"\b(surv|survival|vital|\w*uberleben|survie|supervivencia|sopravvivenza)\b", text
    )
    return (None if is_about_living and not (has_status_word and is_numeric) else True), "convention"


def _by_words(header: str, values: list[str], ending: Ending) -> dict[str, bool | None]:
    meanings = {value: is_event(value, ending) for value in values}
    causes = {value: alternatives(value)[0].get("cause") for value in values if says_dead(value)}
    if ending == "DSS" and any(causes.values()):
        # Beside deaths that have a cause, a plain death is of none that is known.
        meanings |= {value: None for value, cause in causes.items() if not cause}
    for value in (value for value, meaning in meanings.items() if meaning is None):
        # cBioPortal's specification: 1:… is the event, and 0:… is not.
        if coded := re.match(r"([01]):\D", value):
            meanings[value] = coded[1] == "1"
        elif not value.isdigit() and (answer := as_answer(value)) is not None:
            yes_is_event = _yes_is_event(header, ending, False)[0]
            meanings[value] = None if yes_is_event is None else answer == yes_is_event
    return meanings


def _by_legend(
    header: str, values: list[str], legend: dict[str, str], ending: Ending
) -> dict[str, bool | None]:
    said = {v: legend[v.casefold()] for v in values if v.casefold() in legend}
    meaning_of = _by_words(header, list(said.values()), ending)
    meanings = {
        v: meaning_of.get(said.get(v, "")) for v in values if said.get(v, "").casefold() not in UNKNOWN
    }
    if len(values) == 2 and len(said) == 1 and (stated := meanings.get(next(iter(said)))) is not None:
        return {value: stated == (value in said) for value in values}
    return meanings
