import numpy as np
import polars as pl
import pytest

import cohortlens


@pytest.fixture(scope="session")
def simulate():
    """A table in which `signal` alone sets a class, a number and the hazard."""

    def table(n=300, seed=0, effect=1.5, prefix="P"):
        random = np.random.default_rng(seed)
        signal = random.normal(size=n)
        death = 20 * random.exponential(np.exp(-effect * signal))
        last_seen = random.uniform(5, 60, n)
        return pl.DataFrame(
            {
                "patient_id": [f"{prefix}{index}" for index in range(n)],
                "age": random.normal(60, 8, n).round(),
                "site": random.choice(["north", "south", "west"], n),
                "noise": random.normal(size=n),
                "signal": signal,
                "os_months": np.minimum(death, last_seen),
                "os_status": np.where(death <= last_seen, "Dead", "Alive"),
                "response": np.where(effect * signal + random.logistic(size=n) > 0, "yes", "no"),
                "response_depth": effect * signal + random.normal(size=n),
            }
        )

    return table


@pytest.fixture(scope="session")
def predict():
    def run(data, **options):
        cohort = cohortlens.from_frame(data) if isinstance(data, pl.DataFrame) else data
        return cohortlens.run("predict", cohort, **{"models": "lasso", "folds": 3, "cache": False} | options)

    return run
