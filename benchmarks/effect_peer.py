"""grf's causal survival forest on a simulated study."""

import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.effect_designs import HORIZON, Study
from benchmarks.timing import run_r

# grf's defaults, but for the known chance of treatment in a trial, and a grid of event times, as it advises.
SCRIPT = """
arguments <- commandArgs(TRUE); d <- as.matrix(data.table::fread(arguments[1]))
horizon <- as.numeric(arguments[2]); library(grf)
took <- system.time(f <- causal_survival_forest(d[, -(1:3)], d[, 1], d[, 3], d[, 2],
  W.hat = if (as.logical(arguments[3])) mean(d[, 3]), horizon = horizon,
  failure.times = seq(0, horizon, length.out = 73), num.threads = 1, seed = 1))
cat(jsonlite::toJSON(list(took = sum(took[1:2]), effect = f$predictions[, 1]),
  auto_unbox = TRUE, digits = 8))
"""


def causal_survival_forest(study: Study) -> tuple[np.ndarray, float]:
    """The out-of-bag effects, and the processor seconds that the fit took on one thread."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "study.csv")
        np.savetxt(path, np.column_stack([study.time, study.event, study.treated, study.x]), delimiter=",")
        answer = json.loads(run_r(SCRIPT, path, HORIZON, study.randomised))
    return np.array(answer["effect"]), answer["took"]
