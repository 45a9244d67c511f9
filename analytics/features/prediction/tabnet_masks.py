"""TabNet's feature masks, on patients whom it was not trained on."""

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.features.prediction.training import Trained
from cohortlens.analytics.figures.figure import Figure
from cohortlens.analytics.figures.heatmap import Cells, ColorScale, matrix_figure
from cohortlens.analytics.methods.arrays import ascending
from cohortlens.analytics.methods.learners.deep_learning import TabNet

_MOST_DRAWN = 15
_GROUPS = ("Lowest fifth", "Second", "Middle", "Fourth", "Highest fifth")


def feature_masks(trained: Trained) -> tuple[dict[str, pl.DataFrame], dict[str, Figure]]:
    """Each variable's share of attention, overall and by fifths of the prediction; empty without TabNet."""
    masks, predicted = [], []
    for fold in trained.folds:
        for pipeline in fold.pipelines.values():
            if isinstance(pipeline.model, TabNet):
                values = trained.problem.values[fold.test]
                masks.append(pipeline.encoder.by_variable(pipeline.model.masks(pipeline.encoder(values))))
                predicted.append(pipeline.predict(values))
    if sum(map(len, masks)) < len(_GROUPS):
        return {}, {}
    by_risk = np.vstack(masks)[ascending(np.concatenate(predicted))]
    shares = np.column_stack(
        [part.mean(axis=0) for part in (by_risk, *np.array_split(by_risk, len(_GROUPS)))]
    )
    order = ascending(-shares[:, 0])[: np.count_nonzero(shares[:, 0])]
    names, columns = [trained.problem.variables[index].label for index in order], ("All patients", *_GROUPS)
    top = shares[order[:_MOST_DRAWN]]
    figure = matrix_figure(
        [Cells(100 * top, marks=[[wording.percent(share, 1) for share in row] for row in top])],
        names[:_MOST_DRAWN],
        columns,
        ColorScale("Attention (%)", 0, 100 * float(top.max())),
        column_blocks=["all", *["fifths"] * len(_GROUPS)],
        title="TabNet masks",
        table="masks",
        caption=(
            "The features that TabNet attended to in held-out patients, from its lowest predictions to its "
            "highest. Attention does not measure the size of an effect."
        ),
    )
    table = pl.DataFrame({"feature": names, **dict(zip(columns, shares[order].T, strict=True))})
    return {"masks": table}, {"masks": figure}
