"""Numbers as people type them: with decimal commas, thousands marks, limits (>89) and units."""

import re

import numpy as np
import polars as pl

from cohortlens.data.meaning import names, vocabulary
from cohortlens.data.recipe import Correction
from cohortlens.data.table import Table
from cohortlens.data.values import units
from cohortlens.data.values.typed import Typed, asking, quoted

_QUANTITY = (
    r"^(?<bound>[<>≤≥]=?)?\s*(?<number>[-+]?[\d.,' ]*\d(?:[eE][-+]?\d+)?)\s*(?<unit>\+|%|[^\W\d][\w/]*\.?)?$"
)
_ROUGHLY = "^[^A-Za-z0-9]*[0-9][^:]*$"
_WORDED_LIMITS = {r"(?i)^(less than|below|under) ": "<", r"(?i)^((more|greater) than|above|over) ": ">"}
# Words among numbers that tell of a low or a high value, so that leaving them out would bias the rest.
_LOW = r"(?i)^(neg|undetect|not detect|below|bl?l?[oq][qd]?$|absent|nil|zero)"
_TELLING = rf"{_LOW}|\d|^(pos|detected|above|low|high|normal|elevated|trace|not reached|nr$|ongoing)"
_MOST_STRAYS = 0.2


def plain(cells: pl.Series) -> pl.Series | None:
    """The numbers, if every cell is one as it stands."""
    if not cells.dtype.is_numeric() and cells.dtype != pl.String:
        return None
    if cells[:20].cast(pl.Float64, strict=False).null_count() > cells[:20].null_count():
        return None
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count():
        return None
    if cells.dtype == pl.String and _are_padded_codes(cells):
        return None
    return numbers if numbers.is_finite().all() else numbers.set(~numbers.is_finite().fill_null(True), None)


def read(cells: pl.Series, fix: Correction, marks: str, label: str) -> Typed | None:
    """None for a column of something else. `marks` are the decimal marks that the rest of its table uses."""
    if fix.kind != "number" and not cells.str.contains(_ROUGHLY).any():
        return None
    signed = cells.str.replace("−", "-").str.replace(r"^\(([\d.,]+)\)$|^(\d+[.,]\d+|\d{3,})-$", "-${1}${2}")
    for pattern, sign in _WORDED_LIMITS.items():
        signed = signed.str.replace(pattern, sign)
    parts = signed.str.extract_groups(_QUANTITY).struct.unnest()
    stated = fix.unit or names.label_and_unit(label)[1] or units.unit_in_name(f"{cells.name} {label}")
    stated = units.standard(stated) or stated or "years" * vocabulary.says("age", cells.name)
    unit, factors = _common_unit(parts["unit"], stated)
    digits = parts["number"].set(~parts["unit"].is_in([*factors, "+"]).fill_null(True), None)
    digits = digits.str.replace_all(r"[' ](\d{3})", "$1").rename(cells.name)
    if not digits.count() or (fix.kind is None and _are_padded_codes(digits)):
        return None
    mark = fix.decimal or _decimal_mark(digits, marks)
    numbers = _parsed(digits, mark)
    is_limit = (parts["bound"].is_not_null() | parts["unit"].eq_missing("+")) & numbers.is_not_null()
    if not numbers.count() or (fix.kind != "number" and not _mostly_numbers(cells, numbers, is_limit)):
        return None
    if mark is None:
        return _decimal_question(cells, digits)
    in_unit = parts["unit"].is_in(list(factors)).fill_null(False)
    is_bare = numbers.is_not_null() & ~in_unit
    if unit in units.DAYS_IN and unit != stated and is_bare.sum() > in_unit.sum():
        question = (
            f"Some cells of {cells.name} give a unit: {quoted(cells.filter(in_unit))}. What is the others'?"
        )
        return asking(cells, "number", "unit", question, {u.capitalize(): {"unit": u} for u in units.DAYS_IN})
    scale = parts["unit"].replace_strict(factors, default=1.0, return_dtype=pl.Float64)
    typed = Typed(_beyond_limits(numbers * scale, parts["bound"]), "number", unit=unit)
    if (converted := (scale != 1) & numbers.is_not_null()).any():
        typed = typed.noting(
            "unit", f"In {cells.name}, {quoted(cells.filter(converted))} were converted to {unit}."
        )
    if is_limit.any():
        rule = "a value written as a limit is that number, and lies below it for < and above it for >"
        typed = typed.noting("limit", f"In {cells.name}, {rule}: {quoted(cells.filter(is_limit))}.")
    return _with_strays(typed, cells, fix)


def decimal_marks(table: Table) -> str:
    """Which of "." and "," the table's columns plainly use for decimals. Both where either is likely."""
    sample = table.frame[:200, :200].select(pl.selectors.string())
    found = ""
    for mark in ".,":
        decimals = pl.all().str.contains(rf"^\s*[-+]?(\d+[{mark}](\d\d?|\d{{4,}})|0[{mark}]\d+)\s*$")
        found += mark * any(column.any() for column in sample.select(decimals.mean() > 0.3))
    # Where commas separate cells, one column of "1,2" is more likely a list than a number.
    separator = table.hints.get("separator")
    return ".," if (found, separator) in (("", ";"), (",", ",")) else found


def hundreds_beside_points(cells: pl.Series) -> bool:
    """980 beside 1.250 is a sign of thousands, even in a file that shows no decimal comma."""
    return cells.dtype == pl.String and cells[:500].str.contains(r"^\d{3}$").any()


def points_may_group(cells: pl.Series) -> bool:
    """Whether every point could mark thousands, as in 3.147 beside 980."""
    if cells.dtype != pl.String:
        return False
    pointed = cells.filter(cells.str.contains(".", literal=True))
    return len(pointed) > 0 and pointed.str.contains(r"^\s*[-+]?[1-9]\d{0,2}(\.\d{3})+\s*$").all()


