"""A simulated two-arm lung cancer trial of 900 patients, with 15 genes, survival and response."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortlens.data.table import Table

SIMULATED = True
RECIPE = {
    "columns": {
        "arm": {"label": "Treatment arm"},
        "age": {"unit": "years"},
        "histology": {"label": "Histology"},
        "smoking": {"label": "Smoking history"},
        "ecog": {"label": "ECOG performance status"},
        "stage": {"label": "Stage"},
        "liver_metastases": {"label": "Liver metastases"},
        "tumor_size": {"label": "Sum of tumor diameters", "unit": "mm"},
        "albumin": {"label": "Albumin", "unit": "g/L"},
        "pdl1": {"label": "PD-L1 score", "unit": "%"},
        "tmb": {"label": "Tumor mutational burden", "unit": "mut/Mb"},
        "response": {"label": "Best response"},
        "os_months": {"label": "Overall survival"},
        "os_status": {"label": "Vital status"},
        "pfs_months": {"label": "Progression-free survival"},
        "pfs_status": {"label": "Progression or death"},
    }
}
PATIENTS = 900
# How often each gene is mutated, and the changes drawn for it.
GENES = {
    "TP53": (0.48, ("R273H", "R248Q", "R175H", "R213*", "P72fs")),
    "KRAS": (0.28, ("G12C", "G12C", "G12V", "G12D")),
    "STK11": (0.20, ("Q37*", "P281fs", "D194Y")),
    "KEAP1": (0.16, ("G333C", "R470C", "E493*")),
    "EGFR": (0.16, ("L858R", "L858R", "E746_A750del")),
    "LRP1B": (0.22, ("G1390V", "E2271*")),
    "CDKN2A": (0.10, ("R80*", "H83Y")),
    "NF1": (0.09, ("R440*", "I679fs")),
    "SMARCA4": (0.08, ("T910M", "E1056*")),
    "PIK3CA": (0.07, ("E545K", "H1047R")),
    "ATM": (0.07, ("R337C", "R250*")),
    "RB1": (0.06, ("R320*", "R661W")),
    "BRAF": (0.05, ("V600E", "G469A")),
    "MET": (0.04, ("D1010N",)),
    "ERBB2": (0.03, ("S310F",)),
}
Flags = dict[str, NDArray[np.bool_]]


def tables() -> list[Table]:
    # RandomState's streams are frozen, so every version of numpy draws the same trial.
    random = np.random.RandomState(11)
    mutated = {gene: random.rand(PATIENTS) < rate for gene, (rate, _) in GENES.items()}
    mutated["EGFR"] &= ~mutated["KRAS"]
    mutated["KEAP1"] |= mutated["STK11"] & (random.rand(PATIENTS) < 0.25)
    baseline = _baseline(random, mutated)
    patients = baseline.hstack(_outcomes(random, baseline, mutated))
    unmeasured = pl.Series(random.rand(PATIENTS) < 0.04)
    profiled = pl.Series(random.rand(PATIENTS) < 0.92)
    patients = patients.with_columns(
        patients["albumin"].set(unmeasured, None), patients["tmb"].set(~profiled, None)
    )
    calls = [
        (patient, gene, str(random.choice(changes)))
        for gene, (_, changes) in GENES.items()
        for patient in patients["patient_id"].filter(profiled & pl.Series(mutated[gene]))
    ]
    variants = pl.DataFrame(calls, schema=["patient_id", "gene", "protein_change"], orient="row")
    sequenced = patients.filter(profiled).select(sample="patient_id", assay=pl.lit("mutation"))
    return [
        Table("patients", patients),
        Table("variants", variants),
        Table("sequenced", sequenced, "coverage"),
    ]


def _baseline(random: np.random.RandomState, mutated: Flags) -> pl.DataFrame:
    never_smoked = random.rand(PATIENTS) < np.where(mutated["EGFR"], 0.55, 0.12)
    squamous = random.rand(PATIENTS) < np.where(mutated["EGFR"] | mutated["KRAS"], 0.06, 0.38)
    log_burden = random.normal(1.8, 0.6, PATIENTS) + 0.4 * mutated["LRP1B"] - 0.6 * never_smoked
    return pl.DataFrame(
        {
            "patient_id": [f"SIM-{number:03}" for number in range(1, PATIENTS + 1)],
            "arm": random.permutation(np.repeat(["Chemotherapy", "Immunotherapy"], PATIENTS // 2)),
            "age": random.normal(64, 9, PATIENTS).clip(30, 88).round(),
            "sex": random.choice(["Female", "Male"], PATIENTS, p=[0.42, 0.58]),
            "histology": np.where(squamous, "Squamous", "Non-squamous"),
            "smoking": np.where(
                never_smoked, "Never", random.choice(["Former", "Current"], PATIENTS, p=[0.75, 0.25])
            ),
            "ecog": random.choice([0, 1], PATIENTS, p=[0.38, 0.62]),
            "stage": random.choice(["IIIB", "IVA", "IVB"], PATIENTS, p=[0.15, 0.45, 0.4]),
            "liver_metastases": random.choice(["No", "Yes"], PATIENTS, p=[0.8, 0.2]),
            "tumor_size": random.lognormal(4.2, 0.5, PATIENTS).round(),
            "albumin": random.normal(39, 4.5, PATIENTS).round(1),
            "pdl1": (100 * random.beta(0.5, 0.9, PATIENTS)).round(),
            "tmb": np.exp(log_burden).round(1),
        }
    )


def _outcomes(random: np.random.RandomState, baseline: pl.DataFrame, mutated: Flags) -> pl.DataFrame:
    """Planted: immunotherapy helps most at PD-L1 of 50% or more, and less with STK11 mutated."""
    prognosis = (
        0.4 * pl.col("ecog")
        + 0.5 * (pl.col("liver_metastases") == "Yes")
        + 0.25 * (pl.col("stage") == "IVB")
        + 0.5 * (pl.col("tumor_size").log() - 4.2)
        - 0.06 * (pl.col("albumin") - 39)
        + 0.01 * (pl.col("age") - 64)
    )
    benefit = -0.1 - 0.9 * (baseline["pdl1"].to_numpy() >= 50) + 0.5 * mutated["STK11"]
    log_hazard = (
        baseline.select(prognosis).to_series().to_numpy() + 0.5 * mutated["KEAP1"] + 0.25 * mutated["TP53"]
    )
    log_hazard += benefit * (baseline["arm"] == "Immunotherapy").to_numpy()
    death = 26 * (random.exponential(size=PATIENTS) / np.exp(log_hazard)) ** (1 / 1.15)
    progression = death * np.minimum(1, random.uniform(0.15, 1.1, PATIENTS))
    last_seen = np.minimum(random.uniform(24, 40, PATIENTS), random.exponential(250, PATIENTS))
    shrinkage = np.log(progression) + random.normal(0, 0.8, PATIENTS)
    return pl.DataFrame(
        {
            "response": np.select(
                [progression < 2.5, shrinkage > 4.3, shrinkage > 2.8], ["PD", "CR", "PR"], "SD"
            ),
            "os_months": np.minimum(death, last_seen).round(2),
            "os_status": np.where(death <= last_seen, "Dead", "Alive"),
            "pfs_months": np.minimum(progression, last_seen).round(2),
            "pfs_status": np.where(progression <= last_seen, "Event", "Censored"),
        }
    )
