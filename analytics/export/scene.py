"""Reads a figure's SVG as a flat list of marks and labels, each in its place on the slide."""

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from PIL import ImageColor

from cohortlens.analytics.export import outlines, svg
from cohortlens.analytics.export.outlines import Outline, Point, Transform
from cohortlens.analytics.export.page import Box
from cohortlens.analytics.export.svg_allow_list import Element

_INHERITED = {"fill", "fill-opacity", "stroke", "stroke-opacity", "stroke-width", "stroke-dasharray"}
_INHERITED |= {"font-size", "font-weight", "font-style", "text-anchor"}
Style = dict[str, str]


class Colour(NamedTuple):
    hex: str
    alpha: float


@dataclass(frozen=True)
class Hatching:
    front: Colour
    back: Colour


@dataclass(frozen=True)
class Paint:
    fill: Colour | Hatching | None
    stroke: Colour | None
    width: float
    dashes: tuple[float, ...]


@dataclass(frozen=True)
class Mark:
    """`series` is shared by the marks of one trace, and `layer` by all of a kind in one plot."""

    path: str
    transform: Transform
    paint: Paint
    clip: Box
    series: Element | None
    layer: Element | None

    def outlines(self) -> list[Outline]:
        placed = (
            Outline([self.transform(point) for point in o.points], o.closed)
            for o in outlines.of_path(self.path)
        )
        return [
            part for whole in placed for part in outlines.trimmed(whole, self.clip, bool(self.paint.fill))
        ]


@dataclass(frozen=True)
class Run:
    text: str
    size: float
    colour: Colour
    bold: bool
    italic: bool
    # 1 for a superscript and −1 for a subscript.
    raised: int = 0


@dataclass(frozen=True)
class Label:
    """`at` is on the first line's baseline, at its start, middle or end as `anchor` says."""

    lines: list[list[Run]]
    at: Point
    anchor: str
    degrees: float
    size: float


@dataclass(frozen=True)
class _State:
    transform: Transform
    clip: Box
    style: Style
    definitions: dict[str, Element]
    opacity: float = 1
    series: Element | None = None
    layer: Element | None = None


def read(figure: Element, room: Box) -> list[Mark | Label]:
    width, height = svg.size_of(figure)
    box = room.holding(width, height)
    scale = box.width / width
    definitions = {f"url(#{element.get('id')})": element for element in figure.iterfind(".//*[@id]")}
    place = Transform(complex(box.x, box.y), scale, scale * 1j)
    return list(_walk(figure, _State(place, box, {}, definitions)))


def _walk(parent: Element, outer: _State) -> Iterator[Mark | Label]:
    for element in parent:
        state = _entered(element, outer)
        if element.tag == "g":
            yield from _walk(element, state)
        elif element.tag == "text":
            yield from _label(element, state)
        elif path := _path(element):
            paint = _paint(state)
            if paint.fill or paint.stroke:
                yield Mark(path, state.transform, paint, state.clip, state.series, state.layer)


def _entered(element: Element, outer: _State) -> _State:
    transform = outer.transform.then_inside(element.get("transform"))
    clip = outer.clip
    definition = outer.definitions.get(element.get("clip-path"))
    if definition is not None and len(definition):
        inner = _placed_box(definition[0], transform.then_inside(definition[0].get("transform")))
        x, y = max(clip.x, inner.x), max(clip.y, inner.y)
        clip = Box(x, y, min(clip.right, inner.right) - x, min(clip.bottom, inner.bottom) - y)
    classes = element.get("class", "").split()
    return _State(
        transform,
        clip,
        outer.style | {name: value for name, value in element.items() if name in _INHERITED},
        outer.definitions,
        outer.opacity * _number(element.get("opacity"), 1),
        element if "trace" in classes else outer.series,
        element if "mlayer" in classes else outer.layer,
    )


@lru_cache(maxsize=256)
def _number(text: str | None, default: float = 0) -> float:
    return next(iter(outlines.numbers(text or "")), default)


def _placed_box(element: Element, transform: Transform) -> Box:
    x, y, width, height = (_number(element.get(name)) for name in ("x", "y", "width", "height"))
    return outlines.bounds([transform(complex(x, y)), transform(complex(x + width, y + height))])


