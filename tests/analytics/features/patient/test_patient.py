from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import cohortlens
from cohortlens import InputError
from cohortlens.analytics import wording
from cohortlens.analytics.export import exhibit
from cohortlens.analytics.features.patient.uncertainty import probability_limits
from cohortlens.data.cohort import filters
from tests.analytics.features.treatment_effect.trials import TIMED, run, simulate, trace


def patient(cohort, **options):
    return run("patient", cohort, **{"models": ["cox"]} | options)


@pytest.fixture(scope="module")
def fifth(marker_cohort):
    return patient(marker_cohort, patient=marker_cohort.ids[4])


def test_a_members_own_outcome_reaches_neither_their_prediction_nor_their_effect(marker_cohort, fifth):
    from cohortlens.analytics.core.analysis import Context
    from cohortlens.analytics.features.patient.uncertainty import HALVINGS, refits
    from cohortlens.analytics.features.prediction.training import train
    from cohortlens.analytics.inputs.model_options import TrainingOptions

    trained = train(Context(marker_cohort), TrainingOptions(models=("cox",), **TIMED))
    row = trained.problem.sample.cohort.positions.tolist().index(4)
    held_out = trained.fold_without(row).pipeline().survival(trained.problem.values[[row]], np.array([18.0]))
    assert fifth.summary["prediction"] == pytest.approx(held_out[0, 0])
    assert fifth.summary["effect"] == pytest.approx(
        run("treatment-effect", marker_cohort).tables["patients"]["effect"][4], abs=1e-5
    )
    problem = trained.problem
    died_at_once = replace(
        problem.target,
        y=np.where(np.arange(900) == row, 0.001, problem.target.y),
        event=problem.target.event | (np.arange(900) == row),
    )
    before, after = (
        [
            one.predict(problem.values[[row]])[0]
            for one in refits(Context(marker_cohort), own, "cox", row, None)
        ]
        for own in (problem, replace(problem, target=died_at_once))
    )
    assert (len(before), before) == (HALVINGS, after)


def test_the_interval_of_a_typed_patient_holds_their_true_survival_and_narrows_with_more_patients():
    truth, widths = np.exp(-18 * np.exp(0.05 * 8) / 12), []
    for size in (200, 2000):
        frame = simulate(size, 7)[0].drop("arm")
        found = patient(frame, values=["age=70", "marker=30", "site=west"], treatment=None).summary
        assert found["prediction_low"] < truth < found["prediction_high"]
        widths.append(found["prediction_high"] - found["prediction_low"])
    assert widths[1] < 0.6 * widths[0]


def test_the_figures_draw_the_numbers_of_the_summary(fifth):
    control, treated = fifth.figures["arms"].traces[0]["x"]
    assert treated - control == pytest.approx(fifth.summary["effect"])
    assert fifth.figures["waterfall"].layout["shapes"][-1]["y1"] == pytest.approx(treated - control, abs=1e-5)
    curve = trace(fifth.figures["prediction"], "This patient")
    assert np.interp(18, curve["x"], curve["y"]) == pytest.approx(100 * fifth.summary["prediction"], abs=0.01)


def test_the_interval_does_not_plunge_before_every_half_has_had_an_event():
    halves = np.array([[1.0], [0.99]] * 6)
    low, high = probability_limits(np.array([0.995]), halves, np.array([[0.995]]), 600)
    assert 0.95 < low[0] < 0.995 < high[0]


def test_each_figure_goes_to_a_slide_with_its_own_finding_and_method(fifth):
    shown = {key: exhibit.of_figure(fifth, key) for key in fifth.figures}
    similar, others = fifth.tables["similar"]["survival_at_horizon"]
    assert shown["profile"].slide_title == "Characteristics, compared with 900 patients."
    assert f"was {similar:.0%} (95% CI" in shown["similar"].slide_title
    assert f"{others:.0%} among all others" in shown["similar"].slide_title
    assert f"{shown['prediction'].slide_title} {shown['arms'].slide_title}" == fifth.headline
    assert "doubly robust" in shown["waterfall"].methods
    assert "refits" not in shown["waterfall"].methods


def test_patients_are_not_matched_on_copies_of_one_variable_alone():
    random = np.random.default_rng(0)
    size, albumin = random.normal(size=(2, 400))
    copies = {f"size_{k}": size + random.normal(0, 0.1, 400) for k in range(3)}
    frame = pl.DataFrame(
        copies | {"albumin": albumin, "score": 2 * size + albumin + random.normal(0, 0.3, 400)}
    )
    result = run("patient", frame, outcome="score", models=["ridge"], treatment=None)
    assert result.summary["similar_rule"].split(" AND ")[2].lstrip("(").startswith("albumin")


def test_the_profile_ranks_the_patient_in_the_cohort(fifth, marker_trial):
    ages = marker_trial[0]["age"]
    rank = ((ages < ages[4]).mean() + (ages <= ages[4]).mean()) / 2
    assert trace(fifth.figures["profile"], "ranks")["x"][0] == pytest.approx(rank)


def test_similar_patients_are_those_that_the_rule_picks_but_for_the_patient(fifth, marker_cohort):
    picked = filters.mask(marker_cohort, fifth.summary["similar_rule"])
    assert picked[4]
    assert fifth.tables["similar"]["n"].to_list() == [picked.sum() - 1, 900 - picked.sum()]
    assert fifth.summary["similar_n"] >= 30


