"""Meta and fake tensors, which have metadata and nothing else."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import torch

from zerodim.conformance.executor import host
from zerodim.conformance.executor.eager import EagerRunner, Scene, raised
from zerodim.conformance.executor.protocol import NEEDS_CUDA, CannotRun, Snapshot
from zerodim.reference.case import Case, Step, TensorInput

_NEEDS_VALUES = re.compile(
    r"DataDependent|DynamicOutputShape|cannot be called on meta|copy out of meta|data.dependent"
    r"|data-independent|_local_scalar_dense|Cannot access data pointer|not supported for tensor sub"
    r"|with Meta tensors",
    re.I,
)
_NEEDS_BUILD = re.compile(
    r"not linked with support for|not compiled with CUDA|NVIDIA driver|No CUDA GPUs|CUDA driver"
    r"|from the 'CUDA' backend|ATen_cuda"
)


class NoMemory(host.HostMemory):
    def __init__(self, device: str) -> None:
        self.device = device

    def build(self, given: TensorInput) -> tuple[Any, Any]:
        if given.quantization:
            raise CannotRun("a quantized tensor has no form without values")
        if given.on_cpu:
            return self.on_cpu(given), None
        dtype = getattr(torch, given.dtype)
        assert isinstance(given.data, bytes)
        base = torch.empty(len(given.data) // dtype.itemsize, dtype=dtype, device=self.device)
        view = base.as_strided(given.shape, given.strides, given.offset).detach()
        return host.flagged(view, given), None

    def on_cpu(self, given: TensorInput) -> Any:
        return super().build(given)[0]

    def elements(self, tensor: Any) -> Any:
        return None

    def contents(self, handles: Sequence[tuple[Any, int]]) -> list[Any]:
        return [None] * len(handles)


class FakeMemory(NoMemory):
    def on_cpu(self, given: TensorInput) -> Any:
        return NoMemory("cpu").build(given._replace(on_cpu=False))[0]


class ValuelessRunner(EagerRunner):
    def scene_of(self, case: Case) -> Scene:
        try:
            return super().scene_of(case)
        except (RuntimeError, AssertionError) as error:
            raise CannotRun(f"an input could not be made: {raised(error).summary}") from None

    def take_step(self, scene: Scene, number: int, step: Step) -> Snapshot:
        return super().take_step(scene, number, step)._replace(changed=None)

    def refusal(self, scene: Scene, number: int, error: Exception) -> Snapshot:
        text = f"{type(error).__name__}: {error}"
        if _NEEDS_VALUES.search(text):
            raise CannotRun("the call needs values")
        if _NEEDS_BUILD.search(text):
            raise CannotRun(NEEDS_CUDA)
        return Snapshot(number, raised(error), None)


class FakeRunner(ValuelessRunner):
    def observe(self, case: Case, progress: Any, position: int) -> Any:
        with torch._subclasses.FakeTensorMode():
            return super().observe(case, progress, position)

    def take_step(self, scene: Scene, number: int, step: Step) -> Snapshot:
        tracked = any(getattr(value, "requires_grad", False) for value in scene.variables)
        if tracked and not torch.cuda.is_available():
            # Autograd asks the real device for a stream, and aborts without one.
            raise CannotRun(NEEDS_CUDA)
        snapshot = super().take_step(scene, number, step)
        tensors = [value for value in scene.variables if isinstance(value, torch.Tensor)]
        if not all(isinstance(value, torch._subclasses.FakeTensor) for value in tensors):
            raise CannotRun("a tensor escaped FakeTensorMode")
        return snapshot
