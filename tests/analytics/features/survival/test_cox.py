import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cohortlens
from cohortlens.analytics.methods.survival import cox, kaplan_meier, parametric
from cohortlens.analytics.methods.survival.cox_diagnostics import proportionality
from cohortlens.analytics.methods.survival.risk_sets import among, risk_sets
from cohortlens.analytics.methods.validation.concordance import concordance
from tests.analytics.features.survival.cohorts import (
    close,
    column,
    drawn_text,
    followed,
    run,
    simulate,
    traces,
)

COVARIATES = "horTh,tgrade,pnodes"
VARIANTS = {
    "efron": {},
    "breslow": {"ties": "breslow"},
    "strata": {"strata": "menostat"},
    "entry": {"entry": "joined"},
    "interactions": {"interactions": "horTh:tgrade,horTh*pnodes"},
}
patients = st.lists(st.tuples(st.integers(1, 6), st.booleans(), st.integers(-2, 2)), min_size=2, max_size=20)


def arrays(rows):
    time, event, score = np.array(rows, float).T
    return time, event > 0, np.ascontiguousarray(score)


@pytest.mark.parametrize("variant", VARIANTS)
def test_models_with_many_ties_agree_with_coxph(tied, r, variant):
    result, expected = run("cox", tied, covariates=COVARIATES, **VARIANTS[variant]), r["cox"][variant]
    assert column(result, "terms", "coefficient") == close(expected["coefficient"])
    assert column(result, "terms", "se") == close(expected["se"])
    assert column(result, "proportional_hazards", "chi_square") == close(expected["zph"])
    assert result.summary["log_likelihood"] == close(expected["log_likelihood"])
    assert [result.summary["concordance"], result.summary["concordance_se"]] == close(expected["concordance"])
    assert ("Breslow" if variant == "breslow" else "Efron") in result.methods


def test_weights_and_scaled_residuals_agree_with_r(tied, r):
    time, event, x = (
        tied.numbers("os_months"),
        tied.numbers("os_status") > 0,
        tied.matrix(["horTh", "pnodes"]),
    )
    assert cox.fit(risk_sets(time, event, weights=tied.numbers("weight")), x).beta == close(r["weighted_cox"])
    fit = cox.fit(sets := risk_sets(time, event), x)
    check = proportionality(sets, x, fit, kaplan_meier.fit(time, event))
    scaled = check.coefficients_over_time(fit, np.arange(2))
    assert (scaled**2).mean(axis=1) == close(r["scaled_residuals"])


def test_breslow_s_ties_give_the_hand_worked_ratio():
    # The likelihood is r/(3r + 3) × r/(r + 3)², whose top is at r = (3 + √33)/2.
    cohort = followed([9, 1, 6, 1, 8, 6], [1, 1, 1, 0, 0, 1], exposed=[0, 1, 1, 1, 0, 0])
    assert column(run("cox", cohort, covariates="exposed", ties="breslow"), "terms", "hr") == close(
        [(3 + 33**0.5) / 2]
    )


@given(patients)
def test_the_likelihood_is_efron_s_product(rows):
    time, event, eta = arrays(rows)
    expected = eta[event].sum()
    for t in np.unique(time[event]):
        tie = event & (time == t)
        shares = np.arange(tie.sum()) / tie.sum()
        expected -= np.log(np.exp(eta[time >= t]).sum() - shares * np.exp(eta[tie]).sum()).sum()
    assert cox.log_likelihood(risk_sets(time, event), eta) == pytest.approx(expected)


@given(patients)
def test_the_derivatives_are_those_of_the_likelihood(rows):
    time, event, eta = arrays(rows)
    sets, gradient, hessian = risk_sets(time, event), np.empty(len(eta)), np.empty(len(eta))
    cox.derivatives(sets, eta, gradient, hessian)
    nudge = np.eye(len(eta))[0] * 1e-3
    down, level, up = (-cox.log_likelihood(sets, eta + sign * nudge) for sign in (-1, 0, 1))
    assert gradient[0] == pytest.approx((up - down) / 2e-3, abs=1e-5)
    assert hessian[0] == pytest.approx((up + down - 2 * level) / 1e-6, abs=1e-5)


