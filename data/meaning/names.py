"""What a column's name says about it."""

import re
from collections.abc import Iterable

import polars as pl

from cohortlens.data.meaning.vocabulary import TERMS, says, words
from cohortlens.data.values import units
from cohortlens.data.variables import Block, Role

_UNIT = re.compile(r"^(.*\S)\s*[(\[]([^()\[\]]{1,12})[)\]]$")
_CODE = r"(?<![\w.])(-?\d+|[A-Za-z+-])"
# 1=dead, dead=1, and (0 alive, 1 dead).
_LEGENDS = (
    (rf"{_CODE} ?[=:] ?([^\W\d][^,;=:|()\[\]{{}}]*?)(?= *(?:[,;|/)\]}}]|$)| -?\w ?[=:])", False),
    (r"([^\W\d][^,;=:|/()\[\]{}]*?) ?[=:] ?(-?\d+)\b", True),
    (r"(?<=[(\[,;/]) ?(\d)[ -]+([^\W\d][^,;/()\[\]\d]*)(?=[,;/] ?\d|(?<=\D{3})[)\]])", False),
)

_OTHER_LEGENDS = (
    (r"([^\W\d]+) ?/ ?([^\W\d]+) ?[=:] ?(\d) ?/ ?(\d)", r"\3=\1, \4=\2"),
    (r"(\d) ?/ ?(\d) ?[=:] ?([^\W\d]+) ?/ ?([^\W\d]+)", r"\1=\3, \2=\4"),
    (r"\b(\d) (?:indicates|means|denotes|represents|stands for) ", r"\1="),
    (r"(?i)[ _:]+(\d)[ _-]*(dead|died|deceased|alive|living|censored)(?![a-z])", r" \1=\2"),
)

# The abbreviations of trial datasets, spelled out.
LABELS = {
    "TRT01P": "Treatment arm",
    "BCOR": "Best confirmed response",
    "BOR": "Best overall response",
    "BAGE": "Age at baseline",
    "AGE": "Age",
    "SEX": "Sex",
    "RACE": "Race",
    "HIST": "Histology",
    "ECOGGR": "ECOG performance status",
    "TOBHX": "Smoking history",
    "METSITES": "Metastatic sites",
    "BLSLD": "Baseline sum of longest diameters",
    "PRIORTX": "Prior therapies",
    "PRIORTXC": "Prior therapies",
}
# cBioPortal's names for TCGA's attributes, which are too long for an axis.
_SHORTER = {
    "neoplasm disease stage american joint committee on cancer code": "Stage",
    "american joint committee on cancer tumor stage code": "T stage",
    "neoplasm disease lymph node stage american joint committee on cancer code": "N stage",
    "american joint committee on cancer metastasis stage code": "M stage",
    "american joint committee on cancer publication version type": "AJCC edition",
    "diagnosis age": "Age at diagnosis",
    "race category": "Race",
    "ethnicity category": "Ethnicity",
    "prior diagnosis": "Prior cancer",
    "neoadjuvant therapy type administered prior to resection text": "Neoadjuvant therapy",
    "neoplasm histologic grade": "Grade",
    "new neoplasm event post initial therapy indicator": "New tumor after therapy",
    "person neoplasm cancer status": "Tumor status at follow-up",
    "last communication contact from initial pathologic diagnosis date": "Days to last contact",
    "birth from initial pathologic diagnosis date": "Days to birth",
    "international classification of diseases for oncology, third edition icd-o-3 histology code": (
        "Histology code"
    ),
    "international classification of diseases for oncology, third edition icd-o-3 site code": "Site code",
}


def find(columns: Iterable[str], *wanted: str) -> str | None:
    """The column with the first of the wanted names, however it is spaced or capitalised."""
    columns = list(columns)
    if exact := next((name for name in wanted[:1] if name in columns), None):
        return exact
    present = {words(column).replace(" ", ""): column for column in reversed(at_the_ends(columns))}
    return next((present[key] for name in wanted if (key := words(name).replace(" ", "")) in present), None)


def column(frame: pl.DataFrame, *wanted: str) -> pl.Series:
    """That column as text, or nulls if the frame has none."""
    name = find(frame.columns, *wanted)
    return frame[name].cast(pl.String) if name else pl.repeat(None, frame.height, dtype=pl.String, eager=True)


def at_the_ends(columns: Iterable[str]) -> list[str]:
    """Beside thousands of genes, the columns that describe patients come first or last."""
    columns = list(columns)
    return columns if len(columns) <= 1000 else columns[:500] + columns[-500:]


def patient_column(columns: Iterable[str]) -> str | None:
    """The column that names the patient. A specific name beats a bare `id`, and a barcode beats a UUID."""
    return _surest("patient", columns)


def sample_column(columns: Iterable[str]) -> str | None:
    return _surest("sample", columns)


def _surest(term: str, columns: Iterable[str]) -> str | None:
    ranked = [(rank, -len(c), c) for c in at_the_ends(columns) if (rank := TERMS[term].rank(c)) is not None]
    return min(ranked)[2] if ranked else None


def role(name: str, label: str) -> Role:
    if any(says(term, name, label) for term in ("identifier", "record_number", "birth_date")):
        return "identifier"
    # Stata's stset leaves the outcome in _d and _t.
    is_later = name in ("_d", "_t") or says("after_baseline", name) or says("after_baseline", label)
    return "after_baseline" if is_later else "baseline"


def block(name: str) -> Block:
    return "demographic" if says("demographic", name) else "clinical"


def is_unit(text: str) -> bool:
    return (len(text) > 1 and bool(units.standard(text))) or text in ("%", "g")


def with_plain_legend(text: str) -> str:
    """ "alive/dead = 1/0", "0-dead" and "1 indicates alive" as "1=alive"."""
    if not re.search(r"\d", text):
        return text
    for pattern, plain in _OTHER_LEGENDS:
        text = re.sub(pattern, plain, text)
    return text


def legend(header: str) -> dict[str, str]:
    """{"0": "dead"} for "Status (0=dead)"."""
    header = with_plain_legend(header)
    for pattern, is_reversed in _LEGENDS:
        pairs = [pair[::-1] if is_reversed else pair for pair in re.findall(pattern, header)]
        if len(pairs) >= (1 if re.search("[=:]", pattern) and re.search("[=]", header) else 2):
            return {code.casefold(): meaning.strip() for code, meaning in pairs}
    return {}


def without_legend(header: str) -> str:
    return re.split(r"[(\[{]|\b\w ?[=:]", with_plain_legend(header))[0] if legend(header) else header


def label_and_unit(label: str) -> tuple[str, str]:
    """ "Weight (kg)" gives ("Weight", "kg")."""
    match = _UNIT.match(label)
    if match and is_unit(match[2]):
        return match[1], match[2].lower() if match[2].istitle() and len(match[2]) > 2 else match[2]
    return LABELS.get(label.upper()) or _SHORTER.get(label.casefold(), label), ""


def without_shared_ending(full: list[str]) -> list[str]:
    """North and South, from North_Clinical_Data and South_Clinical_Data."""
    endings = (full[0][mark.start() :] for mark in re.finditer(r"[-_ .]", full[0]) if len(full) > 1)
    ending = next((ending for ending in endings if all(name.endswith(ending) for name in full)), "")
    return [name.removesuffix(ending) or name for name in full]
