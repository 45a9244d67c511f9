"""The parametric alternative to a Cox model: time ratios, and how well each distribution fits."""

from functools import partial

import numpy as np
import polars as pl

from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.survival.adjusted_curves import parametric_survival
from cohortlens.analytics.features.survival.model_terms import DesignMatrix
from cohortlens.analytics.figures.figure import Figure
from cohortlens.analytics.figures.survival_curves import Steps, step_figure
from cohortlens.analytics.inputs.sample import SurvivalSample
from cohortlens.analytics.inputs.time_to_event import plain_groups
from cohortlens.analytics.methods.survival import kaplan_meier, parametric
from cohortlens.analytics.methods.survival.parametric import Distribution, ParametricFit
from cohortlens.data.errors import NotEstimable

NAMES: dict[Distribution, str] = {
    "weibull": "Weibull",
    "exponential": "Exponential",
    "log-normal": "Log-normal",
    "log-logistic": "Log-logistic",
    "generalized-gamma": "Generalized gamma",
}


def fit_each(
    sample: SurvivalSample, design: DesignMatrix, chosen: Distribution
) -> dict[Distribution, ParametricFit]:
    """Those that can be fitted. The generalized gamma takes ten times as long, so only if it is chosen."""
    fit = partial(parametric.fit, sample.time, sample.event, design.x, entry=sample.entry)
    if not (own := fit(chosen)):
        reason = (
            "these data do not determine its shape. Choose another distribution."
            if chosen == "generalized-gamma" and fit("weibull")
            else "the times of the events vary too little, or the covariates determine them exactly. Check "
            "the follow-up times, or use the Cox model."
        )
        raise NotEstimable(f"The {NAMES[chosen]} model is not estimable: {reason}")
    fits = {name: fit(name) for name in NAMES if name not in (chosen, "generalized-gamma")} | {chosen: own}
    return {name: found for name in NAMES if (found := fits.get(name))}


def fit_table(fits: list[ParametricFit]) -> pl.DataFrame:
    """Best first."""
    rows = [
        {
            "distribution": NAMES[fit.distribution],
            "aic": fit.aic,
            "log_likelihood": fit.log_likelihood,
            "intercept": fit.intercept,
            "scale": fit.scale,
            "shape": fit.shape,
        }
        for fit in fits
    ]
    return frame(rows).sort("aic").drop(["shape"] * all(np.isnan(fit.shape) for fit in fits))


def fit_figure(sample: SurvivalSample, design: DesignMatrix, fits: list[ParametricFit]) -> Figure:
    observed = kaplan_meier.fit(sample.time, sample.event, sample.entry)
    since = observed.since
    times = np.linspace(since, sample.time.max(), 500)[1:]
    curves = [Steps(observed.time, observed.survival, observed.band, since=since)]
    curves += [
        Steps(times, parametric_survival(fit, since)(times, design.x @ fit.coefficients), since=since)
        for fit in fits
    ]
    return step_figure(
        curves,
        plain_groups("", ["Kaplan–Meier", *(NAMES[fit.distribution] for fit in fits)]),
        time_title=sample.time_title,
        value_title=sample.endpoint.label,
        title="Fit of each distribution",
        table="distributions",
        caption="A distribution that fits keeps its mean curve inside the Kaplan–Meier curve's 95% band.",
    )
