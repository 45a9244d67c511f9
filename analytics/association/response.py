"""Best response by group, counting every patient in the denominator."""

import re

import numpy as np
import polars as pl

from cohortlens.analytics import pooling, wording
from cohortlens.analytics.association import testing
from cohortlens.analytics.groups import Groups
from cohortlens.analytics.methods import contingency
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.data.variables import Variable

_RESPONDED = re.compile(r"(confirmed )?([cp]r|(complete|partial) (response|remission))( \([cp]r\))?")
_DID_NOT = re.compile(
    r"[sp]d|non-?cr/non-?pd|(stable|progressive) disease( \([sp]d\))?|progression( of disease)?"
)


def find_response(cohort: Cohort) -> Variable | None:
    """The first variable with RECIST's categories."""
    recist = (v for v in cohort.variables.values() if _having(v, _RESPONDED) and _having(v, _DID_NOT))
    return next(recist, None)


def response_table(cohort: Cohort, variable: Variable, groups: Groups, seed: int) -> tuple[pl.DataFrame, str]:
    """Responders by group with exact 95% intervals and their test, and the same in words."""
    if not (responded := _having(variable, _RESPONDED)):
        raise InputError(
            f"{variable.name} has no level CR or PR, so it is not a best response. List it under --variables."
        )
    codes = cohort.codes(variable.name)
    evaluable = np.isin(codes, responded + _having(variable, _DID_NOT))
    n, responders, unevaluable = (
        np.bincount(groups.codes[among], minlength=len(groups))
        for among in (slice(None), np.isin(codes, responded), ~evaluable)
    )
    low, high = contingency.exact_interval(responders, n)
    counts = np.array([[responders, n - responders]])
    arms, outcome = map(testing.Columns.of_codes, (groups.codes, np.isin(codes, responded).astype(np.int64)))
    [found] = testing.within_studies(
        testing.of_tables(counts, "auto", seed), arms, outcome, pooling.study_codes(cohort)
    )
    p, test = float(found["p"]), testing.NAMES[found["used"]]
    if found["used"] != testing.Used.WITHIN_STUDIES:
        p, test = float(testing.of_tables(counts, "fisher", seed)["p"][0]), "Fisher's"
    columns = {"group": groups.labels, "n": n, "responders": responders, "unevaluable": unevaluable}
    table = pl.DataFrame(columns | {"rate": responders / n, "low": low, "high": high, "p": p}).fill_nan(None)
    rates = [
        wording.percent(rate) + f" in {label}" * (len(groups) > 1)
        for rate, label in zip(responders / n, groups.labels, strict=True)
    ]
    evidence = "" if np.isnan(p) else f" ({test} {wording.p_phrase(p)})"
    return table, f"The response rate was {wording.listing(rates, most=4)}{evidence}."


def _having(variable: Variable, pattern: re.Pattern[str]) -> list[int]:
    return [index for index, level in enumerate(variable.levels) if pattern.fullmatch(level.casefold())]
