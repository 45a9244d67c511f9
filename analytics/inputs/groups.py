"""Splitting patients into groups: by variables, by cuts of a number, or by saved subgroups."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from cohortlens.analytics.core import choices
from cohortlens.analytics.core.options import Control, Options
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.inputs import cuts
from cohortlens.analytics.inputs.sample import Sample
from cohortlens.analytics.methods.arrays import Ints
from cohortlens.data.cohort import Cohort, filters
from cohortlens.data.errors import NotEstimable
from cohortlens.data.variables import CLINICAL_BLOCKS

MAX_GROUPS = 12


class GroupOptions(Options):
    by: Annotated[
        tuple[str, ...],
        Control(
            "Group by",
            "A variable, or several for their combinations.",
            choices.variables(),
            "all patients",
            combines=True,
        ),
    ] = ()
    cut: Annotated[
        tuple[str, ...],
        Control(
            "Cut numbers at", "median, tertiles, quartiles, or values such as 50,65.", placeholder="median"
        ),
    ] = ()
    subgroups: Annotated[
        tuple[str, ...],
        Control(
            "Saved subgroups",
            "Compare subgroups: a saved one's name, or 'NAME: FILTER'. One alone is compared with the rest.",
            choices.saved_subgroups,
            "none",
            repeated=True,
        ),
    ] = ()


@dataclass(frozen=True)
class _Split:
    codes: Ints
    labels: list[str]
    filters: list[str]


def grouping_variables(cohort: Cohort, options: GroupOptions) -> list[str]:
    """The variables that the groups rest on."""
    rules = [definition.partition(":")[2] for definition in options.subgroups]
    return [*options.by, *(variable.name for variable in filters.variables_in(cohort, rules))]


def split[SampleType: Sample](sample: SampleType, options: GroupOptions) -> tuple[SampleType, Groups]:
    """The patients who fall in exactly one group, and their groups. Call it after all other exclusions."""
    if not (options.by or options.subgroups):
        everyone = f"All {sample.cohort.row_noun}s"
        return sample, Groups("", np.zeros(len(sample), np.int64), (everyone,), (theme.BLUE,), ("",))
    sample, splits = sample.complete(options.by), list[_Split]()
    if options.subgroups:
        sample, named = _by_subgroups(sample, options.subgroups)
        splits.append(named)
    variables = list(dict.fromkeys(map(sample.cohort.variable, options.by)))
    title = " and ".join(["Subgroup"] * len(splits) + [variable.label for variable in variables])
    splits += [_by_variable(sample.cohort, variable.name, options.cut) for variable in variables]
    alone = variables[0] if len(splits) == len(variables) == 1 else None
    ordered = alone is not None and (alone.ordered or alone.kind == "number")
    has_control = (
        alone is not None and alone == sample.cohort.treatment and bool((splits[0].codes == 0).any())
    )
    return sample, replace(_present(title, _crossed(splits), ordered), has_control=has_control)


def _by_variable(cohort: Cohort, name: str, cut: tuple[str, ...]) -> _Split:
    variable = cohort.variable(name)
    if variable.kind != "number":
        # "0" or "mutated" alone would not say what the group is.
        bare = variable.block in CLINICAL_BLOCKS and not all(map(_says_little, variable.levels))
        labels = [level if bare else f"{variable.label}: {level}" for level in variable.levels]
        return _Split(
            cohort.codes(name), labels, [filters.condition(name, "=", level) for level in variable.levels]
        )
    values = cohort.numbers(name)
    points = cuts.points(values, cut or ("median",))
    words, rules = cuts.ranges(name, points)
    labels = [f"{variable.label} {own}" for own in words]
    return _Split(np.searchsorted(points, values, side="right"), labels, rules)


def _says_little(level: str) -> bool:
    return len(level) < 2 or level.casefold() in (
        "yes",
        "no",
        "true",
        "false",
        "positive",
        "negative",
        "high",
        "low",
    )


def _crossed(splits: list[_Split]) -> _Split:
    if len(splits) == 1:
        return splits[0]
    sizes = [len(part.labels) for part in splits]
    if math.prod(sizes) > 10_000:
        raise NotEstimable("These variables have too many combinations. Group by fewer of them.")
    return _Split(
        np.asarray(np.ravel_multi_index([part.codes for part in splits], sizes)),
        [" / ".join(labels) for labels in itertools.product(*(part.labels for part in splits))],
        [filters.all_of(rules) for rules in itertools.product(*(part.filters for part in splits))],
    )


def _by_subgroups[SampleType: Sample](
    sample: SampleType, definitions: tuple[str, ...]
) -> tuple[SampleType, _Split]:
    names = [definition.partition(":")[0].strip() for definition in definitions]
    rules = [definition.partition(":")[2].strip() for definition in definitions]
    if len(rules) == 1:
        names, rules = [f"Not {names[0]}", *names], [f"NOT ({rules[0]})", *rules]
    member = np.array([filters.mask(sample.cohort, rule) for rule in rules])
    memberships = member.sum(axis=0)
    sample = sample.keep(memberships < 2, "in more than one of the compared subgroups")
    sample = sample.keep(memberships[memberships < 2] == 1, "in none of the compared subgroups")
    return sample, _Split(member[:, memberships == 1].argmax(axis=0), names, rules)


def _present(title: str, found: _Split, ordered: bool) -> Groups:
    present: list[int] = np.flatnonzero(np.bincount(found.codes, minlength=len(found.labels))).tolist()
    if len(present) > MAX_GROUPS:
        raise NotEstimable(
            f"{title} gives {len(present):,} groups, and at most {MAX_GROUPS} can be compared. "
            "Filter to some of them, or merge levels in the review step."
        )
    # A group keeps its level's colour, unless two of many levels would then share one.
    own_colours = len({theme.colour(level) for level in present}) == len(present)
    return Groups(
        title,
        np.searchsorted(present, found.codes),
        tuple(found.labels[level] for level in present),
        tuple(map(theme.colour, present if own_colours else range(len(present)))),
        tuple(found.filters[level] for level in present),
        ordered,
    )
