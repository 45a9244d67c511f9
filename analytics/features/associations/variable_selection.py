"""The variables that an analysis covers: by name, by set, or by default."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from cohortlens.analytics.core import choices
from cohortlens.analytics.core.options import EndpointOptions
from cohortlens.analytics.features.associations.pair_tests import Columns
from cohortlens.analytics.inputs.groups import GroupOptions, split
from cohortlens.analytics.inputs.overflow import checked_matrix
from cohortlens.analytics.inputs.sample import Sample, choose_endpoint
from cohortlens.analytics.inputs.variable_order import LUNG_GENES, first_table, worth_showing
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.testing.group_tests import ranks
from cohortlens.data.cohort import Cohort
from cohortlens.data.cohort.drug_screens.screen import ROW_NOUN, Screen
from cohortlens.data.errors import InputError, NotEstimable
from cohortlens.data.variables import CLINICAL_BLOCKS, Endpoint, Variable

Item = Variable | Endpoint
# Each patient's level, or −1, and the levels' names.
Levels = tuple[Ints, tuple[str, ...]]
BLOCK_TITLES = {
    "demographic": "Demographic",
    "clinical": "Clinical",
    "mutation": "Mutation",
    "variant": "Variant",
    "copy_number": "Copy number",
    "fusion": "Fusion",
    "expression": "Expression",
    "feature": "Feature",
    "score": "Score",
    "outcome": "Outcome",
}
COPY_NUMBER = " copy number"
MOST_LEVELS = 60
# Different things seldom have a rank correlation, or a Goodman and Kruskal's tau, this high.
_SAME = 0.9
_ROWS_CHECKED, _MOST_CONSIDERED = 5000, 500
# In fewer patients, two variables can agree throughout by chance.
ENOUGH_TO_TELL = 50
_COPY_STATES = ("neutral", "deleted", "amplified")


def offered(*, endpoints: bool = False) -> choices.Choices:
    """A control's list: the sets that this cohort has, then its variables."""
    single = choices.variables(endpoints=endpoints)

    def listed(cohort: Cohort, options: Mapping[str, Any]) -> dict[str, str]:
        blocks = {variable.block for variable in cohort.variables.values()}
        sets = {
            f"all-{_slug(b)}": f"All: {title.lower()}" for b, title in BLOCK_TITLES.items() if b in blocks
        }
        return lung_sets(cohort) | sets | single(cohort, options)

    return listed


def expand(cohort: Cohort, names: Iterable[str]) -> tuple[Cohort, list[Item]]:
    """Each variable or endpoint once, and a cohort that also holds any `GENE copy number` among them."""
    check_independent(cohort)
    wanted = [member for name in names for member in _members(cohort, name)]
    cohort = _with_copy_number(cohort, wanted)
    items = list({(type(item), item.name): item for item in (_item(cohort, n) for n in wanted)}.values())
    for item in items:
        if isinstance(item, Variable):
            _check(item)
    return cohort, items


def check_independent(cohort: Cohort) -> None:
    """Every test here takes rows to be independent, which the rows of one cell line are not."""
    if cohort.row_noun == ROW_NOUN and len(Screen.of(cohort).lines) < len(cohort):
        raise NotEstimable(
            "Each cell line has many rows in a drug screen, so these tests would overstate the evidence. "
            "Filter to one drug, or use the Drug response page."
        )


def with_asked_endpoint(
    cohort: Cohort, options: EndpointOptions, names: Sequence[str]
) -> tuple[Cohort, list[str]]:
    """The cohort with the endpoint that the options pick, make or recode, and its name, if there is one."""
    if not (options.endpoint or options.time or options.event or options.event_value):
        return cohort, []
    if not (options.endpoint or options.time or options.event):
        listed = [name for name in names if name.casefold() in map(str.casefold, cohort.endpoints)]
        if len(listed) > 1:
            raise InputError("Say which endpoint the event value belongs to (--endpoint).")
        options = options.model_copy(update={"endpoint": listed[0] if listed else None})
    asked = choose_endpoint(cohort, options)
    return replace(cohort, endpoints={**cohort.endpoints, asked.name: asked}), [asked.name]


def variables_only(cohort: Cohort, names: Iterable[str]) -> tuple[Cohort, list[Variable]]:
    cohort, items = expand(cohort, names)
    if endpoint := next((item for item in items if isinstance(item, Endpoint)), None):
        raise InputError(f"{endpoint.name} is an endpoint, and only variables can be listed here.")
    return cohort, [item for item in items if isinstance(item, Variable)]


