"""The controls that keep, share and delete models."""

from dash import dcc, html

from cohortlens.analytics.features.prediction import kept_models
from cohortlens.data.cohort import Cohort
from cohortlens.data.store import workspace
from cohortlens.layouts.page import Values
from cohortlens.layouts.widgets import go_button, is_shared_server, naming_menu


def opening_model(cohort: Cohort) -> Values:
    """The latest kept model whose clinical variables this cohort has."""
    present = {name.casefold() for name in cohort.variables}
    suited = (
        name
        for name, item in kept_models.by_name().items()
        if {variable.casefold() for variable in item.body["needs"]} <= present
    )
    return {"model": name} if (name := next(suited, None)) else {}


def keep_control(_cohort: Cohort, _values: Values, noun: str = "model") -> html.Div:
    return naming_menu(
        f"Keep this {noun}",
        "Model name",
        dcc.Input(id="model-name", maxLength=kept_models.LONGEST_NAME, autoComplete="off"),
        f"Keeps the final {noun} of the result below, to apply to other patients.",
        html.Button("Keep", id="keep-model", className="primary"),
    )


def manage_control(_cohort: Cohort, values: Values) -> html.Div:
    item = kept_models.by_name().get(str(values.get("model")))
    if item is None:
        return html.Div(go_button("Train a model", {"tab": "predict"}, "link"))
    buttons: list = [
        go_button("Open a new file to apply it to", {"tab": "data"}, "link"),
        go_button(
            "Score one patient", {"tab": "kept-patient", "options": {"model": values["model"]}}, "link"
        ),
    ]
    if item.owner == workspace.current_user.get():
        if is_shared_server():
            buttons.append(html.Button("Unshare" if item.shared else "Share", id={"share-model": item.id}))
        question = f"Permanently delete the model {item.name}?"
        buttons.append(
            dcc.ConfirmDialogProvider(html.Button("Delete"), id={"delete-model": item.id}, message=question)
        )
    return html.Div(buttons, className="row")
