"""Finds and changes the colours in a figure's description, as six-digit codes, keeping any transparency."""

import re
from collections.abc import Callable
from typing import Any

from cohortlens.analytics.figures import theme

_COLOUR = re.compile(r"#[0-9a-fA-F]{6}\b|rgba?\((\d+), ?(\d+), ?(\d+)(?:, ?([\d.]+))?\)")
_COLOURED_SPAN = re.compile(r"<span [^>]*>")
# The theme's greys are slightly blue.
_LEAST_CHROMA = 32


def recoloured(value: Any, change: Callable[[str], str], key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: recoloured(item, change, name) for name, item in value.items()}
    if isinstance(value, list):
        return [
            recoloured(item, change, key) if isinstance(item, str | list | dict) else item for item in value
        ]
    if not isinstance(value, str):
        return value
    if "color" in key:
        return _COLOUR.sub(lambda found: _changed(found, change), value)
    return _COLOURED_SPAN.sub(lambda tag: recoloured(tag[0], change, "color"), value)


def colours_in(spec: dict[str, Any]) -> list[str]:
    """Those that are not greys, in the order of their first use."""
    found: dict[str, str] = {}
    own = {**spec, "layout": {**spec.get("layout", {}), "template": None}}
    recoloured(own, lambda code: found.setdefault(code, code))
    return [code for code in found if max(channels(code)) - min(channels(code)) >= _LEAST_CHROMA]


def channels(code: str) -> bytes:
    return bytes.fromhex(code[1:])


def _changed(found: re.Match[str], change: Callable[[str], str]) -> str:
    if found[0].startswith("#"):
        return change(found[0].lower())
    code = change("#" + bytes(map(int, found.groups()[:3])).hex())
    return theme.translucent(code, float(found[4])) if found[4] else code
