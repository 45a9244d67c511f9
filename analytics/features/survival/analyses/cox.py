"""Cox regression with its forest plots, checks and adjusted curves, or a parametric model in its place."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from pydantic import Field

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control, DelayedEntryOptions
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.survival import (
    adjusted_curves,
    hazard_ratios,
    model_terms,
    parametric_models,
)
from cohortlens.analytics.features.survival.figures import schoenfeld_residuals
from cohortlens.analytics.features.survival.hazard_ratios import Block
from cohortlens.analytics.features.survival.model_terms import DesignMatrix, ModelTerm
from cohortlens.analytics.figures.figure import Figure, link
from cohortlens.analytics.inputs import pooled_studies, time_to_event
from cohortlens.analytics.inputs.default_variables import usual_covariates
from cohortlens.analytics.inputs.predictors import names_the_study
from cohortlens.analytics.inputs.sample import SurvivalSample, survival_sample
from cohortlens.analytics.inputs.time_to_event import Strata, TiesOption
from cohortlens.analytics.methods.compiled import CORES
from cohortlens.analytics.methods.p_values import ALPHA, chi_square_p
from cohortlens.analytics.methods.survival import cox, few_events, kaplan_meier
from cohortlens.analytics.methods.survival.cox_diagnostics import Proportionality, proportionality
from cohortlens.analytics.methods.survival.risk_sets import RiskSets
from cohortlens.analytics.methods.validation.concordance import concordance, concordance_in
from cohortlens.data.errors import InputError, NotEstimable

EVENTS_PER_COEFFICIENT = 10  # The usual rule of thumb against overfitting.
Model = Literal["cox", "weibull", "exponential", "log-normal", "log-logistic", "generalized-gamma"]


class CoxOptions(DelayedEntryOptions):
    covariates: Annotated[
        tuple[str, ...],
        Control(
            "Covariates",
            "The variables of the model. The headline opens with the first.",
            choices.variables(),
            "the arm and usual factors",
        ),
        Field(max_length=model_terms.MAX_COLUMNS),
    ] = ()
    strata: Strata = ()
    interactions: Annotated[
        tuple[str, ...],
        Control(
            "Interactions", "Pairs of variables, such as arm:sex.", model_terms.possible_interactions, "none"
        ),
    ] = ()
    reference: Annotated[
        tuple[str, ...],
        Control(
            "Reference levels",
            "Levels to compare with, such as stage=IV.",
            model_terms.possible_references,
            "the first of each",
            repeated=True,
        ),
    ] = ()
    model: Annotated[
        Model,
        Control(
            "Model",
            "A parametric model gives ratios of survival time, and compares several distributions.",
            names={"cox": "Cox"} | {str(key): name for key, name in parametric_models.NAMES.items()},
        ),
    ] = "cox"
    curves_by: Annotated[
        str | None,
        Control(
            "Adjusted curves by",
            "One of the covariates.",
            model_terms.chosen_covariates,
            "the first category",
        ),
    ] = None
    ties: TiesOption = "efron"


def compute(context: Context, options: CoxOptions) -> Result:
    cohort = context.cohort
    pairs = [model_terms.interacting(cohort, text) for text in options.interactions]
    names = [*options.covariates, *(name for pair in pairs for name in pair)]
    names = names or usual_covariates(cohort, without=[options.time, options.event, options.entry])
    # A stratum has no ratio of its own, but may still interact.
    strata = {cohort.variable(name).name for name in pooled_studies.named(options.strata)}
    names = [name for name in names if cohort.variable(name).name not in strata]
    if not names:
        raise InputError("Choose at least one covariate (--covariates) that is not a stratum.")
    used = [*names, *pooled_studies.named(options.strata)]
    sample = survival_sample(context, options, used).complete(used)
    if options.model != "cox":
        sample = sample.keep(sample.time > 0, "time of zero, which a parametric model cannot hold")
    time_to_event.require_events(sample)
    design = model_terms.design(sample, names, pairs, options.reference)
    first = design.x[:, design.terms[0].columns]
    sample, in_use = pooled_studies.stratify(sample, options.strata, first, used=names)
    if options.model == "cox":
        return _cox(sample, design, options, in_use, context.seed)
    if strata:
        raise InputError("A parametric model has no strata. Make them covariates, or use the Cox model.")
    # Having no strata, it takes the study as a covariate.
    sample = sample.complete(in_use)
    return _parametric(
        sample, model_terms.design(sample, [*names, *in_use], pairs, options.reference), options
    )


def _cox(
    sample: SurvivalSample,
    design: DesignMatrix,
    options: CoxOptions,
    strata_names: tuple[str, ...],
    seed: int,
) -> Result:
    strata = time_to_event.strata_codes(sample.cohort, strata_names)
    sets = time_to_event.sets_of(sample, strata, options.ties)
    # The parts do not wait on each other, and their kernels release the GIL.
    with ThreadPoolExecutor(CORES) as pool:
        fitting = pool.submit(cox.fit, sets, design.x)
        overall = pool.submit(kaplan_meier.fit, sample.time, sample.event, sample.entry)
        singles = design.terms[: len(design.covariates)] if len(design.terms) > 1 else ()
        univariable = [pool.submit(_alone, sample, sets, term, seed) for term in singles]
        fit = _estimable(fitting.result(), sample)
        checking = pool.submit(proportionality, sets, design.x, fit, overall.result())
        by_wald, eta = hazard_ratios.blocks(design, fit, sample.event), design.fitted(fit.coefficients)
        found = [hazard_ratios.with_few_events_rechecked(block, design, sets, seed) for block in by_wald]
        since = overall.result().since
        agreement = concordance_in(sets, eta)
        survival = adjusted_curves.cox_survival(sets, eta, strata, since)
        curves = adjusted_curves.adjusted_curves(
            sample, design, fit, survival, options.curves_by, since, strata
        )
    check, alone = checking.result(), [block.result() for block in univariable]
    gain = 2 * (fit.log_likelihood - cox.log_likelihood(sets, np.zeros(len(sample))))
    summary = _summary(sample, fit) | {
        "concordance": agreement.c,
        "concordance_se": agreement.se,
        "likelihood_ratio_p": float(chi_square_p(gain, fit.df)),
        "proportional_hazards_p": check.test().p,
    }
    tests = {term.label: check.test(term.columns) for term in design.terms} | {"All together": check.test()}
    tables = {
        "terms": hazard_ratios.coefficient_table(design, fit),
        "adjusted": hazard_ratios.ratio_table(found),
        "proportional_hazards": time_to_event.chi_square_table("variable", tests),
        **_interaction_table(design, fit),
    }
    figures = {"forest": _forest(found, sample, options, "adjusted", "Hazard ratio")}
    if alone:
        tables["univariable"] = hazard_ratios.ratio_table(alone)
        figures["univariable"] = replace(
            _forest(alone, sample, options, "univariable", "Hazard ratio"),
            finding=f"Unadjusted hazard ratios for {time_to_event.endpoint_name(sample)}.",
        )
    if len(np.unique(check.scaled_time)) >= schoenfeld_residuals.FEWEST_TIMES:
        figures["residuals"] = _residual_figure(sample, design, fit, check)
    notes = _cautions(sample, design, fit, found, options)
    drifts = time_to_event.holm(np.array([tests[term.label].p for term in design.terms]))
    if drifting := [term.label for term, p in zip(design.terms, drifts, strict=True) if p < ALPHA]:
        notes.append(
            f"The hazard ratio changes over time for {wording.listing(drifting)} (adjusted p < 0.05; all "
            f"covariates together, {wording.p_phrase(summary['proportional_hazards_p'])}), so it is an "
            "average over follow-up. For a categorical variable, stratifying by it avoids the proportional "
            "hazards assumption."
        )
    headline, p = _headline(sample, found, tables, "HR", strata_names)
    rechecked = any(block.rechecked for block in (*found, *(future.result() for future in univariable)))
    return sample.result(
        headline=headline,
        claims_finding=p < ALPHA,
        methods=f"Cox regression with {options.ties.capitalize()}'s method for ties"
        f"{'' if sample.entry is None else ' and delayed entry'}"
        f"{time_to_event.stratified_by(sample.cohort, strata_names)}, on patients with every covariate; Wald "
        "intervals and tests; Harrell's concordance; Grambsch and Therneau's test of proportional hazards; "
        f"adjusted curves by direct standardization.{_holm_words(tables)}"
        + f" {few_events.METHODS}"
        * rechecked,
        summary=summary,
        tables=tables | curves[0],
        figures=figures | curves[1],
        notes=[_counts(summary), *notes],
    )


def _parametric(sample: SurvivalSample, design: DesignMatrix, options: CoxOptions) -> Result:
    assert options.model != "cox"
    fits = parametric_models.fit_each(sample, design, options.model)
    fit, converged, name = fits[options.model], list(fits.values()), parametric_models.NAMES[options.model]
    _estimable(fit, sample)
    found = hazard_ratios.blocks(design, fit, sample.event)
    agreement = concordance(sample.time, sample.event, -design.fitted(fit.coefficients), entry=sample.entry)
    summary = _summary(sample, fit) | {"concordance": agreement.c, "concordance_se": agreement.se}
    tables = {
        "terms": hazard_ratios.coefficient_table(design, fit, "time_ratio"),
        "adjusted": hazard_ratios.ratio_table(found, "time_ratio"),
        "distributions": parametric_models.fit_table(converged),
        **_interaction_table(design, fit),
    }
    figures = {
        "forest": _forest(found, sample, options, "adjusted", "Time ratio"),
        "fit": parametric_models.fit_figure(sample, design, converged),
    }
    since = kaplan_meier.start(sample.time, sample.event, sample.entry)
    survival = adjusted_curves.parametric_survival(fit, since)
    curves = adjusted_curves.adjusted_curves(sample, design, fit, survival, options.curves_by, since)
    headline, p = _headline(sample, found, tables, f"{name} time ratio")
    return sample.result(
        headline=headline,
        claims_finding=p < ALPHA,
        methods=f"{name} accelerated failure time "
        f"model{'' if sample.entry is None else ' with delayed entry'}, by maximum likelihood on patients "
        "with every covariate; Wald intervals and tests; adjusted curves by direct standardization."
        + _holm_words(tables),
        libraries=("lifelines",),
        summary=summary | {"aic": fit.aic, "intercept": fit.intercept, "scale": fit.scale},
        tables=tables | curves[0],
        figures=figures | curves[1],
        notes=[
            _counts(summary),
            "A time ratio above 1 means a longer time to the event. "
            f"The distribution that fits best by AIC is {tables['distributions']['distribution'][0]}.",
            *_cautions(sample, design, fit, found, options),
        ],
    )


def _estimable(fit: cox.Fit, sample: SurvivalSample) -> cox.Fit:
    if not np.isfinite(fit.beta).any():
        raise NotEstimable(
            f"No effect can be estimated from {wording.count(len(sample), 'patient')} with "
            f"{wording.count(int(sample.event.sum()), 'event')}: each covariate is constant here, has a "
            "level without events, or predicts the events perfectly. Widen the filters, or change the "
            "covariates."
        )
    return fit


def _alone(sample: SurvivalSample, sets: RiskSets, term: ModelTerm, seed: int) -> Block:
    design = DesignMatrix((replace(term, columns=np.arange(len(term.columns))),), len(sample))
    [block] = hazard_ratios.blocks(design, cox.fit(sets, design.x), sample.event)
    return hazard_ratios.with_few_events_rechecked(block, design, sets, seed)


def _summary(sample: SurvivalSample, fit: cox.Fit) -> dict[str, Any]:
    return {"events": int(sample.event.sum()), "coefficients": fit.df, "log_likelihood": fit.log_likelihood}


def _interaction_table(design: DesignMatrix, fit: cox.Fit) -> dict[str, pl.DataFrame]:
    tests = {term.label: fit.wald_test(term.columns) for term in design.terms if len(term.parts) == 2}
    if not tests:
        return {}
    holm = frame({"holm_p": time_to_event.holm(np.array([test.p for test in tests.values()]))})
    return {"interactions": time_to_event.chi_square_table("interaction", tests).hstack(holm)}


def _holm_words(tables: dict[str, pl.DataFrame]) -> str:
    several = "interactions" in tables and tables["interactions"]["p"].count() > 1
    return " The interactions' p-values were adjusted by Holm's method." * several


def _forest(
    found: list[Block], sample: SurvivalSample, options: CoxOptions, table: str, measure: str
) -> Figure:
    adjusting = table == "adjusted" and len(found) > 1
    caption = "Each ratio is adjusted for all the other covariates. " if adjusting else ""
    if table == "univariable":
        caption = "Each covariate alone, on the same patients as the adjusted model. "
    return hazard_ratios.ratio_forest(
        [block for block in found if len(block.covariate.levels) != 1],
        link(
            "survival",
            ["$2"],
            by=["$0"],
            reference="$1",
            test="cox",
            **time_to_event.same_follow_up(options, "strata", "ties"),
        ),
        measure=f"Adjusted {measure.lower()}" if adjusting else measure,
        label_heading=sample.endpoint.label,
        sides=("Lower hazard", "Higher hazard") if options.model == "cox" else ("Sooner", "Later"),
        title=table.capitalize() if len(found) > 1 else "Forest plot",
        table=table,
        caption=f"{caption}Click a mark for its unadjusted curves.",
    )


def _residual_figure(
    sample: SurvivalSample, design: DesignMatrix, fit: cox.Fit, check: Proportionality
) -> Figure:
    """For the coefficients that stray most, where there is no room for all."""
    described = {}
    for term in design.terms:
        step = float(np.prod([part.step for part in term.parts]))
        whole = term.parts[0].per_step if len(term.parts) == 1 and term.parts[0].is_number else term.label
        for column, level in zip(term.columns, term.column_names, strict=True):
            if np.isfinite(fit.beta[column]):
                described[column] = (
                    f"{whole}: {level}" if level else whole,
                    check.test(column[None]).p,
                    step,
                )
    shown = sorted(
        sorted(described, key=lambda column: described[column][1])[: schoenfeld_residuals.MAX_PANELS]
    )
    panels = [
        schoenfeld_residuals.ResidualPanel(
            label, p, step * fit.beta[column], step * fit.se[column], step * values
        )
        for column, values in zip(shown, check.coefficients_over_time(fit, np.array(shown)), strict=True)
        for label, p, step in [described[column]]
    ]
    return schoenfeld_residuals.residual_figure(panels, check.time, check.scaled_time, sample.time_title)


def _headline(
    sample: SurvivalSample,
    found: list[Block],
    tables: dict[str, pl.DataFrame],
    ratio: str,
    strata: tuple[str, ...] = (),
) -> tuple[str, float]:
    """With its smallest adjusted p. The first covariate leads, since the strongest would flatter itself."""
    endpoint = time_to_event.endpoint_name(sample)
    if "interactions" in tables:
        return _interaction_headline(endpoint, tables["interactions"])
    first, *others = (block for block in found if np.ptp(block.covariate.values))
    # Pooled studies are allowed for, and their differences are no finding.
    tested = [first, *(block for block in others if not names_the_study(block.covariate.variable))]
    adjusted = time_to_event.holm(np.array([block.overall_p for block in tested]))
    words = _effect_words(first, adjusted[0] < ALPHA, ratio, endpoint)
    words += f", adjusted for {wording.count(len(others), 'other variable')}" if others else ""
    words += f"{time_to_event.stratified_by(sample.cohort, strata)}."
    if len(tested) > 1:
        order = np.argsort(adjusted, kind="stable")[: (adjusted < ALPHA).sum()]
        clear = wording.listing((tested[index].covariate.variable.label for index in order), 4)
        words += f" Of the {len(tested)}, {clear or 'none'} had a Holm-adjusted p < 0.05."
    return words, float(np.fmin.reduce(adjusted))


def _effect_words(block: Block, is_clear: bool, ratio: str, endpoint: str) -> str:
    row, p = block.clearest, wording.p_phrase(block.overall_p)
    size = time_to_event.ratio_phrase(row, ratio)
    pair = "".join(f"{row['level']} vs {base['level']}" for base in block.rows if base["reference"])
    if block.p is None or np.isnan(block.p):
        subject = f"{block.label}, {pair}" if pair else block.label
        return f"{subject}: {size} for {endpoint}" + f", {p}" * bool(np.isfinite(block.overall_p))
    levels = f"among {len(block.rows)} levels (overall {p})"
    if not is_clear:
        return f"{block.label}: no clear difference in {endpoint} {levels}"
    # The difference may lie between two levels on either side of the reference.
    clearest = f", clearly so for {pair}, {size}" if row["p"] < ALPHA else ""
    return f"{block.label}: {endpoint} differs {levels}{clearest}"


def _interaction_headline(endpoint: str, table: pl.DataFrame) -> tuple[str, float]:
    tested = table.drop_nulls("p")
    name = "p" if tested.height == 1 else "adjusted p"
    parts = [
        f"{verdict} of the interaction{'s' * (own.height > 1)} "
        + wording.listing(
            f"{label} ({wording.p_phrase(p, name)})"
            for label, p in own.select("interaction", "holm_p").rows()
        )
        for verdict, own in (
            ("there is evidence", tested.filter(pl.col("holm_p") < ALPHA)),
            ("there is no clear evidence", tested.filter(pl.col("holm_p") >= ALPHA)),
        )
        if own.height
    ]
    if untested := wording.listing(table.filter(pl.col("p").is_null())["interaction"]):
        parts.append(f"{untested} cannot be estimated")
    return f"For {endpoint}, {'; '.join(parts)}.", min(tested["holm_p"], default=np.nan)


def _counts(summary: dict[str, Any]) -> str:
    return (
        f"{wording.count(summary['events'], 'event')}; concordance "
        f"{wording.number(summary['concordance'], 3)} (SE {wording.number(summary['concordance_se'], 3)}) "
        "on the patients that the model was fitted to."
    )


def _cautions(
    sample: SurvivalSample, design: DesignMatrix, fit: cox.Fit, found: list[Block], options: CoxOptions
) -> list[str]:
    rows = [(f"{block.label} {row['level']}".strip(), row) for block in found for row in block.rows]
    chosen = dict(model_terms.chosen_reference(sample.cohort, text) for text in options.reference)
    notes = [
        time_to_event.moved_reference(
            f"{c.variable.label} {c.variable.levels[c.levels[0]]}",
            int(sample.event[c.values == c.levels[0]].sum()),
            c.variable.levels[c.reference],
        )
        for c in design.covariates
        if c.levels and c.reference != c.levels[0] and c.variable.name not in chosen
    ]
    if unknown := [name for name, row in rows if np.isnan(row["hr"])]:
        notes.append(
            f"Not estimable, for lack of events or variation, or because other terms already hold the same "
            f"information: {wording.listing(unknown)}."
        )
    if single := [c.variable.label for c in design.covariates if len(c.levels) == 1]:
        notes.append(f"These patients all have the same {wording.listing(single)}.")
    if small := [name for name, row in rows if row["events"] < time_to_event.FEW_EVENTS and row["hr"] > 0]:
        notes.append(f"Caution: too few events to trust the estimates for {wording.listing(small)}.")
    if (events := int(sample.event.sum())) < EVENTS_PER_COEFFICIENT * fit.df:
        notes.append(
            f"Caution: {wording.count(events, 'event')} for {wording.count(fit.df, 'coefficient')} is under "
            f"{EVENTS_PER_COEFFICIENT} each, so the ratios and the concordance are likely to be too extreme."
        )
    return notes


ANALYSIS = Analysis(
    title="Cox regression",
    purpose="Univariable and adjusted hazard ratios, a test of proportional hazards, and adjusted curves.",
    options=CoxOptions,
    compute=compute,
    example="gbsg2",
    example_options={"covariates": ["horTh", "age", "tgrade", "pnodes"]},
)
