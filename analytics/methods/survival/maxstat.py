"""The maximally selected log-rank statistic, as R's `maxstat.test(smethod = "LogRank")` computes it."""

import math
from dataclasses import dataclass

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.compiled import kernel
from cohortlens.analytics.methods.p_values import SMALLEST_P
from cohortlens.analytics.methods.survival.log_rank import stratum_rows


@dataclass(frozen=True)
class Search:
    """Patients are in the marker's order. Cut k puts the first `below[k]` of them in the low group."""

    below: Ints
    # Positive where the high group fails sooner.
    z: Floats
    scores: Floats

    @property
    def best(self) -> int:
        return int(np.abs(self.z).argmax())

    @property
    def statistic(self) -> float:
        return float(np.abs(self.z).max())

    def permuted_maxima(self, count: int, random: np.random.Generator) -> Floats:
        """The statistic of the best cut when the marker is dealt out at random."""
        scale = np.zeros(self.below[-1])
        scale[self.below - 1] = 1 / _spread(self.scores, self.below)
        return _permuted_maxima(self.scores.copy(), scale, count, random)


def search(
    marker: Floats, time_rank: Ints, event: Bools, smallest: float, strata: Ints | None = None
) -> Search | None:
    """The log-rank statistic at each cut of the sorted `marker` (Hothorn and Lausen, 2003), or None if no cut
    can be tested. Arrays are (n,), and `time_rank` numbers the times from 0.

    Each group holds at least the share `smallest` of the patients, rounded down. With `strata`, each
    patient's score sets them against their own stratum.
    """
    size = len(marker)
    below = np.flatnonzero(marker[1:] != marker[:-1]) + 1
    below = below[(below >= math.floor(size * smallest)) & (below <= math.floor(size * (1 - smallest)))]
    scores = np.empty(size)
    for rows in stratum_rows(strata):
        scores[rows] = _log_rank_scores(time_rank[rows], event[rows])
    if not len(below) or scores @ scores < 1e-12:
        return None
    return Search(below, -np.cumsum(scores)[below - 1] / _spread(scores, below), scores)


def lausen_schumacher_p(statistic: float, smallest: float) -> float:
    """Lausen and Schumacher's (1992) p for the best cut. It holds in the tail, and is cautious for few
    cuts."""
    if statistic <= 1:
        return 1.0
    density = math.exp(-(statistic**2) / 2) / math.sqrt(2 * math.pi)
    span = 2 * math.log((1 - smallest) / smallest)
    return min(1.0, max(SMALLEST_P, density * (4 / statistic + (statistic - 1 / statistic) * span)))


@kernel
def _permuted_maxima(scores: Floats, scale: Floats, count: int, random: np.random.Generator) -> Floats:
    """Fisher and Yates's shuffle, summed as it goes. `scale` is zero where there is no cut."""
    maxima = np.empty(count)
    for permutation in range(count):
        total, largest = 0.0, 0.0
        for place in range(len(scale)):
            other = place + int(random.random() * (len(scores) - place))
            scores[place], scores[other] = scores[other], scores[place]
            total += scores[place]
            largest = max(largest, abs(total) * scale[place])
        maxima[permutation] = largest
    return maxima


def _log_rank_scores(time_rank: Ints, event: Bools) -> Floats:
    """Centred, with Hothorn and Lausen's (2003) rule for ties."""
    leaving, events = np.bincount(time_rank), np.bincount(time_rank, event)
    scores = event - np.cumsum(events / (len(event) - np.cumsum(leaving) + 1))[time_rank]
    return scores - scores.mean()


def _spread(scores: Floats, below: Ints) -> Floats:
    size = len(scores)
    return np.sqrt(below / size * (size - below) / (size - 1) * (scores @ scores))
