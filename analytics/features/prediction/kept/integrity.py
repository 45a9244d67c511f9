"""Checks on a model that was read from files, since compiled code trusts every index that it is given."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from cohortlens.analytics.features.prediction.pipeline import TWELFTHS, Pipeline
from cohortlens.analytics.methods.learners import Model
from cohortlens.analytics.methods.learners.cart import LEAF, Tree
from cohortlens.analytics.methods.learners.random_forest import Forest
from cohortlens.analytics.methods.learners.signature_model import SignatureModel


def is_sound(pipeline: Pipeline) -> bool:
    """Whether its trees are trees, and it gives a number for a patient of whom nothing is known."""
    encoder = pipeline.encoder
    try:
        return (
            not any(np.isnan(array).any() for array in _arrays(pipeline))
            and _within(encoder.owners, 0, len(encoder.variables))
            and pipeline.quantiles.shape == TWELFTHS.shape
            and _has_sound_trees(pipeline.model, len(encoder))
            and bool(np.isfinite(pipeline.predict(np.full((1, len(encoder.variables)), np.nan))).all())
        )
    except ValueError, TypeError, LookupError, AttributeError:
        return False


def _arrays(value: Any) -> Iterator[np.ndarray]:
    """Those that predictions rest on. A coefficient that cannot be estimated has NaN for its variance."""
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple) and value and isinstance(value[0], np.ndarray):
        yield from value
    elif dataclasses.is_dataclass(value):
        yield from (a for name, part in vars(value).items() if name != "covariance" for a in _arrays(part))


def _has_sound_trees(model: Model, columns: int) -> bool:
    if isinstance(model, SignatureModel):
        return _has_sound_trees(model.model, model.width)
    if not isinstance(model, Forest | Tree):
        return True
    right, roots = (model.left + 1, model.roots) if isinstance(model, Forest) else (model.right, np.arange(1))
    count, inner = len(model.left), np.flatnonzero(model.left != LEAF)
    by_node = (model.left, right, model.feature, model.threshold, model.value, model.size)
    return (
        all(array.shape == (count,) for array in by_node)
        and roots.ndim == 1
        and roots.size > 0
        and _within(roots, 0, count)
        and _within(model.feature[inner], 0, columns)
        # A child that comes after its parent cannot lead round in a circle.
        and all(_within(children[inner], inner + 1, count) for children in (model.left, right))
    )


def _within(indexes: np.ndarray, start: int | np.ndarray, stop: int) -> bool:
    return indexes.dtype.kind in "iu" and bool(((indexes >= start) & (indexes < stop)).all())
