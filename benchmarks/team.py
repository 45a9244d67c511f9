"""Twenty users sharing 100,000 patients while two models train, for five or the given minutes."""

import os
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from subprocess import DEVNULL

import numpy as np
import psutil
import requests

import cohortlens
from benchmarks.cohorts import trial
from cohortlens.data.store import datasets, workspace
from tests.dashboard.client import PageClient, words
from tests.dashboard.processes import acting_as, free_port, gunicorn

USERS, PATIENTS, SECONDS = 20, 100_000, 60 * int(sys.argv[1] if sys.argv[1:] else 5)
MEAN_PAUSE_SECONDS = 2
VIEWS = {
    "survival": {"by": ["arm"]},
    "overview": {},
    "cox": {"covariates": ["arm", "age", "stage"]},
    "table-one": {},
}
FRAME = trial(PATIENTS)
ended = threading.Event()
seconds = defaultdict(list)


def connect(port, user):
    return PageClient(requests.Session(), f"http://127.0.0.1:{port}/", {"X-Forwarded-User": user})


def patients_in(drawn):
    assert words(drawn["status"]) == "", words(drawn["status"])
    return words(drawn["result-notes"])


def browse(port, shared, private, number):
    """Each answer's n is checked, and no two users' subgroups or own datasets have the same."""
    client, random, seen = connect(port, f"user{number}"), np.random.default_rng(number), []
    while not ended.wait(random.exponential(MEAN_PAUSE_SECONDS)):
        again = bool(seen) and random.random() < 0.75
        if not again:
            seen.append((str(random.choice(list(VIEWS))), round(random.uniform(-2, 1), 4)))
        tab, limit = seen[random.integers(len(seen))] if again else seen[-1]
        start = time.perf_counter()
        drawn = client.card(shared, tab, filters=[f"lab_3 > {limit}"], options=VIEWS[tab])
        seconds["cached" if again else "new"].append(time.perf_counter() - start)
        assert f" {(FRAME['lab_3'] > limit).sum():,} patients" in patients_in(drawn)
        if random.random() < 0.1:
            assert f" {100 + number} patients" in patients_in(client.card(private[number], "flow"))
            assert "has not shared" in words(client.card(private[number - 1], "flow")["status"])


def train(port, shared, number):
    client = connect(port, f"trainer{number}")
    for attempt in count():
        start, view = time.perf_counter(), {"filters": [f"age > {number}.{attempt}"]}
        while (drawn := client.card(shared, "predict", wait=False, **view))["more"]:
            if ended.is_set():
                return
        patients_in(drawn)
        seconds["model"].append(time.perf_counter() - start)


def save(user, frame):
    with acting_as(user):
        return datasets.save(cohortlens.from_frame(frame, "trial")).dataset_id


def main():
    shared, port = save("user0", FRAME), free_port()
    with acting_as("user0"):
        workspace.share(datasets.KIND, shared)
    private = [save(f"user{number}", FRAME.head(100 + number)) for number in range(USERS)]
    with gunicorn(port, DEVNULL, trusted_proxy="127.0.0.1") as server, ThreadPoolExecutor(USERS + 2) as pool:
        for tab, options in VIEWS.items():
            connect(port, "user0").card(shared, tab, options=options)
        work = [pool.submit(train, port, shared, number) for number in range(2)]
        work += [pool.submit(browse, port, shared, private, number) for number in range(USERS)]
        (worker,), memory = psutil.Process(server.pid).children(), []
        for _ in range(SECONDS):
            time.sleep(1)
            memory.append(worker.memory_info().rss / 2**20)
        ended.set()
        errors = [error for future in work if (error := future.exception())]
    for kind, times in seconds.items():
        median, slow = np.percentile(times, [50, 95])
        print(f"{kind}: {len(times)} answers, median {median:.3f} s, 95th percentile {slow:.3f} s")
    print("Peak memory in each minute, MiB:", np.reshape(memory, (-1, 60)).max(axis=1).round().tolist())
    print("Errors or wrong answers:", errors)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["COHORTLENS_HOME"] = folder
        main()
