"""Writes many documents from one start of Chrome, and reopens files with other libraries than wrote them."""

import csv
import io
import json
import re
import zipfile

import lxml.html
import openpyxl
import pypdf
from lxml import etree
from pptx import Presentation

from cohortlens.analytics.export import chrome


def written(documents):
    """Each document's bytes, by its key. A figure that several share is drawn once."""
    keys = {name: [json.dumps(one.order()) for one in doc.drawings] for name, doc in documents.items()}
    drawings = {
        key: one for name, doc in documents.items() for key, one in zip(keys[name], doc.drawings, strict=True)
    }
    svgs = dict(zip(drawings, chrome.draw(list(drawings.values())), strict=True))
    return {name: document.write([svgs[key] for key in keys[name]]) for name, document in documents.items()}


def texts(kind, content):
    """The pieces of text that a reader of the file sees."""
    file = io.BytesIO(content)
    if kind == "pdf":
        return [page.extract_text() for page in pypdf.PdfReader(file).pages]
    if kind == "svg":
        return ["".join(text.itertext()) for text in etree.fromstring(content).iter("{*}text")]
    if kind == "pptx":
        return [text for slide in Presentation(file).slides for text in paragraphs(slide.element)]
    if kind == "docx":
        return paragraphs(etree.fromstring(zipfile.ZipFile(file).read("word/document.xml")))
    if kind == "xlsx":
        cells = [cell for sheet in openpyxl.load_workbook(file) for row in sheet for cell in row]
        assert "f" not in {cell.data_type for cell in cells}, "a cell holds a formula"
        return [str(cell.value) for cell in cells]
    if kind == "csv":
        return [cell for row in csv.reader(io.StringIO(content.decode("utf-8-sig"))) for cell in row]
    if kind == "html":
        return lxml.html.fromstring(content).xpath("//body//text()[not(parent::script)]")
    return [content.decode()]


def paragraphs(element):
    return ["".join(run.text or "" for run in p.iter("{*}t")) for p in element.iter("{*}p")]


def squeezed(*pieces):
    """Without the spaces and breaks on which formats differ."""
    return re.sub(r"\s", "", "".join(pieces))


def all_shapes(shapes):
    for shape in shapes:
        yield from all_shapes(shape.shapes) if hasattr(shape, "shapes") else [shape]


def everything_in(package):
    """All the text in an Office file, metadata and notes included."""
    with zipfile.ZipFile(io.BytesIO(package)) as archive:
        return " ".join(name + archive.read(name).decode(errors="ignore") for name in archive.namelist())


def off_the_slide(package):
    """The names of shapes that reach past an edge. Turned labels are left out."""
    deck = Presentation(io.BytesIO(package))
    return [
        shape.name
        for slide in deck.slides
        for shape in all_shapes(slide.shapes)
        if not getattr(shape, "rotation", 0)
        and (
            min(shape.left, shape.top) < 0
            or shape.left + shape.width > deck.slide_width
            or shape.top + shape.height > deck.slide_height
        )
    ]
