import importlib.util

import numpy as np
import polars as pl
import pytest

import cohortlens
from cohortlens.analytics.core.choices import Disabled
from cohortlens.analytics.features.prediction.analyses.rank_features import RankOptions
from cohortlens.analytics.features.prediction.signatures import incremental_selection
from cohortlens.analytics.methods.learners import Settings
from cohortlens.analytics.methods.learners.feature_ranking import RANKERS, mutual_information
from cohortlens.analytics.methods.learners.quick_classifiers import classify
from cohortlens.analytics.methods.learners.svm_knn import fit_neighbours
from cohortlens.analytics.methods.scaling import Scaler
from cohortlens.analytics.methods.target import Target
from cohortlens.data.examples.simulated_expression import BASAL
from tests.analytics.features.prediction.signatures.patients import as_cohort, outcomes_shuffled, studies


def run(frame, **options):
    quick = {
        "outcome": "subtype",
        "rankers": ["lasso", "mrmr"],
        "classifiers": ["knn"],
        "folds": 3,
        "most": 8,
    }
    return cohortlens.run("rank-features", as_cohort(frame), cache=False, **quick | options)


@pytest.fixture(scope="module")
def result():
    return run(studies((300,)), classifiers=(), top=5)


@pytest.mark.parametrize("name", RANKERS)
def test_planted_features_lead_the_list(name):
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 30))
    x[:, 20] = x[:, 20] > 0.5
    positive = 1.5 * x[:, 7] - 1.5 * x[:, 13] + 3 * x[:, 20] + random.logistic(size=400) > 1
    assert set(RANKERS[name].rank(x, Target.classes(positive), 0)[:3]) == {7, 13, 20}


def test_mutual_information_agrees_with_scikit_learn():
    from sklearn.metrics import mutual_info_score

    codes = np.random.default_rng(0).integers(3, size=(50, 4))
    states = (codes == np.arange(3)[:, None, None]).astype(float)
    expected = [mutual_info_score(column, codes[:, 0]) for column in codes.T]
    assert mutual_information(states, states[:, :, 0] / 50) == pytest.approx(expected)


def test_mrmr_passes_over_a_copy_of_its_first_choice():
    random = np.random.default_rng(0)
    x = random.normal(size=(500, 4))
    x[:, 1] = x[:, 0]
    assert RANKERS["mrmr"].rank(x, Target.classes(2 * x[:, 0] + x[:, 3] > 0), 0)[:2].tolist() == [0, 3]


def test_the_planted_genes_lead_and_every_classifier_gains_from_them(result):
    assert set(result.tables["ranks"]["feature"][:4]) == set(BASAL)
    curves = result.tables["curves"].filter(ranker="LASSO")
    assert (curves.filter(features=5)["auc"] > curves.filter(features=1)["auc"]).to_list() == [True] * 4
    assert 0.7 < result.summary["auc"] <= result.summary["peak_auc"] + 0.02
    drawn = [trace["y"] for trace in result.figures["curves"].traces if trace["name"] == "LASSO"]
    assert np.transpose(drawn).ravel() == pytest.approx(curves["auc"].to_numpy(), abs=1e-4)


def test_the_upset_plot_counts_each_top_feature_once(result):
    ranks, overlap = result.tables["ranks"], result.tables["overlap"]
    lasso, mrmr = (set(ranks.filter(ranks[name] <= 5)["feature"]) for name in ("LASSO", "mRMR"))
    assert set(overlap["features"][0].split(", ")) == lasso & mrmr
    bars = next(trace for trace in result.figures["overlap"].traces if trace.get("type") == "bar")
    assert (bars["x"][0], sum(bars["x"])) == (len(lasso & mrmr), len(lasso | mrmr))


def test_with_ranking_inside_the_folds_noise_scores_at_chance():
    frame = studies((70,), genes=400)
    found = [run(outcomes_shuffled(frame, seed), candidates=30).summary for seed in range(8)]
    held_out, peak = (np.mean([one[key] for one in found]) for key in ("auc", "peak_auc"))
    # Three standard errors.
    assert held_out == pytest.approx(0.5, abs=0.1)
    assert peak > held_out + 0.03


