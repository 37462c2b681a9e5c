"""Makes SIGTERM end a run as Ctrl-C does, and keeps both from tearing the report."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupts:
    def __init__(self) -> None:
        self.received = ""
        """The name of the first signal."""
        self._held = False
        self._previous: dict[int, Any] = {}

    def install(self) -> None:
        if threading.current_thread() is threading.main_thread():
            # What is ignored already, as under nohup, stays ignored.
            wanted = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
            self._previous = {number: signal.signal(number, self._handle) for number in wanted}

    def restore(self) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def ignore(self) -> None:
        """For the end of the run, when there is nothing left to stop."""
        self._held = True

    @contextmanager
    def deferred(self) -> Iterator[None]:
        self._held, before = True, self.received
        try:
            yield
        finally:
            self._held = False
        if self.received != before:
            raise KeyboardInterrupt

    def _handle(self, number: int, frame: object) -> None:
        self.received = self.received or signal.Signals(number).name
        if not self._held:
            raise KeyboardInterrupt
