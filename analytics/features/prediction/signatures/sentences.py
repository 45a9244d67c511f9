"""What the search and the chosen signature both say."""

from cohortlens.analytics import wording
from cohortlens.analytics.features.prediction.signatures.cohorts import SearchData
from cohortlens.analytics.features.prediction.signatures.combinations import FAMILIES
from cohortlens.analytics.features.prediction.signatures.options import SearchOptions
from cohortlens.analytics.methods.validation.roc import Score


def choosers(study: SearchData) -> str:
    return "the folds" if study.parts[0].is_fold else "the cohorts"


def held_out_phrase(study: SearchData, score: Score) -> str:
    """`C = 0.63 (95% CI 0.59–0.67) on cohorts that took no part in the choice`."""
    judges = "folds" if study.nested else "cohorts" if len(study.judging) > 1 else f"{study.judging[0].name},"
    return (
        f"C = {with_interval(score)} on {judges} {'which' if judges.endswith(',') else 'that'} had no role "
        f"in model selection{at_chance(score)}"
    )


def with_interval(score: Score) -> str:
    """`0.63 (95% CI 0.59–0.67)`, with a third decimal where the interval is too narrow for two."""
    decimals = 3 if score.se < 0.004 else 2
    limits = wording.interval(*score.limits(), decimals, null=0.5)
    return f"{wording.number(score.value, decimals)} (95% CI {limits})"


def beats_chance(score: Score) -> bool:
    return score.limits()[0] > 0.5


def at_chance(score: Score) -> str:
    """What a headline adds to a held-out C-index or AUC whose interval reaches 0.5."""
    return "" if beats_chance(score) else ", no better than chance"


def search_methods(study: SearchData, options: SearchOptions) -> str:
    families = wording.listing(
        (label for name, label in FAMILIES.items() if name in (options.families or FAMILIES)), 10
    )
    training = next(iter(study.cohorts))
    if study.nested:
        design = (
            f"In nested {options.folds}-fold cross-validation, each fold was scored by the combination that "
            "did best among the other folds"
        )
    elif study.parts[0].is_fold:
        design = (
            f"The combination that did best in {options.folds}-fold cross-validation of {training} was "
            f"refitted there and scored on {study.judging[0].name}"
        )
    else:
        design = (
            f"All were trained on {training}, and each other cohort was scored by the combination that did "
            "best on the remaining ones"
        )
        if (stand_in := study.parts[-1].stand_in) is not None:
            design += (
                f"; {training} was scored by the same search run without it, trained on "
                f"{study.parts[stand_in].name}"
            )
    screen = (
        f", and each fit started from the {options.candidates:,} with the strongest Cox score tests in its "
        "own training patients"
        if len(study.encoder) > options.candidates
        else ""
    )
    if study.target.event[study.training_rows].sum() > study.enough_events:
        most = f"at most {study.enough_events:,} events"
        design += f"; each fit but the final signature was trained on a random sample with {most}"
    logged = "Expression on a linear scale was taken as log2(1 + x). " * bool(study.linear.any())
    return (
        f"{logged}Of {wording.count(len(study.encoder), study.noun)}, numbers were standardized within each "
        f"cohort without outcomes{screen}. Selection methods and models were combined from: {families}; "
        f"each was tuned within its training patients. {design}. Harrell's C-indexes were averaged with "
        "events as weights, and a higher score always means a higher risk. Combinations were compared by "
        "95% multiple comparisons with the best."
    )
