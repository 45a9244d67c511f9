"""Componentwise likelihood-based boosting of a Cox model (Binder and Schumacher, 2008)."""

import numpy as np

from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.compiled import summing_kernel
from cohortlens.analytics.methods.survival.cox import by_row, risks, score_and_information
from cohortlens.analytics.methods.survival.risk_sets import RiskSets, sums_at_rows

# With this penalty for each event, a step goes about a tenth of the way to the column's own estimate.
PENALTY_PER_EVENT = 9
# A column is taken to keep this share of its last known information, and of that again at each `grow`.
_KEPT = 0.9


class Booster:
    """CoxBoost's coefficients (Binder and Schumacher, 2008) of the standardized `z`, (n, p), as they grow."""

    def __init__(self, sets: RiskSets, z: Floats) -> None:
        self.sets, self.columns = sets, by_row(sets, z)
        self.beta, self._floors = np.zeros((2, z.shape[1]))

    def grow(self, steps: int) -> Floats:
        """The coefficients after so many more steps."""
        chosen, moves = np.empty(steps, np.int64), np.empty(steps)
        penalty = float(PENALTY_PER_EVENT * max(len(self.sets.event_row), 1))
        self._floors *= _KEPT
        _boost(self.sets, self.columns, self.beta @ self.columns, penalty, self._floors, chosen, moves)
        self.beta = self.beta + np.bincount(chosen, moves, len(self.beta))
        return self.beta


@summing_kernel
def _boost(
    sets: RiskSets, columns: Floats, eta: Floats, penalty: float, floors: Floats, chosen: Ints, moves: Floats
) -> None:
    """Each step moves the column with the largest score² / (information + penalty).

    Information changes slowly, so it is computed only where its floor lets a column beat the best so far.
    """
    scores = np.empty(len(columns))
    for step in range(len(chosen)):
        risk, inverse = risks(sets, eta)
        residual = sums_at_rows(sets, inverse, sets.upper_share, sets.lower_share)
        for row in range(len(eta)):
            residual[row] = sets.event[row] - risk[row] * residual[row]
        steepest = 0
        for j in range(len(columns)):
            total = 0.0
            for row in range(len(eta)):
                total += columns[j, row] * residual[row]
            scores[j] = total
            steepest = j if abs(total) > abs(scores[steepest]) else steepest
        best = -1.0
        for offset in range(len(columns)):
            j = (steepest + offset) % len(columns)
            if scores[j] ** 2 > best * (penalty + floors[j]):
                information = score_and_information(
                    sets, columns[j : j + 1], risk, inverse, sets.event_weight
                )[1]
                floors[j] = _KEPT * information[0, 0]
                move = scores[j] / (information[0, 0] + penalty)
                if move * scores[j] > best:
                    best, chosen[step], moves[step] = move * scores[j], j, move
        for row in range(len(eta)):
            eta[row] += moves[step] * columns[chosen[step], row]
