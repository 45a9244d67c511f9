"""Seeded patients whose truth is known."""

import numpy as np

import cohortlens
from cohortlens.analytics.methods.target import Target
from cohortlens.data.examples import simulated_expression


def planted(n=200, columns=12, seed=3, ties=True):
    """Correlated columns, of which the first three raise, lower and raise the hazard."""
    random = np.random.RandomState(seed)
    x = (random.randn(n, columns) + 0.6 * random.randn(n, 1)).round(3)
    death = 20 * random.exponential(size=n) / np.exp(x[:, :3] @ [0.8, -0.6, 0.4])
    last_seen = random.uniform(5, 60, n)
    time = np.minimum(death, last_seen)
    return x, Target.survival(np.ceil(time) if ties else time, death <= last_seen)


def studies(sizes=(160, 70, 60, 50), genes=60, seed=9):
    """The example's simulation at a smaller size, as a table."""
    named = {f"Study {'ABCDEFGH'[index]}": size for index, size in enumerate(sizes)}
    return simulated_expression.tables(genes, named, seed)[0].frame


def as_cohort(frame):
    return cohortlens.from_frame(frame, recipe={"matrices": {"data": "expression"}}, name="data")


def outcomes_shuffled(frame, seed, rows=None):
    """Times and statuses move together, among these rows or all."""
    order = np.arange(len(frame))
    rows = order.copy() if rows is None else np.flatnonzero(rows)
    order[rows] = np.random.RandomState(seed).permutation(rows)
    return frame.with_columns(frame[order].select("os_months", "os_status", "subtype"))
