"""LASSO-Cox against glmnet and scikit-survival, and the default model against randomForestSRC.

    python -m benchmarks.prediction lasso [PATIENTS COLUMNS]
    python -m benchmarks.prediction accuracy [SOURCE...]
    python -m benchmarks.prediction scale [100000x25 500x20000]
    python -m benchmarks.prediction noise

scikit-survival is timed if SKSURV_PYTHON names an interpreter that has it.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import cohortlens
from benchmarks.timing import report, run_r, seconds
from cohortlens.analytics.core import blas
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.features.prediction.predictions import assess
from cohortlens.analytics.features.prediction.training import train
from cohortlens.analytics.inputs.model_options import TrainingOptions
from cohortlens.analytics.methods.regression.elastic_net import cross_validate
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.risk_sets import risk_sets
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation.folds import balanced_folds
from cohortlens.analytics.methods.validation.performance import main_score

GLMNET = """
suppressMessages({library(glmnet); library(survival)})
d <- as.matrix(data.table::fread(commandArgs(TRUE)[1]))
x <- d[, -(1:3)]; y <- Surv(d[, 1], d[, 2])
fit <- function() cv.glmnet(x, y, family = "cox", foldid = d[, 3] + 1, cox.ties = "efron")
times <- replicate(as.integer(commandArgs(TRUE)[2]), system.time(cv <<- fit())[["elapsed"]])
beta <- as.numeric(coef(cv, s = "lambda.min"))
cat(jsonlite::toJSON(list(min(times), beta), digits = NA, auto_unbox = TRUE))
"""
# One path for each fold, scored by concordance: far quicker than the GridSearchCV of its manual.
SKSURV = """
import json, sys, time, numpy as np
from sksurv.linear_model import CoxnetSurvivalAnalysis as Coxnet
from sksurv.util import Surv
d = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
x, y, folds, times = np.asfortranarray(d[:, 3:]), Surv.from_arrays(d[:, 1] > 0, d[:, 0]), d[:, 2], []
def loglik(eta, rows):
    order = np.argsort(-d[rows, 0])
    eta = eta[rows][order]
    return d[rows, 1][order] @ (eta - np.log(np.cumsum(np.exp(eta), axis=0)))
for _ in range(int(sys.argv[2])):
    start = time.perf_counter()
    whole = Coxnet(l1_ratio=1).fit(x, y)
    total = np.zeros(len(whole.alphas_))
    for fold in range(5):
        part = Coxnet(l1_ratio=1, alphas=whole.alphas_).fit(x[folds != fold], y[folds != fold])
        eta = x @ part.coef_
        gain = loglik(eta, folds >= 0) - loglik(eta, folds != fold)
        total += np.pad(gain, (0, len(total) - len(gain)), constant_values=-np.inf)
    times.append(time.perf_counter() - start)
print(json.dumps([min(times), whole.coef_[:, total.argmax()].tolist()]))
"""
FOREST = """
suppressMessages({library(randomForestSRC); library(survival)})
d <- as.data.frame(data.table::fread(commandArgs(TRUE)[1])); risk <- numeric(nrow(d))
for (k in unique(d$fold)) {
  fit <- rfsrc(Surv(time, event) ~ ., d[d$fold != k, -3], seed = -1, perf.type = "none")
  risk[d$fold == k] <- predict(fit, d[d$fold == k, -(1:3)])$predicted
}
cat(risk)
"""


def simulated(patients: int, columns: int, seed: int) -> tuple[np.ndarray, Target]:
    """Ten columns matter, and neighbours correlate at 0.5."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(patients, columns))
    x[:, 1:] = (x[:, 1:] + x[:, :-1]) / np.sqrt(2)
    time = random.exponential(np.exp(-x[:, :10] @ np.resize([0.4, 0.2, -0.3], 10)))
    censoring = random.exponential(2.5, patients)
    return x, Target.survival(np.minimum(time, censoring), time <= censoring)


def as_frame(x: np.ndarray, target: Target, **more: np.ndarray) -> pl.DataFrame:
    outcome = pl.DataFrame({"time": target.y, "event": target.event.astype(int), **more})
    return outcome.hstack(pl.DataFrame(x, [f"x{index}" for index in range(x.shape[1])], orient="row"))


