"""An outcome of three or more classes, as one validated model of each class against the rest."""

from dataclasses import replace

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.prediction.figures.line_plots import Style
from cohortlens.analytics.features.prediction.figures.roc_calibration_decision import roc_figure, roc_line
from cohortlens.analytics.features.prediction.figures.scores import confusion_figure
from cohortlens.analytics.features.prediction.held_out_score import HeldOutScore, clears_chance, sentence
from cohortlens.analytics.features.prediction.performance_report import Figures, Tables
from cohortlens.analytics.features.prediction.performance_tables import with_limits
from cohortlens.analytics.features.prediction.predictions import BASELINE, Assessment, assess
from cohortlens.analytics.features.prediction.training import train
from cohortlens.analytics.figures import theme
from cohortlens.analytics.inputs.leakage import leak_note
from cohortlens.analytics.inputs.model_options import TrainingOptions
from cohortlens.analytics.inputs.outcome import SeveralClasses
from cohortlens.analytics.inputs.prediction_problem import pose
from cohortlens.analytics.methods.validation.performance import mean_score
from cohortlens.analytics.methods.validation.roc import Score

MOST_CLASSES = 8


def predict_classes(context: Context, options: TrainingOptions, asked: SeveralClasses) -> Result:
    levels = asked.levels
    if len(levels) > MOST_CLASSES:
        raise asked
    each = [options.model_copy(update={"positive": (level,)}) for level in levels]
    # What the classes were cut from separates the outer ones alone, and gives the middle ones away too.
    leaks = {name: why for own in each for name, why in pose(context, own).leaks.items()}
    fits = [
        train(_part(context, index, len(levels)), own.model_copy(update={"exclude": (*own.exclude, *leaks)}))
        for index, own in enumerate(each)
    ]
    assessed = [assess(fit) for fit in fits]
    verdicts = [HeldOutScore.on(assessments) for assessments in assessed]
    sample, shown = fits[0].problem.sample, [verdict.grounds[0] for verdict in verdicts]
    score = _mean_of(verdicts, None, len(sample))
    baseline = _mean_of(verdicts, BASELINE, len(sample)) if BASELINE in shown[0].scores else None
    rows = [
        {"class": level, "model": fit.labels[fit.final.chosen], "n": int(fit.problem.target.event.sum())}
        | with_limits("auc", verdict.score())
        | {"training_auc": seen.scores[seen.main].value}
        for level, fit, verdict, (seen, *_) in zip(levels, fits, verdicts, assessed, strict=True)
    ]
    tables, figures = _drawn(shown, levels)
    outcome = replace(shown[0].outcome, title=f"the {len(levels)} classes of {asked.variable.label}")
    return sample.result(
        headline=sentence("Models of each class", outcome, verdicts[0].grounds, score, baseline, mean=True),
        claims_finding=clears_chance(score, outcome),
        libraries=fits[0].libraries(options),
        methods=(
            f"One model of each class against the rest ({wording.listing(fits[0].labels.values())}), "
            "fitted and chosen within training folds. The AUC is the mean over classes, with DeLong's "
            "variance."
        ),
        summary=with_limits("auc", score)
        | {
            "auc_by_class": {row["class"]: row["auc"] for row in rows},
            "scored": shown[0].kind,
            "leaks": list(leaks),
        }
        | ({} if baseline is None else {"baseline_auc": baseline.value}),
        tables={"scores": frame(rows)} | tables,
        figures=figures,
        notes=[
            *(leak_note(sample.cohort.variable(name), why) for name, why in leaks.items()),
            "Choose a positive class (--positive) to calibrate, explain or keep its model.",
        ],
    )


def _part(context: Context, index: int, parts: int) -> Context:
    return replace(
        context, on_progress=lambda done, message, _: context.progress((index + done) / parts, message)
    )


def _mean_of(verdicts: list[HeldOutScore], model: str | None, size: int) -> Score:
    """The classes' models may have held out different patients."""
    scores = []
    for verdict in verdicts:
        score, rows = verdict.score(model), np.concatenate([one.rows for one in verdict.grounds])
        scores.append(Score(score.value, np.bincount(rows, score.influence, size).astype(float)))
    return mean_score(scores)


def _drawn(shown: list[Assessment], levels: list[str]) -> tuple[Tables, Figures]:
    predicted = [one.forecasts[one.main].predicted for one in shown]
    lines = [
        roc_line(level, own, one.binary, one.aucs[one.main], Style(theme.colour(index), width=2))
        for index, (level, own, one) in enumerate(zip(levels, predicted, shown, strict=True))
        if one.binary is not None
    ]
    figures = {"roc": roc_figure("ROC", lines, shown[0].title, "scores", "Each class against the rest.")}
    if not all(np.array_equal(one.rows, shown[0].rows) for one in shown):
        return {}, figures
    counts = np.zeros((len(levels), len(levels)))
    np.add.at(counts, (np.argmax([one.target.y for one in shown], axis=0), np.argmax(predicted, axis=0)), 1)
    caption = "Each patient is assigned to the most probable class. Percentages are of the row."
    figures["confusion"] = confusion_figure({shown[0].title: counts}, levels, caption)
    table = frame(
        {"observed": levels} | {f"Predicted {name}": own for name, own in zip(levels, counts.T, strict=True)}
    )
    return {"confusion": table}, figures
