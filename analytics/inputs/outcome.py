"""What is predicted: a class, a number, an endpoint, or an endpoint by a horizon."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.inputs.horizon import choose_horizon
from cohortlens.analytics.inputs.model_options import OutcomeOptions
from cohortlens.analytics.inputs.sample import Sample, SurvivalSample, survival_sample
from cohortlens.analytics.inputs.time_to_event import endpoint_name
from cohortlens.analytics.methods.arrays import Ints
from cohortlens.analytics.methods.target import Target, Task
from cohortlens.data.cohort import Cohort, endpoints
from cohortlens.data.errors import InputError
from cohortlens.data.findings import Finding, Question
from cohortlens.data.meaning import responses, statuses
from cohortlens.data.values import cells
from cohortlens.data.values.missing import PERHAPS_UNKNOWN
from cohortlens.data.variables import Variable

_NEGATED = re.compile(r"(no|non|not|un)\b.*|non\w+|benign|resistant")


class SeveralClasses(InputError):
    """The outcome has more than two classes, and nothing says which of them count as positive."""

    def __init__(self, variable: Variable, levels: list[str]) -> None:
        super().__init__(
            f"{variable.label} has the classes {wording.listing(levels)}. "
            "Say which count as positive (--positive)."
        )
        self.variable, self.levels = variable, levels


class Measure(NamedTuple):
    key: str
    name: str
    chance: float


_MEASURES = {
    "class": Measure("auc", "AUC", 0.5),
    "survival": Measure("c_index", "C-index", 0.5),
    "number": Measure("r2", "R²", 0.0),
}


@dataclass(frozen=True)
class OutcomeDefinition:
    """`task` is "class" for an endpoint with a horizon that the user set, although its target is survival."""

    task: Task
    # Reads after "predicts".
    title: str
    # The columns that hold it.
    columns: tuple[str, ...]
    positive: tuple[str, ...] = ()
    horizon: float | None = None
    # `18 months`.
    horizon_text: str = ""

    @property
    def measure(self) -> Measure:
        """The headline score."""
        return _MEASURES[self.task]

    @property
    def classes(self) -> tuple[str, str]:
        """Names for the positive and the negative patients."""
        if self.horizon is not None:
            return f"Event by {self.horizon_text}", "Event-free"
        return " or ".join(self.positive), "Other"

    def target(self, sample: Sample) -> Target:
        if isinstance(sample, SurvivalSample):
            return Target.survival(sample.time, sample.event)
        if self.task == "number":
            return Target.numbers(sample.cohort.numbers(self.columns[0]))
        return Target.classes(_has_level(sample.cohort, self.columns[0], self.positive))

    def judged(self, target: Target) -> Target:
        """The target of the headline score."""
        return self.binary(target) if self.task == "class" else target

    def binary(self, target: Target) -> Target:
        """The target of ROC curves and thresholds. Censoring is estimated among these patients."""
        return target if self.horizon is None else target.at_horizon(self.horizon)

    def with_horizon(
        self, sample: Sample, asked: float | None, arms: Ints | None = None
    ) -> OutcomeDefinition:
        if not isinstance(sample, SurvivalSample):
            return self
        horizon = choose_horizon(sample, asked, arms)
        text = sample.duration(horizon)
        title = f"{self.title} at {text}" if asked else self.title
        return replace(self, title=title, horizon=horizon, horizon_text=text)


def read_outcome(
    context: Context, options: OutcomeOptions, uses: Iterable[str] = ()
) -> tuple[Sample, OutcomeDefinition]:
    """The patients whose outcome is known. For an endpoint, call `with_horizon` after all exclusions."""
    cohort = context.cohort
    if options.outcome and options.outcome.casefold() in map(str.casefold, cohort.endpoints):
        options = options.model_copy(update={"endpoint": options.outcome, "outcome": None})
    if options.outcome:
        if options.horizon:
            raise InputError(
                "A horizon applies only to a time-to-event endpoint. Clear either the outcome or the horizon."
            )
        return _from_variable(cohort, cohort.variable(options.outcome), options.positive)
    if not cohort.endpoints and not (options.time or options.event):
        raise InputError("Choose what to predict: a class or a number (--outcome, or --time and --event).")
    sample = survival_sample(context, options, uses)
    endpoint = sample.endpoint
    title = endpoint_name(sample)
    return sample, OutcomeDefinition(
        "class" if options.horizon else "survival", title, (endpoint.time, endpoint.event)
    )


def _from_variable(
    cohort: Cohort, variable: Variable, asked: tuple[str, ...]
) -> tuple[Sample, OutcomeDefinition]:
    if variable.kind not in ("number", "category"):
        raise InputError(f"{variable.name} is a {variable.kind} column. Predict a number or a category.")
    sample = Sample(cohort).complete([variable.name]).noting(_censoring_caution(cohort, variable))
    if (
        variable.kind == "number"
        and not asked
        and cohort.whole().column(variable.name).drop_nulls().n_unique() > 2
    ):
        return sample, OutcomeDefinition("number", _in_a_sentence(variable), (variable.name,))
    written = cells.text(cohort.whole().column(variable.name))
    levels = list(variable.levels or written.drop_nulls().unique().sort())
    positive = endpoints.match_event_values(written, asked) if asked else ()
    unknown = [level for level in levels if level.casefold() in PERHAPS_UNKNOWN and level not in positive]
    sample = sample.keep(~_has_level(sample.cohort, variable.name, unknown), f"{variable.label} not known")
    present = set(cells.text(sample.cohort.column(variable.name)).unique())
    positive = positive or _positive_levels(variable, [level for level in levels if level in present])
    title = f"{_in_a_sentence(variable)} ({' or '.join(positive)})"
    return sample, OutcomeDefinition("class", title, (variable.name,), tuple(positive))


def _in_a_sentence(variable: Variable) -> str:
    """`best response`. A column's own name, or a label with other capitals, stays as it is."""
    plain = variable.label != variable.name and variable.label[1:].islower()
    return variable.label.lower() if plain else variable.label


def _positive_levels(variable: Variable, levels: list[str]) -> tuple[str, ...]:
    if variable.responders or responses.are_responses(levels):
        if isinstance(responded := responses.responders(variable), Finding):
            raise Question(replace(responded, flag="--positive"))
        if 0 < len(present := tuple(level for level in levels if level in responded)) < len(levels):
            return present
    if len(levels) > 2:
        raise SeveralClasses(variable, levels)
    events = statuses.read(variable.name, levels, "", variable.label).events
    plain = [level for level in levels if not _NEGATED.fullmatch(level.casefold())]
    return ((events if len(events) == 1 else plain or levels)[-1],)


def _has_level(cohort: Cohort, name: str, levels: Iterable[str]) -> np.ndarray:
    return cells.text(cohort.column(name)).is_in(list(levels)).fill_null(False).to_numpy()


def _censoring_caution(cohort: Cohort, variable: Variable) -> str:
    owner = next((e for e in cohort.endpoints.values() if variable.name in (e.time, e.event)), None)
    if owner is None:
        return ""
    return (
        f"{variable.label} is part of the endpoint {owner.name}, and alone it treats patients with short "
        f"follow-up as if their outcome were known. Predict --endpoint {owner.name} with a --horizon instead."
    )
