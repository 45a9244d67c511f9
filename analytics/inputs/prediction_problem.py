"""A prediction problem: its patients, outcome, features, clinical baseline and cohorts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.inputs.leakage import as_recorded, find_leaks, leak_note
from cohortlens.analytics.inputs.model_options import TrainingOptions
from cohortlens.analytics.inputs.outcome import OutcomeDefinition, read_outcome
from cohortlens.analytics.inputs.predictors import (
    MOST_DEFAULT_GENES,
    baseline_features,
    named_features,
    rarer_genes,
    values_of,
)
from cohortlens.analytics.inputs.sample import Sample
from cohortlens.analytics.methods.arrays import Bools, Floats, Ints, ascending
from cohortlens.analytics.methods.target import Target, Task
from cohortlens.analytics.methods.validation.leakage import explained_by_levels
from cohortlens.data.cohort import Cohort, endpoints
from cohortlens.data.errors import InputError, NotEstimable
from cohortlens.data.values import cells
from cohortlens.data.variables import CLINICAL_BLOCKS, Variable

FEWEST_PATIENTS = 20  # With fewer, the held-out folds are too small to score.
FEWEST_EVENTS = 5  # With fewer, some training folds would have almost none.
MOST_COHORTS = 12
_MOST_NAMED = 5
MOST_CELLS = 50_000_000
# A cohort lacks a feature that fewer than this share of its patients have.
_MEASURED = 0.1
_KNOWN_ANYWAY = ("age", "sex", "stage", "performance", "grade", "arm", "study")
_SETS_LEVEL = 0.3  # A category that explains so much of a number can mask a leak within it.


@dataclass(frozen=True)
class PredictionProblem:
    """Rows everywhere are indexes into `sample`. `values` is patients by `variables`, NaN where missing."""

    sample: Sample
    outcome: OutcomeDefinition
    target: Target
    variables: tuple[Variable, ...]
    values: Floats
    baseline_variables: tuple[Variable, ...]
    baseline_values: Floats
    # The training cohort comes first, and is the only one unless the patients are split by a variable.
    cohorts: dict[str, Ints]
    # {name: why} for the features that were left out for giving the outcome away.
    leaks: dict[str, str]

    @property
    def task(self) -> Task:
        return self.outcome.task

    @property
    def horizon(self) -> float | None:
        return self.outcome.horizon

    @property
    def title(self) -> str:
        return self.outcome.title

    @property
    def training_rows(self) -> Ints:
        return next(iter(self.cohorts.values()))

    def cohort_named(self, typed: str) -> str:
        """In any case. The training cohort also answers to each of the levels that make it up."""
        for name in self.cohorts:
            if typed.casefold() in (name.casefold(), *name.casefold().split(" + ")):
                return name
        advice = "Name the cohorts with --split-by, or clear it."
        if len(self.cohorts) > 1:
            advice = f"Choose from {wording.listing(self.cohorts, MOST_COHORTS)}."
        raise InputError(f"There is no cohort named '{typed}'. {advice}")


def pose(context: Context, options: TrainingOptions) -> PredictionProblem:
    sample, outcome = read_outcome(context, options, [options.split_by] if options.split_by else [])
    sample = sample.complete([options.split_by] if options.split_by else [])
    cohorts = _cohorts(sample.cohort, options)
    sample = sample.noting(*(finding.text for finding in sample.cohort.findings if finding.kind == "overlap"))
    training = next(iter(cohorts.values()))
    _check_size(outcome.target(sample)[training], outcome)
    without = {
        *outcome.columns,
        *([sample.cohort.variable(options.split_by).name] if options.split_by else []),
    }
    sample, variables, leaks = _features(sample, outcome, cohorts, options, without)
    baseline = _baseline(sample, cohorts, options, {*without, *leaks})
    values = values_of(sample.cohort, variables)
    measured = np.isfinite(values).sum(axis=1) > 0
    sample, values = sample.keep(measured, "none of the features was measured"), values[measured]
    cohorts = _cohorts(sample.cohort, options, next(iter(cohorts)))
    outcome = outcome.with_horizon(sample, options.horizon, _arms(sample.cohort, cohorts))
    target = outcome.target(sample)
    _check_size(outcome.judged(target[next(iter(cohorts.values()))]), outcome)
    baseline_values = values_of(sample.cohort, baseline)
    return PredictionProblem(
        sample, outcome, target, tuple(variables), values, tuple(baseline), baseline_values, cohorts, leaks
    )


def _cohorts(cohort: Cohort, options: TrainingOptions, largest: str = "") -> dict[str, Ints]:
    if not options.split_by:
        if options.train:
            raise InputError(
                "Say which variable names the cohorts (--split-by) before choosing one to train on."
            )
        return {f"All {cohort.row_noun}s": np.arange(len(cohort))}
    variable, codes = cohort.variable(options.split_by), cohort.codes(options.split_by)
    trained = [largest or variable.levels[np.bincount(codes).argmax()]]
    if options.train:
        trained = list(endpoints.match_event_values(cells.text(cohort.column(variable.name)), options.train))
    members = {variable.levels[code]: codes == code for code in np.unique(codes)}
    inside = np.any([members.pop(level, codes < 0) for level in trained], axis=0)
    if not members or len(members) >= MOST_COHORTS:
        raise NotEstimable(
            f"{variable.label} leaves {wording.count(len(members), 'cohort')} to validate on, and 1 to "
            f"{MOST_COHORTS - 1} are needed. Split by another variable, or change the filters."
        )
    return {name: np.flatnonzero(rows) for name, rows in {" + ".join(trained): inside, **members}.items()}


def _arms(cohort: Cohort, cohorts: dict[str, Ints]) -> Ints:
    """The default horizon must suit each arm of each cohort."""
    arms = cohort.codes(cohort.treatment.name) + 1 if cohort.treatment else np.zeros(len(cohort), np.int64)
    step = arms.max() + 1
    for index, rows in enumerate(cohorts.values()):
        arms[rows] += index * step
    return np.where(np.bincount(arms)[arms] >= FEWEST_EVENTS, arms, -1)


def _check_size(target: Target, outcome: OutcomeDefinition) -> None:
    counts = {"patients": (len(target), FEWEST_PATIENTS)}
    if target.task == "survival":
        counts["events"] = (int(target.event.sum()), FEWEST_EVENTS)
    elif target.task == "class":
        sides = ("events by the horizon", "patients free of the event then")
        positive, negative = sides if outcome.horizon else ("positive patients", "negative patients")
        counts[positive] = (int(target.event.sum()), FEWEST_EVENTS)
        counts[negative] = (int(np.count_nonzero(target.weight[~target.event])), FEWEST_EVENTS)
    else:
        counts["different values of the outcome"] = (len(np.unique(target.y)), 2)
    for noun, (count, fewest) in counts.items():
        if count < fewest:
            raise NotEstimable(
                f"Training a model needs at least {fewest} {noun}, and there are {count}. "
                "Widen the filters or choose another outcome."
            )


def _features(
    sample: Sample,
    outcome: OutcomeDefinition,
    cohorts: dict[str, Ints],
    options: TrainingOptions,
    without: set[str],
) -> tuple[Sample, list[Variable], dict[str, str]]:
    rows = next(iter(cohorts.values()))
    training = sample.cohort.subset(rows)
    excluded = {v.name for v in named_features(training, options.exclude)} if options.exclude else set()
    allowed = {training.variable(name).name for name in options.allow}
    variables = named_features(training, options.features, without | excluded)
    variables += [v for v in map(training.variable, sorted(allowed - without)) if v not in variables]
    if len(variables) * len(sample) > MOST_CELLS:
        raise NotEstimable(
            f"{len(sample):,} patients by {len(variables):,} features is more than the {MOST_CELLS:,} values "
            "that can be trained on. Choose fewer features or patients."
        )
    leaks = {v.name: why for v in variables if v.name not in allowed and (why := _ruled_out(v))}
    variables = [variable for variable in variables if variable.name not in leaks]
    values, target = values_of(sample.cohort, variables), as_recorded(sample, outcome.target(sample))[rows]
    found = find_leaks(variables, values[rows], target, _strata(training, target, without))
    leaks |= {name: why for name, why in found.items() if name not in allowed}
    notes = [leak_note(training.variable(name), why) for name, why in leaks.items()]
    if any(training.variable(name).role != "identifier" for name in leaks):
        notes[-1] += " If such a variable is truly known beforehand, name it under --allow."
    if not options.features:
        suspects = [f for f in training.findings if f.kind == "timing" and not {*f.columns} & allowed]
        notes += [f"{finding.text} It was left out." for finding in suspects[:_MOST_NAMED]]
        later = [
            v.name
            for v in training.variables.values()
            if v.role == "after_baseline" and v.name not in {*allowed, *without}
        ]
        notes += [f"Left out as measured after baseline: {wording.listing(later, 12)}."] * bool(later)
    if not options.features and rarer_genes(training):
        notes.append(
            f"Only the {MOST_DEFAULT_GENES} most altered genes were used; --features genes takes all."
        )
    if allowed:
        notes.append(f"The scores hold only if {wording.listing(sorted(allowed))} is known when predicting.")
    usable = np.array([variable.name not in leaks for variable in variables], bool)
    for name, lacking in _lacking(values, cohorts).items():
        if absent := [v.label for v, gone in zip(variables, lacking & usable, strict=True) if gone]:
            notes.append(
                f"{name} has no values for {wording.listing(absent)}, which the models therefore do not use."
            )
        usable &= ~lacking
    variables = [variable for variable, kept in zip(variables, usable, strict=True) if kept]
    if not variables:
        raise NotEstimable(
            " ".join(["No feature is left to predict from. Choose others (--features).", *notes])
        )
    return (
        sample.using(v.name for v in variables).noting(
            *notes, *(variable.note for variable in variables[:20])
        ),
        variables,
        leaks,
    )


def _ruled_out(variable: Variable) -> str:
    if variable.role == "identifier":
        return "it identifies the patient"
    if variable.block == "score":
        return "it is a score that was fitted to patients' outcomes"
    if variable.role == "endpoint":
        return "it is part of an endpoint"
    return "it was measured after baseline" if variable.role == "after_baseline" else ""


def _strata(cohort: Cohort, target: Target, without: set[str]) -> list[tuple[str, Ints]]:
    """Categories that set a number's level, as a drug does its IC50. A leak can hide within them."""
    if target.task != "number":
        return []
    categories = (v for v in cohort.variables.values() if v.kind == "category" and v.name not in without)
    coded = [(v.label, cohort.codes(v.name)) for v in categories if v.block in ("clinical", "feature")]
    shares = [explained_by_levels(codes + 1, target.y) for _, codes in coded]
    return [coded[index] for index in ascending(-np.array(shares))[:2] if shares[index] > _SETS_LEVEL]


