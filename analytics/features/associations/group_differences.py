"""Every characteristic and gene, tested across groups, but for those that define the groups."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.features.associations import pair_tests, screening, variable_selection
from cohortlens.analytics.features.associations.alterations import GeneGroups
from cohortlens.analytics.features.associations.pair_tests import NAMES, Columns, Used
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.inputs import pooled_studies
from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.testing.false_discovery import q_values
from cohortlens.data.cohort import Cohort
from cohortlens.data.variables import CLINICAL_BLOCKS, GENOMIC_BLOCKS, Variable

# A rarer alteration could not reach significance, and would only raise the others' q.
FEWEST_ALTERED = 5
_CELLS_PER_STEP = 1_000_000
_MOST_CHECKED = 500
_GENE_TEST = re.compile(r"[A-Z][A-Z0-9]+?(?=(?i:[ _]?(mut|mutation|status))+$)")
_STAGING = {"stage", "t_stage", "n_stage", "m_stage"}


def defining(cohort: Cohort, names: Sequence[str], groups: Groups) -> list[Variable]:
    """The variables that the groups were made from, those made from the same, and their other names."""
    own = [cohort.variable(name) for name in names]
    roots = {name for variable in own for name in (variable.name, *variable.sources)}
    # "KRAS G12C" is a change of KRAS.
    roots |= {variable.name.partition(" ")[0] for variable in own if variable.block == "variant"}
    stage = cohort.concept("stage")
    staging = {v.name for v in cohort.variables.values() if v.concept in _STAGING} | {
        *(stage.sources if stage else ())
    }
    roots |= staging if stage and roots & {stage.name, *stage.sources} else set()
    # "EGFRMUT" and "EGFR status" are clinical tests of the gene EGFR.
    tested_genes = {match[0] for v in own if (match := _GENE_TEST.match(v.name))}
    roots |= tested_genes | {
        v.name for v in cohort.variables.values() if (m := _GENE_TEST.match(v.name)) and m[0] in roots
    }
    candidates = [v for v in cohort.variables.values() if variable_selection.is_testable(v)]
    by_name = sorted(candidates, key=lambda variable: variable.name)
    clinical = [v for v in by_name if v.block in CLINICAL_BLOCKS][:_MOST_CHECKED]
    same = [v for v in clinical if any(variable_selection.restates(cohort, v, one) for one in own)]
    same += screening.restating(cohort, candidates, groups.codes)
    return [v for v in candidates if v in same or not roots.isdisjoint((v.name, *v.sources))]


def tested(
    context: Context,
    cohort: Cohort,
    variables: Sequence[Variable],
    groups: Groups,
    by_gene: GeneGroups | None,
) -> pl.DataFrame:
    """A row for each variable that could be tested, smallest p first."""
    width = max(1, _CELLS_PER_STEP // len(cohort))
    study = pooled_studies.study_codes(cohort)

    def step(first: int) -> pl.DataFrame:
        context.progress(first / len(variables), f"Comparing {len(variables):,} variables")
        own = variables[first : first + width]
        columns = variable_selection.columns_of(cohort, own)
        is_gene = np.array([variable.block in GENOMIC_BLOCKS for variable in own])
        picks = np.flatnonzero(~is_gene | ((columns.values > 0).sum(axis=1) >= FEWEST_ALTERED))
        found = pair_tests.against_groups(columns, picks, groups.codes, len(groups), "auto", context.seed)
        picked = Columns(columns.values[picks], columns.levels[picks], columns.ordered[picks])
        found = pair_tests.within_studies(found, picked, Columns.of_codes(groups.codes), study)
        names = [own[pick].name for pick in picks.tolist()]
        found = by_gene.retested(found, names) if by_gene else found
        named = {
            "variable": names,
            "kind": [own[pick].block for pick in picks.tolist()],
        }
        table = pl.DataFrame(named, dict.fromkeys(named, pl.String))
        return table.with_columns(n=found["n"], p=found["p"], used=found["used"])

    table = pl.concat(in_threads(step, range(0, len(variables), width))).filter(
        pl.col("used") < Used.CONSTANT
    )
    table = table.with_columns(q=q_values(table["p"].to_numpy()), test=pl.Series(NAMES).gather(table["used"]))
    return table.sort("p", "variable")


def shares(cohort: Cohort, variable: Variable, groups: Groups) -> tuple[str, Floats]:
    """What best shows a difference, and the share of each group that has it: a level, or a high value."""
    values = cohort.matrix([variable.name])[:, 0]
    known = ~np.isnan(values)
    sizes = np.bincount(groups.codes[known], minlength=len(groups))

    def share(has: np.ndarray) -> Floats:
        return np.bincount(groups.codes, has, len(groups)) / np.where(sizes, sizes, np.nan)

    if variable.kind == "number":
        cuts = np.quantile(values[known], [0.5, 0.25, 0.75], method="higher")
        cuts = cuts.clip(values[values > values[known].min()].min())
        gaps = [np.nanmax(own) - np.nanmin(own) for own in (share(values >= cut) for cut in cuts)]
        # The median, unless the groups differ mostly in a tail.
        cut = cuts[np.argmax(np.multiply(gaps, [2, 1, 1]))]
        return f"{variable.label} ≥ {cut:g}", share(values >= cut)
    each = [share(values == code) for code in range(len(variable.levels))]
    # Of two levels, the second is the one that people name.
    level = max(
        range(len(each) == 2, len(each)), key=lambda code: np.nanmax(each[code]) - np.nanmin(each[code])
    )
    name = variable.levels[level]
    return (
        f"{variable.label} {name}"
        if variable.block == "mutation"
        else variable.label
        if variable.block in GENOMIC_BLOCKS
        else f"{variable.label}: {name}",
        each[level],
    )
