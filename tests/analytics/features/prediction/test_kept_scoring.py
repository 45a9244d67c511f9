"""A kept model gives a patient one answer: in any file, typed in, or on the Patient page."""

import json

import numpy as np
import polars as pl
import pytest

import cohortlens
from cohortlens.dashboard.cli import main
from cohortlens.data.store import backup
from tests.workspaces.freeze import FOLDER

GENES = {"TP53": "R175H", "KRAS": "G12C", "MLL3": "E10K"}


def scored(data, model="first", **options):
    cohort = cohortlens.from_frame(data) if isinstance(data, pl.DataFrame) else data
    return cohortlens.run("apply", cohort, model=model, **options).tables["predictions"]


def sequenced(folder, patients, calls):
    columns = ["Tumor_Sample_Barcode", "Hugo_Symbol", "HGVSp_Short"]
    maf = pl.DataFrame([(who, gene, f"p.{change}") for who, gene, change in calls], columns, orient="row")
    maf.with_columns(Variant_Classification=pl.lit("Missense_Mutation")).write_csv(
        folder / "calls.maf", separator="\t"
    )
    patients.write_csv(folder / "patients.csv")
    return cohortlens.load(folder / "patients.csv", folder / "calls.maf")


@pytest.fixture
def genomic(simulate, empty_home, tmp_path):
    """Patients and calls, with a kept model to which TP53 matters most."""
    table, random = simulate(), np.random.default_rng(0)
    calls = [(who, "TTN", "A1V") for who in table["patient_id"]]
    for who, signal in table.select("patient_id", "signal").rows():
        chances = {"TP53": float(signal > 0), "KRAS": 0.3, "MLL3": 0.3}
        calls += [(who, gene, GENES[gene]) for gene, chance in chances.items() if random.random() < chance]
    patients = table.select("patient_id", "age", "os_months", "os_status")
    cohort = sequenced(tmp_path, patients, calls)
    features = ["age", "TP53", "KRAS G12C", "MLL3"]
    cohortlens.models.keep("first", cohort, features=features, models="cox", folds=2)
    return patients, calls, scored(cohort).drop("in_training")


def test_a_patient_alone_in_a_file_scores_as_in_the_whole_cohort(genomic, tmp_path):
    patients, calls, together = genomic
    assert together["missing"].is_null().all()
    for row in range(8):
        own = [(who, gene.replace("MLL3", "KMT2C"), c) for who, gene, c in calls if who == f"P{row}"]
        alone = scored(sequenced(tmp_path, patients[row], own)).drop("in_training")
        assert alone.row(0) == pytest.approx(together.filter(patient=f"P{row}").row(0))


def study(folder, panels, calls=(), **more):
    """A cBioPortal study of patients aged 60. `panels` names each sequenced sample's panel."""
    files = {
        "data_clinical_sample.txt": ["PATIENT_ID SAMPLE_ID age", *(f"P{s} S{s} 60" for s in range(4))],
        "data_mutations.txt": ["Hugo_Symbol Tumor_Sample_Barcode Variant_Classification", *calls],
        "data_gene_panel_matrix.txt": ["SAMPLE_ID mutations", *(f"S{s} {p}" for s, p in enumerate(panels))],
        "data_gene_panel_small.txt": ["stable_id:small", "gene_list: TTN KRAS KMT2C"],
    }
    folder.mkdir()
    for name, lines in (files | {f"{name}.txt": lines for name, lines in more.items()}).items():
        (folder / name).write_text("\n".join(lines).replace(" ", "\t"))
    return cohortlens.load(folder)


@pytest.mark.parametrize(
    "calls",
    [[], ["TTN S0 Silent"], ["TTN S0 Missense_Mutation"], ["TP53 S3 Missense_Mutation"]],
    ids=["no call", "a silent call", "a call in another gene", "another patient's call"],
)
@pytest.mark.parametrize("others_panel", ["small", "WES"])
def test_only_a_patients_own_panel_makes_a_gene_unknown(genomic, tmp_path, calls, others_panel):
    found = scored(study(tmp_path / "study", ["WES", "small", "unlisted", others_panel], calls))[:3]
    assert found["missing"].to_list() == [None, "TP53", None]
    assert found["risk_group"].to_list() == ["Low risk", None, "Low risk"]
    typed = cohortlens.models.score("first", {"age": 60}, sequenced=True).summary
    assert found["predicted"][0, 2].to_list() == pytest.approx([typed["predicted"]] * 2)


