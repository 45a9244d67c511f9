"""A regression that stays flat unless the evidence bends it.

The fit is a constant, a few single effects and a ridge term. Each single effect is the posterior mean over
"nothing" and a library of shapes: a slope, a step or a bump in one column, or a corner of two (after Wang
and others, 2020, "A simple new approach to variable selection in regression").
"""

from dataclasses import dataclass, replace

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints, ascending

_MOST_COLUMNS = 30
_PAIRED_COLUMNS = 6
_SWEEPS = 3
# Quantiles of the steps in a column, and which of them also bound corners.
_STEPS = np.linspace(0.1, 0.9, 17)
_CORNER_STEPS = (4, 8, 12)
_SLOPE_SHARE, _STEP_SHARE, _BUMP_SHARE = 0.5, 0.42, 0.08
_CORNER_SHARE = 0.25
_SIZES = np.array([0.7, 1.3])


@dataclass(frozen=True)
class Prior:
    # The typical size of a step, and for each single effect, and then the ridge term, the chance of any.
    size: float
    single: tuple[float, ...]
    ridge: float


@dataclass(frozen=True)
class Library:
    """Shapes of some columns: every slope, then the steps and the bumps of those with over two values.

    Where a value is NaN, each of its shapes takes its mean, so that the patient is on neither side of a step.
    """

    columns: Ints
    centre: Floats
    spread: Floats
    graded: Ints
    cuts: Floats
    means: Floats

    @classmethod
    def of(cls, x: Floats, columns: Ints, detailed: Bools | bool = True) -> Library:
        """Columns that are not `detailed` get their slope alone."""
        own = x[:, columns]
        ranked, known = np.sort(own, axis=0), np.maximum((~np.isnan(own)).sum(axis=0), 1)
        graded = np.flatnonzero((np.diff(ranked, axis=0) > 0).sum(axis=0) > 1)
        reach, centre = np.fmax.reduce(own, axis=0) - ranked[0], np.nansum(own, axis=0) / known
        spread = np.where(reach > 0, reach, 1.0)
        spread[graded] = 2 * np.nanstd(own[:, graded], axis=0)
        graded = graded[np.broadcast_to(detailed, len(columns))[graded]]
        cuts = ranked[np.outer(known[graded], _STEPS).astype(int), graded[:, None]]
        library = cls(columns, centre, spread, graded, cuts, np.zeros(len(columns) + cuts.size + len(graded)))
        return replace(library, means=library.shapes(x).sum(axis=1, dtype=float) / known[library.owners])

    def shapes(self, x: Floats) -> Floats:
        own = np.ascontiguousarray(x[:, self.columns].T)
        slopes = np.clip((own - self.centre[:, None]) / self.spread[:, None], -1.25, 1.25)
        steps = (own[self.graded, None] > self.cuts[:, :, None]).reshape(-1, len(x))
        shapes = np.concatenate([slopes, steps, np.exp(-4 * slopes[self.graded] ** 2)], dtype=np.float32)
        np.copyto(shapes, self.means[:, None], where=np.isnan(own)[self.owners])
        return shapes

    def halves(self, shapes: Floats, sides: Ints) -> Floats:
        upper = shapes[sides] > np.where(sides < len(self.columns), 0, 0.5)[:, None]
        return np.concatenate([upper, ~upper], dtype=np.float32)

    @property
    def owners(self) -> Ints:
        return np.concatenate([np.arange(len(self.columns)), self.graded.repeat(len(_STEPS)), self.graded])

    @property
    def shares(self) -> Floats:
        """Each shape's share of its column's prior."""
        slopes = np.ones(len(self.columns))
        slopes[self.graded] = _SLOPE_SHARE
        steps = np.full(self.cuts.size, _STEP_SHARE / len(_STEPS))
        return np.concatenate([slopes, steps, np.full(len(self.graded), _BUMP_SHARE)])

    def sides(self, own: Ints) -> Ints:
        """The shapes that halve these columns."""
        found = []
        for column in own:
            place = np.flatnonzero(self.graded == column)
            first = len(self.columns) + len(_STEPS) * place
            found += list(first + _CORNER_STEPS) if place.size else [column]
        return np.array(found, np.int64)


