import importlib.util

import numpy as np
import pytest

import cohortlens
from cohortlens.analytics.core.choices import Disabled
from cohortlens.analytics.inputs.model_options import model_choices
from cohortlens.analytics.methods.learners import Settings
from cohortlens.analytics.methods.learners.deep_learning import fit_autoencoded, fit_tabnet
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation.performance import main_score
from tests.analytics.features.prediction.signatures.patients import as_cohort, studies

TRAIN, TEST = np.arange(500), np.arange(500, 1000)


def test_sparsemax_projects_as_worked_by_hand():
    import torch

    from cohortlens.analytics.methods.learners.tabnet import sparsemax

    assert sparsemax(torch.tensor([1.0, 0.6, -1.0])).tolist() == pytest.approx([0.7, 0.3, 0])


def test_tabnet_learns_a_shape_that_no_line_can_and_its_masks_find_the_columns():
    random = np.random.default_rng(0)
    x = random.normal(size=(1000, 8))
    target = Target.numbers(50 + 10 * (np.abs(x[:, 2]) + 0.6 * x[:, 5] + random.normal(0, 0.2, 1000)))
    model = fit_tabnet(x[TRAIN], target[TRAIN], Settings())
    assert main_score(model.score(x[TEST]), target[TEST]).value > 0.8
    masks = model.masks(x[TEST])
    assert masks.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert set(np.argsort(-masks.mean(axis=0))[:2]) == {2, 5}


def test_autoencoder_features_recover_a_hidden_factor_that_sets_survival():
    random = np.random.default_rng(0)
    factors = random.normal(size=(1000, 3))
    x = factors @ random.normal(size=(3, 40)) + random.normal(0, 2, (1000, 40))
    target = Target.survival(random.exponential(np.exp(-factors[:, 0])), random.random(1000) < 0.8)
    scores = fit_autoencoded(x[TRAIN], target[TRAIN], Settings()).score(x[TEST])
    assert np.corrcoef(scores, factors[TEST, 0])[0, 1] > 0.85


def test_predict_trains_tabnet_for_survival_and_draws_its_masks():
    features = ["SIM003", "SIM014", "SIM025", "SIM001"]
    result = cohortlens.run(
        "predict", as_cohort(studies((400,))), models="tabnet", features=features, validation="hold-out"
    )
    assert result.summary["c_index"] > 0.57
    assert result.tables["masks"]["All patients"].sum() == pytest.approx(1, abs=1e-5)
    assert result.figures["masks"].table == "masks"


def test_without_pytorch_its_models_are_disabled_and_say_how_to_install_it(monkeypatch):
    find, cohort = importlib.util.find_spec, cohortlens.load("gbsg2")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "torch" else find(name))
    disabled = [name for name, label in model_choices(cohort, {}).items() if isinstance(label, Disabled)]
    assert disabled == ["tabnet", "autoencoder"]
    with pytest.raises(cohortlens.InputError, match=r"pip install '\.\[neural\]'"):
        cohortlens.run("predict", cohort, models="tabnet")
