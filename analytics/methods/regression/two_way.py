"""Models of a partly filled table, such as lines by drugs: row and column effects, then low rank."""

from dataclasses import dataclass

import numpy as np

from cohortlens.analytics.methods.arrays import Floats, Ints

MOST_RANK = 40
_SPREAD_PRIOR = 5
_NULL_SIZE = 1500


@dataclass(frozen=True)
class LowRank:
    """A cell's value is the product of its row's and its column's factors. The strongest come first."""

    rows: Floats
    columns: Floats

    def at(self, row: Ints, column: Ints) -> Floats:
        return (self.rows @ self.columns.T)[row, column].astype(float)


def group_means(values: Floats, group: Ints, count: int, prior: float = 0.0) -> Floats:
    """Each group's mean, as if it had `prior` further values of 0. An empty group gets 0."""
    sizes = np.bincount(group, minlength=count) + prior
    return np.bincount(group, values, count) / np.where(sizes > 0, sizes, 1)


def group_spreads(residuals: Floats, group: Ints, count: int) -> Floats:
    """Each group's root mean square, drawn towards that of all groups by a few values' worth."""
    overall = float(np.mean(residuals**2)) or 1.0
    return np.sqrt(overall + group_means(residuals**2 - overall, group, count, _SPREAD_PRIOR))


def spreads_of_others(residuals: Floats, group: Ints) -> Floats:
    """For each residual, its group's spread without it."""
    squares, overall = residuals**2, float(np.mean(residuals**2)) or 1.0
    others = np.bincount(group, squares)[group] - squares + _SPREAD_PRIOR * overall
    return np.sqrt(others / (np.bincount(group)[group] - 1 + _SPREAD_PRIOR))


def effects(centred: Floats, row: Ints, column: Ints, shape: tuple[int, int]) -> tuple[Floats, Floats]:
    """Least-squares row and column effects, by backfitting, from arrays (cells,). Row effects average 0."""
    by_row: Floats = np.zeros(shape[0])
    for _ in range(50):
        by_column = group_means(centred - by_row[row], column, shape[1])
        before, by_row = by_row, group_means(centred - by_column[column], row, shape[0])
        if np.abs(by_row - before).max() <= 1e-4 * centred.std():
            break
    return by_row, by_column


def soft_impute(
    residuals: Floats, row: Ints, column: Ints, shape: tuple[int, int], penalties: tuple[float, ...]
) -> list[LowRank]:
    """Low-rank completion from arrays (cells,), at falling penalties (Mazumder, Hastie and Tibshirani, 2010).

    A penalty of 1 is the largest singular value that noise of the residuals' size would have. Each
    iteration takes one power step in place of a full decomposition.
    """
    known, table = np.zeros(shape, bool), np.zeros(shape, np.float32)
    known[row, column], table[row, column] = True, residuals
    noise = np.sqrt(np.mean(table**2)) * (np.sqrt(shape[0]) + np.sqrt(shape[1]))
    right = np.random.default_rng(0).standard_normal((shape[1], min(MOST_RANK, *shape)), np.float32)
    filled, fits = table, list[LowRank]()
    for penalty in penalties:
        for _ in range(6 if fits else 12):
            left = np.linalg.qr(filled @ right)[0]
            right, sizes, turn = np.linalg.svd(filled.T @ left, full_matrices=False)
            roots = np.sqrt(np.maximum(sizes - np.float32(penalty * noise), 0))
            fit = LowRank(left @ turn.T * roots, right * roots)
            filled = np.where(known, table, fit.rows @ fit.columns.T)
        fits.append(fit)
    return fits


def shuffled_p(x: Floats, residuals: Floats, row: Ints, column: Ints, columns: int) -> Floats:
    """For `x`, (rows, p), p-values (2, p): of each feature's strongest link with a column, and with row
    means.

    The columns are correlated, so the null comes from shuffling the rows, and is pooled over features.
    """
    scaled = residuals / group_spreads(residuals, column, columns)[column]
    means = group_means(scaled, row, len(x))
    specific = scaled - means[row]
    known, *tables = np.zeros((3, len(x), columns), np.float32)
    known[row, column], tables[0][row, column] = 1, scaled
    tables[1][row, column] = specific / group_spreads(specific, column, columns)[column]
    centred = (x - x.mean(axis=0)).astype(np.float32).T
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-20)

    def links(features: Floats) -> Floats:
        squares = np.maximum((features @ tables[0]) ** 2, (features @ tables[1]) ** 2)
        strongest = (squares / np.maximum(features**2 @ known, 1e-6)).max(axis=1)
        return np.array([strongest, (features @ (means - means.mean())) ** 2])

    rng, shuffles = np.random.default_rng(0), int(np.clip(_NULL_SIZE // len(centred), 2, 100))
    null = np.sort(np.hstack([links(centred[:, rng.permutation(len(x))]) for _ in range(shuffles)]))
    below = [np.searchsorted(*both) for both in zip(null, links(centred), strict=True)]
    return 1 - np.array(below) / (null.shape[1] + 1)


def correlation_within(a: Floats, b: Floats, group: Ints, cell: Ints | None = None) -> Floats:
    """Pearson's r in each group, after centring in each `cell` of it. NaN where either is constant."""
    cell = group if cell is None else cell
    a, b = (v - group_means(v, cell, int(cell.max()) + 1)[cell] for v in (a, b))
    ab, aa, bb = (np.bincount(group, product) for product in (a * b, a * a, b * b))
    varies = (aa > 1e-18) & (bb > 1e-18) & (np.bincount(group) > 2)
    return np.where(varies, ab / np.sqrt(np.where(varies, aa * bb, 1)), np.nan)
