"""Rows under a table that are no patients, and odd last patients that are."""

import numpy as np
import polars as pl
import pytest

import cohortlens
from cohortlens.data.readers import footers
from cohortlens.data.table import Table

AGES = np.array([54, 61, 47, 72, 66, 58, 69, 75, 50, 63, 44, 80])
MONTHS = np.array([3.5, 20.1, 8.2, 14.9, 30.4, 6.6, 11.3, 2.8, 25.7, 17.2, 40.3, 9.9])
TABLE = "id,arm,age,months,status,smoker\n" + "".join(
    f"K{n:02},{'AB'[n % 2]},{age},{months},{int(n % 3 > 0)},{n // 6}\n"
    for n, (age, months) in enumerate(zip(AGES, MONTHS, strict=True))
)
MEANS = f",,{AGES.mean():.1f},{MONTHS.mean():.2f},,\n"
SPREADS = f",,{AGES.std(ddof=1):.1f},{MONTHS.std(ddof=1):.2f},,\n"


@pytest.mark.parametrize(
    "footer",
    [
        f",,{AGES.sum()},{MONTHS.sum():.1f},8,6\n",
        ",,,,8,\n",
        ",,900,300,,\n",
        MEANS,
        f"Keskiarvo{MEANS}Keskihajonta{SPREADS}",
        f"Mean{MEANS}SD{SPREADS}n,12,12,12,12,12\nQ1,,53,7.8,,\nMax,,80,40.3,,\n",
        "Mean,A,55.5,19.9,,\nMean,B,68.2,11.9,,\n",
        "Total,6 A / 6 B,61.6 ± 11,,8 (67%),\n",
        "n = 12\n",
        "\nNotes\nK03 moved away, was seen once, wrote twice, called, came back, left, and was lost\n",
        "Confidential\n",
        "Exported by:,the registry,2024-03-01\n",
        "Key\nA,standard care\nB,new drug\n",
    ],
)
def test_a_footer_is_no_patient(write, footer):
    cohort = cohortlens.load(write("trial.csv", TABLE + footer))
    assert cohort.column("age").to_list() == AGES.tolist()
    assert [f.kind for f in cohort.findings if "Left out" in f.text and "K03" not in f.text] == ["rows"]


@pytest.mark.parametrize(
    "row",
    [
        "K12,,,,,",
        "extra-1,,,,,",
        ",A,62,14.2,1,0",
        ",,59,12.5,,",
        "SD,B,70,4.5,1,0",
        "K12,,999,999,,",
        "new,,52,7,1,",
    ],
)
def test_an_odd_last_patient_stays(write, row):
    assert len(cohortlens.load(write("trial.csv", f"{TABLE}{row}\n"))) == 13


def test_a_subtotal_goes_and_the_patients_after_it_stay(write):
    text = TABLE.replace("K06", "Subtotal site 1,,358,83.7,4,0\nK06") + "K12,A,60,5,1,0\n"
    assert len(cohortlens.load(write("trial.csv", text))) == 13


def test_the_last_group_of_a_sorted_table_stays_though_it_begins_with_the_minima():
    frame = pl.DataFrame({"arm": ["old"] * 5 + ["new"] * 3, "event": [*"10110010"], "t": [*"92456278"]})
    assert footers.rows(frame) == []


def test_names_and_genes_that_look_like_footers_stay():
    for keys in (["Ann", "Bo", "Cy", "Di", "Max"], ["KRAS", "TP53", "MYC", "CD274", "MAX"]):
        frame = pl.DataFrame({"key": keys, "a": ["1", "5", "2", "7", "3"], "b": ["4", "2", "8", "1", "6"]})
        assert footers.without_footer(Table("t", frame)).frame.height == 5
    frame = pl.DataFrame({"name": ["Ann Lee", "Bo Ek", "Ana de Souza"], "age": ["50", "60", None]})
    assert footers.without_footer(Table("t", frame)).frame.height == 3


def test_no_row_of_a_table_of_numbers_is_taken_for_a_statistic_but_its_sums():
    random = np.random.default_rng(0)
    for _ in range(150):
        height = random.integers(6, 30)
        frame = pl.DataFrame(
            {"t": random.lognormal(2, 1.5, height).round(), "e": random.integers(2, size=height)}
        )
        assert footers.rows(frame.cast(pl.String)) == []
    frame = pl.DataFrame({"age": AGES, "months": MONTHS})
    assert footers.rows(pl.concat([frame, frame.sum()])) == [12]


@pytest.mark.parametrize(
    "legend",
    [
        "Legend:,0 = dead; 1 = alive",
        '"smoker: 0=never, 1=ever; status: 0=dead, 1=alive"',
        ",,,,0 = dead,\n,,,,1 = alive,",
        "status,dead=0 alive=1",
    ],
)
def test_a_legend_labels_the_codes_of_its_own_column(write, legend):
    cohort = cohortlens.load(write("trial.csv", f"{TABLE}\n{legend}\n"))
    assert cohort.column("status").to_list() == ["dead", "alive", "alive"] * 4
    assert cohort.variable("smoker").levels in (("0", "1"), ("never", "ever"))


def test_a_legend_that_fits_two_columns_labels_neither(write):
    cohort = cohortlens.load(write("trial.csv", f"{TABLE}0 = low; 1 = high\n"))
    assert cohort.variable("smoker").levels == ("0", "1")
    assert [f.columns for f in cohort.findings if "not applied" in f.text] == [("status", "smoker")]
