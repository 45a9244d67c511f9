"""The Kaplan–Meier estimate, with the conventions of R's `survfit(conf.type = "log-log")`."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.p_values import Z_95

_TOLERANCE = 1.5e-8  # Rounding must not decide whether a curve rests at exactly one half.
ENOUGH_AT_RISK = 10


class Interval(NamedTuple):
    """An estimate and its 95% limits; NaN where there is none."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Curve:
    """One row for each distinct follow-up time. `survival` is the value from that time on."""

    time: Floats
    at_risk: Ints
    events: Ints
    censored: Ints
    survival: Floats
    sorted_entry: Floats | None = None
    # If above zero, the curve is of patients who are event-free at this time, as with R's `start.time`.
    since: float = 0.0

    @property
    def n(self) -> int:
        return int(self.events.sum() + self.censored.sum())

    @property
    def known_until(self) -> float:
        """The curve says nothing past the last follow-up, unless it has reached zero."""
        return np.inf if self.survival[-1] == 0 else float(self.time[-1])

    @cached_property
    def band(self) -> tuple[Floats, Floats]:
        """Pointwise 95% limits on the log-log scale, by Greenwood's variance. NaN once the curve is zero."""
        with np.errstate(divide="ignore", invalid="ignore"):
            log_survival = np.log(self.survival)
            spread = np.exp(Z_95 * np.sqrt(np.cumsum(self._greenwood_terms)) / log_survival)
            spread = np.where(self.survival == 1, 1, np.where(self.survival == 0, np.nan, spread))
            return np.exp(log_survival / spread), np.exp(log_survival * spread)

    def at(self, times: ArrayLike) -> Floats:
        """Survival past these times; NaN beyond follow-up."""
        return self.read(self.survival, times)

    def band_at(self, times: ArrayLike) -> tuple[Floats, Floats]:
        return self.read(self.band[0], times), self.read(self.band[1], times)

    def with_error_at(self, times: ArrayLike) -> tuple[Floats, Floats]:
        """Survival, and Greenwood's standard error."""
        errors = self.survival * np.sqrt(np.cumsum(self._greenwood_terms))
        return self.at(times), self.read(errors, times, start=0)

    def before(self, times: ArrayLike) -> Floats:
        """Survival up to, but not including, these times; the last value beyond follow-up."""
        return np.append(1.0, self.survival)[np.searchsorted(self.time, np.asarray(times))]

    def at_risk_at(self, times: ArrayLike) -> Ints:
        """Patients under observation at these times, counting those who leave exactly then."""
        times = np.asarray(times)
        left = np.append(0, np.cumsum(self.events + self.censored))[np.searchsorted(self.time, times)]
        if self.sorted_entry is None:
            return self.n - left
        # Those who enter at zero count at zero, as they do without delayed entry.
        return np.searchsorted(self.sorted_entry, np.where(times == 0, np.nextafter(0, 1), times)) - left

    def median(self) -> Interval:
        """NaN where not reached. Where the curve rests at exactly one half, the middle of that stretch."""
        return Interval(*(self.halfway(values) for values in (self.survival, *self.band)))

    def restricted_mean(self, horizon: float) -> tuple[float, float]:
        """The area up to `horizon` (Royston and Parmar, 2013) and its standard error; NaN past follow-up."""
        if not self.since <= horizon <= self.known_until:
            return np.nan, np.nan
        steps = np.searchsorted(self.time, horizon, side="right")
        widths = np.diff(np.concatenate([[0], self.time[:steps], [horizon]]))
        areas = widths * np.append(1, self.survival[:steps])
        area_after = np.cumsum(areas[::-1])[::-1][1:]
        return float(areas.sum()), float(np.sqrt(area_after**2 @ self._greenwood_terms[:steps]))

    @property
    def _greenwood_terms(self) -> Floats:
        survivors = (self.at_risk - self.events).astype(float)
        return (
            self.events
            * _counts(self.time, self.since)
            / (self.at_risk * np.where(survivors > 0, survivors, np.inf))
        )

    def read(self, values: Floats, times: ArrayLike, start: float = 1.0) -> Floats:
        """A curve that steps at the same times as this one; NaN outside follow-up."""
        times = np.asarray(times)
        found = np.append(start, values)[np.searchsorted(self.time, times, side="right")]
        return np.where((times > self.known_until) | (times < self.since), np.nan, found)

    def halfway(self, values: Floats | None = None) -> float:
        """The median alone, of the curve or of one of its limits."""
        values = self.survival if values is None else values
        reached = np.flatnonzero(values <= 0.5 + _TOLERANCE)
        if not reached.size:
            return np.nan
        below = np.flatnonzero(values < 0.5 - _TOLERANCE)
        return float(self.time[reached[0]] + self.time[below[0] if below.size else -1]) / 2


def fit(time: Floats, event: Bools, entry: Floats | None = None, since: float | None = None) -> Curve:
    """Kaplan and Meier's (1958) curve from arrays (n,), each patient at risk over (entry, time].

    For censoring weights, use `fit(time, ~event).before(t)`.
    """
    times, leaving = np.unique(time, return_counts=True)
    event_times, counts = np.unique(time[event], return_counts=True)
    events = np.zeros(len(times), np.int64)
    events[np.searchsorted(times, event_times)] = counts
    sorted_entry = None if entry is None else np.sort(entry)
    entered = len(time) if sorted_entry is None else np.searchsorted(sorted_entry, times)
    at_risk = entered - (np.cumsum(leaving) - leaving)
    since = start(time, event, entry) if since is None else since
    survival = np.cumprod(1 - events * _counts(times, since) / at_risk)
    return Curve(times, at_risk, events, leaving - events, survival, sorted_entry, since)


def start(time: Floats, event: Bools, entry: Floats | None) -> float:
    """When enough patients have entered, or zero if no event comes before that.

    An event among the first few to enter would pull down the whole curve after it. Enough is ten, or half
    of the most that are ever at risk.
    """
    if entry is None:
        return 0.0
    entries, exits = np.sort(entry), np.sort(time)
    after_entry = np.searchsorted(entries, entries, "right") - np.searchsorted(exits, entries, "right")
    enough = min(ENOUGH_AT_RISK, after_entry.max() / 2)
    early = time[event & (time <= entries[after_entry.argmax()])]
    thin = early[np.searchsorted(entries, early) - np.searchsorted(exits, early) < enough]
    return float(entries[(entries >= thin.max()) & (after_entry >= enough)][0]) if thin.size else 0.0


def _counts(times: Floats, since: float) -> Bools:
    """Whether an event at each time lowers the curve."""
    return (times > since) | (not since)


def by_group(time: Floats, event: Bools, codes: Ints, entry: Floats | None = None) -> list[Curve]:
    """A curve for each of the `codes` 0, 1, …, (n,), all of which must have patients. They start together."""
    members = (np.flatnonzero(codes == code) for code in range(codes.max() + 1))
    groups = [(time[rows], event[rows], None if entry is None else entry[rows]) for rows in members]
    since = max(start(*group) for group in groups)
    return [fit(*group, since) for group in groups]


def median_follow_up(time: Floats, event: Bools, entry: Floats | None = None) -> float:
    """The reverse Kaplan–Meier median (Schemper and Smith, 1996). Arrays are (n,)."""
    return fit(time, ~event, entry).halfway()
