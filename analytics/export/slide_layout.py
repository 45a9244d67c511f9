"""Lays out a slide: its title, up to two exhibits or some text, and a footer with their source."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cohortlens.analytics.export import reflow, table_layout, typeface
from cohortlens.analytics.export.exhibit import Exhibit
from cohortlens.analytics.export.page import SLACK, Box, Drawing, Item, Picture, PrintedPage, Words, shrinking
from cohortlens.analytics.figures import figure, theme

_GAP = 8
_FOOTER_SIZE = 9
_CAPTION_SIZE = 10.5
# Points to a pixel at which a figure's type is 16 pt.
_LARGEST_SCALE = 16 / theme.FONT_SIZE
# A figure is squeezed no further than this before its labels are checked for collisions.
_LEAST_WIDTH, _LEAST_HEIGHT_SHARE = 460, 0.88


@dataclass(frozen=True)
class Frame:
    """A slide's size, the room for its title, and the room for everything else."""

    width: float
    height: float
    title: Box
    body: Box


WIDESCREEN = Frame(960, 540, title=Box(36, 20, 888, 60), body=Box(36, 84, 888, 444))


@dataclass(frozen=True)
class Content:
    title: str
    exhibits: Sequence[Exhibit] = ()
    text: str = ""
    notes: str = ""


def pages(content: Content, frame: Frame) -> list[PrintedPage]:
    """One page, or more where a table runs on."""
    footer = _at_foot(Words(frame.body, _footer(content.exhibits, frame.body), _FOOTER_SIZE, "Footer"))
    room = frame.body.without(bottom=footer.height + _GAP)
    boxes = room.columns(max(1, len(content.exhibits) + bool(content.text)), 3 * _GAP)
    columns = [
        _column(exhibit, box, _subtitle(exhibit, content))
        for exhibit, box in zip(content.exhibits, boxes, strict=False)
    ]
    if content.text:
        columns.append([[_fitted(Words(boxes[-1].without(top=_GAP), content.text, 22), smallest=9)]])
    count = max(map(len, columns), default=1)
    laid_out = []
    for index in range(count):
        title = content.title + (f" ({index + 1} of {count})" if count > 1 else "")
        items = [
            _fitted(Words(frame.title, title, 24, "Title", bold=True), smallest=11),
            *(item for column in columns if index < len(column) for item in column[index]),
            footer,
        ]
        kept = [item for item in items if not isinstance(item, Words) or item.text]
        laid_out.append(PrintedPage(frame.width, frame.height, kept, _speaker_notes(content)))
    return laid_out


def _subtitle(exhibit: Exhibit, content: Content) -> str:
    """Beside another exhibit, each is named, and a finding that the title does not give is stated."""
    if exhibit.kind == "picture":
        return ""
    if exhibit.secondary and content.title.endswith(exhibit.slide_title):
        return exhibit.headline
    if len(content.exhibits) < 2:
        return exhibit.name if exhibit.secondary or not exhibit.says_what_it_shows else ""
    first = next(other for other in content.exhibits if other.kind != "picture")
    return exhibit.name if exhibit.headline == first.headline else exhibit.headline


def _column(exhibit: Exhibit, box: Box, subtitle: str) -> list[list[Item]]:
    """What the exhibit puts on each page that it needs."""
    size, bold = (16, True) if subtitle == exhibit.name else (13, False)
    heading = Words(
        box, typeface.shortened(subtitle, box.width * SLACK, size, 4, bold), size, "Heading", bold
    )
    heading = replace(heading, box=replace(box, height=heading.height))
    caption_text = typeface.shortened(exhibit.caption, box.width * SLACK, _CAPTION_SIZE, 4)
    caption = _at_foot(Words(box, caption_text, _CAPTION_SIZE, "Caption"))
    room = box.without(heading.height + 2, caption.height + 2)
    shown: Sequence[Item]
    if exhibit.kind == "table":
        shown = table_layout.fit(exhibit, room, largest=18, smallest=11)
    elif exhibit.kind == "picture":
        shown = [Picture.within(room, exhibit.png)]
    else:
        shown = [_drawing(exhibit, room)]
    return [[heading, item, caption] for item in shown]


def _drawing(exhibit: Exhibit, box: Box) -> Drawing:
    height = exhibit.spec["layout"]["height"]
    largest = min(_LARGEST_SCALE, box.width / _LEAST_WIDTH, box.height / (height * _LEAST_HEIGHT_SHARE))
    as_on_screen = min(box.width / figure.WIDTH, box.height / height)
    sizes = tuple(
        (
            round(min(box.width / scale, 1.5 * figure.WIDTH)),
            round(min(box.height / scale, max(1.3 * height, 300))),
        )
        for scale in shrinking(largest, as_on_screen)
    )
    return Drawing(box, exhibit.name, reflow.for_width(exhibit.spec, sizes[0][0]), sizes, exhibit.headline)


def _footer(exhibits: Sequence[Exhibit], box: Box) -> str:
    """Dataset, filters and n in full, and as much of the method as two lines hold."""
    sources = list(dict.fromkeys((e.footer, e.methods) for e in exhibits if e.footer))
    lines = []
    for side, (footer, methods) in zip(
        ("Left: ", "Right: ") if len(sources) > 1 else ("",), sources, strict=False
    ):
        lines.append(typeface.shortened(side + footer, box.width * SLACK, _FOOTER_SIZE, 6))
        lines.append(_opening_sentences(methods, box.width * SLACK, 2 // len(sources)))
    return "\n".join(filter(None, lines))


def _opening_sentences(text: str, room: float, most_lines: int) -> str:
    kept, *rest = re.split(r"(?<=\.) (?=[A-Z])", text)
    for sentence in rest:
        if len(typeface.wrap(f"{kept} {sentence}", room, _FOOTER_SIZE)) > most_lines:
            break
        kept += f" {sentence}"
    return typeface.shortened(kept, room, _FOOTER_SIZE, 2)


def _speaker_notes(content: Content) -> str:
    found = (line for e in content.exhibits for line in (e.headline, *e.notes, e.methods, e.footer))
    return "\n\n".join(filter(None, [content.notes, "\n".join(dict.fromkeys(filter(None, found)))]))


def _at_foot(words: Words) -> Words:
    return replace(words, box=words.box.without(top=words.box.height - words.height), colour=theme.MUTED)


def _fitted(words: Words, smallest: float) -> Words:
    while words.height > words.box.height and words.size > smallest:
        words = replace(words, size=words.size - 1)
    if words.height <= words.box.height:
        return words
    lines = int(words.box.height / (words.size * typeface.LINE_SPACING))
    return replace(
        words, text=typeface.shortened(words.text, words.box.width * SLACK, words.size, lines, words.bold)
    )
