import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohortlens.analytics.methods import kaplan_meier
from cohortlens.analytics.methods.effects.cross_fitting import sequential_p
from cohortlens.analytics.methods.effects.doubly_robust import fit_doubly_robust
from cohortlens.analytics.methods.effects.propensity import fit_propensity, standardised_differences
from cohortlens.analytics.methods.effects.shrinkage import Prior, fit_shrunken
from cohortlens.analytics.methods.effects.study import Study
from cohortlens.analytics.methods.effects.targeting import priority, targeting
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.treatment.factors import readable_cuts

PRIOR = Prior(0.5, (0.5, 0.3), 0.2)


def study_of(x, treated, death, censoring, measure="rmst"):
    target = Target.survival(np.minimum(death, censoring), death <= censoring)
    return Study(x, treated, target, np.full(len(x), treated.mean()), measure, 12.0)


@pytest.mark.parametrize("measure", ["rmst", "survival"])
@pytest.mark.parametrize("decimals", [0, 4])
def test_without_covariates_the_average_is_the_difference_of_kaplan_meier_curves(measure, decimals):
    random = np.random.default_rng(0)
    treated = random.random(2000) < 0.4
    death, censoring = random.exponential(8 + 4 * treated), random.exponential(25 - 10 * treated)
    study = study_of(np.zeros((2000, 1)), treated, death.round(decimals), censoring.round(decimals), measure)
    scores = fit_doubly_robust(study, 0).outcomes.scores(study)
    curves = kaplan_meier.by_group(study.target.y, study.target.event, treated.astype(int))
    if measure == "survival":
        assert scores.mean() == pytest.approx(curves[1].at(12) - curves[0].at(12), abs=0.001)
        return
    (control, control_se), (other, other_se) = (curve.restricted_mean(12) for curve in curves)
    assert scores.mean() == pytest.approx(other - control, abs=0.005)
    assert scores.std() / 2000**0.5 == pytest.approx(np.hypot(control_se, other_se), rel=0.02)


def test_censoring_that_follows_prognosis_in_one_arm_misleads_the_curves_and_not_the_scores():
    random = np.random.default_rng(1)
    x, treated = 1.0 * (random.random((8000, 2)) < 0.5), random.random(8000) < 0.5
    death = random.exponential(np.where(x[:, 0], 4, 60))
    study = study_of(x, treated, death, random.exponential(np.where(treated * x[:, 0], 5, 1e4)))
    curves = kaplan_meier.by_group(study.target.y, study.target.event, treated.astype(int))
    assert curves[1].restricted_mean(12)[0] - curves[0].restricted_mean(12)[0] > 0.45
    assert fit_doubly_robust(study, 0).outcomes.scores(study).mean() == pytest.approx(0, abs=0.25)


def test_the_shrunken_fit_stays_flat_on_noise_and_finds_a_corner():
    random = np.random.default_rng(2)
    x, noise = random.normal(size=(1500, 40)), random.normal(size=1500)
    corner = 1.0 * (x[:, 33] > 0) * (x[:, 7] < 0)
    assert fit_shrunken(x, noise, np.ones(1500), PRIOR)(x).std() < 0.03
    assert (fit_shrunken(x, noise + corner, np.ones(1500), PRIOR)(x) - corner).std() < 0.15


def test_the_sequential_test_rejects_one_time_in_twenty_where_pooled_folds_reject_more():
    random, sequential, pooled = np.random.default_rng(3), [], []
    for _ in range(1000):
        x, scores = random.normal(size=(10, 30, 8)), random.normal(size=(10, 30))
        slopes = np.einsum("kij,ki->kj", x, scores)
        earlier = [x[k] @ slopes[:k].sum(axis=0) for k in range(2, 10)]
        others = [x[k] @ (slopes.sum(axis=0) - slopes[k]) for k in range(10)]
        sequential.append(sequential_p(earlier, tuple(scores[2:]), np.arange(2, 10)) < 0.05)
        pooled.append(sequential_p(others, tuple(scores), np.ones(10)) < 0.05)
    assert 0.03 < np.mean(sequential) < 0.07
    assert np.mean(pooled) > 0.09


def test_the_targeting_curve_and_its_area_are_grfs():
    # i <- 1:40; priority <- (i * 7) %% 11 + i %/% 10
    # grf::rank_average_treatment_effect.fit(sin(i * i) + i / 20, priority, q = c(0.25, 0.5, 1))
    i = np.arange(1, 41)
    curve = targeting(np.sin(i * i) + i / 20, priority(i * 7 % 11 + i // 10, np.zeros(40, int)))
    assert curve.area.value == pytest.approx(0.2876837429)
    assert curve.gain[[4, 9, 19]] == pytest.approx([0.39941536633, 0.07597928682, 0])


def test_weighting_by_the_true_chance_of_treatment_removes_a_difference():
    x = np.repeat([[0.0], [1.0]], 4, axis=0)
    treated = np.array([1, 0, 0, 0, 1, 1, 1, 0], bool)
    before, after = standardised_differences(x, treated, 0.25 + 0.5 * x[:, 0])
    assert (before[0], after[0]) == pytest.approx((1, 0))


def test_thousands_of_noise_columns_do_not_make_randomised_arms_differ_or_hide_a_confounder():
    random = np.random.default_rng(5)
    x, draw = random.normal(size=(400, 3000)), random.random(400)
    randomised, confounded = (
        fit_propensity(x, draw < 0.5 + pull * np.tanh(x[:, 7]), 0) for pull in (0, 0.45)
    )
    assert not randomised.arms_differ
    assert randomised.held_out.std() < 0.08
    assert np.corrcoef(confounded.held_out, x[:, 7])[0, 1] > 0.7


@given(st.lists(st.floats(-1e12, 1e12), min_size=2, max_size=60).filter(lambda v: len(set(v)) > 1))
def test_every_cut_has_patients_on_both_sides(values):
    assert all(min(values) < cut <= max(values) for cut in readable_cuts(np.array(values)))


def test_cuts_are_round_numbers():
    assert readable_cuts(np.linspace(0.3, 101.7, 500)) == [10, 20, 30, 40, 50, 60, 70, 80, 90]


def test_a_favoured_column_is_not_drowned_by_a_thousand_others():
    random = np.random.default_rng(4)
    x = 1.0 * (random.random((600, 1000)) < 0.5)
    favour, errors = np.append([0.1] * 5, [0.5 / 995] * 995), []
    for y in 0.35 * x[:, 0] + random.normal(size=(10, 600)):
        fits = (fit_shrunken(x, y, np.ones(600), PRIOR, own)(x) for own in (None, favour))
        errors.append([(fit - 0.35 * x[:, 0]).std() for fit in fits])
    equal, favoured = np.mean(errors, axis=0)
    assert favoured < 0.8 * equal
