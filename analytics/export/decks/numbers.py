"""The numbers that a slide rests on, as they are printed, and which of them have changed."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from cohortlens.analytics.core import tables
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.export.exhibit import MAX_COLUMNS, MAX_ROWS, Exhibit, Numbers, lists_patients

_WORDS, _HEADINGS = "On the slide", "Headings"
_LEVEL = tables.heading("level")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_SIZE = re.compile(r" \(n = [\d,]+\)")


def of_exhibit(result: Result, exhibit: Exhibit) -> Numbers:
    """Those of its table, or of the one behind its figure. Patients' rows stay out, as recipes travel."""
    key = exhibit.key if exhibit.kind == "table" else result.figures[exhibit.key].table
    found = {}
    if key and not lists_patients(result, key):
        found = _cells(*tables.readable(result.tables[key][:MAX_ROWS, :MAX_COLUMNS], percents=()))
    printed = [("finding", exhibit.headline)] * exhibit.secondary + list(_drawn(exhibit))
    names = _distinct([name for name, _ in printed])
    found[_WORDS] = {
        name: words for name, (_, words) in zip(names, printed, strict=True) if _NUMBER.search(words)
    }
    return {row: cells for row, cells in found.items() if cells}


def changes(before: Numbers, now: Numbers, told: Sequence[str] = ()) -> list[str]:
    """A line for each row. Text in the figure is listed only if it has a number that no other line has."""
    lines = []
    for row in dict.fromkeys([*now, *before]):
        old, new = before.get(row, {}), now.get(row, {})
        if row != _WORDS and old != new:
            moved = [_change(name, old, new) for name in {**new, **old} if old.get(name) != new.get(name)]
            lines.append(f"{row}{'' if old and new else ' (new)' if new else ' (gone)'}: {'; '.join(moved)}")
    known = set(_NUMBER.findall(" ".join([*told, *lines])))
    old, new = before.get(_WORDS, {}), now.get(_WORDS, {})
    for name in {**new, **old}:
        was, is_now = (Counter(_NUMBER.findall(words.get(name, ""))) for words in (old, new))
        if set((was - is_now) + (is_now - was)) - known:
            lines.append(f"{_WORDS}, {_change(name, old, new)}")
    return lines


def _change(name: str, old: dict[str, str], new: dict[str, str]) -> str:
    return f"{name} {old.get(name, 'none')} → {new.get(name, 'none')}"


def _cells(headings: list[str], rows: list[tuple[str, ...]]) -> Numbers:
    """A row goes by its first cell, a level or words after that, and the row that it is indented under."""
    naming = (
        heading == _LEVEL or not any(_NUMBER.search(row[at]) for row in rows)
        for at, heading in enumerate(headings[1:3], 1)
    )
    width = 1 + len(list(takewhile(bool, naming)))
    if len(rows) == 1 and _NUMBER.search(rows[0][0]):
        width = 0
    labels, parent = [], ""
    for row in rows:
        own = ", ".join(dict.fromkeys(filter(None, map(str.strip, row[:width])))) or "Result"
        parent = parent if row[0][:1].isspace() else own
        labels.append(own if parent == own else f"{parent}: {own}")
    # A group's size is a number like any other, and no part of its name.
    names = _distinct([_SIZE.sub("", heading) for heading in headings])
    sized = {
        name: found[0].strip(" ()")
        for name, h in zip(names, headings, strict=True)
        if (found := _SIZE.search(h))
    }
    return {_HEADINGS: sized} | {
        label: {name: cell for name, cell in zip(names[width:], row[width:], strict=True) if cell}
        for label, row in zip(_distinct(labels), rows, strict=True)
    }


def _drawn(exhibit: Exhibit) -> Iterator[tuple[str, str]]:
    for trace in exhibit.spec.get("data", ()):
        if isinstance(trace.get("text"), list) and (
            "text" in trace.get("mode", "") or trace.get("type") == "bar"
        ):
            yield (
                _plain(trace.get("name") or "labels"),
                _plain(" | ".join(map(str, trace["text"][:MAX_ROWS]))),
            )
    for note in exhibit.spec.get("layout", {}).get("annotations", ())[:MAX_ROWS]:
        yield "text", _plain(note.get("text", ""))


def _plain(markup: str) -> str:
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def _distinct(names: list[str]) -> list[str]:
    seen, distinct = Counter[str](), []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct
