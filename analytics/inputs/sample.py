"""The patients whom an analysis can use, and an account of those whom it cannot."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.core.options import DelayedEntryOptions, EndpointOptions
from cohortlens.analytics.core.result import PATIENT, Result
from cohortlens.analytics.methods.arrays import Bools, Floats
from cohortlens.data.cohort import Cohort, endpoints, filters
from cohortlens.data.errors import InputError, NotEstimable
from cohortlens.data.findings import Question
from cohortlens.data.variables import Endpoint


@dataclass(frozen=True)
class Sample:
    cohort: Cohort
    left_out: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    uses: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return len(self.cohort)

    def keep(self, mask: Bools, reason: str) -> Self:
        """Leave out the other patients, for a reason that reads after "12 patients left out: "."""
        if mask.all():
            return self
        if not mask.any():
            raise NotEstimable(
                f"No {self.cohort.row_noun} is left to analyze: {reason}. Change the choice or the filters."
            )
        left_out = {**self.left_out, reason: self.left_out.get(reason, 0) + int((~mask).sum())}
        return replace(self._taken(mask), left_out=left_out)

    def complete(self, names: Iterable[str]) -> Self:
        """Keep the patients who have a value of every one of these variables."""
        sample = self
        for variable in map(self.cohort.variable, names):
            sample = sample.using([variable.name])
            known = sample.cohort.column(variable.name).is_not_null().to_numpy()
            sample = sample.keep(known, f"{variable.label} {variable.missing_label}")
        return sample

    def using(self, names: Iterable[str]) -> Self:
        """What reading found out about these variables will go with the result, or hold it up."""
        uses = self.uses.union(self.cohort.variable(name).name for name in names)
        self.cohort.require(uses - self.uses)
        return replace(self, uses=uses)

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *filter(None, notes)))

    def result(
        self, *, notes: Iterable[str] = (), tables: Mapping[str, pl.DataFrame] = {}, **fields: Any
    ) -> Result:
        """A Result that carries this sample's size, exclusions and notes."""
        return Result(
            n=len(self),
            left_out=self.left_out,
            uses=self.uses,
            notes=(*self.notes, *notes),
            tables={**tables, **self.tables},
            **fields,
        )

    def _taken(self, mask: Bools) -> Self:
        return replace(self, cohort=self.cohort.subset(mask))


@dataclass(frozen=True, kw_only=True)
class SurvivalSample(Sample):
    """Times count from the landmark where there is one. A patient is at risk over (entry, time]."""

    endpoint: Endpoint
    time: Floats
    event: Bools
    entry: Floats | None = None
    landmark: float | None = None

    @property
    def time_title(self) -> str:
        """For a time axis."""
        unit = self.endpoint.unit.capitalize() or "Time"
        return f"{unit} since the landmark at {self.landmark:g}" if self.landmark else unit

    def duration(self, time: float) -> str:
        """`18 months`."""
        return f"{time:g} {self.endpoint.unit}".strip()

    def _taken(self, mask: Bools) -> Self:
        entry = None if self.entry is None else self.entry[mask]
        return replace(super()._taken(mask), time=self.time[mask], event=self.event[mask], entry=entry)


def choose_endpoint(cohort: Cohort, options: EndpointOptions) -> Endpoint:
    if options.time or options.event:
        if not (options.time and options.event) or options.endpoint:
            raise InputError("Give either --endpoint, or both --time and --event.")
        return endpoints.make_endpoint(cohort, options.time, options.event, options.event_value)
    if not cohort.endpoints:
        raise InputError(
            "This cohort has no time-to-event endpoint. "
            "Add one in the review step (or give --time and --event)."
        )
    endpoint = cohort.endpoint(options.endpoint or next(iter(cohort.endpoints)))
    if not options.event_value:
        return endpoint
    if question := next(
        (q for q in cohort.questions if q.endpoint == endpoint.name and q.kind == "endpoint"), None
    ):
        raise Question(question)
    recoded = endpoints.make_endpoint(cohort, endpoint.time, endpoint.event, options.event_value)
    return replace(endpoint, event_values=recoded.event_values, censored_values=recoded.censored_values)


