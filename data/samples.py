"""Whose sample is whose, and which of a patient's samples count."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from cohortlens.data import cells, names
from cohortlens.data.errors import InputError
from cohortlens.data.table import Table

_TCGA = r"(?i)^TCGA[-._](\w\w)[-._](\w{4})(?:[-._](\d\d)\w?(?:[-._].*)?)?$"
_MSK = r"^(P-\d{7})-T\d\d"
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
    def of(cls, tables: Sequence[Table], rule: str) -> "Samples":
        parts = [pl.DataFrame(schema=dict.fromkeys(("sample", "patient", "type"), pl.String))]
        for table in tables:
            columns = table.frame.columns
            sample, patient = (
                names.sample_column(columns),
                table.hints.get("patient") or names.patient_column(columns),
            )
            if sample and patient and sample != patient:
                kind = names.find(columns, "sample_type", "tumor_type", "specimen_type")
                found = {"sample": sample, "patient": patient} | ({"type": kind} if kind else {})
                parts.append(
                    pl.DataFrame({key: cells.text(table.frame[name]) for key, name in found.items()})
                )
        listed = pl.concat(parts, how="diagonal").drop_nulls(["sample", "patient"])
        listed = listed.with_columns(patient=_barcode_patient(pl.col("patient")).fill_null(pl.col("patient")))
        owners = listed.unique(["sample", "patient"], maintain_order=True)
        # Names such as "T1" or "baseline" recur between patients, and identify no sample on their own.
        return cls(owners.filter(pl.col("sample").is_unique()), rule)

    def describe(self, keys: pl.Series) -> pl.DataFrame:
        """For each sample or patient key: its `patient`, its `type`, and whether it `counts`."""
        sample, code = pl.col("sample"), pl.col("sample").str.extract(_TCGA, 3).cast(pl.Int32)
        from_barcode = (
            pl.when(code.is_in([6, 7]))
            .then(pl.lit("metastasis"))
            .when(code.is_in([1, 3, 5, 9]))
            .then(pl.lit("primary"))
            .when(code >= 10)
            .then(pl.lit("normal"))
        )
        written = (
            pl.col("type")
            .str.to_lowercase()
            .str.extract("(primary|metasta|normal)")
            .replace("metasta", "metastasis")
        )
        distinct = keys.unique().to_frame("sample").join(self.listed, on="sample", how="left")
        distinct = distinct.with_columns(
            patient=pl.coalesce("patient", _barcode_patient(sample), sample.str.extract(_MSK), sample),
            type=pl.coalesce(written, from_barcode),
        )
        counts = (
            pl.col("type").ne_missing("normal")
            if self.rule == "any"
            else pl.col("type").eq_missing(self.rule)
        )
        return keys.to_frame("sample").join(
            distinct.with_columns(counts=counts), on="sample", how="left", maintain_order="left"
        )

    def check_types_are_known(self, described: pl.DataFrame, source: str) -> None:
        if self.rule != "any" and described.height and not described["type"].count():
            raise InputError(
                f"{source} does not say which samples are primary or metastatic. Let any sample count."
            )


def _barcode_patient(key: pl.Expr) -> pl.Expr:
    return pl.format("TCGA-{}-{}", key.str.extract(_TCGA, 1), key.str.extract(_TCGA, 2)).str.to_uppercase()
