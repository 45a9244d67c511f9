"""R's .rds and .RData files: a Table for each data frame, and for each matrix with names."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from cohortlens.data.errors import InputError
from cohortlens.data.readers import grid, legends
from cohortlens.data.table import Table

SUFFIXES = (".rds", ".rdata", ".rda")
_DAYS_IN = {"secs": 1 / 86_400, "mins": 1 / 1440, "hours": 1 / 24, "days": 1, "weeks": 7}
Attributes = Mapping[str, Any]


def read(content: bytes, file_name: str, name: str) -> list[Table]:
    import rdata

    classes: dict[Any, Any] = {"data.frame": _data_frame, "factor": _factor, "Date": _date, "POSIXct": _time}
    classes |= {"difftime": _duration, "Surv": _survival, "haven_labelled": _labelled}
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = rdata.parser.parse_data(content, extension=".rda" if content[:2] == b"RD" else ".rds")
            objects = rdata.conversion.convert(parsed, classes, default_encoding="utf-8")
        tables = list(_tables(objects, name))
    # Damage surfaces as errors of many kinds.
    except Exception as error:
        raise InputError(
            f"{file_name} could not be read as R data ({error}). It may be cut short."
        ) from error
    if not tables:
        raise InputError(f"{file_name} holds no data frame. In R, save as.data.frame() of the object.")
    return tables


def _tables(item: Any, name: str) -> Iterator[Table]:
    if isinstance(item, Table):
        yield replace(item, name=name)
    elif isinstance(item, dict):
        for key, inner in item.items():
            yield from _tables(inner, str(key))
    elif len(dims := getattr(item, "dims", ())) == 2 and len(item.coords) == 2:
        rows, columns = (item.coords[dim].values.tolist() for dim in dims)
        values = [_series(column).alias(str(at)) for at, column in enumerate(item.values.T)]
        frame = pl.DataFrame([pl.Series("rows", rows), *values])
        frame.columns = grid.column_names(["", *columns])
        yield Table(name, frame)


def _series(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if isinstance(values, np.ndarray) and values.ndim == 1:
        is_double = values.dtype.kind == "f" and not np.ma.isMaskedArray(values)
        return pl.Series(values, nan_to_null=True) if is_double else pl.Series(values.tolist(), strict=False)
    return pl.Series([None] * len(values), dtype=pl.List(pl.String))


def _data_frame(columns: Any, attributes: Attributes) -> Table:
    rows, kept, coded = attributes["row.names"], {}, {}
    if rows.dtype.kind in "UO":
        kept[""] = _series(rows)
    for name, values in (columns or {}).items():
        if isinstance(values, pl.DataFrame):
            kept |= {f"{name}_{part.name}": part for part in values}
        elif isinstance(values, tuple):
            kept[str(name)], coded[" ".join(name.split())] = values
        elif not isinstance(values, Table | dict):
            kept[str(name)] = _series(values)
    frame = pl.DataFrame(dict(zip(grid.column_names(list(kept)), kept.values(), strict=True)))
    return legends.with_value_labels(grid.from_frame(frame, ""), coded)


def _factor(codes: Any, attributes: Attributes) -> pl.Series:
    levels = _series(attributes["levels"]).cast(pl.String)
    return levels.gather(_series(codes).cast(pl.Int64) - 1).cast(pl.Enum(levels.drop_nulls()))


def _date(days: Any, _: Attributes) -> pl.Series:
    return _series(days).cast(pl.Int32, strict=False).cast(pl.Date)


def _time(seconds: Any, attributes: Attributes) -> pl.Series:
    moments = (_series(seconds) * 1000).cast(pl.Int64, strict=False).cast(pl.Datetime("ms", "UTC"))
    return moments.dt.convert_time_zone(str(attributes.get("tzone", [""])[0]) or "UTC")


def _duration(values: Any, attributes: Attributes) -> pl.Series:
    return _series(values) * _DAYS_IN[attributes["units"][0]]


def _survival(matrix: Any, _: Attributes) -> pl.DataFrame:
    """Surv() has already made 1 the event."""
    values = np.asarray(matrix)
    parts = ("entry", "time", "status")[-values.shape[1] :]
    return pl.DataFrame(dict(zip(parts, map(_series, values.T), strict=True)))


def _labelled(values: Any, attributes: Attributes) -> tuple[pl.Series, dict[Any, str]]:
    """A column that haven read from SPSS, Stata or SAS."""
    labels: Any = attributes.get("labels")
    named = getattr(labels, "coords", None)
    if not named:
        return _series(values), {}
    return _series(values), dict(
        zip(labels.values.tolist(), next(iter(named.values())).values.tolist(), strict=True)
    )
