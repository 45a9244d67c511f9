import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.learners import Settings
from cohortlens.analytics.methods.learners.random_forest import (
    fit_forest,
    fit_survival_forest,
    grow_forest,
    kaplan_meier_rule,
    mean_rule,
    mortality_rule,
)
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.trees.tree_growth import BINS, Shape, bin_columns
from cohortlens.analytics.methods.validation.concordance import concordance

TIME = np.array([4, 1, 10, 2, 7, 2, 3, 9, 4, 6.0])
EVENT = np.array([1, 1, 1, 1, 1, 0, 1, 0, 1, 0], bool)


def whole_tree(x, rule, leaf):
    return grow_forest(x, rule, Shape(len(x), x.shape[1], leaf, BINS + 1), trees=1, seed=0)


def test_a_leaf_holds_the_restricted_mean_and_the_hazard_that_r_gives():
    # f <- survfit(Surv(t, e) ~ 1); summary(f, rmean = 8)$table; mean(summary(f, times = c(2, 5, 8))$cumhaz)
    x = np.zeros((10, 1))
    restricted = whole_tree(x, kaplan_meier_rule(TIME, EVENT, np.minimum(TIME, 8), 8), 1)
    mortality = whole_tree(x, mortality_rule(TIME, EVENT, np.array([2.0, 5, 8])), 1)
    assert restricted.score(x[:1]) == pytest.approx(5.0619047619)
    assert mortality.score(x[:1]) == pytest.approx(0.6396825397)


def test_a_regression_tree_is_the_one_that_scikit_learn_grows():
    from sklearn.tree import DecisionTreeRegressor

    random = np.random.default_rng(0)
    x, weight = random.integers(0, 20, (300, 4)).astype(float), random.uniform(0.5, 2, 300)
    y = x[:, 0] * (x[:, 1] > 9) + random.normal(size=300)
    expected = DecisionTreeRegressor(min_samples_leaf=12).fit(x, y, sample_weight=weight).predict(x)
    assert whole_tree(x, mean_rule(y, weight), 12).score(x) == pytest.approx(expected)


def test_a_survival_tree_splits_first_where_the_hazard_steps():
    random = np.random.default_rng(1)
    x = random.integers(0, 10, (1000, 3)).astype(float)
    time = random.exponential(np.where(x[:, 2] > 6, 1, 4))
    tree = whole_tree(x, mortality_rule(time, time < 5, np.array([1.0])), 100)
    assert (tree.feature[0], tree.threshold[0]) == (2, 6.5)
    assert tree.value[tree.left[0]] < tree.value[tree.left[0] + 1]


def test_out_of_bag_scores_of_noise_stay_at_chance_while_fitted_ones_do_not():
    random = np.random.default_rng(2)
    x, time, event = random.normal(size=(600, 10)), random.exponential(size=600), random.random(600) < 0.7
    forest = fit_survival_forest(x, Target.survival(time, event), Settings(trees=100))
    assert concordance(time, event, forest.out_of_sample).c == pytest.approx(0.5, abs=0.05)
    assert concordance(time, event, forest.score(x)).c > 0.7


def test_a_class_forest_learns_an_interaction_that_no_line_can():
    x = np.random.default_rng(3).normal(size=(1200, 3))
    positive = x[:, 0] * x[:, 1] > 0
    forest = fit_forest(x[:800], Target.classes(positive[:800]), Settings(trees=60))
    assert ((forest.score(x[800:]) > 0.5) == positive[800:]).mean() > 0.88


def test_threads_give_the_same_forest():
    x = np.random.default_rng(4).normal(size=(100, 5))
    rule, shape = mean_rule(x[:, 0], np.ones(100)), Shape(60, 2, 3, 10)
    serial, threaded = (grow_forest(x, rule, shape, 80, 7, run=run) for run in (map, in_threads))
    assert np.array_equal(serial.score(x), threaded.score(x))


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=200))
def test_a_value_lies_in_its_bin_and_few_values_get_a_bin_each(values):
    column = np.array([values])
    codes, edges = bin_columns(column, np.sort(column))
    assert np.array_equal(codes[0], np.searchsorted(edges[0], values))
    assert len(set(codes[0])) == len(set(values)) or len(set(values)) > BINS


def test_a_tree_of_rare_indicators_and_the_most_rows_is_also_scikit_learns():
    from sklearn.tree import DecisionTreeRegressor

    random = np.random.default_rng(5)
    x = (random.random((20_000, 6)) < [0.5, 0.3, 0.1, 0.05, 0.02, 0.01]).astype(float)
    y = 1e6 + x @ [1, 2, -3, 5, 7, -11] + random.normal(size=len(x))
    expected = DecisionTreeRegressor(min_samples_leaf=50).fit(x, y - 1e6).predict(x)
    assert whole_tree(x, mean_rule(y, np.ones(len(x))), 50).score(x) - 1e6 == pytest.approx(expected)
