"""Everything between a patient's values and a prediction, fitted on one set of training patients."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit, logit

from cohortlens.analytics.inputs.encoding import Encoder
from cohortlens.analytics.inputs.outcome import OutcomeDefinition
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.learners import MARGIN_SCALES, Learner, Model, Settings, out_of_fold
from cohortlens.analytics.methods.learners.linear import LinearModel
from cohortlens.analytics.methods.regression.logistic import LEAST_SLOPE
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.risk_sets import risk_sets
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation.performance import main_score
from cohortlens.analytics.methods.validation.roc import roc_curve

# The training quantiles that are frozen: they hold the median, tertiles and quartiles.
TWELFTHS = np.arange(1, 12) / 12


@dataclass(frozen=True)
class Hazard:
    """Turns scores into survival: Breslow's cumulative hazard, times exp(slope × (score − centre))."""

    time: Floats
    cumulative_hazard: Floats
    slope: float
    centre: float
    last_follow_up: float

    def __call__(self, scores: Floats, times: Floats) -> Floats:
        relative = np.exp(np.clip(self.slope * (scores - self.centre), -30, 30))
        return np.outer(relative, cox.Baseline(self.time, self.cumulative_hazard).at(times))


@dataclass(frozen=True)
class Pipeline:
    """Its methods take patients by `encoder.variables`, as `features.values_of` gives them."""

    encoder: Encoder
    model: Model
    horizon: float | None = None
    # None unless a survival learner was fitted.
    hazard: Hazard | None = None
    # Frozen in training, on the scale of `predict`: Youden's threshold, and the TWELFTHS.
    threshold: float = np.nan
    quantiles: Floats = field(default_factory=lambda: np.empty(0))
    # The headline measure on the training patients, each scored by a fit without them. It picks the model.
    merit: float = np.nan

    @property
    def used(self) -> Ints:
        """The variables that can change a prediction."""
        columns = self.model.coefficients != 0 if isinstance(self.model, LinearModel) else slice(None)
        return np.unique(self.encoder.owners[columns])

    def without_path(self) -> Pipeline:
        """Only a final model's penalty path is drawn, and on wide data the others would fill the cache."""
        if isinstance(self.model, LinearModel):
            return replace(self, model=replace(self.model, path=None))
        return self

    def score(self, values: Floats) -> Floats:
        """On the scale that `model.scale` names."""
        return self.model.score(self.encoder(values))

    def predict(self, values: Floats) -> Floats:
        """The probability of the positive class, the number, or the risk of the event by the horizon."""
        return self.from_scores(self.score(values))

    def from_scores(self, scores: Floats) -> Floats:
        if self.hazard:
            return -np.expm1(-self.hazard(scores, np.array([self.horizon]))[:, 0])
        return expit(scores) if self.model.scale == "log-odds" else scores

    def survival(self, values: Floats, times: Floats) -> Floats | None:
        """Patients by times, NaN past the training follow-up. None unless a survival learner was fitted."""
        return self.survival_from_scores(self.score(values), times)

    def survival_from_scores(self, scores: Floats, times: Floats) -> Floats | None:
        if self.hazard is None:
            return None
        return np.where(times > self.hazard.last_follow_up, np.nan, np.exp(-self.hazard(scores, times)))

    def risk_group(self, predicted: Floats, groups: int) -> Ints:
        """From 0 for the lowest, at the training patients' median, tertiles or quartiles."""
        return np.searchsorted(self.quantiles[12 // groups - 1 :: 12 // groups], predicted)


def fit_pipeline(
    learner: Learner,
    encoder: Encoder,
    x: Floats,
    target: Target,
    outcome: OutcomeDefinition,
    settings: Settings,
) -> Pipeline:
    """`x` is the training rows as `encoder` gives them. With a horizon, classifiers are weighted."""
    own = target if outcome.task not in learner.tasks else outcome.judged(target)
    model, inner = _fit_model(learner, x, own, settings)
    hazard = _hazard(model, x, inner, own) if own.task == "survival" else None
    pipeline = Pipeline(encoder, replace(model, out_of_sample=None), outcome.horizon, hazard)
    predicted, binary = pipeline.from_scores(inner), outcome.binary(target)
    both_classes = outcome.task != "number" and 0 < binary.mean < 1
    return replace(
        pipeline,
        threshold=roc_curve(predicted, binary).youden_threshold if both_classes else np.nan,
        quantiles=np.quantile(predicted, TWELFTHS),
        merit=main_score(predicted, outcome.judged(target)).value,
    )


def _fit_model(learner: Learner, x: Floats, target: Target, settings: Settings) -> tuple[Model, Floats]:
    """The model, and each training row's score from a fit that did not see its outcome."""
    counted = target.weight > 0
    rows, known = (x, target) if counted.all() else (x[counted], target[counted])
    if not np.ptp(rows, axis=0).any() or not (np.ptp(known.y) and known.event.any()):
        level = {"class": logit(np.clip(known.mean, 1e-6, 1 - 1e-6)), "number": known.mean, "survival": 0}
        constant = LinearModel(
            np.zeros(x.shape[1]), float(level[known.task]), scale=MARGIN_SCALES[known.task]
        )
        return constant, constant.score(x)
    model = learner.fit(rows, known, settings)
    inner = np.empty(len(x))
    given = model.out_of_sample
    inner[counted] = out_of_fold(learner.fit, rows, known, settings) if given is None else given
    if not counted.all():
        inner[~counted] = model.score(x[~counted])
    return model, inner


def _hazard(model: Model, x: Floats, inner: Floats, target: Target) -> Hazard:
    sets, slope = risk_sets(target.y, target.event), 1.0
    scores = model.score(x) if model.scale == "log hazard" else inner
    if model.scale != "log hazard":
        # The slope stays positive, so that a model that ranks patients backwards is never turned round.
        spread = float(scores.std()) or 1.0
        slope = float(np.clip(cox.fit(sets, scores).coefficients[0], LEAST_SLOPE / spread, 5 / spread))
    centre = float(scores.mean())
    baseline = cox.baseline_hazard(sets, np.clip(slope * (scores - centre), -30, 30))
    return Hazard(baseline.time, baseline.cumulative_hazard, slope, centre, float(target.y.max()))
