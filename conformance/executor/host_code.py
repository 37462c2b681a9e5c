"""CUDA's host code on a stand-in runtime, whose kernels do nothing. See `make cuda-host`."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

from zerodim.conformance.executor.device import DeviceRunner
from zerodim.conformance.executor.eager import Scene
from zerodim.conformance.executor.protocol import NEEDS_KERNEL, CannotRun, SeenTensor, Snapshot
from zerodim.conformance.executor.transports import DeviceMemory
from zerodim.reference.case import Case, Step


def stand_in_is_loaded() -> bool:
    """Asked of the runtime, never guessed: a GPU whose kernels do nothing must fail."""
    return hasattr(ctypes.CDLL(None), "zerodim_launches")


class StandInMemory(DeviceMemory):
    """Its contents are right until a case launches its first kernel, and are not shown after."""

    def __init__(self, device: str, synchronize: Callable[[], Any]) -> None:
        super().__init__(device, synchronize)
        runtime = ctypes.CDLL(None)
        self._launches = ctypes.c_long.in_dll(runtime, "zerodim_launches")
        self._at_last_download = ctypes.c_long.in_dll(runtime, "zerodim_launches_at_last_download")
        self.begin_case()

    def begin_case(self) -> None:
        self._at_start = self._launches.value

    @property
    def is_stale(self) -> bool:
        return self._launches.value > self._at_start

    @property
    def was_read_stale(self) -> bool:
        return self._at_last_download.value > self._at_start

    def forget_downloads(self) -> None:
        self._at_last_download.value = 0


class HostCodeRunner(DeviceRunner):
    def scene_of(self, case: Case) -> Scene:
        scene = super().scene_of(case)
        self.transport.begin_case()
        return scene

    def invoke(self, function: Callable[..., Any], arguments: list[Any]) -> Any:
        try:
            return function(*arguments)
        finally:
            if self.transport.was_read_stale:
                raise CannotRun(NEEDS_KERNEL)

    def take_step(self, scene: Scene, number: int, step: Step) -> Snapshot:
        snapshot = super().take_step(scene, number, step)
        if not self.transport.is_stale:
            return snapshot
        # Our own reading of the stale memory is no part of the next step.
        self.transport.forget_downloads()
        return snapshot._replace(result=_without_elements(snapshot.result), changed=None)


def _without_elements(result: Any) -> Any:
    if type(result) in (list, tuple):
        return type(result)(map(_without_elements, result))
    return result._replace(data=None) if type(result) is SeenTensor else result
