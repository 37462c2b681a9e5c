"""The client's handles on the fork server and its workers."""

from __future__ import annotations

import contextlib
import mmap
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from zerodim.conformance.executor import messages
from zerodim.conformance.executor.protocol import PROGRESS, Broken, Died, Ending, Underway
from zerodim.reference.errors import BadInput, CannotFinish

_ENVIRONMENT = {
    # Idle OpenMP threads would spin on the cores that the judge needs.
    "OMP_WAIT_POLICY": "PASSIVE",
    "OPENBLAS_NUM_THREADS": "1",
    "TORCH_SHOW_CPP_STACKTRACES": "0",
    # A pool of compile processes would outlive a worker that a case kills.
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    # sympy would load gmpy2, whose handler turns a kernel's SIGFPE into an abort.
    "SYMPY_GROUND_TYPES": "python",
    "MPMATH_NOGMPY": "1",
    # glibc then fills fresh memory, so what a factory fails to write is not right by luck.
    "MALLOC_PERTURB_": "90",
    "ORT_DISABLE_TELEMETRY": "1",
    # What a kernel prints must not die in a buffer with it.
    "PYTHONUNBUFFERED": "1",
}
_POLL_MILLISECONDS = 250


class Server:
    """Starts at once and imports torch in the background. It ends when its client does."""

    def __init__(self, python: str | None = None) -> None:
        self.python = python or sys.executable
        self._control, theirs = Pipe()
        self._output = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        script = Path(__file__).with_name("server.py")
        try:
            self._process = subprocess.Popen(
                [self.python, str(script), str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                env={**os.environ, **_ENVIRONMENT},
                start_new_session=True,
            )
        except OSError as error:
            raise BadInput(f"cannot run --python {self.python}: {error.strerror}") from None
        finally:
            theirs.close()
        self._has_answered = False

    def fork(self, channel: int, progress: int) -> int:
        if self._has_answered:
            self.forget_output()
        pid: int = self._ask(("fork",), [channel, progress])
        return pid

    def forget_output(self) -> None:
        self._output.truncate(0)
        os.lseek(self._output.fileno(), 0, os.SEEK_SET)

    def reap(self, pid: int, block: bool = True) -> int | None:
        status: int | None = self._ask(("reap", pid, block))
        return status

    def preload(self, modules: Sequence[str]) -> None:
        """Imports modules once, for every worker that is forked from now on."""
        self._ask(("preload", modules))

    def _ask(self, request: tuple[object, ...], descriptors: Sequence[int] = ()) -> Any:
        try:
            messages.send(self._control, request)
            if descriptors:
                with messages.socket_of(self._control) as own:
                    socket.send_fds(own, [b"f"], descriptors)
            reply = self._control.recv()
        except (EOFError, OSError):
            if self._has_answered:
                raise CannotFinish(f"the executor was killed. {self.output()}") from None
            cause = self.output() or "it ended without a word"
            raise BadInput(
                f"{self.python} cannot run the executor (Python 3.9 or later): {cause}"
            ) from None
        self._has_answered = True
        return reply

    def output(self) -> str:
        """The last of what the server and its workers printed."""
        size = os.fstat(self._output.fileno()).st_size
        return (
            os.pread(self._output.fileno(), 600, max(size - 600, 0))
            .decode(errors="replace")
            .strip()
        )

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._control.close()
        self._output.close()


class Worker:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._channel, theirs = Pipe()
        with theirs, tempfile.TemporaryFile() as shared:
            shared.truncate(PROGRESS.size)
            self._progress = mmap.mmap(shared.fileno(), PROGRESS.size)
            self._pid = server.fork(theirs.fileno(), shared.fileno())
        self.status: int | None = None
        self.underway = Underway({}, [])
        """All that it has told ahead of its last reply."""
        # `Connection.poll` sets one up at each call, which costs as much as a small request.
        self._replies = select.poll()
        self._replies.register(self._channel, select.POLLIN)

    @property
    def position(self) -> tuple[int, int]:
        """The case and the step that were last begun."""
        _, case, step = PROGRESS.unpack(self._progress[:])
        return case, step

    def ask(self, message: tuple[object, ...], timeout: float) -> Any:
        self.tell(message)
        return self.answer(timeout)

    def tell(self, message: tuple[object, ...]) -> None:
        with contextlib.suppress(OSError):  # `answer` finds out how the worker ended.
            messages.send(self._channel, message)

    def answer(self, timeout: float) -> Any:
        """The reply, or `Died` if the worker ends or makes no progress for `timeout` seconds."""
        self.underway = Underway({}, [])
        try:
            while self._await_reply(timeout):
                if type(reply := self._channel.recv()) is not Underway:
                    break
                self.underway = Underway(self.underway.found | reply.found, reply.pending)
            else:
                self.stop()
                return Died(Ending.HANG, self._server.output())
        except (EOFError, OSError):
            if self.status is None:
                self.status = self._server.reap(self._pid)
            self.stop()
            return Died(ending_of(self.status or 0), self._server.output())
        if type(reply) is Broken:
            raise CannotFinish(f"the executor failed:\n{reply.traceback}")
        return reply

    def _await_reply(self, timeout: float) -> bool:
        last, deadline = self._progress[:], time.monotonic() + timeout
        while not self._replies.poll(_POLL_MILLISECONDS):
            # A compiler's helper processes can keep the channel open after the worker has died.
            self.status = self._server.reap(self._pid, block=False)
            if self.status is not None and not self._replies.poll(0):
                raise EOFError
            if self._progress[:] != last:
                last, deadline = self._progress[:], time.monotonic() + timeout
            elif time.monotonic() > deadline:
                return False
        return True

    def stop(self) -> None:
        if self.status is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
            self.status = self._server.reap(self._pid)
        self._channel.close()


def ending_of(status: int) -> str:
    return (
        signal.Signals(-status).name if -status in list(signal.Signals) else f"exit status {status}"
    )
