"""Filters: the text `age >= 65 AND NOT sex = F`, and the patients that it keeps.

A filter is its text, in a command, a URL, a chip and a saved subgroup alike. Logic is three-valued: a
patient whose value is missing passes neither a condition nor its negation, unless `missing` is asked for.
"""

import csv
import difflib
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import reduce
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.data.values.levels import find
from cohortlens.data.values.missing import is_unknown
from cohortlens.data.variables import Variable

MAX_FILTER_LENGTH = 4000
MISSING = "missing"
_ORDERINGS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SIGNS = {"<=": "≤", ">=": "≥", "!=": "≠"}
_OPERATOR = re.compile(r"\s*(==|!=|<=|>=|=|<|>)\s*|\s+(in|IN)\s+")
_JOINER = re.compile(r"\s+(AND|OR)\s+")
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_QUOTED_OR_WORD = re.compile(rf"{_QUOTED.pattern}|(?<![^\s(])(and|or|not)(?=[\s(])", re.IGNORECASE)
_PLAIN = re.compile(r"[\w.+/-]+( [\w.+/-]+)*")
_KEYWORD = re.compile(r"\b(AND|OR|NOT|IN|in)\b")


@dataclass(frozen=True)
class Condition:
    """One comparison. A value of None stands for missing."""

    variable: Variable
    operator: str
    values: tuple[Any, ...]


@dataclass(frozen=True)
class Combination:
    word: Literal["AND", "OR", "NOT"]
    parts: tuple[Condition | Combination, ...]


Filter = Condition | Combination


def apply(cohort: Cohort, filters: Iterable[str]) -> Cohort:
    """The patients who pass every filter."""
    masks = [mask(cohort, text) for text in filters]
    return cohort.subset(np.logical_and.reduce(masks)) if masks else cohort


def mask(cohort: Cohort, text: str) -> NDArray[np.bool_]:
    return _evaluate(parse(cohort, text), cohort).fill_null(False).to_numpy()


def variables_in(cohort: Cohort, filters: Iterable[str]) -> list[Variable]:
    return list(dict.fromkeys(c.variable for text in filters for c in _conditions(parse(cohort, text))))


def describe(cohort: Cohort, text: str) -> str:
    """A filter in the reader's words, with labels in place of column names."""
    return _in_words(parse(cohort, text))


def condition(name: str, comparison: str, *values: str | float | None) -> str:
    """Write a condition that parses back to the same name and values, whatever they contain."""
    return f"{quote(name)} {comparison} {','.join(map(_spell, values))}"


def quote(text: str) -> str:
    if _PLAIN.fullmatch(text) and not _KEYWORD.search(text) and text.casefold() != MISSING:
        return text
    return '"' + text.replace('"', '""') + '"'


def all_of(filters: Sequence[str]) -> str:
    return filters[0] if len(filters) == 1 else " AND ".join(f"({text})" for text in filters)


def negated(text: str) -> str:
    """The opposite filter. Negating twice gives the first one back."""
    if re.fullmatch(r"NOT \(_*\)", _outside_quotes_and_brackets(text)):
        return text[len("NOT (") : -1]
    return f"NOT ({text})"


def split_list(text: str) -> list[str]:
    """The items of a comma-separated list. An item that has a comma goes in double quotes."""
    items = next(csv.reader([text.replace("\n", ",").replace("\r", "")], skipinitialspace=True), [])
    return [item.strip() for item in items if item.strip()]


def parse(cohort: Cohort, text: str) -> Filter:
    if len(text) > MAX_FILTER_LENGTH:
        raise InputError(f"A filter can be {MAX_FILTER_LENGTH:,} characters long at most.")
    try:
        return _parse_in_any_case(cohort, text)
    except RecursionError:
        raise InputError("This filter is nested too deeply. Write it as several filters.") from None


