"""The signature that a search chose: its genes, and the evidence for it in each cohort and across them."""

from typing import Any

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.result import PATIENT, Result
from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.prediction.figures.signature import LabeledRoc, roc_panels, weights_figure
from cohortlens.analytics.features.prediction.signatures import evidence, pasted
from cohortlens.analytics.features.prediction.signatures.chosen import FOLDS, REPEATS, Chosen, choose
from cohortlens.analytics.features.prediction.signatures.cohorts import prepare
from cohortlens.analytics.features.prediction.signatures.combinations import libraries
from cohortlens.analytics.features.prediction.signatures.evidence import FITTED, ScoredPatients
from cohortlens.analytics.features.prediction.signatures.options import SignatureOptions
from cohortlens.analytics.features.prediction.signatures.sentences import (
    at_chance,
    beats_chance,
    held_out_phrase,
    search_methods,
    with_interval,
)
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure
from cohortlens.analytics.figures.forest import Row, forest_figure
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.figures.survival_curves import kaplan_meier_figure
from cohortlens.analytics.inputs.time_to_event import ratio_columns, ratio_phrase
from cohortlens.analytics.methods.p_values import Z_95
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.testing.meta_analysis import Pooled

MOST_DRAWN = 25


def compute(context: Context, options: SignatureOptions) -> Result:
    study = prepare(context, options)
    rivals = [
        pasted.rival(study, pasted.parse(text, f"Signature {n}")) for n, text in enumerate(options.compare, 1)
    ]
    variables = evidence.clinical_variables(study, options.clinical, options.split_by)
    chosen = choose(context, study, options)
    shown, times = evidence.views(chosen), evidence.roc_times(study, options.times)
    clinical, adjusted = evidence.added_value(chosen, variables) or ({}, None)
    tables = {
        "genes": _genes(chosen),
        "cohorts": evidence.cohort_table(shown),
        "roc": evidence.roc_table(shown, times),
        "meta_analysis": _meta_table(chosen),
        "comparison": evidence.comparison_table(chosen, clinical, rivals),
        **({} if adjusted is None else {"adjusted": adjusted}),
        "scores": _scores(chosen),
    }
    score = study.widened(study.pooled(chosen.held_out, study.judging))
    pooled = tables["meta_analysis"].row(-1, named=True)
    size = wording.count(len(chosen.fitted.genes), study.noun)
    summary: dict[str, Any] = {
        "combination": chosen.name,
        "genes": len(chosen.fitted.genes),
        "c_index": score.value,
    }
    summary |= {"hr_per_sd": pooled["hr"], "hr_low": pooled["low"], "hr_high": pooled["high"]}
    figures = {"genes": _genes_figure(chosen, tables["genes"])}
    for number, (view, row) in enumerate(zip(shown, tables["cohorts"].to_dicts(), strict=True), 1):
        figures[f"curves_{number}"] = _curves(chosen, view, row)
    figures |= {"roc": _roc(chosen, shown, times), "meta_analysis": _meta_figure(tables["meta_analysis"])}
    if clinical or rivals:
        figures["comparison"] = _comparison_figure(tables["comparison"])
    if chosen.searched:
        headline = (
            f"{chosen.name} gives a signature of {size}. The search reached {held_out_phrase(study, score)}"
        )
    else:
        headline = (
            f"{chosen.name}, picked by hand, gives a signature of {size} with C = {with_interval(score)} "
            f"in patients who were not used to fit it" + at_chance(score)
        )
    notes = [*chosen.notes, *(note for rival in rivals for note in rival.notes)]
    if adjusted is not None:
        without, joint = (study.pooled(scores, study.judging) for scores in clinical.values())
        gain, own = study.widened(joint.minus(without)), adjusted.row(0, named=True)
        summary |= {"clinical_c_index": without.value, "added_c_index": gain.value, "adjusted_hr": own["hr"]}
        headline += (
            f"; adding the signature to the clinical variables changes C from {without.value:.2f} to "
            f"{joint.value:.2f}"
        )
        headline += ", which is not significant" if abs(gain.value) <= Z_95 * gain.se else ""
        notes.append(
            f"Added to {wording.listing(v.label for v in variables)}, the signature changes C by "
            f"{wording.estimate(gain.value, *gain.limits(-1), 3)}; "
            f"{ratio_phrase(own, 'adjusted HR per SD')}, {wording.p_phrase(own['p'])}."
        )
    if not chosen.searched:
        notes.append(
            "If this combination was picked for its scores, they are optimistic. Report the held-out C of "
            "the whole search."
        )
    return study.sample.result(
        headline=f"{headline}.",
        claims_finding=beats_chance(score),
        libraries=libraries(options.families) if chosen.searched else (),
        methods=f"{search_methods(study, options)} {_METHODS}" if chosen.searched else _METHODS,
        summary=summary,
        tables=tables,
        figures=figures,
        notes=notes,
    )


