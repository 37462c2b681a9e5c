"""Runs each step through PyTorch's table of decompositions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from zerodim.conformance.executor.decompositions import decomposition_of
from zerodim.conformance.executor.protocol import CannotRun, Progress, Shows, Snapshot
from zerodim.conformance.targets.budgets import Cost
from zerodim.conformance.targets.target import ReproStyle, Target, quoted
from zerodim.reference.case import Case


def decomposing_mode() -> Any:
    import torch.utils._python_dispatch

    class Decompose(torch.utils._python_dispatch.TorchDispatchMode):  # type: ignore[misc]
        used = False

        def __torch_dispatch__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            if decomposition := decomposition_of(func):
                self.used, before = True, self.used
                result = decomposition(*args, **(kwargs or {}))
                if result is not NotImplemented:
                    return result
                self.used = before
            return func(*args, **(kwargs or {}))

    return Decompose


class Decomp(Target):
    name = "decomp"
    summary = "Eager, with each operator replaced by its decomposition."
    shows = Shows.ALL & ~Shows.WORDING
    cost = Cost.LAYER
    timeout = 60.0
    preloads = ("torch._dynamo",)

    def repro_style(self) -> ReproStyle:
        setup = [*quoted(decomposition_of, decomposing_mode), "Decompose = decomposing_mode()"]
        return ReproStyle(setup=setup, step="with Decompose(): {}")

    def open(self) -> None:
        super().open()
        self._mode = decomposing_mode()()

    def observe(self, case: Case, progress: Progress, position: int) -> list[Snapshot]:
        self._mode.used = False
        snapshots = super().observe(case, progress, position)
        if not self._mode.used:
            raise CannotRun("no operator in the case has a decomposition")
        return snapshots

    def invoke(self, function: Callable[..., Any], arguments: list[Any]) -> Any:
        with self._mode:
            return function(*arguments)
