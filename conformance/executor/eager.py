"""Runs a case one step at a time, and looks at everything after each."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from zerodim.conformance.executor.calling import prepare, resolve
from zerodim.conformance.executor.protocol import (
    CannotRun,
    Died,
    NotRun,
    Observation,
    Raised,
    SeenObject,
    SeenTensor,
    Snapshot,
)
from zerodim.conformance.executor.worker import Progress
from zerodim.reference.case import Case, Step, TensorInput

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
        self.spent = False
        """Whether the device is lost, so that the next case needs a fresh process."""

    def run(self, cases: list[Case], progress: Progress) -> list[Observation]:
        observations: list[Observation] = []
        self.transport.stage(cases)
        for position, case in enumerate(cases):
            if DTYPE_NAMES[torch.get_default_dtype()] != case.default_dtype:
                torch.set_default_dtype(getattr(torch, case.default_dtype))
            try:
                for inputs in case.earlier:
                    self.observe(case._replace(inputs=inputs), progress, position)
                observations.append(self.observe(case, progress, position))
            except CannotRun as reason:
                observations.append(NotRun(str(reason)))
            if self.spent:
                break
        return observations

    def observe(self, case: Case, progress: Progress, position: int) -> Observation:
        progress.at(position, 0)
        scene = self.scene_of(case)
        snapshots = []
        for number, step in enumerate(case.steps):
            if number:
                progress.at(position, number)
            snapshots.append(self.take_step(scene, number, step))
            if type(snapshots[-1].result) in (Raised, Died):
                break
        return snapshots

    def scene_of(self, case: Case) -> Scene:
        return Scene(self.transport, case.inputs, self.device)

    def take_step(self, scene: Scene, number: int, step: Step) -> Snapshot:
        function, arguments = prepare(step, scene.variables, self.device)
        try:
            value = self.invoke(function, arguments)
            self.transport.synchronize()
        except Exception as error:
            return self.refusal(scene, number, error)
        return self.look(scene, number, value)

    def look(self, scene: Scene, number: int, value: Any) -> Snapshot:
        changed = scene.changes()
        return Snapshot(number, scene.add(value), changed)

    def check_device(self) -> None:
        """After an error, finds out whether the device is `spent`."""

    def invoke(self, function: Callable[..., Any], arguments: list[Any]) -> Any:
        return function(*arguments)

    def refusal(self, scene: Scene, number: int, error: Exception) -> Snapshot:
        return Snapshot(number, raised(error), scene.changes())


def raised(error: BaseException) -> Raised:
    return Raised(type(error).__name__, str(error)[:600])


class Scene:
    """A case's variables, and the contents that were last reported of each."""

    def __init__(self, transport: Any, inputs: tuple[Any, ...], device: str) -> None:
        self.transport = transport
        self.inputs = inputs
        self.variables: list[Any] = []
        self._owners: dict[int, int] = {}
        self._storages: dict[int, tuple[Any, int]] = {}
        self._tensors: list[tuple[int, Any]] = []
        self._last: dict[int, Any] = {}
        for number, given in enumerate(inputs):
            if type(given) is not TensorInput:
                self.variables.append(resolve(given, [], device))
                continue
            tensor, handle = transport.build(given)
            self.variables.append(tensor)
            self._storages[number] = (handle, tensor.element_size())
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
        if type(seen) is SeenTensor and seen.alias == -1:
            self._owners[value.untyped_storage()._cdata] = number
        return seen

    def changes(self) -> dict[int, Any]:
        transport, last = self.transport, self._last
        now = list(zip(self._storages, transport.contents(list(self._storages.values()))))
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
    if kind not in ("cpu", "cuda") or type(tensor) is not torch.Tensor:
        # The legacy type names cover no other device, and describe a wrapper's shell.
        return kind
    on_cuda = kind == "cuda"
    # Nor is there one for a quantized tensor on CUDA.
    legacy = "torch.cuda.quantized" if on_cuda and tensor.is_quantized else tensor.type()
    if (tensor.is_cpu, tensor.is_cuda, ".cuda." in legacy) == (kind == "cpu", on_cuda, on_cuda):
        return kind
    return f"{kind}, but is_cpu={tensor.is_cpu}, is_cuda={tensor.is_cuda} and type()={legacy}"
