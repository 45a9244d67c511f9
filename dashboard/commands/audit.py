"""Print who opened and exported what, as one JSON object per line."""

import argparse
import json
from datetime import UTC, datetime

from cohortlens.data.store import workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--user", metavar="NAME", help="Only this user's records.")


def run(arguments: argparse.Namespace) -> None:
    for at, user, action, subject, name in workspace.audit_log():
        if arguments.user in (None, user):
            when = datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")
            print(json.dumps({"at": when, "user": user, "action": action, "subject": subject, "name": name}))
