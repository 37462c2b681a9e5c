"""Runs a script under the tracer, and keeps what it wrote down."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from zerodim.conformance import tracer
from zerodim.conformance.engine.trace_shares import joined
from zerodim.conformance.executor.processes import ending_of
from zerodim.conformance.executor.protocol import Died, Snapshot
from zerodim.conformance.tracer import log, notes
from zerodim.conformance.tracer.log import Compared, Counts, Recorded, Treatment
from zerodim.conformance.tracer.notes import Note, Notes
from zerodim.reference.errors import BadInput, CannotFinish
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.operators.op import Op
from zerodim.reference.operators.tags import Tag

_FROM_OUTSIDE = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL, signal.SIGQUIT)
_WRITES = (
    *("setitem", "fill_diagonal_", "index_fill", "index_fill_", "index_put", "index_add", "put"),
    *("scatter", "scatter_", "scatter_add", "scatter_reduce", "pad", "constant_pad_nd"),
    *("pad_sequence", "index_copy", "index_reduce", "masked_scatter"),
)
"""The fills and indexed writes whose elements depend on their places, so that no sample will do."""


class Trace(NamedTuple):
    calls: list[Recorded]
    functions: list[Compared]
    origins: set[str]
    """Of the distinct calls with a scalar or a zero-dim tensor, recorded or not."""
    skipped: Counter[tuple[str, str]]
    """Calls that were not recorded, by reason and call."""
    status: int
    """The script's own."""
    died_in: str
    """The call and its line, if a signal ended the script inside one."""
    in_scope: int
    """How many calls were in scope, recorded or not."""
    shortfall: str
    error: str
    """Both as in `Note`."""

    @property
    def was_stopped(self) -> bool:
        return -self.status in _FROM_OUTSIDE


def _treatment(call: str, op: Op) -> Treatment:
    if Tag.METADATA in op.tags or "empty" in op.name or op.name in ("requires_grad", "_version"):
        return Treatment.IGNORED
    if Tag.FACTORY in op.tags and "like" not in op.name:
        return Treatment.FACTORY
    if op.name in _WRITES:
        return Treatment.WRITE
    if Tag.FILL in op.tags and not op.name.startswith("_foreach_"):
        return Treatment.FILL
    if Tag.POINTWISE in op.tags or (op.name == "random" and "feature" not in call):
        return Treatment.BY_ELEMENT
    return Treatment.WHOLE if op.handwritten or Tag.FORMULA in op.tags else Treatment.ZERO_DIM


def traced(python: str | None, words: Sequence[str], on_start: Callable[[], None]) -> Trace:
    """`on_start` is called once the program has shown that it can be traced."""
    with tempfile.TemporaryDirectory(prefix="zerodim-") as folder:
        told, process = _launched(python or sys.executable, words, folder)
        with _passing_signals_to(process), _ending_with_us(process, folder):
            while process.returncode is None and not (told[Note.STARTED] and told.calls):
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.1)
            if process.returncode is None:
                on_start()
            status = process.wait()
        if told[Note.REFUSAL] and -status not in _FROM_OUTSIDE:
            raise BadInput(f"cannot run {name_of(words)}: {told[Note.REFUSAL]}")
        return _read(folder, told, status)


def name_of(words: Sequence[str]) -> str:
    return " ".join(words[:2]) if words[0] == "-m" else words[0]


def _launched(
    python: str, words: Sequence[str], folder: str
) -> tuple[Notes, "subprocess.Popen[bytes]"]:
    scope = {call: _treatment(call, form.op) for call, form in SNAPSHOT.forms.items()}
    try:
        Path(folder, log.SCOPE).write_bytes(pickle.dumps(scope, protocol=4))
        notes.create(folder)
    except OSError as error:
        raise CannotFinish(f"the tracer cannot write to {folder}: {error.strerror}") from None
    told = Notes(folder)
    # The launcher takes this back, if it gets that far.
    told[Note.REFUSAL] = f"{python} cannot run the tracer (Python 3.9 or later)"
    launcher = Path(tracer.__file__).resolve().with_name("launcher.py")
    try:
        return told, subprocess.Popen([python, str(launcher), folder, *words], close_fds=False)
    except OSError as error:
        raise BadInput(f"cannot run --python {python}: {error.strerror}") from None


def _read(folder: str, told: Notes, status: int) -> Trace:
    calls, functions, origins, skipped = [], [], set(), Counter[tuple[str, str]]()
    for record in log.records_in(folder, log.RECORDS):
        if type(record) is Counts:
            skipped.update(record.skipped)
            origins |= record.origins
        elif type(record) is Compared:
            functions.append(record)
        else:
            calls.append(record)
    has_crashed = status < 0 and -status not in _FROM_OUTSIDE
    running = list(log.records_in(folder, log.RUNNING)) if has_crashed else []
    for begun in running:
        death = Snapshot(len(begun.case.steps) - 1, Died(ending_of(status)), None)
        calls.append(Recorded(begun, death))
    died_in = told[Note.RUNNING] if has_crashed and not running else ""
    wrapped, left_out = joined(log.records_in(folder, log.SHARES))
    calls += [Recorded(*call) for call in wrapped]
    skipped += left_out
    in_scope = told.calls + len(wrapped) + left_out.total()
    ending = status, died_in, in_scope, told[Note.SHORTFALL], told[Note.ERROR]
    return Trace(calls, functions, origins, skipped, *ending)


@contextmanager
def _ending_with_us(process: "subprocess.Popen[bytes]", folder: str) -> Iterator[None]:
    """SIGKILL cannot be passed on. A shell that waits on a pipe sees this process go."""
    command = ["/bin/sh", "-c", 'read line; kill -KILL "$0"; rm -r "$1"', str(process.pid), folder]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as guard:
        try:
            yield
        finally:
            guard.kill()
            process.kill()


@contextmanager
def _passing_signals_to(process: "subprocess.Popen[bytes]") -> Iterator[None]:
    """The script decides what a signal means. A terminal sends it Ctrl-C by itself."""

    def pass_on(number: int, frame: object) -> None:
        if number != signal.SIGINT or not os.isatty(0):
            process.send_signal(number)

    wanted = [number for number in _FROM_OUTSIDE[:3] if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, pass_on) for number in wanted}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
