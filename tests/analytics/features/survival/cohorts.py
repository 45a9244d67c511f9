"""Small cohorts, and ways to read results."""

import html

import numpy as np
import polars as pl
import pytest

import cohortlens


def cohort_of(**columns):
    return cohortlens.from_frame(pl.DataFrame(columns), "made up")


def followed(time, event=None, **columns):
    event = np.ones(len(time)) if event is None else np.asarray(event)
    return cohort_of(os_months=np.asarray(time, float), os_status=event.astype(int), **columns)


def simulate(random, log_hazard, censoring=0.4):
    """Exponential times and events."""
    failure = random.exponential(size=len(log_hazard)) / np.exp(log_hazard)
    lost = random.exponential(1 / censoring, len(log_hazard))
    return np.minimum(failure, lost), failure <= lost


def run(analysis, cohort, **options):
    return cohortlens.run(analysis, cohort, cache=False, **options)


def close(expected, rel=1e-5):
    if isinstance(expected, list) and None in expected:
        return [value if value is None else close(value, rel) for value in expected]
    return pytest.approx(expected, rel=rel, abs=0)


def column(result, table, name):
    return result.tables[table][name].to_list()


def traces(figure, name):
    return [trace for trace in figure.traces if html.unescape(trace.get("name", "")) == name]


def drawn_text(figure):
    return [words for trace in figure.traces for words in trace.get("text", ())]
