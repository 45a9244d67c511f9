"""The test that fits a pair of variables, for one variable against many at a time."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, Literal

import numpy as np

from cohortlens.analytics.core.options import Control
from cohortlens.analytics.inputs.pooled_studies import LEAST_WITHIN, can_compare_within, study_codes
from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.p_values import ALPHA, normal_p
from cohortlens.analytics.methods.survival import cox, few_events
from cohortlens.analytics.methods.survival.log_rank import log_rank
from cohortlens.analytics.methods.survival.risk_sets import risk_sets
from cohortlens.analytics.methods.testing import contingency, group_tests
from cohortlens.analytics.methods.testing.mantel_haenszel import mantel_haenszel
from cohortlens.data.cohort import Cohort

Family = Literal["auto", "anova", "welch", "rank", "chi-square", "fisher"]
FamilyOption = Annotated[
    Family,
    Control(
        "Tests",
        "auto chooses a test for each pair. welch and rank change the tests of numbers, and chi-square and "
        "fisher those of categories. anova uses ANOVA wherever one of the pair can be the response.",
        names={
            "auto": "Chosen for each pair",
            "anova": "ANOVA throughout",
            "welch": "Welch (unequal variances)",
            "rank": "Rank tests",
            "chi-square": "Always chi-square",
            "fisher": "Always Fisher",
        },
    ),
]


class Used(IntEnum):
    """The test of a pair or, from CONSTANT on, why it has none."""

    ANOVA, WELCH, KRUSKAL, SHUFFLED_ANOVA, PEARSON, SPEARMAN, CHI_SQUARE, FISHER, SAMPLED_FISHER = range(9)
    LOG_RANK, SHUFFLED_LOG_RANK, COX, COX_SCORE, COX_RATIO, GIVEN_BURDEN, WITHIN_STUDIES = range(9, 16)
    CONSTANT, TOO_FEW, NO_EVENTS, AFTER_BASELINE, TWO_ENDPOINTS, NO_FOLLOW_UP = range(16, 22)


NAMES = (
    "ANOVA",
    "Welch's ANOVA",
    "Kruskal–Wallis",
    "permutation ANOVA",
    "Pearson correlation",
    "Spearman correlation",
    "chi-square",
    "Fisher's exact",
    "Fisher's (Monte Carlo)",
    "log-rank",
    "permutation log-rank",
    "Cox",
    "Cox score",
    "Cox likelihood ratio",
    "exact test given burden",
    "Mantel–Haenszel by study",
    "not testable: one of the pair does not vary",
    "not testable: too few patients",
    "not testable: too few events",
    "not testable: measured after baseline",
    "not testable: both are endpoints",
    "not testable: no usable follow-up",
)
# `effect` runs from 0 to 1 in size. It is `signed` where neither of the pair has more than two levels.
FINDING = np.dtype([("p", float), ("effect", float), ("signed", bool), ("n", np.int64), ("used", np.int64)])
Findings = np.ndarray
_FOR_SPARSE = (Used.SHUFFLED_ANOVA, Used.FISHER, Used.SAMPLED_FISHER)
# The tests that compare pooled patients within their studies.
STRATIFIED = (
    Used.LOG_RANK,
    Used.SHUFFLED_LOG_RANK,
    Used.COX,
    Used.COX_SCORE,
    Used.COX_RATIO,
    Used.WITHIN_STUDIES,
)
_MOST_CELLS_WITHIN = 600
_CELLS_PER_STEP = 200_000


@dataclass(frozen=True)
class Columns:
    """Variables by patients: numbers, or indexes of levels, and NaN where missing."""

    values: Floats
    # Zero for a number.
    levels: Ints
    ordered: Bools

    @classmethod
    def of_codes(cls, codes: Ints) -> Columns:
        """One category, whose `codes` are −1 where missing."""
        return cls(
            np.where(codes < 0, np.nan, codes)[None], codes.max(initial=0)[None] + 1, np.zeros(1, bool)
        )

    def only(self, index: int) -> Columns:
        return Columns(self.values[[index]], self.levels[[index]], self.ordered[[index]])

    def design(self, picks: Ints, rows: Bools) -> Floats:
        """Of like variables, by these patients: a number's row, or one for each level but the first."""
        values, levels = self.values[picks][:, None, rows], self.levels[picks[0]]
        return (
            np.where(np.isnan(values), np.nan, values == np.arange(1, levels)[:, None]) if levels else values
        )

    def codes(self, index: int) -> Ints:
        return np.where(np.isnan(self.values[index]), -1, self.values[index]).astype(np.int64)


