"""Options, hazard ratios and cautions for any comparison of groups over time."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field

from cohortlens.analytics import wording
from cohortlens.analytics.core.options import Control, DelayedEntryOptions, EndpointOptions
from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.figures.survival_curves import time_ticks
from cohortlens.analytics.inputs import pooled_studies
from cohortlens.analytics.inputs.sample import SurvivalSample
from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.kaplan_meier import Curve
from cohortlens.analytics.methods.survival.log_rank import ChiSquare
from cohortlens.analytics.methods.survival.risk_sets import RiskSets, Ties, risk_sets
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError, NotEstimable

FEW_PATIENTS = 10  # In a smaller group, one patient moves the curve by over 10 points.
FEW_EVENTS = 5  # With fewer, a hazard ratio's Wald interval is not to be trusted.
MAX_STRATA = 2000

Reference = Annotated[
    str | None,
    Control(
        "Reference group",
        "The group that the others are compared with.",
        placeholder="the first",
        follows=("by", "cut", "subgroups"),
    ),
]
Strata = Annotated[
    tuple[str, ...],
    Control(
        "Stratify by",
        f"Compare patients only within these levels. Pooled studies are strata too, unless you give "
        f"'{pooled_studies.NO_STUDY}'.",
        pooled_studies.strata_offered,
        "study, if pooled",
    ),
]
TiesOption = Annotated[
    Ties,
    Control("Tied times", "How Cox models treat tied times.", names={"efron": "Efron", "breslow": "Breslow"}),
]
Times = Annotated[
    tuple[Annotated[float, Field(ge=0)], ...],
    Control(
        "Report at times", "The time points at which to report the estimates.", placeholder="round times"
    ),
    Field(max_length=50),
]
Until = Annotated[
    float | None,
    Control("Draw until", "Where the time axis ends. No estimate changes.", placeholder="last follow-up"),
    Field(ge=1e-6),
]


def endpoint_name(sample: SurvivalSample) -> str:
    """The endpoint as it reads inside a sentence, with any landmark."""
    label = sample.endpoint.label
    name = label if label[1:2].isupper() else label[0].lower() + label[1:]
    return name + (f" from the landmark at {sample.landmark:g}" if sample.landmark else "")


def late_start(sample: SurvivalSample, since: float) -> str:
    """Why curves start at `since`, if that is not zero."""
    if not since:
        return ""
    return (
        f"Curves start at {wording.number(since)} {sample.endpoint.unit}".rstrip()
        + ", when enough patients are at risk, and describe those who are event-free then."
    )


def same_follow_up(options: EndpointOptions, *others: str) -> dict[str, Any]:
    """The options that a link must carry for the next analysis to count time in the same way."""
    carried = {*DelayedEntryOptions.model_fields, *others}
    return {name: value for name, value in options.changed().items() if name in carried}


def reference_group(groups: Groups, name: str | None, event: Bools) -> int:
    """The named group; or else the first, unless it is one of three or more and has hardly any events."""
    if name is None:
        return 0 if groups.has_control else reference_level(groups.codes, event)
    # A level's own name will do for a label such as "ECOG: 0".
    for names in (groups.labels, [label.removeprefix(groups.title).lstrip(": ") for label in groups.labels]):
        if name in names:
            return names.index(name)
    raise InputError(f"No group is named '{name}'. The groups are {wording.listing(groups.labels)}.")


def holm(p: Floats) -> Floats:
    """P-values adjusted for being many, by Holm's method. NaN stays NaN, and is not counted."""
    order = np.argsort(p, kind="stable")[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)))
    return adjusted


def strata_codes(cohort: Cohort, names: Sequence[str]) -> Ints | None:
    """A code from 0 for each combination of these variables, which have no missing value."""
    codes = None
    for values in cohort.matrix(names).T:
        own = np.unique(values, return_inverse=True)[1]
        codes = own if codes is None else np.unique(codes * len(own) + own, return_inverse=True)[1]
    if codes is not None and codes.max() >= MAX_STRATA:
        raise InputError(
            f"These strata number {codes.max() + 1:,}, and at most {MAX_STRATA:,} can be used. "
            "Stratify by fewer variables, or by categories."
        )
    return codes


def stratified_by(cohort: Cohort, names: Sequence[str]) -> str:
    """`, stratified by Sex and Stage`, or nothing."""
    return f", stratified by {wording.listing(cohort.variable(n).label for n in names)}" if names else ""


