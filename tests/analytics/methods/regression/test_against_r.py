"""R's answers, with x <- as.matrix(gbsg2[NUMBERS]) and y <- Surv(time, cens)."""

import numpy as np
import polars as pl
import pytest

import cohortlens
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.features.prediction.presets import presets
from cohortlens.analytics.features.prediction.training import train
from cohortlens.analytics.inputs.model_options import TrainingOptions
from cohortlens.analytics.methods.regression.elastic_net import cross_validate, fit_path
from cohortlens.analytics.methods.regression.logistic import regress
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation import performance

NUMBERS = ["age", "tsize", "pnodes", "progrec", "estrec"]
# glmnet(x, y or cens, family, alpha, lambda = c(0.2, 0.05), cox.ties = "efron"), with thresh = 1e-14
GLMNET = {
    ("survival", 1): [0, 0.00186802, 0.0465258, -0.001017269, 0],
    ("survival", 0.5): [0, 0.004863581, 0.04770912, -0.00147868, 0],
    ("survival", 0): [-0.002505684, 0.00725287, 0.04907229, -0.001881999, -6.000434e-05],
    ("class", 1): [0, 0, 0.05298075, -0.0006692764, 0],
    ("class", 0.5): [0, 0.003442909, 0.06387493, -0.001193345, 0],
    ("class", 0): [0.0003282774, 0.008924413, 0.07252088, -0.001696193, 1.297495e-05],
}


@pytest.fixture(scope="module")
def x(gbsg2):
    return gbsg2.matrix(NUMBERS)


@pytest.fixture(scope="module")
def targets(gbsg2):
    time, event = gbsg2.numbers("time"), gbsg2.numbers("cens") == 1
    return {
        "survival": Target.survival(time, event),
        "class": Target.classes(event),
        "number": Target.numbers(time),
    }


@pytest.mark.parametrize(("task", "mixing"), GLMNET)
def test_penalised_coefficients_are_glmnets(x, targets, task, mixing):
    path = fit_path(x, targets[task], mixing, np.array([0.2, 0.05]), tolerance=1e-16)
    assert path.coefficients[1] == pytest.approx(GLMNET[task, mixing], rel=1e-3, abs=1e-8)


def test_the_linear_lasso_is_glmnets(x, targets):
    # glmnet(x, time, lambda = c(100, 30))
    path = fit_path(x, targets["number"], lambdas=np.array([100, 30]), tolerance=1e-16)
    found = [path.intercepts[1], *path.coefficients[1]]
    assert found == pytest.approx([1229.263, 0.5880887, -1.117201, -23.39644, 0.1274127, 0], rel=1e-4)


def test_cross_validation_picks_glmnets_penalty(x, targets):
    # cv.glmnet(x, cens, family = "binomial", foldid = (0:685) %% 5 + 1): lambda.min, lambda.1se, min(cvm)
    path = cross_validate(x, targets["class"], folds=np.arange(686) % 5)
    found = [path.lambdas[path.best], path.lambdas[path.sparsest], path.deviance[path.best]]
    assert found == pytest.approx([0.0205126059, 0.0520069327, 1.2942553641], rel=1e-3)


def test_logistic_regression_is_glms(x, targets):
    # glm(cens ~ x, family = binomial)
    fit = regress(x, targets["class"])
    assert [fit.intercept, fit.coefficients[2]] == pytest.approx([-0.746488638, 0.094890649], rel=1e-5)
    assert np.sqrt(fit.covariance[2, 2]) == pytest.approx(0.019038338, rel=1e-4)


def test_a_markers_auc_interval_test_and_cut_are_procs(gbsg2):
    # roc(cens, marker, direction = "<"): ci.auc, roc.test and coords(, "best")
    result = cohortlens.run("roc", gbsg2, outcome="cens", positive="1", markers="pnodes,tsize")
    found = [result.summary[key] for key in ("auc_low", "auc", "auc_high", "delong_p")]
    assert found == pytest.approx([0.611538993, 0.652761574, 0.693984155, 0.00175491633], rel=1e-6)
    assert result.tables["markers"]["youden_cut"][0] == "≥ 3.5"
    at_cut = result.tables["classification"].filter(scored="training", measure="sensitivity")
    assert at_cut["value"][0] == pytest.approx(0.602006689)


