"""The best cut of a marker, judged in ways that allow for having searched."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control, EndpointOptions
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.associations.figures.cutpoint import search_figure
from cohortlens.analytics.figures.figure import Figure
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.figures.survival_curves import survival_figure
from cohortlens.analytics.inputs import cuts, pooled_studies, time_to_event
from cohortlens.analytics.inputs.default_variables import usual_marker
from cohortlens.analytics.inputs.groups import GroupOptions, split
from cohortlens.analytics.inputs.sample import SurvivalSample, survival_sample
from cohortlens.analytics.inputs.time_to_event import Strata, Until
from cohortlens.analytics.methods.arrays import Floats, evenly_spaced
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.p_values import ALPHA
from cohortlens.analytics.methods.survival import cox, kaplan_meier, maxstat
from cohortlens.analytics.methods.survival.risk_sets import among, risk_sets
from cohortlens.data.errors import InputError, NotEstimable
from cohortlens.data.variables import Variable

FEWEST_EVENTS = 10  # With fewer, single events decide where the best cut falls.
_CELLS_PER_CHUNK = 500_000
_MOST_ROWS = 2000
_MOST_JUDGED = 20_000


class CutpointOptions(EndpointOptions):
    marker: Annotated[
        str | None, Control("Marker", "The number to cut.", choices.variables("number"), "a likely one")
    ] = None
    smallest_group: Annotated[
        float,
        Control("Smallest group", "The smallest proportion of patients on either side of a cut."),
        Field(ge=0.01, le=0.45),
    ] = 0.1
    permutations: Annotated[
        int | None,
        Control("Permutations", "For the corrected p-value.", placeholder="up to 9,999"),
        Field(ge=99, le=99_999),
    ] = None
    resamples: Annotated[
        int | None,
        Control("Resamples", "For the cut's spread and the held-out hazard ratio.", placeholder="up to 500"),
        Field(ge=20, le=10_000),
    ] = None
    strata: Strata = ()
    until: Until = None


def compute(context: Context, options: CutpointOptions) -> Result:
    name = options.marker or usual_marker(context.cohort, without=[options.time, options.event])
    if name is None:
        raise InputError("Choose the marker to cut (--marker): a number measured at baseline.")
    variable = context.cohort.variable(name)
    used = [name, *pooled_studies.named(options.strata)]
    sample = survival_sample(context, options, used).complete(used)
    values = sample.cohort.numbers(name)
    sample, in_use = pooled_studies.stratify(sample, options.strata)
    time_to_event.require_events(sample, FEWEST_EVENTS)
    order = np.argsort(values, kind="stable")
    marker, time, event = cuts.candidates(values[order]), sample.time[order], sample.event[order]
    rank = np.unique(time, return_inverse=True)[1]
    strata = time_to_event.strata_codes(sample.cohort.subset(order), in_use)
    found = maxstat.search(marker, rank, event, options.smallest_group, strata)
    if found is None:
        raise NotEstimable(
            f"No cut of {variable.label} can be tested with {wording.percent(options.smallest_group)} of "
            "these patients on each side. Lower the smallest group, or choose a marker with more values."
        )
    tried, sets = marker[found.below], risk_sets(time, event, strata=strata)
    cut = cuts.shortened(float(tried[found.best]), values)
    # In a registry, each resample judges a different part of its undrawn patients.
    stride = 1 + len(time) // _MOST_JUDGED

    def resample(random: np.random.Generator) -> tuple[float, float]:
        """Its best cut, and the undrawn patients' log ratio there, positive if their direction agrees."""
        counts = np.bincount(random.integers(len(time), size=len(time)), minlength=len(time))
        drawn = np.repeat(np.arange(len(time)), counts)
        own = None if strata is None else strata[drawn]
        again = maxstat.search(marker[drawn], rank[drawn], event[drawn], options.smallest_group, own)
        if again is None:
            return np.nan, np.nan
        own_cut = marker[drawn[again.below[again.best]]]
        undrawn = np.zeros(len(time), bool)
        start = random.integers(stride)
        undrawn[start::stride] = counts[start::stride] == 0
        if not undrawn.any():
            return np.nan, np.nan
        fit = cox.fit(among(sets, undrawn), marker >= own_cut)
        log_ratio = fit.coefficients[0]
        # Where the fit stopped on its way to infinity is no estimate, but it does lie beyond all others.
        if log_ratio and np.isnan(fit.beta[0]):
            log_ratio *= np.inf
        return own_cut, np.sign(again.z[again.best]) * log_ratio

    permutations = options.permutations or (
        9999 if len(time) <= 1000 else 1999 if len(time) <= 10_000 else 499
    )
    resamples = options.resamples or (500 if len(time) <= 10_000 else 200)
    maxima = _in_chunks(context, 0, permutations, len(time), found.permuted_maxima)
    resampled = _in_chunks(
        context,
        1,
        resamples,
        len(time),
        lambda count, random: np.array([resample(random) for _ in range(count)]),
    )
    spread, held_out = resampled[~np.isnan(resampled[:, 1])].T
    if len(spread) < resamples / 2:
        raise NotEstimable(
            f"{variable.label} has too few distinct values to find a cut in bootstrap samples. Group by it "
            "instead."
        )
    apparent = cox.fit(sets, marker >= cut)
    typical = np.sign(found.z[found.best]) * np.quantile(held_out, 0.5, method="lower")
    low, high = np.quantile(spread, (0.025, 0.975), method="nearest").tolist()
    exceeded = int((maxima >= found.statistic - 1e-9).sum())
    summary: dict[str, Any] = {
        "marker": variable.name,
        "cut": cut,
        "highest_below": float(values[values < cut].max()),
        "cut_low": cuts.shortened(low, values),
        "cut_high": cuts.shortened(high, values),
        "statistic": found.statistic,
        "corrected_p": (exceeded + 1) / (permutations + 1),
        "lausen_schumacher_p": maxstat.lausen_schumacher_p(found.statistic, options.smallest_group),
        "cuts_tried": len(tried),
        "apparent_hr": apparent.hr[0],
        "held_out_hr": float(np.exp(typical)) if np.isfinite(typical) else np.nan,
    }
    p = f"corrected {wording.p_phrase(summary['corrected_p'])}"
    p = p if exceeded else p.replace("=", "≤")
    groups = split(sample, GroupOptions(by=(name,), cut=(cuts.written(cut),)))[1]
    curves = kaplan_meier.by_group(sample.time, sample.event, groups.codes)
    listed = np.union1d(evenly_spaced(len(tried), _MOST_ROWS), [found.best])
    mixed = pooled_studies.unequal_mix(pooled_studies.codes_among(sample.cohort, in_use), groups.codes)
    return sample.result(
        headline=_headline(sample, variable, summary, p) + mixed,
        claims_finding=summary["corrected_p"] <= ALPHA,
        methods=f"Maximally selected log-rank statistic over {wording.count(len(tried), 'cut')} that leave "
        f"at least {wording.percent(options.smallest_group)} of patients on each side"
        f"{time_to_event.stratified_by(sample.cohort, in_use)}, with a p-value from "
        f"{permutations:,} permutations. The cut's 95% range comes from {resamples:,} bootstrap resamples; "
        "the held-out hazard ratio is the median, over resamples, of the Cox estimate at the resample's "
        "cut among patients not drawn.",
        summary=summary,
        tables={
            "groups": time_to_event.group_table(groups, curves),
            "best_cut": frame([summary]),
            "cuts": frame(
                {"cut": tried[listed], "n_low": found.below[listed], "statistic": np.abs(found.z)[listed]}
            ),
        },
        figures={
            "search": search_figure(
                tried,
                np.abs(found.z),
                cuts.written(cut),
                float(np.quantile(maxima, 0.95, method="higher")),
                spread,
                variable.axis_title,
            ),
            "curves": _curves(sample, curves, groups, summary, p, options.until),
        },
        notes=_notes(sample, groups, summary),
    )