def lasso(patients: str = "1000", columns: str = "200") -> None:
    x, target = simulated(int(patients), int(columns), 1)
    new_x, new = simulated(5000, int(columns), 2)
    folds, repeats = balanced_folds(target, 5, 0), 3 if x.size < 1e6 else 1
    fit = partial(cross_validate, x, target, folds=folds)
    with blas.one_thread():
        ours, path = seconds(fit), fit()
    with tempfile.TemporaryDirectory() as folder:
        as_frame(x, target, fold=folds).write_csv(file := Path(folder, "data.csv"))
        peers = {"glmnet": json.loads(run_r(GLMNET, file, repeats))}
        if python := os.environ.get("SKSURV_PYTHON"):
            peers["scikit-survival"] = json.loads(
                subprocess.check_output([python, "-c", SKSURV, file, str(repeats)])
            )
    for peer, (theirs, _) in peers.items():
        report(f"Five-fold LASSO-Cox, {len(x):,} × {x.shape[1]:,}", ours, peer, theirs, 2)
    for name, (_, beta) in {"CohortLens": (ours, path.coefficients[path.best]), **peers}.items():
        risk = new_x @ beta
        fit_of_new = cox.log_likelihood(risk_sets(new.y, new.event), risk) / len(risk)
        print(
            f"{name}: {np.count_nonzero(beta)} columns; in new patients C {main_score(risk, new).value:.4f},"
            f" log-likelihood {fit_of_new:.4f}"
        )


def accuracy(*sources: str) -> None:
    """Both get the same five folds and the same encoded columns. A source is a file, study or example."""
    for source in sources or ("gbsg2", "lung", "simulated-nsclc"):
        trained = train(Context(cohortlens.load(source)), TrainingOptions(folds=5))
        held_out = assess(trained)[1]
        x = trained.final.encoder(trained.problem.values)
        with tempfile.TemporaryDirectory() as folder:
            as_frame(x, held_out.target, fold=held_out.folds).write_csv(file := Path(folder, "data.csv"))
            risk = np.array(run_r(FOREST, file).split(), float)
        ours, theirs = held_out.scores[held_out.main], main_score(risk, held_out.target, held_out.folds)
        low, high = ours.minus(theirs).limits(-1)
        each = ", ".join(
            f"{label} {held_out.scores[name].value:.3f}" for name, label in trained.labels.items()
        )
        print(
            f"| {Path(source).name}, {len(x):,} × {x.shape[1]} | {ours.value:.3f} | randomForestSRC: "
            f"{theirs.value:.3f} | difference {low:+.3f} to {high:+.3f} | {each} |",
            flush=True,
        )


def scale(*sizes: str) -> None:
    """The whole default analysis: three learners, ten folds and the final fit, and all figures."""
    for size in ("100x10", *(sizes or ("500x25", "10000x25"))):
        patients, columns = map(int, size.split("x"))
        cohort = cohortlens.from_frame(as_frame(*simulated(patients, columns, 3)))
        work = partial(cohortlens.run, "predict", cohort, time="time", event="event", cache=False)
        print(
            f"| predict, {patients:,} × {columns:,} | {seconds(work, 1, warm_up=False):.3g} s |", flush=True
        )


def noise(seeds: str = "20") -> None:
    """200 patients and 1,000 features that mean nothing."""
    for steps in (
        "univariate",
        "univariate,multivariable",
        "lasso",
        "shap",
        "univariate,multivariable,lasso",
    ):
        found = []
        for seed in range(int(seeds)):
            x = np.random.default_rng(seed).normal(size=(200, 1000))
            cohort = cohortlens.from_frame(pl.DataFrame(x).with_columns(y=pl.int_range(200) % 2))
            found.append(
                cohortlens.run(
                    "predict", cohort, outcome="y", select=steps, models="ridge", cache=False
                ).summary
            )
        seen, held_out, wins = (
            np.mean([one[key] for one in found]) for key in ("training_auc", "auc", "beats_chance")
        )
        print(
            f"| {steps} | training AUC {seen:.2f} | held out {held_out:.3f} | beat chance {wins:.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    name, *arguments = sys.argv[1:] or ["lasso"]
    {"lasso": lasso, "accuracy": accuracy, "scale": scale, "noise": noise}[name](*arguments)
