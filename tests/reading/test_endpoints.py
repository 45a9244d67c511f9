import tomllib

import numpy as np
import pytest

import cohortlens
from benchmarks import disguises
from cohortlens.data.findings import Question
from tests.reading.simulated import AGES, DAYS, DIED, IDS, MONTHS, N, answered, assert_true, coded, dated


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


@pytest.mark.parametrize("witness", [{"Cause of death": coded("Lung", "")}, {"Died on": dated(where=DIED)}])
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
        {"Date of death": dated(where=DIED, blank="1900-01-01")},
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
    columns = {"os_months": np.where(sites == "Lund", DAYS, MONTHS), "dead": coded(1, 0), "center": sites}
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
