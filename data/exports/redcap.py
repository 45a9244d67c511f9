"""REDCap exports: the data dictionary gives labels and choices, and events fold into one row a record."""

import re
from dataclasses import replace

import polars as pl

from cohortlens.data.exports import redcap_missing
from cohortlens.data.meaning import names
from cohortlens.data.readers import legends
from cohortlens.data.table import Table
from cohortlens.data.values import cells

_DICTIONARY = {
    "name": ("Variable / Field Name", "field_name"),
    "form": ("Form Name",),
    "type": ("Field Type",),
    "label": ("Field Label",),
    "choices": ("Choices, Calculations, OR Slider Labels", "select_choices_or_calculations"),
    "identifier": ("Identifier?",),
}
_FIXED_CHOICES = {"yesno": "0, No | 1, Yes", "truefalse": "0, False | 1, True"}
_ARM = r"(?:_arm_| \(Arm )(\d+)(?::.*\))?$"
_AT_BASELINE = r"(?i)baseline|screening|enrol|consent|randomi[sz]ation"
# Says whether a form was filled in, which for a follow-up form is an outcome.
_FORM_STATUS = re.compile(r"(?i).+[_ ]complete|complete\?( \(\d+\))?")


def reshape(tables: list[Table]) -> list[Table]:
    fields = [field for table in tables for field in _fields(table)]
    return [_export(_labelled(table, fields), fields) for table in tables if not _fields(table)]


def _fields(table: Table) -> list[dict[str, str]]:
    """The rows of a data dictionary, as the site or the API writes it. Other tables have none."""
    if not all(names.find(table.frame.columns[:20], *_DICTIONARY[key]) for key in ("name", "type", "label")):
        return []
    found = {key: names.column(table.frame, *spellings) for key, spellings in _DICTIONARY.items()}
    return pl.DataFrame(found).select(pl.all().str.strip_chars().fill_null("")).to_dicts()


def _labelled(table: Table, fields: list[dict[str, str]]) -> Table:
    if not fields or not (record := names.find(table.frame.columns, fields[0]["name"])):
        return table
    spelt = {_spelling(column): column for column in table.frame.columns}
    identifiers, coded = [], {}
    columns, labels = table.frame.to_dict(), dict(table.labels)
    for field in fields:
        name = spelt.get(_spelling(field["name"]), field["name"])
        label = " ".join(re.sub(r"<[^>]*>", " ", field["label"]).split()).rstrip(":")
        identifiers += [name] * (field["identifier"].lower() == "y")
        written = _FIXED_CHOICES.get(field["type"], field["choices"])
        choices = {
            code.strip(): text.strip() for code, _, text in (c.partition(",") for c in written.split("|"))
        }
        labels[name] = label
        if field["type"] == "checkbox":
            for code, text in choices.items():
                if box := spelt.get(_spelling(f"{field['name']}___{code.replace('-', '_')}")):
                    columns[box] = cells.codes(columns[box]).replace({"0": "No", "1": "Yes"})
                    labels[box] = f"{label}: {text}"
        elif field["type"] in ("radio", "dropdown", *_FIXED_CHOICES) and name in columns:
            coded[name] = choices
    hints = {**table.hints, "patient": record, "identifiers": "\n".join(identifiers)}
    return legends.with_legends(
        replace(table, frame=pl.DataFrame(columns), labels=labels, hints=hints), coded
    )


def _spelling(name: str) -> str:
    return name.casefold().replace(" ", "_")


def _export(table: Table, fields: list[dict[str, str]]) -> Table:
    """Raw exports have redcap_event_name, and those with labels have Event Name."""
    columns = names.at_the_ends(table.frame.columns)
    is_raw = any(_spelling(name).startswith("redcap_") for name in columns)
    has_boxes = any("___" in name for name in columns) and columns[-1].endswith("_complete")
    if not (
        is_raw
        or has_boxes
        or "patient" in table.hints
        or "Complete?" in columns
        or names.find(columns[:1], "record_id")
    ):
        return table
    table = redcap_missing.blanked(table, fields)
    event, instance = (
        names.find(columns, f"redcap_{name}", name) for name in ("event_name", "repeat_instance")
    )
    if event or instance:
        table = _one_row_per_record(table, event, instance)
    later = [table.hints.get("after_baseline", ""), *filter(_FORM_STATUS.fullmatch, columns)]
    return replace(table, hints={**table.hints, "after_baseline": "\n".join(later)})


