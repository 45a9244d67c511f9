"""One variable's distribution, as a chart that filters the cohort.

`reachable` is the patients who pass the filters on other variables, which are `others`.
"""

import math
from itertools import pairwise

import numpy as np

from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, Spec, text
from cohortlens.analytics.methods.arrays import Floats
from cohortlens.data.cohort import Cohort, filters
from cohortlens.data.variables import Variable

HEIGHT, LEAST_WIDTH = 170, 290
MOST_BARS = 8
_BINS = 24
_LEFT_OUT = "#d5dae1"


def level_bars(
    variable: Variable, kept: Cohort, reachable: Cohort, others: list[str], filtered: bool
) -> Figure:
    """A click adds the level to the variable's filter, or takes it out again."""
    # Index 0 counts the missing.
    values: list[str | None] = [None, *variable.levels]
    in_whole, in_reach, in_kept = (
        np.bincount(cohort.codes(variable.name) + 1, minlength=len(values))
        for cohort in (kept.whole(), reachable, kept)
    )
    levels = np.flatnonzero(in_whole[1:]) + 1
    room = MOST_BARS - bool(in_whole[0])
    commonest = np.sort(levels[np.argsort(-in_reach[levels], kind="stable")[:room]])
    bars = [*commonest, *([0] if in_whole[0] else [])]
    chosen = set(np.flatnonzero(in_kept)) if filtered else set()

    def after_click(bar: int) -> list[str]:
        picked = [values[index] for index in sorted(chosen ^ {bar})]
        return (
            [*others, filters.condition(variable.name, "in" if len(picked) > 1 else "=", *picked)]
            if picked
            else others
        )

    names = [values[bar] or variable.missing_label for bar in bars]
    total = max(len(reachable), 1)
    shared = {
        "type": "bar",
        "orientation": "h",
        "y": list(range(len(bars))),
        "width": min(0.72, 0.2 * len(bars)),
    }
    widest = max(int(in_reach[bars].max(initial=0)), 1)
    traces = [
        shared
        | {
            "x": in_reach[bars],
            "marker": {"color": _LEFT_OUT},
            "text": [f"{in_reach[bar]:,} ({in_reach[bar] / total:.0%})" for bar in bars],
            "textposition": "outside",
            "constraintext": "none",
            "cliponaxis": False,
            "hovertext": [text(name) for name in names],
            "hoverinfo": "text",
            "customdata": [[after_click(bar)] for bar in bars],
            "meta": {"link": {"filters": ["$0"]}},
        },
        shared
        | {
            "x": in_kept[bars],
            "marker": {"color": [theme.BLUE if bar else theme.NEUTRAL for bar in bars]},
            "hoverinfo": "skip",
        },
    ]
    labels = [text(name, 20, lines=2 if len(bars) < 6 else 1) for name in names]
    hidden = len(levels) - len(commonest)
    layout = _layout() | {
        "hovermode": "y",
        "margin": {"l": 14 + 6.2 * min(max(map(len, names), default=0), 20), "r": 78, "t": 4, "b": 4},
        "xaxis": {"visible": False, "fixedrange": True, "range": [0, widest]},
        "yaxis": {
            "tickvals": shared["y"],
            "ticktext": labels,
            "range": [len(bars) - 0.5, -0.5],
            "ticks": "",
            "ticklabelstandoff": 4,
            "fixedrange": True,
        },
    }
    title = f"{variable.label} ({len(commonest)} commonest of {len(levels)})" if hidden else variable.label
    return Figure(title, traces, layout, HEIGHT, table="variables", least_width=LEAST_WIDTH)


def histogram(
    variable: Variable, kept: Cohort, reachable: Cohort, others: list[str], filtered: bool
) -> Figure:
    """A click keeps one bin, and a drag keeps a range."""
    edges, decimals = round_edges(kept.whole().numbers(variable.name))
    in_kept = np.histogram(kept.numbers(variable.name), edges)[0]
    in_reach = np.histogram(reachable.numbers(variable.name), edges)[0] if filtered else in_kept
    bins = list(pairwise(edges))
    rules = [
        f"{filters.condition(variable.name, '>=', a)} AND {filters.condition(variable.name, '<', b)}"
        for a, b in bins
    ]
    shared = {"type": "bar", "x": (edges[:-1] + edges[1:]) / 2, "width": 0.92 * (edges[1] - edges[0])}
    traces = [
        shared
        | {
            "y": in_reach,
            "marker": {"color": _LEFT_OUT},
            "hovertext": [f"{a:g} to under {b:g}: {n:,}" for (a, b), n in zip(bins, in_reach, strict=True)],
            "hoverinfo": "text",
            "customdata": [[[*others, rule]] for rule in rules],
            "meta": {"link": {"filters": ["$0"]}},
        },
        shared | {"y": in_kept, "marker": {"color": theme.BLUE}, "hoverinfo": "skip"},
    ]
    layout = _layout() | {
        "hovermode": "x",
        "dragmode": "select",
        "selectdirection": "h",
        "margin": {"l": 38, "r": 10, "t": 6, "b": 24},
        "xaxis": {"range": [edges[0], edges[-1]]},
        "yaxis": {"fixedrange": True, "nticks": 4, "rangemode": "nonnegative"},
        "meta": {"range": {"name": filters.quote(variable.name), "others": others, "decimals": decimals}},
    }
    missing = reachable.column(variable.name).null_count()
    title = variable.axis_title + (f", {missing:,} {variable.missing_label}" if missing else "")
    return Figure(title, traces, layout, HEIGHT, table="variables", least_width=LEAST_WIDTH)


def round_edges(values: Floats) -> tuple[Floats, int]:
    """Bin edges at round numbers, the last above the maximum, and the decimals worth keeping in a range."""
    known = values[np.isfinite(values)]
    if not known.size:
        return np.array([0.0, 1.0]), 0
    low, high = float(known.min()), float(known.max())
    rough = (high - low) / _BINS or max(abs(low) / 10, 1)
    power = math.floor(math.log10(rough))
    width = next(step * 10.0**power for step in (1, 2, 5, 10) if step * 10.0**power >= rough)
    whole_numbers = bool((known == np.round(known)).all())
    width = max(width, 1) if whole_numbers else width
    edges = np.round(
        np.arange(math.floor(low / width) - 1, math.floor(high / width) + 3) * width, max(-power, 0)
    )
    first, last = np.searchsorted(edges, [low, high], side="right")
    return edges[first - 1 : last + 1], 0 if whole_numbers else max(-power, 0)


def _layout() -> Spec:
    return {"barmode": "overlay", "showlegend": False, "font": {"size": 11}}
