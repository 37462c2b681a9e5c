"""What a traced process writes down, in a way that outlives it."""

from __future__ import annotations

import os
import pickle
from collections import Counter
from collections.abc import Iterator
from enum import Enum
from typing import Any, NamedTuple

from zerodim.conformance.executor.protocol import Facts, Snapshot
from zerodim.conformance.tracer.notes import Note, Notes
from zerodim.reference.case import Case

SCOPE, RECORDS = "scope", "records"
"""The files of the folder that both processes use."""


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
    number: int
    """Among the calls in scope. One call may make several cases."""


class Ended(NamedTuple):
    snapshot: Snapshot | None
    """None if the call turned out not to be one that can be judged."""


class Counts(NamedTuple):
    """Of the calls that were not recorded since the last such record, by reason and call."""

    skipped: dict[tuple[str, str], int]


class Log:
    def __init__(self, folder: str) -> None:
        self._file = open(os.path.join(folder, RECORDS), "ab", buffering=0)  # noqa: SIM115
        self.notes = Notes(folder)
        self._skipped: Counter[tuple[str, str]] = Counter()
        self._has_failed = False

    def write(self, record: Begun | Ended | Counts) -> None:
        if self._skipped and type(record) is Begun:
            self.flush()
        try:
            data = pickle.dumps(record, protocol=4)
            # Nothing can follow a record that was cut short.
            while data and not self._has_failed:
                data = data[self._file.write(data) :]
        except Exception as error:
            self._has_failed = True
            self.notes[Note.SHORTFALL] = f"the tracer could not write its records: {error}"

    def skip(self, reason: str, call: str) -> None:
        self._skipped[reason, call] += 1

    def flush(self) -> None:
        counts, self._skipped = self._skipped, Counter()
        self.write(Counts(dict(counts)))

    def fall_short(self, reason: str) -> None:
        self.notes[Note.SHORTFALL] = self.notes[Note.SHORTFALL] or reason


def records_in(folder: str) -> Iterator[Any]:
    path = os.path.join(folder, RECORDS)
    if os.path.exists(path):
        with open(path, "rb") as file:
            while True:
                try:
                    yield pickle.load(file)
                except (EOFError, pickle.UnpicklingError):
                    return
