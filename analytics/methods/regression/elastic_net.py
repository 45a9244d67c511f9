"""LASSO, ridge and elastic-net paths for Cox, logistic and linear models, with cross-validation.

The objective is glmnet's (Friedman and others 2010; Simon and others 2011): minus the mean log-likelihood
plus λ(mixing·|β|₁ + (1 − mixing)·|β|²/2) on standardised columns. Tied times follow Efron.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints, ascending
from cohortlens.analytics.methods.regression import coordinate_descent
from cohortlens.analytics.methods.scaling import Scaler
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.risk_sets import among, risk_sets
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation.folds import balanced_folds

TOLERANCE = 1e-8
_FAMILIES = {
    "number": coordinate_descent.LINEAR,
    "class": coordinate_descent.LOGISTIC,
    "survival": coordinate_descent.COX,
}
_PENALTIES = 100
_MANY_ROWS = 2000
# A rough path has a third as many penalties, each solved to this.
_ROUGH_TOLERANCE = 1e-5
_STRETCH = 10
# So few columns are all fitted from the start. A rough path bears twice as many.
_FEW_COLUMNS = 32
_MOST_METRICS = 60
_MOST_IN_MODEL = 3000
# Cross-validation ends once the deviance has stayed above its least for so many steps, and by so much.
_STEPS_PAST, _DEVIANCE_PAST = 15, 20


@dataclass(frozen=True)
class PenaltyPath:
    """Penalties from the largest down. `coefficients` is penalties by columns, in the columns' own units."""

    lambdas: Floats
    coefficients: Floats
    intercepts: Floats
    # Each column's standard deviation, by which its coefficient was penalised.
    spread: Floats


@dataclass(frozen=True)
class ValidatedPath(PenaltyPath):
    """`deviance` is per patient, held out. `out_of_sample` holds held-out scores at the `best` penalty."""

    deviance: Floats
    deviance_se: Floats
    best: int
    out_of_sample: Floats

    @property
    def sparsest(self) -> int:
        """The largest penalty within one standard error of the best."""
        return int(np.argmax(self.deviance <= self.deviance[self.best] + self.deviance_se[self.best]))


def fit_path(
    x: Floats,
    target: Target,
    mixing: float = 1.0,
    lambdas: Floats | None = None,
    tolerance: float = TOLERANCE,
) -> PenaltyPath:
    """Coefficients of `x`, (n, p), at each penalty (Friedman and others, 2010). `mixing` is 1 for the LASSO
    and 0 for ridge. The path ends early where the fit would diverge."""
    design = _Design(x, target, mixing, tolerance)
    walk = _Walk(design, np.full(len(x), True))
    penalties = walk.grid() if lambdas is None else np.asarray(lambdas, float) / design.y_spread
    solved = []
    for stretch in design.stretches(penalties):
        solved.append(walk.on(stretch))
        if len(solved[-1]) < len(stretch):
            break
    return PenaltyPath(*design.in_own_units(penalties, np.vstack(solved)))


def cross_validate(
    x: Floats,
    target: Target,
    mixing: float = 1.0,
    seed: int = 0,
    folds: Ints | None = None,
    rough: bool = False,
) -> ValidatedPath:
    """`fit_path` with its held-out deviance, over `folds`, (n,), or five. All folds go down it together.

    A `rough` path predicts as well in half the time, but its coefficients are not glmnet's to the digit.
    """
    design, stride = _Design(x, target, mixing, rough=rough), 3 if rough else 1
    folds = balanced_folds(target, 5, seed) if folds is None else folds
    held_out = [folds == fold for fold in np.unique(folds)]
    walks = [_Walk(design, ~rows) for rows in (np.full(len(x), False), *held_out)]
    shares = np.array([design.target.weight[rows].sum() for rows in held_out]) / design.target.weight.sum()
    penalties = walks[0].grid(stride)
    solved, deviances, scores = [], [], []
    for stretch in design.stretches(penalties, stride):
        steps = [walk.judged(stretch) for walk in walks]
        reached = min(len(step[0]) for step in steps)
        solved.append(steps[0][0][:reached])
        deviances.append(np.column_stack([step[1][:reached] for step in steps[1:]]))
        scores.append(sum(step[2][:reached] for step in steps[1:]))
        total = np.vstack(deviances).sum(axis=1)
        past = (
            stride * (len(total) - total.argmin()) > _STEPS_PAST and total[-1] - total.min() > _DEVIANCE_PAST
        )
        if past or reached < len(stretch):
            break
    by_fold = np.vstack(deviances) * design.y_spread**2 / (shares * len(x))
    mean = by_fold @ shares
    best = int(mean.argmin())
    return ValidatedPath(
        *design.in_own_units(penalties, np.vstack(solved)),
        deviance=mean,
        deviance_se=np.sqrt((by_fold - mean[:, None]) ** 2 @ shares / max(len(shares) - 1, 1)),
        best=best,
        out_of_sample=np.vstack(scores)[best] * design.y_spread,
    )


