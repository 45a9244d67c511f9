"""Dates as people write them. Day against month is never guessed."""

import datetime
import re
from dataclasses import replace

import polars as pl

from cohortlens.data.meaning import vocabulary
from cohortlens.data.recipe import Correction
from cohortlens.data.values.typed import Typed, asking
from cohortlens.data.values.units import unit_in_name

DAY_QUESTION = "The dates in {} could put the day or the month first, and no row settles it."
_CLOCK = r"[T ]\d{1,2}:\d\d(:\d\d(\.\d+)?)?\s*([AaPp][Mm]|Z|UTC|[-+]\d\d:?\d\d)?$"
_NUMERIC = r"^(?<first>\d{1,2})[-/.] ?(?<second>\d{1,2})[-/.] ?(?<year>\d{4}|\d\d)$"
_NAME, _YEAR = r"(?<month>juil|\p{L}{3})\p{L}*", r"(?<year>\d{4}|\d\d)"
_FORMS = (
    r"^(?<year>\d{4})[-/.年](?<month>\d{1,2})[-/.月](?<day>\d{1,2})日?$",
    rf"^(?<day>\d{{1,2}})(?:st|nd|rd|th)?[-/. ]*{_NAME}[-/., ]*{_YEAR}$",
    rf"^{_NAME}[-/. ]+(?<day>\d{{1,2}})(?:st|nd|rd|th)?[-/., ]+{_YEAR}$",
)
_COMPACT = r"^(?<year>(?:19|20|99)\d\d)(?<month>0[1-9]|1[0-2])(?<day>0[1-9]|[12]\d|3[01])$"
_SERIAL = r"^([1-5]\d{4})(\.\d+)?$"
_DATE_TERMS = ("date", "death_date", "last_seen_date", "progression_date", "recurrence_date", "birth_date")
_NO_DAY = r"(?:00?|99|u[nk]k?|nk|xx|\?\??|--)"
_TO_THE_MONTH = (
    rf"^(?<year>(?:19|20)\d\d)[-/](?<month>\d\d?)(?:[-/]{_NO_DAY})?$",
    rf"^(?:{_NO_DAY}[-/.])?(?<month>\d\d?)[-/.](?<year>(?:19|20)\d\d)$",
    rf"^(?<month>\d\d?)[-/.]{_NO_DAY}[-/.](?<year>\d{{4}})$",
    rf"^(?:{_NO_DAY}[-/. ]*)?{_NAME}[-/., ]*(?<year>\d{{4}})$",
)
# Too like other things to show that a column holds dates.
_ROUGHER = (rf"^{_NAME}-(?<year>\d\d)$", r"^(?<year>(?:19|20)\d\d)$")
_MONTHS = {
    name: str(number)
    for number, spellings in enumerate(
        [
            "jan ene gen jän",
            "feb fév fev",
            "mar mär mrz",
            "apr avr abr",
            "may mai mag mei",
            "jun jui giu",
            "jul juil lug",
            "aug aoû aou ago",
            "sep set",
            "oct okt ott out",
            "nov",
            "dec dez déc dic",
        ],
        1,
    )
    for name in spellings.split()
}
# A quick first look: a year, alone or after a day.
_ROUGHLY = r"[0-9]{4}|[0-9][^0-9]+[0-9]{2}"
_SAMPLED = 200
# So many of a column's values must be dates, with and without a date's name.
_NAMED_SHARE, _UNNAMED_SHARE = 0.3, 0.7
_SPREADSHEET_DAY_OF_1970 = 25569
# Databases write "no date" as their first or last day.
_EARLIEST, _LATEST = datetime.date(1900, 1, 2), datetime.date(2900, 1, 1)
_PLACEHOLDERS = (datetime.date(2099, 12, 31), datetime.date(2100, 1, 1), datetime.date(2099, 1, 1))
# The first days of Unix, SAS and the Mac, which can also be birthdays.
_EPOCHS = (datetime.date(1970, 1, 1), datetime.date(1960, 1, 1), datetime.date(1904, 1, 1))
_FAR = datetime.timedelta(3652)


