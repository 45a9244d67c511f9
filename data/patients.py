"""Clinical tables to one table with a row for each patient: repeats collapse, cohorts stack, sources join."""

import difflib
import os
import re
from dataclasses import replace

import polars as pl

from cohortlens.data import cells, names
from cohortlens.data.errors import InputError
from cohortlens.data.recipe import Recipe
from cohortlens.data.samples import RULES, Samples
from cohortlens.data.table import Table

# Every table's key goes by this name while they are combined. No file can give a column a trailing space.
KEY = "patient "
_OUTCOME = re.compile(r"\b(os|pfs|dfs|rfs|survival|vital|time|event|dead|death|cnsr)\b|^status$")


def with_key(table: Table, recipe: Recipe) -> Table:
    """Note which column names the patient and which the sample. A table without either gets row numbers."""
    columns = table.frame.columns
    patient = names.find(columns, recipe.patient_id) if recipe.patient_id else None
    patient = patient or table.hints.get("patient") or names.patient_column(columns)
    sample = names.sample_column(columns)
    first = table.frame.to_series()
    if not patient and not sample and first.dtype == pl.String and first.is_unique().all():
        is_named = first.name == "column 1" or re.search(
            r"\b(id|identifier|number|no)$", names.words(first.name)
        )
        patient = first.name if is_named or first.str.contains(r"^[A-Za-z]+[-_ ]?\d[\w-]*$").all() else None
    hints = {**table.hints, "patient": patient or "", "sample": sample or ""}
    if patient or sample:
        return replace(table, hints=hints)
    row = "row" if "row" not in columns else "row number"
    numbered = table.frame.with_row_index(row, offset=1).cast({row: pl.String})
    return replace(table, frame=numbered, hints=hints | {"patient": row, "numbered": "yes"})


def key_of(table: Table) -> str:
    """The finest key of a table's rows."""
    return table.hints["sample"] or table.hints["patient"]


def one_row_each(table: Table, samples: Samples, recipe: Recipe) -> Table:
    """The table with KEY for its patient column, and one row for each patient."""
    key, sample = table.hints["patient"] or table.hints["sample"], table.hints["sample"]
    notes, keys = [*table.notes], cells.text(table.frame[key])
    if keys.has_nulls():
        notes.append(
            f"{keys.null_count():,} rows of {table.name} have no {key}. Each is kept as a patient, named by its row."
        )
        keys = keys.fill_null(
            f"({table.name} row " + pl.int_range(1, len(keys) + 1, eager=True).cast(pl.String) + ")"
        )
    patients = samples.describe(keys)["patient"] if sample or keys.str.contains("(?i)^TCGA").any() else keys
    frame = table.frame.with_columns(patients.alias(KEY))
    if key != sample and (patients != keys).any() and patients.n_unique() < keys.n_unique():
        sample = key
    frame = frame if key == sample and (patients != keys).any() else frame.drop(key)
    sample = sample if sample in frame.columns else ""
    if patients.n_unique() < len(patients):
        distinct = frame.unique(maintain_order=True)
        if repeats := frame.height - distinct.height:
            notes.append(f"{table.name} repeats {repeats:,} of its rows exactly. Each counts once.")
        frame = distinct
    if sample:
        frame = _choose_samples(frame, sample, samples, table.name, notes)
    frame = settle(frame, table.name, recipe, notes)
    return replace(table, frame=frame, notes=tuple(notes), hints={**table.hints, "patient": key})


