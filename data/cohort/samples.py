"""Whose sample is whose, and which of a patient's samples count."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from cohortlens.data.errors import InputError
from cohortlens.data.meaning import names
from cohortlens.data.table import Table
from cohortlens.data.values import cells

_TCGA = r"(?i)^TCGA[-._](\w\w)[-._](\w{4})(?:[-._](\d\d)\w?(?:[-._].*)?)?$"
_MSK = r"^(P-\d{7})-T\d\d"
# Marks a key that names a patient, since patient 7 need not own sample 7.
_PATIENT = "\x1f"
_FROM_TCGA_CODE = {1: "primary", 3: "primary", 5: "primary", 9: "primary", 6: "metastasis", 7: "metastasis"}
_FROM_TCGA_CODE |= dict.fromkeys(range(10, 20), "normal")
RULES = {
    "any": "Where a patient has several samples, a gene counts as altered if it is in any of them, and other "
    "values come from the first primary sample, or else the first sample.",
    "primary": "Only primary tumor samples count. A patient without one is not profiled.",
    "metastasis": "Only samples of metastases count. A patient without one is not profiled.",
}


@dataclass(frozen=True)
class Samples:
    # sample, patient and type, for the samples that some table lists.
    listed: pl.DataFrame
    rule: str

    @classmethod
    def of(cls, tables: Sequence[Table], rule: str) -> Samples:
        parts = [pl.DataFrame(schema=dict.fromkeys(("sample", "patient", "type"), pl.String))]
        for table in tables:
            sample = names.sample_column(table.frame.columns)
            patient = table.hints.get("patient") or names.patient_column(table.frame.columns)
            if sample and patient:
                ids = {"sample": cells.text(table.frame[sample]), "patient": cells.text(table.frame[patient])}
                parts.append(pl.DataFrame(ids | {"type": types_in(table.frame)}))
        owners = pl.concat(parts).drop_nulls(["sample", "patient"])
        owners = owners.unique(["sample", "patient"], keep="first", maintain_order=True)
        # Names such as "T1" or "baseline" recur between patients, and identify no sample on their own.
        return cls(owners.filter(pl.col("sample").is_unique()), rule)

    def keys_of(self, frame: pl.DataFrame, patient: str | None = None) -> pl.Series:
        """What to call each row's sample: its own name where that identifies it, or else its patient's."""
        sample, patient = names.sample_column(frame.columns), patient or names.patient_column(frame.columns)
        own = cells.text(frame[sample]) if sample else None
        if own is not None and (not patient or own.is_in(self.listed["sample"].implode()).all()):
            return own.alias("sample")
        if not patient:
            raise InputError(
                "A table of genes needs a sample or patient column, such as Tumor_Sample_Barcode."
            )
        return as_patients(cells.text(frame[patient]))

    def describe(self, keys: pl.Series) -> pl.DataFrame:
        """For each key, in order: its `patient`, its `type`, and whether it `counts`."""
        sample = pl.col("sample").str.strip_prefix(_PATIENT)
        patient = pl.coalesce("patient", pl.col("sample").str.extract(_MSK), sample)
        code = sample.str.extract(_TCGA, 3).cast(pl.Int32, strict=False)
        described = (
            keys.unique()
            .to_frame("sample")
            .join(self.listed, on="sample", how="left")
            .with_columns(
                patient=_barcode_patient(patient).fill_null(patient),
                type=pl.coalesce(
                    "type", code.replace_strict(_FROM_TCGA_CODE, default=None, return_dtype=pl.String)
                ),
            )
        )
        described = described.with_columns(counts=self.count(described["type"]))
        return keys.to_frame("sample").join(described, on="sample", how="left", maintain_order="left")

    def count(self, types: pl.Series) -> pl.Series:
        return types.ne_missing("normal") if self.rule == "any" else types.eq_missing(self.rule)

    def check_types_are_known(self, types: pl.Series, source: str) -> None:
        if self.rule != "any" and len(types) and not types.count():
            raise InputError(
                f"{source} does not say which samples are primary or metastatic. Let any sample count."
            )


def as_patients(ids: pl.Series) -> pl.Series:
    return (_PATIENT + ids).alias("sample")


def types_in(frame: pl.DataFrame) -> pl.Series:
    """Each row's "primary", "metastasis" or "normal", where a column says."""
    written = names.column(frame, "sample_type", "tissue_type", "tumor_type", "specimen_type")
    return (
        written.str.to_lowercase().str.extract(r"(metasta|\bnormal|primary)").replace("metasta", "metastasis")
    )


def _barcode_patient(key: pl.Expr) -> pl.Expr:
    return pl.format("TCGA-{}-{}", key.str.extract(_TCGA, 1), key.str.extract(_TCGA, 2)).str.to_uppercase()