@given(patients)
def test_concordance_is_the_share_of_agreeing_pairs(rows):
    time, event, risk = arrays(rows)
    pairs = [
        (np.sign(risk[i] - risk[j]) + 1) / 2
        for i, j in itertools.permutations(range(len(time)), 2)
        if event[i] and (time[i] < time[j] or (time[i] == time[j] and not event[j]))
    ]
    assert concordance(time, event, risk).c == pytest.approx(np.mean(pairs or [np.nan]), nan_ok=True)


def test_a_risk_that_falls_with_time_is_fully_concordant_and_its_reverse_is_not():
    time, event = np.arange(1.0, 4), np.ones(3, bool)
    assert [concordance(time, event, risk).c for risk in (4 - time, time)] == [1, 0]


def test_a_screen_equals_single_fits_on_the_patients_with_a_value():
    random = np.random.default_rng(2)
    x, adjusters = random.normal(size=(120, 4)), random.normal(size=(120, 1))
    sets = risk_sets(*simulate(random, x[:, 0] + adjusters[:, 0]))
    x[random.random(x.shape) < 0.2] = np.nan
    single = [cox.fit(among(sets, np.isfinite(own)), np.column_stack([adjusters, own])) for own in x.T]
    assert cox.screen(sets, x, adjusters).beta.tolist() == close([fit.beta[-1] for fit in single], 1e-4)


def test_a_screen_marks_a_rare_mutation_without_events_as_not_estimable():
    time, event = simulate(np.random.default_rng(2), np.zeros(2000))
    x = np.zeros((2000, 2))
    x[np.flatnonzero(~event)[np.argsort(time[~event])[2:4]], 0] = x[np.flatnonzero(event)[:2], 1] = 1
    assert np.isnan(cox.screen(risk_sets(time, event), x).beta).tolist() == [True, False]


def test_terms_that_cannot_be_estimated_say_so_and_leave_the_others():
    random = np.random.default_rng(3)
    size, site = random.normal(50, 10, 200), random.choice(["north", "south", "west"], 200)
    time, event = simulate(random, size / 20 - 2.5)
    cohort = followed(
        time, event & (site != "west"), size=size, twice=2 * size, flat=np.full(200, 7.5), site=site
    )
    result = run("cox", cohort, covariates="size,twice,flat,site")
    without = run("cox", cohort, covariates="size,site", where="site != west")
    size_hr, south_hr = map(close, column(without, "terms", "hr"))
    assert column(result, "terms", "hr") == [size_hr, None, None, south_hr, None]
    assert drawn_text(result.figures["forest"]).count("not estimable") == 3


def test_a_covariate_that_ranks_the_events_perfectly_gives_no_unsettled_estimate():
    leak, noise = np.random.default_rng(0).normal(size=(2, 80))
    with pytest.raises(cohortlens.NotEstimable, match="predicts the events perfectly"):
        run("cox", followed((-leak).argsort().argsort() + 1, leak=leak, noise=noise), covariates="noise,leak")


def test_the_forest_draws_reference_levels_and_numbers_per_round_step(gbsg2):
    result = run("cox", gbsg2, covariates="tgrade,progrec")
    second, third, per_unit = column(result, "terms", "hr")
    [points] = traces(result.figures["forest"], "estimates")
    assert points["x"] == close([1, second, third, per_unit**100])
    assert points["marker"]["symbol"][0] == "square-open"
    assert {"reference", "<b>Progesterone receptor, per 100 fmol</b>", "444", "202"} <= {
        *drawn_text(result.figures["forest"])
    }
    [lines] = traces(result.figures["forest"], "intervals")
    assert lines["x"][:2] == close([column(result, "terms", limit)[0] for limit in ("low", "high")])


def test_univariable_ratios_are_those_of_each_covariate_alone(gbsg2):
    alone = [column(run("cox", gbsg2, covariates=name), "adjusted", "hr") for name in ("horTh", "age")]
    [points] = traces(run("cox", gbsg2, covariates="horTh,age").figures["univariable"], "estimates")
    assert points["x"] == close(alone[0] + alone[1])


