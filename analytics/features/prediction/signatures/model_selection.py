"""Choosing among the attempts, and judging that choice on patients who took no part in it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.features.prediction.signatures.cohorts import SearchData
from cohortlens.analytics.features.prediction.signatures.search import Attempt
from cohortlens.analytics.methods.arrays import Floats, ascending
from cohortlens.analytics.methods.testing.comparison_with_best import could_be_best
from cohortlens.data.errors import NotEstimable


@dataclass(frozen=True)
class SearchChoice:
    # Best first, and those that failed last.
    ranked: list[Attempt]
    # For each judging part, the attempt that the other parts chose.
    choices: list[Attempt]
    # Each judging patient's score by that choice, and NaN for other patients.
    held_out: Floats
    # For each judging part, its choice's scores in it and in its choosers, by fits that never saw it.
    # Other patients have 0.
    blind_to: list[Floats]

    @property
    def winner(self) -> Attempt:
        return self.ranked[0]


def merit(study: SearchData, attempt: Attempt, without: int | None = None) -> float:
    """The mean C-index of the parts that choose, weighted by events, from fits that never saw `without`."""
    others = study.choosers(without)
    c = np.diag(attempt.c) if without is None else attempt.c[without]
    events = [study.parts[index].events for index in others]
    return float(c[others] @ events / sum(events))


def ranking(study: SearchData, attempts: Sequence[Attempt], without: int | None = None) -> list[Attempt]:
    """Ties keep the order of the combinations, in which the simpler come first."""
    merits = np.array([merit(study, attempt, without) for attempt in attempts])
    return [attempts[index] for index in ascending(-merits)]


def judge(study: SearchData, attempts: Sequence[Attempt]) -> SearchChoice:
    ranked = ranking(study, attempts)
    if np.isnan(merit(study, ranked[0])):
        reasons = wording.listing(
            dict.fromkeys(attempt.failure for attempt in attempts if attempt.failure), 3
        )
        raise NotEstimable(
            f"No combination could be fitted and compared: {reasons or 'follow-up is too short'}. "
            "Add families or features, or widen the filters."
        )
    choices, blind_to, held_out = [], list[Floats](), np.full(len(study.z), np.nan)
    for index, part in enumerate(study.parts):
        if part.judges:
            in_order = ranking(study, attempts, index)
            choices.append(
                next((one for one in in_order if np.isfinite(one.scores[part.rows[0]])), in_order[0])
            )
            # Where nothing can be fitted, the search ranks nobody above anybody.
            held_out[part.rows] = np.nan_to_num(choices[-1].scores[part.rows])
            blind_to.append(np.zeros(len(held_out)))
            for rows in (study.parts[other].rows for other in (index, *study.choosers(index))):
                blind_to[-1][rows] = np.nan_to_num(choices[-1].scores_without[index, rows])
    return SearchChoice(ranked, choices, held_out, blind_to)


def contenders(study: SearchData, ranked: Sequence[Attempt]) -> set[str]:
    """The names of the winner and of the combinations that cannot be told apart from it."""
    choosing = [part for part in study.parts if part.chooses]
    fitted = [attempt for attempt in ranked if np.isfinite(merit(study, attempt))]
    scores = [study.pooled(attempt.scores, choosing) for attempt in fitted]
    values, influence = np.array([one.value for one in scores]), np.array([one.influence for one in scores])
    kept = could_be_best(values, influence, study.seed)
    return {attempt.name for attempt, stays in zip(fitted, kept, strict=True) if stays} | {ranked[0].name}
