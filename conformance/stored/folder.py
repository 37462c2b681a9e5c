"""Takes `--out` for one command, so that no other shares it."""

import fcntl
import os
from contextlib import ExitStack
from pathlib import Path

from zerodim.reference.errors import BadInput
from zerodim.reports import output


def claim(directory: str | Path) -> ExitStack:
    """Holds the folder until the result is closed, or the process ends. It removes nothing."""
    output.prepare(directory)
    with ExitStack() as held:
        descriptor = os.open(directory, os.O_RDONLY)
        held.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(
                f"another zerodim is writing to {directory}; choose another --out"
            ) from None
        return held.pop_all()
