"""Gets kernels and libraries ready before a click needs them. Run as a program, it compiles all kernels."""

import importlib
import os
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cohortlens.analytics.core import analysis, cache, engine
from cohortlens.analytics.core.result import Request
from cohortlens.data import examples
from cohortlens.data.store import workspace
from cohortlens.layouts.page import Card, all_pages

_FIRST_NEEDED = ("overview", "survival", "cox")


def start() -> None:
    threading.Thread(target=_warm_up, name="warm-up", daemon=True).start()


def _warm_up() -> None:
    # A workspace that cannot be used says so on the page.
    with suppress(workspace.WorkspaceError):
        workspace.remove_leftovers()
    _open(card for card in _cards() if card.analysis in _FIRST_NEEDED)
    for library in ("lifelines", "shap"):
        importlib.import_module(library)
    # Compiling holds the GIL, so it happens in a process of its own, which leaves its work on disk.
    if not _stamp().exists():
        subprocess.run([sys.executable, "-P", "-m", __name__], stdout=subprocess.DEVNULL, check=False)


def _compile_all() -> None:
    if not _stamp().exists():
        _open(_cards())
        _stamp().touch()


def _open(cards: Iterable[Card]) -> None:
    for card in cards:
        chosen = analysis.find(card.analysis)
        # Whatever fails here fails again when it is asked for, and is reported then.
        with suppress(Exception):
            cohort = examples.load(chosen.example)
            engine.run(cohort, Request(analysis=card.analysis, options=card.opening(cohort)), cache=False)


def _cards() -> list[Card]:
    return [tab for page in all_pages() for tab in page.tabs if isinstance(tab, Card)]


def _stamp() -> Path:
    from cohortlens.analytics.methods.compiled import KERNEL_FOLDER

    return KERNEL_FOLDER / f"all-{cache.code_version()[:16]}"


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(19)
    _compile_all()
