"""Four simulated studies of 640 patients, with 80 made-up genes on platforms of different scales."""

import numpy as np
import polars as pl

from cohortlens.data.table import Table

SIMULATED = True
RECIPE = {
    "columns": {
        "study": {"label": "Study"},
        "age": {"unit": "years"},
        "stage": {"label": "Stage"},
        "subtype": {"label": "Subtype", "levels": ["Luminal", "Basal"]},
        "os_months": {"label": "Overall survival"},
        "os_status": {"label": "Vital status"},
    },
    "matrices": {"patients": "expression"},
}
STUDIES = {"Study A": 280, "Study B": 150, "Study C": 120, "Study D": 90}
# The log hazard ratio of one standard deviation, and the log-odds of the basal subtype.
PROGNOSTIC = {"SIM003": 0.4, "SIM014": -0.35, "SIM025": 0.3, "SIM036": 0.25, "SIM047": -0.25, "SIM058": 0.2}
BASAL = {"SIM009": 1.3, "SIM020": -1.1, "SIM031": 1.0, "SIM042": 0.9}
# The last study's platform does not measure these.
UNMEASURED = ("SIM079", "SIM080")
_MODULES = 8


def tables(genes: int = 80, studies: dict[str, int] = STUDIES, seed: int = 9) -> list[Table]:
    # RandomState's streams are frozen, so every version of numpy draws the same studies.
    random, sizes = np.random.RandomState(seed), list(studies.values())
    count, names = sum(sizes), [f"SIM{number + 1:03}" for number in range(genes)]
    study = np.repeat(np.arange(len(sizes)), sizes)
    modules = random.randn(count, _MODULES)[:, np.arange(genes) % _MODULES]
    true = 0.5 * modules + np.sqrt(0.75) * random.randn(count, genes)
    by_genes, basal = (
        sum(size * true[:, names.index(gene)] for gene, size in e.items()) for e in (PROGNOSTIC, BASAL)
    )
    age, stage = random.normal(62, 9, count).round(), random.choice(3, count, p=[0.35, 0.4, 0.25])
    log_hazard = by_genes + 0.35 * stage + 0.015 * (age - 62) + random.normal(0, 0.15, len(sizes))[study]
    death, last_seen = (
        70 * random.exponential(size=count) / np.exp(log_hazard),
        random.uniform(24, 110, count),
    )
    level, gain = random.normal(8, 1, (len(sizes), genes)), random.uniform(0.6, 1.6, (len(sizes), genes))
    measured = (level[study] + gain[study] * (true + 0.3 * random.randn(count, genes))).round(3)
    measured[np.ix_(study == len(sizes) - 1, np.isin(names, UNMEASURED))] = np.nan
    patients = pl.DataFrame(
        {
            "patient_id": [f"SIM-{number + 1:04}" for number in range(count)],
            "study": np.array(list(studies))[study],
            "age": age,
            "stage": np.array(["I", "II", "III"])[stage],
            "subtype": np.where(basal + random.logistic(size=count) > 0.5, "Basal", "Luminal"),
            "os_months": np.minimum(death, last_seen).round(2),
            "os_status": np.where(death <= last_seen, "Dead", "Alive"),
        }
    )
    return [Table("patients", patients.hstack(pl.DataFrame(measured, names, nan_to_null=True)))]