@dataclass(frozen=True)
class Terms:
    """The library's shapes and then the corners, for some patients. Corners are too many to hold."""

    shapes: Floats
    halves: Floats
    # The two halves that meet in each corner.
    pairs: tuple[Ints, ...]

    def sums(self, values: Floats) -> Floats:
        """Of these values of the patients, weighted by each term."""
        values = values.astype(np.float32)
        return np.append(self.shapes @ values, (self.halves * values @ self.halves.T)[self.pairs])

    def combined(self, coefficients: Floats) -> Floats:
        corners = np.zeros((len(self.halves),) * 2, np.float32)
        own, corners[self.pairs] = np.split(coefficients.astype(np.float32), [len(self.shapes)])
        return (own @ self.shapes + np.einsum("ij,ij->j", corners @ self.halves, self.halves)).astype(float)

    def squared(self) -> Terms:
        return replace(self, shapes=np.square(self.shapes))


@dataclass(frozen=True)
class Shrunken:
    library: Library
    sides: Ints
    pairs: tuple[Ints, ...]
    # Each term counts from its weighted mean, so that the constant is the mean of the fit.
    centres: Floats
    constant: float
    # Posterior moments of the coefficients: the means of each single effect and then of the ridge term,
    # the single effects' mean squares, and the ridge term's covariance.
    parts: Floats
    squares: Floats
    covariance: Floats
    # The variance, among the fitted patients, of what each column of the library adds alone.
    sways: Floats

    def __call__(self, x: Floats) -> Floats:
        return self.constant + self._centred(self._terms(x), self.parts.sum(axis=0))

    def variance(self, x: Floats) -> Floats:
        """The posterior variance of the fit's distance from its constant."""
        terms, slopes = self._terms(x), slice(len(self.covariance))
        squares = terms.squared().combined(self.squares) + self.squares @ self.centres**2
        squares -= 2 * terms.combined(self.squares * self.centres)
        single = squares - sum(self._centred(terms, part) ** 2 for part in self.parts[:-1])
        distances = terms.shapes[slopes] - self.centres[slopes, None]
        return np.maximum(single, 0) + np.einsum("ij,ij->j", self.covariance @ distances, distances)

    def unknown(self, x: Floats) -> Floats:
        """The variance that a patient's missing values would add, were they known."""
        return np.isnan(x[:, self.library.columns]) @ self.sways

    def own_pull(self, x: Floats, weighted_y: Floats, weight: Floats) -> Floats:
        """How far each fitted patient's own outcome drew the fit at their place, beyond the constant.

        A posterior mean follows one outcome in proportion to the posterior variance, so nothing is refitted.
        """
        variance = self.variance(x)
        return variance * (weighted_y - weight * self(x)) / np.maximum(1 - variance * weight, 0.5)

    def _terms(self, x: Floats) -> Terms:
        shapes = self.library.shapes(x)
        return Terms(shapes, self.library.halves(shapes, self.sides), self.pairs)

    def _centred(self, terms: Terms, coefficients: Floats) -> Floats:
        return terms.combined(coefficients) - coefficients @ self.centres


def spreads(x: Floats) -> Floats:
    """Each column's standard deviation, without the copy of wide data that `std` makes."""
    squares = np.einsum("ij,ij->j", x, x) / len(x)
    return np.sqrt(np.maximum(squares - x.mean(axis=0) ** 2, 1e-12 * squares))


def strongest(x: Floats, residual: Floats, most: int, favour: Floats | None = None) -> Ints:
    """The columns likeliest to explain a residual of mean zero, given their priors; all, if there are few."""
    if x.shape[1] <= most:
        return np.arange(x.shape[1])
    if (missing := np.isnan(x)).any():
        x = np.where(missing, np.nansum(x, axis=0) / np.maximum((~missing).sum(axis=0), 1), x)
    z = residual @ x / np.maximum(spreads(x) * np.linalg.norm(residual), 1e-30)
    return np.sort(ascending(-(z**2) / 2 - (0 if favour is None else np.log(favour)))[:most])


