"""Whether a cell is like those of its column, which tells patients from headings, totals and remarks."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from cohortlens.data.values.missing import MARKS, NEVER_A_NUMBER

Row = Sequence[str | None]
_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_GROUPED = re.compile(r"-?\d{1,3}([,' ]\d{3})+\.\d+|-?\d{1,3}([,' ]\d{3}){2,}")


def tidy(cell: object) -> str:
    """The cell's text, or "" if it is empty or means missing."""
    text = "" if cell is None else " ".join(str(cell).split())
    return "" if text.casefold() in MARKS else text


def number(text: str) -> float | None:
    text = re.sub("[,' ]", "", text) if _GROUPED.fullmatch(text) else text
    return float(text.replace(",", ".").replace("−", "-")) if _NUMBER.fullmatch(text) else None


def _shape(text: str) -> str:
    """P001 and AB17 both give a9."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", text))


class Column:
    """What some rows of a column hold."""

    def __init__(self, written: Iterable[object]) -> None:
        every = [tidy(cell).casefold() for cell in written]
        self.values = [text for text in every if text and text not in NEVER_A_NUMBER]
        self.distinct = set(every) - {""}
        self.is_full = all(every)

    @cached_property
    def numbers(self) -> list[float]:
        """Nothing, unless numbers are most of it."""
        found = [value for value in map(number, self.values) if value is not None]
        return found if 2 * len(found) > len(self.values) else []

    @cached_property
    def has_digits(self) -> bool:
        """Whether nearly every value has one, as numbers, dates and most IDs do."""
        return sum(bool(re.search(r"\d", text)) for text in self.values) > 0.9 * len(self.values)

    @cached_property
    def is_unique(self) -> bool:
        return len(set(self.values)) > 0.9 * len(self.values)

    @cached_property
    def _shapes(self) -> set[str]:
        return set(map(_shape, self.distinct))

    def holds(self, text: str) -> bool:
        """Whether this is one of its levels, or a number, date or ID of its form."""
        if text.casefold() in self.distinct or (self.numbers and number(text) is not None):
            return True
        return bool(re.search(r"\d", text)) and _shape(text) in self._shapes

    def could_name(self, text: str) -> bool:
        """Whether this is a column of names, and the text could be one more."""
        return self.is_unique and not self.has_digits and _shape(text) in {*self._shapes, "a", "a a", "a a a"}
