import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cohortlens.analytics.features.treatment_effect.binary_splits import readable_cuts
from cohortlens.analytics.methods.effects.cross_fitting import cross_fit
from cohortlens.analytics.methods.effects.doubly_robust import fit_doubly_robust
from cohortlens.analytics.methods.effects.heterogeneity import heterogeneity_p
from cohortlens.analytics.methods.effects.nuisance import censoring_scores, fit_once, fit_stack
from cohortlens.analytics.methods.effects.propensity import fit_propensity, standardised_differences
from cohortlens.analytics.methods.effects.shrinkage import Pooled, Prior, fit_shrunken
from cohortlens.analytics.methods.effects.targeting import priority, targeting
from cohortlens.analytics.methods.effects.two_arms import TwoArms
from cohortlens.analytics.methods.survival import kaplan_meier
from cohortlens.analytics.methods.target import Target

PRIOR = Prior(0.5, (0.5, 0.3), 0.2)


def study_of(x, treated, death, censoring, measure="rmst"):
    target = Target.survival(np.minimum(death, censoring), death <= censoring)
    return TwoArms(x, treated, target, np.full(len(x), treated.mean()), measure, 12.0)


def scores_of(study):
    return fit_doubly_robust(study, fit_stack(study.x, study.target, 0)[1], censoring_scores(study, 0)).scores


@pytest.mark.parametrize("measure", ["rmst", "survival"])
@pytest.mark.parametrize("decimals", [0, 4])
def test_without_covariates_the_average_is_the_difference_of_kaplan_meier_curves(measure, decimals):
    random = np.random.default_rng(0)
    treated = random.random(2000) < 0.4
    death, censoring = random.exponential(8 + 4 * treated), random.exponential(25 - 10 * treated)
    study = study_of(np.zeros((2000, 1)), treated, death.round(decimals), censoring.round(decimals), measure)
    scores = scores_of(study)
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
    assert scores_of(study).mean() == pytest.approx(0, abs=0.25)


def test_the_shrunken_fit_stays_flat_on_noise_and_finds_a_corner():
    random = np.random.default_rng(2)
    x, noise = random.normal(size=(1500, 40)), random.normal(size=1500)
    corner = 1.0 * (x[:, 33] > 0) * (x[:, 7] < 0)
    assert fit_shrunken(x, noise, np.ones(1500), PRIOR)(x).std() < 0.03
    assert (fit_shrunken(x, noise + corner, np.ones(1500), PRIOR)(x) - corner).std() < 0.15


def test_patients_intervals_cover_their_true_effects_though_a_modifier_is_too_weak_to_be_found():
    def coverage(benefit, seed):
        random = np.random.default_rng(seed)
        x, treated = random.normal(size=(400, 10)), random.random(400) < 0.5
        rates = np.exp(0.5 * x[:, 0] - np.outer([0, 1], benefit(x))) / 12
        death = random.exponential(1 / np.where(treated, rates[1], rates[0]))
        study = study_of(x, treated, death, random.uniform(8, 30, 400))
        prognosis = fit_once(x, study.target, 0, with_forest=False)[1]
        model, known = fit_doubly_robust(study, prognosis, np.zeros(400)), (x, study.propensity, prognosis)
        errors = np.diff(model.under_each_arm(*known, True) + np.expm1(-12 * rates) / rates, axis=0)
        return np.mean(np.abs(errors) < 1.96 * np.sqrt(model.variance(*known)))

    benefits = [
        lambda x: 0 * x[:, 0],
        lambda x: 0.2 * x[:, 1:6].sum(axis=1),
        lambda x: 0.8 * (x[:, 1] > 0.5),
        lambda x: 0.9 * (x[:, 1] > 0) * (x[:, 2] > 0),
    ]
    none, *modified = (np.mean([coverage(benefit, seed) for seed in range(20)]) for benefit in benefits)
    assert none > 0.95
    assert np.mean(modified) == pytest.approx(0.95, abs=0.02)
    assert min(modified) > 0.9


def fitted_to_both_arms(x, side, y, pool=True):
    """A numeric outcome of unit variance. `side` is ½ for the treated and −½ for controls."""
    known = side * (y - y.mean()), side**2
    pooled = Pooled(y - y.mean(), np.ones(len(y)), 0.5) if pool else None
    fit = fit_shrunken(x, *known, PRIOR, pooled=pooled)
    return fit(x), fit.own_pull(x, *known)


