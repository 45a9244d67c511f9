import tomllib

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import cohortlens
from benchmarks import disguises
from cohortlens.data.findings import Question
from tests.data.simulated import AGES, DAYS, DIED, IDS, MONTHS, N, answered, assert_true, coded, dated


@pytest.mark.parametrize(
    ("time", "header", "event", "censored"),
    [
        ("dfs_months", "dfs_status", "Alive with disease", "Alive, no evidence of disease"),
        ("os_months", "os_status", "Dead of other cause", "Alive with recurrence"),
        ("dss_months", "dss_status", "Died of cancer", "Died, unrelated"),
        ("pfs_months", "pfs_status", "Alive, progressed", "Not progressed"),
        ("rfs_months", "rfs_status", "Relapse present", "Relapse absent"),
        ("rfs_months", "Relapse", "(+)", "(-)"),
        ("rfs_months", "Recurrence free", "No", "Yes"),
        ("os_months", "Deceased", "Y", ""),
        ("os_months", "Status (2=dead, 1=alive)", "2", "1"),
        ("Überleben (Monate)", "Status", "verstorben", "lebt"),
        ("os_months", "Where now", "Died", "Living"),
    ],
)
def test_a_status_is_read_whole_and_for_its_endpoint(read, time, header, event, censored):
    assert_true(read(**{time: MONTHS, header: coded(event, censored)}))


@pytest.mark.parametrize(
    "witness",
    [
        {"Cause of death": coded("Lung", "")},
        {"Died on": dated(where=DIED)},
        {"Year of death": coded(2019, "")},
    ],
)
def test_another_column_shows_that_one_means_alive(read, witness):
    cohort = read(os_months=MONTHS, os_status=coded(0, 1), **witness)
    assert_true(cohort)
    assert any("0 means dead" in note for note in cohortlens.run("survival", cohort).notes)


def test_every_unclassed_status_has_its_answers_and_the_message_is_a_recipe(read):
    statuses = [f"code {n % 15}" if died else "Alive" for n, died in enumerate(DIED)]
    recipe = {}
    for _ in range(15):
        with pytest.raises(Question) as asked:
            cohortlens.run("survival", read(recipe, os_months=MONTHS, os_status=statuses))
        recipe = tomllib.loads("\n".join(str(asked.value).splitlines()[1:4]))
    assert_true(read(recipe, os_months=MONTHS, os_status=statuses))


def test_a_question_holds_up_only_what_uses_its_columns(read):
    cohort = read(
        os_months=MONTHS, os_status=coded(1, 0), pfs_months=MONTHS / 2, pfs_status=coded(2, 1), age=AGES
    )
    assert cohortlens.run("cox", cohort).n == N
    with pytest.raises(Question, match="pfs_status"):
        cohortlens.run("survival", cohort, endpoint="PFS")


DATES = {"Date of diagnosis": dated(0), "Date of death": dated(where=DIED), "Last seen alive": dated()}


@pytest.mark.parametrize(
    "others",
    [
        {"Last infusion date": dated(0.3)},
        {"Date form entered": dated(1.4), "Radiotherapy start": dated(0.2, np.arange(N) % 3 == 0)},
        {"Date of death": dated(where=DIED, blank="9999-12-31")},
        {"Date of death": dated(where=DIED, blank="1901-01-01")},
        {"Date of death": dated(where=DIED, blank="00/00/0000")},
        {"Date of last contact attempt": dated(1.5)},
        {name: [day.replace("-", "") for day in days] for name, days in DATES.items()},
    ],
)
def test_other_dates_and_their_order_change_no_endpoint(read, others):
    columns = DATES | others
    assert_true(read(**columns))
    assert_true(read(**dict(reversed(columns.items()))))


def test_two_starts_are_a_question_only_where_they_differ(read):
    assert_true(read(**DATES, **{"Date of surgery": dated(0)}))
    assert_true(
        answered(lambda recipe: read(recipe, **DATES, **{"Date of surgery": dated(0.1)}), "diagnosis")
    )


def test_a_death_without_its_day_or_its_date_is_still_a_death(read):
    to_the_month = read(**DATES | {"Date of death": [day[:7] for day in DATES["Date of death"]]})
    assert cohortlens.run("survival", to_the_month).summary["events"] == DIED.sum()
    unknown = DATES | {
        "Date of death": [
            "not known" if day and n % 4 == 0 else day for n, day in enumerate(DATES["Date of death"])
        ]
    }
    assert_true(answered(lambda recipe: read(recipe, **unknown), "last contact"))


