"""Yes-or-no questions about baseline variables, at cuts that a reader can remember."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats
from cohortlens.data.cohort import filters
from cohortlens.data.variables import GENOMIC_BLOCKS, Variable


@dataclass(frozen=True)
class SplitSide:
    words: str
    filter: str
    members: Bools


@dataclass(frozen=True)
class BinarySplit:
    """A patient whose value is missing is on neither side."""

    variable: Variable
    yes: SplitSide
    no: SplitSide

    @cached_property
    def covering(self) -> tuple[SplitSide, SplitSide]:
        """Both sides, with the patients whose value is missing added to the larger, which says so."""
        missing = ~(self.yes.members | self.no.members)
        if not missing.any():
            return self.yes, self.no
        larger = max(self.yes, self.no, key=lambda side: side.members.sum())
        widened = SplitSide(
            f"{larger.words} or {self.variable.missing_label}",
            f"{larger.filter} OR {filters.condition(self.variable.name, '=', None)}",
            larger.members | missing,
        )
        return (widened, self.no) if larger is self.yes else (self.yes, widened)


def factors_of(variable: Variable, values: Floats) -> list[BinarySplit]:
    """`values` holds numbers, or indexes of levels, and NaN where missing."""
    present = np.unique(values[~np.isnan(values)])
    if len(present) < 2:
        return []
    if variable.kind == "number":
        return [_at_cut(variable, values, cut) for cut in readable_cuts(values[~np.isnan(values)])]
    levels = present.astype(int).tolist()
    if variable.ordered or len(levels) == 2:
        groups = [levels[first:] for first in range(1, len(levels))]
    else:
        groups = [[level] for level in levels]
    return [
        BinarySplit(
            variable,
            _among(variable, values, own),
            _among(variable, values, [k for k in levels if k not in own]),
        )
        for own in groups
    ]


def readable_cuts(values: Floats) -> list[float]:
    """Near each decile, the number with the fewest digits that moves under 4% of patients across the cut."""
    ranked = np.sort(values)
    above_least = ranked[np.searchsorted(ranked, ranked[0], side="right")]
    deciles = np.maximum(ranked[np.arange(1, 10) * len(ranked) // 10], above_least)
    decade = int(np.ceil(np.log10(np.abs(ranked).max())))
    steps = np.outer(10.0 ** np.arange(decade, decade - 13, -1), [1, 0.5]).ravel()
    cuts = set()
    for decile in deciles:
        place = ranked.searchsorted(decile)
        for cut in (float(f"{cut:.12g}") + 0.0 for cut in (*np.round(decile / steps) * steps, decile)):
            below = ranked.searchsorted(cut)
            if abs(below - place) < 0.04 * len(ranked) and 0 < below < len(ranked):
                cuts.add(cut)
                break
    return sorted(cuts)


def _at_cut(variable: Variable, values: Floats, cut: float) -> BinarySplit:
    amount = f"{cut:.12g}{'' if variable.unit == '%' else ' '}{variable.unit}".strip()
    yes, no = (
        SplitSide(
            f"{variable.label} {sign} {amount}", filters.condition(variable.name, operator, cut), members
        )
        for sign, operator, members in (("≥", ">=", values >= cut), ("<", "<", values < cut))
    )
    return BinarySplit(variable, yes, no)


def _among(variable: Variable, values: Floats, codes: list[int]) -> SplitSide:
    levels = [variable.levels[code] for code in codes]
    joint = " " if variable.block in GENOMIC_BLOCKS and codes != [0] else ": "
    named = (
        " or ".join(levels)
        if len(levels) < 4
        else f"{levels[0]} to {levels[-1]}"
        if variable.ordered
        else "other"
    )
    rule = filters.condition(variable.name, "=" if len(levels) == 1 else "in", *levels)
    return SplitSide(f"{variable.label}{joint}{named}", rule, np.isin(values, codes))