def test_an_endpoint_is_ranked_at_a_horizon_without_the_patients_censored_before_it():
    frame = studies((300,))
    found = run(frame, outcome=None, horizon=60)
    censored = ((frame["os_status"] == "Alive") & (frame["os_months"] < 60)).sum()
    assert found.left_out == {"censored before the horizon": censored}
    assert "SIM003" in found.tables["ranks"]["feature"][:4]


def test_each_of_several_classes_gets_its_marker_to_the_top():
    frame = studies((240,))
    kind = np.argmax(
        frame.select("SIM001", "SIM002", "SIM004").to_numpy()
        - frame.select("SIM001", "SIM002", "SIM004").mean().to_numpy(),
        axis=1,
    )
    found = run(frame.with_columns(subtype=pl.Series(np.array(["Red", "Green", "Blue"])[kind])))
    assert set(found.tables["ranks"]["feature"][:3]) == {"SIM001", "SIM002", "SIM004"}
    assert "3 classes" in found.headline
    assert found.summary["auc"] > 0.9


def test_a_rare_class_in_a_large_cohort_is_still_learnt():
    frame = studies((4000,))
    marker = frame["SIM001"].to_numpy() + np.random.default_rng(0).normal(0, 1.2, 4000)
    rare = pl.Series(np.where(marker > np.sort(marker)[-16], "Yes", "No"))
    assert run(frame.with_columns(subtype=rare), most=1, classifiers=["svm"]).summary["auc"] > 0.7


def test_a_number_is_refused_as_the_outcome():
    with pytest.raises(cohortlens.InputError, match="ranking needs a class"):
        run(studies(), outcome="age")


def test_without_an_extra_its_rankers_are_disabled_and_say_how_to_install_it(monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name: None if name in ("lightgbm", "catboost") else find(name)
    )
    offered = RankOptions.fields()["rankers"].control.choices(None, {})
    assert [name for name, label in offered.items() if isinstance(label, Disabled)] == [
        "lightgbm",
        "catboost",
    ]
    with pytest.raises(cohortlens.InputError, match=r"pip install '\.\[boosting\]'"):
        run(studies(), rankers=["catboost"])
    found = run(studies((60,)), rankers=(), most=1, candidates=4)
    assert len(found.summary["rankers"]) == 5
    assert sum(".[boosting]" in note for note in found.notes) == 2


@pytest.mark.parametrize("rounded", [False, True])
def test_the_curves_svm_and_neighbours_agree_with_their_peers(rounded):
    from sklearn.svm import SVC

    random = np.random.default_rng(0)
    x, new = random.normal(size=(2, 450, 3)).round(0 if rounded else 9)
    classes = [
        Target.classes(x[:, k] + random.normal(size=450) > 1, np.linspace(0.5, 2, 450)) for k in range(2)
    ]
    margins, votes = classify(["svm", "knn"], x, classes, new, 0)
    scaler = Scaler.fit(x)
    for k, one in enumerate(classes):
        peer = SVC(gamma=1 / 3, class_weight={0: 0.5 / (1 - one.mean), 1: 0.5 / one.mean})
        peer.fit(scaler(x), one.y, sample_weight=one.weight)
        assert margins[k] == pytest.approx(peer.decision_function(scaler(new)), abs=0.01)
        assert votes[k] == pytest.approx(fit_neighbours(x, one, Settings()).score(new))


@pytest.mark.parametrize("folds", [4, 5])
def test_in_a_large_cohort_paired_folds_find_the_signal_and_do_not_flatter_noise(monkeypatch, folds):
    monkeypatch.setattr(incremental_selection, "MOST_FOR_CLASSIFIERS", 80)
    monkeypatch.setattr(incremental_selection, "MOST_FOR_CURVES", 150)
    frame = studies((1600,))
    found = run(frame, folds=folds)
    assert "second held-out fold" in found.methods
    assert found.summary["auc"] > 0.7
    assert found.tables["held_out"]["auc"].mean() == pytest.approx(found.summary["auc"])
    noise = run(outcomes_shuffled(frame, 0), folds=folds).summary
    assert noise["auc_low"] < 0.5 < noise["auc_high"]
