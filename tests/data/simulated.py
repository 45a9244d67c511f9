"""A small simulated cohort whose truth the tests of reading know."""

import datetime

import numpy as np
import pytest

from cohortlens.data.cohort.endpoints import follow_up
from cohortlens.data.findings import Question
from cohortlens.data.recipe import Recipe, overlay

_random = np.random.default_rng(7)
N = 90
IDS = [f"K-{n:03}" for n in range(N)]
_DEATH, _CLOSING = _random.exponential(600, N), _random.uniform(400, 1500, N)
DAYS = np.minimum(_DEATH, _CLOSING).astype(int) + 1
DIED = _DEATH < _CLOSING
MONTHS = (DAYS / 30.4375).round(3)
AGES = _random.integers(38, 84, N)
SEXES = _random.choice(["F", "M"], N)
STARTS = [datetime.date(2015, 1, 1) + datetime.timedelta(int(day)) for day in _random.integers(900, size=N)]


def coded(event, censored):
    return [event if died else censored for died in DIED]


def dated(share=1.0, where=None, blank=""):
    """The date at this share of each patient's follow-up."""
    days = (start + datetime.timedelta(int(share * days)) for start, days in zip(STARTS, DAYS, strict=True))
    return [str(day) if where is None or where[n] else blank for n, day in enumerate(days)]


def assert_true(cohort, name=None):
    endpoint = cohort.endpoint(name or next(iter(cohort.endpoints)))
    time, event = follow_up(cohort, endpoint)
    assert event.tolist() == DIED.tolist()
    assert time == pytest.approx(DAYS if endpoint.unit == "days" else MONTHS, abs=0.001)


def answered(load, choice):
    """The cohort once its first question has the answer whose label holds this text."""
    try:
        question = load(None).questions[0]
    except Question as asked:
        question = asked.finding
    return load(overlay(Recipe(), next(c.recipe for c in question.choices if choice in c.label)))
