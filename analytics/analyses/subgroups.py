"""A trial's treatment effect by subgroup: the forest plot, along a marker, and over all small subgroups."""

import itertools
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field

from cohortlens.analytics import choices, wording
from cohortlens.analytics.analysis import Analysis, Context
from cohortlens.analytics.arms import ArmOptions, Arms, treatment_variable, two_arms
from cohortlens.analytics.figures.figure import Figure, Spec, link
from cohortlens.analytics.figures.forest import Row, forest_figure
from cohortlens.analytics.figures.subgroup_effects import profile_figure, scan_figure
from cohortlens.analytics.methods import cox, kaplan_meier, subgroup_effects
from cohortlens.analytics.methods.arrays import Bools
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.risk_sets import RiskSets, among
from cohortlens.analytics.options import Control, EndpointOptions
from cohortlens.analytics.result import Result
from cohortlens.analytics.sample import SurvivalSample, survival_sample
from cohortlens.analytics.time_to_event import comparison
from cohortlens.analytics.time_to_event.comparison import Strata, TiesOption, frame
from cohortlens.analytics.time_to_event.defaults import usual_factors
from cohortlens.analytics.time_to_event.factors import Factor, factors
from cohortlens.data import filters
from cohortlens.data.errors import InputError, NotEstimable

MAX_VARIABLES = 40


class SubgroupOptions(ArmOptions, EndpointOptions):
    variables: Annotated[
        tuple[str, ...],
        Control(
            "Subgroups by", "The variables whose levels are the rows.", choices.variables(), "usual factors"
        ),
        Field(max_length=MAX_VARIABLES),
    ] = ()
    cut: Annotated[
        tuple[str, ...],
        Control(
            "Cut numbers at",
            "median, tertiles or quartiles; or values for each variable, such as age=65,tmb=10.",
            placeholder="median",
        ),
    ] = ()
    marker: Annotated[
        str | None,
        Control(
            "Effect along", "A number along which to draw the effect.", choices.variables("number"), "none"
        ),
    ] = None
    strata: Strata = ()
    ties: TiesOption = "efron"
    scan: Annotated[
        bool, Control("Scan all subgroups", "Compare every level, and every pair of levels, with chance.")
    ] = True


@dataclass(frozen=True)
class _Trial:
    sample: SurvivalSample
    arms: Arms
    treated: Bools
    sets: RiskSets
    overall: cox.Fit
    options: SubgroupOptions

    @property
    def sides(self) -> tuple[str, str]:
        control, treated = self.arms.labels
        return f"Favours {treated}", f"Favours {control}"

    def curves(self, **options: str) -> Spec:
        """Opens the curves by arm of the subgroup whose filter is "$0"."""
        settings = comparison.same_follow_up(self.options) | {"strata": list(self.options.strata), **options}
        settings |= {
            "by": [self.arms.variable.name],
            "reference": self.arms.control,
            "ties": self.options.ties,
        }
        return link("survival", [*self.arms.filters, "$0"], **settings)


def compute(context: Context, options: SubgroupOptions) -> Result:
    arm = treatment_variable(context.cohort, options).name
    names = options.variables or usual_factors(context.cohort, without=[arm, options.time, options.event])
    uses = [arm, *names, *options.strata, *filter(None, [options.marker])]
    sample, arms = two_arms(survival_sample(context, options, uses).complete(options.strata), options)
    comparison.require_events(sample)
    treated = arms.is_treated(sample.cohort)
    sets = comparison.sets_of(sample, comparison.strata_codes(sample.cohort, options.strata), options.ties)
    trial = _Trial(sample, arms, treated, sets, cox.fit(sets, treated), options)
    if np.isnan(trial.overall.beta[0]):
        raise NotEstimable(
            "The arms cannot be compared, as one has no events while both are followed. Widen the filters."
        )
    if any(sample.cohort.variable(name) == arms.variable for name in names):
        raise InputError(f"{arms.variable.label} is the treatment, so it cannot also define subgroups.")
    found, notes = factors(sample.cohort, names, options.cut)
    blocks = in_threads(lambda factor: _block(trial, factor), found)
    everyone = _row(trial, "All patients", "", np.ones(len(sample), bool))
    p = np.array([rows[0]["interaction_p"] for rows in blocks], float)
    labels = [factor.variable.label for factor in found]
    tables = {
        "subgroups": frame([everyone | {"interaction_p": np.nan}, *itertools.chain(*blocks)]),
        "interactions": frame({"variable": labels, "p": p, "holm_p": comparison.holm(p)}),
    }
    summary: dict[str, Any] = {
        "treated": arms.treated,
        "control": arms.control,
        **{"hr": everyone["hr"], "hr_low": everyone["low"], "hr_high": everyone["high"]},
        "interaction_p": {factor.variable.name: value for factor, value in zip(found, p, strict=True)},
    }
    figures = {"forest": _forest(trial, everyone, found, blocks)}
    extras = [_along(trial, options.marker)] if options.marker else []
    extras += [_scan(context, trial, found)] if options.scan and found else []
    for extra in extras:
        summary, tables, figures = summary | extra.summary, tables | extra.tables, figures | extra.figures
        notes.append(extra.headline)
    return sample.result(
        headline=_headline(trial, everyone, tables["interactions"]),
        methods=f"Hazard ratios from a Cox model of the arm in each subgroup ({options.ties.capitalize()}'s method "
        f"for ties{comparison.stratified_by(sample.cohort, options.strata)}); Wald tests of the arm's interaction "
        "with each variable, adjusted by Holm's method; Kaplan–Meier medians."
        + "".join(f" {extra.methods}" for extra in extras if extra.methods),
        summary=summary,
        tables=tables,
        figures=figures,
        notes=[*notes, *_cautions(found, blocks)],
    )