def test_another_reference_level_rescales_the_ratios(gbsg2):
    usual = np.array(column(run("cox", gbsg2, covariates="tgrade"), "adjusted", "hr"))
    result = run("cox", gbsg2, covariates="tgrade", reference="tgrade=III")
    assert column(result, "adjusted", "hr") == close(usual / usual[2])


def test_an_interaction_shows_the_effect_within_each_level(gbsg2):
    result = run("cox", gbsg2, interactions="horTh:menostat", strata="menostat")
    rows = result.tables["adjusted"].filter(level="yes")
    for level, row in zip(("Pre", "Post"), rows.to_dicts(), strict=True):
        within = run("cox", gbsg2, covariates="horTh", where=f"menostat = {level}").tables["terms"]
        assert row["variable"].endswith(level)
        assert [row["hr"], row["low"]] == close([within["hr"][0], within["low"][0]])
    assert not any("Not estimable" in note for note in result.notes)


def test_adjusted_curves_are_the_mean_of_r_s_predicted_curves(tied, r):
    result = run("cox", tied, covariates="horTh,pnodes", strata="menostat")
    table = result.tables["adjusted_survival"]
    assert table.filter(table["time"].is_in([24.0, 48.0]))["survival"].to_list() == close(
        r["standardised"], 1e-4
    )
    line = traces(result.figures["adjusted_curves"], table["group"][0])[0]
    assert line["y"][line["x"].index(24)] == close(100 * r["standardised"][0], 1e-4)


def test_the_residual_plot_follows_a_hazard_ratio_that_fades():
    random = np.random.default_rng(4)
    exposed = np.arange(3000) % 2
    # The hazard is 1 without exposure and exp(1 − t) with it, so the log hazard ratio is 1 − t.
    spent = random.exponential(size=3000)
    time = np.where(exposed, -np.log(np.maximum(1 - spent / np.e, 1e-9)), spent)
    result = run("cox", followed(np.minimum(time, 2), time < 2, exposed=exposed), covariates="exposed")
    [smooth] = traces(result.figures["residuals"], "smooth")
    assert smooth["y"][5:36:10] == pytest.approx(1 - np.quantile(time, smooth["x"][5:36:10]), abs=0.25)
    assert any("changes over time" in note for note in result.notes)


def test_the_wald_and_proportionality_tests_reject_noise_one_time_in_twenty():
    random, p = np.random.default_rng(5), []
    for _ in range(500):
        x = random.normal(size=(200, 2))
        time, event = simulate(random, x[:, 0] / 2)
        fit = cox.fit(sets := risk_sets(time, event), x)
        p.append([fit.p[1], proportionality(sets, x, fit, kaplan_meier.fit(time, event)).test().p])
    assert np.mean(np.less(p, 0.05), axis=0) == pytest.approx([0.05, 0.05], abs=0.025)


@pytest.mark.parametrize("model", ["weibull", "exponential", "log-normal", "log-logistic"])
def test_parametric_models_agree_with_survreg(tied, r, model):
    result, expected = run("cox", tied, covariates=COVARIATES, model=model), r["parametric"][model]
    assert column(result, "terms", "coefficient") == close(expected["coefficient"])
    assert column(result, "terms", "se") == close(expected["se"])
    for field in ("intercept", "scale", "aic"):
        assert result.summary[field] == close(expected[field])


def test_a_parametric_model_recovers_the_truth_despite_late_entry():
    random = np.random.default_rng(6)
    x, entry = random.normal(size=(20_000, 1)), random.uniform(0, 3, 20_000)
    time = np.exp(1 + 0.5 * x[:, 0]) * random.weibull(2, 20_000)
    seen = time > entry
    fit = parametric.fit(time[seen], np.ones(seen.sum(), bool), x[seen], "weibull", entry[seen])
    assert [fit.intercept, fit.beta[0], fit.scale] == pytest.approx([1, 0.5, 0.5], abs=0.02)
    assert fit.survival(np.array([np.e]), np.zeros(1)) == pytest.approx(np.exp(-1), abs=0.02)


