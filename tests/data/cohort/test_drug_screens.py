import numpy as np
import polars as pl
import pytest

import cohortlens
from cohortlens.data.cohort.drug_screens.screen import Screen
from tests.analytics.features.drug_response.screens import frames, load, write


def responses(cohort):
    screen = Screen.of(cohort)
    names = zip(screen.lines.index, screen.drugs.index, cohort.numbers(screen.response().name), strict=True)
    return {(screen.lines.labels[line], screen.drugs.labels[drug]): y for line, drug, y in names}


def test_the_site_export_and_the_19_column_table_are_one_screen(real_data):
    files = [real_data / "gdsc" / name for name in ("GDSC2_LUAD_IC_2023-08-20.csv", "luad_19_columns.csv")]
    export, popular = map(cohortlens.load, files)
    assert responses(export) == pytest.approx(responses(popular))
    both = cohortlens.run("drug-screen", cohortlens.load(*files))
    assert (both.n, both.summary["lines"]) == (15_747, 62)
    assert both.summary["extrapolated"] == pytest.approx(0.77, abs=0.005)
    assert "pathway" in both.figures


def test_the_fitted_workbook_keeps_releases_and_ids_of_one_name_apart(tmp_path):
    rows = [
        (
            release,
            900_000 + line,
            f"Line-{line}",
            "LUAD",
            drug,
            "Gefitinib",
            "EGFR",
            0.002,
            2.0,
            shift + line,
            0.9,
        )
        for release, drug, shift in [("GDSC1", 1010, 0.0), ("GDSC2", 1010, 10.0), ("GDSC2", 1919, 20.0)]
        for line in range(4)
    ]
    names = "DATASET COSMIC_ID CELL_LINE_NAME TCGA_DESC DRUG_ID DRUG_NAME PUTATIVE_TARGET"
    names += " MIN_CONC MAX_CONC LN_IC50 AUC"
    pl.DataFrame(rows, schema=names.split(), orient="row").write_excel(tmp_path / "fitted.xlsx")
    cohort = cohortlens.load(tmp_path / "fitted.xlsx")
    drugs = cohortlens.run("drug-screen", cohort).tables["drugs"]
    assert drugs["drug"].to_list() == [
        f"Gefitinib ({n})" for n in ("1010, GDSC1", "1010, GDSC2", "1919, GDSC2")
    ]
    assert drugs["median"].to_list() == [1.5, 11.5, 21.5]
    assert drugs["share_extrapolated"].to_list() == [0.75, 1, 1]
    with pytest.raises(cohortlens.InputError, match="screened more than once"):
        cohortlens.run("drug-screen", cohort, drug="gefitinib")


def test_any_long_table_opens_with_concentrations_logged_and_replicates_averaged(tmp_path):
    table = pl.DataFrame({"cell line": [*"AABBA"], "compound": [*"xyxyx"], "IC50": [1.0, 10, 100, 0.1, 100]})
    expected = {("A", "x"): 10, ("A", "y"): 10, ("B", "x"): 100, ("B", "y"): 0.1}
    assert responses(load(tmp_path, table)) == pytest.approx({k: np.log(v) for k, v in expected.items()})


def test_a_row_for_each_dose_is_refused_with_what_to_give_instead(tmp_path):
    table = pl.DataFrame(
        {"cell line": [*"AABB"], "drug": "x", "dose": [1, 2, 1, 2], "viability": [0.9, 0.5] * 2}
    )
    with pytest.raises(cohortlens.InputError, match="one fitted response"):
        load(tmp_path, table)


def test_patients_with_a_line_of_therapy_a_drug_and_a_response_are_no_screen(tmp_path):
    table = pl.DataFrame({"line": [1, 2] * 10, "drug": [*"xyzw"] * 5, "response": np.arange(20.0)})
    with pytest.raises(cohortlens.InputError, match="not a drug screen"):
        cohortlens.run("drug-screen", load(tmp_path, table))


@pytest.mark.parametrize("layout", ["respelt", "words", "genes by lines", "long"])
def test_mutations_join_by_line_in_any_layout(tmp_path, layout):
    pairs, mutations = frames()
    other = {
        "respelt": mutations.reverse().with_columns(pl.col("CELL_LINE_NAME").str.replace("SIM-", "sim")),
        "words": mutations.with_columns(pl.col("KRAS_mut").replace_strict({0: "WT", 1: "Mut"})),
        "genes by lines": mutations.transpose(
            include_header=True, header_name="gene", column_names="CELL_LINE_NAME"
        ),
        "long": mutations.unpivot(
            index="CELL_LINE_NAME", variable_name="Genetic Feature", value_name="IS Mutated"
        ),
    }[layout]
    expected = pairs.join(mutations, on="CELL_LINE_NAME", maintain_order="left")["KRAS_mut"]
    assert load(tmp_path, pairs, other).codes("KRAS").tolist() == expected.to_list()


def test_a_maf_joins_by_its_sample_column_without_silent_calls(tmp_path):
    calls = [
        ("KRAS", "Missense_Mutation", "SIM-001"),
        ("KRAS", "Silent", "SIM-002"),
        ("TP53", "Nonsense_Mutation", "SIM-003"),
    ]
    maf = pl.DataFrame(
        calls, schema=["Hugo_Symbol", "Variant_Classification", "Tumor_Sample_Barcode"], orient="row"
    )
    states = dict(load(tmp_path, frames()[0], maf).table(["CELL_LINE_NAME", "KRAS"]).rows())
    assert [states[f"SIM-00{n}"] for n in "1234"] == [
        "mutated",
        "no variant detected",
        "no variant detected",
        None,
    ]


def test_a_line_without_features_is_not_profiled_and_never_wild_type(tmp_path):
    pairs, mutations = frames()
    cohort = load(tmp_path, pairs, mutations.tail(20))
    assert set(cohort.column("CELL_LINE_NAME").filter(cohort.codes("TP53") < 0)) == {
        f"SIM-00{n}" for n in "1234"
    }
    assert cohortlens.run("drug-screen", cohort).tables["genes"]["lines"].max() <= 20


def test_expression_joins_by_line_and_is_tested_per_sd(tmp_path):
    pairs, mutations = frames()
    values = np.random.default_rng(0).normal(5, 1, (25, mutations.height))
    values[0] += 8 * mutations["EGFR_mut"].to_numpy()
    matrix = pl.DataFrame(values, schema=mutations["CELL_LINE_NAME"].to_list(), orient="row")
    genes = pl.Series("gene", [f"G{number}" for number in range(25)])
    result = cohortlens.run("drug-screen", load(tmp_path, pairs, matrix.insert_column(0, genes)))
    assert "lines with more G0 are more sensitive to Compound 01" in result.headline


def test_features_of_other_lines_are_refused(tmp_path):
    pairs, mutations = frames()
    with pytest.raises(cohortlens.InputError, match="None of the lines"):
        cohortlens.load(*write(tmp_path, pairs, mutations.with_columns(pl.col("CELL_LINE_NAME") + "X")))
