"""ANNOVAR's multianno tables, as a MAF."""

import re
from dataclasses import replace

import polars as pl

from cohortlens.data.errors import InputError
from cohortlens.data.meaning import names
from cohortlens.data.readers import maf
from cohortlens.data.table import Table

_BARCODE = "Tumor_Sample_Barcode"
# With -vcfinput, the VCF's own columns follow three of ANNOVAR's.
_VCF_FILTER = "Otherinfo10"


def reshape(tables: list[Table]) -> list[Table]:
    """Files of one sample each, which are named after it, become one table."""
    calls = {
        table: _calls(table, model) for table in tables if (model := maf.annovar_model(table.frame.columns))
    }
    single = [table for table in calls if not maf.key_column(table.frame.columns)]
    kept = [calls.get(table, table) for table in tables if table not in single]
    if not single:
        return kept
    frame = pl.concat((calls[table].frame for table in single), how="diagonal")
    return [*kept, replace(calls[single[0]], name="ANNOVAR calls", frame=frame)]


def _calls(table: Table, model: str) -> Table:
    frame = table.frame
    gene, region, exonic, changes = (
        names.column(frame, f"{field}.{model}") for field in ("Gene", "Func", "ExonicFunc", "AAChange")
    )
    keys = [key for key in (names.sample_column(frame.columns), names.patient_column(frame.columns)) if key]
    if not keys and not (named := re.fullmatch(r"(.+?)(\.avinput|\.vcf)?\.\w+_multianno", table.name)):
        raise InputError(f"{table.name} does not say whose variants it holds. Add a column {_BARCODE}.")
    filters = names.column(frame, "FILTER", _VCF_FILTER)
    is_exonic = ~exonic.is_in([".", "", "NA", "unknown"])
    rows = frame.select(
        pl.col(keys) if keys else pl.lit(named[1] if named else "").alias(_BARCODE),
        Hugo_Symbol=gene.str.replace_all(r"\\x3b|,", ";").str.split(";").list.unique(maintain_order=True),
        Variant_Classification=pl.when(is_exonic).then(exonic).otherwise(region),
        HGVSp_Short=changes.replace_strict(
            {text: _change(text) for text in changes.drop_nulls().unique()},
            default=None,
            return_dtype=pl.String,
        ),
        Reference_Allele=names.column(frame, "Ref"),
        Tumor_Seq_Allele2=names.column(frame, "Alt"),
        FILTER=pl.when((filters == "PASS").any()).then(filters),
    )
    return replace(table, frame=rows.explode("Hugo_Symbol"), shape="variants")


def _change(transcripts: str) -> str | None:
    """The change in the oldest transcript, whose numbering is the one in common use."""
    found = re.findall(r":[A-Z_]+(\d+)[^,]*:p\.([^,:]+)", transcripts)
    return re.sub("X$", "*", min(found, key=lambda pair: int(pair[0]))[1]) if found else None
