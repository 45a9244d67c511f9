"""What users stored with any release opens, whole."""

import json

import pytest

import cohortlens
from cohortlens.data.store import backup, workspace
from tests.workspaces.freeze import FOLDER, contents


@pytest.mark.parametrize("version", range(1, workspace.FORMAT_VERSION + 1))
def test_a_released_workspace_opens_whole(version, empty_home):
    backup.restore(FOLDER / f"format-{version}.zip")
    found, stored = contents(), json.loads((FOLDER / f"format-{version}.json").read_text())
    assert found.pop("predictions") == pytest.approx(stored.pop("predictions"), rel=1e-5)
    assert found == stored


def test_a_released_model_still_knows_its_training_patients(empty_home):
    backup.restore(FOLDER / "format-1.zip")
    table = cohortlens.load("Simulated trial").frame.select("age", "stage", "lab_1", "os_months", "os_status")
    named = table.with_columns(patient_id=cohortlens.load("Simulated trial").ids)
    older = named.with_columns(named["age"] + 1)
    for patients in (table, named.drop("os_months", "os_status"), older):
        applied = cohortlens.run("apply", cohortlens.from_frame(patients), model="cox")
        assert applied.summary["in_training"] == 150
