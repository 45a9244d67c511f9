"""What the final fit holds: the features chosen, coefficients, the penalty path and a tree's rules."""

from collections import Counter

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.prediction import tabnet_masks
from cohortlens.analytics.features.prediction.figures.lasso_path import deviance_figure, path_figure
from cohortlens.analytics.features.prediction.figures.scores import frequency_figure
from cohortlens.analytics.features.prediction.performance_report import Figures, Tables
from cohortlens.analytics.features.prediction.pipeline import Pipeline
from cohortlens.analytics.features.prediction.training import Fold, Trained
from cohortlens.analytics.features.prediction.tree_rules import tree_and_rules
from cohortlens.analytics.inputs.model_options import STEP_NAMES
from cohortlens.analytics.methods.learners.cart import Tree
from cohortlens.analytics.methods.learners.feature_selection import SelectionStep
from cohortlens.analytics.methods.learners.linear import LinearModel
from cohortlens.analytics.methods.p_values import Z_95, normal_p
from cohortlens.analytics.methods.regression.elastic_net import ValidatedPath

_MOST_BARS = 20
_RATIOS = {"log hazard": "hr", "log-odds": "odds_ratio"}


def inspect(trained: Trained, steps: tuple[SelectionStep, ...]) -> tuple[Tables, Figures]:
    final, tables, figures = trained.final, Tables(), Figures()
    ranked = sorted(final.pipelines, key=lambda name: name != final.chosen)
    linear = {name: model for name in ranked if isinstance(model := final.pipelines[name].model, LinearModel)}
    sparse = next((name for name in linear if "lasso" in name or "elastic" in name), None)
    if steps:
        counts = [len(columns) for columns in final.selection.survivors]
        tables["selection_steps"] = frame({"step": ["Start", *map(STEP_NAMES.get, steps)], "columns": counts})
    if (steps or sparse) and (chosen := _how_often(trained, None if steps else sparse)).height:
        by = "The selection steps" if steps else trained.labels[sparse or ""]
        caption = (
            f"{by} chose features separately in each fold. A feature that was chosen in few folds is "
            "not a stable finding."
        )
        top = chosen.head(_MOST_BARS)
        tables["selection"] = chosen
        names, shares, kept = (
            top[name].to_list() for name in ("feature", "share_of_folds", "in_final_model")
        )
        labels = [trained.problem.sample.cohort.variable(name).label for name in names]
        figures["selection"] = frequency_figure(labels, names, shares, kept, caption)
    if found := _path(trained, steps, linear):
        path, names, heading = found
        tables["penalty_path"] = _path_table(path)
        figures |= {"path": path_figure(path, names, heading), "lambda": deviance_figure(path, heading)}
    for pipeline in final.pipelines.values():
        if isinstance(pipeline.model, Tree):
            tables["rules"], figures["tree"] = tree_and_rules(
                pipeline.model, pipeline.encoder, trained.problem
            )
    coefficients = [
        _coefficients(trained.labels[name], final.pipelines[name], model, tested=not steps)
        for name, model in linear.items()
        if model.coefficients.any()
    ]
    if coefficients:
        tables["coefficients"] = pl.concat(coefficients, how="diagonal_relaxed")
    masks, drawn = tabnet_masks.feature_masks(trained)
    return tables | masks, figures | drawn


def nothing_chosen(trained: Trained) -> str:
    folds = trained.all_folds
    empty = sum(not len(fold.selection.survivors[-1]) for fold in folds)
    places = [f"{empty} of {wording.count(len(folds), 'fold')}"] * bool(empty)
    places += ["the final model"] * (not len(trained.final.selection.survivors[-1]))
    if not places:
        return ""
    return f"No feature was selected in {wording.listing(places)}, so all patients got one prediction there."


def _how_often(trained: Trained, sparse: str | None) -> pl.DataFrame:
    def chosen(fold: Fold) -> list[str]:
        pipeline = fold.pipeline(sparse)
        owners = pipeline.used if sparse else np.unique(pipeline.encoder.owners)
        return [pipeline.encoder.variables[owner].name for owner in owners]

    folds = trained.all_folds
    final, counts = set(chosen(trained.final)), Counter(name for fold in folds for name in chosen(fold))
    names = sorted({*final, *counts}, key=lambda name: (-counts[name], name not in final, name))
    return frame(
        [
            {
                "feature": name,
                "folds": counts[name],
                "share_of_folds": counts[name] / len(folds),
                "in_final_model": name in final,
            }
            for name in names
        ]
    )


def _path(
    trained: Trained, steps: tuple[SelectionStep, ...], linear: dict[str, LinearModel]
) -> tuple[ValidatedPath, list[str], str] | None:
    final = trained.final
    if final.selection.path is not None:
        given = final.selection.survivors[steps.index("lasso")]
        return final.selection.path, final.encoder.keeping(given).names, "LASSO selection step"
    paths = (
        (model.path, final.pipelines[name].encoder.names, trained.labels[name])
        for name, model in linear.items()
        if model.path is not None
    )
    return next(paths, None)


def _path_table(path: ValidatedPath) -> pl.DataFrame:
    return frame(
        {
            "lambda": path.lambdas,
            "columns": np.count_nonzero(path.coefficients, axis=1),
            "deviance": path.deviance,
            "deviance_se": path.deviance_se,
            "chosen": np.arange(len(path.lambdas)) == path.best,
        }
    )


def _coefficients(label: str, pipeline: Pipeline, model: LinearModel, tested: bool) -> pl.DataFrame:
    """Intervals are given only where no penalty and no selection has spoilt them."""
    beta, ratio = model.coefficients, _RATIOS.get(model.scale)
    columns = {"model": label, "feature": pipeline.encoder.names, "coefficient": beta}
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        columns |= {ratio: np.exp(beta)} if ratio else {}
        if tested and model.covariance is not None:
            se, scaled = np.sqrt(np.diag(model.covariance)), np.exp if ratio else np.asarray
            columns |= {
                "low": scaled(beta - Z_95 * se),
                "high": scaled(beta + Z_95 * se),
                "p": normal_p(beta / se),
            }
    return frame(columns).filter(pl.col("coefficient") != 0)
