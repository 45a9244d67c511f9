"""From a cohort and options to two arms, an outcome and baseline variables."""

import re
from dataclasses import dataclass

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.features.treatment_effect.options import ComparisonOptions
from cohortlens.analytics.features.treatment_effect.scales import EffectScale, scale_of
from cohortlens.analytics.figures import theme
from cohortlens.analytics.inputs import pooled_studies
from cohortlens.analytics.inputs.arms import Arms, treatment_variable, two_arms
from cohortlens.analytics.inputs.horizon import choose_horizon
from cohortlens.analytics.inputs.leakage import as_recorded, find_leaks, leak_note
from cohortlens.analytics.inputs.outcome import read_outcome
from cohortlens.analytics.inputs.prediction_problem import MOST_CELLS
from cohortlens.analytics.inputs.predictors import named_features, values_of
from cohortlens.analytics.inputs.sample import Sample, SurvivalSample
from cohortlens.analytics.methods.arrays import Bools, Floats
from cohortlens.analytics.methods.survival import kaplan_meier
from cohortlens.analytics.methods.target import Target
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError, NotEstimable
from cohortlens.data.meaning import names
from cohortlens.data.variables import Variable

FEWEST_PER_ARM = 20  # Each of ten folds should hold out about two patients of each arm.
FEWEST_EVENTS = 15  # With fewer, not even the average effect has a useful interval.
_FEW_AT_HORIZON = 10
_UNEQUAL_LOSSES = 0.05  # A larger gap in the shares left out can undo randomization.
_ABOUT_TREATMENT = re.compile(r"\b(act)?arm|\btrt|treat|\bdos(e|age)|regimen|\bdrug|\brx\b")
_MOST_STRAYS = 0.15  # Of the smaller arm: treatment received follows the arm, but for some crossovers.


@dataclass(frozen=True)
class Comparison:
    """Rows are those of `sample`. `values` is patients by `variables`, NaN where missing."""

    sample: Sample
    arms: Arms
    treated: Bools
    target: Target
    scale: EffectScale
    variables: tuple[Variable, ...]
    values: Floats
    # Of pooled studies, the variable within whose levels the arms are compared. It is among `variables`.
    study: Variable | None

    @property
    def levels(self) -> tuple[str, str]:
        return self.arms.control, self.arms.treated

    @property
    def colours(self) -> list[str]:
        return [theme.colour(self.arms.variable.levels.index(level)) for level in self.levels]


def pose(context: Context, options: ComparisonOptions) -> Comparison:
    variable = treatment_variable(context.cohort, options)
    sample, outcome = read_outcome(context, options, [variable.name])
    if outcome.task == "number":
        raise InputError(f"{outcome.title} is a number. Choose an endpoint or a yes-or-no outcome.")
    if variable.name in outcome.columns:
        raise InputError(f"{variable.label} cannot be both the treatment and the outcome.")
    sample, arms = two_arms(sample, options)
    treated, target = arms.is_treated(sample.cohort), outcome.target(sample)
    _check_size(arms, treated, target)
    sample, horizon = sample.noting(_unequal_losses(context.cohort, arms, treated)), np.nan
    if isinstance(sample, SurvivalSample):
        horizon = choose_horizon(sample, options.horizon, treated.astype(np.int64))
        sample = sample.noting(*_check_follow_up(sample, arms, treated, horizon))
    scale = scale_of(sample, outcome.title, options, horizon)
    without = {*outcome.columns, arms.variable.name}
    without |= {v.name for v in (named_features(sample.cohort, options.exclude) if options.exclude else ())}
    variables = named_features(sample.cohort, options.features, without)
    study = _study(sample.cohort, treated)
    if study and study.name not in without and study not in variables:
        variables.append(study)
    sample, kept, values = _baseline(sample, arms, target, variables, study)
    return Comparison(sample, arms, treated, target, scale, kept, values, study if study in kept else None)


def _study(cohort: Cohort, treated: Bools) -> Variable | None:
    is_pooled = pooled_studies.can_compare_within(pooled_studies.study_codes(cohort), 1.0 * treated[:, None])
    return pooled_studies.study_variable(cohort) if is_pooled else None


def _check_size(arms: Arms, treated: Bools, target: Target) -> None:
    for label, count in zip(arms.labels, ((~treated).sum(), treated.sum()), strict=True):
        if count < FEWEST_PER_ARM:
            raise NotEstimable(
                f"Individual effects need at least {FEWEST_PER_ARM} patients in each arm, and {label} has "
                f"{count}. Widen the filters."
            )
    events = min(target.event.sum(), (~target.event).sum() if target.task == "class" else len(target))
    if events < FEWEST_EVENTS:
        noun = "patients with each outcome" if target.task == "class" else "events"
        raise NotEstimable(
            f"Individual effects need at least {FEWEST_EVENTS} {noun}, and there are {events}. "
            "Widen the filters or choose another outcome."
        )


