"""Patients of pooled studies are compared within their own study."""

import numpy as np
import polars as pl
import pytest

from cohortlens.analytics.methods.testing.mantel_haenszel import mantel_haenszel
from tests.analytics.features.associations.helpers import follow
from tests.analytics.features.survival.cohorts import close, column, followed, run, simulate


def two_studies(name):
    """The arm and the marker do nothing, but the study with the sicker patients has more of both."""
    random = np.random.default_rng(2)
    sick = np.arange(800) < 400
    time, event = simulate(random, 1.5 * sick)
    return followed(
        time,
        event,
        arm=np.where(random.random(800) < 0.2 + 0.6 * sick, "Drug", "Control"),
        marker=random.normal(size=800) + 2 * sick,
        cause=event * (1 + (random.integers(1, 11, 800) == 1)),
        response=np.where(random.random(800) < 0.6 - 0.45 * sick, "PR", "PD"),
        **{name: np.where(sick, "Late", "Early")},
    )


@pytest.fixture(scope="module")
def pooled():
    return two_studies("study")


@pytest.fixture(scope="module")
def unmarked():
    return two_studies("colour")


@pytest.mark.parametrize(
    ("analysis", "options"),
    [
        ("survival", {"by": "arm"}),
        ("cox", {"covariates": "arm"}),
        ("cox", {"covariates": "arm", "model": "weibull"}),
        ("competing-risks", {"by": "arm", "event": "cause"}),
        ("cutpoint", {"marker": "marker", "permutations": 199, "resamples": 20}),
        ("screen", {"variables": "arm,marker"}),
        ("screen", {"variables": "arm,marker", "by": "response"}),
        ("factors", {"variables": "arm,marker", "outcomes": "OS,response"}),
        ("associations", {"variables": "arm,OS"}),
        ("associations", {"variables": "marker,response"}),
        ("pair", {"variables": "marker,OS"}),
        ("pair", {"variables": "arm,response"}),
        ("pair", {"variables": "marker", "by": "response"}),
        ("pair", {"variables": "arm,marker"}),
        ("table-one", {"variables": "marker,response", "by": "arm"}),
        ("associations", {"variables": "arm,marker"}),
        ("screen", {"variables": "marker", "by": "arm"}),
        ("roc", {"markers": "marker", "outcome": "response", "lower": "marker"}),
    ],
)
def test_a_difference_between_studies_is_no_finding(pooled, unmarked, analysis, options):
    result = run(analysis, pooled, **options)
    assert result.claims_finding is False
    assert "study" in f"{result.methods} {result.notes}"
    assert run(analysis, unmarked, **options).claims_finding is True


def test_the_default_is_the_model_stratified_by_study_and_can_be_turned_off(pooled):
    default, asked = (run("survival", pooled, by="arm", **own) for own in ({}, {"strata": "study"}))
    assert default.summary == asked.summary
    assert "stratified HR" in default.headline
    assert run("survival", pooled, by="arm", strata="none").summary["hr_low"] > 1.3
    assert (
        f"stratified HR {default.summary['hr']:.2f}" in run("subgroups", pooled, variables="marker").headline
    )


def test_the_studies_themselves_can_be_compared(pooled):
    assert run("survival", pooled, by="study").summary["hr"] == pytest.approx(np.exp(1.5), rel=0.2)
    assert run("pair", pooled, variables="study,response").summary["test"] == "chi-square"


def test_table_1_tests_the_response_within_studies(pooled):
    result = run("table-one", pooled, by="arm", variables="marker")
    assert column(result, "response", "p")[0] == close(
        run("pair", pooled, variables="arm,response").summary["p"]
    )
    assert "Mantel–Haenszel by study p = " in result.headline
    within, crude = (
        column(run("table-one", pooled, by="arm", variables="marker,response", test=test), "tests", "smd")
        for test in ("auto", "welch")
    )
    assert max(within) < 0.2 < 0.4 < min(crude)


def test_a_click_on_the_screen_keeps_the_strata(pooled):
    result = run("screen", pooled, variables="marker")
    [trace] = [trace for trace in result.figures["volcano"].traces if len(trace.get("customdata", ()))]
    assert follow(trace, 0, pooled).summary["p"] == close(column(result, "screen", "p")[0])


def test_stratified_tests_agree_with_r(tied, r):
    result = run("competing-risks", tied, event="cause", by="tgrade", strata="menostat")
    assert column(result, "gray", "chi_square") == close(r["stratified_gray"])
    grade, cause = (
        tied.frame[name].cast(pl.String).to_dummies(drop_first=True) for name in ("tgrade", "cause")
    )
    found = mantel_haenszel(grade.to_numpy().T[None] * 1.0, cause.to_numpy().T * 1.0, tied.codes("menostat"))
    assert found.p[0] == close(r["mantel_haenszel_p"])


def test_a_number_within_strata_is_rejected_one_time_in_twenty():
    random, study = np.random.default_rng(0), np.arange(200) % 2
    marker = random.normal(size=(1000, 1, 200)) + 2 * study
    responded = 1.0 * (random.random((1, 200)) < 0.2 + 0.5 * study)
    assert 0.035 < np.mean(mantel_haenszel(marker, responded, study).p < 0.05) < 0.065


def each_study(analysis, cohort, **options):
    return [run(analysis, cohort, where=f"study = {name}", **options) for name in ("Early", "Late")]