def test_unos_c_is_rs(x, targets):
    # concordance(y ~ pnodes, reverse = TRUE, timewt = "n/G2", ymax = 1825)
    assert performance.uno_c(x[:, 2], targets["survival"], horizon=1825).value == pytest.approx(
        0.629818995, abs=1e-5
    )


def test_predicted_survival_is_survfits(gbsg2):
    # summary(survfit(coxph(y ~ age + pnodes), gbsg2[1:3, ]), times = 1825)
    trained = train(Context(gbsg2), TrainingOptions(features=("age", "pnodes"), models=("cox",), folds=2))
    risk = trained.final.pipeline().predict(gbsg2.matrix(["age", "pnodes"])[:3])
    assert trained.problem.horizon == 1825
    assert 1 - risk == pytest.approx([0.554934491, 0.451570848, 0.412404991], abs=1e-4)


def test_a_share_has_wilsons_interval():
    # prop.test(30, 40, correct = FALSE)
    assert performance.share(np.arange(40) < 30, np.ones(40)) == pytest.approx(
        (0.75, 0.598060386, 0.858128814)
    )


@pytest.fixture(scope="module")
def oak(oak_workbook):
    return cohortlens.load(oak_workbook)


def test_the_roc_of_btmb_in_oak_is_procs(oak, reference):
    response = next(name for name in oak.variables if name.startswith("BCOR"))
    profiled = ["study = OAK", "TP53 != missing"]
    found = cohortlens.run("roc", oak, where=profiled, outcome=response, markers="btmb,BAGE").summary
    expected = reference["oak"]["response_roc"]
    assert [found["auc_low"], found["auc"], found["auc_high"]] == pytest.approx(expected["btmb_low_auc_high"])
    assert found["delong_p"] == pytest.approx(expected["delong_p_btmb_against_age"])


def test_lasso_cox_on_oaks_genes_is_glmnets(oak, reference):
    treated = (pl.col("study") == "OAK") & (pl.col("TRT01P") == "MPDL3280A") & pl.col("TP53").is_not_null()
    arm = oak.subset(oak.frame.select(treated).to_series().to_numpy())
    genes = [
        v.name for v in oak.variables.values() if v.block == "mutation" and arm.codes(v.name).sum() >= 10
    ]
    expected = reference["oak"]["atezolizumab_pfs_lasso"]
    target = Target.survival(arm.numbers("PFS"), arm.numbers("PFS.CNSR") == 0)
    path = fit_path(arm.matrix(genes), target, lambdas=np.array([fit["lambda"] for fit in expected]))
    for found, fit in zip(path.coefficients, expected, strict=True):
        assert found == pytest.approx([fit["coefficients"].get(gene, 0) for gene in genes], abs=2e-3)


def test_the_ctdna_study_trains_on_oak_and_claims_nothing_in_poplar(oak):
    options = presets(oak)["Genes to PFS on treatment"]
    result = cohortlens.run("predict", oak, **options, folds=3)
    assert "in POPLAR no better than" in result.headline
    assert result.summary["auc"] < 0.65 < result.summary["training_auc"] + 0.05
    assert result.tables["scores"].filter(scored="external")["n"][0] == 105


def test_poplar_is_judged_without_the_pdl1_that_it_lacks(oak):
    options = {"features": "BAGE,ECOGGR,TC3IC3", "split_by": "study", "train": "OAK", "models": "cox"}
    result = cohortlens.run("predict", oak, **options, folds=2)
    assert result.summary["features"] == ["BAGE", "ECOGGR"]
    assert any("POPLAR has no values" in note for note in result.notes)


def test_the_recurrence_study_keeps_to_early_stages_and_runs_its_three_models(real_data):
    tcga = cohortlens.load(*sorted((real_data / "tcga").glob("*_clinical_data.tsv")))
    options = presets(tcga)["Early-stage recurrence"]
    result = cohortlens.run("predict", tcga, **options, folds=2)
    assert result.n == 526
    assert {"CART", "Neural network", "LS-SVM"} < set(result.tables["scores"]["model"])
    assert "tree" in result.figures
