from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mean_absolute_error, r2_score

import cohortlens
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.features.drug_response.options import ModelOptions
from cohortlens.analytics.features.drug_response.validation import PreparedScreen, validate
from cohortlens.analytics.methods.regression import two_way
from tests.analytics.features.drug_response.screens import QUICK, frames, load

QUESTIONS = ("line", "pair", "drug")


def study_of(cohort):
    return PreparedScreen.of(Context(cohort), ModelOptions())


@pytest.fixture(scope="module")
def result():
    return cohortlens.run("drug-response", cohortlens.load("simulated-screen"), **QUICK)


def test_row_and_column_effects_agree_with_r():
    # predict(lm(y ~ factor(row) + factor(column)), data.frame(row = 1, column = 1))
    y, row, column = np.array([[1, 2, 4, 2, 5, 7, 3, 6], [0, 0, 0, 1, 1, 2, 2, 2], [0, 1, 2, 0, 2, 2, 0, 1]])
    by_row, by_column = two_way.effects(y - y.mean(), row, column, (3, 3))
    assert y.mean() + by_row[1] + by_column[1] == pytest.approx(3.75, abs=1e-3)


def test_completion_recovers_the_hidden_cells_of_a_low_rank_table():
    rng = np.random.default_rng(0)
    truth, known = rng.normal(size=(60, 2)) @ rng.normal(size=(2, 50)), rng.random((60, 50)) < 0.7
    noisy = truth + rng.normal(0, 0.2, truth.shape)
    fit = two_way.soft_impute(noisy[known], *np.nonzero(known), truth.shape, (0.5, 0.2))[-1]
    assert r2_score(truth[~known], fit.at(*np.nonzero(~known))) > 0.95


def test_shuffled_p_values_find_a_planted_feature_and_are_uniform_for_the_rest():
    rng = np.random.default_rng(0)
    x, (row, column) = (rng.random((60, 300)) < 0.3).astype(float), np.nonzero(rng.random((60, 20)) < 0.9)
    y = rng.normal(size=60)[row] + rng.normal(size=len(row)) + 3 * x[row, 0] * (column == 0)
    p = two_way.shuffled_p(x, y - two_way.group_means(y, column, 20)[column], row, column, 20)
    assert p[0, 0] < 0.001
    assert (p[:, 1:] < 0.1).mean(axis=1) == pytest.approx([0.1, 0.1], abs=0.05)


def test_the_model_beats_the_baseline_on_every_question_where_there_is_a_signal(result):
    for question in QUESTIONS:
        assert result.summary[f"{question}_r2"] > result.summary[f"{question}_baseline_r2"] + 0.01
    assert result.summary["r2"] == result.summary["line_r2"]
    assert result.headline.startswith("For a line never seen")
    assert {"XGBoost", "Random forest", "Linear regression"} < set(result.tables["folds"]["model"])


def test_the_baseline_is_the_training_mean_of_each_drug_on_the_same_folds(result):
    problem = study_of(cohortlens.load("simulated-screen")).problem
    fold = validate(problem, "line", QUICK["folds"], 1, 0).fold
    by_hand = [
        problem.y[(problem.drug == d) & (fold != f)].mean() for d, f in zip(problem.drug, fold, strict=True)
    ]
    assert result.summary["baseline_r2"] == pytest.approx(r2_score(problem.y, by_hand))
    assert result.summary["baseline_mae"] == pytest.approx(mean_absolute_error(problem.y, by_hand))
    assert np.isnan(result.summary["baseline_r_within_drugs"])


def test_the_figures_draw_the_scores_of_the_tables(result):
    diamonds = [trace["x"][0] for trace in result.figures["scores"].traces if "text" in trace]
    assert diamonds == result.tables["scores"]["r2"].to_list()
    kept = [trace["x"][0] for trace in result.figures["rounds"].traces if trace["name"] == "Rounds kept"]
    assert kept == result.tables["tuning"]["rounds"].to_list()
    dots = result.figures["observed"].traces[1]
    assert r2_score(dots["x"], dots["y"]) == pytest.approx(result.summary["r2"], abs=0.02)


