"""A patient's treatments, samples and other events over time."""

import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.patient.shown_patient import Subject
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, Spec, text

_MOST_LANES = 18


def timeline(subject: Subject) -> Result | None:
    """Each different event has a lane. If those are too many, moments and then spells go by their kind."""
    records = subject.cohort.records.get("timeline")
    if records is None or subject.row is None:
        return None
    own = records.filter(pl.col("patient") == subject.cohort.ids[subject.row]).drop("patient").sort("start")
    if own.is_empty():
        return None
    is_spell = (pl.col("stop") > pl.col("start")).fill_null(False)
    named = pl.concat_str("kind", "detail", separator=": ", ignore_nulls=True)
    events = own.with_columns(spell=is_spell, words=named)
    for lane in (named, pl.when(is_spell).then(named).otherwise("kind"), pl.col("kind")):
        if (events := events.with_columns(lane=lane))["lane"].n_unique() <= _MOST_LANES:
            break
    kinds = events["kind"].unique(maintain_order=True).to_list()
    lanes = events.sort(pl.col("kind").replace_strict(kinds, range(len(kinds))), "start")["lane"]
    order = lanes.unique(maintain_order=True).to_list()
    events = events.with_columns(y=pl.col("lane").replace_strict(order, range(len(order))))
    traces = [
        trace
        for index, kind in enumerate(kinds)
        for trace in _marks(events.filter(kind=kind), theme.colour(index))
    ]
    layout = {
        "showlegend": False,
        "barmode": "overlay",
        "xaxis": {
            "title": {"text": "Days from the study's time zero"},
            "zeroline": True,
            "zerolinecolor": theme.NEUTRAL,
        },
        "yaxis": {"tickvals": list(range(len(order))), "ticktext": [text(lane, 40, 1) for lane in order]}
        | {"range": [len(order) - 0.5, -0.5], "showgrid": True, "ticks": "", "ticklabelstandoff": 6},
    }
    figure = Figure("Timeline", traces, layout, max(200, 70 + 24 * len(order)), "timeline")
    return Result(
        headline=f"{wording.count(own.height, 'recorded event')} over time.",
        n=1,
        methods="Events are as the study recorded them.",
        tables={"timeline": own},
        figures={"timeline": figure},
    )


def _marks(events: pl.DataFrame, colour: str) -> list[Spec]:
    spells, moments = events.filter("spell"), events.filter(~pl.col("spell"))
    bars = {"type": "bar", "orientation": "h", "width": 0.4, "base": spells["start"].to_list()}
    bars |= {"x": (spells["stop"] - spells["start"]).to_list(), "marker": {"color": colour}}
    dots = {"x": moments["start"].to_list(), "mode": "markers", "marker": {"color": colour, "size": 9}}
    return [
        trace
        | {"y": rows["y"].to_list(), "hoverinfo": "text"}
        | {
            "hovertext": [
                text(f"{words}, day {start:g}") for words, start in rows["words", "start"].iter_rows()
            ]
        }
        for trace, rows in ((bars, spells), (dots, moments))
        if len(rows)
    ]
