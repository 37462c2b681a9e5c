"""Keeps a reader that has gone, or a full disk behind the output, from changing the verdict."""

import io
import os
import sys
from contextlib import suppress
from typing import Any


class _Forgiving(io.FileIO):
    has_failed = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self.has_failed else super().write(data)
        except OSError as error:
            self.has_failed = True
            # A closed pipe is how `head` says that it has enough.
            if not isinstance(error, BrokenPipeError):
                with suppress(OSError):
                    os.write(2, f"zerodim: the output is cut short: {error.strerror}\n".encode())
            return len(data)


def protect() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is not None and stream is getattr(sys, f"__{name}__"):
            raw = io.BufferedWriter(_Forgiving(stream.fileno(), "w", closefd=False))
            own = io.TextIOWrapper(raw, stream.encoding, "backslashreplace", line_buffering=True)
            setattr(sys, name, own)
