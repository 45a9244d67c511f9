"""Every analysis gives one answer by page, command line and Python: a result or a plain reason."""

import json
import re
import shlex
from dataclasses import replace
from functools import cache

import polars as pl
import pytest

import cohortlens
from cohortlens.analytics.core import analysis, reproduce
from cohortlens.dashboard.app import create_app
from cohortlens.dashboard.cli import main
from cohortlens.dashboard.settings import ServerSettings
from cohortlens.data.cohort import filters
from cohortlens.data.store import datasets
from cohortlens.layouts.page import Card, find_tab
from cohortlens.layouts.widgets import without_flags
from tests.dashboard.client import PageClient, words

TOKEN = "t" * 24
every_analysis = pytest.mark.parametrize("name", cohortlens.analyses())


@pytest.fixture(scope="module")
def client():
    http = create_app(ServerSettings(token=TOKEN)).server.test_client()
    http.get(f"/?token={TOKEN}")
    return PageClient(http)


def baseline(cohort):
    return [v for v in cohort.variables.values() if v.role == "baseline" and v.kind in ("number", "category")]


def with_frame(cohort, frame, difference):
    changed = replace(cohort, frame=frame, fingerprint=f"{cohort.fingerprint} {difference}")
    return datasets.save(changed, difference).dataset_id


def blanked(cohort, names):
    return cohort.frame.with_columns(pl.lit(None, cohort.frame.schema[name]).alias(name) for name in names)


@cache
def awkward(example, case):
    """A dataset and filters that give analyses little to work with."""
    cohort = cohortlens.load(example)
    if case == "empty subgroup":
        absent = filters.condition(baseline(cohort)[0].name, "=", None)
        return example, (absent, filters.negated(absent))
    if case == "one patient":
        return with_frame(cohort, cohort.frame.head(1), case), ()
    if case == "no events":
        censored = [~pl.col(e.event).cast(pl.String).is_in(e.event_values) for e in cohort.endpoints.values()]
        return with_frame(cohort, cohort.frame.filter(censored[:1] or True).head(60), case), ()
    if case == "one column all missing":
        return with_frame(cohort, blanked(cohort, [baseline(cohort)[0].name]).head(120), case), ()
    return with_frame(cohort, blanked(cohort, cohort.variables), case), ()


def page_options(name, cohort):
    """The example's options over those that the card opens on."""
    tab = find_tab(name)[1]
    assert isinstance(tab, Card), "every analysis has a card"
    assert tab.analysis == name, "every analysis has a card"
    options = tab.opening(cohort) | analysis.find(name).example_options
    return {key: value for key, value in options.items() if value not in (None, "", [])}


@every_analysis
def test_page_command_and_python_agree_and_the_shown_code_reproduces_them(name, client, capsys):
    example = analysis.find(name).example
    cohort = cohortlens.load(example)
    options = page_options(name, cohort)
    drawn = client.card(example, name, options=options)
    assert words(drawn["status"]) == ""
    shown = client.call("show-code.n_clicks", {"request.data": drawn["request"]["data"]})

    result = cohortlens.run(name, cohort, **options)
    assert words(drawn["headline"]) == result.headline
    assert result.tables
    assert result.methods
    assert all(figure.table in (None, *result.tables) for figure in result.figures.values())

    python, command = reproduce.python(result.provenance), reproduce.command(result.provenance)
    assert python in words(shown["code"])
    assert command in words(shown["code"])
    assert main([*shlex.split(command)[1:], "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == result.to_dict()
    exec(python, scope := {})
    assert scope["result"].to_dict() == result.to_dict()


@every_analysis
@pytest.mark.parametrize(
    "case", ["empty subgroup", "one patient", "no events", "one column all missing", "every column missing"]
)
def test_awkward_data_give_a_result_or_a_plain_reason(name, case, client, capsys):
    dataset, where = awkward(analysis.find(name).example, case)
    cohort = cohortlens.load(dataset)
    options = page_options(name, cohort)
    try:
        answer, status = cohortlens.run(name, cohort, where=where, **options).headline, 0
    except cohortlens.CohortLensError as error:
        answer, status = str(error), 2
    assert not re.search(r"\b(nan|inf)\b|[ (]None\b", answer)

    assert "go" not in client.page(dataset, name, filters=where, options=options), "a failure was shown"
    drawn = client.card(dataset, name, filters=where, options=options)
    shown = without_flags(answer, analysis.find(name).options.fields().values())
    assert find_tab(name)[0].lacks(cohort) or shown in words([drawn["headline"], drawn["status"]])

    stamp = cohortlens.run("flow", cohort).provenance
    spelt = analysis.find(name).options.parse(options).changed()
    request = stamp.request.model_copy(update={"analysis": name, "filters": where, "options": spelt})
    assert main(shlex.split(reproduce.command(replace(stamp, request=request)))[1:]) == status
    assert answer in "".join(capsys.readouterr())
