"""A deck as plain data. The workspace stores this as JSON, so a new field needs a default."""

import secrets
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from cohortlens.analytics.export.exhibit import Exhibit
from cohortlens.analytics.export.slide_layout import Content
from cohortlens.data.errors import InputError

MAX_SLIDES = 300
ABOUT_ONE_PATIENT = ("patient", "kept-patient")
# Finds the exhibit that a panel names.
Exhibits = Callable[[str], Exhibit]


class Step(BaseModel):
    """How a figure or table is made, and what it showed when it was last made."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    analysis: str = ""
    where: tuple[str, ...] = ()
    # A patient is named by identifier here, since next month's data have other rows.
    options: dict[str, Any] = {}
    seed: int = 0
    figure: str = ""
    table: str = ""
    relabel: tuple[str, ...] = ()
    recolour: tuple[str, ...] = ()
    greyscale: bool = False
    sources: tuple[str, ...] = ()
    sheets: tuple[str, ...] = ()
    # The number in the patient's case label.
    case: int | None = Field(default=None, ge=1)
    # Where patients go by row numbers: the row, and a digest by which to find the patient in another.
    patient_key: str = ""
    finding: str = ""
    n: int | None = None
    checksum: str = ""

    @property
    def names_a_row(self) -> bool:
        """False too where another patient has been written in since the key was."""
        return self.patient_key.startswith(f"{str(self.options.get('patient')).removeprefix('@')}:")

    @property
    def is_about_one(self) -> bool:
        """Of an explained model's figures, only these follow the chosen patient."""
        return self.analysis in ABOUT_ONE_PATIENT or (
            self.analysis == "explain" and self.figure in ("waterfall", "force")
        )


class SlidePanel(BaseModel):
    """One side of a slide. A picture has no step."""

    exhibit: str
    step: Step | None = None
    # The case number of each patient whom the panel is about, or lists.
    cases: dict[str, int] = {}

    @property
    def shows_patients(self) -> bool:
        return bool(self.cases or (self.step and self.step.is_about_one))


class Slide(BaseModel):
    id: str = Field(default_factory=lambda: secrets.token_hex(4))
    # Until the user types one, the title is the finding.
    title: str | None = None
    text: str = ""
    notes: str = ""
    panels: list[SlidePanel] = []
    deleted: bool = False

    @property
    def finding(self) -> str:
        return next((panel.step.finding for panel in self.panels if panel.step), "")

    @property
    def shown_title(self) -> str:
        return self.finding if self.title is None else self.title


class Deck(BaseModel):
    slides: list[Slide] = []
    # Whether slides name patients by identifier, in place of case labels.
    identifiers: bool = False

    @property
    def shown(self) -> list[Slide]:
        return [slide for slide in self.slides if not slide.deleted]

    def slide(self, slide_id: str) -> Slide:
        for slide in self.slides:
            if slide.id == slide_id:
                return slide
        raise InputError("That slide is no longer in the deck. It was changed in another tab.")

    def panels(self) -> Iterator[SlidePanel]:
        return (panel for slide in self.slides for panel in slide.panels)

    def add(self, slide: Slide, after: str | None = None) -> None:
        """A patient keeps one case number throughout the deck, however its slides are ordered."""
        if len(self.slides) >= MAX_SLIDES:
            raise InputError(f"A deck holds {MAX_SLIDES} slides at most, deleted ones included.")
        ids = [other.id for other in self.slides]
        self.slides.insert(ids.index(after) + 1 if after in ids else len(ids), slide)
        wanted = [(panel, panel.cases) for panel in slide.panels if panel.step]
        for panel, _ in wanted:
            panel.cases = {}
        known = {(_data_of(p), patient): case for p in self.panels() for patient, case in p.cases.items()}
        for panel, cases in wanted:
            for patient, case in cases.items():
                free = case if case and case not in known.values() else max(known.values(), default=0) + 1
                panel.cases[patient] = known.setdefault((_data_of(panel), patient), free)

    def content(self, slide: Slide, exhibits: Exhibits) -> Content:
        """The slide as it is shown and written, with case labels in place of identifiers."""
        shown = [self.exhibit(panel, exhibits) for panel in slide.panels]
        cases = dict.fromkeys(filter(None, map(self.case_label, slide.panels)))
        title = ": ".join(filter(None, [" and ".join(cases), slide.shown_title]))
        return Content(title, shown, slide.text, slide.notes)

    def exhibit(self, panel: SlidePanel, exhibits: Exhibits) -> Exhibit:
        exhibit = exhibits(panel.exhibit)
        if label := self.case_label(panel):
            exhibit = exhibit.model_copy(update={"footer": f"{label} · {exhibit.footer}"})
        return exhibit if self.identifiers else exhibit.with_case_labels(panel.cases)

    def case_label(self, panel: SlidePanel) -> str:
        """What the patient whom a panel is about is called; nothing for a panel about many."""
        patient = panel.step.options.get("patient") if panel.step else None
        if list(panel.cases) != [patient]:
            return ""
        return str(patient) if self.identifiers else f"Case {panel.cases[str(patient)]}"


def _data_of(panel: SlidePanel) -> object:
    return panel.step and (panel.step.sources, panel.step.sheets)
