"""The chosen signature as a pipeline, which can be kept and applied like any model."""

from dataclasses import replace
from functools import partial

import numpy as np

from cohortlens.analytics.features.prediction.pipeline import TWELFTHS, Pipeline, fit_pipeline
from cohortlens.analytics.features.prediction.signatures import log_counts
from cohortlens.analytics.features.prediction.signatures.chosen import Chosen
from cohortlens.analytics.features.prediction.signatures.combinations import combinations
from cohortlens.analytics.inputs.encoding import NUMBER
from cohortlens.analytics.methods.learners import Learner, Settings
from cohortlens.analytics.methods.learners.signature_model import CountSignatureModel, SignatureModel
from cohortlens.analytics.methods.scaling import Scaler


def as_pipeline(chosen: Chosen) -> Pipeline:
    """Each gene keeps its training mean and SD, since one patient has none of their own."""
    study, rows = chosen.study, chosen.study.training_rows
    combination = next(one for one in combinations() if one.name == chosen.name)
    signature = study.trainer(rows).fit_combination(combination)
    places = np.flatnonzero(np.isin(signature.columns, signature.genes))
    encoder, values = study.encoder.keeping(signature.columns[places]), study.problem.values[rows]
    numbers, variables = encoder.levels == NUMBER, [encoder.variables[owner] for owner in encoder.owners]
    logged = np.array(list(map(log_counts.is_expression, variables)), bool) & study.linear[rows].any()
    own = log_counts.logged(variables, values[:, encoder.owners], study.linear[rows])
    means, spreads = np.nanmean(own, axis=0), np.nanstd(own, axis=0)
    fills = np.where(numbers, means, encoder.fills)
    fills[logged] = 2 ** means[logged] - 1
    encoder = replace(encoder, fills=fills)
    model = (partial(CountSignatureModel, logged=logged) if logged.any() else SignatureModel)(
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
