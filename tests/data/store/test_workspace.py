import errno
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from cohortlens import InputError
from cohortlens.data.store import workspace

pytestmark = pytest.mark.usefixtures("empty_home")


@contextmanager
def signed_in(user):
    token = workspace.current_user.set(user)
    yield
    workspace.current_user.reset(token)


def test_an_item_is_private_until_shared_and_then_read_only():
    with signed_in("ana"):
        item = workspace.create("deck", "Board", {"slides": 1})
    with signed_in("ben"):
        assert workspace.items("deck") == []
        with pytest.raises(InputError, match="not shared"):
            workspace.get("deck", item.id)
    with signed_in("ana"):
        workspace.share("deck", item.id)
    with signed_in("ben"):
        assert workspace.get("deck", item.id).body == {"slides": 1}
        with pytest.raises(InputError, match="Only its owner"):
            workspace.delete("deck", item.id)


def test_changes_made_at_once_are_all_kept():
    item = workspace.create("deck", "Board", {"slides": []})

    def add(number):
        workspace.update("deck", item.id, lambda body: {"slides": [*body["slides"], number]})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(12)))
    assert sorted(workspace.get("deck", item.id).body["slides"]) == list(range(12))


def test_a_full_disk_leaves_the_saved_files_as_they_were(empty_home):
    item = workspace.create("model", "Risk", {}, files=lambda folder: (folder / "a").write_text("first"))

    def fill_the_disk(folder):
        (folder / "a").write_text("sec")
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(workspace.WorkspaceError, match="No space left"):
        workspace.update("model", item.id, dict, files=fill_the_disk)
    assert [path.read_text() for path in empty_home.rglob("a")] == ["first"]
    assert workspace.get("model", item.id).revision == 1


def test_deleting_takes_children_and_files_along(empty_home):
    parent = workspace.create("dataset", "Trial", {}, files=lambda folder: (folder / "rows").write_text("x"))
    workspace.create("subgroup", "Old", {}, parent=parent.id)
    workspace.delete("dataset", parent.id)
    assert workspace.items("subgroup") == []
    assert not list(empty_home.rglob("rows"))


def test_a_newer_workspace_is_refused_untouched(empty_home):
    workspace.create("deck", "Board", {})
    with closing(sqlite3.connect(empty_home / "saved" / "workspace.sqlite")) as database:
        database.execute(f"PRAGMA user_version = {workspace.FORMAT_VERSION + 1}")
    with pytest.raises(workspace.WorkspaceError, match="newer CohortLens"):
        workspace.items("deck")