def _choose_samples(
    frame: pl.DataFrame, sample: str, samples: Samples, source: str, notes: list[str]
) -> pl.DataFrame:
    """Give all of a patient's rows the values of the chosen sample. Outcomes are left to agree or conflict."""
    if samples.rule == "any" and frame[KEY].is_unique().all():
        return frame
    described = samples.describe(cells.text(frame[sample]))
    if kind := names.find(frame.columns, "sample_type"):
        described = described.with_columns(
            type=frame[kind]
            .cast(pl.String)
            .str.to_lowercase()
            .str.extract("(primary|metasta|normal)")
            .replace("metasta", "metastasis")
        )
    samples.check_types_are_known(described, source)
    is_wanted = (
        described["type"].ne_missing("normal")
        if samples.rule == "any"
        else described["type"].eq_missing(samples.rule)
    )
    order = pl.DataFrame(
        {"row": range(frame.height), "later": described["type"].ne_missing("primary")}
    ).filter(is_wanted)
    chosen = frame[order.sort("later", "row")["row"]].unique(KEY, keep="first")
    own = [
        name
        for name in frame.columns
        if name != KEY and (_OUTCOME.search(names.words(name)) or names.block(name) == "demographic")
    ]
    own = [name for name in own if "seq" not in name.lower() and "sampl" not in name.lower()]
    # Two different rows for one sample are a conflict too.
    clashing = frame.filter(pl.struct(KEY, sample).is_duplicated())
    rows = (
        frame.select(KEY, *own)
        .join(chosen.drop(own), on=KEY, how="left", maintain_order="left")
        .select(frame.columns)
    )
    notes += [
        f"{source} has {frame.height:,} samples of {frame[KEY].n_unique():,} patients.",
        RULES[samples.rule],
    ]
    return pl.concat([rows, clashing])


def settle(frame: pl.DataFrame, source: str, recipe: Recipe, notes: list[str]) -> pl.DataFrame:
    """Merge each patient's rows. Where they disagree, the recipe decides."""
    if frame[KEY].is_unique().all():
        return frame
    frame = pl.DataFrame([cells.text(c) if c.dtype == pl.String and c.name != KEY else c for c in frame])
    values = pl.exclude(KEY).drop_nulls()
    counts = (
        frame.filter(pl.col(KEY).is_duplicated())
        .group_by(KEY, maintain_order=True)
        .agg(values.n_unique() > 1)
    )
    conflicts = counts.unpivot(index=KEY).filter("value") if counts.width > 1 else counts.clear()
    if conflicts.height:
        listing = [
            f"{patient} ({column}: {' or '.join(cells.text(frame.filter(pl.col(KEY) == patient)[column]).drop_nulls().unique(maintain_order=True).head(3))})"
            for patient, column in conflicts.unique(KEY, keep="first", maintain_order=True)
            .head(10)
            .select(KEY, "variable")
            .rows()
        ]
        found = f"Rows of {source} disagree for {conflicts[KEY].n_unique():,} of its patients: {'; '.join(listing)}."
        if recipe.conflicts == "refuse":
            raise InputError(
                f"{found} Correct them, choose another patient ID, or say what to keep: in the review step, or with "
                "`conflicts` (blank, first or last) in a recipe."
            )
        notes.append(
            f"{found} "
            + (
                "Those values count as missing."
                if recipe.conflicts == "blank"
                else f"The {recipe.conflicts} value is used."
            )
        )
    kept = {"last": values.last(), "blank": pl.when(values.n_unique() == 1).then(values.first()).name.keep()}
    return frame.group_by(KEY, maintain_order=True).agg(kept.get(recipe.conflicts, values.first()))


def combine(tables: list[Table], recipe: Recipe) -> Table:
    """Tables of one study join. Cohorts with much the same columns stack, and what remains joins."""
    tables = [_renamed(table, recipe.pairs) for table in tables]
    by_study: dict[object, list[Table]] = {}
    for position, table in enumerate(tables):
        by_study.setdefault(table.hints.get("study", position), []).append(table)
    stacks: list[list[Table]] = []
    for parts in by_study.values():
        table = replace(_join(parts), name=parts[0].hints.get("study", parts[0].name))
        home = next((stack for stack in stacks if _stacks_on(stack[0], table, recipe)), None)
        home.append(table) if home else stacks.append([table])
    return _join([_stack(stack, recipe) if len(stack) > 1 else stack[0] for stack in stacks])


