"""What a kept model says of each patient. A file's rows and a typed-in patient both come through here."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field

from cohortlens.analytics import wording
from cohortlens.analytics.core.options import Control, Options
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.prediction import kept_models
from cohortlens.analytics.features.prediction.kept.model import KeptModel
from cohortlens.analytics.features.prediction.kept.new_patients import MOST_UNKNOWN, Inputs
from cohortlens.analytics.features.prediction.performance_report import RISK_GROUPS, JudgingOptions
from cohortlens.analytics.features.prediction.performance_tables import called_positive
from cohortlens.analytics.features.prediction.predictions import Forecast
from cohortlens.analytics.inputs.outcome import OutcomeDefinition
from cohortlens.analytics.methods.learners.signature_model import SignatureModel
from cohortlens.data.cohort import Cohort

WHY_NO_CLASS = (
    f"inputs that account for more than {wording.percent(MOST_UNKNOWN)} of the model's variance are "
    "missing, or a number lies far outside the training range"
)


def _kept_names(_cohort: Cohort, _options: Mapping[str, Any]) -> dict[str, str]:
    return {name: name for name in kept_models.names()}


class KeptOptions(Options):
    model: Annotated[
        str | None,
        Control("Kept model", "Its name. Without one, the kept models are listed.", _kept_names, "choose"),
    ] = None
    threshold: Annotated[
        float | None,
        Control(
            "Threshold",
            "The probability at or above which a patient is classified as positive.",
            placeholder="as kept",
        ),
        Field(gt=0, lt=1),
    ] = None
    risk_groups: Annotated[
        int | None,
        Control(
            "Risk groups",
            "2, 3 or 4, cut at the training patients' median, tertiles or quartiles.",
            placeholder="as kept",
        ),
        Field(ge=2, le=4),
    ] = None

    def cuts(self, kept: KeptModel) -> JudgingOptions:
        return JudgingOptions(
            threshold=self.threshold or kept.threshold, risk_groups=self.risk_groups or kept.risk_groups
        )


def predictions(kept: KeptModel, inputs: Inputs, cuts: JudgingOptions) -> pl.DataFrame:
    pipeline = kept.model.pipeline
    forecast, classes = Forecast.by(pipeline, inputs.values, np.empty(0)), {}
    scores = {"score": pipeline.score(inputs.values)} if isinstance(pipeline.model, SignatureModel) else {}
    if kept.outcome.task != "number":
        classes["called_positive"] = pl.Series(called_positive(forecast, cuts.threshold))
    if kept.endpoint:
        names = pl.Series(list(RISK_GROUPS[cuts.risk_groups]))
        classes["risk_group"] = names.gather(forecast.risk_group(cuts.risk_groups))
    given = {name: c.scatter(np.flatnonzero(~inputs.can_be_classed), None) for name, c in classes.items()}
    return pl.DataFrame({"predicted": forecast.predicted, **scores, **given, **inputs.marks()})


def predicted_words(outcome: OutcomeDefinition) -> str:
    if outcome.horizon is not None:
        return f"predicted risk of an event by {outcome.horizon_text}"
    return f"predicted {'' if outcome.task == 'number' else 'probability of '}{outcome.title}"


def listing(cohort: Cohort) -> Result:
    columns = ("model", "predicts", "trained_on")
    rows = [(name, *(item.body[key] for key in columns)) for name, item in kept_models.by_name().items()]
    headline = f"{wording.count(len(rows), 'model is', 'models are')} kept. Choose one to apply."
    return Result(
        headline=headline if rows else "No model is kept yet. Train one and keep it under a name.",
        n=len(cohort),
        methods="Nothing was predicted.",
        tables={
            "kept_models": pl.DataFrame(rows, dict.fromkeys(("name", *columns), pl.String), orient="row")
        },
    )
