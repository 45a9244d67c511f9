"""Whether two genes are altered together more or less often than the tumors' burdens explain.

Tumors are compared within strata of burden, by the exact Mantel–Haenszel test. A burden that leaves the pair
out leaves them some of the burden that they share, so it can make a false co-occurrence but no false
exclusivity: exclusivity is tested with it. One that counts the pair errs the other way. Among tumors with r
altered genes, independent genes have an odds ratio of at most (r − 1) / r, by Newton's inequalities, and
co-occurrence is tested against that.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.compiled import kernel
from cohortlens.analytics.methods.p_values import SMALLEST_P

# Burdens up to this have a stratum each. Above it, a stratum spans about a tenth of its burden.
_EXACT_BURDEN = 10
# Past this variance, the sum of the strata's counts is as good as normal.
_NORMAL_VARIANCE = 200


@dataclass(frozen=True)
class GenePairs:
    """For each pair of genes, in the order of `np.triu_indices`."""

    # Pairs by the first gene's state by the second's, among the tumors profiled for both.
    tables: Ints
    # The tumors with both that burden alone would give.
    expected: Floats
    # 1 for co-occurrence, −1 for exclusivity, and 0 where burden could explain either.
    sign: Ints
    # Two-sided; NaN where the pair does not vary within any stratum.
    p: Floats

    @property
    def correlation(self) -> Floats:
        """The phi coefficient, counted from what burden gives in place of independence."""
        n = self.tables.sum(axis=(1, 2))
        margins = np.prod(self.tables.sum(axis=1) * self.tables.sum(axis=2).astype(float), axis=1)
        return np.clip((self.tables[:, 1, 1] - self.expected) * n / np.sqrt(np.maximum(margins, 1)), -1, 1)


def given_burden(
    altered: Bools, profiled: Bools, burden: Ints, study: Ints, leading: int | None = None
) -> GenePairs:
    """Tests each pair of genes within strata of burden. `altered` and `profiled` are (genes, n). `burden`,
    (n,), counts each tumor's altered genes, these among them. With `leading`, only the pairs of so
    many first genes are tested."""
    states = (np.array([~altered, altered]) & profiled).astype(np.float32)
    first, second = np.triu_indices(leading or len(altered), 1, len(altered))
    levels = stratum(int(burden.max())) + 1
    counting, omitting = np.zeros((2, len(first), study.max() + 1, levels, 2, 2), np.int64)
    for code, count in np.unique(np.column_stack([study, burden]), axis=0).tolist():
        own = states[:, :, (study == code) & (burden == count)]
        counts = np.tensordot(own[:, :leading], own, (2, 2)).astype(np.int64)[:, first, :, second]
        counting[:, code, stratum(count)] += counts
        for a, b in np.ndindex(2, 2):
            omitting[:, code, stratum(max(count - a - b, 0)), a, b] += counts[:, a, b]
    # Each stratum's odds ratio is that of its highest burden.
    highest = np.searchsorted(list(map(stratum, range(burden.max() + 1))), np.arange(levels), "right") - 1
    log_odds = np.tile(np.log1p(-1 / np.maximum(highest, 2)), study.max() + 1)
    log_factorial = special.gammaln(np.arange(len(burden) + 1) + 1)
    rows = []
    for counted, omitted in zip(counting, omitting, strict=True):
        more = _excess(counted.reshape(-1, 2, 2), log_odds, log_factorial)
        # Swapping one gene's states turns too few with both into too many.
        fewer = _excess(omitted.reshape(-1, 2, 2)[:, ::-1].copy(), np.zeros_like(log_odds), log_factorial)
        tail, sign, excess = min((more[1], 1, more[0]), (fewer[1], -1, -fewer[0]))
        p = np.clip(2 * tail, SMALLEST_P, 1) if more[0] or fewer[0] or tail < 1 else np.nan
        rows.append((excess, sign * (p < 1), p))
    tables, (excesses, signs, p_values) = counting.sum(axis=(1, 2)), np.array(rows).T
    return GenePairs(tables, tables[:, 1, 1] - excesses, signs.astype(np.int64), p_values)


def stratum(burden: int) -> int:
    return int(min(burden, _EXACT_BURDEN * (1 + np.log(max(burden / _EXACT_BURDEN, 1)))))


@kernel
def _excess(strata: Ints, log_odds: Floats, log_factorial: Floats) -> tuple[float, float]:
    """How many more tumors have both than each stratum's margins and odds ratio give, and that tail area."""
    total, fewest, mean, variance = np.ones(1), 0, 0.0, 0.0
    for k in range(len(strata)):
        (neither, second), (first, both) = strata[k, 0], strata[k, 1]
        fewer, more = min(both, neither), min(first, second)
        if fewer + more:
            shift = np.arange(-fewer, more + 1)
            log = log_odds[k] * shift - log_factorial[both + shift] - log_factorial[neither + shift]
            log -= log_factorial[first - shift] + log_factorial[second - shift]
            chances = np.exp(log - log.max())
            chances /= chances.sum()
            own = (chances * shift).sum()
            fewest, mean, variance = (
                fewest + fewer,
                mean + own,
                variance + (chances * (shift - own) ** 2).sum(),
            )
            if variance <= _NORMAL_VARIANCE:
                total = np.convolve(total, chances)
    if variance > _NORMAL_VARIANCE:
        return -mean, 0.5 * math.erfc(-(mean + 0.5) / math.sqrt(2 * variance))
    return -mean, total[fewest:].sum()
