"""A forked worker: answers requests until a case kills it."""

from __future__ import annotations

import importlib
import mmap
import os
import resource
import socket
import sys
import traceback
import warnings
from typing import Any

from zerodim.conformance.executor import protocol
from zerodim.conformance.executor.protocol import PROGRESS, Broken, Spent, Unavailable


class Progress:
    """Tells the client where the worker is, in a way that outlives the worker."""

    def __init__(self, descriptor: int) -> None:
        self._memory = mmap.mmap(descriptor, PROGRESS.size)
        self._beats = 0

    def at(self, case: int, step: int) -> None:
        self._beats += 1
        PROGRESS.pack_into(self._memory, 0, self._beats, case, step)


def serve(channel: socket.socket, progress_descriptor: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    progress = Progress(progress_descriptor)
    runner: Any = None
    reply: Any
    while True:
        try:
            verb, *arguments = protocol.receive(channel)
        except EOFError:
            os._exit(0)
        try:
            if verb == "script":
                _run_script(*arguments)
            elif verb == "sweep":
                from zerodim.conformance.executor.sweeping import sweep

                reply = sweep(*arguments)
            elif verb == "grid":
                from zerodim.conformance.executor.grids import run_grid

                reply = run_grid(arguments[0], arguments[1], progress)
            elif verb == "open":
                runner, reply = _open(*arguments)
            else:
                reply = runner.run(arguments[0], progress)
                reply = Spent(reply) if runner.spent else reply
        except Exception:
            reply = Broken(traceback.format_exc())
        protocol.send(channel, reply)


def _open(target: str, imports: list[str]) -> tuple[Any, Any]:
    for module in ("torch", *imports):
        try:
            importlib.import_module(module)
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"
            return None, Unavailable(f"{sys.executable} cannot import {module}: {cause}")
    from zerodim.conformance.executor.targets import open_target

    return open_target(target)


def _run_script(source: str) -> None:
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
