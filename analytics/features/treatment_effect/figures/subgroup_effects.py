"""A treatment's hazard ratio along a marker, and over all subgroups against their size."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, Spec, text
from cohortlens.analytics.figures.forest import ratio_axis
from cohortlens.analytics.figures.lines import band, guide, line, note
from cohortlens.analytics.methods.arrays import Bools, Floats, ascending
from cohortlens.analytics.methods.effects.subgroup_effects import Profile, Scan
from cohortlens.analytics.methods.survival.cox import Estimates

_WIDEST = (0.02, 50)
_MOST_DOTS = 1200


def profile_figure(
    profile: Profile, marker: Floats, overall: float, title: str, sides: tuple[str, str]
) -> Figure:
    """`sides` says what lies below and above no effect."""
    x, estimates = profile.values, profile.estimates
    low, ratio, high = (np.clip(values, *_WIDEST) for values in (estimates.low, estimates.hr, estimates.high))
    counts, edges = np.histogram(marker, _edges(marker, x[0], x[-1]))
    patients = {
        "name": "patients",
        "type": "bar",
        "x": ((edges[1:] + edges[:-1]) / 2).tolist(),
        "y": counts.tolist(),
        "yaxis": "y2",
        "marker": {"color": theme.NEUTRAL},
        "hovertemplate": "%{y:,} patients<extra></extra>",
    }
    traces = [
        band(x, low, high),
        guide("no effect", x, 1),
        guide("overall", x, overall, theme.BLUE, "dash"),
        line("effect", x, ratio, hover="HR %{y:.2f} at %{x:,.3~r}"),
        patients,
    ]
    layout = _layout(np.append(low, high), sides, f"Interaction {wording.p_phrase(profile.p)}", floor=0.2)
    layout["xaxis"] = {
        "title": {"text": text(title, 100, 1)},
        "range": [float(edges[0]), float(edges[-1])],
        "anchor": "y2",
        "fixedrange": True,
    }
    layout["yaxis2"] = {"title": {"text": "Patients"}, "domain": [0, 0.15], "nticks": 3, "fixedrange": True}
    caption = (
        "The hazard ratio over the middle 95% of the marker, with its pointwise 95% interval. "
        "The dashed line is the effect in all patients."
    )
    return Figure("Along the marker", traces, layout, table="along_marker", caption=caption)


def scan_figure(
    scan: Scan,
    overall: Estimates,
    events: int,
    labels: Sequence[str],
    single: Bools,
    link: Spec,
    clicks: Sequence[Sequence[Any]],
    sides: tuple[str, str],
) -> Figure:
    """`single` marks the subgroups that rest on one factor."""
    shares = np.geomspace(0.9 * scan.share.min(), 1, 80)
    reach = overall.se[0] * np.sqrt(np.maximum(1 / shares - 1, 0))
    bands = [
        [np.clip(np.exp(overall.beta[0] + sign * limit * reach), *_WIDEST) for sign in (-1, 1)]
        for limit in (scan.limit, scan.single_limit)
    ]
    size, ratio, outside = events * scan.share, np.clip(scan.estimates.hr, *_WIDEST), scan.corrected_p <= 0.05
    shown = np.zeros(len(size), bool)
    order = ascending(-np.abs(scan.z))
    shown[order[: _MOST_DOTS // 2]] = shown[order[:: 2 * len(order) // _MOST_DOTS + 1]] = True

    def dots(name: str, members: Bools, colour: str, diameter: int) -> Spec:
        own, found = np.flatnonzero(members).tolist(), scan.estimates
        counts = (f"{found.n[i]:,.0f} patients, {found.events[i]:,.0f} events" for i in own)
        return {
            "name": name,
            "x": size[own].round(2).tolist(),
            "y": ratio[own].tolist(),
            "mode": "markers",
            "marker": {"color": colour, "size": diameter, "opacity": 0.8},
            "hovertext": [
                f"{text(labels[i], 60, 3)}<br>HR {wording.number(ratio[i], 2)}; {words}"
                for i, words in zip(own, counts, strict=True)
            ],
            "hoverinfo": "text",
            "meta": link,
            "customdata": [list(clicks[i]) for i in own],
            "showlegend": True,
        }

    x = events * shares
    traces = [band(x, low, high, theme.MUTED) | {"showlegend": False} for low, high in bands]
    traces += [
        guide("no effect", x, 1) | {"showlegend": False},
        guide("overall", x, float(overall.hr[0]), theme.BLUE, "dash") | {"showlegend": False},
        dots("Two factors", shown & ~single & ~outside, theme.PALETTE[5], 6),
        dots("One factor", single & ~outside, theme.PALETTE[6], 9),
        dots("Beyond chance", (shown | single) & outside, theme.ORANGE, 9),
    ]
    heading = (
        f"{wording.count(len(size), 'subgroup')}; corrected {wording.p_phrase(float(scan.corrected_p.min()))}"
    )
    layout = _layout(np.concatenate([ratio, *bands[0]]), sides, heading) | {
        "showlegend": True,
        "legend": {"x": 1, "xanchor": "right"},
        "xaxis": {
            "title": {"text": "Size of the subgroup (effective number of events)"},
            "range": [0, 1.01 * events],
            "fixedrange": True,
        },
    }
    caption = (
        "If the effect were the same for all, 95% of dots would fall in the inner band, and all of them in "
        "the outer band 95% of the time. Click a dot for its curves."
    )
    return Figure(
        "All subgroups", [trace for trace in traces if trace["x"]], layout, table="scan", caption=caption
    )


def _edges(marker: Floats, low: float, high: float) -> Floats:
    """Whole numbers get bins of a whole width, or the bars would be combed."""
    if (marker % 1).any():
        return np.linspace(low, high, 41)
    width = np.ceil((high - low) / 50)
    return np.arange(np.floor(low) - 0.5, high + width, width)


def _layout(ratios: Floats, sides: tuple[str, str], heading: str, floor: float = 0) -> Spec:
    limits = (min(float(ratios.min()), 0.75) / 1.1, max(float(ratios.max()), 1.3) * 1.1)
    muted = {"font": {"color": theme.MUTED}}
    return {
        "margin": {"t": 34},
        "showlegend": False,
        "dragmode": False,
        "bargap": 0.1,
        "yaxis": ratio_axis(limits, fine_until=20)
        | {"title": {"text": "Hazard ratio"}, "domain": [floor, 1], "fixedrange": True},
        "annotations": [
            *note(text(heading), 0, 1, "left", yshift=6),
            *note(f"↓ {text(sides[0], 50, 1)}", 1, floor, "right", yshift=2, **muted),
            *note(f"↑ {text(sides[1], 50, 1)}", 1, 1, "right", yanchor="top", **muted),
        ],
    }