def columns_of(cohort: Cohort, variables: Sequence[Variable]) -> Columns:
    levels = np.array([max(len(v.levels), 1) if v.kind == "category" else 0 for v in variables], np.int64)
    values = np.ascontiguousarray(checked_matrix(cohort, [v.name for v in variables]).T)
    return Columns(values, levels, np.array([v.ordered for v in variables], bool))


def levels_of(cohort: Cohort, variable: Variable, cut: tuple[str, ...]) -> Levels:
    """A category as it is, or a number cut into ranges."""
    if variable.kind == "category":
        return cohort.codes(variable.name), variable.levels
    codes, known = np.full(len(cohort), -1), cohort.column(variable.name).is_not_null().to_numpy()
    if not known.any():
        return codes, ()
    groups = split(Sample(cohort), GroupOptions(by=(variable.name,), cut=cut))[1]
    codes[known] = groups.codes
    return codes, tuple(label.removeprefix(variable.label).strip() for label in groups.labels)


def with_rare_merged(levels: Levels, most: int) -> Levels:
    """For drawing: past `most` levels, the rarest share one."""
    codes, names = levels
    sizes = np.bincount(codes + 1, minlength=len(names) + 1)[1:]
    if len(names) <= most:
        return levels
    merged = np.count_nonzero(sizes) > most
    own = np.sort(np.argsort(-sizes, kind="stable")[: min(most - merged, np.count_nonzero(sizes))])
    codes = np.select([codes < 0, np.isin(codes, own)], [-1, np.searchsorted(own, codes)], len(own))
    return codes, (*(names[level] for level in own), *["All others"] * int(merged))


def block_of(item: Item) -> str:
    return "outcome" if isinstance(item, Endpoint) or item.role == "endpoint" else item.block


def is_testable(variable: Variable) -> bool:
    varies = variable.kind == "number" or 1 < len(variable.levels) <= MOST_LEVELS
    return varies and variable.role in ("baseline", "treatment")


def may_predict(variable: Variable, landmark: float | None) -> bool:
    """Whether it can be set against an endpoint. Patients had to survive to have a later measurement."""
    return variable.known_at_baseline or (bool(landmark) and variable.role != "endpoint")


def usual_clinical(
    cohort: Cohort, but: Iterable[str] = (), at_least: int = 10, later: bool = False
) -> list[str]:
    """Age, sex, stage and the like, then other well-filled baseline variables up to `at_least`.

    With `later`, the first kind may have been measured after baseline, as radiotherapy is.
    """
    whole, taken = cohort.whole(), {cohort.variable(name).name for name in but}
    suitable = [
        v
        for v in sorted(cohort.variables.values(), key=lambda v: (not v.concept, v.name))
        if v.block in CLINICAL_BLOCKS
        and is_testable(replace(v, role="baseline") if later and v.role == "after_baseline" else v)
        and len(v.levels) <= 12
        and v.name not in taken
        and whole.column(v.name).null_count() <= len(whole) / 2
    ]
    suitable = [
        v
        for v in suitable[:_MOST_CONSIDERED]
        if not any(restates(whole, v, cohort.variable(name)) for name in taken)
    ]
    usual = first_table(suitable)
    for other in (v for v in suitable if v not in usual and v.known_at_baseline):
        if len(usual) >= at_least:
            break
        if not any(restates(whole, other, v) for v in usual):
            usual.append(other)
    return [v.name for v in usual]


