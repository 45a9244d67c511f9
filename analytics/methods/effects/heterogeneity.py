"""A test of whether the effect differs among patients, which needs no random split of them.

Forecast each patient's score from the patients before, by a Bayesian regression, and add up how much better
than the average those forecasts do. That total is the regression's Bayes factor, and so is the same in every
order of patients. Where effects are equal, a score is as likely to fall on either side of the average, so
the total is ranked among those that random signs give.
"""

import math
from collections.abc import Iterator

import numpy as np

from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.effects.shapes import Library
from cohortlens.analytics.methods.effects.two_arms import TwoArms

_DRAWS = 2000
# Past this many patients, signs are drawn for blocks of them.
_MOST_BLOCKS = 1000
_CELLS_AT_ONCE = 50_000
# The likely sizes of a step, in standard deviations of the scores.
_SIZES = (0.15, 0.3, 0.6)
# The prior chance of many small slopes, as against one shape.
_MANY_SLOPES = 0.25
# A column with less of the prior than this, such as one gene of thousands, is tried only as a single slope.
_LEAST_FAVOUR = 0.003


def heterogeneity_p(study: TwoArms, scores: Floats) -> float:
    """The p of equal effects from doubly robust `scores`, (n,), by sign flips (Hemerik and others, 2020)."""
    weight = study.precision
    residual = scores - np.average(scores, weights=weight)
    pull = weight * residual / (np.sqrt(np.mean(weight * residual**2)) or 1.0)
    blocks = min(len(study), _MOST_BLOCKS)
    # The draws only stand in for all patterns of signs, so they need not follow the analysis's seed.
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (blocks, _DRAWS + 1))
    signs[:, 0] = 1
    favour = np.full(study.x.shape[1], 1 / study.x.shape[1]) if study.favour is None else study.favour
    factors, slopes = np.zeros(_DRAWS + 1), []
    width = math.ceil(_CELLS_AT_ONCE / len(study))
    for columns in np.split(np.arange(len(favour)), range(width, len(favour), width)):
        leading = favour[columns] >= _LEAST_FAVOUR
        library = Library.of(study.measured, columns, leading)
        shapes = library.shapes(study.measured)
        terms = _by_block((shapes - (shapes @ weight / len(study))[:, None]) * pull, blocks)
        shares = (1 - _MANY_SLOPES) * library.shares * favour[columns][library.owners]
        factors += sum(shares.astype(np.float32) @ _capped_exp(own) for own in _log_factors(terms, signs))
        slopes.append((terms[: len(columns)] * np.sqrt(favour[columns, None]))[leading])
    _, strengths, axes = np.linalg.svd(np.concatenate(slopes), full_matrices=False)
    for own in _log_factors(strengths[:, None] * axes, signs):
        factors += _MANY_SLOPES * _capped_exp(own.sum(axis=0))
    factors /= len(_SIZES)
    # Under random signs the factor's mean is at most 1, so its inverse bounds p past the reach of the draws.
    return float(min(np.mean(factors >= factors[0]), 1 / factors[0]))


def _by_block(terms: Floats, blocks: int) -> Floats:
    padded = np.pad(terms, ((0, 0), (0, -terms.shape[1] % blocks)))
    return padded.reshape(len(terms), -1, blocks).sum(axis=1)


def _log_factors(terms: Floats, signs: Floats) -> Iterator[Floats]:
    """For each size of effect, the log Bayes factors against no effect, as shapes by patterns of signs."""
    terms = terms.astype(np.float32)
    squares, information = np.square(terms @ signs), np.square(terms).sum(axis=1, keepdims=True)
    for variance in np.square(_SIZES).tolist():
        logs = squares * (0.5 / (information + 1 / variance))
        logs -= np.log1p(variance * information) / 2
        yield logs


def _capped_exp(logs: Floats) -> Floats:
    return np.exp(np.clip(logs, -60, 80, out=logs), out=logs)
