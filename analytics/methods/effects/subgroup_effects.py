"""How a treatment's hazard ratio varies: over many subgroups at once, and along a number."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.regression.splines import natural_basis
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.cox_diagnostics import score_residuals
from cohortlens.analytics.methods.survival.risk_sets import RiskSets

FEWEST_EVENTS = 20  # With fewer, a subgroup's log hazard ratio is far from normal.
LARGEST_SHARE = 0.8  # A larger subgroup only repeats the overall effect.
_CELLS_PER_CHUNK = 2_000_000
_THREE_KNOTS, _FOUR_KNOTS = 60, 300  # Events needed: each knot costs a coefficient in each arm.


@dataclass(frozen=True)
class Scan:
    """The subgroups that could be tested, by their index among those given."""

    tested: list[int]
    estimates: cox.ColumnFits
    # Each one's share of the information on the effect, which is close to its share of the events.
    share: Floats
    # Its standardised distance from the overall effect.
    z: Floats
    # For each permutation, the largest such distance of any subgroup.
    maxima: Floats
    # The distance that 95% of single subgroups stay within by chance.
    single_limit: float

    @property
    def limit(self) -> float:
        """The distance that all subgroups together stay within in 95% of permutations."""
        return float(np.quantile(self.maxima, 0.95, method="higher"))

    @property
    def corrected_p(self) -> Floats:
        beaten = np.searchsorted(np.sort(self.maxima), np.abs(self.z))
        return (len(self.maxima) - beaten + 1) / (len(self.maxima) + 1)


def scan(
    sets: RiskSets,
    treated: Bools,
    event: Bools,
    levels: Bools,
    pairs: Sequence[tuple[int, int]],
    random: np.random.Generator,
    progress: Callable[[float], None],
) -> Scan | None:
    """The hazard ratio in each subgroup: the patients in both of a pair of rows of `levels`, (k, n). None
    where none can be tested.

    Chance is simulated by dealing the patients' score residuals out afresh. That keeps the overall effect,
    and the subgroups' sizes and overlaps, and needs no refitting.
    """
    overall = cox.fit(sets, treated)
    packed, packed_events = np.packbits(levels, axis=1), np.packbits(event)
    candidates = [
        index
        for index, (first, second) in enumerate(pairs)
        for both in [packed[first] & packed[second]]
        if np.bitwise_count(both & packed_events).sum() >= FEWEST_EVENTS
        and np.bitwise_count(both).sum() <= LARGEST_SHARE * len(event)
    ]
    if not candidates:
        return None
    dealt = _dealt(score_residuals(sets, treated[:, None], overall)[0], random)
    width = max(32, _CELLS_PER_CHUNK // len(event))
    screens, chance = [], []
    for start in range(0, len(candidates), width):
        progress(start / len(candidates))
        members = np.array(
            [levels[a] & levels[b] for a, b in (pairs[i] for i in candidates[start : start + width])]
        )
        screens.append(cox.screen(sets, np.where(members, treated, np.nan).T))
        sizes = screens[-1].n[:, None]
        chance.append(
            np.abs(members.astype(np.float32) @ dealt.T) / np.sqrt(sizes * (1 - sizes / len(event)))
        )
    columns = np.hstack([[s.beta, s.se, s.n, s.events, s.score_z] for s in screens])
    finite = np.isfinite(columns[0])
    if not finite.any():
        return None
    estimates, distances = cox.ColumnFits(*columns[:, finite]), np.vstack(chance)[finite]
    share = np.minimum((overall.se[0] / estimates.se) ** 2, 0.9)
    z = (estimates.beta - overall.beta[0]) / (overall.se[0] * np.sqrt(1 / share - 1))
    single_limit = float(np.quantile(distances[:, :200], 0.95))
    return Scan(
        np.array(candidates)[finite].tolist(), estimates, share, z, distances.max(axis=0), single_limit
    )


def _dealt(residuals: Floats, random: np.random.Generator) -> Floats:
    """Permutations by patients, standardised."""
    count = 999 if len(residuals) <= 10_000 else 199
    dealt = np.tile(((residuals - residuals.mean()) / residuals.std(ddof=1)).astype(np.float32), (count, 1))
    blocks = zip(np.array_split(dealt, 8), random.spawn(8), strict=True)
    in_threads(lambda block: block[1].permuted(block[0], axis=1, out=block[0]), blocks)
    return dealt


@dataclass(frozen=True)
class Profile:
    """The treatment's effect at each of `values`, and the test that it is the same at all."""

    values: Floats
    estimates: cox.Estimates
    knots: Floats
    p: float


def along(sets: RiskSets, treated: Bools, marker: Floats) -> Profile | None:
    """The hazard ratio along `marker`, (n,), by a natural spline in each arm; fewer events, fewer knots.

    `sets` holds the patients whose marker is not NaN.
    """
    events, known = len(sets.event_row), marker[np.isfinite(marker)]
    places = (
        (0.05, 0.35, 0.65, 0.95)
        if events >= _FOUR_KNOTS
        else (0.1, 0.5, 0.9)
        if events >= _THREE_KNOTS
        else (0, 1)
    )
    knots = np.unique(np.quantile(known, places))
    knots = knots if len(knots) > 1 else np.unique([known.min(), known.max()])
    if len(knots) < 2:
        return None
    basis = natural_basis(marker, knots).T
    fit, size = cox.fit(sets, np.vstack([basis, treated, treated * basis]).T), len(basis)
    if np.isnan(fit.beta[size]) or np.isnan(fit.beta[size + 1 :]).all():
        return None
    ends = np.quantile(known, (0.025, 0.975))
    first, last = ends if np.ptp(ends) else knots[[0, -1]]
    values = np.linspace(first, last, 61)
    weights = np.column_stack(
        [np.zeros((len(values), size)), np.ones(len(values)), natural_basis(values, knots)]
    )
    # A redundant bend is simply not in the model.
    weights[:, np.diag(fit.covariance) == 0] = 0
    return Profile(values, fit.contrasts(weights), knots, fit.wald_test(np.arange(size + 1, 2 * size + 1)).p)
