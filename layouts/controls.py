"""Controls made from an analysis's options."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from dash import dcc, html

from cohortlens.analytics.core import analysis
from cohortlens.analytics.core.choices import Disabled
from cohortlens.analytics.core.options import OptionField
from cohortlens.data.cohort import Cohort
from cohortlens.layouts.page import Card, Values
from cohortlens.layouts.widgets import labelled, without_flags

# A list holds no more, so that 20,000 genes slow no page. Its search reaches the others.
LISTED_CHOICES = 300


@dataclass
class Controls:
    main: list[Any] = field(default_factory=list)
    more: list[Any] = field(default_factory=list)
    # The values of each option's controls as drawn, by which the browser tells a user's change from a redraw.
    values: dict[str, list[Any]] = field(default_factory=dict)
    # For an option, the others that it follows or that its choices read.
    rests_on: dict[str, set[str]] = field(default_factory=dict)


class _Watched(Mapping[str, Any]):
    """The options' values, noting which of them a list of choices reads."""

    def __init__(self, values: Values) -> None:
        self._values, self.read = values, set[str]()

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


def card_controls(card: Card, cohort: Cohort, values: Values) -> Controls:
    fields = analysis.find(card.analysis).options.fields()
    controls = Controls(rests_on={name: {*option.control.follows} for name, option in fields.items()})
    others = (name for name, option in fields.items() if option.control.on_page and name not in card.main)
    for name in (*card.main, *others):
        option, watched = fields[name], _Watched(values)
        offered = offered_for(option, cohort, watched)
        controls.rests_on[name] |= watched.read - {name}
        value = values.get(name, option.default)
        in_view = name in card.main or (option.control.narrows and value)
        controls.values[name] = []
        for index, own in enumerate([*as_list(value), None] if option.control.combines else [value]):
            # Dash loses a control whose id moves from one row to the other.
            place = f"{'main' if in_view else 'more'} {index}"
            widget = _widget(option, {"group": "option", "name": name, "place": place}, own, offered)
            controls.values[name].append(widget.value)
            (controls.main if in_view else controls.more).append(_with_label(option, widget, index))
    return controls


def offered_for(option: OptionField, cohort: Cohort, values: Mapping[str, Any]) -> dict[Any, str] | None:
    control = option.control
    if control.choices:
        return control.choices(cohort, values)
    return {item: (control.names or {}).get(item, str(item)) for item in option.literals} or None


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def option_value(option: OptionField, shown: list[Any]) -> Any:
    """The option that its controls' values stand for."""
    if option.control.combines:
        return list(dict.fromkeys(filter(None, shown)))
    [value] = shown
    if option.item_type is bool:
        return bool(value)
    if option.control.repeated and isinstance(value, str):
        return [line.strip() for line in value.split(";") if line.strip()]
    return (value.strip() or None) if isinstance(value, str) else value


def _widget(option: OptionField, key: dict[str, Any], value: Any, offered: dict[str, str] | None) -> Any:
    control = option.control
    if option.item_type is bool:
        switch: list[Any] = [{"label": control.label, "value": "on"}]
        return dcc.Checklist(switch, ["on"] if value else [], id=key)
    if offered is not None:
        multi = option.many and not control.combines
        return picker(
            key,
            offered,
            as_list(value) if multi else value,
            multi=multi,
            clearable=option.many or option.default is None,
            placeholder=control.placeholder or "automatic",
        )
    items = (f"{item:.12g}" if isinstance(item, float) else str(item) for item in as_list(value))
    text = ("; " if control.repeated else ", ").join(items)
    return dcc.Input(text, id=key, placeholder=control.placeholder, debounce=True, autoComplete="off")


def _with_label(option: OptionField, widget: Any, index: int) -> html.Div:
    if option.item_type is bool:
        return html.Div(widget, className="field switch", title=option.control.help)
    if index:
        widget.placeholder = "nothing else"
    size = "narrow" if option.item_type in (int, float) else "wide" if getattr(widget, "multi", None) else ""
    label = "And by" if index else option.control.label
    return labelled(label, widget, option.control.help, "combined" if option.control.combines else size)


def picker(key: dict[str, Any], offered: Mapping[str, str], value: Any, **props: Any) -> dcc.Dropdown:
    """A list that assets/controls.js searches on the server."""
    return dcc.Dropdown(
        matching(offered, "", as_list(value)),
        value,
        id=key,
        className="picker long" if len(offered) > 50 else "picker",
        searchable=len(offered) > 7,
        search_order="original",
        maxHeight=360,
        **props,
    )


def matching(offered: Mapping[str, str], search: str, chosen: Sequence[str] = ()) -> list[Any]:
    """The choices that hold the searched words, the closest first, and then those that are chosen."""
    wanted = search.strip().casefold()
    words = wanted.split()

    def distance(key: str) -> tuple[bool, bool, int]:
        label = offered[key].casefold()
        return wanted not in (label, key.casefold()), not label.startswith(wanted), len(label)

    # Only a key's start counts, since a patient's handle holds digits that are not their identifier's.
    found = (
        key
        for key, label in offered.items()
        if all(word in label.casefold() for word in words) or key.casefold().startswith(wanted)
    )
    keys = [*islice(sorted(found, key=distance) if wanted else found, LISTED_CHOICES), *chosen]
    labels = {key: offered.get(key, str(key)) for key in keys}
    return [
        {"value": key, "label": without_flags(label), "disabled": True}
        if isinstance(label, Disabled)
        else {"value": key, "label": label}
        for key, label in labels.items()
    ]
