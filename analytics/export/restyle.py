"""Changes to a figure's labels and colours, made on its description so that a preview shows them exactly."""

import html
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from cohortlens.analytics.export import grayscale
from cohortlens.analytics.export.colors import colours_in, recoloured
from cohortlens.analytics.export.exhibit import Exhibit
from cohortlens.analytics.export.settings import ExportSettings, pairs
from cohortlens.analytics.figures.figure import Spec, text
from cohortlens.data.errors import InputError

_TEXT_KEYS = {"text", "name", "ticktext", "x", "y", "categoryarray", "title"}
# What only a pointer reveals. It can name patients.
_HOVER_KEYS = {"customdata", "hovertext", "hovertemplate", "ids"}
_TAG = re.compile(r"(<(?!br>)[^>]*>)")
_LETTER = re.compile(r"[^\W\d]")


def applied(exhibits: Sequence[Exhibit], settings: ExportSettings) -> list[Exhibit]:
    labels, colours = pairs(settings.relabel), pairs(settings.recolour)
    if colours:
        known = {name: code for exhibit in exhibits for code, name in named_colours(exhibit.spec).items()}
        known |= {code: code for code in known.values()}
        if unknown := [name for name in colours if name not in known and name.lower() not in known]:
            raise InputError(
                f"The figure has no group or color '{unknown[0]}'. It has {', '.join(known) or 'none'}."
            )
        new = {known.get(name) or known[name.lower()]: code.lower() for name, code in colours.items()}
        exhibits = [_with_spec(e, recoloured(e.spec, lambda code: new.get(code, code))) for e in exhibits]
    if labels:
        exhibits = _relabelled(exhibits, labels)
    return [
        _with_spec(e, grayscale.applied(e.spec)) if settings.greyscale and e.spec else e for e in exhibits
    ]


def applicable(exhibits: Sequence[Exhibit], settings: ExportSettings) -> ExportSettings:
    """The settings without those changes of label or colour that find nothing to change."""

    def applies(name: str, change: str) -> bool:
        try:
            applied(exhibits, ExportSettings.parse({name: [change]}))
        except InputError:
            return False
        return True

    kept = {
        name: tuple(change for change in getattr(settings, name) if applies(name, change))
        for name in ("relabel", "recolour")
    }
    return settings.model_copy(update=kept)


def labels_in(spec: Spec) -> list[str]:
    """The drawn words that a user may want to change: axis titles, group names and the like."""
    layout = {key: value for key, value in spec.get("layout", {}).items() if key != "template"}
    axes = [axis for key, axis in layout.items() if key[1:5] == "axis"]
    drawn = [
        *(axis.get("title") for axis in axes),
        *(trace.get("name") for trace in spec.get("data", ()) if _in_legend(trace, layout)),
        *(axis.get("ticktext") for axis in axes),
        *(note.get("text") for note in layout.get("annotations", ())),
        *(trace.get("text") for trace in spec.get("data", ()) if _draws_text(trace)),
        *(trace.get(axis) for trace in spec.get("data", ()) for axis in "xy"),
    ]
    pieces = (_as_typed(piece) for words in _strings(drawn) for piece in _TAG.split(words)[::2])
    return list(dict.fromkeys(piece for piece in pieces if _LETTER.search(piece)))


def named_colours(spec: Spec) -> dict[str, str]:
    """Each colour in the figure, with the name of the first group that has it alone."""
    names = dict.fromkeys(colours_in(spec), "")
    # Bands and censor marks, which take no hover, are not named after their group.
    for trace in sorted(spec.get("data", ()), key=lambda trace: trace.get("hoverinfo") == "skip"):
        if len(own := colours_in({key: trace.get(key) for key in ("line", "marker")})) == 1:
            names[own[0]] = names[own[0]] or _as_typed(_TAG.sub("", trace.get("name") or ""))
    return {
        code: name if name and list(names.values()).count(name) == 1 else code for code, name in names.items()
    }


def without_hover(spec: Spec, is_private: Callable[[str], bool] | None = None) -> Spec:
    """Without links, and without the hover text of every trace, or of those where it holds private words."""
    traces = []
    for trace in spec["data"]:
        hidden = _HOVER_KEYS if _draws_text(trace) else {*_HOVER_KEYS, "text"}
        if is_private and not any(map(is_private, _strings([trace.get(key) for key in hidden]))):
            # Unless the hover text reads them, a point's data are those of its link.
            hidden = set() if "customdata" in str(trace.get("hovertemplate")) else {"customdata"}
        traces.append({key: value for key, value in trace.items() if key not in hidden and key != "meta"})
    return {"data": traces, "layout": {key: value for key, value in spec["layout"].items() if key != "meta"}}


def _with_spec(exhibit: Exhibit, spec: Spec) -> Exhibit:
    return exhibit.model_copy(update={"spec": spec})


def _draws_text(trace: Spec) -> bool:
    if trace.get("type", "scatter") == "scatter":
        return "text" in (trace.get("mode") or "")
    return trace.get("type") == "bar" and trace.get("textposition") != "none"


def _in_legend(trace: Spec, layout: Spec) -> bool:
    return layout.get("showlegend") is not False and trace.get("showlegend") is not False


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings(value.get("text"))
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)


def _as_typed(markup: str) -> str:
    return html.unescape(markup.replace("<br>", " ")).strip()


def _relabelled(exhibits: Sequence[Exhibit], labels: Mapping[str, str]) -> list[Exhibit]:
    """A label changes wherever it stands as whole words, in the finding too."""
    if numeric := [old for old in labels if not _LETTER.search(old)]:
        raise InputError(
            f"'{numeric[0]}' could be a result as well as a label. Rename it in the review step."
        )
    pattern = _whole_words(labels)
    found = set()

    def swap(words: str) -> str:
        found.update(pattern.findall(words))
        return pattern.sub(lambda match: labels[match[0]], words)

    def swap_markup(markup: str) -> str:
        pieces = _TAG.split(markup)
        pieces[::2] = [_swapped_piece(piece, swap, labels) for piece in pieces[::2]]
        return "".join(pieces)

    changed = []
    for exhibit in exhibits:
        words = {name: swap(getattr(exhibit, name)) for name in ("headline", "name", "caption", "footer")}
        rows = tuple(tuple(map(swap, row)) for row in exhibit.rows)
        shown = {"spec": _map_text(exhibit.spec, swap_markup), "headings": tuple(map(swap, exhibit.headings))}
        changed.append(exhibit.model_copy(update={**words, **shown, "rows": rows}))
    if unknown := [old for old in labels if old not in found]:
        offered = [label for exhibit in exhibits for label in labels_in(exhibit.spec)]
        raise InputError(
            f"Nothing is labeled '{unknown[0]}'. The labels are: {'; '.join(offered[:12]) or 'none'}."
        )
    return changed


def _whole_words(phrases: Iterable[str]) -> re.Pattern[str]:
    longest_first = sorted(phrases, key=len, reverse=True)
    return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)")


def _swapped_piece(markup: str, swap: Callable[[str], str], labels: Mapping[str, str]) -> str:
    lines = [html.unescape(line) for line in markup.split("<br>")]
    if len(lines) > 1 and _as_typed(markup) in labels:
        return text(swap(_as_typed(markup)), max(20, *map(len, lines)), 4)
    swapped = [swap(line) for line in lines]
    return markup if swapped == lines else "<br>".join(map(text, swapped))


def _map_text(value: Any, change: Callable[[str], str], key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _map_text(item, change, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_map_text(item, change, key) for item in value]
    return change(value) if isinstance(value, str) and key in _TEXT_KEYS else value
