"""How much CohortLens will read. Past these, a source is refused before the work starts."""

from cohortlens.data.errors import InputError

GB = 2**30
# One file, as uploaded and again once decompressed.
FILE_BYTES = 2 * GB
ARCHIVE_BYTES = 8 * GB
ARCHIVE_MEMBERS = 10_000
COLUMNS = 100_000
SHEET_CELLS = 200_000_000
# Patients times genes or features.
MATRIX_CELLS = 1_000_000_000


def check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{name} holds more than the limit of {limit / GB:g} GB. Export fewer rows or columns."
        )


def check_count(name: str, count: int, limit: int, noun: str) -> None:
    if count > limit:
        raise InputError(f"{name} has {count:,} {noun}, and the limit is {limit:,}. Export a part of it.")
