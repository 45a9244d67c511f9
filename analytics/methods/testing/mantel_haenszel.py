"""Associations within strata: the generalized Cochran–Mantel–Haenszel test, and its effect sizes."""

from typing import NamedTuple

import numpy as np

from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.p_values import chi_square_p
from cohortlens.analytics.methods.survival.log_rank import stratum_rows

_ROUNDING = 1e-9


class Stratified(NamedTuple):
    """One value for each variable."""

    p: Floats
    # The partial correlation; for more than two levels, η or Cramér's V after the same centering.
    effect: Floats
    # Of any contrast on either side, the least share of its variance that lies within strata.
    least_within: Floats
    strata: Ints


def mantel_haenszel(x: Floats, y: Floats, strata: Ints) -> Stratified:
    """That each of `x`, (k, a, n) with NaN, is independent of `y`, (b, n), within strata (Landis, Heyman and
    Koch, 1978). Each side is a number's row, or levels' indicators.

    Of two categories it is R's `mantelhaen.test(correct = FALSE)`.
    """
    (count, a, n), b = x.shape, len(y)
    both = np.concatenate([x, np.broadcast_to(y, (count, b, n))], axis=1)
    total, sides = _scatter(both)[0], (np.s_[:, :a, :a], np.s_[:, a:, a:])
    scale = np.sqrt(total.diagonal(axis1=1, axis2=2))
    scale = np.where(scale > 0, scale, np.inf)
    scale = scale[:, :, None] * scale[:, None]
    within, covariance = np.zeros_like(total), np.zeros((count, a * b, a * b))
    present = np.zeros(count, np.int64)
    for rows in stratum_rows(strata):
        own, size = _scatter(both[:, :, rows])
        own /= scale
        within, present = within + own, present + (size > 0)
        product = np.einsum("kij,klm,k->kiljm", own[sides[0]], own[sides[1]], n / np.maximum(size - 1, 1))
        covariance += product.reshape(covariance.shape)
    root, df = _inverse_root(covariance)
    cross = within[:, :a, a:]
    statistic = n * ((root @ cross.reshape(count, -1, 1)) ** 2).sum(axis=(1, 2))
    (left, rank), (right, other_rank) = (_inverse_root(within[side]) for side in sides)
    explained = ((left @ cross @ right.mT) ** 2).sum(axis=(1, 2)) / np.minimum(rank, other_rank).clip(1)
    shares = []
    for side in sides:
        root = _inverse_root((total / scale)[side])[0]
        shares.append(1 - np.linalg.eigvalsh(root @ (total / scale - within)[side] @ root.mT)[:, -1])
    effect = np.sqrt(explained.clip(0, 1)) * (np.sign(cross[:, 0, 0]) if a * b == 1 else 1)
    return Stratified(chi_square_p(statistic, df), effect, np.minimum(*shares), present)


def _scatter(values: Floats) -> tuple[Floats, Ints]:
    """Sums of products about the mean, of `values`, (k, m, n), whose first row is NaN where any is."""
    known = ~np.isnan(values[:, :1])
    size, filled = known.sum(axis=2, keepdims=True), np.where(known, values, 0)
    centered = (filled - filled.sum(axis=2, keepdims=True) / size.clip(1)) * known
    return centered @ centered.mT, size.ravel()


def _inverse_root(matrices: Floats) -> tuple[Floats, Ints]:
    """What whitens each covariance matrix, and its rank."""
    variances, axes = np.linalg.eigh(matrices)
    informative = variances > _ROUNDING
    return axes.mT / np.sqrt(np.where(informative, variances, np.inf))[:, :, None], informative.sum(axis=1)


def mean_difference(values: Floats, variances: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """The second group less the first, averaged over strata with Cochran's (1954) weights, and its standard
    error. Arrays are (2, strata, …), and a stratum where a value is NaN takes no part."""
    gaps = values[1] - values[0]
    weights = np.where(np.isnan(gaps), 0, sizes[0] * sizes[1] / (sizes[0] + sizes[1]).clip(1))
    weights = weights / np.where(weights.any(axis=0), weights.sum(axis=0), np.nan)
    gap = (weights * np.nan_to_num(gaps)).sum(axis=0)
    return gap, np.sqrt((weights**2 * np.nan_to_num(variances.sum(axis=0))).sum(axis=0))
