"""One step of a screen: some variables as contrasts, and a row of estimates for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cohortlens.analytics.features.associations import pair_tests, variable_selection
from cohortlens.analytics.features.associations.alterations import GeneGroups
from cohortlens.analytics.features.associations.pair_tests import Columns, Family
from cohortlens.analytics.inputs.overflow import checked_matrix
from cohortlens.analytics.inputs.time_to_event import FEW_EVENTS, indicators
from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.p_values import ALPHA
from cohortlens.analytics.methods.survival import cox, few_events
from cohortlens.analytics.methods.survival.risk_sets import RiskSets, among
from cohortlens.analytics.methods.testing import contingency, group_tests
from cohortlens.data.cohort import Cohort, filters
from cohortlens.data.variables import CLINICAL_BLOCKS, GENOMIC_BLOCKS, Variable


@dataclass(frozen=True)
class Contrasts:
    """Contrasts by patients: a number as it is, or a level as 1, its reference as 0 and the rest as NaN."""

    values: Floats
    is_number: Bools
    # variable, label, contrast, and the patients at the level. For a click: the reference, if it is not the
    # earlier of the two levels, and the filter that leaves out the others.
    rows: pl.DataFrame


def contrasts(cohort: Cohort, variables: Sequence[Variable], fewest: int, event: Bools | None) -> Contrasts:
    """Levels with under `fewest` patients are left out. The reference is chosen as in a Cox model."""
    columns = variable_selection.columns_of(cohort, variables)
    numbers, categories = np.flatnonzero(columns.levels == 0), np.flatnonzero(columns.levels)
    rows: list[tuple[str, str, str | None, int | None, str | None, str]]
    rows = [
        (variables[index].name, variables[index].label, None, None, None, "") for index in numbers.tolist()
    ]
    values = [columns.values[numbers] if categories.size else columns.values]
    if categories.size:
        died = np.zeros(len(cohort), np.int64) if event is None else event.astype(np.int64)
        counts = contingency.cross_tables(columns.values, categories, int(columns.levels.max()), died, 2)
        sizes = counts.sum(axis=2)
        enough = sizes >= fewest
        events = np.where(enough, counts[:, :, 1], -1)
        is_arm = np.array([variables[index].role == "treatment" for index in categories.tolist()])
        movable = (enough.sum(axis=1) > 2) & ~is_arm
        needed = np.where(movable, np.minimum(FEW_EVENTS, events.max(axis=1)), 0)
        references = (events >= needed[:, None]).argmax(axis=1)
        own, level = np.nonzero(enough & (np.arange(sizes.shape[1]) != references[:, None]))
        reference, codes = references[own], columns.values[categories[own]]
        values.append(
            np.where(codes == level[:, None], 1.0, np.where(codes == reference[:, None], 0.0, np.nan))
        )
        for index, at, against, n in zip(
            categories[own], level, reference, sizes[own, level].tolist(), strict=True
        ):
            variable = variables[index]
            is_gene = variable.block in (*GENOMIC_BLOCKS, "variant") and variable.levels[0] != "neutral"
            label = variable.label if is_gene else f"{variable.label}: {variable.levels[at]}"
            base, compared = variable.levels[against], variable.levels[at]
            both = filters.condition(variable.name, "in", base, compared) if len(variable.levels) > 2 else ""
            moved = base if against > at else None
            rows.append((variable.name, label, f"{compared} against {base}", n, moved, both))
    schema = dict.fromkeys(("variable", "label", "contrast", "carriers", "reference", "filter"), pl.String)
    stacked = np.vstack(values) if len(values) > 1 else values[0]
    return Contrasts(
        stacked,
        np.arange(len(rows)) < len(numbers),
        pl.DataFrame(rows, {**schema, "carriers": pl.Int64}, orient="row"),
    )


def design(cohort: Cohort, names: Sequence[str]) -> Floats:
    """Patients by the columns of complete covariates."""
    variables = list(dict.fromkeys(map(cohort.variable, names)))
    parts = [
        checked_matrix(cohort, [v.name])
        if v.kind == "number"
        else indicators(cohort.codes(v.name), len(v.levels))
        for v in variables
    ]
    return np.hstack([np.empty((len(cohort), 0)), *parts])


def hazard_ratios(found: Contrasts, sets: RiskSets, adjusters: Floats, seed: int) -> pl.DataFrame:
    """`limit` is the 0 or infinity that a ratio tends to where it cannot be estimated."""
    fits = cox.screen(sets, found.values.T, adjusters)
    p, used = pair_tests.cox_p(fits)
    carriers, low, high = found.rows["carriers"].to_numpy(), fits.low, fits.high
    for index in np.flatnonzero(~found.is_number & (p < ALPHA)):
        sizes = np.array([carriers[index], fits.n[index] - carriers[index]])
        if few_events.is_doubtful(p[index], sizes, fits.events[index]):
            codes = np.nan_to_num(found.values[index], nan=-1).astype(np.int64)
            again = few_events.recheck(among(sets, codes >= 0), codes, seed, adjusters)
            p[index], used[index] = pair_tests.rechecked(again)
            wald = {"hr": np.exp(fits.beta[index]), "low": low[index], "high": high[index]}
            limits = few_events.agreeing(wald, again.p)
            low[index], high[index] = limits["low"], limits["high"]
    spread = np.full(len(p), np.nan)
    spread[found.is_number] = group_tests.standard_deviations(found.values, np.flatnonzero(found.is_number))
    columns = {
        "n": fits.n.astype(np.int64),
        "events": fits.events.astype(np.int64),
        "hr": fits.hr,
        "low": low,
        "high": high,
        "hr_per_sd": np.exp(fits.beta * spread),
        "limit": np.where(fits.score_z > 0, np.inf, 0.0),
        "p": p,
        "used": used,
    }
    return found.rows.hstack(pl.DataFrame(columns).fill_nan(None))


def restating(cohort: Cohort, variables: Sequence[Variable], codes: Ints) -> list[Variable]:
    """The clinical categories that tell the groups apart without fail, such as a study's other names."""
    clinical = [v for v in variables if v.block in CLINICAL_BLOCKS and v.levels]
    columns = variable_selection.columns_of(cohort, clinical)
    size = columns.levels.max(initial=1)
    seen = (
        contingency.cross_tables(
            columns.values, np.arange(len(clinical)), int(size), codes, int(codes.max()) + 1
        )
        > 0
    )
    apart = (seen.sum(axis=1) > 0).all(axis=1) & (seen.sum(axis=2) < 2).all(axis=1)
    return [
        clinical[index] for index in np.flatnonzero(apart) if len(cohort) >= variable_selection.ENOUGH_TO_TELL
    ]


