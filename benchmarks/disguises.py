"""One simulated cohort, saved in thousands of disguises: `python -m benchmarks.disguises [DRAWS]`.

Each must give the true patients, times, events and ages, or else a question. A disguise always leaves a
reader some evidence: a bare "status" in which 1 is alive, with nothing else in the file, is not among them.
"""

import csv
import datetime
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import cohortlens
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.core.options import EndpointOptions
from cohortlens.analytics.inputs.sample import survival_sample
from cohortlens.data.values.units import DAYS_IN

IDS = [
    "patient_id",
    "Study No",
    "Pat.-Nr.",
    "MRN",
    "Hospital number",
    "Numéro patient",
    "Hasta no",
    "code",
    "患者番号",
]
AGES = ["age", "Age at diagnosis", "Alter", "Edad", "AGE (years)", "Âge"]
TIMES = {
    "months": [
        "os_months",
        "OS (months)",
        "Survival, months",
        "Follow-up (mo)",
        "Überleben (Monate)",
        "Survie globale (mois)",
    ],
    "days": ["os_days", "Survival time (days)", "days_followup", "Supervivencia (días)", "OS.time"],
    "years": ["OS years", "Overall survival (years)", "fu_years"],
}
# A header, the value for a death, and the value for the living.
STATUSES = [
    *((header, "1", "0") for header in ("os_event", "OS status", "death", "dead", "status", "event", "Tod")),
    *(
        (header, "Dead", "Alive")
        for header in ("Vital status", "status", "Outcome", "OS_STATUS", "Last status")
    ),
    ("OS_STATUS", "1:DECEASED", "0:LIVING"),
    ("Status", "DOD", "NED"),
    ("Status", "Died of disease", "Alive with disease"),
    ("Vital status", "Expired", "Lost to follow-up"),
    ("Status", "verstorben", "lebt"),
    ("Statut", "Décédé", "Vivant"),
    ("Estado", "Fallecido", "Vivo"),
    ("Status", "öldü", "yaşıyor"),
    ("Status", "zgon", "żyje"),
    ("Status", "D", "A"),
    ("Death", "Yes", "No"),
    ("Death", "Yes", ""),
    ("Death", "x", ""),
    ("Death", "ano", "ne"),
    ("Died?", "Y", "N"),
    ("Deceased", "TRUE", "FALSE"),
    ("Death", "+", "-"),
    ("Alive", "No", "Yes"),
    ("alive", "0", "1"),
    ("Survived", "0", "1"),
    ("Still alive?", "N", "Y"),
    ("status", "2", "1"),
    ("status", "1", "2"),
    ("censored", "0", "1"),
    ("censor", "1", "0"),
    ("OS_CNSR", "0", "1"),
    ("Status (0=dead, 1=alive)", "0", "1"),
    ("OS event (1=alive)", "0", "1"),
    ("Status [1: alive; 2: dead]", "2", "1"),
    ("Status", "Death", "No death"),
    ("Status", "event", "censored"),
]
# These mislead on their own, so the file also has a cause or a date of death.
MISLEADING = [
    ("overall_survival", "0", "1"),
    ("OS status", "0", "1"),
    ("status", "0", "1"),
    ("vital_status", "0", "1"),
]
STARTS = [
    "Date of diagnosis",
    "dx_date",
    "Randomisation date",
    "Date of surgery",
    "Diagnosedatum",
    "Fecha de diagnóstico",
    "Enrolled",
]
DEATHS = ["Date of death", "death_date", "DOD", "Sterbedatum", "Date de décès", "Fecha de muerte"]
LAST_SEEN = [
    "Last follow-up",
    "Date of last contact",
    "last_seen",
    "Letzter Kontakt",
    "Date des dernières nouvelles",
    "Date last known alive",
]
# Other dates, by how far into follow-up they fall and how many patients have them.
OTHER_DATES = {
    "Date of last chemo": (0.3, 1),
    "Last dose date": (0.5, 0.9),
    "Radiotherapy start": (0.2, 0.4),
    "Date of data entry": (1.5, 1),
    "Last scan": (0.8, 0.8),
    "Consent date": (-0.02, 1),
    "Date of last surgery": (0.1, 0.6),
    "Second-line start date": (0.6, 0.3),
    "End of treatment": (0.4, 1),
    "Start of chemotherapy": (0.05, 1),
}
DATE_FORMS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%d%b%Y", "%Y%m%d", "%b %d, %Y"]


def true_cohort(draw):
    patients = []
    for number in range(draw.choice([40, 80, 150])):
        death, closing = draw.expovariate(1 / 700), draw.uniform(300, 1800)
        patients.append(
            {
                "number": number + 1,
                "arm": draw.choice(["Control", "Drug"]),
                "age": draw.randint(35, 85),
                "start": datetime.date(2012, 1, 1) + datetime.timedelta(draw.randrange(1500)),
                "days": int(min(death, closing)) + 1,
                "died": death < closing,
            }
        )
    return patients


