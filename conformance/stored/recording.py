"""Recordings: every case of a run with what the target did, to be judged again anywhere.

The lines are a header, then for each cell its name and its cases, and last `{"end": true}`.
"""

import json
import lzma
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from zerodim.conformance.executor.protocol import Facts, Observation
from zerodim.conformance.stored import values
from zerodim.conformance.stored.files import require_format
from zerodim.conformance.stored.recorded_cases import require_sound
from zerodim.reference.case import Case
from zerodim.reference.editions import release_of
from zerodim.reference.errors import BadInput
from zerodim.reports import output, storage
from zerodim.reports.results import Environment, Finding, Results, Run

FILE_NAME = "recording.jsonl.xz"
FORMAT = 1

_LONGEST_LINE = 64 << 20
_STORED_FACTS = {
    "patience" if name == "timeout" else name: name
    for name in Facts._fields
    if name not in ("adapter", "optimizers")
}
"""By key, the field. An adapter's source would end up in a script, and only plans need classes."""
_compact = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=vars).encode


@dataclass
class Header:
    run: Run
    environments: list[Environment]
    baseline: str = ""
    causes: list[Finding] = field(default_factory=list)
    """The new findings' conditions, which took the device to find."""


class Section(NamedTuple):
    """The start of one cell's cases."""

    facts: Facts
    op: str
    dtype: str


class Observed(NamedTuple):
    case: Case
    observation: Observation
    line: int


class Skipped(NamedTuple):
    cases: int
    reason: str


class CellRecording:
    """A worker's lines for one cell."""

    def __init__(self, facts: Facts, op: str, dtype: str) -> None:
        self._packer = zlib.compressobj(1)
        self._packed = bytearray()
        self._add({"op": op, "dtype": dtype, "facts": facts_as_json(facts)})

    def observed(self, case: Case, observation: Observation) -> None:
        self._add([values.encode(case), values.encode(observation)])

    def skipped(self, count: int, reason: str) -> None:
        self._add({"skipped": count, "reason": reason})

    def packed(self) -> bytes:
        return bytes(self._packed + self._packer.flush())

    def _add(self, line: object) -> None:
        self._packed += self._packer.compress(_compact(line).encode() + b"\n")


class RecordingWriter:
    """The controller's side. It holds only compressed bytes, a few for each case."""

    def __init__(self, directory: Path) -> None:
        self._path = directory / FILE_NAME
        if self._path.exists() and not _is_recording(self._path):
            raise output.not_ours("the recording", self._path)
        # The default preset is several times slower, and would hold up the workers.
        self._packer = lzma.LZMACompressor(preset=3)
        self._body = bytearray()

    def add(self, packed: bytes) -> None:
        self._body += self._packer.compress(zlib.decompress(packed))

    def write(self, results: Results, baseline: str, causes: list[Finding]) -> None:
        header = {"format": FORMAT, "generator": "zerodim", "content": "recording"}
        header |= vars(Header(results.run, results.environments, baseline, causes))
        # The header is known last, so it is an xz stream of its own. Readers join streams.
        start = lzma.compress(_compact(header).encode() + b"\n")
        end = self._packer.compress(b'{"end":true}\n') + self._packer.flush()
        output.write_atomically(self._path, start + self._body + end)


def withdraw(directory: Path) -> None:
    if _is_recording(directory / FILE_NAME):
        (directory / FILE_NAME).unlink()


def _is_recording(path: Path) -> bool:
    try:
        with lzma.open(path) as file:
            return b'"generator":"zerodim"' in file.read(100)
    except (OSError, EOFError, lzma.LZMAError):
        return False


class Recording:
    def __init__(self, path: Path) -> None:
        self.path = path / FILE_NAME if path.is_dir() else path
        self._lines = self._read()
        header: Any = next(self._lines, (0, None))[1]
        require_format(header, FORMAT, str(self.path), "recording")
        if header.get("content") != "recording":
            raise BadInput(f"{self.path}: not a zerodim recording; make one with `run --record`")
        try:
            self.header = storage.converted(header, Header)
        except ValueError as error:
            raise self.damaged(1, error) from None

    def damaged(self, line: int, cause: object) -> BadInput:
        return BadInput(f"{self.path}, line {line}: damaged recording: {cause}")

    def __iter__(self) -> Iterator[Section | Observed | Skipped]:
        number = 1
        for number, line in self._lines:
            if line == {"end": True}:
                for later, _ in self._lines:
                    raise self.damaged(later, "data follows the end of the recording")
                return
            try:
                entry = _entry(line, number)
            except (ValueError, TypeError, AttributeError, BadInput) as error:
                raise self.damaged(number, error) from None
            if number == 2 and type(entry) is not Section:
                raise self.damaged(number, "expected an operation and a dtype")
            yield entry
        raise self.damaged(number, "it is cut short")

    def _read(self) -> Iterator[tuple[int, Any]]:
        number = 1
        try:
            with open(self.path, "rb") as raw:
                unpacked = raw.peek(1)[:1] == b"{"
                with raw if unpacked else lzma.open(raw) as file:
                    while line := file.readline(_LONGEST_LINE):
                        if len(line) == _LONGEST_LINE:
                            raise ValueError(
                                f"a line of more than the limit of {len(line) >> 20} MiB"
                            )
                        if line.strip():
                            yield number, json.loads(line)
                        number += 1
        except OSError as error:
            raise BadInput(f"cannot read the recording {self.path}: {error.strerror}") from None
        except (EOFError, lzma.LZMAError, ValueError, RecursionError) as error:
            if number == 1:
                raise BadInput(f"{self.path}: not a zerodim recording ({error})") from None
            cause = "it is cut short" if isinstance(error, EOFError) else error
            raise self.damaged(number, cause) from None


def _entry(line: Any, number: int) -> Section | Observed | Skipped:
    match line:
        case [case, observation]:
            case, observation = values.decode(["()", case, observation])
            require_sound(case, observation)
            return Observed(case, observation, number)
        case {"op": str(op), "dtype": str(dtype), "facts": dict(known)}:
            return Section(facts_from(known), op, dtype)
        case {"skipped": int(count), "reason": str(reason)} if count > 0:
            return Skipped(count, reason)
    raise ValueError("expected a case, or an operation and a dtype")


def facts_as_json(facts: Facts) -> dict[str, object]:
    return {key: values.encode(getattr(facts, name)) for key, name in _STORED_FACTS.items()}


def facts_from(known: dict[str, Any]) -> Facts:
    fields = {name: known[key] for key, name in _STORED_FACTS.items() if key in known}
    facts = Facts(**{name: values.decode(data) for name, data in fields.items()})
    require_sound_facts(facts)
    return facts


def require_sound_facts(facts: Facts) -> None:
    release_of(facts.torch)
    # These are written into repro scripts.
    names = re.fullmatch(r"[\w.:@+-]+ [\w:]+", facts.target + " " + facts.device)
    if not names or type(facts.threads) is not int:
        raise ValueError("expected the name of a target, a device and a count of threads")
