"""A regression that stays flat unless the evidence bends it.

The fit is a constant, a few single effects and a ridge term. Each single effect is the posterior mean over
"nothing" and a library of shapes: a slope, a step or a bump in one column, or a corner of two (after Wang
and others, 2020, "A simple new approach to variable selection in regression").
"""

from dataclasses import dataclass

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints, ascending

_MOST_COLUMNS = 30
_PAIRED_COLUMNS = 6
_SWEEPS = 3
# Quantiles of the steps in a column, and which of them also bound corners.
_STEPS = np.array([0.12, 0.21, 0.3, 0.4, 0.5, 0.6, 0.7, 0.79, 0.88])
_CORNER_STEPS = (2, 4, 6)
_SLOPE_SHARE, _STEP_SHARE, _BUMP_SHARE = 0.5, 0.42, 0.08
_CORNER_SHARE = 0.25
SIZES = np.array([0.5, 1.0, 2.0])


@dataclass(frozen=True)
class Prior:
    # The typical size of a step, and for each single effect, and then the ridge term, the chance of any.
    size: float
    single: tuple[float, ...]
    ridge: float


@dataclass(frozen=True)
class Library:
    """Shapes of some columns: every slope, then the steps and the bumps of those with over two values."""

    columns: Ints
    centre: Floats
    spread: Floats
    graded: Ints
    cuts: Floats

    @classmethod
    def of(cls, x: Floats, columns: Ints, detailed: Bools | bool = True) -> "Library":
        """Columns that are not `detailed` get their slope alone."""
        own = x[:, columns]
        ranked = np.sort(own, axis=0)
        graded = np.flatnonzero((np.diff(ranked, axis=0) > 0).sum(axis=0) > 1)
        spread = np.where(ranked[-1] > ranked[0], ranked[-1] - ranked[0], 1.0)
        spread[graded] = 2 * own[:, graded].std(axis=0)
        graded = graded[np.broadcast_to(detailed, len(columns))[graded]]
        cuts = ranked[(_STEPS * len(x)).astype(int)][:, graded].T
        return cls(columns, own.mean(axis=0), spread, graded, cuts)

    def shapes(self, x: Floats) -> Floats:
        own = np.ascontiguousarray(x[:, self.columns].T)
        slopes = np.clip((own - self.centre[:, None]) / self.spread[:, None], -1.25, 1.25)
        steps = (own[self.graded, None] > self.cuts[:, :, None]).reshape(-1, len(x))
        return np.concatenate([slopes, steps, np.exp(-4 * slopes[self.graded] ** 2)], dtype=np.float32)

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
        """The shapes whose sign halves these columns."""
        found = []
        for column in own:
            place = np.flatnonzero(self.graded == column)
            first = len(self.columns) + len(_STEPS) * place
            found += list(first + _CORNER_STEPS) if place.size else [column]
        return np.array(found, np.int64)


@dataclass(frozen=True)
class Shrunken:
    library: Library
    constant: float
    coefficients: Floats
    sides: Ints
    corners: Floats

    def __call__(self, x: Floats) -> Floats:
        shapes = self.library.shapes(x)
        return self.constant + _combined(shapes, _halves(shapes, self.sides), self.coefficients, self.corners)


def spreads(x: Floats) -> Floats:
    """Each column's standard deviation, without the copy of wide data that `std` makes."""
    squares = np.einsum("ij,ij->j", x, x) / len(x)
    return np.sqrt(np.maximum(squares - x.mean(axis=0) ** 2, 1e-12 * squares))


def strongest(x: Floats, residual: Floats, most: int, favour: Floats | None = None) -> Ints:
    """The columns likeliest to explain a residual of mean zero, given their priors; all, if there are few."""
    if x.shape[1] <= most:
        return np.arange(x.shape[1])
    z = residual @ x / np.maximum(spreads(x) * np.linalg.norm(residual), 1e-30)
    return np.sort(ascending(-(z**2) / 2 - (0 if favour is None else np.log(favour)))[:most])


