"""Writes pages as a PowerPoint file of native shapes, text and tables."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from lxml import etree
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls, qn
from pptx.util import Pt

from cohortlens.analytics.export import drawingml, images, outlines, scene, svg, typeface
from cohortlens.analytics.export.page import Box, Drawing, Grid, Picture, PrintedPage, Words
from cohortlens.analytics.export.scene import Colour, Label, Mark
from cohortlens.analytics.export.svg_allow_list import Element
from cohortlens.analytics.export.template import Template

# PowerPoint turns sluggish beyond these, so such a layer of a plot becomes a picture.
MAX_SHAPES, MAX_MARKS = 1200, 6000
# A series of no more marks than this keeps a shape for each, so that one bar can be recoloured.
_SEPARATE_MARKS = 40
_BITMAP_DPI = 220


def write(pages: Sequence[PrintedPage], svgs: Sequence[str], template: Template | None) -> bytes:
    template = template or Template()
    presentation, layout = template.emptied()
    figures = svg.figures(pages, svgs)
    for page in pages:
        slide = presentation.slides.add_slide(layout)
        title = next((item for item in page.items if isinstance(item, Words) and item.role == "Title"), None)
        _keep_only_title(slide, title)
        if template.has_dark_background:
            _append(slide, [_backdrop(template.frame.body)])
        _append(slide, [_shape(item, slide, figures) for item in page.items if item is not title])
        if page.notes:
            slide.notes_slide.notes_text_frame.text = typeface.printable(page.notes)
    presentation.save(file := io.BytesIO())
    return file.getvalue()


def _keep_only_title(slide: Any, title: Words | None) -> None:
    """The title goes into the layout's placeholder, and so takes the template's font and colour."""
    for placeholder in list(slide.placeholders):
        if title is None or placeholder != slide.shapes.title:
            placeholder.element.getparent().remove(placeholder.element)
    if title is not None:
        slide.shapes.title.text = typeface.printable(title.text)
        for paragraph in slide.shapes.title.text_frame.paragraphs:
            for run in paragraph.runs:
                run.font.size = Pt(title.size)


def _append(slide: Any, shapes: Sequence[str]) -> None:
    tree = slide.shapes.element
    for shape in list(parse_xml(f"<p:spTree {nsdecls('p', 'a', 'r')}>{''.join(shapes)}</p:spTree>")):
        tree.insert_element_before(shape, "p:extLst")
    for number, properties in enumerate(tree.iter(qn("p:cNvPr")), start=1):
        properties.set("id", str(number))


def _backdrop(box: Box) -> str:
    corners = outlines.of_path(f"M{box.x - 4},{box.y - 2}H{box.right + 4}V{box.bottom + 2}H{box.x - 4}Z")
    return drawingml.freeform([corners], scene.Paint(Colour("FFFFFF", 1), None, 0, ()), "Backdrop")


def _shape(item: Words | Drawing | Picture | Grid, slide: Any, figures: Iterator[Element]) -> str:
    if isinstance(item, Words):
        return drawingml.words(item)
    if isinstance(item, Grid):
        return drawingml.table(item)
    if isinstance(item, Picture):
        return _picture(slide, item, "Picture")
    shapes = _figure_shapes(scene.read(next(figures), item.box), slide)
    return drawingml.group(list(shapes), item.box, item.name, item.description)


def _picture(slide: Any, picture: Picture, name: str) -> str:
    _, relation = slide.part.get_or_add_image_part(io.BytesIO(picture.png))
    return drawingml.picture(relation, picture.box, name)


def _figure_shapes(things: Sequence[Mark | Label], slide: Any) -> Iterator[str]:
    """Marks in the order that they were drawn, then the labels over them."""
    drawn = (thing for thing in things if isinstance(thing, Mark))
    for layer, members in groupby(drawn, lambda mark: mark.layer):
        marks = list(members)
        batches = _batches(marks)
        dense = len(marks) > MAX_MARKS or len(batches) > MAX_SHAPES
        if layer is not None and dense and all(isinstance(m.paint.fill, Colour | None) for m in marks):
            yield _picture(slide, _bitmap(marks), "Dense points")
            continue
        for batch in batches:
            if parts := [part for mark in batch if (part := mark.outlines())]:
                yield drawingml.freeform(parts, batch[0].paint, _name(batch))
    yield from (drawingml.label(thing) for thing in things if isinstance(thing, Label))


def _batches(marks: Sequence[Mark]) -> list[list[Mark]]:
    """The marks that each become one shape: those of a long series that look alike, or a single one."""
    counts = Counter(mark.series for mark in marks)
    batches: dict[object, list[Mark]] = {}
    for index, mark in enumerate(marks):
        alike = mark.series is not None and counts[mark.series] > _SEPARATE_MARKS
        batches.setdefault((mark.series, mark.paint) if alike else index, []).append(mark)
    return list(batches.values())


def _name(batch: Sequence[Mark]) -> str:
    return "Marks" if len(batch) > 1 else "Area" if batch[0].paint.fill else "Line"


def _bitmap(marks: Sequence[Mark]) -> Picture:
    box = marks[0].clip
    root = svg.blank(box)
    for mark in marks:
        place, paint = mark.transform, mark.paint
        matrix = ",".join(
            f"{part.real:.4f},{part.imag:.4f}" for part in (place.across, place.down, place.origin)
        )
        path = etree.SubElement(root, "path", d=mark.path, transform=f"matrix({matrix})", fill="none")
        path.set("stroke-width", f"{paint.width / (abs(place.across) or 1):.2f}")
        for name, colour in (("fill", paint.fill), ("stroke", paint.stroke)):
            if isinstance(colour, Colour):
                path.attrib.update({name: f"#{colour.hex}", f"{name}-opacity": f"{colour.alpha:.2f}"})
    return Picture(box, images.rasterised(etree.tostring(root, encoding="unicode"), _BITMAP_DPI / 72))
