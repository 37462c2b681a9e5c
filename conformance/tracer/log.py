"""What a traced process writes down, in a way that outlives it."""

from __future__ import annotations

import mmap
import os
import pickle
from collections import Counter
from collections.abc import Iterator
from enum import Enum
from typing import Any, NamedTuple

from zerodim.conformance.executor.protocol import Facts, Snapshot
from zerodim.reference.case import Case

SCOPE, RECORDS, RUNNING = "scope", "records", "running"
"""The files of the folder that both processes use."""
_RUNNING_BYTES = 512


class Treatment(Enum):
    """What to do with a call that is in scope."""

    BY_ELEMENT = "a large call is judged on some of its elements"
    FACTORY = "the same, with its size changed to theirs"
    WHOLE = "it is judged if it is small"
    ZERO_DIM = "it is judged if it is small, and has an operand of one element"
    IGNORED = "it only tells metadata"


class Begun(NamedTuple):
    """Written before the call, which may kill the process."""

    case: Case
    facts: Facts
    site: str
    size: int = 0
    """The elements of the real call, if the case has a sample of them."""


class Ended(NamedTuple):
    snapshot: Snapshot | None
    """None if the call turned out not to be one that can be judged."""


class Counts(NamedTuple):
    """Of the calls that were not recorded since the last such record, by reason and call."""

    skipped: dict[tuple[str, str], int]


class Log:
    def __init__(self, folder: str) -> None:
        self._file = open(os.path.join(folder, RECORDS), "ab", buffering=0)  # noqa: SIM115
        with open(os.path.join(folder, RUNNING), "w+b") as shared:
            shared.truncate(_RUNNING_BYTES)
            self._running = mmap.mmap(shared.fileno(), _RUNNING_BYTES)
        self._skipped: Counter[tuple[str, str]] = Counter()
        self._unwritten = 0

    def write(self, record: Begun | Ended | Counts) -> None:
        if self._unwritten and type(record) is Begun:
            self.flush()
        self._file.write(pickle.dumps(record, protocol=4))

    def skip(self, reason: str, call: str) -> None:
        self._skipped[reason, call] += 1
        self._unwritten += 1

    def flush(self) -> None:
        counts, self._skipped, self._unwritten = self._skipped, Counter(), 0
        self.write(Counts(dict(counts)))

    def running(self, label: bytes) -> None:
        """Names the call that is under way, or with no bytes says that none is."""
        label = label[: _RUNNING_BYTES - 1] + b"\0"
        self._running[: len(label)] = label


def records_in(folder: str) -> Iterator[Any]:
    path = os.path.join(folder, RECORDS)
    if os.path.exists(path):
        with open(path, "rb") as file:
            while True:
                try:
                    yield pickle.load(file)
                except (EOFError, pickle.UnpicklingError):
                    return


def last_running(folder: str) -> str:
    path = os.path.join(folder, RUNNING)
    if not os.path.exists(path):
        return ""
    with open(path, "rb") as file:
        return file.read().partition(b"\0")[0].decode(errors="replace")
