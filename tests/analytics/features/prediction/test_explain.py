import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import cohortlens
from cohortlens.analytics.core.result import plain

STAGES = {"I": 0.0, "II": 0.7, "III": 1.6}


@pytest.fixture(scope="module")
def frame():
    """The log-odds are 1.5 × marker plus a step for each stage. `noise` does nothing."""
    rng, size = np.random.default_rng(0), 400
    marker, stage = rng.normal(size=size), rng.choice(list(STAGES), size)
    odds = 1.5 * marker + np.vectorize(STAGES.get)(stage) - 0.7
    return pl.DataFrame(
        {
            "patient_id": [f"MRN{number}" for number in range(size)],
            "marker": marker,
            "stage": stage,
            "noise": rng.normal(size=size),
            "site": np.where(np.arange(size) < 300, "home", "<i>away"),
            "relapse": np.where(rng.random(size) < expit(odds), "yes", "no"),
            "coin": rng.choice(["yes", "no"], size),
            "size": 2 * marker**2 + rng.normal(size=size),
        }
    )


def explain(frame, **options):
    usual = {"outcome": "relapse", "features": "marker,stage,noise", "folds": 3, "trees": 40}
    return cohortlens.run("explain", cohortlens.from_frame(frame), **usual | options)


@pytest.mark.parametrize(
    ("model", "scale"),
    [("logistic", "log-odds"), ("xgboost", "log-odds"), ("forest", "probability"), ("knn", "probability")],
)
def test_shap_adds_up_to_the_prediction_on_the_scale_that_the_axis_names(frame, model, scale):
    result = explain(frame, models=model, patient="MRN7")
    summary, table = result.summary, result.tables["shap"]
    output = summary["base"] + result.tables["contributions"]["shap"].sum()
    assert (expit(output) if scale == "log-odds" else output) == pytest.approx(summary["predicted"], abs=1e-5)
    assert table.filter(patient="MRN7")["prediction"].item() == pytest.approx(output, abs=1e-5)
    assert table.columns[3:] == ["SHAP marker", "SHAP stage", "SHAP noise"]
    assert scale in result.figures["beeswarm"].layout["xaxis"]["title"]["text"]
    bars = result.figures["waterfall"].traces[1]
    assert bars["base"][-1] + bars["x"][-1] == pytest.approx(output)
    assert "MRN" not in json.dumps(
        plain([result.headline, result.notes, [f.spec() for f in result.figures.values()]])
    )


@pytest.mark.parametrize("model", ["logistic", "knn"])
def test_shaps_own_plots_draw_the_tables_values(frame, model):
    import shap
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    result = explain(frame, models=model, patient="MRN7")
    found, table = result.to_shap(), result.tables["shap"]
    assert found.base_values + found.values.sum(axis=1) == pytest.approx(table["prediction"].to_numpy())
    assert found.data[:, 0].tolist() == frame["marker"].to_list()
    assert found.values[:, 0].tolist() == table["SHAP marker"].to_list()
    drawn = shap.plots.beeswarm(found, show=False)
    assert drawn.get_yticklabels()[-1].get_text().lower() == "marker"
    pyplot.close()
    shap.plots.waterfall(found[7], show=False)
    labels = [label.get_text().lower() for label in pyplot.gcf().axes[0].get_yticklabels()]
    pyplot.close()
    assert f"{frame['stage'][7]} = stage".lower() in labels


def test_a_result_without_shap_values_says_so():
    with pytest.raises(cohortlens.InputError, match="no SHAP values"):
        cohortlens.run("overview", cohortlens.load("gbsg2")).to_shap()


def test_each_drawn_dot_is_its_own_patients_value(frame):
    result = explain(frame, models="logistic", variable="marker")
    values = dict(result.tables["shap"].select("patient", "SHAP marker").rows())
    swarm = [
        trace
        for trace in result.figures["beeswarm"].traces
        if trace["hovertemplate"].lower().startswith("marker")
    ]
    dots = [(trace["customdata"], trace["x"]) for trace in swarm]
    (dependence,) = result.figures["dependence"].traces
    for handles, drawn in [*dots, (dependence["customdata"], dependence["y"])]:
        assert drawn == pytest.approx([values[f"MRN{int(handle[1:]) - 1}"] for handle in handles], abs=1e-3)
    assert sum(len(handles) for handles, _ in dots) > 250


