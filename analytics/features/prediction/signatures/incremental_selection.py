"""Incremental feature selection: classifiers on each ranker's top features, ranked inside the folds."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.methods.arrays import Floats, Ints, ascending
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.learners.feature_ranking import RANKERS
from cohortlens.analytics.methods.learners.feature_selection import univariate_p
from cohortlens.analytics.methods.learners.quick_classifiers import classify
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation.folds import keyed_folds, splits
from cohortlens.analytics.methods.validation.performance import mean_score
from cohortlens.analytics.methods.validation.roc import Score, auc

SIZES = (1, 2, 3, 5, 8, 12, 20, 30, 50, 100)
# Kernel machines and neighbours cost the square of this.
MOST_FOR_CLASSIFIERS = 1500
# Within the folds: the patients whom a ranker learns from, and those of each fold who trace the curves.
MOST_FOR_RANKERS, MOST_FOR_CURVES = 10_000, 2000
# The folds that a fit leaves out.
Without = tuple[int, ...]


@dataclass(frozen=True)
class SelectionPlan:
    # NaN where missing.
    x: Floats
    patient_keys: Ints
    # The positive class against the rest, or each of several classes against the rest.
    classes: Sequence[Target]
    rankers: Sequence[str]
    classifiers: Sequence[str]
    sizes: Sequence[int]
    folds: int
    candidates: int
    seed: int
    key: object

    @cached_property
    def codes(self) -> Ints:
        """Each patient's class, from 0."""
        marks = np.arange(1, len(self.classes) + 1) @ np.array([one.y for one in self.classes])
        return np.unique(marks, return_inverse=True)[1]

    @property
    def in_pairs(self) -> bool:
        """Whether patients are so many that a fit loses nothing by leaving out a second fold.

        The two then share that fit, and each chooses for the other.
        """
        spared = np.bincount(self.codes) * (self.folds - 2) / self.folds
        return bool(spared.min() * len(spared) >= 2 * MOST_FOR_CLASSIFIERS)

    def drawn(self, rows: Ints, most: int) -> Ints:
        """At most so many of the rows, evenly from the classes, so that a rare one stays whole."""
        shuffled, place = np.random.default_rng(self.seed).permutation(rows), np.empty(len(rows), np.int64)
        codes = self.codes[shuffled]
        for code in np.unique(codes):
            place[codes == code] = np.arange((codes == code).sum())
        return np.sort(shuffled[np.argsort(place, kind="stable")[:most]])


@dataclass(frozen=True)
class SelectionCurves:
    """After the folds, the axes are sizes, rankers and classifiers, so ties go to the smallest set."""

    # Each ranker's order on all patients, and then within each fold's training patients.
    orders: list[Ints]
    fold_orders: list[list[Ints]]
    # Each fold's held-out AUC.
    areas: Floats
    # For each fold, the place on the curves that was chosen without it, and its AUC there.
    choices: list[tuple[int, ...]]
    chosen_areas: list[float]
    held_out: Score


class _Split:
    """What is learnt without the `tests`. Rankers share its screen, and equal sets of columns their fits."""

    def __init__(self, design: SelectionPlan, tests: list[Ints]) -> None:
        self.design, everyone = design, np.arange(len(design.x))
        others = np.setdiff1d(everyone, np.concatenate(tests)) if tests else everyone
        self.ranking = design.drawn(others, MOST_FOR_RANKERS) if tests else everyone
        self.learning = design.drawn(others, MOST_FOR_CLASSIFIERS)
        self.tests = [self._judges(rows, design.drawn(rows, MOST_FOR_CURVES)) for rows in tests]
        self._areas: dict[bytes, Floats] = {}

    def ranked(self, ranker: str) -> Ints:
        """Each class's first column, then each one's second, and so on."""
        rank, rows = RANKERS[ranker].rank, self.ranking
        orders = [
            columns[rank(self._filled(rows, columns), one[rows], self.design.seed)]
            for one, columns in zip(self.design.classes, self._screen[1], strict=True)
            if len(columns)
        ]
        dealt = (column for turn in itertools.zip_longest(*orders) for column in turn if column is not None)
        return np.array(list(dict.fromkeys(dealt)), np.int64)

    def areas(self, columns: Ints) -> Floats:
        """Tests by classifiers."""
        if (key := np.sort(columns).tobytes()) not in self._areas:
            tested = [rows for rows, _ in self.tests]
            scores = self._scores(self.design.classifiers, columns, np.concatenate(tested))
            by_test = np.split(scores, np.cumsum([len(rows) for rows in tested[:-1]], dtype=int), axis=-1)
            self._areas[key] = np.array(
                [
                    [_area(own, classes).value for own in part]
                    for part, (_, classes) in zip(by_test, self.tests, strict=True)
                ]
            )
        return self._areas[key]

    def judged(self, classifier: str, columns: Ints, rows: Ints) -> Score:
        scores = self._scores([classifier], columns, rows)[0]
        return _area(scores, [one[rows] for one in self.design.classes])

    def _scores(self, classifiers: Sequence[str], columns: Ints, rows: Ints) -> Floats:
        if not len(columns):
            return np.zeros((len(classifiers), len(self.design.classes), len(rows)))
        known, new = (self._filled(own, np.sort(columns)) for own in (self.learning, rows))
        classes = [one[self.learning] for one in self.design.classes]
        return classify(classifiers, known, classes, new, self.design.seed)

    def _judges(self, fold: Ints, rows: Ints) -> tuple[Ints, list[Target]]:
        """Some rows of a fold, weighted to stand for all of it."""
        codes = self.design.codes
        factor = np.bincount(codes[fold])[codes[rows]] / np.bincount(codes[rows])[codes[rows]]
        return rows, [replace(one[rows], weight=one.weight[rows] * factor) for one in self.design.classes]

    def _filled(self, rows: Ints, columns: Ints) -> Floats:
        x = self.design.x[np.ix_(rows, columns)]
        return np.where(np.isnan(x), self._screen[0][columns], x)

    @cached_property
    def _screen(self) -> tuple[Floats, list[Ints]]:
        """Each column's mean, which fills its gaps, and each class's candidates."""
        design, x = self.design, self.design.x[self.ranking]
        varying = np.flatnonzero(np.fmax.reduce(x) > np.fmin.reduce(x))
        missing = np.isnan(x)
        x[missing] = 0
        means = x.sum(axis=0) / np.maximum(len(x) - missing.sum(axis=0), 1)
        if len(varying) <= design.candidates:
            return means, [varying] * len(design.classes)
        np.copyto(x, means, where=missing)
        tests = (univariate_p(x, one[self.ranking])[varying] for one in design.classes)
        return means, [np.sort(varying[ascending(p)[: design.candidates]]) for p in tests]


