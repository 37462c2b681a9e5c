"""Runs each step through PyTorch's table of decompositions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from zerodim.conformance.executor.decomposing import Decompose
from zerodim.conformance.executor.eager import EagerRunner
from zerodim.conformance.executor.protocol import CannotRun, Observation
from zerodim.reference.case import Case


class DecompRunner(EagerRunner):
    def observe(self, case: Case, progress: Any, position: int) -> Observation:
        self._mode = Decompose()
        snapshots = super().observe(case, progress, position)
        if not self._mode.used:
            raise CannotRun("no operator in the case has a decomposition")
        return snapshots

    def invoke(self, function: Callable[..., Any], arguments: list[Any]) -> Any:
        with self._mode:
            return function(*arguments)
