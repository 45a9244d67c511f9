"""Real servers for tests and benchmarks, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from cohortlens.data.store import workspace

ROOT = Path(__file__).resolve().parents[2]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(*command, port=None, env=None, **settings):
    """A process, which is killed with its children at the end."""
    words = [str(word) for word in command]
    process = subprocess.Popen(words, env=os.environ | (env or {}), start_new_session=True, **settings)
    try:
        if port:
            wait_until(lambda: is_listening(port) or process.poll() is not None)
            assert process.poll() is None, f"{words} ended at once"
        yield process
    finally:
        kill(process)


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


MAIN = "from cohortlens.dashboard.cli import main; raise SystemExit(main())"
COHORTLENS = (sys.executable, "-P", "-c", MAIN)
GUNICORN = (sys.executable, "-P", "-m", "gunicorn", "-c", ROOT / "gunicorn.conf.py")


def gunicorn(port, log=None, **settings):
    env = {f"COHORTLENS_{name.upper()}": str(value) for name, value in settings.items()}
    env["COHORTLENS_BIND"] = f"127.0.0.1:{port}"
    return running(*GUNICORN, port=port, env=env, stdout=log, stderr=log)


@contextmanager
def acting_as(user):
    token = workspace.current_user.set(user)
    try:
        yield
    finally:
        workspace.current_user.reset(token)
