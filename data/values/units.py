"""Units of time, and which one a header names."""

import re

from cohortlens.data.meaning import names

DAYS_IN = {"days": 1.0, "weeks": 7.0, "months": 30.4375, "years": 365.25}


def unit_in_name(name: str) -> str:
    match = re.search(r"\b(?:(day)|(week|wk)|(month|mo|mth|mon)|(year|yr))s?\b", names.words(name))
    return list(DAYS_IN)[match.lastindex - 1] if match and match.lastindex else ""