def test_shuffling_noise_costs_nothing_and_shuffling_the_marker_costs_most_in_every_model(frame):
    falls = explain(frame, models="logistic,forest").tables["permutation"]
    assert falls["model"].n_unique() == 2
    for name, fall, low, high in falls.select(
        pl.col("variable").str.to_lowercase(), "fall", "low", "high"
    ).rows():
        assert {"marker": low > 0.1, "stage": 0 < fall < 0.1, "noise": low < 0 < high}[name]


def test_partial_dependence_recovers_a_curve(frame):
    result = explain(frame, outcome="size", models="xgboost", variable="marker")
    curve = result.tables["partial_dependence"]
    assert np.abs(curve["mean_prediction"] - 2 * curve["value"] ** 2).median() < 0.35
    assert result.figures["partial_dependence"].traces[1]["y"] == curve["mean_prediction"].to_list()


def test_each_cohort_has_its_own_beeswarm_and_bars(frame):
    result = explain(frame, models="logistic", split_by="site", train="home", cohort="<i>away")
    assert result.summary["explained"] == 100
    assert [result.figures[key].title for key in ("beeswarm", "beeswarm_2")] == [
        "Beeswarm: <i>away",
        "Beeswarm: home",
    ]
    away = result.tables["shap"].filter(cohort="<i>away")["SHAP marker"].abs().mean()
    bar = result.figures["bar"].traces[0]
    assert (bar["name"], bar["x"][0]) == ("&lt;i&gt;away", pytest.approx(away))


def test_the_explanation_of_a_useless_model_says_so(frame):
    assert "no better than chance" in explain(frame, outcome="coin", models="forest").headline
    assert "chance" not in explain(frame, models="logistic").headline


def test_weak_variables_of_a_wide_model_move_together_and_still_add_up(frame):
    noise = pl.DataFrame(np.random.default_rng(1).normal(size=(100, 45)))
    result = explain(
        frame.head(100).hstack(noise), models="knn", features=["marker", *noise.columns], folds=2
    )
    assert "7 weaker variables" in result.tables["importance"]["variable"]
    assert result.summary["output"] == pytest.approx(result.summary["predicted"])


def read_off(table, settings, outcome):
    """The total points of some (scale, value) marks, and the outcome's marks as (points, share)."""
    points = {(scale.lower(), value): at for scale, value, at in table.rows()}
    marks = table.filter(pl.col("scale").str.contains(outcome))
    shares = marks["value"].str.strip_suffix("%").cast(float) / 100
    return sum(points[setting] for setting in settings), marks["points"].to_numpy(), shares.to_numpy()


def test_the_logistic_nomogram_reads_as_the_fitted_model_predicts(frame):
    import statsmodels.formula.api as formulas

    fit = formulas.logit(
        "y ~ marker + stage", frame.with_columns(y=(pl.col("relapse") == "yes") * 1).to_pandas()
    ).fit(disp=0)
    table = explain(frame, models="logistic", features="marker,stage").tables["nomogram"]
    total, points, shares = read_off(table, [("marker", "1"), ("stage", "II")], "Probability")
    read = expit(np.interp(total, points, np.log(shares / (1 - shares))))
    assert read == pytest.approx(expit(fit.params[["Intercept", "marker", "stage[T.II]"]].sum()), abs=1e-3)
    assert table.filter(~pl.col("scale").str.contains("Probability"))["points"].max() == pytest.approx(100)


def test_the_cox_nomogram_reads_as_r_predicts():
    # fit <- coxph(Surv(time, cens) ~ pnodes + horTh, gbsg2)
    # summary(survfit(fit, data.frame(pnodes = 10, horTh = "yes")), 1000)
    options = {"models": "cox", "features": "pnodes,horTh", "horizon": 1000, "folds": 2}
    table = cohortlens.run("explain", cohortlens.load("gbsg2"), **options).tables["nomogram"]
    total, points, shares = read_off(table, [("positive nodes", "10"), ("hormone therapy", "yes")], "at 1000")
    assert np.exp(-np.exp(np.interp(total, points, np.log(-np.log(shares))))) == pytest.approx(
        0.65126, abs=2e-3
    )


def test_a_variable_outside_the_model_is_refused(frame):
    with pytest.raises(cohortlens.InputError, match="not among the model's features"):
        explain(frame, models="logistic", variable="site")
