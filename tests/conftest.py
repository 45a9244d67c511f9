import json
import os
from pathlib import Path

import pytest
from hypothesis import settings

import cohortlens
from cohortlens.data.store import workspace

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def session_home(tmp_path_factory):
    """Keeps every test away from the developer's own workspace."""
    os.environ["COHORTLENS_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(autouse=True)
def local_user():
    """Flask's test client signs its user in on the tests' own thread."""
    yield
    workspace.current_user.set(workspace.LOCAL_USER)


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    """A workspace and cache of this test's own."""
    monkeypatch.setenv("COHORTLENS_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def gbsg2():
    return cohortlens.load("gbsg2")


def _shared(name):
    """Only a checkout with no ../shared at all may skip the tests on real cohorts."""
    if not SHARED.is_dir():
        pytest.skip("the real cohorts and R's answers are not in ../shared")
    assert (SHARED / name).is_dir(), f"../shared has no folder {name}"
    return SHARED / name


@pytest.fixture(scope="session")
def real_data():
    return _shared("data")


@pytest.fixture(scope="session")
def reference():
    """What R computes on the real cohorts."""
    return json.loads((_shared("reference") / "values.json").read_text())


@pytest.fixture(scope="session")
def oak_workbook(real_data):
    return real_data / "oak_poplar" / "oak_poplar_btmb.xlsx"
