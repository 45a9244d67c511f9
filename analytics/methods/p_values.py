"""Tail areas of the normal and chi-square distributions. No p-value is ever exactly zero."""

from typing import Any

import numpy as np
from scipy import special

Z_95 = 1.959963984540054
SMALLEST_P = 1e-300
ALPHA = 0.05  # The conventional two-sided level, which matches the 95% intervals beside each p.


def normal_p(z: Any) -> Any:
    """Two-sided. NaN stays NaN."""
    return np.maximum(2 * special.ndtr(-np.abs(z)), SMALLEST_P)


def chi_square_p(statistic: Any, df: Any) -> Any:
    """NaN where there are no degrees of freedom."""
    p = special.chdtrc(np.where(df > 0, df, np.nan), np.maximum(statistic, 0))
    return np.maximum(p, SMALLEST_P)
