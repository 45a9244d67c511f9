"""The test of groups over time where one of them expects too few events for a chi-square or Wald test.

Those tests are far too eager when a few patients happen to have early events. Every analysis hands a
significant one to `recheck`, so that the comparison has one p-value wherever it shows.
"""

from typing import NamedTuple

import numpy as np

from cohortlens.analytics.methods import cox
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.contingency import MOST_DRAWS
from cohortlens.analytics.methods.group_tests import permutation_p
from cohortlens.analytics.methods.normal import chi_square_p
from cohortlens.analytics.methods.risk_sets import RiskSets

FEW_EXPECTED = 5
METHODS = (
    f"Where a group's share of the events is under {FEW_EXPECTED}, a p-value below 0.05 was replaced by the "
    "larger of a permutation test's and the likelihood ratio test's."
)


class Recheck(NamedTuple):
    p: float
    by_permutation: bool

    @property
    def name(self) -> str:
        return "permutation log-rank" if self.by_permutation else "Cox likelihood ratio"


def is_doubtful(p: float, sizes: Ints, events: float) -> bool:
    """From the usual test's p, each group's patients, and the events of all."""
    return bool(p < 0.05 and sizes[sizes > 0].min() * events < FEW_EXPECTED * sizes.sum())


def recheck(sets: RiskSets, codes: Ints, seed: int, adjusters: Floats | None = None) -> Recheck:
    """Of the groups coded 0, 1, … A patient coded −1 stays in the model, but in neither side of the test.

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
