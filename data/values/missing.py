"""The marks, words and numbers that stand for a missing value."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from cohortlens.data.meaning import vocabulary
from cohortlens.data.recipe import Correction
from cohortlens.data.values.typed import Typed, asking

MARKS = frozenset(
    {"", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "'--", "--", "–", "—", "?", "\\n"}
    | {"#value!", "#div/0!", "#ref!", "#num!", "#null!", "#name?"}
    | {"[not available]", "[not applicable]", "[not evaluated]", "[unknown]", "[discrepancy]", "[pending]"}
)
_WORDS = (
    "unknown, unk, nk, n/k, not known, not reported, not available, missing, not done, "
    "not evaluable, not evaluated, not assessed, not applicable, pending, indeterminate, "
    "not recorded, not stated, not specified, not documented, not tested, no data, not asked, "
    "missing data, data missing, missing value, unknown status, not entered, not obtained, unsure, "
    "not answered, no answer, not collected, not performed, not determined, not measured, "
    "not provided, no information, undetermined, unavailable, unreported, untested, refused, "
    "declined, patient refused, declined to answer, prefer not to say, prefer not to answer, "
    "don't know, do not know, asked but unknown, nask, asku, tbd, blank(s), unknown/not reported, "
    "unknown or not reported, unbekannt, keine angabe, k.a., nicht bekannt, inconnu, inconnue, "
    "non renseigné, desconocido, desconocida, sconosciuto, non noto, desconhecido, onbekend, "
    "neznámo, okänd, ukjent, ukendt, nieznany, 不明, 未知"
)
UNKNOWN = frozenset(_WORDS.split(", "))
# In a category these may be real: NE is also neuroendocrine and Czech for no, and ND is also not detected.
PERHAPS_UNKNOWN = UNKNOWN | {"ne", "nd"}
NEVER_A_NUMBER = PERHAPS_UNKNOWN | {"-", "none", "inf", "-inf", "infinity", "n/d", "n.d."}
# From the outside in, so that 99 is judged once 999 is gone.
_CODES: tuple[float, ...] = (
    999999,
    99999,
    9999,
    -9999,
    9998,
    8888,
    999.9,
    999,
    -999,
    998,
    997,
    990,
    888,
    777,
)
_CODES += (99.9, 99, 98, -99, -98, 88, -88)
_SMALL_CODES = (9, -9, -8, -7, -1, 0)
# A code lies this many times beyond every other value, or is this many times as common as its neighbors.
_FAR, _SPIKE = 3, 4
_FEWEST_OTHERS = 5
# An age of 0 beside none below this is no infant's.
_ADULT = 12


def is_unknown(level: str) -> bool:
    """Also with its code, as in "9 - Unknown"."""
    return re.sub(r"^-?\d+ ?[-:=,.] ?", "", level.casefold()) in UNKNOWN


def without_codes(typed: Typed, fix: Correction, label: str) -> Typed:
    """Numbers such as 999 and −99 are missing where they cannot be values, and a question where they can."""
    name, values = typed.values.name, typed.values
    every = values.to_numpy()
    extreme = every[(every >= 88) | (every < 0) | (every == 9)]
    present = set(extreme[np.isin(extreme, (*_CODES, *_SMALL_CODES))].tolist())
    is_never_zero = vocabulary.says("body_size", name, label) or vocabulary.says("age", name)
    present |= {0} if is_never_zero and (every == 0).any() else set()
    if present:
        # 9, 88 and 99 are plain values where larger ones occur.
        largest = every[~np.isin(every, [*present]) & (every < 100)].max(initial=0)
        present = {code for code in present if not 0 < code < largest}
    dropped = []
    for code in (c for c in (*_CODES, *_SMALL_CODES) if c in present and f"{c:g}" not in fix.keep):
        count = int((typed.values == code).sum())
        kin = [float(c) for c in _CODES if abs(c) >= abs(code) / 2 > 9] + [float(code)]
        others = typed.values.filter(~typed.values.is_in(kin))
        verdict = _is_a_code(code, count, others, vocabulary.possible_range(name, label), f"{name} {label}")
        if verdict is None:
            question = (
                f"In {name}, is {code:g} a value, or a code for missing? It fills {count:,} of the rows."
            )
            answers = {
                f"{code:g} means missing ({values.count() - count:,} values)": {
                    "missing": [*fix.missing, f"{code:g}"]
                },
                f"{code:g} is a value ({values.count():,} values)": {"keep": [*fix.keep, f"{code:g}"]},
            }
            return asking(values, "number", "missing", question, answers)
        if verdict:
            typed = typed.without(typed.values == code)
            dropped.append(f"{code:g} (n = {count:,})")
    return (
        typed.noting("missing", f"In {name}, these codes count as missing: {', '.join(dropped)}.")
        if dropped
        else typed
    )


def _is_a_code(
    code: float, count: int, others: pl.Series, possible: Sequence[float], header: str
) -> bool | None:
    """None where both are likely."""
    if others.is_empty():
        return False
    low, high = others.quantile(0) or 0, others.quantile(1) or 0
    if code == 0:
        return len(others) >= _FEWEST_OTHERS and low >= _ADULT
    if possible and not possible[0] <= code <= possible[1] and possible[0] <= low and high <= possible[1]:
        return True
    if len(others) < _FEWEST_OTHERS:
        return False
    if code == 9:
        if high <= 5 and vocabulary.says("code", header):
            return True
        return (
            high <= 2 and set(others.unique()) in ({0, 1}, {1, 2}) and not vocabulary.says("measure", header)
        )
    if code < 0:
        if code > -9:
            return low >= 0 and count >= 3 and others.n_unique() > 6
        return low >= 0 if code == -9 else code < _FAR * min(low, 0)
    if code < 100:
        if "%" in header or vocabulary.says("pdl1", header) or high >= 0.96 * code:
            return False
        if count < 3 and others.n_unique() > 6:
            return False
    if code > _FAR * high:
        return True
    if code in (88, 777, 997):
        return False
    neighbors = others.filter(others.is_between(code * 0.9, code * 1.1)).unique_counts()
    is_spike = count >= 3 and count >= _SPIKE * (neighbors.quantile(1) or 0.5) and others.n_unique() > 12
    return None if is_spike or (code > 100 and code > 1.5 * high) else False