@pytest.mark.parametrize("question", QUESTIONS)
def test_no_held_out_response_reaches_its_own_prediction(tmp_path, question):
    pairs, mutations = frames(drugs=12, passengers=45)
    twins = pairs.filter(pl.col("DRUG_ID") <= 4).with_columns(pl.col("DRUG_ID") + 100)
    study = study_of(load(tmp_path, pl.concat([pairs, twins]), mutations))
    before = validate(study.problem, question, 2, 1, 0)
    held = before.fold == 0
    changed = replace(
        study.problem, y=np.where(held, np.random.default_rng(0).normal(9, 5, len(held)), study.problem.y)
    )
    after = validate(changed, question, 2, 1, 0)
    for name, predicted in before.predictions.items():
        assert np.array_equal(predicted[held], after.predictions[name][held])
    unit = {"line": ["CELL_LINE_NAME"], "drug": ["DRUG_NAME"], "pair": ["CELL_LINE_NAME", "DRUG_NAME"]}[
        question
    ]
    rows = study.pairs.sample.cohort.table(unit).with_columns(fold=before.fold)
    assert rows.n_unique() == rows.n_unique(unit)


@pytest.mark.parametrize("seed", range(3))
def test_features_of_noise_leave_the_model_at_the_baseline(tmp_path, seed):
    pairs, mutations = frames(lines=40, drugs=10, passengers=100, seed=seed)
    shuffled = mutations.with_columns(pl.col("CELL_LINE_NAME").shuffle(seed))
    predictions = validate(study_of(load(tmp_path, pairs, shuffled)).problem, "line", 3, 2, seed).predictions
    assert np.array_equal(predictions["model"], predictions["baseline"])


def test_leaks_are_named_and_their_score_is_labelled_as_invalid(result):
    assert result.summary["leaks"] == ["AUC", "Z_SCORE"]
    assert all(name in result.notes[0] for name in ("AUC", "Z_SCORE"))
    model, r2 = result.tables["leak_comparison"].select("model", "r2").row(-1)
    assert model.startswith("Not valid")
    assert r2 > 0.98 > 0.9 > result.summary["r2"]


def test_leaks_are_found_by_their_behaviour_under_any_name(tmp_path):
    y, line = pl.col("LN_IC50"), "CELL_LINE_NAME"
    disguised = {
        "purity": -pl.col("Z_SCORE").exp(),
        "plate": pl.when(pl.col("Z_SCORE") > 0).then(pl.lit("north")).otherwise(pl.lit("south")),
        "ploidy": y.mean().over(line),
        "weight": y.mean().over("DRUG_ID"),
        "origin": pl.when(y.mean().over(line) > y.mean()).then(pl.lit("east")).otherwise(pl.lit("west")),
        "passage": y.filter(pl.col("DRUG_ID") == 2).first().over(line),
    }
    honest = pl.col(line).str.slice(-2).cast(float) / 7
    pairs = frames(drugs=10)[0].with_columns(**disguised, doubling_time=honest).drop("Z_SCORE", "AUC")
    features = study_of(load(tmp_path, pairs)).features
    assert {variable.name for variable in features.leaks} == set(disguised)
    assert [variable.name for variable in features.of_lines] == ["TCGA_DESC", "doubling_time"]


def test_neither_a_filter_nor_naming_it_lets_a_leak_in():
    cohort = cohortlens.load("simulated-screen")
    one = cohortlens.run(
        "drug-response", cohort, where="DRUG_NAME = Compound 06", features="Z_SCORE", **QUICK
    )
    assert one.summary["r2"] < 0.05
    assert "no better than drug means" in one.headline
    assert any(note.startswith("A drug never seen is not scored") for note in one.notes)


def test_too_few_lines_are_refused_with_the_number_needed(tmp_path):
    with pytest.raises(cohortlens.NotEstimable, match="at least 8 lines"):
        cohortlens.run("drug-response", load(tmp_path, frames(lines=7)[0]))


def test_gdsc_lung_lines_score_as_measured_and_z_score_explains_the_published_figure(real_data):
    cohort = cohortlens.load(real_data / "gdsc" / "luad_19_columns.csv")
    summary = cohortlens.run("drug-response", cohort, searches=1, folds=5).summary
    assert summary["r2"] >= summary["baseline_r2"] == pytest.approx(0.73, abs=0.015)
    assert summary["pair_r2"] > 0.85 > summary["pair_baseline_r2"] == pytest.approx(0.81, abs=0.01)
    assert summary["drug_r2"] >= summary["drug_baseline_r2"]
    assert summary["invalid_r2_with_leaks"] > 0.99
