import numpy as np
import polars as pl
import pytest

import cohortlens
from cohortlens.analytics.core import engine
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.core.jobs import Cancelled
from cohortlens.analytics.core.result import Request
from cohortlens.analytics.features.prediction.signatures.cohorts import prepare
from cohortlens.analytics.features.prediction.signatures.combinations import FAMILIES, Algorithm, combinations
from cohortlens.analytics.features.prediction.signatures.model_selection import judge
from cohortlens.analytics.features.prediction.signatures.options import SearchOptions
from cohortlens.analytics.features.prediction.signatures.search import search
from tests.analytics.features.prediction.signatures.patients import as_cohort, outcomes_shuffled, studies

QUICK = ("stepcox", "superpc")


def run(frame, **options):
    return cohortlens.run(
        "signature-search", as_cohort(frame), cache=False, **{"families": QUICK, "candidates": 12} | options
    )


def judged(frame, **options):
    context = Context(as_cohort(frame))
    study = prepare(context, SearchOptions(candidates=12, folds=3, **options))
    return study, judge(study, search(context, study, combinations(QUICK)))


@pytest.fixture(scope="module")
def full():
    return run(
        studies((200, 110, 100, 90)), split_by="study", train="Study A", families=(), candidates=20, seed=1
    )


@pytest.fixture
def fits(monkeypatch):
    """The label and the data of each fit."""
    made, fit = [], Algorithm.fit
    monkeypatch.setattr(
        Algorithm, "fit", lambda one, z, *rest: made.append((one.label, z.tobytes())) or fit(one, z, *rest)
    )
    return made


def test_all_ten_families_give_over_a_hundred_combinations_and_each_finds_the_signal(full):
    table = full.tables["combinations"]
    assert full.summary["combinations"] == table["combination"].n_unique() == 118
    assert {one.learner.family for one in combinations()} == set(FAMILIES)
    assert table["failure"].is_null().all()
    assert table["mean_c"].min() > 0.5
    assert 0.55 < full.summary["c_index"] <= full.summary["winner_c_index"]


def test_the_headline_is_each_cohorts_score_by_the_choice_of_the_others(full):
    table, held_out = full.tables["combinations"], full.tables["held_out"]
    c, events = (
        table.select(f"C in {name}" for name in held_out["cohort"]).to_numpy(),
        held_out["events"].to_numpy(),
    )
    expected = [c[np.argmax(np.delete(c, k, 1) @ np.delete(events, k)), k] for k in range(3)]
    assert held_out["c_index"].to_list() == pytest.approx(expected, abs=1e-3)
    assert full.summary["c_index"] == pytest.approx(np.average(expected, weights=events), abs=1e-3)
    assert full.summary["winner_c_index"] == pytest.approx((c @ events).max() / events.sum())
    assert full.headline.index(f"{full.summary['c_index']:.2f}") < full.headline.index("The best one")


def test_the_heatmap_draws_the_tables_numbers_and_marks_the_contenders(full):
    marks = next(trace["text"] for trace in full.figures["all"].traces if trace.get("name") == "marks")
    table = full.tables["combinations"]
    drawn = np.array([float(mark.split()[0]) for mark in marks]).reshape(118, 5)
    assert drawn == pytest.approx(table.select(pl.col("^C in .*$"), "mean_c").to_numpy(), abs=5.1e-4)
    assert ["●" in mark for mark in marks[4::5]] == table["could_be_best"].to_list()
    assert table["could_be_best"].sum() == len(full.summary["indistinguishable"]) + 1 < 118


@pytest.mark.parametrize(
    ("sizes", "judge_index"),
    [((120, 80, 40, 40), 0), ((120, 80, 40, 40), 3), ((120, 40), 0), ((150,), 0)],
    ids=["a validation cohort", "the training cohort", "the only other cohort", "a fold"],
)
def test_a_judges_outcomes_change_neither_the_choice_for_it_nor_its_scores(sizes, judge_index, monkeypatch):
    frame, options = studies(sizes), {"split_by": "study"} if len(sizes) > 1 else {}
    # Small folds are balanced by outcome, so they are pinned here.
    monkeypatch.setattr(
        "cohortlens.analytics.features.prediction.signatures.cohorts.keyed_folds",
        lambda keys, k, *_: np.arange(len(keys)) % k,
    )
    study, before = judged(frame, **options)
    rows = study.judging[judge_index].rows
    _, after = judged(
        outcomes_shuffled(frame, 1, np.isin(np.arange(len(frame)), study.sample.cohort.positions[rows])),
        **options,
    )
    assert after.choices[judge_index].name == before.choices[judge_index].name
    assert after.held_out[rows].tolist() == before.held_out[rows].tolist()
    assert study.judging[judge_index].concordance(before.held_out).value > 0.5