def survival_sample(
    context: Context, options: EndpointOptions, uses: Iterable[str] = (), endpoint: Endpoint | None = None
) -> SurvivalSample:
    """The patients with usable follow-up. `uses` names each variable that is grouped or adjusted by.

    Patients who lack one of those stay in; call `complete` to leave them out.
    """
    cohort, names = context.cohort, list(uses)
    endpoint = endpoint or choose_endpoint(cohort, options)
    cohort.require(cohort.variable(name).name for name in names)
    guard = _guard_against_immortal_time(context, options, names)
    time, event = endpoints.follow_up(cohort, endpoint)
    entry_column = getattr(options, "entry", None) or endpoint.entry
    if entry_column and not isinstance(options, DelayedEntryOptions):
        raise NotEstimable(f"{endpoint.label} has delayed entry, which this analysis cannot allow for.")
    entry = cohort.numbers(entry_column) if entry_column else None
    sample = SurvivalSample(cohort, endpoint=endpoint, time=time, event=event == 1, entry=entry)
    sample = sample.using([endpoint.time, endpoint.event, *names])
    sample = sample.noting("" if entry_column else _unallowed_entry(cohort, endpoint, options))
    sample = sample.noting(guard, *(cohort.variable(name).note for name in names[:20]))
    sample = sample.keep(np.isfinite(time) & ~np.isnan(event), f"no {endpoint.name} time or status")
    sample = _without_impossible(sample, sample.time < 0, "negative time")
    if entry_column:
        sample = sample.complete([entry_column])
        late = sample.cohort.numbers(entry_column) >= sample.time
        sample = _without_impossible(sample, late, "follow-up does not go past entry")
    return _from_landmark(sample, options.landmark) if options.landmark else sample


def _unallowed_entry(cohort: Cohort, endpoint: Endpoint, options: EndpointOptions) -> str:
    """A likely entry time is a question, or a note where the user named the endpoint's columns."""
    if options.time:
        return (
            f"{found.text} Allow for it with {found.flag}."
            if (found := endpoints.likely_entry(cohort, endpoint))
            else ""
        )
    if question := next(
        (q for q in cohort.questions if q.endpoint == endpoint.name and q.kind == "entry"), None
    ):
        raise Question(question)
    return ""


def _guard_against_immortal_time(context: Context, options: EndpointOptions, names: list[str]) -> str:
    cohort = context.cohort
    used = [*map(cohort.variable, names), *filters.variables_in(cohort, context.filters)]
    later = wording.listing(dict.fromkeys(v.label for v in used if not v.known_at_baseline))
    if later and not options.landmark:
        evidence = [f.text for f in cohort.findings_on(v.name for v in used) if f.kind == "timing"]
        raise NotEstimable(
            f"{later} was measured after baseline, so patients had to survive to have it, and grouping, "
            "filtering or adjusting by it would count that time as benefit (immortal time bias). "
            + "".join(f"{text} " for text in evidence[:2])
            + "Set a landmark (--landmark) by which it was known. If it was known at baseline, say so in the "
            'review, or with role = "baseline" in a recipe.'
        )
    return (
        later
        and f"{later} was measured after baseline: the result holds only if it was known by the landmark."
    )


def _without_impossible(sample: SurvivalSample, impossible: Bools, problem: str) -> SurvivalSample:
    if not impossible.any():
        return sample
    rows = pl.DataFrame({PATIENT: sample.cohort.ids, "time": sample.time, "problem": problem}).filter(
        impossible
    )
    listed = pl.concat([*sample.tables.values(), rows])
    return replace(sample.keep(~impossible, problem), tables={"impossible_times": listed})


def _from_landmark(sample: SurvivalSample, landmark: float) -> SurvivalSample:
    sample = sample.keep(
        sample.time > landmark, f"follow-up ended by the landmark at {sample.duration(landmark)}"
    )
    entry = None if sample.entry is None else np.maximum(sample.entry - landmark, 0)
    return replace(sample, time=sample.time - landmark, entry=entry, landmark=landmark)
