"""Files that R wrote, by r/make.R."""

from datetime import date
from pathlib import Path

import pytest

import cohortlens

FOLDER = Path(__file__).parent / "r"


def test_a_data_frame_keeps_its_types_labels_and_missing_values():
    cohort = cohortlens.load(FOLDER / "trial.rds")
    assert cohort.column("nodes").to_list() == [1, None, 30, 4]
    assert cohort.variable("arm").levels == ("old", "new")
    assert cohort.column("city").to_list() == ["Zürich", "Łódź", None, "Łódź"]
    assert cohort.column("enrolled").to_list()[1:3] == [None, date(1960, 5, 5)]
    assert cohort.column("scanned")[0] == date(2020, 1, 1)
    assert cohort.column("wait").to_list() == [7, 14, None, 28]
    assert cohort.column("Ever smoked").to_list() == ["Yes", "No", None, "Yes"]
    assert cohort.column("weight").to_list() == [50.5, 60, None, 70]
    assert cohortlens.run("survival", cohort, cache=False).summary["events"] == 3


def test_a_workspace_gives_its_tables_and_not_its_models():
    cohort = cohortlens.load(FOLDER / "workspace.RData")
    assert list(cohort.variables) == ["nodes", "TP53", "KRAS", "EGFR"]
    assert cohort.column("KRAS").to_list() == [2.5, 5.5, 8.5, 11.5]
    assert list(cohortlens.load(FOLDER / "workspace.RData", sheets="clinical").variables) == ["nodes"]


@pytest.mark.parametrize("name", ["trial.rds", "workspace.RData"])
def test_a_file_that_is_cut_short_is_refused(write, name):
    with pytest.raises(cohortlens.InputError, match="cut short"):
        cohortlens.load(write(name, (FOLDER / name).read_bytes()[:200]))
