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


def calls(patients: int, genes: int = 30, seed: int = 7) -> pl.DataFrame:
    """About four variants for each patient of a trial, as a MAF."""
    random, rows = np.random.default_rng(seed), 4 * patients
    return pl.DataFrame(
        {
            "Hugo_Symbol": [f"GENE{k}" for k in random.geometric(0.1, rows) % genes],
            "Tumor_Sample_Barcode": [f"S{row:06d}" for row in random.integers(patients, size=rows)],
            "Variant_Classification": random.choice(["Missense_Mutation", "Nonsense_Mutation"], rows),
        }
    )
