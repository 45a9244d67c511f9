"""How well held-out pairs were predicted, by each model and by the baseline."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from cohortlens.analytics.features.drug_response.design_matrix import ScreenArrays
from cohortlens.analytics.features.drug_response.validation import Validation
from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.regression import two_way
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation.performance import r_squared
from cohortlens.analytics.methods.validation.roc import Score

QUESTIONS = {"line": "A line never seen", "pair": "An untested pair", "drug": "A drug never seen"}
BASELINES = {"line": "drug means", "pair": "drug plus line means", "drug": "line means"}
MODELS = {
    "model": "Final model",
    "baseline": "Baseline",
    "xgboost": "XGBoost",
    "forest": "Random forest",
    "linear": "Linear regression",
    "similar": "Similar drugs alone",
}
_SIMILAR = {"pair": "low rank", "drug": "shared targets"}


@dataclass(frozen=True)
class Scores:
    problem: ScreenArrays
    validation: Validation
    predictions: dict[str, Floats]

    @cached_property
    def overall(self) -> dict[str, dict[str, float]]:
        """Each model's measures over all held-out pairs."""
        return {name: self.measures(self.predictions[name]) for name in MODELS if name in self.predictions}

    def measures(self, predicted: Floats) -> dict[str, float]:
        return _errors(predicted, self.problem.y) | {"r_within_drugs": self._within_drugs(predicted)}

    @cached_property
    def gain(self) -> Score:
        """The model's R² less the baseline's. Pairs of one line, or of one new drug, count as one."""
        target = Target.numbers(self.problem.y)
        gain = r_squared(self.predictions["model"], target).minus(
            r_squared(self.predictions["baseline"], target)
        )
        clusters = self.problem.groups("drug" if self.validation.question == "drug" else "line")
        return Score(gain.value, np.bincount(clusters, gain.influence).astype(float)).widened()

    def table(self) -> pl.DataFrame:
        question = self.validation.question
        details = {"baseline": f": {BASELINES[question]}", "similar": f": {_SIMILAR.get(question)}"}
        rows = [
            {"question": QUESTIONS[question], "model": MODELS[name] + details.get(name, ""), **measures}
            for name, measures in self.overall.items()
        ]
        return pl.DataFrame(rows)

    def by_fold(self) -> pl.DataFrame:
        masks = [self.validation.fold == fold for fold in range(len(self.validation.fits))]
        rows = [
            {
                "question": QUESTIONS[self.validation.question],
                "model": MODELS[name],
                "fold": fold,
                "pairs": int(mask.sum()),
            }
            | _errors(self.predictions[name][mask], self.problem.y[mask])
            for name in self.overall
            for fold, mask in enumerate(masks, 1)
        ]
        return pl.DataFrame(rows)

    def _within_drugs(self, predicted: Floats) -> float:
        """The mean over drugs. Each fold is centred apart, or its training means would count as a signal."""
        drug = self.problem.drug
        cell = drug * len(self.validation.fits) + self.validation.fold
        each = two_way.correlation_within(predicted, self.problem.y, drug, cell)
        return float(np.nanmean(each)) if np.isfinite(each).any() else np.nan


def _errors(predicted: Floats, y: Floats) -> dict[str, float]:
    errors = predicted - y
    squared = float(np.mean(errors**2))
    r2 = 1 - squared / float(y.var()) if np.ptp(y) else np.nan
    return {"r2": r2, "mae": float(np.abs(errors).mean()), "rmse": squared**0.5}
