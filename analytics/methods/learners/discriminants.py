"""Classifiers that model each class's features: naive Bayes, and discriminant analysis of components."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.learners import Learner, Model, Settings
from cohortlens.analytics.methods.learners.linear import LinearModel
from cohortlens.analytics.methods.scaling import Scaler
from cohortlens.analytics.methods.target import Target

_EXPLAINED = 0.95  # The share of variance kept. The rest would make the covariance near singular.


@dataclass(frozen=True)
class NaiveBayes(Model):
    """The log-odds are a quadratic in each standardised column."""

    scaler: Scaler
    squares: Floats
    slopes: Floats
    intercept: float

    def score(self, x: Floats) -> Floats:
        z = self.scaler(x)
        return np.square(z) @ self.squares + z @ self.slopes + self.intercept


def fit_naive_bayes(x: Floats, target: Target, _: Settings) -> Model:
    """Log-odds from `x`, (n, p). In a class, numbers are Gaussian and indicators smoothed Bernoulli."""
    scaler = Scaler.fit(x)
    z = scaler(x)
    # An indicator holds 0, 1 and at most one share that stands for missing.
    between = np.where((x > 0) & (x < 1), x, np.nan)
    binary = (
        (x.min(axis=0) == 0) & (x.max(axis=0) == 1) & ~(np.fmax.reduce(between) > np.fmin.reduce(between))
    )
    terms = []
    for rows in (~target.event, target.event):
        weight = target.weight[rows]
        mean = np.average(z[rows], axis=0, weights=weight)
        variance = np.maximum(np.average((z[rows] - mean) ** 2, axis=0, weights=weight), 0.01)
        gaussian = [-0.5 / variance, mean / variance, -0.5 * (mean**2 / variance + np.log(variance))]
        share = np.where(binary, (weight @ x[rows] + 1) / (weight.sum() + 2), 0.5)
        bernoulli = [0 * share, logit(share) * scaler.spread, logit(share) * scaler.centre + np.log1p(-share)]
        terms.append(np.where(binary, bernoulli, gaussian))
    squares, slopes, constants = terms[1] - terms[0]
    return NaiveBayes(scaler, squares, slopes, float(constants.sum() + logit(target.mean)), scale="log-odds")


def fit_pca_lda(x: Floats, target: Target, _: Settings) -> Model:
    """Linear discriminant log-odds from the leading components of `x`, (n, p): at most one per five rows."""
    scaler = Scaler.fit(x)
    z = scaler(x)
    singular, axes = np.linalg.svd(z, full_matrices=False)[1:]
    needed = np.searchsorted(np.cumsum(singular**2), _EXPLAINED * (singular**2).sum()) + 1
    axes = axes[: min(int(needed), max(len(x) // 5, 1))]
    components = z @ axes.T
    low, high = (
        np.average(components[rows], axis=0, weights=target.weight[rows])
        for rows in (~target.event, target.event)
    )
    within = components - np.where(target.event[:, None], high, low)
    covariance = within.T * target.weight @ within / target.weight.sum()
    direction = np.linalg.solve(covariance + 1e-8 * np.eye(len(axes)), high - low)
    coefficients = direction @ axes / scaler.spread
    intercept = logit(target.mean) - direction @ (high + low) / 2 - coefficients @ scaler.centre
    return LinearModel(coefficients, float(intercept), scale="log-odds")


LEARNERS = [
    Learner("naive-bayes", "Naive Bayes", ("class",), fit_naive_bayes, ("nb",)),
    Learner("pca-lda", "PCA-LDA", ("class",), fit_pca_lda, ("lda",)),
]
