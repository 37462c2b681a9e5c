"""What a traced process writes down, in a way that outlives it."""

from __future__ import annotations

import os
import pickle
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

from zerodim.conformance.executor.protocol import Facts, Raised, Snapshot
from zerodim.conformance.tracer.notes import Note, Notes
from zerodim.reference.case import Case, Step, TensorInput

RUNNING = "running"
"""The file of the calls that are under way, any of which may kill the process."""
SCOPE, RECORDS, SHARES = "scope", "records", "shares"
"""The files of the folder that both processes use."""
COMPILE, EXPORT = "torch.compile", "torch.export"
"""In place of a call's spelling, for a whole function."""
_MOST_BYTES = 1 << 29


class Treatment(Enum):
    """What to do with a call that is in scope."""

    BY_ELEMENT = "a large call is judged on some of its elements"
    FACTORY = "the same, with its size changed to theirs"
    FILL = "it is judged with its whole storage, or else on some of its elements"
    WRITE = "it is judged with its whole storage, also where that is large"
    WHOLE = "it is judged if it is small"
    ZERO_DIM = "the same, if it has a float or an operand of one element"
    IGNORED = "it only tells metadata"


class Begun(NamedTuple):
    case: Case
    facts: Facts
    site: str
    number: int
    """Among the calls in scope. One call may make several cases."""
    origin: str = ""
    """What tells distinct calls apart. Only one with a scalar or a zero-dim tensor has it."""
    is_autocast: bool = False


class Recorded(NamedTuple):
    begun: Begun
    snapshot: Snapshot
    part_of: int = 0
    """The number of the `backward` that ran it."""


class Shown(NamedTuple):
    """A part of a function's answer, and one of its elements."""

    dtype: str
    shape: tuple[int, ...]
    element: complex | None = None


class Difference(NamedTuple):
    path: str
    """As in `result[0]`."""
    due: Shown | Raised
    seen: Shown | Raised
    site: str
    """The line that made that part."""
    position: int = 0
    """Of the element, in row-major order."""


class Compared(NamedTuple):
    """A call of a compiled or exported function, beside an eager run of its Python."""

    call: str
    facts: Facts
    site: str
    number: int
    dtype: str
    source: str
    inner: list[Recorded]
    """The calls of the eager run."""
    is_identical: bool
    difference: Difference | None


class Counts(NamedTuple):
    """Of the calls that were not recorded since the last such record, by reason and call."""

    skipped: dict[tuple[str, str], int]
    origins: set[str]
    """Those that are new, whether their calls were recorded or not."""


class Drafted(NamedTuple):
    records: list[Recorded]
    counts: Counts
    calls: int
    shortfall: str


class Held(NamedTuple):
    """A dense copy of a tensor, or of this rank's part of it."""

    tensor: TensorInput
    reduction: str = ""
    """The one that a partial tensor is waiting for."""
    stated_dtype: str = ""


class Share(NamedTuple):
    """What one process saw of a call on wrapped tensors."""

    site: str
    turn: int
    """How often the line has made this call."""
    rank: int
    ranks: int
    facts: Facts
    steps: tuple[Step, ...]
    default_dtype: str
    before: Sequence[Held]
    result: Any = None
    """As in a snapshot, with a `Held` for each tensor."""
    after: Sequence[Held] = ()


class Log:
    """Any thread may write to it."""

    def __init__(self, folder: str | None) -> None:
        """Without a folder it is a draft, which another log may adopt."""
        self._folder = folder
        self.notes, self._lock = Notes(folder), threading.RLock()
        self._files = {
            name: os.open(os.path.join(folder, name), os.O_WRONLY | os.O_CREAT)
            for name in (RECORDS, RUNNING)
            if folder
        }
        self._draft: list[Any] = []
        self._running: dict[int, bytes] = {}
        self._skipped: Counter[tuple[str, str]] = Counter()
        self._met: set[str] = set()
        self._origins: set[str] = set()
        self._size, self._has_failed = 0, False

    @property
    def has_room(self) -> bool:
        """For large tensors. The other half is kept for small ones."""
        return self._size < _MOST_BYTES // 2

    def count_calls(self, count: int = 1) -> int:
        """Returns the number of the last."""
        with self._lock:
            self.notes.count_calls(count)
            return self.notes.calls

    def announce(self, begun: Begun | None) -> None:
        """This thread's call that is under way. It takes the place of the one before."""
        with self._lock:
            self._running.pop(threading.get_ident(), None)
            if begun and self._files:
                self._running[threading.get_ident()] = pickle.dumps(begun, protocol=4)
            self._put(RUNNING, b"".join(self._running.values()), 0)

    def write(self, record: Recorded | Compared) -> None:
        if not self._files:
            self._draft.append(record)
        elif self._size > _MOST_BYTES:
            self.fall_short(f"the tracer's records reached their bound of {_MOST_BYTES >> 20} MiB")
        else:
            self.flush()
            self._append(record)

    def flush(self) -> None:
        with self._lock:
            if self._skipped or self._origins:
                self._append(self._counts())

    def _counts(self) -> Counts:
        counts = Counts(dict(self._skipped), self._origins)
        self._skipped, self._origins = Counter(), set()
        return counts

    def _append(self, record: Any) -> None:
        data = pickle.dumps(record, protocol=4)
        with self._lock:
            self._put(RECORDS, data, self._size)
            self._size += len(data)

    def _put(self, name: str, data: bytes, offset: int) -> None:
        # Nothing can follow a record that was cut short.
        if self._has_failed or not self._files:
            return
        try:
            while data:
                written = os.pwrite(self._files[name], data, offset)
                data, offset = data[written:], offset + written
            os.ftruncate(self._files[name], offset)
        except OSError as error:
            self._has_failed = True
            self.notes[Note.SHORTFALL] = f"the tracer could not write its records: {error}"

    def write_share(self, record: Share | tuple[str, str]) -> None:
        """Or why a call is left out, and the call. Each process has a file of its own."""
        if not self._folder:
            return
        try:
            with open(os.path.join(self._folder, f"{SHARES}-{os.getpid()}"), "ab") as file:
                pickle.dump(record, file, protocol=4)
        except OSError as error:
            self.fall_short(f"the tracer could not write its records: {error}")

    def skip(self, reason: str, call: str, count: int = 1) -> None:
        with self._lock:
            self._skipped[reason, call] += count

    def meet(self, origin: str) -> None:
        if origin and origin not in self._met:
            with self._lock:
                self._met.add(origin)
                self._origins.add(origin)

    def fall_short(self, reason: str) -> None:
        self.notes[Note.SHORTFALL] = self.notes[Note.SHORTFALL] or reason

    def drafted(self) -> Drafted:
        return Drafted(self._draft, self._counts(), self.notes.calls, self.notes[Note.SHORTFALL])

    def adopt(self, draft: Drafted) -> list[Recorded]:
        """Counts the draft's calls as its own, and returns its records with their numbers here."""
        before = self.count_calls(draft.calls) - draft.calls
        for (reason, call), count in draft.counts.skipped.items():
            self.skip(reason, call, count)
        for origin in draft.counts.origins:
            self.meet(origin)
        self.fall_short(draft.shortfall)
        return [
            Recorded(begun._replace(number=before + begun.number), snapshot)
            for begun, snapshot, _ in draft.records
        ]


def records_in(folder: str, name: str) -> Iterator[Any]:
    for path in sorted(Path(folder).glob(f"{name}*")):
        with open(path, "rb") as file, suppress(EOFError, pickle.UnpicklingError):
            while True:
                yield pickle.load(file)
