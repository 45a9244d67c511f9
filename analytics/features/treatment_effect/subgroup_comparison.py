"""A two-arm comparison, and the views of it that go beside its forest plot."""

import itertools
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.treatment_effect.figures.subgroup_effects import (
    profile_figure,
    scan_figure,
)
from cohortlens.analytics.features.treatment_effect.subgroup_factors import SubgroupFactor
from cohortlens.analytics.figures.figure import Figure, Spec, link
from cohortlens.analytics.inputs import time_to_event
from cohortlens.analytics.inputs.arms import Arms
from cohortlens.analytics.inputs.sample import SurvivalSample
from cohortlens.analytics.methods.arrays import Bools
from cohortlens.analytics.methods.effects import subgroup_effects
from cohortlens.analytics.methods.p_values import ALPHA
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.risk_sets import RiskSets, among
from cohortlens.data.cohort import filters

MAX_SCANNED = 5000


@dataclass(frozen=True)
class ArmComparison:
    sample: SurvivalSample
    arms: Arms
    treated: Bools
    sets: RiskSets
    overall: cox.Fit
    # The options with which `survival` makes the same comparison.
    curve_options: dict[str, Any]

    @property
    def sides(self) -> tuple[str, str]:
        control, treated = self.arms.labels
        return f"Favors {treated}", f"Favors {control}"

    def curves(self, **options: str) -> Spec:
        """Opens the curves by arm of the subgroup whose filter is "$0"."""
        return link("survival", [*self.arms.filters, "$0"], **self.curve_options, **options)


@dataclass(frozen=True)
class Extra:
    """What a further view adds to the result. Where it cannot be made, `finding` says why."""

    finding: str
    methods: str = ""
    summary: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)


def along_marker(trial: ArmComparison, name: str) -> Extra:
    variable, marker = trial.sample.cohort.variable(name), trial.sample.cohort.numbers(name)
    known = np.isfinite(marker)
    profile = subgroup_effects.along(among(trial.sets, known), trial.treated, marker) if known.any() else None
    if profile is None:
        return Extra(f"The effect along {variable.label} cannot be estimated here.")
    figure = profile_figure(profile, marker[known], trial.overall.hr[0], variable.axis_title, trial.sides)
    return Extra(
        f"Along {variable.label}, in {wording.count(int(known.sum()), 'patient')} with a value: "
        f"interaction {wording.p_phrase(profile.p)}.",
        methods=f"The effect along {variable.label} comes from its interaction with the arm as a "
        + (
            f"natural cubic spline with {len(profile.knots)} knots."
            if len(profile.knots) > 2
            else "straight line."
        ),
        summary={"marker_interaction_p": profile.p},
        tables={
            "along_marker": frame(
                {"value": profile.values, **time_to_event.ratio_columns(profile.estimates)}
            ).drop("p")
        },
        figures={"along_marker": figure},
    )


def scan_subgroups(context: Context, trial: ArmComparison, found: list[SubgroupFactor]) -> Extra:
    levels = [(factor, code) for factor in found for code in range(len(factor.levels))]
    pairs = [
        (first, second)
        for first, second in itertools.combinations_with_replacement(range(len(levels)), 2)
        if first == second or levels[first][0] is not levels[second][0]
    ]
    if len(pairs) > MAX_SCANNED:
        return Extra(
            f"These variables make {len(pairs):,} subgroups, and at most {MAX_SCANNED:,} can be scanned. "
            "Choose fewer variables for a scan."
        )
    scan = subgroup_effects.scan(
        trial.sets,
        trial.treated,
        trial.sample.event,
        np.array([factor.codes == code for factor, code in levels]),
        pairs,
        np.random.default_rng(context.seed),
        lambda fraction: context.progress(fraction, "Scanning subgroups"),
    )
    if scan is None:
        return Extra(f"No subgroup has the {subgroup_effects.FEWEST_EVENTS} events that a scan needs.")
    parts = [[levels[index] for index in dict.fromkeys(pairs[tested])] for tested in scan.tested]
    labels = [" and ".join(factor.describe(code) for factor, code in own) for own in parts]
    rules = [[factor.filters[code] for factor, code in own] for own in parts]
    corrected, estimates, total = scan.corrected_p, scan.estimates, wording.count(len(labels), "subgroup")
    table = frame(
        {"subgroup": labels, "n": estimates.n.astype(int), "events": estimates.events.astype(int)}
        | {
            "hr": estimates.hr,
            "low": estimates.low,
            "high": estimates.high,
            "z": scan.z,
            "corrected_p": corrected,
        }
        | {"filter": list(map(filters.all_of, rules))}
    ).sort(pl.col("z").abs(), descending=True)
    picked = [
        f"{total} ({wording.p_phrase(p, 'corrected p')} for differing from the rest)" for p in corrected
    ]
    figure = scan_figure(
        scan,
        trial.overall,
        int(trial.sample.event.sum()),
        labels,
        np.array([len(own) == 1 for own in parts]),
        trial.curves(picked="$1"),
        list(zip(rules, picked, strict=True)),
        trial.sides,
    )
    verdict = "more than" if corrected.min() <= ALPHA else "no more than"
    return Extra(
        f"Of {total} by one or two factors, the most unusual ({table['subgroup'][0]}) differs from the "
        f"overall effect {verdict} expected by chance "
        f"({wording.p_phrase(float(corrected.min()), 'corrected p')}).",
        methods=f"One- and two-factor subgroups with at least {subgroup_effects.FEWEST_EVENTS} events were "
        f"compared with the overall effect, against the largest difference in each of {len(scan.maxima):,} "
        "permutations of the score residuals.",
        summary={"scan_p": float(corrected.min()), "subgroups_scanned": len(labels)},
        tables={"scan": table},
        figures={"scan": figure},
    )
