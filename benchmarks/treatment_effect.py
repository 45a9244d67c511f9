"""Individual treatment effects against the simulated truth and against grf's causal survival forest.

python -m benchmarks.treatment_effect accuracy [FOLDER]    grf's effects are kept there between runs
python -m benchmarks.treatment_effect calibration [RUNS]
python -m benchmarks.treatment_effect seeds
python -m benchmarks.treatment_effect speed [PATIENTS...]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import cohortlens
from benchmarks.effect_designs import HORIZON, REPORTED, Study, seed_of
from benchmarks.effect_peer import causal_survival_forest
from benchmarks.timing import report
from cohortlens.analytics.core.result import Result

SIZES, STUDIES = (500, 1000), 20


def analyse(study: Study) -> Result:
    """As a user would: from a table, with default options, and not told whether arms were randomised."""
    columns = {"arm": np.where(study.treated, "drug", "control"), "months": study.time}
    columns |= {"status": np.where(study.event, "dead", "alive")}
    cohort = cohortlens.from_frame(pl.DataFrame(columns | {f"x{k}": own for k, own in enumerate(study.x.T)}))
    options = {"treatment": "arm", "control": "control", "time": "months", "event": "status"}
    return cohortlens.run("treatment-effect", cohort, horizon=HORIZON, cache=False, **options)


def accuracy(folder: str | None = None) -> None:
    kept = Path(folder or tempfile.mkdtemp())
    print("| Design | Patients | Overall | Ratio | Around the average | Ratio | Coverage | Test rejects |")
    ratios = []
    for patients in SIZES:
        for name, design in REPORTED.items():
            errors, covered, rejected = [], [], 0
            for run in range(STUDIES):
                study = design.simulate(patients, seed_of(name, patients, run))
                if not (path := kept / f"{name}-{patients}-{run}.npy").exists():
                    np.save(path, causal_survival_forest(study)[0])
                result = analyse(study)
                table = result.tables["patients"].with_columns(truth=study.truth, grf=np.load(path))
                table = table.filter("has_counterparts")
                misses = table.select(pl.col("effect", "grf") - pl.col("truth")).to_numpy()
                errors.append([np.mean(misses**2, axis=0), misses.var(axis=0)])
                covered.append(table["truth"].is_between(table["low"], table["high"]).mean())
                rejected += result.summary["heterogeneity_p"] < 0.05
            pairs = np.sqrt(np.mean(errors, axis=0))
            ratios.append(pairs[:, 0] / pairs[:, 1])
            cells = " | ".join(f"{ours:.2f} / {theirs:.2f} | {ours / theirs:.2f}" for ours, theirs in pairs)
            print(f"| {name} | {patients:,} | {cells} | {np.mean(covered):.0%} | {rejected} |", flush=True)
    print("Mean ratio overall {:.2f}, and around the average {:.2f}".format(*np.mean(ratios, axis=0)))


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


def seeds() -> None:
    trial = cohortlens.load("simulated-nsclc")
    for method in ("doubly-robust", "split"):
        results = (cohortlens.run("treatment-effect", trial, method=method, seed=seed) for seed in range(5))
        moves = np.abs(np.diff([result.tables["patients"]["effect"] for result in results], axis=0))
        print(f"{method}: 19 patients in 20 move by under {np.quantile(moves, 0.95):.2f} months")


def speed(*sizes: str) -> None:
    """In processor seconds, summed over threads."""
    analyse(REPORTED["threshold"].simulate(200, 1))
    for patients in map(int, sizes or (1000,)):
        study, start = REPORTED["threshold"].simulate(patients, 1, width=24), time.process_time()
        analyse(study)
        ours, task = (
            time.process_time() - start,
            f"Treatment effects with their test and figures, {patients:,}×24",
        )
        report(task, ours, "grf", causal_survival_forest(study)[1], 2)


if __name__ == "__main__":
    {"accuracy": accuracy, "calibration": calibration, "seeds": seeds, "speed": speed}[sys.argv[1]](
        *sys.argv[2:]
    )
