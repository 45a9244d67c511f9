"""The one cached fit of a comparison, which the Treatment effect and Patient pages share."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.core import patient_keys
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.features.treatment_effect.comparison import Comparison, pose
from cohortlens.analytics.features.treatment_effect.options import ComparisonOptions
from cohortlens.analytics.features.treatment_effect.scales import EffectScale, mortality_scale
from cohortlens.analytics.inputs.encoding import Encoder
from cohortlens.analytics.methods.arrays import Bools, Floats, Ints, ascending
from cohortlens.analytics.methods.effects.cross_fitting import CrossFit, cross_fit
from cohortlens.analytics.methods.effects.propensity import (
    Propensity,
    fit_propensity,
    standardised_differences,
)
from cohortlens.analytics.methods.effects.split_model import split_effects
from cohortlens.analytics.methods.effects.targeting import mean_interval
from cohortlens.analytics.methods.effects.two_arms import TwoArms
from cohortlens.analytics.methods.p_values import ALPHA, Z_95
from cohortlens.analytics.methods.survival.kaplan_meier import Interval
from cohortlens.data.errors import NotEstimable
from cohortlens.data.variables import CLINICAL_BLOCKS

MOST_WITHOUT_COUNTERPARTS = 0.3  # Past this share, the comparison no longer describes the cohort.
FEWEST_IN_SUBGROUP_ARM = 10  # With fewer, a few weighted scores decide a subgroup's effect.
_FEWEST_MISSING = 10


@dataclass(frozen=True)
class Effects:
    comparison: Comparison
    encoder: Encoder
    x: Floats
    propensity: Propensity
    fit: CrossFit
    # Of the predicted effects. Observed ones are on the comparison's scale, which differs only for mortality.
    scale: EffectScale

    @cached_property
    def predicted(self) -> Floats:
        return self.fit.effects

    @cached_property
    def limits(self) -> Floats:
        """The lower and the upper 95% limit of each patient's effect."""
        return self.predicted + np.outer([-Z_95, Z_95], self.fit.standard_errors)

    @cached_property
    def comparable(self) -> Bools:
        return ~self.propensity.without_counterparts

    @cached_property
    def average(self) -> Interval:
        return mean_interval(self.fit.scores[self.comparable])

    @property
    def patients_differ(self) -> bool:
        return self.fit.heterogeneity_p < ALPHA

    def by_arm(self, members: Bools) -> tuple[int, int]:
        treated = int((members & self.comparison.treated).sum())
        return int(members.sum()) - treated, treated

    def observed(self, members: Bools) -> Interval:
        """The effect that these patients' outcomes show; NaN if an arm has very few of them."""
        members = members & self.comparable
        enough = min(self.by_arm(members)) >= FEWEST_IN_SUBGROUP_ARM
        return mean_interval(self.fit.scores[members & enough])

    def of_patient(self, values: Floats, row: int | None = None) -> tuple[Floats, Interval] | None:
        """The outcome expected under each arm, and the effect, of a row or else of a new patient's values.

        None if almost nobody like them had the other arm.
        """
        if row is not None:
            effect = Interval(*map(float, (self.predicted[row], *self.limits[:, row])))
            return (self.fit.expected[:, row], effect) if self.comparable[row] else None
        x, (low, high) = self.encoder(values[None]), self.propensity.limits
        # A value that was not typed says nothing of what the patient's record lacks.
        usual_gaps = _gaps(self.comparison)[0].mean(axis=0, keepdims=True)
        chance = self.propensity(np.hstack([x, usual_gaps]), _strata(self.comparison, values[None])[0])
        if not low < chance[0] < high:
            return None
        known = np.where(_imputed(self.encoder, values[None]), np.nan, x), chance, self.fit.prognosis(x)
        expected = self.fit.model.under_each_arm(*known)[:, 0]
        value, margin = expected[1] - expected[0], Z_95 * np.sqrt(self.fit.model.variance(*known)[0])
        return expected, Interval(*map(float, (value, value - margin, value + margin)))


