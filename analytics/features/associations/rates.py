"""An outcome's rate at each level of a factor."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.features.associations import pair_tests
from cohortlens.analytics.features.associations.pair_tests import Family, Findings
from cohortlens.analytics.features.associations.panels import followed_in
from cohortlens.analytics.features.associations.variable_selection import Item
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.inputs.horizon import choose_horizon, default_horizon
from cohortlens.analytics.inputs.model_options import OutcomeOptions
from cohortlens.analytics.inputs.outcome import SeveralClasses, read_outcome
from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.survival import kaplan_meier
from cohortlens.analytics.methods.testing import contingency
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.data.values import cells
from cohortlens.data.values.units import DAYS_IN
from cohortlens.data.variables import Endpoint, Variable

_THREE_YEARS = 3 * DAYS_IN["years"]


@dataclass(frozen=True)
class Rated:
    """An outcome among all patients of a cohort. `event` and `time` mean nothing where it is not `known`."""

    name: str
    title: str
    known: Bools
    event: Bools
    # For an endpoint, whose rate is the share still free of the event at the horizon.
    time: Floats | None = None
    horizon: float = 0.0
    notes: tuple[str, ...] = ()
    # For a category, the levels that count.
    positive: tuple[str, ...] = ()

    def by_level(
        self, codes: Ints, study: Ints, size: int, family: Family, seed: int
    ) -> tuple[list[dict[str, Any]], Findings]:
        """A row for each level that has patients, and the test among them. A code of −1 is left out."""
        used = self.known & (codes >= 0)
        codes, event = codes[used], self.event[used]
        time = None if self.time is None else self.time[used]
        counted = event if time is None else event & (time <= self.horizon)
        table = np.bincount(2 * codes + counted, minlength=2 * size).reshape(size, 2)
        present = np.flatnonzero(table.sum(axis=1))
        n, events = table[present].sum(axis=1), table[present, 1]
        if time is None:
            tests = pair_tests.of_tables(table[None], family, seed)
            if family == "auto":
                factor, outcome = map(pair_tests.Columns.of_codes, (codes, event.astype(np.int64)))
                tests = pair_tests.within_studies(tests, factor, outcome, study[used])
            test = tests[0]
            at_risk = [None] * len(n)
            rates = np.column_stack([events / n, *contingency.exact_interval(events, n)])
        else:
            test = pair_tests.groups_over_time(
                codes, np.minimum(time, self.horizon), counted, study[used], seed
            )
            curves = [kaplan_meier.fit(time[codes == level], event[codes == level]) for level in present]
            at_risk = [int(curve.at_risk_at(self.horizon)) for curve in curves]  # type: ignore[misc]
            rates = np.array([(curve.at(self.horizon), *curve.band_at(self.horizon)) for curve in curves])
        names = ("level", "n", "events", "at_risk", "rate", "low", "high")
        columns = (present.tolist(), n.tolist(), events.tolist(), at_risk, *rates.reshape(-1, 3).T.tolist())
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)], test


def rated(
    context: Context,
    panels: Groups,
    outcome: Item,
    horizon: float | None,
    landmark: float | None,
    positive: tuple[str, ...],
) -> Rated:
    if isinstance(outcome, Variable):
        return _yes_or_no(context, outcome, positive)
    cohort = context.cohort
    sample = followed_in(context, cohort, panels, outcome, landmark)
    known = np.isin(cohort.positions, sample.cohort.positions)
    if horizon is None:
        horizon = default_horizon(sample.time, panels.codes[known], outcome.unit)
        if outcome.unit in DAYS_IN:
            horizon = min(horizon, int(_THREE_YEARS / DAYS_IN[outcome.unit]))
    horizon = choose_horizon(sample, horizon)
    time, event = np.zeros(len(cohort)), np.zeros(len(cohort), bool)
    time[known], event[known] = sample.time, sample.event
    title = f"{outcome.label} at {sample.duration(horizon)}" + " from the landmark" * bool(landmark)
    return Rated(outcome.name, title, known, event, time, horizon, sample.notes)


def _yes_or_no(context: Context, variable: Variable, positive: tuple[str, ...]) -> Rated:
    cohort = context.cohort
    levels = tuple(level for level in positive if level.casefold() in map(str.casefold, variable.levels))
    owner = next((e for e in cohort.endpoints.values() if e.event == variable.name), None)
    asked = OutcomeOptions(outcome=variable.name, positive=levels or _occurring(cohort, owner))
    try:
        sample, outcome = read_outcome(replace(context, cohort=cohort.whole()), asked)
    except SeveralClasses as error:
        raise InputError(str(error)) from None
    if not outcome.positive:
        raise InputError(f"{variable.name} is a number. An outcome here is an endpoint or a category.")
    event = cells.text(cohort.column(variable.name)).is_in(outcome.positive).fill_null(False).to_numpy()
    caution = owner and (
        f"{variable.label} counts the events seen so far, however short the follow-up. "
        f"The outcome {owner.name} allows for censoring."
    )
    known = np.isin(cohort.positions, sample.cohort.positions)
    return Rated(
        variable.name,
        outcome.title[0].upper() + outcome.title[1:],
        known,
        event,
        notes=(caution,) if caution else (),
        positive=tuple(outcome.positive),
    )


def _occurring(cohort: Cohort, endpoint: Endpoint | None) -> tuple[str, ...]:
    """The endpoint's event values that some patient has."""
    if endpoint is None:
        return ()
    statuses = set(cells.text(cohort.whole().column(endpoint.event)).unique())
    return tuple(value for value in endpoint.event_values if value in statuses)
