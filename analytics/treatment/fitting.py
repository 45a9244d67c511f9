"""The one cached fit of a comparison, which the Treatment effect and Patient pages share."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.analysis import Context
from cohortlens.analytics.methods.arrays import Bools, Floats, ascending
from cohortlens.analytics.methods.effects.cross_fitting import CrossFit, cross_fit
from cohortlens.analytics.methods.effects.propensity import (
    Propensity,
    fit_propensity,
    standardised_differences,
)
from cohortlens.analytics.methods.effects.split_model import fit_split_model
from cohortlens.analytics.methods.effects.study import Study
from cohortlens.analytics.methods.effects.targeting import mean_interval
from cohortlens.analytics.methods.kaplan_meier import Interval
from cohortlens.analytics.modelling.encoding import Encoder
from cohortlens.analytics.treatment.comparison import Comparison, pose
from cohortlens.analytics.treatment.options import ComparisonOptions
from cohortlens.analytics.treatment.scales import Scale, mortality_scale
from cohortlens.data.errors import NotEstimable
from cohortlens.data.variables import CLINICAL_BLOCKS

SIGNIFICANT = 0.05
MOST_WITHOUT_COUNTERPARTS = 0.3
FEWEST_IN_SUBGROUP_ARM = 10


@dataclass(frozen=True)
class Effects:
    comparison: Comparison
    encoder: Encoder
    x: Floats
    propensity: Propensity
    fit: CrossFit
    # Of the predicted effects. Observed ones are on the comparison's scale, which differs only for mortality.
    scale: Scale

    @cached_property
    def predicted(self) -> Floats:
        return self.fit.effects

    @cached_property
    def comparable(self) -> Bools:
        return ~self.propensity.without_counterparts

    @cached_property
    def average(self) -> Interval:
        return mean_interval(self.fit.scores[self.comparable])

    @property
    def patients_differ(self) -> bool:
        return self.fit.heterogeneity_p < SIGNIFICANT

    def by_arm(self, members: Bools) -> tuple[int, int]:
        treated = int((members & self.comparison.treated).sum())
        return int(members.sum()) - treated, treated

    def observed(self, members: Bools) -> Interval:
        """The effect that these patients' outcomes show; NaN if an arm has very few of them."""
        members = members & self.comparable
        enough = min(self.by_arm(members)) >= FEWEST_IN_SUBGROUP_ARM
        return mean_interval(self.fit.scores[members & enough])

    def has_counterparts(self, values: Floats, row: int | None = None) -> bool:
        if row is not None:
            return bool(self.comparable[row])
        low, high = self.propensity.limits
        return bool(low < self.propensity(self.encoder(values[None]))[0] < high)

    def under_each_arm(self, values: Floats, row: int | None = None) -> Floats:
        """For one patient: by the model that did not see this row, or for a new patient by all models."""
        x = self.encoder(values[None])
        if row is None:
            return np.mean(
                [model.under_each_arm(x, self.propensity(x))[:, 0] for model in self.fit.models], axis=0
            )
        chance = self.propensity.bounded(self.propensity.held_out[[row]])
        return self.fit.models[self.fit.folds[row]].under_each_arm(x, chance)[:, 0]


def estimate_effects(context: Context, options: ComparisonOptions) -> Effects:
    comparison = pose(context, options)
    encoder = Encoder.fit(comparison.variables, comparison.values)
    x, scale, is_mortality = encoder(comparison.values), comparison.scale, options.scale == "mortality"

    def compute() -> tuple[Propensity, CrossFit]:
        context.progress(0.02, "Comparing the arms at baseline")
        propensity = fit_propensity(x, comparison.treated, context.seed, options.design == "randomized")
        _require_overlap(comparison, encoder, x, propensity)
        chance = propensity.bounded(propensity.held_out)
        study = Study(
            x, comparison.treated, comparison.target, chance, scale.measure, scale.horizon, _favour(encoder)
        )
        fit = partial(fit_split_model, mortality=is_mortality) if options.method == "split" else None
        return propensity, cross_fit(
            study,
            ~propensity.without_counterparts,
            context.seed,
            fit,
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


def _favour(encoder: Encoder) -> Floats:
    """Molecular columns together get half the prior at most, so that many genes hide no clinical one."""
    is_clinical = np.array([v.block in CLINICAL_BLOCKS for v in encoder.variables])[encoder.owners]
    each = min(1, max(is_clinical.sum(), 1) / max((~is_clinical).sum(), 1))
    favour = np.where(is_clinical, 1.0, each)
    return favour / favour.sum()


def _require_overlap(comparison: Comparison, encoder: Encoder, x: Floats, propensity: Propensity) -> None:
    treated, lacking = comparison.treated, propensity.without_counterparts
    share = max(lacking.mean(), min(lacking[treated].mean(), lacking[~treated].mean()))
    if share <= MOST_WITHOUT_COUNTERPARTS:
        return
    gaps = np.abs(standardised_differences(x, treated, np.full(len(x), 0.5))[0])
    widest = [column for column in ascending(-gaps)[:3] if gaps[column] >= gaps.max() / 2]
    culprits = dict.fromkeys(encoder.variables[encoder.owners[column]].label for column in widest)
    raise NotEstimable(
        f"The arms do not overlap: {wording.percent(lacking.mean())} of patients have almost nobody like "
        f"them in the other arm, chiefly because of {wording.listing(culprits)}. Filter to patients who "
        "could have had either treatment. If a variable only records the treatment, leave it out (--exclude)."
    )
