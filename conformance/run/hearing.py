"""Runs witnesses on eager CPU, in a process apart from the calls that are held to them."""

from collections.abc import Sequence
from typing import Any

from zerodim.conformance.executor.client import Executor
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.targets.cpu import Cpu
from zerodim.reference.case import Case, key_of

_REMEMBERED = 20_000


class Hearing:
    def __init__(self, server: Server, imports: Sequence[str]) -> None:
        self._server, self._imports = server, imports
        self._executor: Executor | None = None
        self._results: dict[tuple[object, ...], Any] = {}

    def __call__(self, cases: Sequence[Case]) -> list[Any]:
        if len(self._results) > _REMEMBERED:
            self._results.clear()
        keys = list(map(key_of, cases))
        fresh = {
            key: case for key, case in zip(keys, cases, strict=True) if key not in self._results
        }
        if fresh:
            self._executor = self._executor or Executor(self._server, Cpu.name, self._imports)
            for key, observation in zip(fresh, self._executor.run([*fresh.values()]), strict=True):
                assert isinstance(observation, list)
                self._results[key] = observation[-1].result
        return [self._results[key] for key in keys]
