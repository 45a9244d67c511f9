import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.tables import cells, frame, readable


def test_what_a_row_lacks_or_cannot_estimate_is_null():
    table = frame([{"n": 1, "hr": np.nan}, {"n": 2, "hr": None, "p": 0.5}])
    assert table.rows() == [(1, None, None), (2, None, 0.5)]
    assert table.dtypes == [pl.Int64, pl.Float64, pl.Float64]
    assert frame({"hr": np.array([np.nan, 2.0])})["hr"].to_list() == [None, 2.0]
    assert frame([]).is_empty()


def test_a_limit_is_never_rounded_onto_the_null():
    assert wording.estimate(0.64, 0.5031, 0.79, null=0.5) == "0.64 (0.503–0.79)"
    assert wording.interval(0.56, 0.99971, null=1) == "0.56–0.9997"
    assert wording.interval(-0.02, 3.01, 1) == "−0.02 to 3.0"
    assert wording.interval(0.503, 1.0, null=1) == "0.50–1.00"
    assert cells(pl.Series("auc_low", [0.4982, 1.004, 0.71, None])) == ["0.498", "1.004", "0.71", "–"]


def test_a_proportion_and_its_interval_print_in_percent_but_not_a_patient_s_own_values():
    table = frame({"survival": [0.6543], "low": [0.5], "high": [None], "hr": [0.73]})
    assert readable(table.cast(pl.Float64))[1] == [("65.4%", "50.0%", "–", "0.73")]
    assert readable(frame({"hr": [0.73], "low": [0.62]}))[1] == [("0.73", "0.62")]
    assert readable(frame({"patient": ["a"], "rate": [0.25]}))[1] == [("a", "0.25")]
