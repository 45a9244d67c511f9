import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cohortlens
from cohortlens.analytics.figures import survival_curves
from cohortlens.analytics.inputs.time_to_event import holm
from cohortlens.analytics.methods.survival import kaplan_meier
from cohortlens.analytics.methods.survival.log_rank import log_rank
from tests.analytics.features.survival.cohorts import close, column, followed, run, simulate, traces

patients = st.lists(st.tuples(st.integers(0, 8), st.booleans()), min_size=1, max_size=30)


def test_the_risk_table_counts_those_who_leave_at_a_tick():
    result = run("survival", followed([0, 6, 12, 12, 18]), times=[0, 6, 12])
    assert column(result, "at", "at_risk") == [5, 4, 3]
    [row] = traces(result.figures["curves"], "at risk: All patients")
    drawn = dict(zip(row["x"], row["text"], strict=True))
    assert [drawn[time] for time in (0, 6, 12)] == ["5", "4", "3"]


def test_patients_are_not_at_risk_before_they_enter():
    curve = kaplan_meier.fit(np.full(3, 10.0), np.ones(3, bool), np.array([0.0, 5, 5]))
    assert curve.at_risk_at([1, 6]).tolist() == [1, 3]


def test_curves_start_where_enough_patients_have_entered():
    # One patient dies alone; twenty enter at 1, 2, …, 20 and die at 31, 32, …, 50.
    entry, time = np.arange(21.0), np.append(0.5, np.arange(31.0, 51))
    cohort = followed(time, joined=entry, size=np.sin(entry))
    result = run("survival", cohort, entry="joined", times=[5, 35], horizon=31)
    assert (result.summary["curves_start"], result.summary["medians"]["All patients"]) == (10, 40.5)
    assert column(result, "at", "survival") == close([None, 0.75])
    assert "event-free at 10.0 months" in result.headline
    assert traces(result.figures["curves"], "All patients")[0]["x"][0] == 10
    for model in ("cox", "weibull"):
        adjusted = run("cox", cohort, entry="joined", covariates="size", model=model).figures[
            "adjusted_curves"
        ]
        lines = [trace for trace in adjusted.traces if trace.get("mode") == "lines"]
        assert {line["x"][0] for line in lines} == {10}
        assert min(line["y"][1] for line in lines) > 90


def test_the_curves_of_groups_start_together():
    entry = np.append(np.arange(21.0), np.zeros(20))
    time, late = np.concatenate([[0.5], np.arange(31.0, 51), np.arange(2.0, 42, 2)]), np.arange(41) < 21
    early, _ = kaplan_meier.by_group(time, time > 0, late.astype(int), entry)
    assert (early.since, float(early.at(12))) == (10, close(14 / 15))


def test_a_median_on_a_level_stretch_is_its_middle():
    assert run("survival", followed([1, 2, 3, 4])).summary["medians"] == {"All patients": 2.5}


def test_a_median_that_is_not_reached_says_so():
    result = run("survival", followed([1, 2, 3, 4], [1, 0, 0, 0]))
    assert result.summary["medians"] == {"All patients": None}
    assert "was not reached" in result.headline


def test_nothing_is_estimated_or_drawn_past_follow_up():
    result = run("survival", followed([1, 2, 3], [1, 0, 0]), times=[3, 60], horizon=60, until=60)
    assert column(result, "at", "survival") == [close(2 / 3), None]
    assert column(result, "groups", "rmst") == [None]
    assert max(traces(result.figures["curves"], "All patients")[0]["x"]) == 3


def test_the_drawn_steps_and_marks_are_the_hand_worked_ones():
    figure = run("survival", followed([9, 1, 6, 1, 8, 6], [1, 1, 0, 0, 0, 1])).figures["curves"]
    [line], [marks] = traces(figure, "All patients"), traces(figure, "censored")
    assert line["x"] == [0, 1, 6, 9, 9]
    assert line["y"] == pytest.approx([100, 100 * 5 / 6, 100 * 5 / 6 * 3 / 4, 0, 0], abs=1e-3)
    assert marks["x"][::3] == [1, 6, 8]


def test_the_drawn_band_is_the_tabled_interval(gbsg2):
    result = run("survival", gbsg2, times=1000)
    [band] = traces(result.figures["curves"], "band")
    x, y = np.reshape(band["x"], (2, -1)), np.reshape(band["y"], (2, -1))
    assert np.interp(1000, x[0], y[0]) == pytest.approx(100 * column(result, "at", "high")[0], abs=1e-3)
    assert np.interp(1000, x[1][::-1], y[1][::-1]) == pytest.approx(
        100 * column(result, "at", "low")[0], abs=1e-3
    )


def test_a_large_cohort_s_curve_is_thinned_but_stays_on_the_estimate():
    time, event = simulate(np.random.default_rng(0), np.zeros(20_000))
    [line] = traces(run("survival", followed(time, event)).figures["curves"], "All patients")
    assert len(line["x"]) <= survival_curves.MAX_STEPS + 3
    assert line["y"][:-2] == pytest.approx(
        100 * kaplan_meier.fit(time, event).at(np.add(line["x"][:-2], 1e-5)), abs=0.05
    )


