"""A search over combinations of selector and learner, judged on patients who took no part in its choice."""

import time
from collections.abc import Callable, Collection

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.prediction.signatures.cohorts import Part, SearchData, prepare
from cohortlens.analytics.features.prediction.signatures.combinations import combinations, libraries
from cohortlens.analytics.features.prediction.signatures.model_selection import (
    SearchChoice,
    contenders,
    judge,
    merit,
    ranking,
)
from cohortlens.analytics.features.prediction.signatures.options import SearchOptions
from cohortlens.analytics.features.prediction.signatures.search import Attempt, search
from cohortlens.analytics.features.prediction.signatures.sentences import (
    beats_chance,
    choosers,
    held_out_phrase,
    search_methods,
)
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, link, text
from cohortlens.analytics.figures.forest import Row, forest_figure
from cohortlens.analytics.figures.heatmap import Cells, ColorScale, matrix_figure
from cohortlens.analytics.methods.validation.roc import Score

LEADING = 20
_PREVIEW_SECONDS = 1.0
_SCALE = ColorScale(
    "C-index",
    0.25,
    0.75,
    theme.DIVERGING,
    {0.25: "≤0.25", 0.5: "0.5: chance", 0.75: "≥0.75"},
    absent="failed",
)


def compute(context: Context, options: SearchOptions) -> Result:
    study, wanted = prepare(context, options), combinations(options.families)
    attempts = search(context, study, wanted, _previews(study, len(wanted)))
    verdict = judge(study, attempts)
    close, winner = contenders(study, verdict.ranked), verdict.winner
    score, own = study.widened(study.pooled(verdict.held_out, study.judging)), merit(study, winner)
    failed = [attempt for attempt in attempts if attempt.failure]
    figures = {"heatmap": _heatmap(study, verdict.ranked, close)}
    if len(attempts) > LEADING:
        figures["all"] = _heatmap(study, verdict.ranked, close, everything=True)
    low, high = score.limits()
    return study.sample.result(
        headline=(
            f"The search of {wording.count(len(attempts), 'combination')} reached "
            f"{held_out_phrase(study, score)}. The best one, {winner.name}, scored {own:.2f} on "
            f"{choosers(study)} used to select it{_rivals(len(close) - 1)}."
        ),
        claims_finding=beats_chance(score),
        methods=search_methods(study, options),
        libraries=libraries(options.families),
        summary={
            "combinations": len(attempts),
            "failed": len(failed),
            "c_index": score.value,
            "c_index_low": low,
            "c_index_high": high,
            "winner": winner.name,
            "winner_c_index": own,
            "indistinguishable": [attempt.name for attempt in verdict.ranked[1:] if attempt.name in close],
            "features": len(study.encoder),
            "trained_on": next(iter(study.cohorts)),
        },
        tables={"combinations": _table(study, verdict.ranked, close), "held_out": _choices(study, verdict)},
        figures=figures | {"held_out": _held_out_figure(study, verdict, score)},
        notes=_notes(study, failed),
    )


def _rivals(count: int) -> str:
    return f"; {wording.count(count, 'other')} did not differ significantly from it" if count else ""


def _previews(study: SearchData, total: int) -> Callable[[list[Attempt]], Result | None]:
    """The heatmap so far, now and then. It has no score of its own, since nothing has been chosen."""
    shown_at = -np.inf

    def preview(attempts: list[Attempt]) -> Result | None:
        nonlocal shown_at
        if time.monotonic() - shown_at < _PREVIEW_SECONDS:
            return None
        shown_at, ranked = time.monotonic(), ranking(study, attempts)
        return study.sample.result(
            headline=(
                f"{len(attempts)} of {total} combinations so far. The held-out score appears when all have "
                "finished."
            ),
            methods="",
            tables={"combinations": _table(study, ranked, ()).drop("could_be_best")},
            figures={"heatmap": _heatmap(study, ranked, ())},
        )

    return preview


def _columns(study: SearchData, attempts: list[Attempt]) -> dict[str, list[float]]:
    """Each column's C-indexes, by its heading."""
    training = (
        {} if study.nested else {f"{next(iter(study.cohorts))} (training)": [t.training_c for t in attempts]}
    )
    parts = {
        part.name + " (held out)" * (part.stand_in is not None): [float(t.c[index, index]) for t in attempts]
        for index, part in enumerate(study.parts)
    }
    return training | parts


def _table(study: SearchData, ranked: list[Attempt], close: Collection[str]) -> pl.DataFrame:
    return frame(
        {
            "combination": [attempt.name for attempt in ranked],
            "mean_c": [merit(study, attempt) for attempt in ranked],
            "could_be_best": [attempt.name in close for attempt in ranked],
            f"{study.noun}s": [np.round(attempt.size) for attempt in ranked],
            **{f"C in {name}": values for name, values in _columns(study, ranked).items()},
            "failure": pl.Series([attempt.failure or None for attempt in ranked], dtype=pl.String),
        }
    )


