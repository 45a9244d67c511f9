"""SVG, PDF, PNG and TIFF files."""

import io
import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from types import ModuleType

from PIL import Image

from cohortlens.analytics.export import svg, typeface
from cohortlens.analytics.export.page import Box, PrintedPage, Words
from cohortlens.data.errors import CohortLensError, InputError

MAX_PIXELS = 80_000_000
# Latin, Greek, Cyrillic, and the punctuation and signs that results use, all of which the font has.
_UNUSUAL = re.compile("[^\x00-\u017f\u0391-\u03c9\u0410-\u044f–—‘’“”•…−≤≥]")


def as_svg(pages: Sequence[PrintedPage], svgs: Sequence[str]) -> bytes:
    return (
        f'<?xml version="1.0" encoding="utf-8"?>\n{svg.of_page(pages[0], svg.figures(pages, svgs))}'.encode()
    )


def as_pdf(pages: Sequence[PrintedPage], svgs: Sequence[str]) -> bytes:
    import pypdf

    drawn = svg.figures(pages, svgs)
    writer = pypdf.PdfWriter()
    for page in pages:
        writer.append(io.BytesIO(_converter().svg_to_pdf(_legible(svg.of_page(page, drawn, unit="")))))
    writer.add_metadata({"/Producer": "CohortLens"})
    writer.write(file := io.BytesIO())
    return file.getvalue()


def as_bitmap(
    pages: Sequence[PrintedPage], svgs: Sequence[str], kind: str, dpi: int, greyscale: bool
) -> bytes:
    """`kind` is PNG or TIFF. Neither has an alpha channel, which journals refuse."""
    [page] = pages
    if page.width * page.height * (dpi / 72) ** 2 > MAX_PIXELS:
        raise InputError(
            f"That would be over {MAX_PIXELS // 10**6} million pixels. Lower the size or the dpi."
        )
    png = rasterised(_legible(svg.of_page(page, svg.figures([page], svgs), unit="")), dpi / 72)
    rendered = Image.open(io.BytesIO(png))
    # The last row and column are partly off the page, and so partly transparent.
    image = Image.new("RGB", rendered.size, "white")
    image.paste(rendered, mask=rendered.getchannel("A"))
    packing = {"compression": "tiff_lzw"} if kind == "TIFF" else {"compress_level": 3}
    (image.convert("L") if greyscale else image).save(file := io.BytesIO(), kind, dpi=(dpi, dpi), **packing)
    return file.getvalue()


def rasterised(markup: str, scale: float) -> bytes:
    return _converter().svg_to_png(markup, scale=scale)


def _legible(markup: str) -> str:
    """The converter leaves out, without a word, any character that no font here has."""
    if missing := [
        character for character in sorted(set(_UNUSUAL.findall(markup))) if not _has_glyph(character)
    ]:
        raise CohortLensError(
            f"No font on the computer that runs CohortLens can draw {' '.join(missing[:8])}. "
            "Install one, such as Noto Sans CJK for Chinese, "
            "or export to PowerPoint or SVG, which use the reader's fonts."
        )
    return markup


@lru_cache(maxsize=8192)
def _has_glyph(character: str) -> bool:
    if unicodedata.category(character)[0] in "ZM" or unicodedata.category(character) == "Cf":
        return True
    return _sample(character) not in (_sample(" "), _sample("\U0010fffd"))


@lru_cache(maxsize=3)
def _sample(character: str) -> bytes:
    return rasterised(svg.of_page(PrintedPage(24, 24, [Words(Box(0, 0, 24, 24), character, 16)]), unit=""), 1)


@cache
def _converter() -> ModuleType:
    import vl_convert

    vl_convert.register_font_directory(str(typeface.FOLDER))
    return vl_convert
