"""The Cox screen against a loop over R's coxph.fit, and the matrix against a loop over scipy's tests.

Our times are whole analyses from a loaded cohort, with table and figure. The peers' are the tests alone.
"""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

import cohortlens
from benchmarks.timing import report, run_r, seconds

R_SCREEN = """
library(survival)
a <- commandArgs(TRUE); n <- as.integer(a[2])
d <- matrix(readBin(a[1], "double", file.size(a[1]) / 8), n)
y <- Surv(d[, 1], d[, 2]); control <- coxph.control()
took <- system.time(z <- vapply(3:ncol(d), function(j) {
  fit <- coxph.fit(d[, j, drop = FALSE], y, NULL, NULL, NULL, control, NULL, "efron", NULL, resid = FALSE)
  fit$coefficients / sqrt(fit$var[1])
}, 0))
cat(took[["elapsed"]], min(2 * pnorm(-abs(z))))
"""


def cox_screen(patients: int, genes: int) -> None:
    rng = np.random.default_rng(1)
    x = rng.normal(size=(genes, patients))
    death, leaving = rng.exponential(24 * np.exp(-0.3 * x[0])), rng.uniform(6, 60, patients)
    time, event = np.minimum(death, leaving).round(1), death < leaving
    columns = {"os_months": time, "os_status": np.where(event, "dead", "alive")}
    cohort = cohortlens.from_frame(pl.DataFrame(columns | {f"G{j}": row for j, row in enumerate(x)}))
    ours = seconds(lambda: cohortlens.run("screen", cohort, cache=False), repeats=5)
    with tempfile.TemporaryDirectory() as folder:
        np.vstack([time, event, x]).tofile(path := Path(folder) / "screen.bin")
        theirs, smallest_p = map(float, run_r(R_SCREEN, path, patients).split())
    table = cohortlens.run("screen", cohort, cache=False).tables["screen"]
    assert table.height == genes
    assert np.isclose(np.log(table["p"][0]), np.log(max(smallest_p, 1e-300)), rtol=1e-3)
    report(f"Cox screen, {patients:,} × {genes:,}", ours, "R coxph.fit loop", theirs, 8)


def mixed_variables(patients: int, count: int) -> dict[str, np.ndarray]:
    """Numbers, yes or no, and four levels in turn, with a twentieth of the values missing."""
    rng, columns = np.random.default_rng(2), {}
    for index in range(count):
        kind = ("number", "flag", "number", "flag", "level")[index % 5]
        values = {
            "number": rng.normal(size=patients),
            "flag": (rng.random(patients) < rng.uniform(0.03, 0.5)).astype(float),
            "level": rng.choice(4, patients, p=[0.4, 0.3, 0.2, 0.1]).astype(float),
        }[kind]
        columns[f"{kind}{index}"] = np.where(rng.random(patients) < 0.05, np.nan, values)
    return columns


def scipy_loop(columns: dict[str, np.ndarray]) -> dict[tuple[str, str], float]:
    p = {}
    for first, second in itertools.combinations(columns, 2):
        known = ~np.isnan(columns[first] + columns[second])
        numbers = [columns[name][known] for name in (first, second) if name.startswith("number")]
        groups = [columns[name][known] for name in (first, second) if not name.startswith("number")]
        if not groups:
            test = stats.pearsonr(*numbers)
        elif numbers:
            test = stats.f_oneway(*(numbers[0][groups[0] == level] for level in np.unique(groups[0])))
        else:
            table = stats.contingency.crosstab(*groups).count
            test = stats.chi2_contingency(table, correction=False)
            if table.shape == (2, 2) and test.expected_freq.min() < 5:
                test = stats.fisher_exact(table)
        p[first, second] = test.pvalue
    return p


def matrix(patients: int, count: int) -> None:
    columns = mixed_variables(patients, count)
    frame = pl.DataFrame(columns).fill_nan(None)
    categories = [name for name in columns if not name.startswith("number")]
    cohort = cohortlens.from_frame(
        frame.with_columns(pl.format("type {}", name).alias(name) for name in categories)
    )

    def run() -> cohortlens.Result:
        return cohortlens.run("associations", cohort, variables=list(columns), cache=False)

    ours, expected = seconds(run, repeats=5), {}
    theirs = seconds(lambda: expected.update(scipy_loop(columns)), repeats=1, warm_up=False)
    same_test = run().tables["pairs"].filter(~pl.col("test").str.contains("Fisher|permutation"))
    assert np.allclose(
        same_test["p"], [expected[pair] for pair in same_test.select("first", "second").rows()]
    )
    report(
        f"Association matrix, {count} variables × {patients:,}",
        ours,
        "scipy loop",
        theirs,
        20 if count >= 200 else 2,
    )


if __name__ == "__main__":
    cox_screen(1_000, 20_000)
    matrix(1_000, 200)
    matrix(100_000, 30)