def sets_of(sample: SurvivalSample, strata: Ints | None = None, ties: Ties = "efron") -> RiskSets:
    return risk_sets(sample.time, sample.event, strata=strata, entry=sample.entry, ties=ties)


def indicators(codes: Ints, size: int, reference: int = 0) -> Floats:
    """Patients by levels, without the reference's column."""
    return (np.delete(np.arange(size), reference)[:, None] == codes).astype(float).T


def reference_level(codes: Ints, event: Bools) -> int:
    """Of three or more levels, the first with enough events: every ratio is as unsure as its reference."""
    present = np.flatnonzero(np.bincount(codes))
    events = np.bincount(codes, event)[present]
    return int(present[np.argmax(events >= min(FEW_EVENTS, events.max())) if len(present) > 2 else 0])


def moved_reference(first: str, events: int, reference: str) -> str:
    have = f"only {wording.count(events, 'event')}" if events else "no events"
    return f"{first} has {have}, so the reference group is {reference}."


def ratio_columns(estimates: cox.Estimates) -> dict[str, Floats]:
    return {"hr": estimates.hr, "low": estimates.low, "high": estimates.high, "p": estimates.p}


def ratio_phrase(row: dict[str, Any], name: str = "HR") -> str:
    """`HR 0.73 (95% CI 0.62–0.86)`, from a row with hr, low and high."""
    if row["hr"] is None or not np.isfinite(row["hr"]):
        return f"{name} {wording.NOT_ESTIMABLE}"
    limits = wording.interval(row["low"], row["high"], null=1)
    return f"{name} {wording.number(row['hr'], 2)} (95% CI {limits})"


def compared_values(values: Sequence[tuple[str, str]]) -> str:
    """Pairs of a value and its group, in order: `was 9 for A against 6 for B`, or the range of more."""
    (first, one), (last, other) = values[0], values[-1]
    if len(values) == 2:
        return f"was {first} for {one} vs {last} for {other}"
    return f"ranged over {len(values)} groups from {first} ({one}) to {last} ({other})"


def compared_groups(groups: Groups, reference: str) -> str:
    """`Drug against Control`, or what makes more groups."""
    others = [label for label in groups.labels if label != reference]
    return f"{others[0]} vs {reference}" if len(others) == 1 else f"{groups.title}, in {len(groups)} groups"


def chi_square_table(heading: str, tests: Mapping[str, ChiSquare]) -> pl.DataFrame:
    return frame(
        [{heading: name, "chi_square": t.statistic, "df": t.df, "p": t.p} for name, t in tests.items()]
    )


def group_table(groups: Groups, curves: Sequence[Curve]) -> pl.DataFrame:
    names = ("group", "n", "events", "median", "median_low", "median_high")
    rows = [
        (label, curve.n, int(curve.events.sum()), *curve.median())
        for label, curve in zip(groups.labels, curves, strict=True)
    ]
    return frame([dict(zip(names, row, strict=True)) for row in rows])


def round_times(sample: SurvivalSample, end: float) -> Floats:
    """Up to five round times within follow-up, at which to read curves."""
    ticks = time_ticks(end or 1.0, sample.endpoint.unit)[1:]
    return ticks if len(ticks) <= 5 else ticks[1::2]


def plain_groups(title: str, labels: Sequence[str]) -> Groups:
    """Labels and colours for curves that are not groups of patients."""
    colours = tuple(map(theme.colour, range(len(labels))))
    return Groups(title, np.empty(0, np.int64), tuple(labels), colours, ("",) * len(labels))


def require_events(sample: SurvivalSample, fewest: int = 1) -> None:
    if (events := int(sample.event.sum())) < fewest:
        raise NotEstimable(
            f"There {'is' if events == 1 else 'are'} "
            f"{wording.count(events, 'event') if events else 'no events'} among "
            f"{wording.count(len(sample), 'patient')}, and this analysis needs at least {fewest}. Widen the "
            "filters, or choose another endpoint."
        )


def small_group_caution(groups: Groups, event: Bools) -> str:
    sizes, events = np.bincount(groups.codes), np.bincount(groups.codes[event], minlength=len(groups))
    small = [
        f"{label} ({wording.count(int(n), 'patient')}, {wording.count(int(k), 'event')})"
        for label, n, k in zip(groups.labels, sizes, events, strict=True)
        if n < FEW_PATIENTS or k < FEW_EVENTS
    ]
    if not small:
        return ""
    return (
        f"Caution: too few patients or events to trust estimates and p-values for {wording.listing(small)}."
    )
