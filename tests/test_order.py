"""The same data give the same answer, whatever the order of rows and columns, and on any processor."""

import ast
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import pytest

import cohortlens
from cohortlens.analytics.core import analysis, patient_keys
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.core.result import PATIENT
from cohortlens.analytics.features.prediction.training import train
from cohortlens.analytics.inputs.model_options import TrainingOptions
from cohortlens.analytics.methods.arrays import ascending
from cohortlens.analytics.methods.validation.folds import keyed_folds
from cohortlens.data import examples
from tests.analytics.features.treatment_effect.trials import TIMED, simulate

ROOT = Path(__file__).parents[1]


def shuffled(frame, rows=True, columns=True):
    """The first column stays first, since it may name the rows."""
    random = np.random.default_rng(0)
    names = [frame.columns[0], *random.permutation(frame.columns[1:])] if columns else frame.columns
    return (frame[random.permutation(frame.height)] if rows else frame).select(names)


@cache
def reordered(example):
    """The example as it is read from files with another order of rows and columns."""
    module = examples.module(example)
    tables = [replace(table, frame=shuffled(table.frame)) for table in module.tables()]
    with mock.patch.object(module, "tables", return_value=tables):
        return examples.load.__wrapped__(example)


def answer(name, cohort, options):
    """Listings may follow the file's order, so tables are compared as sets of rows."""
    result = cohortlens.run(name, cohort, **options).to_dict()
    unnamed = {PATIENT} if cohort.id_column == "row" else set()
    for key, rows in result["tables"].items():
        result["tables"][key] = sorted(str(sorted((k, r[k]) for k in r.keys() - unnamed)) for r in rows)
    return result | {"notes": sorted(result["notes"])}


@pytest.mark.parametrize("name", cohortlens.analyses())
def test_the_order_of_rows_and_columns_changes_no_analysis(name):
    chosen = analysis.find(name)
    cohort, other = cohortlens.load(chosen.example), reordered(chosen.example)
    assert not cohort.frame.equals(other.frame)
    options = dict(chosen.example_options)
    if "patient" in chosen.options.fields() and cohort.id_column != "row":
        options["patient"] = cohort.ids[1]
    assert answer(name, other, options) == answer(name, cohort, options)


def test_a_sorted_file_changes_no_slide_of_a_deck(tmp_path):
    noise = np.random.default_rng(0).normal(size=(30, 150))
    frame = simulate(150)[0].with_columns(**{f"lab_{k}": own for k, own in enumerate(noise)})
    recipe = tmp_path / "deck.toml"
    recipe.write_text(
        '[[slide]]\nanalysis = "overview"\n[[slide]]\nanalysis = "treatment-effect"\n'
        'options = { treatment = "arm", time = "months", event = "status", features = ["marker"] }'
    )
    cohortlens.deck(recipe, cohortlens.from_frame(frame)).save(recipe)
    again = cohortlens.deck(recipe, cohortlens.from_frame(shuffled(frame)))
    assert (len(again.exhibits), again.changes) == (2, {})


@pytest.mark.parametrize("name", ["predict", "treatment-effect"])
@pytest.mark.parametrize("without", [[], ["patient_id"]], ids=["with IDs", "without IDs"])
def test_forests_on_the_default_features_do_not_follow_the_order(name, without):
    frame = simulate(150, 1, lambda d: d["marker"] / 50)[0].drop(without)
    options = TIMED | ({"models": ["forest"], "folds": 3} if name == "predict" else {"treatment": "arm"})
    first, second = (answer(name, cohortlens.from_frame(one), options) for one in (frame, shuffled(frame)))
    assert first == second


@pytest.mark.parametrize("without", [[], ["patient_id"]], ids=["with IDs", "without IDs"])
def test_added_patients_and_longer_follow_up_leave_the_others_in_their_folds(without):
    def folds(frame):
        options = TrainingOptions(models=("cox",), folds=5, **TIMED)
        trained = train(Context(cohortlens.from_frame(frame.drop(without))), options)
        rows = trained.problem.sample.cohort.positions
        return {
            patient: number
            for number, fold in enumerate(trained.folds)
            for patient in frame["patient_id"].gather(rows[fold.test])
        }

    frame = simulate(600)[0]
    before, after = folds(frame.tail(580)), folds(frame.with_columns(pl.col("months") + 1))
    assert len(before) == 580
    assert before.items() <= after.items()


def test_a_few_events_are_spread_over_all_the_folds():
    keys, event = patient_keys.text_keys(pl.Series([f"P{n}" for n in range(200)])), np.arange(200) < 10
    dealt = [keyed_folds(keys, 5, seed, event) for seed in range(50)]
    assert all(np.bincount(folds[event], minlength=5).tolist() == [2] * 5 for folds in dealt)
    assert np.mean(np.array(dealt[1:]) == dealt[0]) == pytest.approx(0.2, abs=0.03)


def test_a_key_rests_on_its_own_text_alone():
    texts = ["1", "01", "é", "TCGA-05-4244", "TCGA-05-4245", "a much longer identifier than the rest"]
    together = patient_keys.text_keys(pl.Series(texts)).tolist()
    assert together == [patient_keys.text_keys(pl.Series([text]))[0] for text in texts]
    assert len(set(together)) == len(texts)


def test_unnamed_patients_with_the_same_baseline_get_keys_of_their_own():
    frame = simulate(300)[0].select("site", "months", "status")
    cohorts = [cohortlens.from_frame(one) for one in (frame, shuffled(frame))]
    assert len(set(patient_keys.keys(cohorts[0]))) == 300
    first, second = (patient_keys.in_key_order(cohort).table(frame.columns) for cohort in cohorts)
    assert first.equals(second)


def test_no_sort_leaves_ties_to_the_processor():
    unstable = [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for folder in ("analytics", "callbacks", "data", "layouts")
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call)
        and getattr(node.func, "attr", "") in ("argsort", "argpartition")
        and "kind='stable'" not in ast.unparse(node)
    ]
    assert not unstable


def test_scores_that_differ_by_rounding_alone_keep_their_places():
    scores = np.array([0.1 + 0.2, 0.3, np.nan, 2e-200, 1e-200, -np.inf, 0.3001])
    assert ascending(scores).tolist() == [5, 4, 3, 0, 1, 6, 2]