def fit_shrunken(
    x: Floats, weighted_y: Floats, weight: Floats, prior: Prior, favour: Floats | None = None
) -> Shrunken:
    """Weights are precisions. The outcome comes multiplied by them, so that a weight may be zero.

    `favour` is each column's share of the prior. The shares are equal by default.
    """
    favour = np.full(x.shape[1], 1 / x.shape[1]) if favour is None else favour
    total = max(weight.sum(), 1e-300)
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
    halves, half_owners = _halves(shapes, sides), np.tile(owners[sides], 2)
    first, second = np.nonzero(half_owners[:, None] < half_owners)
    inside = (halves * light @ halves.T)[first, second]
    information = np.append(information, _information(inside, inside, total))
    # The prior is spread over all columns, so that screening for the strongest earns them no credit.
    own = favour[library.columns]
    per_half = (own / np.maximum(np.bincount(half_owners, minlength=len(own)), 1))[half_owners]
    corner_shares = 2 * per_half[first] * per_half[second] / max(float(1 - favour @ favour), 1e-9)
    shares = np.append((1 - _CORNER_SHARE) * library.shares * own[owners], _CORNER_SHARE * corner_shares)
    ridge = _Ridge(shapes[: len(library.columns)], weight, prior, screened=len(library.columns) < x.shape[1])
    parts = np.zeros((len(prior.single) + 1, len(shares)))
    fits, corners = np.zeros((len(parts), len(x))), np.zeros((len(halves), len(halves)))
    for index in list(range(len(parts))) * _SWEEPS:
        residual += weight * fits[index]
        if index < len(prior.single):
            left = residual.astype(np.float32)
            score = np.append(shapes @ left, (halves * left @ halves.T)[first, second])
            parts[index] = _single_effect(score, information, shares * prior.single[index], prior, index)
        else:
            parts[index, : len(library.columns)] = ridge.coefficients(residual)
        corners[first, second] = parts[index, len(shapes) :]
        fits[index] = _combined(shapes, halves, parts[index, : len(shapes)], corners)
        fits[index] -= weight @ fits[index] / total
        residual -= weight * fits[index]
    coefficients, corners[first, second] = np.split(parts.sum(axis=0), [len(shapes)])
    constant = mean - weight @ _combined(shapes, halves, coefficients, corners) / total
    return Shrunken(library, float(constant), coefficients, sides, corners)


def _single_effect(score: Floats, information: Floats, chance: Floats, prior: Prior, index: int) -> Floats:
    """Each shape's posterior mean coefficient, where at most one shape has any."""
    variance = (prior.size * SIZES[:, None]) ** 2
    means = score / (information + 1 / variance)
    log_odds = score * means / 2 - np.log1p(variance * information) / 2 + np.log(chance / len(SIZES))
    top = max(log_odds.max(), 0)
    odds = np.exp(log_odds - top)
    return (odds * means).sum(axis=0) / (odds.sum() + (1 - prior.single[index]) * np.exp(-top))


class _Ridge:
    """Many small slopes, averaged over their common size. Off where columns were screened on the outcome."""

    def __init__(self, slopes: Floats, weight: Floats, prior: Prior, screened: bool) -> None:
        self.slopes = slopes - (slopes @ weight / max(weight.sum(), 1e-300))[:, None]
        strengths, self.axes = np.linalg.eigh(self.slopes * weight @ self.slopes.T)
        self.strengths, self.chance = np.maximum(strengths, 0), 0.0 if screened else prior.ridge
        self.variance = (prior.size * SIZES[:, None]) ** 2 / len(slopes)

    def coefficients(self, residual: Floats) -> Floats:
        score = self.axes.T @ (self.slopes @ residual)
        means = score / (self.strengths + 1 / self.variance)
        log_odds = (score * means - np.log1p(self.variance * self.strengths)).sum(axis=1) / 2
        top = max(log_odds.max(), 0)
        odds = self.chance / len(SIZES) * np.exp(log_odds - top)
        return self.axes @ (odds @ means) / max(odds.sum() + (1 - self.chance) * np.exp(-top), 1e-300)


def _information(squares: Floats, sums: Floats, total: float) -> Floats:
    return np.maximum(squares.astype(float) - sums.astype(float) ** 2 / total, 0)


def _halves(shapes: Floats, sides: Ints) -> Floats:
    upper = shapes[sides] > 0
    return np.concatenate([upper, ~upper], dtype=np.float32)


def _combined(shapes: Floats, halves: Floats, coefficients: Floats, corners: Floats) -> Floats:
    paired = np.einsum("ij,ij->j", corners.astype(np.float32) @ halves, halves)
    return (coefficients.astype(np.float32) @ shapes + paired).astype(float)
