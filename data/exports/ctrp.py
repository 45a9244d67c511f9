"""CTRP's download, whose curves name cell lines and compounds only by number."""

from dataclasses import replace
from pathlib import Path

from cohortlens.data.errors import InputError
from cohortlens.data.table import Table

_CURVES = {"experiment_id", "master_cpd_id", "area_under_curve"}
# The key, the column that marks the table, and the other columns to take from it.
_LOOKUPS = (
    ("experiment_id", "master_ccl_id", ()),
    ("master_ccl_id", "ccl_name", ("ccle_primary_site", "ccle_primary_hist", "ccle_hist_subtype_1")),
    (
        "master_cpd_id",
        "cpd_name",
        ("top_test_conc_umol", "gene_symbol_of_protein_target", "target_or_activity_of_compound"),
    ),
)
_FILES = ("curves_post_qc", "per_experiment", "per_cell_line", "per_compound")


def files_in(folder: Path) -> list[Path]:
    """Of the download's files, the few that are needed. Nothing for any other folder."""
    found = [sorted(folder.glob(f"v2?.*.{name}.txt")) for name in _FILES]
    return [path for paths in found for path in paths] if found[0] else []


def joined(tables: list[Table]) -> list[Table]:
    def holding(*columns: str) -> Table | None:
        return next((table for table in tables if set(columns) <= set(table.frame.columns[:100])), None)

    if not (curves := holding(*_CURVES)) or {"ccl_name", "cpd_name"} <= set(curves.frame.columns):
        return tables
    kept = (*sorted(_CURVES), "apparent_ec50_umol")
    frame, used = curves.frame.select(name for name in kept if name in curves.frame.columns), [curves]
    for key, named, further in _LOOKUPS:
        if not (lookup := holding(key, named)):
            raise InputError(
                f"{curves.name} names its lines and compounds by number. "
                "Add CTRP's per_experiment, per_cell_line and per_compound files."
            )
        rows = lookup.frame.select(key, named, *(name for name in further if name in lookup.frame.columns))
        frame = frame.join(rows.unique(key, keep="first"), on=key, how="left", maintain_order="left")
        used.append(lookup)
    return [replace(curves, frame=frame.drop("experiment_id")), *(t for t in tables if t not in used)]
