"""Table 1: characteristics by arm, cohort or subgroup, and best response."""

from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, Any

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.associations import pair_tests, variable_selection
from cohortlens.analytics.features.associations.alterations import GeneGroups
from cohortlens.analytics.features.associations.best_response import responding_levels, response_table
from cohortlens.analytics.features.associations.pair_tests import NAMES, FamilyOption
from cohortlens.analytics.features.associations.panels import tests_in_words
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.inputs import pooled_studies
from cohortlens.analytics.inputs.groups import GroupOptions, split
from cohortlens.analytics.inputs.sample import Sample
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.testing import contingency, group_tests
from cohortlens.analytics.methods.testing.false_discovery import Q_LIMIT, q_values
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.data.variables import Variable

MOST_VARIABLES = 200
# Em spaces, which neither a browser nor a slide collapses.
_INDENT = "\u2003"
_VALUES = {
    **dict.fromkeys(("variable", "level", "group"), pl.String),
    **dict.fromkeys(("n", "missing"), pl.Int64),
    **dict.fromkeys(("percent", "mean", "sd", "median", "q1", "q3"), pl.Float64),
}


class TableOneOptions(GroupOptions):
    variables: Annotated[
        tuple[str, ...],
        Control(
            "Characteristics",
            "Variables, or sets such as all-clinical.",
            variable_selection.offered(),
            "usual variables",
        ),
    ] = ()
    response: Annotated[
        str | None,
        Control(
            "Best response",
            "A column of codes such as CR, PR, SD and PD. A patient without a value counts as no response.",
            choices.variables("category"),
            "found by its levels",
        ),
    ] = None
    responders: Annotated[
        tuple[str, ...],
        Control(
            "Responders",
            "The values that count as a response.",
            choices.levels_of("response"),
            "complete and partial",
        ),
    ] = ()
    test: FamilyOption = "auto"


@dataclass(frozen=True)
class _Described:
    """A variable's printed lines and its numbers, for all patients and then for each group."""

    lines: list[list[str]]
    values: list[dict[str, Any]]
    smd: float


def compute(context: Context, options: TableOneOptions) -> Result:
    usual = options.variables or variable_selection.usual_clinical(context.cohort, but=options.by)
    cohort, variables = variable_selection.variables_only(context.cohort, usual)
    if not 1 <= len(variables) <= MOST_VARIABLES:
        raise InputError(
            f"Choose 1 to {MOST_VARIABLES} characteristics (--variables). For more, use the screen."
        )
    sample, groups = split(Sample(cohort).using(v.name for v in variables), options)
    columns, everything = variable_selection.columns_of(sample.cohort, variables), np.arange(len(variables))
    found = pair_tests.against_groups(
        columns, everything, groups.codes, len(groups), options.test, context.seed
    )
    study = pooled_studies.study_codes(sample.cohort) * (options.test == "auto")
    found = pair_tests.within_studies(found, columns, pair_tests.Columns.of_codes(groups.codes), study)
    if options.test == "auto" and (by_gene := GeneGroups.of(sample.cohort, options, groups)):
        found = by_gene.retested(found, [variable.name for variable in variables])
    within = found["used"] == pair_tests.Used.WITHIN_STUDIES
    described = [
        (_number if variable.kind == "number" else _category)(variable, values, groups, study * is_within)
        for variable, values, is_within in zip(variables, columns.values, within, strict=True)
    ]
    lines = [
        [*line, *(() if index else (wording.p_value(p), wording.number(own.smd, 2, "–")))]
        for own, p in zip(described, found["p"].tolist(), strict=True)
        for index, line in enumerate(own.lines)
    ]
    tests = frame(
        {
            "variable": [variable.name for variable in variables],
            "missing": np.isnan(columns.values).sum(axis=1),
            "test": [NAMES[used] for used in found["used"]],
            "p": found["p"],
            "q": q_values(found["p"]),
            "smd": [own.smd for own in described],
        }
    )
    tables = {
        "values": pl.DataFrame([row for own in described for row in own.values], _VALUES).fill_nan(None)
    }
    tables |= {"tests": tests} if len(groups) > 1 else {}
    differing = tests.filter(pl.col("q") < Q_LIMIT).sort("p", "variable")["variable"]
    headline = _headline(sample, groups, tests["q"].count(), [cohort.variable(v).label for v in differing])
    methods = _methods(groups, found["used"].tolist()) + pooled_studies.in_words(sample.cohort) * bool(
        within.any()
    )
    if response := cohort.variable(options.response) if options.response else cohort.concept("response"):
        counted = responding_levels(cohort, response, options.responders)
        sample = sample.using([response.name])
        tables["response"], words = response_table(sample.cohort, response, counted, groups, context.seed)
        lines += _response_lines(sample.cohort, response, groups, tables["response"])
        headline += f" {words}"
        methods += (
            f" Response is {' or '.join(counted) or 'CR or PR'} among all patients, unevaluable ones "
            "included, with exact intervals."
        )
    return sample.result(
        headline=headline + pooled_studies.unequal_mix(study, groups.codes, "columns"),
        claims_finding=bool(len(differing)) if tests["q"].count() else None,
        methods=methods,
        summary={"groups": dict(zip(groups.labels, np.bincount(groups.codes).tolist(), strict=True))},
        tables={"characteristics": _printed(lines, groups)} | tables,
        notes=[variable.note for variable in variables if variable.note],
    )