def test_a_date_that_only_the_dead_have_is_offered_under_any_header(read):
    columns = {
        "Date of surgery": dated(0),
        "Ölüm tarihi": dated(where=DIED),
        "Last visit": dated(where=~DIED),
    }
    assert_true(answered(lambda recipe: read(recipe, **columns, status=coded("Dead", "Alive")), "Ölüm"))


def test_a_few_future_dates_are_a_question(read):
    columns = DATES | {"Last seen alive": ["2098-05-01", *dated()[1:]]}
    assert answered(lambda recipe: read(recipe, **columns), "mistakes").column("Last seen alive")[0] is None


def test_units_in_cells_and_by_site_are_converted(read):
    assert_true(
        read(
            os_months=[f"{d} d" if d < 100 else m for d, m in zip(DAYS, MONTHS, strict=True)],
            dead=coded(1, 0),
        )
    )
    sites = np.array(["Leeds", "Lyon", "Lund"])[np.arange(N) % 3]
    columns = {"os_months": np.where(sites == "Lund", DAYS, MONTHS), "dead": coded(1, 0), "Office": sites}
    assert_true(answered(lambda recipe: read(recipe, **columns), "Lund in days"))


def test_a_likely_entry_time_is_asked_about(read):
    columns = {"patient_id": IDS, "os_months": MONTHS, "dead": coded(1, 0), "entry_months": MONTHS / 4}
    with pytest.raises(Question, match="--entry entry_months"):
        cohortlens.run("survival", read(**columns))
    assert (
        answered(lambda recipe: read(recipe, **columns), "from entry").endpoint("OS").entry == "entry_months"
    )


def test_times_that_differ_by_rounding_are_ties(read):
    def tested(times):
        cohort = read(time=times, status=[1] * 8, arm=list("abababba"))
        return cohortlens.run("survival", cohort, by="arm").summary["logrank_chisq"]

    assert tested([0.1 + 0.2, 0.3, 0.3, 0.1 * 3, 2, 3, 4, 5]) == tested([0.3] * 4 + [2, 3, 4, 5])


def test_a_disguised_cohort_gives_the_truth_or_a_question(tmp_path):
    outcomes = [disguises.outcome(seed, tmp_path) for seed in range(10_000, 10_100)]
    assert set(outcomes) == {"true", "question"}
    assert outcomes.count("question") < 20


def test_a_death_after_contact_was_lost_is_a_death_and_a_blank_beside_alive_is_asked_about(read):
    assert_true(read(os_months=MONTHS, status=coded("Withdrew consent, died", "Lost to follow-up")))
    assert_true(answered(lambda recipe: read(recipe, os_months=MONTHS, alive=coded("", 1)), "had the event"))


@pytest.mark.parametrize(
    ("time", "status", "values"),
    [
        ("Months from dx to death or last contact", "status", ("Dead", "Alive")),
        ("os_months", "alive_at_last_fu", (0, 1)),
        ("os_months", "Status: 0 dead 1 alive", (0, 1)),
        ("os_months", "death___1", (1, 0)),
        ("os_months", "Status (alive/dead = 1/0)", (0, 1)),
        ("os_months", "Status_0dead_1alive", (0, 1)),
        ("os_months", "Dead or alive", ("D", "A")),
        ("dfs_months", "In remission", ("no", "yes")),
        ("rfs_months", "Recurrence", ("Distant", "None")),
        ("生存时间(月)", "生存状态", ("死亡", "存活")),
        ("OS_m", "OS_e", (1, 0)),
        ("SG (meses)", "Exitus", ("Sí", "No")),
        ("pfs_months", "pfs_cnsr", (0, 2)),
        ("os_months", "vital_status", ("1, Dead", "0, Alive")),
    ],
)
def test_everyday_headers_make_an_endpoint(read, time, status, values):
    assert_true(read(**{time: MONTHS, status: coded(*values)}))


def test_a_registrys_vital_status_of_1_for_alive_is_asked_about(read):
    columns = {"Date of diagnosis": dated(0), "Date of last contact": dated(), "Vital status": coded(0, 1)}
    assert_true(answered(lambda recipe: read(recipe, **columns), "0 is the event"))


