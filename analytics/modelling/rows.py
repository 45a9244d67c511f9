"""Tables whose rows need not all have the same columns."""

from typing import Any

import polars as pl


def frame(rows: Any) -> pl.DataFrame:
    """What a row lacks, or cannot be estimated, is null. No rows give an empty table."""
    return pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)