def _path(element: Element) -> str:
    def lengths(*names: str) -> list[float]:
        return [_number(element.get(name)) for name in names]

    if element.tag == "rect":
        x, y, width, height = lengths("x", "y", "width", "height")
        return f"M{x},{y}h{width}v{height}h{-width}Z" if width and height else ""
    if element.tag == "circle":
        x, y, r = lengths("cx", "cy", "r")
        return f"M{x + r},{y}a{r},{r} 0 1,1 {-r},{-r}a{r},{r} 0 0,1 {r},{r}Z"
    if element.tag == "line":
        return "M{},{}L{},{}".format(*lengths("x1", "y1", "x2", "y2"))
    return element.get("d", "")


@lru_cache(maxsize=1024)
def _colour(text: str, alpha: float) -> Colour | None:
    if text.startswith("rgb"):
        red, green, blue, own_alpha, *_ = [*outlines.numbers(text), 1, 1, 1, 1]
    elif text.startswith("#") or text in ImageColor.colormap:
        red, green, blue, own_alpha = (*ImageColor.getrgb(text)[:3], 1)
    else:
        return None
    code = "".join(f"{min(255, round(channel)):02X}" for channel in (red, green, blue))
    return Colour(code, min(1, alpha * own_alpha)) if alpha * own_alpha > 0 else None


def _paint(state: _State) -> Paint:
    style, scale = state.style, abs(state.transform.across)
    fill_alpha = state.opacity * _number(style.get("fill-opacity"), 1)
    fill = style.get("fill", "black")
    width = _number(style.get("stroke-width"), 1) * scale
    stroke = _colour(style.get("stroke", "none"), state.opacity * _number(style.get("stroke-opacity"), 1))
    dashes = [dash * scale for dash in outlines.numbers(style.get("stroke-dasharray", ""))]
    return Paint(
        _hatching(state.definitions[fill]) if fill in state.definitions else _colour(fill, fill_alpha),
        stroke if width else None,
        width,
        tuple(dashes),
    )


def _hatching(definition: Element) -> Hatching:
    white = Colour("FFFFFF", 1)
    backs = [part.get("fill", "") for part in definition.iter("rect")]
    fronts = [part.get("stroke") or part.get("fill", "") for part in definition.iter("path", "circle")]
    front, back = (_colour(next(iter(found), ""), 1) or white for found in (fronts, backs))
    return Hatching(front, back)


def _label(element: Element, state: _State) -> Iterator[Label]:
    at = state.transform(complex(_number(element.get("x")), _number(element.get("y"))))
    size = _number(state.style.get("font-size"), 13) * abs(state.transform.across)
    clip = state.clip
    in_view = clip.x - size <= at.real <= clip.right + size and clip.y <= at.imag <= clip.bottom + size
    plain = _styled(Run("", size, Colour("000000", 1), False, False), state.style, state.opacity)
    lines = [child for child in element if child.get("class") == "line"] or [element]
    runs = [[run for run in _runs(line, plain, state.opacity) if run.text] for line in lines]
    if in_view and size and plain.colour.alpha and any(run.text.strip() for line in runs for run in line):
        anchor = state.style.get("text-anchor", "start")
        yield Label(runs, at, anchor, math.degrees(cmath.phase(state.transform.across)), size)


def _runs(element: Element, style: Run, opacity: float) -> Iterator[Run]:
    yield replace(style, text=element.text or "")
    for child in element:
        inner = _styled(style, dict(child.attrib), opacity)
        if shift := _number(child.get("dy")):
            inner = replace(inner, raised=1 if shift < 0 else -1)
        elif size := child.get("font-size"):
            factor = _number(size) / 100 if size.endswith("%") else _number(size) / _text_size(child)
            inner = replace(inner, size=inner.size * factor)
        yield from _runs(child, inner, opacity)
        yield replace(style, text=child.tail or "")


def _text_size(span: Element) -> float:
    sizes = (parent.get("font-size", "") for parent in span.iterancestors())
    return _number(next((size for size in sizes if size.endswith("px")), None)) or 13


def _styled(run: Run, style: Style, opacity: float) -> Run:
    if "fill" in style:
        colour = _colour(style["fill"], opacity * _number(style.get("fill-opacity"), 1))
        run = replace(run, colour=colour or Colour("FFFFFF", 0))
    if weight := style.get("font-weight"):
        run = replace(run, bold=weight == "bold" or _number(weight) >= 600)
    return replace(run, italic=run.italic or style.get("font-style") == "italic")
