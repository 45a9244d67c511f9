"""The Recipe: every choice made in review, so that it replays on next month's export."""

import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cohortlens.data.errors import InputError
from cohortlens.data.variables import Kind, Role

Measure = Literal["mutation", "copy_number", "expression", "feature"]
TimeUnit = Literal["days", "weeks", "months", "years"]
# In place of a column or a concept: there is none, and none is to be looked for.
NONE = "(none)"


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class Correction(_Frozen):
    """What to change about one column. Whatever is left unset is inferred."""

    kind: Kind | None = None
    label: str | None = None
    role: Role | None = None
    unit: str | None = None
    # These come first, in this order; the first is the reference.
    levels: tuple[str, ...] = ()
    # Further values that mean missing, such as 999.
    missing: tuple[str, ...] = ()
    # Values that are real, though they look like codes for missing.
    keep: tuple[str, ...] = ()
    # {value as written: what to read}.
    recode: dict[str, str] = {}
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    future: Literal["keep", "missing"] | None = None
    concept: str | None = None
    responders: tuple[str, ...] = ()
    # Once given, a value that is in neither list is a question.
    non_responders: tuple[str, ...] | None = None
    # The unit at each level of the column `site`. Values are converted to `unit`.
    site: str | None = None
    site_units: dict[str, TimeUnit | Literal["same"]] = {}


class EndpointChoice(_Frozen):
    """Corrects an endpoint that was found, or adds one. Its time is a column, or else runs from `start` to
    the first of `event_dates` or to `last_seen`. Where those hold days in place of dates, it needs no start.
    """

    time: str | None = None
    event: str | None = None
    event_values: tuple[str, ...] = ()
    # Once given, a status that is in neither list is a question.
    censored_values: tuple[str, ...] | None = None
    start: str | None = None
    event_dates: tuple[str, ...] | None = None
    last_seen: str | None = None
    # Further dates of contact. The latest counts.
    also_seen: tuple[str, ...] = ()
    # For a death before a progression or recurrence, where the status records only those.
    deaths: Literal["event", "censored"] | None = None
    # For an event whose date is not known.
    undated: Literal["last_seen", "leave_out", "censored"] | None = None
    label: str | None = None
    unit: TimeUnit | None = None
    entry: str | None = None
    drop: bool = False


class _Derived(_Frozen):
    name: str = Field(min_length=1)


class Bins(_Derived):
    make: Literal["bins"] = "bins"
    of: str
    cuts: tuple[float, ...] = Field(min_length=1)


class Merge(_Derived):
    make: Literal["merge"] = "merge"
    of: str
    groups: dict[str, tuple[str, ...]] = Field(min_length=1)
    # The levels that stay on their own. Once given, any further level is a question.
    apart: tuple[str, ...] | None = None


class Log(_Derived):
    make: Literal["log"] = "log"
    of: str
    base: Literal["2", "10", "e"] = "2"
    offset: float = 0


class MutationCount(_Derived):
    make: Literal["mutation_count"] = "mutation_count"


class GeneSet(_Derived):
    make: Literal["gene_set"] = "gene_set"
    genes: tuple[str, ...] = Field(min_length=1)


class GeneChange(_Derived):
    make: Literal["change"] = "change"
    gene: str
    changes: tuple[str, ...] = Field(min_length=1)


class TimeBetween(_Derived):
    make: Literal["time_between"] = "time_between"
    start: str
    end: str
    unit: TimeUnit = "months"


class FirstEvent(_Derived):
    make: Literal["first_event"] = "first_event"
    endpoints: tuple[str, str]


Derived = Bins | Merge | Log | MutationCount | GeneSet | GeneChange | TimeBetween | FirstEvent


class Recipe(_Frozen):
    patient_id: str | None = None
    # Which of a patient's samples count.
    samples: Literal["any", "primary", "metastasis"] = "any"
    # What to do where a patient's rows disagree.
    conflicts: Literal["refuse", "blank", "first", "last"] = "refuse"
    # Whether identical rows without a patient ID are one patient or several.
    repeats: Literal["once", "keep"] | None = None
    # Whether patient tables are the same patients (join) or different ones (stack).
    combine: Literal["auto", "join", "stack"] = "auto"
    skip_tables: tuple[str, ...] = ()
    # Columns of stacked cohorts that are one variable: {other name: name to keep}.
    pairs: dict[str, str] = {}
    # What each matrix measures, by table name.
    matrices: dict[str, Measure] = {}
    silent_variants: bool = False
    # For a variant table that lists only findings: patients who are absent from it were profiled too.
    # None is unanswered.
    all_profiled: bool | None = None
    # Whether calls that failed the caller's FILTER count.
    filtered_variants: bool = False
    # "all" keeps the subjects that ADaM's ITTFL does not mark, and a GEO series' normal samples.
    population: Literal["analysis", "all"] = "analysis"
    day_first: bool | None = None
    columns: dict[str, Correction] = {}
    endpoints: dict[str, EndpointChoice] = {}
    derived: tuple[Annotated[Derived, Field(discriminator="make")], ...] = ()

    def as_dict(self) -> dict[str, Any]:
        """Only what was chosen, as JSON values."""
        chosen = self.model_dump(mode="json", exclude_defaults=True)
        for step, written in zip(self.derived, chosen.get("derived", ()), strict=True):
            written["make"] = step.make
        return chosen


RecipeLike = Recipe | Mapping[str, Any] | str | os.PathLike[str] | None


def as_recipe(recipe: RecipeLike) -> Recipe:
    """A Recipe from a mapping, or from the path of a JSON or TOML file."""
    if isinstance(recipe, str | os.PathLike):
        path = Path(recipe).expanduser()
        try:
            return parse_recipe(path.read_bytes(), path.name)
        except OSError as error:
            raise InputError(f"The recipe {path} could not be opened: {error.strerror}.") from error
    try:
        return Recipe.model_validate({} if recipe is None else recipe)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "its top level"
        raise InputError(f"The recipe is wrong at {place}: {problem['msg']}.") from error


def overlay(base: Recipe, over: Recipe | Mapping[str, Any]) -> Recipe:
    """`base`, with whatever `over` sets in its place. A derived variable replaces the one of its name."""

    def merged(ours: Any, theirs: Any) -> Any:
        if isinstance(ours, dict) and isinstance(theirs, dict):
            return ours | {key: merged(ours.get(key), value) for key, value in theirs.items()}
        return theirs

    written = over.as_dict() if isinstance(over, Recipe) else dict(over)
    derived = {step.name: step for step in (*base.derived, *as_recipe(written).derived)}
    return as_recipe(merged(base.as_dict(), written)).model_copy(update={"derived": tuple(derived.values())})


def parse_recipe(content: bytes, file_name: str) -> Recipe:
    try:
        text = content.decode("utf-8-sig")
        written = tomllib.loads(text) if file_name.lower().endswith(".toml") else json.loads(text)
    except ValueError as error:
        raise InputError(f"The recipe {file_name} could not be read: {error}.") from error
    if not isinstance(written, dict):
        raise InputError(f"The recipe {file_name} must hold named settings, such as “columns”.")
    return as_recipe(written)
