"""Downloads, from a datahub that the test starts on this computer."""

import pytest

import cohortlens
from cohortlens import InputError
from cohortlens.dashboard.cli import main
from cohortlens.data import fetching, limits


def test_the_command_writes_an_archive_that_opens_and_keeps_an_earlier_one(datahub, tmp_path, capsys):
    command = ["fetch", "tiny_study", "--to", str(tmp_path)]
    assert main(command) == 0
    assert cohortlens.load(capsys.readouterr().out.strip()).ids.to_list() == ["A", "B"]
    assert main(command) == 2
    assert main([*command, "--overwrite"]) == 0


def test_progress_ends_at_the_size_of_the_archive(datahub, tmp_path):
    steps = []
    size = fetching.fetch("tiny_study", tmp_path, lambda *step: steps.append(step)).stat().st_size
    assert steps[-1] == (size, size)


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ("unknown", "has no study unknown"),
        ("cut_short", "connection failed"),
        ("tiny study", "only letters"),
        ("half", "incomplete"),
        ("sign_in", "sign-in page"),
        ("pointer", "LFS pointer"),
        ("pointers", "LFS pointers"),
        ("other", "no clinical file"),
    ],
)
def test_a_failed_download_says_why_and_leaves_nothing(datahub, tmp_path, study, message):
    with pytest.raises(InputError, match=message):
        fetching.fetch(study, tmp_path, lambda *_: None)
    assert not list(tmp_path.iterdir())


def test_a_study_past_the_limit_is_refused_before_it_is_downloaded(datahub, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", 10)
    with pytest.raises(InputError, match="limit"):
        fetching.fetch("tiny_study", tmp_path, lambda *_: pytest.fail("the download began"))
