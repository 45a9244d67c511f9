"""The matrix of p-values among variables and endpoints."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control, EndpointOptions
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.associations import alterations, pair_tests, variable_selection
from cohortlens.analytics.features.associations.figures.association_matrix import (
    MEASURES,
    MatrixMeasure,
    MatrixPanel,
    association_figure,
    drawing_order,
)
from cohortlens.analytics.features.associations.pair_tests import NAMES, FamilyOption, Findings, Used
from cohortlens.analytics.features.associations.panels import (
    PanelsOption,
    followed_in,
    split_into_panels,
    tests_in_words,
)
from cohortlens.analytics.features.associations.variable_selection import Item
from cohortlens.analytics.figures.figure import link
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.inputs import pooled_studies
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.testing.false_discovery import Q_LIMIT, q_values
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError, NotEstimable
from cohortlens.data.variables import Endpoint, Variable

MOST_VARIABLES = 500
_ROWS_PER_STEP = 4


class AssociationOptions(EndpointOptions):
    variables: Annotated[
        tuple[str, ...],
        Control(
            "Variables",
            "Variables, endpoints, or sets such as lung-genes, lung-copy-number and all-clinical.",
            variable_selection.offered(endpoints=True),
            "usual variables and genes",
        ),
    ] = ()
    by: PanelsOption = None
    measure: Annotated[MatrixMeasure, Control("Color by", "What the cells show.", names=MEASURES)] = "p"
    test: FamilyOption = "auto"
    order: Annotated[
        Literal["blocks", "cluster"],
        Control(
            "Order",
            "By kind of variable, or with associated variables together.",
            names={"blocks": "In blocks", "cluster": "By cluster"},
        ),
    ] = "blocks"


def compute(context: Context, options: AssociationOptions) -> Result:
    cohort, items = _chosen(context.cohort, options)
    sample, groups = split_into_panels(cohort, options.by)
    tested, notes = [], []
    for code in range(len(groups)):
        members = sample.cohort.subset(groups.codes == code)
        found = _among_variables(context, members, items, options, (code, len(groups)))
        notes += _against_endpoints(context, members, groups, items, options, found)
        tested.append(found)
    # One family of tests, since the headline reports a finding in any panel.
    first, second = np.triu_indices(len(items), 1)
    q = np.full((len(groups), len(items), len(items)), np.nan)
    q[:, first, second] = q[:, second, first] = q_values(np.array(tested)["p"][:, first, second])
    panels = list(
        map(
            MatrixPanel,
            groups.labels,
            groups.filters,
            np.bincount(groups.codes).tolist(),
            tested,
            q,
            strict=True,
        )
    )
    pairs = pl.concat(_pairs(items, panel) for panel in panels).sort(
        "p", nulls_last=True, maintain_order=True
    )
    pairs = pairs if options.by else pairs.drop("panel")
    if not pairs["p"].count():
        raise NotEstimable(
            f"No pair could be tested ({pairs['test'][0]}). Choose other variables or widen the filters."
        )
    order = drawing_order(items, panels, options.order == "cluster")
    if len(order) < len(items):
        notes.append(
            f"The figure shows the {len(order)} of {len(items)} variables with the smallest p-values. "
            "The table, and the q-values, cover all of them."
        )
    passed_on = options.model_dump(
        include={"test", "endpoint", "landmark", "time", "event", "event_value"}, exclude_defaults=True
    )
    figure = association_figure(
        items,
        panels,
        order,
        measure=options.measure,
        in_blocks=options.order == "blocks",
        all_anova=options.test == "anova",
        link=link("pair", ["$3"], variables=["$0", "$1"], picked="$2", **passed_on),
    )
    significant = int((pairs["q"] < Q_LIMIT).sum())
    return sample.result(
        headline=_headline(items, panels, pairs),
        claims_finding=significant > 0,
        methods=_methods(panels, options)
        + pooled_studies.in_words(sample.cohort)
        * (options.test == "auto" or isinstance(items[-1], Endpoint)),
        summary={"variables": len(items), "tests": pairs["p"].count(), "significant": significant},
        tables={"pairs": pairs},
        figures={"matrix": figure},
        notes=[*notes, *_untested_notes(items, panels, options)],
    )


def _chosen(cohort: Cohort, options: AssociationOptions) -> tuple[Cohort, list[Item]]:
    by = [cohort.variable(options.by).name] if options.by else []
    settled = [endpoint.name for endpoint in cohort.endpoints.values() if endpoint.event_values]
    names = list(options.variables or variable_selection.usual_variables(cohort, by) + settled[:3])
    cohort, asked = variable_selection.with_asked_endpoint(cohort, options, names)
    cohort, items = variable_selection.expand(cohort, names + asked)
    # Endpoints come last, so that the variables before them line up with their columns.
    items = sorted(
        (item for item in items if item.name not in by), key=lambda item: isinstance(item, Endpoint)
    )
    if not 2 <= len(items) <= MOST_VARIABLES:
        raise InputError(
            f"A matrix takes 2 to {MOST_VARIABLES} variables, and this one has {len(items):,}."
            + " To test thousands against one outcome, use the screen." * (len(items) > 2)
        )
    return cohort, items


def _among_variables(
    context: Context,
    cohort: Cohort,
    items: Sequence[Item],
    options: AssociationOptions,
    panel: tuple[int, int],
) -> Findings:
    variables = [item for item in items if isinstance(item, Variable)]
    columns = variable_selection.columns_of(cohort, variables)
    found = pair_tests.untested((len(items), len(items)), Used.TWO_ENDPOINTS)

    def step(first: int) -> None:
        context.progress((panel[0] + first / len(variables)) / panel[1], "Testing pairs")
        rows = np.arange(first, min(first + _ROWS_PER_STEP, len(variables)))
        pair_tests.all_pairs(columns, options.test, context.seed, rows, found)

    in_threads(step, range(0, len(variables), _ROWS_PER_STEP))
    if options.test == "auto":
        alterations.allow_for_burden(cohort, variables, found)
        pair_tests.allow_for_study(cohort, columns, found)
    return found


def _against_endpoints(
    context: Context,
    cohort: Cohort,
    groups: Groups,
    items: Sequence[Item],
    options: AssociationOptions,
    found: Findings,
) -> list[str]:
    """Fills in the endpoints' rows of `found`, and says why any could not be tested."""
    variables, notes = [item for item in items if isinstance(item, Variable)], list[str]()
    allowed = np.array([variable_selection.may_predict(v, options.landmark) for v in variables], bool)
    for index, endpoint in enumerate(items):
        if not isinstance(endpoint, Endpoint):
            continue
        own = pair_tests.untested(len(variables), Used.AFTER_BASELINE)
        try:
            followed = followed_in(context, cohort, groups, endpoint, options.landmark)
            columns = variable_selection.columns_of(
                followed.cohort, [variables[i] for i in np.flatnonzero(allowed)]
            )
            study = pooled_studies.study_codes(followed.cohort)
            own[allowed] = pair_tests.against_endpoint(
                columns, followed.time, followed.event, study, context.seed
            )
            notes += followed.notes
        except NotEstimable as error:
            own["used"] = Used.NO_FOLLOW_UP
            notes.append(f"{endpoint.label} was not tested. {error}")
        found[index, : len(variables)] = found[: len(variables), index] = own
    return notes


