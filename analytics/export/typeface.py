"""How much room text takes in Liberation Sans, and so in Arial, which has the same metrics."""

import re
import unicodedata
from functools import cache, lru_cache
from pathlib import Path

from PIL import ImageFont

FOLDER = Path(__file__).parent / "fonts"
LINE_SPACING = 1.2
_EM = 1000
# A line may end after a space or a slash, or beside any Chinese, Japanese or Korean character.
_WIDE = "\u2e80-\ud7a3\uff00-\uffef"
_UNBREAKABLE = re.compile(f"[{_WIDE}] *|[^ /{_WIDE}]*/ *|[^ /{_WIDE}]+ *| +")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\u200b\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Without the characters that XML forbids, and the zero-width spaces that Plotly adds."""
    return _NOT_IN_XML.sub("", text)


def width(text: str, size: float, bold: bool = False) -> float:
    return size * sum(_advance(character, bold) for character in text)


def wrap(text: str, room: float, size: float, bold: bool = False) -> list[str]:
    """The lines that `text` takes in a column. A word too long for it is split."""
    lines = []
    for paragraph in text.split("\n"):
        line = ""
        for word in _UNBREAKABLE.findall(paragraph):
            for piece in [word] if width(word.rstrip(), size, bold) <= room else word:
                if line and width((line + piece).rstrip(), size, bold) > room:
                    lines.append(line.rstrip())
                    line = ""
                line += piece
        lines.append(line.rstrip())
    return lines


def shortened(text: str, room: float, size: float, most_lines: int, bold: bool = False) -> str:
    """`text`, cut with an ellipsis if it takes more lines than are allowed."""
    if len(wrap(text, room, size, bold)) <= most_lines:
        return text
    return " ".join(wrap(text, room - size, size, bold)[:most_lines]) + "…"


@lru_cache(maxsize=8192)
def _advance(character: str, bold: bool) -> float:
    if unicodedata.east_asian_width(character) in "WF":
        return 1.0
    return _font(bold).getlength(character) / _EM


@cache
def _font(bold: bool) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(FOLDER / f"LiberationSans-{'Bold' if bold else 'Regular'}.ttf", _EM)