_METHODS = (
    "The score is in standard deviations from the training median, which separates low from high risk in "
    f"every cohort. Stability is the proportion of {FOLDS * REPEATS} refits, each to half of the training "
    "patients, that keep a weight's sign. ROC curves are weighted for censoring. Hazard ratios were pooled "
    "by DerSimonian and Laird's method. Clinical Cox models were evaluated in patients who were not used to "
    "fit them."
)


def _genes(chosen: Chosen) -> pl.DataFrame:
    fitted, names = chosen.fitted, chosen.study.encoder.names
    columns = {"weight": fitted.weights[fitted.genes], "stability": fitted.stability[fitted.genes]}
    return frame({chosen.study.noun: [names[gene] for gene in fitted.genes], **columns})


def _genes_figure(chosen: Chosen, table: pl.DataFrame) -> Figure:
    top, noun = table.head(MOST_DRAWN), chosen.study.noun
    return weights_figure(
        top[noun].to_list(),
        top["weight"].to_numpy(),
        top["stability"].to_numpy(),
        weight_title=(
            f"{'Weight' if chosen.fitted.linear else 'Mean slope of the trees'} (above 0: higher risk)"
        ),
        title=f"{noun.capitalize()}s",
        table="genes",
        caption=f"The {len(top)} largest weights of {len(table):,}. " * (len(top) < len(table))
        + (
            f"Stability is how often a refit to half of the training patients keeps the {noun} "
            "with the same sign."
        ),
    )


def _scores(chosen: Chosen) -> pl.DataFrame:
    study, fitted = chosen.study, chosen.fitted
    return frame(
        {
            PATIENT: study.sample.cohort.ids,
            "score": fitted.scores,
            "risk_group": np.where(fitted.scores > 0, "high", "low"),
            "used_to_fit": np.isin(np.arange(len(study.z)), study.training_rows),
            "unseen_score": chosen.held_out if study.nested else fitted.unseen_scores,
        }
    )


def _curves(chosen: Chosen, view: ScoredPatients, row: dict[str, Any]) -> Figure:
    present, codes = np.unique(view.high, return_inverse=True)
    labels, colours = (
        tuple(pair[side] for side in present) for pair in (("Low risk", "High risk"), theme.PALETTE)
    )
    sample = chosen.study.sample
    return kaplan_meier_figure(
        view.target.y,
        view.target.event,
        Groups("Risk group", codes, labels, colours, ("",) * len(labels)),
        time_title=sample.time_title,
        value_title=sample.endpoint.label,
        title=view.name,
        subtitle=(
            f"{view.name} ({view.role}): {ratio_phrase(row)}; log-rank {wording.p_phrase(row['logrank_p'])}"
        ),
        table="cohorts",
        caption="Patients are split at the median score of the training patients."
        + " These patients were used to fit the signature, so the separation is optimistic."
        * (view.role == FITTED),
    )


