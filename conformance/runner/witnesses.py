"""Runs witnesses, and remembers their results."""

from collections.abc import Callable, Sequence

from zerodim.conformance.executor.processes import Server
from zerodim.conformance.executor.protocol import NotRun, Observation, Result, Setting
from zerodim.conformance.runner.client import Executor
from zerodim.conformance.targets.cpu import Cpu
from zerodim.reference.case import Case, key_of

_REMEMBERED = 20_000


class WitnessRunner:
    def __init__(self, start: Callable[[], Executor]) -> None:
        self._start = start
        self._executor: Executor | None = None
        self._observations: dict[tuple[object, ...], Observation] = {}

    def __call__(self, cases: Sequence[Case], setting: Setting) -> list[Result]:
        known = self._observations
        if len(known) > _REMEMBERED:
            known.clear()
        keys = list(map(key_of, cases))
        fresh = {key: case for key, case in zip(keys, cases, strict=True) if key not in known}
        if fresh:
            self._executor = self._executor or self._start()
            known.update(zip(fresh, self._executor.run([*fresh.values()]), strict=True))
        return [_result(known[key], setting) for key in keys]


def on_eager_cpu(server: Server, imports: Sequence[str]) -> WitnessRunner:
    """In a process of its own, so that a call cannot disturb the witnesses that it is held to."""
    return WitnessRunner(lambda: Executor(server, Cpu.name, imports))


def _result(observation: Observation, setting: Setting) -> Result:
    if isinstance(observation, NotRun):
        return observation
    for settings, snapshots in observation[0].alternatives:
        if setting in settings:
            return snapshots[-1].result
    return observation[-1].result
