"""One row for each patient: repeats collapse, one sample is chosen, and conflicts are found."""

import math
import re
from dataclasses import dataclass, field, replace

import polars as pl

from cohortlens.data.cohort.samples import RULES, Samples, as_patients, types_in
from cohortlens.data.findings import Choice, Finding, Question
from cohortlens.data.meaning import names
from cohortlens.data.meaning.vocabulary import says
from cohortlens.data.phrases import listing
from cohortlens.data.recipe import NONE, Recipe
from cohortlens.data.table import Table
from cohortlens.data.values import cells

# Every table's key goes by this name while they are combined. No file can give a column a trailing space.
KEY = "patient "
OUTCOME = re.compile(r"\b(os|pfs|dfs|rfs|survival|vital|time|event|dead|death|cnsr)\b|^status$")

_COMPARED = 40
_BEYOND_CHANCE = 10
# So few repeated rows cannot move a result, and are named without a question.
_FEW_REPEATS = 0.01
_KEPT = {
    "blank": "Count those values as missing",
    "first": "Keep the first row's",
    "last": "Keep the last row's",
}


@dataclass
class Ledger:
    """What became of the rows. Only `conflicts` holds patient IDs, as the rest travels into exports."""

    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    conflicts: list[pl.DataFrame] = field(default_factory=list)


def one_row_each(table: Table, samples: Samples, recipe: Recipe, ledger: Ledger) -> Table:
    """The table with KEY in place of its patient column, and one row for each patient."""
    key, sample = table.hints["patient"] or table.hints["sample"], table.hints["sample"]
    if "numbered" in table.hints:
        table = _without_repeats(table, recipe, ledger)
    keys = cells.text(table.frame[key])
    if keys.has_nulls():
        ledger.notes.append(
            f"{key} is empty in {keys.null_count():,} of the rows of {table.name}. Each is kept as a patient."
        )
        rows = pl.int_range(1, len(keys) + 1, eager=True).cast(pl.String)
        keys = keys.fill_null(f"({table.name} row " + rows + ")")
    if keys.str.contains("[a-z]").any() and (upper := keys.str.to_uppercase()).n_unique() < keys.n_unique():
        keys = keys.to_frame("key").select(pl.col("key").min().over(upper)).to_series()
    patients = keys
    if not table.hints["patient"]:
        patients = samples.describe(keys)["patient"]
    elif keys.str.contains("(?i)^TCGA").any():
        patients = samples.describe(as_patients(keys))["patient"]
    frame = table.frame.with_columns(patients.alias(KEY))
    if (patients != keys).any() and (key == sample or patients.n_unique() < keys.n_unique()):
        sample = sample or key
    else:
        frame, sample = frame.drop(key), "" if sample == key else sample
    if has_repeats := patients.n_unique() < len(patients):
        distinct = frame.unique(maintain_order=True)
        if repeats := frame.height - distinct.height:
            ledger.notes.append(f"{table.name} repeats {repeats:,} of its rows exactly. Each counts once.")
        frame = distinct
    if sample and (samples.rule != "any" or frame[KEY].is_duplicated().any()):
        frame = _choose_samples(frame, sample, samples, table.name, ledger)
    frame = settle(frame, table.name, recipe, ledger) if has_repeats else frame
    return replace(table, frame=frame, hints={**table.hints, "patient": "patient" if key == sample else key})


def _without_repeats(table: Table, recipe: Recipe, ledger: Ledger) -> Table:
    """With no ID, identical rows may be one patient pasted twice, or two patients who are alike."""
    values = table.frame.drop(table.hints["patient"])
    rows = values[:, :_COMPARED].hash_rows()
    if recipe.repeats == "keep" or rows.n_unique() == len(rows):
        return table
    once = table.frame.filter(values.hash_rows().is_first_distinct())
    repeats = len(rows) - once.height
    if recipe.repeats == "once":
        ledger.notes.append(f"{table.name} repeats {repeats:,} of its rows exactly. Each counts once.")
        return replace(table, frame=once)
    # Columns go together, so chance is reckoned from the three most varied alone.
    chances = sorted(
        {round(float(((c.unique_counts() / len(c)) ** 2).sum()), 12) for c in values[:, :_COMPARED]}
    )[:3]
    if repeats <= _BEYOND_CHANCE * math.comb(len(rows), 2) * math.prod(chances):
        return table
    text = f"{table.name} has no patient ID, and {repeats:,} of its rows repeat another in every column."
    choices = (
        Choice(f"Count each once ({once.height:,} patients)", {"repeats": "once"}),
        Choice(f"They are different patients ({len(rows):,} patients)", {"repeats": "keep"}),
    )
    if repeats > _FEW_REPEATS * len(rows):
        raise Question(Finding("rows", f"{text} Are they the same patients?", choices=choices, is_open=True))
    ledger.findings.append(Finding("rows", f"{text} Each row counts as a patient.", choices=choices[:1]))
    return table


