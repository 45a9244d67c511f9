"""Seven ways to rank columns by how they tell two classes apart. Call them on training rows alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from cohortlens.analytics.methods.arrays import Floats, Ints, ascending
from cohortlens.analytics.methods.learners import Settings, how_to_install
from cohortlens.analytics.methods.learners.boosting import boost
from cohortlens.analytics.methods.learners.random_forest import fit_forest, grow_forest, mean_rule, shape_for
from cohortlens.analytics.methods.regression.elastic_net import fit_path
from cohortlens.analytics.methods.scaling import Scaler
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.trees.importance import impurity_drops

# Rankers that work one column at a time stop after so many.
DEPTH = 100
_ROUNDS = 60
_PROJECTIONS_PER_COLUMN, _TREES_PER_PROJECTION = 10, 5


@dataclass(frozen=True)
class Ranker:
    label: str
    # From x, the classes and a seed to each column's importance: 0 for one that it has no use for.
    importance: Callable[[Floats, Target, int], Floats]
    needs: tuple[str, str] | None = None
    library: str = ""

    @property
    def unavailable(self) -> str | None:
        return how_to_install(self.label, self.needs)

    def rank(self, x: Floats, target: Target, seed: int) -> Ints:
        """The columns of `x`, (n, p), that it has a use for, best first."""
        importance = self.importance(x, target, seed)
        return ascending(-importance)[: np.count_nonzero(importance > 0)]


def _lasso(x: Floats, target: Target, _: int) -> Floats:
    """By the penalty at which a column enters the path, and then by its size there."""
    pulls = np.abs((target.weight * (target.y - target.mean)) @ Scaler.fit(x, target.weight)(x))
    path = fit_path(
        x, target, 1.0, max(pulls.max() / target.weight.sum(), 1e-9) * np.geomspace(0.99, 0.04, 30)
    )
    sizes = np.vstack([np.abs(path.coefficients * path.spread), np.zeros(x.shape[1])])
    entry = (sizes > 0).argmax(axis=0)
    size = sizes[entry, np.arange(x.shape[1])]
    return np.where(size > 0, len(sizes) - entry + size / (1 + size), 0)


def _lightgbm(x: Floats, target: Target, seed: int) -> Floats:
    import lightgbm

    leaf = int(np.clip(len(x) // 10, 2, 20))
    settings = {
        "objective": "binary",
        "num_leaves": 8,
        "min_data_in_leaf": leaf,
        "feature_fraction": 0.5,
        "max_bin": 31,
    }
    settings |= {
        "seed": seed,
        "num_threads": 1,
        "verbose": -1,
        "force_col_wise": True,
        "feature_pre_filter": False,
    }
    data = lightgbm.Dataset(x, target.y, weight=target.weight, params=settings)
    return lightgbm.train(settings, data, _ROUNDS).feature_importance("gain")


def _catboost(x: Floats, target: Target, seed: int) -> Floats:
    import catboost

    settings = {"iterations": _ROUNDS, "learning_rate": 0.1, "depth": 4, "border_count": 31, "rsm": 0.5}
    quiet = {"logging_level": "Silent", "allow_writing_files": False, "thread_count": 1}
    model = catboost.CatBoostClassifier(random_seed=seed, **settings, **quiet)
    return model.fit(x, target.y, sample_weight=target.weight).feature_importances_


def _xgboost(x: Floats, target: Target, seed: int) -> Floats:
    gains = boost(x, target, Settings(seed), _ROUNDS).booster.get_score(importance_type="total_gain")
    return np.array([gains.get(f"f{column}", 0.0) for column in range(x.shape[1])])


def _forest(x: Floats, target: Target, seed: int) -> Floats:
    return impurity_drops(fit_forest(x, target, Settings(seed)), x.shape[1])


def _monte_carlo(x: Floats, target: Target, seed: int) -> Floats:
    """Dramiński and others (2008): trees on random subsets of columns, weighted by held-out accuracy."""
    random, width, rule = np.random.default_rng(seed), x.shape[1], mean_rule(target.y, target.weight)
    subsets, importance = max(round(width / max(math.sqrt(width), width / 20)), 1), np.zeros(width)
    for _ in range(_PROJECTIONS_PER_COLUMN):
        for columns in np.array_split(random.permutation(width), subsets):
            shape = shape_for(x[:, columns], len(columns), leaf=5, share=2 / 3)
            trees = grow_forest(
                x[:, columns], rule, shape, _TREES_PER_PROJECTION, int(random.integers(2**31))
            )
            assert trees.out_of_sample is not None
            called = trees.out_of_sample > target.mean
            accuracy = (called[target.event].mean() + 1 - called[~target.event].mean()) / 2
            importance[columns] += accuracy * impurity_drops(trees, len(columns))
    return importance


def _mrmr(x: Floats, target: Target, _: int) -> Floats:
    """Peng and others (2005): mutual information with the class, less its mean with earlier choices.

    A column's three states part at half a standard deviation from its mean, and a 0/1 column keeps its two.
    """
    z, share = Scaler.fit(x)(x), target.weight / target.weight.sum()
    states = np.stack([z < -0.5, np.abs(z) <= 0.5, z > 0.5]).astype(np.float32)
    relevance = mutual_information(states, np.stack([~target.event, target.event]) * share)
    importance, redundancy = np.zeros((2, x.shape[1]))
    varies = z.any(axis=0)
    for chosen in range(min(DEPTH, int(varies.sum()))):
        best = int(
            np.where(varies & (importance == 0), relevance - redundancy / max(chosen, 1), -np.inf).argmax()
        )
        importance[best] = DEPTH - chosen
        redundancy += mutual_information(states, states[:, :, best] * share)
    return importance


def mutual_information(states: Floats, shares: Floats) -> Floats:
    """Of each column with one variable. `states` is 0/1, states by rows by columns; `shares` holds the rows'
    weights in that variable's states, and sums to 1."""
    joint = (shares.astype(states.dtype) @ states).astype(float)
    apart = joint.sum(axis=0, keepdims=True) * joint.sum(axis=1, keepdims=True)
    return (xlogy(joint, joint) - xlogy(joint, apart)).sum(axis=(0, 1))


RANKERS = {
    "lasso": Ranker("LASSO", _lasso),
    "lightgbm": Ranker("LightGBM", _lightgbm, ("lightgbm", "boosting"), "lightgbm"),
    "mcfs": Ranker("Monte Carlo", _monte_carlo),
    "mrmr": Ranker("mRMR", _mrmr),
    "forest": Ranker("Random forest", _forest),
    "catboost": Ranker("CatBoost", _catboost, ("catboost", "boosting"), "catboost"),
    "xgboost": Ranker("XGBoost", _xgboost, library="xgboost"),
}
