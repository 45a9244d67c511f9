"""The form in which a new patient is typed. assets/patient.js reads it."""

from typing import Any

import numpy as np
from dash import dcc, html

from cohortlens.analytics.features.patient.profile import characteristics
from cohortlens.analytics.features.prediction import kept_models
from cohortlens.analytics.inputs.predictors import MOST_LEVELS
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.data.variables import CLINICAL_BLOCKS, GENOMIC_BLOCKS, NOT_PROFILED, Variable
from cohortlens.layouts.page import Values
from cohortlens.layouts.widgets import go_button, labelled, menu

_MOST_CLINICAL = 40
_MOST_GENES = 16
_MOST_INPUTS = 250


def new_patient_form(cohort: Cohort, options: Values) -> html.Div:
    named = [cohort.variables[name] for name in options.get("features") or () if name in cohort.variables]
    return _form([*characteristics(cohort)[:_MOST_CLINICAL], *named, *_commonest_genes(cohort)], options)


def kept_patient_form(_cohort: Cohort, options: Values) -> html.Div:
    """Asks for what the model uses, whatever the open cohort holds."""
    try:
        needs = kept_models.opened(str(options.get("model")))[0].model.needs
    except InputError:
        return html.Div(go_button("Train a model", {"tab": "predict"}, "link"))
    switches = []
    if any(variable.missing_label == NOT_PROFILED for variable in needs):
        label: list[Any] = [{"label": "Sequenced: genes left blank have no alteration", "value": "on"}]
        switch = dcc.Checklist(label, ["on"] * bool(options.get("sequenced")), id={"sequenced": 0})
        switches.append(html.Div(switch, className="field switch"))
    clinical_first = sorted(needs, key=lambda variable: variable.block not in CLINICAL_BLOCKS)
    return _form(clinical_first[:_MOST_INPUTS], options, *switches)


def _form(variables: list[Variable], options: Values, *more: Any) -> html.Div:
    entries = [entry for entry in options.get("values") or () if isinstance(entry, str)]
    offered = [variable for variable in dict.fromkeys(variables) if len(variable.levels) <= MOST_LEVELS]
    form = [
        html.Div([_field(variable, entries) for variable in offered], className="fields"),
        *more,
        html.Div(
            [
                html.Button("Predict", id="predict-new-patient", className="primary"),
                html.Span(
                    "Leave blank what is not known. These values stay out of the address.", className="muted"
                ),
            ],
            className="row",
        ),
    ]
    title = "Change the new patient's values" if entries else "Type in a new patient"
    parts: list[Any] = [menu(title, *form)]
    if entries:
        parts.append(go_button("Back to the cohort's patients", {"options": {"values": None}}, "link"))
    return html.Div(parts, className="row new-patient")


def _field(variable: Variable, entries: list[str]) -> html.Div:
    prefix, name = f"{variable.name}=", {"typed": variable.name}
    value = next((entry.removeprefix(prefix) for entry in entries if entry.startswith(prefix)), None)
    if variable.kind == "number":
        return labelled(
            variable.axis_title, dcc.Input(value, id=name, autoComplete="off", inputMode="numeric")
        )
    levels = list(variable.levels)
    return labelled(
        variable.label, dcc.Dropdown(levels, value, id=name, placeholder="not known", searchable=False)
    )


def _commonest_genes(cohort: Cohort) -> list[Variable]:
    genes = [v for v in cohort.variables.values() if v.block in GENOMIC_BLOCKS and v.kind == "category"]
    altered = cohort.records.get("alterations")
    if altered is not None and len(genes) > _MOST_GENES:
        counts = dict(altered["gene"].value_counts().iter_rows())
        genes = [
            genes[index] for index in np.argsort([-counts.get(gene.name, 0) for gene in genes], kind="stable")
        ]
    return genes[:_MOST_GENES]
