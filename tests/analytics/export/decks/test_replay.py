"""A recipe is replayed on next month's data."""

import json
from dataclasses import replace

import polars as pl
import pytest
import xlsxwriter
from PIL import Image

import cohortlens
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.export import exhibit
from cohortlens.analytics.export.decks import numbers, recipe
from cohortlens.analytics.export.decks.replay import deck
from cohortlens.dashboard.cli import main
from cohortlens.data.loading import load_and_save
from cohortlens.data.store import datasets
from tests.analytics.export.reading import everything_in, texts

RECIPE = """
sources = ["march.csv"]

[review.columns.status]
label = "Vital status"

[[slide]]
title = "Agenda"
text = "- Survival"

[[slide]]
analysis = "survival"
options = { time = "months", event = "status", by = "arm" }
notes = "Median about 20."
relabel = ["Other=>Third arm"]
beside = { picture = "ct.png" }

[[slide]]
analysis = "flow"
where = ["site = Leeds"]

[[slide]]
analysis = "overview"
where = ["months <= 10"]
options = { variables = ["arm"] }
"""


def patients(n):
    arms = ["Drug", "Control", "Other"]
    rows = [(f"MRN-{i}", i + 1, "Dead", arms[i % 3], "Leeds" if i % 2 else "York") for i in range(n)]
    return pl.DataFrame(rows, ["patient_id", "months", "status", "arm", "site"], orient="row")


@pytest.fixture
def last_month(tmp_path):
    """A recipe that holds its findings on the March data."""
    patients(40).write_csv(tmp_path / "march.csv")
    Image.new("RGB", (8, 8)).save(tmp_path / "ct.png")
    (tmp_path / "first.toml").write_text(RECIPE)
    (tmp_path / "kept").mkdir()
    deck(tmp_path / "first.toml").save(tmp_path / "kept" / "deck.toml")
    return tmp_path / "kept" / "deck.toml"


