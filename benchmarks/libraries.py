"""Processor time of the analyses that lifelines and shap compute, with both already imported.

python -m benchmarks.libraries [TASK ...]
"""

import sys
import time

import cohortlens
from benchmarks.cohorts import trial

COLUMNS = ["arm", "age", "sex", "smoker", *(f"lab_{k}" for k in range(1, 7))]
TASKS = {
    "weibull": ("cox", {"covariates": COLUMNS, "model": "weibull"}, 100_000),
    "gamma": ("cox", {"covariates": COLUMNS, "model": "generalized-gamma"}, 10_000),
    "explain": ("explain", {"outcome": "relapse", "features": COLUMNS, "models": "knn", "folds": 3}, 5000),
}

if __name__ == "__main__":
    for task in sys.argv[1:] or TASKS:
        analysis, options, large = TASKS[task]
        # The first run only imports and compiles.
        for index, patients in enumerate((200, 1000, large)):
            cohort, start = cohortlens.from_frame(trial(patients)), time.process_time()
            cohortlens.run(analysis, cohort, cache=False, **options)
            if index:
                print(f"| {task}, {patients:,} | {time.process_time() - start:.2g} s |", flush=True)