def read(cells: pl.Series, fix: Correction) -> Typed | None:
    """None if the column of text is not one of dates."""
    distinct = cells.drop_nulls().unique()
    if fix.kind != "date" and not _are_dates(distinct, _is_named(cells.name)):
        return None
    bare = _bare(distinct)
    day_first = day_comes_first(distinct) if fix.day_first is None else fix.day_first
    is_placeholder = bare.str.contains(r"^0+([-/.]0+)*$|9999")
    sides = bare.filter(~is_placeholder).str.extract_groups(_NUMERIC).struct.unnest()
    if day_first is None and (sides["first"] != sides["second"]).any():
        question = DAY_QUESTION.format(cells.name)
        answers = {
            "Day first: 03/04 is 3 April": {"day_first": True},
            "Month first: 03/04 is March 4": {"day_first": False},
        }
        return asking(cells, "date", "dates", question, answers)
    order = ("day", "month") if day_first else ("month", "day")
    numeric = _NUMERIC.replace("first", order[0]).replace("second", order[1])
    serial = bare.str.extract(_SERIAL).cast(pl.Int32, strict=False) - _SPREADSHEET_DAY_OF_1970
    exact = _first_reading(bare, (*_FORMS, numeric, _COMPACT)).fill_null(serial.cast(pl.Date))
    exact = exact.zip_with(~is_placeholder, pl.Series([_LATEST]))
    found = exact.fill_null(_first_reading(bare, (*_TO_THE_MONTH, *_ROUGHER))) if exact.has_nulls() else exact
    # Codes such as TCGA-20-0987 have a date's shape, and no month.
    if not found.count() or (fix.kind != "date" and found.count() < _NAMED_SHARE * len(distinct)):
        return None
    typed = Typed(cells.replace_strict(distinct, found, default=None, return_dtype=pl.Date), "date")
    if (partial := cells.is_in(distinct.filter(exact.is_null() & found.is_not_null()).implode())).any():
        note = (
            f"In {cells.name}, dates without a day count as the 15th, of July if they have no month "
            f"either (n = {partial.sum():,})."
        )
        typed = replace(typed, partial=partial.fill_null(False)).noting("dates", note)
    if (unread := cells.is_not_null() & typed.values.is_null()).any():
        note = f"In {cells.name}, what is not a date counts as missing (n = {unread.sum():,})."
        said_none = cells.str.contains(r"(?i)^(still )?(alive|living|no|not? .*|nil|never|ongoing)$")
        typed = typed.without(unread & ~said_none).noting("dates", note)
    return checked(typed, fix)


def _are_dates(distinct: pl.Series, is_named: bool) -> bool:
    needed = (_NAMED_SHARE if is_named else _UNNAMED_SHARE) * min(len(distinct), _SAMPLED)
    dated = distinct.filter(distinct.str.contains(_ROUGHLY))
    if len(dated) <= needed:
        return False
    sample = _bare(dated.top_k(_SAMPLED))
    whole = _matching(sample, _NUMERIC, _COMPACT, *_FORMS, *[_SERIAL] * is_named)
    return whole + (_matching(sample, *_TO_THE_MONTH) if whole or is_named else 0) > needed


def _matching(sample: pl.Series, *forms: str) -> int:
    return int(sample.str.contains(re.sub(r"\(\?<\w+>", "(?:", "|".join(forms))).sum())