def replayed(capsys, *words):
    assert main(["deck", *map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)["slides"]


def test_the_same_recipe_data_and_seed_give_the_same_numbers(last_month):
    again = deck(last_month, cache=False)
    assert (again.changes, again.failures) == ({}, {})
    assert again.exhibits == deck(last_month, cache=False).exhibits
    assert again.titles[2] == "20 of 40 patients remain after 1 filter."


def test_new_data_list_what_changed_and_what_could_not_be_rebuilt(last_month, tmp_path, capsys):
    patients(60).drop("site").write_csv(tmp_path / "april.csv")
    text, curves, flow, chart = replayed(
        capsys, last_month, tmp_path / "april.csv", "--out", tmp_path / "a.pptx"
    )
    assert (text["changes"], text["failure"]) == ([], None)
    assert curves["changes"][0] == "n was 40 and is 60."
    assert f"Now: {curves['title']}" in curves["changes"]
    assert "typed for the earlier data" in curves["changes"][-1]
    assert "no variable named 'site'" in flow["failure"]
    assert "Now: 10 of 60 patients pass the filters." in chart["changes"]
    file = (tmp_path / "a.pptx").read_bytes()
    assert {"Agenda", "Third arm", "Slide 3 is missing"} <= set(texts("pptx", file))
    assert "20 of 40" not in everything_in(file)
    assert "Median about 20." in everything_in(file)


def test_numbers_that_change_under_the_same_finding_are_listed(last_month):
    swapped = patients(40).with_columns(arm=pl.col("arm").replace("Other", "Drug"))
    built = deck(last_month, cohortlens.from_frame(swapped))
    assert built.changes[4][0] == "arm: Summary Control 3, Drug 4 and Other 3 → Control 3 and Drug 7"
    assert built.failures == {}, "a group that has gone needs no new label"


def test_a_saved_deck_and_its_recipe_make_each_other(last_month):
    built = deck(last_month)
    written, pictures = recipe.of_deck(built.deck, built.exhibits.__getitem__)
    for name, content in {**pictures, "again.toml": written.as_text().encode()}.items():
        last_month.with_name(name).write_bytes(content)
    again = deck(last_month.with_name("again.toml"))
    assert (again.exhibits, again.titles, again.changes) == (built.exhibits, built.titles, {})


def test_the_summary_deck_describes_the_subgroup():
    built = deck("summary", cohortlens.load("simulated-nsclc"), where="age > 60")
    assert [slide.analysis for slide in built.recipe.slide] == [
        "flow",
        "table-one",
        "oncoprint",
        *["survival"] * 2,
    ]
    assert all("Age > 60" in exhibit.footer for exhibit in built.exhibits.values())
    assert built.failures == {}


def test_a_board_deck_follows_its_patients_by_identifier_and_shows_only_case_labels(tmp_path):
    frame = patients(30).select("patient_id", "site", age=pl.col("months") + 40)
    built = deck("board", cohortlens.from_frame(frame), patients=["MRN-7", "MRN-2"])
    assert [title[:7] for title in built.titles] == ["Case 1:", "Case 2:"]
    assert "MRN" not in repr([built.deck.content(slide, built.exhibits.get) for slide in built.deck.slides])
    built.save(tmp_path / "board.toml")

    again = deck(tmp_path / "board.toml", cohortlens.from_frame(frame.filter(pl.col("age") != 48).reverse()))
    assert list(again.failures) == [1]
    assert again.titles[1].startswith("Case 2:")
    assert "<b>43" in str(again.exhibits["2-0"].spec)
    with pytest.raises(cohortlens.InputError, match="has the identifier MRN-99"):
        deck("board", cohortlens.from_frame(frame), patients=["MRN-99"])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[[slide]\n", "is not TOML text"),
        ("sources = ['gbsg2']\n", "wrong at slide: Field required"),
        ("[[slide]]\n[[slide]]\nfigur = 'a'\n", "wrong at slide 2 figur"),
        ("[[slide]]\nanalysis = 'flow'\n", "Give a file"),
        (
            "sources = ['gbsg2']\n[[slide]]\nanalysis = 'flw'\n",
            "No slide could be built. There is no analysis",
        ),
        ("[[slide]]\npicture = 'ct.png'\n", "ct.png could not be opened"),
    ],
)
def test_a_wrong_recipe_says_where_and_writes_nothing(text, reason, tmp_path, capsys):
    (tmp_path / "deck.toml").write_text(text)
    assert main(["deck", str(tmp_path / "deck.toml"), "--out", str(tmp_path / "a.pptx")]) == 2
    assert reason in capsys.readouterr().err
    assert not (tmp_path / "a.pptx").exists()


@pytest.fixture
def two_trials(tmp_path, empty_home):
    """A workbook whose sheets are saved as two datasets, and the recipe of a deck on the first."""
    with xlsxwriter.Workbook(tmp_path / "trials.xlsx") as workbook:
        patients(40).write_excel(workbook, "First")
        patients(24).with_columns(patient_id="X" + pl.col("patient_id")).write_excel(workbook, "Second")
    for name, other in (("First", "Second"), ("Second", "First")):
        saved = load_and_save(tmp_path / "trials.xlsx", recipe={"skip_tables": [other]})
        datasets.rename(saved.dataset_id, name)
    (tmp_path / "deck.toml").write_text("[[slide]]\nanalysis = 'table-one'\noptions = { by = 'site' }")
    deck(tmp_path / "deck.toml", cohortlens.load("First")).save(tmp_path / "deck.toml")
    assert recipe.read(tmp_path / "deck.toml").review == {"skip_tables": ["Second"]}
    return tmp_path / "deck.toml"


@pytest.mark.parametrize("data", [["Second"], ["trials.xlsx", "--sheet", "Second"]])
def test_a_replay_reads_the_data_that_were_asked_for_and_so_does_the_next(
    two_trials, data, capsys, monkeypatch
):
    monkeypatch.chdir(two_trials.parent)
    (slide,) = replayed(capsys, two_trials, *data, "--out", "next.toml")
    assert slide["changes"][0] == "n was 40 and is 24."
    for again in ([], ["trials.xlsx"]):
        assert replayed(capsys, "next.toml", *again)[0]["changes"] == []