def fit_shrunken(
    x: Floats, weighted_y: Floats, weight: Floats, prior: Prior, favour: Floats | None = None
) -> Shrunken:
    """The posterior mean of an outcome given `x`, (n, p) (after Wang and others, 2020). Weights are
    precisions. The outcome comes multiplied by them, so that a weight may be zero.

    `favour` is each column's share of the prior. The shares are equal by default.
    """
    favour = np.full(x.shape[1], 1 / x.shape[1]) if favour is None else favour
    total = max(float(weight.sum()), 1e-300)
    mean = weighted_y.sum() / total
    residual = weighted_y - weight * mean
    library = Library.of(x, strongest(x, residual, _MOST_COLUMNS, favour))
    shapes, light, owners = library.shapes(x), weight.astype(np.float32), library.owners
    information = _information(np.square(shapes) @ light, shapes @ light, total)
    evidence = np.zeros(len(library.columns))
    np.maximum.at(
        evidence, owners, (shapes @ residual.astype(np.float32)) ** 2 / (information + prior.size**-2)
    )
    sides = library.sides(ascending(-evidence / 2 - np.log(favour[library.columns]))[:_PAIRED_COLUMNS])
    half_owners = np.tile(owners[sides], 2)
    first, second = pairs = np.nonzero(half_owners[:, None] < half_owners)
    terms = Terms(shapes, library.halves(shapes, sides), pairs)
    sums = terms.sums(weight)
    information, centres = _information(terms.squared().sums(weight), sums, total), sums / total
    # The prior is spread over all columns, so that screening for the strongest earns them no credit.
    own = favour[library.columns]
    per_half = (own / np.maximum(np.bincount(half_owners, minlength=len(own)), 1))[half_owners]
    corner_shares = 2 * per_half[first] * per_half[second] / max(float(1 - favour @ favour), 1e-9)
    # A graded column's slope is as likely as a yes-or-no column's, and its other shapes come on top.
    alone = library.shares / library.shares[owners] * own[owners]
    shares = np.append((1 - _CORNER_SHARE) * alone, _CORNER_SHARE * corner_shares)
    ridge = _Ridge(shapes[: len(library.columns)], weight, prior, screened=len(library.columns) < x.shape[1])
    parts = np.zeros((len(prior.single) + 1, len(shares)))
    fits, squares = np.zeros((len(parts), len(x))), np.zeros_like(parts)
    for index in list(range(len(parts))) * _SWEEPS:
        residual += weight * fits[index]
        if index < len(prior.single):
            chance = prior.single[index]
            parts[index], squares[index] = _single_effect(
                terms.sums(residual), information, shares * chance, 1 - chance, prior.size
            )
        else:
            parts[index, : len(library.columns)], covariance = ridge.posterior(residual)
        fits[index] = terms.combined(parts[index])
        fits[index] -= weight @ fits[index] / total
        residual -= weight * fits[index]
    by_column = (owners == np.arange(len(library.columns))[:, None]) * parts.sum(axis=0)[: len(shapes)]
    moments = parts, squares.sum(axis=0), covariance, (by_column.astype(np.float32) @ shapes).var(axis=1)
    return Shrunken(library, sides, pairs, centres, float(mean), *moments)


def _single_effect(
    score: Floats, information: Floats, chances: Floats, chance_of_none: float, size: float
) -> tuple[Floats, Floats]:
    """The posterior mean and mean square of each shape's coefficient, where at most one shape has any."""
    variance = (size * _SIZES[:, None]) ** 2
    precision = information + 1 / variance
    means = score / precision
    log_odds = score * means / 2 - np.log1p(variance * information) / 2 + np.log(chances / len(_SIZES))
    top = max(log_odds.max(), 0)
    odds = np.exp(log_odds - top)
    odds /= odds.sum() + chance_of_none * np.exp(-top)
    return (odds * means).sum(axis=0), (odds * (means**2 + 1 / precision)).sum(axis=0)


class _Ridge:
    """Many small slopes, averaged over their common size. Off where columns were screened on the outcome."""

    def __init__(self, slopes: Floats, weight: Floats, prior: Prior, screened: bool) -> None:
        self.slopes = slopes - (slopes @ weight / max(float(weight.sum()), 1e-300))[:, None]
        strengths, self.axes = np.linalg.eigh(self.slopes * weight @ self.slopes.T)
        self.strengths, self.chance = np.maximum(strengths, 0), 0.0 if screened else prior.ridge
        self.variance = (prior.size * _SIZES[:, None]) ** 2 / len(slopes)

    def posterior(self, residual: Floats) -> tuple[Floats, Floats]:
        """The mean and the covariance of the slopes."""
        score, precision = self.axes.T @ (self.slopes @ residual), self.strengths + 1 / self.variance
        means = score / precision
        log_odds = (score * means - np.log1p(self.variance * self.strengths)).sum(axis=1) / 2
        top = max(log_odds.max(), 0)
        odds = self.chance / len(_SIZES) * np.exp(log_odds - top)
        odds /= max(odds.sum() + (1 - self.chance) * np.exp(-top), 1e-300)
        mean = odds @ means
        covariance = means.T * odds @ means + np.diag(odds @ (1 / precision)) - np.outer(mean, mean)
        return self.axes @ mean, self.axes @ covariance @ self.axes.T


def _information(squares: Floats, sums: Floats, total: float) -> Floats:
    return np.maximum(squares.astype(float) - sums.astype(float) ** 2 / total, 0)
