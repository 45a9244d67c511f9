import pytest
from playwright.sync_api import expect

from cohortlens.data.store import datasets
from tests.browser.uploading import accept, choose, open_files, upload
from tests.data.datahub import local_datahub

TRIAL = """patient_id,group,age,tumour_state,joined,time,status
A,new,50,shrank,0,3,2
B,old,61,grew,2,5,1
C,new,72,same,1,8,2
D,old,48,grew,4,13,2
"""
_DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    const drop = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
    document.querySelector(".drop-zone").dispatchEvent(drop);
}"""


def test_a_dropped_file_is_corrected_saved_renamed_and_deleted(dashboard):
    page = dashboard.open(tab="data").page
    page.evaluate(_DROP, ["cut.csv", TRIAL[:-8]])
    expect(page.locator(".refusal")).to_contain_text("cut.csv, line 5")
    page.evaluate(_DROP, ["dropped.csv", TRIAL])
    page.locator(".question").get_by_role("button", name="2 is the event (n = 3)").click()
    expect(page.locator(".fold", has_text="survival")).to_contain_text("3 events, 1 censored")
    dashboard.click("survival")
    choose(dashboard, "Unit", "months")
    choose(dashboard, "At risk from", "joined")
    choose(dashboard.click("Treatment arm"), "Treatment arm", "group")
    choose(dashboard, "Control arm", "old")
    expect(page.get_by_label("Control arm")).to_have_value("old")
    dashboard.click("Variables")
    page.get_by_label("Role of tumour_state").select_option("after_baseline")
    dashboard.settle().click("Derived variables").click("Merged levels")
    page.get_by_label("grew becomes").fill("no response")
    page.get_by_label("same becomes").fill("no response")
    page.get_by_label("New name").fill("responded")
    dashboard.click("Add variable").click("Variables").click("age")
    page.get_by_label("Label of the variable").fill("Age at <b>entry</b>")

    cohort = datasets.open_dataset(accept(dashboard))
    assert (cohort.endpoint("survival").event_values, cohort.endpoint("survival").unit) == (("2",), "months")
    assert cohort.endpoint("survival").entry == "joined"
    assert cohort.treatment.levels == ("old", "new")
    assert cohort.variable("age").label == "Age at <b>entry</b>"
    assert cohort.variable("responded").levels == ("no response", "shrank")
    assert cohort.variable("responded").role == "after_baseline"
    expect(page.locator("#count")).to_have_text("4 of 4 patients")

    dashboard.go(tab="data")
    page.locator("li", has_text="dropped").get_by_role("button", name="Rename").click()
    page.get_by_label("New name").fill("Trial seven")
    dashboard.click("Save name")
    expect(page.locator("#dataset")).to_contain_text("Trial seven")
    page.once("dialog", lambda dialog: dialog.accept())
    page.locator("li", has_text="Trial seven").get_by_role("button", name="Delete").click()
    expect(page.locator("#dataset")).to_contain_text("simulated-nsclc")
    assert datasets.find(cohort.dataset_id) is None


def test_a_study_is_downloaded_joined_by_path_and_stacked_by_upload(dashboard, tmp_path, monkeypatch):
    (lab := tmp_path / "lab.csv").write_text("patient_id,ldh\nA,200\nB,340\n")
    page = dashboard.open(tab="data").page
    with local_datahub(monkeypatch):
        page.get_by_label("A public cBioPortal study").fill("tiny_study")
        dashboard.click("Download")
    dashboard.click("Add files")
    page.get_by_label("A file or folder on this computer").fill(str(lab))
    dashboard.click("Read")
    expect(page.locator("#review-summary")).to_have_text("2 patients with 2 clinical variables.")
    dashboard.click("Cancel")

    for name, text in {
        "east": "id,age,sex,PRIORTX\nA,50,F,3\n",
        "west": "id,age,sex,PRIORTXC\nB,60,M,4\n",
    }.items():
        (tmp_path / f"{name}.csv").write_text(text)
    upload(dashboard, tmp_path / "east.csv", tmp_path / "west.csv").click("Columns that differ").click("Pair")
    assert datasets.open_dataset(accept(dashboard)).column("PRIORTX").to_list() == [3, 4]


def test_dates_are_picked_for_an_endpoint_and_a_taken_name_is_refused(dashboard, tmp_path):
    rows = [f"P{n},2020-01-01,2020-02-01,{'2020-12-31' * (n < 3)},2021-0{n + 1}-01" for n in range(6)]
    header = "patient_id,Date of diagnosis,Date of surgery,Date of death,Last contact"
    (path := tmp_path / "dated.csv").write_text("\n".join([header, *rows]))
    page = upload(dashboard, path).page
    expect(page.locator(".question")).to_contain_text("From which date does OS count?")
    dashboard.click("Add an endpoint")
    page.get_by_label("Name, from dates").fill("os")
    dashboard.click("Add from dates")
    expect(page.get_by_text("os is already an endpoint")).to_be_visible()

    accept(dashboard)
    assert "From which date does OS count?" in dashboard.go(tab="survival").status
    dashboard.click("Open the review")
    choose(dashboard.click("OS"), "Start date", "Date of diagnosis")
    expect(page.locator(".question")).to_have_count(0)
    expect(page.locator(".fold", has_text="3 events")).to_contain_text("Date of diagnosis to Date of death")
    cohort = datasets.open_dataset(accept(dashboard))
    assert cohort.numbers(cohort.endpoint("OS").time)[0] == pytest.approx(365 / 30.4375)


def test_a_dataset_is_updated_with_a_newer_file_and_that_is_undone(dashboard, tmp_path):
    rows = ["patient_id,os_months,os_status", "A,3,Dead", "B,5,Alive", "C,8,Alive"]
    (first := tmp_path / "march.csv").write_text("\n".join(rows))
    (newer := tmp_path / "april.csv").write_text("\n".join([*rows, "D,2,RIP"]))
    dataset, page = open_files(dashboard, first), dashboard.page
    dashboard.go(tab="data")
    page.locator("li", has_text="march").get_by_role("button", name="Update with a newer file").click()
    expect(page.get_by_text("Drop the newer files here")).to_be_visible()
    upload(dashboard, newer).click("RIP: event (n = 1)")
    expect(page.locator("#changes")).to_contain_text("OS: 2 events, 2 censored (was 1 event, 2 censored)")
    assert accept(dashboard) == dataset
    expect(page.locator("#count")).to_have_text("4 of 4 patients")
    dashboard.go(tab="data")
    page.locator("li", has_text="march").get_by_role("button", name="Undo last change").click()
    expect(page.locator("li", has_text="march")).to_contain_text("3 patients")
