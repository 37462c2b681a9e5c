"""Follows a script into the processes that it starts, as far as they are ranks of a DTensor."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path

_STARTUP = """\
import sys, types
sys.modules.setdefault("zerodim", types.ModuleType("zerodim")).__path__ = [{root!r}]
from zerodim.conformance.tracer.program import follow_child
follow_child({folder!r})
"""


def announce(folder: str) -> None:
    """Python runs `sitecustomize` as it starts, whether torchrun or multiprocessing starts it."""
    root = str(Path(__file__).absolute().parents[2])
    Path(folder, "sitecustomize.py").write_text(_STARTUP.format(root=root, folder=folder))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (folder, os.getenv("PYTHONPATH"))))


def run_own_startup(folder: str) -> None:
    """The environment may have a `sitecustomize` too, which ours has hidden."""
    sys.path[:] = [path for path in sys.path if path != folder]
    if PathFinder.find_spec("sitecustomize"):
        del sys.modules["sitecustomize"]
        import_module("sitecustomize")
