"""No step of a fit may learn from the patients who judge it."""

import numpy as np
import polars as pl
import pytest

import cohortlens
from cohortlens.analytics.core import engine
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.core.result import Request
from cohortlens.analytics.features.prediction import training
from cohortlens.analytics.inputs.model_options import TrainingOptions


@pytest.fixture(scope="module")
def noise():
    random = np.random.default_rng(5)
    outcomes = {"y": np.arange(200) % 2, "os_months": random.exponential(20, 200), "os_status": "Dead"}
    table = pl.DataFrame(random.normal(size=(200, 1000))).hstack(pl.DataFrame(outcomes))
    return cohortlens.from_frame(table)


@pytest.mark.parametrize("steps", ["univariate", "univariate,multivariable", "lasso", "shap"])
@pytest.mark.parametrize("outcome", [{"outcome": "y"}, {"horizon": 12}])
def test_a_thousand_noise_features_stay_at_chance_under_every_selection(noise, predict, steps, outcome):
    result = predict(noise, select=steps, models="ridge", **outcome)
    assert 0.3 < result.summary["auc"] < 0.6
    assert "no better than chance" in result.headline
    assert result.summary["training_auc"] > 0.6 or not result.summary["features"]


def test_near_chance_the_verdict_is_that_of_the_interval_which_noise_seldom_clears(simulate, predict):
    cleared = []
    for seed in range(40):
        result = predict(simulate(120, seed, effect=0.7 * (seed % 2)), outcome="response", models="logistic")
        cleared.append(result.summary["auc_low"] > 0.5)
        assert cleared[-1] == result.summary["beats_chance"] == ("than chance" not in result.headline)
        assert (
            result.tables["scores"].filter(scored="cross-validated")["auc_low"][0]
            == result.summary["auc_low"]
        )
    assert sum(cleared[::2]) <= 1 <= sum(cleared[1::2])


def test_nothing_about_a_validation_cohort_changes_the_model_its_threshold_or_the_choice(simulate, predict):
    home = simulate(150).with_columns(trial=pl.lit("A"))
    same = simulate(100, seed=1, prefix="Q").with_columns(trial=pl.lit("B"))
    reversed_cohort = simulate(100, seed=2, effect=-1.5, prefix="Q").with_columns(
        trial=pl.lit("B"), noise=pl.col("noise") + 2
    )
    options = {
        "split_by": "trial",
        "train": "A",
        "models": "lasso,cart",
        "select": "univariate",
        "outcome": "response",
    }
    holds, reverses = (predict(pl.concat([home, other]), **options) for other in (same, reversed_cohort))
    for key in ("model", "threshold", "features", "training_auc", "internal_auc"):
        assert holds.summary[key] == reverses.summary[key]
    assert holds.tables["coefficients"].equals(reverses.tables["coefficients"])
    assert reverses.summary["auc"] < 0.3 < 0.7 < holds.summary["auc"]
    assert "in B no better than chance: external AUC" in reverses.headline


def test_a_held_out_patients_values_do_not_reach_the_fit_that_scores_them(simulate):
    table = simulate(120).with_columns(pl.when(pl.col("noise") > 1).then(None).otherwise("age").alias("age"))
    options = TrainingOptions(models=("ridge", "cox"), folds=3)
    context = Context(cohortlens.from_frame(table))
    fold = training.train(context, options).folds[0]
    held_out = pl.int_range(120).is_in(context.cohort.positions[fold.test].tolist())
    changed = table.with_columns(pl.when(held_out).then(pl.col("age") + 30).otherwise("age").alias("age"))
    refitted = training.train(Context(cohortlens.from_frame(changed)), options)
    values = refitted.problem.values
    assert refitted.folds[0].pipeline().predict(values).tolist() == fold.pipeline().predict(values).tolist()
    assert sorted(np.concatenate([one.test for one in refitted.folds])) == list(range(120))


@pytest.mark.parametrize(
    ("outcome", "leak"),
    [
        (None, pl.col("os_months") * 30.4),
        (None, pl.when(pl.col("os_status") == "Dead").then(pl.col("age"))),
        (None, pl.col("os_status").replace({"Dead": "u", "Alive": "v"})),
        ("response", (pl.col("response") == "yes") * 10 + pl.col("noise")),
        ("response_depth", pl.col("response_depth").exp()),
    ],
)
def test_a_feature_that_gives_the_outcome_away_is_left_out_and_named(simulate, predict, outcome, leak):
    result = predict(simulate().with_columns(q7=leak), outcome=outcome, features="q7,signal")
    assert (result.summary["leaks"], result.summary["features"]) == (["q7"], ["signal"])
    assert any("q7 was left out" in note for note in result.notes)


