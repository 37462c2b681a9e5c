"""A forked worker: answers requests until a case kills it."""

from __future__ import annotations

import importlib
import os
import resource
import socket
import sys
import traceback
import warnings
from typing import Any

from zerodim.conformance.executor import protocol
from zerodim.conformance.executor.protocol import Broken, Progress, Spent, Unavailable


def serve(channel: socket.socket, progress_descriptor: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    progress = Progress(progress_descriptor)
    opened: Any = None
    reply: Any
    while True:
        try:
            verb, *arguments = protocol.receive(channel)
        except EOFError:
            os._exit(0)
        try:
            if verb == "script":
                _run_script(*arguments)
            elif verb == "rows":
                from zerodim.conformance.executor.rows import run_rows

                reply = run_rows(arguments[0], arguments[1], progress)
            elif verb == "operators":
                from zerodim.conformance.executor.operators import operators

                reply = operators(arguments[0])
            elif verb == "open":
                opened, reply = _open(*arguments)
            else:
                reply = opened.run(arguments[0], progress)
                reply = Spent(reply) if opened.spent else reply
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
    from zerodim.conformance.targets.lookup import open_target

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
