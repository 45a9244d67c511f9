import cohortlens
from cohortlens.analytics import wording


def test_a_kept_signature_scores_a_picked_and_a_typed_patient_as_it_does_a_file(dashboard):
    dashboard.open("simulated-expression", "signature", combination="LASSO", candidates=2)
    dashboard.click("Keep this signature").type("Model name", "Two genes")
    dashboard.page.wait_for_url("**tab=apply**")
    dashboard.settle().click("Score one patient")
    cohort = cohortlens.load("simulated-expression")
    first = cohortlens.run("apply", cohort, model="Two genes").tables["predictions"].row(0, named=True)
    expected = f"{wording.percent(first['predicted'], 1)}: {first['risk_group'].lower()}"
    assert expected in dashboard.headline

    dashboard.click("Type in a new patient")
    for label in dashboard.page.locator(".new-patient .fields label").all_inner_texts():
        dashboard.page.get_by_label(label, exact=True).fill(str(cohort.column(label)[0]))
    dashboard.click("Predict")
    dashboard.page.get_by_text("Change the new patient's values").wait_for()
    assert expected in dashboard.settle().headline
    assert "values" not in dashboard.page.url
    cohortlens.models.delete("Two genes")
