"""What a traced process tells through shared memory, which needs neither a disk nor a clean end."""

from __future__ import annotations

import mmap
import os
import struct
from enum import IntEnum

RELAY = "<traced call>"
"""The name of a frame of the tracer's that stands at a line of the script."""
_FILE = "notes"
_NOTE_BYTES = 512
_COUNT = struct.Struct("<q")


class Note(IntEnum):
    REFUSAL = 0
    """Why the program cannot be started."""
    STARTED = 1
    """Any text, once the program has been found and compiled."""
    RUNNING = 2
    """The call that is under way, and its line."""
    SHORTFALL = 3
    """Why the tracer has left out calls that it was to record."""
    ERROR = 4
    """The exception that ended the program, as `Raised.summary` has it."""


_COUNT_AT = len(Note) * _NOTE_BYTES


def create(folder: str) -> None:
    """With real zeros: a write to a hole in the file would be fatal on a full disk."""
    with open(os.path.join(folder, _FILE), "wb") as file:
        file.write(bytes(_COUNT_AT + _COUNT.size))


class Notes:
    def __init__(self, folder: str | None) -> None:
        """Without a folder, no other process sees them."""
        if folder is None:
            self._memory = mmap.mmap(-1, _COUNT_AT + _COUNT.size)
            return
        with open(os.path.join(folder, _FILE), "r+b") as file:
            self._memory = mmap.mmap(file.fileno(), 0)

    def __getitem__(self, note: Note) -> str:
        data = self._memory[note * _NOTE_BYTES : (note + 1) * _NOTE_BYTES]
        return data.partition(b"\0")[0].decode(errors="replace")

    def __setitem__(self, note: Note, text: str) -> None:
        data, start = text.encode(errors="replace")[: _NOTE_BYTES - 1] + b"\0", note * _NOTE_BYTES
        self._memory[start : start + len(data)] = data

    @property
    def calls(self) -> int:
        """How many calls in scope the program has begun."""
        return int(_COUNT.unpack_from(self._memory, _COUNT_AT)[0])

    def count_calls(self, count: int) -> None:
        _COUNT.pack_into(self._memory, _COUNT_AT, self.calls + count)
