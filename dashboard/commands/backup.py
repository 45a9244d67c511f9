"""Write the whole workspace to one zip file."""

import argparse
from pathlib import Path

from cohortlens.analytics import wording
from cohortlens.data.store.backup import back_up


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="It will hold patient data, unencrypted.")


def run(arguments: argparse.Namespace) -> None:
    print(f"Wrote {wording.count(back_up(arguments.file), 'item')} to {arguments.file}.")
