"""The scales on which an effect is measured, and their words."""

from dataclasses import dataclass

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.features.treatment_effect.options import ComparisonOptions
from cohortlens.analytics.inputs.sample import Sample, SurvivalSample
from cohortlens.analytics.methods.effects.two_arms import EffectMeasure
from cohortlens.analytics.methods.survival.kaplan_meier import Interval
from cohortlens.data.errors import InputError


@dataclass(frozen=True)
class EffectScale:
    """Tables hold probabilities as fractions; figures and sentences show them in percentage points."""

    measure: EffectMeasure
    horizon: float
    # What is compared: "restricted mean overall survival to 18 months".
    quantity: str
    # The same for a crowded headline: "restricted mean OS".
    in_short: str
    # For an axis: "Restricted mean OS gained by 18 months (months)".
    title: str
    unit: str
    factor: float = 1.0

    @property
    def decimals(self) -> int:
        return 1 if self.measure != "rmst" else int(np.clip(2 - np.floor(np.log10(self.horizon)), 0, 4))

    @property
    def noun(self) -> str:
        """A yes-or-no outcome may be good or bad, so its difference is not called a benefit."""
        return "effect" if self.measure == "risk" else "benefit"

    def shown(self, interval: Interval) -> Interval:
        return Interval(*(self.factor * end for end in interval))

    def amount(self, value: float, signed: bool = True) -> str:
        """`+1.4 months`."""
        digits = wording.number(self.factor * value, self.decimals)
        sign = "+" if signed and value > 0 and digits.strip("0.") else ""
        return f"{sign}{digits} {self.unit}".strip()

    def estimate(self, interval: Interval) -> str:
        """`+1.4 months (95% CI 0.6–2.2)`."""
        _, low, high = self.shown(interval)
        return f"{self.amount(interval.value)} (95% CI {wording.interval(low, high, self.decimals)})"


def scale_of(sample: Sample, outcome: str, options: ComparisonOptions, horizon: float) -> EffectScale:
    """The scale of observed effects. With predicted mortality, which nobody observes, it is the default."""
    if not isinstance(sample, SurvivalSample):
        if options.scale != "rmst":
            raise InputError("A yes-or-no outcome is compared by its risk difference. Clear the scale.")
        title = f"Risk difference in {outcome} (percentage points)"
        return EffectScale("risk", np.nan, f"the chance of {outcome}", outcome, title, "points", 100)
    if options.scale == "mortality" and options.method != "split":
        raise InputError(
            "Predicted mortality is the split model's scale. Choose that method (--method split)."
        )
    when, name, unit = sample.duration(horizon), sample.endpoint.name, sample.endpoint.unit
    when += " past the landmark" if sample.landmark else ""
    if options.scale == "survival":
        title = f"Probability of {name} gained at {when} (percentage points)"
        return EffectScale(
            "survival", horizon, f"{outcome} at {when}", f"{name} at {when}", title, "points", 100
        )
    title = f"Restricted mean {name} gained by {when}" + (f" ({unit})" if unit else "")
    return EffectScale(
        "rmst", horizon, f"restricted mean {outcome} to {when}", f"restricted mean {name}", title, unit
    )


def mortality_scale(observed: EffectScale) -> EffectScale:
    title = "Predicted mortality averted (expected events)"
    return EffectScale("risk", observed.horizon, "predicted mortality", "mortality", title, "events")
