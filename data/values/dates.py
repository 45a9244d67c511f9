"""Dates as people write them. Day against month is never guessed."""

import datetime

import polars as pl

from cohortlens.data.meaning import names

_CLOCK = r"[T ]\d{1,2}:\d\d(:\d\d(\.\d+)?)?\s*([AaPp][Mm]|Z|UTC|[-+]\d\d:?\d\d)?$"
_NUMERIC = r"^(?<first>\d{1,2})[-/.] ?(?<second>\d{1,2})[-/.] ?(?<year>\d{4}|\d\d)$"
_YEAR_FIRST = r"^(?<year>\d{4})[-/.](?<month>\d{1,2})[-/.](?<day>\d{1,2})$"
_DAY_THEN_NAME = (
    r"^(?<day>\d{1,2})(?:st|nd|rd|th)?[-/. ]*(?<month>[a-z]{3})[a-z]*[-/., ]*(?<year>\d{4}|\d\d)$"
)
_NAME_THEN_DAY = (
    r"^(?<month>[a-z]{3})[a-z]*[-/. ]+(?<day>\d{1,2})(?:st|nd|rd|th)?[-/., ]+(?<year>\d{4}|\d\d)$"
)
_COMPACT = r"^(?<year>\d{4})(?<month>\d\d)(?<day>\d\d)$"
_FORMS = (_YEAR_FIRST, _DAY_THEN_NAME, _NAME_THEN_DAY)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SPREADSHEET_DAY_OF_1970 = 25569


class Unsettled(Exception):
    """The column holds dates, and its message asks how to read them."""


def read(cells: pl.Series, day_first: bool | None, insist: bool = False) -> pl.Series | None:
    """The dates in a column of text, or None if it is not a column of dates."""
    sample = _bare(cells.drop_nulls().head(200))
    matches = sum(sample.str.contains(form).sum() for form in (_NUMERIC, *_FORMS))
    if not insist and matches <= 0.7 * len(sample):
        return None
    bare = _bare(cells)
    if day_first is None:
        day_first = day_comes_first(cells)
    if day_first is None and bare.str.contains(_NUMERIC).any():
        example = cells.filter(bare.str.contains(_NUMERIC)).first()
        raise Unsettled(
            f"In {cells.name}, “{example!s}” could put the day or the month first, and the other rows do not "
            "settle it. Choose in the review step, or set `day_first` in a recipe."
        )
    order = ("day", "month") if day_first else ("month", "day")
    numeric = _NUMERIC.replace("first", order[0]).replace("second", order[1])
    readings = [_from_parts(bare, form) for form in (numeric, *_FORMS, _COMPACT)]
    serial = bare.str.extract(r"^(\d{5})(\.\d+)?$").cast(pl.Int32, strict=False) - _SPREADSHEET_DAY_OF_1970
    found = pl.select(pl.coalesce(*readings, serial.cast(pl.Date))).to_series().rename(cells.name)
    return found if found.count() else None


def are_numbered(numbers: pl.Series) -> bool:
    """Whether a column named as a date holds a spreadsheet's day numbers, or numbers such as 20210325."""
    if not names.names_a_date(numbers.name) or not numbers.count():
        return False
    return numbers.is_between(10_000, 60_000).all() or numbers.is_between(19_000_101, 21_001_231).all()


def day_comes_first(cells: pl.Series) -> bool | None:
    """What dates such as 25/03/2021 show. None where no row settles it, or rows disagree."""
    parts = _bare(cells).str.extract_groups(_NUMERIC).struct.unnest().cast(pl.Int32, strict=False)
    day_leads, month_leads = (parts["first"] > 12).any(), (parts["second"] > 12).any()
    return None if day_leads == month_leads else day_leads


def _bare(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.replace(_CLOCK, "").str.to_lowercase()


def _from_parts(bare: pl.Series, form: str) -> pl.Series:
    month = pl.col("month").replace({name: str(number) for number, name in enumerate(_MONTHS, 1)})
    year = pl.col("year").cast(pl.Int32, strict=False)
    # Two digits mean the latest such year that is not in the future.
    century = (
        pl.when(year >= 100)
        .then(0)
        .when(year + 2000 <= datetime.date.today().year)
        .then(2000)
        .otherwise(1900)
    )
    written = pl.format("{}-{}-{}", year + century, month, "day").str.to_date("%Y-%m-%d", strict=False)
    return bare.str.extract_groups(form).struct.unnest().select(written).to_series()
