import pytest

import cohortlens
from tests.data.datahub import local_datahub


@pytest.fixture
def datahub(monkeypatch):
    with local_datahub(monkeypatch):
        yield


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes under a name, and gives the path."""

    def written(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return written


@pytest.fixture
def read(write):
    """The cohort of a CSV file that has these columns."""

    def cohort(recipe=None, **columns):
        rows = [columns, *zip(*columns.values(), strict=True)]
        text = "\n".join(",".join(f'"{cell}"' for cell in row) for row in rows)
        return cohortlens.load(write("patients.csv", text), recipe=recipe)

    return cohort
