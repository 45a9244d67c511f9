"""Choose a signature as signature does, and save the dataset with its score as a variable."""

import argparse
import sys

from cohortlens.analytics.core import engine
from cohortlens.analytics.features.prediction.signatures.options import SignatureOptions
from cohortlens.analytics.features.prediction.signatures.stored_scores import add_signature_score
from cohortlens.dashboard.analysis_command import progress_bar
from cohortlens.dashboard.arguments import add_options, add_selection, add_sources, load_sources, request_for
from cohortlens.data.store import datasets


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="The new variable's name.")
    add_sources(parser)
    add_selection(parser)
    add_options(parser, "analysis", SignatureOptions)


def run(arguments: argparse.Namespace) -> None:
    cohort, request = load_sources(arguments), request_for("signature", arguments)
    datasets.check_score_name(cohort, arguments.name.strip())
    with progress_bar(sys.stderr.isatty()) as progress:
        result = engine.run(cohort, request, progress=progress)
    saved = add_signature_score(cohort, result, arguments.name)
    print(f"{result.headline}\nAdded {arguments.name.strip()} to the saved dataset '{saved.name}'.")
