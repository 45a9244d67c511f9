"""Fitting every combination to every training set that the study calls for. A cancelled search resumes."""

import itertools
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.prediction.signatures.cohorts import SearchData
from cohortlens.analytics.features.prediction.signatures.combinations import (
    Algorithm,
    ModelCombination,
    selection,
)
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.survival.risk_sets import risk_sets
from cohortlens.analytics.methods.validation.concordance import concordance_in
from cohortlens.data.errors import NotEstimable


@dataclass(frozen=True)
class Attempt:
    """What one combination achieved. NaN stands wherever the fit failed."""

    combination: ModelCombination
    # c[k, j] is the C-index on part j of a fit that saw neither part j nor part k.
    c: Floats
    # The C-index on its own training patients, where the whole training cohort was fitted.
    training_c: float
    # Each patient's score from the fit that left out their part.
    scores: Floats
    # scores_without[k] holds the scores that c[k] was measured on.
    scores_without: Floats
    # The number of genes, or its mean over folds.
    size: float
    failure: str
    # As a selector, what it hands on from each training set, or why it cannot.
    selections: tuple[Ints | str, ...]

    @property
    def name(self) -> str:
        return self.combination.name


@dataclass(frozen=True)
class _Fit:
    c: dict[int, float]
    training_c: float
    scores: dict[int, Floats]
    size: int
    selection: Ints


class _Pass:
    """One training set. Equal selections share their learners' fits.

    It scores the `scored` parts. For each (k, j) of `inner`, part j chooses for the search that k judges.
    """

    def __init__(
        self, study: SearchData, rows: Ints, scored: Sequence[int], inner: Sequence[tuple[int, int]] = ()
    ) -> None:
        self.study, self.scored, self.inner, self.trainer = (
            study,
            scored,
            inner,
            study.trainer(study.at_most(rows)),
        )
        self.whole = np.array_equal(rows, study.training_rows)
        own = study.target[self.trainer.rows]
        self._own_sets = risk_sets(own.y, own.event)
        self._fits: dict[tuple[str, bytes], _Fit | str] = {}
        self._locks: dict[tuple[str, bytes], threading.Lock] = {}

    def fit(self, algorithm: Algorithm, columns: Ints | str | None) -> _Fit | str:
        """On the candidates, or on what a selector handed on. Text is the reason for a failure."""
        if isinstance(columns, str):
            return columns
        columns = self.trainer.candidates if columns is None else columns
        key = (algorithm.label, columns.tobytes())
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._fits:
                try:
                    self._fits[key] = self._judged(algorithm, columns)
                except NotEstimable as error:
                    self._fits[key] = str(error)
        return self._fits[key]

    def _judged(self, algorithm: Algorithm, columns: Ints) -> _Fit:
        signature, parts = self.trainer.fit(algorithm, columns), self.study.parts
        tested = {*self.scored, *(chooser for _, chooser in self.inner)}
        scores = {index: signature.score(self.study.z, parts[index].rows) for index in tested}
        return _Fit(
            {index: concordance_in(parts[index].sets, own).c for index, own in scores.items()},
            concordance_in(self._own_sets, signature.training_scores).c if self.whole else np.nan,
            scores,
            len(signature.genes),
            selection(signature),
        )


def search(
    context: Context,
    study: SearchData,
    wanted: Sequence[ModelCombination],
    preview: Callable[[list[Attempt]], Result | None] = lambda _: None,
) -> list[Attempt]:
    """The attempt at each combination. A selector's own attempt comes first, and holds its selections."""
    passes, done, lock = _passes(study), dict[ModelCombination, Attempt](), threading.Lock()

    def report(so_far: Result | None = None) -> None:
        context.progress(len(done) / len(wanted), f"Fitted {len(done)} of {len(wanted)} combinations", so_far)

    def fit(combination: ModelCombination) -> Attempt:
        selector = combination.selector
        handed = done[ModelCombination(selector)].selections if selector else [None] * len(passes)
        fits = []
        for one, columns in zip(passes, handed, strict=True):
            report()
            fits.append(one.fit(combination.learner, columns))
        return _attempt(study, combination, passes, fits)

    def run(combination: ModelCombination) -> None:
        attempt = context.cached(["signature-attempt", study.key, combination.name], lambda: fit(combination))
        with lock:
            done[combination] = attempt
            report(preview(list(done.values())) if context.on_progress else None)

    in_threads(run, [one for one in wanted if not one.selector])
    in_threads(run, [one for one in wanted if one.selector])
    return [done[combination] for combination in wanted]


def _passes(study: SearchData) -> list[_Pass]:
    """Nested folds leave out every pair too: one such fit serves the inner search of both."""
    parts, passes = study.parts, []
    if validating := [i for i, part in enumerate(parts) if not part.is_fold and part.stand_in is None]:
        passes.append(_Pass(study, study.training_rows, validating))
    for index, part in enumerate(parts):
        if part.is_fold or part.stand_in is not None:
            inner = [] if part.is_fold else [(index, chooser) for chooser in study.choosers(index)]
            passes.append(_Pass(study, study.rows_to_train_for(part), [index], inner))
    for first, second in itertools.combinations(range(len(parts)), 2) if study.nested else ():
        rows = np.setdiff1d(study.rows_to_train_for(parts[first]), parts[second].rows)
        passes.append(_Pass(study, rows, [], [(first, second), (second, first)]))
    return passes


def _attempt(
    study: SearchData, combination: ModelCombination, passes: list[_Pass], fits: list[_Fit | str]
) -> Attempt:
    c, scores = np.full((len(study.parts),) * 2, np.nan), np.full(len(study.z), np.nan, np.float32)
    sizes, failures, training_c = [], [], np.nan
    for one, fit in zip(passes, fits, strict=True):
        if isinstance(fit, str):
            failures += [fit if one.whole else f"without {study.parts[i].name}, {fit}" for i in one.scored]
        elif one.scored:
            sizes += [fit.size] if one.whole or study.nested else []
            training_c = fit.training_c if one.whole else training_c
            for index in one.scored:
                c[:, index], scores[study.parts[index].rows] = fit.c[index], fit.scores[index]
    without = np.tile(scores, (len(study.parts), 1))
    for one, fit in zip(passes, fits, strict=True):
        for judge, chooser in one.inner:
            c[judge, chooser] = np.nan if isinstance(fit, str) else fit.c[chooser]
            without[judge, study.parts[chooser].rows] = (
                np.nan if isinstance(fit, str) else fit.scores[chooser]
            )
    handed = () if combination.selector else tuple(f if isinstance(f, str) else f.selection for f in fits)
    size = float(np.mean(sizes)) if sizes else np.nan
    return Attempt(combination, c, training_c, scores, without, size, failures[0] if failures else "", handed)
