import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from cohortlens.analytics.inputs.encoding import Encoder
from cohortlens.analytics.inputs.horizon import default_horizon
from cohortlens.analytics.methods.survival import kaplan_meier
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation import performance
from cohortlens.analytics.methods.validation.folds import balanced_folds
from cohortlens.analytics.methods.validation.roc import auc, roc_curve
from cohortlens.data.variables import Variable

seeds = st.integers(0, 10_000)


@given(seeds)
def test_weighted_tied_measures_are_scikit_learns(seed):
    random = np.random.default_rng(seed)
    truth, scores, weight = np.arange(40) % 3 == 0, random.integers(0, 8, 40) / 8, random.uniform(0.5, 3, 40)
    target, called = Target.classes(truth, weight), scores >= 0.5
    found = performance.classification(called, target)
    for ours, theirs, given_values in [
        (auc(scores, target).value, metrics.roc_auc_score, scores),
        (roc_curve(scores, target).average_precision, metrics.average_precision_score, scores),
        (performance.brier(scores, target), metrics.brier_score_loss, scores),
        (found["mcc"].value, metrics.matthews_corrcoef, called),
        (found["ppv"].value, metrics.precision_score, called),
        (found["sensitivity"].value, metrics.recall_score, called),
        (found["accuracy"].value, metrics.accuracy_score, called),
    ]:
        assert ours == pytest.approx(theirs(truth, given_values, sample_weight=weight))
    negative, positive = metrics.confusion_matrix(truth, called, sample_weight=weight)
    assert performance.confusion(called, target) == pytest.approx(
        (positive[1], negative[1], positive[0], negative[0])
    )


def test_a_difference_between_folds_models_earns_and_costs_nothing():
    target, folds = Target.classes(np.array([1, 0, 0, 1, 1, 0]) == 1), np.array([0, 0, 0, 1, 1, 1])
    one_prediction_per_fold = np.array([0.6, 0.6, 0.6, 0.3, 0.3, 0.3])
    assert auc(one_prediction_per_fold, target).value == pytest.approx(1 / 3)
    assert auc(one_prediction_per_fold, target, folds).value == 0.5


@given(seeds)
def test_censoring_weights_give_the_kaplan_meier_risk_at_the_horizon(seed):
    random = np.random.default_rng(seed)
    time, event = np.append(random.integers(1, 12, 50), 12.0), random.random(51) < 0.6
    risk = 1 - kaplan_meier.fit(time, event).at([6.5])[0]
    assert Target.survival(time, event).at_horizon(6.5).mean == pytest.approx(risk)


def test_net_benefit_by_hand():
    target = Target.classes(np.array([1, 1, 0, 0, 0]) == 1)
    found = performance.net_benefit(np.array([0.9, 0.3, 0.6, 0.2, 0.1]), target, np.array([0.2, 0.5]))
    assert found == pytest.approx([(2 - 2 * 0.25) / 5, (1 - 1) / 5])


def test_true_probabilities_are_calibrated_and_exaggerated_ones_are_not():
    random = np.random.default_rng(0)
    odds = np.exp(random.normal(size=20_000))
    target = Target.classes(random.random(20_000) < odds / (1 + odds))
    assert performance.calibration_slope(odds / (1 + odds), target) == pytest.approx(1, abs=0.05)
    assert performance.calibration_slope(odds**2 / (1 + odds**2), target) == pytest.approx(0.5, abs=0.03)
    for _, predicted, observed in performance.calibration_groups(odds / (1 + odds), target, 5):
        assert observed.value == pytest.approx(predicted, abs=0.02)


def test_the_interval_of_r_squared_covers_the_truth():
    random, covered = np.random.default_rng(0), 0
    for signal in random.normal(size=(300, 200)):
        low, high = performance.r_squared(signal, Target.numbers(signal + random.normal(size=200))).limits()
        covered += low < 0.5 < high
    assert 0.9 < covered / 300 < 0.99


@given(seeds, st.integers(2, 10))
def test_folds_share_out_patients_and_events_evenly(seed, count):
    event = np.random.default_rng(seed).random(83) < 0.3
    folds = balanced_folds(Target.classes(event), count, seed)
    assert np.ptp(np.bincount(folds)) <= 1
    assert np.ptp(np.bincount(folds, event)) <= 1


def test_the_default_horizon_is_the_last_round_time_with_a_tenth_of_every_arm():
    time, arms = np.append(np.linspace(0, 22, 100), np.linspace(0, 60, 100)), np.arange(200) // 100
    assert default_horizon(time, arms, "months") == 18
    assert default_horizon(time, None, "months") == 48


def test_gaps_and_levels_that_training_lacked_take_the_training_patients_typical_values():
    variables = [
        Variable("age", "Age", "number"),
        Variable("stage", "Stage", "category", levels=("I", "II", "IV")),
    ]
    encoder = Encoder.fit(variables, np.array([[50, 0], [60, 0], [90, 0], [np.nan, 1]]))
    assert encoder.names == ["Age", "Stage: II"]
    assert encoder(np.array([[np.nan, np.nan], [70, 2], [70, 0]])).tolist() == [
        [60, 0.25],
        [70, 0.25],
        [70, 0],
    ]
