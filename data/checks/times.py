"""Follow-up times against their unit, against each site's, and against a column of entry times."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from cohortlens.data.draft import Draft
from cohortlens.data.errors import InputError
from cohortlens.data.findings import Choice, Finding
from cohortlens.data.meaning.endpoints import KNOWN, stem_of
from cohortlens.data.meaning.vocabulary import says, words
from cohortlens.data.phrases import listing
from cohortlens.data.recipe import Correction
from cohortlens.data.values import levels
from cohortlens.data.values.units import DAYS_IN, standard, unit_in_name

# Few cohorts follow a tenth of their patients for longer.
_LONGEST_YEARS, _A_LIFETIME = 45, 100
# Sites whose times differ by this factor may not share a unit. The nearest units differ by 4.3.
_UNIT_GAP, _GAP_BESIDE_WHOLE_NUMBERS = 6, 3
_FEWEST_AT_A_SITE, _FEWEST_IN_ALL = 3, 12
_MOSTLY, _MANY = 0.95, 25
_WEEKS_IN_A_MONTH = DAYS_IN["months"] / DAYS_IN["weeks"]


def unit_of(draft: Draft, time: str) -> str:
    variable = draft.variables[time]
    return (
        unit_in_name(variable.unit)
        or unit_in_name(f"{time} {variable.label}")
        or _evident(draft.columns[time])
    )


def _evident(time: pl.Series) -> str:
    """Times computed from dates are whole days in disguise, which shows their unit."""
    if not time.dtype.is_numeric():
        return ""
    values = time.drop_nulls().unique().to_numpy()
    if len(values) and np.quantile(values, 0.9) > 600:
        return "days"
    fractions = values[values % 1 != 0]
    for unit, days in list(DAYS_IN.items())[1:]:
        if len(fractions) >= 10 and np.allclose(
            fractions * days, np.round(fractions * days), rtol=0, atol=0.02
        ):
            return unit
    return ""


def convert_sites(draft: Draft, name: str, fix: Correction) -> None:
    """Bring each site's values to the column's unit."""
    if not fix.site_units or draft.variables[name].kind != "number":
        return
    target = fix.unit or unit_in_name(name)
    stated = {site: unit for site, unit in fix.site_units.items() if unit not in ("same", target)}
    if fix.site not in draft.variables or (stated and target not in DAYS_IN):
        raise InputError(f"To convert {name} by site, give its `unit` of time and the `site` column.")
    sites = draft.columns[fix.site].cast(pl.String)
    factors = {
        levels.find(s, sites.drop_nulls().unique()) or s: DAYS_IN[u] / DAYS_IN[target]
        for s, u in stated.items()
    }
    if factors:
        draft.columns[name] = draft.columns[name] * sites.replace_strict(factors, default=1.0)
        converted = listing(f"{site} from {unit}" for site, unit in stated.items())
        draft.findings.append(Finding("unit", f"{name} was converted to {target}: {converted}.", (name,)))


def units_by_row(draft: Draft, time: str) -> None:
    """Apply a column such as os_time_unit, which gives each patient's unit."""
    own = words(time).split()
    for column in sorted(
        v.name for v in draft.variables.values() if v.levels and "unit" in v.name.casefold()
    ):
        found = {level: standard(level) for level in draft.variables[column].levels}
        is_its_own = {*words(column).split()} - {"unit", "units", "of", "time"} <= {*own}
        if is_its_own and {*found.values()} <= DAYS_IN.keys() and not draft.variables[time].unit:
            unit = "months" if len({*found.values()}) > 1 else next(iter(found.values()))
            convert_sites(
                draft, time, Correction.model_validate({"unit": unit, "site": column, "site_units": found})
            )
            draft.amend(time, unit=unit)
            draft.amend(column, role="endpoint")


def join_units(draft: Draft) -> None:
    """Where one study has os_months and another os_days, the first gets the other's values too."""
    timed = sorted(
        (stem, unit != "months", v.name, unit)
        for v in draft.variables.values()
        if v.kind == "number" and (unit := unit_in_name(v.name)) and (stem := stem_of(v.name)) in KNOWN
    )
    for (stem, _, name, unit), (other_stem, _, other, other_unit) in pairwise(timed):
        ours, theirs = draft.columns[name], draft.columns[other]
        if stem == other_stem and unit != other_unit and theirs.count() and not (ours + theirs).count():
            draft.columns[name] = ours.fill_null(theirs * (DAYS_IN[other_unit] / DAYS_IN[unit]))
            text = f"{name} is taken from {other}, in {unit}, for {theirs.count():,} of the patients."
            draft.findings.append(Finding("unit", text, (name,)))


