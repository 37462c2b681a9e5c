"""What a run tests, in digests, so that it is resumed only on the same."""

import os
import re
import tempfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from zerodim.conformance.runner.runner import Runner
from zerodim.reference.errors import BadInput
from zerodim.reports.text import listed

_MOST_BYTES = 16 << 20
"""Of each file. A larger library has its build id and its symbols there."""
_FACTS = ("torch", "python", "platform", "device", "hardware", "capability")
_SETTING = re.compile(r"(PY)?TORCH|(ATEN|TRITON|MKL|DNNL|ONEDNN|CUBLAS|NVIDIA_TF32)_|(CC|CXX)$")
_QUOTED_NAME = re.compile(rb"""["']([A-Z][A-Z0-9_]+)["']""")


class Fingerprint:
    """By name, the digests of the targets, of the files that they load, and of their settings."""

    def __init__(self, runners: Sequence[Runner]) -> None:
        self._runners = runners
        self._digests: dict[str, str] = {}
        self._told: set[str] = set()
        self._packages = {
            re.split(r"[.:]", name)[0]
            for runner in runners
            for name in (*runner.executor.imports, *(path for _, path in runner.facts.hooks))
        } - {"torch"}
        self._add_variables(filter(_SETTING.match, os.environ))
        for facts in (runner.facts for runner in runners):
            for name in _FACTS:
                self._digests[f"the {name} of {facts.target}"] = getattr(facts, name)
        self._add_loaded()

    def added(self) -> dict[str, str]:
        """Since the last time: a kernel may load a module only when it is called."""
        self._add_loaded()
        added = {name: self._digests[name] for name in self._digests.keys() - self._told}
        self._told.update(added)
        return added

    def require(self, earlier: Mapping[str, Sequence[str]], is_remote: bool) -> None:
        """`earlier` has each digest that a name had. Remote workers differ among themselves."""
        self._add_files(filter(os.path.isabs, earlier))
        now = self._digests
        changed = [name for name in now if now[name] not in earlier.get(name, ())]
        if not is_remote:
            changed += [name for name in earlier if name not in now and not _is_scratch(name)]
        if changed:
            raise BadInput(
                f"cannot resume: what the run tests has changed ({listed(sorted(changed), 3)}). "
                "Undo that, or start the run again"
            )

    def _add_loaded(self) -> None:
        for runner in self._runners:
            self._add_files(runner.executor.added_sources())

    def _add_files(self, paths: Iterable[str]) -> None:
        for path in paths:
            if path in self._digests or not (os.path.isfile(path) and os.access(path, os.R_OK)):
                continue
            with open(path, "rb") as file:
                start = file.read(_MOST_BYTES)
            self._digests[path] = f"{os.path.getsize(path)} {zlib.crc32(start):x}"
            if path.endswith(".py") and self._is_the_users(path):
                self._add_variables(map(bytes.decode, _QUOTED_NAME.findall(start)))

    def _is_the_users(self, path: str) -> bool:
        installed = re.search(r"/lib(?:64)?/python3[^/]*/(?:\w+-packages/)?(\w+)", path)
        return not installed or installed[1] in self._packages

    def _add_variables(self, names: Iterable[str]) -> None:
        for name in os.environ.keys() & names:
            self._digests[f"${name}"] = f"{zlib.crc32(os.fsencode(os.environ[name])):x}"


def _is_scratch(name: str) -> bool:
    """Compilers and torch itself load modules that they write to the temporary folder."""
    path = Path(name)
    return path.is_relative_to(tempfile.gettempdir()) and not path.is_relative_to(Path.cwd())
