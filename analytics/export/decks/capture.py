"""Turns a result into a panel that stays as it is, whatever becomes of its dataset."""

import hashlib
import re
from typing import Any, NamedTuple

import orjson
import polars as pl

from cohortlens.analytics.core import analysis, choices, patient_keys, tables
from cohortlens.analytics.core.result import PATIENT, Request, Result
from cohortlens.analytics.export import documents, restyle
from cohortlens.analytics.export.decks import numbers
from cohortlens.analytics.export.decks.deck import ABOUT_ONE_PATIENT, SlidePanel, Step
from cohortlens.analytics.export.exhibit import Exhibit
from cohortlens.analytics.export.settings import ExportSettings
from cohortlens.data.cohort import Cohort, filters
from cohortlens.data.errors import InputError
from cohortlens.data.variables import ROW_NUMBERS


class Captured(NamedTuple):
    exhibit: Exhibit
    step: Step | None = None
    patients: tuple[str, ...] = ()

    def panel(self, exhibit_id: str) -> SlidePanel:
        """Its case numbers are settled when its slide is added to a deck."""
        wanted = (self.step and self.step.case) or 0
        return SlidePanel(exhibit=exhibit_id, step=self.step, cases=dict.fromkeys(self.patients, wanted))


def of_result(cohort: Cohort, result: Result, settings: ExportSettings) -> list[Captured]:
    """The figures and the table that the settings name."""
    assert result.provenance
    request = result.provenance.request
    options = _with_identifiers(cohort, request)
    patient = options.get("patient")
    # The deck gives the case labels, so that a patient has the same one on every slide.
    chosen = documents.exhibits(result, settings.model_copy(update={"patient_rows": True}))
    captured = []
    for plain, styled in zip(chosen, restyle.applied(chosen, settings), strict=True):
        step = Step(
            analysis=request.analysis,
            where=request.filters,
            options=options,
            seed=request.seed,
            figure=plain.key if plain.kind == "figure" else "",
            table=plain.key if plain.kind == "table" else "",
            **settings.model_dump(include={"relabel", "recolour", "greyscale"}),
            sources=cohort.sources,
            sheets=cohort.sheets,
            patient_key=_row_and_key(cohort, patient),
            finding=styled.slide_title,
            n=result.n,
            checksum=_checksum(result, plain),
        )
        kept = _without_identifiers(styled, cohort)
        kept = kept.model_copy(update={"numbers": numbers.of_exhibit(result, plain)})
        captured.append(Captured(kept, step, (patient,) if patient and step.is_about_one else kept.patients))
    return captured


def request_of(step: Step) -> Request:
    return Request(analysis=step.analysis, filters=step.where, options=step.options, seed=step.seed)


def of_step(cohort: Cohort, step: Step, result: Result) -> Captured:
    """A step's figure or table, from the result of its request."""
    if step.figure and step.table:
        raise InputError("Name a figure or a table, not both. The second goes under [slide.beside].")
    settings = ExportSettings.parse(
        {"figure": [step.figure] if step.figure else [], "table": step.table or None}
        | step.model_dump(include={"relabel", "recolour", "greyscale"})
    )
    # A group that has left the data has no label to change, which is no reason to lose the slide.
    captured = of_result(cohort, result, restyle.applicable(documents.exhibits(result, settings), settings))[
        0
    ]
    assert captured.step
    kept = step.model_dump(include={"case", "relabel", "recolour"})
    return captured._replace(step=captured.step.model_copy(update=kept))


def _with_identifiers(cohort: Cohort, request: Request) -> dict[str, Any]:
    """The page names a patient by their row, which in next month's data is someone else's."""
    options, fields = dict(request.options), analysis.find(request.analysis).options.fields()
    for name, value in request.options.items():
        if fields[name].control.choices is choices.patients and value:
            options[name] = cohort.ids[choices.find_patient(cohort, value)]
    if request.analysis in ABOUT_ONE_PATIENT and not {"patient", "values"} & set(options):
        options["patient"] = filters.apply(cohort, request.filters).ids[0]
    return options


def _row_and_key(cohort: Cohort, patient: str | None) -> str:
    if not patient or cohort.id_column not in ROW_NUMBERS:
        return ""
    return f"{patient}:{patient_keys.keys(cohort)[choices.find_patient(cohort, patient)]:x}"


def follow_patient(cohort: Cohort, step: Step) -> None:
    """Point the step at its patient's row in these data."""
    if not step.names_a_row:
        return
    key = step.patient_key.partition(":")[2]
    found = [at for at, own in enumerate(patient_keys.keys(cohort.whole())) if f"{own:x}" == key]
    if not found:
        raise InputError(
            "This slide's patient was identified by row number, and no patient in these data has the same "
            "baseline values. Name the patient again, and delete the slide's patient_key."
        )
    step.options = {**step.options, "patient": choices.patient_handle(found[0])}


def _checksum(result: Result, exhibit: Exhibit) -> str:
    """Of the numbers as they are printed, so that it tells when they have changed."""
    key = exhibit.key if exhibit.kind == "table" else result.figures[exhibit.key].table
    table = result.tables[key] if key else None
    if table is not None and PATIENT in table.columns and table.width > 1:
        # Patients are listed in the file's order, which is no part of a finding.
        table = table.drop(PATIENT).sort(pl.all())
    # A mark's link holds its patient's row, which is no part of a finding either.
    drawn = [{k: v for k, v in trace.items() if k != "customdata"} for trace in exhibit.spec.get("data", ())]
    shown = drawn if table is None else tables.readable(table.head(2000), percents=())
    return hashlib.sha256(orjson.dumps(shown)).hexdigest()[:12]


def _without_identifiers(exhibit: Exhibit, cohort: Cohort) -> Exhibit:
    """Without hover text that names a patient."""
    if exhibit.kind != "figure":
        return exhibit
    ids = set(cohort.whole().ids)

    def is_private(words: str) -> bool:
        return words in ids or not ids.isdisjoint(re.split(r"<br>|</?b>|[\s:,]+", words))

    return exhibit.model_copy(update={"spec": restyle.without_hover(exhibit.spec, is_private)})
