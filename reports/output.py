"""The report's folder: what goes in it, and how other people's files there stay safe.

A file at the top is zerodim's if it names zerodim as its generator. A repro or a draft is
zerodim's while it has the digest recorded in the manifest, so one that a person edits is theirs.
"""

import errno
import fcntl
import hashlib
import json
import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, count
from pathlib import Path

from zerodim.reference.errors import BadInput, CannotFinish
from zerodim.reports import junit, markdown, page, storage
from zerodim.reports.drafts import draft
from zerodim.reports.names import finding_names, identity
from zerodim.reports.overview import Overview
from zerodim.reports.results import Results

_MANIFEST = "manifest.json"
_TOP_FILES = (storage.FILE_NAME, "index.html", "junit.xml", "summary.md", _MANIFEST)
_FOLDERS = ("repros", "drafts")
_SIGNATURE = re.compile(rb'generator(": ?"|: |" content=")zerodim\b')


def prepare(directory: str | Path) -> None:
    """Fail before a run, rather than after it, if its report could not be written."""
    directory = Path(directory)
    try:
        if os.path.lexists(directory) and not directory.is_dir():
            raise BadInput(f"cannot write the report to {directory}: it is not a folder")
        directory.mkdir(parents=True, exist_ok=True)
        _refuse_foreign_files(directory)
        for folder in filter(Path.is_dir, [directory, *(directory / name for name in _FOLDERS)]):
            with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
                probe.write(b"0")
    except OSError as error:
        problem = CannotFinish if _is_full(error) else BadInput
        raise problem(f"cannot write the report to {directory}: {_cause(error)}") from None


def claim(directory: str | Path) -> ExitStack:
    """Holds the folder until the result is closed, or the process ends. It removes nothing."""
    prepare(directory)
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


def write(results: Results, directory: str | Path) -> None:
    """Write every report, and set each finding's `repro` and `draft` to its path."""
    directory = Path(directory)
    with _explained(directory):
        directory.mkdir(parents=True, exist_ok=True)
        _refuse_foreign_files(directory)
        files = _FindingFiles(directory)
        names = finding_names(results)
        drafts = {}
        for finding in results.findings:
            name = names[identity(finding)]
            source = finding.repro_source
            finding.repro = files.place(f"repros/{name}", ".py", source) if source else ""
            drafts[identity(finding)] = text = draft(finding, results)
            finding.draft = files.place(f"drafts/{name}", ".md", text)
        # The results go first: if the disk fills later, the rest can be rendered from them.
        write_atomically(directory / storage.FILE_NAME, _encoded(storage.to_text(results)))
        files.write()
        overview = Overview(results)
        write_atomically(directory / "index.html", _encoded(page.render(overview, drafts)))
        write_atomically(directory / "junit.xml", _encoded(junit.render(overview)))
        write_atomically(directory / "summary.md", _encoded(markdown.summary(overview)))


def withdraw(directory: str | Path) -> None:
    """Removes a report, but for the repros and drafts that a person has edited."""
    directory = Path(directory)
    with _explained(directory):
        _refuse_foreign_files(directory)
        for name in _TOP_FILES[:-1]:
            (directory / name).unlink(missing_ok=True)
        if (directory / _MANIFEST).exists():
            _FindingFiles(directory).write()


def write_atomically(path: str | Path, data: bytes) -> None:
    """A reader sees the old file or the new one, never a part of either."""
    path = Path(path)
    temporary = path.with_name(f".zerodim-{secrets.token_hex(8)}.tmp")
    with _explained(path):
        try:
            temporary.write_bytes(data)
            os.replace(temporary, path)
        except BaseException:
            with suppress(OSError):
                temporary.unlink()
            raise


class _FindingFiles:
    """The repros and drafts in one folder: those of the last run, and those of this one."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._wanted: dict[str, bytes] = {}
        recorded = self._read_manifest()
        # Only listed files are looked up, so a manifest cannot point outside these folders.
        present = (
            f"{folder}/{path.name}"
            for folder in _FOLDERS
            for path in (directory / folder).glob("*")
        )
        self._owned = {
            name: digest
            for name in present
            if (digest := recorded.get(name)) and digest == self._digest_on_disk(name)
        }

    def _read_manifest(self) -> dict[str, str]:
        try:
            return dict(json.loads((self._directory / _MANIFEST).read_bytes())["files"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return {}

    def _digest_on_disk(self, name: str) -> str:
        path = self._directory / name
        return _digest(path.read_bytes()) if path.is_file() and not path.is_symlink() else ""

    def place(self, stem: str, suffix: str, text: str) -> str:
        """Choose a path for `text` that holds nobody else's file."""
        data = _encoded(text)
        names = chain([stem + suffix], (f"{stem}.{number}{suffix}" for number in count(2)))
        name = next(
            name
            for name in names
            if name in self._owned
            or not os.path.lexists(self._directory / name)
            or self._digest_on_disk(name) == _digest(data)
        )
        self._wanted[name] = data
        return name

    def write(self) -> None:
        for name in self._owned.keys() - self._wanted.keys():
            (self._directory / name).unlink(missing_ok=True)
        digests = {name: _digest(data) for name, data in self._wanted.items()}
        changed = [name for name in digests if self._owned.get(name) != digests[name]]
        # Old versions go before the manifest forgets them, and new ones come after it knows them.
        # Wherever this is interrupted, the next run recognises all that is left.
        for name in changed:
            (self._directory / name).unlink(missing_ok=True)
        manifest = {"format": 1, "generator": "zerodim", "files": digests}
        write_atomically(self._directory / _MANIFEST, _encoded(json.dumps(manifest, indent=1)))
        for name in changed:
            (self._directory / name).parent.mkdir(exist_ok=True)
            write_atomically(self._directory / name, self._wanted[name])


def _refuse_foreign_files(directory: Path) -> None:
    foreign = [name for name in _TOP_FILES if is_foreign(directory / name)]
    foreign += [
        name
        for name in _FOLDERS
        if os.path.lexists(directory / name) and not (directory / name).is_dir()
    ]
    if foreign:
        raise not_ours("the report", directory / foreign[0])


def not_ours(writer: str, path: Path) -> BadInput:
    return BadInput(
        f"{writer} would replace {path}, which zerodim did not write; "
        "move it, or choose another --out"
    )


def is_foreign(path: Path) -> bool:
    if not path.is_file():
        return os.path.lexists(path)
    with path.open("rb") as file:
        return not _SIGNATURE.search(file.read(300))


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotFinish(f"cannot write {path}: {_cause(error)}") from None


def _is_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def _cause(error: OSError) -> str:
    return "the disk is full" if _is_full(error) else (error.strerror or str(error)).lower()


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
