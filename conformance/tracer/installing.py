"""Puts the tracer between a script and the torch that it has just imported."""

from __future__ import annotations

import atexit
import os
import pickle
import threading
from typing import Any

import torch
from torch import overrides

from zerodim.conformance.tracer.compiled import Compilations
from zerodim.conformance.tracer.exported import Exports
from zerodim.conformance.tracer.log import SCOPE, Log
from zerodim.conformance.tracer.modes import aside
from zerodim.conformance.tracer.recorder import CallRecorder
from zerodim.conformance.tracer.repeats import Repeats
from zerodim.conformance.tracer.rerun import Reruns
from zerodim.conformance.tracer.watcher import Watcher


def watch(folder: str, is_in_child: bool) -> None:
    with open(os.path.join(folder, SCOPE), "rb") as file:
        scope = pickle.load(file)
    recorder, reruns = CallRecorder(Log(folder), scope, Repeats()), Reruns()
    if is_in_child:
        Watcher(recorder, None, is_in_child).__enter__()
        return
    Compilations(recorder, reruns).install()
    Exports(recorder, reruns).install()
    atexit.register(recorder.log.flush)
    os.register_at_fork(after_in_child=lambda: atexit.unregister(recorder.log.flush))
    _hide_from_layers()
    thread: Any = threading.Thread
    start = thread._bootstrap_inner

    def start_watched(started: Any) -> None:
        with Watcher(recorder, reruns):
            start(started)

    thread._bootstrap_inner = start_watched
    Watcher(recorder, reruns).__enter__()


def _hide_from_layers() -> None:
    """Attention layers ask for overrides, and would leave their fast path for the watcher."""
    has_override = overrides.has_torch_function

    def has_other_override(values: Any) -> Any:
        if torch.compiler.is_compiling():
            return has_override(values)
        with aside():
            return has_override(values)

    overrides.has_torch_function = has_other_override
    torch.jit._builtins._register_builtin(has_other_override, "aten::has_torch_function")
