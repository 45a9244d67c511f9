"""Command-line arguments that several commands share, and flags made from an Options model."""

import argparse
from typing import Any, NoReturn

from cohortlens.analytics.core import analysis
from cohortlens.analytics.core.options import OptionField, Options
from cohortlens.analytics.core.result import Request
from cohortlens.data.cohort import Cohort
from cohortlens.data.cohort.filters import split_list
from cohortlens.data.errors import InputError
from cohortlens.data.loading import load


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str) -> None:
        super().__init__(f"cohortlens {command}", description=description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def add_sources(parser: argparse.ArgumentParser, required: bool = True) -> None:
    kinds = "A file, a study folder or archive, an example, or a saved dataset."
    parser.add_argument("sources", metavar="SOURCE", nargs="+" if required else "*", help=kinds)
    parser.add_argument(
        "--sheet", metavar="NAME", action="append", default=[], help="A sheet to read; repeatable."
    )
    parser.add_argument("--recipe", metavar="FILE", help="Corrections and derived variables to apply.")


def add_filters(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--where",
        metavar="'COLUMN OP VALUE'",
        action="append",
        default=[],
        help="Keep these patients; repeatable. OP is = != < <= > >= or in. Combine with AND, OR and NOT.",
    )


def add_selection(parser: argparse.ArgumentParser) -> None:
    add_filters(parser)
    parser.add_argument(
        "--seed", metavar="N", type=int, default=0, help="For all random choices. Default: 0."
    )


def request_for(name: str, arguments: argparse.Namespace) -> Request:
    """From the flags of `add_selection`, and those of the analysis's options."""
    options = given_options(arguments, "analysis", analysis.find(name).options)
    return Request(analysis=name, filters=arguments.where, options=options, seed=arguments.seed)


def load_sources(arguments: argparse.Namespace) -> Cohort:
    return load(*arguments.sources, sheets=arguments.sheet, recipe=arguments.recipe)


def add_options(parser: argparse.ArgumentParser, title: str, model: type[Options]) -> None:
    group = parser.add_argument_group(title)
    for field in _own_fields(model, title):
        settings: dict[str, Any] = {"dest": f"{title}.{field.name}", "help": _help(field).replace("%", "%%")}
        if field.item_type is bool:
            settings["action"] = argparse.BooleanOptionalAction
        else:
            item = "N" if field.item_type in (int, float) else "VALUE"
            listed = field.many and not field.control.repeated
            settings |= {
                "action": "append" if field.many else "store",
                "metavar": f"{item},…" if listed else item,
            }
        group.add_argument(field.flag, **settings)


def given_options(arguments: argparse.Namespace, title: str, model: type[Options]) -> dict[str, Any]:
    given = {}
    for field in _own_fields(model, title):
        value = getattr(arguments, f"{title}.{field.name}")
        if value is not None and field.many and not field.control.repeated:
            value = [item for text in value for item in split_list(text)]
        if value is not None:
            given[field.name] = value
    return given


def _own_fields(model: type[Options], title: str) -> list[OptionField]:
    return [field for field in model.fields().values() if title == "analysis" or field.name != "picked"]


def _help(field: OptionField) -> str:
    sentences = [field.control.help]
    if field.literals:
        sentences.append(f"Choices: {', '.join(map(str, field.literals))}.")
    default = ",".join(map(str, field.default)) if field.many else field.default
    if default not in (None, "") and field.item_type is not bool:
        sentences.append(f"Default: {default}.")
    return " ".join(sentences)