def _renamed(table: Table, renames: dict[str, str]) -> Table:
    renames = {
        old: new
        for old, new in renames.items()
        if old in table.frame.columns and new not in table.frame.columns
    }
    if len(set(renames.values())) < len(renames):
        raise InputError(
            f"Two columns of {table.name} are paired with the same name: {names.listed(renames)}."
        )
    if not renames:
        return table
    labels = {renames.get(name, name): label for name, label in table.labels.items()}
    levels = {renames.get(name, name): order for name, order in table.levels.items()}
    return replace(table, frame=table.frame.rename(renames), labels=labels, levels=levels)


def _stacks_on(first: Table, second: Table, recipe: Recipe) -> bool:
    if recipe.combine != "auto":
        return recipe.combine == "stack"
    if "study" in first.hints and "study" in second.hints:
        return True
    if "supplement" in first.hints or "supplement" in second.hints:
        return False
    ours, theirs = ({name.casefold() for name in table.frame.columns} - {KEY} for table in (first, second))
    shared = len(ours & theirs)
    are_strangers = "numbered" in first.hints or not first.frame[KEY].is_in(second.frame[KEY].implode()).any()
    return shared >= 0.6 * max(len(ours), len(theirs), 1) or (are_strangers and shared >= 2)


def _stack(tables: list[Table], recipe: Recipe) -> Table:
    spelling: dict[str, str] = {}
    for name in (name for table in tables for name in table.frame.columns):
        spelling.setdefault(name.casefold(), name)
    tables = [_renamed(t, {name: spelling[name.casefold()] for name in t.frame.columns}) for t in tables]
    studies, notes = _study_names(tables), [note for table in tables for note in table.notes]
    column = "study" if "study" not in spelling else "source table"
    mixed = {
        name
        for name in spelling.values()
        if len({t.frame.schema[name] for t in tables if name in t.frame.schema}) > 1
    }
    frames = [
        table.frame.with_columns(cells.text(c) for c in table.frame if c.name in mixed) for table in tables
    ]
    stacked = pl.concat(frames, how="diagonal")
    labels = pl.Series(column, studies).gather(
        [i for i, frame in enumerate(frames) for _ in range(frame.height)]
    )
    hints = {**tables[0].hints, "stacked": column}
    if repeated := stacked.height - stacked[KEY].n_unique():
        if "study" in hints and recipe.combine == "auto":
            notes.append(
                f"{repeated:,} patients are in more than one study. Each counts once, under the first."
            )
        elif "numbered" in hints or recipe.combine == "stack" or _are_different_people(stacked):
            notes.append(
                f"{repeated:,} IDs recur between cohorts for different patients, so each ID now starts with its study."
            )
            stacked, hints = (
                stacked.with_columns((labels + ":" + stacked[KEY]).alias(KEY)),
                hints | {"prefixed": "yes"},
            )
        else:
            notes.append(
                f"{repeated:,} patients are in more than one table. Each counts once, under the first."
            )
            stacked = stacked.select(KEY).join(
                settle(stacked, " and ".join(studies), recipe, notes), on=KEY, maintain_order="left"
            )
    stacked = stacked.insert_column(0, labels).unique(KEY, keep="first", maintain_order=True)
    sizes = ", ".join(f"{study} ({frame.height:,})" for study, frame in zip(studies, frames, strict=True))
    notes.append(f"Stacked {sizes}. The column “{column}” says where each patient came from.")
    return _merged(tables, stacked, notes, hints)


def _are_different_people(stacked: pl.DataFrame) -> bool:
    """Rows that share an ID are one person if most of their values agree."""
    agreement = (
        stacked.filter(pl.col(KEY).is_duplicated()).group_by(KEY).agg(pl.all().drop_nulls().n_unique() <= 1)
    )
    return float(agreement.drop(KEY).to_numpy().mean()) < 0.7


def _study_names(tables: list[Table]) -> list[str]:
    """Table names without the ending that they share: OAK and POPLAR, from OAK_Clinical_Data and so on."""
    full = [table.name for table in tables]
    shared = os.path.commonprefix([name[::-1] for name in full])[::-1]
    ending = re.search(r"[-_ .].*", shared)
    return (
        [name.removesuffix(ending[0]) or name for name in full]
        if ending and "study" not in tables[0].hints
        else full
    )


