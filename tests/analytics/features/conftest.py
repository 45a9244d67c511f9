import json
from pathlib import Path

import polars as pl
import pytest

import cohortlens
from tests.analytics.features.survival.cohorts import cohort_of
from tests.analytics.features.treatment_effect.trials import simulate


@pytest.fixture(scope="session")
def r():
    """What answers.R computes on `tied`."""
    return json.loads((Path(__file__).parent / "survival" / "answers.json").read_text())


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
def marker_trial():
    """Only patients with a marker of 50 or more gain. A tenth of the markers are missing."""
    frame, truth = simulate(900, 1, lambda d: 1.5 * (d["marker"] >= 50))
    hidden = pl.int_range(pl.len()) % 10 == 9
    return frame.with_columns(marker=pl.when(~hidden).then("marker")), truth


@pytest.fixture(scope="session")
def marker_cohort(marker_trial):
    return cohortlens.from_frame(marker_trial[0])
