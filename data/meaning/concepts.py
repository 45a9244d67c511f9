"""Which variable is the age, the stage, the arm and so on. Each is recognised once, for every analysis."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import polars as pl

from cohortlens.data.draft import Draft
from cohortlens.data.errors import InputError
from cohortlens.data.meaning import responses
from cohortlens.data.meaning.vocabulary import CONCEPTS, words
from cohortlens.data.recipe import NONE, Correction
from cohortlens.data.values import levels
from cohortlens.data.variables import CLINICAL_BLOCKS, Variable

_BY_LEVELS = 9
_MOST_ARMS = 8
_MOST_LEVELS = 30
# An arm can be a limb, or part of a chromosome.
_SIDES = "left|right|both|bilateral|l|r|\\d* ?[pq]"
_MAY_BE_LATER = ("response", "radiotherapy")
_STAGES = {"0": "0", "1": "I", "2": "II", "3": "III", "4": "IV"} | {
    r: r.upper() for r in ("i", "ii", "iii", "iv")
}
_STAGE = re.compile(
    r"(?:(?:stage|stadium|stade|estadio|stadio|figo|uicc) ?)?(0|iv|i{1,3}|[1-4])(?: ?[abcs](?: \d)?|"
    r" nos|(?<=[iv]) \d)?"
)
_STAGE_FLAG = re.compile(r"(?:\w+ )?stage (?:stage )?(0|iv|i{1,3}|[1-4])")
STAGE_GROUP = "stage group"


def recognised(
    variables: Iterable[Variable], column: Callable[[str], pl.Series], stated: Mapping[str, str] = {}
) -> dict[str, str]:
    """{variable: concept}. Of several candidates the surest name wins, and then the best filled."""
    found = {name: concept for name, concept in stated.items() if concept != NONE}
    candidates = [
        (
            column(v.name).null_count() > len(column(v.name)) / 2,
            rank,
            v.kind != "number" and key == "age",
            column(v.name).null_count(),
            place,
            v.name,
            key,
        )
        for v in variables
        if v.block in CLINICAL_BLOCKS and v.kind in ("number", "category") and v.name not in stated
        for place, key in enumerate(CONCEPTS)
        if (rank := _rank(v, key, column(v.name))) is not None
    ]
    for *_, name, key in sorted(candidates):
        if name not in found and key not in found.values():
            found[name] = key
    return found


def assign(draft: Draft, corrections: Mapping[str, Correction]) -> None:
    stated = {
        name: fix.concept for name, fix in corrections.items() if fix.concept and name in draft.variables
    }
    if unknown := next((concept for concept in stated.values() if concept not in (*CONCEPTS, NONE)), None):
        raise InputError(f"There is no concept named {unknown}. Choose from {', '.join(CONCEPTS)}.")
    clinical = [v for v in draft.variables.values() if v.block in CLINICAL_BLOCKS]
    found = recognised(clinical, draft.columns.__getitem__, stated)
    for variable in clinical:
        draft.variables[variable.name] = replace(variable, concept=found.get(variable.name, ""))


def find_arm(draft: Draft) -> None:
    """The randomised arm is the column most surely so named that has a few levels. Its control goes first."""
    ranked = [
        (rank, v.name)
        for v in draft.variables.values()
        if 2 <= len(v.levels) <= _MOST_ARMS
        and not _fit(_SIDES, v.levels)
        and (rank := CONCEPTS["arm"].rank(v.name, v.label)) is not None
    ]
    if ranked:
        arm = draft.variables[min(ranked)[1]]
        draft.amend(arm.name, role="treatment", levels=levels.control_first(arm.levels))


def add_stage_group(draft: Draft, corrections: Mapping[str, Correction]) -> None:
    """Stage as I to IV, where the file has substages or a 0/1 column for each stage."""
    stage = next((v for v in draft.variables.values() if v.concept == "stage"), None)
    flags = {
        v.name: _STAGES[m[1]]
        for v in draft.variables.values()
        if _is_flag(v) and (m := _STAGE_FLAG.fullmatch(words(v.name)))
    }
    is_stated = stage is not None and stage.name in corrections and corrections[stage.name].concept
    if len(flags) > 1 and not is_stated and (stage is None or len(stage.levels) <= 2):
        groups, sources = _from_flags(draft, flags), tuple(sorted(flags))
    elif stage:
        groups, sources = _from_substages(draft.columns[stage.name], stage.levels), (stage.name,)
    else:
        return
    if groups is None or STAGE_GROUP in draft.variables:
        return
    if stage:
        draft.amend(stage.name, concept="")
    found = levels.order(groups.drop_nulls().unique())[0]
    is_taken = any(v.label.casefold() == "stage" for v in draft.variables.values())
    made = Variable(
        STAGE_GROUP,
        "Stage group" if is_taken else "Stage",
        "category",
        levels=found,
        ordered=True,
        concept="stage",
        sources=sources,
    )
    draft.add(made, groups.cast(pl.Enum(found)))


def _rank(variable: Variable, key: str, column: pl.Series) -> int | None:
    if key == "arm" or variable.role == "treatment":
        return 0 if (key, variable.role) == ("arm", "treatment") else None
    if variable.role != "baseline" and (key not in _MAY_BE_LATER or variable.role != "after_baseline"):
        return None
    term = CONCEPTS[key]
    rank = term.rank(variable.name, variable.label)
    if key == "response":
        is_coded = len(variable.levels) <= _MOST_LEVELS and responses.are_responses(variable.levels)
        is_prior = re.search(r"\b(prior|previous)\b", words(variable.name))
        return (_BY_LEVELS if rank is None else rank) if is_coded and not is_prior else None
    if rank is None:
        is_other = term.unless and re.search(
            r"\b(donor|prior|previous|mother|father|physician)\b", words(variable.name)
        )
        return (
            _BY_LEVELS if term.by_levels and not is_other and _fit(term.by_levels, variable.levels) else None
        )
    if not term.levels:
        return rank
    values = variable.levels or [f"{x:g}" for x in column.drop_nulls().unique().head(_MOST_LEVELS)]
    is_part = key == "stage" and _fit(CONCEPTS["t_stage"].by_levels, values)
    is_plain = key == "stage" and rank == 0 and not is_part
    return rank if is_plain or _fit(term.levels, values) else None


def _fit(pattern: str, values: Iterable[str]) -> bool:
    fits = [bool(re.fullmatch(pattern, words(value))) for value in list(values)[:_MOST_LEVELS]]
    return sum(fits) >= max(2, 0.7 * len(fits))


def _is_flag(variable: Variable) -> bool:
    return variable.role == "baseline" and [x.casefold() for x in variable.levels] in (
        ["0", "1"],
        ["false", "true"],
        ["no", "yes"],
    )


def _from_flags(draft: Draft, flags: dict[str, str]) -> pl.Series | None:
    is_set = pl.DataFrame([draft.columns[name].to_physical() == 1 for name in flags])
    if (is_set.sum_horizontal() > 1).any():
        return None
    # Dummy coding leaves out one stage. It is known which, unless that is IV, which a surgical series lacks.
    absent = {"I", "II", "III", "IV"} - set(flags.values())
    rest = pl.when(pl.all_horizontal(pl.all().is_not_null())).then(
        pl.lit("I" if absent == {"I"} else None, pl.String)
    )
    return is_set.select(
        pl.coalesce(*(pl.when(pl.nth(i)).then(pl.lit(s)) for i, s in enumerate(flags.values())), rest)
    ).to_series()


def _from_substages(column: pl.Series, written: tuple[str, ...]) -> pl.Series | None:
    groups = {level: _STAGES[m[1]] for level in written if (m := _STAGE.fullmatch(words(level)))}
    if not 1 < len(set(groups.values())) < len(groups) or len(groups) < 0.8 * len(written):
        return None
    return pl.Series([groups.get(level) for level in written], dtype=pl.String).gather(column.to_physical())
