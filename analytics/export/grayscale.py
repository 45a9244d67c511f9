"""A figure without colour, in which groups differ by shade, dash, symbol and hatching."""

from cohortlens.analytics.export.colors import channels, colours_in, recoloured
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Spec

_DASHES = ("solid", "9px,4px", "2px,3px", "9px,3px,2px,3px", "16px,5px", "5px,5px")
_SYMBOLS = ("circle", "square", "triangle-up", "diamond", "x", "triangle-down")
_HATCHES = ("", "", "/", "x", "-", ".", "\\", "|", "+")
# Lighter than this, a group's label is hard to read.
_LIGHTEST_GROUP = 140


def applied(spec: Spec) -> Spec:
    used = colours_in(spec)
    groups = [code for code in used if code in theme.PALETTE] if len(used) > 8 or _has_scale(used) else used
    scale = [code for code in used if code not in groups]
    # Both ends of a blue-to-red scale are dark, so shade alone would lose the sign.
    cool = {code for code in scale if _is_cool(code)} if not all(map(_is_cool, scale)) else set()
    # Black bars would hide the lines that are drawn over them.
    darkest = 95 * any(trace.get("type") == "bar" for trace in spec["data"])
    step = (_LIGHTEST_GROUP - darkest / 2) / max(1, len(groups) - 1)
    shades = {code: darkest + index * step for index, code in enumerate(groups)}
    has_cells = any(trace.get("type") == "bar" and cool & set(colours_in(trace)) for trace in spec["data"])
    if cool and not has_cells:
        shades |= {code: 95 - 0.5 * (channels(code)[0] - channels(code)[2]) for code in scale}
    traces = [_marked(trace, groups, cool) for trace in spec["data"]]
    return recoloured({**spec, "data": traces}, lambda code: _grey(shades.get(code, _lightness(code))))


def _has_scale(used: list[str]) -> bool:
    return any(code not in theme.PALETTE for code in used) and (
        len(used) > 3 or max(map(_lightness, used)) > 170
    )


def _marked(trace: Spec, groups: list[str], cool: set[str]) -> Spec:
    line, marker = trace.get("line") or {}, trace.get("marker") or {}
    colour = marker.get("color")
    if trace.get("type") == "bar":
        fills = colour if isinstance(colour, list) else [colour]
        hatches = [_pick(_HATCHES, fill, groups) or ("/" if fill in cool else "") for fill in fills]
        pattern = {"shape": hatches if fills is colour else hatches[0], "fillmode": "overlay", "size": 5}
        return (
            trace | {"marker": {"pattern": pattern | {"solidity": 0.2}, **marker}} if any(hatches) else trace
        )
    if trace.get("type", "scatter") != "scatter":
        return trace
    # A broken line is a row of censor marks or intervals, too short for dashes.
    is_curve = line.get("width") != 0 and None not in trace.get("x", ())
    if is_curve and (dash := _pick(_DASHES, line.get("color"), groups)):
        trace = trace | {"line": {"dash": dash, **line}}
    if symbol := _pick(_SYMBOLS, colour, groups):
        trace = trace | {"marker": {"symbol": symbol, **marker}}
    return trace


def _pick(styles: tuple[str, ...], colour: object, groups: list[str]) -> str:
    return styles[groups.index(colour) % len(styles)] if isinstance(colour, str) and colour in groups else ""


def _is_cool(code: str) -> bool:
    return channels(code)[2] > channels(code)[0]


def _lightness(code: str) -> float:
    red, green, blue = channels(code)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def _grey(level: float) -> str:
    return "#" + f"{min(255, max(0, round(level))):02x}" * 3
