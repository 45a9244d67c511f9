"""Ways in which cohort tools misread files."""

import datetime

import pytest

import cohortlens
from cohortlens import InputError
from cohortlens.data.cohort import filters
from cohortlens.data.cohort.endpoints import event_counts, follow_up, make_endpoint

TIMES = [3, 5, 8, 13, 21, 34]


def counts(cohort):
    return event_counts(cohort, next(iter(cohort.endpoints.values())))


def states(cohort, gene):
    return dict(zip(cohort.ids, cohort.column(gene), strict=True))


def test_a_status_of_ones_and_twos_is_asked_about_with_its_counts(read):
    cohort = read(time=TIMES, status=[2, 1, 2, 1, 1, 2])
    with pytest.raises(InputError, match=r"1 \(n = 3\) and 2 \(n = 3\).*--event-value"):
        counts(cohort)
    assert follow_up(cohort, make_endpoint(cohort, "time", "status", [2]))[1].tolist() == [1, 0, 1, 0, 0, 1]


@pytest.mark.parametrize("columns", [("time", "CNSR"), ("OS", "OS.CNSR")])
def test_zero_is_the_event_of_an_adam_censoring_flag(read, columns):
    assert (
        counts(read(**dict(zip(columns, (TIMES, [0, 0, 0, 0, 1, 1]), strict=True)))) == "4 events, 2 censored"
    )


@pytest.mark.parametrize("name", ["cens", "censored"])
def test_other_names_that_speak_of_censoring_are_asked_about(read, name):
    with pytest.raises(InputError, match=f"Which value of {name}"):
        make_endpoint(read(time=TIMES, **{name: [0, 0, 0, 0, 1, 1]}), "time", name)


@pytest.mark.parametrize(
    ("event", "none"),
    [
        ("1:DECEASED", "0:LIVING"),
        ("1:Progressed", "0:Not Progressed"),
        ("DECEASED", "LIVING"),
        ("Dead", "alive"),
        ("yes", "no"),
        (1, 0),
    ],
)
def test_plain_statuses_are_read_without_asking(read, event, none):
    assert counts(read(time=TIMES, status=[event, none, event, event, event, none])) == "4 events, 2 censored"


def test_padded_ids_stay_apart_and_a_treatment_called_none_is_a_level(read):
    cohort = read(patient_id=["001", "01", "1"], treatment=["None", "Drug", "None"])
    assert cohort.ids.to_list() == ["001", "01", "1"]
    assert cohort.treatment.levels == ("None", "Drug")


def test_missing_marks_leave_a_column_numeric(read):
    cohort = read(albumin=[35.5, ".", "NA", "#N/A", "[Not Available]", "'--", 41])
    assert cohort.column("albumin").to_list() == [35.5, None, None, None, None, None, 41]


def test_values_written_as_limits_stay_numbers_under_a_stated_rule(read):
    cohort = read(age=[45, ">89", 61], psa=["<0.1", 4.2, 0.7])
    assert cohort.table(["age", "psa"]).rows() == [
        pytest.approx(x) for x in [(45, 0.1), (89, 4.2), (61, 0.7)]
    ]
    assert "“>89”" in cohort.findings_on(["age"])[0].text


def test_genes_that_a_spreadsheet_made_dates_of_are_reported_and_never_merged(write):
    cohort = cohortlens.load(
        write("rna.csv", "gene,A,B\nTP53,1.5,2\n1-Mar,3.5,4\n1-Mar,5.5,6\n2-Sep,7.5,8\n")
    )
    assert cohort.table(["1-Mar", "1-Mar (2)", "2-Sep"]).row(0) == (3.5, 5.5, 7.5)
    assert any("into dates (1-Mar, 2-Sep)" in note for note in cohort.notes)


def test_impossible_times_are_listed_by_patient_and_time_zero_is_valid(read):
    cohort = read(
        patient_id="ABCD",
        os_months=[-2, 0, 10, 12],
        os_status=[1, 1, 0, 1],
        pfs_months=[-2, 0, 11, 6],
        pfs_status=[1, 1, 0, 1],
        start_date=["2020-01-05"] * 4,
        end_date=["2020-02-01"] * 3 + ["2019-12-31"],
    )
    problems = cohortlens.run("describe", cohort, cache=False).tables["problems"]
    assert len(cohort) == 4
    assert set(problems.select("patient", "problem").rows()) == {
        ("A", "OS is negative, so it ends before it starts"),
        ("A", "PFS is negative, so it ends before it starts"),
        ("C", "PFS is longer than OS"),
        ("D", "end_date is before start_date"),
    }


