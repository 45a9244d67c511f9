"""The peer for `click`: the survival page that one would write with Dash, pandas and lifelines."""

import sys

import pandas as pd
import plotly.graph_objects as go
from dash import Dash, Input, Output, dcc, html
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.statistics import logrank_test

patients = pd.read_parquet(sys.argv[1])
patients = patients.assign(dead=patients.os_status == "dead", drug=patients.arm == "drug")
app = Dash()
app.layout = [html.Button("Invert", id="filter"), html.H2(id="headline"), dcc.Graph(id="figure")]


@app.callback(Output("figure", "figure"), Output("headline", "children"), Input("filter", "n_clicks"))
def draw(clicks):
    kept = patients[~(patients.age >= 80 + (clicks or 0))]
    figure = go.Figure()
    for arm, group in kept.groupby("arm"):
        fit = KaplanMeierFitter().fit(group.os_months, group.dead)
        for (_, band), fill in zip(fit.confidence_interval_.items(), (None, "tonexty"), strict=True):
            figure.add_scatter(
                x=band.index, y=band, fill=fill, line={"shape": "hv", "width": 0}, mode="lines"
            )
        figure.add_scatter(x=fit.timeline, y=fit.survival_function_.iloc[:, 0], name=arm, line_shape="hv")
    drug, control = kept[kept.drug], kept[~kept.drug]
    p = logrank_test(drug.os_months, control.os_months, drug.dead, control.dead).p_value
    ratio = CoxPHFitter().fit(kept[["os_months", "dead", "drug"]], "os_months", "dead").hazard_ratios_["drug"]
    return figure, f"HR {ratio:.2f}, p = {p:.2g}"


app.run(port=int(sys.argv[2]))
