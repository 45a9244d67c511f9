"""Adjusted curves: a model's mean survival, as if all the patients were in one group and then the next."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.survival.model_terms import Covariate, DesignMatrix
from cohortlens.analytics.figures.figure import Figure
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.figures.survival_curves import Steps, step_figure
from cohortlens.analytics.inputs.groups import MAX_GROUPS, GroupOptions, split
from cohortlens.analytics.inputs.sample import SurvivalSample
from cohortlens.analytics.inputs.time_to_event import late_start, plain_groups, round_times
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.log_rank import stratum_rows
from cohortlens.analytics.methods.survival.parametric import ParametricFit
from cohortlens.analytics.methods.survival.risk_sets import RiskSets
from cohortlens.data.errors import InputError

# From times and each patient's linear predictor to the patients' mean survival at those times.
MeanSurvival = Callable[[Floats, Floats], Floats]
_BINS = 400
_MOST_TIMES = 300


def cox_survival(sets: RiskSets, eta: Floats, strata: Ints | None, since: float) -> MeanSurvival:
    """`eta` is the fitted linear predictor. Survival is of patients who are event-free at `since`."""
    centre = np.median(eta)
    baselines = cox.stratum_hazards(sets, np.clip(eta - centre, -200, 200))
    members = stratum_rows(strata)

    def mean_survival(times: Floats, predictor: Floats) -> Floats:
        total = np.zeros(len(times))
        for baseline, rows in zip(baselines, members, strict=True):
            values, counts = _binned(np.clip(predictor[rows] - centre, -200, 200))
            hazard = baseline.at(times) - (baseline.at(since) if since else 0)
            total += np.exp(-np.outer(hazard, np.exp(values))) @ counts
        return total / len(predictor)

    return mean_survival


def parametric_survival(fit: ParametricFit, since: float) -> MeanSurvival:
    def mean_survival(times: Floats, predictor: Floats) -> Floats:
        values, counts = _binned(predictor)
        reached = np.maximum(fit.survival(np.array([since]), values), 1e-300) if since else 1
        return fit.survival(times, values) / reached @ counts / len(predictor)

    return mean_survival


def adjusted_curves(
    sample: SurvivalSample,
    design: DesignMatrix,
    fit: cox.Fit,
    mean_survival: MeanSurvival,
    name: str | None,
    since: float,
    strata: Ints | None = None,
) -> tuple[dict[str, pl.DataFrame], dict[str, Figure]]:
    """The table and the figure, for the named covariate or else the first category that can be drawn."""
    covariate = _chosen(sample, design, name)
    if covariate is None:
        return {}, {}
    groups, values = _groups(sample, covariate)
    end = _followed_until(sample.time, strata)
    reported = round_times(sample, end)
    event_times = np.unique(sample.time[sample.event & (sample.time <= end)])
    times = event_times if len(event_times) <= _MOST_TIMES else np.linspace(0, end, _MOST_TIMES)[1:]
    times = np.unique(np.maximum(np.concatenate([times, reported, [end]]), since))
    curves, rows = [], []
    for code, value in enumerate(values):
        survival = mean_survival(times, design.predictor(fit.coefficients, covariate, value))
        # A group's curve says nothing past its own follow-up.
        own_end = end if covariate.is_number else min(end, sample.time[groups.codes == code].max())
        shown = max(1, np.searchsorted(times, own_end, side="right"))
        curves.append(Steps(times[:shown], survival[:shown], since=since))
        followed = (since <= reported) & (reported <= own_end)
        known = np.where(followed, survival[np.searchsorted(times, reported)], np.nan)
        rows += [(groups.labels[code], *pair) for pair in zip(reported, known, strict=True)]
    figure = step_figure(
        curves,
        groups,
        time_title=sample.time_title,
        value_title=f"{sample.endpoint.label}, adjusted",
        title="Adjusted curves",
        table="adjusted_survival",
        caption=(
            f"Mean predicted survival if all these patients had this value of {covariate.variable.label}, "
            f"with their other covariates unchanged. {late_start(sample, since)}"
        ).strip(),
    )
    table = frame([dict(zip(("group", "time", "survival"), row, strict=True)) for row in rows])
    return {"adjusted_survival": table}, {"adjusted_curves": figure}


def _chosen(sample: SurvivalSample, design: DesignMatrix, name: str | None) -> Covariate | None:
    drawable = [
        c for c in design.covariates if 2 <= len(c.levels) <= MAX_GROUPS or (c.is_number and np.ptp(c.values))
    ]
    if name is None:
        return min(drawable, key=lambda covariate: covariate.is_number, default=None)
    variable = sample.cohort.variable(name)
    found = next((covariate for covariate in drawable if covariate.variable == variable), None)
    if found is None:
        raise InputError(
            f"Adjusted curves need a covariate that varies and has at most {MAX_GROUPS} levels, and "
            f"{variable.label} is not one here. Add it to the covariates, or choose another."
        )
    return found


def _groups(sample: SurvivalSample, covariate: Covariate) -> tuple[Groups, Sequence[float]]:
    """A category's levels, or a number's 10th, 50th and 90th percentiles."""
    if not covariate.is_number:
        groups = split(sample, GroupOptions(by=(covariate.variable.name,)))[1]
        return replace(groups, filters=("",) * len(groups)), covariate.levels
    values = np.unique(np.quantile(covariate.values, (0.1, 0.5, 0.9), method="nearest")).tolist()
    label = covariate.variable.label
    return plain_groups(label, [f"{label} {value:.4g}" for value in values]), values


def _followed_until(time: Floats, strata: Ints | None) -> float:
    """The last time at which the strata of nine patients in ten are still followed."""
    if strata is None:
        return float(time.max())
    last = np.zeros(strata.max() + 1)
    np.maximum.at(last, strata, time)
    return float(np.quantile(last[strata], 0.1, method="lower"))


def _binned(predictor: Floats) -> tuple[Floats, Floats]:
    """Patients with nearly the same predictor share its mean, which moves survival by under 0.0001."""
    if len(predictor) <= _BINS:
        return predictor, np.ones(len(predictor))
    width = min(float(np.ptp(predictor)) / _BINS, 0.04) or 1.0
    bins = np.minimum((predictor - predictor.min()) / width, 1e5).astype(np.int64)
    counts = np.bincount(bins).astype(float)
    return np.bincount(bins, predictor)[counts > 0] / counts[counts > 0], counts[counts > 0]
