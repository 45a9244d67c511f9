"""Who is at risk at each event, laid out so that any sum over risk sets takes one pass.

Rows run by stratum and from the latest time to the earliest, with events last among ties, so a risk set
is a running total. Delayed entry adds a row of negative weight at the entry time, which takes the patient
out again. Efron's rule for ties mixes the total after a tie with the total before its events.
"""

from typing import Literal, NamedTuple

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.compiled import kernel

Ties = Literal["efron", "breslow"]


class RiskSets(NamedTuple):
    """Kernels can take this as an argument. Make it with `risk_sets`, and narrow it with `among`."""

    # For each row.
    patient: Ints
    time: Floats
    event: Bools
    weight: Floats
    # The first row of each stratum, and then the number of rows.
    bounds: Ints
    # For each event. Its risk set is upper_share × total[upper] + lower_share × total[lower].
    event_row: Ints
    event_weight: Floats
    upper: Ints
    lower: Ints
    upper_share: Floats
    lower_share: Floats
    efron: bool


def risk_sets(
    time: Floats,
    event: Bools,
    *,
    strata: Ints | None = None,
    entry: Floats | None = None,
    weights: Floats | None = None,
    ties: Ties = "efron",
) -> RiskSets:
    """Sort once, for any number of fits. Strata are codes from 0. Patients of weight 0 are left out."""
    weight = np.ones(len(time)) if weights is None else np.asarray(weights, float)
    patient = np.flatnonzero(weight > 0)
    time, event, weight = np.asarray(time, float)[patient], np.asarray(event, bool)[patient], weight[patient]
    if entry is not None:
        time, event = np.append(time, entry[patient]), np.append(event, np.zeros_like(event))
        patient, weight = np.tile(patient, 2), np.append(weight, -weight)
    stratum = np.zeros(len(time), np.int64) if strata is None else strata[patient].astype(np.int64)
    rank = np.unique(-time, return_inverse=True)[1]
    # The row's own number ends the key, since sorting values is far quicker than a stable argsort.
    key = np.unique(stratum * len(time) + rank, return_inverse=True)[1] if strata is not None else rank
    order = np.sort((2 * key + event) << 31 | np.arange(len(time))) & (2**31 - 1)
    bounds = np.concatenate([[0], np.flatnonzero(np.diff(stratum[order])) + 1, [len(order)]])
    return _index_events(patient[order], time[order], event[order], weight[order], bounds, ties == "efron")


@kernel
def among(sets: RiskSets, keep: Bools) -> RiskSets:
    """The risk sets of the patients in a mask, without sorting again. Patients keep their numbers."""
    size = len(sets.patient)
    patient, time, weight = np.empty(size, np.int64), np.empty(size), np.empty(size)
    event, bounds = np.empty(size, np.bool_), np.zeros(len(sets.bounds), np.int64)
    kept = 0
    for stratum in range(len(bounds) - 1):
        for row in range(sets.bounds[stratum], sets.bounds[stratum + 1]):
            patient[kept], time[kept] = sets.patient[row], sets.time[row]
            event[kept], weight[kept] = sets.event[row], sets.weight[row]
            kept += keep[sets.patient[row]]
        bounds[stratum + 1] = kept
    return _index_events(patient[:kept], time[:kept], event[:kept], weight[:kept], bounds, sets.efron)


@kernel
def _index_events(
    patient: Ints, time: Floats, event: Bools, weight: Floats, bounds: Ints, efron: bool
) -> RiskSets:
    count = 0
    for row in range(len(event)):
        count += event[row]
    rows, upper, lower = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count, np.uint32)
    mean_weight, upper_share, lower_share = np.empty(count), np.empty(count), np.empty(count)
    index = 0
    for stratum in range(len(bounds) - 1):
        first, end = bounds[stratum], bounds[stratum + 1]
        while first < end:
            stop, total = first + 1, weight[first]
            if event[first]:
                while stop < end and time[stop] == time[first]:
                    total += weight[stop]
                    stop += 1
                share = 1 / (stop - first)
                for row in range(first, stop):
                    # The slot after the last row always holds a total of zero.
                    lower[index] = first - 1 if first > bounds[stratum] else len(time)
                    rows[index], upper[index], mean_weight[index] = row, stop - 1, total * share
                    lower_share[index] = (row - first) * share if efron else 0.0
                    upper_share[index] = 1 - lower_share[index]
                    index += 1
            first = stop
    return RiskSets(
        patient, time, event, weight, bounds, rows, mean_weight, upper, lower, upper_share, lower_share, efron
    )


@kernel
def sums_at_events(sets: RiskSets, first: Floats, second: Floats) -> Floats:
    """For each event, the sum of first × second over the rows of its risk set."""
    total = np.empty(len(first) + 1)
    total[-1] = 0.0
    for stratum in range(len(sets.bounds) - 1):
        running = 0.0
        for row in range(np.uint64(sets.bounds[stratum]), np.uint64(sets.bounds[stratum + 1])):
            running += first[row] * second[row]
            total[row] = running
    upper, lower, upper_share, lower_share = sets.upper, sets.lower, sets.upper_share, sets.lower_share
    sums = np.empty(len(upper))
    for index in range(len(sums)):
        sums[index] = upper_share[index] * total[upper[index]] + lower_share[index] * total[lower[index]]
    return sums


@kernel
def sums_at_rows(sets: RiskSets, values: Floats, upper_share: Floats, lower_share: Floats) -> Floats:
    """For each row, the sum of `values` over the events whose risk set holds it."""
    upper, lower = sets.upper, sets.lower
    sums = np.zeros(len(sets.patient) + 1)
    for index in range(len(values)):
        sums[upper[index]] += upper_share[index] * values[index]
        sums[lower[index]] += lower_share[index] * values[index]
    for stratum in range(len(sets.bounds) - 1):
        running = 0.0
        for row in range(sets.bounds[stratum + 1] - 1, sets.bounds[stratum] - 1, -1):
            running += sums[np.uint64(row)]
            sums[np.uint64(row)] = running
    return sums[:-1]