def test_a_sheet_is_chosen_in_the_recipes_own_workbook_but_not_in_a_saved_dataset(two_trials, capsys):
    assert main(["deck", str(two_trials), "--sheet", "Second"]) == 2
    assert "has its own sheets" in capsys.readouterr().err
    replayed(capsys, two_trials, two_trials.with_name("trials.xlsx"), "--out", two_trials)
    assert replayed(capsys, two_trials, "--sheet", "Second")[0]["changes"][0] == "n was 40 and is 24."


def test_every_changed_number_is_listed_with_its_row_and_column(last_month):
    later = patients(40).with_columns(months=pl.col("months") + 2 * (pl.col("arm") == "Drug"))
    changes = deck(last_month, cohortlens.from_frame(later)).changes[2]
    assert any(line.startswith("Drug: Median 20.5 → 22.5;") for line in changes)
    assert any("at risk: Drug" in line for line in changes)
    assert not any(line.startswith("Control") for line in changes)


def test_a_recipe_holds_no_patients_rows(tmp_path):
    (tmp_path / "deck.toml").write_text("[[slide]]\nanalysis = 'patient-list'")
    deck(tmp_path / "deck.toml", cohortlens.from_frame(patients(5))).save(tmp_path / "deck.toml")
    assert "MRN" not in (tmp_path / "deck.toml").read_text()
    other = patients(5).with_columns(site=pl.lit("Hull"))
    assert "differ" in deck(tmp_path / "deck.toml", cohortlens.from_frame(other)).changes[1][0]


@pytest.mark.parametrize(("n", "picked"), [(30, "9 tests (q = 0.02)"), (45, "a search of earlier data")])
def test_a_search_s_q_is_not_carried_over_to_other_data(tmp_path, n, picked):
    path = tmp_path / "deck.toml"
    path.write_text(
        'sources = ["patients.csv"]\n[[slide]]\nanalysis = "survival"\n'
        'options = { time = "months", event = "status", by = "arm", picked = "9 tests (q = 0.02)" }'
    )
    patients(30).write_csv(tmp_path / "patients.csv")
    deck(path).save(path)
    patients(n).write_csv(tmp_path / "patients.csv")
    assert deck(path).titles[0].endswith(f"Picked from {picked}.")


def test_a_changed_row_of_a_model_is_named_by_its_level():
    table = pl.DataFrame({"variable": "ECOG", "level": ["0", "1"], "hr": [None, 1.83]})
    result = Result(headline="", n=9, methods="", tables={"model": table})
    later = replace(result, tables={"model": table.with_columns(pl.col("hr") - 0.31)})
    before, now = (numbers.of_exhibit(one, exhibit.of_table(one, "model")) for one in (result, later))
    assert numbers.changes(before, now) == ["ECOG, 1: HR 1.83 → 1.52"]


@pytest.mark.parametrize("named", ["3", "Ann Lee"], ids=["by row", "by a name that is hidden"])
def test_a_case_without_a_patient_id_is_the_same_patient_in_a_sorted_file(tmp_path, named):
    names = [
        f"{first} {last}" for last in ("Lee", "Roy", "Kim", "Day") for first in ("Jo", "Al", "Ann", "Ed")
    ]
    table = patients(16).drop("patient_id").with_columns(age=50 + pl.int_range(16), name=pl.Series(names))
    table = table if named != "3" else table.drop("name")
    path = tmp_path / "deck.toml"
    path.write_text(
        f"[[slide]]\nanalysis = 'patient'\ntable = 'profile'\noptions = {{ patient = '{named}' }}"
    )
    for data in (table, table.reverse(), table[1:]):
        data.write_csv(tmp_path / "patients.csv")
        built = deck(path, cohortlens.load(tmp_path / "patients.csv"))
        assert ("Age", "52") in [row[:2] for row in built.exhibits["1-0"].rows]
        assert "Ann" not in str(built.deck)
        built.save(path)
    with pytest.raises(cohortlens.InputError, match=r"no patient in these data has the same|not among"):
        deck(path, cohortlens.from_frame(table[3:]))
