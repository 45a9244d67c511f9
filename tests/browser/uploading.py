"""Brings files in through the Data page, as a user does."""


def upload(dashboard, *paths, leave_out=()):
    """Choose files on the Data page, and stop in the review step. `leave_out` names sheets or tables."""
    page = dashboard.page
    if page.url == "about:blank":
        dashboard.open(tab="data")
    elif not page.locator(".drop-zone").count():
        dashboard.go(tab="data", replace={})
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose files").click()
    chooser.value.set_files([str(path) for path in paths])
    page.wait_for_selector(".review, .refusal")
    dashboard.settle()
    if leave_out:
        dashboard.click("Sheets and tables")
    for table in leave_out:
        choose(dashboard, table, "left out")
    return dashboard


def choose(dashboard, label, choice):
    """Pick from the list of the review step whose label starts with this text."""
    dashboard.page.locator(f'label.entry:has(> span:text("{label}")) select').first.select_option(
        label=choice
    )
    return dashboard.settle()


def accept(dashboard):
    """Save what is in review and open it. Returns the dataset's ID."""
    dashboard.page.get_by_role("button", name="Save and open").click()
    dashboard.page.wait_for_selector(".review", state="detached")
    dashboard.settle()
    return dashboard.page.evaluate("cohortLens.view().dataset")


def open_files(dashboard, *paths, leave_out=()):
    """Upload files and accept the review as it stands. Returns the dataset's ID."""
    return accept(upload(dashboard, *paths, leave_out=leave_out))
