"""What users stored with any release opens, whole."""

import json

import pytest

from cohortlens.data import backup, workspace
from tests.workspaces.freeze import FOLDER, contents


@pytest.mark.parametrize("version", range(1, workspace.FORMAT_VERSION + 1))
def test_a_released_workspace_opens_whole(version, empty_home):
    backup.restore(FOLDER / f"format-{version}.zip")
    found, stored = contents(), json.loads((FOLDER / f"format-{version}.json").read_text())
    assert found.pop("predictions") == pytest.approx(stored.pop("predictions"), rel=1e-5)
    assert found == stored
