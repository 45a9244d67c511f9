"""One table, saved in the ways that people save it."""

import datetime
import gzip
import re

import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter

import cohortlens
from cohortlens import InputError
from cohortlens.data.cohort.endpoints import event_counts

CLEAN = """patient_id;site;platelets;change;start_date;os_months;os_status
001;Zürich;3147;-2.25;2019-02-27;24.5;Dead
002;Leeds;980;5.75;2019-08-14;18.25;Alive
003;Zürich;1769;-3.5;2020-03-01;3.5;Dead
004;Leeds;2210;0.5;2020-06-30;1.75;Dead
"""
ROWS = [
    ("001", "Zürich", 3147, -2.25, datetime.date(2019, 2, 27), 24.5, "Dead"),
    ("002", "Leeds", 980, 5.75, datetime.date(2019, 8, 14), 18.25, "Alive"),
    ("003", "Zürich", 1769, -3.5, datetime.date(2020, 3, 1), 3.5, "Dead"),
    ("004", "Leeds", 2210, 0.5, datetime.date(2020, 6, 30), 1.75, "Dead"),
]
HEADER = CLEAN.splitlines()[0].split(";")


def grouped(text, mark):
    return re.sub(r";(\d)(\d{3});", rf";\1{mark}\2;", text)


def serial(match):
    return str((datetime.date.fromisoformat(match[0]) - datetime.date(1899, 12, 30)).days)


