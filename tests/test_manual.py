"""The manual's commands and snippets run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from cohortlens.dashboard.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = {
    str(path.relative_to(ROOT)): path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
}
BLOCK = re.compile(r"^```(\w*)(?: (\S+))?\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page):
    return BLOCK.findall(PAGES[page].read_text())


@pytest.mark.parametrize("page", [page for page in PAGES if {"sh", "python"} & {b[0] for b in blocks(page)}])
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch, empty_home, capsys):
    """A block fenced as ```toml NAME is first written to the file NAME."""
    monkeypatch.chdir(tmp_path)
    scope = {}
    for language, file_name, text in blocks(page):
        if file_name:
            Path(file_name).write_text(text)
        elif language == "python":
            exec(text, scope)
        elif language == "sh":
            commands = (shlex.split(line, comments=True) for line in text.replace("\\\n", " ").splitlines())
            for program, *words in filter(None, commands):
                assert program in ("cohortlens", "./run"), f"fence {program} as text"
                assert main(words) == 0, capsys.readouterr().err


def anchors(path):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", path.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_and_pictures_exist(page):
    text = BLOCK.sub("", PAGES[page].read_text())
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = PAGES[page].parent / name if name else PAGES[page]
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