def _common_unit(written: pl.Series, stated: str) -> tuple[str, dict[str, float]]:
    """The header's unit if the cells' convert to it, or else their commonest; and each spelling's factor."""
    counts = written.drop_nulls().rename("unit").value_counts().sort("count", "unit", descending=True)
    known = {spelling: unit for spelling in counts["unit"] if (unit := units.standard(spelling))}
    if not known:
        return "", {}
    commonest = next(iter(known.values()))
    target = stated if units.factor(commonest, stated) else commonest
    factors = {spelling: by for spelling, unit in known.items() if (by := units.factor(unit, target))}
    return (target, factors) if len(factors) == len(known) else ("", {})


def _parsed(digits: pl.Series, mark: str | None) -> pl.Series:
    thousands = "," if mark == "." else r"\."
    well_formed = digits.str.contains(rf"^[-+]?(\d*|\d{{1,3}}({thousands}\d{{3}})+)([.,]\d+)?([eE].*)?$")
    bare = digits.str.replace_all(rf"{thousands}(\d{{3}})\b", "$1").str.replace(",", ".")
    return bare.set(~well_formed.fill_null(True), None).cast(pl.Float64, strict=False)


def _beyond_limits(numbers: pl.Series, bounds: pl.Series) -> pl.Series:
    """<1 becomes the nearest number below 1: it fails `>= 1`, and changes no mean."""
    side = bounds.replace_strict({"<": -np.inf, ">": np.inf}, default=None, return_dtype=pl.Float64)
    moved = np.nextafter(numbers.to_numpy(), side.fill_null(numbers).to_numpy())
    return pl.Series(numbers.name, moved, nan_to_null=True)


def _with_strays(typed: Typed, cells: pl.Series, fix: Correction) -> Typed:
    is_stray = cells.is_not_null() & typed.values.is_null()
    if (strays := cells.filter(is_stray)).is_empty():
        return typed
    telling = strays.filter(strays.str.contains(_TELLING))
    if fix.kind is None and len(telling) > max(1, 0.02 * cells.count()):
        words = telling.unique().sort().to_list()
        answers: dict[str, object] = {}
        if telling.str.contains(_LOW).all():
            answers[f"They are 0 ({typed.values.count() + len(telling):,} values)"] = {
                "recode": dict.fromkeys(words, "0")
            }
        answers[f"They are missing ({typed.values.count():,} values)"] = {"kind": "number"}
        answers[f"It is a category ({cells.drop_nulls().n_unique():,} levels)"] = {"kind": "category"}
        question = f"{cells.name} holds numbers, and also {quoted(telling)}. How are those to be read?"
        return asking(cells, "number", "missing", question, answers)
    note = f"In {cells.name}, what is not a number counts as missing: {quoted(strays)}."
    return typed.without(is_stray).noting("missing", note)


def _decimal_question(cells: pl.Series, digits: pl.Series) -> Typed:
    example = str(digits.filter(digits.str.contains("[.,]")).min())
    sign, marks = ("comma", ",.") if "," in example else ("point", ".,")
    answers = {
        f"{meaning}: {_parsed(pl.Series([example]), mark)[0]:g}": {"decimal": mark}
        for meaning, mark in zip(("Decimals", "Thousands"), marks, strict=True)
    }
    question = f"In {cells.name}, the {sign} in “{example}” could mark decimals or thousands."
    return asking(cells, "number", "decimal", question, answers)


def _are_padded_codes(cells: pl.Series) -> bool:
    """Whether reading these as numbers would merge codes such as 01 and 001."""
    if not cells.filter(cells.str.starts_with("0")).str.contains("^0[0-9]+$").any():
        return False
    return cells.drop_nulls().n_unique() > cells.cast(pl.Float64, strict=False).drop_nulls().n_unique()


def _mostly_numbers(cells: pl.Series, numbers: pl.Series, is_limit: pl.Series) -> bool:
    """Age groups (<65, ≥65), stages (1, 2, 3A) and clusters (1 to 10, 4ER+) are categories."""
    strays = cells.filter(numbers.is_null()).drop_nulls()
    exact = numbers.filter(~is_limit).drop_nulls()
    are_small_and_whole = (exact == exact.round()).all() and (exact.abs() <= 30).all()
    if strays.is_empty():
        return not (
            is_limit.any() and cells.n_unique() <= 6 and are_small_and_whole and (exact.abs() <= 5).all()
        )
    if are_small_and_whole and strays.str.contains(r"^\d+ ?[A-Za-z]").any():
        return False
    # The days to an event are a word, such as "alive", for those who had none.
    is_timed = (
        re.search(rf"\b({units.TIME_UNIT}|time) to\b", vocabulary.words(cells.name))
        and strays.n_unique() <= 3
    )
    return (
        bool(is_timed) or (~strays.str.contains(_LOW)).sum() <= _MOST_STRAYS * cells.count()
    ) and exact.n_unique() > 6


def _decimal_mark(digits: pl.Series, marks: str) -> str | None:
    """None where every mark is followed by three digits and nothing else settles it."""
    if digits.str.contains(r",\d+[.,]").any():
        return "."
    if digits.str.contains(r",(\d{1,2}|\d{4,})([eE]|$)|^[-+]?(0|\d{4,}),|\.\d+[.,]").any():
        return ","
    has_commas = digits.str.contains(",").any()
    if has_commas and digits.str.contains(r"\.").any():
        return "."
    if not has_commas and not ("," in marks and points_may_group(digits)):
        return "."
    return marks if len(marks) == 1 else None
