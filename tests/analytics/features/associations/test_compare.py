import numpy as np
import polars as pl
import pytest
from scipy import stats

import cohortlens


@pytest.fixture(scope="module")
def trial():
    """Carriers of the marker live longer, respond more, are older, and alone gain from the drug."""
    random, n = np.random.default_rng(5), 600
    marker, treated = random.random((2, n)) < [[0.4], [0.5]]
    death = random.exponential(12 * np.where(marker, 1.5, 1) * np.where(marker & treated, 2.5, 1))
    columns = {
        "patient_id": [f"P{k}" for k in range(n)],
        "arm": np.where(treated, "Drug", "Placebo"),
        "marker": np.where(marker, "carrier", "none"),
        "marker again": np.where(marker, "yes", "no"),
        "age": random.normal(60 + 5 * marker, 8).round(),
        "sex": random.choice(["F", "M"], n),
        "response": np.where(random.random(n) < 0.15 + 0.3 * marker, "PR", "PD"),
        "os_months": np.minimum(death, 48),
        "dead": death < 48,
    }
    return cohortlens.from_frame(pl.DataFrame(columns))


def test_each_part_is_the_number_that_its_own_analysis_gives(trial):
    found = cohortlens.run("compare", trial, by="marker")
    assert found.summary["survival_p"] == cohortlens.run("survival", trial, by="marker").summary["p"]
    assert found.tables["response"].equals(cohortlens.run("table-one", trial, by="marker").tables["response"])
    forest = cohortlens.run("subgroups", trial, variables="marker", scan=False).tables["subgroups"]
    assert found.tables["treatment_effect"]["hr"].to_list() == pytest.approx(forest["hr"].to_list())
    assert found.summary["interaction_p"] == pytest.approx(forest["interaction_p"][1])
    assert all(word in found.headline for word in ("survival", "response", "the effect of Drug"))


def test_what_defines_the_groups_is_left_out_and_the_rest_has_q_values(trial):
    table = cohortlens.run("compare", trial, by="marker").tables["characteristics"]
    assert table["variable"][0] == "age"
    assert set(table["variable"]) == {"age", "sex", "arm"}
    assert table["q"].to_list() == pytest.approx(stats.false_discovery_control(table["p"]))


def test_a_subgroup_is_compared_with_the_rest_and_its_bars_are_the_shares(trial):
    found = cohortlens.run("compare", trial, subgroups=["Older: age >= 65"])
    older, carrier = trial.numbers("age") >= 65, (trial.column("marker") == "carrier").to_numpy()
    assert found.summary["groups"] == {"Not Older": (~older).sum(), "Older": older.sum()}
    table = found.tables["characteristics"]
    assert "age" not in table["variable"]
    row = table["variable"].to_list().index("marker")
    drawn = [trace["x"][row] for trace in found.figures["characteristics"].traces]
    assert drawn == pytest.approx([100 * carrier[~older].mean(), 100 * carrier[older].mean()], abs=0.06)


def test_groups_from_after_baseline_get_no_survival_comparison_without_a_landmark(trial):
    found = cohortlens.run("compare", trial, by="response")
    assert set(found.figures) == {"characteristics"}
    assert any(note.startswith("Survival is not compared") for note in found.notes)
    assert "survival" in cohortlens.run("compare", trial, by="response", landmark=3).figures


def test_genes_that_share_only_the_tumors_burden_differ_in_no_analysis(tmp_path):
    random, n = np.random.default_rng(1), 500
    burden = random.lognormal(-2.6, 1, n)
    genes = ["TP53", "KRAS", "STK11", "KEAP1", "EGFR", "NF1", *(f"ZNF{k}" for k in range(100, 160))]
    gene, tumor = np.nonzero(random.random((len(genes), n)) < burden)
    calls = {"Hugo_Symbol": np.array(genes)[gene], "Tumor_Sample_Barcode": [f"T{k}" for k in tumor]}
    pl.DataFrame(calls | {"Variant_Classification": "Missense_Mutation"}).write_csv(
        tmp_path / "calls.maf", separator="\t"
    )
    cohort = cohortlens.load(tmp_path / "calls.maf")
    crude = cohortlens.run("screen", cohort, by="TP53", test="fisher").tables["screen"]
    assert (crude["q"] < 0.05).sum() > 10
    given = cohortlens.run("pair", cohort, variables="TP53,KRAS").summary["p"]
    assert cohortlens.run("pair", cohort, variables="KRAS", by="TP53").summary["p"] == pytest.approx(given)
    for name, key in (("compare", "genes"), ("screen", "screen")):
        found = cohortlens.run(name, cohort, by="TP53")
        assert found.claims_finding is False
        assert found.tables[key].filter(variable="KRAS")["p"].item() == pytest.approx(given)
    assert cohortlens.run("table-one", cohort, by="TP53", variables=genes[1:30]).claims_finding is False


def test_a_difference_in_response_that_only_missing_responses_make_is_not_named():
    response = ["PR", "PR", "PD", "PD", "SD"] * 60 + ["PR", "PR", "PD", "PD", "SD", *[None] * 5] * 30
    cohort = cohortlens.from_frame(pl.DataFrame({"group": ["A"] * 300 + ["B"] * 300, "response": response}))
    found = cohortlens.run("compare", cohort, by="group")
    assert found.tables["response"]["rate"].to_list() == [0.4, 0.2]
    assert (found.claims_finding, found.tables["response"]["evaluable_p"][0]) == (False, pytest.approx(1))
    assert "among the others no difference is clear" in found.figures["response"].finding


@pytest.mark.parametrize("by", ["weight", "pounds", "build", "size"])
def test_what_follows_from_the_grouping_variable_is_left_out(by):
    random = np.random.default_rng(2)
    weight = random.normal(75, 12, 300).round(1)
    level = np.searchsorted([65, 75, 85], weight)
    columns = {
        "weight": weight,
        "pounds": (2.2 * weight + random.normal(0, 3, 300)).round(),
        "build": np.array(["slight", "lean", "solid", "heavy"])[level],
        "size": np.where(level > 1, "large", "small"),
        "albumin": random.normal(40, 4, 300).round(1),
    }
    found = cohortlens.run("compare", cohortlens.from_frame(pl.DataFrame(columns)), by=by)
    follow = {
        "weight": {"pounds", "build", "size"},
        "pounds": {"weight"},
        "build": {"weight", "size"},
        "size": {"weight", "build"},
    }[by]
    assert set(found.tables["characteristics"]["variable"]) == set(columns) - follow - {by}


def test_the_default_table_one_leaves_out_what_restates_its_groups():
    named = cohortlens.run("table-one", cohortlens.load("simulated-nsclc"), by="stage").uses
    assert ("age" in named, "stage group" in named) == (True, False)
