"""The `zerodim` command."""

import argparse
import importlib
import re
import sys
import traceback
from collections.abc import Sequence

from zerodim.conformance import __version__
from zerodim.conformance.commands import streams
from zerodim.reference.errors import BadInput, CannotFinish, unknown_name

COMMANDS = {
    "run": "run the suite and write a report",
    "check": "judge a few lines of PyTorch",
    "explain": "explain a known defect, a rule or an operator",
    "trace": "run a script, with your rights, and judge the calls that it makes",
    "report": "render results again, merge shards, or set runs side by side",
    "diff": "list what broke and what was fixed between two runs",
    "judge": "judge a recording with today's reference",
    "list": "list rules, ops, dtypes, targets or defects",
}


def main(argv: Sequence[str] | None = None) -> int:
    streams.protect()
    try:
        return _dispatch(list(sys.argv[1:] if argv is None else argv))
    except (BadInput, CannotFinish) as error:
        from zerodim.reports.text import plain

        print(f"zerodim: {plain(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, BadInput) else 3
    except KeyboardInterrupt:
        print("zerodim: interrupted", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    return 3


def _dispatch(words: list[str]) -> int:
    if words and words[0] not in (*COMMANDS, "-h", "--help", "--version"):
        raise unknown_name("command", words[0], COMMANDS)
    parser = argparse.ArgumentParser(
        prog="zerodim",
        description="A conformance suite for PyTorch's fills, scalars and zero-dim tensors.",
    )
    parser.add_argument("--version", action="version", version=f"zerodim {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=summary, description=summary, allow_abbrev=False
        )
        if words[:1] == [name]:
            # Only the command that runs is imported, which keeps `check` quick.
            command = importlib.import_module(f"zerodim.conformance.commands.{name}")
            command.configure(subparser)
            subparser.set_defaults(execute=command.execute)
    if not words:
        parser.print_help(sys.stderr)
        return 2
    arguments, unknown = parser.parse_known_args(words)
    if unknown and unknown[0].startswith("-"):
        flags = re.findall(r"--[a-z-]+", subparsers.choices[words[0]].format_usage())
        raise unknown_name("option", unknown[0].partition("=")[0], flags)
    if unknown:
        raise BadInput(f"unexpected argument {unknown[0]!r}; see `zerodim {words[0]} --help`")
    status: int = arguments.execute(arguments)
    return status
