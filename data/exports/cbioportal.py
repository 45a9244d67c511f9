"""A cBioPortal study folder: clinical files, calls, matrices, case lists and gene panels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from cohortlens.data.errors import InputError
from cohortlens.data.meaning import names
from cohortlens.data.phrases import listing
from cohortlens.data.readers import archives, delimited
from cohortlens.data.table import Shape, Table

ReadFile = Callable[[Path], Table]
Settings = dict[str, str]


@dataclass(frozen=True)
class _Kind:
    """A kind of data file. Its meta file names it, and a study without those has the usual names."""

    shape: Shape
    alteration_types: tuple[str, ...]
    datatypes: tuple[str, ...]
    patterns: tuple[str, ...]
    # For an assay: the ending of its case list's stable_id, that list's category, and its usual profile IDs.
    case_list: tuple[str, str] = ("", "")
    profiles: tuple[str, ...] = ()


_CLINICAL = _Kind(
    "patients",
    ("CLINICAL",),
    ("PATIENT_ATTRIBUTES", "SAMPLE_ATTRIBUTES"),
    ("data_clinical_patient*", "data_clinical_sample*", "data_clinical.*", "data_bcr_clinical_data_*"),
)
_TIMELINE = _Kind("timeline", ("CLINICAL",), ("TIMELINE",), ("data_timeline*",))
_PANEL_MATRIX = _Kind("coverage", ("GENE_PANEL_MATRIX",), ("GENE_PANEL_MATRIX",), ("data_gene*matrix*",))
# Of each, the first file is read: studies hold several versions of one measurement.
_MOLECULAR = {
    "mutation": _Kind(
        "variants",
        ("MUTATION_EXTENDED",),
        ("MAF",),
        ("data_mutations.*", "data_mutations_extended.*"),
        ("sequenced", "all_cases_with_mutation_data"),
        ("mutations",),
    ),
    "fusion": _Kind(
        "fusions",
        ("STRUCTURAL_VARIANT", "FUSION"),
        ("SV", "FUSION"),
        ("data_sv.*", "data_structural_variants.*", "data_fusions.*"),
        ("sv", "all_cases_with_sv_data"),
        ("structural_variants",),
    ),
    "copy_number": _Kind(
        "matrix",
        ("COPY_NUMBER_ALTERATION",),
        ("DISCRETE", "DISCRETE_LONG"),
        ("data_cna.*", "data_CNA.*"),
        ("cna", "all_cases_with_cna_data"),
        ("cna", "gistic", "cna_rae", "cna_consensus"),
    ),
    "expression": _Kind(
        "matrix",
        ("MRNA_EXPRESSION",),
        ("CONTINUOUS", "Z-SCORE"),
        ("data_mrna*all_samples.*", "data_mrna*", "data_expression*", "data_RNA_Seq*"),
    ),
}
# In place of a panel's name: every gene.
_WHOLE = r"(?i)^(W[EX]S|WGS|whole[ _-]?(exome|genome)\w*)(/WGS)?$"
_LONG = ("Hugo_Symbol", "Sample_Id", "Value")


def is_study(folder: Path) -> bool:
    return bool(_files(folder, _CLINICAL, _described(folder)))


def read(folder: Path, read_file: ReadFile) -> list[Table]:
    described = _described(folder)
    study = _settings(folder / "meta_study.txt").get("cancer_study_identifier") or folder.name
    read = {
        path: replace(read_file(path), shape=kind.shape)
        for kind in (_CLINICAL, _TIMELINE)
        for path in _files(folder, kind, described)
    }
    assays = {}
    for assay, kind in _MOLECULAR.items():
        for path in _files(folder, kind, described)[:1]:
            block = assay if kind.shape == "matrix" else ""
            read[path] = replace(read_file(path), shape=kind.shape)
            read[path] = replace(read[path], hints={**read[path].hints, "block": block})
            assays[assay] = (described.get(path, {}), read[path])
    matrices = _files(folder, _PANEL_MATRIX, described)[:1]
    matrix = read_file(matrices[0]).frame if matrices else pl.DataFrame()
    tables = [*read.values(), *_coverage(folder, matrix, assays), *_panels(folder)]
    others = sorted({*folder.glob("data_*"), *filter(Path.is_file, described)} - {*read, *matrices})
    if unread := [path.name for path in others if "gene_panel" not in path.name]:
        note = f"These files of {study} were not read: {listing(unread)}. "
        note += "Add one as a further source to use it."
        tables[0] = replace(tables[0], notes=(*tables[0].notes, note))
    return [replace(table, hints={**table.hints, "study": study}) for table in tables]


def reshape(tables: list[Table]) -> list[Table]:
    listed = [
        (sample, "mutation", None)
        for table in tables
        if "study" not in table.hints
        for sample in table.hints.get("sequenced", "").split()
    ]
    reshaped = [_widened(table, tables) if _is_long(table) else table for table in tables]
    return reshaped + _listing("sequenced samples", listed)


def _is_long(table: Table) -> bool:
    columns = table.frame.columns[:20]
    is_ours = table.hints.get("block") == "copy_number" or "Entrez_Gene_Id" in columns
    return is_ours and all(names.find(columns, name) for name in _LONG)


def _widened(table: Table, tables: list[Table]) -> Table:
    """DISCRETE_LONG copy number may list only what is altered. The case list says who else was profiled."""
    rows = pl.DataFrame({name: names.column(table.frame, name) for name in _LONG}).drop_nulls(_LONG[:2])
    rows = rows.unique(maintain_order=True).with_columns(pl.col("Value").fill_null("NA"))
    if rows.select(_LONG[:2]).is_duplicated().any():
        raise InputError(f"{table.name} has more than one value for a sample and gene. Keep one of each.")
    wide = rows.pivot("Sample_Id", index="Hugo_Symbol")
    if not rows["Value"].is_in(["-2", "-1.5", "-1", "0", "1", "2", "NA"]).all():
        return replace(table, frame=wide, shape="matrix")
    lists = [
        t.frame for t in tables if t.shape == "coverage" and t.hints.get("study") == table.hints.get("study")
    ]
    listed = {s for frame in lists for s in frame.filter(assay="copy_number")["sample"]} - set(wide.columns)
    wide = wide.fill_null("0").with_columns(pl.lit("0").alias(sample) for sample in sorted(listed))
    return replace(table, frame=wide, shape="matrix", hints={**table.hints, "block": "copy_number"})


def _described(folder: Path) -> dict[Path, Settings]:
    """Each data file that a meta file names, with that file's settings."""
    metas = [
        _settings(path)
        for path in sorted(folder.glob("*meta*.txt"))
        if path.is_file() and path.stat().st_size < 2**16
    ]
    return {
        folder.joinpath(*archives.parts_inside(meta["data_filename"], folder.name)): meta
        for meta in metas
        if meta.get("data_filename")
    }


