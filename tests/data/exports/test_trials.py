"""ADaM's flags and qualifiers, and what REDCap and statistical packages call missing."""

import pandas as pd
import pyreadstat
import pytest

import cohortlens
from tests.data.exports.tables import questions, survival, tsv

ADSL = tsv("USUBJID|AGE|ITTFL|EOSSTT\nA|50|Y|COMPLETED\nB|60|Y|ONGOING\nC|70|Y|ONGOING\nD|80|N|")


def test_a_study_folder_gives_the_flagged_rows_of_the_intention_to_treat_population(write):
    adtte = """USUBJID|PARAMCD|PARAM|PARQUAL|AVAL|CNSR|ANL01FL
        A|OS |Overall survival (days)||300|0|Y
        B|OS |Overall survival (days)||400|2|Y
        C|OS |Overall survival (days)||500|0|
        D|OS |Overall survival (days)||10 |0|Y
        A|PFS|Progression-free survival (days)|INVESTIGATOR|100|0|Y
        B|PFS|Progression-free survival (days)|INVESTIGATOR|200|1|Y
        A|PFS|Progression-free survival (days)|CENTRAL|90 |0|
        B|PFS|Progression-free survival (days)|CENTRAL|150|0|"""
    write("adam/adtte.tsv", tsv(adtte))
    write("adam/adae.tsv", tsv("USUBJID|AESEQ|AETERM\nA|1|Rash\nA|2|Nausea"))
    folder = write("adam/adsl.tsv", ADSL).parent
    cohort = cohortlens.load(folder)
    assert cohort.ids.to_list() == ["A", "B", "C"]
    assert survival(cohort) == {"A": (300, True), "B": (400, False)}
    assert survival(cohort, "PFS_INVESTIGATOR") == {"A": (100, True), "B": (200, False)}
    assert survival(cohort, "PFS_CENTRAL") == {"A": (90, True), "B": (150, True)}
    assert cohort.variable("EOSSTT").role == "after_baseline"
    assert any("adae" in finding.text for finding in cohort.findings)
    assert not questions(cohort)
    assert survival(cohortlens.load(folder, recipe={"population": "all"}))["D"] == (10, True)


def test_redcaps_missing_codes_and_unfilled_forms_are_missing(write):
    dictionary = """field_name|form_name|field_type|field_label|select_choices_or_calculations
        record_id|entry|text|ID|
        site|entry|text|Site|
        ldh|entry|text|LDH|
        smoker|entry|radio|Smoker|0, No ; 1, Yes ; 9, Not asked
        mets|staging|checkbox|Metastases|1, Liver ; 2, Bone"""
    export = """record_id|site|ldh|smoker|entry_complete|mets___1|mets___2|mets___unk|staging_complete
        1|MSK|210 |1   |2|1|0|0|2
        2|MGH|NASK|0   |2|0|0|0|2
        3|UNK|INV |9   |2|0|0|0|0
        4|MGH|340 |ASKU|2|0|0|1|2"""
    paths = write("export.tsv", tsv(export)), write("fields.tsv", tsv(dictionary).replace(";", "|"))
    cohort = cohortlens.load(*paths)
    assert cohort.column("site").to_list() == ["MSK", "MGH", None, "MGH"]
    assert cohort.column("ldh").to_list() == [210, None, None, 340]
    assert cohort.column("smoker").to_list() == ["Yes", "No", None, None]
    assert cohort.column("mets___1").to_list() == ["Yes", "No", None, None]
    assert cohortlens.load(paths[0]).column("mets___1").null_count() == 2


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_a_code_labelled_as_no_answer_is_missing_and_a_finding_is_not(tmp_path, kind):
    frame = pd.DataFrame({"id": [1.0, 2, 3, 4, 5], "scan": [1.0, 2, 3, 8, 9], "packs": [5.0, 20, 31, 12, -8]})
    labels = {
        "scan": {1: "Clear", 2: "Unknown primary", 3: "Equivocal", 8: "Not asked", 9: "Don't know"},
        "packs": {-8: "Not asked"},
    }
    getattr(pyreadstat, f"write_{kind}")(
        frame, path := str(tmp_path / f"a.{kind}"), variable_value_labels=labels
    )
    cohort = cohortlens.load(path)
    assert cohort.column("scan").to_list() == ["Clear", "Unknown primary", "Equivocal", None, None]
    assert cohort.column("packs").to_list() == [5, 20, 31, 12, None]