def _parse_in_any_case(cohort: Cohort, text: str) -> Filter:
    """As written first, since a name or value can hold a joining word, as `head and neck` does."""
    try:
        return _parse(cohort, text)
    except InputError:
        capitals = _QUOTED_OR_WORD.sub(lambda found: found[0].upper() if found[1] else found[0], text)
        if capitals == text:
            raise
        return _parse(cohort, capitals)


def _parse(cohort: Cohort, text: str) -> Filter:
    text = text.strip()
    outside = _outside_quotes_and_brackets(text)
    # In `race = BLACK OR AFRICAN AMERICAN` no comparison follows the OR, so it is part of the value.
    joiners = list(_JOINER.finditer(outside))
    ends = [joiner.start() for joiner in joiners[1:]] + [len(text)]
    joiners = [j for j, end in zip(joiners, ends, strict=False) if _OPERATOR.search(text, j.end(), end)]
    for word in ("OR", "AND"):
        if cuts := [joiner for joiner in joiners if joiner[1] == word]:
            starts, stops = [0, *(c.end() for c in cuts)], [*(c.start() for c in cuts), len(text)]
            return Combination(
                word, tuple(_parse(cohort, text[a:b]) for a, b in zip(starts, stops, strict=True))
            )
    if re.match(r"NOT[\s(]", text):
        return Combination("NOT", (_parse(cohort, text[3:]),))
    if re.fullmatch(r"\(_*\)", outside):
        return _parse(cohort, text[1:-1])
    return _parse_condition(cohort, text, outside)


def _outside_quotes_and_brackets(text: str) -> str:
    """The text with everything inside quotes and brackets blanked, at the same positions."""
    depth, kept = 0, []
    for character in _QUOTED.sub(lambda match: "_" * len(match[0]), text):
        depth -= character == ")" and depth > 0
        kept.append("_" if depth else character)
        depth += character == "("
    return "".join(kept)


def _parse_condition(cohort: Cohort, text: str, outside: str) -> Condition:
    splits = list(_OPERATOR.finditer(outside))
    if not splits:
        raise InputError(
            f"The filter '{text}' has no comparison. Write COLUMN OP VALUE, with = != < <= > >= or in."
        )
    # A name can hold an operator, as `Time in months` does: take the first split that makes sense.
    errors: list[InputError] = []
    for split in splits:
        try:
            variable = cohort.variable(_unquote(text[: split.start()]))
        except InputError as error:
            errors.insert(0, error)
            continue
        cohort.require([variable.name])
        try:
            return _checked(_compared(variable, split, text))
        except InputError as error:
            errors.append(error)
    raise errors[-1]


def _compared(variable: Variable, split: re.Match[str], text: str) -> Condition:
    comparison = "in" if split[2] else split[1].replace("==", "=")
    rest = text[split.end() :]
    items = re.findall(r'(?:"(?:[^"]|"")*"|[^,])+', rest) if comparison == "in" else [rest]
    if not rest or not items:
        raise InputError(f"The filter '{text}' has no value after {comparison}.")
    return Condition(variable, comparison, tuple(_value(variable, item.strip()) for item in items))


def _checked(found: Condition) -> Condition:
    variable = found.variable
    if found.operator in _ORDERINGS:
        if None in found.values:
            raise InputError(f"Compare {variable.name} with missing by = or !=.")
        if variable.kind == "text" or (
            variable.kind == "category" and not (variable.ordered or variable.has_numerals)
        ):
            raise InputError(f"The values of {variable.name} have no order. Use =, != or in.")
    return found


