"""Exports, the preview, the Slides page and Present mode, as a user drives them."""

import io
from collections import Counter

import pytest
from playwright.sync_api import expect
from pptx import Presentation

import cohortlens
from cohortlens.data.loading import load_and_save
from tests.analytics.export.reading import all_shapes, off_the_slide, paragraphs, squeezed, texts

pytestmark = pytest.mark.usefixtures("empty_home")


def download(dashboard, *buttons):
    with dashboard.page.expect_download() as arriving:
        for name in buttons:
            dashboard.click(name)
    return arriving.value.path().read_bytes()


def titles(page):
    page.wait_for_function("!document.querySelector('html[data-busy], #slides[data-busy]')")
    return [
        label.split(": ", 1)[1]
        for label in page.locator("#thumbnails button").evaluate_all("all => all.map(b => b.ariaLabel)")
    ]


def test_a_card_is_exported_as_previewed_and_then_edited_presented_and_kept_as_slides(dashboard):
    page = dashboard.open(tab="survival").page
    finding = dashboard.headline
    assert squeezed(finding) in squeezed(*texts("pptx", download(dashboard, "Export", "PowerPoint")))

    dashboard.click("Export").click("Preview, edit and size for a journal…")
    preview = page.locator("#preview")
    preview.get_by_label("Label: Chemotherapy").fill("<b>Standard")
    preview.get_by_label("Chemotherapy", exact=True).fill("#aa0000")
    preview.get_by_role("combobox", name="Size").select_option("single-column")
    expect(preview.locator(".remark")).to_contain_text("89 ×")
    expect(preview.locator(".paper")).to_contain_text("<b>Standard")
    figure = download(dashboard, "SVG")
    assert "<b>Standard" in texts("svg", figure)
    assert b"rgb(170, 0, 0)" in figure
    preview.get_by_text("Add to slides").click()
    expect(preview).to_contain_text("Added to your slides")
    dashboard.click("Close")

    dashboard.go(tab="slides").click("New").click("Text slide")
    assert len(titles(page)) == 2
    page.get_by_label("Title", exact=True).fill("Agenda")
    dashboard.click("Move up").click("Delete slide")
    curves = finding.replace("Chemotherapy", "<b>Standard")
    assert titles(page) == [curves]
    dashboard.click("Undo deletion")
    assert titles(page) == ["Agenda", curves]

    dashboard.click("Present")
    shown = page.locator("#presentation")
    expect(shown).to_contain_text("Agenda")
    page.keyboard.press("ArrowRight")
    expect(shown).to_contain_text("No. at risk")
    curve = shown.locator(".js-line").last.evaluate(
        """line => {
            const middle = line.getPointAtLength(line.getTotalLength() / 2);
            const { x, y } = middle.matrixTransform(line.getScreenCTM());
            return { x, y };
        }"""
    )
    page.mouse.move(curve["x"], curve["y"], steps=2)
    expect(shown.locator(".hovertext")).to_contain_text("% at")
    page.keyboard.press("Escape")
    expect(shown).to_have_count(0)

    page.route("**/decks/write", lambda route: route.fulfill(status=204), times=1)
    page.get_by_label("Speaker notes").fill("Typed while a save was lost")
    expect(page.locator("#deck-saved")).to_contain_text("Not saved yet")
    page.get_by_label("Speaker notes").blur()
    expect(page.locator("#deck-saved")).to_have_text("Saved")
    page.reload()
    page.locator("#thumbnails button").last.click()
    expect(page.get_by_label("Speaker notes")).to_have_value("Typed while a save was lost")


def test_a_deck_is_built_from_oak_presented_and_downloaded(dashboard, oak_workbook, tmp_path):
    oak = load_and_save(oak_workbook, sheets=["OAK_Clinical_Data"])
    features = {"features": ["btmb", "blSLD", "ECOGGR", "HIST", "METSITES", "TC3IC3"]}
    cards = [
        ("flow", None, {}),
        ("table-one", None, {"variables": ["BAGE", "SEX", "HIST", "ECOGGR"]}),
        ("survival", None, {}),
        ("associations", None, {}),
        ("roc", None, {"markers": ["btmb", "blSLD"]}),
        ("explain", "beeswarm", {"models": ["cox"], "folds": 3} | features),
        ("treatment-effect", "waterfall", features),
        ("treatment-effect", "upset", features),
        ("patient", "prediction", {"patient": "@2", "models": ["cox"]} | features),
    ]
    page = dashboard.open(oak.dataset_id, "flow", where=["BEP = Y"]).page
    findings = []
    for tab, figure, options in cards:
        findings.append(dashboard.go(tab=tab, replace=options, show=figure).headline)
        with page.expect_response("**/decks/add"):
            dashboard.click("Add to slides")
    dashboard.go(tab="slides")
    *whole, upset, predicted = titles(page)
    assert (whole, upset) == (findings[:-2], "Treatment effect: Upset forest")
    assert predicted.startswith("Predicted OS")
    assert predicted in findings[-1]
    expect(page.locator("#thumbnails .sheet")).to_have_count(len(cards))

    (tmp_path / "oak.pptx").write_bytes(file := download(dashboard, "Download", "PowerPoint"))
    slides = Presentation(io.BytesIO(file)).slides
    assert not any(hasattr(shape, "image") for slide in slides for shape in all_shapes(slide.shapes))
    dashboard.click("Present")
    for slide in slides:
        page.wait_for_function("document.querySelector('html:not([data-busy]) #presentation .sheet')")
        on_screen = squeezed(*page.locator("#presentation text").all_text_contents()).replace("\u200b", "")
        assert Counter(squeezed(*paragraphs(slide.element))) == Counter(on_screen)
        page.keyboard.press("ArrowRight")
    page.keyboard.press("Escape")
    assert slides[-1].shapes.title.text == f"Case 1: {predicted}"
    assert "For research use only" in "".join(paragraphs(slides[-1].element))
    assert oak.ids[1] not in "".join(
        paragraphs(slides[-1].element) + paragraphs(slides[-1].notes_slide.element)
    )
    assert off_the_slide(file) == []

    (tmp_path / "oak.toml").write_bytes(download(dashboard, "Download", "Recipe, to replay on new data"))
    assert f'patient = "{oak.ids[1]}"' in (tmp_path / "oak.toml").read_text()
    replayed = cohortlens.deck(tmp_path / "oak.toml")
    assert (replayed.changes, replayed.failures) == ({}, {})
