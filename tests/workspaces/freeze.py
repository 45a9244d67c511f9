"""Writes a small workspace of the current format, of simulated data: `python -m tests.workspaces.freeze`.

Run it once for each new format. The files of a released format never change.
"""

import hashlib
import io
import json
import os
import tempfile
from pathlib import Path

from PIL import Image

import cohortlens
from benchmarks.cohorts import calls, trial
from cohortlens.analytics.export.decks import capture, pictures, store
from cohortlens.analytics.export.settings import ExportSettings
from cohortlens.analytics.methods.learners import all_learners
from cohortlens.data.loading import load_and_save
from cohortlens.data.store import backup, datasets, subgroups, workspace

FOLDER = Path(__file__).parent
RECIPE = {"derived": [{"make": "bins", "name": "age group", "of": "age", "cuts": [65]}]}


def contents():
    """What a user would find in the workspace."""
    cohort, deck = cohortlens.load("Simulated trial"), store.read(store.current())
    slides = [deck.content(slide, store.exhibit) for slide in deck.shown]
    return {
        "values": hashlib.sha256(cohort.frame.write_csv().encode()).hexdigest(),
        "variables": [[v.name, v.label, v.kind, v.role, list(v.levels)] for v in cohort.variables.values()],
        "endpoints": [[e.name, e.time, e.event, list(e.event_values)] for e in cohort.endpoints.values()],
        "records": {name: frame.height for name, frame in cohort.records.items()},
        "source rows": [table.frame.height for table in datasets.sources_of(datasets.saved()[0])[0]],
        "subgroups": [subgroups.definition(item) for item in subgroups.saved(cohort)],
        "slides": [[s.title, s.text, s.notes, [shown.kind for shown in s.exhibits]] for s in slides],
        "predictions": {
            name: cohortlens.run("apply", cohort, model=name).summary["median_prediction"]
            for name in sorted(cohortlens.models.names())
        },
    }


def fill(folder):
    trial(150, markers=2).write_csv(folder / "patients.csv")
    calls(150, genes=4).write_csv(folder / "calls.csv")
    cohort = load_and_save(folder / "patients.csv", folder / "calls.csv", recipe=RECIPE)
    datasets.rename(cohort.dataset_id, "Simulated trial")
    subgroups.save(cohort, "Older men", ["age >= 65", "sex = M"])
    for name, learner in all_learners().items():
        outcome = {} if "survival" in learner.tasks else {"outcome": "relapse"}
        options = {"features": "age,stage,lab_1", "folds": 2, "trees": 10} | outcome
        cohortlens.models.keep(name, cohort, models=name, **options)
    deck = store.create("Board").id
    for name, options in {"survival": {"by": "arm"}, "table-one": {"by": "arm"}}.items():
        shown = capture.of_result(cohort, cohortlens.run(name, cohort, **options), ExportSettings())
        store.add_slide(deck, shown[:1], notes="Simulated data, β≥2")
    Image.new("L", (8, 8)).save(picture := io.BytesIO(), "PNG")
    store.add_slide(deck, [capture.Captured(pictures.exhibit(picture.getvalue()))], title="A picture")
    store.add_slide(deck, [], title="Questions", text="One\nTwo")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["COHORTLENS_HOME"] = home
        fill(Path(home))
        frozen = FOLDER / f"format-{workspace.FORMAT_VERSION}.zip"
        backup.back_up(frozen)
        frozen.with_suffix(".json").write_text(json.dumps(contents(), indent=1) + "\n")
