import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import cohortlens
from cohortlens import InputError, NotEstimable
from cohortlens.data.cohort import filters
from tests.effects.conftest import run, simulate, trace


@pytest.fixture(scope="module")
def found(marker_cohort):
    return run("treatment-effect", marker_cohort, color_by="marker", highlight="@5")


def effects(result):
    return result.tables["patients"]["effect"].to_numpy()


def test_a_planted_modifier_is_found_and_each_patients_effect_is_near_the_truth(found, marker_trial):
    frame, truth = marker_trial
    known = frame["marker"].is_not_null().to_numpy()
    assert found.tables["patients"]["patient"].to_list() == frame["patient_id"].to_list()
    assert np.sqrt(np.mean((effects(found) - truth)[known] ** 2)) < 0.6 * truth.std()
    assert found.summary["average_effect_low"] < truth.mean() < found.summary["average_effect_high"]
    assert found.summary["heterogeneity_p"] < 0.001
    assert found.headline.endswith("most of all by marker.")
    assert found.tables["modifiers"]["split"][0] == "marker ≥ 50"


def test_the_waterfall_has_a_slope_when_nobody_differs_so_it_carries_the_test():
    frame, _ = simulate(500, 2)
    shrunken, split = (run("treatment-effect", frame, method=method) for method in ("doubly-robust", "split"))
    assert effects(split).std() > 3 * effects(shrunken).std() > 0
    for result in (shrunken, split):
        assert "no evidence" in result.headline
        assert "No evidence that patients differ" in str(result.figures["waterfall"].layout["annotations"])


def test_the_seed_hardly_moves_a_borderline_test():
    frame, _ = simulate(300, 6, lambda d: 1.1 * (d["marker"] >= 50))
    p = [run("treatment-effect", frame, seed=seed).summary["heterogeneity_p"] for seed in range(3)]
    assert 0.005 < min(p) <= max(p) < min(2.5 * min(p), 0.05)


def test_a_patients_own_outcome_does_not_move_their_effect():
    frame, _ = simulate(150, 3, lambda d: d["marker"] / 60)
    first = pl.int_range(pl.len()) == 0
    changed = frame.with_columns(
        months=pl.when(first).then(0.1).otherwise("months"),
        status=pl.when(first).then(pl.lit("dead")).otherwise("status"),
    )
    before, after = (effects(run("treatment-effect", one)) for one in (frame, changed))
    assert after[0] == before[0]
    assert (after != before).mean() > 0.8


def test_the_waterfall_draws_each_effect_in_rank_order_with_the_average_and_the_highlight(
    found, marker_trial
):
    figure = found.figures["waterfall"]
    bars = sorted(
        (x, y, click)
        for t in figure.traces
        for x, y, (click,) in zip(t["x"], t["y"], t["customdata"], strict=True)
    )
    assert [y for _, y, _ in bars] == sorted(effects(found), reverse=True)
    assert all(y == effects(found)[int(click[1:]) - 1] for _, y, click in bars)
    assert len(trace(figure, "missing")["x"]) == marker_trial[0]["marker"].null_count()
    band, average, _, highlight = figure.layout["shapes"]
    assert (band["y0"], average["y0"]) == (
        found.summary["average_effect_low"],
        found.summary["average_effect"],
    )
    assert highlight["y1"] == effects(found)[4]


def test_every_figure_names_its_scale(found):
    assert all("Restricted mean" in str(figure.layout) for figure in found.figures.values())


def test_a_click_on_a_leaf_opens_exactly_its_patients_those_with_missing_values_included(
    found, marker_cohort
):
    nodes, leaves = trace(found.figures["tree"], "nodes"), found.tables["leaves"]
    opened = [filters.apply(marker_cohort, rules).positions for (rules,) in nodes["customdata"]]
    drawn = {len(rows): effects(found)[rows].mean() for rows in opened}
    assert leaves["n"].sum() == len(marker_cohort)
    assert [drawn[n] for n in leaves["n"]] == pytest.approx(leaves["predicted"].to_list())
    between = np.cov(leaves["predicted"], fweights=leaves["n"], ddof=0)
    assert found.summary["tree_fidelity"] == pytest.approx(between / effects(found).var())
    assert found.summary["tree_fidelity"] > 0.8


def test_each_upset_row_opens_the_patients_that_it_counts(found, marker_cohort):
    figure = found.figures["upset"]
    points, table = trace(figure, "estimates"), found.tables["combinations"].drop_nans("effect")
    assert points["x"] == table["effect"].to_list()
    for (rules,), control, treated in zip(
        points["customdata"], *(trace(figure, arm)["x"] for arm in ("control", "drug")), strict=True
    ):
        assert np.bincount(filters.apply(marker_cohort, rules).codes("arm")).tolist() == [control, treated]


def test_a_click_opens_curves_that_keep_the_chosen_control_arm():
    result = run("treatment-effect", simulate(150)[0], control="drug")
    assert trace(result.figures["tree"], "nodes")["meta"]["link"]["options"]["reference"] == "drug"


