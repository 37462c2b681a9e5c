"""Judge a few lines of PyTorch."""

import argparse
import os
import re
import sys
from contextlib import closing

from zerodim.conformance.commands.flags import TARGET_FLAGS
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.plan.options import options_from
from zerodim.conformance.snippets.parser import OutsideSubset, parse, require_modelled
from zerodim.conformance.snippets.text import decode
from zerodim.reference.errors import BadInput

_MOST_BYTES = 4 * 64 * 1024 + 4
"""The parser's limit, in the widest encoding."""
_OTHERWISE = "`zerodim trace SCRIPT` judges any script, by running it with your rights."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE|FILE|-",
        help="the lines themselves, a file, or - for standard input",
    )
    for name, settings in TARGET_FLAGS.items():
        parser.add_argument(f"--{name}", dest=name, **settings)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def execute(arguments: argparse.Namespace) -> int:
    options = options_from(vars(arguments))
    text, origin = _read(arguments.source)
    with closing(Server(options.python)) as server:
        # While the server imports torch, and before the slow import below.
        try:
            snippet = parse(text, origin)
            require_modelled(snippet, origin)
        except OutsideSubset as error:
            raise BadInput(f"{error}\n{_OTHERWISE}") from None
        from zerodim.conformance.engine.checking import check_snippet, render

        checked = check_snippet(snippet, origin, server, options)
    print(checked.as_json() if arguments.json else render(checked))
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
