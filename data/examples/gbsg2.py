"""686 women with node-positive breast cancer, with or without hormone therapy
(German Breast Cancer Study Group)."""

from cohortlens.data.examples import shipped_with_lifelines
from cohortlens.data.table import Table

SIMULATED = False
RECIPE = {
    "columns": {
        "horTh": {"label": "Hormone therapy", "role": "treatment"},
        "age": {"unit": "years"},
        "menostat": {"label": "Menopausal status"},
        "tsize": {"label": "Tumor size", "unit": "mm"},
        "tgrade": {"label": "Tumor grade"},
        "pnodes": {"label": "Positive nodes"},
        "progrec": {"label": "Progesterone receptor", "unit": "fmol"},
        "estrec": {"label": "Estrogen receptor", "unit": "fmol"},
        "time": {"label": "Recurrence-free time"},
        "cens": {"label": "Recurrence or death"},
    },
    "endpoints": {
        "survival": {"drop": True},
        "RFS": {"time": "time", "event": "cens", "event_values": ["1"], "unit": "days"},
    },
}


def tables() -> list[Table]:
    return [Table("gbsg2", shipped_with_lifelines("gbsg2.csv"))]
