"""A 500-tree survival forest against grf's and randomForestSRC's, each on one core, with held-out C.

python -m benchmarks.forest [PATIENTS...]
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import report, run_r, seconds
from cohortlens.analytics.methods.learners import Settings
from cohortlens.analytics.methods.learners.random_forest import fit_survival_forest
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation.concordance import concordance

TREES = 500
HELD_OUT = 2000
# At 10,000 patients grf is timed on 100 event times, since with all of them it takes far longer.
PEERS = """
arguments <- commandArgs(TRUE); options(rf.cores = 1, mc.cores = 1)
d <- data.table::fread(arguments[1], data.table = FALSE); n <- as.integer(arguments[2])
names(d)[1:2] <- c("time", "event"); train <- d[1:n, ]; test <- d[-(1:n), ]
times <- if (n > 1000) unique(quantile(train$time[train$event == 1], 0:99 / 99))
took <- system.time(f <- grf::survival_forest(train[, -(1:2)], train$time, train$event, num.trees = 500,
  failure.times = times, num.threads = 1, seed = 1))[["elapsed"]]
risk <- -rowSums(predict(f, test[, -(1:2)], num.threads = 1)$predictions)
out <- list(grf = list(took = took, risk = risk))
if (n <= 1000) {
  took <- system.time(f <- randomForestSRC::rfsrc(Surv(time, event) ~ ., train, ntree = 500,
    perf.type = "none", seed = -1))[["elapsed"]]
  out$randomForestSRC <- list(took = took, risk = predict(f, test[, -(1:2)])$predicted)
}
cat(jsonlite::toJSON(out, auto_unbox = TRUE, digits = 10))
"""


def simulate(patients: int) -> tuple[np.ndarray, Target]:
    random = np.random.default_rng(11)
    x = random.normal(size=(patients, 25))
    x[:, 15:] = x[:, 15:] > 0.5
    risk = 0.5 * x[:, 0] + 0.6 * np.abs(x[:, 1]) + 0.8 * x[:, 15] * (x[:, 2] > 0) - 0.4 * x[:, 16]
    death, censoring = random.exponential(20 / np.exp(risk)), random.uniform(3, 48, patients)
    return x, Target.survival(np.minimum(death, censoring), death <= censoring)


def compare(patients: int) -> None:
    x, target = simulate(patients + HELD_OUT)
    train, test = target[np.arange(patients)], target[np.arange(patients, len(x))]
    settings = Settings(trees=TREES)
    ours = seconds(lambda: fit_survival_forest(x[:patients], train, settings))
    own_c = concordance(
        test.y, test.event, fit_survival_forest(x[:patients], train, settings).score(x[patients:])
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cohort.csv")
        np.savetxt(path, np.column_stack([target.y, target.event, x]), delimiter=",")
        peers = json.loads(run_r(PEERS, path, patients))
    for peer, result in peers.items():
        c = concordance(test.y, test.event, np.array(result["risk"])).c
        task = (
            f"Survival forest, {TREES} trees, {patients:,}×25 (held-out C {own_c.c:.3f}; the peer's {c:.3f})"
        )
        report(task, ours, peer, result["took"], 4)


if __name__ == "__main__":
    for size in sys.argv[1:] or ["1000"]:
        compare(int(size))
