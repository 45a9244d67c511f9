"""A click on a row of a forest or an upset plot opens that row."""

from playwright.sync_api import expect

# Where a value of an x-axis meets a row, in the window.
_PLACE = """([axis, x, y]) => {
    const plot = document.querySelector('#figure .js-plotly-plot');
    const [box, { [axis]: across, yaxis: down }] = [plot.getBoundingClientRect(), plot._fullLayout];
    return [box.left + across._offset + across.d2p(x), box.top + down._offset + down.d2p(y)];
}"""


def click_at(dashboard, axis, x, y):
    dashboard.page.locator("#figure").scroll_into_view_if_needed()
    left, top = dashboard.page.evaluate(_PLACE, [axis, x, y])
    dashboard.page.mouse.move(left - 1, top)
    dashboard.page.mouse.move(left, top)
    dashboard.page.wait_for_selector(".js-plotly-plot.linked")
    dashboard.page.mouse.click(left, top)
    return dashboard.settle()


def estimates(dashboard):
    return next(trace for trace in dashboard.traces if trace.get("name") == "estimates")


def test_a_click_under_the_next_row_s_mark_opens_the_row_that_was_clicked(dashboard):
    dashboard.open(tab="treatment-effect", features=["pdl1", "age", "sex"], horizon=18).click("Upset forest")
    marks = estimates(dashboard)
    row = max(range(1, len(marks["x"]) - 1), key=lambda y: abs(marks["x"][y] - marks["x"][y + 1]))
    click_at(dashboard, "xaxis3", marks["x"][row + 1], row + 0.2)
    assert dashboard.page.evaluate("cohortLens.view().filters") == marks["customdata"][row][0]


def test_a_cox_row_for_one_histology_opens_the_curves_of_that_histology(dashboard):
    marks = estimates(dashboard.open(tab="cox", interactions=["arm:histology"]))
    row = marks["y"][[click[2] for click in marks["customdata"]].index(["histology = Squamous"]) + 1]
    click_at(dashboard, "xaxis", 1, row)
    expect(dashboard.page.locator("#count")).to_contain_text("225 of 900")
    assert "for Immunotherapy vs" in dashboard.headline
    assert "ranged over 4 groups" in dashboard.choose("And by", "Sex").headline


def test_a_row_s_label_opens_what_its_mark_does(dashboard):
    dashboard.open(tab="subgroups", variables=["sex"]).click_mark("#figure .textpoint:has-text('Female')")
    assert dashboard.page.evaluate("cohortLens.view().filters") == ["sex = Female"]
