"""Many numbers at once against one grouping or one other number, each on the patients who have both."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.compiled import kernel, summing_kernel
from cohortlens.analytics.methods.p_values import SMALLEST_P, chi_square_p
from cohortlens.analytics.methods.testing.contingency import ENOUGH_HITS, MOST_DRAWS
from cohortlens.analytics.methods.testing.mantel_haenszel import mean_difference

# In a permutation, a group's sum is drawn from its normal limit once its size is this many times the
# scores' kurtosis: about 40 patients for normal scores, and 12 expected events where events are rare.
_SIZE_PER_KURTOSIS = 12
NORMAL_FROM = 30  # The usual size from which a mean is taken to be normal.


@dataclass(frozen=True)
class Moments:
    """Variables by groups. Means are 0 in an empty group, and count from each variable's `centre`."""

    n: Floats
    mean: Floats
    squares: Floats
    centre: Floats
    kurtosis: Floats

    @property
    def total(self) -> Floats:
        return self.n.sum(axis=1)

    @property
    def groups(self) -> Ints:
        return (self.n > 0).sum(axis=1)

    @property
    def between(self) -> Floats:
        return (self.n * self.mean**2).sum(axis=1)

    @property
    def variance(self) -> Floats:
        return self.squares / np.where(self.n > 1, self.n - 1, np.nan)

    @property
    def explained(self) -> Floats:
        """η², or NaN for a constant."""
        spread = self.between + self.squares.sum(axis=1)
        return self.between / np.where(spread > 0, spread, np.nan)

    @property
    def outliers_could_decide(self) -> Bools:
        """Whether a group is so small, and the tails so heavy, that its mean is far from normal."""
        smallest = np.where(self.n > 0, self.n, np.inf).min(axis=1)
        return (smallest < NORMAL_FROM) & (self.kurtosis > 0.5 * smallest)

    def standardised_difference(self, first: int, second: int, strata: int = 1) -> Floats:
        """Of two groups' means, over the root of their mean variance. With `strata`, both are taken within
        them, and the codes were group × strata + stratum."""
        n, mean, squares = (
            own.T.reshape(own.shape[1] // strata, strata, -1)[[first, second]]
            for own in (self.n, self.mean, self.squares)
        )
        df = (n - 1).clip(0).sum(axis=1)
        spread = np.sqrt((squares.sum(axis=1) / np.where(df > 0, df, np.nan)).mean(axis=0))
        return mean_difference(mean, np.zeros_like(mean), n)[0] / np.where(spread > 0, spread, np.nan)

    def anova(self) -> Floats:
        return explained_p(self.explained, self.groups - 1, self.total - self.groups)

    def kruskal_wallis(self) -> Floats:
        """Kruskal and Wallis's (1952) p for each variable, where these are moments of ranks."""
        return chi_square_p((self.total - 1) * self.explained, self.groups - 1)

    def welch(self) -> Floats:
        """Welch's (1951) p, as R's `oneway.test`; NaN where a group has one patient or no spread."""
        k, present = self.groups, self.n > 0
        with np.errstate(divide="ignore", invalid="ignore"):
            weight = np.where(present, self.n / self.variance, 0)
            share = weight / weight.sum(axis=1, keepdims=True)
            centred = self.mean - (share * self.mean).sum(axis=1, keepdims=True)
            noise = np.where(present, (1 - share) ** 2 / (self.n - 1), 0).sum(axis=1) / (k**2 - 1)
            f = (weight * centred**2).sum(axis=1) / ((k - 1) * (1 + 2 * (k - 2) * noise))
            return np.maximum(special.fdtrc(k - 1, 1 / (3 * noise), f), SMALLEST_P)


def moments(columns: Floats, picks: Ints, codes: Ints, groups: int) -> Moments:
    """Of the picked rows of `columns`, (p, n), by `codes`, (n,). NaN and a code of −1 are missing."""
    sums, overall = _sums(columns, picks, codes, groups)
    n, total, squares = sums.transpose(2, 0, 1)
    mean = total / np.maximum(n, 1)
    within = np.where(squares - n * mean**2 > 1e-13 * squares, squares - n * mean**2, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        kurtosis = overall[:, 1] * n.sum(axis=1) / squares.sum(axis=1) ** 2 - 3
    return Moments(n, mean, within, overall[:, 0], kurtosis)


@summing_kernel
def standard_deviations(columns: Floats, picks: Ints) -> Floats:
    spread = np.empty(len(picks))
    for index, pick in enumerate(picks):
        values, n, total, squares = columns[pick], 0.0, 0.0, 0.0
        for patient in range(len(values)):
            known = not np.isnan(values[patient])
            n, total = n + known, total + (values[patient] if known else 0.0)
        for patient in range(len(values)):
            deviation = values[patient] - total / n
            squares += 0.0 if np.isnan(deviation) else deviation * deviation
        spread[index] = np.sqrt(squares / (n - 1))
    return spread


def explained_p(share: Floats, df: Ints | int, residual_df: Floats) -> Floats:
    """The F test of a share of variance: one-way ANOVA, or Pearson's test with r²."""
    usable = np.where((np.asarray(df) > 0) & (residual_df > 0), np.clip(1 - share, 0, 1), np.nan)
    return np.maximum(special.betainc(residual_df / 2, df / 2, usable), SMALLEST_P)


def ranks(values: Floats) -> Floats:
    """Tied values share their mean rank, and NaN stays NaN."""
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.where(np.isnan(values), np.nan, (np.cumsum(counts) - (counts - 1) / 2)[index])


def permutation_p(scores: Floats, codes: Ints, seed: int = 0) -> float:
    """How often shuffled groups differ this much in mean (Besag and Clifford, 1991). Both are (n,),
    complete."""
    centred = scores - scores.mean()
    sizes = np.bincount(codes)
    between = (np.bincount(codes, centred) ** 2 / np.maximum(sizes, 1)).sum()
    squares = centred**2
    large = _SIZE_PER_KURTOSIS * len(scores) * (squares @ squares) / max(squares.sum() ** 2, 1e-300)
    return _shuffled(np.sort(centred), np.sort(sizes[sizes > 0]), float(large), between * (1 - 1e-9), seed)


@summing_kernel
def correlations(columns: Floats, picks: Ints, other: Floats) -> tuple[Floats, Floats]:
    """Pearson's r of picked `columns`, (p, n), with `other`, (n,), NaN for a constant; and the pairs used."""
    r, counts = np.empty(len(picks)), np.empty(len(picks))
    for index, pick in enumerate(picks):
        values, first = columns[pick], 0
        while first < len(other) - 1 and np.isnan(values[first] + other[first]):
            first += 1
        n = x = y = xx = yy = xy = 0.0
        for patient in range(len(other)):
            a, b = values[patient] - values[first], other[patient] - other[first]
            known = not np.isnan(a + b)
            a, b = a if known else 0.0, b if known else 0.0
            n, x, y, xx, yy, xy = n + known, x + a, y + b, xx + a * a, yy + b * b, xy + a * b
        r[index], counts[index] = (xy - x * y / n) / np.sqrt((xx - x * x / n) * (yy - y * y / n)), n
    return r, counts


@kernel
def _sums(columns: Floats, picks: Ints, codes: Ints, groups: int) -> tuple[Floats, Floats]:
    """By group: count, and sums of deviations and their squares. Overall: mean, and sum of fourth powers."""
    sums, overall = np.zeros((len(picks), groups, 3)), np.zeros((len(picks), 2))
    for index, pick in enumerate(picks):
        # Summing from the first value keeps a constant's deviations at exactly zero.
        values, first, total, n, fourth = columns[pick], 0.0, 0.0, 0, 0.0
        for patient, code in enumerate(codes):
            if code >= 0 and not np.isnan(values[patient]):
                first = first if n else values[patient]
                total, n = total + (values[patient] - first), n + 1
        centre = first + total / n
        for patient, code in enumerate(codes):
            deviation, group = values[patient] - centre, np.uint64(code)
            if code >= 0 and not np.isnan(deviation):
                sums[index, group, 0] += 1
                sums[index, group, 1] += deviation
                sums[index, group, 2] += deviation * deviation
                fourth += deviation**4
        overall[index, 0], overall[index, 1] = centre, fourth
    return sums, overall


@kernel
def _shuffled(scores: Floats, sizes: Ints, large: float, limit: float, seed: int) -> float:
    """`scores` sum to zero and `sizes` rise, so the largest group takes what is left."""
    np.random.seed(seed)  # noqa: NPY002
    all_squares, hits = 0.0, 0
    for score in scores:
        all_squares += score * score
    for draw in range(1, MOST_DRAWS + 1):
        left, rest, squares, between = len(scores), 0.0, all_squares, 0.0
        for size in sizes[:-1]:
            total = 0.0
            if size < large:
                for _ in range(size):
                    pick, left = int(np.random.random() * left), left - 1  # noqa: NPY002
                    scores[pick], scores[left] = scores[left], scores[pick]
                    total, squares = total + scores[left], squares - scores[left] ** 2
            else:
                spread = max(squares / left - (rest / left) ** 2, 0) * size * (left - size) / (left - 1)
                total = size * rest / left + math.sqrt(spread) * np.random.standard_normal()  # noqa: NPY002
                squares, left = squares * (1 - size / left), left - size
            rest, between = rest - total, between + total * total / size
        hits += between + rest * rest / left >= limit
        if hits == ENOUGH_HITS:
            return hits / draw
    return (hits + 1) / (MOST_DRAWS + 1)