def _column_labels(groups: Groups) -> list[str]:
    return ["All", *groups.labels] if len(groups) > 1 else list(groups.labels)


def _number(variable: Variable, values: Floats, groups: Groups, study: Ints) -> _Described:
    parts = [values, *(values[groups.codes == code] for code in range(len(groups)) if len(groups) > 1)]
    rows, known = list[dict[str, Any]](), values[~np.isnan(values)]
    for label, part in zip(_column_labels(groups), parts, strict=True):
        own = part[~np.isnan(part)]
        q1, median, q3 = np.quantile(own, [0.25, 0.5, 0.75]) if own.size else (np.nan,) * 3
        spread = {
            "mean": own.mean() if own.size else np.nan,
            "sd": own.std(ddof=1) if own.size > 1 else np.nan,
        }
        counts = {"n": own.size, "missing": part.size - own.size}
        rows.append(
            {"variable": variable.name, "level": None, "group": label}
            | counts
            | spread
            | {"median": median, "q1": q1, "q3": q3}
        )
    scale = float(known.std()) if known.size else 0.0
    decimals = int(np.clip(1 - np.floor(np.log10(scale)), scale < 100, 6)) if scale else 1

    def write(*numbers: float) -> list[str]:
        return [wording.number(number, decimals, "–") for number in numbers]

    lines = [
        [variable.axis_title, *[""] * len(rows)],
        [f"{_INDENT}Mean (SD)", *("{} ({})".format(*write(row["mean"], row["sd"])) for row in rows)],
        [
            f"{_INDENT}Median (Q1–Q3)",
            *(
                f"{write(r['median'])[0]} ({wording.interval(r['q1'], r['q3'], decimals)})" if r["n"] else "–"
                for r in rows
            ),
        ],
        *_missing_line(variable, [row["missing"] for row in rows]),
    ]
    studies = int(study.max()) + 1
    moments = group_tests.moments(
        values[None], np.arange(1), groups.codes * studies + study, len(groups) * studies
    )
    pairs = [
        abs(moments.standardised_difference(*pair, studies)[0])
        for pair in combinations(range(len(groups)), 2)
    ]
    return _Described(lines, rows, _largest(pairs))


def _category(variable: Variable, values: Floats, groups: Groups, study: Ints) -> _Described:
    studies = int(study.max()) + 1
    cells = contingency.cross_tables(
        values[None],
        np.arange(1),
        len(variable.levels),
        groups.codes * studies + study,
        len(groups) * studies,
    ).reshape(-1, len(groups), studies)
    by_group = cells.sum(axis=2)
    counts, sizes = _with_total(by_group), _with_total(np.bincount(groups.codes))
    known, present = counts.sum(axis=0), np.flatnonzero(counts[:, 0])
    rows = [
        {"variable": variable.name, "level": variable.levels[level], "group": label, "n": int(n)}
        | {"missing": int(size - total), "percent": 100 * n / total if total else None}
        for level in present
        for label, n, total, size in zip(_column_labels(groups), counts[level], known, sizes, strict=True)
    ]
    lines = [[f"{variable.label}, n (%)", *[""] * len(sizes)]]
    lines += [
        [_INDENT + variable.levels[level], *map(_count, counts[level], known, strict=True)]
        for level in present
    ]
    pairs = [contingency.standardised_difference(*pair) for pair in combinations(cells.transpose(1, 0, 2), 2)]
    return _Described(lines + _missing_line(variable, (sizes - known).tolist()), rows, _largest(pairs))


