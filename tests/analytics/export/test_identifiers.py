"""A column whose role is identifier reaches no result, slide, file or chat request."""

import json
import re
from datetime import date, timedelta

import polars as pl
import pytest

import cohortlens
from cohortlens.analytics.core import analysis
from cohortlens.analytics.export import documents
from cohortlens.analytics.export.decks.replay import deck
from cohortlens.analytics.export.settings import ExportSettings
from cohortlens.analytics.features.drug_response.chat import ChatService
from tests.analytics.export.reading import texts
from tests.analytics.features.drug_response import screens

PRIVATE = re.compile(r"Qz(?:name|fam|line|donor)\d|\b7,?770,?\d\d\d\b|1931-0")
COLUMNS = ["alias", "family", "record", "born"]
WHERE = ["family != Qzfam0", "record > 7770003"]


def marked(*paths, columns=COLUMNS):
    return cohortlens.load(*paths, recipe={"columns": {name: {"role": "identifier"} for name in columns}})


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    lung, path = cohortlens.load("simulated-nsclc"), tmp_path_factory.mktemp("named") / "patients.csv"
    rows = range(120)
    lung.frame[:120].select(
        lung.id_column, "arm", "age", "sex", "pdl1", "os_months", "os_status"
    ).with_columns(
        alias=pl.Series([f"Qzname{row}" for row in rows]),
        family=pl.Series([f"Qzfam{row % 3}" for row in rows]),
        record=pl.Series([7_770_000 + 3 * row for row in rows]),
        born=pl.Series([date(1931, 1, 1) + timedelta(row) for row in rows]),
    ).write_csv(path)
    return marked(path)


@pytest.mark.parametrize("name", [name for name in cohortlens.analyses() if not name.startswith("drug")])
def test_no_option_takes_an_identifier(name, cohort):
    for option, field in analysis.find(name).options.fields().items():
        is_exempt = option in ("features", "exclude", "subgroups") or (name, option) == (
            "patient-list",
            "variables",
        )
        if field.item_type is str and not field.literals and not is_exempt:
            with pytest.raises(cohortlens.InputError, match="identifies patients"):
                cohortlens.run(name, cohort, **{option: "Family"})


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("patient-list", {"variables": ["age", *COLUMNS]}),
        ("overview", {}),
        ("flow", {}),
        ("describe", {}),
        ("table-one", {}),
        ("predict", {"features": ["age", "family", "record"], "models": "cox", "folds": 2}),
    ],
)
def test_no_file_holds_an_identifier_even_with_patient_rows(cohort, name, options):
    result = cohortlens.run(name, cohort, where=WHERE, **options)
    assert bool(PRIVATE.search(str(result.to_dict()))) == (name == "patient-list")
    settings = ExportSettings(patient_rows=True)
    for kind in ("csv", "json", "txt", "html", "xlsx", "docx"):
        file = documents.of_result(result, kind, settings).write([])
        found = " ".join(texts(kind, file)) if kind.endswith("x") else file.decode()
        assert not PRIVATE.search(found), kind
    for table in result.tables:
        drawn = documents.exhibits(result, settings.model_copy(update={"table": table}))
        assert not PRIVATE.search(str(drawn[0].rows))


def test_no_slide_or_recipe_holds_an_identifier_even_where_cases_are_named(cohort, tmp_path):
    (tmp_path / "deck.toml").write_text(
        f"[[slide]]\nanalysis = 'patient-list'\noptions = {{ variables = {json.dumps(COLUMNS)} }}\n"
        "[[slide]]\nanalysis = 'patient'\ntable = 'profile'\noptions = { models = ['cox'] }\n"
        "[[slide]]\nanalysis = 'patient'\nfigure = 'profile'\noptions = { models = ['cox'] }\n"
        "[[slide]]\nanalysis = 'survival'\noptions = { by = ['family'] }\n"
        f"[[slide]]\nanalysis = 'overview'\nwhere = {json.dumps(WHERE)}"
    )
    built = deck(tmp_path / "deck.toml", cohort, identifiers=True)
    assert list(built.failures) == [4]
    built.save(tmp_path / "next.toml")
    assert not PRIVATE.search(str([built.deck.content(s, built.exhibits.get) for s in built.deck.slides]))
    assert PRIVATE.findall((tmp_path / "next.toml").read_text()) == ["Qzfam0", "7770003"], "its own filters"


def test_a_chat_request_holds_neither_a_donor_nor_a_line_that_is_named_after_one(tmp_path):
    responses, genes = (
        frame.with_columns(pl.col(pl.String).str.replace("^SIM-", "Qzline")) for frame in screens.frames()
    )
    responses = responses.with_columns(donor="Qzdonor" + pl.col("CELL_LINE_NAME").str.tail(1))
    screen = marked(*screens.write(tmp_path, responses, genes), columns=["donor", "CELL_LINE_NAME"])
    result = cohortlens.run("drug-explain", screen, line="Line 07", folds=2, searches=1)
    measured = responses.filter(CELL_LINE_NAME="Qzline007", DRUG_NAME=result.summary["drug"])["LN_IC50"]
    assert result.summary["measured"] == measured.item()
    assert not PRIVATE.search(f"{ChatService('', 'model').body(result)} {result.to_dict()} {result.figures}")