def _choose_samples(
    frame: pl.DataFrame, sample: str, samples: Samples, source: str, ledger: Ledger
) -> pl.DataFrame:
    """Give all of a patient's rows the chosen sample's values. The patient's own are left to be compared."""
    types = types_in(frame).fill_null(samples.describe(cells.text(frame[sample]))["type"])
    samples.check_types_are_known(types, source)
    candidates = pl.DataFrame(
        {"row": range(frame.height), "later": types.ne_missing("primary"), "name": frame[sample]}
    )
    chosen = frame[candidates.filter(samples.count(types)).sort("later", "name", "row")["row"]].unique(
        KEY, keep="first"
    )
    own = [name for name in frame.columns if name != KEY and _describes_the_patient(name)]
    rows = frame.select(KEY, *own).join(chosen.drop(own), on=KEY, how="left", maintain_order="left")
    counted = f"{source} has {frame.height:,} samples of {frame[KEY].n_unique():,} patients."
    ledger.findings.append(Finding("samples", f"{counted} {RULES[samples.rule]}"))
    # Two different rows for one sample are a conflict too.
    return pl.concat([rows.select(frame.columns), frame.filter(pl.struct(KEY, sample).is_duplicated())])


def _describes_the_patient(column: str) -> bool:
    text = names.words(column)
    is_fixed = OUTCOME.search(text) or re.search(r"\b(sex|gender|race)\b", text) or says("arm", column)
    return bool(is_fixed) and not re.search(r"sampl|biops|collect|point", text)


def settle(frame: pl.DataFrame, source: str, recipe: Recipe, ledger: Ledger) -> pl.DataFrame:
    """Merge each patient's rows. Where they disagree, the recipe decides."""
    if frame[KEY].is_unique().all():
        return frame
    frame = pl.DataFrame([cells.text(c) if c.dtype == pl.String and c.name != KEY else c for c in frame])
    conflicts = _conflicts(frame)
    if conflicts.height:
        found = f"Rows of {source} disagree for {conflicts['patient'].n_unique():,} of its patients"
        if recipe.conflicts == "refuse":
            first = conflicts.unique("patient", keep="first", maintain_order=True).rows()
            listed = listing((f"{patient} ({column}: {values})" for patient, column, values in first), 10)
            text = f"{found}: {listed}. Correct them, choose another patient ID, or say what to keep."
            choices = tuple(Choice(label, {"conflicts": rule}) for rule, label in _KEPT.items())
            choices += (Choice(f"Each row is a different patient ({frame.height:,})", {"patient_id": NONE}),)
            raise Question(Finding("patients", text, choices=choices, is_open=True))
        rule = "count as missing" if recipe.conflicts == "blank" else f"are the {recipe.conflicts} row's"
        ledger.notes.append(f"{found}. Those values {rule}.")
        ledger.conflicts.append(conflicts)
    values = pl.exclude(KEY).drop_nulls()
    kept = {"last": values.last(), "blank": pl.when(values.n_unique() == 1).then(values.first()).name.keep()}
    return frame.group_by(KEY, maintain_order=True).agg(kept.get(recipe.conflicts, values.first()))


def _conflicts(frame: pl.DataFrame) -> pl.DataFrame:
    """A row for each patient and column that has several values."""
    repeated = frame.filter(pl.col(KEY).is_duplicated()).cast(pl.String)
    values = pl.col("values ").drop_nulls().unique(maintain_order=True)
    long = repeated.unpivot(index=KEY, variable_name="column ", value_name="values ").cast(pl.String)
    grouped = long.group_by(KEY, "column ", maintain_order=True).agg(values)
    return grouped.filter(pl.col("values ").list.len() > 1).select(
        patient=KEY, column="column ", values=pl.col("values ").list.head(3).list.join(" or ")
    )
