"""Figures of a validated drug-response model."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.features.drug_response.pairs import MeasuredPairs
from cohortlens.analytics.features.drug_response.scores import BASELINES, MODELS, QUESTIONS, Scores
from cohortlens.analytics.features.drug_response.validation import Validation
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, Spec, link, text
from cohortlens.analytics.methods.arrays import Floats

MEASURES = {"r2": "R²", "mae": "MAE", "rmse": "RMSE"}
_MOST_DOTS = 1500
_COLOURS = {"model": theme.BLUE, "baseline": theme.ORANGE}
_DASHED = {"color": theme.ORANGE, "width": 1, "dash": "dash"}


def by_question(scores: Mapping[str, Scores], measure: str) -> Figure:
    """A panel for each question, with a row for each model."""
    names = [name for name in MODELS if any(name in one.overall for one in scores.values())]
    traces: list[Spec] = []
    layout: Spec = {"showlegend": False, "margin": {"t": 48}, "annotations": [], "shapes": []}
    for index, (question, one) in enumerate(scores.items()):
        suffix = str(index + 1) if index else ""
        axis, folds = f"x{suffix}", one.by_fold()
        for name, measures in one.overall.items():
            row, colour = names.index(name), _COLOURS.get(name, theme.MUTED)
            own = folds.filter(pl.col("model") == MODELS[name])[measure].to_list()
            dots = {
                "type": "scatter",
                "xaxis": axis,
                "name": MODELS[name],
                "hovertemplate": "%{x:.3f}<extra></extra>",
            }
            small = {"color": theme.translucent(colour, 0.4), "size": 6}
            traces += [
                dots | {"mode": "markers", "x": own, "y": [row] * len(own), "marker": small},
                dots
                | {"mode": "markers+text", "x": [measures[measure]], "y": [row], "textposition": "top center"}
                | {"text": [wording.number(measures[measure], 3)], "cliponaxis": False}
                | {"marker": {"color": colour, "size": 11, "symbol": "diamond"}},
            ]
        baseline, width = one.overall["baseline"][measure], 1 / len(scores)
        rule = {
            "type": "line",
            "xref": axis,
            "x0": baseline,
            "x1": baseline,
            "yref": "paper",
            "y0": 0,
            "y1": 1,
        }
        layout["shapes"].append(
            rule | {"line": _DASHED | {"color": theme.translucent(theme.ORANGE, 0.4)}, "layer": "below"}
        )
        title = {"text": f"Held-out {MEASURES[measure]}"}
        layout[f"xaxis{suffix}"] = {
            "domain": [index * width + 0.02, (index + 1) * width - 0.02],
            "title": title,
        }
        heading = f"<b>{QUESTIONS[question]}</b><br>against {BASELINES[question]}"
        place = {"xref": f"{axis} domain", "x": 0.5, "yref": "paper", "y": 1, "yanchor": "bottom"}
        layout["annotations"].append(place | {"text": heading})
    layout["yaxis"] = {
        "tickvals": list(range(len(names))),
        "ticktext": [MODELS[name] for name in names],
        "range": [len(names) - 0.5, -0.8],
        "showline": False,
        "ticks": "",
    }
    caption = (
        "Diamonds show all held-out pairs together, and dots show single folds. Each panel has its own "
        "folds and scale. The final model adds XGBoost's correction only as far as it helped within the "
        "training pairs."
    )
    return Figure("Scores", traces, layout, 400, "scores", caption)


def against_observed(pairs: MeasuredPairs, scores: Scores) -> Figure:
    """As they are, and with the baseline taken from both, which leaves what the model itself adds."""
    rows = np.sort(np.random.default_rng(0).permutation(len(pairs.y))[:_MOST_DOTS])
    question, label = scores.validation.question, pairs.response.label
    predicted, baseline, y = (
        v[rows] for v in (scores.predictions["model"], scores.predictions["baseline"], pairs.y)
    )
    names = [
        [pairs.lines.labels[line], pairs.drugs.labels[drug]]
        for line, drug in zip(pairs.lines.index[rows], pairs.drugs.index[rows], strict=True)
    ]
    dots = {
        "type": "scatter",
        "mode": "markers",
        "marker": {"color": theme.BLUE, "size": 4, "opacity": 0.4},
        "hovertext": [text(" · ".join(pair)) for pair in names],
        "hoverinfo": "text",
        "customdata": names,
        "meta": link("drug-explain", line="$0", drug="$1", new_line=question == "line"),
    }
    panels = {
        "": (y, predicted, label, [0, 0.44]),
        "2": (y - baseline, predicted - baseline, f"{label} minus {BASELINES[question]}", [0.56, 1]),
    }
    traces: list[Spec] = []
    layout: Spec = {"showlegend": False}
    for suffix, (observed, fitted, title, domain) in panels.items():
        axes, ends = {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"}, _ends(observed, fitted)
        diagonal = {"type": "scatter", "mode": "lines", "x": ends, "y": ends, "hoverinfo": "skip"}
        traces += [
            axes | diagonal | {"line": {"color": theme.MUTED, "width": 1, "dash": "dot"}},
            axes | dots | {"x": observed.round(4), "y": fitted.round(4)},
        ]
        across = {"title": {"text": text(f"Observed {title}", 55)}, "domain": domain}
        layout[f"xaxis{suffix}"] = across | {"range": ends, "anchor": f"y{suffix}"}
        layout[f"yaxis{suffix}"] = {"title": {"text": "Predicted"}, "range": ends, "anchor": f"x{suffix}"}
    caption = f"{QUESTIONS[question]}. The right panel shows what the model adds to the baseline."
    caption += f" {len(rows):,} of {len(pairs.y):,} pairs are drawn." * (len(rows) < len(pairs.y))
    return Figure("Predicted against observed", traces, layout, table="scores", caption=caption)


def boosting_rounds(validation: Validation, label: str) -> Figure:
    traces = []
    for fold, fit in enumerate(validation.fits):
        tuned = fit.tuned
        curves = {
            "Training": (tuned.training_error, theme.NEUTRAL),
            "Inner validation": (tuned.validation_error, theme.BLUE),
        }
        for name, (errors, colour) in curves.items():
            line = {"color": colour, "width": 1.5}
            traces.append({"mode": "lines", "name": name, "y": errors, "line": line, "showlegend": not fold})
        stop = {"x": [tuned.rounds], "y": [tuned.validation_error[tuned.rounds]], "showlegend": not fold}
        marker = {"color": theme.ORANGE, "size": 8}
        traces.append(stop | {"mode": "markers", "name": "Rounds kept", "marker": marker})
    layout = {
        "xaxis": {"title": {"text": "Boosting round"}},
        "yaxis": {"title": {"text": text(f"RMSE of {label}")}, "showgrid": True},
    }
    caption = (
        f"{QUESTIONS[validation.question]}: the best setting of each fold's search. Round 0 is the error "
        "before XGBoost. Where the blue curve turns up, more rounds overfit."
    )
    return Figure("Boosting rounds", traces, layout, table="tuning", caption=caption)


def leak_comparison(table: pl.DataFrame, question: str) -> Figure:
    """`table` has the baseline, the model and the leaking model."""
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": table["r2"].to_list(),
        "y": [0, 1, 2],
        "width": 0.55,
        "text": [wording.number(value, 3) for value in table["r2"]],
        "textposition": "outside",
        "cliponaxis": False,
        "marker": {"color": [theme.ORANGE, theme.BLUE, theme.NEUTRAL]},
        "hoverinfo": "skip",
    }
    ticks = {"tickvals": [0, 1, 2], "ticktext": [text(name, 38, 3) for name in table["model"]], "ticks": ""}
    layout = {
        "margin": {"r": 50},
        "xaxis": {
            "title": {"text": f"Held-out R², {QUESTIONS[question].lower()}"},
            "range": [min(0, *table["r2"]), 1],
        },
        "yaxis": ticks | {"range": [2.5, -0.5], "showline": False},
    }
    caption = (
        "The gray bar is not a valid prediction: those columns come from the same experiment as the "
        "response. Scores near 0.99 on such screens arise in this way."
    )
    return Figure("Leaks", [bars], layout, 280, "leak_comparison", caption)


def _ends(a: Floats, b: Floats) -> list[float]:
    low, high = float(min(a.min(), b.min())), float(max(a.max(), b.max()))
    room = 0.04 * (high - low) or 1.0
    return [low - room, high + room]