def untested(shape: int | tuple[int, ...], reason: Used) -> Findings:
    return np.full(shape, np.array((np.nan, np.nan, False, 0, reason), FINDING))


def all_pairs(columns: Columns, family: Family, seed: int, rows: Ints, found: Findings) -> None:
    """Fill in the pairs that the variables in `rows` answer for. Over all rows, that is each pair once."""
    numbers, categories = np.flatnonzero(columns.levels == 0), np.flatnonzero(columns.levels > 0)
    for row in rows.tolist():
        if columns.levels[row]:
            others = np.append(numbers, categories[categories < row])
            codes, size = columns.codes(row), int(columns.levels[row])
            own = against_groups(columns, others, codes, size, family, seed, bool(columns.ordered[row]))
        else:
            others = numbers[numbers < row]
            own = _against_number(columns.values, others, columns.values[row], family)
        found[row, others] = found[others, row] = own


def against_groups(
    columns: Columns, picks: Ints, codes: Ints, size: int, family: Family, seed: int, ordered: bool = False
) -> Findings:
    """The picked variables against one category, whose `codes` are −1 where missing."""
    found, levels = untested(len(picks), Used.CONSTANT), columns.levels[picks]
    for count in np.unique(levels).tolist():
        own = picks[levels == count]
        if not count:
            found[levels == 0] = _numbers_by_groups(columns.values, own, codes, size, family, seed)
            continue
        tables = contingency.cross_tables(columns.values, own, count, codes, size)
        found[levels == count] = of_tables(tables, family, seed, columns.ordered[own], ordered)
    return found


def of_tables(
    tables: Ints, family: Family, seed: int, rows_ordered: Bools | bool = False, columns_ordered: bool = False
) -> Findings:
    p, strength, sparse = contingency.chi_square(tables)
    used, testable = np.full(len(p), Used.CHI_SQUARE), np.isfinite(p)
    exact = testable & {"fisher": True, "chi-square": False}.get(family, sparse)
    if family == "anova":
        for response, ordered in ((tables, columns_ordered), (tables.transpose(0, 2, 1), rows_ordered)):
            own = testable & (used != Used.ANOVA) & (ordered | (response.any(axis=1).sum(axis=1) == 2))
            p[own], strength[own] = _anova_of_levels(response[own])
            used[own], exact[own] = Used.ANOVA, False
    if exact.any():
        p[exact], sampled = contingency.fisher(tables[exact], seed)
        used[exact] = np.where(sampled, Used.SAMPLED_FISHER, Used.FISHER)
    signed = tables.shape[1:] == (2, 2)
    sign = np.sign(contingency.odds_ratio(tables) - 1) if signed else 1
    return _findings(
        p, sign * strength, signed, tables.sum(axis=(1, 2)), np.where(testable, used, Used.CONSTANT)
    )


