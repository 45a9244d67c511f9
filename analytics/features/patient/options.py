"""Whom the Patient page is about: one of the cohort, or a new patient's values."""

from typing import Annotated

from cohortlens.analytics.core import choices
from cohortlens.analytics.core.options import Control, Options


class WhichPatient(Options):
    patient: Annotated[
        str | None, Control("Patient", "A patient's identifier.", choices.patients, "the first")
    ] = None
    values: Annotated[
        tuple[str, ...],
        Control(
            "Values",
            "A new patient's value, as NAME=VALUE.",
            on_page=False,
            repeated=True,
            follows=("patient",),
        ),
    ] = ()
