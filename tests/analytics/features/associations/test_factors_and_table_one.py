"""The significant-factors table and Table 1."""

import numpy as np
import pytest
from scipy import stats

from cohortlens import InputError, NotEstimable
from tests.analytics.features.associations.helpers import cohort_of, follow, run, traces


def test_a_rate_at_three_years_allows_for_censoring_and_agrees_with_r(gbsg2):
    # summary(survfit(Surv(time, cens) ~ horTh), times = 1095), and survdiff on follow-up cut at 1095
    table = run("factors", gbsg2, variables="horTh").tables["factors"]
    assert table["outcome"][0] == "Recurrence-free survival at 1095 days"
    assert table["rate"].to_list() == pytest.approx([0.605801400674, 0.707733371678])
    assert table.select("n", "at_risk", "stars").rows() == [(440, 197, "**"), (246, 136, "**")]
    assert table["p"][0] == pytest.approx(0.00994074738985)


def test_a_level_whose_follow_up_ends_early_has_no_rate():
    cohort = cohort_of([1, 2, 3, 5, 20, 70, 80], [1, 0, 0, 1, 0, 0, 1], site=list("aaabbbb"))
    assert run("factors", cohort, variables="site", horizon=60).tables["factors"]["rate"].to_list() == [
        None,
        0.75,
    ]
    with pytest.raises(NotEstimable, match="Nobody was followed to 90"):
        run("factors", cohort, variables="site", horizon=90)


def test_a_category_has_rates_with_denominators_and_one_q_over_all_panels(nsclc):
    result = run("factors", nsclc, outcomes="response", variables="arm,pdl1,TP53", by="sex")
    women, responded = nsclc.codes("sex") == 0, np.isin(nsclc.codes("response"), [0, 1])
    table = result.tables["factors"].filter(panel="Female")
    mutated = women & (nsclc.codes("TP53") == 1)
    row = table.filter(level="mutated").row(0, named=True)
    assert (row["n"], row["events"], row["rate"]) == (
        mutated.sum(),
        responded[mutated].sum(),
        responded[mutated].mean(),
    )
    tests = result.tables["factors"].unique(["panel", "variable"])
    assert tests["q"].to_numpy() == pytest.approx(stats.false_discovery_control(tests["p"]))


def test_the_bars_are_as_long_as_the_rates_and_open_the_pair(gbsg2):
    result = run("factors", gbsg2, variables="tgrade", horizon=730)
    figure, rates = result.figures["RFS"], result.tables["factors"]["rate"].to_numpy()
    track = figure.traces[0]
    assert np.divide(traces(figure, "rates")[0]["x"], track["x"]) == pytest.approx(rates)
    assert f"{rates[2]:.0%} of 161" in traces(figure, "words")[0]["text"]
    assert "Picked from 1 test" in follow(track, 0, gbsg2).headline


def test_later_measurements_are_no_factors_of_survival_or_of_its_status(nsclc):
    result = run("factors", nsclc, outcomes="OS,os_status", variables="response,sex")
    assert set(result.tables["factors"]["variable"]) == {"sex"}
    assert any("however short the follow-up" in note for note in result.notes)
    assert result.tables["factors"][-2:]["events"].sum() == run("survival", nsclc).summary["events"]


def test_an_outcome_of_several_levels_asks_which_count(nsclc):
    with pytest.raises(InputError, match="--positive"):
        run("factors", nsclc, outcomes="stage")
    with pytest.raises(InputError, match="No outcome has the level 'Ded'"):
        run("factors", nsclc, outcomes="os_status", positive="Ded")
    table = run("factors", nsclc, outcomes="stage", positive="IVB", variables="sex").tables["factors"]
    assert table["events"].sum() == (nsclc.codes("stage") == 2).sum()


def test_standardised_differences_agree_with_r(gbsg2):
    result = run("table-one", gbsg2, by="horTh", variables="age,tgrade")
    assert result.tables["tests"]["smd"].to_list() == pytest.approx([0.574211056945, 0.129090322267])
    assert result.tables["characteristics"].row(2)[2:4] == ("50.0 (45.0–59.0)", "58.0 (50.0–63.0)")


def test_table_one_counts_the_missing_apart_and_takes_percentages_of_the_known():
    cohort = cohort_of(
        arm=list("AAAABBBB"), sex=["F", "F", "M", None, "M", "M", "M", "F"], age=[50, 60.5, 70, None] * 2
    )
    table = run("table-one", cohort, by="arm", variables="sex,age").tables["characteristics"]
    lines = [[cell.strip() for cell in row[:4]] for row in table.rows()]
    assert lines[1:4] == [
        ["F", "3 (42.9)", "2 (66.7)", "1 (25.0)"],
        ["M", "4 (57.1)", "1 (33.3)", "3 (75.0)"],
        ["Missing", "1", "1", "0"],
    ]
    assert lines[-1] == ["Missing", "2", "1", "1"]


def test_unevaluable_patients_count_as_non_responders():
    best = ["CR", "PR", "SD", "PD", "NE", None, "PD", "PD", "SD", "NE", "SD", "PD"]
    result = run(
        "table-one", cohort_of(arm=list("AAAAAAABBBBB"), bor=best, age=np.arange(12) + 50.5), by="arm"
    )
    table = result.tables["response"]
    assert table.select("n", "responders", "unevaluable").rows() == [(7, 2, 2), (5, 0, 1)]
    assert table["high"].to_list() == pytest.approx([0.7095791362627, 0.521823750105])
    assert table["p"][0] == pytest.approx(stats.fisher_exact([[2, 5], [0, 5]]).pvalue)
    assert result.tables["characteristics"].row(-1)[2] == "28.6 (3.7–71.0)"


def test_oak_counts_every_randomised_patient_in_its_response_rates(oak):
    table = run("table-one", oak, by="TRT01P").tables["response"]
    assert table.select("responders", "n").rows() == [(57, 425), (58, 425)]


def test_a_patient_in_two_compared_subgroups_is_left_out_and_counted(gbsg2):
    result = run("table-one", gbsg2, subgroups=["Young: age <= 50", "Old: age >= 50"], variables="tsize")
    assert list(result.left_out.values()) == [(gbsg2.numbers("age") == 50).sum()]
    assert sum(result.summary["groups"].values()) == result.n


def test_table_one_counts_the_differences_that_chance_does_not_explain():
    random = np.random.default_rng(0)
    site = random.choice(list("ABCDE"), 200)
    noise = {f"lab{index}": random.normal(size=200) for index in range(6)}
    result = run(
        "table-one", cohort_of(site=site, age=random.normal(60 + 9 * (site == "A"), 8), **noise), by="site"
    )
    assert result.tables["tests"]["smd"].min() > 0.1
    assert "1 of 7 characteristics differed by site at q < 0.05: age" in result.headline.lower()
