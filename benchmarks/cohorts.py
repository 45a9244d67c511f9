"""Simulated trials of any size, for timing. They share nothing with the built-in examples."""

import numpy as np
import polars as pl


def trial(patients: int, markers: int = 0, seed: int = 7) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    columns = {
        "patient_id": [f"S{row:06d}" for row in range(patients)],
        "arm": random.choice(["control", "drug"], patients),
        "site": random.choice(["north", "south", "west"], patients),
        "age": random.normal(64, 10, patients).round(),
        "sex": random.choice(["F", "M"], patients),
        "stage": random.choice(["I", "II", "III", "IV"], patients),
        "smoker": random.choice(["no", "yes"], patients, p=[0.3, 0.7]),
        **{f"lab_{k}": random.normal(size=patients).round(3) for k in range(1, 7)},
    }
    risk = 0.03 * (columns["age"] - 64) + 0.4 * columns["lab_1"] + 0.5 * (columns["stage"] == "IV")
    risk -= (columns["arm"] == "drug") * (0.2 + 0.3 * (columns["lab_2"] > 0))
    death, censoring = random.exponential(20 / np.exp(risk)), random.uniform(6, 60, patients)
    columns |= {
        "relapse": np.where(random.random(patients) < 1 / (1 + np.exp(-risk)), "yes", "no"),
        "os_months": np.minimum(death, censoring).round(2),
        "os_status": np.where(death <= censoring, "dead", "alive"),
        "cause": np.where(death <= censoring, random.choice(["1", "2"], patients), "0"),
        **{f"marker_{k}": random.normal(size=patients).round(3) for k in range(markers)},
    }
    return pl.DataFrame(columns)
