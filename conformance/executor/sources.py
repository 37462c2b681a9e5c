"""In a worker, lists the files that decide what is tested."""

from __future__ import annotations

import builtins
import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any

_NO_SOURCE = re.compile(r"^/(proc|sys|dev)/|\.(dist|egg)-info/")
_CACHE = re.compile(r"/(\.cache|\.triton|torchinductor_[^/]*)/")


class Sources:
    def __init__(self) -> None:
        self._found: set[str] = set()
        self._read_by_kernels: set[str] = set()
        self._written: set[str] = set()
        self._reported: set[str] = set()
        self._modules = 0
        self._library_size: list[bytes] = []

    @contextmanager
    def watching(self, kernels: bool = False) -> Iterator[None]:
        """Notes what is read meanwhile, as a module or a kernel may load its settings."""
        # An audit hook could not be taken off again, and would run at every call of `id`.
        plain, read = open, self._read_by_kernels if kernels else self._found
        vars(builtins)["open"] = vars(io)["open"] = partial(self._open, plain, read)
        try:
            yield
        finally:
            vars(builtins)["open"] = vars(io)["open"] = plain

    def _open(self, plain: Any, read: set[str], /, file: Any, *rest: Any, **options: Any) -> Any:
        opened = plain(file, *rest, **options)
        if not isinstance(file, int):
            (self._written if opened.writable() else read).add(os.path.abspath(os.fsdecode(file)))
        return opened

    def added(self) -> list[str]:
        """The modules, libraries and other files that have come in since the last time."""
        if len(sys.modules) != self._modules:
            self._modules = len(sys.modules)
            for module in sys.modules.copy().values():
                # Asking for the attribute would wake a lazy module.
                if type(path := getattr(module, "__dict__", {}).get("__file__")) is str:
                    self._found.add(path)
        self._found.update(filterfalse(_is_a_compilers, self._read_by_kernels - self._written))
        self._found.update(sys.modules["torch"].ops.loaded_libraries, self._mapped_libraries())
        added = self._found - self._reported
        self._reported |= added
        self._found, self._read_by_kernels = set(), set()
        return [os.path.abspath(path) for path in added if not _NO_SOURCE.search(path)]

    def _mapped_libraries(self) -> list[str]:
        """The list is slow to read, so that is done only when the libraries' total size changes."""
        if sys.platform != "linux":
            return []
        size = re.findall(rb"VmLib:.*", Path("/proc/self/status").read_bytes())
        if size and size == self._library_size:
            return []
        self._library_size = size
        return re.findall(r" r-xp [^/\n]*(/.*)", os.fsdecode(Path("/proc/self/maps").read_bytes()))


def _is_a_compilers(path: str) -> bool:
    """A compiler reads its cache, and all of torch's source to make a key for that."""
    caches = [folder for name, folder in os.environ.items() if name.endswith("_CACHE_DIR")]
    folders = filter(None, (*sys.modules["torch"].__path__, *caches))
    return bool(_CACHE.search(path)) or any(map(Path(path).is_relative_to, folders))
