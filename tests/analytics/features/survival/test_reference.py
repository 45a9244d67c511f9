"""Agreement with R on the real cohorts."""

import pytest

import cohortlens
from tests.analytics.features.survival.cohorts import close, column, run

ARM = {"endpoint": "OS", "covariates": "TRT01P"}
CURVES = [
    ("lung", "km_by_sex", {"by": "sex"}),
    ("gbsg2", "km_by_horTh", {"by": "horTh"}),
    ("oak", "os_by_arm", {"endpoint": "OS", "by": "TRT01P"}),
    ("oak", "os_by_arm_landmark_6", {"endpoint": "OS", "by": "TRT01P", "landmark": 6}),
]
MODELS = [
    ("lung", "cox", {"covariates": "age,sex,ph.ecog"}),
    ("gbsg2", "cox", {"covariates": "horTh,age,tsize,tgrade,pnodes,progrec"}),
    ("gbsg2", "cox_breslow", {"covariates": "horTh,pnodes", "ties": "breslow"}),
    ("oak", "os_cox", ARM),
    ("oak", "os_cox_stratified", ARM | {"strata": "HIST,PRIORTXC"}),
    ("oak", "os_cox_adjusted", ARM | {"covariates": "TRT01P,BAGE,SEX,HIST,ECOGGR,METSITES,blSLD"}),
    ("oak", "os_cox_pdl1_high", ARM | {"where": "TC3IC3 = TC3 or IC3"}),
    ("oak", "pfs_cox_btmb_16_up", ARM | {"endpoint": "PFS", "where": "btmb >= 16"}),
]


@pytest.fixture
def cohort(request, name):
    return request.getfixturevalue("oak") if name == "oak" else cohortlens.load(name)


def assert_rows_agree(result, table, rows, label):
    for field in rows[0].keys() - {label}:
        assert column(result, table, field) == close([row[field] for row in rows]), field


@pytest.mark.parametrize(("name", "key", "options"), CURVES)
def test_curves_agree_with_survfit_and_survdiff(reference, cohort, name, key, options):
    expected = reference[name][key]
    times = sorted({row["time"] for row in expected["at"]})
    result = run("survival", cohort, times=times, horizon=expected["rmst_horizon"], **options)
    assert_rows_agree(result, "groups", expected["groups"], "group")
    assert_rows_agree(result, "at", expected["at"], "group")
    assert result.summary["logrank_chisq"] == close(expected["logrank"]["chisq"])
    assert result.summary["logrank_p"] == close(expected["logrank"]["p"])
    assert result.summary["median_follow_up"] == close(expected["median_follow_up"])


@pytest.mark.parametrize(("name", "key", "options"), MODELS)
def test_models_agree_with_coxph_and_cox_zph(reference, cohort, name, key, options):
    expected, result = reference[name][key], run("cox", cohort, **options)
    assert (result.n, result.summary["events"]) == (expected["n"], expected["events"])
    assert result.summary["log_likelihood"] == close(expected["loglik"])
    assert result.summary["concordance"] == close(expected["concordance"])
    assert_rows_agree(result, "terms", expected["terms"], "term")
    assert column(result, "proportional_hazards", "p") == close(
        [*expected["proportional_hazards_p"].values()]
    )


def test_oak_gives_the_published_result(oak):
    headline = run("survival", oak, endpoint="OS", by="TRT01P").headline
    assert "13.8 months for MPDL3280A vs 9.6 months for Docetaxel" in headline
    assert "HR 0.73 (95% CI 0.62–0.86)" in headline
    assert "HR 0.41" in run("survival", oak, endpoint="OS", by="TRT01P", where="TC3IC3 = TC3 or IC3").headline


def test_oak_s_subgroup_with_high_tumour_burden_agrees(reference, oak):
    result = run("subgroups", oak, endpoint="PFS", variables="btmb", cut="btmb=16")
    assert column(result, "subgroups", "hr")[2] == close(
        reference["oak"]["pfs_cox_btmb_16_up"]["terms"][0]["hr"]
    )
    interaction = reference["oak"]["pfs_cox_btmb_interaction"]["terms"][2]
    assert result.summary["interaction_p"]["btmb"] == close(interaction["p"])


def test_oak_s_best_cut_agrees_with_maxstat(reference, oak):
    expected = reference["oak"]["os_best_btmb_cut"]
    summary = run("cutpoint", oak, endpoint="OS", marker="btmb", permutations=999, resamples=20).summary
    assert summary["highest_below"] == expected["cut"]
    for field in ("statistic", "lausen_schumacher_p"):
        assert summary[field] == close(expected[field])


def test_oak_s_progression_against_death_agrees_with_cuminc(reference, oak):
    expected = reference["oak"]["progression_against_death"]
    result = run("competing-risks", oak, endpoint="PFS", by="TRT01P", times=6)
    assert column(result, "incidence", "incidence") == close([*expected["incidence_at_6"].values()])
    assert column(result, "gray", "p") == close(expected["gray_p"])
