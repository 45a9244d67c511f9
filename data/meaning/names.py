"""What a column's name says about it."""

import re
from collections.abc import Iterable
from functools import lru_cache

import polars as pl

from cohortlens.data.variables import Block, Role

_PATIENT = re.compile(
    r"usubjid|(case|bcr patient) (submitter id|barcode)|cases submitter id|"
    r"(unique )?(patient|subject|participant|pat|pt|subj|person|record|case) ?"
    r"(id|identifier|no|nr|number|code)|patient|subject|participant|pt|subj|pid|id"
)
_SAMPLE = re.compile(r"(tumou?r )?(sample|specimen)( ?(id|identifier|name|barcode))?|barcode")
_ARM = re.compile(
    r"trt ?0?1? ?p|(treatment |study |randomi[sz]ed |planned |trial )?arm|trt|treat|rx|"
    r"(randomi[sz]ed |assigned |planned )?treatment( group)?|trt ?0?1? ?a|allocation"
)
_IDENTIFIER = re.compile(
    r"((patient|pt|first|last|full|given|family|middle|maiden) ?)?name|surname|forename|(patient )?initials|"
    r".*\b(mrn|ssn|dob|brthdtc?|birthdate|birthday|e ?mail|phone|telephone|address|zip|postcode)\b.*|"
    r"(medical record|hospital|nhs|social security|accession|chart) (number|no|id)|"
    r"date of birth|birth date|other patient id|"
    r"(tumou?r |other )?sample (id|identifier|barcode)|subjid|case id|.*\bslide id"
)
_AFTER_BASELINE = re.compile(
    r".*\b(bcor|bor|orr|dcb|pcr|recist|response|responder|durable clinical benefit|cause of death|"
    r"discontinu\w+|adverse|toxicity|post (initial|baseline|treatment)|subsequent|crossover|cycles|"
    r"(treatment|therapy) (duration|outcome|end)|duration of treatment|off study|end of (study|treatment)|"
    r"neoplasm cancer status|last (known|alive|contact|communication|follow ?up)|"
    r"follow ?up|fu|vital|death|died|dead(status)?|survival|recurrence|relapse|progression|new tumou?r event|"
    r"current age|age current|os|pfs|dfs|rfs|dss|efs|radiation therapy|therapy given|"
    r"relapsed|progressed|recur|recurred|responded|deceased|alive|survived|mortality|ttp|dor|dmfs|[dl]rfs|"
    r"(time|days|weeks|months) (to (event|metastasis)|on (study|treatment|therapy))|"
    r"([a-z]|fu|surv|tx|cr|rl)time|length of stay|readmission|post ?op\w* complications?|"
    r"dthfl|trtdurd?|trtedt|cumdose|avgdd|dcdecod|dcreascd|efffl|comp \d+ fl|visnumen)\b.*"
)
_BEFORE = re.compile(r"\b(prior|previous|baseline|history|family)\b")
_DEMOGRAPHIC = re.compile(r"\b(b?age|sex|gender|race|ethnic\w*|ancestry|religion|country|menostat)\b")
_CODED = re.compile(
    r"\b(grade|stage|group|arm|trt|treatment|type|subtype|race|class|cluster|study|cent(er|re)|inst|"
    r"site|siteid|status|event|cause|sex|gender|ecog|histology|category|code|batch|region|cohort)\b"
)
_UNIT = re.compile(r"^(.*\S)\s*[(\[]([^()\[\]]{1,12})[)\]]$")
_UNITS = re.compile(r"(?i)(day|week|month|year|yr|mo|wk)s?|%|[kmµn]?g|[cm]m|ml|gy|(?!n/a$)\S+/[^\W\d]\S*")
_DATE = re.compile(r"\b(date|dob|dod|randomi[sz]ed|randomi[sz]ation|enrolled|diagnosed)\b|dt$")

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


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """`PtID`, `pt_id` and `Pt. ID` all give "pt id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))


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
    matches = [column for column in at_the_ends(columns) if _PATIENT.fullmatch(words(column))]
    return min(
        matches,
        key=lambda c: (words(c) in ("id", "case id", "record id"), words(c) != "usubjid"),
        default=None,
    )


def sample_column(columns: Iterable[str]) -> str | None:
    return next((column for column in at_the_ends(columns) if _SAMPLE.fullmatch(words(column))), None)


def names_an_arm(name: str) -> bool:
    return bool(_ARM.fullmatch(words(name)))


def names_a_code(name: str) -> bool:
    """Whether small whole numbers under this name stand for groups, as grades 1, 2 and 3 do."""
    return bool(_CODED.search(words(name))) and not re.search(
        r"\b(n|number|count|time|t|days|months|years)\b", words(name)
    )


def role(name: str, label: str) -> Role:
    spellings = (words(name), words(label))
    if any(_IDENTIFIER.fullmatch(text) for text in spellings):
        return "identifier"
    if any(_AFTER_BASELINE.fullmatch(text) and not _BEFORE.search(text) for text in spellings):
        return "after_baseline"
    return "baseline"


def block(name: str) -> Block:
    return "demographic" if _DEMOGRAPHIC.search(words(name)) else "clinical"


def is_unit(text: str) -> bool:
    return bool(_UNITS.fullmatch(text))


def names_a_date(name: str) -> bool:
    return bool(_DATE.search(words(name))) and not re.search(r"\b(days?|age)\b", words(name))


def label_and_unit(label: str) -> tuple[str, str]:
    """ "Weight (kg)" gives ("Weight", "kg")."""
    match = _UNIT.match(label)
    if match and is_unit(match[2]):
        return match[1], match[2].lower() if match[2].istitle() and len(match[2]) > 2 else match[2]
    return LABELS.get(label.upper()) or _SHORTER.get(label.casefold(), label), ""


def without_shared_ending(full: list[str]) -> list[str]:
    """OAK and POPLAR, from OAK_Clinical_Data and POPLAR_Clinical_Data."""
    endings = (full[0][mark.start() :] for mark in re.finditer(r"[-_ .]", full[0]) if len(full) > 1)
    ending = next((ending for ending in endings if all(name.endswith(ending) for name in full)), "")
    return [name.removesuffix(ending) or name for name in full]


def listed(values: Iterable[object], limit: int = 8) -> str:
    """ "a, b, c and 4 more", for notes and messages."""
    items = [str(value) for value in values]
    return ", ".join(items[:limit]) + (f" and {len(items) - limit:,} more" if len(items) > limit else "")
