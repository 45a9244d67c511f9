"""228 patients with advanced lung cancer and their performance scores
(North Central Cancer Treatment Group)."""

from cohortlens.data.examples import shipped_with_lifelines
from cohortlens.data.table import Table

SIMULATED = False
RECIPE = {
    "columns": {
        "inst": {"label": "Institution", "kind": "category"},
        "time": {"label": "Survival time"},
        "status": {"label": "Died"},
        "age": {"unit": "years"},
        "sex": {"label": "Sex (1 male, 2 female)"},
        "ph.ecog": {"label": "ECOG performance status", "kind": "number"},
        "ph.karno": {"label": "Karnofsky score, by physician"},
        "pat.karno": {"label": "Karnofsky score, by patient"},
        "meal.cal": {"label": "Calories at meals"},
        "wt.loss": {"label": "Weight loss in six months", "unit": "lb"},
    },
    "endpoints": {"survival": {"drop": True}, "OS": {"time": "time", "event": "status", "unit": "days"}},
}


def tables() -> list[Table]:
    return [Table("lung", shipped_with_lifelines("lung.csv"))]