def disguise(draw, patients):
    """The columns of the file, and the ages that it still tells."""
    form = draw.choice(DATE_FORMS)

    def dates(share, wanted=lambda patient: True, blank=""):
        days = ((p["start"] + datetime.timedelta(int(share * p["days"])), wanted(p)) for p in patients)
        return [day.strftime(form) if is_wanted else blank for day, is_wanted in days]

    def statuses(kinds):
        header, dead, alive = draw.choice(kinds)
        return {header: [dead if p["died"] else alive for p in patients]}

    def deaths():
        blank = draw.choice(["", "", "NA", "-", "alive", datetime.date(9999, 12, 31).strftime(form)])
        return {draw.choice(DEATHS): dates(1, lambda p: p["died"], blank)}

    unknown = draw.choice([None, None, "999", "-99", "unknown"])
    ages = [None if unknown and draw.random() < 0.08 else p["age"] for p in patients]
    key = draw.choice(["P{:03}", "{}", "48{:05}", "AB-{:04}"])
    columns = {
        draw.choice(IDS): [key.format(p["number"]) for p in patients],
        "arm": [p["arm"] for p in patients],
        draw.choice(AGES): [unknown if age is None else str(age) for age in ages],
    }
    layout = draw.choice(["time", "time", "misleading", "dates", "dates and status", "days to"])
    if layout in ("time", "misleading"):
        columns |= _times(draw, patients) | statuses(STATUSES if layout == "time" else MISLEADING)
    if layout == "misleading":
        causes = {"Cause of death": [draw.choice(["Cancer", "Other"]) * p["died"] for p in patients]}
        worded = {"death_from_cancer": ["Died of Disease" if p["died"] else "Living" for p in patients]}
        columns |= draw.choice([causes, worded, deaths()])
    if layout.startswith("dates"):
        only_living = draw.random() < 0.5
        columns |= {draw.choice(STARTS): dates(0)} | deaths()
        columns[draw.choice(LAST_SEEN)] = dates(1, lambda p: not (only_living and p["died"]))
    if layout == "days to":
        columns["days_to_death"] = [str(p["days"]) * p["died"] for p in patients]
        columns["days_to_last_followup"] = [str(p["days"] // (1 + p["died"])) for p in patients]
    if layout in ("dates and status", "days to"):
        columns |= statuses(STATUSES)
    for header in draw.sample(sorted(OTHER_DATES), draw.choice([0, 0, 1, 2])):
        share, filled = OTHER_DATES[header]
        columns[header] = dates(share, lambda _, filled=filled: draw.random() < filled)
    return columns, ages


def _times(draw, patients):
    unit = draw.choice(list(TIMES))
    written = [f"{p['days'] / DAYS_IN[unit]:.{0 if unit == 'days' else 4}f}" for p in patients]
    if unit == "months" and draw.random() < 0.3:
        written = [
            f"{p['days']} days" if p["days"] < 90 else x for p, x in zip(patients, written, strict=True)
        ]
    return {draw.choice(TIMES[unit]): written}


def save(draw, columns, path):
    headers = list(columns)
    draw.shuffle(headers) if draw.random() < 0.5 else None
    rows = [list(row) for row in zip(*map(columns.get, headers), strict=True)]
    rows += draw.sample(rows, draw.choice([0, 0, 0, 2, len(rows) // 4]))
    draw.shuffle(rows) if draw.random() < 0.5 else None
    separator = draw.choice(",,;\t")
    if separator == ";":
        rows = [[x.replace(".", ",") if x.count(".") == 1 else x for x in row] for row in rows]
    empty = [""] * (len(headers) - 1)
    footer = draw.choice(
        [[], [], [["Total", *empty]], [["", *empty], ["NA: not available; * estimated", *empty]]]
    )
    title = draw.choice([[], [], [["Simulated cohort, export of March", *empty], ["", *empty]]])
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([*title, headers, *rows, *footer])


def outcome(seed, folder):
    """ "true", "question", "no endpoint", or what is wrong."""
    draw = random.Random(seed)
    patients = true_cohort(draw)
    columns, ages = disguise(draw, patients)
    save(draw, columns, path := folder / "cohort.csv")
    try:
        cohort = cohortlens.load(path)
        if not cohort.endpoints:
            return "no endpoint"
        sample = survival_sample(Context(cohort, (), 0), EndpointOptions())
        age = cohort.numbers(next(name for name in columns if name in AGES))
    except cohortlens.InputError as error:
        return "question" if hasattr(error, "finding") else f"refused: {error}"
    days = np.round(sample.time * DAYS_IN.get(sample.endpoint.unit, 1))
    if sorted(zip(days, sample.event, strict=True)) != sorted((p["days"], p["died"]) for p in patients):
        return f"wrong follow-up: {sample.endpoint}"
    return "true" if sorted(age[~np.isnan(age)]) == sorted(filter(None, ages)) else "wrong ages"


if __name__ == "__main__":
    draws = int(sys.argv[1]) if sys.argv[1:] else 5000
    with tempfile.TemporaryDirectory() as temporary:
        outcomes = {seed: outcome(seed, Path(temporary)) for seed in range(draws)}
    for kind, count in Counter(outcomes.values()).most_common():
        seed = next(seed for seed, found in outcomes.items() if found == kind)
        print(f"{count / draws:6.1%} {count:5,}  {kind} (first at seed {seed})")
