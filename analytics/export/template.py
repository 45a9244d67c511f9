"""The look of a PowerPoint file: plain 16:9, or that of the user's own template."""

import io
import zipfile
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from lxml import etree
from pptx import Presentation
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.opc.constants import RELATIONSHIP_TYPE

from cohortlens.analytics.export.drawingml import EMU_PER_POINT, emu
from cohortlens.analytics.export.page import Box
from cohortlens.analytics.export.slide_layout import WIDESCREEN, Frame
from cohortlens.analytics.figures import theme
from cohortlens.data.errors import InputError

MAX_UNPACKED_BYTES = 200 * 2**20
_FURNITURE = (PP_PLACEHOLDER.DATE, PP_PLACEHOLDER.FOOTER, PP_PLACEHOLDER.SLIDE_NUMBER)
_CONTENT = (PP_PLACEHOLDER.BODY, PP_PLACEHOLDER.OBJECT)
_DRAWING = "http://schemas.openxmlformats.org/drawingml/2006/main"
_TITLE_STYLE = (
    f'<a:lvl1pPr xmlns:a="{_DRAWING}" algn="l"><a:defRPr sz="2400" b="1"><a:solidFill>'
    f'<a:srgbClr val="{theme.INK[1:].upper()}"/></a:solidFill>'
    '<a:latin typeface="Arial"/></a:defRPr></a:lvl1pPr>'
)


class Template:
    def __init__(self, content: bytes | None = None) -> None:
        self.content = None if content is None else _as_presentation(content)
        self.frame = _frame(*self._opened()) if content else WIDESCREEN

    @cached_property
    def has_dark_background(self) -> bool:
        """Figures have dark type, so on such a template they stand on white."""
        if not self.content:
            return False
        layout = self._opened()[1]
        master = layout.slide_master.element
        backgrounds = layout.element.xpath("p:cSld/p:bg") or master.xpath("p:cSld/p:bg")
        colours = [
            colour.get("val") for background in backgrounds for colour in background.iter("{*}srgbClr")
        ]
        named = [
            colour.get("val") for background in backgrounds for colour in background.iter("{*}schemeClr")
        ]
        mapped = [master.xpath("p:clrMap")[0].get(name, name) for name in named or ["bg1"] * (not colours)]
        return any(min(bytes.fromhex(code)) < 200 for code in colours) or any(
            name[:2] != "lt" for name in mapped
        )

    def emptied(self) -> tuple[Any, Any]:
        """A presentation and the layout to use, with nothing left of the slides that the template had."""
        presentation, layout = self._opened()
        if not self.content:
            _make_widescreen(presentation, self.frame)
        lists = "p:sldIdLst/* | p:custShowLst | p:extLst/p:ext[*[local-name()='sectionLst']]"
        for element in presentation.element.xpath(lists):
            element.getparent().remove(element)
        package = presentation.part.package
        # The summary and thumbnail of a template repeat its old slides, which may name patients.
        _drop(package._rels, lambda kind: kind != RELATIONSHIP_TYPE.OFFICE_DOCUMENT)
        _drop(presentation.part.rels, lambda kind: kind == RELATIONSHIP_TYPE.SLIDE)
        properties = presentation.core_properties
        properties.title, properties.last_modified_by = "", "CohortLens"
        properties.created = properties.modified = datetime.now(UTC)
        return presentation, layout

    def _opened(self) -> tuple[Any, Any]:
        try:
            presentation = Presentation(io.BytesIO(self.content) if self.content else None)
            layouts = [layout for layout in presentation.slide_layouts if _title(layout) is not None]
        except KeyError, ValueError, IndexError, etree.XMLSyntaxError:
            raise InputError("The template is not a PowerPoint file (.pptx or .potx).") from None
        if not layouts:
            raise InputError("The template has no layout with a title. Add a 'Title Only' layout to it.")
        return presentation, min(layouts, key=_unsuitability)


def _as_presentation(content: bytes) -> bytes:
    """python-pptx refuses a .potx, which differs from a .pptx only in its declared type."""
    try:
        with (
            zipfile.ZipFile(io.BytesIO(content)) as source,
            zipfile.ZipFile(file := io.BytesIO(), "w") as copy,
        ):
            if sum(member.file_size for member in source.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"A template can unpack to {MAX_UNPACKED_BYTES // 2**20} MB at most.")
            for name in source.namelist():
                part = source.read(name)
                is_index = name == "[Content_Types].xml"
                copy.writestr(
                    name, part.replace(b".template.main", b".presentation.main") if is_index else part
                )
    except zipfile.BadZipFile:
        raise InputError("The template is not a PowerPoint file (.pptx or .potx).") from None
    return file.getvalue()


def _drop(relations: Any, unwanted: Any) -> None:
    for key in [key for key, relation in relations.items() if unwanted(relation.reltype)]:
        relations.pop(key)


def _placeholders(layout: Any, kinds: tuple[Any, ...]) -> list[Any]:
    return [shape for shape in layout.placeholders if shape.placeholder_format.type in kinds and shape.width]


def _title(layout: Any) -> Any:
    return next(
        (s for s in _placeholders(layout, (PP_PLACEHOLDER.TITLE,)) if s.placeholder_format.idx == 0), None
    )


def _unsuitability(layout: Any) -> tuple[bool, int]:
    """Section headings have their title low on the slide; of the rest, the barest layout is best."""
    is_low = _title(layout).top > emu(130)
    return is_low, len(layout.placeholders) - len(_placeholders(layout, _FURNITURE))


def _box(shape: Any) -> Box:
    return Box(*(length / EMU_PER_POINT for length in (shape.left, shape.top, shape.width, shape.height)))


def _frame(presentation: Any, layout: Any) -> Frame:
    """Content goes where the template has its own, and so clear of its logos and bands."""
    width, height = presentation.slide_width / EMU_PER_POINT, presentation.slide_height / EMU_PER_POINT
    title = _box(_title(layout))
    own = _placeholders(layout, _CONTENT) + _placeholders(layout.slide_master, _CONTENT)
    body = next((box for box in map(_box, own) if box.height > height / 2 and box.width > width / 2), None)
    body = body or Box(0.05 * width, 0.2 * height, 0.9 * width, 0.7 * height)
    body = body.without(top=max(0, title.bottom - body.y))
    if body.height < 180 or body.width < 360:
        raise InputError(
            "The template leaves too little room under its title. Add a 'Title Only' layout to it."
        )
    # A placeholder has margins, and a template's font may be wider than Arial.
    return Frame(
        width, height, Box(title.x + 7, title.y + 3, 0.92 * title.width - 14, title.height - 6), body
    )


def _make_widescreen(presentation: Any, frame: Frame) -> None:
    stretch = emu(frame.width) / presentation.slide_width
    presentation.slide_width, presentation.slide_height = emu(frame.width), emu(frame.height)
    presentation.element.xpath("p:sldSz")[0].attrib.pop("type", None)
    master = presentation.slide_master
    for layout in (master, *presentation.slide_layouts):
        for transform in layout.element.xpath(".//p:spPr/a:xfrm"):
            transform.x, transform.cx = round(transform.x * stretch), round(transform.cx * stretch)
    title = _placeholders(master, (PP_PLACEHOLDER.TITLE,))[0]
    title.left, title.top, title.width, title.height = map(emu, vars(frame.title).values())
    title.element.xpath(".//a:bodyPr")[0].attrib.update(
        {"anchor": "t", **dict.fromkeys(["lIns", "tIns", "rIns", "bIns"], "0")}
    )
    master.element.xpath(".//p:titleStyle")[0][:] = [etree.fromstring(_TITLE_STYLE)]
