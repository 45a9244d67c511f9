"""Benjamini and Hochberg's adjustment for many tests."""

import numpy as np

from cohortlens.analytics.methods.arrays import Floats

Q_LIMIT = 0.05  # The conventional false discovery rate: one in twenty of the reported findings.


def q_values(p: Floats) -> Floats:
    """Benjamini and Hochberg's (1995) q, in the shape of `p`. NaN stays NaN and does not count as a test."""
    flat = np.asarray(p, float).ravel()
    tested = np.flatnonzero(~np.isnan(flat))
    largest_first = tested[np.argsort(-flat[tested], kind="stable")]
    q = np.full(len(flat), np.nan)
    q[largest_first] = np.minimum.accumulate(
        flat[largest_first] * len(tested) / np.arange(len(tested), 0, -1)
    )
    return q.reshape(np.shape(p))
