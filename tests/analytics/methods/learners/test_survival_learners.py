"""The signature learners against R, scikit-survival and planted truth. `d` in the recipes is `planted()`."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohortlens.analytics.methods.learners import Settings
from cohortlens.analytics.methods.learners.boosting import boost
from cohortlens.analytics.methods.learners.random_forest import Forest
from cohortlens.analytics.methods.learners.survival_learners import LEARNERS
from cohortlens.analytics.methods.regression.cox_boost import Booster
from cohortlens.analytics.methods.regression.cox_components import (
    by_strength,
    partial_least_squares,
    supervised_components,
)
from cohortlens.analytics.methods.regression.stepwise import stepwise
from cohortlens.analytics.methods.regression.survival_svm import ranking_path
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.risk_sets import risk_sets
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.testing.comparison_with_best import could_be_best
from cohortlens.analytics.methods.testing.meta_analysis import random_effects
from cohortlens.analytics.methods.trees.importance import minimal_depths
from cohortlens.analytics.methods.validation.concordance import concordance
from tests.analytics.features.prediction.signatures.patients import planted

every_learner = pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: learner.name)


def centred(**settings):
    x, target = planted(**settings)
    return risk_sets(target.y, target.event), x - x.mean(axis=0)


# full <- coxph(Surv(t, e) ~ ., d); step(full, direction = "backward"), and "both";
# step(coxph(Surv(t, e) ~ 1, d), formula(full), direction = "forward")
@pytest.mark.parametrize(
    ("direction", "kept"),
    [
        ("forward", [0, 1, 2, 3, 4, 5, 7, 21, 29]),
        ("backward", [0, 1, 2, 3, 4, 6, 7, 9, 21, 27, 29]),
        ("both", [0, 1, 2, 3, 4, 6, 7, 9, 21, 27, 29]),
    ],
)
def test_stepwise_cox_keeps_the_columns_that_r_keeps(direction, kept):
    assert stepwise(*centred(n=150, columns=30, seed=5), direction).tolist() == kept


def test_stepwise_cox_agrees_with_r_on_forty_ovarian_genes(real_data):
    rows = np.genfromtxt(real_data / "ovarian_expression" / "four_studies.csv", delimiter=",", names=True)
    rows, genes = rows[rows["group"] == 13], rows.dtype.names[5:45]
    x = np.column_stack([rows[gene] for gene in genes])
    kept = stepwise(risk_sets(rows["tevent"], rows["event"] == 1), x, "both")
    in_r = "ABI3BP AP3S1 ARHGAP29 B4GALT5 CALD1 CCNE1 CEBPB COL16A1 CRYAB CTSK DCUN1D1 DDX27 DNAJB4"
    assert " ".join(genes[column] for column in kept) == in_r


def test_cox_boost_agrees_with_the_r_package():
    # CoxBoost(t, e, scale(x, scale = FALSE), standardize = FALSE, stepno = 30, penalty = 9 * sum(e))
    in_r = [0.4303160909, -0.3665956675, 0.1377254822, 0, 0, 0, 0, 0, 0, 0.0218809705, 0, 0]
    booster = Booster(*centred(ties=False))
    booster.grow(20)
    assert booster.grow(10) == pytest.approx(in_r, abs=1e-6)


def test_partial_least_squares_agrees_with_its_definition_in_r():
    # left <- z; T <- NULL; and for each component:
    # w <- apply(z, 2, function(v) tail(coef(coxph(y ~ cbind(T, v))), 1)); t <- left %*% w
    # left <- resid(lm(left ~ t - 1)); T <- cbind(T, t); head(T %*% coef(coxph(y ~ T)), 4)
    in_r = [
        [0.4977985964, -0.0570539824, -0.3636912635, 1.0189705263],
        [1.265751735, -0.396220456, -0.383485365, 1.707483114],
        [1.036576978, -0.539906244, -0.162706188, 1.674171210],
    ]
    sets, z = centred()
    assert [z[:4] @ beta for beta in islice(partial_least_squares(sets, z), 3)] == pytest.approx(
        np.array(in_r), abs=1e-4
    )


def test_supervised_components_agree_with_their_definition_in_r():
    # top <- order(-apply(z, 2, function(v) coxph(y ~ v)$score))[1:5]
    # pc <- prcomp(z[, top])$x[, 1]; head(pc * coef(coxph(y ~ pc)), 4)
    sets, z = centred()
    in_r = [0.1886825607, 0.0974395746, -0.1163462536, 0.2532335611]
    assert z[:4] @ next(supervised_components(sets, z, [5])) == pytest.approx(in_r, abs=1e-6)


def test_the_survival_svm_agrees_with_scikit_survival():
    # FastSurvivalSVM(alpha=1 / (0.3 * 16976 pairs), tol=1e-10).coef_, in which higher means longer life.
    peer = [-0.224485, 0.228081, -0.130396, -0.034168, 0.051505, -0.012303]
    beta = next(ranking_path(*centred(ties=False), [0.3], tolerance=1e-12))
    assert -beta[:6] == pytest.approx(peer, abs=1e-4)


@given(st.integers(0, 10_000))
def test_the_survival_svm_is_at_the_minimum_of_the_sum_over_pairs_despite_ties(seed):
    x, target = planted(n=25, columns=3, seed=seed)
    time, event, x = np.ceil(target.y / 8), target.event, x.round()
    beta = next(ranking_path(risk_sets(time, event), x, [0.1], tolerance=1e-13))
    outlasts = (time[:, None] < time) | ((time[:, None] == time) & ~event)
    gaps = (x[:, None] - x)[event[:, None] & outlasts]
    assert np.maximum(1 - gaps @ beta, 0) @ gaps / len(gaps) == pytest.approx(0.1 * beta, abs=1e-5)


@every_learner
def test_a_learner_finds_the_planted_signal_and_higher_means_earlier(learner):
    x, target = planted(n=700)
    x[:, 3], x[:, 4] = 7.0, x[:, 0]
    model = learner.fit(x[:300], target[np.arange(300)], Settings())
    assert concordance(target.y[300:], target.event[300:], model.score(x[300:])).c > 0.62
    assert model.coefficients[[0, 4]].sum() > 0
    assert model.coefficients[3] == 0


@every_learner
def test_a_learner_copes_with_more_columns_than_patients(learner):
    x, target = planted(n=30, columns=60)
    scores = learner.fit(x, target, Settings()).score(x)
    assert concordance(target.y, target.event, scores).c > 0.5


@every_learner
def test_risks_that_fall_as_times_rise_give_a_c_index_of_one(learner):
    time = np.arange(1.0, 41)
    scores = learner.fit(-time[:, None], Target.survival(time, time > 0), Settings()).score(-time[:, None])
    assert concordance(time, time > 0, scores).c == 1


def test_minimal_depths_of_a_hand_made_tree():
    left, feature = np.array([1, 3, -1, -1, 5, -1, -1]), np.array([2, 0, 0, 0, 2, 0, 0])
    tree = Forest(np.array([0]), left, feature, *np.zeros((3, 7)), scale="value")
    assert minimal_depths(tree, 3).tolist() == [[1, 3, 0]]


def test_random_effects_agree_with_metafor():
    # rma(c(.42, .10, .65, .31), sei = c(.12, .09, .2, .15), method = "DL")
    pooled = random_effects(
        np.array([0.42, 0.10, np.nan, 0.65, 0.31]), np.array([0.12, 0.09, np.nan, 0.2, 0.15])
    )
    assert pooled[:4] == pytest.approx([0.3342348786, 0.1138739843, 0.0330177204, 0.65946272046], abs=1e-6)
    assert pooled.shares[2] == 0


def test_the_contenders_hold_the_best_of_equals_and_drop_a_clear_loser():
    random, kept = np.random.default_rng(1), []
    for _ in range(200):
        outcomes = random.normal(size=(8, 100)) + random.normal(size=100) - (np.arange(8) == 7)[:, None]
        means = outcomes.mean(axis=1)
        kept.append(could_be_best(means, (outcomes - means[:, None]) / 100, seed=0))
    assert 0.92 < np.mean(kept, axis=0)[:7].mean() < 0.98
    assert not np.any(kept, axis=0)[7]


def test_the_screen_orders_columns_as_full_cox_fits_score_them():
    random = np.random.default_rng(0)
    x = random.normal(size=(80, 300))
    x[:, 5] = 3
    sets = risk_sets(random.integers(12, size=80).astype(float), random.random(80) < 0.7)
    assert by_strength(sets, x).tolist() == np.argsort(-np.abs(cox.screen(sets, x).score_z)).tolist()


def test_boosting_on_heavily_tied_times_does_not_depend_on_the_order_of_the_rows():
    random = np.random.default_rng(0)
    x = np.sort(random.normal(size=(2000, 1)), axis=0)
    target = Target.survival(random.integers(3, size=2000), random.random(2000) < 0.8)
    low, high = boost(x, target, Settings(), 30, depth=1).score(x).reshape(2, -1).mean(axis=1)
    assert abs(high - low) < 0.15
