"""Runs the user's program as `python` would, and tells how it began and ended."""

from __future__ import annotations

import importlib.machinery
import os
import runpy
import sys
import types
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from zerodim.conformance.tracer import children
from zerodim.conformance.tracer.notes import RELAY, Note, Notes

_RUNNER: Any = runpy


class _AfterTorch:
    """Waits for the program's own `import torch`, before which it may set the environment."""

    def __init__(self, folder: str, notes: Notes, is_in_child: bool = False) -> None:
        self._folder, self._notes, self._is_in_child = folder, notes, is_in_child

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != ("torch.distributed.tensor" if self._is_in_child else "torch"):
            return None
        others = (
            finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self
        )
        spec: Any = next(filter(None, others), None)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_watch(module: Any) -> None:
                load(module)
                sys.meta_path.remove(self)
                try:
                    from zerodim.conformance.tracer.installing import watch

                    watch(self._folder, self._is_in_child)
                except Exception as error:
                    self._notes[Note.SHORTFALL] = f"the tracer could not start: {error!r}"

            spec.loader.exec_module = load_and_watch
        return spec


def _program(words: list[str]) -> Callable[[], object]:
    """Finds and compiles it, so that one which cannot start is told from one which fails."""
    main: Any = types.ModuleType("__main__")
    # The launcher's globals must outlive their place in sys.modules.
    sys.modules[f"{__package__}.launcher"], sys.modules["__main__"] = sys.modules["__main__"], main
    if words[0] == "-m":
        sys.argv, sys.path[0] = ["-m", *words[2:]], os.getcwd()
        _RUNNER._get_module_details(words[1], _RUNNER._Error)
        return partial(_RUNNER._run_module_as_main, words[1])
    sys.argv, path = words, os.path.abspath(words[0])
    if os.path.isdir(path) or path.endswith((".zip", ".pyz")):
        sys.path[0] = path
        _RUNNER._get_main_module_details(_RUNNER._Error)
        return partial(_RUNNER._run_module_as_main, "__main__", alter_argv=False)
    sys.path[0] = os.path.dirname(os.path.realpath(path))
    main.__file__, main.__cached__, main.__builtins__ = path, None, sys.modules["builtins"]
    main.__loader__ = importlib.machinery.SourceFileLoader("__main__", path)
    try:
        code = compile(Path(path).read_bytes(), path, "exec", dont_inherit=True)
    except ValueError as error:
        raise SyntaxError(error) from None
    return partial(exec, code, vars(main))


def _without_own_frames(error: BaseException, root: str) -> None:
    kept, frame = [], error.__traceback__
    while frame:
        code = frame.tb_frame.f_code
        if not code.co_filename.startswith(root) and code.co_name != RELAY:
            kept.append(frame)
        frame = frame.tb_next
    for one, following in zip(kept, [*kept[1:], None]):
        one.tb_next = following
    error.__traceback__ = kept[0] if kept else None


def _hide_own_frames() -> None:
    hook = sys.excepthook

    def report(kind: Any, error: BaseException, _: Any) -> None:
        _without_own_frames(error, os.path.dirname(__file__))
        hook(kind, error, error.__traceback__)

    sys.excepthook = report


def follow_child(folder: str) -> None:
    sys.meta_path.insert(0, _AfterTorch(folder, Notes(folder), is_in_child=True))
    children.run_own_startup(folder)


def run(folder: str, words: list[str]) -> None:
    notes = Notes(folder)
    notes[Note.REFUSAL] = ""
    sys.meta_path.insert(0, _AfterTorch(folder, notes))
    children.announce(folder)
    _hide_own_frames()
    try:
        program = _program(words)
        notes[Note.STARTED] = "yes"
        program()
    except Exception as error:
        from zerodim.conformance.targets.compiler import cause_of

        if isinstance(error, (_RUNNER._Error, SyntaxError)) and not notes[Note.STARTED]:
            notes[Note.REFUSAL] = str(error)
            return
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            notes[Note.REFUSAL] = f"{sys.executable} has no torch"
            return
        notes[Note.ERROR] = cause_of(error).summary
        raise
