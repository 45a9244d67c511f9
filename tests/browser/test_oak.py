"""The published result of OAK, from the workbook to a figure."""

from playwright.sync_api import expect

from tests.browser.uploading import open_files


def test_upload_clicks_reload_and_export(dashboard, oak_workbook):
    open_files(dashboard, oak_workbook, leave_out=["POPLAR_Clinical_Data"])
    page = dashboard.click("Survival").page
    for published in ("13.8 months", "9.6 months", "HR 0.73 (95% CI 0.62–0.86)"):
        expect(page.locator("#headline")).to_contain_text(published)

    dashboard.choose("Add a filter", "TC3IC3")
    page.locator("#filter-levels").get_by_text("TC3 or IC3 (").click()
    dashboard.click("Apply filter")
    expect(page.locator("#headline")).to_contain_text("HR 0.41")
    page.reload()
    expect(page.locator("#headline")).to_contain_text("HR 0.41")
    expect(page.locator("#count")).to_have_text("137 of 850 patients")

    with page.expect_download() as download:
        dashboard.settle().click("Export").click("SVG")
    assert "HR 0.41" in download.value.path().read_text()
    page.go_back()
    expect(page.locator("#headline")).to_contain_text("HR 0.73")
