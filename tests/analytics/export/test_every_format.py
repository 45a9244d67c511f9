"""Every analysis is exported in every format, and each file is opened again."""

import io
import json

import numpy as np
import pytest
from PIL import Image
from pptx import Presentation

import cohortlens
from cohortlens.analytics.core import analysis, tables
from cohortlens.analytics.export import documents, html_report, reflow, restyle
from cohortlens.analytics.export.exhibit import lists_patients, plain_spec
from cohortlens.analytics.export.settings import ExportSettings
from tests.analytics.export.reading import all_shapes, off_the_slide, squeezed, texts, written

pytestmark = pytest.mark.parametrize("name", analysis.names())


@pytest.fixture(scope="module")
def results():
    chosen = {name: analysis.find(name) for name in analysis.names()}
    return {
        name: cohortlens.run(name, cohortlens.load(one.example), **one.example_options)
        for name, one in chosen.items()
    }


def settings_for(result):
    return ExportSettings(figure=tuple(result.figures)[:1], dpi=72)


@pytest.fixture(scope="module")
def files(results):
    return written(
        {
            (name, kind): documents.of_result(result, kind, settings_for(result))
            for name, result in results.items()
            for kind in documents.FORMATS
        }
    )


@pytest.mark.parametrize("kind", ["pptx", "pdf", "svg"])
def test_a_drawn_file_has_the_finding_the_footer_and_the_labels_as_live_text(name, kind, results, files):
    result = results[name]
    found = squeezed(*texts(kind, files[name, kind]))
    assert squeezed(result.footer) in found
    [shown] = documents.exhibits(result, settings_for(result))
    assert squeezed(shown.headline) in found
    labels = restyle.labels_in(shown.spec) or [heading for heading in shown.headings if heading]
    assert any(squeezed(label) in found for label in labels), "a figure needs an axis title or a legend"
    assert "\u200b" not in found


def test_a_slide_is_native_shapes_that_stay_on_it(name, files):
    shapes = [
        s for slide in Presentation(io.BytesIO(files[name, "pptx"])).slides for s in all_shapes(slide.shapes)
    ]
    assert len(shapes) >= 3
    assert {shape.name for shape in shapes if hasattr(shape, "image")} <= {"Dense points"}
    assert off_the_slide(files[name, "pptx"]) == []


def test_no_label_is_lost_in_a_narrow_column(name, results):
    for figure in results[name].figures.values():
        spec = plain_spec(figure)
        narrow = squeezed(*restyle.labels_in(reflow.for_width(spec, 450)))
        assert [label for label in restyle.labels_in(spec) if squeezed(label) not in narrow] == []


def test_the_bitmaps_hold_the_same_picture(name, files):
    png, tiff = (Image.open(io.BytesIO(files[name, kind])) for kind in ("png", "tiff"))
    assert (png.format, tiff.format, png.mode) == ("PNG", "TIFF", "RGB")
    assert np.array_equal(png, tiff)
    middle = np.asarray(png.convert("L"))[png.height // 4 : -png.height // 4]
    assert 0.002 < (middle < 200).mean() < 0.9


def test_the_documents_hold_the_numbers_and_the_methods(name, results, files):
    result = results[name]
    assert json.loads(files[name, "json"]) == result.to_dict()
    assert texts("csv", files[name, "csv"])[0] in {t.columns[0] for t in result.tables.values() if t.width}
    for key in [key for key in result.tables if not lists_patients(result, key)][:1]:
        headings, rows = tables.readable(result.tables[key].head(html_report.MAX_ROWS))
        for kind in ("docx", "html"):
            assert squeezed(*headings, *sum(rows[:1], ())) in squeezed(*texts(kind, files[name, kind]))
        assert set(result.tables[key].columns) <= set(texts("xlsx", files[name, "xlsx"]))
    for kind in ("docx", "html", "xlsx", "txt"):
        found = "".join(texts(kind, files[name, kind]))
        assert result.methods in found
        assert f"CohortLens {cohortlens.__version__}" in found
        assert "random seed 0" in found


def test_no_figure_or_report_names_a_patient_unless_asked(name, results, files):
    if results[name].provenance.row_noun != "patient":
        pytest.skip("cell lines may be named")
    for kind in ("pptx", "pdf", "svg", "docx", "xlsx"):
        assert "SIM-0" not in "".join(texts(kind, files[name, kind]))
    assert b"SIM-0" not in files[name, "html"]
    if name == "patient-list":
        assert b"SIM-0" in documents.of_result(
            results[name], "html", ExportSettings(patient_rows=True)
        ).write([])
