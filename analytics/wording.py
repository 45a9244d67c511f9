"""Numbers as a clinical journal prints them."""

import math
from collections.abc import Iterable

from cohortlens.data.phrases import listing as listing

NOT_ESTIMABLE = "not estimable"


def number(value: float | None, decimals: int | None = None, absent: str = NOT_ESTIMABLE) -> str:
    """With a true minus sign; to about three significant figures unless `decimals` is given."""
    if value is None or not math.isfinite(value):
        return absent
    if decimals is None:
        size = abs(value)
        if 0 < size < 0.001 or size >= 1e9:
            return f"{value:.1e}".replace("-", "−")
        decimals = 0 if size >= 100 or size == 0 else 1 if size >= 5 else 2 if size >= 0.1 else 3
    return f"{value:z,.{decimals}f}".replace("-", "−")


def limit(end: float | None, decimals: int | None, nulls: Iterable[float], absent: str = "NE") -> str:
    """An interval's end, with further decimals where rounding would hide its side of a null value."""
    text = number(end, decimals, absent)
    for null in nulls:
        places = len(text.partition(".")[2])
        while end is not None and abs(end - null) > 1e-6 and round(end, places) == null and "e" not in text:
            places += 1
            text = number(end, places)
    return text


def interval(
    low: float | None, high: float | None, decimals: int | None = 2, absent: str = "NE", *, null: float = 0
) -> str:
    ends = [limit(end, decimals, [null], absent) for end in (low, high)]
    return (" to " if any(end.startswith("−") for end in ends) else "–").join(ends)


def estimate(
    value: float | None, low: float | None, high: float | None, decimals: int | None = 2, *, null: float = 0
) -> str:
    """`0.73 (0.62–0.86)`."""
    if value is None or not math.isfinite(value):
        return NOT_ESTIMABLE
    return f"{number(value, decimals)} ({interval(low, high, decimals, null=null)})"


def p_value(p: float | None) -> str:
    """`0.025` or `<0.0001`: never zero, and never rounded across 0.05."""
    if p is None or math.isnan(p):
        return "not testable"
    if p < 0.0001:
        return "<0.0001"
    if p > 0.99:
        return ">0.99"
    decimals = 4 if p < 0.001 or 0.0495 <= p < 0.05 else 3 if p < 0.1 else 2
    return f"{min(p, 0.0499) if p < 0.05 else p:.{decimals}f}"


def p_phrase(p: float | None, name: str = "p") -> str:
    """`p = 0.025` or `p < 0.0001`."""
    text = p_value(p)
    if text[0] in "<>":
        return f"{name} {text[0]} {text[1:]}"
    return f"{name} = {text}" if text[0].isdigit() else text


def percent(share: float | None, decimals: int = 0) -> str:
    if share is None or not math.isfinite(share):
        return NOT_ESTIMABLE
    return f"{number(100 * share, decimals)}%"


def count(n: int, noun: str, plural: str = "") -> str:
    """`1 patient`, `1,137 patients`."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"
