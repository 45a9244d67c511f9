from playwright.sync_api import expect


def test_a_model_is_kept_applied_to_other_patients_and_deleted(dashboard):
    page = dashboard.open("gbsg2", "predict", where=["age < 55"], models=["cox"], folds=2).page
    assert "cross-validated C-index" in dashboard.headline
    dashboard.click("Keep this model").type("Model name", "<i>younger")
    expect(page.locator("#headline")).to_contain_text("<i>younger gave")

    dashboard.go(filters=[])
    assert "external C-index" in dashboard.headline
    expect(page.locator("#result-notes")).to_contain_text("because they were in the training data")

    page.on("dialog", lambda question: question.accept())
    dashboard.click("Delete")
    expect(page.locator("#headline")).to_contain_text("No model is kept yet")
