"""Judge a few lines of PyTorch."""

import argparse
import os
import re
import sys
from contextlib import ExitStack, closing

from zerodim.conformance.commands.flags import TARGET_FLAGS
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.plan.options import options_from
from zerodim.conformance.snippets.parser import OutsideSubset, parse, require_modelled
from zerodim.conformance.snippets.text import decode
from zerodim.reference.errors import BadInput
from zerodim.reports.text import plain

_MOST_BYTES = 4 * 64 * 1024 + 4
"""The parser's limit, in the widest encoding."""
_PYTHONS = {
    "action": "append",
    "metavar": "EXE",
    "help": "the interpreter, or environment, whose torch is tested; repeat it to compare releases",
}
_OTHERWISE = "`zerodim trace SCRIPT` judges any script, by running it with your rights."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE|FILE|-",
        help="the lines themselves, a file, or - for standard input",
    )
    for name, settings in (TARGET_FLAGS | {"python": _PYTHONS}).items():
        parser.add_argument(f"--{name}", dest=name, **settings)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--out", metavar="DIR", help="also write a report, with repros and drafts")


def execute(arguments: argparse.Namespace) -> int:
    pythons = dict.fromkeys(arguments.python or [None])
    builds = [options_from(vars(arguments) | {"python": python}) for python in pythons]
    directory = None if arguments.out is None else builds[0].out
    text, origin = _read(arguments.source)
    with ExitStack() as held:
        servers = [held.enter_context(closing(Server(options.python))) for options in builds]
        # While the servers import torch, and before the slow imports below.
        try:
            snippet = parse(text, origin)
            require_modelled(snippet, origin)
        except OutsideSubset as error:
            raise BadInput(f"{error}\n{_OTHERWISE}") from None
        from zerodim.conformance.engine.checking import check_snippet, render, side_by_side

        if directory:
            from zerodim.reports import output

            held.enter_context(output.claim(directory))
        checked = side_by_side(
            [
                check_snippet(snippet, origin, server, options, examines=bool(directory))
                for server, options in zip(servers, builds, strict=True)
            ]
        )
        if directory:
            output.write(checked.results, directory)
    print(checked.as_json() if arguments.json else render(checked))
    if directory and not arguments.json:
        for finding in checked.results.findings:
            print(plain(f"Draft: {os.path.join(directory, finding.draft)}"))
        print(plain(f"Report: {os.path.join(directory, 'index.html')}"))
    return checked.exit_status


def _read(source: str) -> tuple[str, str]:
    if source == "-":
        data, origin = sys.stdin.buffer.read(_MOST_BYTES + 1), "standard input"
    elif os.path.exists(source) or re.fullmatch(
        r"[\w./~\\ -]+\.(py|txt|md)|\.{0,2}/[\w./-]+", source
    ):
        try:
            with open(source, "rb") as file:
                data, origin = file.read(_MOST_BYTES + 1), source
        except OSError as error:
            raise BadInput(f"cannot read {source}: {error.strerror}") from None
    else:
        return source, "the snippet"
    if len(data) > _MOST_BYTES:
        raise BadInput(f"{origin} is larger than the limit of 64 KiB")
    # A legacy encoding can only differ in comments and messages, which are not judged.
    return decode(data, origin, "replace"), origin
