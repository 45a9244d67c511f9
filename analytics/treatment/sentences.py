"""The finding and the methods of a comparison, in words."""

from cohortlens.analytics import wording
from cohortlens.analytics.treatment.fitting import Effects


def average_sentence(effects: Effects) -> str:
    control, treated = effects.comparison.arms.labels
    scale = effects.comparison.scale
    amount = scale.estimate(effects.average).replace(" points", " percentage points")
    return f"With {treated} rather than {control}, {scale.quantity} changes by {amount} on average."


def methods_sentence(effects: Effects, method: str, design: str) -> str:
    is_timed = effects.comparison.target.task == "survival"
    variables = wording.count(len(effects.comparison.variables), "baseline variable")
    learner = (
        f"a random {'survival ' * is_timed}forest in each arm"
        if method == "split"
        else "a doubly robust learner that shrinks toward the average"
    )
    weights = "the arms' sizes" if design == "randomized" else "estimated propensity scores"
    return (
        f"Individual effects on {effects.comparison.scale.quantity} were estimated from {variables} by "
        f"{learner}, cross-fitted over {len(effects.fit.models)} folds. Average and subgroup effects are "
        f"means of doubly robust scores, weighted by {weights}{' and for censoring' * is_timed}. "
        "Heterogeneity was tested by the Bayes factor of a regression of the held-out scores on the baseline "
        "variables, ranked among those that random signs give."
    )
