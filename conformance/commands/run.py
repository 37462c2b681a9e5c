"""Run the suite and write a report."""

from __future__ import annotations

import argparse
import contextlib
import io
import os
import sys
from collections.abc import Callable, Iterator
from unittest import mock

import pytest
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from zerodim.conformance.engine.conductor import Conductor
from zerodim.conformance.flags import RUN_FLAGS
from zerodim.conformance.options import options_from
from zerodim.conformance.profiles import PROFILES
from zerodim.reference.errors import BadInput, Failure

# No path appears here, since a remote worker has zerodim somewhere else. Such a worker loads
# entry points as usual, so those two are blocked to keep them from being loaded twice.
_PYTEST_ARGUMENTS = f"""
    --pyargs zerodim.conformance.suite.test_zerodim_suite --config-file={os.devnull} --noconftest
    -p no:zerodim -p zerodim.conformance.plugin -p no:xdist -p xdist.plugin
    -p no:cacheprovider -p no:warnings -p no:logging -p no:threadexception -p no:unraisableexception
    --assert=plain -q -s --tb=short
""".split()
_SIGNS_OF_FAILURE = ("INTERNALERROR", "ERROR collecting", "maximum crashed workers")
_MOST_WORKERS = 512


def configure(parser: argparse.ArgumentParser) -> None:
    for name, settings in RUN_FLAGS.items():
        parser.add_argument(f"--{name}", dest=name, **settings)
    parser.add_argument(
        "-n",
        dest="workers",
        metavar="N|auto",
        help="worker processes (default: auto)",
    )
    parser.add_argument(
        "--tx",
        action="append",
        metavar="SPEC",
        help="a pytest-xdist worker to use instead of -n, such as ssh=host//python=python3",
    )


def execute(arguments: argparse.Namespace) -> int:
    options = options_from(vars(arguments))
    parallel = _parallelism(arguments.workers, arguments.tx or [])
    if not PROFILES[options.profile].repeatable:
        print(f"Seed: {options.seed}", flush=True)
    pytest_output = io.StringIO()
    with _progress_bar() as on_progress:
        conductor = Conductor(options, on_progress)
        # The user's own pytest settings and plug-ins have no say in this run.
        isolated = {
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_ADDOPTS": "",
            "PYTEST_PLUGINS": "",
        }
        with mock.patch.dict(os.environ, isolated), contextlib.redirect_stdout(pytest_output):
            pytest.main([*_PYTEST_ARGUMENTS, *parallel], plugins=[conductor])
    if conductor.was_interrupted:
        # While workers are still starting, pytest ends without finishing its session.
        conductor.finish()
    elif arguments.tx and conductor.pytest_error and not conductor.has_begun:
        raise BadInput(f"cannot start the workers of --tx: {conductor.pytest_error}")
    if conductor.summary:
        print(conductor.summary)
    if conductor.error:
        raise (BadInput if conductor.status == 2 else Failure)(conductor.error)
    said = pytest_output.getvalue()
    broke = not conductor.summary or any(sign in said for sign in _SIGNS_OF_FAILURE)
    if broke and not conductor.was_interrupted:
        raise Failure(f"pytest failed:\n{said[-4000:]}")
    return conductor.status


def _parallelism(workers: str | None, remote: list[str]) -> list[str]:
    # Cells differ a hundredfold in cost, so large chunks would leave one worker with the tail.
    scheduling = ["--dist", "load", "--maxschedchunk", "16"]
    if remote:
        if workers is not None:
            raise BadInput("-n and --tx exclude each other; add local workers as --tx '2*popen'")
        return [*scheduling, *(f"--tx={spec}" for spec in remote)]
    workers = "auto" if workers is None else workers
    if workers != "auto" and not (workers.isascii() and workers.isdigit()):
        raise BadInput(f"-n {workers!r} is neither a number nor auto")
    if workers != "auto" and (len(workers) > 4 or int(workers) > _MOST_WORKERS):
        raise BadInput(f"-n {workers} is more than the limit of {_MOST_WORKERS} workers")
    return [] if workers in ("0", "1") else ["-n", workers, *scheduling]


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[[int, int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.description}"),
        TimeElapsedColumn(),
    )
    with Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda done, total, cases: bar.update(
            task, completed=done, total=total, description=f"{cases:,} cases"
        )
