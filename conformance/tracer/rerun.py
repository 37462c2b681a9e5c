"""Runs the script's code a second time, in a forked copy of the process that can change nothing."""

from __future__ import annotations

import ctypes
import gc
import importlib
import mmap
import os
import pickle
import random
import resource
import signal
import sys
import time
import warnings
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any

import torch

from zerodim.conformance.tracer.spelling import Untraceable

_MOST_SECONDS = 30
_FREE_SECONDS = 10
_MOST_WAITING = 3
_OUTWARD = ("open", "os.", "shutil.", "socket.", "subprocess.", "sqlite3.", "builtins.input")
"""Audit events."""
_INWARD = ("os.putenv", "os.unsetenv", "os.chdir")
_HAS_EFFECTS = "whose code reaches outside its process, which must not happen twice"
_FAILED = "whose code could not be run a second time"
_TOO_SLOW = f"{_FAILED} within {_MOST_SECONDS} seconds"
_IMPORTER: Any = importlib.import_module("importlib._bootstrap")


def require_cpu(tensors: Iterable[Any]) -> None:
    if not all(tensor.is_cpu or tensor.is_meta for tensor in tensors):
        raise Untraceable(f"{_FAILED} on an accelerator")


class Reruns:
    """Bounds the time that they take, and the processes that wait."""

    def __init__(self) -> None:
        self.spent = 0.0
        """In CPU seconds, so that a busy machine gives the same verdict."""
        self.too_slow: set[Hashable] = set()
        self._tried: set[Hashable] = set()
        self._open: list[Rerun] = []

    def of(self, line: Hashable, work: Callable[..., Any]) -> Rerun:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            raise Untraceable(f"{_FAILED} in a process group")
        self.admit(line)
        self._open = [rerun for rerun in self._open if rerun.is_open]
        for rerun in self._open[:-_MOST_WAITING]:
            rerun.close()
        self._open.append(rerun := Rerun(self, line, work))
        return rerun

    def admit(self, line: Hashable) -> None:
        if line in self.too_slow:
            raise Untraceable(_TOO_SLOW)
        allowed = max(_FREE_SECONDS, time.process_time() / 2)
        if line in self._tried and self.spent > allowed:
            raise Untraceable("that repeat others, and are slow to run a second time")
        self._tried.add(line)


class Rerun:
    """Holds the process as it is now. Each request is worked on in a fresh copy of that."""

    def __init__(self, reruns: Reruns, line: Hashable, work: Callable[..., Any]) -> None:
        self._reruns, self._line = reruns, line
        self._connection, theirs = Pipe()
        self._owner, self._pid = os.getpid(), _fork()
        if not self._pid:
            try:
                _serve(theirs, work)
            finally:
                os._exit(0)
        theirs.close()

    def __enter__(self) -> Rerun:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def is_open(self) -> bool:
        return self._owner == os.getpid() and not self._connection.closed

    def ask(self, *request: Any) -> Any:
        """What `work` returns for these arguments."""
        try:
            # The connection's own pickler would move tensors into shared memory.
            self._connection.send_bytes(pickle.dumps(request, protocol=4))
            reply, seconds = pickle.loads(self._connection.recv_bytes())
        except (OSError, EOFError):
            raise Untraceable(_FAILED) from None
        self._reruns.spent += seconds
        if isinstance(reply, Untraceable):
            if str(reply) == _TOO_SLOW:
                self._reruns.too_slow.add(self._line)
            raise reply
        return reply

    def close(self) -> None:
        if self.is_open:
            self._connection.close()
            with suppress(OSError):  # The script may reap children itself.
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)


def _fork() -> int:
    """Python would give the child other random numbers."""
    state = random.getstate()
    if not (pid := os.fork()):
        random.setstate(state)
    return pid


def _serve(connection: Any, work: Callable[..., Any]) -> None:
    gc.disable()
    _cut_off(connection.fileno())
    while True:
        request = connection.recv_bytes()
        if not (pid := _fork()):
            _answer(connection, work, request)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if status == -signal.SIGALRM:
            connection.send((Untraceable(_TOO_SLOW), 0))
        elif status:
            connection.send((Untraceable(_FAILED), 0))


def _cut_off(kept: int) -> None:
    """What is written to an open file is lost. To read one, or to write shared memory, fails."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {kept, nowhere}:
        os.dup2(nowhere, descriptor)
    protect = ctypes.CDLL(None).mprotect
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        addresses, rights = line.split()[:2]
        if rights == b"rw-s":
            start, end = (int(address, 16) for address in addresses.split(b"-"))
            protect(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.PROT_READ)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in (signal.SIGCHLD, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)
    # The threads of OpenMP's pool were not forked, and would be waited for.
    torch.set_num_threads(1)
    sys.dont_write_bytecode = True
    warnings.showwarning = lambda *args, **kwargs: None


def _answer(connection: Any, work: Callable[..., Any], request: bytes) -> None:
    def end_with(reply: Any) -> None:
        data = pickle.dumps((reply, time.process_time()), protocol=4)
        signal.alarm(0)
        connection.send_bytes(data)
        os._exit(0)

    try:
        arguments = pickle.loads(request)
        signal.alarm(_MOST_SECONDS)
        _forbid_effects(lambda: end_with(Untraceable(_HAS_EFFECTS)))
        end_with(work(*arguments))
    except Untraceable as reason:
        end_with(reason)
    finally:
        os._exit(1)


def _forbid_effects(stop: Callable[[], None]) -> None:
    """Only an import may open a file. Python's tries are seen, and the limit stops those of C."""
    files, load = resource.RLIMIT_NOFILE, _IMPORTER._find_and_load
    usual = resource.getrlimit(files)

    def load_with_files(*args: Any) -> Any:
        before = resource.getrlimit(files)
        resource.setrlimit(files, usual)
        try:
            return load(*args)
        finally:
            resource.setrlimit(files, before)

    def audit(event: str, args: Any) -> None:
        if not event.startswith(_OUTWARD) or event in _INWARD:
            return
        writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
        only_reads = event in ("open", "os.listdir", "os.scandir") and not writes
        if not (only_reads and resource.getrlimit(files) == usual):
            stop()

    _IMPORTER._find_and_load = load_with_files
    resource.setrlimit(files, (0, usual[1]))
    sys.addaudithook(audit)
