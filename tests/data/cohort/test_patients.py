import numpy as np
import polars as pl
import pytest

import cohortlens
from cohortlens.data.findings import Question
from tests.data.simulated import AGES, IDS, MONTHS, SEXES, STARTS, N, answered, assert_true, coded

TABLE = pl.DataFrame({"age": AGES, "sex": SEXES, "os_months": MONTHS, "dead": coded(1, 0)})
NAMES = [
    f"{a} {b}"
    for a in ["Ann", "Bo", "Cy", "Di", "Ed", "Flo", "Gus", "Hal", "Ida", "Jo"]
    for b in ["Ash", "Beck", "Cole", "Dunn", "Eck", "Fay", "Gale", "Holt", "Ives"]
]


def repeated(table):
    return pl.concat([table, table[10:35]])


@pytest.mark.parametrize(
    ("header", "ids"),
    [
        ("Hasta no", IDS),
        ("Aktenzeichen", range(1, N + 1)),
        ("Chart number", range(7_000_001, 7_009_001, 100)),
        ("Wer", NAMES),
    ],
)
def test_repeated_rows_count_once_under_any_id_header(header, ids):
    assert_true(cohortlens.from_frame(repeated(TABLE.with_columns(pl.Series(header, ids)))))


def test_repeated_rows_without_an_id_are_a_question_unless_chance_explains_them():
    assert_true(answered(lambda recipe: cohortlens.from_frame(repeated(TABLE), recipe=recipe), "once"))
    assert len(cohortlens.from_frame(TABLE.select("sex", "dead", decade=pl.col("age") // 10))) == N


@pytest.mark.parametrize(
    ("header", "ids"), [("MRN", [f"{8_000_000 + 37 * n}" for n in range(N)]), ("Patient", NAMES)]
)
def test_a_record_number_or_name_joins_tables_and_shows_nowhere(write, header, ids):
    labs = pl.DataFrame({header: ids, "ldh": AGES * 3.0}).reverse()
    paths = (
        write("main.csv", TABLE.with_columns(pl.Series(header, ids)).write_csv()),
        write("labs.csv", labs.write_csv()),
    )
    cohort = cohortlens.load(*paths)
    assert cohort.numbers("ldh").tolist() == (AGES * 3).tolist()
    assert ids[0] not in str(cohortlens.run("patient-list", cohort).to_dict())
    assert cohortlens.load(*paths, recipe={"patient_id": header}).ids.to_list() == ids


def test_tables_numbered_from_one_are_joined_only_if_they_describe_the_same_people(write):
    first = write("first.csv", TABLE.with_row_index("id", 1).write_csv())

    def beside(**columns):
        second = pl.DataFrame(columns | {"ldh": AGES, "crp": AGES, "alb": AGES}).with_row_index("id", 1)
        return cohortlens.load(first, write("second.csv", second.write_csv()))

    assert len(beside(age_at_scan=AGES + 1, gender=(SEXES == "F").astype(int))) == N
    assert len(beside(Age=AGES[::-1])) == 2 * N
    with pytest.raises(Question, match="Are they the same people"):
        beside(os_months=np.roll(MONTHS, 1))


def test_rows_that_disagree_are_a_question_with_its_answers(read):
    columns = {"patient_id": ["A", "A", "B"], "age": [50, 51, 60]}
    assert answered(lambda recipe: read(recipe, **columns), "missing").column("age").to_list() == [None, 60]


def test_identifiers_are_found_by_content_and_stay_out_until_admitted():
    random = np.random.default_rng(0)
    private = {
        "Wer": NAMES,
        "Kennung": random.choice(9_000_000, N, replace=False) + 1_000_000,
        "Tag 1": [
            start.replace(year=start.year - age, day=1) for start, age in zip(STARTS, AGES, strict=True)
        ],
    }
    table = TABLE.with_columns(
        *(pl.Series(n, v) for n, v in private.items()),
        id=pl.Series(IDS),
        platelets=pl.Series(random.integers(150_000, 450_000, N)),
    )
    cohort = cohortlens.from_frame(table)
    assert {v.name for v in cohort.variables.values() if v.role == "identifier"} == set(private)
    admitted = cohortlens.from_frame(table, recipe={"columns": {"Kennung": {"role": "baseline"}}})
    assert admitted.variable("Kennung").role == "baseline"


def test_a_running_number_or_a_change_of_case_hides_no_repeated_patient():
    table = repeated(TABLE.with_columns(donor=pl.Series(IDS)))
    assert_true(cohortlens.from_frame(table.with_row_index("ID", 1)))
    assert_true(
        cohortlens.from_frame(
            table.with_columns(patient_id=pl.Series([*IDS, *map(str.lower, IDS[10:35])])).drop("donor")
        )
    )


def test_tables_with_their_own_running_numbers_join_by_the_id_that_they_share(write):
    first = TABLE.with_columns(Code=pl.Series(IDS))
    second = first.select("Code", ldh=pl.col("age") * 3).reverse()
    cohort = cohortlens.load(
        *(write(f"{n}.csv", t.with_row_index("No", 1).write_csv()) for n, t in enumerate((first, second)))
    )
    assert cohort.numbers("ldh").tolist() == (AGES * 3).tolist()
