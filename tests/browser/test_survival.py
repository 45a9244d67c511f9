"""The Cox, competing-risks, subgroup and best-cut cards, by clicks."""

OVERLAPPING_OR_CLIPPED_TEXT = """() => {
    const frame = document.querySelector('#figure .main-svg').getBoundingClientRect();
    const boxes = [...document.querySelectorAll('#figure .main-svg text')]
        .filter(node => node.textContent.trim())
        .map(node => [node.textContent, node.getBoundingClientRect()]);
    const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
    const outside = box => box.left < frame.left - 1 || box.right > frame.right + 1
        || box.top < frame.top - 1 || box.bottom > frame.bottom + 1;
    const covers = (box, at) => boxes.slice(0, at).some(([, other]) => meet(box, other));
    return boxes.filter(([, box], at) => outside(box) || covers(box, at)).map(([words]) => words);
}"""


def assert_legible(dashboard):
    assert dashboard.page.evaluate(OVERLAPPING_OR_CLIPPED_TEXT) == []


def test_a_cox_model_leads_to_curves_and_competing_risks(dashboard):
    dashboard.open(tab="cox", covariates=["arm", "stage"]).choose("Stratify by", "Sex")
    assert "Immunotherapy vs Chemotherapy: HR 0.7" in dashboard.headline
    assert_legible(dashboard)
    assert_legible(dashboard.click("Proportional hazards"))

    dashboard.click("Adjusted").click_mark("#figure .point", 4)
    assert "ranged over 3 groups" in dashboard.headline

    dashboard.click("Competing risks").choose("Cause of interest", "Death without progression")
    assert dashboard.headline.startswith("Death without progression: cumulative incidence")
    assert_legible(dashboard)
    assert_legible(dashboard.go(tab="survival", replace={"by": ["sex", "histology", "liver_metastases"]}))
    assert "8 groups" in dashboard.headline


def test_a_subgroup_s_mark_opens_its_curves_and_a_marker_can_be_cut(dashboard):
    dashboard.open(tab="subgroups", variables=["pdl1"], cut=["pdl1=50"])
    assert "The effect differs by PD-L1 score" in dashboard.headline
    assert_legible(dashboard)
    [marks] = [trace for trace in dashboard.traces if trace.get("name") == "estimates"]
    dashboard.click_mark("#figure .point", 2)
    assert f"HR {marks['x'][2]:.2f}" in dashboard.headline

    dashboard.go(tab="cutpoint", filters=[], replace={"marker": "albumin", "resamples": 50})
    assert dashboard.headline.startswith("Albumin best separates overall survival")
    assert_legible(dashboard)