def test_regrowing_takes_back_the_benefit_that_a_tree_found_in_noise():
    result = run("treatment-effect", simulate(600, 4)[0], method="split")
    shown_high, held_high, shown_low, held_low = result.tables["regrown"]["effect"]
    assert shown_high - shown_low > held_high - held_low


def test_confounding_is_weighted_away_and_shown():
    frame, _ = simulate(1500, 5, chance=lambda d: expit((62 - d["age"]) / 9))
    result = run("treatment-effect", frame)
    crude = cohortlens.run(
        "survival", cohortlens.from_frame(frame), time="months", event="status", by=["arm"]
    )
    assert "p < 0.0001" in crude.headline
    assert result.summary["average_effect_low"] < 0 < result.summary["average_effect_high"]
    age = result.tables["balance"].row(0, named=True)
    assert (age["variable"], abs(age["smd_before"]) > 0.8, abs(age["smd_after"]) < 0.15) == (
        "Age",
        True,
        True,
    )
    assert sum(trace(result.figures["overlap"], "drug")["y"]) == (frame["arm"] == "drug").sum()
    assert "arms differ at baseline" in " ".join(result.notes)


def test_arms_that_do_not_overlap_are_refused_with_the_variable_that_parts_them():
    with pytest.raises(NotEstimable, match=r"do not overlap.*because of Age\."):
        run("treatment-effect", simulate(chance=lambda d: d["age"] < 62)[0])


def test_patients_who_are_never_treated_stay_out_of_the_average():
    frame, _ = simulate(400, 2, chance=lambda d: 0.5 * (d["age"] < 72))
    result = run("treatment-effect", frame)
    oldest_treated = frame.filter(arm="drug")["age"].max()
    assert (
        result.tables["patients"]["has_counterparts"].to_list() == (frame["age"] <= oldest_treated).to_list()
    )
    assert sum(result.tables["combinations"].row(0)[1:3]) == (frame["age"] <= oldest_treated).sum()


def test_a_copy_of_the_arm_is_left_out_and_changes_nothing():
    frame, _ = simulate(150)
    doubled = run("treatment-effect", frame.with_columns(dose_mg=(pl.col("arm") == "drug") * 200))
    assert np.array_equal(effects(doubled), effects(run("treatment-effect", frame)))
    assert "restating the treatment" in " ".join(doubled.notes)


def test_a_yes_or_no_outcome_gives_a_risk_difference_and_swapping_the_arms_turns_it_round():
    frame = simulate(600, 6)[0].drop("months", "status")
    truth = 0.5 * (frame["site"] == "west").to_numpy()
    cured = np.random.default_rng(0).random(600) < 0.2 + truth * (frame["arm"] == "drug").to_numpy()
    frame = frame.with_columns(cured=np.where(cured, "yes", "no"))
    result, swapped = (
        run("treatment-effect", frame, outcome="cured", control=arm) for arm in ("control", "drug")
    )
    assert np.abs(effects(result) - truth).mean() < 0.08
    assert effects(swapped) == pytest.approx(-effects(result), abs=0.08)
    assert max(result.figures["waterfall"].traces[0]["y"]) == pytest.approx(100 * effects(result).max())


def test_the_split_model_gives_mortality_averted_on_request(marker_cohort, marker_trial):
    result = run("treatment-effect", marker_cohort, method="split", scale="mortality")
    assert np.corrcoef(effects(result), marker_trial[1])[0, 1] > 0.5
    assert "mortality" in result.figures["waterfall"].layout["yaxis"]["title"]["text"]


def test_with_three_arms_two_are_picked():
    frame = simulate(240)[0].with_columns(arm="site").drop("site")
    with pytest.raises(InputError, match="--treated"):
        run("treatment-effect", frame, control="north")
    result = run("treatment-effect", frame, control="north", treated="west")
    assert result.left_out == {"in another arm": (frame["arm"] == "south").sum()}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 500}, "Nobody was followed"),
        ({"horizon": 0.01}, "events by the horizon"),
        ({"scale": "mortality"}, "split model's scale"),
        ({"features": ["response"]}, "baseline variables only"),
        ({"outcome": "age"}, "is a number"),
        ({"where": "age > 84"}, "at least 20 patients in each arm"),
    ],
)
def test_what_cannot_be_estimated_says_why(options, message):
    with pytest.raises(cohortlens.CohortLensError, match=message):
        cohortlens.run("treatment-effect", cohortlens.load("simulated-nsclc"), **options)


def test_oak_gains_what_grf_finds(oak_workbook):
    # causal_survival_forest(X, OS, W, 1 - OS.CNSR, horizon = 18) gives 1.40 months, with an error of 0.41.
    oak = cohortlens.load(oak_workbook, sheets=["OAK_Clinical_Data"])
    summary = cohortlens.run("treatment-effect", oak, endpoint="OS", control="Docetaxel", horizon=18).summary
    assert summary["average_effect"] == pytest.approx(1.40, abs=0.15)
    assert summary["average_effect_se"] == pytest.approx(0.41, abs=0.04)
