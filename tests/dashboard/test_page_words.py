"""What the page says and shows, where a script would get flags, paths or a sortable table."""

import polars as pl
import pytest

from cohortlens import InputError
from cohortlens.analytics.core import analysis
from cohortlens.data.recipe import Recipe
from cohortlens.data.review import editing
from cohortlens.layouts import card
from cohortlens.layouts.widgets import without_flags


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Set a landmark (--landmark) first.", "Set a landmark first."),
        ("Choose others (--covariates).", "Choose others (under “Covariates”)."),
        ("Allow for it with --entry start.", "Allow for it with “Delayed entry” start."),
        ("Add an endpoint (or give --time and --event).", "Add an endpoint."),
        ("It is not installed (pip install '.[neural]').", "It is not installed."),
        ("Arm a--model (n = 3)", "Arm a--model (n = 3)"),
    ],
)
def test_a_message_names_controls_in_place_of_flags(message, shown):
    assert without_flags(message, analysis.find("cox").options.fields().values()) == shown


def test_a_form_s_error_names_what_was_typed():
    with pytest.raises(InputError, match=r"^“old” cannot be used for the cuts\. Enter numbers"):
        editing.with_step(Recipe(), {"make": "bins", "name": "band", "of": "age", "cuts": "50, old"})


def test_a_long_table_that_is_laid_out_for_reading_cannot_be_sorted():
    printed = pl.DataFrame({name: ["64.0 (58.0–69.0)"] * 200 for name in "abcde"})
    assert card.table_view(printed).className == "table-box"
    assert card.table_view(printed.rename({"a": "patient"})).id == "result-grid"
