"""Restore the workspace from a backup. The current workspace is moved aside, not deleted."""

import argparse
from pathlib import Path

from cohortlens.analytics import wording
from cohortlens.analytics.core import cache
from cohortlens.data.store.backup import restore


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="A file that `cohortlens backup` wrote.")


def run(arguments: argparse.Namespace) -> None:
    count, earlier = restore(arguments.file)
    cache.clear()
    print(f"Restored {wording.count(count, 'item')}.")
    if earlier:
        print(f"The workspace as it was is in {earlier}. Delete it once you no longer need it.")