def test_the_first_recurrence_of_any_kind_and_the_latest_contact_count(read):
    odd = np.arange(N) % 2 == 1
    recurrences = {
        "Local recurrence date": dated(where=DIED & odd),
        "Distant metastasis date": dated(where=DIED & ~odd),
    }
    assert_true(read(**{"Date of surgery": dated(0), "Last follow-up": dated()}, **recurrences), "TTR")
    contacts = {"Last seen alive": dated(where=odd), "Last phone contact": dated(where=~odd)}
    assert_true(answered(lambda recipe: read(recipe, **DATES | contacts), "latest"))


def test_a_flag_of_progression_says_which_dates_are_events_and_deaths_are_asked_about(read):
    progressed = DIED & (np.arange(N) % 3 > 0)
    columns = DATES | {"progression_date": dated(), "progressed": progressed.astype(int)}
    assert_true(answered(lambda recipe: read(recipe, **columns), "As events"), "PFS")
    censored = answered(lambda recipe: read(recipe, **columns), "As censored")
    assert cohortlens.run("survival", censored, endpoint="PFS").summary["events"] == progressed.sum()


def test_a_unit_for_each_row_or_each_study_is_applied(read):
    odd = np.arange(N) % 2 == 1
    assert_true(
        read(
            os_time=np.where(odd, DAYS, MONTHS),
            os_time_unit=np.where(odd, "days", "months"),
            dead=coded(1, 0),
        )
    )
    assert_true(
        read(
            os_days=np.where(odd, DAYS.astype(str), ""),
            os_months=np.where(odd, "", MONTHS.astype(str)),
            dead=coded(1, 0),
        )
    )


def test_a_flag_at_one_year_or_a_donors_status_is_no_part_of_the_endpoint(read):
    others = {"death_1yr": (DIED & (DAYS < 365)).astype(int), "Donor": ["Living", "Deceased"] * (N // 2)}
    cohort = read(fu_months=MONTHS, died=coded(1, 0), **others)
    assert_true(cohort)
    assert cohort.variable("Donor").role == "baseline"


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("Lung cohort (status: 0 = dead; 1 = alive)\n\n", ""),
        ("# status: 0=dead 1=alive\n", ""),
        ("", '\n"Note: status 1 indicates alive, 0 indicates death"'),
    ],
)
def test_a_legend_above_or_below_the_table_is_followed(write, above, below):
    table = pl.DataFrame({"patient_id": IDS, "age": AGES, "os_months": MONTHS, "status": coded(0, 1)})
    assert_true(cohortlens.load(write("patients.csv", above + table.write_csv() + below)))


def test_a_codebook_with_a_row_for_each_code_is_followed_and_an_excluded_sheet_is_asked_about(tmp_path):
    table = pl.DataFrame({"patient_id": IDS, "age": AGES, "os_months": MONTHS, "status": coded(0, 1)})
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        table.write_excel(book, "Included")
        table[:5].with_columns(patient_id="X" + pl.col("patient_id"), status=1).write_excel(
            book, "Screen failures"
        )
        pl.DataFrame(
            {"Variable": ["status", None], "Code": [0, 1], "Meaning": ["Dead", "Alive"]}
        ).write_excel(book, "Codebook")
    assert_true(answered(lambda recipe: cohortlens.load(path, recipe=recipe), "leave them out"))


def test_a_placeholder_beside_blanks_is_a_death_on_an_unknown_date(read):
    deaths = ["9999-99-99" if day and n % 4 == 0 else day for n, day in enumerate(DATES["Date of death"])]
    assert_true(answered(lambda recipe: read(recipe, **DATES | {"Date of death": deaths}), "last contact"))


def test_redcaps_repeating_follow_up_gives_the_latest_status(write):
    def visits(number, dates, statuses):
        return pl.DataFrame(
            {"record_id": IDS, "redcap_repeat_instance": number, "fu_date": dates, "status": statuses}
        )

    first = pl.DataFrame({"record_id": IDS, "redcap_repeat_instance": None, "dx_date": dated(0)})
    rows = [first, visits(2, dated(), coded("Dead", "Alive")), visits(1, dated(0.5), "Alive")]
    assert_true(cohortlens.load(write("export.csv", pl.concat(rows, how="diagonal_relaxed").write_csv())))


def test_a_legend_in_a_headers_comment_is_followed(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        pl.DataFrame({"os_months": MONTHS, "status": coded(0, 1)}).write_excel(book, "Data")
        book.get_worksheet_by_name("Data").write_comment("B1", "0 = dead\n1 = alive")
    assert_true(cohortlens.load(path))
