"""Runs a case one step at a time, and looks at everything after each."""

from __future__ import annotations

from typing import Any

import torch

from zerodim.conformance.executor.calling import prepare, resolve
from zerodim.conformance.executor.protocol import (
    Observation,
    Raised,
    SeenObject,
    SeenTensor,
    Snapshot,
)
from zerodim.conformance.executor.worker import Progress
from zerodim.reference.case import Case, TensorInput

DTYPE_NAMES = {
    dtype: str(dtype).rpartition(".")[2]
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype)
}

_PLAIN = frozenset({bool, int, float, complex, str, type(None)})


class EagerRunner:
    def __init__(self, device: str, transport: Any) -> None:
        self.device = device
        self.transport = transport

    def run(self, cases: list[Case], progress: Progress) -> list[Observation]:
        observations = []
        for position, case in enumerate(cases):
            torch.set_default_dtype(getattr(torch, case.default_dtype))
            for inputs in case.earlier:
                self.observe(case._replace(inputs=inputs), progress, position)
            observations.append(self.observe(case, progress, position))
        return observations

    def observe(self, case: Case, progress: Progress, position: int) -> Observation:
        progress.at(position, 0)
        scene = Scene(self.transport, case.inputs, self.device)
        snapshots = []
        for number, step in enumerate(case.steps):
            if number:
                progress.at(position, number)
            function, arguments = prepare(step, scene.variables, self.device)
            try:
                value = function(*arguments)
                self.transport.synchronize()
            except Exception as error:
                snapshots.append(Snapshot(number, raised(error), scene.changes()))
                break
            changed = scene.changes()
            snapshots.append(Snapshot(number, scene.add(value), changed))
        return snapshots


def raised(error: BaseException) -> Raised:
    return Raised(type(error).__name__, str(error)[:600])


class Scene:
    """A case's variables, and the contents that were last reported of each."""

    def __init__(self, transport: Any, inputs: tuple[Any, ...], device: str) -> None:
        self.transport = transport
        self.variables: list[Any] = []
        self._owners: dict[int, int] = {}
        self._storages: list[tuple[int, Any, int]] = []
        self._tensors: list[tuple[int, Any]] = []
        self._last: dict[int, Any] = {}
        for number, given in enumerate(inputs):
            if type(given) is not TensorInput:
                self.variables.append(resolve(given, [], device))
                continue
            tensor, handle = transport.build(given)
            self.variables.append(tensor)
            self._storages.append((number, handle, tensor.element_size()))
            self._last[number] = given.data
            if transport.shows_storage:
                self._owners[tensor.untyped_storage()._cdata] = number

    def add(self, value: Any) -> Any:
        """Makes a step's result the next variable, and describes it."""
        number = len(self.variables)
        self.variables.append(value)
        seen = self.describe(value)
        if type(seen) is SeenTensor and seen.data is not None:
            self._tensors.append((number, value))
            self._last[number] = seen.data
            if seen.alias is not None:
                self._owners[value.untyped_storage()._cdata] = number
        return seen

    def changes(self) -> dict[int, Any]:
        transport, last = self.transport, self._last
        now = [
            (number, transport.contents(handle, size)) for number, handle, size in self._storages
        ]
        now += [(number, transport.elements(tensor)) for number, tensor in self._tensors]
        changed = {number: data for number, data in now if data != last[number]}
        last.update(changed)
        return changed

    def describe(self, value: Any) -> Any:
        if type(value) in _PLAIN:
            return value
        if isinstance(value, torch.Tensor):
            return self._describe_tensor(value)
        if isinstance(value, torch.Size):
            return SeenObject("Size", tuple(value))
        if isinstance(value, (list, tuple)):
            parts = [self.describe(part) for part in value]
            return parts if isinstance(value, list) else tuple(parts)
        if isinstance(value, torch.dtype):
            return SeenObject("dtype", DTYPE_NAMES[value])
        if isinstance(value, torch.device):
            return SeenObject("device", value.type)
        return SeenObject(type(value).__name__, repr(value)[:200])

    def _describe_tensor(self, tensor: Any) -> SeenTensor:
        strides = offset = alias = None
        if self.transport.shows_storage:
            strides, offset = tensor.stride(), tensor.storage_offset()
            alias = self._owners.get(tensor.untyped_storage()._cdata, -1)
        return SeenTensor(
            DTYPE_NAMES[tensor.dtype],
            tuple(tensor.shape),
            strides,
            offset,
            device_of(tensor),
            tensor.is_conj(),
            tensor.is_neg(),
            tensor.requires_grad,
            alias,
            self.transport.elements(tensor) if alias is None or alias < 0 else None,
        )


def device_of(tensor: Any) -> str:
    kind: str = tensor.device.type
    legacy = tensor.type()
    on_cuda = kind == "cuda"
    if (tensor.is_cpu, tensor.is_cuda, ".cuda." in legacy) == (kind == "cpu", on_cuda, on_cuda):
        return kind
    return f"{kind}, but is_cpu={tensor.is_cpu}, is_cuda={tensor.is_cuda} and type()={legacy}"
