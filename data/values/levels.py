"""The order of a category's levels. The first is the reference of every comparison."""

import re
from collections.abc import Iterable

from cohortlens.data.values.missing import PERHAPS_UNKNOWN

INITIALS = ({"m": "male", "f": "female"}, {"y": "yes", "n": "no"})
_UNASSESSED = re.compile(r"[cp]?[tnmg]x|other")
_SCALES = [
    scale.split(", ")
    for scale in (
        "none, very low, low, mild, medium, mid, intermediate, moderate, high, severe, very high",
        "cr, pr, sd, non-cr/non-pd, pd",
        "complete response, partial response, stable disease, progressive disease",
        "never, never smoker, previous, former, former smoker, ex, ever, current, current smoker",
        "well, moderate, moderately, poor, poorly, undifferentiated",
        "pre, peri, post",
    )
]
_REFERENCE = re.compile(
    r"no|n|false|unchecked|neg(ative)?|-|absent|none|never|normal|wt|wild[ -]?type|primary|alive|living"
)
_CONTROL = re.compile(
    r"\b(placebo|pbo|control|ctrl|standard|soc|observation|obs|none|no|untreated|usual care|bsc|comparator)\b"
)
_CHEMOTHERAPY = re.compile(r"chemo|taxel|platin|pemetrexed|gemcitabine|dacarbazine|fluorouracil|fol[fx]")
_ROMAN = re.compile(r"^((?:stage|grade|figo)?\s*)(iv|i{1,3})(?=[abc]?\d?$)")
_ROMAN_VALUES = {"i": "1", "ii": "2", "iii": "3", "iv": "4"}


def folded(level: str) -> str:
    """The same for spellings that differ in case, spacing or a full stop."""
    if level.isalnum():
        return level.casefold()
    return re.sub(r"(?<=[^\W\d])[-_ ](?=[^\W\d])", "", level.casefold().removesuffix("."))


def find(wanted: str, present: Iterable[str]) -> str | None:
    """The level that is meant, though a newer file may spell it another way: Adeno for adeno, Male for M."""
    present = list(present)
    if wanted in present:
        return wanted
    pairs = ({*pair} for spelt_out in INITIALS for pair in spelt_out.items())
    spellings = next((pair for pair in pairs if folded(wanted) in pair), {folded(wanted)})
    same = [level for level in present if folded(level) in spellings]
    return same[0] if len(same) == 1 else None


def order(values: Iterable[str]) -> tuple[tuple[str, ...], bool]:
    """Levels in the order a clinician would write them, and whether that order is a scale."""
    levels = sorted(values, key=_natural)
    last = [
        level
        for level in levels
        if level.casefold() in PERHAPS_UNKNOWN or _UNASSESSED.fullmatch(level.casefold())
    ]
    known = [level for level in levels if level not in last]
    for scale in _SCALES:
        if len(known) > 1 and all(level.casefold() in scale for level in known):
            return (*sorted(known, key=lambda level: scale.index(level.casefold())), *last), not last
    is_scale = len(known) > 2 and all(_is_rank(level.casefold()) for level in known)
    known.sort(key=lambda level: not _REFERENCE.fullmatch(level.casefold()))
    return (*known, *last), is_scale and not last


def control_first(arms: tuple[str, ...]) -> tuple[str, ...]:
    """Placebo or standard care leads; failing that, the plainest chemotherapy."""

    def rank(arm: str) -> tuple[int, int]:
        name = arm.casefold()
        if _CONTROL.search(name):
            return 0, len(name)
        return (1, len(name)) if _CHEMOTHERAPY.search(name) else (2, 0)

    control = min(arms, key=rank)
    return (control, *(arm for arm in arms if arm != control))


def _is_rank(level: str) -> bool:
    return bool(_ROMAN.match(level) or re.fullmatch(r"(stage |grade |[cp]?[tnmg])?\d+[abc]?", level))


def _natural(level: str) -> tuple[object, ...]:
    """Sorts 2 before 10, IIB before III, and "<65" before "65-80" before ">80"."""
    text = _ROMAN.sub(lambda match: match[1] + _ROMAN_VALUES[match[2]], level.casefold())
    side = {"<": -1, "≤": -1, ">": 1, "≥": 1}.get(text[:1], 0)
    parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", text.lstrip("<>≤≥= "))
    return [float(part) if index % 2 else part for index, part in enumerate(parts)], side, level
