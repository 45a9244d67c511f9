"""From cells as people type them to numbers, dates and categories."""

import re
from dataclasses import dataclass, replace

import polars as pl

from cohortlens.data.errors import InputError
from cohortlens.data.meaning import names
from cohortlens.data.recipe import Correction
from cohortlens.data.table import Table
from cohortlens.data.values import dates, levels
from cohortlens.data.variables import Kind

MISSING = frozenset(
    {"", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "'--", "--", "–", "—", "?", "\\n"}
    | {"#value!", "#div/0!", "#ref!", "#num!", "#null!", "#name?"}
    | {"[not available]", "[not applicable]", "[not evaluated]", "[unknown]", "[discrepancy]", "[pending]"}
)
# These are real levels of a category, as a treatment called None is, but never numbers or dates.
NOT_A_VALUE = levels.UNKNOWN | {"-", "none", "inf", "-inf", "infinity", "tbd", "n/k", "n/d", "n.d."}
# Finds at least every cell that `text` would change.
_UNTIDY = r"[^!-~ ]|^ | $|  |(?i)^(" + "|".join(map(pl.escape_regex, sorted(MISSING))) + ")$"
MAX_LEVELS = 500
_FEW = 12
_INITIALS = ({"m": "male", "f": "female"}, {"y": "yes", "n": "no"})
_QUANTITY = (
    r"^(?<bound>[<>≤≥]=?)?\s*(?<number>[-+]?[\d.,' ]*\d(?:[eE][-+]?\d+)?)\s*(?<unit>\+|%|[^\W\d][\w/]*\.?)?$"
)
_UNIT = re.compile(r"(?i)%|(day|week|month|year|yr|mo|wk)s?\.?|[dy]|[kmµn]?g|[cm]m|ml|gy|\w+/\w+")


@dataclass(frozen=True)
class Typed:
    values: pl.Series
    kind: Kind
    ordered: bool = False
    unit: str = ""
    note: str = ""


def text(cells: pl.Series) -> pl.Series:
    """Cells as trimmed text, null where missing. Whole numbers lose their ".0"."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return _tidied(cells.cast(pl.String))[0] if cells.dtype != pl.Enum else cells.cast(pl.String)


def _tidied(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The tidy text and its distinct values. Most questions about a column can be put to those alone."""
    spellings = cells.unique().drop_nulls()
    if not spellings.str.contains(_UNTIDY).any():
        return cells, spellings
    # Full-width letters and digits become plain ones, while µ and ² stay.
    has_wide = spellings.str.contains(r"[\uff01-\uff5e]")
    tidy = spellings.str.normalize("NFKC").zip_with(has_wide, spellings.str.normalize("NFC"))
    tidy = tidy.str.replace_all(r"[\u200b\ufeff]", "").str.replace_all(r"\s+", " ").str.strip_chars()
    tidy = tidy.set(tidy.str.to_lowercase().is_in(MISSING), None)
    if (changed := tidy.ne_missing(spellings)).any():
        cells = cells.replace(spellings.filter(changed), tidy.filter(changed))
    return cells, tidy.drop_nulls().unique()


def codes(cells: pl.Series) -> pl.Series:
    """Text in which 1 and 1.0 are the same."""
    return text(cells).str.replace(r"^(-?\d+)\.0+$", "$1")


def read_column(cells: pl.Series, fix: Correction, marks: str = "") -> Typed:
    """Give a column its type: the one that `fix` names, or else the one that its values show.

    `marks` are the decimal marks that the rest of its table uses.
    """
    if fix.missing:
        cells = text(cells).replace(list(fix.missing), [None])
    if fix.kind == "text":
        return Typed(text(cells), "text")
    if cells.dtype in (pl.Date, pl.Datetime) and fix.kind in (None, "date"):
        return Typed(cells.dt.date(), "date")
    if cells.dtype == pl.Float32:
        # Widened as it is, 0.7 would be 0.69999999 and fail the filter `>= 0.7`.
        cells = cells.cast(pl.String).cast(pl.Float64)
    plain = _plain_numbers(cells)
    if plain is not None and fix.kind is None and dates.are_numbered(plain):
        fix = fix.model_copy(update={"kind": "date"})
    if not marks and plain is not None and _hundreds_beside_points(cells):
        marks = ".,"
    may_be_grouped = "," in (fix.decimal or marks) and _points_may_group(cells)
    if plain is not None and fix.kind != "date" and not may_be_grouped:
        return _number_or_code(Typed(plain, "number"), fix)
    cells, distinct = _tidied(cells if cells.dtype == pl.String else text(cells))
    are_words = len(distinct) > 0 and not distinct.str.contains(r"\d").any()
    is_code = names.words(cells.name).endswith(" code") and plain is None
    if fix.kind in (None, "category") and (is_code or are_words):
        return _category_or_text(cells, distinct, fix)
    values = cells.set(cells.str.to_lowercase().is_in(NOT_A_VALUE), None)
    if fix.kind in (None, "date") and (typed := _dates(values, fix)):
        return typed
    if fix.kind != "date" and (typed := _numbers(values, fix, marks)):
        return _number_or_code(typed, fix) if typed.kind == "number" else typed
    if fix.kind in ("number", "date") and values.count():
        examples = names.listed(values.drop_nulls().unique(maintain_order=True).head(3))
        raise InputError(f"{cells.name} cannot be read as {fix.kind}s: it holds {examples}.")
    return _category_or_text(cells, distinct, fix)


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