def test_colour_and_risk_row_stay_with_a_level_when_another_is_filtered_out(gbsg2):
    before, after = (
        run("survival", gbsg2, by="tgrade", where=w).figures["curves"] for w in ([], "tgrade != I")
    )
    label = column(run("survival", gbsg2, by="tgrade"), "groups", "group")[2]
    assert traces(before, label)[0]["line"] == traces(after, label)[0]["line"]
    assert traces(after, f"at risk: {label}")[0]["text"][0] == "161"


def test_fully_separated_groups_never_have_a_p_of_zero():
    result = run("survival", followed(np.arange(1, 1001), group=["early"] * 500 + ["late"] * 500), by="group")
    assert 0 < result.summary["logrank_p"] < 1e-200
    assert "HR not estimable; log-rank p < 0.0001" in result.headline


def test_three_patients_against_two_hundred_show_with_a_caution():
    cohort = followed(np.arange(203) % 17 + 1, group=["rare"] * 3 + ["common"] * 200)
    result = run("survival", cohort, by="group")
    assert sorted(column(result, "groups", "n")) == [3, 200]
    assert any("Caution" in note and "rare (3 patients, 3 events)" in note for note in result.notes)


def test_a_group_without_events_leaves_the_other_ratios():
    cohort = followed([5, 6, 7, 1, 3, 8, 2, 4, 9], [0] * 3 + [1] * 6, site=np.repeat(["aa", "bb", "cc"], 3))
    result = run("survival", cohort, by="site")
    assert result.summary["reference"] == "bb"
    assert [hr is None for hr in column(result, "comparisons", "hr")] == [True, False]


def test_delayed_entry_agrees_with_survfit(tied, r):
    result = run("survival", tied, entry="joined", times=[12, 48])
    for ours, theirs in {"at_risk": "n.risk", "survival": "surv", "low": "lower", "high": "upper"}.items():
        assert column(result, "at", ours) == close(r["late_entry_curve"][theirs])


def test_weighted_stratified_trend_and_pairwise_tests_agree_with_survdiff(tied, r):
    def statistics(**options):
        return column(run("survival", tied, by="tgrade", **options), "tests", "chi_square")

    assert statistics(test="peto")[0] == close(r["log_rank"]["peto"])
    assert statistics(strata="menostat")[0] == close(r["log_rank"]["stratified"])
    assert statistics()[1] == close(r["log_rank"]["trend"])
    assert column(run("survival", tied, by="tgrade"), "pairwise", "p")[0] == close(
        r["log_rank"]["first_pair"]
    )


@pytest.mark.parametrize(
    ("weighting", "weights"),
    [("gehan", [4, 3, 2]), ("tarone-ware", np.sqrt([4, 3, 2])), ("late", [0, 1 / 4, 1 / 2])],
)
def test_other_weights_give_the_hand_worked_statistic(weighting, weights):
    # The first group's excess of events, and its variance, at times 1, 2 and 3.
    excess, variance = np.array([1 / 2, -1 / 3, 1 / 2]), np.array([1 / 4, 2 / 9, 1 / 4])
    test = log_rank(np.arange(1.0, 5), np.ones(4, bool), np.array([0, 1, 0, 1]), weighting=weighting)
    assert test.overall.statistic == close((excess @ weights) ** 2 / (variance @ np.square(weights)))


def test_holm_s_method_gives_the_hand_worked_values():
    assert holm(np.array([0.04, np.nan, 0.01, 0.03])) == pytest.approx(
        [0.06, np.nan, 0.03, 0.06], nan_ok=True
    )


def test_the_log_rank_test_rejects_noise_one_time_in_twenty():
    random = np.random.default_rng(1)
    p = [log_rank(*simulate(random, np.zeros(150)), np.arange(150) % 3).overall.p for _ in range(600)]
    assert 0.03 < np.mean(np.less(p, 0.05)) < 0.075


def test_grouping_by_response_needs_a_landmark():
    trial = cohortlens.load("simulated-nsclc")
    with pytest.raises(cohortlens.NotEstimable, match="landmark"):
        run("survival", trial, by="response")
    assert run("survival", trial, by="response", landmark=3).n == (trial.numbers("os_months") > 3).sum()


@given(patients)
def test_a_curve_is_the_product_over_event_times(rows):
    time, event = np.array([t for t, _ in rows], float), np.array([e for _, e in rows])
    surviving = [1 - (event & (time == t)).sum() / (time >= t).sum() for t in np.unique(time)]
    assert kaplan_meier.fit(time, event).survival == pytest.approx(np.cumprod(surviving))


@given(patients)
def test_without_censoring_the_restricted_mean_is_the_mean(rows):
    time = np.array([t for t, _ in rows], float)
    curve = kaplan_meier.fit(time, np.ones(len(time), bool))
    assert curve.restricted_mean(5)[0] == pytest.approx(np.minimum(time, 5).mean())
