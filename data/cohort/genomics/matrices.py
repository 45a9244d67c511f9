"""Blocks of measurements, either way round: expression, copy number, 0/1 mutations or other features."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortlens.data import limits
from cohortlens.data.cohort.genomics import genes, variants
from cohortlens.data.cohort.samples import Samples
from cohortlens.data.draft import Draft
from cohortlens.data.errors import InputError
from cohortlens.data.meaning import identifiers, names
from cohortlens.data.meaning.vocabulary import CONCEPTS
from cohortlens.data.phrases import listing
from cohortlens.data.readers import grid
from cohortlens.data.recipe import Correction, Recipe
from cohortlens.data.table import WIDE, Table
from cohortlens.data.values import cells
from cohortlens.data.values.missing import NEVER_A_NUMBER
from cohortlens.data.variables import Block, Variable

_FEATURE_NAMES = "Hugo_Symbol gene gene_symbol gene_name symbol gene_id feature probe ID_REF".split()  # noqa: SIM905
_ANNOTATIONS = ("entrez gene id", "cytoband", "locus id", "gene id", "description", "length")
_FEATURES_AT_ONCE = 256
_COPY_NUMBERS = (-2, -1.5, -1, 0, 1, 2)
_CLINICAL = (
    r"(?i)(^|[^a-z0-9])(b?age|sex|gender|race|time|event|status|cnsr|cens\w*|os|pfs|dfs|rfs|dss|efs|"
    r"pfi|dfi|ttp|dmfs|pcr|bor|orr|dcb|surv|survival|fu|lenfol|mrn|dob|stage|grade|arm|"
    r"group|batch|study|ecog|bmi|tmb|id|months|days|years|dead|death|died|response|treatment|trt|futime|fustat)($|[^a-z0-9])"
)


@dataclass(frozen=True)
class Matrix:
    name: str
    measure: str
    samples: pl.Series
    features: list[str]
    # Features by samples, NaN where missing.
    values: NDArray[np.float64]
    notes: tuple[str, ...] = ()
    # False where it came in one table with the clinical columns, and needs no matching.
    is_separate: bool = True


def has_a_column_per_sample(table: Table, known_ids: Collection[str]) -> bool:
    columns = table.frame.columns
    if len(columns) < 3 or table.frame[_label_column(table.frame)].dtype != pl.String:
        return False
    named = sum(
        column in known_ids or column.upper().startswith(("TCGA-", "TCGA.")) for column in columns[1:]
    )
    if named >= max(2, len(columns) / 2):
        return True
    label = _label_column(table.frame)
    if variants.key_column([name for name in columns if name != label]):
        return False
    if not names.find([label], *_FEATURE_NAMES) and table.frame[label].is_in(genes.FAMILIAR).sum() < 3:
        return False
    return sum(map(_is_annotation, table.frame[:50, :10])) <= min(len(columns), 10) / 2


def _label_column(frame: pl.DataFrame) -> str:
    return names.find([*frame.columns[:3], frame.columns[-1]], *_FEATURE_NAMES) or frame.columns[0]


def _is_annotation(column: pl.Series) -> bool:
    """Words about each gene. A sample's column with a stray word in it is none."""
    if names.words(column.name) in _ANNOTATIONS:
        return True
    if column.dtype.is_numeric() or not (written := cells.text(column[:50]).drop_nulls()).len():
        return False
    return 2 * written.str.contains(r"^\W*\d[\d.,eE+)-]*$").sum() < len(written)


def from_sample_columns(table: Table, recipe: Recipe) -> Matrix:
    frame = table.frame
    label = _label_column(frame)
    notes = [column.name for column in (*frame[:50, :8], *frame[:50, -8:]) if _is_annotation(column)]
    features = cells.text(frame[label])
    if entrez := names.find(frame.columns[:3], "Entrez_Gene_Id"):
        features = features.fill_null(cells.text(frame[entrez]))
    body = pl.DataFrame([column for column in frame if column.name not in (label, *notes)])
    repeated = [name for name in body.columns if name.endswith(" (2)") and name[:-4] in body.schema]
    if repeated:
        raise InputError(f"{table.name} has two columns for {repeated[0][:-4]}. Keep one of them.")
    values = _values(body, table, "c")
    samples = pl.Series(body.columns, dtype=pl.String)
    return _matrix(table, recipe, samples, features.fill_null("unnamed").to_list(), values)


