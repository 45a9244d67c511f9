"""The one vocabulary of what columns are called. Its words are in vocabulary.toml."""

import re
import tomllib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path


@lru_cache(maxsize=8192)
def words(text: str) -> str:
    """`PtID`, `pt_id` and `Pt. ID` all give "pt id"."""
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()))


@dataclass(frozen=True)
class Term:
    names: Sequence[str]
    unless: str = ""
    levels: str = ""
    # Values that show the concept under any header.
    by_levels: str = ""
    range: Sequence[float] = ()
    label: str = ""
    demographic: bool = False
    biomarker: bool = False

    @cached_property
    def _tiers(self) -> re.Pattern[str]:
        joined = (re.sub(r"\n *", "", name).replace("~", r"\b.*\b") for name in self.names)
        return re.compile("|".join(f"(?P<t{tier}>{name})" for tier, name in enumerate(joined)))

    def rank(self, *headers: str) -> int | None:
        """0 for the surest of its names. None if no header is one of them, or if one rules it out."""
        spelled = set(map(words, headers))
        if not any(map(self._tiers.fullmatch, spelled)):
            return None
        tiers = [
            int(m.lastgroup[1:]) for text in spelled if (m := self._tiers.fullmatch(text)) and m.lastgroup
        ]
        if self.unless and any(re.search(rf"\b({self.unless})\b", text) for text in spelled):
            return None
        return min(tiers)


TERMS = {
    key: Term(**fields)
    for key, fields in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items()
}
# In the order of a paper's first table.
CONCEPTS = {key: term for key, term in TERMS.items() if term.label}
# What a clinician knows of any patient's outlook, in the order in which models take them.
PROGNOSTIC = ("age", "sex", "stage", "performance", "histology", "grade", "smoking")


def says(term: str, *headers: str) -> bool:
    return TERMS[term].rank(*headers) is not None


def possible_range(*headers: str) -> Sequence[float]:
    """Empty where any number is possible, as for an age in days."""
    if re.search(
        r"\b(days?|weeks?|months?|log|z|scaled|centered|change|diff\w*)\b", words(" ".join(headers))
    ):
        return ()
    return next((term.range for term in TERMS.values() if term.range and term.rank(*headers) is not None), ())
