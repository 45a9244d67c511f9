"""Side-by-side timing, printed as rows of the table in docs/performance.md."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable


def seconds(work: Callable[[], object], repeats: int = 3, warm_up: bool = True) -> float:
    """The median wall time of `work`."""
    if warm_up:
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def run_r(script: str, *arguments: object) -> str:
    """What an R script prints. Set RSCRIPT to choose among installations."""
    command = [os.environ.get("RSCRIPT", "Rscript"), "-e", script, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def report(task: str, ours: float, peer: str, theirs: float, goal: float) -> None:
    print(
        f"| {task} | {ours:.3g} s | {peer}: {theirs:.3g} s | {theirs / ours:.1f}× | {goal:g}× |", flush=True
    )