def from_long(table: Table) -> Table | None:
    """A table of sample, gene and value, as a table with a column for each gene."""
    columns = table.frame.columns
    key, gene = (
        (variants.key_column(columns), variants.gene_column(columns)) if len(columns) == 3 else (None, None)
    )
    if not (key and gene) or not _numeric(table.frame.drop(key, gene)):
        return None
    if table.frame.select(key, gene).is_duplicated().any():
        raise InputError(f"{table.name} has more than one value for a sample and gene. Keep one of each.")
    wide = table.frame.drop_nulls([key, gene]).pivot(key, index=gene)
    return replace(table, frame=wide, shape="matrix")


def split_off(table: Table, samples: Samples, recipe: Recipe) -> tuple[Table, Matrix | None]:
    """Separate a block of genes or features from the clinical columns beside it."""
    if table.frame.width < 4 or table.labels:
        return table, None
    columns = pl.Series(table.frame.columns)
    reserved = [table.hints["patient"], table.hints["sample"]]
    reserved += [name for name, fix in recipe.columns.items() if fix.kind or fix.missing or fix.decimal]
    reserved += [name for choice in recipe.endpoints.values() for name in (choice.time, choice.event) if name]
    columns = columns.filter(~columns.str.contains(_CLINICAL) & ~columns.is_in(reserved))
    symbols = columns.filter(columns.str.contains(genes.SYMBOL)).to_list() + genes.turned_into_dates(columns)
    # An outcome among the features would be taken for something known at baseline.
    worded = columns.filter(~columns.str.contains(genes.SYMBOL))
    columns = columns.filter(~columns.is_in([*filter(_has_a_meaning, names.at_the_ends(worded))]))
    is_named = table.name in recipe.matrices
    are_genes = len(symbols) >= 0.7 * len(columns) and len(symbols) >= 20
    are_genes &= len(symbols) >= WIDE or len(genes.FAMILIAR.intersection(symbols)) >= 2
    if not (are_genes or is_named or len(columns) >= WIDE):
        return table, None
    wanted = set(symbols if are_genes and len(columns) - len(symbols) < WIDE else columns)
    by_name = table.frame.to_dict()
    outer = (*table.frame.columns[:10], *table.frame.columns[-10:])
    wanted -= {name for name in outer if not are_genes and _holds_record_numbers(by_name[name])}
    features = _numeric(column for name, column in by_name.items() if name in wanted)
    if len(features) < (1 if is_named else 20 if are_genes else WIDE):
        return table, None
    measured = set(features)
    values = _values(pl.DataFrame([by_name[name] for name in features]), table, "fortran").T
    rest = pl.DataFrame([column for name, column in by_name.items() if name not in measured])
    keys = samples.keys_of(table.frame, table.hints["patient"])
    return replace(table, frame=rest), _matrix(table, recipe, keys, features, values)


def _has_a_meaning(name: str) -> bool:
    return names.role(name, name) != "baseline" or any(
        term.rank(name) is not None for term in CONCEPTS.values()
    )


def _holds_record_numbers(column: pl.Series) -> bool:
    return column.dtype != pl.Enum and identifiers.are_record_numbers(column.cast(pl.Float64, strict=False))


def add_measurements(draft: Draft, placed: list[tuple[Matrix, pl.DataFrame]]) -> None:
    """Add numeric matrices, each with the `column` to take for each patient's `row`.

    Matrices of different patients share their variables. Those of the same patients stay apart.
    """
    groups: list[list[tuple[Matrix, pl.DataFrame]]] = []
    for matrix, places in placed:
        fitting = (
            group
            for group in groups
            if all(
                other.measure == matrix.measure and not set(taken["row"]) & set(places["row"])
                for other, taken in group
            )
        )
        group = next(fitting, None)
        group.append((matrix, places)) if group else groups.append([(matrix, places)])
    for group in groups:
        features, values = _by_patient(group, len(draft.ids))
        block: Block = "expression" if group[0][0].measure == "expression" else "feature"
        free = [draft.free_name(name, block) for name in features]
        variables = [Variable(name, name, "number", block=block) for name in free]
        draft.add_stacked(variables, pl.Series(values.ravel(), nan_to_null=True))


