"""A screen as it was measured: its distribution, boxes, heatmap and one drug's waterfall."""

import textwrap
from dataclasses import replace

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.features.drug_response.pairs import MeasuredPairs
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.box import BOXES, box_figure
from cohortlens.analytics.figures.distributions import round_edges
from cohortlens.analytics.figures.figure import Figure, link, text
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.figures.heatmap import Cells, ColorScale, matrix_figure
from cohortlens.analytics.figures.waterfall import Colouring, Reference, waterfall_figure
from cohortlens.analytics.methods.arrays import Ints, evenly_spaced
from cohortlens.data.cohort import filters
from cohortlens.data.variables import Variable

HEATMAP_DRUGS, HEATMAP_LINES = 30, 80
MOST_BOXES = 35
_PALE = 0.35
_TO_PAIR = link("drug-explain", line="$0", drug="$1")
EXTRAPOLATED = "above the top dose (extrapolated)"


def distribution(pairs: MeasuredPairs) -> Figure:
    edges = round_edges(pairs.y)[0]
    edges = np.linspace(edges[0], edges[-1], 2 * len(edges) - 1)
    parts = {"Within the doses tested": (~pairs.extrapolated, theme.BLUE)}
    if pairs.extrapolated.any():
        parts[EXTRAPOLATED.capitalize()] = (pairs.extrapolated, theme.translucent(theme.BLUE, _PALE))
    traces = [
        {
            "type": "bar",
            "name": name,
            "x": (edges[:-1] + edges[1:]) / 2,
            "y": np.histogram(pairs.y[rows], edges)[0],
            "width": 0.92 * (edges[1] - edges[0]),
            "marker": {"color": colour},
            "hovertemplate": "%{y:,} pairs<extra></extra>",
        }
        for name, (rows, colour) in parts.items()
    ]
    layout = {
        "barmode": "stack",
        "showlegend": len(parts) > 1,
        "legend": {"traceorder": "normal"},
        "xaxis": {"title": {"text": text(pairs.axis_title)}},
        "yaxis": {"title": {"text": "Line–drug pairs"}, "showgrid": True},
    }
    between = 1 - np.var(pairs.y - pairs.drug_means[pairs.drugs.index]) / (pairs.y.var() or 1)
    caption = f"Differences between drugs make up {wording.percent(between)} of the variance."
    return Figure("Distribution", traces, layout, table="drugs", caption=caption * (len(pairs.drugs) > 1))


def boxes(pairs: MeasuredPairs, variable: Variable, table: str) -> Figure | None:
    """The commonest levels; more than eight are ordered by their median and named at a slant."""
    codes = pairs.sample.cohort.codes(variable.name)
    levels, counts = np.unique(codes[codes >= 0], return_counts=True)
    if not levels.size:
        return None
    shown = np.sort(levels[np.argsort(-counts, kind="stable")[:MOST_BOXES]])
    if is_crowded := len(shown) > 8:
        shown = shown[np.argsort([np.median(pairs.y[codes == level]) for level in shown], kind="stable")]
    place = np.full(len(variable.levels) + 1, -1)
    place[shown] = np.arange(len(shown))
    labels, kept = tuple(variable.levels[level] for level in shown), place[codes] >= 0
    colours = tuple(theme.BLUE if is_crowded else theme.colour(level) for level in shown)
    rules = tuple(filters.condition(variable.name, "=", label) for label in labels)
    figure = box_figure(
        pairs.y[kept],
        Groups(variable.label, place[codes][kept], labels, colours, rules),
        value_title=pairs.response.label,
        subtitle=f"The {len(shown)} most common of {len(levels)}" * (len(shown) < len(levels)),
        title=f"By {variable.label.lower()}",
        table=table,
    )
    if not is_crowded:
        return figure
    slanted = {"ticktext": [text(label, 30, 1) for label in labels], "tickangle": -40, "title": None}
    layout = figure.layout | {"xaxis": figure.layout["xaxis"] | slanted}
    boxes_alone = [trace for trace in figure.traces if trace.get("type") == "box"]
    return replace(figure, traces=boxes_alone, layout=layout, caption=BOXES)


