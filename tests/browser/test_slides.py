"""Exports, the preview, the Slides page and Present mode, as a user drives them."""

import pytest
from playwright.sync_api import expect

from tests.export.reading import squeezed, texts

pytestmark = pytest.mark.usefixtures("empty_home")


def download(dashboard, *buttons):
    with dashboard.page.expect_download() as arriving:
        for name in buttons:
            dashboard.click(name)
    return arriving.value.path().read_bytes()


def titles(page):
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
    dashboard.settle().click("Close")

    dashboard.go(tab="slides").click("New").click("Text slide")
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
