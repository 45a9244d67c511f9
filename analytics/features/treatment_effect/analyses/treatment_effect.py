"""Who gains most from a treatment, and whether patients differ at all."""

from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control
from cohortlens.analytics.core.result import PATIENT, Result
from cohortlens.analytics.features.treatment_effect import (
    effect_modifiers,
    propensity_overlap,
    surrogate_tree,
    validation,
)
from cohortlens.analytics.features.treatment_effect.figures.effect_waterfall import effect_waterfall
from cohortlens.analytics.features.treatment_effect.fitting import Effects, estimate_effects
from cohortlens.analytics.features.treatment_effect.options import ComparisonOptions
from cohortlens.analytics.features.treatment_effect.sentences import average_sentence, methods_sentence
from cohortlens.analytics.figures.figure import Figure, Spec, link
from cohortlens.analytics.inputs.time_to_event import same_follow_up
from cohortlens.analytics.methods.effects.targeting import priority, targeting

# The headline names a modifier only if it explains this share of the predictions. Weaker leads are chance.
_STANDS_OUT = 0.25


class TreatmentEffectOptions(ComparisonOptions):
    color_by: Annotated[
        str | None,
        Control("Color by", "A variable to color the waterfall by.", choices.variables(), "nothing"),
    ] = None
    highlight: Annotated[
        str | None, Control("Highlight", "A patient to mark on the waterfall.", choices.patients, "nobody")
    ] = None
    modifiers: Annotated[
        tuple[str, ...],
        Control(
            "Upset variables",
            "Up to four variables for the upset forest.",
            choices.variables(baseline=True),
            "the top three",
        ),
        Field(max_length=4),
    ] = ()


def compute(context: Context, options: TreatmentEffectOptions) -> Result:
    effects = estimate_effects(context, options)
    sample, kept = effects.comparison.sample, effects.comparable
    highlight = choices.find_if_analyzed(sample.cohort, options.highlight) if options.highlight else None
    if options.highlight and highlight is None:
        sample = sample.noting("The highlighted patient is not among those analyzed.")
    questions, to_subgroup = effect_modifiers.Questions(effects), _subgroup_link(effects, options)
    ranked = effect_modifiers.rank_modifiers(questions)
    tree = surrogate_tree.grow_surrogate(questions, effects.predicted, kept)
    curve = targeting(effects.fit.scores[kept], priority(effects.fit.held_out[kept], effects.fit.folds[kept]))
    exhibits = {"tree": surrogate_tree.tree_exhibits(effects, tree, to_subgroup)}
    if factors := effect_modifiers.upset_factors(questions, ranked, options.modifiers):
        exhibits["upset"] = effect_modifiers.upset_exhibits(effects, factors, to_subgroup)
    exhibits |= {
        "regrown": surrogate_tree.regrown_exhibits(questions, tree),
        "quartiles": validation.quartile_exhibits(effects),
        "targeting": validation.targeting_exhibits(effects, curve),
        "modifiers": effect_modifiers.modifier_exhibits(effects, ranked),
    }
    if effects.propensity.arms_differ or options.design == "observational":
        exhibits |= {
            "overlap": propensity_overlap.overlap_exhibits(effects),
            "balance": propensity_overlap.balance_exhibits(effects),
        }
    figures: dict[str, Figure] = {
        "waterfall": effect_waterfall(effects, _patient_link(options), options.color_by, highlight)
    }
    average, scale = effects.average, effects.comparison.scale
    return sample.result(
        headline=f"{average_sentence(effects)} {_heterogeneity_sentence(effects, ranked)}",
        claims_finding=bool(effects.patients_differ),
        methods=methods_sentence(effects, options.method, options.design),
        summary={
            "average_effect": average.value,
            "average_effect_low": average.low,
            "average_effect_high": average.high,
            "average_effect_se": float(effects.fit.scores[kept].std(ddof=1) / kept.sum() ** 0.5),
            "heterogeneity_p": effects.fit.heterogeneity_p,
            "scale": scale.measure,
            "horizon": scale.horizon,
            "rate": curve.area.value,
            "rate_low": curve.area.low,
            "rate_high": curve.area.high,
            "tree_fidelity": surrogate_tree.fidelity(tree, effects.predicted),
        },
        tables={str(figure.table): table for table, figure in exhibits.values()}
        | {"patients": _patients(effects)},
        figures=figures | {name: figure for name, (_, figure) in exhibits.items()},
        notes=[*propensity_overlap.design_notes(effects, options.design), *_method_notes(effects, options)],
    )


def _patients(effects: Effects) -> pl.DataFrame:
    comparison = effects.comparison
    effect, low, high = np.where(effects.comparable, [effects.predicted, *effects.limits], np.nan)
    return pl.DataFrame(
        {
            PATIENT: comparison.sample.cohort.ids,
            "arm": pl.Series(comparison.levels).gather(comparison.treated.astype(int)),
            "effect": effect,
            "low": low,
            "high": high,
            "propensity": effects.propensity.held_out,
            "has_counterparts": effects.comparable,
        }
    )


def _heterogeneity_sentence(effects: Effects, ranked: list[effect_modifiers.Modifier]) -> str:
    p, noun = wording.p_phrase(effects.fit.heterogeneity_p), effects.comparison.scale.noun
    if not effects.patients_differ:
        return f"There is no evidence that the {noun} differs among patients (held-out {p})."
    if ranked[0].share < _STANDS_OUT:
        return f"The {noun} differs among patients (held-out {p}), but no one variable stands out."
    return (
        f"The {noun} differs among patients (held-out {p}), most of all by {ranked[0].factor.variable.label}."
    )


def _method_notes(effects: Effects, options: ComparisonOptions) -> list[str]:
    notes = []
    if options.method == "split":
        notes.append("The split model does not shrink toward the average, so its spread is partly noise.")
    if options.scale == "mortality":
        notes.append(
            "Predicted mortality has no clinical unit and cannot be observed, so the average effect and all "
            f"observed effects are in {effects.comparison.scale.quantity}."
        )
    return notes


def _subgroup_link(effects: Effects, options: ComparisonOptions) -> Spec:
    arms = effects.comparison.arms
    where = ["$0", *arms.filters]
    picked = f"a search for subgroups (heterogeneity {wording.p_phrase(effects.fit.heterogeneity_p)})"
    if effects.comparison.scale.measure == "risk":
        return link("pair", where, variables=[arms.variable.name, options.outcome], picked=picked)
    return link("survival", where, **same_follow_up(options) | arms.as_groups | {"picked": picked})


def _patient_link(options: ComparisonOptions) -> Spec:
    shared = same_follow_up(options, *ComparisonOptions.model_fields.keys() - {"method", "scale"})
    shared.pop("picked", None)
    return link("patient", patient="$0", show="waterfall", **shared)


ANALYSIS = Analysis(
    title="Treatment effect",
    purpose="Estimate each patient's gain from a treatment, and test whether patients really differ.",
    options=TreatmentEffectOptions,
    compute=compute,
    slow=True,
    example_options={"horizon": 18, "features": ["pdl1", "STK11", "ecog", "albumin"]},
)
