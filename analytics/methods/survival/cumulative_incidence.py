"""Cumulative incidence under competing risks, and Gray's test, with the conventions of R's cmprsk.

`cause` is 0 for censoring and 1, 2, … for the causes. Tied times need no jitter.
"""

from dataclasses import dataclass

import numpy as np

from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.p_values import Z_95
from cohortlens.analytics.methods.survival import kaplan_meier
from cohortlens.analytics.methods.survival.kaplan_meier import Curve
from cohortlens.analytics.methods.survival.log_rank import ChiSquare, quadratic_test, stratum_rows


@dataclass(frozen=True)
class Incidence:
    """The share who have had one cause by each time of `free`, the curve of being free of every cause."""

    free: Curve
    value: Floats
    variance: Floats

    @property
    def band(self) -> tuple[Floats, Floats]:
        """Pointwise 95% limits on the log-log scale."""
        inside = (self.value > 0) & (self.value < 1 - 1e-12)
        value = np.where(inside, self.value, 0.5)
        spread = np.exp(np.minimum(Z_95 * np.sqrt(self.variance) / (value * -np.log(value)), 100))
        low, high = (np.where(inside, value**power, self.value) for power in (spread, 1 / spread))
        return low, high

    def at(self, times: Floats) -> list[Floats]:
        """The incidence and its limits; NaN beyond follow-up."""
        return [self.free.read(values, times, start=0) for values in (self.value, *self.band)]

    def with_error_at(self, times: Floats) -> list[Floats]:
        return [self.free.read(values, times, start=0) for values in (self.value, np.sqrt(self.variance))]


def aalen_johansen(time: Floats, cause: Ints, wanted: int) -> Incidence:
    """The cumulative incidence of cause `wanted`, with Aalen's (1978) variance. Both arrays are (n,)."""
    free = kaplan_meier.fit(time, cause > 0)
    own = _counted(free.time, time[cause == wanted])
    share = _before(free.survival, 1) / free.at_risk
    value = np.cumsum(share * own)
    inverse = _ratio(1, free.survival)
    variance = np.zeros(len(value))
    for events, direct in ((own, 1), (free.events - own, 0)):
        weight = share**2 * events * _for_ties(events, free.at_risk)
        level = direct + value * inverse
        variance += np.cumsum(weight * level**2) + value**2 * np.cumsum(weight * inverse**2)
        variance -= 2 * value * np.cumsum(weight * level * inverse)
    return Incidence(free, value, np.maximum(variance, 0))


def gray_test(time: Floats, cause: Ints, codes: Ints, wanted: int, strata: Ints | None = None) -> ChiSquare:
    """Gray's (1988) test that the groups coded 0, 1, … share one incidence of a cause. Arrays are (n,)."""
    size = int(codes.max()) + 1
    parts = [_gray_score(time[rows], cause[rows], codes[rows], wanted, size) for rows in stratum_rows(strata)]
    score, covariance = (np.sum(own, axis=0) for own in zip(*parts, strict=True))
    return quadratic_test(score[1:], covariance[1:, 1:])


def _gray_score(time: Floats, cause: Ints, codes: Ints, wanted: int, size: int) -> tuple[Floats, Floats]:
    times = np.unique(time[cause > 0])
    at_risk, own, other = (np.empty((size, len(times))) for _ in range(3))
    for code in range(size):
        member_time, member_cause = time[codes == code], cause[codes == code]
        at_risk[code] = len(member_time) - np.searchsorted(np.sort(member_time), times)
        own[code] = _counted(times, member_time[member_cause == wanted])
        other[code] = _counted(times, member_time[(member_cause > 0) & (member_cause != wanted)])
    events = own.sum(axis=0)
    free = np.cumprod(1 - _ratio(own + other, at_risk), axis=1)
    free_before = _before(free, 1)
    # Each group's size were nobody to fail, and the part of that which has not had this cause.
    followed = _ratio(at_risk, free_before)
    exposed = followed * (1 - _before(np.cumsum(_ratio(own, followed), axis=1), 0))
    total = followed.sum(axis=0)
    score = (own - events * _ratio(exposed, exposed.sum(axis=0))).sum(axis=1)
    pooled = np.cumsum(events / total)
    hazard = _ratio(events / total, 1 - _before(pooled, 0))
    covariance = np.zeros((size, size))
    for code in range(size):
        now = followed[code] * ((np.arange(size) == code)[:, None] - followed / total)
        so_far = np.cumsum(now * hazard, axis=1)
        later = so_far[:, -1:] - so_far
        odds = _ratio(1 - pooled, free[code])
        own_pull, other_pull = now + (1 - odds) * later, odds * later
        own_weight = _ratio(events / total, followed[code]) * _for_ties(events, total * free_before[code])
        other_weight = _ratio(other[code], followed[code] ** 2) * _for_ties(other[code], at_risk[code])
        covariance += (own_pull * own_weight) @ own_pull.T + (other_pull * other_weight) @ other_pull.T
    return score, covariance


def _counted(times: Floats, events: Floats) -> Ints:
    return np.bincount(np.searchsorted(times, np.sort(events)), minlength=len(times))


def _before(values: Floats, start: float) -> Floats:
    return np.concatenate([np.full((*values.shape[:-1], 1), start), values], axis=-1)[..., :-1]


def _ratio(top: Floats | float, bottom: Floats) -> Floats:
    """Zero where nobody is left."""
    return top / np.where(bottom > 0, bottom, np.inf)


def _for_ties(events: Floats | Ints, at_risk: Floats | Ints) -> Floats:
    return np.where(events > 1, 1 - _ratio(events - 1.0, at_risk - 1.0), 1.0)