@pytest.mark.parametrize("shape", [-0.8, 0.5])
def test_the_generalized_gamma_recovers_the_truth_and_fits_best(shape):
    random = np.random.default_rng(6)
    x, error = random.normal(size=2000), np.log(random.gamma(shape**-2, shape**2, 2000)) / shape
    time = np.exp(3 + 0.5 * x + 0.7 * error)
    result = run(
        "cox", followed(np.minimum(time, 90), time < 90, x=x), covariates="x", model="generalized-gamma"
    )
    best = result.tables["distributions"].row(0, named=True)
    assert best["distribution"] == "Generalized gamma"
    assert [best["intercept"], best["scale"], best["shape"]] == pytest.approx([3, 0.7, shape], abs=0.1)
    assert column(result, "terms", "coefficient") == pytest.approx([0.5], abs=0.05)
    # The information about a slope is 1 / scale² for each patient, less a little for censoring.
    assert column(result, "terms", "se") == pytest.approx([0.7 / np.sqrt(2000)], rel=0.06)
    curve = next(t for t in result.figures["fit"].traces if t.get("name") == "Generalized gamma")
    assert np.interp(30, curve["x"], curve["y"]) == pytest.approx(100 * np.mean(time > 30), abs=1.5)


def test_a_columns_name_never_reaches_a_formula():
    random = np.random.default_rng(7)
    time, event = simulate(random, (x := random.normal(size=(80, 3)))[:, 0])
    names = ["Intercept", "I(1/0) + `a` ~ {b}", "one"]
    plain, odd = (
        run("cox", followed(time, event, **dict(zip(own, x.T, strict=True))), covariates=own, model="weibull")
        for own in (["a", "b", "c"], names)
    )
    assert column(odd, "terms", "coefficient") == close(column(plain, "terms", "coefficient"))


def test_a_parametric_level_without_events_is_not_estimable():
    random = np.random.default_rng(7)
    site = random.choice(["north", "south", "west"], 150)
    time, event = simulate(random, np.zeros(150))
    for model in ("weibull", "log-normal"):
        result = run(
            "cox", followed(time, event & (site != "west"), site=site), covariates="site", model=model
        )
        assert [ratio is None for ratio in column(result, "terms", "time_ratio")] == [False, True]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"interactions": "age"}, "two variables"),
        ({"interactions": "age:tgrad"}, "Did you mean tgrade"),
        ({"covariates": "tgrade", "reference": "tgrade=IV"}, "Its levels are I, II and III"),
        ({"covariates": "age", "reference": "tgrade=I"}, "not a covariate"),
        ({"covariates": "age", "curves_by": "tgrade"}, "Add it to the covariates"),
        ({"covariates": "horTh", "strata": "horTh"}, "not a stratum"),
        ({"covariates": "age", "strata": "horTh", "model": "weibull"}, "no strata"),
        ({"covariates": "horTh", "where": "horTh = no"}, "constant here"),
    ],
)
def test_a_model_that_cannot_be_made_gives_the_reason(gbsg2, options, reason):
    with pytest.raises(cohortlens.CohortLensError, match=reason):
        run("cox", gbsg2, **options)


