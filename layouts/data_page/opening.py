"""Ways to bring data in, and the datasets that are already here."""

from typing import Any

from dash import html

from cohortlens.analytics import wording
from cohortlens.data import examples, limits
from cohortlens.data.cohort import Cohort
from cohortlens.data.review import reviews
from cohortlens.data.store import datasets, workspace
from cohortlens.data.store.workspace import Item
from cohortlens.layouts.data_page.controls import button, does, field, form, section, text_box
from cohortlens.layouts.widgets import go_button, is_shared_server

_FORMATS = (
    "CSV, TSV, Excel, Parquet, SAS, SPSS, Stata or R; ADaM and REDCap; cBioPortal, GDC, GEO, Xena and SEER; "
    "MAF files and matrices. Files that are dropped together are joined by patient."
)


def layout(current: Cohort | None, renaming: object) -> html.Div:
    waiting = [
        html.P(
            [
                f"{review.name} is not saved yet. ",
                go_button("Continue its review", {"replace": {"review": review.id}}, "link"),
                " or ",
                button("discard it", does("discard", review=review.id), "link"),
            ],
            className="question",
        )
        for review in reviews.unfinished()
    ]
    saved = [_saved_row(item, current, item.id == renaming) for item in datasets.saved()]
    return html.Div(
        [
            *waiting,
            section("Open your data", *ways_in()),
            section("Saved datasets", html.Ul(saved, className="datasets")) if saved else None,
            section(
                "Examples", html.Ul([_example_row(name) for name in examples.names()], className="datasets")
            ),
        ],
        className="data-page",
    )


def ways_in(what: str = "files or a study folder") -> list[Any]:
    buttons = [
        button("Choose files", {"data-pick": "files"}, "primary"),
        button("Choose a folder", {"data-pick": "folder"}),
    ]
    zone = [
        html.Strong(f"Drop {what} here"),
        html.Div(buttons, className="row"),
        html.P(f"{_FORMATS} Up to {limits.FILE_BYTES // limits.GB} GB a file.", className="muted"),
    ]
    path = text_box(name="path", placeholder="~/trial/patients.xlsx", required=True)
    study = text_box(name="study", placeholder="luad_mskcc_2020", required=True)
    forms = [form(does("fetch"), field("A public cBioPortal study, by its ID", study), submit="Download")]
    if not is_shared_server():
        forms.insert(
            0, form(does("open_path"), field("A file or folder on this computer", path), submit="Read")
        )
    return [html.Div(zone, className="drop-zone"), html.Div(forms, className="other-ways"), activity()]


def activity() -> html.Div:
    """assets/data.js fills this with progress, or with the reason why a file could not be read."""
    return html.Div(id="data-activity", role="status")


def _saved_row(item: Item, current: Cohort | None, renaming: bool) -> html.Li:
    if renaming:
        name = field("New name", text_box(item.name, name="name", required=True, autoFocus=True))
        cancel = go_button("Cancel", {"replace": {}}, "quiet")
        return html.Li([form(does("rename", dataset=item.id), name, submit="Save name"), cancel])
    is_own = item.owner == workspace.current_user.get()
    facts = [
        wording.count(item.body["patients"], item.body["row_noun"]),
        wording.count(item.body["variables"], "variable"),
        *(["simulated"] if item.body["simulated"] else []),
        *(["shared with everyone here" if is_own else f"shared by {item.owner}"] if item.shared else []),
        *(["open now"] if current and current.dataset_id == item.id else []),
    ]
    actions = [button("Review" if is_own else "Copy and edit", does("review_again", dataset=item.id))]
    if is_own:
        actions.insert(0, button("Update with a newer file", does("update", dataset=item.id)))
        if earlier := datasets.earlier(item.id):
            before = wording.count(earlier.body["patients"], earlier.body["row_noun"])
            actions.append(
                button("Undo last change", does("undo", dataset=item.id), title=f"Back to {before}")
            )
        actions.append(go_button("Rename", {"replace": {"rename": item.id}}))
        if is_shared_server():
            sharing = does("share", dataset=item.id, shared=not item.shared)
            actions.append(button("Unshare" if item.shared else "Share", sharing))
        question = f"Permanently delete {item.name}, with its subgroups? Kept models and slides stay."
        actions.append(button("Delete", does("delete", dataset=item.id, confirm=question)))
    return _row(item.id, item.name, " · ".join(facts), actions)


def _example_row(name: str) -> html.Li:
    return _row(
        name, name, examples.description(name), [button("Copy and edit", does("review_again", dataset=name))]
    )


def _row(dataset: str, name: str, about: str, actions: list[Any]) -> html.Li:
    opens = go_button(name, {"dataset": dataset, "tab": "overview"}, "link")
    return html.Li([html.Div([opens, html.P(about, className="muted")]), *actions])
