"""Learners behind one interface. Each module in FAMILIES lists its members in LEARNERS."""

import importlib
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

import numpy as np

from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.target import Target, Task
from cohortlens.analytics.methods.validation.folds import balanced_folds, splits
from cohortlens.data.errors import InputError

# "risk score" only ranks patients: a pipeline turns it into probabilities with a fitted slope.
ScoreScale = Literal["log-odds", "probability", "value", "log hazard", "risk score"]
MARGIN_SCALES: dict[Task, ScoreScale] = {"class": "log-odds", "number": "value", "survival": "log hazard"}
FAMILIES = (
    *("boosting", "cart", "discriminants", "random_forest", "svm_knn", "linear"),
    *("neural_network", "deep_learning", "survival_learners"),
)


@dataclass(frozen=True, kw_only=True)
class Model:
    """A fitted model. Subclass it as a frozen dataclass, and give it a tag in `serialization.STORED_TAGS`.

    Fields may hold arrays, numbers, text, bytes, tuples and other such dataclasses, and nothing else, so
    that any model can be kept without pickle. Kept models name the fields, so never rename one.
    """

    scale: ScoreScale
    # Scores of the training rows by fits that did not see them, where the learner has those anyway.
    out_of_sample: Floats | None = field(default=None, repr=False, metadata={"kept": False})

    def score(self, x: Floats) -> Floats:
        """Higher means the positive class, a larger number or an earlier event, for every learner."""
        raise NotImplementedError


@dataclass(frozen=True)
class Settings:
    """What a user can set. Learners tune all else on the rows that they are given."""

    seed: int = 0
    gamma: float = 5.0
    sigma2: float = 2.0
    hidden_units: int = 20
    trees: int = 300
    neighbors: int = 15


@dataclass(frozen=True)
class Learner:
    """`fit` gets a complete, unscaled matrix, and only rows of positive weight.

    It should use one core, as folds run side by side, and raise NotEstimable where it cannot fit.
    """

    name: str
    label: str
    tasks: tuple[Task, ...]
    fit: Callable[[Floats, Target, Settings], Model]
    # Other names that users type. One may also be the name of a learner for other tasks.
    aliases: tuple[str, ...] = ()
    # An optional package, and the extra of cohortlens that installs it.
    needs: tuple[str, str] | None = None
    # The package that fits it, unless CohortLens does.
    library: str = ""

    @property
    def unavailable(self) -> str | None:
        return how_to_install(self.label, self.needs)


def how_to_install(label: str, needs: tuple[str, str] | None) -> str | None:
    """What to tell a user who lacks an optional package, or None if it is there."""
    if needs is None or importlib.util.find_spec(needs[0]):
        return None
    return f"{label} needs {needs[0]}, which is not installed (pip install '.[{needs[1]}]')."


def out_of_fold(
    fit: Callable[[Floats, Target, Settings], Model], x: Floats, target: Target, settings: Settings
) -> Floats:
    """Each training row's score from a fit to the other two thirds."""
    scores = np.empty(len(x))
    for train, test in splits(balanced_folds(target, 3, settings.seed)):
        rows = x[train]
        varies = np.ptp(rows, axis=0) > 0
        if varies.any() and (target.task == "survival" or np.ptp(target.y[train])):
            scores[test] = fit(rows[:, varies], target[train], settings).score(x[test][:, varies])
        else:
            scores[test] = np.nan
    return np.nan_to_num(scores, nan=0.0 if np.isnan(scores).all() else float(np.nanmean(scores)))


@cache
def all_learners() -> dict[str, Learner]:
    modules = (importlib.import_module(f"{__name__}.{family}") for family in FAMILIES)
    return {learner.name: learner for module in modules for learner in module.LEARNERS}


def learners_for(*tasks: Task) -> list[Learner]:
    return [learner for learner in all_learners().values() if set(tasks) & set(learner.tasks)]


def find_learner(name: str, *tasks: Task) -> Learner:
    """The installed learner that has this name or alias and serves one of these tasks."""
    typed = name.strip().casefold().replace("_", "-").replace(" ", "-")
    suited = learners_for(*tasks)
    found = [one for one in suited if one.name == typed] or [one for one in suited if typed in one.aliases]
    if not found:
        choices = ", ".join(learner.name for learner in suited)
        raise InputError(f"There is no model named '{name}' for this kind of outcome. Choose from {choices}.")
    if found[0].unavailable:
        raise InputError(found[0].unavailable)
    return found[0]
