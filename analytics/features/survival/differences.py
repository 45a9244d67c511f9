"""Differences from the reference group in a restricted mean or a share, taken within each study."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.p_values import Z_95, normal_p
from cohortlens.analytics.methods.testing.mantel_haenszel import mean_difference

METHODS = " Differences were taken within each study, and averaged with Cochran's weights."


@dataclass(frozen=True)
class StudyCurves[Curve]:
    """A curve for each group in each study where it has patients. `sizes` is groups by studies."""

    groups: Groups
    curves: dict[tuple[int, int], Curve]
    sizes: Ints

    @classmethod
    def of_one_study(cls, groups: Groups, curves: Sequence[Curve]) -> StudyCurves[Curve]:
        cells = {(code, 0): curve for code, curve in enumerate(curves)}
        return cls(groups, cells, np.bincount(groups.codes)[:, None])

    @classmethod
    def fitted(cls, groups: Groups, study: Ints, fit: Callable[[Ints], Curve]) -> StudyCurves[Curve]:
        """`fit` takes the rows of one group in one study."""
        sizes = np.zeros((len(groups), study.max() + 1), np.int64)
        np.add.at(sizes, (groups.codes, study), 1)
        cells = {
            (code, place): fit(np.flatnonzero((groups.codes == code) & (study == place)))
            for code, place in np.argwhere(sizes).tolist()
        }
        return cls(groups, cells, sizes)

    def differences(
        self, reference: int, times: Floats, read: Callable[[Curve, Floats], Sequence[Floats | float]]
    ) -> pl.DataFrame:
        """A row for each other group and time. `read` gives a curve's values and their standard errors."""
        values, errors = np.full((2, *self.sizes.shape, len(times)), np.nan)
        for cell, curve in self.curves.items():
            values[cell], errors[cell] = read(curve, times)
        labels, parts = self.groups.labels, []
        for code in np.delete(np.arange(len(labels)), reference):
            pair = np.array([reference, code])
            gap, error = mean_difference(values[pair], errors[pair] ** 2, 1.0 * self.sizes[pair][:, :, None])
            error = np.where(error > 0, error, np.nan)
            limits = {"low": gap - Z_95 * error, "high": gap + Z_95 * error, "p": normal_p(gap / error)}
            names = {"group": labels[code], "reference": labels[reference]}
            parts.append(frame(names | {"time": times, "difference": gap} | limits))
        return pl.concat(parts)