def _files(folder: Path, kind: _Kind, described: dict[Path, Settings]) -> list[Path]:
    named = [
        path
        for datatype in kind.datatypes
        for path, meta in described.items()
        if meta.get("datatype") == datatype
        and meta.get("genetic_alteration_type", kind.alteration_types[0]) in kind.alteration_types
        and "mirna" not in meta.get("stable_id", "")
    ]
    usual = [path for pattern in kind.patterns for path in sorted(folder.glob(pattern))]
    # The usual names come in the order of preference, and one that no meta file claims comes last.
    ranked = [path for path in usual if path in named or kind is _CLINICAL] + named + usual
    return [path for path in dict.fromkeys(ranked) if path.is_file()]


def _coverage(folder: Path, matrix: pl.DataFrame, assays: dict[str, tuple[Settings, Table]]) -> list[Table]:
    """Which samples each assay was run on, and with which panel."""
    lists = {path: _settings(path) for path in sorted(folder.glob("case_lists/[!.]*"))}
    sample = names.sample_column(matrix.columns)
    rows: list[tuple[str, str, str | None]] = []
    for assay in ("mutation", "copy_number", "fusion"):
        kind, (meta, table) = _MOLECULAR[assay], assays.get(assay, ({}, None))
        column = next(
            (name for name in (meta.get("stable_id"), *kind.profiles) if name in matrix.columns), None
        )
        panels = (
            dict(matrix.select(sample, column).filter(pl.col(column) != "NA").rows())
            if sample and column
            else {}
        )
        samples = (
            _case_list(lists, *kind.case_list) or (table.hints.get("sequenced", "") if table else "").split()
        )
        key = names.sample_column(table.frame.columns) if table else None
        seen = (
            [] if not table else table.frame[key].drop_nulls().unique().sort() if key else table.frame.columns
        )
        if assay == "fusion" and set(samples) <= set(seen):
            # Some studies list only the samples in which a structural variant was found.
            samples += list(panels) or [row[0] for row in rows if row[1] == "mutation"]
        if meta.get("gene_panel") and not (samples or panels):
            samples = list(seen)
        rows += [
            (name, assay, panels.get(name, meta.get("gene_panel")))
            for name in dict.fromkeys(samples or panels)
        ]
    return _listing("case lists", rows)


def _listing(name: str, rows: Sequence[tuple[str, str, str | None]]) -> list[Table]:
    if not rows:
        return []
    frame = pl.DataFrame(rows, schema=dict.fromkeys(("sample", "assay", "panel"), pl.String), orient="row")
    panel = pl.when(~pl.col("panel").str.contains(_WHOLE)).then("panel")
    return [Table(name, frame.with_columns(panel), "coverage")]


def _case_list(lists: dict[Path, Settings], ending: str, category: str) -> list[str]:
    def rank(path: Path) -> tuple[bool, ...]:
        stable_id = lists[path].get("stable_id", "")
        study = lists[path].get("cancer_study_identifier") or stable_id.removesuffix(f"_{ending}")
        is_named = not stable_id and path.name == f"cases_{ending}.txt"
        return stable_id == f"{study}_{ending}", lists[path].get("case_list_category") == category, is_named

    best = max(lists, key=rank, default=None)
    return lists[best].get("case_list_ids", "").split() if best and any(rank(best)) else []


def _panels(folder: Path) -> list[Table]:
    paths = {*folder.rglob("*panel*.txt"), *folder.glob("*panel*/*.txt")}
    described = [
        _settings(path) for path in sorted(paths) if "matrix" not in path.name and path.name[0] != "."
    ]
    rows = [
        (panel.get("stable_id"), gene) for panel in described for gene in panel.get("gene_list", "").split()
    ]
    return (
        [Table("gene panels", pl.DataFrame(rows, schema=["panel", "gene"], orient="row"), "panel")]
        if rows
        else []
    )


def _settings(path: Path) -> Settings:
    is_text = path.is_file() and path.stat().st_size and not path.name.startswith(".")
    lines = delimited.utf8(path.read_bytes(), path.name).decode().splitlines() if is_text else []
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
