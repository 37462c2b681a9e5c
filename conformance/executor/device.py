"""Eager execution on a device, where errors arrive late and can take the whole context along."""

from __future__ import annotations

import contextlib
import gc
from typing import Any

import torch

from zerodim.conformance.executor import host
from zerodim.conformance.executor.eager import EagerRunner, Scene, raised
from zerodim.conformance.executor.protocol import (
    DEVICE_ASSERTION,
    CannotRun,
    Died,
    Observation,
    SeenTensor,
    Snapshot,
)
from zerodim.conformance.executor.transports import Unreadable
from zerodim.conformance.executor.trust import Trust
from zerodim.conformance.executor.worker import Progress
from zerodim.reference.case import Case, Step


class DeviceRunner(EagerRunner):
    def __init__(self, device: str, transport: Any) -> None:
        super().__init__(device, transport)
        self.trust = Trust(device, transport)

    def scene_of(self, case: Case) -> Scene:
        self.trust.require_inputs(case)
        try:
            return super().scene_of(case)
        except Exception as error:
            self.check_device()
            raise CannotRun(f"an input could not be placed: {raised(error).summary}") from None

    def look(self, scene: Scene, number: int, value: Any) -> Snapshot:
        try:
            snapshot = super().look(scene, number, value)
        except CannotRun:
            raise
        except Exception as error:
            cause = error.__cause__ if isinstance(error, Unreadable) else error
            assert isinstance(cause, Exception)
            self.check_device()
            # A device that defers its work fails only when the result is read.
            if self.spent or (cause is not error and self._reads_untouched(scene, value)):
                return self.refusal(scene, number, cause)
            raise CannotRun(f"the result could not be observed: {raised(cause).summary}") from None
        result = snapshot.result
        if type(result) is SeenTensor and result.device != "cpu":
            self.trust.require_dtype(result.dtype)
        return snapshot

    def _reads_untouched(self, scene: Scene, value: Any) -> bool:
        """Whether tensors like the step's, but that no step has touched, can be read."""
        results = value if isinstance(value, (list, tuple)) else [value]
        try:
            blanks = [host.blank_like(each) for each in results if torch.is_tensor(each)]
            control = Scene(self.transport, (*scene.inputs, *blanks), self.device)
            control.changes()
            for blank in control.variables[len(scene.inputs) :]:
                self.transport.elements(blank)
        except Exception:
            return False
        return True

    def refusal(self, scene: Scene, number: int, error: Exception) -> Snapshot:
        if isinstance(error, (MemoryError, torch.cuda.OutOfMemoryError)):
            raise CannotRun("the device ran out of memory")
        if isinstance(error, CannotRun):
            raise error
        self.check_device()
        if self.spent:
            if DEVICE_ASSERTION in str(error):
                return Snapshot(number, raised(error), None)
            return Snapshot(number, Died("loss of the device", raised(error).summary), None)
        changed = None
        with contextlib.suppress(Exception):
            changed = scene.changes()
        return Snapshot(number, raised(error), changed)

    def check_device(self) -> None:
        """A poisoned context fails every later call. An ordinary late error is raised once."""
        for _ in range(2):
            with contextlib.suppress(Exception):
                self.transport.synchronize()
                return
        self.spent = True


class LazyRunner(DeviceRunner):
    """The lazy backend hands what it cannot lower to eager CPU kernels, and counts that."""

    def take_step(self, scene: Scene, number: int, step: Step) -> Snapshot:
        torch._C._lazy._reset_metrics()
        snapshot = super().take_step(scene, number, step)
        if "was an as_strided() call" in getattr(snapshot.result, "message", ""):
            raise CannotRun("the device cannot write through a view of an as_strided input")
        for name in torch._C._lazy._counter_names():
            # Reading one element has no lowering on any lazy device: it is a transfer.
            fell_back = name.startswith("aten::") and name != "aten::_local_scalar_dense"
            if fell_back and torch._C._lazy._counter_value(name):
                raise CannotRun(f"{name} fell back to eager CPU")
        return snapshot

    def observe(self, case: Case, progress: Progress, position: int) -> Observation:
        try:
            return super().observe(case, progress, position)
        finally:
            self._drop_pending_graphs()

    def _drop_pending_graphs(self) -> None:
        """A graph that failed would raise again in the next case, while its tensors live."""
        with contextlib.suppress(Exception):
            self.transport.synchronize()
            return
        gc.collect()
        super().check_device()

    def check_device(self) -> None:
        """There is no context to lose."""
