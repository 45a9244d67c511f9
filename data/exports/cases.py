"""What TCGA's and the GDC's downloads share: several tables about each case, and survival in days."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from cohortlens.data.exports.hints import with_hint
from cohortlens.data.findings import Finding
from cohortlens.data.meaning import names
from cohortlens.data.phrases import listing
from cohortlens.data.readers import likeness
from cohortlens.data.table import Table
from cohortlens.data.values import cells

_GROUPED = r"^(\d\d?)[.,' ](\d{3})$"
_DIED = {"dead": True, "deceased": True, "alive": False, "living": False}
_LATER = re.compile(
    r"^(?!.*(history|prior|neoadjuvant)).*(death|vital_status|last_(contact|known)|follow_?up|lost_to|"
    r"form_completion|(tumor|cancer)_status|progression|recurrence|new_(tumor|neoplasm)|response|additional_|"
    r"(treatment|therapy)_(outcome|success)|(radiation|molecular|or)_therapy|adjuvant|postoperative|"
    r"days_to_treatment)"
)


@dataclass(frozen=True)
class Layout:
    """The names of a download's columns: the case, days to death, and days to a contact."""

    key: str
    death: tuple[str, ...]
    contact: tuple[str, ...]


def as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """Tidy text, without the columns that are empty."""
    # Most of the GDC's columns hold one mark for missing and nothing else.
    filled = (c for c in frame if c.n_unique() > 1 or likeness.tidy(c.first()))
    return pl.DataFrame([text for text in map(cells.text, filled) if text.count()])


def with_later_columns(table: Table) -> Table:
    return with_hint(table, "after_baseline", filter(_LATER.match, table.frame.columns))


def with_survival(table: Table, layout: Layout, follow_ups: Sequence[pl.DataFrame] = ()) -> Table:
    """Add OS_days. Any table may report a death, and the latest contact in any of them counts."""
    frame, key = table.frame, layout.key
    reports = pl.concat(_reports(part, layout) for part in (frame, *follow_ups))
    latest = reports.group_by(key).agg(pl.all().max())
    known = frame.select(key).join(latest, on=key, how="left", maintain_order="left")
    died, death, contact = known["died"], known["death"], known["contact"]
    table = with_later_columns(table)
    if not died.count():
        return table
    if (living := contact.filter(~died)).null_count() > len(living) / 2:
        text = f"Most living patients of {table.name} have no time of last contact, so it gives no survival. "
        finding = Finding("endpoint", text + "Add the follow-up file of the same download.")
        return replace(table, findings=(*table.findings, finding))
    # A death without its date has no survival time: the last follow-up would be too early.
    frame = frame.with_columns(
        vital_status=died.replace_strict({True: "Dead", False: "Alive"}, default=None),
        OS_days=pl.when(died).then(death).when(~died).then(contact),
    )
    # The dead have no last contact in these files, and would drop out of any endpoint that is censored at it.
    for spellings, days in ((layout.death, death), (layout.contact, frame["OS_days"].fill_null(contact))):
        present = [name for name in spellings if name in frame.columns]
        frame = frame.with_columns(days.alias(name) for name in present[:1])
    rule = "Survival runs to death, or for the living to the latest contact in any table of the download."
    return replace(
        table,
        frame=frame,
        labels={**table.labels, "OS_days": "Overall survival (days)"},
        findings=(*table.findings, Finding("endpoint", rule, ("OS_days",))),
    )


def without_cases(table: Table, others: Sequence[Table]) -> Table:
    """Say which tables of the download were left out because their rows name no case."""
    text = f"These tables name no case, and were left out: {listing(other.name for other in others)}."
    return replace(table, findings=(*table.findings, Finding("rows", text))) if others else table


def _reports(frame: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    def days(spellings: tuple[str, ...]) -> pl.Expr:
        # Days are whole, so a mark in 1,250 or 1.250 is a spreadsheet's grouping.
        written = (pl.lit(names.column(frame, name)).str.replace(_GROUPED, "$1$2") for name in spellings)
        return pl.max_horizontal(text.cast(pl.Float64, strict=False) for text in written)

    status = names.column(frame, "vital_status").str.to_lowercase()
    died = status.replace_strict(_DIED, default=None, return_dtype=pl.Boolean)
    return frame.select(layout.key, died=died, death=days(layout.death), contact=days(layout.contact))


def with_details(table: Table, other: Table, key: str, is_later: bool) -> Table:
    """Add the new columns of another table that have one value for each case."""
    new = [name for name in other.frame.columns if name not in table.frame.columns]
    if not new:
        return table
    grouped = other.frame.group_by(key)
    steady = [
        c.name for c in grouped.agg(pl.col(new).drop_nulls().n_unique()).drop(key).max() if c.item() <= 1
    ]
    details = grouped.agg(pl.col(steady).drop_nulls().first())
    findings = table.findings
    if varying := [name for name in new if name not in steady]:
        text = f"These columns of {other.name} have several values for a case, and were left out: "
        findings += (Finding("rows", f"{text}{listing(varying)}."),)
    frame = table.frame.join(details, on=key, how="left", maintain_order="left")
    return with_hint(replace(table, frame=frame, findings=findings), "after_baseline", steady * is_later)
