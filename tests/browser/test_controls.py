"""Each control does what it shows."""

from playwright.sync_api import expect

from tests.browser.uploading import open_files


def options(dashboard):
    return dashboard.page.evaluate("cohortLens.asked().options")


def search_and_enter(dashboard, label, text):
    dashboard.field(label).locator(".dash-dropdown").click()
    dashboard.page.locator(".dash-dropdown-search").fill(text)
    dashboard.page.keyboard.press("Enter")
    return dashboard.settle()


def test_long_lists_keep_every_tick_and_find_a_patient_by_identifier_not_by_row(dashboard, tmp_path):
    # Patient 282 is in row 119, and row 282 holds patient 119.
    rows = [[401 - n, n % 37 + 1, n % 3 > 0, *((n * k) % 41 for k in range(310))] for n in range(1, 401)]
    header = ["patient_id", "os_months", "os_event", *(f"m{k:03}" for k in range(310))]
    (path := tmp_path / "wide.csv").write_text("\n".join(",".join(map(str, row)) for row in [header, *rows]))
    open_files(dashboard, path)
    dashboard.go(tab="predict", replace={"features": ["m001"], "models": ["cox"], "folds": 3})
    dashboard.choose("Features", "m305", "m002", "m309")
    assert options(dashboard)["features"] == ["m001", "m305", "m002", "m309"]

    search_and_enter(dashboard.click("Explain"), "Patient", "282")
    expect(dashboard.field("Patient")).to_have_text("Patient282")
    assert options(dashboard)["patient"] == "@119"
    expect(dashboard.page.locator("#tiles")).to_contain_text("Waterfall")

    dashboard.go(where=["m001 != 37"])
    expect(dashboard.page.locator("#result .notes")).to_contain_text("has no waterfall")
    dashboard.choose("Variable", "m003").click("Reset the options")
    assert list(options(dashboard)) == ["features", "models", "folds"]

    dashboard.go(tab="predict").field("Features").locator(".dash-dropdown").click()
    dashboard.page.locator(".dash-dropdown-search").fill("m308")
    expect(dashboard.page.locator(".dash-dropdown-option")).to_have_text(["m308"])
    dashboard.page.locator(".dash-dropdown-search").fill("")
    expect(dashboard.page.locator(".dash-dropdown-option").nth(6)).to_be_visible()


def test_a_covariate_leaves_the_rows_and_options_that_still_apply(dashboard):
    dashboard.open(tab="cox", covariates=["age", "sex"])
    # A rare change's interval ends in an arrow, whose trace moves those of the text along.
    dashboard.choose("Covariates", "ATM R250*")
    cells = [cell for trace in dashboard.traces if trace["mode"] == "text" for cell in trace["text"]]
    drawn = dashboard.page.locator("#figure .textpoint text").all_text_contents()
    assert len([*filter(str.strip, drawn)]) == len([*filter(str.strip, cells)])

    chosen = {"reference": ["stage=IVB"], "interactions": ["arm:sex"]}
    dashboard.go(replace={"covariates": ["arm", "sex", "stage"], **chosen}).choose("Covariates", "Age")
    assert options(dashboard).items() >= chosen.items()
    dashboard.choose("Covariates", "Stage")
    assert (options(dashboard)["reference"], options(dashboard)["interactions"]) == (None, ["arm:sex"])
    expect(dashboard.page.locator("#toast")).to_contain_text("Reference levels")


def test_a_pick_replaces_the_grouping_and_a_subgroup_is_crossed_with_it(dashboard):
    page = dashboard.open("gbsg2", "survival").choose("Group by", "Tumor grade").page
    assert options(dashboard) == {"by": ["tgrade"]}
    expect(dashboard.choose("And by", "Tumor grade").field("And by")).to_contain_text("nothing else")
    dashboard.click("Type a filter").type("Filter, then Enter", "age >= 80 and age <= 50")
    expect(page.locator("#toast")).to_contain_text("No patient has 80 ≤ Age ≤ 50")
    dashboard.type("Filter, then Enter", "age >= 60").click("Saved subgroups").type("New subgroup", "Older")
    dashboard.click("Clear").choose("Saved subgroups", "Older")
    expect(page.locator("#figure")).to_contain_text("Not Older / III")

    page.get_by_title("Delete Older").click()
    dashboard.click("Restore Older")
    page.get_by_title("Delete Older").click()
    dashboard.settle().go(filters=["gone = 1"])
    expect(page.locator("#count")).to_contain_text("cannot be applied")


def test_a_double_click_acts_once_and_every_page_is_in_reach_at_1024_px(dashboard):
    page = dashboard.open("gbsg2", "flow").page
    added = []
    page.on("request", lambda request: request.url.endswith("decks/add") and added.append(request))
    page.get_by_text("Add to slides").dblclick()
    dashboard.settle().page.evaluate("localStorage.clear()")
    assert len(added) == 1
    page.set_viewport_size({"width": 1024, "height": 720})
    expect(page.locator("#pages button").last).to_be_in_viewport(ratio=1)
