import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import cohortlens
from cohortlens import InputError, NotEstimable
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.features.treatment_effect.fitting import estimate_effects
from cohortlens.analytics.features.treatment_effect.options import ComparisonOptions
from cohortlens.data.cohort import filters
from tests.analytics.features.treatment_effect.trials import TIMED, run, simulate, trace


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
        assert "No evidence that the effect differs" in str(result.figures["waterfall"].layout["annotations"])


def test_the_seed_hardly_moves_a_borderline_test():
    frame, _ = simulate(300, 6, lambda d: 1.1 * (d["marker"] >= 50))
    p = [run("treatment-effect", frame, seed=seed).summary["heterogeneity_p"] for seed in range(3)]
    assert 0.005 < min(p) <= max(p) < min(2.5 * min(p), 0.05)


@pytest.mark.parametrize("method", ["doubly-robust", "split"])
def test_the_seed_hardly_moves_a_patients_effect(marker_cohort, method):
    first, second = (effects(run("treatment-effect", marker_cohort, method=method, seed=n)) for n in (0, 1))
    assert 0 < np.quantile(np.abs(first - second), 0.95) < 0.3


def test_each_patients_interval_holds_their_true_effect(found, marker_trial):
    frame, truth = marker_trial
    low, high = (found.tables["patients"][end].to_numpy() for end in ("low", "high"))
    known = frame["marker"].is_not_null().to_numpy()
    assert np.mean(((low < truth) & (truth < high))[known]) > 0.9
    assert np.mean(low[truth > 0] > 0) > 0.8


def test_a_patients_own_outcome_hardly_moves_their_effect():
    frame, _ = simulate(150, 3, lambda d: d["marker"] / 60)
    first, ends = pl.int_range(pl.len()) == 0, []
    for months in (0.1, 30.0):
        changed = frame.with_columns(
            months=pl.when(first).then(months).otherwise("months"),
            status=pl.when(first).then(pl.lit("dead")).otherwise("status"),
        )
        ends.append(effects(run("treatment-effect", changed)))
    moved = np.abs(ends[1] - ends[0])
    assert moved[0] < 0.5 * np.median(moved)


def test_added_patients_leave_the_others_in_their_folds():
    def folds(frame):
        options = ComparisonOptions(treatment="arm", **TIMED)
        fitted = estimate_effects(Context(cohortlens.from_frame(frame)), options)
        return dict(zip(fitted.comparison.sample.cohort.ids, fitted.fit.folds, strict=True))

    frame = simulate(600)[0]
    assert folds(frame.tail(590)).items() < folds(frame).items()


@pytest.mark.parametrize("design", ["auto", "randomized"])
def test_pooled_trials_are_compared_within_each_trial(design):
    # The drug does nothing. The trial of fitter patients gave it to three in four, the other to one in four.
    fitter, frailer = (simulate(300, seed, chance=lambda _, c=c: c)[0] for seed, c in ((1, 0.75), (2, 0.25)))
    parts = [
        fitter.with_columns(pl.col("months") * 5, study=pl.lit("A")),
        frailer.with_columns(pl.col("patient_id") + "b", study=pl.lit("B")),
    ]
    options = {"features": ["marker"], "design": design}
    result = run("treatment-effect", pl.concat(parts), **options)
    assert "stratified by" in result.headline
    assert "arms differ" not in " ".join(result.notes)
    for part, own in zip(
        parts, result.tables["patients"]["propensity"].to_numpy().reshape(2, -1), strict=True
    ):
        assert own.mean() == pytest.approx((part["arm"] == "drug").mean())
    assert result.summary["average_effect_low"] < 0 < result.summary["average_effect_high"]
    crude = run("treatment-effect", pl.concat(parts), exclude=["study"], **options)
    assert crude.summary["average_effect_low"] > 1
    new = run("patient", pl.concat(parts), values=["marker=50"], models=["cox"], **options).summary
    assert new["effect_low"] < 0 < new["effect_high"]


def test_a_missing_value_that_goes_with_arm_and_outcome_is_weighted_for():
    # Frail patients are seldom tested and seldom treated. The drug does nothing.
    random = np.random.default_rng(0)
    frail = random.random(1000) < 0.4
    frame = pl.DataFrame(
        {
            "marker": pl.Series(np.where(frail, np.nan, random.integers(0, 3, 1000) + 0.5)).fill_nan(None),
            "arm": np.where(random.random(1000) < np.where(frail, 0.2, 0.7), "drug", "control"),
            "cured": np.where(random.random(1000) < np.where(frail, 0.1, 0.7), "yes", "no"),
        }
    )
    summary = run("treatment-effect", frame, outcome="cured").summary
    assert summary["average_effect_low"] < 0 < summary["average_effect_high"]


def test_the_waterfall_draws_each_effect_in_rank_order_with_the_average_and_the_highlight(
    found, marker_trial
):
    figure = found.figures["waterfall"]
    bars = sorted(
        (x, y, click)
        for t in figure.traces[:-1]
        for x, y, (click,) in zip(t["x"], t["y"], t["customdata"], strict=True)
    )
    assert [y for _, y, _ in bars] == sorted(effects(found), reverse=True)
    assert all(y == effects(found)[int(click[1:]) - 1] for _, y, click in bars)
    table, outline = found.tables["patients"].sort("effect", descending=True), trace(figure, "95% CI")["y"]
    assert sorted(outline) == sorted([*table["low"], *table["high"]])
    assert (outline[0], outline[-1]) == (table["high"][0], table["low"][0])
    assert all("95% CI" in words for t in figure.traces[:-1] for words in t["hovertext"])
    assert "95% CI" in figure.layout["annotations"][1]["text"]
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
    assert len(result.figures["waterfall"].traces[0]["y"]) == (frame["age"] <= oldest_treated).sum()
    assert np.isnan(effects(result)).tolist() == (frame["age"] > oldest_treated).to_list()
    oldest = run("patient", frame, patient=frame["patient_id"][frame["age"].arg_max()], models=["cox"])
    assert "effect" not in oldest.summary
    assert "This patient" not in str(oldest.figures["waterfall"].layout)


def test_a_copy_of_the_arm_is_left_out_and_changes_nothing():
    frame, _ = simulate(150)
    doubled = run("treatment-effect", frame.with_columns(dose_mg=(pl.col("arm") == "drug") * 200))
    assert np.array_equal(effects(doubled), effects(run("treatment-effect", frame)))
    assert "duplicate the treatment" in " ".join(doubled.notes)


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


def test_a_small_subgroup_of_oak_is_as_precise_as_its_curves(oak_workbook):
    # The Kaplan–Meier curves give −1.7 months (95% CI −4.2 to 0.8).
    oak = cohortlens.load(oak_workbook, sheets=["OAK_Clinical_Data"])
    options = {"endpoint": "OS", "control": "Docetaxel", "where": "EGFRMUT = POSITIVE"}
    for seed in range(2):
        summary = cohortlens.run("treatment-effect", oak, seed=seed, **options).summary
        assert summary["average_effect"] == pytest.approx(-1.7, abs=0.5)
        assert summary["average_effect_high"] - summary["average_effect_low"] < 1.1 * 5.0
