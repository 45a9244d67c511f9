"""A regression that stays flat unless the evidence bends it.

The fit is a constant, a few single effects and a ridge term. Each single effect is the posterior mean over
"nothing" and a library of shapes: a slope, a step or a bump in one column, or a corner of two (after Wang
and others, 2020, "A simple new approach to variable selection in regression").

A modifier that acts in one arm alone also shows in the outcomes of both arms pooled. That evidence is
independent of the contrast between the arms, so a single effect may draw on both.
"""

from dataclasses import dataclass

import numpy as np

from cohortlens.analytics.methods.arrays import Floats, Ints, ascending
from cohortlens.analytics.methods.effects.shapes import Library, Terms, beyond_constant

_MOST_COLUMNS = 30
_PAIRED_COLUMNS = 6
_SWEEPS = 3
_CORNER_SHARE = 0.25
_SIZES = np.array([0.7, 1.3])
# The prior chances that a modifier's pooled effect is unrelated to it, or is all from the treated arm, or is
# all from the control arm. The last two are equal, so that it does not matter which arm is called control.
_KINDS = np.array([0.5, 0.25, 0.25])
_PROGNOSTIC = 0.3  # The prior chance that a shape has a pooled effect for some other reason.


@dataclass(frozen=True)
class Prior:
    # The typical size of a step, and for each single effect, and then the ridge term, the chance of any.
    size: float
    single: tuple[float, ...]
    ridge: float


@dataclass(frozen=True)
class Pooled:
    """Each patient's observed minus expected events, with no covariate, and the variance of that."""

    residual: Floats
    variance: Floats
    treated_share: float


@dataclass(frozen=True)
class _Kinds:
    """What the pooled outcomes add to a single effect's evidence, as kinds of modifier by terms."""

    # The pooled effect that a unit of each kind brings.
    leans: Floats
    score: Floats
    information: Floats
    log_odds: Floats
    # The pooled effect that the term would be given otherwise, and which this kind takes the place of.
    rivals: Floats
    # Each patient's pooled residual, after all slopes.
    left: Floats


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
    # What the single effects add to the pooled effect: its means, and its mean products with them.
    pooled_means: Floats
    pooled_products: Floats
    pooled_residual: Floats

    def __call__(self, x: Floats) -> Floats:
        return self.constant + self._centred(self._terms(x), self.parts.sum(axis=0))

    def variance(self, x: Floats) -> Floats:
        """The posterior variance of the fit's distance from its constant."""
        terms, slopes = self._terms(x), slice(len(self.covariance))
        single = self._covariance(terms, self.parts[:-1], self.squares)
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
        pooled = self._covariance(self._terms(x), self.pooled_means, self.pooled_products)
        pull = variance * (weighted_y - weight * self(x)) + pooled * self.pooled_residual
        return pull / np.maximum(1 - variance * weight, 0.5)

    def _covariance(self, terms: Terms, means: Floats, products: Floats) -> Floats:
        """Of the single effects with other coefficients of the same terms, given their moments."""
        total = terms.squared().combined(products) + products @ self.centres**2
        total -= 2 * terms.combined(products * self.centres)
        pairs = zip(self.parts[:-1], means, strict=True)
        return total - sum(self._centred(terms, own) * self._centred(terms, other) for own, other in pairs)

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
    x: Floats,
    weighted_y: Floats,
    weight: Floats,
    prior: Prior,
    favour: Floats | None = None,
    pooled: Pooled | None = None,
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
    information = beyond_constant(np.square(shapes) @ light, shapes @ light, total)
    evidence = np.zeros(len(library.columns))
    np.maximum.at(
        evidence, owners, (shapes @ residual.astype(np.float32)) ** 2 / (information + prior.size**-2)
    )
    sides = library.sides(ascending(-evidence / 2 - np.log(favour[library.columns]))[:_PAIRED_COLUMNS])
    half_owners = np.tile(owners[sides], 2)
    first, second = pairs = np.nonzero(half_owners[:, None] < half_owners)
    terms = Terms(shapes, library.halves(shapes, sides), pairs)
    information, centres = terms.information(weight), terms.sums(weight) / total
    term_owners = np.hstack([[owners, owners], [half_owners[first], half_owners[second]]])
    kinds = _kinds(terms, term_owners, pooled, prior.size)
    # The prior is spread over all columns, so that screening for the strongest earns them no credit.
    own = favour[library.columns]
    per_half = (own / np.maximum(np.bincount(half_owners, minlength=len(own)), 1))[half_owners]
    corner_shares = 2 * per_half[first] * per_half[second] / max(float(1 - favour @ favour), 1e-9)
    # A graded column's slope is as likely as a yes-or-no column's, and its other shapes come on top.
    alone = library.shares / library.shares[owners] * own[owners]
    shares = np.append((1 - _CORNER_SHARE) * alone, _CORNER_SHARE * corner_shares)
    ridge = _Ridge(shapes[: len(library.columns)], weight, prior, screened=len(library.columns) < x.shape[1])
    parts = np.zeros((len(prior.single) + 1, len(shares)))
    fits = np.zeros((len(parts), len(x)))
    chances, means, squares = np.zeros((3, len(prior.single), *kinds.score.shape))
    for index in list(range(len(parts))) * _SWEEPS:
        residual += weight * fits[index]
        if index < len(prior.single):
            chance = prior.single[index]
            chances[index], means[index], squares[index] = _single_effect(
                terms.sums(residual) + kinds.score,
                information + kinds.information,
                np.log(shares * chance) + kinds.log_odds,
                1 - chance,
                prior.size,
            )
            parts[index] = means[index].sum(axis=0)
        else:
            parts[index, : len(library.columns)], covariance = ridge.posterior(residual)
        fits[index] = terms.combined(parts[index])
        fits[index] -= weight @ fits[index] / total
        residual -= weight * fits[index]
    by_column = (owners == np.arange(len(library.columns))[:, None]) * parts.sum(axis=0)[: len(shapes)]
    moments = parts, squares.sum(axis=(0, 1)), covariance, (by_column.astype(np.float32) @ shapes).var(axis=1)
    pooled_means = kinds.leans @ means - (kinds.rivals * chances).sum(axis=1)
    products = (kinds.leans @ squares - (kinds.rivals * means).sum(axis=1)).sum(axis=0)
    return Shrunken(library, sides, pairs, centres, float(mean), *moments, pooled_means, products, kinds.left)


