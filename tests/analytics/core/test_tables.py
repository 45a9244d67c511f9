import numpy as np
import polars as pl

from cohortlens.analytics.core.tables import frame


def test_what_a_row_lacks_or_cannot_estimate_is_null():
    table = frame([{"n": 1, "hr": np.nan}, {"n": 2, "hr": None, "p": 0.5}])
    assert table.rows() == [(1, None, None), (2, None, 0.5)]
    assert table.dtypes == [pl.Int64, pl.Float64, pl.Float64]
    assert frame({"hr": np.array([np.nan, 2.0])})["hr"].to_list() == [None, 2.0]
    assert frame([]).is_empty()
