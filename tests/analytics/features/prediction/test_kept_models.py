import json

import polars as pl
import pytest

import cohortlens
from cohortlens.dashboard.cli import main
from cohortlens.data.store import workspace

OPTIONS = {"models": "cox", "folds": 2}


@pytest.fixture
def kept(simulate, empty_home):
    cohortlens.models.keep("first", cohortlens.from_frame(simulate()), **OPTIONS)


def applied(table, **options):
    return cohortlens.run("apply", cohortlens.from_frame(table), model="first", **options)


def test_a_kept_model_scores_a_new_file_as_external_validation_does(
    kept, simulate, predict, tmp_path, capsys
):
    new = simulate(120, seed=1, prefix="Q")
    both = pl.concat([simulate().with_columns(trial=pl.lit("A")), new.with_columns(trial=pl.lit("B"))])
    expected = predict(both, split_by="trial", **OPTIONS)
    new.select(new.columns[::-1]).write_csv(tmp_path / "new.csv")
    assert main(["apply", str(tmp_path / "new.csv"), "--model", "first", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["summary"]["c_index"] == pytest.approx(expected.summary["c_index"])
    assert found["summary"]["in_training"] == 0


def test_patients_without_an_outcome_get_the_same_predictions(kept, simulate):
    new = simulate(40, seed=1)
    bare = applied(new.select("patient_id", "age", "site", "noise", "signal").head(3))
    assert bare.tables["predictions"].equals(applied(new).tables["predictions"].head(3))
    assert "c_index" not in bare.summary


def test_training_patients_are_found_left_out_of_the_score_and_counted(kept, simulate):
    renamed = simulate().head(30).with_columns(patient_id="R" + pl.col("patient_id"))
    corrected = simulate().tail(20).with_columns(pl.col("age") + 1)
    namesakes = simulate(100, seed=1)
    found = applied(pl.concat([renamed, corrected, namesakes])).summary
    assert (found["in_training"], found["judged"]) == (50, 100)
    assert found["c_index"] == applied(namesakes).summary["c_index"]
    assert "c_index" not in applied(simulate()).summary


def test_a_resorted_file_without_identifiers_is_no_external_cohort(simulate, empty_home):
    def coarse(seed):
        return simulate(seed=seed).drop("patient_id", "noise").with_columns(pl.col("signal").round(1))

    table = coarse(0)
    assert table.select("age", "site", "signal").is_duplicated().any()
    cohortlens.models.keep("first", cohortlens.from_frame(table), **OPTIONS)
    again = applied(table.sort("age")).summary
    assert again["in_training"] == 300
    assert "c_index" not in again
    assert applied(coarse(1)).summary["judged"] > 295


def test_follow_up_in_days_is_judged_at_the_same_horizon(kept, simulate):
    new = simulate(150, seed=1)
    in_days = new.with_columns(os_days=pl.col("os_months") * 30.4375).drop("os_months")
    assert applied(in_days).summary["auc"] == pytest.approx(applied(new).summary["auc"])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda table: table.drop("signal"), "needs signal"),
        (lambda table: table.with_columns(pl.col("age") * 365), "Check its unit"),
        (lambda table: table.with_columns(pl.col("site").str.head(1)), "Recode them"),
    ],
)
def test_a_file_that_does_not_match_the_training_data_is_refused(kept, simulate, change, reason):
    with pytest.raises(cohortlens.InputError, match=reason):
        applied(change(simulate(50, seed=1)))


def test_the_files_hold_no_pickle_or_identifier_and_name_no_code_to_run(kept, simulate):
    folder = cohortlens.models.find("first").folder
    assert sorted(path.name for path in folder.iterdir()) == ["arrays.npz", "model.json"]
    description = (folder / "model.json").read_text()
    assert "P17" not in description
    (folder / "model.json").write_text(description.replace("linear.LinearModel", "pathlib.Path"))
    with pytest.raises(cohortlens.InputError, match="damaged"):
        applied(simulate(30))


def test_a_name_is_never_overwritten(kept, gbsg2):
    with pytest.raises(cohortlens.InputError, match="A model named first exists"):
        cohortlens.models.keep("first", gbsg2, **OPTIONS)


def test_others_see_a_model_once_it_is_shared_and_cannot_delete_it(kept):
    def as_colleague(action):
        token = workspace.current_user.set("colleague")
        try:
            return action()
        finally:
            workspace.current_user.reset(token)

    assert as_colleague(cohortlens.models.names) == []
    cohortlens.models.share("first")
    assert as_colleague(cohortlens.models.names) == ["local/first"]
    with pytest.raises(cohortlens.InputError, match="Only its owner"):
        as_colleague(lambda: cohortlens.models.delete("local/first"))


def test_the_command_line_keeps_lists_and_deletes(empty_home, capsys):
    assert main(["keep", "breast", "gbsg2", "--models", "cox", "--folds", "2", "--where", "age < 60"]) == 0
    assert main(["models"]) == 0
    assert "Age < 60" in capsys.readouterr().out
    assert main(["models", "--delete", "breast"]) == 0
    assert main(["apply", "gbsg2", "--model", "breast"]) == 2
    assert "None has been kept yet" in capsys.readouterr().err


def test_a_model_of_pooled_studies_is_judged_in_a_new_study_beside_its_baseline(simulate, empty_home):
    pooled = simulate().with_columns(study=pl.Series(["A", "B"] * 150))
    cohortlens.models.keep("first", cohortlens.from_frame(pooled), **OPTIONS)
    new = simulate(100, seed=1, prefix="Q")
    unnamed, named = applied(new).summary, applied(new.with_columns(study=pl.lit("C"))).summary
    assert unnamed["c_index"] == named["c_index"] > unnamed["baseline_c_index"]
