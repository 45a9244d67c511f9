"""ROC and precision–recall curves, and the area under the ROC curve with DeLong's variance.

Rows count by the target's weights, so censoring weights give the time-dependent versions (Uno 2007).
"""

from typing import NamedTuple

import numpy as np

from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.p_values import Z_95, normal_p
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation.folds import widening


class Score(NamedTuple):
    """A measure of performance, and each patient's pull on it, whose norm is its standard error."""

    value: float
    influence: Floats

    @property
    def se(self) -> float:
        return float(np.sqrt(self.influence @ self.influence))

    def limits(self, least: float = 0.0, most: float = 1.0) -> tuple[float, float]:
        low, high = np.clip([self.value - Z_95 * self.se, self.value + Z_95 * self.se], least, most)
        return float(low), float(high)

    def widened(self, cross_validated: bool = True) -> Score:
        return Score(self.value, widening(cross_validated) * self.influence)

    def minus(self, other: Score) -> Score:
        """The paired difference from another score on the same patients."""
        return Score(self.value - other.value, self.influence - other.influence)

    def p(self, null: float = 0.0) -> float:
        if self.se < 1e-12:
            return 1.0 if abs(self.value - null) < 1e-12 else np.nan
        return float(normal_p((self.value - null) / self.se))


class Roc(NamedTuple):
    """One point for each rule "positive at or above the threshold", from calling nobody to everybody."""

    thresholds: Floats
    sensitivity: Floats
    specificity: Floats
    precision: Floats

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.sensitivity) @ self.precision[1:])

    @property
    def youden_threshold(self) -> float:
        """Midway between the two scores where sensitivity plus specificity peaks."""
        best = 1 + int((self.sensitivity + self.specificity)[1:].argmax())
        return float(self.thresholds[best : best + 2].mean())


def auc(scores: Floats, target: Target, folds: Ints | None = None) -> Score:
    """The AUC of `scores`, (n,) (DeLong and others, 1988). Higher means positive, so it can be under 0.5.

    With `folds`, patients are compared only within a fold, since each fold was scored by another model.
    """
    cases, controls = target.weight * target.event, target.weight * ~target.event
    agreeing, compared = np.zeros((2, len(scores)))
    for rows in [slice(None)] if folds is None else (folds == fold for fold in np.unique(folds)):
        rank = np.unique(scores[rows], return_inverse=True)[1]
        case_mass, control_mass = (np.bincount(rank, mass[rows]) for mass in (cases, controls))
        controls_below = (np.cumsum(control_mass) - control_mass / 2)[rank]
        cases_above = (case_mass.sum() - np.cumsum(case_mass) + case_mass / 2)[rank]
        agreeing[rows] = cases[rows] * controls_below + controls[rows] * cases_above
        compared[rows] = cases[rows] * control_mass.sum() + controls[rows] * case_mass.sum()
    if not compared.any():
        return Score(np.nan, np.full(len(scores), np.nan))
    area = float(np.clip(agreeing.sum() / compared.sum(), 0, 1))
    size = np.where(target.event, np.count_nonzero(cases), np.count_nonzero(controls))
    unbiased = np.sqrt(size / np.maximum(size - 1, 1))
    return Score(area, 2 * (agreeing - area * compared) / compared.sum() * unbiased)


def matched(target: Target, strata: Ints) -> Target:
    """Reweighted so that both classes have the same mix of `strata`, (n,), and keep their total weight."""
    cases, controls = (np.bincount(strata, target.weight * side) for side in (target.event, ~target.event))
    mix = cases * controls / np.maximum(cases + controls, 1e-300)
    shares = (
        target.weight * mix[strata] / np.where(target.event, cases[strata], controls[strata]).clip(1e-300)
    )
    return Target.classes(
        target.event, shares / mix.sum() * np.where(target.event, cases.sum(), controls.sum())
    )


def roc_curve(scores: Floats, target: Target) -> Roc:
    """Sensitivity, specificity and precision at each distinct value of `scores`, (n,). Needs both classes."""
    counted = target.weight > 0
    scores, target = scores[counted], target[counted]
    levels, rank = np.unique(-scores, return_inverse=True)
    true, false = (
        np.append(0, np.cumsum(np.bincount(rank, target.weight * side, len(levels))))
        for side in (target.event, ~target.event)
    )
    precision = true[1:] / (true + false)[1:]
    return Roc(
        np.append(np.inf, -levels), true / true[-1], 1 - false / false[-1], np.append(precision[0], precision)
    )
