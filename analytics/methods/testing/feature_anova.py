"""Every feature against every response at once, within strata: `lm(y ~ stratum + feature)` in R."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from cohortlens.analytics.methods.arrays import Floats, Ints

FEWEST_IN_GROUP = 3  # With fewer, one outlying line would make a finding.


class Tests(NamedTuple):
    """Features by responses. `effect` and `p` are NaN where there was too little to test."""

    effect: Floats
    p: Floats
    size: Floats
    # The sum of the feature, which for one of 0 and 1 is how many rows have it.
    total: Floats


def feature_anova(features: Floats, responses: Floats, strata: Ints, binary: bool = True) -> Tests:
    """The slope and t test of `responses`, (n, r), on `features`, (n, p), each pair on its known rows."""
    has_x, has_y = (~np.isnan(features)).astype(float), (~np.isnan(responses)).astype(float)
    x, y = np.nan_to_num(features), np.nan_to_num(responses)
    y = (y - y.sum(axis=0) / np.maximum(has_y.sum(axis=0), 1)) * has_y
    size, total = has_x.T @ has_y, x.T @ has_y
    xx, xy, yy, freedom = (x * x).T @ has_y, x.T @ y, has_x.T @ (y * y), size - 1
    for stratum in np.unique(strata):
        rows = strata == stratum
        count = has_x[rows].T @ has_y[rows]
        sum_x, sum_y, share = x[rows].T @ has_y[rows], has_x[rows].T @ y[rows], 1 / np.maximum(count, 1)
        xx, xy, yy = xx - sum_x**2 * share, xy - sum_x * sum_y * share, yy - sum_y**2 * share
        freedom = freedom - (count > 0)
    testable = (xx > 1e-9) & (yy > 1e-12) & (freedom >= 2)
    if binary:
        testable &= np.minimum(total, size - total) >= FEWEST_IN_GROUP
    effect, p = np.full((2, *size.shape), np.nan)
    xx, xy, yy, freedom = (values[testable] for values in (xx, xy, yy, freedom))
    effect[testable] = xy / xx
    t = np.abs(xy) / np.sqrt(xx * np.maximum(yy - xy**2 / xx, 1e-14 * yy) / freedom)
    p[testable] = np.maximum(2 * stdtr(freedom, -t), 1e-300)
    return Tests(effect, p, size, total)
