"""Run the suite and write a report."""

import argparse
import os
import time
from contextlib import closing, redirect_stdout, suppress

from zerodim.conformance.commands import progress
from zerodim.conformance.commands.flags import RUN_FLAGS
from zerodim.conformance.engine.collector import Collector
from zerodim.conformance.engine.journal import options_of_run
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.plan.profiles import PROFILES
from zerodim.reference.errors import BadInput, CannotFinish

# No path appears here, since a remote worker has zerodim somewhere else. Such a worker loads
# entry points as usual, so those two are blocked to keep them from being loaded twice.
_PYTEST_ARGUMENTS = f"""
    --pyargs zerodim.conformance.suite.test_zerodim_suite --config-file={os.devnull} --noconftest
    -p no:zerodim -p zerodim.conformance.commands.plugin -p no:xdist -p xdist.plugin
    -p no:cacheprovider -p no:warnings -p no:logging -p no:threadexception -p no:unraisableexception
    --assert=plain -q -s --tb=short
""".split()
# The user's own plug-ins and options are for the user's own tests.
_PYTEST_ENVIRONMENT = {
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_ADDOPTS": "",
    "PYTEST_PLUGINS": "",
}
_MOST_WORKERS = 512


def configure(parser: argparse.ArgumentParser) -> None:
    for name, settings in RUN_FLAGS.items():
        parser.add_argument(f"--{name}", dest=name, **settings)
    parser.add_argument(
        "-n", dest="workers", metavar="N|auto", help="worker processes (default: auto)"
    )
    parser.add_argument(
        "--tx",
        action="append",
        metavar="SPEC",
        help="a pytest-xdist worker to use instead of -n, such as ssh=host//python=python3",
    )


def execute(arguments: argparse.Namespace) -> int:
    options = options_of_run(vars(arguments))
    options.hides_items |= not options.resumes
    collector = Collector(options, time.monotonic())
    parallel = _parallelism(arguments.workers, arguments.tx or [])
    if not PROFILES[options.profile].repeatable:
        print(f"Seed: {options.seed}", flush=True)
    with progress.shown(collector):
        if parallel:
            _on_workers(collector, parallel)
        else:
            _in_this_process(collector)
    if (
        arguments.tx
        and collector.problems
        and not (collector.planned or collector.interrupts.received)
    ):
        raise BadInput(f"cannot start the workers of --tx: {collector.problems[-1]}")
    # While workers are still starting, pytest ends without finishing its session.
    collector.finish()
    if collector.summary:
        print(collector.summary)
    if collector.error:
        raise (BadInput if collector.status == 2 else CannotFinish)(collector.error)
    return collector.status


def _in_this_process(collector: Collector) -> None:
    collector.interrupts.install()
    with closing(Server(collector.options.python)) as server, suppress(KeyboardInterrupt):
        # Imported while the server imports torch.
        from zerodim.conformance.engine.session import events_of_run

        for event in events_of_run(collector.options, server, collector.started):
            collector.add(event)
        collector.examine(lambda: server, 1)


def _on_workers(collector: Collector, parallel: list[str]) -> None:
    import pytest

    from zerodim.conformance.commands.relay import Relay

    os.environ.update(_PYTEST_ENVIRONMENT)
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        pytest.main([*_PYTEST_ARGUMENTS, *parallel], plugins=[Relay(collector)])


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
