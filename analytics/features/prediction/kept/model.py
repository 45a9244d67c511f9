"""A trained model with all that is needed to use it on other patients."""

import hashlib
import secrets
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cohortlens.analytics.features.prediction.kept.integrity import is_sound
from cohortlens.analytics.features.prediction.pipeline import Pipeline
from cohortlens.analytics.inputs.outcome import OutcomeDefinition
from cohortlens.analytics.inputs.prediction_problem import PredictionProblem
from cohortlens.analytics.inputs.predictors import names_the_study
from cohortlens.analytics.inputs.sample import SurvivalSample
from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.data.cohort import Cohort
from cohortlens.data.variables import Endpoint, Variable

_REFERENCE_PATIENTS = 100
_MIDDLES = np.linspace(0.05, 0.95, 10)


@dataclass(frozen=True)
class Predictor:
    """A pipeline, and the least and greatest training value of each of its variables."""

    pipeline: Pipeline
    least: Floats
    most: Floats
    # The middle of each tenth of the training values, by `needs`. The first kept models have none.
    tenths: Floats | None = None

    @classmethod
    def of(cls, pipeline: Pipeline, values: Floats) -> Predictor:
        """`values` are those of the training patients."""
        ranked = np.sort(values[:, pipeline.used], axis=0)
        places = np.outer(_MIDDLES, np.isfinite(ranked).sum(axis=0)).astype(np.int64)
        tenths = np.take_along_axis(ranked, places, axis=0)
        return cls(pipeline, np.fmin.reduce(values), np.fmax.reduce(values), tenths)

    @cached_property
    def needs(self) -> list[Variable]:
        return [self.pipeline.encoder.variables[index] for index in self.pipeline.used]

    @cached_property
    def reference_patients(self) -> Floats:
        """Made-up patients, in whom each variable on its own is distributed as in training."""
        encoder, random = self.pipeline.encoder, np.random.default_rng(0)
        values = np.full((_REFERENCE_PATIENTS, len(encoder.variables)), np.nan)
        ranks = (np.arange(_REFERENCE_PATIENTS) + 0.5) / _REFERENCE_PATIENTS
        for place, (index, variable) in enumerate(zip(self.pipeline.used, self.needs, strict=True)):
            own, least = encoder.owners == index, self.least[index]
            if variable.kind == "category":
                levels = np.append(encoder.levels[own], least)
                ordered = levels[np.searchsorted(np.cumsum(encoder.fills[own]), ranks)]
            elif self.tenths is None:
                ordered = np.interp(
                    (2 * ranks - 1) ** 3, [-1, 0, 1], [least, *encoder.fills[own], self.most[index]]
                )
            else:
                ordered = np.interp(ranks, _MIDDLES, self.tenths[:, place])
            values[:, index] = np.nan if names_the_study(variable) else random.permutation(ordered)
        return values

    @property
    def is_sound(self) -> bool:
        shape = (len(self.pipeline.encoder.variables),)
        return np.shape(self.least) == np.shape(self.most) == shape and is_sound(self.pipeline)


@dataclass(frozen=True)
class KeptModel:
    label: str
    outcome: OutcomeDefinition
    endpoint: Endpoint | None
    landmark: float | None
    model: Predictor
    baseline: Predictor | None
    # Keyed digests by which training patients are known again. No identifier is kept.
    key: bytes
    digests: Ints
    # As the user chose them. Without a threshold, Youden's holds.
    threshold: float | None = None
    risk_groups: int = 2

    @classmethod
    def of(
        cls, label: str, problem: PredictionProblem, pipeline: Pipeline, baseline: Pipeline | None = None
    ) -> KeptModel:
        sample, rows, key = problem.sample, problem.training_rows, secrets.token_bytes(16)
        values = problem.values[rows]
        digests = _digests(key, sample.cohort.subset(rows), values[:, pipeline.used], problem.outcome)
        timed = sample if isinstance(sample, SurvivalSample) else None
        return cls(
            label,
            problem.outcome,
            timed.endpoint if timed else None,
            timed.landmark if timed else None,
            Predictor.of(pipeline, values),
            Predictor.of(baseline, problem.baseline_values[rows]) if baseline else None,
            key,
            np.sort(digests),
        )

    @property
    def is_sound(self) -> bool:
        predictors = filter(None, [self.model, self.baseline])
        return self.digests.ndim == 2 and len(self.digests) == 3 and all(one.is_sound for one in predictors)

    def trained_on(self, cohort: Cohort, values: Floats) -> Bools:
        """An identifier alone is not enough, since two studies both number their patients from 1."""
        digests = _digests(self.key, cohort, values[:, self.model.pipeline.used], self.outcome)
        by_values, by_name_and_values, by_name_and_outcome = map(np.isin, digests, self.digests, strict=True)
        named = by_name_and_values | by_name_and_outcome
        return named | (by_values & self._beyond_chance(by_values[~named]))

    def _beyond_chance(self, matched: Bools) -> bool:
        """Whether more patients share a training patient's values than training patients share another's."""
        counts = np.unique(self.digests[0], return_counts=True)[1]
        twins = counts[counts > 1].sum() / counts.sum()
        variance = len(matched) * twins * (1 - twins) * (1 + 2 * len(matched) / counts.sum())
        return bool(matched.sum() > len(matched) * twins + 3 * np.sqrt(variance))


def _digests(key: bytes, cohort: Cohort, values: Floats, outcome: OutcomeDefinition) -> Ints:
    """For each patient: of the values, of the identifier with them, and of it with the time or number."""

    name = outcome.columns[0]
    telling = name in cohort.variables and cohort.variable(name).kind == "number" and not outcome.positive
    results = cohort.numbers(name) if telling else np.full(len(cohort), np.nan)
    # An unknown outcome must match nobody's.
    ends = np.where(np.isnan(results), np.random.default_rng().random(len(cohort)) * -1e30, results)
    patients = [f"{patient}\0".encode() for patient in cohort.ids]
    own, ended = (
        [*map(bytes, np.nan_to_num(rows, nan=-np.inf).astype("<f4", order="C"))]
        for rows in (values, ends[:, None])
    )
    messages = [m for p, v, e in zip(patients, own, ended, strict=True) for m in (v, p + v, p + e)]
    digests = [int.from_bytes(hashlib.blake2b(m, digest_size=7, key=key).digest()) for m in messages]
    return np.array(digests, np.int64).reshape(-1, 3).T
