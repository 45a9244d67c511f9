import pytest

import cohortlens


@pytest.fixture(scope="session")
def oak(oak_workbook):
    return cohortlens.load(oak_workbook, sheets=["OAK_Clinical_Data"])
