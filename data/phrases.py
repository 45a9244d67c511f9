"""Lists in words, for messages about data and about results alike."""

from collections.abc import Iterable


def listing(items: Iterable[object], most: int = 8) -> str:
    """`a, b and c`, or `a, b and 5 more`."""
    words = [*map(str, items)]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
