"""The combinations of selector and learner, and fitting them to one set of training patients."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.learners import Model, Settings, find_learner
from cohortlens.analytics.methods.learners.boosting import BoostedTrees
from cohortlens.analytics.methods.learners.linear import LinearModel, fit_penalised
from cohortlens.analytics.methods.learners.random_forest import Forest
from cohortlens.analytics.methods.learners.survival_learners import strongest
from cohortlens.analytics.methods.survival.risk_sets import risk_sets
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.trees.importance import minimal_depths
from cohortlens.data.errors import NotEstimable

Family = Literal["rsf", "enet", "lasso", "ridge", "stepcox", "coxboost", "plscox", "superpc", "gbm", "svm"]
FAMILIES: dict[str, str] = {
    "rsf": "Random survival forest (RSF)",
    "enet": "Elastic net (Enet)",
    "lasso": "LASSO",
    "ridge": "Ridge",
    "stepcox": "Stepwise Cox (StepCox)",
    "coxboost": "CoxBoost",
    "plscox": "Partial least squares Cox (PLS Cox)",
    "superpc": "Supervised principal components (SuperPC)",
    "gbm": "Gradient boosting (GBM)",
    "svm": "Survival SVM",
}
_SELECTING = ("rsf", "lasso", "stepcox", "coxboost")
_PENALISED = ("lasso", "ridge", "enet")


@dataclass(frozen=True)
class Algorithm:
    """A learner of `predict` by its name, or the elastic net at a mixing value."""

    label: str
    family: Family
    learner: str | float

    def fit(self, z: Floats, target: Target, settings: Settings) -> Model:
        if isinstance(self.learner, str):
            return find_learner(self.learner, "survival").fit(z, target, settings)
        return fit_penalised(z, target, settings, self.learner, rough=True)


ALGORITHMS = (
    Algorithm("Ridge", "ridge", 0.0),
    Algorithm("LASSO", "lasso", 1.0),
    Algorithm("RSF", "rsf", "survival-forest"),
    Algorithm("CoxBoost", "coxboost", "coxboost"),
    Algorithm("StepCox forward", "stepcox", "stepwise-forward"),
    Algorithm("StepCox backward", "stepcox", "stepwise-backward"),
    Algorithm("StepCox both", "stepcox", "stepwise-cox"),
    Algorithm("PLS Cox", "plscox", "pls-cox"),
    Algorithm("SuperPC", "superpc", "superpc"),
    Algorithm("GBM", "gbm", "xgboost"),
    Algorithm("SVM", "svm", "survival-svm"),
    *(Algorithm(f"Enet {tenths / 10}", "enet", tenths / 10) for tenths in range(1, 10)),
)


@dataclass(frozen=True)
class ModelCombination:
    learner: Algorithm
    selector: Algorithm | None = None

    @property
    def name(self) -> str:
        return f"{self.selector.label} + {self.learner.label}" if self.selector else self.learner.label


def libraries(families: tuple[str, ...] = ()) -> tuple[str, ...]:
    """The packages that fit these families."""
    learners = (one.learner for one in ALGORITHMS if not families or one.family in families)
    return tuple(find_learner(name, "survival").library for name in learners if isinstance(name, str))


def combinations(families: tuple[str, ...] = ()) -> list[ModelCombination]:
    """Each learner alone, then after each selector of another kind."""
    offered = [one for one in ALGORITHMS if not families or one.family in families]
    pairs = [
        ModelCombination(learner, selector)
        for selector in offered
        if selector.family in _SELECTING
        for learner in offered
        if learner.family != selector.family and not {learner.family, selector.family} <= set(_PENALISED)
    ]
    return [*map(ModelCombination, offered), *pairs]


@dataclass(frozen=True)
class Signature:
    """A fitted combination. Its score counts standard deviations of the training scores from their median."""

    model: Model
    # The columns that the model takes, and those of them that it rests on.
    columns: Ints
    genes: Ints
    cut_off: float
    spread: float
    training_scores: Floats

    def score(self, z: Floats, rows: Ints) -> Floats:
        return (self.model.score(z[np.ix_(rows, self.columns)]) - self.cut_off) / self.spread

    def weights(self, z: Floats) -> Floats:
        """For each column, the score's slope; for trees, its mean in the rows `z` from −1 (or 0) to 1."""
        weights, rows = np.zeros(z.shape[1]), z[:, self.columns]
        if isinstance(self.model, LinearModel):
            weights[self.columns] = self.model.coefficients
            return weights / self.spread
        for place in np.flatnonzero(np.isin(self.columns, self.genes)):
            moved, start = np.vstack([rows, rows]), 0 if rows[:, place].min() >= 0 else -1
            moved[:, place] = np.repeat([start, 1], len(rows))
            low, high = self.model.score(moved).reshape(2, -1).mean(axis=1)
            weights[self.columns[place]] = (high - low) / (1 - start)
        return weights / self.spread


@dataclass(frozen=True)
class Trainer:
    """All that is learnt from the `rows` of `z`, starting with the screen for candidates."""

    z: Floats
    target: Target
    rows: Ints
    most_candidates: int
    settings: Settings

    @cached_property
    def candidates(self) -> Ints:
        own = self.target[self.rows]
        sets = risk_sets(own.y, own.event)
        columns = strongest(sets._replace(patient=self.rows[sets.patient]), self.z, self.most_candidates)
        return columns[np.ptp(self.z[np.ix_(self.rows, columns)], axis=0) > 0]

    def fit_combination(self, combination: ModelCombination) -> Signature:
        columns = self.candidates
        if combination.selector:
            columns = selection(self.fit(combination.selector, columns))
        return self.fit(combination.learner, columns)

    def fit(self, algorithm: Algorithm, columns: Ints) -> Signature:
        """Raises NotEstimable, with the reason, if there is no score that tells patients apart."""
        if not len(columns):
            raise NotEstimable("no feature was selected")
        z = self.z[np.ix_(self.rows, columns)]
        try:
            model = algorithm.fit(z, self.target[self.rows], self.settings)
        except (ArithmeticError, ValueError) as error:
            raise NotEstimable(f"{algorithm.label} could not be fitted ({error})") from error
        # A forest all but recalls its own patients, so their out-of-bag scores set its cut-off.
        scores = model.out_of_sample if isinstance(model, Forest) else model.score(z)
        assert scores is not None
        if not np.isfinite(scores).all():
            raise NotEstimable(f"{algorithm.label} did not converge")
        used = _used(model)
        if not len(used) or not scores.std() > 0:
            raise NotEstimable(f"{algorithm.label} kept no feature")
        cut_off, spread = float(np.median(scores)), float(scores.std())
        return Signature(model, columns, columns[used], cut_off, spread, (scores - cut_off) / spread)


def selection(signature: Signature) -> Ints:
    """What a selector hands on. A forest picks the columns that it splits on clearly sooner than most."""
    if not isinstance(signature.model, Forest) or len(signature.columns) == 1:
        return signature.genes
    depths = minimal_depths(signature.model, len(signature.columns))
    upper = depths.mean(axis=0) + 2 * depths.std(axis=0) / np.sqrt(len(depths))
    return signature.columns[upper < depths.mean()]


def _used(model: Model) -> Ints:
    if isinstance(model, Forest):
        return np.unique(model.feature[model.left >= 0])
    if isinstance(model, BoostedTrees):
        return np.array(sorted(int(name[1:]) for name in model.booster.get_score()), np.int64)
    assert isinstance(model, LinearModel)
    return np.flatnonzero(model.coefficients)
