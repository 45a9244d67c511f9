"""A result's tables: making them, and showing them on the page, in the terminal and in documents."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.result import PATIENT

_CAPITALS = {
    "c",
    "hr",
    "ci",
    "auc",
    "rmst",
    "se",
    "sd",
    "smd",
    "ppv",
    "npv",
    "mcc",
    "mae",
    "rmse",
    "shap",
    "id",
    "aic",
    "iqr",
}
_AS_THEY_ARE = {"n", "p", "q", "z", "df"}
# The columns that figures and headlines give in percent.
_PROPORTION = re.compile(
    r"(survival|share)(_.*)?|incidence|rate|stability|i_squared|predicted|observed|cohort|threshold"
)


def frame(data: Sequence[Mapping[str, Any]] | Mapping[str, Any]) -> pl.DataFrame:
    """A table from rows or from columns. What a row lacks, or what cannot be estimated, is null."""
    # Arrays lose their NaNs as they are read, which is quicker than a query over the table.
    return pl.DataFrame(
        [
            pl.Series(column.name, column.to_numpy(), nan_to_null=True) if column.dtype.is_float() else column
            for column in pl.DataFrame(data, infer_schema_length=None)
        ]
    )


def heading(name: str) -> str:
    """`median_low` as `Median low`. A name that is not snake_case, such as a group's, is left alone."""
    if not re.fullmatch(r"[a-z0-9_]+", name):
        return name
    words = [
        word.upper() if word in _CAPITALS else "R²" if word == "r2" else word for word in name.split("_")
    ]
    text = " ".join(words).replace("C index", "C-index")
    return text if words[0] in _AS_THEY_ARE else text[0].upper() + text[1:]


def cells(column: pl.Series) -> list[str]:
    """A column's values as text, rounded for reading."""
    if column.dtype.is_float() and re.fullmatch(r"(.*_)?[pq]", column.name):
        return ["" if value is None else wording.p_value(value) for value in column]
    if column.dtype.is_float():
        values = column.fill_nan(None)
        decimals = 0 if (values == values.round()).all() else None
        # A table does not say whether its limits are of a difference, an AUC or a ratio.
        nulls = (0, 0.5, 1) if re.fullmatch(r"(.*_)?(low|high)", column.name) else ()
        return [wording.limit(value, decimals, nulls, "–") for value in values]
    if column.dtype == pl.Boolean:
        return ["" if value is None else "yes" if value else "no" for value in column]
    return ["" if value is None else str(value) for value in column.to_list()]


def proportions(table: pl.DataFrame) -> list[str]:
    """The columns to print in percent, with the `low` and `high` that follow one."""
    found, is_proportion = list[str](), False
    # A list of patients holds the user's own columns.
    for column in () if PATIENT in table.columns else table:
        if column.name not in ("low", "high"):
            named = column.dtype.is_float() and bool(_PROPORTION.fullmatch(column.name))
            is_proportion = named and column.drop_nans().is_between(0, 1).all()
        found += [column.name] * is_proportion
    return found


def readable(
    table: pl.DataFrame, percents: Collection[str] | None = None
) -> tuple[list[str], list[tuple[str, ...]]]:
    """The headings and the rows of text. `percents` replaces the table's own `proportions`."""
    percents = proportions(table) if percents is None else percents
    columns = (
        ["–" if share is None else wording.percent(share, 1) for share in column.fill_nan(None)]
        if column.name in percents
        else cells(column)
        for column in table
    )
    return [heading(name) for name in table.columns], list(zip(*columns, strict=True))
