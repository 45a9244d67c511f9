"""Train a model as predict does, and keep it under a name."""

import argparse
import sys

from cohortlens.analytics.core import analysis
from cohortlens.analytics.features.prediction import kept_models
from cohortlens.dashboard.analysis_command import progress_bar
from cohortlens.dashboard.arguments import (
    add_options,
    add_selection,
    add_sources,
    load_sources,
    request_for,
)


def add_arguments(parser: argparse.ArgumentParser, kind: str = "predict") -> None:
    parser.add_argument("name", metavar="NAME", help="What to give to `cohortlens apply --model`.")
    add_sources(parser)
    add_selection(parser)
    add_options(parser, "analysis", analysis.find(kind).options)


def run(arguments: argparse.Namespace, kind: str = "predict") -> None:
    request = request_for(kind, arguments)
    with progress_bar(sys.stderr.isatty()) as progress:
        finding = kept_models.keep_request(arguments.name, load_sources(arguments), request, progress)
    print(f"{finding}\nKept as {arguments.name.strip()}.")
