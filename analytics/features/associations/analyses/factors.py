"""The significant-factors table: each level's rate of an outcome, with p, q and stars, by panel."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control, EndpointOptions
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.associations import rates, variable_selection
from cohortlens.analytics.features.associations.figures.rates import Rate, rates_figure
from cohortlens.analytics.features.associations.pair_tests import NAMES, FamilyOption
from cohortlens.analytics.features.associations.panels import (
    STARS,
    PanelsOption,
    picked_from,
    split_into_panels,
    stars,
    tests_in_words,
)
from cohortlens.analytics.features.associations.rates import Rated
from cohortlens.analytics.features.associations.variable_selection import Item, Levels
from cohortlens.analytics.figures.figure import Figure, link
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.inputs import cuts, pooled_studies
from cohortlens.analytics.inputs.groups import GroupOptions
from cohortlens.analytics.inputs.sample import choose_endpoint
from cohortlens.analytics.methods.arrays import Ints
from cohortlens.analytics.methods.p_values import ALPHA
from cohortlens.analytics.methods.testing.false_discovery import Q_LIMIT, q_values
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError, NotEstimable
from cohortlens.data.variables import Variable

MOST_FACTORS = 200
MOST_ROWS = 26
_ALWAYS_SHOWN = 3
_TEST = pl.struct("outcome", "panel", "variable")
_SCHEMA = {
    **dict.fromkeys(("outcome", "panel", "variable", "label", "level"), pl.String),
    **dict.fromkeys(("index", "n", "events", "at_risk"), pl.Int64),
    **dict.fromkeys(("rate", "low", "high", "p", "q"), pl.Float64),
    **dict.fromkeys(("stars", "test"), pl.String),
}


def _outcomes_offered(cohort: Cohort, _: Any) -> dict[str, str]:
    two_classes = {v.name: v.label for v in cohort.variables.values() if v.levels and not v.known_at_baseline}
    return choices.all_endpoints(cohort, {}) | two_classes | choices.variables("category")(cohort, {})


class FactorOptions(EndpointOptions):
    outcomes: Annotated[
        tuple[str, ...],
        Control(
            "Outcomes", "Endpoints, or categories such as recurrence.", _outcomes_offered, "the endpoint"
        ),
        Field(max_length=6),
    ] = ()
    variables: Annotated[
        tuple[str, ...],
        Control(
            "Factors",
            "Variables, or sets such as lung-genes.",
            variable_selection.offered(),
            "usual variables and genes",
        ),
    ] = ()
    by: PanelsOption = None
    horizon: Annotated[
        float | None,
        Control(
            "Rate at",
            "The time point for survival rates, in the endpoint's unit.",
            placeholder="up to three years",
        ),
        Field(gt=0),
    ] = None
    positive: Annotated[
        tuple[str, ...],
        Control(
            "Levels that count",
            "For a categorical outcome: the levels that count toward its rate.",
            choices.levels_of("outcomes"),
            "the event",
        ),
    ] = ()
    cut: Annotated[tuple[str, ...], GroupOptions.fields()["cut"].control] = ()
    test: FamilyOption = "auto"


def compute(context: Context, options: FactorOptions) -> Result:
    by = [context.cohort.variable(options.by).name] if options.by else []
    cohort, factors = variable_selection.variables_only(
        context.cohort, options.variables or variable_selection.usual_variables(context.cohort, by)
    )
    factors = [factor for factor in factors if factor.name not in by]
    if not 1 <= len(factors) <= MOST_FACTORS:
        raise InputError(f"Choose 1 to {MOST_FACTORS} factors (--variables). For more, use the screen.")
    sample, panels = split_into_panels(cohort, options.by)
    context = replace(context, cohort=sample.cohort)
    outcomes = [
        rates.rated(context, panels, outcome, options.horizon, options.landmark, options.positive)
        for outcome in _outcomes(cohort, options)
    ]
    levels = [variable_selection.levels_of(sample.cohort, factor, options.cut) for factor in factors]
    study = pooled_studies.study_codes(sample.cohort)
    rows, used, notes = [], set[int](), [note for outcome in outcomes for note in outcome.notes]
    for step, outcome in enumerate(outcomes):
        context.progress(step / len(outcomes), outcome.title)
        timed = outcome.time is not None or cohort.variable(outcome.name).role == "endpoint"
        landmark = options.landmark if outcome.time is not None else None
        barred = [f for f in factors if timed and not variable_selection.may_predict(f, landmark)]
        own = [
            (f, cut)
            for f, cut in zip(factors, levels, strict=True)
            if f not in barred and f.name != outcome.name
        ]
        if barred:
            notes.append(
                f"Left out of {outcome.title}, since patients had to survive to have them: "
                f"{wording.listing(factor.label for factor in barred)}."
            )
        for code in range(len(panels)):
            rows += _panel_rows(outcome, panels, code, own, study, options, context.seed, used)
    table = _with_q(pl.DataFrame(rows, _SCHEMA).fill_nan(None))
    if not table["p"].count():
        raise NotEstimable(
            "No factor could be tested: the factors or the outcome do not vary. Widen the filters."
        )
    tested = [outcome for outcome in outcomes if table.filter(outcome=outcome.title)["p"].count()]
    hidden = ["label", "index", *["panel"] * (not options.by), *["at_risk"] * (not table["at_risk"].count())]
    significant = table.filter(pl.col("p") < ALPHA)
    findings = [_finding(table, outcome, panels) for outcome in tested]
    # A panel's own median would cut a number elsewhere, so a click names the cuts.
    points = {
        factor.name: list(
            map(cuts.written, cuts.points(values[~np.isnan(values)], options.cut or ("median",)))
        )
        for factor in factors
        if factor.kind == "number" and not np.isnan(values := sample.cohort.numbers(factor.name)).all()
    }
    mixed = (pooled_studies.unequal_mix(study[codes >= 0], codes[codes >= 0], "rates") for codes, _ in levels)
    return sample.result(
        headline=" ".join(findings[:2]) + next(filter(None, mixed), ""),
        claims_finding=bool((table["q"] < Q_LIMIT).any()),
        methods=_methods(outcomes, used) + pooled_studies.in_words(sample.cohort),
        summary={"horizons": {o.name: o.horizon for o in outcomes if o.horizon}, "factors": len(factors)},
        tables={"factors": table.drop(hidden), "significant": significant.drop(hidden)},
        figures={outcome.name: _figure(table, outcome, panels, points, options) for outcome in tested},
        notes=[
            *findings[2:],
            *notes,
            *(_unknown_note(outcome) for outcome in outcomes if not outcome.known.all()),
        ],
    )


def _outcomes(cohort: Cohort, options: FactorOptions) -> list[Item]:
    cohort, asked = variable_selection.with_asked_endpoint(cohort, options, options.outcomes)
    # The page's rail always names an endpoint, which must not join outcomes that the user chose.
    names = [*options.outcomes, *(asked if options.time or not options.outcomes else ())]
    outcomes = variable_selection.expand(cohort, names)[1] or [choose_endpoint(cohort, options)]
    levels = [level for outcome in outcomes if isinstance(outcome, Variable) for level in outcome.levels]
    if unknown := [level for level in options.positive if level.casefold() not in map(str.casefold, levels)]:
        known = f"The levels are {wording.listing(levels)}." if levels else "None of them is a category."
        raise InputError(f"No outcome has the level '{unknown[0]}' (--positive). {known}")
    return outcomes


def _panel_rows(
    outcome: Rated,
    panels: Groups,
    code: int,
    factors: list[tuple[Variable, Levels]],
    study: Ints,
    options: FactorOptions,
    seed: int,
    used: set[int],
) -> list[dict[str, Any]]:
    found = [
        outcome.by_level(
            np.where(panels.codes == code, codes, -1), study, max(len(names), 1), options.test, seed
        )
        for _, (codes, names) in factors
    ]
    used.update(int(test["used"]) for _, test in found)
    return [
        {
            "outcome": outcome.title,
            "panel": panels.labels[code],
            "variable": factor.name,
            "label": factor.label,
        }
        | row
        | {"index": row["level"], "level": names[row["level"]], "p": float(test["p"])}
        | {"test": NAMES[test["used"]]}
        for (factor, (_, names)), (rows, test) in zip(factors, found, strict=True)
        for row in rows
    ]


def _with_q(table: pl.DataFrame) -> pl.DataFrame:
    """Over all outcomes and panels, since the headline reports a finding in any of them."""
    first = table.select(_TEST.is_first_distinct()).to_series().to_numpy()
    q = q_values(table["p"].to_numpy()[first])[np.cumsum(first) - 1]
    return table.with_columns(
        q=pl.Series(q, nan_to_null=True), stars=pl.Series(list(map(stars, q)), dtype=pl.String)
    )


def _finding(table: pl.DataFrame, outcome: Rated, panels: Groups) -> str:
    found = table.filter(pl.col("q") < Q_LIMIT, outcome=outcome.title).sort("p", maintain_order=True)
    if found.is_empty():
        return f"{outcome.title} was not associated with any factor at q < 0.05."
    parts = [
        wording.listing(found.filter(panel=label)["label"].unique(maintain_order=True), most=3) or "no factor"
        for label in panels.labels
    ]
    if len(panels) > 1:
        parts = [f"{part} in {label}" for part, label in zip(parts, panels.labels, strict=True)]
    return f"{outcome.title} differs by {'; by '.join(parts)} (q < 0.05)."


def _figure(
    table: pl.DataFrame, outcome: Rated, panels: Groups, points: dict[str, list[str]], options: FactorOptions
) -> Figure:
    own = table.filter(outcome=outcome.title)
    factors = own.group_by("variable", maintain_order=True).agg(pl.min("p"), rows=pl.n_unique("index"))
    factors = factors.drop_nulls().sort("p", maintain_order=True).with_row_index("rank")
    wanted = factors.filter((pl.col("p") < ALPHA) | (pl.col("rank") < _ALWAYS_SHOWN))
    drawn = wanted.filter((pl.col("rows").cum_sum() <= MOST_ROWS) | (pl.col("rank") == 0))
    shown = own.join(drawn.select("variable", "rank"), on="variable").sort("rank", "index")
    shown = shown.with_columns(row=pl.struct("rank", "index").rle_id())
    cells, tests = [], table.drop_nulls("p").select(_TEST.n_unique()).item()
    for label, rule in zip(panels.labels, panels.filters, strict=True):
        rows = shown.filter(panel=label).with_columns(first=pl.col("rank").is_first_distinct())
        cells.append((label, [_rate(row, outcome, tests, rule, points) for row in rows.to_dicts()]))
    passed_on = options.model_dump(
        include={"test", "landmark", "time", "event", "event_value"}, exclude_defaults=True
    )
    passed_on |= {"horizon": outcome.horizon} if outcome.horizon else {"positive": list(outcome.positive)}
    more = f" {wanted.height - drawn.height} more with p < 0.05 are in the table." * (
        wanted.height > drawn.height
    )
    return rates_figure(
        shown.unique("row", maintain_order=True).select("label", "level").rows(),
        cells,
        title=outcome.title,
        headings=("Event-free" if outcome.horizon else "Rate", "p; q"),
        link=link("pair", ["$2"], variables=["$0", outcome.name], cut=["$3"], picked="$1", **passed_on),
        table="factors",
        caption=f"The factors with the smallest p-values, of {factors.height}.{more} {STARS}",
    )


def _rate(row: dict[str, Any], outcome: Rated, tests: int, rule: str, points: dict[str, list[str]]) -> Rate:
    rate, q = (np.nan if row[name] is None else row[name] for name in ("rate", "q"))
    share = "NE" if row["rate"] is None else wording.percent(rate)
    evidence = (
        "not testable"
        if row["p"] is None
        else f"{wording.p_value(row['p'])}; {wording.p_value(q)} {row['stars']}"
    )
    interval = (
        ""
        if row["low"] is None
        else f" (95% CI {wording.percent(row['low'])}–{wording.percent(row['high'])})"
    )
    at_risk = "" if row["at_risk"] is None else f"; {row['events']:,} events, {row['at_risk']:,} at risk"
    return Rate(
        row=row["row"],
        rate=rate,
        words=f"{share} of {row['n']:,}" if outcome.horizon else f"{share} ({row['events']:,}/{row['n']:,})",
        evidence=evidence.strip() if row["first"] else "",
        significant=q < Q_LIMIT,
        hover=f"{row['level']}: {wording.percent(rate)}{interval}{at_risk}. Test: {row['test']}.",
        click=[row["variable"], picked_from(tests, q), rule, points.get(row["variable"], [])],
    )


def _unknown_note(outcome: Rated) -> str:
    return f"{outcome.title} is not known for {wording.count(int((~outcome.known).sum()), 'patient')}."


def _methods(outcomes: list[Rated], used: set[int]) -> str:
    words = []
    if any(outcome.horizon for outcome in outcomes):
        words.append(
            "An endpoint's rate is the Kaplan–Meier estimate of the proportion event-free at the horizon. "
            "Its events and its test use follow-up until that time."
        )
    if not all(outcome.horizon for outcome in outcomes):
        words.append("A category's rate has an exact interval.")
    return " ".join(
        [*words, f"Tests: {tests_in_words(used)}. q-values are Benjamini and Hochberg's, over all the tests."]
    )


ANALYSIS = Analysis(
    title="Significant factors",
    purpose="Each level's rate of recurrence or survival at a horizon, with p, q and stars, by panel.",
    options=FactorOptions,
    compute=compute,
)
