"""SHAP values against their definition, summed over every coalition."""

import itertools
import math
import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cohortlens.analytics.methods.learners import shapley
from cohortlens.analytics.methods.learners.random_forest import grow_forest, mean_rule, shape_for
from cohortlens.analytics.methods.trees.tree_shap import forest_shap


def by_definition(worth, count):
    values = np.zeros(count)
    for order in itertools.permutations(range(count)):
        for place, player in enumerate(order):
            values[player] += worth({*order[: place + 1]}) - worth({*order[:place]})
    return values / math.factorial(count)


@pytest.mark.parametrize("seed", range(3))
def test_a_forests_values_are_those_of_the_definition(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(150, 4))
    y = x[:, 0] * x[:, 1] * x[:, 2] + x[:, 3] ** 2
    forest = grow_forest(x, mean_rule(y, np.ones(150)), shape_for(x, 2, 3), 3, seed)

    def expected(node, known):
        left, column = forest.left[node], forest.feature[node]
        if left < 0:
            return forest.value[node]
        if column in known:
            return expected(left + (x[0, column] > forest.threshold[node]), known)
        return (
            sum(expected(child, known) * forest.size[child] for child in (left, left + 1)) / forest.size[node]
        )

    shares = forest_shap(forest, x)
    exact = by_definition(lambda known: np.mean([expected(root, known) for root in forest.roots]), 4)
    assert shares.values[0] == pytest.approx(exact)
    assert shares.prediction == pytest.approx(forest.score(x))


def test_sampling_is_exact_for_pairwise_interactions_and_moves_a_categorys_columns_together():
    rng = np.random.default_rng(0)
    x, background, owners = rng.normal(size=(1, 4)), rng.normal(size=(5, 4)), np.array([0, 1, 1, 2])

    def predict(rows):
        return rows[:, 0] * rows[:, 1] * rows[:, 2] + np.sin(rows[:, 3]) * rows[:, 0]

    exact = by_definition(lambda known: predict(np.where(np.isin(owners, [*known]), x, background)).mean(), 3)
    assert shapley.sampled(predict, x, background, owners, 1, 0).values[0] == pytest.approx(exact)


def test_sampling_follows_its_seed_alone_on_any_thread_and_leaves_the_global_generator_as_it_was():
    x = np.random.default_rng(0).normal(size=(30, 5)) * [1, 1, 1, 1, 1e-9]
    x[::3, 0] = np.nan

    def predict(rows):
        time.sleep(0.001)
        return np.nan_to_num(rows, nan=2).prod(axis=1) * 1e9

    def sample(seed):
        return shapley.sampled(predict, x[5:], x[:5], np.arange(5), 1, seed)

    before = pickle.dumps(np.random.get_bit_generator().state)
    alone = [sample(seed) for seed in range(2)]
    with ThreadPoolExecutor(4) as pool:
        for seed, shares in enumerate(pool.map(sample, [0, 1, 0, 1])):
            assert np.array_equal(shares.values, alone[seed % 2].values)
    assert not np.allclose(alone[0].values, alone[1].values)
    assert alone[0].prediction == pytest.approx(predict(x[5:]))
    assert pickle.dumps(np.random.get_bit_generator().state) == before


def test_a_few_representatives_have_the_cohorts_mutation_rates():
    x = (np.random.default_rng(0).random((500, 6)) < np.linspace(0.1, 0.6, 6)).astype(float)
    chosen = shapley.representatives(x, x.sum(axis=1), 10)
    assert x[chosen].mean(axis=0) == pytest.approx(x.mean(axis=0), abs=0.1)
