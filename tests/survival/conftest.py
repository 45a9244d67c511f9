import json
from pathlib import Path

import polars as pl
import pytest

import cohortlens
from tests.survival.cohorts import cohort_of


@pytest.fixture(scope="session")
def r():
    """What answers.R computes on `tied`."""
    return json.loads(Path(__file__).with_name("answers.json").read_text())


@pytest.fixture(scope="session")
def gbsg2():
    return cohortlens.load("gbsg2")


@pytest.fixture(scope="session")
def tied(gbsg2):
    """gbsg2 in whole months, with made-up entry times and causes."""
    month, died = (pl.col("time") / 30).ceil(), pl.col("cens").cast(pl.String).cast(pl.Int64)
    columns = gbsg2.frame.select(
        pl.col("horTh", "tgrade").cast(pl.String),
        "age",
        "pnodes",
        "progrec",
        menostat=pl.col("menostat").cast(pl.String),
        weight=0.5 + pl.col("tsize") % 3,
        os_months=month,
        os_status=died,
        joined=(month * (pl.col("tsize") % 4) / 6).floor(),
        cause=died * (1 + (pl.col("age") % 3 == 0)),
    )
    return cohort_of(**columns.to_dict())


@pytest.fixture(scope="session")
def oak(oak_workbook):
    return cohortlens.load(oak_workbook, sheets=["OAK_Clinical_Data"])
