import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cohortlens
from cohortlens.analytics.methods.survival import fine_gray
from cohortlens.analytics.methods.survival.cumulative_incidence import aalen_johansen, gray_test
from tests.analytics.features.survival.cohorts import close, cohort_of, column, run, simulate, traces

COLUMNS = {"time": "os_months", "event": "cause"}
TIMES = [1.0, 2, 2, 3, 4, 5]


def arrays(tied):
    return tied.numbers("os_months"), tied.numbers("cause").astype(int), tied.codes("tgrade")


def test_incidence_its_variance_and_gray_s_test_agree_with_cuminc(tied, r):
    result = run("competing-risks", tied, by="tgrade", times=[24, 48], **COLUMNS)
    assert column(result, "incidence", "incidence") == close(r["incidence"]["est"])
    assert column(result, "gray", "chi_square") == close(r["gray"])
    time, cause, grade = arrays(tied)
    curves = [aalen_johansen(time[grade == g], cause[grade == g], code) for code in (1, 2) for g in range(3)]
    assert np.ravel([c.free.read(c.variance, [24, 48]) for c in curves]) == close(r["incidence"]["var"])


@pytest.mark.parametrize("code", [1, 2])
def test_fine_gray_agrees_with_crr(tied, r, code):
    time, cause, grade = arrays(tied)
    fit = fine_gray.fit(time, cause, code, np.column_stack([tied.numbers("pnodes"), grade == 1, grade == 2]))
    assert fit.beta == close(r["fine_gray"][code - 1]["coefficient"])
    assert fit.se == close(r["fine_gray"][code - 1]["se"])


def test_the_drawn_adjusted_ratios_are_r_s_with_the_chosen_cause_first(tied, r):
    result = run("competing-risks", tied, by="tgrade", covariates="pnodes", cause="2", **COLUMNS)
    [points] = traces(result.figures["hazard_ratios"], "estimates")
    assert points["x"][:4] == close([*np.exp(r["fine_gray"][1]["coefficient"][1:]), *r["cause_specific"]])
    assert result.headline.startswith("Cause 2")


@pytest.mark.parametrize(
    ("causes", "options"),
    [
        ([1, 1, 2, 0, 1, 0], {}),
        (["1:Relapse", "1:Relapse", "2:Toxicity", "0:Alive", "1:Relapse", "0:Alive"], {}),
        (["relapse", "relapse", "toxicity", "Censored", "relapse", "Censored"], {"cause": "Relapse"}),
        ([2, 2, 3, 1, 2, 1], {"censored": "1"}),
    ],
)
def test_tied_causes_give_the_hand_worked_curve_however_they_are_coded(causes, options):
    cohort = cohort_of(months=TIMES, ending=causes)
    result = run("competing-risks", cohort, time="months", event="ending", times=[2, 4, 9], **options)
    by_hand = [2 / 6, 2 / 6 + 3 / 6 / 2]
    assert column(result, "incidence", "incidence")[:3] == [*map(close, by_hand), None]
    [line] = traces(result.figures["incidence_1"], "All patients")
    assert line["x"] == [0, 1, 2, 4, 5]
    assert line["y"] == pytest.approx(100 * np.array([0, 1 / 6, *by_hand, by_hand[1]]), abs=1e-3)


def test_a_coding_without_a_plain_censored_value_is_asked_about():
    with pytest.raises(cohortlens.InputError, match="Which value of ending means censored"):
        run(
            "competing-risks",
            cohort_of(months=TIMES, ending=[2, 2, 3, 1, 2, 1]),
            time="months",
            event="ending",
        )


def test_a_missing_cause_is_left_out_and_counted():
    cohort = cohort_of(months=TIMES, ending=[1, None, 2, 0, 1, 0])
    result = run("competing-risks", cohort, time="months", event="ending")
    assert (result.n, sum(result.left_out.values())) == (5, 1)


def test_death_competes_whether_the_first_endpoint_counts_it_or_censors_it():
    deaths = {"os_months": [9.0, 2, 3, 4, 8], "os_status": [1, 1, 1, 0, 1]}
    for statuses in ([1, 1, 1, 0, 0], [1, 0, 0, 0, 0]):
        summary = run(
            "competing-risks", cohort_of(**deaths, pfs_months=[1.0, 2, 3, 4, 5], pfs_status=statuses)
        ).summary
        assert summary["events"] == {"Progression": 1, "Death without progression": 2}
        assert summary["censored"] == 2


def test_death_from_the_disease_competes_with_other_deaths():
    cohort = cohort_of(
        os_months=TIMES, os_status=[1, 1, 1, 1, 1, 0], dss_months=TIMES, dss_status=[1, 1, 0, 1, 0, 0]
    )
    assert run("competing-risks", cohort).summary["events"] == {"DSS event": 3, "Other death": 2}


def test_a_cause_of_death_that_is_blank_for_the_living_keeps_them():
    causes = ["Cancer", "Heart", None, None, "Cancer", None]
    cohort = cohort_of(os_months=TIMES, os_status=[1, 1, 1, 0, 1, 0], cause_of_death=causes)
    summary = run("competing-risks", cohort, event="cause_of_death").summary
    assert (summary["events"], summary["censored"]) == ({"Cancer": 2, "Heart": 1, "Unknown cause": 1}, 2)


def test_one_endpoint_alone_says_what_is_lacking(gbsg2):
    with pytest.raises(cohortlens.NotEstimable, match="or two endpoints"):
        run("competing-risks", gbsg2)


def test_a_group_without_the_cause_has_no_ratio_but_is_still_tested():
    cohort = cohort_of(months=np.arange(1.0, 41), ending=[1, 2, 2, 0] * 10, site=["north", "south"] * 20)
    result = run("competing-risks", cohort, time="months", event="ending", by="site")
    assert [hr is None for hr in column(result, "hazard_ratios", "hr")] == [True, True, False, False]
    assert result.summary["gray_p"]["Cause 1"] < 0.01


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 3)), min_size=1, max_size=30))
def test_the_incidences_and_being_free_of_all_causes_sum_to_one(rows):
    time, cause = np.array(rows).T
    curves = [aalen_johansen(time.astype(float), cause, code) for code in (1, 2, 3)]
    assert sum(curve.value for curve in curves) + curves[0].free.survival == pytest.approx(1)
    assert all(((c.band[0] <= c.value) & (c.value <= c.band[1])).all() for c in curves)


def test_gray_s_test_rejects_noise_one_time_in_twenty():
    random, p = np.random.default_rng(8), []
    for _ in range(500):
        time, event = simulate(random, np.zeros(200))
        p.append(gray_test(time, event * random.integers(1, 3, 200), np.arange(200) % 2, 1).p)
    assert 0.03 < np.mean(np.less(p, 0.05)) < 0.075
