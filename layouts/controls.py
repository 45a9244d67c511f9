"""Controls made from an analysis's options."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from dash import dcc, html

from cohortlens.analytics.core import analysis
from cohortlens.analytics.core.choices import Disabled
from cohortlens.analytics.core.options import OptionField
from cohortlens.data.cohort import Cohort
from cohortlens.layouts.page import Card, Values
from cohortlens.layouts.widgets import labelled

# A longer list is searched on the server, so that 20,000 genes slow no page.
LISTED_CHOICES = 300


@dataclass
class Controls:
    main: list[Any] = field(default_factory=list)
    more: list[Any] = field(default_factory=list)
    # Each control's value as drawn, by which the browser tells a user's change from a redraw.
    values: Values = field(default_factory=dict)
    # For an option, the others whose choices rest on it.
    dependents: dict[str, list[str]] = field(default_factory=dict)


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
    controls = Controls()
    others = (name for name, option in fields.items() if option.control.on_page and name not in card.main)
    for name in (*card.main, *others):
        option, watched = fields[name], _Watched(values)
        offered = option.control.choices(cohort, watched) if option.control.choices else None
        for parent in {*watched.read, *option.control.follows} - {name}:
            controls.dependents.setdefault(parent, []).append(name)
        widget = _widget(option, values.get(name), offered)
        controls.values[name] = widget.value
        in_view = name in card.main or (option.control.narrows and widget.value)
        (controls.main if in_view else controls.more).append(_with_label(option, widget))
    return controls


def _widget(option: OptionField, value: Any, offered: dict[str, str] | None) -> Any:
    """A switch's value is a list."""
    control = option.control
    value = option.default if value is None else value
    if option.many:
        value = list(value) if isinstance(value, list | tuple) else [value]
    if option.item_type is bool:
        switch: list[Any] = [{"label": control.label, "value": "on"}]
        return dcc.Checklist(
            switch, ["on"] if value else [], id={"group": "option", "name": option.name, "kind": "switch"}
        )
    if offered is None and option.literals:
        offered = {item: (control.names or {}).get(item, str(item)) for item in option.literals}
    if offered is not None:
        clearable = option.many or option.default is None
        placeholder = control.placeholder or "automatic"
        return picker(
            "option",
            option.name,
            offered,
            value,
            multi=option.many,
            clearable=clearable,
            placeholder=placeholder,
        )
    items = value if option.many else [] if value is None else [value]
    return dcc.Input(
        id={"group": "option", "name": option.name, "kind": "lines" if control.repeated else "text"},
        value=("; " if control.repeated else ", ").join(
            f"{v:.12g}" if isinstance(v, float) else str(v) for v in items
        ),
        placeholder=control.placeholder,
        debounce=True,
        autoComplete="off",
    )


def _with_label(option: OptionField, widget: Any) -> html.Div:
    if option.item_type is bool:
        return html.Div(widget, className="field switch", title=option.control.help)
    size = (
        "narrow"
        if option.item_type in (int, float)
        else "wide"
        if option.many and option.control.choices
        else ""
    )
    return labelled(option.control.label, widget, option.control.help, size)


def picker(group: str, name: str, offered: Mapping[str, str], value: Any, **props: Any) -> dcc.Dropdown:
    kind = "search" if len(offered) > LISTED_CHOICES else "list"
    return dcc.Dropdown(
        id={"group": group, "name": name, "kind": kind},
        options=matching(offered, "", value),
        value=value,
        searchable=len(offered) > 7,
        debounce=bool(props.get("multi")),
        maxHeight=360,
        **props,
    )


def matching(offered: Mapping[str, str], search: str, value: Any) -> list[Any]:
    """The choices that hold the searched text, exact matches first, and those already chosen."""
    wanted = search.strip().casefold()
    found = [key for key, label in offered.items() if wanted in f"{key} {label}".casefold()]
    if wanted:
        found.sort(key=lambda key: len(offered[key]))
    chosen = value if isinstance(value, list) else [] if value is None else [value]
    keys = dict.fromkeys([*islice(found, LISTED_CHOICES), *chosen])
    labels = {key: offered.get(key, str(key)) for key in keys}
    return [
        {"value": key, "label": label, "search": f"{label} {key}", "disabled": isinstance(label, Disabled)}
        for key, label in labels.items()
    ]