def _category_or_text(cells: pl.Series, distinct: pl.Series, fix: Correction) -> Typed:
    if fix.kind is None and len(distinct) > min(MAX_LEVELS, max(20, cells.count() / 2)):
        return Typed(cells, "text")
    return category(cells, distinct)


def respellings(cells: pl.Series, distinct: pl.Series | None = None) -> dict[str, str]:
    """Values that differ from a commoner one only in case or a full stop, each with that one."""
    distinct = cells.unique().drop_nulls() if distinct is None else distinct
    if len({level.casefold().removesuffix(".") for level in distinct.to_list()}) == len(distinct):
        return {}
    counts = (
        cells.drop_nulls().rename("level").value_counts().sort(["count", "level"], descending=[True, False])
    )
    commonest: dict[str, str] = {}
    return {
        level: usual
        for level in counts["level"].to_list()
        if (usual := commonest.setdefault(level.casefold().removesuffix("."), level)) != level
    }


def category(cells: pl.Series, distinct: pl.Series | None = None) -> Typed:
    """Text as an Enum, with one spelling for each level."""
    distinct = cells.unique().drop_nulls() if distinct is None else distinct
    merged = respellings(cells, distinct)
    present = {level.casefold(): level for level in set(distinct) - merged.keys()}
    for spelt_out in _INITIALS:
        if present.keys() <= {*spelt_out, *spelt_out.values(), *levels.UNKNOWN}:
            longer = {present[a]: present[b] for a, b in spelt_out.items() if a in present and b in present}
            merged = {typed: longer.get(usual, usual) for typed, usual in merged.items()} | longer
    found, ordered = levels.order(set(present.values()) - merged.keys())
    note = f"Read {names.listed(f'“{a}” as “{b}”' for a, b in merged.items())}." if merged else ""
    return Typed(
        (cells.replace(merged) if merged else cells).cast(pl.Enum(found)), "category", ordered, note=note
    )


def _plain_numbers(cells: pl.Series) -> pl.Series | None:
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


def _are_padded_codes(cells: pl.Series) -> bool:
    """Whether reading these as numbers would merge codes such as 01 and 001."""
    if not cells.filter(cells.str.starts_with("0")).unique().str.contains(r"^0\d+$").any():
        return False
    return cells.drop_nulls().n_unique() > cells.cast(pl.Float64, strict=False).drop_nulls().n_unique()


def _number_or_code(typed: Typed, fix: Correction) -> Typed:
    if fix.kind == "number" or (fix.kind is None and typed.values.head(200).n_unique() > _FEW):
        return typed
    distinct = typed.values.drop_nulls().unique()
    is_whole = len(distinct) > 0 and (distinct == distinct.round()).all()
    is_flag = distinct.is_in([0.0, 1.0]).all() or (len(distinct) == 2 and distinct.is_in([1.0, 2.0]).all())
    is_code = len(distinct) <= _FEW and names.names_a_code(typed.values.name)
    if fix.kind == "category" or (is_whole and (is_flag or is_code) and not typed.unit):
        made = category(text(distinct))
        return replace(made, values=typed.values.replace_strict(distinct, made.values, default=None))
    return typed


def _dates(cells: pl.Series, fix: Correction) -> Typed | None:
    try:
        found = dates.read(cells, fix.day_first, insist=fix.kind == "date")
    except dates.Unsettled as question:
        return Typed(cells, "text", note=str(question))
    return None if found is None else Typed(found, "date", note=_unread(cells, found, "dates"))