def restates(cohort: Cohort, first: Variable, second: Variable) -> bool:
    """Whether one all but follows from the other, as an age group or a date of birth does from age."""
    spread = cohort.subset(np.arange(0, len(cohort), len(cohort) // _ROWS_CHECKED + 1))
    first, second = sorted((first, second), key=lambda variable: not variable.levels)
    values = spread.matrix([first.name, second.name])
    x, y = values[~np.isnan(values).any(axis=1)].T
    if len(x) < ENOUGH_TO_TELL or not (np.ptp(x) and np.ptp(y)):
        return False
    if not first.levels:
        return abs(np.corrcoef(ranks(x), ranks(y))[0, 1]) >= _SAME
    if not second.levels:
        low, high = np.array(sorted((y[x == code].min(), y[x == code].max()) for code in np.unique(x))).T
        return bool((low[1:] > high[:-1]).all())
    counts = np.zeros((len(first.levels), len(second.levels)))
    np.add.at(counts, (x.astype(int), y.astype(int)), 1 / len(x))
    return max(_tau(counts), _tau(counts.T)) >= _SAME


def _tau(shares: Floats) -> float:
    """The share of errors in guessing the column that knowing the row removes."""
    blind = (shares.sum(axis=0) ** 2).sum()
    return float(((shares**2 / shares.sum(axis=1, keepdims=True).clip(1e-12)).sum() - blind) / (1 - blind))


def first_of(cohort: Cohort, blocks: Sequence[str], count: int) -> list[str]:
    """Genes are kept with the most often altered first."""
    return [v.name for v in cohort.variables.values() if v.block in blocks][:count]


def usual_variables(cohort: Cohort, but: Sequence[str] = ()) -> list[str]:
    molecular = worth_showing(first_of(cohort, ["mutation"], len(cohort.variables)))[:8]
    molecular += first_of(cohort, ["copy_number"], 3) + first_of(cohort, ["expression", "feature"], 8)
    return usual_clinical(cohort, but) + [name for name in molecular if name not in but]


def _slug(block: str) -> str:
    return block.replace("_", "-")


def lung_sets(cohort: Cohort) -> dict[str, str]:
    if sum(gene in cohort.variables for gene in LUNG_GENES) < 5:
        return {}
    copies = {"lung-copy-number": "Lung genes: copy number"} if first_of(cohort, ["copy_number"], 1) else {}
    return {"lung-genes": "Lung genes"} | copies


def _members(cohort: Cohort, name: str) -> list[str]:
    if name in cohort.variables or not name.startswith(("all-", "lung-")):
        return [name]
    if name in ("lung-genes", "lung-copy-number"):
        suffix = "" if name == "lung-genes" else COPY_NUMBER
        members = [gene + suffix for gene in LUNG_GENES if gene in cohort.variables or suffix]
    else:
        members = [
            v.name for v in cohort.variables.values() if f"all-{_slug(v.block)}" == name and is_testable(v)
        ]
    if not members:
        known = [key for key in offered()(cohort, {}) if key not in cohort.variables]
        raise InputError(f"This cohort has no variables in the set {name}. Its sets are {', '.join(known)}.")
    return members


def _item(cohort: Cohort, name: str) -> Item:
    """An endpoint comes before a column of the same name, which is its follow-up time."""
    if name in cohort.endpoints:
        return cohort.endpoints[name]
    if name not in cohort.variables:
        for endpoint in cohort.endpoints.values():
            if name.casefold() in (endpoint.name.casefold(), endpoint.label.casefold()):
                return endpoint
    return cohort.variable(name)


def _check(variable: Variable) -> None:
    if variable.kind not in ("number", "category") or variable.role == "identifier":
        raise InputError(f"{variable.name} is neither a number nor a category, so it cannot be tested.")
    if len(variable.levels) > MOST_LEVELS:
        raise InputError(
            f"{variable.name} has {len(variable.levels):,} levels, and at most {MOST_LEVELS} can be tested. "
            "Merge levels in the review step."
        )


def _with_copy_number(cohort: Cohort, names: Sequence[str]) -> Cohort:
    """One variable for a gene's amplification and deletion, of which a cohort holds only those that occur."""
    wanted = [
        name for name in dict.fromkeys(names) if name.endswith(COPY_NUMBER) and name not in cohort.variables
    ]
    if not wanted:
        return cohort
    whole, assayed = cohort.whole(), first_of(cohort, ["copy_number"], 1)
    if not assayed:
        raise InputError("This cohort has no copy-number calls. Add a copy-number matrix to its sources.")
    columns, variables = [], dict(cohort.variables)
    for name in wanted:
        gene = name.removesuffix(COPY_NUMBER)
        calls = [(state, f"{gene} {kind}") for state, kind in ((1, "deletion"), (2, "amplification"))]
        calls = [(state, call) for state, call in calls if call in cohort.variables]
        if not calls and gene not in LUNG_GENES and gene not in cohort.variables:
            raise InputError(f"This cohort has no calls in a gene named '{gene}'.")
        codes = np.minimum(whole.codes(calls[0][1] if calls else assayed[0]), 0)
        for state, call in calls:
            codes[whole.codes(call) == 1] = state
        present = [0, *(state for state, _ in calls)]
        levels = tuple(_COPY_STATES[state] for state in present)
        columns.append(pl.Series(name, [*_COPY_STATES, None]).gather(codes).cast(pl.Enum(levels)))
        note = (
            "" if calls else f"The sources have no copy-number call of {gene}; it may not have been assayed."
        )
        variables[name] = Variable(name, name, "category", block="copy_number", levels=levels, note=note)
    return replace(cohort, frame=cohort.frame.hstack(columns), variables=variables)
