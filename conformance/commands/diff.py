"""List what broke, what was fixed and what changed between two runs."""

import argparse
from pathlib import Path

from zerodim.reports import diff, storage


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", type=Path, help="a report folder or its results.json")
    parser.add_argument("new", metavar="NEW", type=Path, help="the run to compare with it")


def execute(arguments: argparse.Namespace) -> int:
    difference = diff.compare(storage.load(arguments.old), storage.load(arguments.new))
    print(diff.describe(difference))
    return difference.exit_status