@pytest.mark.parametrize("landmark", [None, 3])
def test_the_time_and_status_of_an_earlier_event_are_left_out_under_any_name(simulate, predict, landmark):
    earlier = pl.Series(np.random.default_rng(1).exponential(15, 300))
    table = simulate().with_columns(
        q7=pl.min_horizontal("os_months", earlier), q8=(pl.col("os_months") > earlier).cast(int)
    )
    found, named = (
        predict(table, landmark=landmark, **features) for features in ({}, {"features": "age,q7,q8"})
    )
    assert sorted(named.summary["leaks"]) == ["q7", "q8"]
    assert any("q8 counts as measured after baseline" in note for note in found.notes)
    assert found.summary["c_index"] == predict(simulate(), landmark=landmark).summary["c_index"]


def test_the_time_of_a_later_event_is_left_out_but_a_strong_marker_on_that_scale_stays(simulate, predict):
    table = simulate().with_columns(
        q7=pl.col("os_months") + np.random.default_rng(1).exponential(20, 300),
        marker=5 * (-pl.col("signal")).exp(),
    )
    assert predict(table).summary["leaks"] == ["q7"]


@pytest.mark.parametrize("analysis", ["predict", "explain", "patient"])
def test_every_page_calls_lucky_noise_chance(analysis):
    random = np.random.default_rng(5)
    table = pl.DataFrame({"a": random.normal(size=100), "b": random.normal(size=100)})
    cohort = cohortlens.from_frame(
        table.with_columns(os_months=random.exponential(20, 100), os_status=pl.lit("Dead"))
    )
    found = cohortlens.run("predict", cohort, models="cox").summary
    unwidened = (found["c_index"] - found["c_index_low"]) / 2**0.5
    assert found["c_index_low"] < 0.5 < found["c_index"] - unwidened
    assert "no better than chance" in cohortlens.run(analysis, cohort, models="cox").headline


def test_outcomes_under_everyday_names_are_no_default_features(simulate, predict):
    later = ("relapsed", "recur", "TTP", "rtime", "days_to_event", "length_of_stay", "COMP24FL")
    earlier = ("protime", "TTF1", "time_since_diagnosis")
    table = simulate().with_columns(
        pl.col("noise").shuffle(seed).alias(name) for seed, name in enumerate((*later, *earlier))
    )
    found = predict(table, outcome="response", models="ridge").summary["features"]
    assert found == sorted(["age", "site", "noise", "signal", *earlier])


def test_default_features_hold_no_identifier_endpoint_or_later_measurement(simulate, predict):
    assert predict(simulate()).summary["features"] == ["age", "noise", "signal", "site"]


def test_a_number_that_classes_were_cut_from_is_kept_from_every_class(simulate, predict):
    bands = pl.col("noise").round().clip(-1, 1).replace_strict({-1: "a", 0: "b", 1: "c"})
    result = predict(simulate().with_columns(band=bands), outcome="band", models="cart")
    assert result.summary["leaks"] == ["noise"]
    assert max(result.summary["auc_by_class"].values()) < 0.62


def test_the_headline_says_when_the_clinical_baseline_does_as_well(simulate, predict):
    assert "better than the clinical baseline" in predict(simulate()).headline
    assert "no better than the clinical baseline" in predict(simulate(), baseline="signal").headline


def test_patients_censored_before_the_horizon_are_weighted_and_not_counted_as_events(simulate, predict):
    table, dropout = simulate(800), pl.Series(np.random.default_rng(1).uniform(0, 30, 800))
    censored = table.with_columns(
        os_status=pl.when(pl.col("os_months") > dropout).then(pl.lit("Alive")).otherwise("os_status"),
        os_months=pl.min_horizontal("os_months", dropout),
    )
    signal = np.random.default_rng(0).normal(size=100_000)
    true_risk = np.mean(1 - np.exp(-18 / 20 * np.exp(1.5 * signal)))
    assert (censored["os_months"] < 18).mean() > true_risk + 0.2
    predicted = predict(censored, horizon=18, models="logistic").tables["predictions"]["predicted"]
    assert predicted.mean() == pytest.approx(true_risk, abs=0.05)


