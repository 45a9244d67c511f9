"""Log-rank tests that groups share one hazard: stratified, weighted, and for trend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.p_values import chi_square_p

# "peto" is R's survdiff(rho = 1), or Fleming–Harrington (1, 0); "late" is Fleming–Harrington (0, 1).
Weighting = Literal["log-rank", "gehan", "tarone-ware", "peto", "late"]


class ChiSquare(NamedTuple):
    """The statistic and p are NaN where nothing can be compared."""

    statistic: float
    df: int
    p: float


@dataclass(frozen=True)
class RankTest:
    """Weighted events by group, and the covariance of observed minus expected."""

    observed: Floats
    expected: Floats
    covariance: Floats

    @property
    def overall(self) -> ChiSquare:
        return quadratic_test(self.observed - self.expected, self.covariance)

    @property
    def trend(self) -> ChiSquare:
        """Against a hazard that rises or falls along the groups' order."""
        scores = np.arange(len(self.observed))[None, :]
        return quadratic_test(scores @ (self.observed - self.expected), scores @ self.covariance @ scores.T)


def quadratic_test(score: Floats, covariance: Floats) -> ChiSquare:
    """score′ covariance⁻¹ score, with as many degrees of freedom as the covariance has rank."""
    if not len(score) or not np.isfinite(covariance).all():
        return ChiSquare(np.nan, 0, np.nan)
    spread = np.sqrt(np.where(np.diag(covariance) > 0, np.diag(covariance), np.inf))
    variances, axes = np.linalg.eigh(covariance / np.outer(spread, spread))
    informative = variances > 1e-9
    df = int(informative.sum())
    statistic = float((((score / spread) @ axes)[informative] ** 2 / variances[informative]).sum())
    return ChiSquare(statistic if df else np.nan, df, float(chi_square_p(statistic, df)))


def log_rank(
    time: Floats,
    event: Bools,
    codes: Ints,
    *,
    strata: Ints | None = None,
    entry: Floats | None = None,
    weighting: Weighting = "log-rank",
) -> RankTest:
    """Mantel's (1966) test that the groups coded 0, 1, … share one hazard, as `survdiff`. Arrays are (n,)."""
    size = int(codes.max()) + 1
    observed, expected, covariance = np.zeros(size), np.zeros(size), np.zeros((size, size))
    for rows in stratum_rows(strata):
        late = None if entry is None else entry[rows]
        at_risk, events = _counts(time[rows], event[rows], codes[rows], late, size)
        total, deaths = at_risk.sum(axis=0), events.sum(axis=0)
        weight, share = _weights(weighting, total, deaths), at_risk / total
        observed += events @ weight
        expected += share @ (weight * deaths)
        spread = share * (weight**2 * deaths * (total - deaths) / np.maximum(total - 1, 1))
        between = spread @ share.T
        np.fill_diagonal(between, 0)
        covariance += np.diag(between.sum(axis=1)) - between
    return RankTest(observed, expected, covariance)


def stratum_rows(strata: Ints | None) -> Sequence[Ints | slice]:
    """An index for each stratum's patients."""
    if strata is None:
        return [slice(None)]
    order = np.argsort(strata, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(strata[order])) + 1)


def _counts(
    time: Floats, event: Bools, codes: Ints, entry: Floats | None, size: int
) -> tuple[Floats, Floats]:
    """Patients at risk and events, as groups by event times."""
    times = np.unique(time[event])
    at_risk, events = np.empty((size, len(times))), np.empty((size, len(times)))
    for code in range(size):
        member = codes == code
        entered = member.sum() if entry is None else np.searchsorted(np.sort(entry[member]), times)
        at_risk[code] = entered - np.searchsorted(np.sort(time[member]), times)
        events[code] = np.bincount(
            np.searchsorted(times, np.sort(time[member & event])), minlength=len(times)
        )
    return at_risk, events


def _weights(weighting: Weighting, at_risk: Floats, events: Floats) -> Floats:
    if weighting in ("peto", "late"):
        survival_before = np.append(1, np.cumprod(1 - events / at_risk))[:-1]
        return survival_before if weighting == "peto" else 1 - survival_before
    return at_risk ** {"log-rank": 0, "tarone-ware": 0.5, "gehan": 1}[weighting]