def test_on_shuffled_outcomes_the_headline_stays_at_chance_while_the_winner_flatters_itself():
    results = [
        run(outcomes_shuffled(studies((90, 40, 40, 40)), seed), split_by="study") for seed in range(12)
    ]
    found = [result.summary for result in results]
    assert all("no better than chance" in result.headline for result in results)
    held_out, own = (np.mean([one[key] for one in found]) for key in ("c_index", "winner_c_index"))
    assert held_out == pytest.approx(0.5, abs=0.025)
    assert own > held_out + 0.015
    assert all(one["c_index_low"] < 0.5 for one in found)


def test_a_score_that_reverses_in_a_cohort_shows_below_a_half():
    genes = pl.col("^SIM.*$")
    frame = studies().with_columns(genes * pl.when(pl.col("study") == "Study B").then(-1).otherwise(1))
    assert run(frame, split_by="study").tables["combinations"]["C in Study B"].max() < 0.5


def test_a_platforms_scale_and_level_change_nothing():
    other = pl.when(pl.col("study") == "Study C").then(40).otherwise(1)
    tables = [
        run(f, split_by="study").tables["combinations"]
        for f in (studies(), studies().with_columns((pl.col("^SIM.*$") + 3) * other))
    ]
    assert tables[1]["mean_c"].to_list() == pytest.approx(tables[0]["mean_c"].to_list())


def test_genes_that_a_cohort_lacks_are_named_and_left_out():
    result = run(studies(genes=80), split_by="study")
    assert result.summary["features"] == 78
    assert any("Study D has no values for SIM079 and SIM080" in note for note in result.notes)


def test_a_cohort_without_events_is_set_aside_and_the_others_still_judge():
    alive = pl.when(pl.col("study") == "Study D").then(pl.lit("Alive")).otherwise("os_status")
    result = run(studies().with_columns(os_status=alive), split_by="study")
    assert result.tables["held_out"]["cohort"].to_list() == ["Study B", "Study C", "Study A"]
    assert any("too few events" in note and "Study D" in note for note in result.notes)


def test_too_few_events_to_train_on_get_a_plain_reason():
    with pytest.raises(cohortlens.NotEstimable, match="at least 20 events"):
        run(studies((22,)).with_columns(os_status=pl.Series(["Dead", "Alive"] * 11)))


def test_each_selection_is_computed_once(fits):
    run(studies(), split_by="study", train="Study A")
    assert len(fits) == len(set(fits))
    assert sum(label.startswith("StepCox") for label, _ in fits) == 3


def test_a_failed_combination_shows_its_reason_and_the_rest_finish(monkeypatch):
    fit = Algorithm.fit

    def failing(one, *arguments):
        if one.label == "StepCox forward":
            raise np.linalg.LinAlgError("Singular matrix")
        return fit(one, *arguments)

    monkeypatch.setattr(Algorithm, "fit", failing)
    table = run(studies(), split_by="study").tables["combinations"]
    assert table["combination"].tail(2).to_list() == ["StepCox forward", "StepCox forward + SuperPC"]
    assert table["failure"].tail(2).str.contains("Singular matrix").all()
    assert table["mean_c"].head(5).is_not_null().all()


def test_results_fill_in_and_a_cancelled_search_resumes(fits, empty_home):
    cohort, previews = as_cohort(studies()), []
    request = Request(analysis="signature-search", options={"split_by": "study", "families": QUICK})

    def cancel_halfway(fraction, _message, so_far):
        previews.extend([so_far] if so_far else [])
        if fraction > 0.5:
            raise Cancelled

    with pytest.raises(Cancelled):
        engine.run(cohort, request, progress=cancel_halfway)
    assert "1 of 7 combinations so far" in previews[0].headline
    assert "heatmap" in previews[0].figures
    fits.clear()
    resumed = engine.run(cohort, request)
    assert {label for label, _ in fits} == {"SuperPC"}
    assert resumed.to_dict() == engine.run(cohort, request, cache=False).to_dict()


def test_past_enough_events_the_search_learns_from_a_draw_and_still_scores_everybody(fits, monkeypatch):
    frame, options = studies((400, 60, 60)), {"split_by": "study", "train": "Study A", "families": ["ridge"]}
    whole = run(frame, **options)
    monkeypatch.setattr("cohortlens.analytics.features.prediction.signatures.cohorts.ENOUGH_EVENTS", 120)
    monkeypatch.setattr(
        "cohortlens.analytics.features.prediction.signatures.cohorts.ENOUGH_PER_CANDIDATE", 10
    )
    drawn = run(frame, **options)
    assert len(fits[1][1]) < 0.75 * len(fits[0][1])
    assert drawn.tables["held_out"]["n"].to_list() == [60, 60]
    assert drawn.summary["c_index"] == pytest.approx(whole.summary["c_index"], abs=0.07)
    assert ["120 events" in one.methods for one in (whole, drawn)] == [False, True]
