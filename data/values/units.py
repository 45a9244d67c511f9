"""Units, and which one a header or a cell names."""

import re

from cohortlens.data.meaning.vocabulary import words

DAYS_IN = {"days": 1.0, "weeks": 7.0, "months": 30.4375, "years": 365.25}
_SPELLINGS = {
    "days": "days?|tagen?|jours?|dias?|giorni|dagen|dn[iyu]|日|天",
    "weeks": "weeks?|wks?|wochen?|semaines?|semanas?|settimane",
    "months": "months?|mos?|mths?|mons?|monat(?:en?)?|mois|meses|mesi|maanden|mesic[eu]|ヶ?月",
    "years": "years?|yrs?|jahren?|ans|annees|anos|anni|jaren|年",
}
TIME_UNIT = "|".join(_SPELLINGS.values())
_INITIALS = {"d": "days", "w": "weeks", "m": "months", "y": "years"}
_SIZES = (DAYS_IN, {"mm": 1.0, "cm": 10.0}, {"mg": 1e-3, "g": 1.0, "kg": 1e3, "lb": 453.59237})
_OTHER = re.compile(r"(?i)%|[kmµn]?g|lb|[cm]m|ml|gy|(?!n/a$)\S+/[^\W\d]\S*")


def unit_in_name(name: str) -> str:
    """The unit of time that a header names. In "5-year survival (months)" that is months."""
    text = re.sub(rf"\b\d+ ({TIME_UNIT})\b", "", words(name))
    if lettered := re.search(r"[(\[]([dwy])[)\]]", name.lower()):
        return _INITIALS[lettered[1]]
    found = [
        (m.start(), unit)
        for unit, pattern in _SPELLINGS.items()
        if (m := re.search(rf"\b({pattern})\b", text))
    ]
    return min(found)[1] if found else ""


def standard(written: str) -> str:
    """The usual spelling of a unit such as "Mo.", or nothing if it is not one."""
    text = words(written)
    if time := next((unit for unit, pattern in _SPELLINGS.items() if re.fullmatch(pattern, text)), ""):
        return time
    if text in ("d", "w", "y"):
        return _INITIALS[text]
    if not _OTHER.fullmatch(written := written.removesuffix(".")):
        return ""
    return text if any(text in sizes for sizes in _SIZES) else written


def factor(unit: str, to: str) -> float | None:
    """What to multiply by. None for units of different kinds."""
    if unit.casefold() == to.casefold():
        return 1.0
    return next((sizes[unit] / sizes[to] for sizes in _SIZES if unit in sizes and to in sizes), None)
