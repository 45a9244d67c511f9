"""The ways in which an effect may follow the covariates: slopes, steps, bumps, and corners of two."""

from dataclasses import dataclass, replace

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints

# Quantiles of the steps in a column, and which of them also bound corners.
_STEPS = np.linspace(0.1, 0.9, 17)
_CORNER_STEPS = (4, 8, 12)
_SLOPE_SHARE, _STEP_SHARE, _BUMP_SHARE = 0.5, 0.42, 0.08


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

    def information(self, weight: Floats) -> Floats:
        """On each term's coefficient, beside a constant."""
        return beyond_constant(self.squared().sums(weight), self.sums(weight), float(weight.sum()))


def beyond_constant(squares: Floats, sums: Floats, total: float) -> Floats:
    """Weighted sums of squares around the mean, given the `total` weight."""
    return np.maximum(squares.astype(float) - sums.astype(float) ** 2 / max(total, 1e-300), 0)
