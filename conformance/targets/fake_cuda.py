"""Fake tensors that claim to be on CUDA."""

from __future__ import annotations

import pkgutil
import re

from zerodim.conformance.executor.protocol import CannotRun, Obstacle, Progress, Snapshot
from zerodim.conformance.executor.scene import Scene
from zerodim.conformance.targets.meta import Meta
from zerodim.conformance.targets.target import ReproStyle
from zerodim.reference.case import Case, Step

_NEEDS_BUILD = re.compile(
    r"not linked with support for|not compiled with CUDA|NVIDIA driver|No CUDA GPUs|CUDA driver"
    r"|from the 'CUDA' backend|ATen_cuda"
)
_NO_DEVICE = "the call needs a real CUDA device"
_MODE = "torch._subclasses:FakeTensorMode"


class FakeCuda(Meta):
    name, device = "fake-cuda", "cuda"
    summary = "FakeTensorMode with CUDA devices, judged as meta is. No evidence about a GPU."
    notes = ("Fake tensors have no values and run no kernel: this is no evidence about a GPU.",)
    real_cpu_tensors = stands_for_the_cpu = False

    def repro_style(self) -> ReproStyle:
        return ReproStyle(setup=[f"{_MODE.replace(':', '.')}().__enter__()"])

    def observe(self, case: Case, progress: Progress, position: int) -> list[Snapshot]:
        with pkgutil.resolve_name(_MODE)():
            return super().observe(case, progress, position)

    def refusal(self, scene: Scene, number: int, error: Exception) -> Snapshot:
        snapshot = super().refusal(scene, number, error)
        if _NEEDS_BUILD.search(str(error)):
            raise CannotRun(_NO_DEVICE, Obstacle.BUILD)
        return snapshot

    def take_step(self, scene: Scene, number: int, step: Step) -> Snapshot:
        import torch

        tracked = any(getattr(value, "requires_grad", False) for value in scene.variables)
        if tracked and not torch.cuda.is_available():
            # Autograd asks the real device for a stream, and aborts without one.
            raise CannotRun(_NO_DEVICE, Obstacle.BUILD)
        snapshot = super().take_step(scene, number, step)
        tensors = [value for value in scene.variables if isinstance(value, torch.Tensor)]
        if not all(isinstance(value, torch._subclasses.FakeTensor) for value in tensors):
            raise CannotRun("a tensor escaped FakeTensorMode")
        return snapshot
