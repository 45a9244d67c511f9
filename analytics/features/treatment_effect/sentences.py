"""The finding and the methods of a comparison, in words."""

from cohortlens.analytics import wording
from cohortlens.analytics.features.treatment_effect.fitting import Effects


def average_sentence(effects: Effects) -> str:
    control, treated = effects.comparison.arms.labels
    scale = effects.comparison.scale
    amount = scale.estimate(effects.average).replace(" points", " percentage points")
    within = f", stratified by {study.label}" if (study := effects.comparison.study) else ""
    return f"With {treated} rather than {control}, {scale.quantity} changes by {amount} on average{within}."


def methods_sentence(effects: Effects, method: str, design: str) -> str:
    is_timed = effects.comparison.target.task == "survival"
    variables = wording.count(len(effects.comparison.variables), "baseline variable")
    learner = (
        f"a random {'survival ' * is_timed}forest in each arm"
        if method == "split"
        else "a doubly robust learner that shrinks toward the average"
    )
    weights = "the arms' sizes" if design == "randomized" else "estimated propensity scores"
    within = f" within each level of {study.label}" if (study := effects.comparison.study) else ""
    intervals = "jackknife" if method == "split" else "approximate posterior"
    return (
        f"Individual effects on {effects.comparison.scale.quantity} were estimated from {variables} by "
        f"{learner}, leaving out each patient's own outcome, with {intervals} 95% intervals. Rankings were "
        f"cross-validated over {len(effects.fit.by_fold)} folds. Average and subgroup effects are means of "
        f"doubly robust scores, weighted by {weights}{within}{' and for censoring' * is_timed}. "
        "Heterogeneity was tested by CohortLens's own test: the Bayes factor of a regression of the scores "
        "on the baseline variables, compared with its distribution under random sign flips."
    )
