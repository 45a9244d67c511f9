"""The one held-out score that is reported, and whether it beats chance and the clinical baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.features.prediction.performance_tables import measures_of, with_limits
from cohortlens.analytics.features.prediction.predictions import BASELINE, Assessment
from cohortlens.analytics.inputs.outcome import OutcomeDefinition
from cohortlens.analytics.methods.validation.roc import Score


@dataclass(frozen=True)
class HeldOutScore:
    """It rests on the other cohorts where any can be scored, and else on the held-out training patients."""

    grounds: Sequence[Assessment]

    @classmethod
    def on(cls, assessments: Sequence[Assessment]) -> HeldOutScore:
        external = [a for a in assessments if a.kind == "external" and np.isfinite(a.scores[a.main].value)]
        return cls(external or [a for a in assessments if a.kind != "training"][:1])

    def score(self, model: str | None = None) -> Score:
        """Cohorts are scored apart and weighted by size, so that differences between them earn nothing."""
        scores = [one.scores[model or one.main] for one in self.grounds]
        weighted = list(zip(self._shares, scores, strict=True))
        return Score(
            float(sum(share * score.value for share, score in weighted)),
            np.concatenate([share * score.influence for share, score in weighted]),
        )

    @property
    def beats_chance(self) -> bool:
        return self.clears_chance()

    def clears_chance(self, model: str | None = None) -> bool:
        return clears_chance(self.score(model), self.grounds[0].outcome)

    @property
    def gain(self) -> Score | None:
        return self.score().minus(self.score(BASELINE)) if BASELINE in self.grounds[0].scores else None

    def summary(self) -> dict[str, Any]:
        first = self.grounds[0]
        key = first.outcome.measure.key
        measures = [measures_of(one.main_alone)[one.main] for one in self.grounds]
        shared = [name for name in measures[0] if all(name in own for own in measures)]
        others = {
            name: float(self._shares @ [own[name] for own in measures])
            for name in shared
            if not name.endswith(("_low", "_high"))
        }
        summary = with_limits(key, self.score()) | {k: v for k, v in others.items() if k != key}
        verdict: dict[str, Any] = {"scored": first.kind, "beats_chance": self.beats_chance}
        if (gain := self.gain) is not None:
            verdict |= {
                f"baseline_{key}": self.score(BASELINE).value,
                "gain_over_baseline": gain.value,
                "gain_p": gain.p(),
                "beats_baseline": bool(gain.limits(-np.inf)[0] > 0),
            }
        return summary | verdict | {"horizon": first.outcome.horizon}

    def sentence(self, subject: str) -> str:
        """`subject` names the model."""
        first = self.grounds[0]
        baseline = self.score(BASELINE) if BASELINE in first.scores else None
        return sentence(subject, first.outcome, self.grounds, self.score(), baseline, len(self.grounds) > 1)

    @property
    def _shares(self) -> np.ndarray:
        sizes = np.array([len(one.rows) for one in self.grounds])
        return sizes / sizes.sum()


def sentence(
    subject: str,
    outcome: OutcomeDefinition,
    grounds: Sequence[Assessment],
    score: Score,
    baseline: Score | None,
    mean: bool,
) -> str:
    measure, kind = outcome.measure, grounds[0].kind
    cohorts = wording.listing((one.cohort for one in grounds if one.kind == "external"), 4)
    opening = f"{subject} predicted {outcome.title}{cohorts and f' in {cohorts}'}"
    if not np.isfinite(score.value):
        return f"{opening}, but too few {kind} patients have each outcome to score it."
    value, low, high = with_limits(measure.key, score).values()
    figure = f"{'mean ' * mean}{kind} {measure.name} {wording.number(value, 2)}"
    figure += f" (95% CI {wording.interval(low, high, null=measure.chance)})"
    if baseline is None:
        better = "better" if clears_chance(score, outcome) else "no better"
        return f"{opening} {better} than chance: {figure}."
    simple, gain = wording.number(baseline.value, 2), score.minus(baseline)
    if not clears_chance(score, outcome):
        return f"{opening} no better than chance: {figure}; the clinical baseline scored {simple}."
    least, most = gain.limits(-np.inf)
    better = "better" if least > 0 else "worse" if most < 0 else "no better"
    test = wording.p_phrase(gain.p())
    return f"{opening} {better} than the clinical baseline: {figure} vs {simple}, {test}."


def clears_chance(score: Score, outcome: OutcomeDefinition) -> bool:
    """By the interval that is shown."""
    return score.limits(-np.inf)[0] > outcome.measure.chance
