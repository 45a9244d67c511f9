"""One patient's prediction by a kept model, against the patients who trained it."""

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.features.prediction.explanation.shap_values import explain_patient
from cohortlens.analytics.features.prediction.kept.model import KeptModel
from cohortlens.analytics.features.prediction.kept.scoring import predicted_words
from cohortlens.analytics.features.prediction.performance_report import JudgingOptions
from cohortlens.analytics.features.prediction.pipeline import TWELFTHS
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, Spec, text
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.figures.shap_values import Explanation
from cohortlens.analytics.figures.survival_curves import Steps, step_figure
from cohortlens.analytics.inputs.prediction_problem import PredictionProblem
from cohortlens.analytics.inputs.sample import Sample
from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.target import Target
from cohortlens.data.cohort import Cohort

_TIMES = 120


def prediction(kept: KeptModel, values: Floats, cuts: JudgingOptions) -> Figure:
    return _curve(kept, values) if kept.model.pipeline.hazard else _place(kept, values, cuts)


def why(cohort: Cohort, kept: KeptModel, values: Floats, seed: int) -> Explanation:
    """Against made-up patients like those in training, so that the open cohort changes nothing."""
    pipeline, reference = kept.model.pipeline, kept.model.reference_patients
    rows = np.arange(len(reference))
    problem = PredictionProblem(
        sample=Sample(cohort),
        outcome=kept.outcome,
        target=Target.numbers(np.zeros(len(rows))),
        variables=pipeline.encoder.variables,
        values=reference,
        baseline_variables=(),
        baseline_values=reference[:, :0],
        cohorts={"": rows},
        leaks={},
    )
    return explain_patient(problem, pipeline, values, seed)


def _curve(kept: KeptModel, values: Floats) -> Figure:
    pipeline, hazard, endpoint = kept.model.pipeline, kept.model.pipeline.hazard, kept.endpoint
    assert hazard
    assert endpoint
    assert pipeline.horizon
    end = max(pipeline.horizon, float(np.quantile(hazard.time, 0.95)))
    times = np.unique([*np.linspace(0, end, _TIMES), pipeline.horizon])
    own = hazard(pipeline.score(values), times)[0]
    # Hazards are proportional, so the median risk at the horizon fixes a whole curve.
    usual = own * -np.log1p(-np.median(pipeline.quantiles)) / (own[times == pipeline.horizon][0] or 1)
    labels = ("This patient", "Median training patient")
    unit = endpoint.unit.capitalize() or "Time"
    return step_figure(
        [Steps(times, np.exp(-own)), Steps(times, np.exp(-usual))],
        Groups("", np.arange(2), labels, (theme.BLUE, theme.MUTED), ("", "")),
        time_title=f"{unit} since the landmark at {kept.landmark:g}" if kept.landmark else unit,
        value_title=endpoint.label,
        title="Prediction",
        table="prediction",
        caption="Both curves are the model's estimates. One patient's course varies far more.",
    )


def _place(kept: KeptModel, values: Floats, cuts: JudgingOptions) -> Figure:
    pipeline, is_number = kept.model.pipeline, kept.outcome.task == "number"
    factor, what = 1 if is_number else 100, predicted_words(kept.outcome)

    def level(name: str, value: float, **line: str) -> Spec:
        return {"name": name, "x": [0, 100], "y": [factor * value] * 2, "mode": "lines", "line": line}

    traces: list[Spec] = [
        {"name": "Training patients", "x": 100 * TWELFTHS, "y": factor * pipeline.quantiles}
        | {"mode": "lines+markers", "line": {"color": theme.MUTED}},
        level("This patient", float(pipeline.predict(values)[0]), color=theme.BLUE),
    ]
    if not is_number:
        threshold = cuts.threshold or pipeline.threshold
        traces.append(
            level(f"Threshold, {wording.percent(threshold, 1)}", threshold, color=theme.ORANGE, dash="dot")
        )
    layout = {
        "xaxis": {"title": {"text": "Percentile of the training patients"}, "range": [0, 100]},
        "yaxis": {"title": {"text": text(what[0].upper() + what[1:] + " (%)" * (not is_number), 50)}},
    }
    caption = "The blue line crosses the gray one at this patient's percentile among the training patients."
    return Figure("Prediction", traces, layout, table="prediction", caption=caption)
