import pytest

import cohortlens


@pytest.fixture(scope="session")
def nsclc():
    return cohortlens.load("simulated-nsclc")


@pytest.fixture(scope="session")
def oak(oak_workbook):
    return cohortlens.load(oak_workbook, sheets=["OAK_Clinical_Data", "OAK_POPLAR_btmb_variants"])


@pytest.fixture(scope="session")
def mskcc(real_data):
    return cohortlens.load(real_data / "cbioportal" / "luad_mskcc_2020")
