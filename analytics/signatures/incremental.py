"""Incremental feature selection: classifiers on each ranker's top features, ranked inside the folds."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cohortlens.analytics.analysis import Context
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.folds import balanced_folds, splits
from cohortlens.analytics.methods.learners import Settings
from cohortlens.analytics.methods.learners.forest import fit_forest
from cohortlens.analytics.methods.learners.kernels import fit_neighbours
from cohortlens.analytics.methods.rankers import RANKERS
from cohortlens.analytics.methods.roc import Score, auc
from cohortlens.analytics.methods.scaling import Scaler
from cohortlens.analytics.methods.selection import univariate_p
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.signatures.study import MUTUAL_WIDENING

SIZES = (1, 2, 3, 5, 8, 12, 20, 30, 50, 100)
# Kernel machines and neighbours cost the square of this.
MOST_FOR_CLASSIFIERS = 1500
Classifier = Callable[[Floats, Target, Floats, int], Floats]


def _tree(x: Floats, target: Target, new: Floats, seed: int) -> Floats:
    from sklearn.tree import DecisionTreeRegressor

    tree = DecisionTreeRegressor(max_depth=6, min_samples_leaf=max(5, len(x) // 40), random_state=seed)
    return tree.fit(x, target.y, sample_weight=target.weight).predict(new)


def _neighbours(x: Floats, target: Target, new: Floats, seed: int) -> Floats:
    return fit_neighbours(x, target, Settings(seed)).score(new)


def _forest(x: Floats, target: Target, new: Floats, seed: int) -> Floats:
    return fit_forest(x, target, Settings(seed, trees=60)).score(new)


def _svm(x: Floats, target: Target, new: Floats, _: int) -> Floats:
    from sklearn.svm import SVC

    scaler, machine = Scaler.fit(x), SVC(gamma=1 / x.shape[1], class_weight="balanced")
    return machine.fit(scaler(x), target.y, sample_weight=target.weight).decision_function(scaler(new))


CLASSIFIERS: dict[str, tuple[str, Classifier]] = {
    "tree": ("Decision tree", _tree),
    "knn": ("k-nearest neighbors", _neighbours),
    "forest": ("Random forest", _forest),
    "svm": ("SVM", _svm),
}


@dataclass(frozen=True)
class Design:
    """`encoded` gives all patients' columns, with gaps filled as some training rows say."""

    encoded: Callable[[Ints], Floats]
    # The positive class against the rest, or each of several classes against the rest.
    classes: Sequence[Target]
    rankers: Sequence[str]
    classifiers: Sequence[str]
    sizes: Sequence[int]
    folds: int
    candidates: int
    key: object

    def __len__(self) -> int:
        return len(self.classes[0])

    @property
    def codes(self) -> Floats:
        """A number for each patient's class."""
        return np.arange(1, len(self.classes) + 1) @ np.array([one.y for one in self.classes])

    def area(self, scores: Floats, rows: Ints) -> Score:
        """The mean AUC of the classes. `scores` is classes by these rows."""
        each = [auc(own, one[rows]) for own, one in zip(scores, self.classes, strict=True)]
        return Score(
            float(np.mean([one.value for one in each])), np.mean([one.influence for one in each], axis=0)
        )


@dataclass(frozen=True)
class Curves:
    """After the folds, the axes are sizes, rankers and classifiers, so ties go to the smallest set."""

    # Each ranker's order on all patients, and then within each fold's training patients.
    orders: list[Ints]
    fold_orders: list[list[Ints]]
    # Each fold's held-out AUC.
    areas: Floats
    # For each fold, the place on the curves that the other folds chose among themselves, and its AUC there.
    choices: list[tuple[int, ...]]
    held_out: Score


@dataclass(frozen=True)
class _Fit:
    order: Ints
    # For each tested fold: sizes by classifiers.
    areas: Floats
    # Sizes by classifiers by classes by patients, where one fold was tested.
    scores: Floats | None


