"""Whether patients who were predicted to gain more did gain more."""

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.features.treatment_effect.fitting import Effects
from cohortlens.analytics.figures import lines, theme
from cohortlens.analytics.figures.figure import Figure, Spec, text
from cohortlens.analytics.methods.effects.targeting import Targeting, priority

_QUARTERS = ("Lowest", "Second", "Third", "Highest")


def quartile_exhibits(effects: Effects) -> tuple[pl.DataFrame, Figure]:
    scale, rows = effects.comparison.scale, []
    quarter = 3 - (4 * priority(effects.fit.held_out, effects.fit.folds)).astype(int)
    for index in np.unique(quarter):
        members = quarter == index
        rows.append(
            {"quartile": _QUARTERS[index], "n": int(members.sum())}
            | {"predicted": float(effects.fit.held_out[members].mean())}
            | dict(zip(("observed", "low", "high"), effects.observed(members), strict=True))
        )
    table = pl.DataFrame(rows)
    shown = {name: scale.factor * table[name].to_numpy() for name in ("predicted", "observed", "low", "high")}
    places, above = np.arange(len(rows)), shown["high"] - shown["observed"]
    observed = {
        "name": "Observed, with 95% CI",
        "x": places.tolist(),
        "y": shown["observed"].tolist(),
        "error_y": {"array": above.tolist(), "color": theme.BLUE, "thickness": 1.5, "width": 5},
        "marker": {"color": theme.BLUE, "size": 11, "symbol": "square"},
    }
    predicted = {
        "name": "Predicted",
        "x": (places + 0.12).tolist(),
        "y": shown["predicted"].tolist(),
        "marker": {"color": theme.ORANGE, "size": 10, "symbol": "circle-open", "line": {"width": 2}},
    }
    traces = [t | {"mode": "markers", "hoverinfo": "y+name"} for t in (observed, predicted)]
    average = scale.factor * effects.average.value
    line = {
        "name": "Average",
        "x": [-0.5, len(rows) - 0.5],
        "y": [average] * 2,
        "mode": "lines",
        "hoverinfo": "skip",
    }
    ticks = [f"{row['quartile']}<br>n = {row['n']:,}" for row in rows]
    layout = {
        "xaxis": {
            "title": {"text": f"Quartile of predicted {scale.noun}"},
            "tickvals": places.tolist(),
            "ticktext": ticks,
        },
        "yaxis": _effect_axis(scale.title) | {"rangemode": "tozero"},
    }
    drawn = [
        *traces[: 1 + (effects.scale is scale)],
        line | {"line": {"color": theme.MUTED, "width": 1, "dash": "dash"}},
    ]
    caption = (
        "Each patient was ranked by a model trained without them. If the ranking is informative, the "
        "observed effect rises from left to right."
    )
    return table, Figure("Quartiles", drawn, layout, table="quartiles", caption=caption)


def targeting_exhibits(effects: Effects, curve: Targeting) -> tuple[pl.DataFrame, Figure]:
    scale = effects.comparison.scale
    low, high = curve.gain - curve.margin, curve.gain + curve.margin
    table = pl.DataFrame(
        {"share_treated": curve.shares, "gain_over_average": curve.gain, "low": low, "high": high}
    )
    x, (gain, low, high) = 100 * curve.shares, scale.factor * np.array([curve.gain, low, high])
    words = text(f"Area (RATE) {scale.estimate(curve.area)}. {verdict(effects)}.")
    ranking = f"Patients treated, from the highest predicted {scale.noun} down (%)"
    layout = {
        "showlegend": False,
        "margin": {"t": 30},
        "xaxis": {"title": {"text": ranking}, "range": [0, 100]},
        "yaxis": _effect_axis(f"{scale.title}, beyond the average"),
        "annotations": lines.note(words, 0, 1, "left", yshift=6),
    }
    caption = (
        "The added benefit of treating only the top-ranked patients, compared with treating as many at "
        "random, with its 95% CI."
    )
    traces = [lines.band(x, low, high), lines.line("gain", x, gain, hover="Top %{x:.0f}%: %{y:.3g}")]
    return table, Figure("Targeting", traces, layout, table="targeting", caption=caption)


def verdict(effects: Effects) -> str:
    """The test of heterogeneity, in the words that stand on figures."""
    finding = "The effect differs" if effects.patients_differ else "No evidence that the effect differs"
    return f"{finding} (held-out {wording.p_phrase(effects.fit.heterogeneity_p)})"


def _effect_axis(title: str) -> Spec:
    return {"title": {"text": text(title, 40, 3)}, "zeroline": True, "zerolinecolor": theme.NEUTRAL}
