"""An export destroys no input, and drops no cell."""

import io

import polars as pl
import pytest

import cohortlens
from cohortlens.analytics.export.spreadsheets import as_workbook
from cohortlens.dashboard.cli import main


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study").mkdir()
    pl.DataFrame({"patient_id": list("abcd"), "age": [50, 60, 70, 80]}).write_csv("study/trial.csv")
    (tmp_path / "link.csv").symlink_to("study/trial.csv")
    (tmp_path / "review.json").write_text("{}")
    (tmp_path / "look.pptx").write_text("A template")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "table-one study/trial.csv --out first.csv --out study/../study/trial.csv",
        "table-one link.csv --out study/trial.csv",
        "table-one study --out study/trial.csv",
        "table-one study --recipe review.json --out review.json",
        "table-one study --template look.pptx --out look.pptx",
        "deck summary study --template look.pptx --out look.pptx",
    ],
)
def test_an_output_that_is_an_input_is_refused_before_anything_is_written(study, command, capsys):
    before = {path: path.read_bytes() for path in study.rglob("*.*")}
    assert main(command.split()) == 2
    assert "is one of the inputs" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in study.rglob("*.*")} == before


def test_python_refuses_it_too_and_still_replaces_an_earlier_output(study):
    result = cohortlens.run("table-one", cohortlens.load("study/trial.csv"))
    with pytest.raises(cohortlens.InputError, match="is one of the inputs"):
        result.save(study / "study" / "trial.csv")
    (study / "study" / "table.csv").write_text("Old")
    result.save("study/table.csv")
    assert "Age" in (study / "study" / "table.csv").read_text("utf-8")


@pytest.mark.parametrize("long", ["x" * 40_000, "😀" * 20_000], ids=["letters", "surrogate pairs"])
def test_a_cell_too_long_for_excel_is_cut_and_marked_and_the_others_stay(long):
    table = pl.DataFrame({"note": ["first", long, "last"]})
    first, cut, last = pl.read_excel(io.BytesIO(as_workbook({"notes": table}, [])))["note"]
    assert (first, last) == ("first", "last")
    assert cut.startswith(long[:16_000])
    assert "export as CSV" in cut
    assert len(cut.encode("utf-16-le")) <= 2 * 32_767