def _in_chunks(
    context: Context,
    stage: int,
    total: int,
    patients: int,
    work: Callable[[int, np.random.Generator], Floats],
) -> Floats:
    """Each chunk has a random stream of its own, so that the number of cores changes nothing."""
    size = max(1, _CELLS_PER_CHUNK // patients)

    def chunk(first: int) -> Floats:
        context.progress((stage + first / total) / 2, "Resampling" if stage else "Permuting the marker")
        return work(min(size, total - first), np.random.default_rng([context.seed, stage, first]))

    return np.concatenate(in_threads(chunk, range(0, total, size)))


def _curves(
    sample: SurvivalSample,
    curves: list[kaplan_meier.Curve],
    groups: Groups,
    summary: dict[str, Any],
    p: str,
    until: float | None,
) -> Figure:
    return survival_figure(
        curves,
        groups,
        time_title=sample.time_title,
        value_title=sample.endpoint.label,
        title="Curves at the best cut",
        subtitle=f"Best of {wording.count(summary['cuts_tried'], 'cut')}: {p}; "
        f"held-out HR {wording.number(summary['held_out_hr'], 2)}",
        until=until,
        table="groups",
        caption="The cut was chosen to separate these curves, so they lie further apart than they would in "
        "new patients.",
    )


def _headline(sample: SurvivalSample, variable: Variable, summary: dict[str, Any], p: str) -> str:
    endpoint, cut = time_to_event.endpoint_name(sample), cuts.written(summary["cut"])
    if summary["corrected_p"] > ALPHA:
        return (
            f"No cut of {variable.label} separates {endpoint} more than chance would: the best, ≥ {cut}, "
            f"has {p}."
        )
    return (
        f"{variable.label} best separates {endpoint} at ≥ {cut} (95% of resamples: "
        f"{cuts.written(summary['cut_low'])} to {cuts.written(summary['cut_high'])}), {p}; held-out HR "
        f"{wording.number(summary['held_out_hr'], 2)} for high vs low."
    )


def _notes(sample: SurvivalSample, groups: Groups, summary: dict[str, Any]) -> list[str]:
    flattery = (
        "In the patients used to find the cut, the hazard ratio is "
        f"{wording.number(summary['apparent_hr'], 2)}, which is optimistic. A significant cut shows that "
        "the marker is associated with outcome, not that risk jumps at that value."
    )
    return list(filter(None, [flattery, time_to_event.small_group_caution(groups, sample.event)]))


ANALYSIS = Analysis(
    title="Best cut of a marker",
    purpose="The cut of a number that best separates survival, with a p-value corrected for the search.",
    options=CutpointOptions,
    compute=compute,
    example="gbsg2",
    example_options={"marker": "progrec"},
)
