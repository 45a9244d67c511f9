import numpy as np
import pytest

import cohortlens
from cohortlens.analytics.methods.survival import maxstat
from tests.analytics.features.survival.cohorts import close, column, followed, run, simulate, traces

QUICK = {"marker": "marker", "permutations": 199, "resamples": 40}


def marked(seed, effect, size=300):
    random = np.random.default_rng(seed)
    marker = random.uniform(0, 10, size).round(2)
    return followed(*simulate(random, effect * (marker > 7)), marker=marker)


def test_the_best_cut_with_ties_agrees_with_maxstat(tied, r):
    summary = run("cutpoint", tied, **QUICK | {"marker": "progrec", "smallest_group": 0.2}).summary
    fields = ("highest_below", "statistic", "lausen_schumacher_p", "cuts_tried")
    assert [summary[field] for field in fields] == close([*r["best_cut"].values()])


def test_a_planted_threshold_and_its_hazard_ratio_are_found():
    summary = run("cutpoint", marked(0, -1.0, 1500), **QUICK).summary
    assert 6.5 < summary["cut_low"] <= 7 <= summary["cut_high"] + 0.05 < 7.5
    assert summary["corrected_p"] == 1 / 200
    assert np.log(summary["held_out_hr"]) == pytest.approx(-1, abs=0.2)


def test_the_corrected_p_rejects_noise_one_time_in_twenty_where_the_plain_one_does_not():
    random, corrected, plain = np.random.default_rng(9), [], []
    for _ in range(500):
        time, event = simulate(random, np.zeros(100))
        found = maxstat.search(np.arange(100.0), time.argsort().argsort(), event, 0.1)
        corrected.append(found.statistic > found.permuted_maxima(99, random))
        plain.append(found.statistic > 1.96)
    assert 0.03 < np.mean(np.sum(corrected, axis=1) >= 95) < 0.075
    assert np.mean(plain) > 0.3


def test_on_noise_the_held_out_ratio_is_near_one_and_the_apparent_one_is_not():
    results = [run("cutpoint", marked(seed, 0, 200), **QUICK) for seed in range(20)]
    apparent, held_out = (
        np.log([r.summary[name] for r in results]) for name in ("apparent_hr", "held_out_hr")
    )
    assert np.mean(np.abs(apparent)) > 0.3
    assert abs(np.mean(np.sign(apparent) * held_out)) < 0.1
    assert sum(result.headline.startswith("No cut") for result in results) >= 17


def test_the_figures_draw_the_search_and_the_groups_that_the_cut_makes():
    cohort = marked(1, 1.0)
    result = run("cutpoint", cohort, **QUICK)
    search, cut = result.figures["search"], result.summary["cut"]
    [line], [peak], [bars] = (traces(search, name) for name in ("statistic", "best cut", "resamples"))
    assert (line["x"], line["y"]) == (column(result, "cuts", "cut"), column(result, "cuts", "statistic"))
    assert (peak["x"], peak["y"]) == ([cut], [max(line["y"])])
    assert 2.5 < traces(search, "threshold")[0]["y"][0] < 3.4
    assert sum(bars["y"]) == close(100)
    [high] = traces(result.figures["curves"], f"marker ≥ {cut:g}")
    assert run("survival", cohort, where=high["meta"]["link"]["where"]).n == column(result, "groups", "n")[1]


LIMITS = [0, np.nextafter(1, 0), 1, 5, 40, 89, np.nextafter(89, 90)]


@pytest.mark.parametrize(
    ("values", "step", "written"),
    [
        (np.arange(12.0), 7, "7"),
        (1 + np.arange(12) / 3e7, 1 + 7 / 3e7, "1.00000023"),
        (np.arange(12) / 3, 7 / 3, "2.33333"),
        # "<1" and ">89" stay on their side of a cut at the limit, and are never cuts themselves.
        (LIMITS, 1, "1"),
        (LIMITS, LIMITS[1], "1"),
        (LIMITS, LIMITS[-1], "89"),
    ],
)
def test_the_best_cut_as_written_makes_the_same_groups_in_the_curves(values, step, written):
    marker = np.tile(values, 60)
    cohort = followed(*simulate(np.random.default_rng(0), 2.0 * (marker >= step)), marker=marker)
    best = run("cutpoint", cohort, **QUICK)
    assert f"at ≥ {written} (" in best.headline
    curves = run("survival", cohort, by="marker", cut=written)
    assert best.tables["groups"].equals(curves.tables["groups"].select(best.tables["groups"].columns))
    assert column(best, "groups", "n")[1] == (marker >= float(written)).sum()


def test_a_marker_that_ranks_the_deaths_perfectly_has_no_hazard_ratio():
    time = np.arange(1.0, 161)
    summary = run("cutpoint", followed(time, marker=-time), **QUICK).summary
    assert np.isnan([summary["held_out_hr"], summary["apparent_hr"]]).all()
    assert summary["corrected_p"] == 1 / 200


def test_a_marker_that_nearly_all_patients_share_cannot_be_cut():
    cohort = followed(np.arange(1, 101), marker=[0.5] * 97 + [1.5, 2.5, 3.5])
    with pytest.raises(cohortlens.NotEstimable, match="Lower the smallest group"):
        run("cutpoint", cohort, **QUICK)
