"""Draws one set of patients' predictions: ROC, precision–recall, calibration, net benefit and time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.features.prediction.figures.line_plots import (
    UNIT,
    PlotLine,
    Style,
    guide,
    line_figure,
)
from cohortlens.analytics.features.prediction.predictions import BASELINE, CHOSEN, Assessment
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure
from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation.roc import Score, roc_curve

ROC_AXES = ("1 − specificity", "Sensitivity")


def roc_line(label: str, scores: Floats, binary: Target, area: Score, style: Style) -> PlotLine:
    curve = roc_curve(scores, binary)
    detail = f"AUC {wording.estimate(area.value, *area.limits(), null=0.5)}"
    return PlotLine(label, 1 - curve.specificity, curve.sensitivity, style, detail)


def roc_figure(title: str, lines: Sequence[PlotLine], heading: str, table: str, caption: str) -> Figure:
    return line_figure(
        title, [*lines, guide(UNIT, UNIT)], ROC_AXES, heading=heading, table=table, caption=caption
    )


def precision_figure(
    scores: Mapping[str, tuple[Floats, Style]], binary: Target, heading: str, table: str
) -> Figure:
    lines = []
    for label, (values, style) in scores.items():
        curve = roc_curve(values, binary)
        detail = f"average precision {wording.number(curve.average_precision, 2)}"
        lines.append(PlotLine(label, curve.sensitivity, curve.precision, style, detail))
    return line_figure(
        "Precision–recall",
        [*lines, guide(UNIT, [binary.mean] * 2, f"Chance: {wording.number(binary.mean, 2)}")],
        ("Recall (sensitivity)", "Precision (PPV)"),
        heading=heading,
        table=table,
        caption="Precision (positive predictive value) and recall (sensitivity) at each threshold.",
    )


def cohort_styles(assessments: Sequence[Assessment]) -> list[Style]:
    held_out = iter(range(len(assessments)))
    return [
        Style(theme.MUTED, "dash")
        if one.kind == "training"
        else Style(theme.colour(next(held_out)), width=2.2)
        for one in assessments
    ]


@dataclass(frozen=True)
class PerformanceCurves:
    """Figures of every model in one set of patients."""

    one: Assessment
    labels: Mapping[str, str]

    @property
    def heading(self) -> str:
        at = self.one.outcome.horizon_text
        return f"{self.one.title}, at {at}" if at else self.one.title

    def style(self, model: str) -> Style:
        if model == BASELINE:
            return Style(theme.MUTED, "dash")
        if model == CHOSEN:
            return Style(theme.INK, width=2.6)
        models = [name for name in self.one.forecasts if name != CHOSEN]
        return Style(theme.colour(models.index(model)), width=2.4 if model == self.one.main else 1.4)

    def roc(self, binary: Target) -> Figure:
        lines = [
            roc_line(self.labels[model], forecast.predicted, binary, self.one.aucs[model], self.style(model))
            for model, forecast in self.one.forecasts.items()
        ]
        caption = "The diagonal is chance. DeLong's 95% confidence interval is in parentheses."
        if self.one.kind == "cross-validated":
            caption += " It is widened for cross-validation. The curves pool the folds, and the AUC compares"
            caption += " patients within a fold."
        if self.one.repeats:
            caption += " The curves are the first repeat's, and each AUC is the mean of all repeats."
        return roc_figure("ROC", lines, self.heading, "measures", caption)

    def precision(self, binary: Target) -> Figure:
        scores = {self.labels[m]: (f.predicted, self.style(m)) for m, f in self.one.forecasts.items()}
        return precision_figure(scores, binary, self.heading, "measures")

    def calibration(self, table: pl.DataFrame) -> Figure:
        lines = []
        for model in self._reported:
            x, y, low, high = self._columns(table, model, "predicted", "observed", "low", "high")
            lines.append(PlotLine(self.labels[model], x, y, self.style(model), limits=(low, high)))
        return line_figure(
            "Calibration",
            [*lines, guide(UNIT, UNIT, "Perfect calibration")],
            ("Predicted probability", "Observed share"),
            heading=self.heading,
            table="calibration",
            caption=(
                "Equal-sized groups of patients, with 95% intervals. Below the diagonal, the model "
                "overestimates risk."
            ),
        )

    def decision(self, table: pl.DataFrame, binary: Target) -> Figure:
        x = table["threshold"].to_numpy()
        lines = [
            PlotLine(self.labels[m], x, table[self.labels[m]].to_numpy(), self.style(m))
            for m in self._reported
        ]
        lines.append(PlotLine("Treat all", x, table["Treat all"].to_numpy(), Style(theme.ORANGE, width=1.2)))
        return line_figure(
            "Net benefit",
            [*lines, guide(UNIT, (0, 0), "Treat none")],
            ("Threshold probability", "Net benefit"),
            heading=self.heading,
            y_range=(-0.15 * binary.mean, 1.05 * binary.mean),
            square=False,
            table="net_benefit",
            caption=(
                "Decision curves: a model is useful where its curve lies above those for treating all "
                "patients and treating none."
            ),
        )

    def over_time(self, table: pl.DataFrame, time_title: str) -> dict[str, Figure]:
        span = (0.0, float(self.one.times[-1]))

        def figure(title: str, column: str, axis: str, reference: PlotLine, caption: str) -> Figure:
            lines = [
                PlotLine(self.labels[model], x, y, self.style(model))
                for model in self.one.forecasts
                for x, y in [self._columns(table, model, "time", column)]
                if np.isfinite(y).any()
            ]
            return line_figure(
                title,
                [*lines, reference],
                (time_title, axis),
                heading=self.one.title,
                x_range=span,
                y_range=None,
                square=False,
                table="over_time",
                caption=f"{caption} Weighted for censoring.",
            )

        chance = guide(span, (0.5, 0.5), "Chance")
        reading = "How well the risk separates patients with the event by each time from those without."
        figures = {"auc_over_time": figure("AUC over time", "auc", "Time-dependent AUC", chance, reading)}
        times, brier, no_model = self._columns(table, self.one.main, "time", "brier", "no_model_brier")
        if np.isfinite(brier).any():
            reference = guide(times.tolist(), no_model.tolist(), "No model (Kaplan–Meier)")
            reading = "The squared error of predicted survival: lower is better."
            figures["brier"] = figure("Brier score", "brier", "Brier score", reference, reading)
        return figures

    @property
    def _reported(self) -> list[str]:
        return [model for model in self.one.forecasts if model in (self.one.main, BASELINE)]

    def _columns(self, table: pl.DataFrame, model: str, *names: str) -> Floats:
        own = table.filter(pl.col("model") == self.labels[model])
        return own.select(names).cast(pl.Float64).to_numpy().T
