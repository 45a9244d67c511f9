"""What is known about each column of a cohort."""

import re
from dataclasses import dataclass
from typing import Literal

Kind = Literal["number", "category", "date", "text"]
# "endpoint" marks the time and status columns of an endpoint; "identifier" marks names and record numbers.
Role = Literal["baseline", "treatment", "after_baseline", "endpoint", "identifier"]
# "variant" holds specific changes and gene sets, which repeat the genes and so stay out of default screens.
# "score" holds what a model computed, which is never a default feature.
Block = Literal[
    "demographic",
    "clinical",
    "mutation",
    "copy_number",
    "fusion",
    "variant",
    "expression",
    "feature",
    "score",
]

MUTATED = "mutated"
NO_VARIANT = "no variant detected"
NOT_PROFILED = "not profiled"
_NUMERAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
# What the ID column is called where patients go by their row numbers.
ROW_NUMBERS = ("row", "row number")
CLINICAL_BLOCKS = ("demographic", "clinical")
GENOMIC_BLOCKS = ("mutation", "copy_number", "fusion")


@dataclass(frozen=True, slots=True)
class Variable:
    """A column. Numbers are floats, categories an Enum of `levels`, and a missing value is null.

    The first level is the reference: the control arm, or no variant detected. A patient who was not
    profiled for a gene is null there, so that no analysis can count them as wild type.
    """

    name: str
    label: str
    kind: Kind
    role: Role = "baseline"
    block: Block = "clinical"
    levels: tuple[str, ...] = ()
    ordered: bool = False
    unit: str = ""
    # The rule behind a computed variable, said wherever it is used.
    note: str = ""
    # What it stands for in the vocabulary, such as "stage". No two variables share one.
    concept: str = ""
    # The columns that it was computed from. Their findings are its own too.
    sources: tuple[str, ...] = ()
    # For a best response, the levels that count as one.
    responders: tuple[str, ...] = ()

    @property
    def missing_label(self) -> str:
        return NOT_PROFILED if self.block in (*GENOMIC_BLOCKS, "variant") else "missing"

    @property
    def axis_title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    @property
    def has_numerals(self) -> bool:
        """Whether it is a category such as grade 1, 2 and 3."""
        return self.kind == "category" and all(_NUMERAL.fullmatch(level) for level in self.levels)

    @property
    def known_at_baseline(self) -> bool:
        return self.role not in ("after_baseline", "endpoint")


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A time to an event. `event_values` are the values of the `event` column that mean it happened.

    They are empty while a question about it is open, and using the endpoint then asks that question.
    """

    name: str
    label: str
    time: str
    event: str
    event_values: tuple[str, ...]
    unit: str = ""
    entry: str | None = None
    censored_values: tuple[str, ...] = ()
    # Where it runs from and to, in words.
    rule: str = ""
