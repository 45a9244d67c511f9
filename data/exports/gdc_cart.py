"""A GDC cart: a MAF or a file of STAR counts for each sample, and a sample sheet that says whose each is."""

import re
from dataclasses import replace
from pathlib import Path

import polars as pl

from cohortlens.data.errors import InputError
from cohortlens.data.exports.gdc import CASE
from cohortlens.data.findings import Finding
from cohortlens.data.phrases import listing
from cohortlens.data.table import Table

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_BARCODE, _FILE, _GENES = "Tumor_Sample_Barcode", "GDC file", ("gene_name", "gene_id")
_CLINICAL = re.compile(r"clinical\.(cart|project|cohort|cases_selection)")
_SHEET = {"File Name", "Case ID", "Sample ID"}
_TYPES = ("Sample Type", "Tissue Type", "Tumor Descriptor")


def files_in(folder: Path) -> list[Path]:
    """The files that a cart and its clinical archive unpack into folders. Nothing for any other folder."""
    inner = [path for path in sorted(folder.iterdir()) if path.is_dir() and not path.is_symlink()]
    has_manifest = (folder / "MANIFEST.txt").is_file()
    found = [
        path
        for each in inner
        if has_manifest or _UUID.fullmatch(each.name) or _CLINICAL.match(each.name)
        for path in sorted(each.iterdir())
        if path.is_file() and path.name != "annotations.txt"
    ]
    return found + [path for each in inner if each.name.startswith("gdc_download") for path in files_in(each)]


def of_one_sample(table: Table) -> Table:
    """STAR counts as one column of TPM, and a sample's MAF with the name of its file."""
    frame, file = table.frame, _stem(table.name)
    if {*_GENES, "tpm_unstranded"} <= set(frame.columns[:20]):
        # The first rows count reads that fell on no gene, and the Y chromosome's copies of X genes have none.
        genes = frame.filter(~pl.col("gene_id").str.contains("^N_|_PAR_Y$"))
        written = genes["tpm_unstranded"].alias(file)
        numbers = written.cast(pl.Float64, strict=False)
        values = genes.select(*_GENES, numbers if numbers.count() == written.count() else written)
        return replace(table, frame=values, shape="matrix", hints={"block": "expression", "cart": "counts"})
    if table.name.endswith("aliquot_ensemble_masked") and _BARCODE in frame.columns:
        # A row without a gene stands for a sample in which nothing was found.
        calls = (frame if frame.height else frame.clear(1)).with_columns(pl.lit(file).alias(_FILE))
        return replace(table, frame=calls, shape="variants", hints={"cart": "calls"})
    return table


def gathered(tables: list[Table]) -> list[Table]:
    """One table for all samples' counts, and one for their calls."""
    kept = [table for table in tables if "cart" not in table.hints]
    if calls := [table for table in tables if table.hints.get("cart") == "calls"]:
        frame = pl.concat((table.frame for table in calls), how="diagonal")
        kept.append(replace(calls[0], name="GDC mutations", frame=frame))
    if counts := [table for table in tables if table.hints.get("cart") == "counts"]:
        genes = counts[0].frame.select(_GENES)
        columns = {column.name: column for column in genes}
        for table in counts:
            aligned = table.frame
            if not aligned["gene_id"].equals(genes["gene_id"]):
                aligned = genes.join(aligned, on=_GENES, how="left", maintain_order="left")
            columns |= aligned.drop(_GENES).to_dict()
        kept.append(replace(counts[0], name="STAR counts", frame=pl.DataFrame(columns)))
    return kept


def reshape(tables: list[Table]) -> list[Table]:
    sheets = [table for table in tables if set(table.frame.columns[:20]) >= _SHEET]
    tables = gathered([table for table in tables if table not in sheets])
    samples = [sample for sheet in sheets for sample in map(_sample, sheet.frame.to_dicts())]
    by_file = {file: sample for file, sample, _, _ in samples}
    reshaped = []
    for table in tables:
        if table.hints.get("cart") == "counts":
            reshaped.append(_counts(table, by_file, is_alone=all("cart" in other.hints for other in tables)))
        elif table.hints.get("cart") == "calls":
            reshaped += _calls(table, by_file)
        else:
            reshaped.append(table)
    if samples:
        schema = dict.fromkeys(("sample_id", CASE, "sample_type"), pl.String)
        frame = pl.DataFrame([sample[1:] for sample in samples], schema, orient="row")
        frame = frame.unique("sample_id", keep="first", maintain_order=True)
        reshaped.append(
            Table(sheets[0].name, frame, "patients", hints={"patient": CASE, "supplement": "yes"})
        )
    return reshaped


def _stem(file_name: str) -> str:
    return re.sub(r"\.(rna_seq|wxs|targeted_sequencing)\..*|\.(tsv|maf)(\.gz)?$", "", file_name)


def _sample(row: dict[str, str | None]) -> tuple[str, str, str, str]:
    """The file, sample, case and type. A MAF's row lists the tumor and its normal, in either order."""
    ids, cases, *kinds = ((row.get(name) or "").split(", ") for name in ("Sample ID", "Case ID", *_TYPES))
    types = [" ".join(kind[at] for kind in kinds if at < len(kind)).strip() for at in range(len(ids))]
    at = min(range(len(ids)), key=lambda at: "Normal" in types[at])
    return _stem(row["File Name"] or ""), ids[at], cases[0], types[at].replace(" Not Applicable", "")


def _counts(table: Table, by_file: dict[str, str], is_alone: bool) -> Table:
    files = sorted(table.frame.columns[len(_GENES) :])
    unnamed = [file for file in files if file not in by_file and _UUID.fullmatch(file)]
    if unnamed and (by_file or not is_alone):
        raise InputError(
            f"Nothing says whose STAR counts are in {listing(unnamed, 2)}. "
            "Add the cart's sample sheet, which the GDC offers beside the download."
        )
    chosen = {by_file.get(file, file): table.frame[file] for file in reversed(files)}
    text = "Expression is the GDC's TPM (tpm_unstranded), without a logarithm."
    if len(chosen) < len(files):
        text += (
            f" Of a sample's several files, the first by name counts ({len(files) - len(chosen):,} left out)."
        )
    frame = pl.DataFrame({"gene_name": table.frame["gene_name"], **dict(sorted(chosen.items()))})
    return replace(table, frame=frame, findings=(*table.findings, Finding("samples", text)))


def _calls(table: Table, by_file: dict[str, str]) -> list[Table]:
    """Each file is a sample that was sequenced."""
    listed = pl.col(_FILE).replace_strict(by_file, default=None, return_dtype=pl.String)
    frame = table.frame.with_columns(pl.coalesce(listed, _BARCODE).alias(_BARCODE)).drop_nulls(_BARCODE)
    frame = frame.drop(_FILE, *["case_id"] * bool(by_file), strict=False)
    sequenced = frame.select(sample=_BARCODE).unique(maintain_order=True)
    coverage = sequenced.with_columns(assay=pl.lit("mutation"), panel=pl.lit(None, pl.String))
    return [replace(table, frame=frame), Table("sequenced samples", coverage, "coverage")]