def _pairs(items: Sequence[Item], panel: MatrixPanel) -> pl.DataFrame:
    first, second = np.triu_indices(len(items), 1)
    names, found = pl.Series([item.name for item in items]), panel.found[first, second]
    columns = {"first": names.gather(first), "second": names.gather(second)}
    columns |= {"test": pl.Series(NAMES).gather(found["used"].copy())}
    numbers = {"n": found["n"], "effect": found["effect"], "p": found["p"], "q": panel.q[first, second]}
    return pl.DataFrame({"panel": panel.label} | columns | numbers).fill_nan(None)


def _headline(items: Sequence[Item], panels: Sequence[MatrixPanel], pairs: pl.DataFrame) -> str:
    def share(panel: MatrixPanel) -> str:
        return f"{int((panel.q < Q_LIMIT).sum()) // 2:,} of {wording.count(panel.tests, 'pair')}"

    if len(panels) > 1:
        shares = wording.listing(f"{share(panel)} in {panel.label}" for panel in panels)
        return f"At q < 0.05, associations were found in {shares}."
    labels, best = {item.name: item.label for item in items}, pairs.row(0, named=True)
    strongest = f"{labels[best['first']]} with {labels[best['second']]} ({wording.p_phrase(best['q'], 'q')})"
    if best["q"] >= Q_LIMIT:
        tested = wording.count(panels[0].tests, "pair")
        return (
            f"No association was found in {tested} at q < 0.05; the closest to significance is {strongest}."
        )
    return f"At q < 0.05, associations were found in {share(panels[0])}; the most significant is {strongest}."


def _untested_notes(
    items: Sequence[Item], panels: Sequence[MatrixPanel], options: AssociationOptions
) -> list[str]:
    used = np.array([panel.found["used"] for panel in panels])
    lacking = (used == Used.CONSTANT) | (used == Used.TOO_FEW)
    flat = (used >= Used.CONSTANT).all(axis=(0, 2)) & lacking.any(axis=(0, 2))
    notes = []
    if constant := wording.listing((items[index].label for index in np.flatnonzero(flat).tolist()), most=12):
        notes.append(f"Constant or missing in these patients, and so not testable: {constant}.")
    later = wording.listing(v.label for v in items if isinstance(v, Variable) and v.role == "after_baseline")
    if later and isinstance(items[-1], Endpoint):
        rule = (
            "hold only if they were known by the landmark"
            if options.landmark
            else "need a landmark (--landmark)"
        )
        notes.append(f"Measured after baseline, so tests against endpoints {rule}: {later}.")
    if parts := wording.listing(v.label for v in items if isinstance(v, Variable) and v.role == "endpoint"):
        notes.append(f"Tests of an endpoint's status or time alone do not allow for censoring: {parts}.")
    if options.test in ("anova", "chi-square"):
        notes.append("These tests overstate the evidence where a level is rare. The default tests do not.")
    return notes


def _methods(panels: Sequence[MatrixPanel], options: AssociationOptions) -> str:
    used = np.unique([panel.found["used"] for panel in panels]).tolist()
    return (
        f"Each pair was tested on the patients who have both values ({tests_in_words(used)}). "
        f"q-values are Benjamini and Hochberg's{', over all panels' * (len(panels) > 1)}."
        + (
            " In ANOVA of two categories, the response was the index of the level."
            if options.test == "anova"
            else ""
        )
        + (f" Endpoints count from the landmark at {options.landmark:g}." if options.landmark else "")
    )


ANALYSIS = Analysis(
    title="Association matrix",
    purpose="A matrix of p-values among variables and endpoints, with an appropriate test for each pair.",
    options=AssociationOptions,
    compute=compute,
)