def test_the_identifier_appears_nowhere_and_the_page_says_that_it_is_for_research(fifth, marker_cohort):
    assert marker_cohort.ids[4] not in str(
        [fifth.to_dict(), [figure.spec() for figure in fifth.figures.values()]]
    )
    assert "research use only" in fifth.notes[0]


def test_the_patients_own_effect_is_stated_only_where_patients_differ(fifth):
    assert "The model estimates that drug changes" in fifth.headline
    limits = wording.interval(fifth.summary["effect_low"], fifth.summary["effect_high"], 1)
    assert limits in fifth.headline
    assert all(limits in str(fifth.figures[name].layout["annotations"]) for name in ("arms", "waterfall"))
    alike = patient(simulate(500, 2)[0], patient="@5")
    assert alike.headline.startswith("On average, drug changes")
    assert "no evidence that the effect differs" in alike.headline
    assert "The model estimates" not in alike.headline


def test_a_typed_value_beyond_the_training_data_is_named(marker_cohort):
    inside, outside = (patient(marker_cohort, values=[f"age={age}", "marker=90"]) for age in (60, 130))
    assert "outside" not in inside.headline
    assert inside.summary["effect"] > 4
    assert outside.headline.endswith("Age lies outside the training data.")
    assert outside.figures["prediction"].finding.endswith("Age lies outside the training data.")
    assert "Not given" in " ".join(outside.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"values": ["age"]}, "NAME=VALUE"),
        ({"values": ["age=1,5"]}, "plain number"),
        ({"values": ["age=nan"]}, "plain number"),
        ({"values": ["site=east"]}, "north, south and west"),
        ({"values": ["age=60", "AGE=61"]}, "twice"),
        ({"values": ["age=60"], "patient": "@1"}, "either"),
        ({"patient": "nobody"}, "not among"),
    ],
)
def test_bad_input_says_what_to_change(marker_cohort, options, message):
    with pytest.raises(InputError, match=message):
        patient(marker_cohort, **options)


def test_a_patient_without_follow_up_still_gets_a_prediction():
    frame = (
        simulate(150)[0].drop("arm").with_columns(months=pl.when(pl.int_range(pl.len()) > 0).then("months"))
    )
    result = patient(frame, patient="@1", treatment=None)
    assert "fitted on 149 other" in result.methods


def test_a_class_is_predicted_and_a_model_at_chance_says_so():
    frame = simulate(200)[0].select(
        "age", "marker", cured=pl.when(pl.col("site") == "west").then(pl.lit("yes")).otherwise(pl.lit("no"))
    )
    result = run("patient", frame, outcome="cured", models=["logistic"], treatment=None)
    assert "no better than chance" in result.headline
    assert trace(result.figures["prediction"], "This patient, with 95% CI")["x"] == [
        100 * result.summary["prediction"]
    ]


def test_alterations_are_counted_among_the_profiled_and_not_profiled_is_never_wild_type():
    whole = cohortlens.load("simulated-nsclc")
    cohort, codes = replace(whole, endpoints={}, fingerprint="without endpoints"), whole.codes("TP53")
    mutated, unknown = (
        cohortlens.run("patient", cohort, patient=f"@{(codes == code).argmax() + 1}") for code in (1, -1)
    )
    row = mutated.tables["alterations"].row(0)
    assert (row[0], row[2]) == ("TP53", f"{codes[codes >= 0].mean():.0%} of {(codes >= 0).sum()} profiled")
    assert "This patient was not profiled for any gene." in unknown.notes


def test_a_timeline_draws_this_patients_spells_and_moments():
    cohort = cohortlens.from_frame(pl.DataFrame({"patient_id": ["a", "b"], "age": [50.5, 60.5]}))
    events = pl.DataFrame(
        [
            ("a", 10.0, 70.0, "Treatment", "<b>Cisplatin"),
            ("a", -5.0, None, "Specimen", None),
            ("b", 1.0, 2.0, "Treatment", "X"),
        ],
        schema=["patient", "start", "stop", "kind", "detail"],
        orient="row",
    )
    figure = cohortlens.run("patient", replace(cohort, records={"timeline": events}), patient="a").figures[
        "timeline"
    ]
    moment, spell = figure.traces
    assert (moment["x"], spell["base"], spell["x"]) == ([-5], [10], [60])
    assert figure.layout["yaxis"]["ticktext"] == ["Specimen", "Treatment: &lt;b&gt;Cisplatin"]


def test_an_unknown_value_widens_the_interval_to_hold_the_patients_who_might_have_it():
    frame = simulate(2000, 7)[0].drop("arm")
    whole, no_site, no_age = (
        patient(frame, values=values, treatment=None).summary
        for values in (
            ["age=62", "marker=30", "site=west"],
            ["age=62", "marker=30"],
            ["marker=30", "site=west"],
        )
    )
    truth = np.exp(-18 * np.exp(0.05 * (frame["age"].to_numpy() - 62)) / 12)
    held = [
        np.mean((s["prediction_low"] < truth) & (truth < s["prediction_high"]))
        for s in (whole, no_site, no_age)
    ]
    assert max(held[:2]) < 0.35
    assert 0.9 < held[2] < 0.99


def test_matching_on_a_value_that_the_patient_lacks_leaves_the_rest_of_the_page(marker_cohort):
    lacking = marker_cohort.ids.filter(marker_cohort.column("marker").is_null())[0]
    result = patient(marker_cohort, patient=lacking, match=["marker"])
    assert "similar" not in result.figures
    assert "prediction" in result.tables
    assert any(note.startswith("No similar patients: this patient has no") for note in result.notes)
