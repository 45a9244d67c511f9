"""SVG paths as lists of points, moved into place and trimmed to the axes, since PowerPoint cannot clip."""

import cmath
import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from cohortlens.analytics.export.page import Box

# A point is x + yj.
Point = complex
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_ARGUMENT_COUNTS = {"M": 2, "L": 2, "H": 1, "V": 1, "C": 6, "Q": 4, "A": 7}
_CURVE_STEPS = 12


class Outline(NamedTuple):
    points: Sequence[Point]
    closed: bool


class Transform(NamedTuple):
    """Where the origin goes, and where a step along each axis leads."""

    origin: Point = 0
    across: Point = 1
    down: Point = 1j

    def __call__(self, point: Point) -> Point:
        return self.origin + point.real * self.across + point.imag * self.down

    def then_inside(self, attribute: str | None) -> Transform:
        """This transform, with that of a child's `transform` attribute applied first."""
        outer = self
        for name, arguments in re.findall(r"(\w+)\(([^)]*)\)", attribute or ""):
            inner = _transform(name, numbers(arguments))
            origin = outer(inner.origin)
            outer = Transform(origin, outer(inner.across) - outer.origin, outer(inner.down) - outer.origin)
        return outer


def numbers(text: str) -> list[float]:
    return [float(number) for number in re.findall(_NUMBER, text)]


def bounds(points: Sequence[Point]) -> Box:
    xs, ys = [point.real for point in points], [point.imag for point in points]
    return Box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))


@lru_cache(maxsize=64)
def of_path(path: str) -> tuple[Outline, ...]:
    outlines: list[Outline] = []
    points: list[Point] = [0]
    for letter, values in _commands(path):
        here = points[-1]
        origin = here if letter.islower() else 0
        given = [origin + complex(x, y) for x, y in zip(values[::2], values[1::2], strict=False)]
        match letter.upper():
            case "M" | "Z":
                outlines.append(Outline(points, closed=not values))
                points = given or points[:1]
            case "L":
                points += given
            case "H":
                points.append(complex(origin.real + values[0], here.imag))
            case "V":
                points.append(complex(here.real, origin.imag + values[0]))
            case "A":
                points += _arc(here, origin + complex(*values[5:]), *values[:5])
            case _:
                points += [
                    _on_curve([here, *given], (step + 1) / _CURVE_STEPS) for step in range(_CURVE_STEPS)
                ]
    return tuple(outline for outline in (*outlines, Outline(points, False)) if len(outline.points) > 1)


def trimmed(outline: Outline, clip: Box, filled: bool) -> list[Outline]:
    """What lies inside `clip`: one area, or the stretches of a line."""
    extent = bounds(outline.points)
    if (
        extent.x >= clip.x
        and extent.y >= clip.y
        and extent.right <= clip.right
        and extent.bottom <= clip.bottom
    ):
        return [outline]
    pieces = [[*outline.points, outline.points[0]] if filled or outline.closed else list(outline.points)]
    for inward, limit in ((1, clip.x), (-1, -clip.right), (1j, clip.y), (-1j, -clip.bottom)):
        pieces = [part for piece in pieces for part in _inside(piece, inward, limit)]
        if filled and pieces:
            pieces = [[*(point for piece in pieces for point in piece), pieces[0][0]]]
    return [Outline(piece, filled) for piece in pieces if len(piece) > 1]


def _inside(points: Sequence[Point], inward: complex, limit: float) -> list[list[Point]]:
    """The stretches of a line on the inner side of one edge."""
    depths = [(point / inward).real - limit for point in points]
    stretches: list[list[Point]] = [[points[0]]] if depths[0] >= 0 else []
    for (start, start_depth), (end, end_depth) in pairwise(zip(points, depths, strict=True)):
        if (start_depth >= 0) != (end_depth >= 0):
            if end_depth >= 0:
                stretches.append([])
            stretches[-1].append(start + (end - start) * start_depth / (start_depth - end_depth))
        if end_depth >= 0:
            stretches[-1].append(end)
    return stretches


def _commands(path: str) -> Iterator[tuple[str, list[float]]]:
    for letter, arguments in re.findall(r"([MLHVCQAZmlhvcqaz])([^MLHVCQAZmlhvcqaz]*)", path):
        if letter in "Zz":
            yield letter, []
            continue
        values, count = numbers(arguments), _ARGUMENT_COUNTS[letter.upper()]
        for start in range(0, len(values) - count + 1, count):
            yield {"M": "L", "m": "l"}.get(letter, letter) if start else letter, values[start : start + count]


def _on_curve(controls: list[Point], share: float) -> Point:
    while len(controls) > 1:
        controls = [start + (end - start) * share for start, end in pairwise(controls)]
    return controls[0]


def _arc(
    start: Point, end: Point, rx: float, ry: float, tilt: float, large: float, sweep: float
) -> list[Point]:
    if not rx or not ry or start == end:
        return [end]
    turn = cmath.rect(1, math.radians(tilt))
    # In this frame the ellipse is a unit circle, or a larger one if that could not reach the end.
    chord = (end - start) / turn
    half = complex(chord.real / rx, chord.imag / ry) / 2
    centre = half + half * 1j * (1 if large != sweep else -1) * math.sqrt(max(0, 1 / abs(half) ** 2 - 1))
    angle = cmath.phase((2 * half - centre) / -centre) % math.tau - (0 if sweep else math.tau)
    steps = math.ceil(abs(angle) / math.tau * min(96, 12 + 2 * max(rx, ry)))
    on_circle = (centre - centre * cmath.rect(1, angle * (step + 1) / steps) for step in range(steps))
    return [start + turn * complex(point.real * rx, point.imag * ry) for point in on_circle]


def _transform(name: str, values: list[float]) -> Transform:
    first, second, third, *rest = [*values, *[0.0] * 6]
    if name == "translate":
        return Transform(complex(first, second))
    if name == "scale":
        return Transform(0, first, 1j * (second or first))
    if name == "rotate":
        turn, centre = cmath.rect(1, math.radians(first)), complex(second, third)
        return Transform(centre - centre * turn, turn, 1j * turn)
    return Transform(complex(rest[1], rest[2]), complex(first, second), complex(third, rest[0]))
