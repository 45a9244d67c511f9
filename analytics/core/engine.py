"""Answers a Request. Page, command line and Python all come through here."""

from contextlib import nullcontext
from dataclasses import replace
from importlib import metadata

import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core import analysis, blas, identifiers, reading_notes
from cohortlens.analytics.core.analysis import Analysis, Context, Progress
from cohortlens.analytics.core.cache import ON_DISK, Store
from cohortlens.analytics.core.options import Options
from cohortlens.analytics.core.result import PATIENT, Provenance, Request, Result
from cohortlens.data.cohort import Cohort, filters
from cohortlens.data.errors import InputError, NotEstimable
from cohortlens.data.store import subgroups

VERSION = metadata.version("cohortlens")
MAX_SEED = 2**31 - 1


def run(
    cohort: Cohort,
    request: Request,
    *,
    cache: bool = True,
    progress: Progress | None = None,
    store: Store = ON_DISK,
) -> Result:
    chosen = analysis.find(request.analysis)
    options = _options(cohort, request)
    request = request.model_copy(update={"options": options.changed(), "dataset": cohort.dataset_id})
    if not 0 <= request.seed <= MAX_SEED:
        raise InputError(f"The seed must be between 0 and {MAX_SEED:,}.")
    identifiers.refuse(cohort, options)
    used = reading_notes.asked_for(cohort, options, request.filters)
    cohort.require(used)
    subgroup = filters.apply(cohort, request.filters)
    if not len(subgroup) and not chosen.allows_no_patients:
        raise NotEstimable(f"No {cohort.row_noun} passes the filters. Remove or widen one of them.")
    # A cohort that a script narrowed by hand has its parent's fingerprint, so it cannot use the cache.
    context = Context(subgroup, request.filters, request.seed, cache and cohort.rows is None, progress, store)

    def compute() -> Result:
        with blas.one_thread() if chosen.slow else nullcontext():
            result = _computed(chosen, context, options)
        return replace(result, tables={name: _in_file_order(t, cohort) for name, t in result.tables.items()})

    result = context.cached([request.analysis, request.options], compute) if chosen.cacheable else compute()
    if not chosen.describes_reading:
        used |= reading_notes.shown_in(cohort, result)
        cohort.require(used)
        result = replace(
            result,
            notes=(
                *result.notes,
                *reading_notes.notes(cohort, used),
                *filter(None, [reading_notes.held_back(cohort, result)]),
            ),
            uses=frozenset(used),
        )
    return _stamped(result, cohort, request, chosen.title, options)


def _computed(chosen: Analysis, context: Context, options: Options) -> Result:
    settled = context.cohort if chosen.describes_reading else reading_notes.without_held(context.cohort)
    if settled is context.cohort:
        return chosen.compute(context, options)
    try:
        return chosen.compute(replace(context, cohort=settled), options)
    except InputError, NotEstimable:
        # If it works with the genes that wait, their question is what stands in the way.
        chosen.compute(replace(context, use_cache=False), options)
        context.cohort.require(context.cohort.variables.keys() - settled.variables.keys())
        raise


def spelled_out(cohort: Cohort, request: Request) -> Request:
    """The same request, in a form that needs no workspace."""
    return request.model_copy(update={"options": _options(cohort, request).changed()})


def is_cached(cohort: Cohort, request: Request) -> bool:
    key = [request.analysis, _options(cohort, request).changed()]
    return Context(cohort, request.filters, request.seed).has_cached(key)


def _options(cohort: Cohort, request: Request) -> Options:
    options = analysis.find(request.analysis).options.parse(request.options)
    # Saved subgroups are spelled out, so that the cache key and the shown code hold their filters.
    if named := getattr(options, "subgroups", ()):
        return options.model_copy(
            update={"subgroups": tuple(subgroups.spell_out(cohort, name) for name in named)}
        )
    return options


def _in_file_order(table: pl.DataFrame, cohort: Cohort) -> pl.DataFrame:
    if PATIENT not in table.columns:
        return table
    place = table[PATIENT].cast(pl.String).replace_strict(cohort.ids, cohort.positions, default=None)
    return table.sort(place, nulls_last=True, maintain_order=True)


def _stamped(result: Result, cohort: Cohort, request: Request, title: str, options: Options) -> Result:
    headline = result.headline
    notes = [
        f"{wording.count(n, cohort.row_noun)} left out: {reason}." for reason, n in result.left_out.items()
    ]
    notes += result.notes
    if options.picked:
        headline += f" Picked from {options.picked}."
        notes.append(
            "This result was selected from many tests, so its unadjusted p-value and interval overstate the "
            "evidence."
        )
    if cohort.simulated:
        notes.append("These data are simulated. They describe no real patient.")
    provenance = Provenance(
        request=request,
        title=title,
        dataset_name=cohort.name,
        fingerprint=cohort.fingerprint,
        sources=cohort.sources,
        sheets=cohort.sheets,
        filters_in_words=(
            *(filters.describe(cohort, text) for text in request.filters),
            *options.as_filters(),
        ),
        simulated=cohort.simulated,
        row_noun=cohort.row_noun,
        version=VERSION,
    )
    return replace(result, headline=headline, notes=tuple(dict.fromkeys(notes)), provenance=provenance)
