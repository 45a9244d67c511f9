"""How a result is written to a file. The fields are also the flags that go with --out."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator

from cohortlens.analytics.core.options import Control, Options

ARROW = "=>"
SIZES = {
    "screen": "As on screen",
    "single-column": "Single column (89 mm)",
    "double-column": "Double column (183 mm)",
    "slide": "Slide (16:9)",
}


class ExportSettings(Options):
    figure: Annotated[
        tuple[str, ...],
        Control(
            "Figure", "The figure to write; the first by default. Several, or 'all', make lettered panels."
        ),
    ] = ()
    table: Annotated[str | None, Control("Table", "The table to write, by name.")] = None
    figure_size: Annotated[
        Literal["screen", "single-column", "double-column", "slide"],
        Control("Size", "The size of a PDF, SVG, PNG or TIFF.", names=SIZES),
    ] = "screen"
    width_mm: Annotated[
        float | None, Control("Width (mm)", "A width of your own, in millimeters."), Field(ge=40, le=400)
    ] = None
    height_mm: Annotated[
        float | None, Control("Height (mm)", "A height of your own, in millimeters."), Field(ge=30, le=600)
    ] = None
    font_size: Annotated[
        float | None,
        Control("Font size (pt)", "The font size in points; 7 at the journal sizes."),
        Field(ge=5, le=24),
    ] = None
    panels_per_row: Annotated[
        int | None,
        Control("Panels in a row", "How many lettered panels stand side by side."),
        Field(ge=1, le=4),
    ] = None
    dpi: Annotated[
        int,
        Control("Resolution (dpi)", "Dots per inch of a PNG or TIFF, such as 600."),
        Field(ge=72, le=1200),
    ] = 300
    greyscale: Annotated[
        bool, Control("Grayscale", "Tell groups apart by shade, dash and hatching, without color.")
    ] = False
    title: Annotated[
        str | None, Control("Title", "A title in place of the finding; '' for none."), Field(max_length=600)
    ] = None
    relabel: Annotated[
        tuple[str, ...], Control("Relabel", "Change a label, as 'OLD=>NEW'.", repeated=True)
    ] = ()
    recolour: Annotated[
        tuple[str, ...],
        Control("Recolor", "Change a color, as 'GROUP=>#cc0000' or '#0072b2=>#cc0000'.", repeated=True),
    ] = ()
    template: Annotated[
        str | None,
        Control("Template", "A PowerPoint file (.pptx or .potx) to take the look from.", on_page=False),
    ] = None
    patient_rows: Annotated[
        bool,
        Control("Include patient rows", "Put tables of patients into reports, and identifiers into figures."),
    ] = False

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Scripts may give `relabel` and `recolour` as dictionaries, and `template` as a Path."""
        values = dict(values)
        for name in ("relabel", "recolour"):
            if isinstance(values.get(name), Mapping):
                values[name] = [f"{old}{ARROW}{new}" for old, new in values[name].items()]
        return super().parse({**values, "template": values.get("template") and str(values["template"])})

    @field_validator("relabel", "recolour")
    @classmethod
    def _are_changes(cls, changes: tuple[str, ...]) -> tuple[str, ...]:
        if not all(ARROW in change and change.partition(ARROW)[0].strip() for change in changes):
            raise ValueError(f"write each change as 'OLD{ARROW}NEW'")
        return changes

    @field_validator("recolour")
    @classmethod
    def _end_in_colours(cls, changes: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(r"#[0-9a-fA-F]{6}", colour) for colour in pairs(changes).values()):
            raise ValueError("write the new color like #cc0000")
        return changes


def pairs(changes: tuple[str, ...]) -> dict[str, str]:
    return {old.strip(): new.strip() for old, _, new in (change.partition(ARROW) for change in changes)}