def checked(typed: Typed, fix: Correction) -> Typed:
    """Without placeholders such as 9999-12-31. A few dates in the future are a question."""
    dates, name = typed.values, typed.values.name
    is_placeholder = ~dates.is_between(_EARLIEST, _LATEST, "left") | dates.is_in(_PLACEHOLDERS)
    is_placeholder |= _lone_extreme(dates.set(is_placeholder.fill_null(False), None))
    if is_placeholder.any():
        note = f"In {name}, placeholders such as 9999-12-31 count as no date (n = {is_placeholder.sum():,})."
        # Beside blanks, which already say that there is no date, they say that it is not known.
        has_blanks = dates.null_count() > len(dates) / 10
        dates = dates.set(is_placeholder.fill_null(False), None)
        typed = (typed.without(is_placeholder) if has_blanks else replace(typed, values=dates)).noting(
            "dates", note
        )
    future = dates > datetime.date.today() + datetime.timedelta(1)
    # Where most lie ahead, they were planned, or shifted to hide the patients.
    if not 0 < (count := future.sum()) <= dates.count() / 2 or fix.future == "keep":
        return typed
    if fix.future == "missing":
        return typed.without(future).noting(
            "dates", f"In {name}, future dates count as missing (n = {count:,})."
        )
    answers = {
        f"They are mistakes ({dates.count() - count:,} dates stay)": {"future": "missing"},
        f"Keep them ({dates.count():,} dates)": {"future": "keep"},
    }
    return asking(
        dates, "date", "dates", f"{name} lies in the future for {count:,} of the patients.", answers
    )


def _lone_extreme(dates: pl.Series) -> pl.Series:
    """One day, ten years before or after all others, that recurs or is a system's first."""
    found = pl.repeat(False, len(dates), eager=True)
    for day in {dates.min(), dates.max()} - {None}:
        is_day = dates == day
        others = dates.filter(~is_day)
        if (
            (day in _EPOCHS or is_day.sum() > 2)
            and len(others)
            and ((others - dates.filter(is_day)[0]).abs() > _FAR).all()
        ):
            found |= is_day.fill_null(False)
    return found


def are_numbered(numbers: pl.Series) -> bool:
    """Whether they are such as 20210325, or, under a date's name, a spreadsheet's day numbers."""
    first = numbers.head(200).filter(numbers.head(200) > 0)
    if len(first) and (first < 10_000).any():
        return False
    real = numbers.filter(~numbers.is_in([0.0, 99_991_231.0, 99_999_999.0]))
    is_named = _is_named(numbers.name)
    if real.is_empty() or (is_named and real.is_between(10_000, 60_000).all()):
        return not real.is_empty()
    are_compact = real.cast(pl.Int64, strict=False).cast(pl.String).str.contains(_COMPACT).fill_null(False)
    return are_compact.sum() >= 0.95 * len(real) and (is_named or real.n_unique() >= 5)


def _is_named(header: str) -> bool:
    return not unit_in_name(header) and any(vocabulary.says(term, header) for term in _DATE_TERMS)


def day_comes_first(cells: pl.Series) -> bool | None:
    """What dates such as 25/03/2021 show. None where no row settles it, or rows disagree."""
    parts = _bare(cells).str.extract_groups(_NUMERIC).struct.unnest().cast(pl.Int32, strict=False)
    parts = parts.filter(pl.col("year") < _PLACEHOLDERS[0].year)
    day_leads, month_leads = (parts[side].is_between(13, 31).any() for side in ("first", "second"))
    return None if day_leads == month_leads else day_leads


def _bare(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.replace(_CLOCK, "").str.to_lowercase()


def _first_reading(bare: pl.Series, forms: tuple[str, ...]) -> pl.Series:
    found = _from_parts(bare, forms[0])
    for form in forms[1:]:
        if found.has_nulls() and bare.str.contains(form).any():
            found = found.fill_null(_from_parts(bare, form))
    return found


def _from_parts(bare: pl.Series, form: str) -> pl.Series:
    year = pl.col("year").cast(pl.Int32, strict=False)
    # Two digits mean the latest such year that is not in the future.
    is_recent = year + 2000 <= datetime.date.today().year
    century = pl.when(pl.col("year").str.len_chars() > 2).then(0).when(is_recent).then(2000).otherwise(1900)
    day = pl.col("day") if "<day>" in form else pl.lit("15")
    month = pl.col("month").replace(_MONTHS) if "<month>" in form else pl.lit("7")
    written = pl.format("{}-{}-{}", (year + century).cast(pl.String).str.zfill(4), month, day)
    return (
        bare.str.extract_groups(form)
        .struct.unnest()
        .select(written.str.to_date("%Y-%m-%d", strict=False))
        .to_series()
    )
