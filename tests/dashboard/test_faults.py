"""A process that is killed, or runs out of room, while it saves."""

import os
import signal
import subprocess
import sys

import pytest

import cohortlens
from cohortlens.analytics.export.decks import store
from cohortlens.analytics.methods import compiled
from cohortlens.data.store import datasets, workspace

PREAMBLE = """
import contextlib, os, resource, signal, sys
from cohortlens.analytics.export.decks import store
from cohortlens.data import errors
from cohortlens.data import loading
from cohortlens.data.store import workspace

def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)

@contextlib.contextmanager
def dying_transaction(real=workspace.transaction):
    with real() as database:
        # With so small a cache, changed pages reach the file before the commit.
        database.execute("PRAGMA cache_size = 1")
        yield database
        die()
"""
FAULTS = {
    "killed among the files": "os.fsync = die",
    "killed before the commit": "workspace.transaction = dying_transaction",
    "no room": "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))",
}
SAVES = {
    "import": "loading.load_and_save('simulated-nsclc')",
    "deck": "store.add_slide(store.current().id, [], title='Lost', notes='x' * 100_000)",
}


@pytest.mark.parametrize(
    ("save", "fault"),
    [*(("import", fault) for fault in FAULTS), ("deck", "killed before the commit"), ("deck", "no room")],
)
def test_what_was_saved_before_is_whole_and_saving_works_again(empty_home, save, fault):
    trial = datasets.save(cohortlens.load("lung"), "Trial")
    store.add_slide(store.current().id, [], title="Kept")
    attempt = f"try:\n    {SAVES[save]}\nexcept errors.CohortLensError as error:\n    sys.exit(str(error))"
    script = "\n".join([PREAMBLE, FAULTS[fault], attempt])
    ended = subprocess.run([sys.executable, "-BP", "-c", script], capture_output=True, text=True)
    if fault == "no room":
        assert "unchanged" in ended.stderr
        assert "Traceback" not in ended.stderr
    else:
        assert ended.returncode == -signal.SIGKILL

    assert [item.name for item in datasets.saved()] == ["Trial"]
    assert cohortlens.load("Trial").frame.equals(trial.frame)
    store.add_slide(store.current().id, [], title="Later")
    assert [slide.title for slide in store.read(store.current()).slides] == ["Kept", "Later"]

    for abandoned in workspace.private_folder("unfinished").iterdir():
        os.utime(abandoned, (0, 0))
    assert len(datasets.save(cohortlens.load("gbsg2"))) == 686
    assert list(workspace.private_folder("unfinished").iterdir()) == []
    folders = {path for path in workspace.private_folder("saved").iterdir() if path.is_dir()}
    assert folders == {item.folder for item in datasets.saved()}


def test_a_lost_index_costs_no_files(empty_home):
    folder = workspace.get(datasets.KIND, datasets.save(cohortlens.load("lung")).dataset_id).folder
    workspace.database_path().write_bytes(b"")
    with pytest.raises(workspace.WorkspaceError, match="Restore a backup"):
        datasets.save(cohortlens.load("gbsg2"))
    assert any(folder.iterdir())


def test_a_truncated_kernel_is_compiled_again_and_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(compiled, "KERNEL_FOLDER", tmp_path)
    assert compiled.kernel(doubled)(2) == 4
    for pattern in ("*.nbc", "*.nbi"):
        (file,) = tmp_path.rglob(pattern)
        file.write_bytes(file.read_bytes()[:40])
        assert compiled.kernel(doubled)(2) == 4
        assert file.stat().st_size > 40


def doubled(number):
    return 2 * number
