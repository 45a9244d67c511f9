"""Every variable against an endpoint or between two groups."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control, DelayedEntryOptions
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.associations import screening, variable_selection
from cohortlens.analytics.features.associations.alterations import GeneGroups
from cohortlens.analytics.features.associations.pair_tests import NAMES, FamilyOption, Used
from cohortlens.analytics.features.associations.panels import picked_from, tests_in_words
from cohortlens.analytics.features.associations.screening import Contrasts
from cohortlens.analytics.figures.figure import Figure, Spec, link
from cohortlens.analytics.figures.volcano import volcano_figure
from cohortlens.analytics.inputs import pooled_studies, time_to_event
from cohortlens.analytics.inputs.groups import GroupOptions, grouping_variables, split
from cohortlens.analytics.inputs.sample import Sample, SurvivalSample, survival_sample
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.survival import few_events
from cohortlens.analytics.methods.testing.false_discovery import Q_LIMIT, q_values
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError, NotEstimable
from cohortlens.data.variables import Variable

_CELLS_PER_STEP = 1_000_000
# These repeat other variables, or were fitted to the outcome.
_REPEATS = ("variant", "score")
_ENDPOINT_OPTIONS = {"endpoint", "time", "event", "event_value", "landmark"}


class ScreenOptions(DelayedEntryOptions):
    variables: Annotated[
        tuple[str, ...],
        Control(
            "Variables",
            "Variables, or sets such as all-mutation, all-expression and lung-genes.",
            variable_selection.offered(),
            "all",
        ),
    ] = ()
    adjust: Annotated[
        tuple[str, ...],
        Control("Adjust for", "Covariates in every Cox model.", choices.variables(baseline=True), "nothing"),
    ] = ()
    by: Annotated[
        str | None,
        Control(
            "Between groups of",
            "Compare this variable's two groups, in place of the endpoint.",
            choices.variables(),
            "against the endpoint",
        ),
    ] = None
    cut: Annotated[tuple[str, ...], GroupOptions.fields()["cut"].control] = ()
    subgroups: Annotated[tuple[str, ...], GroupOptions.fields()["subgroups"].control] = ()
    strata: time_to_event.Strata = ()
    min_patients: Annotated[
        int,
        Control("Fewest carriers", "A level is tested if it and its reference each have this many patients."),
        Field(ge=1),
    ] = 10
    test: FamilyOption = "auto"

    @property
    def grouping(self) -> GroupOptions:
        return GroupOptions(by=(self.by,) if self.by else (), cut=self.cut, subgroups=self.subgroups)


def compute(context: Context, options: ScreenOptions) -> Result:
    cohort = context.cohort
    variable_selection.check_independent(cohort)
    held = [
        *options.adjust,
        *pooled_studies.named(options.strata),
        *grouping_variables(cohort, options.grouping),
    ]
    if options.variables:
        cohort, variables = variable_selection.variables_only(cohort, options.variables)
    else:
        variables = [
            v
            for v in cohort.variables.values()
            if variable_selection.is_testable(v) and v.block not in _REPEATS
        ]
    taken = {cohort.variable(name).name for name in held}
    variables = [variable for variable in variables if variable.name not in taken]
    if not variables:
        raise InputError("There is no variable to screen. Choose some with --variables.")
    compare = _between_groups if options.by or options.subgroups else _against_endpoint
    return compare(context, cohort, variables, options)


def _against_endpoint(
    context: Context, cohort: Cohort, variables: list[Variable], options: ScreenOptions
) -> Result:
    if part := next((v for v in variables if v.role == "endpoint"), None):
        raise InputError(f"{part.name} is part of an endpoint, so it cannot be screened against one.")
    held = [*options.adjust, *pooled_studies.named(options.strata)]
    later = [variable.name for variable in variables if not variable.known_at_baseline]
    sample = survival_sample(replace(context, cohort=cohort), options, held + later).complete(held)
    if not sample.event.any():
        raise NotEstimable(
            f"None of these patients has an event of {sample.endpoint.name}. Widen the filters."
        )
    # A study that was asked for by name is screened, and so cannot be a stratum.
    asked = [variable.name for variable in variables if variable.name in options.variables]
    sample, strata = pooled_studies.stratify(sample, options.strata, used=[*options.adjust, *asked])
    variables = [variable for variable in variables if variable.name not in strata]
    sets = time_to_event.sets_of(sample, time_to_event.strata_codes(sample.cohort, strata))
    adjusters = screening.design(sample.cohort, options.adjust)
    parts = _in_steps(
        context,
        sample,
        variables,
        options,
        lambda c: screening.hazard_ratios(c, sets, adjusters, context.seed),
    )
    table, used, notes = _ranked(parts, variables, options)
    passed_on = options.model_dump(include=_ENDPOINT_OPTIONS | {"entry"}, exclude_defaults=True)
    # A click opens the same model, and so the same p-value.
    pooled = pooled_studies.study_variable(sample.cohort)
    passed_on |= {
        "picked": "$1",
        "strata": list(strata if not pooled or pooled.name in strata else (*strata, pooled_studies.NO_STUDY)),
    }
    if options.adjust:
        opens = link("cox", ["$2"], covariates=["$0", *options.adjust], reference=["$4"], **passed_on)
    else:
        opens = link("survival", ["$2"], by=["$0"], reference="$3", test="cox", **passed_on)
    effect = pl.coalesce("hr_per_sd", "hr", "limit")
    has_numbers = table["hr_per_sd"].count()
    figure = _volcano(
        table,
        effect,
        measure="Hazard ratio" + " (per standard deviation of a number)" * bool(has_numbers),
        ratio=True,
        sides=("Lower hazard", "Higher hazard"),
        link=opens,
    )
    best = table.row(0, named=True)
    name = "HR per SD" if best["hr_per_sd"] else "HR"
    size = f"{name} {wording.number(best['hr_per_sd'] or best['hr'], 2)}"
    labels = wording.listing(cohort.variable(name).label for name in options.adjust)
    adjusted = f", adjusted for {labels}" * bool(labels) + time_to_event.stratified_by(cohort, strata)
    methods = (
        f"One Cox model for each variable{adjusted}, on the patients who have a value of it, with Efron's "
        "method for ties and Wald's test."
    ) + f" {few_events.METHODS}" * bool({Used.SHUFFLED_LOG_RANK, Used.COX_RATIO} & set(used))
    headline = _headline(table, f"associated with {sample.endpoint.label}{adjusted}", size)
    table = table.drop("limit", *(() if has_numbers else ("hr_per_sd",)))
    return _result(sample, table, headline, methods, {"volcano": figure}, notes)


def _between_groups(
    context: Context, cohort: Cohort, variables: list[Variable], options: ScreenOptions
) -> Result:
    if options.adjust or pooled_studies.named(options.strata):
        raise InputError(
            "Adjustment and strata apply only to a screen against an endpoint. Clear them, or clear the "
            "groups."
        )
    sample, groups = split(Sample(cohort), options.grouping)
    if len(groups) != 2:
        raise NotEstimable(
            f"A screen compares two groups, and {groups.title} gives {len(groups)}. Filter to two."
        )
    same = [] if options.variables else screening.restating(sample.cohort, variables, groups.codes)
    variables = [variable for variable in variables if variable not in same] if same else variables
    study = pooled_studies.study_codes(sample.cohort) * (options.test == "auto")
    by_gene = GeneGroups.of(sample.cohort, options.grouping, groups) if options.test == "auto" else None
    parts = _in_steps(
        context,
        sample,
        variables,
        options,
        lambda c: screening.differences(c, groups.codes, study, by_gene, options.test, context.seed),
    )
    table, used, notes = _ranked(parts, variables, options)
    notes += [
        f"Left out because they duplicate the groups: {wording.listing(v.label for v in same)}."
    ] * bool(same)
    passed_on = options.grouping.changed() | {"test": options.test}
    opens = link("pair", ["$2"], variables=["$0"], picked="$1", **passed_on)
    figures = {}
    for key, column, measure, more in (
        ("numbers", "smd", "Standardized difference", "Higher"),
        ("categories", "odds_ratio", "Odds ratio", "Commoner"),
    ):
        if table[column].count():
            sides = tuple(f"{more} in {label}" for label in groups.labels)
            ratio = column == "odds_ratio"
            figures[key] = _volcano(
                table,
                pl.col(column),
                measure=measure,
                ratio=ratio,
                sides=sides,
                title=key.capitalize(),
                link=opens,
            )
    best = table.row(0, named=True)
    size = (
        f"odds ratio {wording.number(best['odds_ratio'], 2)}"
        if best["smd"] is None
        else f"standardized difference {wording.number(best['smd'], 2)}"
    )
    figures = dict(sorted(figures.items(), key=lambda item: (item[0] == "numbers") == (best["smd"] is None)))
    headline = _headline(table, f"different in {groups.labels[1]} vs {groups.labels[0]}", size)
    methods = f"Each variable was tested on the patients who have a value of it ({tests_in_words(used)})."
    empty = [column.name for column in table if not column.count()]
    return _result(sample, table.drop(empty), headline, methods, figures, notes)


def _in_steps(
    context: Context,
    sample: Sample,
    variables: Sequence[Variable],
    options: ScreenOptions,
    estimate: Callable[[Contrasts], pl.DataFrame],
) -> list[pl.DataFrame]:
    """Steps run side by side, so that one's columns are gathered while another's models are fitted."""
    width = max(1, _CELLS_PER_STEP // len(sample))
    event = sample.event if isinstance(sample, SurvivalSample) else None

    def step(first: int) -> pl.DataFrame:
        context.progress(first / len(variables), f"Screening {len(variables):,} variables")
        own = variables[first : first + width]
        return estimate(screening.contrasts(sample.cohort, own, options.min_patients, event))

    return in_threads(step, range(0, len(variables), width))


def _ranked(
    parts: list[pl.DataFrame], variables: Sequence[Variable], options: ScreenOptions
) -> tuple[pl.DataFrame, list[int], list[str]]:
    """The tested rows with q, smallest p first; the tests that were used; and a note on the rest."""
    if not parts:
        raise NotEstimable("No variable is left to screen. Choose some with --variables.")
    table = pl.concat(parts).filter(pl.col("used") < Used.CONSTANT)
    rule = f"constant, or with fewer than {options.min_patients} patients in a level (--min-patients)"
    if table.is_empty():
        raise NotEstimable(f"No variable could be tested: each has too few events, or is {rule}.")
    table = table.with_columns(q=q_values(table["p"].to_numpy()), test=pl.Series(NAMES).gather(table["used"]))
    notes = []
    if skipped := len(variables) - table["variable"].n_unique():
        notes.append(f"{wording.count(skipped, 'variable')} not tested: {rule}.")
    return table.drop("used").sort("p", maintain_order=True), table["used"].unique().to_list(), notes


def _volcano(table: pl.DataFrame, effect: pl.Expr, *, link: Spec, **settings: Any) -> Figure:
    q = table["q"].to_numpy()

    def click(index: int) -> list[Any]:
        name, rule, reference = (table[column][int(index)] for column in ("variable", "filter", "reference"))
        in_model = [f"{name}={reference}"] if reference else []
        return [name, picked_from(table.height, q[index]), rule, reference, in_model]

    return volcano_figure(
        table["label"].to_list(),
        table.select(effect).to_series().to_numpy(),
        table["p"].to_numpy(),
        q,
        link=link,
        click=click,
        table="screen",
        caption="Colored points have q < 0.05. A triangle marks a ratio of zero or infinity.",
        **settings,
    )


def _headline(table: pl.DataFrame, finding: str, size: str) -> str:
    found, best = int((table["q"] < Q_LIMIT).sum()), table.row(0, named=True)
    size = "" if wording.NOT_ESTIMABLE in size else f"{size}, "
    first = f"{best['label']} ({size}{wording.p_phrase(best['q'], 'q')})"
    tested = wording.count(table.height, "comparison")
    if not found:
        return f"At q < 0.05, none of {tested} was {finding}; the closest to significance is {first}."
    verb = "was" if found == 1 else "were"
    return f"At q < 0.05, {found:,} of {tested} {verb} {finding}; the most significant is {first}."


def _result(
    sample: Sample,
    table: pl.DataFrame,
    headline: str,
    methods: str,
    figures: dict[str, Figure],
    notes: list[str],
) -> Result:
    summary = {"tests": table.height, "significant": int(np.sum(table["q"].to_numpy() < Q_LIMIT))}
    return sample.result(
        headline=headline,
        claims_finding=summary["significant"] > 0,
        methods=(
            f"{methods} Each level of a category was compared with its reference level. q-values are "
            "Benjamini and Hochberg's."
        ),
        summary=summary | {"first": table["variable"][0], "first_q": table["q"][0]},
        tables={"screen": table.drop("label", "reference", "filter", strict=False)},
        figures=figures,
        notes=[
            *notes,
            "The top effects in a screen tend to be overestimated; confirm them in an independent cohort.",
        ],
    )


ANALYSIS = Analysis(
    title="Screen",
    purpose="Every gene or variable against an endpoint or between two groups, with q-values.",
    options=ScreenOptions,
    compute=compute,
)
