"""Several sources, several samples, genes and derived variables."""

import numpy as np
import polars as pl
import pytest

import cohortlens
from cohortlens import InputError
from cohortlens.data.cohort import filters
from cohortlens.data.cohort.endpoints import follow_up

YES, NO = "mutated", "no variant detected"
SAMPLES = """patient_id,sample_id,sample_type
A,a1,Primary
A,a2,Metastasis
B,b1,Primary
C,c1,Metastasis
D,d1,Primary
"""
CALLS = """Hugo_Symbol,Tumor_Sample_Barcode,Variant_Classification,HGVSp_Short
KRAS,a2,Missense_Mutation,p.G12C
TP53,a1,Missense_Mutation,p.R273H
TP53,a2,Missense_Mutation,p.R273H
KRAS,b1,Silent,p.G12=
KRAS,c1,Missense_Mutation,p.Gly12Asp
"""


@pytest.fixture
def with_calls(write):
    return lambda **recipe: cohortlens.load(
        write("samples.csv", SAMPLES), write("calls.maf", CALLS), recipe=recipe
    )


def test_tables_of_the_same_patients_join_and_count_who_matched(write):
    cohort = cohortlens.load(
        write("main.csv", "patient_id,age\nA,50\nB,60\n"), write("lab.csv", "Subject,ldh\nC,300\nA,100\n")
    )
    assert cohort.frame.rows() == [("A", 50, 100), ("B", 60, None), ("C", None, 300)]
    assert "lab matched 1 of the 2 patients in main, and added 1." in cohort.notes


def test_cohorts_stack_and_near_matching_columns_pair_only_on_request(write):
    paths = [
        write("east.csv", "id,age,sex,PRIORTX\nA,50,F,3\n"),
        write("west.csv", "id,age,sex,PRIORTXC\nB,60,M,4\n"),
    ]
    assert cohortlens.load(*paths).table(["study", "PRIORTX"]).rows() == [("east", 3), ("west", None)]
    assert any("PRIORTXC and PRIORTX" in finding.text for finding in cohortlens.load(*paths).findings)
    assert cohortlens.load(*paths, recipe={"pairs": {"PRIORTXC": "PRIORTX"}}).column("PRIORTX").to_list() == [
        3,
        4,
    ]


def test_exact_repeats_collapse_and_conflicting_rows_are_listed(read):
    assert (
        "patients repeats 1 of its rows exactly. Each counts once."
        in read(patient_id="AAB", age=[50, 50, 60]).notes
    )
    conflicting = {"patient_id": "AAB", "age": [50, 51, 60]}
    with pytest.raises(InputError, match=r"A \(age: 50 or 51\)"):
        read(**conflicting)
    assert read({"conflicts": "blank"}, **conflicting).column("age").to_list() == [None, 60]
    assert read({"conflicts": "last"}, **conflicting).column("age").to_list() == [51, 60]
    assert len(read({"patient_id": "(none)"}, **conflicting)) == 3


@pytest.mark.parametrize(
    ("recipe", "kras"),
    [
        ({}, [YES, NO, YES, None]),
        ({"samples": "primary"}, [NO, NO, None, None]),
        ({"samples": "metastasis"}, [YES, None, YES, None]),
        ({"silent_variants": True}, [YES, YES, YES, None]),
        ({"all_profiled": True}, [YES, NO, YES, NO]),
    ],
)
def test_a_genes_three_states_follow_the_stated_rules(with_calls, recipe, kras):
    assert with_calls(**recipe).column("KRAS").to_list() == kras


def test_a_gene_typed_in_another_case_is_the_same_gene(write):
    cohort = cohortlens.load(write("calls.csv", "patient_id,gene\nA,KRAS\nB,KRAS\nC,Kras\nD,TP53\n"))
    assert cohort.column("KRAS").to_list() == [YES, YES, YES, NO]


def test_tcga_samples_join_their_patient_and_normal_tissue_is_left_out(write):
    patients = write("patients.csv", "bcr_patient_barcode,age\nTCGA-AA-0001,50\nTCGA-AA-0002,60\n")
    rna = write("rna.csv", "gene,TCGA.AA.0002.11A,TCGA.AA.0002.01A,TCGA.AA.0001.01A\nTP53,9.5,2.5,1.5\n")
    assert cohortlens.load(patients, rna).column("TP53").to_list() == [1.5, 2.5]


def test_copy_numbers_become_amplifications_and_deletions_by_a_stated_rule(write):
    cohort = cohortlens.load(write("cna.csv", "Hugo_Symbol,A,B,C,D,E,F\nMET,2,1,-1,-1.5,-2,NA\n"))
    assert cohort.codes("MET amplification").tolist() == [1, 0, 0, 0, 0, -1]
    assert cohort.codes("MET deletion").tolist() == [0, 0, 0, 1, 1, -1]
    assert any("−1.5 as deleted" in note for note in cohort.notes)


@pytest.mark.parametrize(
    "layout", ["genes in rows", "patients in rows", "genes last", "with remarks", "long"]
)
def test_a_matrix_gives_each_patient_the_same_values_in_any_layout(write, layout):
    values = np.random.default_rng(0).normal(5, 2, (120, 4)).round(2)
    genes = [f"{'ABCD'[gene % 4]}X{gene}" for gene in range(120)]
    by_gene = pl.DataFrame({"gene": genes, **dict(zip("DCBA", values.T, strict=True))})
    frame = {
        "genes in rows": by_gene,
        "patients in rows": by_gene.transpose(
            include_header=True, header_name="patient_id", column_names="gene"
        ),
        "genes last": by_gene.select(*"DCBA", "gene"),
        "with remarks": by_gene.with_columns(remarks=pl.lit("checked")),
        "long": by_gene.unpivot(index="gene", variable_name="patient_id"),
    }[layout]
    patients = write("patients.csv", "patient_id,age\nA,50\nB,60\nC,70\nD,80\nE,90\n")
    cohort = cohortlens.load(patients, write("rna.csv", frame.write_csv()))
    np.testing.assert_array_equal(cohort.matrix(genes), [*values.T[::-1], [np.nan] * 120])
    assert cohort.variable(genes[0]).block == "expression"


