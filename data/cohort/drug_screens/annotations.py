"""Tables that describe a screen's lines or drugs, joined to its pairs."""

import re
from dataclasses import replace
from itertools import compress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortlens.data.cohort.drug_screens import columns
from cohortlens.data.cohort.genomics import matrices, variants
from cohortlens.data.draft import Draft
from cohortlens.data.errors import InputError
from cohortlens.data.meaning import clinical, names
from cohortlens.data.recipe import Recipe
from cohortlens.data.table import Table
from cohortlens.data.values import cells
from cohortlens.data.values.numbers import decimal_marks
from cohortlens.data.variables import MUTATED, NO_VARIANT, Variable

# Each feature is repeated for every pair of its line. Past this, the features that vary most are kept.
FEATURE_BYTES = 500_000_000
_COPY_NUMBER = re.compile(r"(?i)(^|[^a-z])(gain|loss|amp|del|cna|cnv)([^a-z]|pancan|$)")
_MANY = 20
# Y and N are not among them: in GDSC's details of lines, those say which data exist.
FLAG_WORDS = dict.fromkeys(("false", "wt", "wild type", "wild-type", "wildtype"), "0") | dict.fromkeys(
    ("true", "mut", "mutant", "mutated"), "1"
)


def join(draft: Draft, table: Table, recipe: Recipe) -> None:
    ours, theirs = columns.find(draft.variables), columns.find(table.frame.columns)
    if not theirs.get("drug") and (turned := _with_a_row_per_line(draft, table, recipe)):
        table, theirs = turned, columns.find(turned.frame.columns)
    unit = "drug" if "drug" in theirs else "line"
    if unit not in theirs:
        draft.notes.append(f"{table.name} has no column of this screen's lines or drugs, and was left out.")
        return
    tries = [_rows(draft.columns[ours[a]], table.frame[theirs[b]]) for a, b in _key_choices(unit)]
    rows = max(tries, key=pl.Series.count)
    if not rows.count():
        raise InputError(
            f"None of the {unit}s in {table.name} is in the screen. Check its {theirs[unit + '_id']} column."
        )
    keys = draft.columns[ours[f"{unit}_id"]]
    described = table.frame.drop({theirs[unit], theirs[f"{unit}_id"]})
    used = rows.drop_nulls().unique().sort()
    own = _without_repeats(table, theirs[f"{unit}_id"], described, used)
    part = Draft(used)
    rest = _add_features(part, own, table, len(draft.ids)) if unit == "line" else own
    clinical.add_columns(part, replace(table, frame=rest), recipe)
    places = rows.replace_strict(used, range(len(used)), default=None, return_dtype=pl.UInt32)
    new = [variable for variable in part.variables.values() if variable.name not in draft.variables]
    spread = (
        pl.DataFrame([part.columns[variable.name] for variable in new])[places] if new else pl.DataFrame()
    )
    for variable, values in zip(new, spread, strict=True):
        draft.add(variable, values)
    matched = keys.filter(rows.is_not_null()).n_unique()
    draft.notes += [*table.notes, *part.notes]
    draft.notes.append(
        f"The table {table.name} covers {matched:,} of {keys.n_unique():,} {unit}s, and adds {len(new):,} "
        "variables."
    )


def _key_choices(unit: str) -> list[tuple[str, str]]:
    roles = (f"{unit}_id", unit)
    return [(ours, theirs) for ours in roles for theirs in roles if ours == theirs or unit == "line"]


def _rows(wanted: pl.Series, offered: pl.Series) -> pl.Series:
    """Each pair's row among `offered`. NCI-H1975 matches NCIH1975 only where nothing else is spelled so."""
    wanted = wanted.cast(pl.String)
    listed = cells.text(offered).to_list()
    exact = {name: row for row, name in reversed(list(enumerate(listed))) if name}
    ours = wanted.unique().drop_nulls().to_list()
    loose, own = _unambiguous(list(exact)), _unambiguous(ours)
    found = {name: exact[loose[plain]] for plain, name in own.items() if plain in loose}
    found |= {name: exact[name] for name in ours if name in exact}
    return wanted.replace_strict(found, default=None, return_dtype=pl.UInt32)