def test_differences_in_survival_are_cochrans_average_of_each_studys(pooled):
    options = {"by": "arm", "horizon": 0.5, "times": [0.3]}
    result, apart = run("survival", pooled, **options), each_study("survival", pooled, **options)
    weights = np.array([np.prod(column(own, "groups", "n")) for own in apart])
    weights = weights / weights.sum()
    gains, highs = (
        np.array([column(own, "comparisons", name)[0] for own in apart])
        for name in ("rmst_difference", "rmst_high")
    )
    [row] = result.tables["comparisons"].to_dicts()
    assert row["rmst_difference"] == close(weights @ gains)
    assert row["rmst_high"] == close(weights @ gains + np.linalg.norm(weights * (highs - gains)))
    assert row["rmst_low"] < 0 < row["rmst_high"]
    gaps = [np.diff(column(own, "at", "survival"))[0] for own in apart]
    assert column(result, "within_study", "difference") == close([weights @ gaps])
    assert column(run("survival", pooled, strata="none", **options), "comparisons", "rmst_high")[0] < 0


@pytest.mark.parametrize(
    ("analysis", "options", "ended"),
    [("survival", {}, -1), ("competing-risks", {"event": "cause", "censored": "nobody"}, 1)],
)
def test_without_censoring_a_difference_at_a_time_is_one_of_proportions(analysis, options, ended):
    random, late = np.random.default_rng(0), np.arange(600) % 2 == 1
    time, drug = random.exponential(2 - late), random.random(600) < 0.25 + 0.5 * late
    cause = random.integers(1, 3, 600)
    cohort = followed(
        time, arm=np.where(drug, "Drug", "Control"), study=np.where(late, "Late", "Early"), cause=cause
    )
    had = (time <= 1) & ((cause == 1) | (analysis == "survival"))
    cells = [[had[(drug == arm) & (late == study)] for study in (False, True)] for arm in (False, True)]
    n, share = (np.array([[measure(cell) for cell in arm] for arm in cells]) for measure in (len, np.mean))
    weights = n.prod(axis=0) / n.prod(axis=0).sum()
    row = run(analysis, cohort, by="arm", times=[1], **options).tables["within_study"].row(0, named=True)
    assert row["difference"] == close(ended * weights @ (share[1] - share[0]))
    error = np.sqrt(weights**2 @ (share * (1 - share) / n).sum(axis=0))
    assert row["high"] - row["difference"] == close(1.96 * error, rel=0.02)


def test_a_short_study_shortens_the_restricted_means_horizon():
    random, short = np.random.default_rng(0), np.arange(400) < 200
    time, end = random.exponential(20, 400), np.where(short, 12, 60)
    arm, study = np.resize(["Control", "Drug"], 400), np.where(short, "Short", "Long")
    result = run("survival", followed(np.minimum(time, end), time < end, arm=arm, study=study), by="arm")
    assert result.summary["rmst_horizon"] == 12
    assert result.headline.startswith("Median")


@pytest.mark.parametrize(
    ("analysis", "options"),
    [
        ("survival", {"by": "arm"}),
        ("competing-risks", {"by": "arm", "event": "cause"}),
        ("pair", {"variables": "arm,OS"}),
        ("pair", {"variables": "marker,response"}),
        ("factors", {"variables": "arm"}),
        ("table-one", {"by": "arm", "variables": "marker"}),
    ],
)
def test_the_headline_says_why_a_pooled_plot_gainsays_it(pooled, unmarked, analysis, options):
    headline = run(analysis, pooled, **options).headline
    assert "come unequally from the studies" in headline
    assert "Median" not in headline
    assert "studies" not in run(analysis, unmarked, **options).headline


def test_effect_sizes_are_those_within_studies(pooled):
    late, drug, worse = (pooled.codes(name) == 1 for name in ("study", "arm", "response"))
    marker = pooled.numbers("marker")
    centered = [own - np.where(late, own[late].mean(), own[~late].mean()) for own in (marker, worse)]
    r = np.corrcoef(centered)[0, 1]
    assert run("pair", pooled, variables="marker,response").summary["effect"] == close(r)
    assert column(run("associations", pooled, variables="marker,response"), "pairs", "effect") == close([r])
    screen = run("screen", pooled, variables="arm,marker", by="response").tables["screen"]
    towards, against = (
        sum((own & drug & side).sum() * (own & ~drug & ~side).sum() for own in (late, ~late))
        for side in (worse, ~worse)
    )
    assert screen.filter(variable="arm")["odds_ratio"][0] == close(towards / against)
    assert abs(screen.filter(variable="marker")["smd"][0]) < 0.15


def test_a_markers_auc_and_curve_compare_patients_of_one_study(pooled):
    options = {"markers": "marker", "outcome": "response"}
    result, responded = run("roc", pooled, **options), pooled.column("response") == "PR"
    pairs = [responded.filter(pooled.column("study") == name).sum() for name in ("Early", "Late")]
    areas = [own.summary["auc"] for own in each_study("roc", pooled, **options)]
    assert result.summary["auc"] == close(np.average(areas, weights=[k * (400 - k) for k in pairs]))
    curve = max(result.figures["roc"].traces, key=lambda trace: len(trace["x"]))
    assert np.trapezoid(curve["y"], curve["x"]) == pytest.approx(0.5, abs=0.04)
    assert run("roc", pooled, strata="none", **options).summary["auc"] < 0.35
