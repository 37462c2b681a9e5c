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
from pathlib import Path
from typing import Any

_MAPS = Path("/proc/self/maps")
_NO_SOURCE = re.compile(r"^/(proc|sys|dev)/|\.(dist|egg)-info/")


class Sources:
    def __init__(self) -> None:
        self._found: set[str] = set()
        self._told: set[str] = set()
        self._modules = 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Counts what is read meanwhile, as a module may load its settings or its kernels."""
        # An audit hook could not be taken off again, and would run inside compiled functions.
        plain = open
        vars(builtins)["open"] = vars(io)["open"] = partial(self._open, plain)
        try:
            yield
        finally:
            vars(builtins)["open"] = vars(io)["open"] = plain

    def _open(self, plain: Any, /, file: Any, *rest: Any, **options: Any) -> Any:
        opened = plain(file, *rest, **options)
        if not (isinstance(file, int) or opened.writable()):
            self._found.add(os.path.abspath(os.fsdecode(file)))
        return opened

    def added(self) -> list[str]:
        """The modules, libraries and other files that have come in since the last time."""
        if len(sys.modules) != self._modules:
            self._modules = len(sys.modules)
            for module in sys.modules.copy().values():
                # Asking for the attribute would wake a lazy module.
                if type(path := getattr(module, "__dict__", {}).get("__file__")) is str:
                    self._found.add(path)
        self._found |= sys.modules["torch"].ops.loaded_libraries
        if sys.platform == "linux":
            self._found.update(re.findall(r" r-xp [^/\n]*(/.*)", os.fsdecode(_MAPS.read_bytes())))
        added = self._found - self._told
        self._told |= added
        return [os.path.abspath(path) for path in added if not _NO_SOURCE.search(path)]
