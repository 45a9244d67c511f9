"""Tests that two categories are independent: Pearson's chi-square, and Fisher's for tables of any shape."""

import math

import numpy as np
from scipy import special

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.compiled import kernel
from cohortlens.analytics.methods.p_values import SMALLEST_P, chi_square_p

# Sampling stops at this many draws as extreme as the data (Besag and Clifford, 1991), or at the most draws.
ENOUGH_HITS = 200
MOST_DRAWS = 19_999
_MOST_TABLES = 300_000  # Past this, listing every table is slow, and Fisher's p is sampled.
_THIN, _MOST_THIN = 5, 0.2  # Cochran's rule: chi-square fails if over a fifth of cells expect under 5.


@kernel
def cross_tables(columns: Floats, picks: Ints, levels: int, codes: Ints, groups: int) -> Ints:
    """For each picked row of `columns`, counts by level and group. NaN and a code of −1 are missing."""
    tables = np.zeros((len(picks), levels, groups), np.int64)
    for index, pick in enumerate(picks):
        for patient, level in enumerate(columns[pick]):
            if level >= 0 and codes[patient] >= 0:
                tables[index, np.uint64(level), np.uint64(codes[patient])] += 1
    return tables


def chi_square(tables: Ints) -> tuple[Floats, Floats, Bools]:
    """Pearson's (1900) uncorrected p, Cramér's V and whether Cochran's rule fails, for `tables`, (k, r, c).

    Empty rows and columns do not count. p is NaN where fewer than two rows or columns remain.
    """
    rows, columns = tables.sum(axis=2), tables.sum(axis=1)
    n, height, width = rows.sum(axis=1), (rows > 0).sum(axis=1), (columns > 0).sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        expected = rows[:, :, None] * columns[:, None, :] / n[:, None, None]
        expected[expected == 0] = np.nan
        statistic = np.nansum((tables - expected) ** 2 / expected, axis=(1, 2))
        strength = np.sqrt(statistic / n / (np.minimum(height, width) - 1))
    sparse = (expected < 1).any(axis=(1, 2)) | (
        (expected < _THIN).sum(axis=(1, 2)) > _MOST_THIN * height * width
    )
    return chi_square_p(statistic, np.maximum(height - 1, 0) * (width - 1)), strength, sparse


def fisher(tables: Ints, seed: int = 0) -> tuple[Floats, Bools]:
    """Fisher's (1935) two-sided p for `tables`, (k, r, c), as `fisher.test`, and whether it was sampled."""
    log_factorial = special.gammaln(np.arange(tables.sum(axis=(1, 2)).max(initial=0) + 1) + 1.0)
    p, sampled = _fisher(np.ascontiguousarray(tables), log_factorial, seed)
    return np.clip(p, SMALLEST_P, 1), sampled


def odds_ratio(tables: Ints) -> Floats:
    """Of `tables`, (k, 2, 2): zero or infinite where a cell is empty, and NaN where a row or column is."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return tables[:, 0, 0] * tables[:, 1, 1] / (tables[:, 0, 1] * tables[:, 1, 0])


def standardised_difference(first: Ints, second: Ints) -> float:
    """Between two groups' counts, each (levels,) or (levels, strata) (Yang and Dalton, 2012). Strata get
    Cochran's weights. Infinite if the groups share no level."""
    counts = np.array([first, second]).reshape(2, len(first), -1)
    sizes = counts.sum(axis=1)
    weights = sizes.prod(axis=0) / sizes.sum(axis=0).clip(1)
    if not weights.any():
        return math.nan
    a, b = counts / sizes[:, None].clip(1) @ weights / weights.sum()
    if not (a * b).any():
        return math.inf
    covariance = (np.diag(a + b) - np.outer(a, a) - np.outer(b, b)) / 2
    return math.sqrt(max(float((a - b) @ np.linalg.pinv(covariance, 1e-12, hermitian=True) @ (a - b)), 0))


def exact_interval(successes: Ints, trials: Ints) -> tuple[Floats, Floats]:
    """Clopper and Pearson's (1934) 95% limits of each proportion, in the counts' shape, as `binom.test`."""
    low = special.betaincinv(successes, trials - successes + 1, 0.025)
    high = special.betaincinv(successes + 1, trials - successes, 0.975)
    return np.where(successes == 0, 0.0, low), np.where(successes == trials, 1.0, high)