def _lacking(values: Floats, cohorts: dict[str, Ints]) -> dict[str, Bools]:
    if len(cohorts) == 1:
        return {}
    return {name: (~np.isnan(values[rows])).mean(axis=0) < _MEASURED for name, rows in cohorts.items()}


def _baseline(
    sample: Sample, cohorts: dict[str, Ints], options: TrainingOptions, without: set[str]
) -> Sequence[Variable]:
    """What is known anyway: age, sex, stage, fitness, grade, the arm and the study, if several are pooled."""
    training = sample.cohort.subset(next(iter(cohorts.values())))
    if options.baseline:
        candidates = named_features(training, options.baseline, without)
    else:
        others = {v.name for v in training.variables.values() if v.block not in CLINICAL_BLOCKS}
        candidates = baseline_features(training, without | others, with_stage_group=True)
    lacking = _lacking(values_of(sample.cohort, candidates), cohorts).values()
    candidates = [v for index, v in enumerate(candidates) if not any(gone[index] for gone in lacking)]
    if options.baseline:
        return [variable for variable in candidates if not _ruled_out(variable)]
    by_concept = {variable.concept: variable for variable in candidates}
    wanted = _KNOWN_ANYWAY if "stage" in by_concept else (*_KNOWN_ANYWAY, "t_stage", "n_stage", "m_stage")
    return [by_concept[concept] for concept in wanted if concept in by_concept]
