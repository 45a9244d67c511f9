"""REDCap exports: the data dictionary gives labels and choices, and events fold into one row a record."""

import re
from dataclasses import replace

import polars as pl

from cohortlens.data import cells, names
from cohortlens.data.table import Table

_FIXED_CHOICES = {"yesno": "0, No | 1, Yes", "truefalse": "0, False | 1, True"}


def reshape(tables: list[Table]) -> list[Table]:
    fields = [field for table in tables for field in _fields(table)]
    return [_one_row_per_record(_labelled(table, fields)) for table in tables if not _fields(table)]


def _fields(table: Table) -> list[dict[str, str]]:
    """The rows of a data dictionary, as the site or the API writes it. Other tables have none."""
    columns = table.frame.columns[:20]
    found = {
        "name": names.find(columns, "Variable / Field Name", "field_name"),
        "type": names.find(columns, "Field Type"),
        "label": names.find(columns, "Field Label"),
        "choices": names.find(
            columns, "Choices, Calculations, OR Slider Labels", "select_choices_or_calculations"
        ),
        "identifier": names.find(columns, "Identifier?"),
    }
    if not (found["name"] and found["type"] and found["label"]):
        return []
    chosen = {
        key: pl.col(column).cast(pl.String).fill_null("") if column else pl.lit("")
        for key, column in found.items()
    }
    return table.frame.select(**chosen).to_dicts()


def _labelled(table: Table, fields: list[dict[str, str]]) -> Table:
    if not fields or fields[0]["name"] not in table.frame.columns:
        return table
    columns, labels, levels = table.frame.to_dict(), dict(table.labels), dict(table.levels)
    for field in fields:
        name, label = field["name"], " ".join(re.sub(r"<[^>]*>", " ", field["label"]).split()).rstrip(":")
        written = _FIXED_CHOICES.get(field["type"], field["choices"])
        choices = {
            code.strip(): text.strip() for code, _, text in (c.partition(",") for c in written.split("|"))
        }
        labels[name] = label
        if field["type"] == "checkbox":
            for code, text in choices.items():
                if (box := f"{name}___{code.lower().replace('-', '_')}") in columns:
                    columns[box] = cells.text(columns[box]).replace({"0": "No", "1": "Yes"})
                    labels[box] = f"{label}: {text}"
        elif field["type"] in ("radio", "dropdown", *_FIXED_CHOICES) and name in columns:
            columns[name] = cells.text(columns[name]).replace(choices)
            levels[name] = tuple(choices.values())
    identifiers = "\n".join(field["name"] for field in fields if field["identifier"].lower() == "y")
    hints = {**table.hints, "patient": fields[0]["name"], "identifiers": identifiers}
    return replace(table, frame=pl.DataFrame(columns), labels=labels, levels=levels, hints=hints)


def _one_row_per_record(table: Table) -> Table:
    """A field with one value a record keeps its name. Others get a column for each event or instance."""
    frame = table.frame
    markers = [name for name in ("redcap_event_name", "redcap_repeat_instance") if name in frame.columns]
    if not markers:
        return table
    record = table.hints.get("patient", frame.columns[0])
    frame = pl.DataFrame([cells.text(column) for column in frame])
    occasion = frame.select(pl.concat_str(markers, separator=" #", ignore_nulls=True)).to_series()
    fields = [
        name
        for name in frame.columns
        if (name != record and not name.startswith("redcap_")) or name == "redcap_data_access_group"
    ]
    counts = frame.group_by(record).agg(pl.col(fields).drop_nulls().n_unique()).max()
    wanted, labels, levels, later = [], dict(table.labels), dict(table.levels), []
    for name in fields:
        if counts[name].item() <= 1:
            wanted.append(pl.col(name).drop_nulls().first())
            continue
        for when in occasion.filter(frame[name].is_not_null()).unique(maintain_order=True):
            column = f"{name} ({when})" if when else name
            wanted.append(
                pl.col(name).filter(pl.col("redcap_occasion") == when).drop_nulls().first().alias(column)
            )
            labels[column] = f"{labels.get(name, name)}, {when}"
            levels |= {column: levels[name]} if name in levels else {}
            later += [column] if when != occasion[0] else []
    records = frame.with_columns(redcap_occasion=occasion).group_by(record, maintain_order=True).agg(wanted)
    note = (
        f"{table.name} is a REDCap export: {frame.height:,} rows were folded into {records.height:,} records."
    )
    hints = {**table.hints, "patient": record, "after_baseline": "\n".join(later)}
    return replace(
        table, frame=records, labels=labels, levels=levels, hints=hints, notes=(*table.notes, note)
    )