def test_a_word_in_a_matrix_is_named_and_costs_no_sample(write):
    with pytest.raises(InputError, match="column A: “about 3” is not a number"):
        cohortlens.load(write("rna.csv", "gene,A,B\nTP53,about 3,2.5\nKRAS,1.5,2\nEGFR,4,1\n"))


def test_genes_give_changes_sets_and_a_count(with_calls):
    cohort = with_calls(
        derived=[
            {"make": "change", "name": "G12C", "gene": "KRAS", "changes": ["G12C"]},
            {"make": "change", "name": "codon 12", "gene": "KRAS", "changes": ["G12"]},
            {"make": "gene_set", "name": "either", "genes": ["KRAS", "TP53"]},
            {"make": "mutation_count", "name": "count"},
        ]
    )
    assert cohort.table(["G12C", "codon 12", "either", "count"]).rows() == [
        (YES, YES, YES, 2),
        (NO, NO, NO, 0),
        (NO, YES, YES, 1),
        (None, None, None, None),
    ]


def test_a_recipe_file_replays_on_a_later_export(read, write):
    recipe = write(
        "recipe.toml",
        """derived = [
            {make = "bins", name = "ages", of = "age", cuts = [65, 50]},
            {make = "merge", name = "responded", of = "response", groups = {yes = ["CR", "PR"], no = ["PD"]}},
            {make = "log", name = "log tmb", of = "tmb", offset = 1},
            {make = "time_between", name = "wait", start = "biopsy", end = "dose", unit = "weeks"},
        ]""",
    )
    cohort = read(
        recipe,
        age=[49, 65, ""],
        response=["CR", "PD", "PR"],
        tmb=[0, 7, 3],
        biopsy=["2020-01-01"] * 3,
        dose=["2020-01-15", "2020-01-08", ""],
    )
    assert cohort.table(["ages", "responded", "log tmb", "wait"]).rows() == [
        ("<50", "yes", 0, 2),
        ("≥65", "no", pytest.approx(3), 1),
        (None, "yes", 2, None),
    ]
    assert cohort.variable("responded").role == "after_baseline"


def test_the_first_event_of_two_endpoints_converts_their_units(read):
    recipe = {"derived": [{"make": "first_event", "name": "EFS", "endpoints": ["OS", "RFS"]}]}
    cohort = read(
        recipe, os_days=[70, 70, 70], os_status=[1, 1, 0], rfs_weeks=[2, 5, 8], rfs_status=[1, 0, 0]
    )
    assert [values.tolist() for values in follow_up(cohort, cohort.endpoint("EFS"))] == [
        [14, 70, 56],
        [1, 1, 0],
    ]


def test_the_fingerprint_changes_with_any_value_or_meaning(read):
    columns = {"age": [50, 0], "sex": "FM"}
    changed = [
        {"age": [50, ""]},
        {"age": [0, 50]},
        {"sex": "MF"},
        {"recipe": {"columns": {"age": {"unit": "days"}}}},
    ]
    assert read(**columns).fingerprint == read(**columns).fingerprint
    assert len({read(**columns | change).fingerprint for change in [{}, *changed]}) == 5


def test_outcomes_and_record_numbers_beside_a_block_of_features_are_not_features(read):
    features = {f"texture_{number}": [1.5, 2.5, number] for number in range(110)}
    cohort = read(patient_id="ABC", MRN=[7, 8, 9], relapse=[0, 1, 1], followup=[3, 9, 4], **features)
    assert [v.name for v in cohort.variables.values() if v.role == "baseline"] == list(features)


def test_two_cohorts_with_their_own_kinds_of_calls_count_as_one_study(write):
    def patients(study):
        rows = [f"{study}{number},{50 + number % 9},{study.upper()}" for number in range(30)]
        return write(f"{study}_clinical_data.csv", "\n".join(["patient_id,age,project", *rows]))

    cohort = cohortlens.load(
        patients("east"),
        patients("west"),
        write("calls.csv", "patient_id,gene\neast0,TP53\neast1,TP53\n"),
        write("flags.csv", "gene,west0,west1,west2\nTP53,1,0,0\nCDKN2B,0,1,0\n"),
        write("copies.csv", "gene,east0,east1\nCDKN2B,-2,0\n"),
        recipe={"all_profiled": False},
    )
    assert cohort.name == "east and west"
    pairs = cohortlens.run("associations", cohort, cache=False).tables["pairs"]
    assert {"study", "project"} & {*pairs["first"], *pairs["second"]} == {"study"}
    east = filters.apply(cohort, ["study = east"])
    frequencies = cohortlens.run("oncoprint", east, genes=["CDKN2B"], cache=False).tables["frequencies"]
    assert frequencies.select("altered", "profiled").row(0) == (1, 2)


def test_a_missing_mark_far_down_a_wide_matrix_is_missing(write):
    rows = [[f"G{gene}", *["1.5"] * 100] for gene in range(60)]
    rows[-1][1] = "NA"
    lines = [["gene", *(f"S{sample}" for sample in range(100))], *rows]
    cohort = cohortlens.load(write("matrix.csv", "\n".join(map(",".join, lines))))
    assert cohort.column("G59")[:2].to_list() == [None, 1.5]
