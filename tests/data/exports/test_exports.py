"""Exports of other systems, in the forms in which they really come."""

import datetime

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import cohortlens
from cohortlens.data.cohort import filters

PATIENTS = pd.DataFrame({"id": [1.0, 2, 3, 4], "weight": [70.5, 81, 999, 64]})


def roles(cohort):
    return {variable.name: variable.role for variable in cohort.variables.values()}


@pytest.mark.parametrize("kind", ["sav", "dta", "xpt", "parquet"])
def test_empty_rows_of_a_typed_file_are_not_patients(tmp_path, kind):
    write = {
        "sav": pyreadstat.write_sav,
        "dta": pyreadstat.write_dta,
        "xpt": pyreadstat.write_xport,
        "parquet": pd.DataFrame.to_parquet,
    }[kind]
    write(PATIENTS.reindex(range(6)).assign(site=[*"ABAB", "", ""]), path := str(tmp_path / f"trial.{kind}"))
    assert cohortlens.load(path).ids.to_list() == ["1", "2", "3", "4"]


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_a_number_labelled_as_unknown_is_missing(tmp_path, kind):
    path = str(tmp_path / f"trial.{kind}")
    getattr(pyreadstat, f"write_{kind}")(PATIENTS, path, variable_value_labels={"weight": {999: "Unknown"}})
    cohort = cohortlens.load(path)
    assert cohort.column("weight").to_list() == [70.5, 81, None, 64]
    assert "999 (Unknown)" in cohort.findings[0].text


@pytest.mark.parametrize("kind", ["dta", "parquet"])
def test_single_precision_numbers_pass_a_filter_at_their_own_value(tmp_path, kind):
    write = pd.DataFrame.to_stata if kind == "dta" else pd.DataFrame.to_parquet
    write(PATIENTS.assign(creatinine=np.float32([0.7, 0.6, 0.9, 1.1])), path := tmp_path / f"trial.{kind}")
    assert filters.mask(cohortlens.load(path), "creatinine >= 0.7").tolist() == [True, False, True, True]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_the_row_numbers_of_a_filtered_data_frame_are_not_a_variable(tmp_path, kind):
    getattr(PATIENTS.iloc[[0, 1, 3]], f"to_{kind}")(path := tmp_path / f"trial.{kind}")
    assert list(cohortlens.load(path).variables) == ["weight"]


def test_a_time_late_in_the_evening_keeps_its_local_date():
    seen = pd.Timestamp("2020-01-01 23:30", tz="America/New_York")
    assert cohortlens.from_frame(PATIENTS.assign(seen=seen)).column("seen")[0] == datetime.date(2020, 1, 1)


def test_adtte_gives_its_analysed_rows_and_no_copy_of_the_outcome(write):
    rows = """usubjid,paramcd,aval,avalc,avisit,cnsr,startdt,adt,anl01fl,age
        A,OS,10,10,Week 1,0,2020-01-01,2020-01-10,Y,50
        A,OS,12,12,Week 1,0,2020-01-01,2020-01-12,,50
        B,os,30,30,Week 4,1,2020-01-01,2020-01-30,Y,60
        C,OS,20,20,Week 3,0,2020-01-01,2020-01-20,Y,70"""
    cohort = cohortlens.load(write("adtte.csv", rows))
    assert cohort.column("OS").to_list() == [10, 30, 20]
    assert cohort.endpoint("OS").unit == "days"
    assert [name for name, role in roles(cohort).items() if role == "baseline"] == ["startdt", "age"]


def test_redcap_fields_that_were_filled_in_later_are_after_baseline(write):
    rows = """record_id,redcap_event_name,redcap_repeat_instance,age,ldh,dose,visit_complete
        1,screening_arm_1,,60,,,
        1,month_6_arm_1,,,200,,2
        1,screening_arm_1,1,,,20,
        2,screening_arm_1,,50,,,"""
    later = dict.fromkeys(("ldh", "dose", "visit_complete"), "after_baseline")
    assert roles(cohortlens.load(write("export.csv", rows))) == {"age": "baseline"} | later


@pytest.mark.parametrize(
    ("header", "event"),
    [("record_id,redcap_event_name", "{}_arm_{}"), ("Record ID,Event Name", "{} (Arm {}: Drug)")],
)
def test_the_arms_of_a_redcap_project_share_their_columns(write, header, event):
    visits = [(1, "first", 70), (1, "second", 68), (2, "first", 80), (2, "second", 81)]
    rows = [f"{record},{event.format(when, record)},{weight}" for record, when, weight in visits]
    cohort = cohortlens.load(write("export.csv", "\n".join([f"{header},wt", *rows])))
    assert cohort.table(cohort.variables).rows() == [(70, 68, 68, "1"), (80, 81, 81, "2")]
    assert list(roles(cohort).values()) == ["baseline", "after_baseline", "after_baseline", "baseline"]


def test_a_redcap_dictionary_labels_a_resaved_export_and_hides_identifiers_at_every_event(write):
    dictionary = "field_name,field_type,field_label,select_choices_or_calculations,identifier\n"
    dictionary += (
        'record_id, text, ID,,\nhist, radio, Histology,"1, Squamous | 2, Adeno",\nkin, text, Kin,, y\n'
    )
    export = "RECORD_ID,REDCAP_EVENT_NAME,HIST,KIN\n1,a,2.0,Ann\n1,b,,Cy\n2,a,1.0,Bo\n"
    cohort = cohortlens.load(write("export.csv", export), write("dictionary.csv", dictionary))
    assert cohort.column("Histology").to_list() == ["Adeno", "Squamous"]
    assert roles(cohort) == {"HIST": "baseline"} | {
        f"KIN ({when})": "identifier" for when in ("a", "b", "latest")
    }


def test_a_gdc_maf_joins_by_barcode_though_it_names_cases_by_uuid(write):
    cases = "cases.submitter_id,demographic.vital_status\nTCGA-00-0001,Dead\nTCGA-00-0002,Alive\n"
    calls = "Hugo_Symbol,Variant_Classification,Tumor_Sample_Barcode,case_id\n"
    calls += (
        "TP53,Missense_Mutation,TCGA-00-0002-01A-11D,9f1c\nKRAS,Missense_Mutation,TCGA-00-0001-01A,77ab\n"
    )
    cohort = cohortlens.load(write("clinical.csv", cases), write("calls.csv", calls))
    assert cohort.column("TP53").to_list() == ["no variant detected", "mutated"]
