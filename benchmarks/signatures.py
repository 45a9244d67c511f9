"""Signature searches beside default randomForestSRC fits.

    python -m benchmarks.signatures [pass|search|nested|wide|tall|rank] [FOUR_STUDIES.csv]

With the ovarian file (columns t.event, event and group, then genes from the sixth), the first three use it;
otherwise they use simulated studies of the same size.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import cohortlens
from benchmarks.timing import report, run_r, seconds
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.features.prediction.signatures.cohorts import Part, prepare
from cohortlens.analytics.features.prediction.signatures.combinations import combinations
from cohortlens.analytics.features.prediction.signatures.options import SearchOptions
from cohortlens.analytics.features.prediction.signatures.search import search
from cohortlens.analytics.methods.survival.risk_sets import risk_sets
from cohortlens.data.examples import simulated_expression

_FOREST = """
d <- read.csv(commandArgs(TRUE)[1]); suppressMessages(library(randomForestSRC))
cat(system.time(rfsrc(Surv(time, event) ~ ., d))[["elapsed"]])
"""


def simulated(genes: int, *sizes: int) -> cohortlens.Cohort:
    frame = simulated_expression.tables(genes, {f"Study {n}": size for n, size in enumerate(sizes)}, seed=21)[
        0
    ].frame
    return cohortlens.from_frame(frame, "studies", {"matrices": {"studies": "expression"}})


def one_pass(cohort: cohortlens.Cohort) -> None:
    """Every combination is fitted to all patients, and scores them all."""
    context = Context(cohort)
    study = prepare(context, SearchOptions())
    everyone = Part(
        "All", np.arange(len(study.z)), risk_sets(study.target.y, study.target.event), False, True, True
    )
    study = replace(study, parts=(everyone,))
    with threadpool_limits(1, "blas"):
        ours = seconds(lambda: search(context, study, combinations()), warm_up=False)
    with tempfile.TemporaryDirectory() as folder:
        table = pl.DataFrame(study.z).with_columns(time=study.target.y, event=study.target.event.astype(int))
        table.write_csv(path := Path(folder) / "patients.csv")
        theirs = 3 * float(run_r(_FOREST, path))
    report(
        f"One pass of {len(combinations())} combinations, {len(study.z)} × {study.z.shape[1]}",
        ours,
        "3 × one randomForestSRC fit",
        theirs,
        1,
    )


def alone(task: str, analysis: str, cohort: cohortlens.Cohort, **options: object) -> None:
    taken = seconds(lambda: cohortlens.run(analysis, cohort, cache=False, **options), 1, warm_up=False)
    print(f"| {task} | {taken:.3g} s |", flush=True)


def main(case: str = "pass", ovarian: str | None = None) -> None:
    cohortlens.run(
        "signature-search", simulated(60, 100, 50, 50), split_by="study", candidates=5, cache=False
    )
    cohort, source = (
        (cohortlens.load(ovarian), "group") if ovarian else (simulated(160, 510, 260, 84, 58), "study")
    )
    if case == "pass":
        one_pass(cohort)
    elif case == "search":
        alone(
            "Search, each of four studies held out, 912 patients", "signature-search", cohort, split_by=source
        )
    elif case == "nested":
        alone("Search in nested five folds (15 passes), 912 patients", "signature-search", cohort)
    elif case == "wide":
        wide = simulated(20_000, 250, 110, 80, 60)
        alone("Search, four studies, 500 × 20,000", "signature-search", wide, split_by="study")
        alone("Search in nested five folds, 500 × 20,000", "signature-search", wide)
    elif case == "tall":
        alone(
            "Search, four studies, 20,000 × 60",
            "signature-search",
            simulated(60, 8000, 6000, 4000, 2000),
            split_by="study",
        )
    else:
        alone("Seven rankers, nested, 912 × 160", "rank-features", simulated(160, 912), outcome="subtype")
        alone(
            "Seven rankers, nested, 500 × 20,000", "rank-features", simulated(20_000, 500), outcome="subtype"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
