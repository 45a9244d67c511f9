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
    found = mantel_haenszel(grade.to_numpy() * 1.0, cause.to_numpy() * 1.0, tied.codes("menostat"))
    assert found.p == close(r["mantel_haenszel_p"])


def test_a_number_within_strata_is_rejected_one_time_in_twenty():
    random, study = np.random.default_rng(0), np.arange(200) % 2
    marker = random.normal(size=(1000, 200, 1)) + 2 * study[:, None]
    responded = 1.0 * (random.random((200, 1)) < 0.2 + 0.5 * study[:, None])
    assert 0.035 < np.mean([mantel_haenszel(own, responded, study).p < 0.05 for own in marker]) < 0.065