def _roc(chosen: Chosen, shown: list[ScoredPatients], times: list[float]) -> Figure:
    def curves(view: ScoredPatients) -> list[LabeledRoc]:
        found = [(index, time, roc) for index, time in enumerate(times) if (roc := view.roc(time))]
        return [
            LabeledRoc(
                f"{evidence.in_years(chosen.study, time)}: {area.value:.2f}",
                1 - roc.specificity,
                roc.sensitivity,
                theme.colour(index),
            )
            for index, time, (roc, area) in found
        ]

    caption = (
        "Each curve shows how well the score separates patients with an event by that time from those "
        "without."
    )
    return roc_panels([(view.name, view.role, curves(view)) for view in shown], table="roc", caption=caption)


def _meta_table(chosen: Chosen) -> pl.DataFrame:
    """The signature in each part that did not fit it, and pooled; if they chose it, the search's too."""
    study = chosen.study
    flattered = chosen.searched and not study.parts[0].is_fold
    parts = [part for part in study.judging if part.stand_in is None]
    each, pooled = evidence.meta_analysis(chosen.fitted.scores if flattered else chosen.held_out, parts)
    counts = {"n": [len(part.rows) for part in parts], "events": [part.events for part in parts]}
    columns = {
        "cohort": [part.name for part in parts],
        **counts,
        **ratio_columns(each),
        "weight": pooled.shares,
    }
    label = "Pooled; used in selection" if flattered else "Pooled"
    rows = [*frame(columns).to_dicts(), _pooled_row(label, pooled, study.widening if study.nested else 1)]
    if flattered:
        held_out = evidence.meta_analysis(chosen.held_out, study.judging)[1]
        rows.append(_pooled_row("Whole search, held out", held_out, study.widening))
    return pl.from_dicts(rows).fill_nan(None)


def _pooled_row(label: str, pooled: Pooled, widening: float) -> dict[str, Any]:
    ratios = ratio_columns(cox.Estimates(np.array([pooled.beta]), np.array([widening * pooled.se])))
    return {
        "cohort": label,
        **{name: values[0] for name, values in ratios.items()},
        "i_squared": pooled.i_squared,
    }


def _meta_figure(table: pl.DataFrame) -> Figure:
    rows = []
    for row in table.fill_null(np.nan).to_dicts():
        ratio = (row["hr"], row["low"], row["high"])
        if np.isnan(row["weight"]):
            rows.append(
                Row(row["cohort"], *ratio, "overall", right=[f"I² {wording.percent(row['i_squared'])}"])
            )
        else:
            counts = f"{row['events']:,.0f}/{row['n']:,.0f}"
            rows.append(Row(row["cohort"], *ratio, left=[counts], right=[wording.percent(row["weight"])]))
    return forest_figure(
        rows,
        measure="Hazard ratio per SD",
        left=["Events/\npatients"],
        right=["Weight"],
        title="Meta-analysis",
        table="meta_analysis",
        caption="Random effects, over patients who were not used to fit their score.",
    )


def _comparison_figure(table: pl.DataFrame) -> Figure:
    first, *others = table.fill_null(np.nan).to_dicts()
    rows = [Row(first["score"], first["c_index"], first["c_index_low"], first["c_index_high"], "overall")]
    for row in others:
        gap = wording.estimate(row["difference"], row["difference_low"], row["difference_high"])
        c = (row["c_index"], row["c_index_low"], row["c_index_high"])
        rows.append(Row(row["score"], *c, right=[gap, wording.p_value(row["p"])]))
    return forest_figure(
        rows,
        measure="C-index",
        scale="difference",
        null=0.5,
        right=["Less the signature's\n(95% CI)", "p"],
        title="Compared",
        table="comparison",
        caption=(
            "All are evaluated in the same held-out patients. The C-index of a published signature that was "
            "developed in these patients is optimistic."
        ),
    )


ANALYSIS = Analysis(
    title="Chosen signature",
    purpose="The best signature of a search: genes, risk groups, ROC, meta-analysis and comparisons.",
    options=SignatureOptions,
    compute=compute,
    slow=True,
    example="simulated-expression",
    example_options={"split_by": "study", "families": ["lasso", "ridge", "superpc"]},
)