def _area(scores: Floats, classes: Sequence[Target]) -> Score:
    return mean_score([auc(own, one) for own, one in zip(scores, classes, strict=True)])


def _plan(design: SelectionPlan) -> tuple[list[Without], list[list[Without]]]:
    """For each fold, the fit that scores it, and the fits without it and another that choose for it."""
    folds = range(design.folds)
    if design.in_pairs:
        pairs: list[Without] = [tuple(sorted((fold, (fold ^ 1) % design.folds))) for fold in folds]
        return pairs, [[pair] for pair in pairs]
    pairs = list(itertools.combinations(folds, 2))
    return [(fold,) for fold in folds], [[pair for pair in pairs if fold in pair] for fold in folds]


def select_incrementally(context: Context, design: SelectionPlan) -> SelectionCurves:
    dealt = keyed_folds(design.patient_keys, design.folds, design.seed, design.codes)
    members, (outer, inner) = [held for _, held in splits(dealt)], _plan(design)
    left_out = dict.fromkeys([(), *outer, *itertools.chain(*inner)])
    parts = {without: _Split(design, [members[fold] for fold in without]) for without in left_out}
    jobs, started = list(itertools.product(parts, design.rankers)), itertools.count()

    def run(job: tuple[Without, str]) -> tuple[Ints, Floats]:
        """The ranker's order, and its AUCs as sizes by left-out folds by classifiers."""
        (without, ranker), done = job, next(started)
        message = f"Ranking by {RANKERS[ranker].label} ({done + 1} of {len(jobs)} rankings)"
        context.progress(done / len(jobs), message)

        def fit() -> tuple[Ints, Floats]:
            order = parts[without].ranked(ranker)
            return order, np.array([parts[without].areas(order[:size]) for size in design.sizes if without])

        return context.cached(["ranking", design.key, job], fit)

    fits = dict(zip(jobs, in_threads(run, jobs), strict=True))

    def areas(without: Without, place: int) -> Floats:
        return np.stack([fits[without, name][1][:, place] for name in design.rankers], axis=1)

    choices, chosen, influence = [], [], np.zeros(len(design.x))
    for fold, rows in enumerate(members):
        choices.append(best_place(np.mean([areas(two, 1 - two.index(fold)) for two in inner[fold]], axis=0)))
        size, ranker, classifier = choices[-1]
        columns = fits[outer[fold], design.rankers[ranker]][0][: design.sizes[size]]
        own = parts[outer[fold]].judged(design.classifiers[classifier], columns, rows)
        chosen.append(own.value)
        influence[rows] = own.influence / len(members)
    orders = [[fits[without, name][0] for name in design.rankers] for without in ((), *outer)]
    return SelectionCurves(
        orders[0],
        orders[1:],
        np.array([areas(without, without.index(fold)) for fold, without in enumerate(outer)]),
        choices,
        chosen,
        Score(float(np.mean(chosen)), influence).widened(),
    )


def best_place(areas: Floats) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(areas.argmax(), areas.shape)))
