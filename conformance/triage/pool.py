"""Where failures are examined: in this process, or in several that each open the targets."""

import math
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import cache
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait

from zerodim.conformance.executor.processes import Server
from zerodim.conformance.plan.options import Options
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.triage.examination import Examination, Task, examine
from zerodim.reference.errors import CannotFinish

RunnerOf = Callable[[str], Runner | None]
"""Opens a target by its name, if that can be done here."""

# multiprocessing would import the user's main module again. A path in the environment would
# reach the interpreter under test.
_START = f"""
import sys
from multiprocessing.connection import Connection
channel = Connection(int(sys.argv[1]))
sys.path[:] = channel.recv()
from {__name__} import serve
serve(channel)
"""


def runners_on(server_of: Callable[[], Server], options: Options) -> Callable[[str], Runner]:
    """Opens each target when it is first asked for."""

    @cache
    def runner_of(target: str) -> Runner:
        runner = Runner(server_of(), target, options.imports, options.ops_to_read)
        runner.hold_to(options.baseline_text, options.baseline or "")
        return runner

    return runner_of


class InProcess:
    size = 1

    def __init__(self, runner_of: RunnerOf, options: Options) -> None:
        self._runner_of, self._options = runner_of, options
        self.running: list[Task] = []

    def can_open(self, target: str) -> bool:
        return self._runner_of(target) is not None

    def start(self, task: Task) -> None:
        self.running.append(task)

    def next_done(self, deadline: float) -> tuple[Task, Examination] | None:
        task = self.running.pop()
        runner = self._runner_of(task.failure.cell.target)
        assert runner
        return task, examine(task, runner, self._options)


class Pool:
    """A process is started only when a task finds none idle."""

    def __init__(self, size: int, options: Options) -> None:
        self.size, self._options = size, options
        self._processes: dict[Connection, subprocess.Popen[bytes]] = {}
        self._tasks: dict[Connection, Task] = {}

    @property
    def running(self) -> list[Task]:
        return list(self._tasks.values())

    def can_open(self, target: str) -> bool:
        return True

    def start(self, task: Task) -> None:
        if idle := [channel for channel in self._processes if channel not in self._tasks]:
            self._tasks[idle[0]] = task
            idle[0].send(task)
        else:
            self._tasks[self._added()] = task

    def _added(self) -> Connection:
        channel, theirs = Pipe()
        with theirs:
            self._processes[channel] = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        channel.send(sys.path)
        return channel

    def next_done(self, deadline: float) -> tuple[Task, Examination] | None:
        """Nothing, if no task ends by the deadline."""
        while ready := wait(self._tasks, _seconds_until(deadline)):
            channel = next(channel for channel in self._tasks if channel in ready)
            try:
                reply = channel.recv()
            except (EOFError, OSError):
                reply = "its process was killed"
            if isinstance(reply, Examination):
                return self._tasks.pop(channel), reply
            if reply is not None:
                raise CannotFinish(reply)
            # Only now that it has started, since a large case would block until it is read.
            channel.send(self._options)
            channel.send(self._tasks[channel])
        return None

    def close(self) -> None:
        for channel, process in self._processes.items():
            process.kill()
            process.wait()
            channel.close()


def _seconds_until(deadline: float) -> float | None:
    return None if deadline == math.inf else max(deadline - time.monotonic(), 0)


def serve(channel: Connection) -> None:
    channel.send(None)
    options: Options = channel.recv()
    try:
        with closing(Server(options.python)) as server:
            runner_of = runners_on(lambda: server, options)
            while True:
                task: Task = channel.recv()
                channel.send(examine(task, runner_of(task.failure.cell.target), options))
    except Exception as error:
        channel.send(f"{type(error).__name__}: {error}")
