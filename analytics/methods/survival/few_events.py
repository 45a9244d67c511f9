"""The test of groups over time where one of them expects too few events for a chi-square or Wald test.

Those tests are far too eager when a few patients happen to have early events. Every analysis hands a
significant one to `recheck`, so that the comparison has one p-value wherever it shows.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.p_values import Z_95, chi_square_p
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.risk_sets import RiskSets
from cohortlens.analytics.methods.testing.contingency import MOST_DRAWS
from cohortlens.analytics.methods.testing.group_tests import permutation_p

# Pairs of a p-value and the events that the smallest group must expect for a p below it to be trusted.
# The far tail, on which a search's q rests, takes more.
_NEEDED = ((0.05, 5), (0.005, 25))
NAMES = ("Cox likelihood ratio", "permutation log-rank")
METHODS = (
    "Where a group's share of the events was "
    + ", or ".join(f"under {events} and p < {p}" for p, events in _NEEDED)
    + ", p is the larger of a permutation test's and the likelihood ratio test's. "
    f"A hazard ratio's interval is then test-based, unless it agrees with a p under {_NEEDED[-1][0]}."
)


class Recheck(NamedTuple):
    p: float
    by_permutation: bool

    @property
    def name(self) -> str:
        return NAMES[self.by_permutation]


def is_doubtful(p: float, sizes: Ints, events: float) -> bool:
    """From the usual test's p, each group's patients, and the events of all."""
    return any(
        p < limit and sizes[sizes > 0].min() * events < needed * sizes.sum() for limit, needed in _NEEDED
    )


def recheck(sets: RiskSets, codes: Ints, seed: int, adjusters: Floats | None = None) -> Recheck:
    """The p of the groups in `codes`, (n,), beside `adjusters`, (n, k). Code −1 is modeled but not tested.

    Permuting holds in the smallest samples but assumes like follow-up, and the likelihood ratio does the
    reverse, so the larger p counts.
    """
    adjusters = np.empty((len(codes), 0)) if adjusters is None else adjusters
    groups = np.unique(codes[codes >= 0])[1:] == codes[:, None]
    eta = adjusters @ cox.fit(sets, adjusters).coefficients if adjusters.size else np.zeros(len(codes))
    gain = cox.fit(sets, np.hstack([adjusters, groups])).log_likelihood - cox.log_likelihood(sets, eta)
    ratio_p = float(chi_square_p(2 * gain, groups.shape[1]))
    residuals, curvature = np.empty((2, len(codes)))
    cox.derivatives(sets, eta, residuals, curvature)
    permuted = permutation_p(residuals[codes >= 0], codes[codes >= 0], seed)
    # Where no permutation matched the data, they only bound the p-value.
    counts = permuted > max(ratio_p, 1 / MOST_DRAWS)
    return Recheck(permuted if counts else ratio_p, counts)


def agreeing(ratio: dict[str, Any], p: float) -> dict[str, Any]:
    """A row of hr, low and high with this p, and the test-based limits that go with it (Miettinen, 1976).

    Where both lie in the far tail, Wald's limits stand: they do not depend on how far.
    """
    if p < _NEEDED[-1][0] and not ratio["low"] <= 1 <= ratio["high"]:
        return ratio | {"p": p}
    with np.errstate(divide="ignore", over="ignore"):
        reach = np.exp(Z_95 * np.abs(np.log(ratio["hr"]) / ndtri(p / 2)))
    return ratio | {"low": float(ratio["hr"] / reach), "high": float(ratio["hr"] * reach), "p": p}


def checked_ratio(
    ratio: dict[str, Any], sets: RiskSets, codes: Ints, seed: int, x: Floats, column: int
) -> dict[str, Any]:
    """The Wald row of a `column` of `x`, which sets code 1 against code 0; a new row if it is doubtful."""
    events = int((codes[sets.patient[sets.event]] >= 0).sum())
    if not is_doubtful(ratio["p"], np.bincount(codes[codes >= 0]), events):
        return ratio
    return agreeing(ratio, recheck(sets, codes, seed, np.delete(x, column, axis=1)).p)
