"""The script that `--python` runs: it imports torch once and forks a worker on request.

It never computes anything, since a fork after OpenMP or CUDA has started would hang. So each
worker is a fresh process, at a fraction of the cost of a new interpreter. Only Linux forks: on
macOS, Metal and the other system libraries need a process that has been started anew.
"""

from __future__ import annotations

import contextlib
import gc
import importlib.util
import os
import pkgutil
import signal
import socket
import sys
import types
from multiprocessing.connection import Connection
from pathlib import Path

_FORKS = sys.platform == "linux"


def load_zerodim() -> None:
    """Makes this copy of zerodim importable, whether or not the environment has one."""
    root = Path(__file__).resolve().parents[2]
    namespace = sys.modules["zerodim"] = types.ModuleType("zerodim")
    namespace.__path__ = [str(root)]
    # This script's folder would shadow users' modules; `--import` looks in the working directory.
    sys.path[:] = [*(path for path in sys.path if Path(path) != Path(__file__).parent), os.getcwd()]


def serve(control: Connection) -> None:
    from zerodim.conformance.executor import messages

    while True:
        verb, *arguments = control.recv()
        reply = None
        if verb == "fork":
            with messages.socket_of(control) as own:
                _, descriptors, _, _ = socket.recv_fds(own, 1, 2)
            reply = _fork(control, descriptors) if _FORKS else _spawn(descriptors)
            for descriptor in descriptors:
                os.close(descriptor)
        elif verb == "preload":
            _preload(*arguments)
        else:
            reply = _reap(*arguments)
        messages.send(control, reply)


def _reap(pid: int, block: bool) -> int | None:
    ended, status = os.waitpid(pid, 0 if block else os.WNOHANG)
    return os.waitstatus_to_exitcode(status) if ended else None


def _fork(control: Connection, descriptors: list[int]) -> int:
    pid = os.fork()
    if pid == 0:
        control.close()
        _become_worker(*descriptors)
    return pid


def _spawn(descriptors: list[int]) -> int:
    for descriptor in descriptors:
        os.set_inheritable(descriptor, True)
    command = [sys.executable, __file__, *map(str, descriptors)]
    return os.posix_spawn(sys.executable, command, os.environ)


def _preload(modules: list[str]) -> None:
    """Saves each worker seconds of importing. These modules probe GPUs, which no fork survives."""
    drivers = ("/dev/nvidiactl", "/dev/kfd", "/dev/dri", "/dev/dxg", "/dev/accel")
    if "torch" in sys.modules and not any(map(os.path.exists, drivers)):
        with contextlib.suppress(Exception):
            for name in modules:
                if callable(loaded := pkgutil.resolve_name(name)):
                    loaded()
        gc.freeze()


def _become_worker(channel: int, progress: int) -> None:
    try:
        from zerodim.conformance.executor import worker

        worker.serve(Connection(channel), progress)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(70)


def main() -> None:
    load_zerodim()
    descriptors = list(map(int, sys.argv[1:]))
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    if len(descriptors) == 2:
        _become_worker(*descriptors)
    try:
        if _FORKS and importlib.util.find_spec("torch"):
            gc.disable()
            with contextlib.suppress(Exception):  # The worker meets the error again and reports it.
                importlib.import_module("torch")
            gc.freeze()
            gc.enable()
            # A batch allocates thousands of tuples, and hardly any cycles.
            gc.set_threshold(20_000)
        with contextlib.suppress(EOFError):
            serve(Connection(descriptors[0]))
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        # The client has gone, perhaps killed. This process leads a group of its own.
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
