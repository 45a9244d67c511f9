"""The changes that the review step makes to a recipe."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from cohortlens.data.cohort.filters import split_list
from cohortlens.data.errors import InputError
from cohortlens.data.recipe import NONE, Recipe

_LISTS = ("missing", "cuts", "genes", "changes")
# Prefixes the form field that holds a level's new name.
LEVEL_FIELD = "level:"


def with_value(recipe: Recipe, path: Sequence[str], value: Any) -> Recipe:
    """Set one choice, such as ("columns", "age", "unit"). An empty value leaves it to be inferred."""
    written = recipe.as_dict()
    if (path[-1], value) == ("role", "treatment"):
        for fix in written.get("columns", {}).values():
            if fix.get("role") == "treatment":
                fix["role"] = "baseline"
    section = written
    for key in path[:-1]:
        section = section.setdefault(key, {})
    if isinstance(value, str):
        value = split_list(value) if path[0] == "columns" and path[-1] in _LISTS else value.strip()
    if value in ("", None):
        section.pop(path[-1], None)
    else:
        section[path[-1]] = value
    return _validated(written)


def with_concept(recipe: Recipe, concept: str, holders: Sequence[str], column: str | None) -> Recipe:
    """Let this column stand for a concept, in place of those that do. With none, no column does."""
    for holder in holders:
        recipe = with_value(recipe, ["columns", holder, "concept"], None if column else NONE)
    return with_value(recipe, ["columns", column, "concept"], concept) if column else recipe


def with_endpoint(recipe: Recipe, form: Mapping[str, str], taken: Iterable[str]) -> Recipe:
    """Add the endpoint that a filled-in form describes, by its time and status or by its dates."""
    name = form["name"].strip()
    if not name or name.casefold() in map(str.casefold, taken):
        raise InputError(
            f"{name} is already an endpoint. Give this one another name, or remove that one first."
            if name
            else "The endpoint needs a name."
        )
    settings: dict[str, Any] = {
        key: form[key] for key in ("time", "event", "start", "last_seen") if form.get(key)
    }
    if "start" in settings:
        settings = {"event": NONE, "event_dates": [*filter(None, [form.get("event_date")])]} | settings
    return with_value(recipe, ["endpoints", name], settings)


def with_step(recipe: Recipe, form: Mapping[str, str]) -> Recipe:
    """Add the derived variable that a filled-in form describes."""
    step: dict[str, Any] = {}
    for key, typed in form.items():
        if not typed.strip():
            continue
        if key.startswith(LEVEL_FIELD):
            step.setdefault("groups", {}).setdefault(typed.strip(), []).append(key.removeprefix(LEVEL_FIELD))
        elif key in ("first", "second"):
            step.setdefault("endpoints", []).append(typed)
        else:
            step[key] = split_list(typed) if key in _LISTS else typed.strip()
    if step["make"] == "merge" and "groups" not in step:
        raise InputError("Type the same new name beside the levels that belong together.")
    if any(earlier.name == step.get("name") for earlier in recipe.derived):
        raise InputError(f"{step['name']} is already derived. Give this one another name.")
    written = recipe.as_dict()
    return _validated(written | {"derived": [*written.get("derived", ()), step]})


def without_step(recipe: Recipe, name: str) -> Recipe:
    derived = tuple(step for step in recipe.derived if step.name != name)
    return with_value(recipe, ["columns", name], None).model_copy(update={"derived": derived})


def _validated(written: Mapping[str, Any]) -> Recipe:
    """Its errors name what was typed in a form, where those of a recipe's file name a path."""
    try:
        return Recipe.model_validate(written)
    except ValidationError as error:
        problem = error.errors()[0]
        name = [part for part in problem["loc"] if isinstance(part, str)][-1].replace("_", " ")
        if problem["type"] in ("missing", "too_short"):
            raise InputError(f"Fill in the {name}.") from None
        wanted = " Enter numbers only, such as 50." * (problem["type"] in ("float_parsing", "finite_number"))
        raise InputError(f"“{problem['input']}” cannot be used for the {name}.{wanted}") from None