def test_day_against_month_is_asked_unless_a_row_settles_it(read):
    columns = {
        "diagnosis_date": ["03/04/2021", "05/06/2021"],
        "death_date": ["01/02/2022", ""],
        "last_contact": ["01/02/2022", "07/08/2022"],
    }
    with pytest.raises(InputError, match="day or the month first"):
        counts(read(**columns))
    assert read({"day_first": False}, **columns).column("diagnosis_date")[0] == datetime.date(2021, 3, 4)
    settled = read(**columns | {"last_contact": ["01/02/2022", "27/08/2022"]})
    assert settled.column("diagnosis_date")[0] == datetime.date(2021, 4, 3)
    assert settled.column("OS_months")[0] == pytest.approx(304 / 30.4375)


def test_a_man_with_one_sample_and_a_woman_with_four_are_two_patients(read):
    cohort = read(
        patient_id="ABBBB", sample_id=["s1", "s2", "s3", "s4", "s5"], sex="MFFFF", purity=[1, 2, 3, 4, 5]
    )
    assert cohort.table(["sex"]).rows() == [("M",), ("F",)]


def test_gdcs_two_rows_for_each_case_are_one_patient(write):
    header = "case_submitter_id vital_status days_to_death days_to_last_follow_up"
    header += " treatment_type treatment_or_therapy"
    rows = [
        f"{case} {kind} {given}"
        for case in ("A Dead 100 20", "B Alive '-- 300")
        for kind, given in (("Radiation", "yes"), ("Drug", "no"))
    ]
    cohort = cohortlens.load(write("clinical.tsv", "\n".join([header, *rows]).replace(" ", "\t")))
    assert [values.tolist() for values in follow_up(cohort, cohort.endpoint("OS"))] == [[100, 300], [1, 0]]
    assert cohort.column("Radiation given").to_list() == ["yes", "yes"]


@pytest.fixture
def panel_study(write):
    """Ten samples. The first five are on a panel that lists MLL3, and the tenth was not sequenced."""
    samples = [f"S{number}" for number in range(10)]
    files = {
        "data_clinical_sample.txt": ["PATIENT_ID SAMPLE_ID SITE", *(f"P{s[1]} {s} lung" for s in samples)],
        "data_mutations.txt": [
            "Hugo_Symbol Tumor_Sample_Barcode Variant_Classification",
            "KMT2C S0 Missense_Mutation",
            "KMT2C S1 Nonsense_Mutation",
            "TP53 S5 Missense_Mutation",
        ],
        "data_gene_panel_matrix.txt": [
            "SAMPLE_ID mutations",
            *(f"{s} {'wide' if s < 'S5' else 'narrow'}" for s in samples[:9]),
        ],
        "data_gene_panel_wide.txt": ["stable_id:wide", "gene_list: MLL3 TP53"],
        "data_gene_panel_narrow.txt": ["stable_id:narrow", "gene_list: TP53"],
        "case_lists/cases_sequenced.txt": ["case_list_ids: " + " ".join(samples[:9])],
    }
    paths = [write(f"study/{name}", "\n".join(lines).replace(" ", "\t")) for name, lines in files.items()]
    return cohortlens.load(paths[0].parent)


def test_a_gene_is_counted_among_those_whose_panel_has_it_under_either_name(panel_study):
    assert panel_study.column("KMT2C").to_list() == ["mutated"] * 2 + ["no variant detected"] * 3 + [None] * 5
    assert len(filters.apply(panel_study, ["KMT2C = not profiled"])) == 5


def test_a_sequenced_sample_without_a_call_has_no_variant_detected(panel_study):
    tp53 = states(panel_study, "TP53")
    assert (tp53["P5"], tp53["P8"], tp53["P9"]) == ("mutated", "no variant detected", None)


def test_types_are_fixed_at_import_and_editable(read):
    columns = {"grade": [1, 2, 3] * 5, "age": range(50, 65)}
    few = filters.apply(read(**columns), ["age < 59"])
    assert (len(few), few.variable("age").kind, few.variable("grade").levels) == (
        9,
        "number",
        ("1", "2", "3"),
    )
    assert read({"columns": {"grade": {"kind": "number"}}}, **columns).variable("grade").kind == "number"


def test_a_status_that_was_not_recorded_is_not_censoring(read):
    cohort = read(time=TIMES[:3], status=["Dead", "Alive", "Not recorded"])
    assert counts(cohort) == "1 event, 1 censored; time or status is missing for 1"


def test_death_from_another_cause_is_censored_in_disease_specific_survival(read):
    statuses = ["Died of disease", "Died of other causes", "Alive"]
    assert counts(read(os_months=TIMES[:3], os_status=statuses)) == "2 events, 1 censored"
    assert counts(read(dss_months=TIMES[:3], dss_status=statuses)) == "1 event, 2 censored"


def test_initials_and_words_are_one_level(read):
    assert read(sex=["M", "m", "Male", "F"]).column("sex").to_list() == ["Male", "Male", "Male", "F"]


def test_a_clinical_table_that_names_a_driver_gene_keeps_its_other_columns(read):
    cohort = read(patient_id="AB", gene=["EGFR", "KRAS"], mutation=["L858R", "G12C"], age=[50, 60])
    assert cohort.column("age").to_list() == [50, 60]
