"""Individual treatment effects against the simulated truth and against grf's causal survival forest.

python -m benchmarks.treatment_effect accuracy [ERRORS.json]    grf's errors are kept there between runs
python -m benchmarks.treatment_effect calibration [RUNS]
python -m benchmarks.treatment_effect speed [PATIENTS...]
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl

import cohortlens
from benchmarks.effect_designs import HORIZON, REPORTED, Study, seed_of
from benchmarks.effect_peer import causal_survival_forest
from benchmarks.timing import report, seconds
from cohortlens.analytics.methods.compiled import CORES
from cohortlens.analytics.result import Result

# Patients, and how many studies of that size.
SIZES = {500: 6, 1500: 3, 5000: 1}


def analyse(study: Study) -> Result:
    """As a user would: from a table, with default options, and not told whether arms were randomised."""
    columns = {"arm": np.where(study.treated, "drug", "control"), "months": study.time}
    columns |= {"status": np.where(study.event, "dead", "alive")}
    cohort = cohortlens.from_frame(pl.DataFrame(columns | {f"x{k}": own for k, own in enumerate(study.x.T)}))
    options = {"treatment": "arm", "control": "control", "time": "months", "event": "status"}
    return cohortlens.run("treatment-effect", cohort, horizon=HORIZON, cache=False, **options)


def accuracy(kept: str | None = None) -> None:
    peer = json.loads(Path(kept).read_text()) if kept and Path(kept).exists() else {}
    print("| Design | Patients | RMSE | grf's | Ratio | Ratio of MSE | Test rejects |")
    ratios: dict[str, list[float]] = {}
    for name, design in REPORTED.items():
        for patients, runs in SIZES.items():
            errors, rejected = [], 0
            for run in range(runs):
                study, key = (
                    design.simulate(patients, seed_of(name, patients, run)),
                    f"{name}/{patients}/{run}",
                )
                if key not in peer:
                    peer[key] = float(np.mean((causal_survival_forest(study, CORES)[0] - study.truth) ** 2))
                result = analyse(study)
                errors.append(
                    (np.mean((result.tables["patients"]["effect"].to_numpy() - study.truth) ** 2), peer[key])
                )
                rejected += result.summary["heterogeneity_p"] < 0.05
            ours, theirs = np.sqrt(np.mean(errors, axis=0))
            ratios.setdefault(name, []).append(ratio := ours / theirs)
            cells = f"{ours:.2f} | {theirs:.2f} | {ratio:.2f} | {ratio**2:.2f} | {rejected} of {runs}"
            print(f"| {name} | {patients:,} | {cells} |", flush=True)
    for name, own in (ratios | {"all designs": list(np.ravel(list(ratios.values())))}).items():
        print(f"{name}: mean ratio of RMSE {np.mean(own):.2f}, of MSE {np.mean(np.square(own)):.2f}")
    if kept:
        Path(kept).write_text(json.dumps(peer))


def calibration(runs: str = "100") -> None:
    print("| Design, 500 patients | Test rejects | Interval covers | RATE above zero |")
    for name in ("no effect", "constant", "confounded"):
        truth, found = REPORTED[name].simulate(50_000, 0).truth.mean(), []
        for run in range(int(runs)):
            summary = analyse(REPORTED[name].simulate(500, seed_of("calibration", name, run))).summary
            covers = summary["average_effect_low"] < truth < summary["average_effect_high"]
            found.append((summary["heterogeneity_p"] < 0.05, covers, summary["rate_low"] > 0))
        print(
            f"| {name} | {' | '.join(f'{count} of {runs}' for count in np.sum(found, axis=0))} |", flush=True
        )


def speed(*sizes: str) -> None:
    for patients in map(int, sizes or (1000,)):
        study = REPORTED["threshold"].simulate(patients, 1, width=24)
        ours = seconds(lambda study=study: analyse(study), repeats=1 if patients > 1000 else 3)
        task = f"Treatment effects with their test and figures, {patients:,}×24"
        report(task, ours, "grf", causal_survival_forest(study, CORES)[1], 2)


if __name__ == "__main__":
    {"accuracy": accuracy, "calibration": calibration, "speed": speed}[sys.argv[1]](*sys.argv[2:])
