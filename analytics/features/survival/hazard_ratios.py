"""A model's coefficients as readers want them: levels against their reference, and numbers per round step."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.survival.model_terms import Covariate, DesignMatrix
from cohortlens.analytics.figures.figure import Figure, Spec
from cohortlens.analytics.figures.forest import Row, forest_figure
from cohortlens.analytics.inputs.time_to_event import ratio_columns
from cohortlens.analytics.methods.arrays import Bools
from cohortlens.analytics.methods.survival import few_events
from cohortlens.analytics.methods.survival.cox import Fit
from cohortlens.analytics.methods.survival.risk_sets import RiskSets
from cohortlens.data.cohort import filters


@dataclass(frozen=True)
class Block:
    """The rows of one covariate. `p` tests all of its levels at once, where it has more than two."""

    covariate: Covariate
    label: str
    rows: list[dict[str, Any]]
    p: float | None = None
    # The filters that pick the patients whom it describes; None if it holds at one value of a number.
    where: tuple[str, ...] | None = ()
    rechecked: bool = False

    @property
    def clearest(self) -> dict[str, Any]:
        """The compared row with the smallest p."""
        compared = (row for row in self.rows if not row["reference"])
        return min(compared, key=lambda row: np.nan_to_num(row["p"], nan=2))

    @property
    def overall_p(self) -> float:
        return self.clearest["p"] if self.p is None else self.p


def coefficient_table(design: DesignMatrix, fit: Fit, ratio: str = "hr") -> pl.DataFrame:
    """One row for each column, numbers per unit, as R prints a model."""
    names = [(term.name, level) for term in design.terms for level in term.column_names]
    terms, levels = zip(*names, strict=True)
    columns = {"term": terms, "level": levels, **ratio_columns(fit), "coefficient": fit.beta, "se": fit.se}
    return frame(columns).rename({"hr": ratio})


def blocks(design: DesignMatrix, fit: Fit, event: Bools) -> list[Block]:
    """A covariate that interacts has no one effect, so it has a block for each value of its partner."""
    found = []
    for term in (term for term in design.terms if len(term.parts) == 1):
        covariate = term.parts[0]
        for given in _conditions(design, covariate):
            where = wording.listing(_stated(partner, value) for partner, value in given.items())
            label = covariate.per_step if covariate.is_number else covariate.variable.label
            p = fit.wald_test(term.columns).p if len(term.columns) > 1 and not given else None
            rows = _rows(design, fit, event, covariate, given)
            found.append(
                Block(covariate, f"{label}, with {where}" if given else label, rows, p, _filters(given))
            )
    return found


def with_few_events_rechecked(block: Block, design: DesignMatrix, sets: RiskSets, seed: int) -> Block:
    """The p-values of a category and its levels as the screen and the curves give them."""
    covariate = block.covariate
    if covariate.is_number or design.partners(covariate):
        return block
    [term] = (term for term in design.terms if covariate in term.parts)
    rows, p = list(block.rows), block.p
    for level, column in zip(covariate.compared, term.columns, strict=True):
        codes = np.select([covariate.values == covariate.reference, covariate.values == level], [0, 1], -1)
        place = covariate.levels.index(level)
        rows[place] = few_events.checked_ratio(rows[place], sets, codes, seed, design.x, column)
    sizes, events = (np.array([row[name] for row in rows]) for name in ("n", "events"))
    # Wald's test cannot see a level without events, however large.
    if p is not None and (not events.all() or few_events.is_doubtful(p, sizes, events.sum())):
        others = np.delete(design.x, term.columns, axis=1)
        p = few_events.recheck(sets, covariate.values.astype(np.int64), seed, others).p
    return replace(block, rows=rows, p=p, rechecked=rows != block.rows or p is not block.p)


def ratio_table(found: Sequence[Block], ratio: str = "hr") -> pl.DataFrame:
    rows = [{"variable": block.label, **row} for block in found for row in block.rows]
    return frame(rows).drop("reference").rename({"hr": ratio})


def ratio_forest(found: Sequence[Block], link: Spec, **settings: Any) -> Figure:
    """A click gives `link` the variable's name, its reference level and the block's filters.

    The settings are those of `forest_figure`.
    """
    rows = []
    for block in found:
        variable = block.covariate.variable
        reference = None if block.covariate.is_number else variable.levels[block.covariate.reference]
        click = None if block.where is None else [variable.name, reference, list(block.where)]
        if block.covariate.is_number:
            rows.append(replace(_drawn(block.rows[0], click), label=block.label, kind="item"))
        else:
            overall = [] if block.p is None else [wording.p_value(block.p)]
            rows += [Row(block.label, kind="heading", right=overall), *(_drawn(r, click) for r in block.rows)]
    return forest_figure(rows, left=("Patients", "Events"), right=("p",), link=link, **settings)


def _drawn(row: Mapping[str, Any], click: list[Any] | None) -> Row:
    return Row(
        row["level"],
        row["hr"],
        row["low"],
        row["high"],
        "reference" if row["reference"] else "level",
        left=(f"{row['n']:,}", f"{row['events']:,}"),
        right=[wording.p_value(row["p"])] if np.isfinite(row["p"]) else [],
        click=click,
    )


def _conditions(design: DesignMatrix, covariate: Covariate) -> Iterator[dict[Covariate, float]]:
    """The first of an interacting pair is shown across the second; all other partners stay typical."""
    typical = {partner: partner.typical for partner in design.partners(covariate)}
    across = [term.parts[1] for term in design.terms if len(term.parts) == 2 and term.parts[0] is covariate]
    conditions = [
        typical | {partner: float(value)}
        for partner in across
        for value in partner.levels or np.quantile(partner.values, (0.25, 0.5, 0.75), method="nearest")
    ]
    yield from {tuple(given.values()): given for given in conditions or [typical]}.values()


def _filters(given: Mapping[Covariate, float]) -> tuple[str, ...] | None:
    if any(partner.is_number for partner in given):
        return None
    return tuple(
        filters.condition(partner.variable.name, "=", partner.variable.levels[int(value)])
        for partner, value in given.items()
    )


def _stated(covariate: Covariate, value: float) -> str:
    variable = covariate.variable
    return f"{variable.label} {f'{value:.4g}' if covariate.is_number else variable.levels[int(value)]}"


def _rows(
    design: DesignMatrix, fit: Fit, event: Bools, covariate: Covariate, given: Mapping[Covariate, float]
) -> list[dict[str, Any]]:
    counted = np.ones(len(event), bool)
    for partner, value in given.items():
        counted &= partner.is_number or partner.values == value
    values = covariate.levels or (covariate.step,)
    ratios = ratio_columns(fit.contrasts(np.array([design.contrast(covariate, v, given) for v in values])))
    rows = []
    for index, value in enumerate(values):
        own = counted if covariate.is_number else counted & (covariate.values == value)
        reference = not covariate.is_number and value == covariate.reference
        rows.append(
            {
                "level": "" if covariate.is_number else covariate.variable.levels[int(value)],
                "n": int(np.count_nonzero(own)),
                "events": int(np.count_nonzero(own & event)),
                **{name: float(column[index]) for name, column in ratios.items()},
                **({"hr": 1.0} if reference else {}),
                "reference": reference,
            }
        )
    return rows
