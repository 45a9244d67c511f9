"""Variables as the complete numeric columns that learners take, learnt from training patients alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints, sum_by_owner
from cohortlens.data.variables import Variable

NUMBER = -1


@dataclass(frozen=True)
class Encoder:
    """A number keeps its column, and a category gets a 0/1 column for each level but its first.

    A missing number takes the training median. A missing category takes each level's training share, so that
    a patient who was not profiled counts as neither mutated nor wild type. Constant columns are dropped.
    """

    variables: tuple[Variable, ...]
    # For each column: its variable's index, the index of its level or NUMBER, and what stands for missing.
    owners: Ints
    levels: Ints
    fills: Floats
    # Pairs of a variable's index and a level that no training patient had. Such a level counts as missing.
    unseen: Ints

    @classmethod
    def fit(cls, variables: Sequence[Variable], values: Floats) -> Encoder:
        """`values` are the training rows of `features.values_of`."""
        missing = np.isnan(values)
        varies = np.fmin.reduce(values, axis=0) < np.fmax.reduce(values, axis=0)
        is_number = np.array([variable.kind == "number" for variable in variables], bool)
        medians = _medians(values, missing, is_number & varies)
        columns: list[tuple[int, int, float]] = []
        unseen: list[tuple[int, int]] = []
        for owner in np.flatnonzero(varies).tolist():
            if is_number[owner]:
                columns.append((owner, NUMBER, medians[owner]))
                continue
            counts = np.bincount(
                values[~missing[:, owner], owner].astype(np.int64), minlength=len(variables[owner].levels)
            )
            unseen += [(owner, level) for level in np.flatnonzero(counts == 0).tolist()]
            columns += [
                (owner, level, counts[level] / counts.sum()) for level in counts.nonzero()[0][1:].tolist()
            ]
        owners, levels, fills = np.array(columns, float).reshape(-1, 3).T
        return cls(
            tuple(variables),
            owners.astype(np.int64),
            levels.astype(np.int64),
            fills.copy(),
            np.array(unseen, np.int64).reshape(-1, 2),
        )

    def __call__(self, values: Floats) -> Floats:
        own = values[:, self.owners]
        for owner, level in self.unseen:
            own[np.ix_(values[:, owner] == level, self.owners == owner)] = np.nan
        missing, coded = np.isnan(own), np.flatnonzero(self.levels != NUMBER)
        own[:, coded] = own[:, coded] == self.levels[coded]
        np.copyto(own, self.fills, where=missing)
        return own

    def __len__(self) -> int:
        return len(self.owners)

    @property
    def names(self) -> list[str]:
        """`Age` or `Stage: IV`, for each column."""
        owners = (self.variables[owner] for owner in self.owners)
        return [
            variable.label if level == NUMBER else f"{variable.label}: {variable.levels[level]}"
            for variable, level in zip(owners, self.levels, strict=True)
        ]

    def keeping(self, columns: Ints | Bools) -> Encoder:
        """The encoder of some columns only. It still takes the values of all variables."""
        return replace(
            self, owners=self.owners[columns], levels=self.levels[columns], fills=self.fills[columns]
        )

    def by_variable(self, by_column: Floats) -> Floats:
        """Sum each row over each variable's columns. Unused variables get 0."""
        return sum_by_owner(by_column, self.owners, len(self.variables))


def _medians(values: Floats, missing: Bools, wanted: Bools) -> Floats:
    """Sorting puts NaN last, which is several times quicker than `nanmedian` on wide data."""
    medians = np.zeros(values.shape[1])
    ranked, known = np.sort(values[:, wanted], axis=0), (~missing[:, wanted]).sum(axis=0)
    columns = np.arange(len(known))
    medians[wanted] = (ranked[(known - 1) // 2, columns] + ranked[known // 2, columns]) / 2
    return medians
