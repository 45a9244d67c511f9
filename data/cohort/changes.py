"""How two readings of one dataset differ: after an update, a new choice, or a new release."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from cohortlens.data.cohort import Cohort, profile
from cohortlens.data.cohort.endpoints import event_counts, follow_up
from cohortlens.data.errors import InputError
from cohortlens.data.phrases import listing
from cohortlens.data.values import cells, levels
from cohortlens.data.variables import CLINICAL_BLOCKS, ROW_NUMBERS, Endpoint, Variable

_COMPARED = 30
# Numbers that agree to this share have only been rounded differently.
_ROUNDING = 1e-9
_ANOTHER_UNIT = 4


@dataclass(frozen=True)
class Change:
    """`columns` are those of the earlier reading that it touches. With none, it is about the patients."""

    text: str
    columns: tuple[str, ...] = ()
    # Whether it only adds to the earlier reading, and so casts no doubt on it.
    is_addition: bool = False


def between(before: Cohort, after: Cohort) -> list[Change]:
    rows = rows_in(after, before)
    old, new = before.subset(rows.is_not_null().to_numpy()), after.subset(rows.drop_nulls().to_numpy())
    found = [*_patients(before, after, len(old))]
    found += filter(
        None, (_endpoint(before, after, old, new, name) for name in {**before.endpoints, **after.endpoints})
    )
    if (arm := _arm(before)) != _arm(after):
        found.append(
            Change(
                f"Treatment arm: {_arm(after)} (was {arm}).",
                (before.treatment.name,) if before.treatment else (),
                not before.treatment,
            )
        )
    own = {
        column
        for cohort in (before, after)
        for e in cohort.endpoints.values()
        for column in (e.time, e.event)
    }
    kept = [v for v in before.variables.values() if v.block != "score" and v.name not in own]
    if gone := [v.name for v in kept if v.name not in after.variables]:
        found.append(Change(f"No longer there: {listing(gone)}.", tuple(gone)))
    if added := [name for name in after.variables if name not in before.variables and name not in own]:
        found.append(Change(f"New variables: {listing(added)}.", is_addition=True))
    shared = [v for v in kept if v.name in after.variables]
    for variable in (v for v in shared if v.block in CLINICAL_BLOCKS):
        found += _variable(old, new, variable, after.variables[variable.name])
    if genes := [v.name for v in shared if v.block not in CLINICAL_BLOCKS and _differing(old, new, v.name)]:
        found.append(
            Change(f"Values differ for {len(genes):,} genes or features: {listing(genes, 5)}.", tuple(genes))
        )
    return found


def rows_in(after: Cohort, before: Cohort) -> pl.Series:
    """For each earlier patient, their row in the later reading. Without IDs, their values must tell."""
    keys = [before.ids, after.ids]
    if before.id_column in ROW_NUMBERS or after.id_column in ROW_NUMBERS:
        keys = _keys_from_values(before, after)
    return keys[0].replace_strict(keys[1], range(len(after)), default=None, return_dtype=pl.UInt32)


def _keys_from_values(*cohorts: Cohort) -> list[pl.Series]:
    before, after = cohorts
    shared = [
        name for name in before.frame.columns if name in after.frame.columns and name not in ROW_NUMBERS
    ]
    steady = [
        n
        for n in shared
        if n not in before.variables or before.variables[n].role not in ("after_baseline", "endpoint")
    ]
    frames = [
        pl.DataFrame([cells.codes(c.frame[n]).str.to_lowercase() for n in steady[:_COMPARED]])
        for c in cohorts
    ]
    for name in frames[0].columns:
        is_key = name not in before.variables or before.variables[name].role == "identifier"
        if is_key and all(frame[name].n_unique() == frame[name].count() == frame.height for frame in frames):
            return [frame[name] for frame in frames]
    are_in_place = (
        len(before) == len(after)
        and 2 * sum(a.equals(b) for a, b in zip(*frames, strict=True)) >= frames[0].width
    )
    if are_in_place or not frames[0].width:
        return [pl.int_range(len(cohort), eager=True) for cohort in cohorts]
    # Patients who are alike in every value pair off in their order.
    twin = pl.format("{} {}", "key", pl.int_range(pl.len()).over("key"))
    return [frame.hash_rows().to_frame("key").select(twin).to_series() for frame in frames]


def _patients(before: Cohort, after: Cohort, matched: int) -> Iterator[Change]:
    if (len(before), len(after)) != (matched, matched):
        moves = [
            f"{n:,} {how}" for n, how in ((len(after) - matched, "new"), (len(before) - matched, "gone")) if n
        ]
        yield Change(f"{len(after):,} {after.row_noun}s (was {len(before):,}): {' and '.join(moves)}.")


def _arm(cohort: Cohort) -> str:
    return f"{arm.name}, against {arm.levels[0]}" if (arm := cohort.treatment) else "none"


def _endpoint(before: Cohort, after: Cohort, old: Cohort, new: Cohort, name: str) -> Change | None:
    was, now = before.endpoints.get(name), after.endpoints.get(name)
    if was is None:
        return Change(f"New endpoint {name}: {_counts(after, after.endpoints[name])}.", is_addition=True)
    now = now or next(
        (e for e in after.endpoints.values() if (e.time, e.event) == (was.time, was.event)), None
    )
    if now is None:
        return Change(f"{name} is no longer an endpoint.", (was.time, was.event))
    earlier, later = _counts(before, was), _counts(after, now)
    later += _rescaled(old.column(was.time), new.column(now.time)) * (was.unit == now.unit)
    if (earlier, was.entry) != (later, now.entry) or (was.unit and was.unit != now.unit):
        units = (
            f", in {e.unit}" * (was.unit != now.unit and bool(e.unit))
            + f", at risk from {e.entry}" * bool(e.entry)
            for e in (now, was)
        )
        return Change(f"{name}: {later}{next(units)} (was {earlier}{next(units)}).", (was.time, was.event))
    if not (was.event_values and now.event_values):
        return None
    is_same = np.isclose(follow_up(old, was), follow_up(new, now), rtol=_ROUNDING, equal_nan=True).all(axis=0)
    moved = int((~is_same).sum())
    return (
        Change(f"{name}: time or status differs for {moved:,} of the patients.", (was.time, was.event))
        if moved
        else None
    )


def _rescaled(was: pl.Series, now: pl.Series) -> str:
    """A newer file can have the same header over another unit."""
    ratio = (now / was).fill_nan(None).quantile(0.5) if was.dtype == now.dtype == pl.Float64 else None
    if ratio is None or 1 / _ANOTHER_UNIT < ratio < _ANOTHER_UNIT:
        return ""
    return f"; the same patients' values are now {ratio:.2g} times what they were, so check the unit"


def _counts(cohort: Cohort, endpoint: Endpoint) -> str:
    try:
        return event_counts(cohort, endpoint)
    except InputError:
        return "waits for an answer"


def _variable(old: Cohort, new: Cohort, was: Variable, now: Variable) -> Iterator[Change]:
    name, columns = was.name, (was.name,)
    if was.role != now.role and not {was.role, now.role} & {"treatment", "endpoint"}:
        yield Change(
            f"{name}: {profile.ROLES[now.role]} (was {profile.ROLES[was.role]}).",
            columns,
            now.role == "baseline",
        )
    if was.kind != now.kind:
        yield Change(f"{name}: a {now.kind} column (was {was.kind}).", columns)
    elif count := _differing(old, new, name):
        yield Change(
            f"{name} differs for {count:,} of the patients{_rescaled(old.column(name), new.column(name))}.",
            columns,
        )
    fresh = [level for level in now.levels if was.levels and not levels.find(level, was.levels)]
    if fresh and now.role != "identifier":
        yield Change(f"{name} has new values: {listing(fresh)}.", columns, is_addition=True)


def _differing(old: Cohort, new: Cohort, name: str) -> int:
    was, now = old.column(name), new.column(name)
    if was.dtype == now.dtype:
        return int(was.ne_missing(now).sum())
    respelt = {
        level: levels.find(level, new.variables[name].levels) or level for level in old.variables[name].levels
    }
    return int(was.cast(pl.String).replace(respelt).ne_missing(now.cast(pl.String)).sum())
