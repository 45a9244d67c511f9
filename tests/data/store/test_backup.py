import json
import shutil
import zipfile

import pytest

import cohortlens
from cohortlens.dashboard.cli import main
from cohortlens.data.store import datasets, subgroups, workspace


@pytest.fixture
def backup(empty_home, tmp_path):
    cohort = datasets.save(cohortlens.load("lung"), "Trial")
    subgroups.save(cohort, "Old", ["age > 80"])
    workspace.audit("export", cohort.dataset_id)
    assert main(["backup", str(tmp_path / "backup.zip")]) == 0
    return tmp_path / "backup.zip"


def test_a_backup_restores_on_another_machine(backup, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("COHORTLENS_HOME", str(tmp_path / "elsewhere"))
    assert main(["restore", str(backup)]) == 0
    cohort = cohortlens.load("Trial")
    assert cohort.frame.equals(cohortlens.load("lung").frame)
    assert [item.body["filters"] for item in subgroups.saved(cohort)] == [["age > 80"]]
    capsys.readouterr()
    main(["audit"])
    assert json.loads(capsys.readouterr().out).items() >= {"action": "export", "name": "Trial"}.items()
    assert backup.stat().st_mode & 0o077 == 0


def test_a_restore_keeps_the_workspace_that_it_replaces(backup, empty_home, monkeypatch):
    datasets.save(cohortlens.load("gbsg2"), "Later")
    assert main(["restore", str(backup)]) == 0
    assert [item.name for item in datasets.saved()] == ["Trial"]
    monkeypatch.setenv("COHORTLENS_HOME", str(next(empty_home.glob("before-restore-*"))))
    assert len(cohortlens.load("Later")) == 686


@pytest.mark.parametrize("damage", ["cut short", "a folder lost"])
def test_a_damaged_backup_changes_nothing(backup, tmp_path, damage, capsys):
    damaged = tmp_path / "damaged.zip"
    if damage == "cut short":
        damaged.write_bytes(backup.read_bytes()[:-200])
    else:
        with zipfile.ZipFile(backup) as whole, zipfile.ZipFile(damaged, "w") as part:
            part.writestr(workspace.DATABASE_NAME, whole.read(workspace.DATABASE_NAME))
    datasets.save(cohortlens.load("gbsg2"), "Later")
    assert main(["restore", str(damaged)]) == 2
    assert "Nothing was changed" in capsys.readouterr().err
    assert {item.name for item in datasets.saved()} == {"Trial", "Later"}


def test_a_backup_never_overwrites_another(backup):
    before = backup.read_bytes()
    assert main(["backup", str(backup)]) == 2
    assert backup.read_bytes() == before


@pytest.mark.filterwarnings("always:The files of")
def test_a_lost_folder_is_named_and_everything_else_is_backed_up(backup, tmp_path, capsys):
    datasets.save(cohortlens.load("gbsg2"), "Lost")
    shutil.rmtree(datasets.find("Lost").folder)
    assert main(["backup", str(tmp_path / "next.zip")]) == 0
    assert "dataset “Lost”" in capsys.readouterr().err
    assert main(["restore", str(tmp_path / "next.zip")]) == 0
    assert len(cohortlens.load("Trial")) == 228
    assert {item.name for item in datasets.saved()} == {"Trial", "Lost"}
