"""Runs in the tests' own process, which spares each the seconds that torch takes to import."""

import argparse
import os
import tempfile
import time
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

from zerodim.conformance.commands import run
from zerodim.conformance.engine.collector import Collector
from zerodim.conformance.engine.events import ItemEnded
from zerodim.conformance.engine.journal import options_of_run
from zerodim.conformance.engine.session import events_of_run
from zerodim.conformance.executor.processes import Server


def collected(server, flags, items=None, server_of=None):
    """A run in this process, which gets SIGTERM after so many items."""
    collector = Collector(options_of_run(flags), time.monotonic())
    for event in events_of_run(collector.options, server, collector.started):
        collector.add(event)
        if isinstance(event, ItemEnded) and len(collector.ended) == items:
            collector.interrupts.received = "SIGTERM"
            break
    collector.examine(server_of or (lambda: server), 1)
    collector.finish()
    return collector


@cache
def _shared_server():
    """It imports from a link, which can lead to each test's folder in turn."""
    holder = tempfile.TemporaryDirectory()
    link = Path(holder.name, "modules")
    link.symlink_to(holder.name)
    path = os.pathsep.join(filter(None, [str(link), os.environ.get("PYTHONPATH")]))
    with mock.patch.dict(os.environ, PYTHONPATH=path):
        return Server(), link, holder


def zerodim(folder, command, *words):
    """As `command_line.zerodim`, for `run -n 0`. The kernels have another working directory."""
    assert command == "run"
    server, link, _ = _shared_server()
    link.unlink()
    link.symlink_to(folder)
    parser = argparse.ArgumentParser()
    run.configure(parser)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        collector = collected(server, vars(parser.parse_args(words)))
    return SimpleNamespace(returncode=collector.status, said=collector.summary + collector.error)