def _numbers(cells: pl.Series, fix: Correction, marks: str) -> Typed | None:
    """Numbers with decimal commas, thousands marks, bounds (>89) or one unit. A few strays become missing."""
    if fix.kind != "number" and cells.unique().str.contains(r"^\W*\d").sum() == 0:
        return None
    signed = cells.str.replace("−", "-").str.replace(r"^\(([\d.,]+)\)$|^(\d+[.,]\d+|\d{3,})-$", "-${1}${2}")
    parts = signed.str.extract_groups(_QUANTITY).struct.unnest()
    units = [unit for unit in parts["unit"].drop_nulls().unique().sort() if _UNIT.fullmatch(unit)]
    units = units if len({unit.casefold().rstrip("s.") for unit in units}) == 1 else []
    digits = parts["number"].set(~parts["unit"].is_in([*units, "+"]).fill_null(True), None)
    digits = digits.str.replace_all(r"[' ](\d{3})", "$1").rename(cells.name)
    if not digits.count() or (fix.kind is None and _are_padded_codes(digits)):
        return None
    mark = fix.decimal or _decimal_mark(digits, marks)
    thousands = "," if mark == "." else r"\."
    well_formed = digits.str.contains(rf"^[-+]?(\d*|\d{{1,3}}({thousands}\d{{3}})+)([.,]\d+)?([eE].*)?$")
    plain = digits.str.replace_all(rf"{thousands}(\d{{3}})\b", "$1").str.replace(",", ".")
    numbers = plain.set(~well_formed.fill_null(True), None).cast(pl.Float64, strict=False)
    is_bound = (parts["bound"].is_not_null() | parts["unit"].eq_missing("+")) & numbers.is_not_null()
    if fix.kind != "number" and not _mostly_numbers(cells, numbers, is_bound):
        return None
    if mark is None:
        example = digits.filter(digits.str.contains("[.,]")).first()
        sign = "comma" if "," in str(example) else "point"
        question = f"In {cells.name}, the {sign} in “{example!s}” could mark decimals or thousands."
        return Typed(
            cells, "text", note=f"{question} Choose in the review step, or set `decimal` in a recipe."
        )
    note = _unread(cells, numbers, "numbers")
    if is_bound.any():
        bounds = names.listed(cells.filter(is_bound).unique(maintain_order=True), 3)
        note = f"Values written as a limit ({bounds}) count as that limit, in {is_bound.sum():,} rows. {note}"
    return (
        Typed(numbers, "number", unit=units[-1] if units else "", note=note.strip())
        if numbers.count()
        else None
    )


def _mostly_numbers(cells: pl.Series, numbers: pl.Series, is_bound: pl.Series) -> bool:
    """Age groups (<65, ≥65) and stages (1, 2, 3A) are categories, though parts of them are numerals."""
    strays = cells.count() - numbers.count()
    exact = numbers.filter(~is_bound).drop_nulls()
    if strays:
        return strays <= 0.2 * cells.count() and exact.n_unique() > 6
    is_count_group = cells.n_unique() <= 6 and (exact.abs() <= 5).all() and (exact == exact.round()).all()
    return not (is_bound.any() and is_count_group)


def _decimal_mark(digits: pl.Series, marks: str) -> str | None:
    """None where every mark is followed by three digits and nothing else settles it."""
    if digits.str.contains(r",\d+[.,]").any():
        return "."
    if digits.str.contains(r",(\d{1,2}|\d{4,})([eE]|$)|^[-+]?(0|\d{4,}),|\.\d+[.,]").any():
        return ","
    has_commas = digits.str.contains(",").any()
    if has_commas and digits.str.contains(r"\.").any():
        return "."
    if not has_commas and not ("," in marks and _points_may_group(digits)):
        return "."
    return marks if len(marks) == 1 else None


def _hundreds_beside_points(cells: pl.Series) -> bool:
    """980 beside 1.250 is a sign of thousands, even in a file that shows no decimal comma."""
    return cells.dtype == pl.String and cells[:500].str.contains(r"^\d{3}$").any()


def _points_may_group(cells: pl.Series) -> bool:
    """Whether every point could mark thousands, as in 3.147 beside 980."""
    if cells.dtype != pl.String:
        return False
    pointed = cells.filter(cells.str.contains(".", literal=True))
    return len(pointed) > 0 and pointed.str.contains(r"^\s*[-+]?[1-9]\d{0,2}(\.\d{3})+\s*$").all()


def _unread(cells: pl.Series, read: pl.Series, noun: str) -> str:
    strays = cells.filter(cells.is_not_null() & read.is_null())
    if strays.is_empty():
        return ""
    examples = names.listed((f"“{value}”" for value in strays.unique(maintain_order=True)), 4)
    return (
        f"Values that are not {noun} count as missing, in {len(strays):,} of {len(cells):,} rows: {examples}."
    )