def heatmap(pairs: MeasuredPairs) -> Figure | None:
    """Each drug is scaled on its own, since raw values would only show which drugs are potent."""
    varying = np.flatnonzero(np.isfinite(pairs.drug_sds))
    if not varying.size:
        return None
    scores, y = pairs.table(pairs.z_scores), pairs.table(pairs.y)
    coverage = np.bincount(pairs.drugs.index) / len(pairs.lines)
    drugs = varying[np.argsort(-(pairs.drug_sds * np.sqrt(coverage))[varying], kind="stable")[:HEATMAP_DRUGS]]
    pathways = {drug: pairs.described("pathway", drug) for drug in drugs.tolist()}
    drugs = np.array(sorted(pathways, key=lambda drug: (pathways[drug], drug)))
    known = np.isfinite(scores[:, drugs]).sum(axis=1)
    tested = np.flatnonzero(known)
    lines = tested[np.argsort(np.nansum(scores[tested][:, drugs], axis=1) / known[tested], kind="stable")]
    lines = lines[evenly_spaced(len(lines), HEATMAP_LINES)]
    beyond = pairs.table(pairs.extrapolated.astype(float)) == 1
    line_names, drug_names = pairs.lines.labels, pairs.drugs.labels
    safe = {line: text(line_names[line]) for line in lines}

    def hover(drug: int) -> list[str]:
        name = f"{text(drug_names[drug])}<br>{text(pairs.response.label)}"
        return [f"{safe[line]} · {name} {wording.number(y[line, drug], 2, 'not tested')}" for line in lines]

    cells = Cells(
        scores[np.ix_(lines, drugs)].T,
        marks=np.where(beyond[np.ix_(lines, drugs)].T, "·", "").tolist(),
        hover=[hover(drug) for drug in drugs],
        clicks=[[[line_names[line], drug_names[drug]] for line in lines] for drug in drugs],
    )
    low, high = (word.removeprefix("more ") for word in pairs.directions)
    ticks = {-3.0: f"−3 {low}", 0.0: "0", 3.0: f"3 {high}"}
    caption = f"{pairs.response.label} in SDs from each drug's mean."
    caption += f" A dot marks a value {EXTRAPOLATED}." * bool(beyond.any())
    if len(drugs) < len(pairs.drugs):
        caption += (
            f" These {len(drugs)} of {len(pairs.drugs):,} drugs vary most; choose a pathway for others."
        )
    if len(lines) < len(tested):
        caption += f" {len(lines)} of {len(tested):,} lines are shown, spread from one end to the other."
    return matrix_figure(
        [cells],
        [drug_names[drug] for drug in drugs],
        [line_names[line] for line in lines],
        ColorScale("SDs within the drug", -3, 3, theme.DIVERGING, ticks, absent="not tested"),
        row_blocks=[textwrap.shorten(pathways[drug], 26, placeholder="…") for drug in drugs]
        if any(pathways.values())
        else (),
        link=_TO_PAIR,
        title="Heatmap",
        table="drugs",
        caption=f"{caption} Click a cell to explain it.",
    )


def rows_by_response(pairs: MeasuredPairs, drug: int) -> Ints:
    rows = np.flatnonzero(pairs.drugs.index == drug)
    return rows[np.argsort(pairs.y[rows], kind="stable")]


def waterfall(pairs: MeasuredPairs, drug: int, gene: Variable | None) -> Figure:
    rows, name, mean = rows_by_response(pairs, drug), pairs.drugs.labels[drug], pairs.drug_means[drug]
    lines = [pairs.lines.labels[line] for line in pairs.lines.index[rows]]
    doses, label = pairs.top_dose[rows], pairs.response.label
    about = "; ".join(filter(None, (pairs.described(role, drug) for role in ("target", "pathway"))))
    caption = f"Each bar is a line; the drug's mean {label} is {wording.number(mean, 2)}."
    caption += f" Pale bars lie {EXTRAPOLATED}." * bool(pairs.extrapolated[rows].any())
    return waterfall_figure(
        pairs.y[rows] - mean,
        y_title=f"{label} minus the drug's mean",
        x_title=f"{wording.count(len(rows), 'line')}, from {' to '.join(pairs.directions)}",
        colouring=_colouring(pairs, gene, rows),
        reference=Reference("Top dose", doses[0] - mean) if np.ptp(doses) < 1e-6 else None,
        names=lines,
        clicks=[(line, name) for line in lines],
        link=_TO_PAIR,
        heading=f"{name} ({about})"[:110] if about else name,
        ascending=True,
        table="lines",
        caption=f"{caption} Click a bar to explain it.",
    )


def _colouring(pairs: MeasuredPairs, gene: Variable | None, rows: Ints) -> Colouring:
    """By the gene, with a pale twin of each colour for extrapolated values."""
    values, labels = np.zeros(len(rows)), ["measured"]
    if gene:
        values, labels = pairs.sample.cohort.matrix([gene.name])[rows, 0], list(gene.levels)
    if gene and gene.kind == "number":
        middle = np.nanmedian(values) if np.isfinite(values).any() else 0
        values, labels = np.where(np.isnan(values), np.nan, values > middle), ["lower half", "upper half"]
    colours = [*map(theme.colour, range(len(labels))), theme.MUTED]
    codes = np.nan_to_num(values, nan=len(labels)).astype(int) + len(colours) * pairs.extrapolated[rows]
    labels.append(gene.missing_label if gene else "")
    labels += [f"{label}, extrapolated" if gene else "extrapolated" for label in labels]
    colours += [theme.translucent(colour, _PALE) for colour in colours]
    present, codes = np.unique(codes, return_inverse=True)
    return Colouring(
        codes, [labels[c] for c in present], [colours[c] for c in present], gene.label if gene else ""
    )
