import numpy as np
import polars as pl

import cohortlens

TIMED = {"time": "months", "event": "status"}


def simulate(patients=400, seed=0, benefit=lambda d: 0.0, chance=lambda d: 0.5):
    """Exponential survival, with each patient's true gain in restricted mean survival to 18 months."""
    random = np.random.default_rng(seed)
    d = {
        "patient_id": [f"ID-{row:04}" for row in random.permutation(patients)],
        "age": random.normal(62, 10, patients).round(),
        "marker": random.uniform(0, 100, patients).round(1),
        "site": random.choice(["north", "south", "west"], patients),
    }
    treated = random.random(patients) < chance(d)
    control = np.exp(0.05 * (d["age"] - 62)) / 12
    drug = control * np.exp(-benefit(d))
    death, censoring = (
        random.exponential(1 / np.where(treated, drug, control)),
        random.uniform(8, 40, patients),
    )
    d |= {
        "arm": np.where(treated, "drug", "control"),
        "months": np.minimum(death, censoring).round(2),
        "status": np.where(death <= censoring, "dead", "alive"),
    }
    return pl.DataFrame(d), -np.expm1(-18 * drug) / drug + np.expm1(-18 * control) / control


def run(analysis, frame, **options):
    defaults = {} if "outcome" in options else TIMED | {"horizon": 18}
    cohort = frame if isinstance(frame, cohortlens.Cohort) else cohortlens.from_frame(frame)
    return cohortlens.run(analysis, cohort, **defaults | {"treatment": "arm"} | options)


def trace(figure, name):
    return next(one for one in figure.traces if one.get("name") == name)
