"""Put newer files into a saved dataset, keeping its choices and subgroups."""

import argparse
import sys

from cohortlens.data.errors import InputError
from cohortlens.data.review import updating


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET", help="A saved dataset's name or ID.")
    parser.add_argument("sources", metavar="SOURCE", nargs="*", help="The newer files or study folder.")
    parser.add_argument("--recipe", metavar="FILE", help="Answers about values that are new.")
    parser.add_argument("--dry-run", action="store_true", help="Show what would change, and save nothing.")
    parser.add_argument("--undo", action="store_true", help="Go back to the dataset before its last change.")


def run(arguments: argparse.Namespace) -> None:
    if arguments.undo == bool(arguments.sources) or (arguments.undo and arguments.dry_run):
        raise InputError("Give either the newer files, or --undo alone.")
    if arguments.undo:
        cohort = updating.undo_update(arguments.dataset)
        print(f"{cohort.name} is as it was, with {len(cohort):,} {cohort.row_noun}s.")
        return
    update = updating.update(arguments.dataset, *arguments.sources, recipe=arguments.recipe)
    print(update)
    is_watched = sys.stdin.isatty() and sys.stdout.isatty()
    if arguments.dry_run or (is_watched and input("Save? [Y/n] ").strip().casefold() not in ("", "y", "yes")):
        print("Nothing was saved.")
    else:
        print(f"Saved {update.save().name}. To go back, run this command with --undo in place of the files.")
