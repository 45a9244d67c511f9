from playwright.sync_api import expect


def count(dashboard):
    return dashboard.page.locator("#count strong")


def test_clicks_and_drags_filter_and_can_be_undone(dashboard):
    page = dashboard.open("gbsg2", variables=["tgrade", "age"], outcomes=False).page
    dashboard.click_mark(".tile .point", 2)
    expect(count(dashboard)).to_have_text("161")
    dashboard.click_mark(".tile .point", 0)
    expect(count(dashboard)).to_have_text("242")
    dashboard.click("Invert")
    expect(count(dashboard)).to_have_text("444")

    box = page.locator(".tile .nsewdrag").nth(1).bounding_box()
    middle = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + 0.3 * box["width"], middle)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.6 * box["width"], middle, steps=4)
    page.mouse.up()
    expect(page.locator("#chips .chip").nth(1)).to_contain_text("39 ≤ Age ≤ 59")

    dashboard.click("Undo")
    expect(count(dashboard)).to_have_text("444")
    page.go_back()
    expect(page.locator("#chips .chip")).to_have_count(2)


def test_filters_combine_and_become_subgroups_to_compare(dashboard):
    page = dashboard.open("lung", "flow").page
    dashboard.choose("Add a filter", "Age").type("From", "81").click("Apply filter")
    expect(count(dashboard)).to_have_text("2")
    dashboard.click("Type a filter").type("Filter, then Enter", "meal.cal = missing")
    dashboard.click("OR")
    expect(count(dashboard)).to_have_text("49")
    dashboard.type("Filter, then Enter", "agee > 1")
    expect(page.locator("#toast")).to_contain_text("Did you mean age")

    dashboard.click("Saved subgroups").type("New subgroup", "<b>Frail</b>").click("Compare saved subgroups")
    expect(page.locator("#tiles")).to_contain_text("Not <b>Frail</b>")
    expect(page.locator("#result .footer")).to_contain_text("228 patients")


def test_the_patient_grid_sorts_all_rows_on_the_server(dashboard):
    page = dashboard.open("gbsg2", "patient-list", variables=["tsize"]).page
    for _ in range(2):
        page.locator('.ag-header-cell[col-id="1"]').click()
        dashboard.settle()
    expect(page.locator('.ag-row[row-index="0"] [col-id="1"]')).to_have_text("120")
    dashboard.go(where=["tsize < 100"])
    expect(page.locator('.ag-row[row-index="0"] [col-id="1"]')).not_to_have_text("120")


def test_one_click_compares_the_filtered_patients_with_the_rest(dashboard):
    dashboard.open("lung", where=["sex = 2"]).click("Compare with the rest")
    expect(dashboard.page.locator("#headline")).to_contain_text("vs All others: the clearest")
    expect(dashboard.page.locator("#tiles")).to_contain_text("log-rank p = 0.001")
