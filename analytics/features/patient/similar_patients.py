"""What happened to the patients most like this one. It is a description, and no model."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.patient.prognosis import Prognosis
from cohortlens.analytics.features.patient.shown_patient import Subject
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, text
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.figures.survival_curves import survival_figure
from cohortlens.analytics.inputs.sample import SurvivalSample
from cohortlens.analytics.methods.arrays import Bools, Floats
from cohortlens.analytics.methods.survival import kaplan_meier
from cohortlens.data.cohort import filters
from cohortlens.data.errors import NotEstimable
from cohortlens.data.variables import Variable

FEWEST_SIMILAR = 30  # A survival curve of fewer patients is too rough to show to one.
MOST_CONDITIONS = 4
# A number matches within this many percentiles, either way.
_WINDOW = 0.2
_CANDIDATES = 30


def most_prognostic(found: Prognosis) -> list[Variable]:
    """Baseline variables, each the one that best follows what those before it leave of the predictions.

    Ranked one by one, three measures of the same thing could be all that patients are matched on.
    """
    problem = found.problem
    x = np.nan_to_num(problem.values - np.nanmean(problem.values, axis=0))
    x /= np.maximum(np.linalg.norm(x, axis=0), 1e-12)
    left = found.held_out - found.held_out.mean()
    by_strength = np.argsort(-np.abs(left @ x), kind="stable")
    columns = [index for index in by_strength if problem.variables[index].role == "baseline"][:_CANDIDATES]
    x, ranked = x[:, columns], []
    while columns:
        sizes = np.maximum(np.linalg.norm(x, axis=0), 1e-6)
        best = int(np.argmax(np.abs(left @ x) / sizes))
        ranked.append(problem.variables[columns.pop(best)])
        taken, x = x[:, best] / sizes[best], np.delete(x, best, axis=1)
        x -= np.outer(taken, taken @ x)
    return ranked


def similar_patients(subject: Subject, found: Prognosis, match: Sequence[str]) -> Result:
    """Match on the variables named, or else on the most prognostic for as long as enough patients remain."""
    sample = found.problem.sample
    cohort = sample.cohort
    variables = list(dict.fromkeys(map(cohort.variable, match))) or most_prognostic(found)
    others = np.arange(len(cohort)) != subject.row_in(cohort)
    alike, rules, words = others, list[str](), list[str]()
    for variable, value in zip(variables, subject.values(variables), strict=True):
        if match and (np.isnan(value) or not variable.known_at_baseline):
            raise NotEstimable(f"this patient has no baseline value of {variable.label} to match on.")
        if np.isnan(value) or (len(rules) == MOST_CONDITIONS and not match):
            continue
        rule, said = _condition(variable, value, cohort.matrix([variable.name])[:, 0])
        narrowed = alike & filters.mask(cohort, rule)
        if match or FEWEST_SIMILAR <= narrowed.sum() < alike.sum():
            alike, rules, words = narrowed, [*rules, rule], [*words, said]
    if not rules or not alike.any():
        raise NotEstimable("too few patients share this one's values.")
    rule, count = "; ".join(words), int(alike.sum())
    members = {
        label: rows
        for label, rows in (("Similar patients", alike), ("All others", others & ~alike))
        if rows.any()
    }
    caption = f"This describes {wording.count(count, 'other patient')}, and is not a prediction."
    draw = _curves if isinstance(sample, SurvivalSample) else _means
    finding, table, figure = draw(found, members, f"{rule} (n = {count:,})", caption)
    return Result(
        headline=finding,
        n=count,
        methods=f"Similar patients were matched on {wording.listing(words)}.",
        summary={"similar_n": count, "similar_rule": filters.all_of(rules)},
        tables={"similar": table},
        figures={"similar": figure},
    )


def _condition(variable: Variable, value: float, values: Floats) -> tuple[str, str]:
    if variable.kind == "category":
        level = variable.levels[int(value)]
        return filters.condition(variable.name, "=", level), f"{variable.label}: {level}"
    known = values[~np.isnan(values)] if not np.isnan(values).all() else np.array([value])
    place = ((known < value).mean() + (known <= value).mean()) / 2
    ends = np.quantile(known, np.clip([place - _WINDOW, place + _WINDOW], 0, 1), method="nearest")
    low, high = min(float(f"{ends[0]:.3g}"), value), max(float(f"{ends[1]:.3g}"), value)
    rule = " AND ".join(
        filters.condition(variable.name, sign, end) for sign, end in ((">=", low), ("<=", high))
    )
    span = f"{low:.6g}" if low == high else f"{low:.6g} to {high:.6g}"
    return rule, f"{variable.label} {span} {variable.unit}".strip()


def _curves(
    found: Prognosis, members: dict[str, Bools], rule: str, caption: str
) -> tuple[str, pl.DataFrame, Figure]:
    sample = found.problem.sample
    assert isinstance(sample, SurvivalSample)
    curves = [kaplan_meier.fit(sample.time[rows], sample.event[rows]) for rows in members.values()]
    table = pl.DataFrame(
        {"group": label, "n": curve.n, "events": int(curve.events.sum()), "median": curve.median().value}
        | {"survival_at_horizon": float(curve.at(found.horizon or 0))}
        for label, curve in zip(members, curves, strict=True)
    )
    count = len(curves)
    figure = survival_figure(
        curves,
        Groups("", np.arange(count), tuple(members), (theme.BLUE, theme.MUTED)[:count], ("",) * count),
        time_title=sample.time_title,
        value_title=sample.endpoint.label,
        title="Similar patients",
        table="similar",
        caption=caption,
    )
    what = f"{sample.endpoint.name} at {sample.duration(found.horizon or 0)}"
    what += " past the landmark" if sample.landmark else ""
    shares = [
        wording.percent(one) if np.isfinite(one) else "not known" for one in table["survival_at_horizon"]
    ]
    low, high = (float(end) for end in curves[0].band_at(found.horizon or 0))
    shares[0] += f" (95% CI {wording.percent(low)} to {wording.percent(high)})" if low < high else ""
    return _finding(what, shares, table["n"]), table, _headed(figure, rule)


def _means(
    found: Prognosis, members: dict[str, Bools], rule: str, caption: str
) -> tuple[str, pl.DataFrame, Figure]:
    problem, is_class = found.problem, found.problem.task == "class"
    means = [float(problem.target.y[rows].mean()) for rows in members.values()]
    table = pl.DataFrame(
        {"group": list(members), "n": [int(rows.sum()) for rows in members.values()], "mean": means}
    )
    shown = [wording.percent(mean) if is_class else wording.number(mean) for mean in means]
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": [f"{label} (n = {rows.sum():,})" for label, rows in members.items()],
        "x": [100 * mean if is_class else mean for mean in means],
        "text": shown,
        "marker": {"color": [theme.BLUE, theme.NEUTRAL]},
        "width": 0.5,
        "hoverinfo": "skip",
    }
    title = f"Patients with {problem.title} (%)" if is_class else f"Mean {problem.title}"
    layout = {"xaxis": {"title": {"text": text(title)}}, "yaxis": {"autorange": "reversed"}}
    figure = _headed(Figure("Similar patients", [bars], layout, 260, "similar", caption), rule)
    what = f"The proportion with {problem.title}" if is_class else f"Mean {problem.title}"
    return _finding(what, shown, table["n"]), table, figure


def _finding(what: str, values: Sequence[str], sizes: pl.Series) -> str:
    others = "".join(f", and {value} among all others" for value in values[1:])
    return f"{what} was {values[0]} among {wording.count(sizes[0], 'similar patient')}{others}."


def _headed(figure: Figure, rule: str) -> Figure:
    """The rule stands on the figure, so that it goes wherever the figure does."""
    place = {"xref": "paper", "x": 0, "xanchor": "left", "yref": "paper", "y": 1, "yanchor": "bottom"}
    words = {"text": text(rule, 100), "align": "left", "font": {"color": theme.BLUE}}
    figure.layout["margin"] = figure.layout.get("margin", {}) | {"t": 42}
    figure.layout["annotations"] = [*figure.layout.get("annotations", []), place | words]
    return figure
