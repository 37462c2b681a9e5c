"""What an unfinished run has done so far, so that `--resume` can go on from there.

The lines are a header, and then the events of each item that ended.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from zerodim.conformance import __version__
from zerodim.conformance.engine.events import Event, decoded, encoded
from zerodim.conformance.plan.options import Options, options_from
from zerodim.conformance.stored import baseline
from zerodim.reference.errors import BadInput
from zerodim.reports import output
from zerodim.reports.storage import converted

_FILE_NAME = "unfinished.jsonl"
_HEADER = {"format": 2, "generator": "zerodim", "content": "unfinished run", "version": __version__}

_FIELDS = {
    **{
        name: name
        for name in ("python", "strict", "profile", "seed", "baseline", "record", "programs")
    },
    "target": "targets",
    "import": "imports",
    "op": "ops",
    "dtype": "dtypes",
    "time": "seconds",
    "shard": "part",
    "fail-on": "fail_on",
    "update-baseline": "update_baseline",
}
"""By flag, where the options keep it."""


class Journal:
    def __init__(self, directory: Path) -> None:
        self.path = directory / _FILE_NAME
        self._is_kept = False
        if self.path.exists() and output.is_foreign(self.path):
            raise output.not_ours("the run", self.path)

    def begin(self, options: Options) -> None:
        output.write_atomically(self.path, encoded({**_HEADER, "options": options}) + b"\n")
        self._is_kept = True

    def add(self, events: Sequence[Event]) -> None:
        try:
            if self._is_kept:
                with self.path.open("ab") as file:
                    file.write(encoded(events) + b"\n")
        except OSError:
            # The run goes on without it. A full disk is reported when the report is written.
            self._is_kept = False

    def events(self) -> Iterator[Event]:
        """Those stored. The journal then goes on from the last line that is whole."""
        with self.path.open("r+b") as file:
            whole = len(file.readline())
            for number, line in enumerate(file, 2):
                if not line.endswith(b"\n"):
                    break
                try:
                    events = decoded(line)
                except ValueError as error:
                    raise BadInput(f"{self.path}, line {number}: damaged: {error}") from None
                yield from events
                whole += len(line)
            file.truncate(whole)
        self._is_kept = True

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)


def options_of_run(flags: Mapping[str, Any]) -> Options:
    given = options_from(flags)
    if not flags.get("resume"):
        return given
    stored = _stored(Path(given.out) / _FILE_NAME)
    for flag, name in _FIELDS.items():
        if flags.get(flag) and getattr(given, name) != getattr(stored, name):
            raise BadInput(
                f"--{flag} differs from that of the run in {given.out}. Leave it out: --resume "
                "takes the options of that run"
            )
    if stored.baseline:
        text = baseline.read(stored.baseline) if os.path.exists(stored.baseline) else ""
        if replace(stored, baseline_text=text).baseline_digest != stored.baseline_digest:
            raise BadInput(f"cannot resume: the baseline {stored.baseline} has changed")
    return replace(stored, out=given.out, resumes=True)


def _stored(path: Path) -> Options:
    try:
        with path.open("rb") as file:
            header = json.loads(file.readline())
        options = header.pop("options")
        if header != _HEADER:
            raise BadInput(
                f"cannot resume: {path} is of zerodim {header['version']}, whose cases differ. "
                "Finish the run with that version, or start it again"
            )
        return converted(options, Options)
    except OSError as error:
        cause = "no unfinished run is there" if type(error) is FileNotFoundError else error.strerror
        raise BadInput(f"cannot resume from {path.parent}: {cause}") from None
    except (ValueError, LookupError, AttributeError, TypeError) as error:
        raise BadInput(f"{path}, line 1: damaged: {error}") from None
