"""Best response by group, counting every patient in the denominator."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.features.associations import pair_tests
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.inputs import pooled_studies
from cohortlens.analytics.methods.arrays import Bools, Ints
from cohortlens.analytics.methods.p_values import ALPHA
from cohortlens.analytics.methods.testing import contingency
from cohortlens.data.cohort import Cohort
from cohortlens.data.cohort.endpoints import match_event_values
from cohortlens.data.errors import InputError
from cohortlens.data.findings import Finding, Question
from cohortlens.data.meaning import responses
from cohortlens.data.variables import Variable


def responding_levels(cohort: Cohort, variable: Variable, asked: Sequence[str]) -> tuple[str, ...]:
    if variable.kind != "category":
        raise InputError(f"{variable.name} is a {variable.kind} column, so it is not a best response.")
    if asked:
        return match_event_values(pl.Series(variable.name, variable.levels), asked)
    asked_at_import = (q for q in cohort.questions if q.kind == "response" and variable.name in q.columns)
    if isinstance(found := next(asked_at_import, None) or responses.responders(variable), Finding):
        raise Question(found)
    return found


def response_table(
    cohort: Cohort, variable: Variable, counted: Sequence[str], groups: Groups, seed: int
) -> tuple[pl.DataFrame, str]:
    """Responders by group with exact 95% intervals and their test, and the same in words."""
    codes = cohort.codes(variable.name)
    responded = [index for index, level in enumerate(variable.levels) if level in counted]
    evaluable = np.isin(
        codes, [i for i, level in enumerate(variable.levels) if not responses.is_unevaluable(level)]
    )
    n, responders, unevaluable = (
        np.bincount(groups.codes[among], minlength=len(groups))
        for among in (slice(None), np.isin(codes, responded), ~evaluable)
    )
    low, high = contingency.exact_interval(responders, n)
    responds, study = np.isin(codes, responded), pooled_studies.study_codes(cohort)
    p, test = _test(groups.codes, responds, study, seed)
    evaluable_p = (
        _test(groups.codes[evaluable], responds[evaluable], study[evaluable], seed)[0]
        if unevaluable.any()
        else p
    )
    columns = {"group": groups.labels, "n": n, "responders": responders, "unevaluable": unevaluable}
    table = pl.DataFrame(
        columns | {"rate": responders / n, "low": low, "high": high, "p": p, "evaluable_p": evaluable_p}
    ).fill_nan(None)
    rates = [
        wording.percent(rate) + f" in {label}" * (len(groups) > 1)
        for rate, label in zip(responders / n, groups.labels, strict=True)
    ]
    evidence = "" if np.isnan(p) else f" ({test} {wording.p_phrase(p)})"
    words = f"The response rate was {wording.listing(rates, most=4)}{evidence}."
    if p < ALPHA and not evaluable_p < ALPHA:
        words += (
            f" That counts {wording.count(int(unevaluable.sum()), 'patient')} without an evaluable "
            "response as not "
            f"responding; among the others no difference is clear ({wording.p_phrase(evaluable_p)})."
        )
    return table, words


def _test(codes: Ints, responds: Bools, study: Ints, seed: int) -> tuple[float, str]:
    present, codes = np.unique(codes, return_inverse=True)
    if len(present) < 2:
        return np.nan, ""
    counts = np.array([[np.bincount(codes[side], minlength=len(present)) for side in (responds, ~responds)]])
    arms, outcome = map(pair_tests.Columns.of_codes, (codes, responds.astype(np.int64)))
    [found] = pair_tests.within_studies(pair_tests.of_tables(counts, "auto", seed), arms, outcome, study)
    if found["used"] == pair_tests.Used.WITHIN_STUDIES:
        return float(found["p"]), pair_tests.NAMES[found["used"]]
    return float(pair_tests.of_tables(counts, "fisher", seed)["p"][0]), "Fisher's"
