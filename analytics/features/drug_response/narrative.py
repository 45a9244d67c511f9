"""One prediction in words, built from its numbers alone."""

from dataclasses import dataclass

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.features.drug_response.pairs import MeasuredPairs
from cohortlens.analytics.features.drug_response.predictions import COVERAGE, DrugForecast
from cohortlens.analytics.features.drug_response.scores import BASELINES, Scores
from cohortlens.analytics.figures.shap_values import Explanation

# Nearer to the drug's mean than this many SDs, a response is called typical.
TYPICAL = 0.5
_SMALLEST_SHARE = 0.005
_TERMS = {
    "Drug": "the drug itself",
    "Line overall": "the line's response to all drugs",
    "Similar drugs": "its response to similar drugs",
}


@dataclass(frozen=True)
class Narrative:
    pairs: MeasuredPairs
    # Reads as the subject of a sentence.
    line: str
    drug: int
    forecast: DrugForecast
    explanation: Explanation
    scores: Scores
    # The pair's row, if it was measured.
    row: int | None
    resistant_above: float | None

    @property
    def predicted(self) -> float:
        return float(self.forecast.predicted[self.drug])

    @property
    def interval(self) -> tuple[float, float]:
        return float(self.forecast.low[self.drug]), float(self.forecast.high[self.drug])

    @property
    def unusual(self) -> float:
        return float((self.predicted - self.forecast.usual[self.drug]) / self.pairs.drug_sds[self.drug])

    @property
    def headline(self) -> str:
        interval = f"{wording.percent(COVERAGE)} interval {wording.interval(*self.interval)}"
        estimate = f"{wording.number(self.predicted, 2)} ({interval})"
        standing = ""
        if abs(self.predicted - self.forecast.usual[self.drug]) < 1e-9:
            standing = ", which is only the drug's mean, as no feature improved the prediction"
        elif np.isfinite(self.unusual):
            side = self.pairs.directions[int(self.unusual > 0)]
            standing = (
                ", typical for this drug" if abs(self.unusual) < TYPICAL else f", {side} than most lines"
            )
        measured = ""
        if self.row is not None:
            y, (low, high) = self.pairs.y[self.row], self.interval
            measured = (
                f" Measured: {wording.number(y, 2)}{'' if low <= y <= high else ', outside the interval'}."
            )
        name = self.pairs.drugs.labels[self.drug]
        return (
            f"{self.line} with {name}: predicted {self.pairs.response.label} {estimate}{standing}.{measured}"
        )

    @property
    def text(self) -> str:
        sentences = [
            self._drug(),
            self._standing(),
            self._reasons(),
            self._doses(),
            self._cut_off(),
            self._trust(),
        ]
        return " ".join(filter(None, sentences))

    def _drug(self) -> str:
        target, pathway = (self.pairs.described(role, self.drug) for role in ("target", "pathway"))
        facts = (target and f"has the listed target {target}", pathway and f"is classed under {pathway}")
        return f"{self.pairs.drugs.labels[self.drug]} {' and '.join(filter(None, facts))}." * any(facts)

    def _standing(self) -> str:
        usual, (low, high) = self.forecast.usual[self.drug], self.interval
        words = (
            f"The predicted {self.pairs.response.label} is {wording.number(self.predicted, 2)}, "
            f"where an average line has {wording.number(usual, 2)}"
        )
        if abs(self.unusual) >= 0.05:
            words += (
                f": {wording.number(abs(self.unusual), 1)} SD {self.pairs.directions[int(self.unusual > 0)]}"
            )
        return f"{words}. The interval {'includes' if low <= usual <= high else 'excludes'} that average."

    def _reasons(self) -> str:
        shares = self.explanation.shares.values[0]
        leading = [
            c for c in np.argsort(-np.abs(shares), kind="stable")[:5] if abs(shares[c]) >= _SMALLEST_SHARE
        ]
        parts = [
            f"{self._reason(column)} ({'+' * int(shares[column] > 0)}{wording.number(shares[column], 2)})"
            for column in leading
        ]
        start = wording.number(self.explanation.shares.base[0], 2)
        return (
            f"Starting from the screen's average of {start}, the largest contributions are "
            f"{wording.listing(parts)}."
        ) * bool(parts)

    def _reason(self, column: int) -> str:
        variable = self.explanation.variables[column]
        return _TERMS.get(variable.label) or f"{variable.label} being “{self.explanation.shown(0, column)}”"

    def _doses(self) -> str:
        doses = self.pairs.top_dose[self.pairs.drugs.index == self.drug]
        if not np.isfinite(doses).any() or self.predicted <= np.nanmax(doses):
            return ""
        return (
            f"It lies above the top dose tested ({np.exp(np.nanmax(doses)):.3g}), so it is an extrapolation."
        )

    def _cut_off(self) -> str:
        if self.resistant_above is None:
            return ""
        cut, (low, high) = self.resistant_above, self.interval
        verdict = "resistant" if self.predicted > cut else "not resistant"
        share = wording.percent((self.pairs.y[self.pairs.drugs.index == self.drug] > cut).mean())
        return (
            f"By the fixed rule “resistant above {self.pairs.response.label} {cut:g}” it is {verdict}"
            f"{', though the interval spans the cut-off' * (low <= cut <= high)}; that rule ignores "
            f"potency, and calls {share} of this drug's lines resistant."
        )

    def _trust(self) -> str:
        question, overall = self.scores.validation.question, self.scores.overall
        model, baseline = (wording.number(overall[name]["r2"], 2) for name in ("model", "baseline"))
        basis = {
            "line": "The model used only the line's features, and for held-out lines",
            "pair": "The model used the line's responses to other drugs, and for held-out pairs",
        }[question]
        return (
            f"{basis} its R² is {model}, compared with {baseline} from {BASELINES[question]}. A cell line's "
            "response should not guide the treatment of a patient."
        )
