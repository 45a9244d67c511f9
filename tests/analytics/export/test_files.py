"""Labels, sizes, styles and templates, checked in the files themselves."""

import io
import re
from datetime import date, datetime

import numpy as np
import openpyxl
import polars as pl
import pypdf
import pytest
from lxml import etree
from PIL import Image
from pptx import Presentation
from pptx.util import Inches

import cohortlens
from cohortlens.analytics.export import chrome, documents, exhibit, slide_layout, spreadsheets
from cohortlens.analytics.export.settings import ExportSettings
from cohortlens.analytics.export.template import Template
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure
from cohortlens.dashboard.cli import main
from tests.analytics.export.reading import all_shapes, everything_in, off_the_slide, squeezed, texts, written

AWKWARD = ["<b>", "=1+1", "$x$", "β≥2", "肺腺癌", "R&amp;D"]


def plot(*traces, **layout):
    return cohortlens.Result(headline="Plot", n=1, methods="", figures={"a": Figure("A", [*traces], layout)})


def hospital_template():
    """4:3, with an old slide that names a patient."""
    template = Presentation()
    old = template.slides.add_slide(template.slide_layouts[1])
    old.shapes.title.text = old.notes_slide.notes_text_frame.text = template.core_properties.title = (
        "Jane Roe"
    )
    template.save(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture(scope="module")
def curves():
    return cohortlens.run("survival", cohortlens.load("simulated-nsclc"), by="arm")


@pytest.fixture(scope="module")
def files(curves):
    frame = pl.DataFrame({"id": range(60), "months": range(1, 61), "dead": 1, "group": AWKWARD * 10})
    awkward = cohortlens.run(
        "survival", cohortlens.from_frame(frame), time="months", event="dead", by="group"
    )
    axes = {"xaxis": {"range": [0, 10]}, "yaxis": {"range": [0, 10]}}
    line = {"x": [0, 5, 20], "y": [0, 5, 5], "mode": "lines", "line": {"color": "#123456"}}
    cloud = np.random.default_rng(0).random((2, 6500)).round(3)

    def document(result, kind, template=None, **settings):
        return documents.of_result(result, kind, ExportSettings.parse(settings), template)

    journal = {"figure_size": "double-column"}
    cox = cohortlens.run("cox", cohortlens.load("gbsg2"), covariates=["horTh", "age", "tgrade"])
    mixed = [exhibit.of_figure(*one) for one in [(cox, "forest"), (curves, "curves"), (curves, "curves")]]
    panels = [exhibit.of_figure(result, "curves") for result in (curves, curves)]
    return written(
        {kind: document(awkward, kind) for kind in ("pptx", "pdf", "svg", "csv", "xlsx", "docx", "html")}
        | {
            "slide": document(curves, "pptx", figure="curves"),
            "template": document(curves, "pptx", Template(hospital_template()), figure="curves"),
            "single": document(curves, "pdf", figure_size="single-column"),
            "narrow": document(curves, "svg", figure_size="single-column"),
            "600 dpi": document(curves, "tiff", figure_size="single-column", dpi=600),
            "9 pt": document(curves, "svg", **journal, font_size=9),
            "grey": document(curves, "svg", **journal, greyscale=True),
            "restyled": document(
                curves,
                "svg",
                title="Mine",
                relabel={"Chemotherapy": "<SoC>"},
                recolour={"Chemotherapy": "#aa0000"},
            ),
            "panels": documents.of_exhibits(panels, "svg", ExportSettings(**journal)),
            "forest": document(cox, "svg", figure_size="single-column"),
            "forest at 89 mm": document(cox, "svg", figure_size="single-column", width_mm=89),
            "mixed panels": documents.of_exhibits(mixed, "svg", ExportSettings(**journal)),
            "secondary": document(cox, "pptx", figure="residuals"),
            "line": document(plot(line, **axes), "pptx"),
            "cloud": document(plot({"x": cloud[0], "y": cloud[1], "mode": "markers"}), "pptx"),
        }
    )


def shapes_of(content):
    return list(all_shapes(Presentation(io.BytesIO(content)).slides[0].shapes))


@pytest.mark.parametrize("kind", ["pptx", "svg", "xlsx", "docx", "html"])
def test_awkward_labels_come_out_as_typed(kind, files):
    assert set(AWKWARD) <= {text.strip() for text in texts(kind, files[kind])}


def test_awkward_labels_can_be_copied_from_a_pdf(files):
    found = squeezed(*texts("pdf", files["pdf"]))
    assert [label for label in AWKWARD if label not in found] == []


def test_a_csv_file_disarms_formulas_and_nothing_else(files):
    assert {*AWKWARD, "'=1+1"} - set(texts("csv", files["csv"])) == {"=1+1"}
    table = pl.DataFrame({"=a": ["+", "-1.5", "@x", "-2+3"], "b": [-0.1234567890123, None, float("nan"), 1]})
    assert spreadsheets.as_csv(table) == b"'=a,b\n+,-0.1234567890123\n-1.5,\n'@x,\n'-2+3,1.0\n"


def test_a_workbook_gives_back_each_value_in_its_own_cell():
    columns = {
        "*": [0.1234567890123456, None, -1e-300],
        "row": [1, -2, None],
        "^a$": [" <a> & b ", "{=1+1}", "two\nlines"],
        "flag": [True, None, False],
        **{f"gene {index}": [index, None, None] for index in range(30)},
    }
    table = pl.DataFrame(columns | {"on": [date(2021, 3, 4), None, None], "hr": [np.inf, np.nan, 2.0]})
    sheets = {"a/b": table, "about": table[:0], "odd": pl.DataFrame({"words": ["bell\a", "_x0041_"]})}
    content = spreadsheets.as_workbook(sheets | {"none": pl.DataFrame()}, [("Finding", "=A1")])
    book = openpyxl.load_workbook(io.BytesIO(content))
    assert book.sheetnames == ["a b", "About 2", "Odd", "None", "About"]
    read = {heading: cells for heading, *cells in book["a b"].iter_cols(values_only=True)}
    assert read == columns | {"on": [datetime(2021, 3, 4), None, None], "hr": ["inf", None, 2]}
    assert [cell.data_type for cell in book["About"][1]] == ["s", "s"]
    assert pl.read_excel(content, sheet_name="Odd").equals(sheets["odd"])


def test_a_curve_is_one_shape_and_a_risk_count_is_text(files):
    shapes = shapes_of(files["slide"])
    counts = [shape.text_frame.text for shape in shapes if shape.has_text_frame]
    assert counts.count("450") == 2
    widest = max((s for s in shapes if s.name == "Line" and "D55E00" in s.element.xml), key=lambda s: s.width)
    assert widest.width > Inches(6)
    assert not any(hasattr(shape, "image") for shape in shapes)


def test_a_line_in_powerpoint_passes_through_its_data_and_stops_at_the_axis(files):
    lines = [shape for shape in shapes_of(files["line"]) if shape.name == "Line"]
    [line] = [shape for shape in lines if "123456" in shape.element.xml]
    axes = [shape for shape in lines if shape is not line]
    width, height = max(axis.width for axis in axes), max(axis.height for axis in axes)
    points = [
        (int(p.get("x")) / width, (line.height - int(p.get("y"))) / height)
        for p in line.element.iter("{*}pt")
    ]
    assert np.array(points) * 10 == pytest.approx(np.array([(0, 0), (5, 5), (10, 5)]), abs=0.05)


def test_only_a_very_dense_layer_becomes_a_bitmap(files):
    assert [shape.name for shape in shapes_of(files["cloud"]) if hasattr(shape, "image")] == ["Dense points"]
    assert "0.4" in texts("pptx", files["cloud"])


def test_a_template_gives_its_size_and_none_of_its_old_slides(files):
    deck = Presentation(io.BytesIO(files["template"]))
    assert (deck.slide_width, len(deck.slides)) == (Inches(10), 1)
    assert "Jane Roe" not in everything_in(files["template"])
    assert off_the_slide(files["template"]) == []


def test_journal_sizes_are_in_real_millimetres_points_and_dots(files):
    page = pypdf.PdfReader(io.BytesIO(files["single"])).pages[0]
    assert float(page.mediabox.width) * 25.4 / 72 == pytest.approx(89, abs=0.1)
    tiff = Image.open(io.BytesIO(files["600 dpi"]))
    assert tiff.info["dpi"] == (600, 600)
    assert tiff.width == pytest.approx(89 / 25.4 * 600, abs=1)
    drawn = etree.fromstring(files["9 pt"])
    assert drawn.get("width") == f"{183 / 25.4 * 72:.2f}pt"
    scale = float(re.search(r"scale\(([\d.]+)\)", drawn.find("{*}g[@transform]").get("transform"))[1])
    tick = next(text for text in drawn.iter("{*}text") if text.text == "100")
    assert float(tick.get("font-size").removesuffix("px")) * scale == pytest.approx(9, abs=0.05)


def test_curves_keep_their_type_size_in_a_single_column(files):
    drawn = etree.fromstring(files["narrow"])
    scale = float(re.search(r"scale\(([\d.]+)\)", drawn.find("{*}g[@transform]").get("transform"))[1])
    assert theme.FONT_SIZE * scale == pytest.approx(7, abs=0.05)
    assert [text.text for text in drawn.iterfind(".//{*}text[@class='legendtext']")] == [
        "Chemotherapy",
        "Immunotherapy",
    ]


def placed(content):
    """The width of a figure in millimetres, and each panel's left, top and type size in points."""
    drawn = etree.fromstring(content)
    panels = (re.findall(r"[\d.]+", g.get("transform")) for g in drawn.iterfind("{*}g[@transform]"))
    width = round(float(drawn.get("width").removesuffix("pt")) * 25.4 / 72)
    return width, [(float(x), float(y), round(theme.FONT_SIZE * float(scale), 1)) for x, y, scale in panels]


def test_a_forest_too_wide_for_a_column_takes_two_unless_a_width_is_set(files):
    (wide, [(*_, kept)]), (narrow, [(*_, shrunk)]) = placed(files["forest"]), placed(files["forest at 89 mm"])
    assert (wide, kept, narrow) == (183, 7, 89)
    assert shrunk < 6


def test_a_panel_too_wide_for_half_a_row_takes_a_whole_one(files):
    width, (forest, left, last) = placed(files["mixed panels"])
    assert (width, forest[2], left[2], last[2]) == (183, 7, 7, 7)
    assert forest[1] < left[1]
    assert max(forest[0], left[0]) < 1


def test_a_script_is_told_that_its_figure_is_wider_than_it_asked(tmp_path):
    cox = cohortlens.run("cox", cohortlens.load("gbsg2"), covariates=["horTh", "age", "tgrade"])
    with pytest.warns(UserWarning, match="overlap at 89 mm, so it is 183 mm wide"):
        cox.save(tmp_path / "forest.svg", figure_size="single-column")


def test_a_later_figure_gives_its_slide_its_name_and_keeps_the_finding_under_it(files):
    slide = Presentation(io.BytesIO(files["secondary"])).slides[0]
    assert slide.shapes.title.text.endswith(": Proportional hazards")
    assert ["HR" in shape.text for shape in slide.shapes if shape.name == "Heading"] == [True]


def test_a_figure_with_its_own_finding_still_says_that_it_was_picked_from_many():
    cox = cohortlens.run("cox", cohortlens.load("gbsg2"), covariates=["horTh", "age"], picked="40 tests")
    title = exhibit.of_figure(cox, "univariable").slide_title
    assert title == f"{cox.figures['univariable'].finding} Picked from 40 tests."


def test_a_long_table_is_spread_over_slides_without_parting_a_variable_from_its_levels():
    rows = [(name, "1") for variable in range(9) for name in (f"Variable {variable}", "  yes", "  no")]
    table = exhibit.Exhibit(kind="table", headings=("Characteristic", "n"), rows=rows)
    pages = slide_layout.pages(slide_layout.Content("Table 1", [table]), slide_layout.WIDESCREEN)
    parts = [page.items[-1].rows[1:] for page in pages]
    assert [tuple(row) for part in parts for row in part] == rows
    assert [part[0][0][:8] for part in parts] == ["Variable"] * 2
    assert min(map(len, parts)) >= 9


def test_greyscale_has_no_colour_and_tells_curves_apart_by_dash(files):
    colours = re.findall(r"rgb\((\d+), (\d+), (\d+)\)", files["grey"].decode())
    assert colours
    assert all(red == green == blue for red, green, blue in colours)
    assert files["grey"].count(b"stroke-dasharray") == files["9 pt"].count(b"stroke-dasharray") + 1


def test_a_title_label_and_colour_change_wherever_they_stand(files):
    found = texts("svg", files["restyled"])
    assert "Mine" in found
    assert found.count("<SoC>") == 2
    assert b"Chemotherapy" not in files["restyled"]
    assert b"rgb(170, 0, 0)" in files["restyled"]
    assert b"rgb(0, 114, 178)" not in files["restyled"]


def test_panels_are_lettered_and_share_no_ids(files):
    assert {"A", "B", "Simulated data"} <= set(texts("svg", files["panels"]))
    ids = etree.fromstring(files["panels"]).xpath("//@id")
    assert len(ids) == len(set(ids)) > 0


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--out", "a.gif"], "must end in one of"),
        (["--out", "nowhere/a.pdf"], "no folder"),
        (["--out", "a.pdf", "--figure", "pie"], "no figure named 'pie'"),
        (["--out", "a.pdf", "--relabel", "Placebo=>Control"], "Nothing is labeled 'Placebo'"),
        (["--out", "a.pdf", "--recolour", "Chemotherapy=>red"], "like #cc0000"),
        (["--out", "a.pptx", "--template", "a.pdf"], "not a PowerPoint file"),
        (["--out", "a.pdf"], "Install Chrome"),
    ],
)
def test_what_cannot_be_written_says_why_and_leaves_the_old_file(
    flags, reason, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(chrome.Chromium, "find_browser", lambda **_: None)
    (tmp_path / "a.pdf").write_text("earlier")
    assert main(["survival", "simulated-nsclc", "--by", "arm", *flags]) == 2
    assert reason in capsys.readouterr().err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
