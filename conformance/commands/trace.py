"""Run a script as `python` would, with your rights, and judge the calls that it makes."""

import argparse
import os
import time
from contextlib import closing
from datetime import datetime, timezone
from functools import partial

from zerodim.conformance import __version__
from zerodim.conformance.commands.flags import RUN_FLAGS
from zerodim.conformance.engine.tracing import Trace, name_of, traced
from zerodim.conformance.executor.processes import Server, ending_of
from zerodim.conformance.plan.options import options_from
from zerodim.reference.errors import BadInput
from zerodim.reports import output, terminal
from zerodim.reports.results import Notice, Run
from zerodim.reports.text import counted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "zerodim trace [--strict] [--python EXE] [--out DIR] SCRIPT|-m MODULE [ARG ...]"
    parser.epilog = (
        "The script runs with your rights, and can do all that you can. Trace only what you trust."
    )
    for name in ("strict", "python", "out"):
        parser.add_argument(f"--{name}", dest=name, **RUN_FLAGS[name])
    parser.add_argument(
        "-m", dest="module", nargs=argparse.REMAINDER, help="a module to run, and its arguments"
    )
    parser.add_argument(
        "script",
        nargs=argparse.REMAINDER,
        metavar="SCRIPT [ARG ...]",
        help="a file to run, and its arguments",
    )


def execute(arguments: argparse.Namespace) -> int:
    options, started = options_from(vars(arguments)), time.monotonic()
    began = datetime.now(timezone.utc).isoformat(timespec="seconds")
    words = _program(arguments)
    with output.claim(options.out):
        with closing(Server(options.python)) as server:
            trace = traced(options.python, words, partial(output.withdraw, options.out))
            from zerodim.conformance.engine.trace_results import TraceJudge

            judge = TraceJudge(trace, options, server)
            results = judge.results()
        seconds = round(time.monotonic() - started, 1)
        results.run = Run(__version__, strict=options.strict, started=began, seconds=seconds)
        gaps = judge.gaps(results)
        notices = [
            _ending(trace, name_of(words)),
            _share(trace, judge.judged_numbers, judge.judged_origins),
        ]
        # A finding is worth more than what the trace missed, so it decides the status.
        if results.exit_status and not trace.was_stopped:
            notices += [Notice("not-judged", "the rest", "", gap) for gap in gaps]
        else:
            results.run.incomplete = gaps
        results.notices[:0] = notices
        output.write(results, options.out)
    print("\n" + terminal.summary(results, options.out))
    return results.exit_status


def _program(arguments: argparse.Namespace) -> list[str]:
    words: list[str] = arguments.script[1:] if arguments.script[:1] == ["--"] else arguments.script
    if arguments.module:
        return ["-m", *arguments.module, *arguments.script]
    if not words:
        raise BadInput("trace needs a SCRIPT, or -m MODULE")
    if not os.access(words[0], os.R_OK):
        cause = "permission denied" if os.path.exists(words[0]) else "there is no such file"
        raise BadInput(f"cannot read {words[0]}: {cause}")
    return words


def _ending(trace: Trace, name: str) -> Notice:
    inside = f", in {trace.died_in}" if trace.died_in else ""
    return Notice("script-status", name, "", f"it ended with {ending_of(trace.status)}{inside}.")


def _share(trace: Trace, numbers: set[int], origins: set[str]) -> Notice:
    calls = f"{len(numbers):,} of {counted(trace.in_scope, 'call')} in scope"
    text = _percent(len(numbers), trace.in_scope)
    if trace.origins:
        distinct = f"{len(origins):,} of {counted(len(trace.origins), 'distinct call')}"
        share = _percent(len(origins), len(trace.origins))
        text += f", and {distinct} with a scalar or a zero-dim tensor: {share}"
    return Notice("judged-share", calls, "", text)


def _percent(part: int, whole: int) -> str:
    """Rounded down, so that 100% means all."""
    return f"{1000 * part // max(whole, 1) / 10:g}%"
