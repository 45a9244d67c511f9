"""For each of a few traits, a bar for the share of each group that has it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cohortlens.analytics.figures.figure import HEIGHT, Figure, Spec, text
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.methods.arrays import Floats

# Past this many groups, the numbers beside the bars would touch.
_MOST_LABELED = 4


def shares_figure(
    traits: Sequence[str],
    shares: Floats,
    evidence: Sequence[str],
    groups: Groups,
    *,
    link: Spec | None = None,
    clicks: Sequence[Sequence[Any]] = (),
    **described: Any,
) -> Figure:
    """`shares` is traits by groups. `evidence` stands to the right of each trait. `described` is Figure's."""
    places = list(range(len(traits)))
    spare = max(3 - len(traits), 0) / 2
    bars = [
        {"type": "bar", "orientation": "h", "name": text(label, 28, 1), "marker": {"color": color}}
        | {"x": np.round(100 * own, 1).tolist(), "y": places, "hovertemplate": "%{x}%"}
        | (
            {"text": [f"{share:.0%}" if share >= 0 else "" for share in own]}
            if len(groups) <= _MOST_LABELED
            else {}
        )
        | {"textposition": "outside", "cliponaxis": False, "constraintext": "none"}
        | ({"meta": link, "customdata": [*map(list, clicks)]} if link else {})
        for label, color, own in zip(groups.labels, groups.colours, shares.T, strict=True)
    ]
    beside = {"xref": "paper", "x": 1, "xanchor": "left", "showarrow": False}
    layout = {
        "barmode": "group",
        "showlegend": True,
        "legend": {"traceorder": "normal"},
        "margin": {"r": 96},
        "xaxis": {
            "title": {"text": "Patients (%)"},
            "range": [0, 5 + 112 * float(np.nanmax(shares))],
            "showgrid": True,
        },
        "yaxis": {
            "tickvals": places,
            "ticktext": [text(trait, 24) for trait in traits],
            "range": [len(traits) - 0.5 + spare, -0.5 - spare],
        },
        "annotations": [beside | {"y": place, "text": text(words)} for place, words in enumerate(evidence)],
    }
    row_height = 10 + min(len(groups), 8) * (14 if len(groups) <= _MOST_LABELED else 7)
    return Figure(traces=bars, layout=layout, height=max(HEIGHT, 120 + row_height * len(traits)), **described)
