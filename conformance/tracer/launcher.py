"""The script that `zerodim trace` starts. It runs the user's program as `python` would."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import runpy
import sys
import types
from pathlib import Path
from typing import Any


class _AfterTorch:
    """Waits for the program's own `import torch`, before which it may set the environment."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "torch":
            return None
        others = (each.find_spec(name, path, target) for each in sys.meta_path if each is not self)
        spec: Any = next(filter(None, others), None)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_watch(module: Any) -> None:
                load(module)
                sys.meta_path.remove(self)
                importlib.import_module("zerodim.conformance.tracer.watcher").watch(self._folder)

            spec.loader.exec_module = load_and_watch
        return spec


def _run(words: list[str]) -> None:
    main: Any = types.ModuleType("__main__")
    # This module's own globals must outlive their place in sys.modules.
    sys.modules[f"{__package__}.launcher"], sys.modules["__main__"] = sys.modules["__main__"], main
    runner: Any = runpy
    if words[0] == "-m":
        sys.argv, sys.path[0] = ["-m", *words[2:]], os.getcwd()
        runner._run_module_as_main(words[1])
        return
    sys.argv, path = words, os.path.abspath(words[0])
    if os.path.isdir(path) or path.endswith((".zip", ".pyz")):
        sys.path[0] = path
        runner._run_module_as_main("__main__", alter_argv=False)
        return
    sys.path[0] = os.path.dirname(os.path.realpath(path))
    main.__file__, main.__cached__, main.__builtins__ = path, None, sys.modules["builtins"]
    main.__loader__ = importlib.machinery.SourceFileLoader("__main__", path)
    exec(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True), vars(main))


def _without_own_frames(error: BaseException, root: str) -> None:
    kept, frame = [], error.__traceback__
    while frame:
        kept += [] if frame.tb_frame.f_code.co_filename.startswith(root) else [frame]
        frame = frame.tb_next
    for one, following in zip(kept, [*kept[1:], None]):
        one.tb_next = following
    error.__traceback__ = kept[0] if kept else None


def main() -> None:
    folder, *words = sys.argv[1:]
    here = Path(__file__).absolute()
    namespace = sys.modules["zerodim"] = types.ModuleType("zerodim")
    namespace.__path__ = [str(here.parents[2])]
    sys.meta_path.insert(0, _AfterTorch(folder))
    hook = sys.excepthook

    def report(kind: Any, error: BaseException, _: Any) -> None:
        _without_own_frames(error, str(here.parent))
        hook(kind, error, error.__traceback__)

    sys.excepthook = report
    _run(words)


if __name__ == "__main__":
    main()
