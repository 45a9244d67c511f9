"""Seeded patients whose truth is known."""

import numpy as np

from cohortlens.analytics.methods.target import Target


def planted(n=200, columns=12, seed=3, ties=True):
    """Correlated columns, of which the first three raise, lower and raise the hazard."""
    random = np.random.RandomState(seed)
    x = (random.randn(n, columns) + 0.6 * random.randn(n, 1)).round(3)
    death = 20 * random.exponential(size=n) / np.exp(x[:, :3] @ [0.8, -0.6, 0.4])
    last_seen = random.uniform(5, 60, n)
    time = np.minimum(death, last_seen)
    return x, Target.survival(np.ceil(time) if ties else time, death <= last_seen)
