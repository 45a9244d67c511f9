"""The time at which predictions and effects are judged."""

import numpy as np

from cohortlens.analytics.inputs.sample import SurvivalSample
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.data.errors import NotEstimable

AT_RISK = 0.1  # The share still followed. Later, a few patients would carry most censoring weight.
_ROUND_MONTHS = (1, 2, 3, 6, 9, 12, 18, 24, 30, 36, 48, 60, 72, 84, 96, 120, 180, 240)
_ROUND_TIMES = {
    "days": (
        7,
        14,
        30,
        60,
        90,
        180,
        270,
        365,
        545,
        730,
        1095,
        1460,
        1825,
        2190,
        2555,
        2920,
        3650,
        5475,
        7300,
    ),
    "weeks": (1, 2, 4, 8, 12, 26, 39, 52, 78, 104, 156, 208, 260, 520),
    "months": _ROUND_MONTHS,
    "years": (0.25, 0.5, 1, 1.5, 2, 3, 4, 5, 6, 7, 8, 10, 15, 20),
}


def default_horizon(time: Floats, arms: Ints | None = None, unit: str = "") -> float:
    """The last round time at which a tenth of every arm is still at risk."""
    arms = np.zeros(len(time), np.int64) if arms is None else arms
    latest = min(_last_with_enough(time[arms == arm]) for arm in np.unique(arms))
    if latest <= 0:
        raise NotEstimable(
            "Nearly all follow-up times are zero, so there is no time point at which to assess the outcome."
        )
    decade = 10 ** np.floor(np.log10(latest))
    plain = [float(f"{step * decade:.6g}") for step in (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)]
    return float(
        max([t for t in _ROUND_TIMES.get(unit, ()) if t <= latest] or [t for t in plain if t <= latest])
    )


def choose_horizon(sample: SurvivalSample, asked: float | None, arms: Ints | None = None) -> float:
    """The horizon asked for, if follow-up reaches it, or the default. Arms default to the trial's."""
    if arms is None and sample.cohort.treatment:
        arms = sample.cohort.codes(sample.cohort.treatment.name)
    if asked is None:
        known = np.full(len(sample), True) if arms is None or (arms < 0).all() else arms >= 0
        return default_horizon(
            sample.time[known], None if arms is None else arms[known], sample.endpoint.unit
        )
    if asked > sample.time.max():
        raise NotEstimable(
            f"Nobody was followed to {sample.duration(asked)}: the longest follow-up is "
            f"{sample.duration(float(sample.time.max()))}. Choose an earlier horizon."
        )
    return asked


def _last_with_enough(time: Floats) -> float:
    return float(np.sort(time)[len(time) - int(np.ceil(AT_RISK * len(time) - 1e-9))])
