"""GEO series matrices, SEER*Stat's case listings and CTRP's screen."""

import gzip

import pytest

import cohortlens
from tests.data.exports.tables import questions, survival, tsv

SERIES = tsv("""
    !Series_title|"Tumors, and one ""normal"" lung"
    !Sample_geo_accession|"GSM1"|"GSM2"|"GSM3"|"GSM4"
    !Sample_characteristics_ch1|"tissue: tumor"|"tissue: tumor"|"tissue: normal lung"|"tissue: normal-like"
    !Sample_characteristics_ch1|"age: 61"|"os (months): 30"|"age: 61"|"Age: 48; grade: 2"
    !Sample_characteristics_ch1|"os (months): 12"|"os event: 0"|"os (months): 12"|"os (months): 7.5"
    !Sample_characteristics_ch1|"os event: 1"|""|"os event: 1"|"os event: 1"
    !series_matrix_table_begin
    "ID_REF"|"GSM1"|"GSM2"|"GSM3"|"GSM4"
    "1007_s_at"|1.5|2.5|3.5|null
    "1053_at"|5.5|6.5|7.5|8.5
    !series_matrix_table_end""")


def test_a_series_is_read_by_each_cells_tag_and_without_normal_tissue(write):
    path = write("GSE1_series_matrix.txt.gz", gzip.compress(SERIES.encode()))
    cohort = cohortlens.load(path)
    assert survival(cohort) == {"GSM1": (12, True), "GSM2": (30, False), "GSM4": (7.5, True)}
    assert cohort.column("age").to_list() == [61, None, 48]
    assert cohort.column("1007_s_at").to_list() == [1.5, 2.5, None]
    (every,) = (choice.recipe for finding in cohort.findings for choice in finding.choices)
    assert len(cohortlens.load(path, recipe=every)) == 4


def test_a_series_without_values_opens_and_one_cut_short_does_not(write):
    lines = SERIES.splitlines()
    assert len(cohortlens.load(write("sequenced.txt", "\n".join(lines[:-3] + lines[-1:])))) == 3
    with pytest.raises(cohortlens.InputError, match="not a whole series"):
        cohortlens.load(write("short.txt", "\n".join(lines[:-1])))


COLUMNS = (
    "Patient ID|Year of diagnosis|Survival months|Vital status recode (study cutoff used)|"
    "SEER cause-specific death classification|Regional nodes positive (1988+)"
)
LISTING = """
    101|2015|0010|Dead |Dead (attributable to this cancer dx)|02
    101|2011|0058|Dead |Alive or dead of other cause|98
    102|2012|0071|Alive|Alive or dead of other cause|00
    103|2013|0004|Dead |Dead (attributable to this cancer dx)|Blank(s)
    104|2014|Unknown|Dead|Dead (missing/unknown COD)|14"""
FIRST_TUMORS = {"101": (58, True), "102": (71, False), "103": (4, True)}


def dictionary(variable_format, more=""):
    names = "".join(f"Var{place}Name={name}\r\n" for place, name in enumerate(COLUMNS.split("|"), 1))
    options = f"Variable format={variable_format}\r\nField delimiter=tab\r\nVariable names included=false"
    return f"[Export Options]\r\n{options}\r\n\r\n[Variables]\r\n{names}\r\n{more}"


@pytest.mark.parametrize("has_header", [True, False])
def test_a_case_listing_gives_each_patients_first_tumor(write, has_header):
    if not has_header:
        write("seer/export.dic", dictionary("labels"))
    cohort = cohortlens.load(write("seer/export.txt", tsv(COLUMNS * has_header + LISTING)).parent)
    assert survival(cohort) == FIRST_TUMORS
    assert survival(cohort, "DSS") == FIRST_TUMORS | {"101": (58, False)}
    assert cohort.column("Regional nodes positive (1988+)").to_list() == [None, 0, None, 14]
    assert not questions(cohort)


def test_a_listings_columns_keep_their_names(write):
    chosen = {"time": "Survival months", "event": COLUMNS.split("|")[3], "event_values": ["Dead"]}
    cohort = cohortlens.load(
        write("seer.txt", tsv(COLUMNS + LISTING)), recipe={"endpoints": {"mine": chosen}}
    )
    assert survival(cohort, "mine") == FIRST_TUMORS


def test_a_listing_in_days_keeps_its_oldest_patients(write):
    head = "Age recode with single ages and 90+|Survival Days|Vital status recode (study cutoff used)"
    cohort = cohortlens.load(
        write("seer.txt", tsv(f"{head}\n61 years|300|Dead\n90+ years|20|Dead\n55 years|900|Alive"))
    )
    assert cohort.column(head.split("|")[0]).to_list() == [61, 90, 55]
    assert (cohort.endpoint("OS").unit, survival(cohort)["2"]) == ("days", (20, True))


def test_seers_1_for_alive_is_never_a_death(write):
    rows = tsv("101|2011|58|0|0|1\n102|2012|71|1|0|0\n103|2013|4|0|1|3")
    with pytest.raises(cohortlens.InputError, match="event"):
        cohortlens.run("survival", cohortlens.load(write("named.txt", tsv(COLUMNS) + rows)), endpoint="OS")
    labels = '[Format=Vital status recode (study cutoff used)]\r\n1="Alive"\r\n0="Dead"\r\n'
    cohort = cohortlens.load(write("export.txt", rows), write("export.dic", dictionary("numeric", labels)))
    assert survival(cohort) == FIRST_TUMORS


def test_ctrps_numbers_become_lines_and_compounds(write):
    files = {
        "meta.per_experiment": "experiment_id|run_id|master_ccl_id\n1|7|31\n1|8|31\n2|7|32\n3|9|32",
        "meta.per_cell_line": "master_ccl_id|ccl_name|ccle_primary_site\n31|A549|lung\n32|MCF7|breast",
        "meta.per_compound": "master_cpd_id|cpd_name|top_test_conc_umol\n90|erlotinib|33\n91|olaparib|66",
        "data.per_cpd_well": "experiment_id|raw_value\n1|2",
        "data.curves_post_qc": "experiment_id|area_under_curve|master_cpd_id\n"
        "1|9.5|90\n1|14|91\n2|11|90\n3|12|90",
    }
    curves = [write(f"ctrp/v20.{name}.txt", tsv(text)) for name, text in files.items()][-1]
    cohort = cohortlens.load(curves.parent)
    assert dict(zip(cohort.ids, cohort.column("area_under_curve"), strict=True)) == {
        "A549 · erlotinib": 9.5,
        "A549 · olaparib": 14,
        "MCF7 · erlotinib": 11.5,
    }
    with pytest.raises(cohortlens.InputError, match="per_cell_line"):
        cohortlens.load(curves)