def within_studies(found: Findings, columns: Columns, other: Columns, study: Ints) -> Findings:
    """`found`, which sets the first of `columns` against the one `other`, from within pooled studies."""
    found, known = found.copy(), ~np.isnan(other.values[0])
    tested = np.flatnonzero((found["used"] < Used.CONSTANT) & (found["used"] != Used.GIVEN_BURDEN))
    if not (study.any() and tested.size):
        return found
    [y] = other.design(np.zeros(1, np.int64), known)
    for levels in np.unique(columns.levels[tested]).tolist():
        alike, width = tested[columns.levels[tested] == levels], max(levels - 1, 1)
        if width * len(y) > _MOST_CELLS_WITHIN:
            continue
        cells = (width + len(y)) * y.shape[1] + (width * len(y)) ** 2
        for picks in np.array_split(alike, min(len(alike), 1 + len(alike) * cells // _CELLS_PER_STEP)):
            own, pooled = mantel_haenszel(columns.design(picks, known), y, study[known]), found[picks]
            # Its chi-square is too eager in sparse data, where the exact test must agree.
            doubted = (own.p < ALPHA) & np.isin(pooled["used"], _FOR_SPARSE) & (pooled["p"] > own.p)
            holds = np.isfinite(own.p) & ~doubted & (own.strata > 1) & (own.least_within > LEAST_WITHIN)
            effect = np.where(pooled["signed"], own.effect, np.abs(own.effect))
            for name, values in {
                "p": own.p[holds],
                "effect": effect[holds],
                "used": Used.WITHIN_STUDIES,
            }.items():
                found[name][picks[holds]] = values
    return found


def allow_for_study(cohort: Cohort, columns: Columns, found: Findings) -> None:
    """Stratify a matrix from `all_pairs`."""
    study = study_codes(cohort)
    for row in range(len(columns.levels) if study.any() else 0):
        found[row, :row] = found[:row, row] = within_studies(
            found[row, :row], columns, columns.only(row), study
        )


def against_endpoint(columns: Columns, time: Floats, event: Bools, study: Ints, seed: int) -> Findings:
    """Cox for numbers and log-rank for categories, within each study. Every patient has follow-up."""
    found, numbers = untested(len(columns.levels), Used.NO_EVENTS), np.flatnonzero(columns.levels == 0)
    if numbers.size and event.any():
        fits = cox.screen(risk_sets(time, event, strata=study), columns.values[numbers].T)
        p, used = cox_p(fits)
        z = fits.score_z
        found[numbers] = _findings(p, np.sign(z) * _explained_risk(z**2, fits.events), True, fits.n, used)
    for index in np.flatnonzero(columns.levels).tolist():
        codes = columns.codes(index)
        known = codes >= 0
        found[index] = groups_over_time(
            codes[known], time[known], event[known], study[known], seed, columns.levels[index] == 2
        )
    return found


def cox_p(fits: cox.ColumnFits) -> tuple[Floats, Ints]:
    """Wald's p, or the score test's where the hazard ratio is infinite."""
    infinite = np.isnan(fits.beta)
    p = np.where(infinite, normal_p(fits.score_z), fits.p)
    used = np.select(
        [fits.events < 2, np.isnan(p), infinite], [Used.NO_EVENTS, Used.CONSTANT, Used.COX_SCORE], Used.COX
    )
    return np.where(used < Used.CONSTANT, p, np.nan), used


def groups_over_time(
    codes: Ints, time: Floats, event: Bools, study: Ints, seed: int, signed: bool = False
) -> Findings:
    sizes, events = np.bincount(codes), event.sum()
    if (sizes > 0).sum() < 2 or not events:
        return np.array(
            (np.nan, np.nan, False, len(codes), Used.CONSTANT if events else Used.NO_EVENTS), FINDING
        )
    strata = study_strata(codes, study)
    ranks = log_rank(time, event, codes, strata=strata)
    (statistic, _, p), used = ranks.overall, Used.LOG_RANK
    if np.isnan(p):
        used = Used.NO_EVENTS
    elif few_events.is_doubtful(p, sizes, int(events)):
        p, used = rechecked(few_events.recheck(risk_sets(time, event, strata=strata), codes, seed))
    sign = np.sign(ranks.observed[-1] - ranks.expected[-1]) if signed else 1
    return np.array(
        (p, sign * _explained_risk(statistic, np.asarray(events)), signed, len(codes), used), FINDING
    )


def study_strata(codes: Ints, study: Ints) -> Ints | None:
    """The studies, where these groups can be compared within them."""
    within = study.any() and can_compare_within(study, (codes[:, None] == np.unique(codes)[1:]).astype(float))
    return study if within else None


def rechecked(found: few_events.Recheck) -> tuple[float, Used]:
    return found.p, Used.SHUFFLED_LOG_RANK if found.by_permutation else Used.COX_RATIO


def _explained_risk(statistic: Floats | float, events: Floats) -> Floats:
    """The root of O'Quigley's explained randomness, from a score statistic."""
    return np.sqrt(1 - np.exp(-statistic / np.maximum(events, 1)))


def _numbers_by_groups(
    values: Floats, picks: Ints, codes: Ints, size: int, family: Family, seed: int
) -> Findings:
    if family == "rank":
        values = np.array([group_tests.ranks(np.where(codes < 0, np.nan, values[pick])) for pick in picks])
        picks = np.arange(len(picks))
    moments = group_tests.moments(values, picks, codes, size)
    tests = {"welch": (moments.welch, Used.WELCH), "rank": (moments.kruskal_wallis, Used.KRUSKAL)}
    test, name = tests.get(family, (moments.anova, Used.ANOVA))
    p, used = test(), np.full(len(picks), name)
    if name == Used.ANOVA and family != "anova":
        # Groups without any spread would otherwise give a p of zero, however few their patients.
        degenerate = (moments.explained == 1) & (moments.total < group_tests.NORMAL_FROM)
        for index in np.flatnonzero((moments.outliers_could_decide | degenerate) & np.isfinite(p)):
            known = (codes >= 0) & ~np.isnan(values[picks[index]])
            p[index] = group_tests.permutation_p(values[picks[index], known], codes[known], seed)
            used[index] = Used.SHUFFLED_ANOVA
    used[np.isnan(moments.explained) | (moments.groups < 2)] = Used.CONSTANT
    sign = np.sign(moments.mean[:, -1]) if size == 2 else 1
    return _findings(p, sign * np.sqrt(moments.explained), size == 2, moments.total, used)


def _against_number(values: Floats, picks: Ints, other: Floats, family: Family) -> Findings:
    if family == "rank":
        r: Floats = np.empty(len(picks))
        n: Floats = np.empty(len(picks))
        for index, pick in enumerate(picks):
            lacking = np.isnan(values[pick] + other)
            own, others = (group_tests.ranks(np.where(lacking, np.nan, x)) for x in (values[pick], other))
            (r[index],), (n[index],) = group_tests.correlations(own[None], np.zeros(1, np.int64), others)
    else:
        r, n = group_tests.correlations(values, picks, other)
    name = {"rank": Used.SPEARMAN, "anova": Used.ANOVA}.get(family, Used.PEARSON)
    p = group_tests.explained_p(r**2, 1, np.where(n > 3, n - 2, 0))
    return _findings(p, np.clip(r, -1, 1), True, n, np.where(np.isfinite(r), name, Used.CONSTANT))


def _anova_of_levels(tables: Ints) -> tuple[Floats, Floats]:
    """p and η, with the columns' indexes as the response and the rows as groups."""
    scores, sizes = np.arange(tables.shape[2]), tables.sum(axis=2)
    n, sums, groups = sizes.sum(axis=1), tables @ scores, (sizes > 0).sum(axis=1)
    level = sums.sum(axis=1) ** 2 / n
    between = (sums**2 / np.maximum(sizes, 1)).sum(axis=1) - level
    share = np.clip(between / ((tables @ scores**2).sum(axis=1) - level), 0, 1)
    return group_tests.explained_p(share, groups - 1, n - 1.0 * groups), np.sqrt(share)


def _findings(p: Floats, effect: Floats, signed: bool, n: Floats | Ints, used: Ints) -> Findings:
    found = np.empty(len(p), FINDING)
    found["used"] = np.where((np.isnan(p) & (used < Used.CONSTANT)) | (n < 2), Used.TOO_FEW, used)
    found["p"], found["effect"] = (np.where(found["used"] < Used.CONSTANT, x, np.nan) for x in (p, effect))
    found["signed"], found["n"] = signed, n
    return found
