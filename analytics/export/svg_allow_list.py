"""Rebuilds a browser's SVG from known parts, as the converter would open any file or URL that it names."""

import re
from itertools import groupby

from lxml import etree

from cohortlens.analytics.export import typeface
from cohortlens.analytics.export.page import Drawing
from cohortlens.data.errors import InputError

type Element = etree._Element
MAX_ELEMENTS = 300_000

_DEFINITIONS = {"clipPath", "pattern"}
_DRAWN = {"path", "rect", "circle", "line", "text", "tspan"}
_CONTAINERS = {"g", "defs"}
_NUMBERS = re.compile(r"(?:[-+\d., e%]|px|em)+")
_WORD = re.compile(r"[\w -]+")
_COLOUR = re.compile(r"[a-z]+|#[0-9a-fA-F]{3,6}|rgba?\([\d., ]+\)")
_REFERENCE = re.compile(r"""url\(["']?#([\w.-]+)["']?\)""")
_PATTERNS = {
    **dict.fromkeys(["x", "y", "dx", "dy", "x1", "x2", "y1", "y2", "cx", "cy", "r", "rx", "ry"], _NUMBERS),
    **dict.fromkeys(["width", "height", "font-size", "stroke-width", "stroke-dasharray"], _NUMBERS),
    **dict.fromkeys(["opacity", "fill-opacity", "stroke-opacity", "stroke-miterlimit"], _NUMBERS),
    **dict.fromkeys(
        ["class", "text-anchor", "font-weight", "font-style", "fill-rule", "stroke-linecap"], _WORD
    ),
    **dict.fromkeys(["stroke-linejoin", "patternUnits"], _WORD),
    **dict.fromkeys(["fill", "stroke"], _COLOUR),
    **dict.fromkeys(
        ["transform", "patternTransform"],
        re.compile(r"(?:(?:translate|rotate|scale|matrix)\([-+\d., e]+\) ?)+"),
    ),
    "d": re.compile(r"[-+\d.,\seMmLlHhVvCcQqAaZz]+"),
}
REFUSAL = "The browser sent a figure that cannot be read. Reload the page and export again."


def cleaned(svg: str, drawing: Drawing, prefix: str) -> Element:
    """An `svg` element with no namespace and no styles, whose ids all start with `prefix`."""
    try:
        parser = etree.XMLParser(resolve_entities=False, no_network=True, load_dtd=False)
        source = etree.fromstring(typeface.printable(svg).encode(), parser)
        size = (round(float(source.get("width", 0))), round(float(source.get("height", 0))))
    except etree.XMLSyntaxError, ValueError, OverflowError:
        raise InputError(REFUSAL) from None
    if size not in drawing.sizes or source.getroottree().docinfo.doctype:
        raise InputError(REFUSAL)
    if svg.count("<") > 2 * MAX_ELEMENTS:
        raise InputError(
            f"A figure can be exported with {MAX_ELEMENTS:,} marks at most. Narrow the subgroup."
        )
    defined = (element.get("id") for element in source.iter(*(f"{{*}}{tag}" for tag in _DEFINITIONS)))
    ids = {old: f"{prefix}-{index}" for index, old in enumerate(defined)}
    root = etree.Element("svg", width=str(size[0]), height=str(size[1]))
    _copy_children(source, root, ids)
    return root


def _copy_children(source: Element, target: Element, ids: dict[str, str]) -> None:
    for child in source.iterchildren(etree.Element):
        tag = child.tag.rpartition("}")[2]
        if tag not in _DRAWN and tag not in _CONTAINERS and child.get("id") not in ids:
            continue
        attributes = _attributes(child, ids)
        if attributes is None or (tag == "path" and "d" not in attributes):
            continue
        if tag in _DEFINITIONS:
            # A definition that named another could repeat without end.
            copy = etree.SubElement(target, tag, _attributes(child, {}), id=ids[child.get("id")])
            _copy_children(child, copy, {})
        elif tag in _DRAWN or tag in _CONTAINERS:
            copy = etree.SubElement(target, tag, attributes)
            if tag in ("text", "tspan"):
                copy.text, copy.tail = child.text, child.tail if tag == "tspan" else None
            _copy_children(child, copy, ids)
            if tag in _CONTAINERS and not len(copy):
                target.remove(copy)
            elif tag == "g":
                _clip_together(copy)


def _clip_together(group: Element) -> None:
    """Plotly clips each line by itself, and a bitmap is slow over each large clip."""
    runs = groupby(list(group), lambda child: None if "transform" in child.attrib else child.get("clip-path"))
    for clip, members in runs:
        if not clip:
            continue
        run = list(members)
        if len(run) < len(group) or "clip-path" in group.attrib:
            run[0].addprevious(holder := etree.Element("g"))
            holder.extend(run)
        run[0].getparent().set("clip-path", clip)
        for child in run:
            del child.attrib["clip-path"]


def _attributes(element: Element, ids: dict[str, str]) -> dict[str, str] | None:
    """The allowed attributes, with those of `style` among them; None if the element is hidden."""
    given = dict(element.attrib)
    for declaration in given.pop("style", "").split(";"):
        name, _, value = declaration.partition(":")
        given[name.strip()] = value.strip()
    if given.get("display") == "none" or given.get("visibility") == "hidden":
        return None
    kept = {}
    for name, value in given.items():
        if name in _PATTERNS and _PATTERNS[name].fullmatch(value):
            kept[name] = value
        elif name in ("fill", "clip-path") and (found := _REFERENCE.fullmatch(value)) and found[1] in ids:
            kept[name] = f"url(#{ids[found[1]]})"
    return kept