@kernel
def _fisher(tables: Ints, log_factorial: Floats, seed: int) -> tuple[Floats, Bools]:
    p, sampled = np.empty(len(tables)), np.zeros(len(tables), np.bool_)
    for index, table in enumerate(tables):
        rows, columns = np.zeros(table.shape[0], np.int64), np.zeros(table.shape[1], np.int64)
        # A table is as improbable as the sum of its cells' log factorials is large.
        limit = -1e-7
        for i in range(len(rows)):
            for j in range(len(columns)):
                rows[i] += table[i, j]
                columns[j] += table[i, j]
                limit += log_factorial[table[i, j]]
        rows, columns = _rising(rows), _rising(columns)
        # A table and its transpose draw the same random tables.
        if len(rows) > len(columns) or (len(rows) == len(columns) and _comes_later(rows, columns)):
            rows, columns = columns, rows
        if len(rows) < 2:
            p[index] = np.nan
        elif min(_log_tables(rows, columns), _log_tables(columns, rows)) < math.log(_MOST_TABLES):
            p[index] = _listed(rows, columns, limit, log_factorial)
        else:
            p[index], sampled[index] = _sampled(rows, columns, limit, log_factorial, seed), True
    return p, sampled


@kernel
def _rising(totals: Ints) -> Ints:
    """The totals above zero, smallest first."""
    kept, size = np.empty_like(totals), 0
    for total in totals:
        if total:
            place = size
            while place and kept[place - 1] > total:
                kept[place] = kept[place - 1]
                place -= 1
            kept[place] = total
            size += 1
    return kept[:size]


@kernel
def _comes_later(first: Ints, second: Ints) -> bool:
    for index in range(len(first)):
        if first[index] != second[index]:
            return first[index] > second[index]
    return False


@kernel
def _log_tables(rows: Ints, columns: Ints) -> float:
    """An upper bound on the log of the number of tables with these margins."""
    bound = 0.0
    for total in rows[:-1]:
        shares = cells = 0.0
        for j in range(1, len(columns)):
            shares += math.log((total + j) / j)
            cells += math.log(min(total, columns[j - 1]) + 1)
        bound += min(shares, cells)
    return bound


@kernel
def _listed(rows: Ints, columns: Ints, limit: float, log_factorial: Floats) -> float:
    """Visit every table, cell by cell; the last row is what remains of the columns."""
    width, cells = len(columns), (len(rows) - 1) * len(columns)
    constant, n = 0.0, 0
    for total in rows:
        constant += log_factorial[total]
        n += total
    for total in columns:
        constant += log_factorial[total]
    constant -= log_factorial[n]
    value, most, weight = np.zeros(cells, np.int64), np.zeros(cells, np.int64), np.zeros(cells + 1)
    p, cell, entering = 0.0, 0, True
    while cell >= 0:
        if cell == cells:
            total_weight = weight[cell]
            for total in columns:
                total_weight += log_factorial[total]
            if total_weight >= limit:
                p += math.exp(constant - total_weight)
            cell, entering = cell - 1, False
            continue
        i, j = divmod(cell, width)
        if entering:
            least = rows[i]
            for later in columns[j + 1 :]:
                least -= later
            value[cell], most[cell], change = 0, min(rows[i], columns[j]), max(least, 0)
        else:
            change = 1 if value[cell] < most[cell] else -value[cell]
            entering = change == 1
        value[cell] += change
        rows[i] -= change
        columns[j] -= change
        weight[cell + 1] = weight[cell] + log_factorial[value[cell]]
        cell += 1 if entering else -1
    return p


@kernel
def _sampled(rows: Ints, columns: Ints, limit: float, log_factorial: Floats, seed: int) -> float:
    np.random.seed(seed)  # noqa: NPY002
    left, hits = np.empty_like(columns), 0
    for draw in range(1, MOST_DRAWS + 1):
        n, weight = 0, 0.0
        for j in range(len(columns)):
            left[j] = columns[j]
            n += columns[j]
        for total in rows:
            pool, wanted = n, total
            for j in range(len(columns)):
                count = _hypergeometric(left[j], pool - left[j], wanted, log_factorial)
                pool, wanted = pool - left[j], wanted - count
                left[j] -= count
                weight += log_factorial[count]
            n -= total
        hits += weight >= limit
        if hits == ENOUGH_HITS:
            return hits / draw
    return (hits + 1) / (MOST_DRAWS + 1)


@kernel
def _hypergeometric(good: int, bad: int, drawn: int, log_factorial: Floats) -> int:
    """One draw, by inversion outward from the mode."""
    least, most, f = max(0, drawn - bad), min(good, drawn), log_factorial
    if least == most:
        return most
    up = down = (drawn + 1) * (good + 1) // (good + bad + 2)
    margins = f[good] + f[bad] + f[drawn] + f[good + bad - drawn] - f[good + bad]
    above = below = math.exp(margins - f[up] - f[good - up] - f[drawn - up] - f[bad - drawn + up])
    left = np.random.random() - above  # noqa: NPY002
    while left > 0 and (up < most or down > least):
        if up < most:
            above *= (good - up) * (drawn - up) / ((up + 1) * (bad - drawn + up + 1))
            up, left = up + 1, left - above
        if left > 0 and down > least:
            below *= down * (bad - drawn + down) / ((good - down + 1) * (drawn - down + 1))
            down, left = down - 1, left - below
            if left <= 0:
                return down
    return up