def test_a_covariate_that_a_filter_has_fixed_is_neither_counted_as_adjusted_for_nor_drawn(gbsg2):
    filtered, without = (
        run("cox", gbsg2, covariates=names, where="tgrade = II")
        for names in ("horTh,tgrade,age", "horTh,age")
    )
    assert filtered.headline == without.headline
    labels = [
        trace["text"] for r in (filtered, without) for trace in r.figures["forest"].traces if "text" in trace
    ]
    assert labels[: len(labels) // 2] == labels[len(labels) // 2 :]


@pytest.mark.parametrize("model", ["weibull", "log-normal", "log-logistic", "generalized-gamma"])
@pytest.mark.filterwarnings("error")
def test_a_parametric_model_of_one_shared_time_is_not_estimable(model):
    random = np.random.default_rng(0)
    cohort = followed(np.full(160, 12), random.random(160) < 0.8, x=random.normal(size=160))
    with pytest.raises(cohortlens.NotEstimable, match="vary too little"):
        run("cox", cohort, covariates="x", model=model)


@pytest.mark.parametrize("scale", [1e200, 1e-200])
@pytest.mark.parametrize(
    ("analysis", "options"),
    [
        ("cox", {"covariates": "x"}),
        ("screen", {}),
        ("pair", {"variables": "x"}),
        ("table-one", {"variables": "x"}),
    ],
)
def test_a_number_whose_square_no_float_holds_is_named(analysis, options, scale):
    cohort = followed(np.arange(1, 51), x=scale * np.sin(np.arange(50)))
    with pytest.raises(cohortlens.NotEstimable, match="largest value of x"):
        run(analysis, cohort, **options)


def test_the_headline_covers_every_interaction(tied):
    result = run("cox", tied, interactions="horTh:tgrade,horTh:pnodes")
    table = result.tables["interactions"].sort("p")
    first, second = table["p"]
    assert table["holm_p"].to_list() == close([2 * first, max(2 * first, second)])
    assert all(f"{name} (adjusted p = " in result.headline for name in table["interaction"])
    assert result.claims_finding == (2 * first < 0.05)


def test_the_default_reference_is_the_first_level_with_enough_events():
    stage = np.tile(["I", "II", "III"], 40)
    cohort = followed(np.arange(1, 121), (stage != "I") | (np.arange(120) < 4), stage=stage)
    model = run("cox", cohort, covariates="stage")
    assert column(model, "terms", "level") == ["I", "III"]
    assert "stage I has only 2 events, so the reference group is II." in model.notes
    assert run("survival", cohort, by="stage").summary["reference"] == "II"
    assert set(column(run("screen", cohort), "screen", "contrast")) == {"I against II", "III against II"}
    assert column(run("cox", cohort, covariates="stage", reference="stage=I"), "terms", "level") == [
        "II",
        "III",
    ]


@pytest.mark.parametrize("model", ["cox", "weibull"])
def test_an_interaction_with_an_arm_without_events_is_not_estimable(model):
    arm, sex = np.tile(["A", "B"], 40), np.tile(["F", "F", "M", "M"], 20)
    cohort = followed(np.arange(1, 81), arm == "A", arm=arm, sex=sex)
    result = run("cox", cohort, interactions="arm:sex", model=model)
    assert result.headline.endswith("arm × Sex cannot be estimated.")
    assert [p is None for p in column(result, "terms", "p")] == [True, False, True]


def test_the_headline_tests_a_category_as_a_whole_and_names_its_clearest_level():
    random, subtype = np.random.default_rng(0), np.resize(list("ABCD"), 400)
    time, event = simulate(random, 1.2 * (subtype == "B"))
    cohort = followed(time, event, subtype=subtype, noise=random.choice(list("WXYZ"), 400))
    result = run("cox", cohort, covariates="subtype")
    assert "among 4 levels (overall p < 0.0001), clearly so for B vs A, HR " in result.headline
    assert result.claims_finding
    alone, both = (run("cox", cohort, covariates=names) for names in ("noise", "noise,subtype"))
    assert (alone.claims_finding, both.claims_finding) == (False, True)
    assert "no clear difference" in alone.headline
    assert "HR" not in alone.headline
    assert both.headline.endswith("Of the 2, subtype had a Holm-adjusted p < 0.05.")


def test_the_luckiest_of_many_noise_covariates_is_no_finding():
    random = np.random.default_rng(0)
    noise = {f"noise_{name}": random.normal(size=400) for name in "abcdefghijklmnopqrst"}
    result = run("cox", followed(*simulate(random, np.zeros(400)), **noise), covariates=list(noise))
    assert min(column(result, "adjusted", "p")) < 0.05
    assert result.claims_finding is False
    assert result.headline.endswith("Of the 20, none had a Holm-adjusted p < 0.05.")


def test_a_level_without_events_counts_in_the_overall_test():
    subtype = np.resize(list("ABC"), 300)
    time, event = simulate(np.random.default_rng(0), np.zeros(300))
    result = run("cox", followed(time, event & (subtype != "C"), subtype=subtype), covariates="subtype")
    assert result.headline.endswith("differs among 3 levels (overall p < 0.0001).")
