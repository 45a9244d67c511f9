"""Download a public study from cBioPortal's datahub."""

import argparse
from pathlib import Path

from tqdm import tqdm

from cohortlens.data.errors import InputError
from cohortlens.data.fetching import fetch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", metavar="STUDY_ID", help="As in its address on cBioPortal: luad_mskcc_2020.")
    parser.add_argument("--to", metavar="FOLDER", type=Path, default=Path(), help="By default, this one.")
    parser.add_argument("--overwrite", action="store_true", help="Replace an earlier download.")


def run(arguments: argparse.Namespace) -> None:
    earlier = arguments.to / f"{arguments.study}.tar.gz"
    if earlier.exists() and not arguments.overwrite:
        raise InputError(f"{earlier} is already here. Add --overwrite to download it again.")
    with tqdm(desc=arguments.study, unit="B", unit_scale=True, leave=False, disable=None) as bar:

        def show(done: int, total: int | None) -> None:
            bar.total = total
            bar.update(done - bar.n)

        archive = fetch(arguments.study, arguments.to, show)
    print(archive)
