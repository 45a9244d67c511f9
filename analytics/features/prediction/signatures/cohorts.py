"""The patients of a search: their standardised features, and the part that each cohort or fold plays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.core import patient_keys
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.core.options import Options
from cohortlens.analytics.features.prediction.signatures import log_counts
from cohortlens.analytics.features.prediction.signatures.combinations import Trainer
from cohortlens.analytics.features.prediction.signatures.options import SearchOptions
from cohortlens.analytics.inputs.encoding import NUMBER, Encoder
from cohortlens.analytics.inputs.model_options import TrainingOptions
from cohortlens.analytics.inputs.prediction_problem import PredictionProblem, pose
from cohortlens.analytics.inputs.sample import SurvivalSample
from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.learners import Settings
from cohortlens.analytics.methods.survival.risk_sets import RiskSets, risk_sets
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation.concordance import concordance_in
from cohortlens.analytics.methods.validation.folds import keyed_folds, splits, widening
from cohortlens.analytics.methods.validation.roc import Score
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError, NotEstimable
from cohortlens.data.variables import GENOMIC_BLOCKS

FEWEST_TRAINING_EVENTS = 20  # Each learner tunes itself on five folds, which then have four each.
FEWEST_JUDGING_EVENTS = 3  # With fewer, a cohort's C has no usable standard error.
# Past so many events, and so many for each candidate, more patients hardly improve a fit.
ENOUGH_EVENTS, ENOUGH_PER_CANDIDATE = 3000, 50


@dataclass(frozen=True)
class Part:
    """A column of the heatmap: patients who are scored by fits that did not see them."""

    name: str
    rows: Ints
    sets: RiskSets
    is_fold: bool
    # Whether it helps to choose the winner, and whether the search is judged on it.
    chooses: bool
    judges: bool
    # For the training cohort: the part that is trained on instead, in the search that it judges.
    stand_in: int | None = None

    @property
    def events(self) -> int:
        return len(self.sets.event_row)

    def concordance(self, scores: Floats) -> Score:
        """Harrell's C of this part. `scores` covers all patients."""
        found = concordance_in(self.sets, scores[self.rows])
        return Score(found.c, found.influence)


@dataclass(frozen=True)
class SearchData:
    problem: PredictionProblem
    sample: SurvivalSample
    encoder: Encoder
    z: Floats
    # The training cohort comes first.
    cohorts: dict[str, Ints]
    # The rows that were standardised together.
    sources: list[Ints]
    # The rows whose expression was logged first.
    linear: Bools
    parts: tuple[Part, ...]
    candidates: int
    seed: int
    # JSON that names all that a fit rests on.
    key: object

    @property
    def target(self) -> Target:
        return self.problem.target

    @property
    def training_rows(self) -> Ints:
        return self.problem.training_rows

    @property
    def nested(self) -> bool:
        """Whether folds judge the search, so that each needs a search of its own among the others."""
        return len(self.cohorts) == 1

    @property
    def judging(self) -> list[Part]:
        return [part for part in self.parts if part.judges]

    @cached_property
    def noun(self) -> str:
        genes = all(v.block in ("expression", *GENOMIC_BLOCKS) for v in self.problem.variables)
        return "gene" if genes else "feature"

    def pooled(self, scores: Floats, parts: Sequence[Part]) -> Score:
        """The mean of the parts' C-indexes, weighted by events. `scores` covers all patients."""
        value, influence, events = 0.0, np.zeros(len(scores)), sum(part.events for part in parts)
        for part in parts:
            own, share = part.concordance(scores), part.events / events
            value, influence[part.rows] = value + share * own.value, share * own.influence
        return Score(value, influence)

    @property
    def is_cross_validated(self) -> bool:
        """Whether some judging parts each trained the fit that scores the other."""
        return self.nested or self.parts[-1].stand_in is not None

    @property
    def widening(self) -> float:
        """The factor on standard errors that span the judging parts."""
        return widening(self.is_cross_validated)

    def widened(self, score: Score) -> Score:
        return score.widened(self.is_cross_validated)

    def choosers(self, without: int | None = None) -> list[int]:
        """The parts that choose the winner, or that choose for the search that one part judges."""
        absent = () if without is None else (without, self.parts[without].stand_in)
        return [index for index, part in enumerate(self.parts) if part.chooses and index not in absent]

    def rows_to_train_for(self, part: Part) -> Ints:
        if part.stand_in is None:
            return np.setdiff1d(self.training_rows, part.rows)
        return self.parts[part.stand_in].rows

    @property
    def enough_events(self) -> int:
        return max(ENOUGH_EVENTS, ENOUGH_PER_CANDIDATE * min(self.candidates, len(self.encoder)))

    def at_most(self, rows: Ints) -> Ints:
        """A random draw of the rows with enough events to compare combinations on."""
        shuffled = np.random.default_rng(self.seed).permutation(rows)
        return np.sort(shuffled[np.cumsum(self.target.event[shuffled]) <= self.enough_events])

    def trainer(self, rows: Ints) -> Trainer:
        return Trainer(self.z, self.target, rows, self.candidates, Settings(self.seed))


