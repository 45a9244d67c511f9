"""The controls that keep, share and delete models."""

from dash import dcc, html

from cohortlens.analytics import kept_models
from cohortlens.data.cohort import Cohort
from cohortlens.data.store import workspace
from cohortlens.layouts.page import Values
from cohortlens.layouts.widgets import go_button, is_shared_server, naming_menu


def keep_control(_cohort: Cohort, _values: Values) -> html.Div:
    return naming_menu(
        "Keep this model",
        "Model name",
        dcc.Input(id="model-name", maxLength=kept_models.LONGEST_NAME, autoComplete="off"),
        "Keeps the final model of the result below, to apply to other patients.",
        html.Button("Keep", id="keep-model", className="primary"),
    )


def manage_control(_cohort: Cohort, values: Values) -> html.Div:
    item = kept_models.by_name().get(str(values.get("model")))
    if item is None:
        return html.Div(go_button("Train a model", {"tab": "predict"}, "link"))
    buttons: list = [go_button("Open a new file to apply it to", {"tab": "data"}, "link")]
    if item.owner == workspace.current_user.get():
        if is_shared_server():
            buttons.append(html.Button("Unshare" if item.shared else "Share", id={"share-model": item.id}))
        question = f"Delete the model {item.name} for good?"
        buttons.append(
            dcc.ConfirmDialogProvider(html.Button("Delete"), id={"delete-model": item.id}, message=question)
        )
    return html.Div(buttons, className="row")