def _row(trial: _Trial, variable: str, level: str, member: Bools) -> dict[str, Any]:
    fit = cox.fit(among(trial.sets, member), trial.treated)
    row: dict[str, Any] = {"variable": variable, "level": level}
    for arm, own in (("treated", member & trial.treated), ("control", member & ~trial.treated)):
        time, event = trial.sample.time[own], trial.sample.event[own]
        median = kaplan_meier.fit(time, event).halfway() if len(time) else np.nan
        row |= {f"n_{arm}": len(time), f"events_{arm}": int(event.sum()), f"median_{arm}": median}
    return row | {name: float(values[0]) for name, values in comparison.ratio_columns(fit).items()}


def _block(trial: _Trial, factor: Factor) -> list[dict[str, Any]]:
    rows = [
        _row(trial, factor.variable.label, level, factor.codes == code)
        for code, level in enumerate(factor.levels)
    ]
    # Levels without a finite ratio of their own cannot be compared.
    usable = [code for code, row in enumerate(rows) if np.isfinite(row["hr"])]
    p = np.nan
    if len(usable) > 1:
        levels = np.array(usable[1:])[:, None] == factor.codes
        x = np.vstack([trial.treated, levels, levels & trial.treated]).T
        fit = cox.fit(among(trial.sets, np.isin(factor.codes, usable)), x)
        p = fit.wald_test(np.arange(len(usable), x.shape[1])).p
    return [row | {"interaction_p": p} for row in rows]


def _forest(
    trial: _Trial, everyone: dict[str, Any], found: list[Factor], blocks: list[list[dict[str, Any]]]
) -> Figure:
    def drawn(row: dict[str, Any], rule: str) -> Row:
        counts = [f"{row[f'events_{arm}']:,}/{row[f'n_{arm}']:,}" for arm in ("treated", "control")]
        medians = " vs ".join(
            wording.number(median, 0 if median >= 100 else 1, "NR" if row[f"n_{arm}"] else "–")
            for arm in ("treated", "control")
            for median in [row[f"median_{arm}"]]
        )
        label = row["level"] or row["variable"]
        kind: Any = "level" if rule else "overall"
        return Row(label, row["hr"], row["low"], row["high"], kind, [*counts, medians], click=[rule])

    rows = [drawn(everyone, "")]
    for factor, block in zip(found, blocks, strict=True):
        rows.append(
            Row(
                factor.variable.axis_title, kind="heading", right=[wording.p_value(block[0]["interaction_p"])]
            )
        )
        rows += map(drawn, block, factor.filters)
    control, treated = trial.arms.labels
    unit = trial.sample.endpoint.unit
    return forest_figure(
        rows,
        label_heading=trial.sample.endpoint.label,
        left=[f"{treated}\nevents/n", f"{control}\nevents/n", f"Medians\n({unit})" if unit else "Medians"],
        right=["Interaction\np"],
        sides=trial.sides,
        overall=everyone["hr"],
        link=trial.curves(),
        title="Forest plot",
        table="subgroups",
        caption="Judge a variable by its interaction p, not by whether one level's interval crosses 1. "
        "NR is not reached. Click a mark for its curves.",
    )


def _along(trial: _Trial, name: str) -> Result:
    variable, marker = trial.sample.cohort.variable(name), trial.sample.cohort.numbers(name)
    known = np.isfinite(marker)
    profile = subgroup_effects.along(among(trial.sets, known), trial.treated, marker) if known.any() else None
    if profile is None:
        return Result(
            headline=f"The effect along {variable.label} cannot be estimated here.", n=0, methods=""
        )
    figure = profile_figure(profile, marker[known], trial.overall.hr[0], variable.axis_title, trial.sides)
    return Result(
        headline=f"Along {variable.label}, in {wording.count(int(known.sum()), 'patient')} with a value: "
        f"interaction {wording.p_phrase(profile.p)}.",
        n=int(known.sum()),
        methods=f"The effect along {variable.label} comes from its interaction with the arm as a "
        + (
            f"natural cubic spline with {len(profile.knots)} knots."
            if len(profile.knots) > 2
            else "straight line."
        ),
        summary={"marker_interaction_p": profile.p},
        tables={
            "along_marker": frame(
                {"value": profile.values, **comparison.ratio_columns(profile.estimates)}
            ).drop("p")
        },
        figures={"along_marker": figure},
    )


