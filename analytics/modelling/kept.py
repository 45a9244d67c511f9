"""A trained model with all that is needed to use it on other patients."""

import hashlib
import operator
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.modelling import portable
from cohortlens.analytics.modelling.encoding import Encoder
from cohortlens.analytics.modelling.features import names_the_study, values_of
from cohortlens.analytics.modelling.outcome import Outcome
from cohortlens.analytics.modelling.pipeline import Hazard, Pipeline
from cohortlens.analytics.modelling.training import Trained
from cohortlens.analytics.sample import SurvivalSample
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.data.variables import GENOMIC_BLOCKS, Endpoint, Variable


@dataclass(frozen=True)
class Predictor:
    """A pipeline, and the least and greatest training value of each of its variables."""

    pipeline: Pipeline
    least: Floats
    most: Floats

    @classmethod
    def of(cls, pipeline: Pipeline, training_values: Floats) -> "Predictor":
        return cls(pipeline, np.fmin.reduce(training_values), np.fmax.reduce(training_values))

    @property
    def needs(self) -> list[Variable]:
        return [self.pipeline.encoder.variables[index] for index in self.pipeline.used]

    def values_in(self, cohort: Cohort) -> tuple[Floats, list[str]]:
        """The pipeline's input, and notes on where this cohort departs from the training patients."""
        encoder = self.pipeline.encoder
        present = {name.casefold() for name in cohort.variables}
        # New patients come from another study than those that were pooled, and count as their average.
        absent = [v for v in self.needs if v.name.casefold() not in present and not names_the_study(v)]
        profiled = {variable.block for variable in cohort.variables.values()} & set(GENOMIC_BLOCKS)
        if lacking := [variable.name for variable in absent if variable.block not in profiled]:
            raise InputError(
                f"The model needs {wording.listing(lacking)}, which this cohort lacks. "
                "Give the columns those names, or train a model without them."
            )
        notes = [f"{wording.listing(v.name for v in absent)} counted as not profiled here."] if absent else []
        values = np.full((len(cohort), len(encoder.variables)), np.nan)
        for index, variable in zip(self.pipeline.used, self.needs, strict=True):
            if variable.name.casefold() in present:
                values[:, index] = values_of(cohort, [variable])[:, 0]
                notes.append(self._departure(cohort, index, values[:, index]))
        return values, list(filter(None, notes))

    def _departure(self, cohort: Cohort, index: int, column: Floats) -> str:
        encoder = self.pipeline.encoder
        variable, least, most = encoder.variables[index], self.least[index], self.most[index]
        given = cohort.column(variable.name)
        if variable.kind == "number":
            known = column[~np.isnan(column)]
            span = f"{wording.number(least)} to {wording.number(most)} {variable.unit}".strip()
            if known.size and not 2 * least - most <= np.median(known) <= 2 * most - least:
                raise InputError(
                    f"{variable.name} is typically {wording.number(float(np.median(known)))} here, "
                    f"and ran from {span} in training. Check its unit."
                )
            outside = int(((known < least) | (known > most)).sum())
            if outside <= 0.05 * len(known):
                return ""
            return f"{variable.label} is outside the training range of {span} in {outside:,} of the patients."
        strange = given.filter(given.is_not_null().to_numpy() & np.isnan(column))
        if len(strange):
            listed = wording.listing(map(str, strange.unique(maintain_order=True)), 4)
            if len(strange) > 0.2 * len(given) and not names_the_study(variable):
                raise InputError(
                    f"{variable.name} has the values {listed} here, and {wording.listing(variable.levels)} "
                    "in training. Recode them to match, or filter those patients out."
                )
        untrained = len(strange) + int(
            np.isin(column, encoder.unseen[encoder.unseen[:, 0] == index, 1]).sum()
        )
        if not untrained:
            return ""
        return f"{variable.label} counted as missing for {untrained:,} with a level that training lacked."


@dataclass(frozen=True)
class KeptModel:
    label: str
    outcome: Outcome
    endpoint: Endpoint | None
    landmark: float | None
    model: Predictor
    baseline: Predictor | None
    # Keyed digests by which training patients are known again. No identifier is kept.
    key: bytes
    digests: Ints

    @classmethod
    def of(cls, trained: Trained) -> "KeptModel":
        problem, final, rows = trained.problem, trained.final, trained.problem.training_rows
        sample, key = problem.sample, secrets.token_bytes(16)
        model = Predictor.of(final.pipeline(), problem.values[rows])
        baseline = Predictor.of(final.baseline, problem.baseline_values[rows])
        values = problem.values[rows][:, model.pipeline.used]
        digests = _digests(key, sample.cohort.subset(rows), values, problem.outcome)
        timed = sample if isinstance(sample, SurvivalSample) else None
        return cls(
            trained.labels[final.chosen],
            problem.outcome,
            timed.endpoint if timed else None,
            timed.landmark if timed else None,
            model,
            baseline if problem.baseline_variables else None,
            key,
            np.sort(digests),
        )

    @classmethod
    def read(cls, folder: Path) -> "KeptModel":
        return portable.read(folder, cls, Predictor, Pipeline, Hazard, Encoder, Outcome, Endpoint, Variable)

    def trained_on(self, cohort: Cohort, values: Floats) -> Bools:
        """An identifier alone is not enough, since two studies both number their patients from 1."""
        digests = _digests(self.key, cohort, values[:, self.model.pipeline.used], self.outcome)
        by_values, by_name_and_values, by_name_and_outcome = map(np.isin, digests, self.digests)
        named = by_name_and_values | by_name_and_outcome
        return named | (by_values & self._beyond_chance(by_values[~named]))

    def _beyond_chance(self, matched: Bools) -> bool:
        """Whether more patients share a training patient's values than training patients share another's."""
        counts = np.unique(self.digests[0], return_counts=True)[1]
        twins = counts[counts > 1].sum() / counts.sum()
        variance = len(matched) * twins * (1 - twins) * (1 + 2 * len(matched) / counts.sum())
        return bool(matched.sum() > len(matched) * twins + 3 * np.sqrt(variance))


def _digests(key: bytes, cohort: Cohort, values: Floats, outcome: Outcome) -> Ints:
    """For each patient: of the values, of the identifier with them, and of it with the time or number."""

    name = outcome.columns[0]
    telling = name in cohort.variables and cohort.variable(name).kind == "number" and not outcome.positive
    results = cohort.numbers(name) if telling else np.full(len(cohort), np.nan)
    # An unknown outcome must match nobody's.
    ends = np.where(np.isnan(results), np.random.default_rng().random(len(cohort)) * -1e30, results)
    keyed = hashlib.blake2b(digest_size=7, key=key)

    def digests(messages: Iterable[bytes]) -> Iterator[int]:
        for message in messages:
            digest = keyed.copy()
            digest.update(message)
            yield int.from_bytes(digest.digest())

    def as_bytes(rows: Floats) -> list[bytes]:
        return list(map(bytes, np.nan_to_num(rows, nan=-np.inf).astype("<f4", order="C")))

    patients, own = [f"{name}\0".encode() for name in cohort.ids], as_bytes(values)
    messages = (own, map(operator.add, patients, own), map(operator.add, patients, as_bytes(ends[:, None])))
    return np.array([list(digests(each)) for each in messages], np.int64)