FORMS = {
    "commas": CLEAN.replace(";", ","),
    "tabs and Windows line ends": CLEAN.replace(";", "\t").replace("\n", "\r\n"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.encode("utf-16"),
    "a byte-order mark": CLEAN.encode("utf-8-sig"),
    "decimal commas": CLEAN.replace(".", ","),
    "decimal commas and thousands points": grouped(CLEAN.replace(".", ","), "."),
    "thousands commas": grouped(CLEAN, ","),
    "a title, empty rows and a total": "Trial 7;;;;;;\n\n"
    + CLEAN.replace("\n003", "\n;;;;;;\n003")
    + "Total;;8106;;;;\n",
    "a row of units": CLEAN.replace("\n", "\n;;10^9/L;%;-;months;\n", 1),
    "the header repeated": CLEAN.replace("003", ";".join(HEADER) + "\n003"),
    "a code fence": f"```\n{CLEAN}```\n",
    "spaces around cells": CLEAN.replace(";", " ; "),
    "negatives in brackets": re.sub(r";-([\d.]+)", r";(\1)", CLEAN),
    "a trailing minus": re.sub(r";-([\d.]+)", r";\1-", CLEAN),
    "full-width digits": CLEAN.replace("24.5", "２４.５"),
    "a decomposed accent": CLEAN.replace("ü", "u\u0308", 1),
    "a status typed another way": CLEAN.replace("Dead", "dead.", 1),
    "dates with the day first": re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3.\2.\1", CLEAN),
    "dates as day numbers": re.sub(r"\d{4}-\d\d-\d\d", serial, CLEAN),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_gives_the_same_patients_when_saved_with(form, write):
    cohort = cohortlens.load(write("trial.csv", FORMS[form]))
    assert cohort.frame.rows() == ROWS
    assert event_counts(cohort, cohort.endpoint("OS")) == "3 events, 1 censored"


def test_parquet_gzip_and_data_frames_give_the_same_patients(write, tmp_path):
    frame = pl.DataFrame(ROWS, HEADER, orient="row")
    frame.write_parquet(tmp_path / "trial.parquet")
    assert cohortlens.load(tmp_path / "trial.parquet").frame.rows() == ROWS
    assert cohortlens.load(write("trial.csv.gz", gzip.compress(CLEAN.encode()))).frame.rows() == ROWS
    assert cohortlens.from_frame(frame.to_pandas()).frame.rows() == ROWS


def test_a_workbook_is_read_below_its_title_and_without_its_sheet_of_remarks(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "trial.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("Read me").write_column(
            0, 0, ["About", "Exported in March", "Ask the data manager"]
        )
        sheet = book.add_worksheet("Patients")
        sheet.write(0, 1, "Trial 7")
        for row, values in enumerate([HEADER, *ROWS], 2):
            sheet.write_row(row, 1, values)
    assert (
        cohortlens.load(path).frame.rows() == cohortlens.load(path, sheets=["patients"]).frame.rows() == ROWS
    )
    with pytest.raises(InputError, match="The sheets are Read me and Patients"):
        cohortlens.load(path, sheets=["Visits"])


@pytest.mark.parametrize(("mark", "decimal"), [(",", "."), (".", ",")])
@pytest.mark.parametrize("separator", ";\t")
def test_a_mark_that_may_be_decimals_or_thousands_is_asked_about(write, mark, decimal, separator):
    path = write("trial.csv", f"patient_id;days;status\nA;1{mark}250;1\nB;980;0\n".replace(";", separator))
    with pytest.raises(InputError, match=f"“1{mark}250” could mark decimals or thousands"):
        cohortlens.run("survival", cohortlens.load(path), cache=False)
    settled = cohortlens.load(path, recipe={"columns": {"days": {"decimal": decimal}}})
    assert settled.column("days").to_list() == [1250, 980]


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_spss_and_stata_files_keep_their_labels_and_order_of_levels(tmp_path, kind):
    getattr(pyreadstat, f"write_{kind}")(
        pd.DataFrame({"smk": [2, 1, 3], "wt": [70.5, 81.0, 64.0]}),
        str(path := tmp_path / f"trial.{kind}"),
        column_labels=["Smoking", "Weight (kg)"],
        variable_value_labels={"smk": {1: "rarely", 2: "often", 3: "daily"}},
    )
    cohort = cohortlens.load(path)
    assert cohort.column("Smoking").to_list() == ["often", "rarely", "daily"]
    assert cohort.variable("smk").levels == ("rarely", "often", "daily")
    assert cohort.variable("wt").axis_title == "Weight (kg)"


def test_adtte_gives_an_endpoint_for_each_parameter(write):
    subjects = write("adsl.csv", "USUBJID,TRT01P\nA,Drug\nB,Placebo\n")
    times = write(
        "adtte.csv",
        "USUBJID,PARAMCD,AVAL,AVALU,CNSR\nA,OS,300,DAYS,1\nA,PFS,90,DAYS,0\nB,OS,200,DAYS,0\nB,PFS,50,DAYS,0\n",
    )
    cohort = cohortlens.load(subjects, times)
    assert {name: (e.unit, event_counts(cohort, e)) for name, e in cohort.endpoints.items()} == {
        "OS": ("days", "1 event, 1 censored"),
        "PFS": ("days", "2 events, 0 censored"),
    }
    assert cohort.treatment.levels == ("Placebo", "Drug")


def test_a_redcap_export_takes_labels_from_its_dictionary_and_has_one_row_for_each_record(write):
    dictionary = write(
        "dictionary.csv",
        'Variable / Field Name,Field Type,Field Label,"Choices, Calculations, OR Slider Labels",Identifier?\n'
        'study_no,text,Number,,\nhist,radio,Histology,"1, Squamous | 2, Adeno",\n'
        "kin,text,Next of kin,,y\nwt,text,Weight,,\n",
    )
    export = write(
        "export.csv",
        "study_no,redcap_event_name,hist,kin,wt\n1,base,2,Ann,70\n1,week_6,,,68\n2,base,1,Bo,81\n",
    )
    cohort = cohortlens.load(export, dictionary)
    assert cohort.table(["Histology", "wt (base)", "wt (week_6)"]).rows() == [
        ("Adeno", 70, 68),
        ("Squamous", 81, None),
    ]
    assert (cohort.variable("kin").role, cohort.variable("wt (week_6)").role) == (
        "identifier",
        "after_baseline",
    )


def test_describe_names_identifiers_without_showing_their_values(read):
    cohort = read(
        patient_id="AB",
        last_name=["Doe", "Roe"],
        MRN=[4471, 9913],
        dob=["03/02/1950", "05/04/1961"],
        age=[70, 159],
    )
    result = cohortlens.run("describe", cohort, cache=False)
    assert result.summary["identifiers"] == ["last_name", "MRN", "dob"]
    assert result.tables["variables"]["values"].to_list()[:3] == ["2 distinct"] * 3
    assert "1950" not in " ".join(result.notes)
    assert result.tables["problems"].rows() == [("B", "age is outside 0 to 120", "159")]


def test_utf8_whose_only_special_character_is_a_minus_sign_is_read_as_utf8(read):
    assert read(change=["−0.1185", "2.5", "−3.25"] * 20).column("change")[:3].to_list() == [
        -0.1185,
        2.5,
        -3.25,
    ]
