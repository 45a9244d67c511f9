"""Build a slide deck from a recipe, and list what changed since it was last built."""

import argparse
import json
from pathlib import Path

from cohortlens.analytics import wording
from cohortlens.analytics.export import files
from cohortlens.analytics.export.decks import replay
from cohortlens.dashboard.arguments import add_filters, add_sources, load_sources
from cohortlens.data.cohort import Cohort
from cohortlens.data.cohort.filters import split_list
from cohortlens.data.recipe import as_recipe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("deck", metavar="RECIPE", help="A recipe from the Slides page, or the word summary or board.")
    add_sources(parser, required=False)
    add(
        "--out",
        metavar="FILE",
        action="append",
        default=[],
        help="A .pptx, a .pdf, or a .toml for next time.",
    )
    add("--template", metavar="FILE", help="A PowerPoint file (.pptx or .potx) to take the look from.")
    add_filters(parser)
    add("--patients", metavar="ID,…", action="append", default=[], help="The cases of the board deck.")
    add("--endpoint", metavar="NAME", help="The endpoint of the board deck; the first by default.")
    add("--identifiers", action=argparse.BooleanOptionalAction, help="Show these in place of case labels.")
    add("--no-cache", action="store_true", help="Recompute, without using the cache.")
    add("--json", action="store_true", help="Print one JSON object.")


def run(arguments: argparse.Namespace) -> None:
    for path in arguments.out:
        files.check(path, replay.FORMATS, [arguments.template, arguments.recipe])
    files.template_at(arguments.template)
    built = replay.deck(
        arguments.deck,
        _cohort(arguments),
        patients=[patient for text in arguments.patients for patient in split_list(text)],
        where=arguments.where,
        endpoint=arguments.endpoint,
        identifiers=arguments.identifiers,
        cache=not arguments.no_cache,
    )
    if arguments.recipe:
        built.recipe.review = as_recipe(arguments.recipe).as_dict()
    for path in arguments.out:
        built.save(path, arguments.template)
    slides = [
        {"slide": n, "title": title, "changes": built.changes.get(n, []), "failure": built.failures.get(n)}
        for n, title in enumerate(built.titles, start=1)
    ]
    print(json.dumps({"slides": slides}) if arguments.json else _as_text(built))


def _cohort(arguments: argparse.Namespace) -> Cohort | None:
    if arguments.deck in replay.STANDARD:
        return load_sources(arguments) if arguments.sources else None
    given = (arguments.sources, arguments.sheet, arguments.recipe)
    return replay.new_data(Path(arguments.deck), *given) if any(given) else None


def _as_text(built: replay.Replay) -> str:
    lines = []
    for number, title in enumerate(built.titles, start=1):
        if number in built.failures:
            lines.append(f"{number:>3}. COULD NOT BE REBUILT: {built.failures[number]}")
        else:
            lines.append(f"{number:>3}. {'CHANGED: ' * (number in built.changes)}{title}")
            lines += [f"       {change}" for change in built.changes.get(number, ())]
    count = wording.count(len(built.titles), "slide")
    return "\n".join(
        [*lines, f"{count}: {len(built.changes)} changed, {len(built.failures)} could not be rebuilt."]
    )
