"""The tables that judge predictions."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.prediction.predictions import BASELINE, Assessment, Forecast, can_be_judged
from cohortlens.analytics.inputs.outcome import OutcomeDefinition
from cohortlens.analytics.methods.arrays import Bools, Floats
from cohortlens.analytics.methods.validation import performance
from cohortlens.analytics.methods.validation.roc import Score, auc, roc_curve

Labels = Mapping[str, str]
THRESHOLDS = np.arange(1, 100) / 100


def with_limits(name: str, score: Score) -> dict[str, float]:
    low, high = score.limits(-np.inf if name == "r2" else 0)
    return {name: score.value, f"{name}_low": low, f"{name}_high": high}


def difference_columns(gap: Score) -> dict[str, float]:
    low, high = gap.limits(-np.inf, np.inf)
    return {"difference": gap.value, "low": low, "high": high, "p": gap.p()}


def score_table(assessments: Sequence[Assessment], labels: Labels) -> pl.DataFrame:
    """The headline measure of each model in each set of patients, and its gain over the baseline."""
    rows = []
    for one in assessments:
        for model, score in one.scores.items():
            row = (
                _about(one, labels[model])
                | {"n": len(one.rows)}
                | with_limits(one.outcome.measure.key, score)
            )
            if BASELINE in one.scores and model != BASELINE and one.kind != "training":
                gain = score.minus(one.scores[BASELINE])
                row |= {"gain_over_baseline": gain.value, "gain_p": gain.p()}
            rows.append(row)
    return frame(rows)


def other_measures(assessments: Sequence[Assessment], labels: Labels) -> pl.DataFrame:
    return frame(
        [
            _about(one, labels[model]) | measures
            for one in assessments
            for model, measures in measures_of(one).items()
        ]
    )


def measures_of(one: Assessment) -> dict[str, dict[str, float]]:
    """For each model, what the headline measure leaves unsaid."""
    found: dict[str, dict[str, float]] = {model: {} for model in one.forecasts}
    if (horizon := one.outcome.horizon) is not None:
        harrell = (
            one.scores if one.outcome.task == "survival" else one.measured(performance.main_score, one.target)
        )
        uno = one.measured(partial(performance.uno_c, horizon=horizon), one.target)
        for model, measures in found.items():
            measures |= {"c_index": harrell[model].value, "uno_c": uno[model].value}
    for model, measures in found.items():
        predicted = one.forecasts[model].predicted
        if one.outcome.task == "number":
            errors = predicted - one.target.y
            measures |= {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.abs(errors).mean())}
        elif one.binary is not None:
            measures |= with_limits("auc", one.aucs[model]) | {
                "average_precision": roc_curve(predicted, one.binary).average_precision,
                "brier": performance.brier(predicted, one.binary),
                "calibration_slope": performance.calibration_slope(predicted, one.binary),
            }
    return found


def comparisons(assessments: Sequence[Assessment], labels: Labels) -> pl.DataFrame:
    """Paired tests of the models within each set of patients, and unpaired ones of the cohorts."""
    held_out = [one for one in assessments if one.kind != "training"]
    pairs = []
    for index, one in enumerate(held_out):
        models = list(one.scores)
        for place, first in enumerate(models):
            pairs += [
                (one.title, labels[first], labels[second], one.scores[first].minus(one.scores[second]))
                for second in models[place + 1 :]
            ]
        for other in held_out[:index]:
            own, theirs = one.scores[one.main], other.scores[one.main]
            apart = Score(own.value - theirs.value, np.array([own.se, theirs.se]))
            pairs.append((labels[one.main], one.title, other.title, apart))
    return frame(
        [
            {"within": within, "first": first, "second": second} | difference_columns(gap)
            for within, first, second, gap in pairs
        ]
    )


def called_positive(forecast: Forecast, threshold: float | None) -> Bools:
    return forecast.predicted >= (forecast.threshold if threshold is None else threshold)


def classification_table(
    assessments: Sequence[Assessment], labels: Labels, threshold: float | None
) -> pl.DataFrame:
    return frame(
        [
            _about(one, labels[model]) | {"measure": name, "value": value, "low": low, "high": high}
            for one in assessments
            if one.binary is not None
            for model, forecast in one.forecasts.items()
            for name, (value, low, high) in performance.classification(
                called_positive(forecast, threshold), one.binary
            ).items()
        ]
    )


def confusion_table(
    assessments: Sequence[Assessment], labels: Labels, threshold: float | None
) -> pl.DataFrame:
    return frame(
        [
            _about(one, labels[model])
            | performance.confusion(called_positive(forecast, threshold), one.binary)._asdict()
            for one in assessments
            if one.binary is not None
            for model, forecast in one.forecasts.items()
        ]
    )


def calibration_table(one: Assessment, labels: Labels) -> pl.DataFrame:
    assert one.binary is not None
    groups = int(np.clip(len(one.rows) // 50, 3, 10))
    return frame(
        [
            _about(one, labels[model])
            | {"n": size, "predicted": mean, "observed": seen.value, "low": seen.low, "high": seen.high}
            for model, forecast in one.forecasts.items()
            for size, mean, seen in performance.calibration_groups(forecast.predicted, one.binary, groups)
        ]
    )


def net_benefit_table(one: Assessment, labels: Labels) -> pl.DataFrame:
    assert one.binary is not None
    predictions = {labels[model]: forecast.predicted for model, forecast in one.forecasts.items()}
    predictions["Treat all"] = np.ones(len(one.rows))
    curves = {label: performance.net_benefit(p, one.binary, THRESHOLDS) for label, p in predictions.items()}
    return frame({"threshold": THRESHOLDS, **curves})


def over_time_table(one: Assessment, labels: Labels) -> pl.DataFrame:
    """`no_model_brier` is what giving everyone the Kaplan–Meier estimate scores."""
    rows = []
    for step, time in enumerate(one.times):
        status = one.target.at_horizon(time)
        if not can_be_judged(status):
            continue
        rows += [
            _about(one, labels[model])
            | {"time": time}
            | with_limits("auc", one.widened(auc(forecast.predicted, status, one.folds)))
            | {
                "brier": performance.brier(1 - forecast.survival[:, step], status),
                "no_model_brier": status.mean * (1 - status.mean),
            }
            for model, forecast in one.forecasts.items()
        ]
    return frame(rows)


def observed_columns(outcome: OutcomeDefinition, y: Floats, event: Bools) -> dict[str, Any]:
    if outcome.horizon is not None:
        return {"time": y, "event": event}
    return {"observed": y if outcome.task == "number" else event}


def _about(one: Assessment, model: str) -> dict[str, Any]:
    return ({"cohort": one.cohort} if one.cohort else {}) | {"scored": one.kind, "model": model}