def _heatmap(
    study: SearchData, ranked: list[Attempt], close: Collection[str], everything: bool = False
) -> Figure:
    shown = ranked if everything else ranked[:LEADING]
    columns = _columns(study, shown)
    blocks = ["training"] * (not study.nested) + [
        "selection" if p.chooses else "validation" for p in study.parts
    ]
    names, values = list(columns), list(columns.values())
    after = len(blocks) - blocks[::-1].index("selection")
    names.insert(after, "Mean of folds" if study.parts[0].is_fold else "Mean of validation")
    values.insert(after, [merit(study, attempt) for attempt in shown])
    blocks.insert(after, "mean")
    grid = np.array(values).T
    marks = [
        [
            wording.number(value, 3, "") + " ●" * (j == after and t.name in close)
            for j, value in enumerate(row)
        ]
        for t, row in zip(shown, grid, strict=True)
    ]
    hover = [
        [
            text(f"{t.name}, {name}: {wording.number(value, 3, t.failure)}")
            for name, value in zip(names, row, strict=True)
        ]
        for t, row in zip(shown, grid, strict=True)
    ]
    clicks = [[[attempt.name]] * len(names) for attempt in shown]
    leading = f"The top {len(shown)} of {len(ranked)}. " * (len(shown) < len(ranked))
    return matrix_figure(
        [Cells(grid, marks=marks, hover=hover, clicks=clicks)],
        [attempt.name for attempt in shown],
        names,
        _SCALE,
        column_blocks=blocks,
        row_height=15 if everything else None,
        link=link("signature", combination="$0"),
        title="All combinations" if everything else "Heatmap",
        table="combinations",
        caption=f"{leading}Rows are ranked by their mean, so the top values are optimistic."
        + " ● marks those not significantly worse than the best." * bool(close)
        + " For a forest, the training C-index is out-of-bag." * (not study.nested),
    )


def _judged(study: SearchData, verdict: SearchChoice) -> list[tuple[Part, Attempt, Score]]:
    pairs = zip(study.judging, verdict.choices, strict=True)
    return [(part, attempt, part.concordance(verdict.held_out)) for part, attempt in pairs]


def _choices(study: SearchData, verdict: SearchChoice) -> pl.DataFrame:
    return frame(
        [
            {
                "cohort": part.name,
                "n": len(part.rows),
                "events": part.events,
                "chosen_without_it": attempt.name,
            }
            | dict(zip(("c_index", "low", "high"), (score.value, *score.limits()), strict=True))
            for part, attempt, score in _judged(study, verdict)
        ]
    )


def _held_out_figure(study: SearchData, verdict: SearchChoice, pooled: Score) -> Figure:
    rows = [
        Row(
            part.name,
            score.value,
            *score.limits(),
            left=(f"{part.events:,}/{len(part.rows):,}", attempt.name),
        )
        for part, attempt, score in _judged(study, verdict)
    ]
    own = study.pooled(verdict.winner.scores, [part for part in study.parts if part.chooses])
    rows += [
        Row("Whole search, held out", pooled.value, *pooled.limits(), kind="overall"),
        Row(
            "Winner's own figure",
            own.value,
            *own.limits(),
            left=("", verdict.winner.name),
            colour=theme.MUTED,
        ),
    ]
    return forest_figure(
        rows,
        measure="C-index",
        scale="difference",
        null=0.5,
        left=("Events/\npatients", "Combination chosen"),
        title="Held-out score",
        table="held_out",
        caption=(
            "Each row's combination was selected without that row's patients. The best combination's own "
            f"score comes from {choosers(study)} used to select it."
        ),
    )


def _notes(study: SearchData, failed: list[Attempt]) -> list[str]:
    notes = []
    if failed:
        notes.append(
            f"{wording.count(len(failed), 'combination')} could not be fitted in at least one training set. "
            f"The table gives each reason, such as: {failed[0].failure}."
        )
    if (last := study.parts[-1]).stand_in is not None:
        notes.append(
            f"All combinations were trained on {last.name}. To validate in that cohort too, the search was "
            f"repeated with {study.parts[last.stand_in].name} as the training cohort."
        )
    if study.nested:
        notes.append("Folds of one cohort share its platform and case mix, so expect less in another cohort.")
    return notes


ANALYSIS = Analysis(
    title="Signature search",
    purpose=(
        "Try 118 combinations of feature selection and model, and validate the search in held-out cohorts."
    ),
    options=SearchOptions,
    compute=compute,
    slow=True,
    example="simulated-expression",
    example_options={"split_by": "study", "families": ["lasso", "ridge", "superpc"]},
)