def _value(variable: Variable, item: str) -> Any:
    text = _unquote(item)
    if item.casefold() in (MISSING, variable.missing_label):
        # A sheet can have a real level called Missing; its exact spelling picks that level.
        return text if text != MISSING and text in variable.levels else None
    if variable.kind == "text" or text in variable.levels:
        return text
    if variable.kind == "date":
        try:
            return date.fromisoformat(text)
        except ValueError:
            raise InputError(f"{variable.name} holds dates. Write '{text}' as YYYY-MM-DD.") from None
    number = _number(text)
    if variable.kind == "number" or variable.has_numerals:
        if number is None:
            raise InputError(
                f"{variable.name} holds numbers, and '{text}' is not one. Join conditions by AND or OR."
            )
        if variable.kind == "number":
            return number
        return next((level for level in variable.levels if _number(level) == number), number)
    if level := find(text, variable.levels):
        return level
    if is_unknown(text):
        return None
    shown = (
        variable.levels
        if len(variable.levels) <= 12
        else difflib.get_close_matches(text, variable.levels, 6, 0)
    )
    raise InputError(f"{variable.name} has no value '{text}'. Its values include: {'; '.join(shown)}.")


def _evaluate(node: Filter, cohort: Cohort) -> pl.Series:
    if isinstance(node, Combination):
        parts = [_evaluate(part, cohort) for part in node.parts]
        return (
            ~parts[0]
            if node.word == "NOT"
            else reduce(operator.and_ if node.word == "AND" else operator.or_, parts)
        )
    variable, column = node.variable, cohort.column(node.variable.name)
    present = [value for value in node.values if value is not None]
    if variable.kind == "category":
        passing = [code for code, level in enumerate(variable.levels) if _level_passes(node, level)]
        matches = column.to_physical().cast(pl.Int64).is_in(passing)
    elif node.operator in _ORDERINGS:
        matches = _ORDERINGS[node.operator](
            column.cast(pl.Date) if variable.kind == "date" else column, present[0]
        )
    else:
        matches = column.is_in(pl.Series(present, dtype=column.dtype).implode())
    if None in node.values:
        matches = matches.fill_null(True)
    return ~matches if node.operator == "!=" else matches


def _level_passes(node: Condition, level: str) -> bool:
    levels = node.variable.levels
    if node.operator not in _ORDERINGS:
        if (stranger := next((v for v in node.values if isinstance(v, float)), None)) is not None:
            raise InputError(
                f"{node.variable.name} has no value {stranger:g}. Its values are {', '.join(levels[:12])}."
            )
        return level in node.values
    rank: Callable[[Any], float] = float if node.variable.has_numerals else levels.index
    return bool(_ORDERINGS[node.operator](rank(level), rank(node.values[0])))


def _conditions(node: Filter) -> list[Condition]:
    return [node] if isinstance(node, Condition) else [c for part in node.parts for c in _conditions(part)]


def _in_words(node: Filter, inside: str = "") -> str:
    if isinstance(node, Condition):
        values = [
            node.variable.missing_label if v is None else f"{v:.12g}" if isinstance(v, float) else str(v)
            for v in node.values
        ]
        # These words go onto slides.
        if node.variable.role == "identifier":
            values = [f"{len(values)} withheld"]
        sign = ":" if node.operator in ("=", "in") else f" {_SIGNS.get(node.operator, node.operator)}"
        return f"{node.variable.label}{sign} {', '.join(values)}"
    if node.word == "NOT":
        return f"NOT ({_in_words(node.parts[0])})"
    if words := _range_in_words(node):
        return words
    words = f" {node.word} ".join(_in_words(part, node.word) for part in node.parts)
    return f"({words})" if inside not in ("", node.word) else words


def _range_in_words(node: Combination) -> str | None:
    """`55 ≤ Age < 75`."""
    match node:
        case Combination("AND", (Condition(low, ">=", (float(start),)), Condition(high, "<" | "<=") as end)):
            if low == high and low.role != "identifier":
                return f"{start:.12g} ≤ {_in_words(end)}"
    return None


def _spell(value: str | float | None) -> str:
    if value is None:
        return MISSING
    return quote(value) if isinstance(value, str) else np.format_float_positional(value, trim="-")


def _unquote(text: str) -> str:
    text = text.strip()
    return text[1:-1].replace('""', '"') if _QUOTED.fullmatch(text) else text


def _number(text: str) -> float | None:
    try:
        number = float(text.replace("−", "-"))
    except ValueError:
        return None
    return number if np.isfinite(number) else None
