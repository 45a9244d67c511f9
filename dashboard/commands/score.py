"""Choose a signature as signature does, and save the dataset with its score as a variable."""

import argparse
import sys

from cohortlens.analytics import engine
from cohortlens.analytics.result import Request
from cohortlens.analytics.signatures.options import SignatureOptions
from cohortlens.analytics.signatures.storing import add_signature_score
from cohortlens.dashboard.analysis_command import progress_bar
from cohortlens.dashboard.arguments import add_options, add_sources, given_options, load_sources


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="The new variable's name.")
    add_sources(parser)
    parser.add_argument(
        "--where",
        metavar="'COLUMN OP VALUE'",
        action="append",
        default=[],
        help="Search among these patients.",
    )
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="Default: 0.")
    add_options(parser, "analysis", SignatureOptions)


def run(arguments: argparse.Namespace) -> None:
    cohort, options = load_sources(arguments), given_options(arguments, "analysis", SignatureOptions)
    request = Request(analysis="signature", filters=arguments.where, options=options, seed=arguments.seed)
    with progress_bar(sys.stderr.isatty()) as progress:
        result = engine.run(cohort, request, progress=progress)
    saved = add_signature_score(cohort, result, arguments.name)
    print(f"{result.headline}\nAdded {arguments.name.strip()} to the saved dataset '{saved.name}'.")
