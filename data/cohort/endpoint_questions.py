"""Where another choice of an endpoint's columns would give another result."""

from cohortlens.data.cohort.follow_up import NEGLIGIBLE, FollowUp, overall_survival, read_follow_up
from cohortlens.data.draft import Draft, Plan
from cohortlens.data.findings import Choice, Finding
from cohortlens.data.recipe import EndpointChoice
from cohortlens.data.values.units import DAYS_IN

_RIVALS = {
    "event": "Which column is the status of {}?",
    "time": "Which column is the time of {}?",
    "start": "From which date does {} count?",
    "event_dates": "Which column dates the event of {}?",
    "last_seen": "Which column ends the follow-up of {}, for patients without an event?",
}
# Two columns hold the same time if they differ by no more than their rounding.
_ROUNDING = 0.02


def rival_question(
    draft: Draft, name: str, plan: Plan, choice: EndpointChoice, chosen: EndpointChoice
) -> list[Finding]:
    """The first setting whose candidates give different results."""
    for setting, candidates in plan.rivals.items():
        if (
            getattr(chosen, setting) is not None
            or getattr(choice, setting) is None
            or (setting == "event" and chosen.event_values)
        ):
            continue
        readings = [
            read_follow_up(draft, name, plan, choice.model_copy(update={setting: c}), chosen)
            for c in candidates
        ]
        if len(readings) > 1 and all(_agree(readings[0], other) for other in readings[1:]):
            continue
        # Endpoints of one cohort share their start.
        alike = [
            other
            for other, p in draft.plans.items()
            if other == name or (setting == "start" and p.rivals.get(setting) == candidates)
        ]
        choices = tuple(
            Choice(
                f"{c if isinstance(c, str) else next(iter(c), choice.last_seen)}: {reading.counts}",
                {"endpoints": {n: {setting: c if isinstance(c, str) else [*c]} for n in alike}},
            )
            for c, reading in zip(candidates, readings, strict=True)
        )
        if setting == "last_seen":
            latest = {"last_seen": candidates[0], "also_seen": tuple(candidates[1:])}
            counts = read_follow_up(draft, name, plan, choice.model_copy(update=latest), chosen).counts
            choices = (
                Choice(
                    f"The latest of them: {counts}",
                    {"endpoints": {name: latest | {"also_seen": [*candidates[1:]]}}},
                ),
                *choices,
            )
        flag = "--time and --event" if choice.time else ""
        return [Finding("endpoint", _RIVALS[setting].format(name), (), (), choices, True, name, flag)]
    return []


def _agree(first: FollowUp, second: FollowUp) -> bool:
    scale = DAYS_IN[second.unit] / DAYS_IN[first.unit] if first.unit and second.unit else 1
    times = first.time, second.time * scale
    coarsest = (
        max(1 if (t % 1 == 0).all() else 0.1 for t in (first.time, second.time))
        * max(scale, 1)
        * (scale != 1)
    )
    is_near = (times[0] - times[1]).abs() <= _ROUNDING * (scale != 1) * times[0].abs() + coarsest + 0.051
    is_fuller = (first.time.is_null() & second.time.is_not_null()).sum() > NEGLIGIBLE * len(first.time)
    return not is_fuller and is_near.all() and (first.happened == second.happened).all()


def untimed_question(name: str, choice: EndpointChoice, reading: FollowUp) -> list[Finding]:
    """Leaving out most events, and few others, would make survival look far better than it was."""
    events, others = (reading.time.filter(side) for side in (reading.happened, ~reading.happened))
    if events.null_count() < max(3, len(events) / 3) or others.null_count() >= 0.1 * len(others):
        return []
    choices = (
        Choice(f"Leave them out ({reading.counts})", {"endpoints": {name: {"undated": "leave_out"}}}),
        Choice(f"Remove {name}", {"endpoints": {name: {"drop": True}}}),
    )
    text = (
        f"{events.null_count():,} of the {len(events):,} events of {name} have no time, while the other "
        "patients have one. Give it a column that dates them, or else:"
    )
    return [Finding("endpoint", text, (), (), choices, True, name)]


def deaths_question(draft: Draft, name: str, choice: EndpointChoice, reading: FollowUp) -> list[Finding]:
    """A flag of progression or recurrence leaves out the deaths that these endpoints count."""
    if (
        name not in ("PFS", "DFS", "RFS", "EFS")
        or not choice.event
        or not (survival := overall_survival(draft, reading.unit))
    ):
        return []
    died, events = (survival.happened & ~reading.happened).sum(), reading.happened.sum()
    if died <= NEGLIGIBLE * int(events):
        return []
    choices = (
        Choice(f"As events ({int(events) + int(died):,} in all)", {"endpoints": {name: {"deaths": "event"}}}),
        Choice(f"As censored ({events:,} events)", {"endpoints": {name: {"deaths": "censored"}}}),
    )
    text = f"{died:,} patients died without an event in {choice.event}. How do those deaths count in {name}?"
    return [Finding("endpoint", text, (), (), choices, True, name, "--time and --event")]


def pairing_question(name: str, choice: EndpointChoice, reading: FollowUp) -> Finding:
    choices = (
        Choice(
            f"Yes ({reading.counts})", {"endpoints": {name: {"time": choice.time, "event": choice.event}}}
        ),
        Choice(f"No: there is no {name}", {"endpoints": {name: {"drop": True}}}),
    )
    text = f"Does {choice.time} end at the event that {choice.event} records, so that the two make {name}?"
    return Finding("endpoint", text, (), (), choices, True, name, "--time and --event")
