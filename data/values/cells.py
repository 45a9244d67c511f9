"""From cells as people type them to numbers, dates and categories."""

import re
import unicodedata
from dataclasses import replace

import polars as pl

from cohortlens.data.errors import InputError
from cohortlens.data.meaning import names, vocabulary
from cohortlens.data.phrases import listing
from cohortlens.data.recipe import Correction
from cohortlens.data.values import dates, levels, missing, numbers
from cohortlens.data.values.typed import Typed, quoted

# Among many values, finds at least those that need tidying. A mark for missing has no digit, but for #DIV/0!.
_UNTIDY = r"[^!-~ ]|^[ #]| $|  |^[^0-9]*$"
MAX_LEVELS = 500
_FEW = 12
# These say that there is no such value, where "unknown" says that there is one.
_ABSENT = ("-", "none", "not applicable")


def text(cells: pl.Series) -> pl.Series:
    """Cells as trimmed text, null where missing. Whole numbers lose their ".0"."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return _tidied(cells.cast(pl.String))[0] if cells.dtype != pl.Enum else cells.cast(pl.String)


def _tidied(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The tidy text and its distinct values. Most questions about a column can be put to those alone."""
    spellings = cells.unique().drop_nulls()
    untidy = spellings
    if len(spellings) > MAX_LEVELS:
        untidy = spellings.filter(spellings.str.contains(_UNTIDY))
    changes = {written: tidy for written in untidy.to_list() if (tidy := _tidy(written)) != written}
    if not changes:
        return cells, spellings
    return cells.replace(changes), spellings.replace(changes).unique().drop_nulls()


def _tidy(written: str) -> str | None:
    if not written.isascii():
        # Full-width letters and digits become plain ones, while µ and ² stay.
        written = unicodedata.normalize("NFKC" if re.search("[\uff01-\uff5e]", written) else "NFC", written)
        written = re.sub("[\u200b\ufeff]", "", written)
    tidy = " ".join(written.split())
    return None if tidy.lower() in missing.MARKS else tidy


def codes(cells: pl.Series) -> pl.Series:
    """Text in which 1 and 1.0 are the same."""
    return text(cells).str.replace(r"^(-?\d+)\.0+$", "$1")


def read_column(cells: pl.Series, fix: Correction, marks: str = "", label: str = "") -> Typed:
    """Give a column its type: the one that `fix` names, or else the one that its values show.

    `marks` are the decimal marks that the rest of its table uses.
    """
    if fix.missing or fix.recode:
        cells, wanted = codes(cells), {levels.folded(a): b for a, b in fix.recode.items()}
        changes: dict[str, str | None] = {**wanted, **dict.fromkeys(map(levels.folded, fix.missing))}
        spellings = cells.drop_nulls().unique()
        cells = cells.replace(
            {x: changes[levels.folded(x)] for x in spellings if levels.folded(x) in changes}
        )
    if fix.kind == "text":
        return Typed(text(cells), "text")
    if cells.dtype in (pl.Date, pl.Datetime) and fix.kind in (None, "date"):
        return dates.checked(Typed(cells.dt.date(), "date"), fix)
    if cells.dtype == pl.Float32:
        # Widened as it is, 0.7 would be 0.69999999 and fail the filter `>= 0.7`.
        cells = cells.cast(pl.String).cast(pl.Float64)
    plain = numbers.plain(cells)
    if typed := _from_plain(cells, plain, fix, marks, label):
        return typed
    return _from_text(cells if cells.dtype == pl.String else text(cells), fix, marks, label, plain is None)


def _from_plain(
    cells: pl.Series, plain: pl.Series | None, fix: Correction, marks: str, label: str
) -> Typed | None:
    """Numbers that need no more reading, as they are neither dates nor grouped in thousands."""
    if plain is None or fix.kind == "date":
        return None
    if fix.kind is None and dates.are_numbered(plain):
        return dates.read(text(cells), fix.model_copy(update={"kind": "date"}))
    marks = marks or ".," * numbers.hundreds_beside_points(cells)
    if "," in (fix.decimal or marks) and numbers.points_may_group(cells):
        typed = numbers.read(text(cells), fix, marks, label)
        return typed and _number_or_code(typed, fix, label)
    return _number_or_code(Typed(plain, "number"), fix, label)


