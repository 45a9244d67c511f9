"""How alike the arms were at baseline: the overlap of propensity scores, and balance after weighting."""

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.features.treatment_effect.fitting import Effects
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, text
from cohortlens.analytics.methods.effects.propensity import standardised_differences

BALANCED = 0.1
_BINS = 40
_MOST_DRAWN = 16


def overlap_exhibits(effects: Effects) -> tuple[pl.DataFrame, Figure]:
    arms, treated, scores = effects.comparison.arms, effects.comparison.treated, effects.propensity.held_out
    edges = np.linspace(0, 1, _BINS + 1)
    counts = [np.histogram(scores[arm], edges)[0] for arm in (~treated, treated)]
    table = pl.DataFrame(
        {"from": edges[:-1], "to": edges[1:], "n_control": counts[0], "n_treated": counts[1]}
    )
    traces = [
        {"type": "bar", "name": text(label, 40, 1), "marker": {"color": colour}, "width": 0.94 / _BINS}
        | {"x": (edges[:-1] + 0.5 / _BINS).tolist(), "y": (sign * count).tolist()}
        | {"hovertext": [wording.count(int(own), "patient") for own in count], "hoverinfo": "text+name"}
        for label, colour, count, sign in zip(
            arms.labels, effects.comparison.colours, counts, (-1, 1), strict=True
        )
    ]
    step = max(1.0, float(f"{np.max(counts) / 3:.1g}"))
    ticks = [step * k for k in range(-4, 5)]
    low, high = effects.propensity.limits
    shade = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "fillcolor": theme.GRID, "layer": "below"}
    layout = {
        "barmode": "overlay",
        "xaxis": {
            "title": {"text": text(f"Estimated chance of receiving {arms.labels[1]}")},
            "range": [0, 1],
        },
        "yaxis": {
            "title": {"text": "Patients"},
            "tickvals": ticks,
            "ticktext": [f"{abs(t):,.0f}" for t in ticks],
        },
        "shapes": [shade | {"x0": a, "x1": b, "line": {"width": 0}} for a, b in ((0, low), (high, 1))],
    }
    caption = "Patients in the shaded ends have almost no comparable patients in the other arm."
    return table, Figure("Overlap", traces, layout, table="overlap", caption=caption)


def balance_exhibits(effects: Effects) -> tuple[pl.DataFrame, Figure]:
    kept, treated = effects.comparable, effects.comparison.treated
    chance = effects.propensity.bounded(effects.propensity.held_out)
    before = standardised_differences(effects.x, treated, chance)[0]
    after = standardised_differences(effects.x[kept], treated[kept], chance[kept])[1]
    table = pl.DataFrame({"variable": effects.encoder.names, "smd_before": before, "smd_after": after})
    table = table.sort(pl.col("smd_before").abs(), descending=True, maintain_order=True)
    top = table.head(_MOST_DRAWN)
    heights = list(range(len(top)))
    traces = [
        {
            "name": name,
            "x": top[column].abs().to_list(),
            "y": heights,
            "mode": "markers",
            "hoverinfo": "x+name",
        }
        | {"marker": {"color": colour, "size": 10, "symbol": symbol}, "cliponaxis": False}
        for name, column, colour, symbol in (
            ("As observed", "smd_before", theme.ORANGE, "circle-open"),
            ("After weighting", "smd_after", theme.BLUE, "circle"),
        )
    ]
    line = {"type": "line", "x0": BALANCED, "x1": BALANCED, "yref": "paper", "y0": 0, "y1": 1}
    layout = {
        "xaxis": {"title": {"text": "Absolute standardized mean difference"}, "rangemode": "tozero"},
        "yaxis": {"tickvals": heights, "ticktext": [text(name, 44, 1) for name in top["variable"]]}
        | {"range": [len(top) - 0.5, -0.5], "showgrid": True},
        "shapes": [line | {"line": {"color": theme.MUTED, "width": 1, "dash": "dash"}}],
    }
    caption = (
        f"Differences under {BALANCED} are usually taken as balanced. The outcome model adjusts for the rest."
    )
    return table, Figure("Balance", traces, layout, table="balance", caption=caption)


def design_notes(effects: Effects, design: str) -> list[str]:
    notes = []
    if effects.propensity.arms_differ or design == "observational":
        opening = (
            "The arms differ at baseline, so they were" if effects.propensity.arms_differ else "The arms were"
        )
        notes.append(
            f"{opening} weighted by propensity scores. The effects are causal only if the baseline "
            "variables include everything that influenced both the choice of treatment and the outcome."
        )
    if lacking := int((~effects.comparable).sum()):
        notes.append(
            f"Patients with almost no comparable patients in the other arm ({lacking:,}) are left out of "
            "the average, the test and observed effects, and get no individual estimate."
        )
    return notes