def estimate_effects(context: Context, options: ComparisonOptions) -> Effects:
    comparison = pose(context, options)
    encoder = Encoder.fit(comparison.variables, comparison.values)
    x, scale, is_mortality = encoder(comparison.values), comparison.scale, options.scale == "mortality"

    def compute() -> tuple[Propensity, CrossFit]:
        context.progress(0.02, "Comparing the arms at baseline")
        gaps, gap_owners = _gaps(comparison)
        recorded, strata = np.hstack([x, gaps]), _strata(comparison, comparison.values)
        is_randomised = options.design == "randomized"
        propensity = fit_propensity(recorded, comparison.treated, context.seed, is_randomised, strata)
        _require_overlap(comparison, recorded, np.append(encoder.owners, gap_owners), propensity)
        chance = propensity.bounded(propensity.held_out)
        known = x, comparison.treated, comparison.target, chance
        study = TwoArms(
            *known, scale.measure, scale.horizon, _favour(encoder), _imputed(encoder, comparison.values)
        )
        learner = partial(split_effects, mortality=is_mortality) if options.method == "split" else None
        return propensity, cross_fit(
            study,
            patient_keys.keys(comparison.sample.cohort),
            ~propensity.without_counterparts,
            context.seed,
            learner,
            lambda done: context.progress(0.05 + 0.9 * done, "Fitting held-out models"),
        )

    # The key holds what the options came to, so that a default and the same value typed share a fit.
    stated = options.model_dump(
        include={"endpoint", "time", "event", "event_value", "landmark", "outcome", "positive"}
    )
    choices = [options.method, options.scale, options.design == "randomized", str(scale.horizon)]
    arms = [comparison.arms.variable.name, *comparison.levels]
    key = ["treatment-effect", stated, choices, arms, [variable.name for variable in comparison.variables]]
    propensity, fit = context.cached(key, compute)
    return Effects(comparison, encoder, x, propensity, fit, mortality_scale(scale) if is_mortality else scale)


def _imputed(encoder: Encoder, values: Floats) -> Bools:
    return np.isnan(values)[:, encoder.owners]


def _gaps(comparison: Comparison) -> tuple[Floats, Ints]:
    """Which patients lack each clinical value that many lack, and the index of each such variable.

    Outside a trial, a test that was not done can say much about who was treated.
    """
    clinical = np.flatnonzero([variable.block in CLINICAL_BLOCKS for variable in comparison.variables])
    missing = np.isnan(comparison.values[:, clinical])
    is_common = missing.sum(axis=0) >= _FEWEST_MISSING
    return 1.0 * missing[:, is_common], clinical[is_common]


def _strata(comparison: Comparison, values: Floats) -> Ints:
    if comparison.study is None:
        return np.zeros(len(values), np.int64)
    return np.nan_to_num(values[:, comparison.variables.index(comparison.study)], nan=-1).astype(np.int64)


def _favour(encoder: Encoder) -> Floats:
    """Molecular columns together get half the prior at most, so that many genes hide no clinical one."""
    is_clinical = np.array([v.block in CLINICAL_BLOCKS for v in encoder.variables])[encoder.owners]
    each = min(1, max(is_clinical.sum(), 1) / max((~is_clinical).sum(), 1))
    favour = np.where(is_clinical, 1.0, each)
    return favour / favour.sum()


def _require_overlap(comparison: Comparison, x: Floats, owners: Ints, propensity: Propensity) -> None:
    treated, lacking = comparison.treated, propensity.without_counterparts
    share = max(lacking.mean(), min(lacking[treated].mean(), lacking[~treated].mean()))
    if share <= MOST_WITHOUT_COUNTERPARTS:
        return
    gaps = np.abs(standardised_differences(x, treated, np.full(len(x), 0.5))[0])
    widest = [column for column in ascending(-gaps)[:3] if gaps[column] >= gaps.max() / 2]
    culprits = dict.fromkeys(comparison.variables[owners[column]].label for column in widest)
    raise NotEstimable(
        f"The arms do not overlap: {wording.percent(lacking.mean())} of patients have almost no comparable "
        f"patients in the other arm, chiefly because of {wording.listing(culprits)}. Filter to patients who "
        "could have had either treatment. If a variable only records the treatment, leave it out "
        "(--exclude)."
    )