def _with_total(by_group: Ints) -> Ints:
    return (
        np.concatenate([by_group.sum(axis=-1, keepdims=True), by_group], axis=-1)
        if by_group.shape[-1] > 1
        else by_group
    )


def _count(n: int, total: int) -> str:
    return f"{n:,} ({100 * n / total:.1f})" if total else "–"


def _missing_line(variable: Variable, missing: list[int]) -> list[list[str]]:
    return (
        [[_INDENT + variable.missing_label.capitalize(), *(f"{n:,}" for n in missing)]] if missing[0] else []
    )


def _largest(differences: list[float]) -> float:
    return max((difference for difference in differences if not np.isnan(difference)), default=np.nan)


def _response_lines(
    cohort: Cohort, variable: Variable, groups: Groups, table: pl.DataFrame
) -> list[list[str]]:
    levels = (variable.missing_label.capitalize(), *variable.levels)
    values = cohort.codes(variable.name)[None] + 1.0
    counts = _with_total(
        contingency.cross_tables(values, np.arange(1), len(levels), groups.codes, len(groups))[0]
    )
    n, responders = (_with_total(table[name].to_numpy()) for name in ("n", "responders"))
    low, high = contingency.exact_interval(responders, n)
    order = [*range(1, len(levels)), 0]
    return [
        [f"{variable.label}, n (%)"],
        *(
            [_INDENT + levels[level], *map(_count, counts[level], n, strict=True)]
            for level in order
            if counts[level, 0]
        ),
        [
            "Response rate, % (95% CI)",
            *(
                wording.estimate(rate, least, most, 1)
                for rate, least, most in zip(100 * responders / n, 100 * low, 100 * high, strict=True)
            ),
            wording.p_value(table["p"][0]),
        ],
    ]


def _printed(lines: list[list[str]], groups: Groups) -> pl.DataFrame:
    labels = zip(_column_labels(groups), _with_total(np.bincount(groups.codes)), strict=True)
    names = [
        "characteristic",
        *(f"{label} (n = {n:,})" for label, n in labels),
        *(["p", "smd"] * (len(groups) > 1)),
    ]
    # Two subgroups can share a name and a size.
    names = [name + " " * names[:index].count(name) for index, name in enumerate(names)]
    return pl.DataFrame([(line + [""] * len(names))[: len(names)] for line in lines], names, orient="row")


def _headline(sample: Sample, groups: Groups, tested: int, differing: list[str]) -> str:
    """By q, since small groups have large standardized differences by chance alone."""
    patients = wording.count(len(sample), sample.cohort.row_noun)
    if not tested:
        return f"Characteristics of {patients}."
    share = f"{len(differing) or 'none'} of {wording.count(tested, 'characteristic')}"
    named = f": {wording.listing(differing, 4)}" if differing else ""
    return f"Among {patients}, {share} differed by {groups.title} at q < {Q_LIMIT}{named}."


def _methods(groups: Groups, used: list[int]) -> str:
    words = "Percentages are of the patients with a value."
    if len(groups) == 1:
        return words
    return (
        f"{words} Tests: {tests_in_words(used)}. The table's p-values are not adjusted; the count of "
        "differences uses Benjamini and Hochberg's q. "
        f"SMD is the {'largest ' * (len(groups) > 2)}standardized mean difference between two groups, "
        "by Yang and Dalton's method for categories."
    )


ANALYSIS = Analysis(
    title="Table 1",
    purpose="Characteristics by arm, cohort or subgroup, with tests and standardized differences.",
    options=TableOneOptions,
    compute=compute,
    example_options={"by": ["arm"]},
)
