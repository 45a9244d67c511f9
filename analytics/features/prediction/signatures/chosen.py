"""The chosen signature: its fit to the training cohort, its weights, and their stability."""

import itertools
from dataclasses import dataclass
from functools import partial

import numpy as np

from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.features.prediction.signatures.cohorts import SearchData
from cohortlens.analytics.features.prediction.signatures.combinations import ModelCombination, combinations
from cohortlens.analytics.features.prediction.signatures.model_selection import judge
from cohortlens.analytics.features.prediction.signatures.options import SignatureOptions
from cohortlens.analytics.features.prediction.signatures.search import search
from cohortlens.analytics.methods.arrays import Floats, Ints, ascending
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.learners.linear import LinearModel
from cohortlens.analytics.methods.validation.folds import balanced_folds, splits
from cohortlens.data.errors import InputError, NotEstimable

# Halves vary about the whole as new cohorts of its size would about the truth; larger shares vary less.
FOLDS, REPEATS = 2, 10
# The slopes of trees are averaged over so many patients, and over a tenth as many in refits.
_ROWS_FOR_SLOPES = 250


@dataclass(frozen=True)
class Fitted:
    """Scores are in standard deviations from the training median, which is the cut-off."""

    genes: Ints
    linear: bool
    # For each column of the study.
    weights: Floats
    stability: Floats
    # Each patient's score, and the same with training patients scored by refits without them.
    scores: Floats
    unseen_scores: Floats


@dataclass(frozen=True)
class Chosen:
    study: SearchData
    name: str
    fitted: Fitted
    # The judging patients' scores, by a choice made without them unless the user named the combination.
    held_out: Floats
    blind_to: list[Floats]
    searched: bool
    notes: tuple[str, ...]


def choose(context: Context, study: SearchData, options: SignatureOptions) -> Chosen:
    if options.combination:
        named = _named(options.combination)
        attempt = search(
            context, study, [*([ModelCombination(named.selector)] if named.selector else []), named]
        )[-1]
        verdict = judge(study, [attempt])
    else:
        verdict = judge(study, search(context, study, combinations(options.families)))
    notes: list[str] = []
    for attempt in verdict.ranked:
        try:
            key = ["signature-fit", study.key, attempt.name]
            fitted = context.cached(key, partial(_fit, context, study, attempt.combination))
            searched = not options.combination
            return Chosen(
                study, attempt.name, fitted, verdict.held_out, verdict.blind_to, searched, tuple(notes)
            )
        except NotEstimable as error:
            notes.append(f"{attempt.name} ranked higher, but on all training patients {error}.")
    raise NotEstimable(f"No signature could be fitted. {notes[0]} Add families or features.")


def _named(name: str) -> ModelCombination:
    known = {one.name.casefold().replace(" ", ""): one for one in combinations()}
    if (found := known.get(name.casefold().replace(" ", ""))) is None:
        raise InputError(
            f"There is no combination named '{name}'. Give a row of the search, such as 'LASSO + GBM'."
        )
    return found


def _fit(context: Context, study: SearchData, combination: ModelCombination) -> Fitted:
    rows, z = study.training_rows, study.z
    signature = study.trainer(rows).fit_combination(combination)
    some = z[np.random.default_rng(study.seed).permutation(rows)[:_ROWS_FOR_SLOPES]]
    weights, scores = signature.weights(some), signature.score(z, np.arange(len(z)))
    scores[rows] = signature.training_scores
    dealt = (balanced_folds(study.target[rows], FOLDS, study.seed + 1 + repeat) for repeat in range(REPEATS))
    left_out, started = [rows[held] for folds in dealt for _, held in splits(folds)], itertools.count()

    def refit(without: Ints) -> tuple[Floats, Floats]:
        context.progress(
            next(started) / len(left_out), f"Refitting {combination.name} to see how stable it is"
        )
        try:
            again = study.trainer(study.at_most(np.setdiff1d(rows, without))).fit_combination(combination)
        except NotEstimable:
            return np.zeros(len(weights)), np.zeros(len(without))
        return again.weights(some[: _ROWS_FOR_SLOPES // 10]), again.score(z, without)

    refits, unseen = in_threads(refit, left_out), scores.copy()
    unseen[rows] = 0
    for without, (_, own) in zip(left_out, refits, strict=True):
        unseen[without] += own / REPEATS
    stability = np.mean([own * weights > 0 for own, _ in refits], axis=0)
    genes = signature.genes[ascending(-np.abs(weights[signature.genes]))]
    return Fitted(genes, isinstance(signature.model, LinearModel), weights, stability, scores, unseen)