def _kinds(terms: Terms, owners: Ints, pooled: Pooled | None, size: float) -> _Kinds:
    """`owners`, (2, terms), holds the columns of each term: the same one twice, but for a corner."""
    if pooled is None:
        nothing = np.zeros((1, owners.shape[1]))
        return _Kinds(np.zeros(1), nothing, nothing, nothing, nothing, np.zeros(terms.shapes.shape[1]))
    variance, slopes = pooled.variance, terms.shapes[: owners.max() + 1].astype(float)
    slopes -= (slopes @ variance / max(float(variance.sum()), 1e-300))[:, None]
    precision = slopes * variance @ slopes.T + np.eye(len(slopes)) / size**2
    explained = np.linalg.solve(precision, slopes @ pooled.residual)[:, None] * slopes * variance
    left = pooled.residual - explained.sum(axis=0)
    # A term is judged after the other columns' slopes, lest it borrow the prognosis of one that it follows.
    own = (terms.sums(row) * (owners == column).any(axis=0) for column, row in enumerate(explained))
    score, information = sum(own, terms.sums(left)), terms.information(variance)
    factors, precision = _log_factors(score, information, size)
    factors += np.log(_PROGNOSTIC / len(_SIZES))
    otherwise = np.logaddexp(np.log1p(-_PROGNOSTIC), np.logaddexp.reduce(factors))
    rival = (np.exp(factors - otherwise) * score / precision).sum(axis=0)
    leans, related = np.array([0, pooled.treated_share, pooled.treated_share - 1]), np.array([[0], [1], [1]])
    log_odds = np.log(_KINDS)[:, None] - related * otherwise
    return _Kinds(
        leans, np.outer(leans, score), np.outer(leans**2, information), log_odds, related * rival, left
    )


def _log_factors(score: Floats, information: Floats, size: float) -> tuple[Floats, Floats]:
    """By size of effect: each coefficient's log Bayes factor against zero, and its posterior precision."""
    variance = np.multiply.outer((size * _SIZES) ** 2, np.ones_like(information))
    precision = information + 1 / variance
    return (score**2 / precision - np.log(variance * precision)) / 2, precision


def _single_effect(
    score: Floats, information: Floats, log_chances: Floats, chance_of_none: float, size: float
) -> tuple[Floats, Floats, Floats]:
    """Each coefficient's posterior chance, mean and mean square, where at most one is not zero."""
    factors, precision = _log_factors(score, information, size)
    means, log_odds = score / precision, factors + log_chances - np.log(len(_SIZES))
    top = max(log_odds.max(), 0)
    odds = np.exp(log_odds - top)
    odds /= odds.sum() + chance_of_none * np.exp(-top)
    return odds.sum(axis=0), (odds * means).sum(axis=0), (odds * (means**2 + 1 / precision)).sum(axis=0)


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