class _Design:
    """Standardised columns by rows, after a first for the intercept. Ridge works on principal axes."""

    def __init__(
        self, x: Floats, target: Target, mixing: float, tolerance: float = TOLERANCE, *, rough: bool = False
    ) -> None:
        self.mixing, self.family = float(mixing), _FAMILIES[target.task]
        self.tolerance = _ROUGH_TOLERANCE if rough else tolerance
        self.scaler = Scaler.fit(x, target.weight)
        z, self.axes = self.scaler(x), None
        if mixing == 0:
            left, singular, self.axes = np.linalg.svd(z, full_matrices=False)
            z = left * singular
        self.columns = np.empty((z.shape[1] + 1, len(x)))
        self.columns[0], self.columns[1:] = self.family != coordinate_descent.COX, z.T
        self.is_narrow = len(self.columns) <= _FEW_COLUMNS * (2 if rough else 1)
        self.y_spread = 1.0
        if target.task == "number":
            self.y_spread = (
                float(np.sqrt(np.average((target.y - target.mean) ** 2, weights=target.weight))) or 1
            )
        self.target = Target(
            target.task, target.y / self.y_spread, target.event, target.weight / target.weight.mean()
        )
        self.sets = risk_sets(target.y, target.event)

    def stretches(self, penalties: Floats, stride: int = 1) -> list[Floats]:
        length = math.ceil(_STRETCH / stride) * (5 if self.is_narrow else 1)
        return [penalties[start : start + length] for start in range(0, len(penalties), length)]

    def in_own_units(self, penalties: Floats, solved: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        standardised = solved[:, 1:] if self.axes is None else solved[:, 1:] @ self.axes
        coefficients = self.y_spread * standardised / self.scaler.spread
        intercepts = self.y_spread * solved[:, 0] - coefficients @ self.scaler.centre
        spread = np.where(np.isfinite(self.scaler.spread), self.scaler.spread, 0)
        return self.y_spread * penalties[: len(solved)], coefficients, intercepts, spread


class _Walk:
    """The fit to some rows, on its way down the path."""

    def __init__(self, design: _Design, rows: Bools) -> None:
        self.design, self.held_out, target = design, ~rows, design.target
        sets = among(design.sets, rows)
        order = sets.patient if design.family == coordinate_descent.COX else np.flatnonzero(rows)
        weight = target.weight[order] / target.weight[order].sum()
        self.loss = coordinate_descent.Loss(design.family, order, target.y[order], weight, sets)
        self.beta = np.zeros(len(design.columns))
        if design.family != coordinate_descent.COX:
            mean = weight @ self.loss.y
            self.beta[0] = (
                logit(np.clip(mean, 1e-6, 1 - 1e-6)) if design.family == coordinate_descent.LOGISTIC else mean
            )
        left = np.empty((1, len(order)))
        coordinate_descent.residuals(self.loss, np.full(len(order), self.beta[0]), left[0])
        self.pull = self._pulls(left)[0]

    def grid(self, stride: int = 1) -> Floats:
        design = self.design
        largest = max(self.pull.max(), 1e-9) * (1 + 1e-9) / max(design.mixing, 0.001)
        ratio = 1e-6 if design.mixing == 0 else 1e-2 if len(self.beta) > len(self.held_out) else 1e-4
        # With so many rows for each column the penalty hardly matters, and a coarse grid fits as well.
        is_tall = len(self.held_out) > max(_MANY_ROWS, 100 * len(self.beta))
        return largest * np.geomspace(1, ratio, _PENALTIES // (4 if is_tall else stride))

    def on(self, penalties: Floats) -> Floats:
        """The solutions for the next penalties, on a working set that grows until no column objects."""
        limits = self.design.mixing * penalties
        few = self.design.is_narrow or not self.design.mixing
        working = self._joining(self.beta != 0, self.pull / max(limits[-1], 1e-300) / 0.9) | few
        solutions, done = np.zeros((len(penalties), len(self.beta))), 0
        while done < len(penalties) and (working.sum() <= _MOST_IN_MODEL or few):
            chosen = np.flatnonzero(working)
            solved, left = self._descend(chosen, penalties[done:])
            if not len(solved):
                break
            if few:
                self.beta = solved[-1].copy()
                return solved
            pulls = self._pulls(left)
            excess = np.where(working, 0, pulls / np.maximum(limits[done:][: len(solved), None], 1e-300))
            valid = int(np.append(excess.max(axis=1) > 1, True).argmax())
            solutions[done : done + valid, chosen] = solved[:valid]
            last = min(valid, len(solved) - 1)
            self.beta[chosen], self.pull, done = solved[last], pulls[last], done + valid
            if valid == len(solved):
                break
            working = self._joining(working, excess.max(axis=0) / 0.95)
        return solutions[:done]

    def judged(self, penalties: Floats) -> tuple[Floats, Floats, Floats]:
        """The next solutions, with the deviance and the scores (0 elsewhere) of the rows left out."""
        solutions, design = self.on(penalties), self.design
        used = np.flatnonzero(solutions.any(axis=0))
        etas = solutions[:, used] @ design.columns[used]
        if design.family != coordinate_descent.COX:
            deviance = 2 * design.target[self.held_out].losses(etas[:, self.held_out]).sum(axis=1)
        elif self.held_out.any():
            # Verweij and van Houwelingen: the held-out rows' share of the whole partial likelihood.
            parts = [cox.log_likelihood(self.loss.sets, e) - cox.log_likelihood(design.sets, e) for e in etas]
            deviance = 2 * np.array(parts)
        else:
            deviance = np.zeros(len(etas))
        return solutions, np.nan_to_num(deviance, nan=1e100), etas * self.held_out

    def _joining(self, members: Bools, urgency: Floats) -> Bools:
        """The members, the intercept, and the most urgent others, but never very many at once."""
        outside = np.flatnonzero(~members & (urgency > 1))
        joined = members.copy()
        joined[outside[ascending(-urgency[outside])[: 64 + members.sum()]]] = joined[0] = True
        return joined

    def _descend(self, chosen: Ints, penalties: Floats) -> tuple[Floats, Floats]:
        design, beta = self.design, self.beta[chosen]
        columns = np.take(design.columns[chosen], self.loss.rows, axis=1)
        solutions = np.empty((len(penalties), len(chosen)))
        left = np.empty((len(penalties), columns.shape[1]))
        done = 0
        for _ in range(_MOST_METRICS):
            gram = coordinate_descent.metric(self.loss, columns, beta)
            settings = (penalties[done:], design.mixing, design.tolerance)
            done += coordinate_descent.descend(
                self.loss, columns, gram, *settings, beta, solutions[done:], left[done:]
            )
            if done == len(penalties):
                break
        return solutions[:done], left[:done]

    def _pulls(self, left: Floats) -> Floats:
        padded = np.zeros((len(left), len(self.held_out)))
        padded[:, self.loss.rows] = left
        return np.abs(padded @ self.design.columns.T)
