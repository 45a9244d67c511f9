"""A linear survival support vector machine that ranks patients (Pölsterl and others, 2015).

It minimises penalty × |β|²/2 plus half the mean of max(0, 1 − (risk of who failed first − risk of who
lasted))² over comparable pairs. Running totals give that mean without visiting the pairs.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.compiled import kernel
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.risk_sets import RiskSets


def ranking_path(
    sets: RiskSets, z: Floats, penalties: Iterable[float], tolerance: float = 1e-6
) -> Iterator[Floats]:
    """Coefficients (p,) of `z`, (n, p), at each penalty in turn (Pölsterl and others, 2015)."""
    from scipy.optimize import minimize

    columns, beta = cox.by_row(sets, z), np.zeros(z.shape[1])
    # Rows run from the latest time, so an event is compared with the rows before its own run of ties.
    opens = np.append(True, (np.diff(sets.time) != 0) | ~sets.event[:-1])
    outlasting = np.maximum.accumulate(np.where(opens, np.arange(len(opens)), 0)) * sets.event
    pairs = max(int(outlasting.sum()), 1)

    def objective(beta: Floats, penalty: float) -> tuple[float, Floats]:
        risk = beta @ columns
        loss, slope = _hinges(risk, np.argsort(risk, kind="stable"), outlasting, sets.event)
        size = float(beta @ beta)
        return loss / pairs + penalty * size / 2, columns @ slope / pairs + penalty * beta

    for penalty in penalties:
        stops = {"ftol": tolerance, "gtol": tolerance, "maxiter": 300}
        beta = minimize(objective, beta, (penalty,), "L-BFGS-B", jac=True, options=stops).x
        yield beta


@kernel
def _hinges(risk: Floats, order: Ints, outlasting: Ints, event: Bools) -> tuple[float, Floats]:
    """Half the sum of squared hinges, and its slope in each risk, from Fenwick trees over the rows."""
    size, loss = len(risk), 0.0
    slope, counts, sums = np.zeros(size), np.zeros(size + 1), np.zeros(size + 1)
    added = size - 1
    for place in range(size - 1, -1, -1):
        row = order[place]
        while added >= 0 and risk[order[added]] > risk[row] - 1:
            _add(counts, sums, order[added] + 1, risk[order[added]])
            added -= 1
        count, total = _up_to(counts, sums, outlasting[row])
        shortfall = count * (1 - risk[row]) + total
        slope[row], loss = -shortfall, loss + shortfall
    counts, sums, added = np.zeros(size + 1), np.zeros(size + 1), 0
    for row in order:
        while added < size and risk[order[added]] - 1 < risk[row]:
            if event[order[added]]:
                _add(counts, sums, size - outlasting[order[added]], risk[order[added]])
            added += 1
        count, total = _up_to(counts, sums, size - row - 1)
        slope[row] += count * (1 + risk[row]) - total
        loss += slope[row] * risk[row]
    return loss / 2, slope


@kernel
def _add(counts: Floats, sums: Floats, place: int, value: float) -> None:
    while place < len(counts):
        counts[place] += 1
        sums[place] += value
        place += place & -place


@kernel
def _up_to(counts: Floats, sums: Floats, place: int) -> tuple[float, float]:
    count = total = 0.0
    while place > 0:
        count, total = count + counts[place], total + sums[place]
        place -= place & -place
    return count, total
