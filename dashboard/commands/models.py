"""List the kept models, or share or delete one."""

import argparse

from cohortlens.analytics.features.prediction import kept_models


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_mutually_exclusive_group()
    actions.add_argument("--share", metavar="NAME", help="Let everyone on the server apply it.")
    actions.add_argument("--unshare", metavar="NAME", help="Stop sharing it.")
    actions.add_argument("--delete", metavar="NAME", help="Delete it permanently.")


def run(arguments: argparse.Namespace) -> None:
    if arguments.delete:
        kept_models.delete(arguments.delete)
    if name := arguments.share or arguments.unshare:
        kept_models.share(name, bool(arguments.share))
    entries = [
        f"{name}{' (shared)' * item.shared}\n  {item.body['trained_on']}\n  {item.body['validation']}"
        for name, item in kept_models.by_name().items()
    ]
    print("\n".join(entries) or "No model is kept. Keep one with: cohortlens keep NAME SOURCE")