def differences(
    found: Contrasts, codes: Ints, study: Ints, by_gene: GeneGroups | None, family: Family, seed: int
) -> pl.DataFrame:
    """The second of two groups against the first. The means of a level are its shares."""
    everything = np.arange(len(found.values))
    columns = Columns(found.values, np.where(found.is_number, 0, 2), np.zeros(len(everything), bool))
    tests = pair_tests.against_groups(columns, everything, codes, 2, family, seed)
    tests = pair_tests.within_studies(tests, columns, Columns.of_codes(codes), study)
    moments = group_tests.moments(found.values, everything, codes, 2)
    means = np.where(moments.n > 0, moments.mean + moments.centre[:, None], np.nan)
    smd, odds = _effect_sizes(found, codes, np.zeros_like(study))
    if (within := tests["used"] == pair_tests.Used.WITHIN_STUDIES).any():
        smd, odds = np.where(within, _effect_sizes(found, codes, study), (smd, odds))
    if by_gene:
        tests = by_gene.retested(tests, found.rows["variable"].to_list())
        given = tests["used"] == pair_tests.Used.GIVEN_BURDEN
        odds = np.where(given, _effect_sizes(found, codes, by_gene.strata)[1], odds)
    estimates = {
        "n": tests["n"],
        "reference_mean": means[:, 0],
        "group_mean": means[:, 1],
        "smd": smd,
        "odds_ratio": odds,
        "p": tests["p"],
        "used": tests["used"],
    }
    return found.rows.hstack(pl.DataFrame(estimates).fill_nan(None))


def _effect_sizes(found: Contrasts, codes: Ints, study: Ints) -> tuple[Floats, Floats]:
    """Within studies: a number's standardized difference, and a level's Mantel–Haenszel odds ratio."""
    studies = int(study.max()) + 1
    cells = group_tests.moments(
        found.values, np.arange(len(found.values)), codes * studies + study, 2 * studies
    )
    n, mean = (own.T.reshape(2, studies, -1) for own in (cells.n, cells.mean))
    carriers = np.rint(n * (mean + cells.centre))
    against, towards = (carriers * (n - carriers)[::-1] / n.sum(axis=0).clip(1)).sum(axis=1)
    smd = np.where(found.is_number, cells.standardised_difference(0, 1, studies), np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        return smd, np.where(found.is_number, np.nan, towards / against)
