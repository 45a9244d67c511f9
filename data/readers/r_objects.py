"""R's .rds and .RData files: a Table for each data frame, and for each matrix with names."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from cohortlens.data.errors import InputError
from cohortlens.data.readers import grid, legends
from cohortlens.data.table import Table

SUFFIXES = (".rds", ".rdata", ".rda")
_DAYS_IN = {"secs": 1 / 86_400, "mins": 1 / 1440, "hours": 1 / 24, "days": 1, "weeks": 7}
# An object as rdata parsed it. Only tables are converted, since a workspace also holds models and functions.
Parsed = Any
Attributes = Mapping[str, Any]


def read(content: bytes, file_name: str, name: str, sheets: Sequence[str] = ()) -> list[Table]:
    """A file's several tables are chosen like the sheets of a workbook."""
    import rdata

    wanted = {sheet.casefold() for sheet in sheets}
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = rdata.parser.parse_data(content, extension=".rda" if content[:2] == b"RD" else ".rds")
            found = list(_tables(parsed.object, name))
            chosen = [pair for pair in found if pair[0].casefold() in wanted] or found
            tables = [_table(item, title) for title, item in chosen]
    # Damage surfaces as errors of many kinds.
    except Exception as error:
        raise InputError(f"{file_name} could not be read as R data. It may be cut short.") from error
    if not tables:
        raise InputError(f"{file_name} holds no data frame. In R, save as.data.frame() of the object.")
    return [replace(table, hints={"sheet": table.name}) for table in tables]


def _tables(item: Parsed, name: str) -> Iterator[tuple[str, Parsed]]:
    kind = item.info.type.name
    if kind == "LIST":
        for title, inner in _pairs(item):
            yield from _tables(inner, title)
    elif "data.frame" in (classes := _attribute(item, "class")):
        yield name, item
    elif kind == "VEC" and not classes:
        titles = _attribute(item, "names") or [""] * len(item.value)
        for at, (title, inner) in enumerate(zip(titles, item.value, strict=True), 1):
            yield from _tables(inner, title or f"{name} {at}")
    elif kind in ("REAL", "INT") and not classes and len(labels := _attribute(item, "dimnames")) == 2:
        yield from [(name, item)] * all(side is not None for side in labels)


def _pairs(item: Parsed) -> Iterator[tuple[str, Parsed]]:
    while item is not None and item.info.type.name == "LIST":
        yield str(_converted(item.tag)), item.value[0]
        item = item.value[1]


def _attribute(item: Parsed, name: str) -> list[Any]:
    found = dict(_pairs(item.attributes)).get(name)
    if found is None:
        return []
    if found.info.type.name == "VEC":
        return [_converted(inner) for inner in found.value]
    return list(np.asarray(_converted(found)).tolist())


def _converted(item: Parsed) -> Any:
    import rdata

    classes: dict[Any, Any] = {"factor": _factor, "Date": _date, "POSIXct": _time, "difftime": _duration}
    return rdata.conversion.convert(item, classes, default_encoding="utf-8")


def _table(item: Parsed, name: str) -> Table:
    if item.info.type.name == "VEC":
        return _data_frame(item, name)
    rows, titles = (side.tolist() for side in _attribute(item, "dimnames"))
    columns = [pl.Series(rows), *map(_series, item.value.reshape(len(titles), len(rows)))]
    return Table(name, pl.DataFrame(dict(zip(grid.column_names(["", *titles]), columns, strict=True))))


def _data_frame(item: Parsed, name: str) -> Table:
    rows = _attribute(item, "row.names")
    parts: list[tuple[str, pl.Series, Parsed]] = []
    nested = []
    if rows and isinstance(rows[0], str):
        parts.append(("", pl.Series(rows), item))
    for title, column in zip(_attribute(item, "names"), item.value, strict=True):
        parts += (own := [(f"{title}{ending}", values, column) for ending, values in _columns(column)])
        nested += [f"{title} holds nested values and was left out."] * (not own)
    columns, labels, coded = {}, {}, {}
    for title, (_, values, column) in zip(grid.column_names([part[0] for part in parts]), parts, strict=True):
        columns[title] = values
        # haven and Hmisc keep what SPSS, Stata and SAS knew of a column.
        if column is not item and len(label := _attribute(column, "label")) == 1:
            labels[title] = str(label[0])
        if (codes := dict(_pairs(column.attributes)).get("labels")) and _attribute(codes, "names"):
            coded[title] = dict(zip(_attribute(column, "labels"), _attribute(codes, "names"), strict=True))
    table = replace(grid.from_frame(pl.DataFrame(columns), name), labels=labels, notes=tuple(nested))
    return legends.with_value_labels(table, coded)


def _columns(item: Parsed) -> list[tuple[str, pl.Series]]:
    """One column, or a Surv object's several, each with the ending of its name."""
    shape = _attribute(item, "dim")
    if "Surv" in _attribute(item, "class") and _attribute(item, "type") in (["right"], ["counting"]):
        # Surv() has already made 1 the event.
        endings = ("_entry", "_time", "_status")[-shape[1] :]
        return list(zip(endings, map(_series, item.value.reshape(shape[::-1])), strict=True))
    if item.info.type.name == "VEC" or shape[1:] not in ([], [1]):
        return []
    values = _series(item.value if shape else _converted(item))
    if codes := _attribute(item, "na_values"):
        values = values.set(values.is_in(codes).fill_null(False), None)
    if bounds := _attribute(item, "na_range"):
        values = values.set(values.is_between(*bounds).fill_null(False), None)
    return [("", values)]


def _series(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    values = np.asanyarray(values)
    is_double = values.dtype.kind == "f" and not np.ma.isMaskedArray(values)
    return pl.Series(values, nan_to_null=True) if is_double else pl.Series(values.tolist(), strict=False)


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
