import json

import pytest

import cohortlens
from cohortlens.dashboard.cli import main


def test_json_is_one_object_with_the_documented_keys(capsys):
    assert main(["survival", "lung", "--by", "sex", "--where", "age >= 60", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert {"headline", "n", "summary", "tables", "notes"} <= set(printed)
    # R: sum(lung$age >= 60)
    assert printed["n"] == 145


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["survivl", "lung"], "Did you mean survival"),
        (["survival"], "SOURCE"),
        (["survival", "absent.csv"], "no file"),
        (["survival", "lung", "--by", "sexx"], "Did you mean sex"),
        (["survival", "lung", "--where", "age"], "no comparison"),
        (["survival", "lung", "--landmark", "soon"], "--landmark"),
        (["survival", "lung", "--colour-me", "red"], "--help"),
        (["survival", "lung", "--out", "figure.bmp"], "bmp"),
        (["survival", "lung", "--seed", "-1"], "seed"),
    ],
)
def test_bad_input_exits_2_with_one_plain_message(words, reason, capsys):
    assert main(words) == 2
    printed = capsys.readouterr()
    assert printed.out == ""
    assert reason in printed.err
    assert len(printed.err.splitlines()) == 1


def test_the_help_names_every_analysis(capsys):
    assert main(["--help"]) == 0
    listed = {line.split()[0] for line in capsys.readouterr().out.splitlines() if line.startswith("  ")}
    assert listed >= {*cohortlens.analyses(), "serve", "backup"}
