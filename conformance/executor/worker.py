"""A forked worker: answers requests until a case kills it."""

from __future__ import annotations

import importlib
import os
import resource
import socket
import sys
import threading
import time
import traceback
import warnings
from typing import Any

from zerodim.conformance.executor import protocol
from zerodim.conformance.executor.protocol import Broken, Progress, Spent, Unavailable
from zerodim.conformance.executor.sources import Sources
from zerodim.reference.errors import CannotFinish

_LONGEST_IMPORT = 300.0


def serve(channel: socket.socket, progress_descriptor: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    progress = Progress(progress_descriptor)
    opened: Any = None
    loaded: set[str] = set()
    sources = Sources()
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
            elif verb == "sources":
                reply = sources.added()
            elif verb == "open":
                with sources.watching():
                    opened, reply = _open(arguments[0], loaded)
            elif verb == "import":
                with sources.watching():
                    reply = _import(arguments[0], progress)
                loaded = loaded or set(sys.modules)
            else:
                reply = opened.run(arguments[0], progress)
                reply = Spent(reply) if opened.spent else reply
        except CannotFinish as error:
            reply = Broken(str(error))
        except Exception:
            reply = Broken(traceback.format_exc())
        protocol.send(channel, reply)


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


def _open(target: str, loaded: set[str]) -> tuple[Any, Any]:
    from zerodim.conformance.targets.lookup import open_target

    return open_target(target, loaded)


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
