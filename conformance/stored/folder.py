"""Takes `--out` for one run: nothing of an earlier run stays in it, and no other run shares it."""

import fcntl
import os
from contextlib import ExitStack, suppress
from pathlib import Path

from zerodim.conformance.stored import recording
from zerodim.reference.errors import BadInput, Failure
from zerodim.reports import output


def claim(
    directory: str | Path, keeps_recording: bool = False, keeps_report: bool = False
) -> ExitStack:
    """Holds the folder until the result is closed, or the process ends."""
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
        if not keeps_report:
            output.withdraw(directory)
        if not (keeps_recording or keeps_report):
            recording.withdraw(Path(directory))
        return held.pop_all()


def clear(directory: str | Path, keeps_recording: bool = False) -> None:
    """A job that publishes the folder must not show an earlier pass for a run that never began."""
    if os.path.isdir(directory):
        with suppress(BadInput, Failure):
            claim(directory, keeps_recording).close()