def test_a_patient_who_was_not_sequenced_gets_no_class(genomic, tmp_path):
    found = scored(study(tmp_path / "study", ["WES"], ["TTN S0 Missense_Mutation"]))
    assert found.select("missing", "risk_group").row(1) == ("TP53, KRAS G12C and MLL3", None)


def test_copy_number_and_a_clinical_result_of_a_genes_name_are_read_alike_in_any_file(
    simulate, empty_home, tmp_path
):
    table = simulate()
    patients = table.select("patient_id", "os_months", "os_status", EGFR=pl.col("site"))
    levels = np.where(table["signal"] > 0, "2", "0")

    def opened(rows, blank=False):
        calls = [(f"P{row}", "EGFR" if row % 3 else "TTN", "L858R") for row in rows]
        sequenced(tmp_path, patients[rows], calls)
        lines = [["Hugo_Symbol", *(f"P{row}" for row in rows)], ["TTN", *["-1"] * len(rows)]]
        lines.append(["MET", "NA" if blank else levels[rows[0]], *levels[rows[1:]]])
        (tmp_path / "data_cna.txt").write_text("\n".join(map("\t".join, lines)))
        return cohortlens.load(*(tmp_path / name for name in ("patients.csv", "calls.maf", "data_cna.txt")))

    everyone, features = opened(list(range(len(table)))), ["EGFR", "EGFR (clinical)", "MET amplification"]
    cohortlens.models.keep("first", everyone, features=features, models="cox", folds=2)
    rows = [row for row in range(0, len(table), 3) if levels[row] == "0"][:4]
    apart, together = (scored(data).drop("in_training") for data in (opened(rows), everyone))
    assert apart.row(0) == pytest.approx(together.row(rows[0]))
    assert scored(opened(rows, blank=True))["missing"].to_list() == ["MET amplification", None, None, None]


def test_typed_genes_are_unknown_unless_the_patient_was_sequenced(genomic):
    patients, calls, together = genomic
    who = next(p for p in patients["patient_id"] if [g for q, g, _ in calls if q == p] == ["TTN"])
    age = {"age": patients.filter(patient_id=who)["age"][0]}
    assert cohortlens.models.score("first", age).summary["risk_group"] is None
    typed = cohortlens.models.score("first", age, sequenced=True).summary
    assert typed["predicted"] == pytest.approx(together.filter(patient=who)["predicted"][0])


def test_each_rows_gaps_are_named_and_only_those_that_matter_cost_the_class(simulate, empty_home):
    cohortlens.models.keep("first", cohortlens.from_frame(simulate()), models="cox", folds=2)
    rows = [
        ("whole", 60, "north", 0.1, 1.0),
        ("only an age", 80, None, None, None),
        ("no noise", 60, "north", None, 1.0),
        ("new site", 60, "east", 0.1, 1.0),
        ("age in days", 21_900, "north", 0.1, 1.0),
    ]
    table = pl.DataFrame(rows, ["patient_id", "age", "site", "noise", "signal"], orient="row")
    found = scored(table).select("patient", "risk_group", "missing", "unknown_level", "out_of_range")
    assert set(found.rows()) == {
        ("whole", "High risk", None, None, None),
        ("only an age", None, "noise, signal and site", None, None),
        ("no noise", "High risk", "noise", None, None),
        ("new site", "High risk", None, "site", None),
        ("age in days", None, None, None, "Age"),
    }
    for row in range(table.height):
        assert scored(table[row]).row(0) == pytest.approx(scored(table).filter(patient=rows[row][0]).row(0))


