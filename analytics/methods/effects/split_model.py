"""The published split model: one random forest in each arm, and the difference of their predictions."""

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats
from cohortlens.analytics.methods.effects.two_arms import TwoArms
from cohortlens.analytics.methods.learners.random_forest import (
    grow_forest,
    kaplan_meier_rule,
    mean_rule,
    mortality_rule,
    survival_shape,
)

_TREES = 300
# The forests of all patients get enough trees that the seed hardly matters, as far as memory allows.
_MOST_TREES, _ROWS_IN_ALL = 5000, 5_000_000


def split_effects(study: TwoArms, training: Bools, seed: int, mortality: bool = False) -> Floats:
    """Every patient's effect, (n,), from the trees that did not draw them (Künzel and others, 2019).

    Mortality is the cumulative hazard summed over both arms' event times up to the horizon. It counts against
    a patient, so that a positive difference is a benefit on every scale.
    """
    time, event = study.target.y, study.target.event
    moments = np.unique(np.append(time[event & (time <= study.horizon)], study.horizon))
    trees = int(np.clip(_ROWS_IN_ALL // len(study), _TREES, _MOST_TREES)) if training.all() else _TREES
    predicted = np.empty((2, len(study)))
    for arm, rows in enumerate((training & ~study.treated, training & study.treated)):
        own, x = study.target[rows], study.x[rows]
        if own.task == "class":
            rule = mean_rule(own.y, own.weight)
        elif mortality:
            rule = mortality_rule(own.y, own.event, moments)
        else:
            rule = kaplan_meier_rule(own.y, own.event, study.payoff(own.y), study.survivors_payoff)
        forest = grow_forest(x, rule, survival_shape(x), trees, seed)
        predicted[arm, rows], predicted[arm, ~rows] = forest.out_of_sample, forest.score(study.x[~rows])
    return (-len(moments) if mortality else 1.0) * (predicted[1] - predicted[0])
