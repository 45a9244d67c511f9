"""What a layout says of a table's columns."""

from collections.abc import Iterable
from dataclasses import replace

from cohortlens.data.table import Table


def with_hint(table: Table, hint: str, columns: Iterable[str]) -> Table:
    """Add to a hint that lists columns, as "after_baseline" and "identifiers" do."""
    listed = dict.fromkeys([*table.hints.get(hint, "").splitlines(), *columns])
    return replace(table, hints={**table.hints, hint: "\n".join(listed)}) if listed else table
