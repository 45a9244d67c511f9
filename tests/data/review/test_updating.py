import json

import polars as pl
import pytest
import xlsxwriter

import cohortlens
from cohortlens.dashboard import cli
from cohortlens.data.cohort import filters
from cohortlens.data.loading import load_and_save
from cohortlens.data.review import reviews
from cohortlens.data.store import datasets, storage, subgroups, workspace
from cohortlens.data.variables import Variable
from tests.data.simulated import AGES, DIED, IDS, MONTHS, N, coded

TABLE = pl.DataFrame(
    {
        "patient_id": IDS,
        "age": AGES,
        "histology": ["adeno", "squamous", "large"] * 30,
        "os_months": MONTHS,
        "os_status": coded("Dead", "Alive"),
    }
)
RECIPE = {
    "skip_tables": ["Pilot"],
    "endpoints": {"OS": {"event_values": ["Dead"]}},
    "derived": [
        {"make": "merge", "name": "kind", "of": "histology", "groups": {"non-squamous": ["adeno", "large"]}}
    ],
}


@pytest.fixture
def workbook(tmp_path, empty_home):
    def written(name, table):
        with xlsxwriter.Workbook(tmp_path / name) as book:
            table.write_excel(book, "Patients")
            TABLE[:9].with_columns(patient_id="X" + pl.col("patient_id")).write_excel(book, "Pilot")
        return tmp_path / name

    return written


@pytest.fixture
def saved(workbook):
    cohort = load_and_save(workbook("march.xlsx", TABLE[:30]), recipe=RECIPE)
    subgroups.save(cohort, "Adeno", ["histology = adeno"])
    return cohort


def with_later_rows(**respelt):
    return pl.concat(
        [TABLE[:30], TABLE[30:].with_columns(pl.col(name).replace(new) for name, new in respelt.items())]
    )


def test_an_update_keeps_every_choice_reads_new_spellings_and_is_undone(saved, workbook):
    newer = workbook("april.xlsx", with_later_rows(histology={"adeno": "Adeno"}, os_status={"Dead": "Died"}))
    update = cohortlens.update("march", newer)
    assert {"90 patients (was 30): 60 new.", "Subgroup Adeno: 30 (was 10)."} <= set(update.changes)
    assert len(cohortlens.load("march")) == 30

    cohort = update.save()
    assert (cohort.dataset_id, len(datasets.saved())) == (saved.dataset_id, 1)
    assert cohortlens.run("survival", cohort).summary["events"] == DIED.sum()
    assert len(filters.apply(cohort, ["kind = non-squamous"])) == 60
    assert cohortlens.undo_update("march").fingerprint == saved.fingerprint
    assert len(cohortlens.undo_update("march")) == N

    datasets.delete(saved.dataset_id)
    assert [path.name for path in workspace.private_folder("saved").iterdir()] == [workspace.DATABASE_NAME]


@pytest.mark.parametrize(
    ("column", "old", "word"), [("os_status", "Dead", "RIP"), ("histology", "large", "giant")]
)
def test_a_new_value_is_a_question_and_nothing_is_saved(saved, workbook, column, old, word, capsys):
    assert (
        cli.main(["update", "march", str(workbook("april.xlsx", with_later_rows(**{column: {old: word}})))])
        == 2
    )
    assert word in capsys.readouterr().err
    assert cohortlens.load("march").fingerprint == saved.fingerprint


def test_the_command_shows_the_changes_and_an_unrelated_file_is_refused(saved, workbook, write, capsys):
    newer = str(workbook("april.xlsx", TABLE.rename({"age": "AGE"})))
    assert cli.main(["update", "march", newer, "--dry-run"]) == 0
    assert "60 new" in capsys.readouterr().out
    assert len(cohortlens.load("march")) == 30
    assert cli.main(["update", "march", newer]) == 0
    assert cohortlens.load("march").frame["age"].count() == N
    with pytest.raises(cohortlens.InputError, match="Add files"):
        cohortlens.update("march", write("labs.csv", "patient_id,ldh,crp\nK-001,3,4\n"))


def test_added_files_bring_no_left_out_sheet_back(saved, workbook):
    review = reviews.add_sources(
        reviews.start_from(saved.dataset_id), [str(workbook("april.xlsx", TABLE[30:]))]
    )
    assert len(reviews.outcome(review).cohort) == N


def test_stored_scores_follow_their_patients_where_there_are_no_ids(write, empty_home):
    table = TABLE.drop("patient_id").with_columns(marker=pl.int_range(N) * 1.5)
    cohort = load_and_save(write("plain.csv", table[:50].write_csv()))
    score = Variable("risk", "risk", "number")
    datasets.add_score(cohort.dataset_id, score, cohort.ids, cohort.column("marker"), fitted=cohort.ids)
    updated = cohortlens.update("plain", write("newer.csv", table.reverse().write_csv())).save()
    assert updated.column("risk").count() == 50
    assert (updated.column("risk") == updated.column("marker")).all()


def test_a_dataset_of_format_1_keeps_its_values_and_its_results_name_the_doubt(write, empty_home):
    """Format 1 counted 1 as death here, and kept 999 as an age."""
    table = TABLE.with_columns(
        os_status=pl.Series(coded(0, 1)),
        cause_of_death=pl.Series(coded("Lung", None)),
        age=pl.Series([999, *AGES[1:]]),
    )
    as_it_read = {"endpoints": {"OS": {"event_values": ["1"]}}, "columns": {"age": {"keep": ["999"]}}}
    dataset = load_and_save(write("old.csv", table.write_csv()), recipe=as_it_read).dataset_id
    item = workspace.update(datasets.KIND, dataset, lambda body: body | {"recipe": {}})
    about = json.loads((item.folder / "cohort.json").read_text())
    assert about["format"] == storage.FORMAT
    (item.folder / "cohort.json").write_text(json.dumps(about | {"format": 1, "findings": []}))

    result = cohortlens.run("survival", cohortlens.load("old"))
    assert result.summary["events"] == (~DIED).sum()
    doubts = [note for note in result.notes if "This version of CohortLens" in note]
    assert len(doubts) == 1
    assert f"OS: {DIED.sum()} events" in doubts[0]
    assert any("age differs for 1" in note for note in cohortlens.run("cox", cohortlens.load("old")).notes)
    reviewed = reviews.save(reviews.start_from(dataset))
    assert cohortlens.run("survival", reviewed).summary["events"] == DIED.sum()


def test_sheets_of_one_workbook_are_saved_under_names_that_tell_them_apart(tmp_path, empty_home):
    path = tmp_path / "trials.xlsx"
    with xlsxwriter.Workbook(path) as book:
        TABLE[:50].write_excel(book, "OAK")
        TABLE[50:].write_excel(book, "POPLAR")
        TABLE.select("patient_id", tmb=pl.col("age") / 7).write_excel(book, "Labs")
    oak, poplar = (load_and_save(path, sheets=[trial, "Labs"]) for trial in ("OAK", "POPLAR"))
    assert (oak.name, poplar.name) == ("OAK + Labs", "POPLAR + Labs")
    assert load_and_save(path, sheets=["OAK", "Labs"], recipe=RECIPE).name == "OAK + Labs (2)"
    datasets.rename(poplar.dataset_id, oak.name)
    with pytest.raises(cohortlens.InputError, match=rf"{poplar.dataset_id} \(POPLAR, Labs, \d+ rows"):
        cohortlens.load(oak.name)
