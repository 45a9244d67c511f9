"""A line's drugs, ranked by how unusual its response is within each drug."""

import numpy as np
import polars as pl

from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.drug_response.pairs import MeasuredPairs, known_columns
from cohortlens.analytics.features.drug_response.predictions import DrugForecast
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, link, text

_FROM_THE_TOP, _FROM_THE_FOOT = 12, 4


def rank_drugs(pairs: MeasuredPairs, forecast: DrugForecast, measured_line: int | None) -> pl.DataFrame:
    """By the measured response where there is one, and otherwise by the predicted. The lowest come first."""
    rows = np.flatnonzero(pairs.lines.index == measured_line)
    measured, unusual = np.full((2, len(pairs.drugs)), np.nan)
    tested, beyond = pairs.drugs.index[rows], pl.Series([None] * len(pairs.drugs), dtype=pl.Boolean)
    measured[tested], unusual[tested] = pairs.y[rows], pairs.z_scores[rows]
    table = frame(
        {
            "drug": pairs.drugs.labels,
            "pathway": pairs.of_drugs("pathway"),
            "measured": measured,
            "measured_z": unusual,
            "extrapolated": beyond.scatter(tested, pairs.above_top_dose.gather(rows)),
            "predicted": forecast.predicted,
            "low": forecast.low,
            "high": forecast.high,
            "predicted_z": ((forecast.predicted - forecast.usual) / pairs.drug_sds).round(12),
        }
    )
    return known_columns(
        table.sort(pl.coalesce("measured_z", "predicted_z"), nulls_last=True, maintain_order=True)
    )


def ranking_figure(ranked: pl.DataFrame, pairs: MeasuredPairs, table: str) -> Figure | None:
    """None where nothing tells one drug from another."""
    scores = [name for name in ("measured_z", "predicted_z") if name in ranked.columns]
    known = ranked.filter(pl.coalesce(scores).is_not_null()) if scores else ranked.clear()
    if known.is_empty() or not any(known[name].abs().max() for name in scores):
        return None
    is_cut = known.height > _FROM_THE_TOP + _FROM_THE_FOOT
    shown = pl.concat([known.head(_FROM_THE_TOP), known.tail(_FROM_THE_FOOT)]) if is_cut else known
    places = np.arange(shown.height) + 0.8 * is_cut * (np.arange(shown.height) >= _FROM_THE_TOP)
    beyond = shown.get_column("extrapolated", default=pl.Series([False] * shown.height)).fill_null(False)
    kinds = {
        "Predicted": ("predicted_z", beyond | True, "diamond-open", theme.ORANGE),
        "Measured": ("measured_z", ~beyond, "circle", theme.BLUE),
        "Measured, above the top dose": ("measured_z", beyond, "circle", theme.translucent(theme.BLUE, 0.35)),
    }
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": name,
            "x": shown[column].filter(rows).to_list(),
            "y": places[rows.to_numpy()].tolist(),
            "marker": {"symbol": symbol, "color": colour, "size": 9},
            "hovertemplate": "%{x:.2f} SD<extra></extra>",
            "customdata": shown["drug"].filter(rows).to_list(),
            "meta": link(drug="$0", show="waterfall"),
        }
        for name, (column, rows, symbol, colour) in kinds.items()
        if column in scores and shown[column].filter(rows).count()
    ]
    pathways = shown.get_column("pathway", default=pl.Series([None] * shown.height))
    names = [
        text(drug, 30, 1)
        + f' <span style="color:{theme.MUTED}">{text(pathway, 26, 1)}</span>' * bool(pathway)
        for drug, pathway in zip(shown["drug"], pathways, strict=True)
    ]
    title = f"SDs from the drug's mean {pairs.response.label} (left is {pairs.directions[0]})"
    layout = {
        "showlegend": True,
        "xaxis": {"title": {"text": text(title)}, "zeroline": True, "zerolinecolor": theme.NEUTRAL},
        "yaxis": {
            "tickvals": places.tolist(),
            "ticktext": names,
            "range": [places[-1] + 0.6, -0.6],
            "showgrid": True,
            "showline": False,
            "ticks": "",
        },
    }
    caption = (
        "Each response is relative to other cell lines given the same drug, since raw values mostly reflect "
        "drug potency."
    )
    caption += f" These are the first {_FROM_THE_TOP} and last {_FROM_THE_FOOT} of {known.height:,}." * is_cut
    return Figure(
        "Ranked drugs", traces, layout, table=table, caption=f"{caption} Click a drug to explain it."
    )
