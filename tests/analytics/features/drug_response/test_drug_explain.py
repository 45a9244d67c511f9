import numpy as np
import polars as pl
import pytest

import cohortlens
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.features.drug_response.options import ModelOptions
from cohortlens.analytics.features.drug_response.predictions import NEW_LINE, CellLine, Forecaster
from cohortlens.analytics.features.drug_response.validation import PreparedScreen
from tests.analytics.features.drug_response.screens import QUICK, frames, load


def predict(**options):
    return cohortlens.run("drug-explain", cohortlens.load("simulated-screen"), **QUICK | options)


def forecaster(cohort, question):
    study = PreparedScreen.of(Context(cohort), ModelOptions(**QUICK))
    return Forecaster(study, study.validation(question, lambda _: None))


@pytest.mark.parametrize(
    "how", [{"line": "SIM-007"}, {"line": "SIM-007", "new_line": True}, {"has": "KRAS=1"}]
)
def test_the_contributions_and_the_drawn_waterfall_add_up_to_the_prediction(how):
    result = predict(drug="Compound 02", **how)
    summary, bars = result.summary, result.figures["waterfall"].traces[1]
    assert summary["base"] + result.tables["contributions"]["shap"].sum() == pytest.approx(
        summary["prediction"], abs=1e-5
    )
    assert bars["base"][-1] + bars["x"][-1] == pytest.approx(summary["prediction"], abs=1e-5)
    assert summary["low"] < summary["prediction"] < summary["high"]
    assert len(summary["top_features"]) == 5


@pytest.mark.parametrize("question", ["line", "pair"])
def test_a_measured_pair_is_predicted_by_the_fold_that_held_it_out(question):
    model = forecaster(cohortlens.load("simulated-screen"), question)
    problem = model.study.problem
    rows = problem.line == 6
    predicted = model.forecast(CellLine(6, problem.line_values[6])).predicted[problem.drug[rows]]
    assert predicted == pytest.approx(model.validation.predictions["model"][rows], abs=1e-6)


def test_intervals_cover_95_percent_of_lines_outside_the_screen(tmp_path):
    pairs, mutations = frames(lines=160, drugs=12)
    everyone = PreparedScreen.of(Context(load(tmp_path, pairs, mutations)), ModelOptions()).problem
    cohort = load(tmp_path, pairs, mutations)
    model, covered = forecaster(cohort.subset(everyone.line < 80), "line"), []
    for line in range(80, 160):
        forecast, rows = model.forecast(CellLine(NEW_LINE, everyone.line_values[line])), everyone.line == line
        y, drugs = everyone.y[rows], everyone.drug[rows]
        covered += ((forecast.low[drugs] <= y) & (y <= forecast.high[drugs])).tolist()
    assert 0.92 < np.mean(covered) < 0.98


def test_a_typed_egfr_mutation_ranks_the_egfr_drugs_first_and_not_the_potent_ones():
    result = predict(has="egfr = mutated")
    ranked = result.tables["ranked_drugs"]
    assert set(ranked["pathway"].head(4)) == {"EGFR signaling"}
    assert ranked.sort("predicted")["pathway"][0] == "Mitosis"
    assert result.summary["top_features"][:2] == ["Drug", "EGFR"]
    assert all(
        words in result.summary["text"] for words in ("target EGFR", "EGFR signaling", "more sensitive")
    )


def test_a_screened_line_is_ranked_by_its_measured_z_scores():
    own = frames(lines=80, drugs=30)[0].filter(CELL_LINE_NAME="SIM-007").sort("Z_SCORE")
    ranked = predict(line="sim-007").tables["ranked_drugs"].filter(pl.col("measured").is_not_null())
    assert ranked["drug"].to_list() == own["DRUG_NAME"].to_list()
    assert ranked["measured_z"].to_numpy() == pytest.approx(own["Z_SCORE"].to_numpy(), abs=1e-3)


def test_the_fixed_cut_off_is_off_by_default_and_labelled_when_on():
    assert predict(line="SIM-007", drug="Compound 03").summary["resistant"] is None
    summary = predict(line="SIM-007", drug="Compound 03", resistant_above=4).summary
    assert summary["resistant"] == (summary["prediction"] > 4)
    assert "“resistant above LN_IC50 4”" in summary["text"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"line": "A549"}, "No line named 'A549'"),
        ({"has": "KRAS"}, "NAME=VALUE"),
        ({"has": "KRAS=maybe"}, "has no 'maybe'"),
        ({"has": ["KRAS=yes", "KRAS=no"]}, "two values"),
        ({"values": "Z_SCORE=-3"}, "not among the model's features"),
    ],
)
def test_a_line_that_cannot_be_read_is_refused(options, reason):
    with pytest.raises(cohortlens.InputError, match=reason):
        predict(**options)


def test_without_a_line_the_card_opens_on_the_line_predicted_most_sensitive_to_the_drug():
    model = forecaster(cohortlens.load("simulated-screen"), "pair")
    pairs = model.study.pairs
    rows = np.flatnonzero(pairs.drugs.index == pairs.drugs.find("Compound 02"))
    lowest = rows[model.validation.predictions["model"][rows].argmin()]
    assert predict(drug="Compound 02").summary["line"] == pairs.lines.labels[pairs.lines.index[lowest]]


def test_a_model_that_ignores_features_does_not_call_a_typed_line_typical(tmp_path):
    pairs, mutations = frames(lines=30)
    noise = np.random.default_rng(1).normal(size=len(pairs))
    cohort = load(tmp_path, pairs.with_columns(LN_IC50=noise), mutations)
    result = cohortlens.run("drug-explain", cohort, has="EGFR=mutated", **QUICK)
    assert "only the drug's mean" in result.headline
