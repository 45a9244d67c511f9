"""The Cox partial likelihood, under single fits, screens, subgroups, penalised paths and boosting.

    sets = risk_sets(time, event, strata=…, entry=…, weights=…, ties=…)
    fit(sets, x), screen(sets, x, adjusters), baseline_hazard(sets, eta), stratum_hazards(sets, eta)
    derivatives(sets, eta, gradient, hessian), log_likelihood(sets, eta)     also from other kernels

`x` is patients by columns and `eta` is a linear predictor, both in the patients' own order.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.compiled import in_threads, kernel, summing_kernel
from cohortlens.analytics.methods.p_values import Z_95, normal_p
from cohortlens.analytics.methods.survival.log_rank import ChiSquare, quadratic_test
from cohortlens.analytics.methods.survival.risk_sets import RiskSets, among, sums_at_events, sums_at_rows

_MAX_STEPS = 60
# Newton's method stops once its step, squared, is this small in units of the standard error.
_FIT_TOLERANCE = 1e-11
_SCREEN_TOLERANCE = 1e-6
_MOST_VARIANCE = 1e6  # A log hazard ratio with a standard error past 1,000 says nothing.
_CELLS_PER_CHUNK = 250_000
# A finite estimate's last step gains next to no likelihood and moves no hazard by 5%.
_FLAT, _STILL = 1e-4, 0.05


@dataclass(frozen=True)
class Estimates:
    """Log hazard ratios with Wald inference. NaN marks a constant, collinear or infinite one."""

    beta: Floats
    se: Floats

    @property
    def hr(self) -> Floats:
        return self._ratio(0)

    @property
    def low(self) -> Floats:
        return self._ratio(-Z_95)

    @property
    def high(self) -> Floats:
        return self._ratio(Z_95)

    @property
    def p(self) -> Floats:
        return normal_p(self.beta / self.se)

    def _ratio(self, z: float) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(self.beta + z * self.se)


@dataclass(frozen=True)
class Fit(Estimates):
    # Always finite, for predicting: zero for a redundant column, and large where the estimate is infinite.
    coefficients: Floats
    # Zero in the rows and columns of redundant columns.
    covariance: Floats
    log_likelihood: float

    @property
    def df(self) -> int:
        return int((np.diag(self.covariance) > 0).sum())

    def contrasts(self, weights: Floats) -> Estimates:
        """A weighted sum of coefficients for each row of `weights`; NaN if it uses one that is missing."""
        unknown = (weights != 0) @ np.isnan(self.beta) | ~weights.any(axis=1)
        variance = np.where(unknown, np.nan, (weights @ self.covariance * weights).sum(axis=1))
        return Estimates(np.where(unknown, np.nan, weights @ self.coefficients), np.sqrt(variance))

    def wald_test(self, columns: Ints) -> ChiSquare:
        """That all the estimable coefficients of these columns are zero."""
        known = columns[np.isfinite(self.beta[columns])]
        return quadratic_test(self.beta[known], self.covariance[np.ix_(known, known)])


@dataclass(frozen=True)
class ColumnFits(Estimates):
    """One model for each column, on the `n` patients who have a value of it."""

    n: Floats
    events: Floats
    # The signed score statistic, which exists even where the estimate is infinite.
    score_z: Floats


class Baseline(NamedTuple):
    """The cumulative hazard at each event time of a patient whose linear predictor is zero."""

    time: Floats
    cumulative_hazard: Floats

    def at(self, times: ArrayLike) -> Floats:
        """Survival is `exp(-at(t) * exp(eta))`. The hazard stays level after the last event."""
        return np.append(0.0, self.cumulative_hazard)[np.searchsorted(self.time, np.asarray(times), "right")]


def fit(sets: RiskSets, x: Floats | Bools) -> Fit:
    """Log hazard ratios (Cox, 1972) of `x`, (n, p) or (n,), which is complete for the patients of `sets`."""
    columns = by_row(sets, x)
    beta, covariance, estimable, _ = newton(sets, columns, np.zeros(len(columns)), _FIT_TOLERANCE)
    # A term that varies only within a level without events has a finite estimate, but no information.
    estimable &= np.diag(covariance) * columns.max(axis=1, initial=0) ** 2 < _MOST_VARIANCE
    return Fit(
        beta=np.where(estimable, beta, np.nan),
        se=np.sqrt(np.where(estimable, np.diag(covariance), np.nan)),
        coefficients=beta,
        covariance=covariance,
        log_likelihood=_log_likelihood_of_rows(sets, beta @ columns),
    )


def screen(
    sets: RiskSets,
    x: Floats,
    adjusters: Floats | None = None,
    progress: Callable[[float], None] | None = None,
) -> ColumnFits:
    """A Cox (1972) model for each column of `x`, (n, p) with NaN, beside the complete `adjusters`, (n, k).

    Column-major `x`, as `Cohort.matrix` gives it, is not copied.
    """
    others = by_row(sets, np.empty((len(x), 0)) if adjusters is None else adjusters)
    beta, _, estimable, _ = newton(sets, others, np.zeros(len(others)), _FIT_TOLERANCE)
    start = np.append(beta if estimable.all() else np.zeros_like(beta), 0.0)
    by_patient = np.zeros((len(others), len(x)))
    by_patient[:, sets.patient] = others
    found = np.empty((x.shape[1], 5))
    width = max(1, _CELLS_PER_CHUNK // max(1, len(x) * len(start)))

    def chunk(first: int) -> None:
        candidates = np.require(x[:, first : first + width].T, float, ["C", "W"])
        _screen(sets, candidates, by_patient, start, found[first : first + width])
        if progress:
            progress(first / x.shape[1])

    in_threads(chunk, range(0, x.shape[1], width))
    return ColumnFits(*found.T)


def baseline_hazard(sets: RiskSets, eta: Floats) -> Baseline:
    """Breslow's (1974) cumulative hazard of a model without strata, given its linear predictor, (n,)."""
    return stratum_hazards(sets, eta)[0]


