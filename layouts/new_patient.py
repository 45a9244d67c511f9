"""The form in which a new patient is typed. assets/patient.js reads it."""

from typing import Any

import numpy as np
from dash import dcc, html

from cohortlens.analytics.case.profile import characteristics
from cohortlens.analytics.modelling.features import MOST_LEVELS
from cohortlens.data.cohort import Cohort
from cohortlens.data.variables import GENOMIC_BLOCKS, Variable
from cohortlens.layouts.page import Values
from cohortlens.layouts.widgets import go_button, labelled, menu

_MOST_CLINICAL = 40
_MOST_GENES = 16


def new_patient_form(cohort: Cohort, options: Values) -> html.Div:
    entries = [entry for entry in options.get("values") or () if isinstance(entry, str)]
    named = [cohort.variables[name] for name in options.get("features") or () if name in cohort.variables]
    offered = dict.fromkeys([*characteristics(cohort)[:_MOST_CLINICAL], *named, *_commonest_genes(cohort)])
    form = [
        html.Div([_field(v, entries) for v in offered if len(v.levels) <= MOST_LEVELS], className="fields"),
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
