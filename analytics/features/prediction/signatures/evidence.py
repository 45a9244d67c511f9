"""How a signature does in each cohort, across them, beside clinical variables and against others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.prediction.signatures.chosen import Chosen
from cohortlens.analytics.features.prediction.signatures.cohorts import Part, SearchData
from cohortlens.analytics.features.prediction.signatures.pasted import Rival
from cohortlens.analytics.inputs.encoding import Encoder
from cohortlens.analytics.inputs.predictors import baseline_features, named_features, values_of
from cohortlens.analytics.inputs.time_to_event import ratio_columns
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.log_rank import log_rank
from cohortlens.analytics.methods.survival.risk_sets import among, risk_sets
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.testing.meta_analysis import Pooled, random_effects
from cohortlens.analytics.methods.validation.performance import main_score
from cohortlens.analytics.methods.validation.roc import Roc, Score, auc, roc_curve
from cohortlens.data.errors import InputError
from cohortlens.data.values.units import DAYS_IN
from cohortlens.data.variables import CLINICAL_BLOCKS, Variable

FITTED, CHOSE, HELD_OUT = "used to fit", "used in selection", "held out"
_MOST_CLINICAL = 8
_FEWEST_EACH_SIDE = 5


@dataclass(frozen=True)
class ScoredPatients:
    """Some patients under the signature, and the part that they played in making it."""

    name: str
    role: str
    rows: Ints
    scores: Floats
    target: Target

    @property
    def high(self) -> Ints:
        return (self.scores > 0).astype(np.int64)

    def roc(self, time: float) -> tuple[Roc, Score] | None:
        """None where too few patients had the event by then, or were followed that long."""
        binary = self.target.at_horizon(time)
        if min(binary.event.sum(), np.count_nonzero(binary.weight[~binary.event])) < _FEWEST_EACH_SIDE:
            return None
        return roc_curve(self.scores, binary), auc(self.scores, binary)


def views(chosen: Chosen) -> list[ScoredPatients]:
    """Those who were not used to fit come first."""
    study, scores = chosen.study, chosen.fitted.scores
    (training, rows), *others = study.cohorts.items()
    role = CHOSE if len(others) > 1 and chosen.searched else HELD_OUT
    shown = [ScoredPatients(name, role, own, scores[own], study.target[own]) for name, own in others]
    if study.nested:
        shown.append(
            ScoredPatients("Held-out folds", HELD_OUT, rows, chosen.held_out[rows], study.target[rows])
        )
    return [*shown, ScoredPatients(training, FITTED, rows, scores[rows], study.target[rows])]


def cohort_table(shown: Sequence[ScoredPatients]) -> pl.DataFrame:
    rows = []
    for view in shown:
        time, event, c = view.target.y, view.target.event, main_score(view.scores, view.target)
        sets = risk_sets(time, event)
        groups, slope = (ratio_columns(cox.fit(sets, x)) for x in (view.high.astype(float), view.scores))
        rows.append(
            {"cohort": view.name, "role": view.role, "n": len(time), "events": int(event.sum())}
            | {"high_risk": int(view.high.sum()), **_interval("c_index", c)}
            | {name: float(values[0]) for name, values in groups.items() if name != "p"}
            | {"logrank_p": log_rank(time, event, view.high).overall.p if np.ptp(view.high) else np.nan}
            | {"hr_per_sd": slope["hr"][0], "per_sd_low": slope["low"][0], "per_sd_high": slope["high"][0]}
        )
    return frame(rows)


def roc_times(study: SearchData, asked: Sequence[float]) -> list[float]:
    """The customary years that every cohort reaches, or else the horizon and half of it."""
    horizon, year = study.problem.horizon or 0.0, _year(study)
    years = next((own for own in ((1, 3, 5), (1, 2, 3), (1, 2)) if own[-1] * year <= horizon), ())
    return sorted(set(asked)) or [float(count * year) for count in years] or [horizon / 2, horizon]


def in_years(study: SearchData, time: float) -> str:
    """`2 years` for 730 days, and any other time in the endpoint's own unit."""
    years = time / _year(study)
    return (
        wording.count(int(years), "year")
        if years >= 1 and years.is_integer()
        else study.sample.duration(time)
    )


def _year(study: SearchData) -> float:
    unit = study.sample.endpoint.unit
    return int(DAYS_IN["years"] / DAYS_IN[unit] + 1e-6) if unit in DAYS_IN else np.inf


