"""A forked worker: answers requests until a case kills it."""

from __future__ import annotations

import importlib
import os
import pkgutil
import resource
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from typing import NoReturn, Protocol

from zerodim.conformance.executor import messages
from zerodim.conformance.executor.protocol import (
    Broken,
    Facts,
    Observation,
    Progress,
    Spent,
    Unavailable,
)
from zerodim.conformance.executor.sources import Sources
from zerodim.reference.case import Argument, Case
from zerodim.reference.errors import BadInput, CannotFinish

_LONGEST_IMPORT = 300.0


class Opened(Protocol):
    """What a worker needs of a target."""

    facts: Facts
    spent: bool

    def run(self, cases: list[Case], progress: Progress) -> list[Observation]: ...


class Requests:
    """A request names one of these methods, and gives its arguments."""

    _target: Opened

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._sources = Sources()
        self._modules_of_torch: set[str] = set()

    def load(self, module: str) -> Unavailable | None:
        """The first is torch, and the rest are the user's."""
        if self._modules_of_torch:
            # Every worker must see the same samples, though they may be drawn at random.
            sys.modules["torch"].default_generator.manual_seed(0)
        with self._sources.watching():
            failure = _import(module, self._progress)
        self._modules_of_torch = self._modules_of_torch or set(sys.modules)
        return failure

    def open(self, opener: str, name: str) -> Facts | Unavailable:
        """`opener` is a `module:function` that gives the target of that name."""
        open_target: Callable[[str, set[str]], Opened] = pkgutil.resolve_name(opener)
        try:
            with self._sources.watching():
                self._target = open_target(name, self._modules_of_torch)
        except BadInput as error:
            return Unavailable(str(error))
        return self._target.facts

    def run(self, cases: list[Case]) -> list[Observation] | Spent:
        with self._sources.watching(kernels=True):
            observations = self._target.run(cases, self._progress)
        return Spent(observations) if self._target.spent else observations

    def rows(self, values: list[Argument], rows: list[tuple[Case, int, list[int]]]) -> object:
        from zerodim.conformance.executor.rows import run_rows

        with self._sources.watching(kernels=True):
            return run_rows(values, rows, self._progress)

    def operators(self, patterns: list[str]) -> object:
        from zerodim.conformance.executor.operators import operators

        try:
            return operators(patterns)
        except BadInput as error:
            return Unavailable(str(error))

    def optimizers(self) -> object:
        from zerodim.conformance.executor.optimizers import optimizers

        return optimizers()

    def sources(self) -> list[str]:
        return self._sources.added()

    def script(self, source: str) -> NoReturn:
        status = 0
        try:
            exec(compile(source, "repro.py", "exec"), {"__name__": "__main__"})
        except SystemExit as stop:
            status = int(bool(stop.code))
        except BaseException:
            traceback.print_exc()
            status = 1
        sys.stderr.flush()
        os._exit(status)


def serve(channel: Connection, progress_descriptor: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    requests = Requests(Progress(progress_descriptor, partial(messages.send, channel)))
    while True:
        try:
            verb, *arguments = channel.recv()
        except EOFError:
            os._exit(0)
        try:
            reply = getattr(requests, verb)(*arguments)
        except CannotFinish as error:
            reply = Broken(str(error))
        except Exception:
            reply = Broken(traceback.format_exc())
        messages.send(channel, reply)


def _import(module: str, progress: Progress) -> Unavailable | None:
    finished = threading.Event()
    threading.Thread(target=_report_signs_of_life, args=(progress, finished), daemon=True).start()
    try:
        importlib.import_module(module)
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error}"
        return Unavailable(f"{sys.executable} cannot import {module}: {cause}")
    finally:
        finished.set()
    return None


def _report_signs_of_life(progress: Progress, finished: threading.Event) -> None:
    """A slow import loads other modules, or waits for a compiler. One that hangs does neither."""
    loaded, deadline = len(sys.modules), time.monotonic() + _LONGEST_IMPORT
    while not finished.wait(0.25) and time.monotonic() < deadline:
        if len(sys.modules) != loaded or _has_children():
            loaded = len(sys.modules)
            progress.at(0, 0)


def _has_children() -> bool:
    try:
        return os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
    except (ChildProcessError, AttributeError):
        return False