@pytest.mark.parametrize(("lean", "most"), [(0.5, 0.97), (-0.5, 0.97), (0, 1.1)])
def test_pooled_outcomes_help_to_find_a_modifier_of_either_arm_and_cost_little_otherwise(lean, most):
    random, errors = np.random.default_rng(0), []
    for _ in range(30):
        x, side = random.normal(size=(400, 8)), random.choice([-0.5, 0.5], 400)
        effect = 0.7 * (x[:, 1] > 0)
        y = random.normal(0.2 * x[:, 0] + (side + lean) * effect)
        errors.append([(fitted_to_both_arms(x, side, y, pool)[0] - effect).var() for pool in (True, False)])
    helped, plain = np.sqrt(np.mean(errors, axis=0))
    assert helped < most * plain


def test_taking_out_a_patients_own_pull_agrees_with_refitting_on_another_outcome():
    random = np.random.default_rng(2)
    x, side = random.normal(size=(300, 5)), random.choice([-0.5, 0.5], 300)
    y = random.normal((side + 0.5) * (0.8 * (x[:, 0] > 0) + 0.3 * x[:, 1]))
    fit, pull = fitted_to_both_arms(x, side, y)
    moved, left = np.empty((2, 40))
    for row in range(40):
        refit, other_pull = fitted_to_both_arms(x, side, y + 2 * (np.arange(300) == row))
        moved[row] = (refit - fit)[row] - (refit - fit).mean()
        left[row] = moved[row] - (other_pull - pull)[row]
    assert np.linalg.norm(left) < 0.4 * np.linalg.norm(moved)


def test_a_few_censorings_and_skewed_columns_earn_nobody_an_extreme_weight():
    random, related = np.random.default_rng(7), 0
    for _ in range(100):
        x, treated = np.exp(1.5 * random.normal(size=(80, 20))), random.random(80) < 0.5
        study = study_of(x, treated, random.exponential(12, 80), random.exponential(100, 80))
        related += censoring_scores(study, 0).any()
    assert related <= 2


def scored(x, chance=0.5):
    return TwoArms(
        x, np.ones(len(x), bool), Target.classes(np.ones(len(x), bool)), chance + 0 * x[:, 0], "risk"
    )


def test_equal_effects_are_called_unequal_one_time_in_twenty_though_the_scores_spread_unequally():
    random, found = np.random.default_rng(3), []
    for _ in range(400):
        x = np.column_stack([random.normal(size=120), random.random((120, 2)) < (0.5, 0.05)])
        chance = np.where(x[:, 1], 0.75, 0.4)
        side = np.where(random.random(120) < chance, chance, chance - 1)
        scores = 3 + np.exp(x[:, 0] / 2) * (random.exponential(size=120) - 1) / side
        found.append(heterogeneity_p(scored(x, chance), scores))
    assert 0.025 < np.mean(np.array(found) < 0.05) < 0.075
    assert np.mean(found) == pytest.approx(0.5, abs=0.05)


def test_with_one_yes_or_no_variable_the_test_is_welchs():
    random = np.random.default_rng(1)
    group = random.random(3000) < 0.3
    scores = random.normal(0.3 * group, 1 + group)
    welch = stats.ttest_ind(scores[group], scores[~group], equal_var=False).pvalue
    assert 0.01 < welch < 0.3
    assert heterogeneity_p(scored(1.0 * group[:, None]), scores) == pytest.approx(welch, rel=0.3)


def test_one_modifier_among_a_thousand_is_found_and_equal_scores_show_none():
    random = np.random.default_rng(6)
    x = random.normal(size=(300, 1000))
    assert 0 < heterogeneity_p(scored(x), random.normal(x[:, 777] / 2)) < 1e-4
    assert heterogeneity_p(scored(x[:, :3]), np.ones(300)) > 0.99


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


def test_patients_without_counterparts_do_not_enter_the_test_of_heterogeneity():
    random = np.random.default_rng(0)
    x, treated = random.normal(size=(500, 3)), random.random(500) < 0.5
    apart = x[:, 0] > 0.8
    outcome = Target.classes(np.where(apart, treated, random.random(500) < 0.5))
    study = TwoArms(x, treated, outcome, np.full(500, 0.5), "risk")
    everyone, comparable = (
        cross_fit(study, np.arange(500), rows, 0).heterogeneity_p for rows in (apart | ~apart, ~apart)
    )
    assert everyone < 0.001 < 0.05 < comparable