def select_incrementally(context: Context, design: Design) -> Curves:
    """Fits leave out no fold, each fold, and each pair. A pair's fit serves the inner choice of both."""
    members = [
        held for _, held in splits(balanced_folds(Target.numbers(design.codes), design.folds, context.seed))
    ]
    folds = range(len(members))
    left_out = [tested for count in (0, 1, 2) for tested in itertools.combinations(folds, count)]
    jobs, started = list(itertools.product(left_out, design.rankers)), itertools.count()

    def run(job: tuple[tuple[int, ...], str]) -> _Fit:
        done = next(started)
        context.progress(
            done / len(jobs), f"Ranking by {RANKERS[job[1]].label} ({done + 1} of {len(jobs)} rankings)"
        )
        tests = [members[fold] for fold in job[0]]
        return context.cached(["ranking", design.key, job], lambda: _fit(design, tests, job[1], context.seed))

    fits = dict(zip(jobs, in_threads(run, jobs), strict=True))

    def areas(fold: int, *also_without: int) -> Floats:
        tested = tuple(sorted((fold, *also_without)))
        return np.stack([fits[tested, name].areas[tested.index(fold)] for name in design.rankers], axis=1)

    choices, value, influence = [], 0.0, np.zeros(len(design))
    for fold, rows in enumerate(members):
        inner = np.mean([areas(other, fold) for other in folds if other != fold], axis=0)
        choices.append(best_place(inner))
        size, ranker, classifier = choices[-1]
        scores = fits[(fold,), design.rankers[ranker]].scores
        assert scores is not None
        own = design.area(scores[size, classifier], rows)
        value, influence[rows] = value + own.value / len(folds), own.influence / len(folds)
    orders = [[fits[tested, name].order for name in design.rankers] for tested in left_out[: 1 + len(folds)]]
    return Curves(
        orders[0],
        orders[1:],
        np.array([areas(fold) for fold in folds]),
        choices,
        Score(value, MUTUAL_WIDENING * influence),
    )


def best_place(areas: Floats) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(areas.argmax(), areas.shape)))


def _fit(design: Design, tests: list[Ints], ranker: str, seed: int) -> _Fit:
    test = np.concatenate([np.empty(0, np.int64), *tests])
    train = np.setdiff1d(np.arange(len(design)), test)
    x = design.encoded(train)
    order = _in_turns(
        [_ranked(x[train], one[train], ranker, design.candidates, seed) for one in design.classes]
    )
    if not tests:
        return _Fit(order, np.empty(0), None)
    few = _at_most(design, train, seed)
    scores = np.zeros((len(design.sizes), len(design.classifiers), len(design.classes), len(test)))
    for index, size in enumerate(design.sizes if len(order) else ()):
        if index and design.sizes[index - 1] >= len(order):
            scores[index] = scores[index - 1]
            continue
        top = x[:, order[:size]]
        scores[index] = [
            [CLASSIFIERS[name][1](top[few], one[few], top[test], seed) for one in design.classes]
            for name in design.classifiers
        ]
    by_fold = np.split(scores, np.cumsum([len(rows) for rows in tests[:-1]], dtype=int), axis=-1)
    areas = [
        [[design.area(own, rows).value for own in by_classifier] for by_classifier in part]
        for part, rows in zip(by_fold, tests, strict=True)
    ]
    return _Fit(order, np.array(areas), scores if len(tests) == 1 else None)


def _at_most(design: Design, train: Ints, seed: int) -> Ints:
    """A draw of the training rows that is small enough for the classifiers, and keeps a rare class whole."""
    if len(train) <= MOST_FOR_CLASSIFIERS:
        return train
    shuffled, place = np.random.default_rng(seed).permutation(train), np.empty(len(train), np.int64)
    codes = design.codes[shuffled]
    for code in np.unique(codes):
        place[codes == code] = np.arange((codes == code).sum())
    return np.sort(shuffled[np.argsort(place, kind="stable")[:MOST_FOR_CLASSIFIERS]])


def _in_turns(orders: list[Ints]) -> Ints:
    """Each class's first column, then each one's second, and so on."""
    dealt = (column for turn in itertools.zip_longest(*orders) for column in turn if column is not None)
    return np.array(list(dict.fromkeys(dealt)), np.int64)


def _ranked(x: Floats, target: Target, ranker: str, candidates: int, seed: int) -> Ints:
    columns = np.flatnonzero(np.ptp(x, axis=0) > 0)
    if len(columns) > candidates:
        columns = np.sort(np.argsort(univariate_p(x, target), kind="stable")[:candidates])
    return columns[RANKERS[ranker].rank(x[:, columns], target, seed)] if len(columns) else columns