def stratum_hazards(sets: RiskSets, eta: Floats) -> list[Baseline]:
    """Breslow's (1974) hazard in each stratum from `eta`, (n,), with the fit's rule for ties, as
    `survfit`."""
    jumps = sets.event_weight / sums_at_events(sets, sets.weight, np.exp(eta[sets.patient], dtype=float))
    baselines = []
    for first, end in itertools.pairwise(np.searchsorted(sets.event_row, sets.bounds)):
        time, total = sets.time[sets.event_row[first:end]][::-1], np.cumsum(jumps[first:end][::-1])
        ends_tie = np.diff(time, append=np.inf) > 0
        baselines.append(Baseline(time[ends_tie], total[ends_tie]))
    return baselines


def by_row(sets: RiskSets, x: Floats | Bools) -> Floats:
    """Patients by columns, as the centred columns by rows that the kernels take."""
    columns = np.take(np.atleast_2d(np.asarray(x, float).T), sets.patient, axis=1)
    _centre(columns)
    return columns


@kernel
def log_likelihood(sets: RiskSets, eta: Floats) -> float:
    """The partial log-likelihood of the linear predictor `eta`, (n,), with the ties of `sets` (Efron,
    1977)."""
    return _log_likelihood_of_rows(sets, _gather(sets, eta))