def _unambiguous(spellings: list[str]) -> dict[str, str]:
    groups: dict[str, list[str]] = {}
    for name in spellings:
        groups.setdefault(_plain(name), []).append(name)
    return {plain: group[0] for plain, group in groups.items() if len(group) == 1}


def _plain(name: str) -> str:
    # GDSC's expression matrix heads its columns DATA.906826.
    return re.sub(r"[\W_]", "", name.removeprefix("DATA.").casefold())


def _without_repeats(table: Table, key: str, described: pl.DataFrame, used: pl.Series) -> pl.DataFrame:
    keys = cells.text(table.frame[key])
    repeated = keys.is_duplicated() & keys.is_in(keys.gather(used).implode()).fill_null(False)
    if repeated.any() and table.frame.filter(repeated).n_unique() > keys.filter(repeated).n_unique():
        raise InputError(
            f"{table.name} has rows that differ for {key} {keys.filter(repeated)[0]}. Keep one of them."
        )
    return described[used]


def _with_a_row_per_line(draft: Draft, table: Table, recipe: Recipe) -> Table | None:
    """Reshape a matrix with a column for each line, a list of variants, or a long table of values."""
    ours, frame = columns.find(draft.variables), table.frame
    known = {
        _plain(level)
        for role in ("line", "line_id")
        for level in draft.columns[ours[role]].cast(pl.String).unique()
    }
    found = columns.find(frame.columns)
    if "line" not in found:
        if sum(_plain(name) in known for name in frame.columns) >= 2:
            matrix = matrices.from_sample_columns(table, recipe)
            wide = pl.DataFrame(matrix.values.T, schema=matrix.features, nan_to_null=True)
            return replace(
                table, frame=wide.insert_column(0, matrix.samples.alias("line")), notes=matrix.notes
            )
        matches = {
            column.name: len(known & set(map(_plain, cells.text(column.unique()).drop_nulls())))
            for column in frame[:, :_MANY]
        }
        # Numbers in a later column can equal a line's ID by chance.
        key = max(matches, key=matches.__getitem__)
        if matches[key] < (1 if key == frame.columns[0] else max(2, frame[key].n_unique() / 50)):
            return None
        table = replace(table, frame=(frame := frame.rename({key: "line"})))
        found = columns.find(frame.columns)
    gene = names.find(frame.columns, "genetic feature") or variants.gene_column(frame.columns)
    return _from_long(table, found, gene, known) if gene else table


def _from_long(table: Table, found: columns.Columns, gene: str, known: set[str]) -> Table:
    frame = table.frame
    line = max(
        (found["line_id"], found["line"]),
        key=lambda c: len(known & set(map(_plain, cells.text(frame[c]).drop_nulls()))),
    )
    rows = pl.DataFrame({"line": cells.text(frame[line]), "gene": cells.text(frame[gene])})
    if value := names.find(frame.columns, "is mutated", "expression", "value", "tpm", "fpkm"):
        rows = rows.with_columns(value=cells.text(frame[value]).cast(pl.Float64, strict=False)).drop_nulls()
        return replace(
            table, frame=rows.pivot("gene", index="line", values="value", aggregate_function="max")
        )
    listed = frame.drop({found["line"], found["line_id"], gene}).with_columns(Hugo_Symbol=rows["gene"])
    calls = variants.mutation_calls(replace(table, frame=listed), rows["line"]).drop_nulls("sample")
    counted = calls.filter(
        pl.col("gene").is_not_null(), pl.col("kind") == "mutation", pl.col("effect").ne_missing("silent")
    )
    wide = counted.select("sample", "gene", value=1.0).pivot(
        "gene", index="sample", values="value", aggregate_function="max"
    )
    sequenced = calls.select("sample").unique(maintain_order=True)
    return replace(
        table, frame=sequenced.join(wide, on="sample", how="left").fill_null(0.0).rename({"sample": "line"})
    )


