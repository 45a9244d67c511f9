"""The methods paragraph cites the libraries that ran, and no others."""

import re

import pytest

import cohortlens
from cohortlens.analytics.export.methods_paragraph import paragraph

FEW = {"outcome": "response", "features": "pdl1,age", "folds": 3}


@pytest.mark.parametrize(
    ("analysis", "options", "cited"),
    [
        ("survival", {"by": "arm"}, []),
        ("cox", {"covariates": "arm"}, []),
        ("cox", {"covariates": "arm", "model": "weibull"}, ["lifelines"]),
        ("predict", FEW | {"models": "logistic"}, []),
        ("predict", FEW | {"models": "cart,xgboost"}, ["scikit-learn", "xgboost"]),
        ("explain", FEW | {"models": "xgboost"}, ["xgboost"]),
        ("explain", FEW | {"models": "knn"}, ["shap"]),
    ],
)
def test_only_the_libraries_that_ran_are_cited(analysis, options, cited):
    words = paragraph(cohortlens.run(analysis, cohortlens.load("simulated-nsclc"), **options))
    assert sorted(re.findall(r"([\w-]+) \d+\.\d", words.rpartition("Python")[2])) == sorted(["numpy", *cited])
