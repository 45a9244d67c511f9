"""A key for each patient that does not depend on where they stand in the file.

Every analysis gets its patients in the order of their keys, so sorting a file changes no random draw.
"""

import weakref
from collections.abc import Iterable

import numpy as np
import polars as pl

from cohortlens.analytics.methods.arrays import Ints
from cohortlens.analytics.methods.validation.folds import scrambled
from cohortlens.data.cohort import Cohort
from cohortlens.data.variables import CLINICAL_BLOCKS, ROW_NUMBERS, Variable

_MOST_TELLING = 100
# By the `id` of a frame, which subgroups share: each row's key, and its place among the keys.
_known: dict[int, tuple[Ints, Ints]] = {}


def keys(cohort: Cohort) -> Ints:
    return _of_whole(cohort)[0][cohort.positions]


def in_key_order(cohort: Cohort) -> Cohort:
    """The same patients. `positions` still gives their rows in the file."""
    return cohort.subset(np.argsort(_of_whole(cohort)[1][cohort.positions], kind="stable"))


def text_keys(texts: pl.Series) -> Ints:
    """A 64-bit key for each text, which rests on that text alone."""
    encoded, keys = texts.cast(pl.Binary).to_numpy().astype(bytes), np.zeros(len(texts), np.uint64)
    words = -(-encoded.itemsize // 8)
    for word in encoded.astype(f"S{8 * words}").view("<u8").reshape(len(texts), words).T:
        keys = np.where(word == 0, keys, scrambled(keys ^ word))
    return keys


def by_name(variable: Variable) -> tuple[bool, str]:
    """An order of variables that owes nothing to the file's, with clinical variables first."""
    return variable.block not in CLINICAL_BLOCKS, variable.name


def _of_whole(cohort: Cohort) -> tuple[Ints, Ints]:
    if (frame := id(cohort.frame)) not in _known:
        whole = cohort.whole()
        found = _by_values(whole) if whole.id_column in ROW_NUMBERS else text_keys(whole.ids)
        _known[frame] = found, np.unique(found, return_inverse=True)[1]
        weakref.finalize(cohort.frame, _known.pop, frame, None)
    return _known[frame]


def _by_values(cohort: Cohort) -> Ints:
    """Baseline values stand for a patient, since follow-up changes. The others only tell twins apart."""
    variables = sorted(cohort.variables.values(), key=by_name)
    telling = [v for v in variables if v.known_at_baseline and v.block != "score"][:_MOST_TELLING]
    found = _digest(cohort, telling)
    if len(np.unique(found)) == len(found):
        return found
    order = np.lexsort((_digest(cohort, set(variables) - set(telling)), found))
    twins_before = np.arange(len(found)) - np.searchsorted(found[order], found[order])
    found[order] += twins_before.astype(np.uint64)
    return scrambled(found)


def _digest(cohort: Cohort, variables: Iterable[Variable]) -> Ints:
    total, names = np.zeros(len(cohort), np.uint64), [variable.name for variable in variables]
    for name, salt in zip(names, text_keys(pl.Series(names, dtype=pl.String)), strict=True):
        variable, column = cohort.variables[name], cohort.column(name)
        if variable.kind == "number":
            # Single precision survives a trip through a spreadsheet, and adding 0 drops the sign of −0.
            own = (column.cast(pl.Float32).fill_nan(None).fill_null(np.inf).to_numpy() + 0).view(np.uint32)
        elif variable.kind == "category":
            own = text_keys(pl.Series([*variable.levels, ""]))[cohort.codes(name)]
        else:
            own = text_keys(column.cast(pl.String).fill_null(""))
        total += scrambled(own.astype(np.uint64) ^ salt)
    return total
