"""The filtered patients' survival against all others, and the treatment's effect among them."""

from dataclasses import replace
from typing import Any

from cohortlens.analytics import wording
from cohortlens.analytics.core import analysis
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.core.options import EndpointOptions
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.figures.figure import Figure, Spec
from cohortlens.analytics.figures.lines import note
from cohortlens.analytics.inputs.time_to_event import same_follow_up
from cohortlens.data.cohort import filters
from cohortlens.data.errors import NotEstimable
from cohortlens.data.findings import Question

SURVIVAL, BY_ARM = "subgroup survival", "survival by arm"
_TITLES = {SURVIVAL: "Survival", BY_ARM: "Survival by arm"}


def with_curves(result: Result, context: Context, options: EndpointOptions) -> Result:
    """Which figures there are depends on the dataset alone, so that no filter moves the charts about."""
    whole, asked = context.cohort.whole(), same_follow_up(options)
    if not (whole.endpoints or options.time):
        return result
    if len(context.cohort) < len(whole):
        rule = filters.all_of(context.filters)
        asked["subgroups"] = [f"All others: {filters.negated(rule)}", f"This subgroup: {rule}"]
    result = _with(result, SURVIVAL, replace(context, cohort=whole, filters=()), asked)
    if arm := whole.treatment:
        result = _with(result, BY_ARM, context, same_follow_up(options) | {"by": [arm.name]})
    return result


def _with(result: Result, key: str, context: Context, options: dict[str, Any]) -> Result:
    try:
        found = analysis.part(context, "survival", options)
    except (NotEstimable, Question) as reason:
        why = reason.finding.text if isinstance(reason, Question) else str(reason)
        return replace(result, figures=result.figures | {key: _blank(_TITLES[key], why)})
    curves = found.figures["curves"]
    figure = replace(
        curves,
        title=_TITLES[key],
        traces=[*map(_replacing_filters, curves.traces)] if key == SURVIVAL else curves.traces,
        table=None,
        caption=found.headline,
        finding=found.headline,
        methods=found.methods,
    )
    left_out = [
        f"{figure.title} leaves out {wording.count(n, 'patient')}: {why}."
        for why, n in found.left_out.items()
    ]
    return replace(
        result,
        figures=result.figures | {key: figure},
        notes=(*result.notes, *left_out),
        uses=result.uses | found.uses,
    )


def _replacing_filters(trace: Spec) -> Spec:
    """The other patients fail the filters, so a click on their curve cannot add to them."""
    return (
        trace | {"meta": {"link": {"filters": trace["meta"]["link"]["where"]}}} if "meta" in trace else trace
    )


def _blank(title: str, why: str) -> Figure:
    hidden = {"visible": False}
    layout = {"xaxis": hidden, "yaxis": hidden, "annotations": note("No curves", 0.5, 0.5, "center")}
    return Figure(title, [], layout, caption=why, finding=f"{title} cannot be estimated for these patients.")
