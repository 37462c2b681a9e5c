"""Runs a script under the tracer, and keeps what it wrote down."""

import os
import pickle
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from zerodim.conformance import tracer
from zerodim.conformance.executor.processes import ending_of
from zerodim.conformance.executor.protocol import Died, Snapshot
from zerodim.conformance.tracer import log
from zerodim.conformance.tracer.log import Begun, Counts, Treatment
from zerodim.reference.errors import BadInput
from zerodim.reference.forms import Form
from zerodim.reference.laws.forms import FAMILY
from zerodim.reference.operation import CALLS
from zerodim.reference.programs.choices import acts_by_element

_FROM_OUTSIDE = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL, signal.SIGQUIT)


class Trace(NamedTuple):
    calls: list[tuple[Begun, Snapshot]]
    skipped: Counter[tuple[str, str]]
    """Calls that were not recorded, by reason and call."""
    status: int
    """The script's own."""
    died_in: str
    """The call and its line, if a signal ended the script inside one."""

    @property
    def was_stopped(self) -> bool:
        return -self.status in _FROM_OUTSIDE


def _treatment(form: Form) -> Treatment:
    name, family = form.operation.name, form.operation.family
    if (
        family in ("metadata", "promotion")
        or "empty" in name
        or name in ("requires_grad", "_version")
    ):
        return Treatment.IGNORED
    if family == "factory" and "like" not in name:
        return Treatment.FACTORY
    if acts_by_element(name, family) and form.call not in _BY_PLACE:
        return Treatment.BY_ELEMENT
    return Treatment.ZERO_DIM if family == FAMILY else Treatment.WHOLE


_BY_PLACE = ("torch.nn.init.eye_", "torch.nn.init.dirac_")
"""They fill, but not every element alike."""


def traced(python: str | None, words: Sequence[str], folder: str) -> Trace:
    scope = {call: _treatment(form) for call, form in CALLS.items()}
    Path(folder, log.SCOPE).write_bytes(pickle.dumps(scope, protocol=4))
    launcher = Path(tracer.__file__).resolve().with_name("launcher.py")
    try:
        process = subprocess.Popen(
            [python or sys.executable, str(launcher), folder, *words], close_fds=False
        )
    except OSError as error:
        raise BadInput(f"cannot run --python {python}: {error.strerror}") from None
    with _passing_signals_to(process):
        status = process.wait()
    calls, skipped, begun = [], Counter[tuple[str, str]](), None
    for record in log.records_in(folder):
        if type(record) is Counts:
            skipped.update(record.skipped)
        elif type(record) is Begun:
            begun = record
        elif begun:
            calls += [(begun, record.snapshot)] * (record.snapshot is not None)
            begun = None
    has_crashed = status < 0 and -status not in _FROM_OUTSIDE
    if begun and has_crashed:
        calls.append((begun, Snapshot(len(begun.case.steps) - 1, Died(ending_of(status)), None)))
    return Trace(
        calls, skipped, status, log.last_running(folder) if has_crashed and not begun else ""
    )


@contextmanager
def _passing_signals_to(process: "subprocess.Popen[bytes]") -> Iterator[None]:
    """The script decides what a signal means. A terminal sends it Ctrl-C by itself."""

    def pass_on(number: int, frame: object) -> None:
        if number != signal.SIGINT or not os.isatty(0):
            process.send_signal(number)

    wanted = [each for each in _FROM_OUTSIDE[:3] if signal.getsignal(each) != signal.SIG_IGN]
    previous = {each: signal.signal(each, pass_on) for each in wanted}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
