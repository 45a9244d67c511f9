"""Headers over several rows."""

import csv
import io

import pytest
import xlsxwriter

import cohortlens

BODY = [[f"K{n}", 40 + 3 * n, n + 0.5, n % 2, 2 * n + 1.5, int(n % 3 == 0)] for n in range(1, 9)]
LEAVES = ["Months", "Status"] * 2
STACKED = {
    "merged across": [["Patient", "", "PFS", "", "OS", ""], ["ID", "age", *LEAVES]],
    "merged across and down": [["ID", "age", "PFS", "", "OS", ""], ["", "", *LEAVES]],
    "repeated in each cell": [["ID", "age", "PFS", "PFS", "OS", "OS"], ["ID", "age", *LEAVES]],
    "under a title": [["Trial 9"], [], ["", "", "PFS", "", "OS", ""], ["ID", "age", *LEAVES]],
    "in three rows": [["", "", "Outcomes"], ["", "", "PFS", "", "OS", ""], ["ID", "age", *LEAVES]],
}


@pytest.fixture(params=["csv", "xlsx"])
def saved(request, tmp_path):
    def cohort(rows, **other_sheets):
        path = tmp_path / f"trial.{request.param}"
        if request.param == "csv":
            csv.writer(text := io.StringIO()).writerows(rows)
            path.write_text(text.getvalue())
            return cohortlens.load(path)
        with xlsxwriter.Workbook(path) as book:
            for name, content in {"Data": rows, **other_sheets}.items():
                sheet = book.add_worksheet(name)
                for index, row in enumerate(content):
                    sheet.write_row(index, 0, row)
        return cohortlens.load(path)

    return cohort


@pytest.mark.parametrize("form", STACKED)
def test_a_heading_goes_before_the_names_that_need_it(saved, form):
    cohort = saved(STACKED[form] + BODY)
    assert list(cohort.variables)[:5] == ["age", "PFS Months", "PFS Status", "OS Months", "OS Status"]
    assert cohort.column("OS Months").to_list() == [row[4] for row in BODY]
    assert cohort.endpoint("OS").time == "OS Months"


def test_a_codebook_row_labels_codes_and_keeps_what_it_cannot_apply(saved):
    header = ["ID", "ER", "scanner", "pain", "weight"]
    codebook = [
        "",
        "{0 = neg,\n1 = pos}",
        "Alpha=0, Beta Two=1",
        "0 = none, 10 = worst",
        "999 = not recorded",
    ]
    rows = [[f"K{n}", n % 2, n // 4, n, 999 if n == 2 else 60 + n] for n in range(8)]
    cohort = saved([header, codebook, *rows])
    assert cohort.column("ER").to_list() == ["neg", "pos"] * 4
    assert cohort.column("scanner").to_list() == ["Alpha"] * 4 + ["Beta Two"] * 4
    assert cohort.column("pain").to_list() == list(range(8))
    assert cohort.variable("pain").label == "pain (0 = none, 10 = worst)"
    assert cohort.column("weight").to_list()[:4] == [60, 61, None, 63]


@pytest.mark.parametrize("rule", [["", "-", "-"], ["----", "---", "______"]])
def test_a_row_of_dashes_is_no_patient(saved, rule):
    assert len(saved([["id", "age", "weight"], rule, *([f"K{n}", 50 + n, 70 + n] for n in range(6))])) == 6


def test_a_row_of_labels_labels_the_columns(saved):
    rows = [[f"K{n}", 50 + n, 70.5 + n] for n in range(6)]
    cohort = saved([["id", "q1", "q2"], ["Number", "Age at entry", "Body weight"], *rows])
    assert (len(cohort), cohort.variable("q2").label) == (6, "Body weight")


@pytest.mark.parametrize(
    "first",
    [["Lee", "unknown", "not done"], ["", "unknown", ""], ["Lee", ">89", "70 kg"], ["K0", "old", "obese"]],
)
def test_a_first_patient_with_words_for_numbers_stays(saved, first):
    assert (
        len(saved([["id", "age", "weight"], first, *([f"K{n}", 50 + n, 70 + n] for n in range(1, 9))])) == 9
    )


@pytest.mark.parametrize("saved", ["xlsx"], indirect=True)
def test_sheets_that_explain_the_data_give_codes_and_no_patients(saved):
    header = ["Patient ID", "smoker", "size"]
    cohort = saved(
        [header, *([f"K{n}", n % 2, "NC" if n < 5 else n + 0.5] for n in range(8))],
        Legend=[["Term", "Meaning"], ["NC", "Data not collected"], ["smoker", "0 = never, 1 = ever"]],
        Sheet3=[header, ["As given", "Taken from the notes of the first visit", "By ultrasound"]],
    )
    assert cohort.column("smoker").to_list() == ["never", "ever"] * 4
    assert cohort.column("size").to_list() == [None] * 5 + [5.5, 6.5, 7.5]
