"""Survival analyses beside R, on simulated patients. A named analysis includes its tables and figures."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import cohortlens
from benchmarks.timing import report, run_r, seconds
from cohortlens.analytics.methods.survival import cox, kaplan_meier
from cohortlens.analytics.methods.survival.cox_diagnostics import proportionality
from cohortlens.analytics.methods.survival.risk_sets import risk_sets
from cohortlens.analytics.methods.validation.concordance import concordance_in

COVARIATES = [f"x{index}" for index in range(10)]
# R's first call is not timed, as ours is not, unless it is too slow to repeat.
TIMED = """
suppressMessages({library(survival); library(cmprsk); library(maxstat)})
d <- read.csv(commandArgs(TRUE)[1])
model <- reformulate(paste0("x", 0:9), quote(Surv(os_months, os_status)))
work <- function() {%s}
once <- function() { start <- Sys.time(); work(); as.numeric(Sys.time() - start, units = "secs") }
first <- once()
cat(if (first > 3) first else median(replicate(3, once())))
"""
CURVES = """
y <- Surv(os_months, os_status) ~ arm
summary(survfit(y, d, conf.type = "log-log"), rmean = 12); survdiff(y, d); cox.zph(coxph(y, d))
"""
COMPETING = """
cuminc(d$os_months, d$cause, d$arm)
for (k in 1:2) {
  crr(d$os_months, d$cause, d$arm == "drug", failcode = k)
  coxph(Surv(os_months, cause == k) ~ arm, d)
}
"""
BEST_CUT = (
    'maxstat.test(Surv(os_months, os_status) ~ x0, d, smethod = "LogRank", pmethod = "condMC", B = 9999)'
)
SUBGROUPS = """
for (k in 0:9) {
  d$high <- d[[paste0("x", k)]] >= median(d[[paste0("x", k)]])
  coxph(Surv(os_months, os_status) ~ arm * high, d)
  for (own in split(d, d$high)) {
    coxph(Surv(os_months, os_status) ~ arm, own)
    survfit(Surv(os_months, os_status) ~ arm, own)
  }
}
"""


def simulated(size: int) -> pl.DataFrame:
    """Follow-up is in whole days, so many times are tied."""
    random = np.random.default_rng(size)
    x, treated = random.normal(size=(10, size)).round(3), random.random(size) < 0.5
    failure = random.exponential(20, size) / np.exp(np.linspace(0.4, -0.2, 10) @ x - 0.3 * treated)
    lost = random.uniform(6, 60, size)
    return pl.DataFrame(
        {
            "os_months": np.ceil(np.minimum(failure, lost) * 30) / 30,
            "os_status": (failure <= lost).astype(int),
            "cause": (failure <= lost) * random.integers(1, 3, size),
            "arm": np.where(treated, "drug", "control"),
            **dict(zip(COVARIATES, x, strict=True)),
        }
    )


def compare(size: int, folder: Path) -> None:
    frame = simulated(size)
    frame.write_csv(folder / "patients.csv")
    cohort = cohortlens.from_frame(frame)

    def in_r(work: str) -> float:
        return float(run_r(TIMED % work, folder / "patients.csv"))

    def ours(analysis: str, **options: object) -> float:
        return seconds(lambda: cohortlens.run(analysis, cohort, cache=False, **options))

    def fit_and_test() -> None:
        time, event, x = (
            cohort.numbers("os_months"),
            cohort.codes("os_status") == 1,
            cohort.matrix(COVARIATES),
        )
        fit = cox.fit(sets := risk_sets(time, event), x)
        concordance_in(sets, x @ fit.coefficients)
        proportionality(sets, x, fit, kaplan_meier.fit(time, event)).test()

    peer, theirs = "R coxph and cox.zph", in_r("cox.zph(coxph(model, d))")
    report(
        f"Cox fit, concordance and test of proportional hazards, {size:,}×10",
        seconds(fit_and_test),
        peer,
        theirs,
        4,
    )
    report(
        f"`cox`, with ten univariable fits and curves too, {size:,}×10",
        ours("cox", covariates=COVARIATES),
        peer,
        theirs,
        4,
    )
    report(f"`survival`, {size:,} patients", ours("survival", by="arm"), "R survival", in_r(CURVES), 2)
    forest = ours("subgroups", variables=COVARIATES, scan=False)
    report(f"`subgroups` without its scan, {size:,}×10", forest, "R survival", in_r(SUBGROUPS), 2)
    print(
        f"| `subgroups` with its scan, {size:,}×10 | {ours('subgroups', variables=COVARIATES):.3g} s | | | |"
    )
    for analysis, options, name, work in (
        ("competing-risks", {"by": "arm", "event": "cause"}, "R cmprsk", COMPETING),
        ("cutpoint", {"marker": "x0"}, "R maxstat", BEST_CUT),
    ):
        # These two peers take time that grows with the square of the patients.
        if size <= 1000:
            report(f"`{analysis}`, {size:,} patients", ours(analysis, **options), name, in_r(work), 2)
        else:
            print(f"| `{analysis}`, {size:,} patients | {ours(analysis, **options):.3g} s | | | |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for patients in map(int, sys.argv[1:] or (1000, 100_000)):
            compare(patients, Path(scratch))
