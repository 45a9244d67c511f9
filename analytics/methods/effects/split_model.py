"""The published split model: one random forest in each arm, and the difference of their predictions."""

from dataclasses import dataclass

import numpy as np

from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.effects.study import Study
from cohortlens.analytics.methods.learners.forest import (
    Forest,
    grow_forest,
    kaplan_meier_rule,
    mean_rule,
    mortality_rule,
    survival_shape,
)

_TREES = 300


@dataclass(frozen=True)
class SplitModel:
    forests: tuple[Forest, ...]
    # Mortality counts against a patient, so that a positive difference is a benefit on every scale.
    factor: float

    def under_each_arm(self, x: Floats, _: Floats) -> Floats:
        return self.factor * np.array([forest.score(x) for forest in self.forests])


def fit_split_model(study: Study, seed: int, mortality: bool = False) -> SplitModel:
    """Mortality is the cumulative hazard summed over both arms' event times up to the horizon."""
    time, event = study.target.y, study.target.event
    moments = np.unique(np.append(time[event & (time <= study.horizon)], study.horizon))
    forests = []
    for arm in (study[~study.treated], study[study.treated]):
        own = arm.target
        if own.task == "class":
            rule = mean_rule(own.y, own.weight)
        elif mortality:
            rule = mortality_rule(own.y, own.event, moments)
        else:
            rule = kaplan_meier_rule(own.y, own.event, study.payoff(own.y), study.survivors_payoff)
        forests.append(grow_forest(arm.x, rule, survival_shape(arm.x), _TREES, seed))
    return SplitModel(tuple(forests), -len(moments) if mortality else 1.0)