@kernel
def derivatives(sets: RiskSets, eta: Floats, gradient: Floats, hessian: Floats) -> None:
    """Fill in each patient's gradient and diagonal Hessian of MINUS the log-likelihood in `eta`.

    The gradient is minus the weighted martingale residual. Patients outside `sets` get zero for both.
    """
    risk, inverse = risks(sets, _gather(sets, eta))
    jump, jump_squared = np.empty(len(inverse)), np.empty(len(inverse))
    upper_squared, rest = np.empty(len(inverse)), np.empty(len(inverse))
    for index in range(len(inverse)):
        jump[index] = sets.event_weight[index] * inverse[index]
        jump_squared[index] = jump[index] * inverse[index]
        upper_squared[index] = sets.upper_share[index] ** 2
        rest[index] = 1 - upper_squared[index]
    hazard = sums_at_rows(sets, jump, sets.upper_share, sets.lower_share)
    curvature = sums_at_rows(sets, jump_squared, upper_squared, rest)
    for patient in range(len(eta)):
        gradient[patient] = hessian[patient] = 0.0
    for row, patient in enumerate(sets.patient):
        gradient[patient] += risk[row] * hazard[row] - sets.weight[row] * sets.event[row]
        hessian[patient] += risk[row] * (hazard[row] - abs(risk[row]) * curvature[row])


@kernel
def risks(sets: RiskSets, eta: Floats) -> tuple[Floats, Floats]:
    """From each row's linear predictor: its weighted risk, and one over each event's total risk."""
    risk, largest = np.empty(len(eta)), _extremes(eta)[1]
    for row in range(len(eta)):
        risk[row] = np.exp(eta[row] - largest) if eta[row] != largest else 1.0
    inverse = sums_at_events(sets, sets.weight, risk)
    for row in range(len(eta)):
        risk[row] *= sets.weight[row]
    for index in range(len(inverse)):
        inverse[index] = 1 / inverse[index]
    return risk, inverse