def _scan(context: Context, trial: _Trial, found: list[Factor]) -> Result:
    levels = [(factor, code) for factor in found for code in range(len(factor.levels))]
    pairs = [
        (first, second)
        for first, second in itertools.combinations_with_replacement(range(len(levels)), 2)
        if first == second or levels[first][0] is not levels[second][0]
    ]
    scan = subgroup_effects.scan(
        trial.sets,
        trial.treated,
        trial.sample.event,
        np.array([factor.codes == code for factor, code in levels]),
        pairs,
        np.random.default_rng(context.seed),
        lambda fraction: context.progress(fraction, "Scanning subgroups"),
    )
    if scan is None:
        return Result(
            headline=f"No subgroup has the {subgroup_effects.FEWEST_EVENTS} events that a scan needs.",
            n=0,
            methods="",
        )
    parts = [[levels[index] for index in dict.fromkeys(pairs[tested])] for tested in scan.tested]
    labels = [" and ".join(factor.describe(code) for factor, code in own) for own in parts]
    rules = [[factor.filters[code] for factor, code in own] for own in parts]
    corrected, estimates, total = scan.corrected_p, scan.estimates, wording.count(len(labels), "subgroup")
    table = frame(
        {"subgroup": labels, "n": estimates.n.astype(int), "events": estimates.events.astype(int)}
        | {
            "hr": estimates.hr,
            "low": estimates.low,
            "high": estimates.high,
            "z": scan.z,
            "corrected_p": corrected,
        }
        | {"filter": list(map(filters.all_of, rules))}
    ).sort(pl.col("z").abs(), descending=True)
    picked = [
        f"{total} ({wording.p_phrase(p, 'corrected p')} for differing from the rest)" for p in corrected
    ]
    figure = scan_figure(
        scan,
        trial.overall,
        int(trial.sample.event.sum()),
        labels,
        np.array([len(own) == 1 for own in parts]),
        trial.curves(picked="$1"),
        list(zip(rules, picked, strict=True)),
        trial.sides,
    )
    verdict = "more than" if corrected.min() <= 0.05 else "no more than"
    return Result(
        headline=f"Of {total} by one or two factors, the most unusual ({table['subgroup'][0]}) differs from the "
        f"overall effect {verdict} chance allows ({wording.p_phrase(corrected.min(), 'corrected p')}).",
        n=len(trial.sample),
        methods=f"One- and two-factor subgroups with at least {subgroup_effects.FEWEST_EVENTS} events were compared "
        f"with the overall effect, against the largest difference in each of {len(scan.maxima):,} permutations of "
        "the score residuals.",
        summary={"scan_p": float(corrected.min()), "subgroups_scanned": len(labels)},
        tables={"scan": table},
        figures={"scan": figure},
    )


def _headline(trial: _Trial, everyone: dict[str, Any], interactions: pl.DataFrame) -> str:
    control, treated = trial.arms.labels
    overall = f"{treated} against {control}: {comparison.ratio_phrase(everyone)} for {comparison.endpoint_name(trial.sample)}."
    tested = interactions.drop_nulls().sort("p")
    if tested.is_empty():
        return overall
    variable, p, holm = tested.row(0)
    if len(tested) == 1:
        verdict = "The effect differs" if p < 0.05 else "There is no clear evidence that the effect differs"
        return f"{overall} {verdict} by {variable} (interaction {wording.p_phrase(p)})."
    evidence = (
        f"interaction {wording.p_phrase(p)}; {wording.p_phrase(holm)} allowing for {len(tested)} variables"
    )
    if holm < 0.05:
        return f"{overall} The effect differs by {wording.listing(tested.filter(pl.col('holm_p') < 0.05)['variable'])} ({evidence})."
    return f"{overall} No variable clearly changes the effect; the nearest is {variable} ({evidence})."


def _cautions(found: list[Factor], blocks: list[list[dict[str, Any]]]) -> list[str]:
    small = [
        factor.describe(code)
        for factor, rows in zip(found, blocks, strict=True)
        for code, row in enumerate(rows)
        if min(row["events_treated"], row["events_control"]) < comparison.FEW_EVENTS
    ]
    missing = [f"{f.variable.label} ({n:,})" for f in found if (n := int((f.codes < 0).sum()))]
    notes = [f"Patients without a value are in no row of {wording.listing(missing)}."] if missing else []
    return notes + [f"Caution: too few events in an arm to trust {wording.listing(small)}."] * bool(small)


ANALYSIS = Analysis(
    title="Treatment effect by subgroup",
    purpose="The trial forest plot with interaction tests, the effect along a marker, and a scan of subgroups.",
    options=SubgroupOptions,
    compute=compute,
    example_options={"variables": ["sex", "histology", "pdl1", "STK11"], "marker": "pdl1"},
)
