"""One prediction taken apart: the SHAP waterfall and force plots."""

from dataclasses import dataclass

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, Spec, text
from cohortlens.analytics.figures.shap_values import Explanation

RAISES, LOWERS = theme.DIVERGING[-1], theme.DIVERGING[0]


@dataclass(frozen=True)
class _Part:
    label: str
    value: str
    share: float

    @property
    def colour(self) -> str:
        return RAISES if self.share > 0 else LOWERS

    @property
    def signed(self) -> str:
        return ("+" if self.share > 0 else "") + wording.number(self.share)

    @property
    def name(self) -> str:
        return f"{self.label} = {self.value}" if self.value else self.label


def waterfall(
    explanation: Explanation, row: int, most: int = 9, table: str | None = None, lead: str = ""
) -> Figure:
    """From the average prediction at the foot to this row's at the head, one variable at a time."""
    parts = _parts(explanation, row, most)[::-1]
    base = float(explanation.shares.base[row])
    ends = base + np.cumsum([0, *(part.share for part in parts)])
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": list(range(len(parts))),
        "x": [part.share for part in parts],
        "base": ends[:-1].tolist(),
        "width": 0.6,
        "marker": {"color": [part.colour for part in parts]},
        "hovertext": [f"{text(part.name)}: {part.signed}" for part in parts],
        "hoverinfo": "text",
    }
    gaps = [(index - (0.7 if index else 1), index - 0.3 * (index < len(parts))) for index in range(len(ends))]
    steps = _line(
        [x for end in ends.tolist() for x in (end, end, None)],
        [y for gap in gaps for y in (*gap, None)],
        theme.NEUTRAL,
    )
    labels: list[Spec] = [
        {"x": max(ends[i : i + 2]), "y": i, "text": part.signed, "xanchor": "left", "xshift": 3}
        for i, part in enumerate(parts)
    ]
    labels += [
        {"x": base, "y": -1, "yanchor": "top", "text": f"Average {wording.number(base, 2)}"},
        {"x": ends[-1], "y": len(parts), "yanchor": "bottom", "text": _predicted(ends[-1])},
    ]
    layout = {
        "showlegend": False,
        "annotations": labels,
        "xaxis": _axis(explanation, ends, 0.14),
        "yaxis": {
            "tickvals": bars["y"],
            "ticktext": [text(part.name, 40) for part in parts],
            "range": [-1.8, len(parts) + 0.8],
            "showline": False,
            "ticks": "",
        },
    }
    return Figure("Waterfall", [steps, bars], layout, table=table, caption=_caption(explanation, lead))


def force(
    explanation: Explanation, row: int, most: int = 5, table: str | None = None, lead: str = ""
) -> Figure:
    """What raises the prediction pushes from the left, what lowers it from the right, and they meet at it."""
    predicted, base = float(explanation.shares.prediction[row]), float(explanation.shares.base[row])
    parts = _parts(explanation, row, most)
    raising = [part for part in parts if part.share > 0][::-1]
    parts = raising + [part for part in parts if part.share < 0]
    edges = predicted - sum(p.share for p in raising) + np.cumsum([0, *(abs(p.share) for p in parts)])
    axis = _axis(explanation, np.append(edges, base), 0.1)
    low, high = axis["range"]
    # Labels are evenly spaced and tied to their blocks by lines, so that thin blocks never crowd them.
    places = low + (np.arange(len(parts)) + 0.5) * (high - low) / max(len(parts), 1)
    traces = [_line([base, base], [0.3, 1.0], theme.MUTED), _line([predicted] * 2, [0.3, 0.6], theme.INK)]
    labels: list[Spec] = [
        {"x": base, "y": 1.0, "yanchor": "bottom", "text": f"Average {wording.number(base, 2)}"},
        {"x": predicted, "y": 0.6, "yanchor": "bottom", "text": _predicted(predicted), "bgcolor": "white"},
    ]
    for part, left, right, place in zip(parts, edges, edges[1:], places, strict=False):
        traces += [
            _line([(left + right) / 2, place], [-0.3, -0.9], theme.NEUTRAL),
            _arrow(part, left, right, predicted, (high - low) / 120),
        ]
        lines = [text(part.label, 18), text(part.value, 18), f"<b>{part.signed}</b>"]
        label = {"text": "<br>".join(filter(None, lines)), "font": {"color": part.colour, "size": 12}}
        labels.append({"x": place, "y": -0.9, "yanchor": "top", **label})
    layout = {
        "showlegend": False,
        "annotations": labels,
        "margin": {"l": 20},
        "xaxis": axis,
        "yaxis": {"visible": False, "range": [-2.3, 1.5]},
    }
    return Figure("Force", traces, layout, height=340, table=table, caption=_caption(explanation, lead))


def _caption(explanation: Explanation, lead: str) -> str:
    key = f"Red: higher {explanation.predicts}. Blue: lower."
    return f"{lead} {key} This describes the model, not cause and effect.".strip()


def _parts(explanation: Explanation, row: int, most: int) -> list[_Part]:
    """The largest contributions, then the sum of the rest."""
    shares = explanation.shares.values[row]
    order = np.argsort(-np.abs(shares), kind="stable")
    named = min(len(order) if len(order) <= most + 1 else most, np.count_nonzero(shares))
    parts = [
        _Part(explanation.variables[column].label, explanation.shown(row, column), float(shares[column]))
        for column in order[:named]
    ]
    if len(rest := order[named:]):
        parts.append(_Part(wording.count(len(rest), "other variable"), "", float(shares[rest].sum())))
    return parts


def _arrow(part: _Part, left: float, right: float, meeting: float, point: float) -> Spec:
    direction = np.sign(part.share)
    tips = [edge + direction * min(point, abs(edge - meeting)) for edge in (left, right)]
    return {
        "type": "scatter",
        "mode": "lines",
        "x": [left, right, tips[1], right, left, tips[0], left],
        "y": [0.3, 0.3, 0, -0.3, -0.3, 0, 0.3],
        "fill": "toself",
        "fillcolor": part.colour,
        "line": {"color": "white", "width": 1},
        "text": f"{text(part.name)}: {part.signed}",
        "hoveron": "fills",
        "hoverinfo": "text",
    }


def _line(x: object, y: object, colour: str) -> Spec:
    return {
        "type": "scatter",
        "mode": "lines",
        "x": np.asarray(x).tolist(),
        "y": np.asarray(y).tolist(),
        "line": {"color": colour, "width": 1},
        "hoverinfo": "skip",
    }


def _axis(explanation: Explanation, reach: np.ndarray, margin: float) -> Spec:
    room = margin * (float(np.ptp(reach)) or 1)
    title = text(f"Predicted {explanation.scale}")
    return {"title": {"text": title}, "range": [float(reach.min() - room), float(reach.max() + room)]}


def _predicted(value: float) -> str:
    return f"<b>Predicted {wording.number(value, 2)}</b>"