def _add_features(part: Draft, own: pl.DataFrame, table: Table, pairs: int) -> pl.DataFrame:
    """Add the columns of 0 and 1 as alterations, and a block of numbers as expression. Returns the rest."""
    described = set(columns.find(own.columns).values())
    candidates = [
        name for name in own.columns if name not in described and "id" not in names.words(name).split()
    ]
    numbers, matrix = _numbers(own[candidates], decimal_marks(table)) if candidates else ([], np.empty(0))
    if not numbers:
        return own
    is_flag = np.count_nonzero(~np.isin(matrix, (0, 1)) & ~np.isnan(matrix), axis=0) == 0
    taken = is_flag | ((~is_flag).sum() >= _MANY)
    spread = np.ma.masked_invalid(matrix).std(axis=0).filled(0)
    varying = np.flatnonzero(taken & (spread > 0))
    ranked = varying[np.lexsort((-spread[varying], ~is_flag[varying]))]
    kept = np.sort(ranked[np.cumsum(np.where(is_flag[ranked], 1, 8)) * pairs <= FEATURE_BYTES])
    if len(kept) < len(varying):
        part.notes.append(
            f"Of the {len(varying):,} features in {table.name}, the {len(kept):,} that vary most were kept."
        )
    if constant := int(taken.sum()) - len(varying):
        part.notes.append(
            f"Features of {table.name} that are the same in every screened line were left out: {constant:,}."
        )
    for position in kept:
        values = pl.Series(numbers[position], matrix[:, position], nan_to_null=True)
        if is_flag[position]:
            variable = _alteration(values.name)
            part.add(
                variable,
                pl.Series(variable.levels, dtype=pl.Enum(variable.levels)).gather(values.cast(pl.UInt8)),
            )
        else:
            part.add(Variable(values.name, values.name, "number", block="expression"), values)
    return own.drop(numbers[position] for position in np.flatnonzero(taken))


def _numbers(frame: pl.DataFrame, marks: str) -> tuple[list[str], NDArray[np.float64]]:
    """The columns that hold only numbers. All cells are read at once, as there can be 20,000 columns."""
    series = frame.get_columns()
    if all(column.dtype.is_float() for column in series):
        return frame.columns, frame.to_numpy().astype(float)
    stacked = (column.cast(pl.UInt8) if column.dtype == pl.Boolean else column for column in series)
    written = cells.text(pl.concat([c if c.dtype == pl.String else c.cast(pl.String) for c in stacked]))
    values, shape = written.cast(pl.Float64, strict=False), (frame.width, frame.height)
    if values.null_count() > written.null_count():
        plain = written.str.to_lowercase().replace(FLAG_WORDS).str.replace("−", "-")
        values = (plain.str.replace(",", ".") if marks == "," else plain).cast(pl.Float64, strict=False)
    is_number = (
        np.count_nonzero((values.is_null() != written.is_null()).to_numpy().reshape(shape), axis=1) == 0
    )
    return list(compress(frame.columns, is_number)), values.to_numpy().reshape(shape)[is_number].T


def _alteration(name: str) -> Variable:
    if _COPY_NUMBER.search(name):
        label = name.replace("cnaPANCAN", "segment ").replace("_", " ")
        return Variable(
            name,
            label[0].upper() + label[1:],
            "category",
            block="copy_number",
            levels=("not altered", "altered"),
        )
    gene = re.sub(r"(?i)[_ .]mut(ation|ated)?$", "", name)
    return Variable(name, gene, "category", block="mutation", levels=(NO_VARIANT, MUTATED))