def pose_on_genes(context: Context, options: Options) -> PredictionProblem:
    """The problem that `predict` would pose with these options, but on expression alone by default."""
    shared = options.model_dump(include=set(TrainingOptions.model_fields))
    if not shared["features"] and any(v.block == "expression" for v in context.cohort.variables.values()):
        shared["features"] = ("expression",)
    return pose(context, TrainingOptions(**shared))


def prepare(context: Context, options: SearchOptions) -> SearchData:
    if not context.cohort.endpoints and not (options.time or options.event):
        raise InputError(
            "A signature needs a follow-up time and a status. Add an endpoint (or give --time and --event)."
        )
    problem = pose_on_genes(context, options)
    sample, target = problem.sample, problem.target
    assert isinstance(sample, SurvivalSample)
    if (events := int(target.event[problem.training_rows].sum())) < FEWEST_TRAINING_EVENTS:
        raise NotEstimable(
            f"A search needs at least {FEWEST_TRAINING_EVENTS} events to train on, and there are {events}. "
            "Widen the filters, or train on more cohorts (--train)."
        )
    cohorts = _named(problem, options)
    training, *others = cohorts
    if thin := [name for name in others if not _can_judge(target[cohorts[name]])]:
        if thin == others:
            raise NotEstimable(
                f"{wording.listing(thin)} cannot validate a search: a validation cohort needs at least "
                f"{FEWEST_JUDGING_EVENTS} events, with other patients followed for longer. Train on another "
                "cohort (--train), or clear --split-by."
            )
        sample = sample.noting(
            f"Left out of the validation for having too few events: {wording.listing(thin)}."
        )
    encoder = Encoder.fit(problem.variables, problem.values[cohorts[training]])
    if not len(encoder):
        raise NotEstimable("No feature varies among the training patients. Choose others (--features).")
    sources = _sources(sample.cohort, options)
    linear = log_counts.on_linear_scale(sample.cohort, sources)
    z = standardised(encoder, log_counts.logged(problem.variables, problem.values, linear), sources)
    cohorts = {name: rows for name, rows in cohorts.items() if name not in thin}
    key = options.model_dump(mode="json", include=set(SearchOptions.model_fields) - {"picked", "families"})
    parts = _parts(cohorts, target, patient_keys.keys(sample.cohort), options, context.seed)
    return SearchData(
        problem, sample, encoder, z, cohorts, sources, linear, parts, options.candidates, context.seed, key
    )


def _sources(cohort: Cohort, options: SearchOptions) -> list[Ints]:
    """The rows of each cohort, even of those that are pooled for training."""
    codes = cohort.codes(options.split_by) if options.split_by else np.zeros(len(cohort))
    return [np.flatnonzero(codes == code) for code in np.unique(codes)]


def standardised(encoder: Encoder, values: Floats, groups: Sequence[Ints]) -> Floats:
    """Numbers as z-scores within each group, with 0 for a missing one. Categories stay 0 and 1."""
    numbers = encoder.levels == NUMBER
    z = replace(encoder, fills=np.where(numbers, np.nan, encoder.fills))(values)
    for rows in groups:
        own = z[rows]
        known = ~np.isnan(own)
        own[~known], count = 0, np.maximum(known.sum(axis=0), 1)
        centre = own.sum(axis=0) / count * numbers
        own = (own - centre) * known
        spread = np.sqrt(np.einsum("ij,ij->j", own, own) / count)
        z[rows] = own / np.where(numbers, np.where(spread > 1e-12 * np.abs(centre), spread, np.inf), 1)
    return z


def _named(problem: PredictionProblem, options: SearchOptions) -> dict[str, Ints]:
    """A cohort that is only a number, such as 16, takes its variable's name."""
    if not options.split_by or any(letter.isalpha() for name in problem.cohorts for letter in name):
        return problem.cohorts
    label = problem.sample.cohort.variable(options.split_by).label
    return {f"{label} {name}": rows for name, rows in problem.cohorts.items()}


def _can_judge(target: Target) -> bool:
    return int((target.event & (target.y < target.y.max())).sum()) >= FEWEST_JUDGING_EVENTS


def _parts(
    cohorts: dict[str, Ints], target: Target, keys: Ints, options: SearchOptions, seed: int
) -> tuple[Part, ...]:
    """Two or more other cohorts choose for each other; otherwise folds of the training cohort choose.

    Unless the user fixed the training cohort, it too judges a search: that of the others alone.
    """

    def part(name: str, rows: Ints, **role: Any) -> Part:
        return Part(name, rows, risk_sets(target.y[rows], target.event[rows]), **role)

    (title, training), *others = cohorts.items()
    validating = [
        part(name, rows, is_fold=False, chooses=len(others) > 1, judges=True) for name, rows in others
    ]
    if len(others) > 1:
        second = max(range(len(others)), key=lambda index: len(validating[index].rows))
        if options.train or validating[second].events < FEWEST_TRAINING_EVENTS:
            return tuple(validating)
        return (
            *validating,
            part(title, training, is_fold=False, chooses=False, judges=True, stand_in=second),
        )
    dealt = splits(keyed_folds(keys[training], options.folds, seed, target.event[training]))
    folds = [
        part(f"Fold {number}", training[held], is_fold=True, chooses=True, judges=not others)
        for number, (_, held) in enumerate(dealt, 1)
    ]
    return (*folds, *validating)