@pytest.mark.parametrize("written", ["<1", ">= 0.5", "pending"])
def test_a_limit_or_a_word_is_read_alike_alone_and_among_numbers(simulate, empty_home, written):
    cohortlens.models.keep(
        "first", cohortlens.from_frame(simulate()), features="age,signal", models="cox", folds=2
    )
    new = simulate(40, seed=1, prefix="Q").select("patient_id", "age", pl.col("signal").round(2).cast(str))
    new[0, "signal"] = written
    alone, together = (scored(data).select("predicted", "risk_group").row(0) for data in (new[0], new))
    assert alone == pytest.approx(together)
    if written != "pending":
        typed = cohortlens.models.score("first", {"age": new["age"][0], "signal": written})
        assert typed.summary["predicted"] == pytest.approx(together[0])


def test_patients_without_a_class_are_in_no_judged_risk_group(simulate, empty_home):
    cohortlens.models.keep("first", cohortlens.from_frame(simulate()), models="cox", folds=2)
    new = simulate(100, seed=1, prefix="Q").with_columns(
        signal=pl.when(pl.int_range(100) >= 30).then("signal")
    )
    result = cohortlens.run("apply", cohortlens.from_frame(new), model="first")
    assert (result.summary["judged"], result.summary["without_class"]) == (100, 30)
    given = result.tables["predictions"]["risk_group"].drop_nulls().value_counts()
    assert set(result.tables["risk_groups"].select("group", "n").rows()) == set(given.rows())


def test_the_chosen_threshold_and_risk_groups_are_kept(simulate, empty_home):
    cuts = {"threshold": 0.9, "risk_groups": 3}
    cohortlens.models.keep("first", cohortlens.from_frame(simulate()), models="cox", folds=2, **cuts)
    new = simulate(100, seed=1)
    found = scored(new)
    assert found["called_positive"].equals(found["predicted"] >= 0.9)
    assert found["risk_group"].n_unique() == 3
    judged = cohortlens.run("apply", cohortlens.from_frame(new), model="first")
    assert judged.tables["risk_groups"].height == 3
    assert scored(new, risk_groups=2)["risk_group"].n_unique() == 2


@pytest.mark.parametrize(
    "options",
    [
        {"models": "survival-forest", "trees": 20},
        {"models": "svm", "outcome": "response"},
        {"models": "linear", "outcome": "response_depth"},
    ],
    ids=["survival", "class", "number"],
)
def test_typed_in_or_picked_a_patient_gets_the_files_row(simulate, empty_home, options, capsys):
    cohortlens.models.keep("first", cohortlens.from_frame(simulate()), folds=2, **options)
    new = simulate(12, seed=1, prefix="Q").select("patient_id", "age", "site", "noise", "signal")
    expected = scored(new).filter(patient="Q3").drop("patient").row(0, named=True)
    picked = cohortlens.run("kept-patient", cohortlens.from_frame(new), model="first", patient="Q3")
    values = new.drop("patient_id").row(3, named=True)
    flags = [f"--values={name}={value}" for name, value in values.items()]
    assert main(["kept-patient", "--model", "first", *flags, "--json"]) == 0
    for found in (picked.summary, json.loads(capsys.readouterr().out)["summary"]):
        assert found == pytest.approx(expected)
    assert picked.tables["why"]["variable"][0] == "signal"
    assert picked.tables["why"].equals(cohortlens.models.score("first", values).tables["why"])


@pytest.mark.parametrize("combination", ["LASSO", "LASSO + GBM", "RSF"])
def test_a_kept_signature_gives_its_own_scores_to_a_file_and_to_one_patient(combination, empty_home):
    cohort = cohortlens.load("simulated-expression")
    options = {"split_by": "study", "combination": combination, "candidates": 8}
    chosen = cohortlens.run("signature", cohort, **options).tables
    own, genes = chosen["scores"].filter("used_to_fit"), chosen["genes"]["gene"]
    cohortlens.models.keep_signature("genes", cohort, **options)
    found = own.join(scored(cohort, "genes"), on="patient", suffix="_kept")
    assert found["in_training"].all()
    # A forest's own training patients are scored out of bag.
    if combination != "RSF":
        assert found["score_kept"].to_numpy() == pytest.approx(found["score"].to_numpy(), abs=1e-6)
    clear = found.filter(pl.col("score_kept").abs() > 1e-6)
    assert (clear["risk_group_kept"] == "High risk").equals(clear["score_kept"] > 0)
    row = cohort.ids.index_of(found["patient"][0])
    typed = cohortlens.models.score("genes", cohort.table(genes).row(row, named=True)).summary
    assert (typed["score"], typed["predicted"]) == pytest.approx(found["score_kept", "predicted"].row(0))


