"""A table as CSV, at full precision. No text from the data is ever taken for a formula."""

import polars as pl

_FORMULA = r"^\s*[=+\-@]"
# A number, or a lone sign as in "ER +", computes nothing.
_HARMLESS = r"^([+-]+|[+-]?[\d.,]+([eE][+-]?\d+)?%?)$"


def as_csv(table: pl.DataFrame) -> bytes:
    """With the byte-order mark by which Excel knows UTF-8, where the text needs one."""
    table = flat(table)
    texts = [_as_text(column) for column in table if column.dtype == pl.String]
    table = table.with_columns(texts)
    table.columns = _as_text(pl.Series(table.columns, dtype=pl.String)).to_list()
    text = table.write_csv()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def flat(table: pl.DataFrame) -> pl.DataFrame:
    """With only what a cell can hold."""

    def plain(column: pl.Series) -> pl.Series:
        if column.dtype == pl.List:
            return column.cast(pl.List(pl.String)).list.join("; ")
        if column.dtype.is_float():
            return column.fill_nan(None)
        return column.cast(pl.String) if column.dtype in (pl.Enum, pl.Categorical) else column

    return pl.DataFrame([plain(column) for column in table])


def _as_text(column: pl.Series) -> pl.Series:
    """An apostrophe goes before what a spreadsheet would run."""
    risky = column.str.contains(_FORMULA) & ~column.str.contains(_HARMLESS)
    return ("'" + column).zip_with(risky.fill_null(False), column).alias(column.name)
