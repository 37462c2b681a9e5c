"""The lazy backend. It hands what it cannot lower to eager CPU kernels, and counts that."""

from __future__ import annotations

import contextlib
import gc

from zerodim.conformance.executor.protocol import CannotRun, Obstacle, Progress, Snapshot
from zerodim.conformance.executor.scene import Scene
from zerodim.conformance.targets.budgets import Cost
from zerodim.conformance.targets.device import Device
from zerodim.conformance.targets.target import ReproStyle
from zerodim.reference.case import Case, Step


class Lazy(Device):
    name = "lazy"
    summary = "The lazy TorchScript backend: a device other than the CPU that needs no hardware."
    cost = Cost.LAYER
    preloads = ("torch._dynamo",)
    hooks = (("setup", "torch._lazy.ts_backend:init"), ("synchronize", "torch._lazy:mark_step"))
    hides_storage = keeps_state = True
    shrinks_new, shrinks_known, probes = 20, 0, 400

    def repro_style(self) -> ReproStyle:
        return super().repro_style()._replace(loses_context=False)

    def take_step(self, scene: Scene, number: int, step: Step) -> Snapshot:
        import torch

        torch._C._lazy._reset_metrics()
        snapshot = super().take_step(scene, number, step)
        if "was an as_strided() call" in getattr(snapshot.result, "message", ""):
            raise CannotRun("the device cannot write through a view of an as_strided input")
        for name in torch._C._lazy._counter_names():
            # Reading one element has no lowering on any lazy device: it is a transfer.
            fell_back = name.startswith("aten::") and name != "aten::_local_scalar_dense"
            if fell_back and torch._C._lazy._counter_value(name):
                raise CannotRun(f"{name} fell back to eager CPU", Obstacle.FELL_BACK)
        return snapshot

    def observe(self, case: Case, progress: Progress, position: int) -> list[Snapshot]:
        try:
            return super().observe(case, progress, position)
        finally:
            self._drop_pending_graphs()

    def _drop_pending_graphs(self) -> None:
        """A graph that failed would raise again in the next case, while its tensors live."""
        with contextlib.suppress(Exception):
            self.memory.synchronize()
            return
        gc.collect()
        super().check_device()

    def check_device(self) -> None:
        """There is no context to lose."""