def test_the_command_line_keeps_a_signature(empty_home):
    assert main(["keep-signature", "genes", "simulated-expression", "--combination", "SuperPC"]) == 0
    assert cohortlens.models.find("genes").body["model"] == "SuperPC signature"


def damage(folder, field, change):
    description = json.loads((folder / "model.json").read_text())
    name = description["value"]["fields"]["model"]["fields"]["pipeline"]["fields"]["model"]["fields"][field]
    arrays = dict(np.load(folder / "arrays.npz"))
    key = next(iter(name.values()))
    np.savez(folder / "arrays.npz", **arrays | {key: change(arrays[key])})


@pytest.mark.parametrize(
    ("model", "field", "change"),
    [
        ("survival-forest", "left", lambda left: np.where(left < 0, left, 10**8)),
        ("survival-forest", "left", np.zeros_like),
        ("survival-forest", "feature", lambda feature: feature + 10**8),
        ("survival-forest", "roots", lambda roots: roots - 10**8),
        ("survival-forest", "value", lambda value: value[:5]),
        ("cart", "right", np.zeros_like),
        ("cox", "coefficients", lambda own: own * np.nan),
        ("cox", "coefficients", lambda own: own[1:]),
        ("xgboost", "saved", lambda own: own[:500]),
    ],
)
def test_a_damaged_model_of_the_first_format_is_refused(empty_home, model, field, change):
    backup.restore(FOLDER / "format-1.zip")
    damage(cohortlens.models.find(model).folder, field, change)
    with pytest.raises(cohortlens.InputError, match="damaged"):
        cohortlens.models.score(model, {"age": 60})


def test_any_change_to_a_models_numbers_is_noticed(simulate, empty_home):
    cohortlens.models.keep("first", cohortlens.from_frame(simulate()), models="cox", folds=2)
    damage(cohortlens.models.find("first").folder, "coefficients", lambda own: -own)
    with pytest.raises(cohortlens.InputError, match="damaged"):
        cohortlens.models.score("first", {"age": 60})


@pytest.mark.parametrize("states", [(0.0, 1.0), ("no", "yes"), ("WT", "Mutant"), (False, True)])
def test_genes_written_as_columns_score_as_calls_do(genomic, states):
    genes = {"TP53": [states[1], states[0], None], "KRAS G12C": [states[0]] * 3, "MLL3": [states[0]] * 3}
    found = scored(pl.DataFrame({"patient_id": ["a", "b", "c"], "age": 60, **genes}))
    typed = [
        cohortlens.models.score("first", {"age": 60} | own, sequenced=True).summary["predicted"]
        for own in ({"TP53": "mutated"}, {})
    ]
    assert found["predicted"][:2].to_list() == pytest.approx(typed)
    assert found.select("missing", "unknown_level").rows() == [(None, None), (None, None), ("TP53", None)]


def test_a_row_names_every_input_that_it_lacks(simulate, empty_home):
    table, names = simulate(), [f"lab_{letter}" for letter in "abcdefgh"]
    labs = np.random.default_rng(0).normal(size=(table.height, 8))
    table = table.hstack(pl.DataFrame(labs, names, orient="row"))
    cohortlens.models.keep(
        "first", cohortlens.from_frame(table), features=["age", *names], models="cox", folds=2
    )
    [missing] = scored(table[0].with_columns(pl.lit(None, pl.Float64).alias(n) for n in names))["missing"]
    assert missing.count("lab") == 8
