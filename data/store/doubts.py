"""A dataset of format 1 keeps its values. Where today's checks would read it otherwise, it says so."""

import secrets
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import orjson

from cohortlens.data.cohort import Cohort, assembly, changes
from cohortlens.data.errors import InputError
from cohortlens.data.findings import Finding
from cohortlens.data.meaning import concepts
from cohortlens.data.recipe import Recipe
from cohortlens.data.store import storage, workspace
from cohortlens.data.table import Table

_FILE = "doubts.json"
_ADVICE = "The saved reading is used; review the dataset on the Data page."


def checked(cohort: Cohort, folder: Path, tables: Path, recipe: Recipe) -> Cohort:
    """With its concepts, and with its doubts, which are worked out once and kept in its folder."""
    found = concepts.recognised(cohort.variables.values(), cohort.frame.get_column)
    variables = {**cohort.variables, **{n: replace(cohort.variables[n], concept=c) for n, c in found.items()}}
    cohort = replace(cohort, variables=variables if cohort.row_noun == "patient" else cohort.variables)
    if (folder / _FILE).exists():
        return replace(
            cohort, findings=tuple(map(Finding.from_json, orjson.loads((folder / _FILE).read_bytes())))
        )
    doubts = _doubts(cohort, storage.read_tables(tables), recipe) if tables.is_dir() else []
    with suppress(OSError):
        written = workspace.private_folder("unfinished") / secrets.token_hex(8)
        written.write_bytes(orjson.dumps(doubts))
        written.replace(folder / _FILE)
    return replace(cohort, findings=tuple(doubts))


def _doubts(saved: Cohort, tables: list[Table], recipe: Recipe) -> list[Finding]:
    try:
        today = assembly.build(tables, recipe, saved.name)[0]
    except InputError:
        return [
            Finding(
                "doubt",
                f"This version of CohortLens has a question about which rows are the same patient. {_ADVICE}",
            )
        ]
    doubts, asked = [], set[str]()
    for question in today.questions:
        endpoint = saved.endpoints.get(question.endpoint)
        columns = (endpoint.time, endpoint.event) if endpoint else question.columns
        asked.update(columns)
        doubts.append(
            Finding("doubt", f"This version of CohortLens asks: {question.text} {_ADVICE}", columns)
        )
    for change in changes.between(saved, today):
        if not change.is_addition and not (change.columns and asked.issuperset(change.columns)):
            text = f"This version of CohortLens would read this differently. {change.text} {_ADVICE}"
            doubts.append(Finding("doubt", text, change.columns))
    return doubts
