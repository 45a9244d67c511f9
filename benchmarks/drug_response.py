"""Tuning, validation and SHAP on a drug screen, against a pandas one-hot and RandomizedSearchCV script.

    python -m benchmarks.drug_response [PAIRS ...]

The default is 16,000 pairs. At 240,000 the script takes many minutes.

Both sides read the same simulated files, try six settings with three folds by line, score the same five
folds by line, and explain 3,000 pairs, on all cores. The script tunes once on all lines, as such scripts do;
CohortLens tunes again inside each fold.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import shap
from scipy.stats import loguniform, randint, uniform
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, PredefinedSplit, RandomizedSearchCV, cross_val_predict
from xgboost import XGBRegressor

import cohortlens
from benchmarks.timing import report
from cohortlens.analytics.methods.validation.folds import grouped_folds
from cohortlens.data.examples import simulated_screen

DRUGS = 286
GOAL = 3


def write_screen(folder: Path, pairs: int) -> list[Path]:
    tables = simulated_screen.tables(round(pairs / DRUGS / 0.9), DRUGS, passengers=40, seed=pairs)
    for table in tables:
        table.frame.write_csv(folder / f"{table.name}.csv")
    return [folder / f"{table.name}.csv" for table in tables]


def ours(files: list[Path]) -> float:
    cohort = cohortlens.load(*files)
    return cohortlens.run("drug-explain", cohort, new_line=True, cache=False).summary["r2"]


def script(files: list[Path]) -> float:
    frame = pd.read_csv(files[0]).merge(pd.read_csv(files[1]))
    y, lines = frame["LN_IC50"], frame["CELL_LINE_NAME"]
    unused = ["LN_IC50", "AUC", "Z_SCORE", "MAX_CONC", "DRUG_ID", "CELL_LINE_NAME"]
    x = pd.get_dummies(frame.drop(columns=unused)).to_numpy("float32")
    settings = {
        "n_estimators": randint(100, 400),
        "learning_rate": loguniform(0.08, 0.3),
        "max_depth": randint(2, 7),
        "min_child_weight": loguniform(3, 60),
        "subsample": uniform(0.6, 0.4),
        "colsample_bytree": uniform(0.5, 0.5),
    }
    search = RandomizedSearchCV(XGBRegressor(), settings, n_iter=6, cv=GroupKFold(3), random_state=0)
    best = search.fit(x, y, groups=lines).best_estimator_
    predicted = cross_val_predict(best, x, y, cv=PredefinedSplit(grouped_folds(lines.to_numpy(), 5, 0)))
    shap.TreeExplainer(best).shap_values(x[:: max(len(x) // 3000, 1)][:3000])
    return r2_score(y, predicted)


def timed(work: Callable[[list[Path]], float], files: list[Path]) -> tuple[float, str]:
    """The wall time, and the R² and CPU time in words."""
    start, cpu = time.perf_counter(), time.process_time()
    r2 = work(files)
    return time.perf_counter() - start, f"R² {r2:.3f}, {time.process_time() - cpu:.3g} CPU-s"


def everything(files: list[Path]) -> float:
    return cohortlens.run("drug-response", cohortlens.load(*files), cache=False).summary["r2"]


def main() -> None:
    cohortlens.run("drug-response", cohortlens.load("simulated-screen"), folds=2, searches=1, cache=False)
    for pairs in map(int, sys.argv[1:] or [16_000]):
        with tempfile.TemporaryDirectory() as folder:
            files = write_screen(Path(folder), pairs)
            whole, about = timed(everything, files)
            print(
                f"| Three questions, all models and leaks, {pairs:,} pairs ({about}) | {whole:.3g} s | | | |",
                flush=True,
            )
            (own, about), (peer, about_peer) = timed(ours, files), timed(script, files)
        task = f"Drug response: tuning, validation and SHAP, {pairs:,} pairs ({about})"
        report(task, own, f"pandas and RandomizedSearchCV ({about_peer})", peer, GOAL)


if __name__ == "__main__":
    main()