def _join(tables: list[Table]) -> Table:
    first, *others = tables
    frame, notes = first.frame, [note for table in tables for note in table.notes]
    for table in others:
        if "numbered" in table.hints or "numbered" in first.hints:
            nameless = table if "numbered" in table.hints else first
            raise InputError(
                f"{nameless.name} has no patient ID to join it by. Name that column patient_id, or leave the table out."
            )
        matched = table.frame[KEY].is_in(frame[KEY].implode()).sum()
        if not matched:
            raise InputError(
                f"No patient of {table.name} ({names.listed(table.frame[KEY].head(2))}) is in {first.name} "
                f"({names.listed(frame[KEY].head(2))}). Check the patient ID, or stack them if they are separate cohorts."
            )
        notes.append(
            f"{matched:,} of the {table.frame.height:,} patients in {table.name} matched one of the {frame.height:,} in {first.name}."
        )
        suffix = f" ({table.name})"
        shared = [name for name in table.frame.columns if name in frame.columns and name != KEY]
        frame = frame.join(
            table.frame, on=KEY, how="full", coalesce=True, suffix=suffix, maintain_order="left_right"
        )
        for name in shared:
            ours, theirs = cells.text(frame[name]), cells.text(frame[name + suffix])
            if differing := (ours.str.to_lowercase() != theirs.str.to_lowercase()).sum():
                notes.append(
                    f"{name} differs in {table.name} for {differing:,} patients, so both columns are kept."
                )
            else:
                frame = frame.with_columns(ours.fill_null(theirs)).drop(name + suffix)
    return _merged(tables, frame, notes, dict(first.hints))


def _merged(tables: list[Table], frame: pl.DataFrame, notes: list[str], hints: dict[str, str]) -> Table:
    labels = {name: label for table in reversed(tables) for name, label in table.labels.items()}
    levels = {name: order for table in reversed(tables) for name, order in table.levels.items()}
    for listing in ("identifiers", "after_baseline", "endpoint"):
        hints[listing] = "\n".join(filter(None, (table.hints.get(listing) for table in tables)))
    for table in tables:
        hints |= {key: table.hints[key] for key in ("stacked", "prefixed") if key in table.hints}
    return Table(tables[0].name, frame, "patients", labels, levels, tuple(notes), hints)


def suggest_pairs(table: Table) -> dict[str, str]:
    """Columns that no stacked cohort has both of, and whose names are alike: {other name: name to keep}."""
    if "stacked" not in table.hints:
        return {}
    present = table.frame.drop(KEY).group_by(table.hints["stacked"]).agg(pl.all().is_not_null().any())
    partial = [column for column in present.drop(table.hints["stacked"]) if column.any() and not column.all()]
    # PFS_MONTHS and RFS_MONTHS look alike and are not.
    partial = [column for column in partial if not _OUTCOME.search(names.words(column.name))][:200]
    scored = []
    for position, kept in enumerate(partial):
        for other in partial[position + 1 :]:
            if (kept & other).any():
                continue
            score = difflib.SequenceMatcher(None, kept.name.casefold(), other.name.casefold()).ratio()
            if score < 0.75 and set(names.words(kept.name).split()) & set(names.words(other.name).split()):
                ours, theirs = (
                    set(cells.text(table.frame[c.name]).str.to_lowercase().drop_nulls())
                    for c in (kept, other)
                )
                score = 0.75 if len(ours | theirs) <= 10 and (ours <= theirs or theirs <= ours) else 0
            if score >= 0.75:
                scored.append((score, other.name, kept.name))
    pairs: dict[str, str] = {}
    for _, other_name, kept_name in sorted(scored, reverse=True):
        if not {other_name, kept_name} & {*pairs, *pairs.values()}:
            pairs[other_name] = kept_name
    return pairs
