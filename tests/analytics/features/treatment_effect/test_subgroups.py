import itertools

import numpy as np
import pytest

import cohortlens
from cohortlens.analytics.methods.effects import subgroup_effects
from cohortlens.analytics.methods.survival.risk_sets import risk_sets
from tests.analytics.features.survival.cohorts import (
    close,
    column,
    drawn_text,
    followed,
    run,
    simulate,
    traces,
)

TRIAL = cohortlens.load("simulated-nsclc")


def opened(trace, index):
    """What a click on this point shows."""
    link, data = trace["meta"]["link"], trace["customdata"][index]
    options = link["options"] | ({"picked": data[1]} if "picked" in link["options"] else {})
    where = [*link["where"][:-1], *np.atleast_1d(data[0]).tolist()]
    return link["analysis"], {"where": where, **options}


def test_each_row_is_the_survival_analysis_that_a_click_on_it_opens():
    result = run(
        "subgroups", TRIAL, variables="smoking,STK11,age", cut="age=70", strata="ecog", endpoint="PFS"
    )
    [points] = traces(result.figures["forest"], "estimates")
    assert points["x"] == column(result, "subgroups", "hr")
    for index, row in enumerate(result.tables["subgroups"].to_dicts()[1:], 1):
        analysis, options = opened(points, index)
        curves = run(analysis, TRIAL, **options)
        assert row["hr"] == close(curves.summary["hr"])
        for name in ("n", "events", "median"):
            assert [row[f"{name}_control"], row[f"{name}_treated"]] == column(curves, "groups", name)
        assert f"{row['events_treated']}/{row['n_treated']}" in drawn_text(result.figures["forest"])


def test_interaction_tests_and_the_effect_along_a_marker_agree_with_r(tied, r):
    result = run("subgroups", tied, treatment="horTh", variables="tgrade", marker="age")
    assert result.summary["interaction_p"]["tgrade"] == close(r["grade_interaction_p"])
    assert result.summary["marker_interaction_p"] == close(r["along_age"]["p"])
    log_hr, se = np.array(r["along_age"]["log_hr"]), np.array(r["along_age"]["se"])
    [line], [band] = (traces(result.figures["along_marker"], name) for name in ("effect", "band"))
    assert [line["y"][0], line["y"][-1]] == close(np.exp(log_hr))
    assert [band["y"][0], band["y"][-1]] == close(np.exp(log_hr[0] + np.array([1, -1]) * 1.959964 * se[0]))


def test_the_planted_interaction_is_found_and_its_dots_lie_outside_the_band():
    result = run("subgroups", TRIAL, variables="sex,smoking,pdl1", cut="pdl1=50")
    assert "The effect differs by PD-L1 score" in result.headline
    assert "PD-L1" in column(result, "scan", "subgroup")[0]
    outer = traces(result.figures["scan"], "band")[0]
    x, (high, low) = outer["x"][:80], np.log(np.reshape(outer["y"], (2, -1)))
    for name, beyond in (("Beyond chance", True), ("Two factors", False)):
        [dots] = traces(result.figures["scan"], name)
        y = np.log(dots["y"])
        outside = (y > np.interp(dots["x"], x, high)) | (y < np.interp(dots["x"], x, low[::-1]))
        assert (outside == beyond).all()


def test_a_dot_opens_its_subgroup_and_says_that_it_was_picked():
    [dots] = traces(run("subgroups", TRIAL, variables="sex,smoking").figures["scan"], "Two factors")
    analysis, options = opened(dots, 0)
    curves = run(analysis, TRIAL, **options)
    assert curves.summary["hr"] == close(dots["y"][0], 1e-4)
    assert "Picked from 11 subgroups" in curves.headline


def test_the_scan_rejects_about_one_time_in_twenty_when_factors_are_only_prognostic():
    random, p = np.random.default_rng(10), []
    pairs = [(a, b) for a, b in itertools.combinations_with_replacement(range(8), 2) if b != a + 4]
    for _ in range(200):
        flags, treated = random.random((4, 400)) < 0.4, np.arange(400) % 2 == 0
        time, event = simulate(random, 0.6 * flags[0] - 0.6 * flags[1] - 0.3 * treated)
        levels = np.vstack([flags, ~flags])
        scan = subgroup_effects.scan(
            risk_sets(time, event), treated, event, levels, pairs, random, lambda _: None
        )
        p.append(scan.corrected_p.min())
    assert 0.015 <= np.mean(np.less_equal(p, 0.05)) <= 0.09


def test_a_level_in_one_arm_only_or_a_constant_variable_leaves_the_rest():
    random = np.random.default_rng(11)
    arm, site = np.tile(["control", "drug"], 100), random.choice(["north", "south"], 200)
    site[[0, 2, 4]] = "west"
    cohort = followed(*simulate(random, np.zeros(200)), arm=arm, site=site, country=["here"] * 200)
    result = run("subgroups", cohort, variables="site,country")
    assert [hr is None for hr in column(result, "subgroups", "hr")] == [False, False, False, True]
    without = run("subgroups", cohort, variables="site", where="site != west")
    assert result.summary["interaction_p"] == close(without.summary["interaction_p"])
    assert any("country is not shown" in note for note in result.notes)


def test_with_three_arms_two_are_chosen_and_the_third_is_counted(gbsg2):
    with pytest.raises(cohortlens.InputError, match="Choose the treated arm"):
        run("subgroups", gbsg2, treatment="tgrade", variables="menostat")
    result = run("subgroups", gbsg2, treatment="tgrade", control="III", treated="II", variables="menostat")
    assert result.left_out == {"in another arm": 81}
    analysis, options = opened(traces(result.figures["forest"], "estimates")[0], 1)
    assert run(analysis, gbsg2, **options).summary["hr"] == close(column(result, "subgroups", "hr")[1])


def test_subgroups_by_response_need_a_landmark():
    with pytest.raises(cohortlens.NotEstimable, match="landmark"):
        run("subgroups", TRIAL, variables="response")