def test_a_validation_cohort_followed_for_longer_still_has_its_auc_over_time(simulate, predict):
    short = simulate(200).with_columns(
        os_status=pl.when(pl.col("os_months") > 12).then(pl.lit("Alive")).otherwise("os_status"),
        os_months=pl.col("os_months").clip(0, 12),
        trial=pl.lit("A"),
    )
    longer = simulate(150, seed=1, prefix="Q").with_columns(trial=pl.lit("B"))
    areas = (
        predict(pl.concat([short, longer]), split_by="trial")
        .tables["over_time"]
        .filter(model="LASSO-Cox")["auc"]
    )
    assert len(areas) == 12
    assert areas.is_between(0.7, 1).all()


def test_patients_in_both_cohorts_are_counted_and_validate_nothing(simulate, predict, tmp_path):
    simulate(100).write_csv(tmp_path / "first.csv")
    pl.concat([simulate(100).head(20), simulate(80, seed=1, prefix="Q")]).write_csv(tmp_path / "second.csv")
    result = predict(cohortlens.load(tmp_path / "first.csv", tmp_path / "second.csv"), split_by="study")
    assert result.tables["scores"].filter(scored="external")["n"][0] == 80
    assert any(note.startswith("20 patients are in two cohorts") for note in result.notes)


def test_a_tiny_validation_cohort_is_not_scored(simulate, predict):
    result = predict(simulate().with_columns(trial=pl.Series(["A"] * 296 + ["B"] * 4)), split_by="trial")
    assert result.summary["scored"] == "cross-validated"
    assert "Too few patients have each outcome to score the model in B." in result.notes


@pytest.mark.parametrize(
    ("options", "judged"), [({"validation": "hold-out"}, 90), ({"validation": "repeated", "repeats": 2}, 300)]
)
def test_other_validations_find_the_true_r_squared(simulate, predict, options, judged):
    result = predict(simulate(), outcome="response_depth", **options)
    assert result.tables["predictions"].height == judged
    assert result.summary["r2_low"] < 1.5**2 / (1.5**2 + 1) < result.summary["r2_high"]


def test_a_new_threshold_refits_nothing_and_a_fit_reports_progress(gbsg2, empty_home):
    def fits(**options):
        heard = []
        request = Request(analysis="predict", options={"models": "cox", "folds": 3, **options})
        result = engine.run(gbsg2, request, progress=lambda fraction, *_: heard.append(fraction))
        return len(heard), result.tables["confusion"]["true_positive"][0]

    (first, _), (second, many), (third, few) = fits(), fits(threshold=0.3), fits(threshold=0.7, risk_groups=3)
    assert first >= 4
    assert second == third == 0
    assert many > few


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"models": "cart"}, "no model named 'cart' for this kind of outcome"),
        ({"horizon": 500}, "Nobody was followed to 500 months"),
        ({"outcome": "response", "horizon": 6}, "A horizon applies only to"),
        ({"train": "north"}, "--split-by"),
        ({"where": "signal > 2"}, "at least 20 patients"),
        ({"features": "os_status"}, "No feature is left"),
    ],
)
def test_what_cannot_be_trained_gets_a_plain_reason(simulate, predict, options, reason):
    with pytest.raises(cohortlens.CohortLensError, match=reason):
        predict(simulate(), **options)


def test_telling_pooled_studies_apart_is_no_gain_over_the_baseline(simulate, predict):
    early, late = (simulate(300, seed, effect=0, prefix=name) for seed, name in enumerate("AB"))
    pooled = pl.concat(
        [
            early.with_columns(pl.col("os_months") / 5, pl.col("noise") + 6, study=pl.lit("A")),
            late.with_columns(study=pl.lit("B")),
        ]
    )
    summary = predict(pooled, features="noise").summary
    assert summary["c_index"] > 0.6
    assert not summary["beats_baseline"]


def test_an_option_of_another_validation_is_said_to_be_unused(gbsg2, predict):
    def unused(**options):
        return [note for note in predict(gbsg2, models="cox", **options).notes if "was not used" in note]

    assert unused(repeats=2) == ["--repeats was not used, since it applies only to --validation repeated."]
    assert not unused(repeats=2, validation="repeated")


@pytest.mark.parametrize(("patients", "folds"), [(3000, 10), (4400, 5)])
def test_a_cohort_with_many_events_gets_fewer_folds(simulate, predict, patients, folds):
    result = predict(simulate(patients), outcome="response", features="signal", models="logistic", folds=None)
    assert f" {folds}-fold" in result.methods