def _from_text(written: pl.Series, fix: Correction, marks: str, label: str, has_words: bool) -> Typed:
    cells, distinct = _tidied(written)
    are_words = len(distinct) > 0 and not distinct.str.contains(r"\d").any()
    if fix.kind in (None, "category") and (
        are_words or (has_words and names.words(cells.name).endswith(" code"))
    ):
        return _category_or_text(cells, distinct, fix)
    lowered = cells.str.to_lowercase()
    is_word = lowered.is_in(missing.NEVER_A_NUMBER)
    values = cells.set(is_word, None)
    typed = _from_plain(values, numbers.plain(values), fix, marks, label) if len(distinct) else None
    typed = typed or (dates.read(values, fix) if fix.kind in (None, "date") else None)
    if not typed and fix.kind != "date" and (typed := numbers.read(values, fix, marks, label)):
        typed = _number_or_code(typed, fix, label)
    if typed:
        return typed.without((is_word & ~lowered.is_in(_ABSENT)) | (written == "?"))
    if fix.kind in ("number", "date") and values.count():
        examples = listing(values.drop_nulls().unique(maintain_order=True).head(3))
        raise InputError(f"{cells.name} cannot be read as {fix.kind}s: it holds {examples}.")
    return _category_or_text(cells, distinct, fix)


def _category_or_text(cells: pl.Series, distinct: pl.Series, fix: Correction) -> Typed:
    if fix.kind is None and len(distinct) > min(MAX_LEVELS, max(20, cells.count() / 2)):
        return Typed(cells, "text")
    kept = set(map(levels.folded, fix.keep))
    # Among best responses, not evaluable is a result.
    kept |= {"not evaluable"} if vocabulary.says("response", cells.name) else set()
    unknown = [x for x in distinct if missing.is_unknown(x) and levels.folded(x) not in kept]
    # Beside a lone "Yes" a blank means no, so the unknown must stay apart from the blanks.
    if not unknown or (len(distinct) == len(unknown) + 1 and cells.has_nulls()):
        return category(cells, distinct)
    is_unknown = cells.is_in(unknown).fill_null(False)
    typed = replace(category(cells.set(is_unknown, None)), unknown=is_unknown)
    return typed.noting(
        "missing", f"In {cells.name}, this counts as missing: {quoted(cells.filter(is_unknown))}."
    )


def respellings(cells: pl.Series, distinct: pl.Series | None = None) -> dict[str, str]:
    """Values that differ from a commoner one only in case, spacing or a full stop, each with that one."""
    distinct = cells.unique().drop_nulls() if distinct is None else distinct
    if len({levels.folded(level) for level in distinct.to_list()}) == len(distinct):
        return {}
    counts = (
        cells.drop_nulls().rename("level").value_counts().sort(["count", "level"], descending=[True, False])
    )
    commonest: dict[str, str] = {}
    return {
        level: usual
        for level in counts["level"].to_list()
        if (usual := commonest.setdefault(levels.folded(level), level)) != level
    }


def category(cells: pl.Series, distinct: pl.Series | None = None) -> Typed:
    """Text as an Enum, with one spelling for each level."""
    distinct = cells.unique().drop_nulls() if distinct is None else distinct
    merged = respellings(cells, distinct)
    present = {level.casefold(): level for level in set(distinct) - merged.keys()}
    for spelt_out in levels.INITIALS:
        if present.keys() <= {*spelt_out, *spelt_out.values(), *missing.PERHAPS_UNKNOWN}:
            longer = {present[a]: present[b] for a, b in spelt_out.items() if a in present and b in present}
            merged = {typed: longer.get(usual, usual) for typed, usual in merged.items()} | longer
    found, ordered = levels.order(set(present.values()) - merged.keys())
    typed = Typed((cells.replace(merged) if merged else cells).cast(pl.Enum(found)), "category", ordered)
    respelt = listing(f"“{a}” as “{b}”" for a, b in merged.items())
    return typed.noting("spelling", f"In {cells.name}, read {respelt}.") if merged else typed


def _number_or_code(typed: Typed, fix: Correction, label: str) -> Typed:
    if typed.kind == "number" and fix.kind != "category":
        typed = missing.without_codes(typed, fix, label)
    if (
        typed.kind != "number"
        or fix.kind == "number"
        or (not fix.kind and typed.values.head(200).n_unique() > _FEW)
    ):
        return typed
    distinct = typed.values.drop_nulls().unique()
    is_whole = len(distinct) > 0 and (distinct == distinct.round()).all()
    is_flag = distinct.is_in([0.0, 1.0]).all() or (len(distinct) == 2 and distinct.is_in([1.0, 2.0]).all())
    legend = names.legend(label)
    is_explained = bool(legend) and all(f"{code:g}" in legend for code in distinct[:_FEW])
    is_code = len(distinct) <= _FEW and (vocabulary.says("code", typed.values.name) or is_explained)
    if fix.kind == "category" or (is_whole and (is_flag or is_code) and not typed.unit):
        made = category(text(distinct))
        values = typed.values.replace_strict(distinct, made.values, default=None)
        return replace(typed, values=values, kind="category", ordered=made.ordered)
    return typed