def _unequal_losses(everyone: Cohort, arms: Arms, treated: Bools) -> str:
    """A caution where the outcome is missing more often in one arm, which can bias even a trial."""
    codes, levels = everyone.codes(arms.variable.name), arms.variable.levels
    began = np.array([(codes == levels.index(level)).sum() for level in (arms.control, arms.treated)])
    lost = 1 - np.bincount(treated) / began
    if np.ptp(lost) < _UNEQUAL_LOSSES:
        return ""
    shares = " and ".join(
        f"{wording.percent(own)} under {arm}" for own, arm in zip(lost, arms.labels, strict=True)
    )
    return f"Unequal proportions of the arms were left out, which can bias the comparison: {shares}."


def _check_follow_up(sample: SurvivalSample, arms: Arms, treated: Bools, horizon: float) -> list[str]:
    if (events := int((sample.event & (sample.time <= horizon)).sum())) < FEWEST_EVENTS:
        raise NotEstimable(
            f"Individual effects need at least {FEWEST_EVENTS} events by the horizon, and there are {events} "
            f"by {sample.duration(horizon)}. Choose a later horizon."
        )
    cautions = []
    curves = kaplan_meier.by_group(sample.time, sample.event, treated.astype(np.int64))
    for label, curve in zip(arms.labels, curves, strict=True):
        if horizon > curve.known_until:
            raise NotEstimable(
                f"Follow-up under {label} ends at {sample.duration(curve.known_until)}, before the horizon. "
                "Choose an earlier one."
            )
        if (left := int(curve.at_risk_at(horizon))) < _FEW_AT_HORIZON:
            cautions.append(f"Only {left} under {label} were still followed at {sample.duration(horizon)}.")
    return cautions


def _baseline(
    sample: Sample, arms: Arms, target: Target, variables: list[Variable], study: Variable | None
) -> tuple[Sample, tuple[Variable, ...], Floats]:
    cohort = sample.cohort
    if later := [v.label for v in variables if not v.known_at_baseline or v.role == "identifier"]:
        raise InputError(
            "Treatment effects can be estimated from baseline variables only. Leave out "
            f"{wording.listing(later)}."
        )
    if len(variables) * len(sample) > MOST_CELLS:
        raise NotEstimable(
            f"{len(sample):,} patients by {len(variables):,} variables is more than the {MOST_CELLS:,} "
            "values that can be fitted. Choose fewer variables (--features)."
        )
    values, treated = values_of(cohort, variables), arms.is_treated(cohort)
    leaks = find_leaks(variables, values, as_recorded(sample, target), []) if variables else {}
    leaks = {name: why for name, why in leaks.items() if cohort.variable(name) != study}
    notes = [leak_note(cohort.variable(name), why) for name, why in leaks.items()]
    copies = [v for v, own in zip(variables, values.T, strict=True) if _restates_arm(v, own, treated)]
    if copies:
        notes.append(
            f"Left out because they duplicate the treatment arm: {wording.listing(v.label for v in copies)}."
        )
    varies = np.fmin.reduce(values, axis=0) < np.fmax.reduce(values, axis=0)
    kept = [i for i, v in enumerate(variables) if varies[i] and v.name not in leaks and v not in copies]
    if not kept:
        raise NotEstimable(
            " ".join(
                ["No baseline variable is left for effects to depend on. Choose others (--features).", *notes]
            )
        )
    return sample.noting(*notes), tuple(variables[i] for i in kept), values[:, kept]


def _restates_arm(variable: Variable, values: Floats, treated: Bools) -> bool:
    """Such as the arm's code or the dose. Any other variable that settles the arm is a lack of overlap."""
    if not _ABOUT_TREATMENT.search(names.words(f"{variable.name} {variable.label}")):
        return False
    distinct, index = np.unique(values, return_inverse=True)
    if len(distinct) > len(values) / 4:
        index = np.searchsorted(np.nanquantile(values, np.arange(1, 20) / 20), values)
    counts, among_treated = np.bincount(index), np.bincount(index, treated)
    strays = np.minimum(among_treated, counts - among_treated).sum()
    return bool(strays <= _MOST_STRAYS * min(treated.sum(), (~treated).sum()))
