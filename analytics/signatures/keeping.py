"""The chosen signature as a pipeline, which can be kept and applied like any model."""

from dataclasses import replace

import numpy as np

from cohortlens.analytics.methods.learners import Learner, Settings
from cohortlens.analytics.methods.scaling import Scaler
from cohortlens.analytics.methods.signature_model import SignatureModel
from cohortlens.analytics.modelling.encoding import NUMBER
from cohortlens.analytics.modelling.pipeline import TWELFTHS, Pipeline, fit_pipeline
from cohortlens.analytics.signatures.chosen import Chosen
from cohortlens.analytics.signatures.combinations import combinations


def as_pipeline(chosen: Chosen) -> Pipeline:
    """Each gene keeps its training mean and SD, since one patient has none of their own."""
    study, rows = chosen.study, chosen.study.training_rows
    combination = next(one for one in combinations() if one.name == chosen.name)
    signature = study.trainer(rows).fit_combination(combination)
    places = np.flatnonzero(np.isin(signature.columns, signature.genes))
    encoder, values = study.encoder.keeping(signature.columns[places]), study.problem.values[rows]
    numbers, own = encoder.levels == NUMBER, values[:, encoder.owners]
    means, spreads = np.nanmean(own, axis=0), np.nanstd(own, axis=0)
    encoder = replace(encoder, fills=np.where(numbers, means, encoder.fills))
    model = SignatureModel(
        Scaler(np.where(numbers, means, 0), np.where(numbers, spreads, 1)),
        signature.model,
        len(signature.columns),
        places,
        signature.cut_off,
        signature.spread,
        scale="risk score",
        # Risks are learnt from scores that did not see the patient, so that they are not too extreme.
        out_of_sample=(chosen.held_out if study.nested else chosen.fitted.unseen_scores)[rows],
    )
    fitted = Learner(chosen.name, chosen.name, ("survival",), lambda *_: model)
    pipeline = fit_pipeline(
        fitted, encoder, encoder(values), study.target[rows], study.problem.outcome, Settings(study.seed)
    )
    return replace(pipeline, quantiles=pipeline.from_scores(np.quantile(signature.training_scores, TWELFTHS)))