def site_question(draft: Draft, name: str, fix: Correction) -> Finding | None:
    """Whether some sites wrote this time in another unit."""
    whole = (draft.columns[name].drop_nulls() % 1 == 0).to_numpy()
    sites = [
        v.name
        for v in draft.variables.values()
        if v.levels and (v.concept in ("study", "site") or says("study", v.name) or says("origin", v.name))
    ]
    # Whole numbers beside fractions are a sign of two units, which any category may split.
    is_mixed = len(whole) > 0 and 0.15 < whole.mean() < _MOSTLY
    others = [v.name for v in draft.variables.values() if is_mixed and v.levels and v.role == "baseline"]
    for site in dict.fromkeys([*sorted(sites), *sorted(others)]):
        rows = pl.DataFrame(
            {"site": draft.columns[site].cast(pl.String), "time": draft.columns[name]}
        ).drop_nulls()
        time = pl.col("time")
        spans = rows.group_by("site").agg(
            pl.len(), median=time.median(), top=time.quantile(0.9), whole=(time % 1 == 0).all()
        )
        spans = spans.filter(pl.col("len") >= _FEWEST_AT_A_SITE, pl.col("median") > 0).sort("top", "site")
        if spans.height < 2 or spans["len"].sum() < _FEWEST_IN_ALL:
            continue
        split = int(np.argmax(np.diff(np.log(spans["top"].to_numpy())))) + 1
        short, long = spans[:split], spans[split:]
        ratios = [float(np.median(long[key]) / np.median(short[key])) for key in ("median", "top")]
        is_few = min(short["len"].sum(), long["len"].sum()) < 10
        is_marked = long["whole"].all() != short["whole"].all() and not is_few
        gap = _GAP_BESIDE_WHOLE_NUMBERS if is_marked else _UNIT_GAP * (1 + is_few)
        if site not in sites and not is_marked:
            continue
        # Prognosis alone can give so small a gap, so it counts only where the header names no unit.
        is_large = min(short["len"].sum(), long["len"].sum()) >= _MANY
        if is_large and not unit_in_name(name) and abs(ratios[1] / _WEEKS_IN_A_MONTH - 1) < 0.15:
            gap = _GAP_BESIDE_WHOLE_NUMBERS
        is_answered = fix.site == site and any(
            {*side["site"]} <= fix.site_units.keys() for side in (short, long)
        )
        if min(ratios) >= gap and long["top"][0] / short["top"][-1] >= gap / 2 and not is_answered:
            return _ask_units(name, site, short["site"].to_list(), long["site"].to_list(), ratios[1], fix)
    return None


def _ask_units(
    name: str, site: str, short: list[str], long: list[str], ratio: float, fix: Correction
) -> Finding:
    def choice(label: str, short_unit: str, long_unit: str, **unit: str) -> Choice:
        stated = dict.fromkeys(short, short_unit) | dict.fromkeys(long, long_unit)
        return Choice(
            label, {"columns": {name: {**unit, "site": site, "site_units": stated | fix.site_units}}}
        )

    longer, shorter = (
        listing(a, 3) if len(a) <= max(2, len(b)) else "the others" for a, b in ((long, short), (short, long))
    )
    stated = fix.unit or unit_in_name(name)
    pairs = [(a, b) for a in DAYS_IN for b in DAYS_IN if DAYS_IN[a] > DAYS_IN[b] and stated in ("", a, b)]
    pairs.sort(key=lambda pair: abs(np.log(DAYS_IN[pair[0]] / DAYS_IN[pair[1]] / ratio)))
    choices = [
        choice(
            f"{longer} in {small}, and {shorter} in {large}",
            large,
            small,
            unit=stated or large,
        )
        for large, small in pairs[:3]
    ]
    text = f"{name} is about {ratio:.0f} times as long in {longer} as in {shorter}. Do they use one unit?"
    return Finding(
        "unit", text, (name,), choices=(*choices, choice("All in one unit", "same", "same")), is_open=True
    )


def unit_question(draft: Draft, name: str, unit: str, endpoint: str) -> Finding | None:
    """Whether times are too long for the unit that their header names."""
    times = draft.columns[name]
    years = {other: (times.quantile(0.9) or 0) * days / DAYS_IN["years"] for other, days in DAYS_IN.items()}
    if not unit or years[unit] <= _LONGEST_YEARS or len(times) < 10:
        return None
    choices = [
        Choice(
            f"{other.capitalize()}: {years[other]:.2g} years" if years[other] < 100 else other.capitalize(),
            {"columns": {name: {"unit": other}}, "endpoints": {endpoint: {"unit": other}}},
        )
        for other in DAYS_IN
        if DAYS_IN[other] <= DAYS_IN[unit]
    ]
    text = (
        f"In {unit}, {name} would follow a tenth of the patients for over {years[unit]:.0f} years. "
        "Is that its unit?"
    )
    has_ages = any(variable.concept == "age" for variable in draft.variables.values())
    return Finding(
        "unit", text, (name,), choices=tuple(choices), is_open=has_ages or years[unit] > _A_LIFETIME
    )


def likely_entry(draft: Draft, endpoint: str, time: str) -> Finding | None:
    """A column named as an entry time, which lies before the end of follow-up."""
    times = draft.columns[time]
    numbers = (v.name for v in draft.variables.values() if v.kind == "number" and v.block == "clinical")
    for name in sorted(n for n in numbers if n != time and times.dtype == pl.Float64 and says("entry", n)):
        entry = draft.columns[name]
        is_before = ((entry <= times) & (entry >= 0)).drop_nulls()
        if is_before.sum() >= _MOSTLY * len(is_before) and (late := ((entry > 0) & (entry <= times)).sum()):
            text = f"{name} looks like the time at which {late:,} patients came under observation."
            choices = (
                Choice(f"Count them as at risk from {name}", {"endpoints": {endpoint: {"entry": name}}}),
                Choice("Count all as at risk from time 0", {"endpoints": {endpoint: {"entry": "(none)"}}}),
            )
            text += " If they had to survive until then, ignoring it overstates survival."
            return Finding("entry", text, (time, name), (), choices, True, endpoint, f"--entry {name}")
    return None


def hold(draft: Draft, question: Finding) -> None:
    """Keep a time from every analysis while its question is open."""
    draft.findings += [question] * (question not in draft.findings)
    if not question.is_open:
        return
    name = question.columns[0]
    draft.add(replace(draft.variables[name], kind="text"), draft.columns[name].cast(pl.String))
    draft.awaits[name] = "number"