def roc_table(shown: Sequence[ScoredPatients], times: Sequence[float]) -> pl.DataFrame:
    absent = Score(np.nan, np.array([np.nan]))
    return frame(
        [
            {
                "cohort": view.name,
                "role": view.role,
                "time": time,
                **_interval("auc", found[1] if found else absent),
            }
            for view in shown
            for time in times
            for found in [view.roc(time)]
        ]
    )


def meta_analysis(scores: Floats, parts: Sequence[Part]) -> tuple[cox.Estimates, Pooled]:
    """The log hazard ratio of one unit of the score in each part, and their random-effects mean."""
    fits = [cox.fit(part.sets, scores[part.rows]) for part in parts]
    each = cox.Estimates(np.array([fit.beta[0] for fit in fits]), np.array([fit.se[0] for fit in fits]))
    return each, random_effects(each.beta, each.se)


def clinical_variables(study: SearchData, asked: Sequence[str], split_by: str | None) -> list[Variable]:
    """Those asked for, or the usual ones, or else the first few clinical variables that the judges have."""
    cohort = study.sample.cohort.subset(np.concatenate([part.rows for part in study.judging]))
    without = {*study.problem.outcome.columns, *study.problem.leaks}
    without |= {cohort.variable(split_by).name} if split_by else set()
    if asked:
        named = named_features(cohort, asked)
        if later := [
            v.label for v in named if not v.known_at_baseline or v.name in study.problem.outcome.columns
        ]:
            raise InputError(
                f"{later[0]} is not known at baseline, so it cannot be one of the clinical variables."
            )
        return named
    without |= {v.name for v in cohort.variables.values() if v.block not in CLINICAL_BLOCKS}
    return list(study.problem.baseline_variables) or baseline_features(cohort, without)[:_MOST_CLINICAL]


def added_value(
    chosen: Chosen, variables: Sequence[Variable]
) -> tuple[dict[str, Floats], pl.DataFrame] | None:
    """The clinical model's scores without and with the signature, and the judges' joint model.

    Each judging part is scored by models of all other patients, stratified by their cohort. The
    signature's weight is learnt from scores that never saw that part: others would echo its luck.
    """
    study, judging = chosen.study, np.isfinite(chosen.held_out)
    values, strata = values_of(study.sample.cohort, variables), np.zeros(len(judging), np.int64)
    encoder = Encoder.fit(variables, values)
    if not len(encoder):
        return None
    for index, rows in enumerate(study.sources):
        strata[rows] = index
    x = np.column_stack([np.nan_to_num(chosen.held_out), encoder(values)])
    sets, scores = risk_sets(study.target.y, study.target.event, strata=strata), {}
    for name, first in (("Clinical variables", 1), ("Clinical and signature", 0)):
        scores[name] = np.full(len(x), np.nan)
        for part, signature in zip(study.judging, chosen.blind_to, strict=True):
            columns = np.column_stack([signature, x[:, 1:]])[:, first:]
            others = among(sets, ~np.isin(np.arange(len(x)), part.rows))
            scores[name][part.rows] = columns[part.rows] @ cox.fit(others, columns).coefficients
    joint = cox.fit(among(sets, judging), x)
    joint.se[0] *= study.widening
    return scores, frame({"term": ["Signature, per SD", *encoder.names], **ratio_columns(joint)})


def comparison_table(chosen: Chosen, clinical: dict[str, Floats], rivals: Sequence[Rival]) -> pl.DataFrame:
    """C-indexes on the judging patients, and each one's paired difference from that of the signature."""
    study = chosen.study
    own = study.pooled(chosen.held_out, study.judging)
    rows: list[dict[str, Any]] = [
        {
            "score": "Signature, held out" if chosen.searched else chosen.name,
            **_interval("c_index", study.widened(own)),
        }
    ]
    for name, scores in [*clinical.items(), *((rival.name, rival.scores) for rival in rivals)]:
        other = study.pooled(scores, study.judging)
        gap = study.widened(other.minus(own))
        rows.append(
            {"score": name, **_interval("c_index", other), **_interval("difference", gap, -1), "p": gap.p()}
        )
    return pl.from_dicts(rows).fill_nan(None)


def _interval(name: str, score: Score, least: float = 0) -> dict[str, float]:
    low, high = score.limits(least)
    return {name: score.value, f"{name}_low": low, f"{name}_high": high}