@summing_kernel
def score_and_information(
    sets: RiskSets, columns: Floats, risk: Floats, inverse: Floats, event_weight: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Also each column's mean in each risk set, and its second moment, which sets the scale of rounding."""
    size, events, rows = len(columns), len(inverse), len(risk)
    jump = np.empty(events)
    for index in range(events):
        jump[index] = event_weight[index] * inverse[index]
    expected = sums_at_rows(sets, jump, sets.upper_share, sets.lower_share)
    for row in range(rows):
        expected[row] *= risk[row]
    score, information = np.empty(size), np.empty((size, size))
    means, moments = np.empty((size, events)), np.empty(size)
    for j in range(size):
        sums, total = sums_at_events(sets, risk, columns[j]), 0.0
        for index in range(events):
            means[j, index] = sums[index] * inverse[index]
        for index in range(events):
            row = sets.event_row[index]
            total += sets.weight[row] * columns[j, row] - sets.event_weight[index] * means[j, index]
        score[j] = total
        for k in range(j + 1):
            moments[j] = _dot(expected, columns[j], columns[k])
            information[j, k] = information[k, j] = moments[j] - _dot(event_weight, means[j], means[k])
    return score, information, means, moments


@kernel
def newton(
    sets: RiskSets, columns: Floats, start: Floats, tolerance: float
) -> tuple[Floats, Floats, Bools, float]:
    """Coefficients, covariance, which are estimable, and the last column's score statistic at `start`."""
    size = len(columns)
    beta, active = start.copy(), np.ones(size, np.bool_)
    step: Floats = np.zeros(size)
    full_step: Floats = np.zeros(size)
    covariance: Floats = np.zeros((size, size))
    slope, unclimbed, score_z = 0.0, np.inf, np.nan
    for attempt in range(_MAX_STEPS if size else 0):
        risk, inverse = risks(sets, _combine(beta, columns))
        score, information, _, moments = score_and_information(
            sets, columns, risk, inverse, sets.event_weight
        )
        # The likelihood is concave, so a slope that has turned steeply downhill shows an overshoot.
        if attempt and not _dot(score, step, np.ones(size)) > -0.5 * slope:
            slope /= 2
            for j in range(size):
                step[j] /= 2
                beta[j] -= step[j]
            continue
        if _invert(information, moments, active, attempt == 0):
            break
        covariance, full_step = information, _combine(score, information)
        step, slope = full_step.copy(), _dot(score, full_step, np.ones(size))
        unclimbed = slope
        if attempt == 0:
            score_z = step[-1] / np.sqrt(covariance[-1, -1])
        for j in range(size):
            beta[j] += step[j]
        if slope < tolerance:
            break
    # A coefficient that still moves when the likelihood has stopped rising is on its way to infinity.
    # If it never stopped, as when a number ranks the events perfectly, no coefficient has settled.
    for j in range(size):
        least, most = _extremes(columns[j])
        active[j] = active[j] and unclimbed < _FLAT and abs(full_step[j]) * (most - least) < _STILL
    return beta, covariance, active, score_z


@kernel
def _invert(matrix: Floats, moments: Floats, active: Bools, may_drop: bool) -> bool:
    """Invert in place over the active columns, dropping redundant ones. True if rounding has won."""
    size = len(matrix)
    for j in range(size):
        if active[j] and not matrix[j, j] > (1e-10 if may_drop else 1e-13) * abs(moments[j]):
            if not may_drop:
                return True
            active[j] = False
        pivot = 1 / matrix[j, j] if active[j] else 0.0
        for i in range(size):
            if i != j:
                factor = matrix[i, j] * pivot
                for k in range(size):
                    matrix[i, k] -= factor * matrix[j, k]
                matrix[i, j] = -factor
        for k in range(size):
            matrix[j, k] *= pivot
        matrix[j, j] = pivot
    return False


@kernel
def _screen(sets: RiskSets, candidates: Floats, adjusters: Floats, start: Floats, found: Floats) -> None:
    known = np.empty(candidates.shape[1], np.bool_)
    for index, values in enumerate(candidates):
        missing = 0
        for patient in range(len(values)):
            known[patient] = np.isfinite(values[patient])
            missing += not known[patient]
        own = among(sets, known) if missing else sets
        columns, n = np.empty((len(start), len(own.patient))), 0
        for j in range(len(start)):
            source = adjusters[j] if j < len(adjusters) else values
            for row, patient in enumerate(own.patient):
                columns[j, row] = source[np.uint64(patient)]
        for weight in own.weight:
            n += weight > 0
        _centre(columns)
        beta, covariance, estimable, score_z = newton(own, columns, start, _SCREEN_TOLERANCE)
        found[index, 0] = beta[-1] if estimable[-1] else np.nan
        found[index, 1] = np.sqrt(covariance[-1, -1]) if estimable[-1] else np.nan
        found[index, 2], found[index, 3], found[index, 4] = n, len(own.event_row), score_z


@kernel
def _log_likelihood_of_rows(sets: RiskSets, eta: Floats) -> float:
    inverse, largest, total = risks(sets, eta)[1], _extremes(eta)[1], 0.0
    # Logarithms are slow, so a run of events of one weight shares one.
    weight, product = 0.0, 1.0
    for index, row in enumerate(sets.event_row):
        total += sets.weight[row] * (eta[row] - largest)
        if sets.event_weight[index] == weight and 1e-250 < product * inverse[index] < 1e250:
            product *= inverse[index]
        else:
            total += weight * np.log(product)
            weight, product = sets.event_weight[index], inverse[index]
    return total + weight * np.log(product)


@kernel
def _gather(sets: RiskSets, values: Floats) -> Floats:
    gathered = np.empty(len(sets.patient))
    for row, patient in enumerate(sets.patient):
        gathered[row] = values[patient]
    return gathered


@kernel
def _extremes(values: Floats) -> tuple[float, float]:
    least, most = np.inf, -np.inf
    for value in values:
        least, most = value if value < least else least, value if value > most else most
    return least, most


@summing_kernel
def _centre(columns: Floats) -> None:
    for j in range(len(columns)):
        total = 0.0
        for row in range(columns.shape[1]):
            total += columns[j, row]
        for row in range(columns.shape[1]):
            columns[j, row] -= total / columns.shape[1]


@summing_kernel
def _combine(beta: Floats, columns: Floats) -> Floats:
    combined = np.zeros(columns.shape[1])
    for j in range(len(beta)):
        for row in range(len(combined)):
            combined[row] += beta[j] * columns[j, row]
    return combined


@summing_kernel
def _dot(first: Floats, second: Floats, third: Floats) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index] * third[index]
    return total