def _one_row_per_record(table: Table, event: str | None, instance: str | None) -> Table:
    """A field with one value a record keeps its name. Others get a column for each visit, and the latest."""
    frame = pl.DataFrame([cells.text(column) for column in table.frame])
    record = table.hints.get("patient", frame.columns[0])
    bookkeeping = (
        record,
        event,
        instance,
        names.find(frame.columns, "redcap_repeat_instrument", "repeat_instrument"),
    )
    fields = [
        name for name in frame.columns if name not in bookkeeping and name != "redcap_survey_identifier"
    ]
    visits = _visits(frame, record, event, instance)
    counts = frame.group_by(record).agg(pl.col(fields).drop_nulls().n_unique()).max()
    labels, levels, identifiers = (
        dict(table.labels),
        dict(table.levels),
        table.hints.get("identifiers", "").split("\n"),
    )
    wanted, later = [], []
    for name in fields:
        filled = visits.filter(frame[name].is_not_null())
        is_steady = counts[name].item() <= 1
        for (when,), rows in (
            [((None,), filled)] if is_steady else filled.group_by("when", maintain_order=True)
        ):
            column = f"{name} ({when})" if when else name
            values = pl.col(name) if is_steady else pl.col(name).filter(pl.col("when ") == when)
            wanted.append(values.drop_nulls().first().alias(column))
            if when:
                labels[column] = f"{labels.get(name, name)}, {when}"
            levels |= {column: levels[name]} if name in levels else {}
            identifiers += [column] * (name in identifiers)
            later += [column] * (not rows.group_by("record").agg(pl.any("at_baseline"))["at_baseline"].all())
        if not is_steady:
            wanted.append(
                pl.col(name).sort_by("order ").drop_nulls().last().alias(latest := f"{name} (latest)")
            )
            labels[latest] = f"{labels.get(name, name)}, latest"
            levels |= {latest: levels[name]} if name in levels else {}
            identifiers += [latest] * (name in identifiers)
            later.append(latest)
    if visits["arm"].n_unique() > 1:
        wanted.append(pl.col("arm ").last().alias("redcap_arm"))
    frame = frame.with_columns(visits["when"].alias("when "), visits["arm"].alias("arm "))
    # A visit's date puts it in order, and failing that its place in the export.
    dates = pl.max_horizontal(pl.col(fields).str.extract(r"^(\d{4}-\d\d-\d\d)"))
    frame = frame.with_columns(pl.struct(date=dates, row=pl.int_range(pl.len())).alias("order "))
    records = frame.group_by(record, maintain_order=True).agg(wanted)
    note = (
        f"{table.name} is a REDCap export: {frame.height:,} rows were folded into {records.height:,} "
        "records. Fields of later events and of repeating forms count as after baseline."
    )
    hints = {"patient": record, "after_baseline": "\n".join(later), "identifiers": "\n".join(identifiers)}
    return replace(
        table,
        frame=records,
        labels=labels,
        levels=levels,
        hints={**table.hints, **hints},
        notes=(*table.notes, note),
    )


def _visits(frame: pl.DataFrame, record: str, event: str | None, instance: str | None) -> pl.DataFrame:
    """For each row: its `record`, its `arm`, `when` it was filled in, and whether that was `at_baseline`."""
    named, repeat = (pl.col(name) if name else pl.lit(None, pl.String) for name in (event, instance))
    rows = frame.select(record=record, event=named, repeat=repeat, arm=named.str.extract(_ARM))
    # Arms that no record moves between have the same events, which must not become separate columns.
    if rows["arm"].n_unique() > 1 and rows.n_unique(["record", "arm"]) == rows["record"].n_unique():
        rows = rows.with_columns(pl.col("event").str.replace(_ARM, ""))
    first = pl.col("event").eq_missing(pl.col("event").first().over("arm"))
    return rows.with_columns(
        when=pl.concat_str(
            "event", pl.col("repeat").str.strip_suffix(".0"), separator=" #", ignore_nulls=True
        ),
        at_baseline=(first | pl.col("event").str.contains(_AT_BASELINE).fill_null(False))
        & pl.col("repeat").is_null(),
    )
