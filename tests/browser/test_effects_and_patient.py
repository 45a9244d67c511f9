from playwright.sync_api import expect

FEW = {"features": ["pdl1", "age"], "horizon": 18}


def test_a_leaf_opens_its_curves(dashboard):
    dashboard.open(tab="treatment-effect", **FEW).click("Tree")
    size = dashboard.traces[2]["text"][0].split("n = ")[1].split(" ")[0]
    dashboard.click_mark("#figure .bars .point", 0)
    assert "tab=survival" in dashboard.page.url
    expect(dashboard.page.locator("#count")).to_contain_text(f"{size} of 900")


def test_a_typed_patient_stays_out_of_the_address_and_gives_way_to_a_picked_one(dashboard):
    dashboard.open(tab="patient", models=["cox"], **FEW).click("Type in a new patient")
    dashboard.page.get_by_label("Age (years)").fill("117")
    dashboard.click("Predict")
    expect(dashboard.page.locator("#headline")).to_contain_text("Age lies outside the training data")
    assert "values" not in dashboard.page.url
    dashboard.choose("Patient", "SIM-002")
    expect(dashboard.page.locator("#figure")).to_contain_text("58 years")
    assert "SIM-002" not in dashboard.page.url
