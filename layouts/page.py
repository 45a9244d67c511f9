"""What a page is, and how pages are found."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from cohortlens.analytics.core.result import Result
from cohortlens.analytics.figures.figure import Figure
from cohortlens.data.cohort import Cohort
from cohortlens.layouts import pages

Values = dict[str, Any]


@dataclass(frozen=True)
class Card:
    """A tab of a page that shows one analysis: its controls, finding, figures, tables and exports."""

    analysis: str
    title: str
    # The two or three options in view. The others fold away under More options.
    main: tuple[str, ...] = ()
    # The options that make the card open on a real result for this cohort.
    opening: Callable[[Cohort], Values] = lambda _: {}
    # Named sets of options, offered where the cohort suits them.
    presets: Callable[[Cohort], dict[str, Values]] = lambda _: {}
    # Hand-made components under the controls, from the cohort and the current options. Their callbacks
    # read the current Request from the store `request`, and can navigate by writing to the store `go`.
    extra: Callable[[Cohort, Values], Any] | None = None
    # Cards of one page with the same `shares` keep the options that they have in common in step.
    shares: str | None = None
    # For an option that only some figures heed, those figures. Choosing it opens the first.
    shows: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # The tiles that stand side by side until one is picked, by their figures' keys, and a hint on their use.
    together: Callable[[Result], dict[str, Figure]] = lambda _: {}
    hint: str = ""


def side_by_side(*keys: str) -> Callable[[Result], dict[str, Figure]]:
    """For `together`: those of these figures that a result has, if they are several."""

    def tiles(result: Result) -> dict[str, Figure]:
        found = {key: result.figures[key] for key in keys if key in result.figures}
        return found if len(found) > 1 else {}

    return tiles


@dataclass(frozen=True)
class Panel:
    """A tab that is built by hand, from the open cohort (if any) and its own URL options."""

    name: str
    title: str
    build: Callable[[Cohort | None, Values], Any]


@dataclass(frozen=True)
class Page:
    """Each module in `pages` has one, named PAGE. A page with one tab shows no tab bar."""

    title: str
    order: int
    tabs: tuple[Card | Panel, ...]
    # Why the page cannot serve a cohort, if it cannot. The shell then offers `example`.
    lacks: Callable[[Cohort], str | None] = field(default=lambda _: None)
    example: str = "simulated-nsclc"


def tab_name(tab: Card | Panel) -> str:
    """The tab's place in the URL."""
    return tab.analysis if isinstance(tab, Card) else tab.name


@cache
def all_pages() -> tuple[Page, ...]:
    modules = (
        importlib.import_module(f"{pages.__name__}.{m.name}") for m in pkgutil.iter_modules(pages.__path__)
    )
    return tuple(sorted((module.PAGE for module in modules), key=lambda page: page.order))


def find_tab(name: str) -> tuple[Page, Card | Panel]:
    """The tab with this name, or the cohort's charts if there is none."""
    tabs = {tab_name(tab): (page, tab) for page in all_pages() for tab in page.tabs}
    return tabs.get(name, tabs["overview"])
