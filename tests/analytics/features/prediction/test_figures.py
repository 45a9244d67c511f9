import numpy as np
import polars as pl
import pytest

import cohortlens
from cohortlens.analytics.methods.learners import Settings
from cohortlens.analytics.methods.learners.cart import fit_cart
from cohortlens.analytics.methods.target import Target


def trace(figure, start):
    return next(one for one in figure.traces if one.get("name", "").startswith(start))


@pytest.fixture(scope="module")
def result(simulate, predict):
    table = simulate(400).with_columns(trial=pl.Series(["A"] * 250 + ["B"] * 150))
    return predict(
        table, split_by="trial", horizon=12, models="lasso-cox", select="univariate,lasso", threshold=0.4
    )


def test_the_drawn_roc_curves_enclose_the_reported_areas(result):
    for figure, name, key in [("roc", "LASSO-Cox", "auc"), ("roc_by_cohort", "A, training", "training_auc")]:
        line = trace(result.figures[figure], name)
        assert np.trapezoid(line["y"], line["x"]) == pytest.approx(result.summary[key], abs=1e-4)
        assert f"AUC {result.summary[key]:.2f}" in line["name"]


def test_training_scores_stand_beside_held_out_ones_under_their_own_names(result):
    for name, key in [("A, training", "training_auc"), ("A, cross", "internal_auc"), ("B, external", "auc")]:
        assert trace(result.figures["models"], name)["x"][0] == result.summary[key]


def test_the_confusion_matrix_counts_the_predictions(simulate, predict):
    found = predict(simulate(), outcome="response", threshold=0.3)
    rows = found.tables["predictions"]
    called, truth = rows["predicted"] >= 0.3, rows["observed"]
    counts = [
        int(((truth == real) & (called == said)).sum()) for real in (True, False) for said in (True, False)
    ]
    drawn = trace(found.figures["confusion"], "Cross-validated")["text"]
    assert [words.split("</b>")[0] for words in drawn] == [f"<b>{count}" for count in counts]


def test_the_high_risk_group_dies_sooner_and_the_model_beats_no_model(result):
    low, high = (trace(result.figures["risk_groups"], name) for name in ("Low risk", "High risk"))
    assert np.interp(12, high["x"], high["y"]) < np.interp(12, low["x"], low["y"]) - 30
    assert result.tables["risk_groups"]["n"].sum() == 150
    model, none = (np.array(trace(result.figures["brier"], name)["y"]) for name in ("LASSO-Cox", "No model"))
    assert (model < none).all()


def test_treating_all_breaks_even_at_the_prevalence(result):
    line, chance = (
        trace(result.figures["decision"], "Treat all"),
        trace(result.figures["precision_recall"], "Chance"),
    )
    assert np.interp(chance["y"][0], line["x"], line["y"]) == pytest.approx(0, abs=1e-3)


def test_the_signal_is_chosen_in_every_fold_and_leads_the_path(result):
    assert result.tables["selection"].row(0)[:3] == ("signal", 3, 1.0)
    assert trace(result.figures["selection"], "In the final")["x"][0] == 100
    path = trace(result.figures["path"], "signal")["y"]
    assert (path[0], path[-1]) == (0, pytest.approx(1.5, abs=0.3))
    deviance = result.figures["lambda"].traces[0]
    chosen = result.figures["lambda"].layout["shapes"][0]["x0"]
    assert np.interp(-chosen, -np.array(deviance["x"]), deviance["y"]) == pytest.approx(min(deviance["y"]))


def test_carts_rules_read_as_the_truth_and_user_text_stays_text(predict):
    random = np.random.default_rng(0)
    group = random.choice(["<b>x", "y"], 300)
    table = pl.DataFrame({"kind": group, "y": (random.random(300) < np.where(group == "y", 0.9, 0.1)) * 1})
    found = predict(table, outcome="y", models="cart")
    assert found.tables["rules"]["rule"].to_list() == ["If kind: <b>x, then", "If kind: y, then"]
    assert found.tables["rules"]["predicted"].to_list() == pytest.approx([0.1, 0.9], abs=0.06)
    assert "&lt;b&gt;x" in str(found.figures["tree"].traces)


def test_a_marker_keeps_its_direction_unless_told_otherwise(simulate):
    cohort = cohortlens.from_frame(simulate(effect=-1.5))
    higher = cohortlens.run("roc", cohort, outcome="response", markers="signal")
    lower = cohortlens.run("roc", cohort, outcome="response", lower="signal")
    assert "the opposite direction" in higher.headline
    assert lower.summary["auc"] == pytest.approx(1 - higher.summary["auc"])
    assert lower.tables["markers"]["youden_cut"][0].startswith("< ")


def test_a_tree_s_cut_splits_as_the_same_cut_does_elsewhere(predict):
    table = pl.DataFrame({"dose": np.tile([4.0, 3.3, 6.0, 7.7], 30), "y": np.tile([0, 0, 1, 1], 30)})
    rules = predict(table, outcome="y", models="cart", allow="dose").tables["rules"]["rule"]
    assert rules.to_list() == ["If dose < 5, then", "If dose ≥ 5, then"]
    tree = fit_cart(table["dose"].to_numpy()[:, None], Target.classes(table["y"].to_numpy() == 1), Settings())
    assert tree.score(np.array([[4.999], [5.0]])).tolist() == [0, 1]
