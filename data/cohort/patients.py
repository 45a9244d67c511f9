"""One row for each patient: repeats collapse, one sample is chosen, and conflicts are found."""

import re
from dataclasses import dataclass, field, replace

import polars as pl

from cohortlens.data.cohort.samples import RULES, Samples, as_patients, types_in
from cohortlens.data.errors import InputError
from cohortlens.data.meaning import names
from cohortlens.data.recipe import Recipe
from cohortlens.data.table import Table
from cohortlens.data.values import cells

# Every table's key goes by this name while they are combined. No file can give a column a trailing space.
KEY = "patient "
# As a recipe's patient ID: no column is one, and each row is a patient.
ROW_NUMBERS = "(none)"
OUTCOME = re.compile(r"\b(os|pfs|dfs|rfs|survival|vital|time|event|dead|death|cnsr)\b|^status$")


@dataclass
class Findings:
    """Notes hold no patient IDs, as they travel into exports. Conflicts are listed apart."""

    notes: list[str] = field(default_factory=list)
    conflicts: list[pl.DataFrame] = field(default_factory=list)


def with_key(table: Table, recipe: Recipe) -> Table:
    """Note which columns name the patient and the sample. A table with neither gets row numbers."""
    frame = table.frame
    patient = names.find(frame.columns, recipe.patient_id) if recipe.patient_id else None
    patient = patient or table.hints.get("patient") or names.patient_column(frame.columns)
    sample = names.sample_column(frame.columns)
    if (
        frame.width > 1
        and patient != frame.columns[0]
        and _is_row_index(frame.to_series(), patient or sample)
    ):
        frame = frame.drop(frame.columns[0])
    if not patient and not sample and _holds_ids(frame.to_series()):
        patient = frame.columns[0]
    if recipe.patient_id == ROW_NUMBERS:
        patient = sample = None
    hints = {**table.hints, "patient": patient or "", "sample": sample or ""}
    if not patient and not sample:
        row = "row" if "row" not in frame.columns else "row number"
        frame = frame.with_row_index(row, offset=1).cast({row: pl.String})
        hints |= {"patient": row, "numbered": "yes"}
    return replace(table, frame=frame, hints=hints)


def _is_row_index(column: pl.Series, id_column: str | None) -> bool:
    """R and pandas save their row numbers as a first column. Those with gaps may be IDs, if none other is."""
    if column.name not in ("column 1", "Unnamed: 0", "index"):
        return False
    numbers = column.cast(pl.Int64, strict=False)
    if numbers.has_nulls():
        return False
    is_count = numbers.first() in (0, 1) and (numbers.diff() == 1).all()
    return bool(is_count or (id_column and column.name != "index"))


def _holds_ids(column: pl.Series) -> bool:
    if column.dtype != pl.String or column.is_duplicated().mean() > 0.2:  # type: ignore[operator]
        return False
    is_named = re.search(r"\bid(entifier)?$", names.words(column.name))
    is_coded = column.str.contains(r"^[A-Za-z]+[-_ ]?\d\d[\w-]*$").all() and not column.has_nulls()
    return bool(is_named or column.name == "column 1" or is_coded)


def one_row_each(table: Table, samples: Samples, recipe: Recipe, findings: Findings) -> Table:
    """The table with KEY in place of its patient column, and one row for each patient."""
    key, sample = table.hints["patient"] or table.hints["sample"], table.hints["sample"]
    keys = cells.text(table.frame[key])
    if keys.has_nulls():
        findings.notes.append(
            f"{key} is empty in {keys.null_count():,} of the rows of {table.name}. Each is kept as a patient."
        )
        rows = pl.int_range(1, len(keys) + 1, eager=True).cast(pl.String)
        keys = keys.fill_null(f"({table.name} row " + rows + ")")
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
    if patients.n_unique() < len(patients):
        distinct = frame.unique(maintain_order=True)
        if repeats := frame.height - distinct.height:
            findings.notes.append(f"{table.name} repeats {repeats:,} of its rows exactly. Each counts once.")
        frame = distinct
    if sample and (samples.rule != "any" or frame[KEY].is_duplicated().any()):
        frame = _choose_samples(frame, sample, samples, table.name, findings)
    frame = settle(frame, table.name, recipe, findings)
    return replace(table, frame=frame, hints={**table.hints, "patient": "patient" if key == sample else key})


def _choose_samples(
    frame: pl.DataFrame, sample: str, samples: Samples, source: str, findings: Findings
) -> pl.DataFrame:
    """Give all of a patient's rows the chosen sample's values. The patient's own are left to be compared."""
    types = types_in(frame).fill_null(samples.describe(cells.text(frame[sample]))["type"])
    samples.check_types_are_known(types, source)
    candidates = pl.DataFrame({"row": range(frame.height), "later": types.ne_missing("primary")})
    chosen = frame[candidates.filter(samples.count(types)).sort("later", "row")["row"]].unique(
        KEY, keep="first"
    )
    own = [name for name in frame.columns if name != KEY and _describes_the_patient(name)]
    rows = frame.select(KEY, *own).join(chosen.drop(own), on=KEY, how="left", maintain_order="left")
    counted = f"{source} has {frame.height:,} samples of {frame[KEY].n_unique():,} patients."
    findings.notes += [counted, RULES[samples.rule]]
    # Two different rows for one sample are a conflict too.
    return pl.concat([rows.select(frame.columns), frame.filter(pl.struct(KEY, sample).is_duplicated())])


def _describes_the_patient(column: str) -> bool:
    text = names.words(column)
    is_fixed = OUTCOME.search(text) or re.search(r"\b(sex|gender|race)\b", text) or names.names_an_arm(column)
    return bool(is_fixed) and not re.search(r"sampl|biops|collect|point", text)


def settle(frame: pl.DataFrame, source: str, recipe: Recipe, findings: Findings) -> pl.DataFrame:
    """Merge each patient's rows. Where they disagree, the recipe decides."""
    if frame[KEY].is_unique().all():
        return frame
    frame = pl.DataFrame([cells.text(c) if c.dtype == pl.String and c.name != KEY else c for c in frame])
    conflicts = _conflicts(frame)
    if conflicts.height:
        found = f"Rows of {source} disagree for {conflicts['patient'].n_unique():,} of its patients"
        if recipe.conflicts == "refuse":
            first = conflicts.unique("patient", keep="first", maintain_order=True).rows()
            listing = names.listed(
                (f"{patient} ({column}: {values})" for patient, column, values in first), 10
            )
            raise InputError(
                f"{found}: {listing}. Correct them, choose another patient ID, or say what to keep: in the "
                "review step, or with `conflicts` (blank, first or last) in a recipe."
            )
        rule = "count as missing" if recipe.conflicts == "blank" else f"are the {recipe.conflicts} row's"
        findings.notes.append(f"{found}. Those values {rule}.")
        findings.conflicts.append(conflicts)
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