def _by_patient(
    group: list[tuple[Matrix, pl.DataFrame]], patients: int
) -> tuple[list[str], NDArray[np.float64]]:
    """The features of all these matrices, and their values with a column for each patient."""
    matrix, places = group[0]
    if (
        len(group) == 1
        and matrix.values.shape[1] == places.height == patients
        and (places["column"] == places["row"]).all()
    ):
        return matrix.features, matrix.values
    features = {
        name: index for index, name in enumerate(dict.fromkeys(f for m, _ in group for f in m.features))
    }
    values = np.full((len(features), patients), np.nan)
    for matrix, places in group:
        columns, rows = places["column"].to_numpy(), places["row"].to_numpy()
        targets = np.array([features[name] for name in matrix.features])
        for start in range(0, len(targets), _FEATURES_AT_ONCE):
            part = slice(start, start + _FEATURES_AT_ONCE)
            values[np.ix_(targets[part], rows)] = matrix.values[part, columns]
    return list(features), values


def _matrix(
    table: Table, recipe: Recipe, samples: pl.Series, features: list[str], values: NDArray[np.float64]
) -> Matrix:
    symbols = pl.Series(features, dtype=pl.String)
    measure = recipe.matrices.get(table.name) or table.hints.get("block") or _measure(symbols, values)
    notes = []
    if damaged := genes.turned_into_dates(symbols):
        notes.append(genes.damage_note(table.name, damaged, "each stays apart under its damaged name"))
    if repeated := symbols.filter(symbols.is_duplicated()).unique(maintain_order=True).to_list():
        notes.append(f"{table.name} repeats {listing(repeated)}. Each is kept, with a number after its name.")
    if measure == "copy_number" and not _holds_only(values, _COPY_NUMBERS):
        measure = "feature"
        notes.append(f"{table.name} holds copy-number values other than −2 to 2, so they stay numbers.")
    return Matrix(table.name, measure, samples, grid.column_names(features), values, tuple(notes))


def _measure(symbols: pl.Series, values: NDArray[np.float64]) -> str:
    # X1, X2, X3 have the shape of symbols, but one stem.
    stems = symbols.str.extract(r"^(\D+)").n_unique()
    are_genes = symbols.str.contains(genes.SYMBOL).sum() >= 0.6 * len(symbols) and (
        stems > 2 or len(symbols) < 5
    )
    if not are_genes and not symbols.str.starts_with("ENSG").any():
        return "feature"
    if _holds_only(values, (0, 1)):
        return "mutation"
    return "copy_number" if _holds_only(values, _COPY_NUMBERS) and (values < 0).any() else "expression"


def _holds_only(values: NDArray[np.float64], allowed: tuple[float, ...]) -> bool:
    return all((np.isin(part, allowed) | np.isnan(part)).all() for part in (values[:5], values))


def _numeric(columns: Iterable[pl.Series]) -> list[str]:
    return [c.name for c in columns if c.dtype.is_numeric() or _as_numbers(c, ",") is not None]


def _as_numbers(column: pl.Series, marks: str) -> pl.Series | None:
    numbers = column.cast(pl.Float64, strict=False) if column.dtype == pl.String else None
    if numbers is None or numbers.null_count() == column.null_count():
        return numbers
    typed = cells.read_column(column, Correction(), marks)
    if typed.kind == "number" or not typed.values.count():
        return typed.values.cast(pl.String).cast(pl.Float64)
    numbers = typed.values.cast(pl.String).cast(pl.Float64, strict=False)
    return numbers if numbers.count() == typed.values.count() else None


def _values(frame: pl.DataFrame, table: Table, order: Literal["c", "fortran"]) -> NDArray[np.float64]:
    limits.check_count(table.name, frame.height * frame.width, limits.MATRIX_CELLS, "cells")
    columns, marks = frame.get_columns(), "," if table.hints.get("separator") != "," else ""
    for position, column in enumerate(columns):
        if column.dtype == pl.Float64:
            continue
        numbers = column.cast(pl.Float64) if column.dtype.is_numeric() else _as_numbers(column, marks)
        if numbers is None or (numbers.null_count() > column.null_count() and _strays(column, numbers).len()):
            word = _strays(
                column, column.cast(pl.Float64, strict=False) if numbers is None else numbers
            ).first()
            raise InputError(
                f"{table.name}, column {column.name}: “{word!s}” is not a number. "
                "Correct it or leave the cell empty."
            )
        columns[position] = numbers
    values = pl.DataFrame(columns).to_numpy(order=order, writable=True)
    values[np.isinf(values)] = np.nan
    return values


def _strays(column: pl.Series, numbers: pl.Series) -> pl.Series:
    """Cells that gave no number, and do not mean missing either."""
    unread = cells.text(column.filter(numbers.is_null())).drop_nulls()
    return unread.filter(~unread.str.to_lowercase().is_in(NEVER_A_NUMBER))
