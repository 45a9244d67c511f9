"""What reading found out about the data: a rule that was applied, or a question that is still open."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import orjson

from cohortlens.data.errors import InputError

FindingKind = Literal[
    "rows",
    "patients",
    "overlap",
    "pairs",
    "samples",
    "sequenced",
    "missing",
    "limit",
    "spelling",
    "decimal",
    "dates",
    "unit",
    "status",
    "endpoint",
    "entry",
    "response",
    "timing",
    "identifier",
    "impossible",
    "levels",
    "doubt",
]


@dataclass(frozen=True)
class Choice:
    """One reading, with the counts that it gives, and the part of a recipe that picks it."""

    label: str
    recipe: dict[str, Any]


@dataclass(frozen=True)
class Finding:
    """It goes with every result that uses its `columns`, so its `text` never names a patient.

    An open one is a question, and holds up those results until one of its `choices` is in the recipe.
    """

    kind: FindingKind
    text: str
    columns: tuple[str, ...] = ()
    patients: tuple[str, ...] = ()
    choices: tuple[Choice, ...] = ()
    is_open: bool = False
    # The endpoint that it is about, where other endpoints may use the same columns.
    endpoint: str = ""
    # The flag that also answers it.
    flag: str = ""

    @property
    def holds_columns(self) -> bool:
        """Whether its columns wait for the answer. Other questions are about one use of them."""
        return self.is_open and not self.endpoint and self.kind != "response"

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Finding:
        lists = {key: tuple(fields[key]) for key in ("columns", "patients")}
        return cls(**{**fields, **lists, "choices": tuple(Choice(**c) for c in fields["choices"])})


class Question(InputError):
    """An open finding stands in the way. The message gives a script its answers."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding
        ways = f"with {finding.flag}, " if finding.flag else ""
        lines = [f"{finding.text} Answer {ways}in the review on the Data page, or in a recipe (--recipe):"]
        for choice in finding.choices:
            lines += [f"  # {' '.join(choice.label.split())}", *(f"  {x}" for x in _toml(choice.recipe))]
        super().__init__("\n".join(lines))

    def __reduce__(self) -> tuple[type, tuple[Finding]]:
        return Question, (self.finding,)


def _toml(settings: Mapping[str, Any], above: str = "") -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, Mapping) and value:
            yield from _toml(value, f"{above}{_key(key)}.")
        else:
            yield f"{above}{_key(key)} = {_inline(value)}"


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _inline(key)


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_key(key)} = {_inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    return orjson.dumps(value).decode()
