"""What the SHAP figures draw: contributions, with the names and values of the variables behind them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.methods.arrays import Floats, Ints, ascending
from cohortlens.analytics.methods.learners.shapley import Contributions
from cohortlens.data.variables import Variable


@dataclass(frozen=True)
class Explanation:
    """`x` holds the variables' values as `Cohort.matrix` gives them, in the shape of `shares.values`."""

    shares: Contributions
    variables: Sequence[Variable]
    x: Floats
    # What the model's output measures, for the axis: "log odds of response".
    scale: str
    # What rises with that output, for captions: "probability of response".
    predicts: str
    # What a click on each row's dot passes: a `choices.patient_handle` as "$0", or a tuple as "$0", "$1".
    handles: Sequence[Any] = ()
    row_noun: str = "patient"
    # The packages that computed the values, for the methods paragraph.
    libraries: tuple[str, ...] = ()

    @property
    def ranking(self) -> Ints:
        """The variables, most important first."""
        return ascending(-self.shares.importance)

    def take(self, rows: Any) -> Explanation:
        handles = np.asarray(self.handles)[rows].tolist() if len(self.handles) else ()
        return replace(self, shares=self.shares.take(rows), x=self.x[rows], handles=handles)

    def shown(self, row: int, column: int) -> str:
        return value_text(self.variables[column], self.x[row, column])

    def importance_table(self) -> pl.DataFrame:
        order, importance = self.ranking, self.shares.importance
        return pl.DataFrame(
            {
                "variable": [self.variables[column].label for column in order],
                "mean_absolute_shap": importance[order],
                "share": importance[order] / (importance.sum() or 1),
            }
        )

    def row_table(self, row: int) -> pl.DataFrame:
        """One row's contributions, largest first."""
        order = ascending(-np.abs(self.shares.values[row]))
        return pl.DataFrame(
            {
                "variable": [self.variables[column].label for column in order],
                "value": [self.shown(row, column) for column in order],
                "shap": self.shares.values[row, order],
            }
        )


def value_text(variable: Variable, value: float) -> str:
    """A value from `Cohort.matrix`, as a reader knows it."""
    if np.isnan(value):
        return variable.missing_label
    if variable.kind == "category":
        return variable.levels[int(value)]
    return f"{wording.number(value, 0 if value == round(value) else None)} {variable.unit}".strip()
