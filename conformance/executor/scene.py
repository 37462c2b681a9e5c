"""A case's variables in the executor, and what can be seen of them."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

from zerodim.conformance.executor.calling import resolve
from zerodim.conformance.executor.protocol import (
    Raised,
    Result,
    SeenObject,
    SeenTensor,
    Shows,
    Snapshot,
)
from zerodim.reference.case import Argument, Case, Contents, TensorInput, outputs_of
from zerodim.reference.errors import uncoloured

_PLAIN = frozenset({bool, int, float, complex, str, type(None)})
_LONGEST_ERROR = 20_000


@cache
def dtype_name(dtype: object) -> str:
    return str(dtype).rpartition(".")[2]


@cache
def _shown(shows: Shows) -> list[bool]:
    return [flag in shows for flag in (Shows.STRIDES, Shows.ALIASING, Shows.MUTATION)]


def _reason_first(error: BaseException) -> str:
    """Triton's error quotes the kernel. Its reason comes last, or only in its cause."""
    if not hasattr(error, "error_message") or not type(error).__module__.startswith("triton."):
        return str(error)
    cause = error
    while cause.__cause__:
        cause = cause.__cause__
    return f"{getattr(cause, 'error_message', None) or cause}\n{error}"


def raised(error: BaseException) -> Raised:
    text = uncoloured(_reason_first(error))
    if len(text) <= 600:
        return Raised(type(error).__name__, text)
    # An interpreter's own error ends with the one that it met.
    start, last_line = text[:600], text.rstrip().rpartition("\n")[2][:300]
    message = start if last_line in start else f"{start}\n{last_line}"
    return Raised(type(error).__name__, message, text[:_LONGEST_ERROR])


class Scene:
    """A case's variables, and the contents that were last reported of each."""

    def __init__(
        self, memory: Any, inputs: tuple[Argument, ...], device: str, shows: Shows
    ) -> None:
        self.memory = memory
        self._shows_strides, self._shows_aliasing, self._shows_mutation = _shown(shows)
        self.inputs = inputs
        self.variables: list[Any] = []
        self._owners: dict[int, int] = {}
        self._storages: dict[int, tuple[Any, int]] = {}
        self._tensors: list[tuple[int, Any]] = []
        self._last: dict[int, Contents] = {}
        for number, given in enumerate(inputs):
            if type(given) is not TensorInput:
                self.variables.append(resolve(given, [], device))
                continue
            tensor, handle = memory.build(given)
            self.variables.append(tensor)
            self._storages[number] = (handle, tensor.element_size())
            self._last[number] = given.data
            if self._shows_aliasing:
                self._owners[tensor.untyped_storage()._cdata] = number

    def add(self, value: Any) -> Result:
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

    def changes(self) -> dict[int, Contents] | None:
        if not self._shows_mutation:
            return None
        memory, last = self.memory, self._last
        now = list(zip(self._storages, memory.contents(list(self._storages.values()))))
        now += [(number, memory.elements(tensor)) for number, tensor in self._tensors]
        changed = {number: data for number, data in now if data != last[number]}
        last.update(changed)
        return changed

    def describe(self, value: Any) -> Result:
        import torch

        if type(value) in _PLAIN:
            plain: Result = value
            return plain
        if isinstance(value, torch.Tensor):
            value = self.memory.dense(value)
            if value.layout is not torch.strided:
                return SeenObject("Tensor", str(value.layout))
            return self._describe_tensor(value)
        if isinstance(value, torch.Size):
            return SeenObject("Size", tuple(value))
        if isinstance(value, (list, tuple)):
            parts = [self.describe(part) for part in value]
            return parts if isinstance(value, list) else tuple(parts)
        if isinstance(value, torch.dtype):
            return SeenObject("dtype", dtype_name(value))
        if isinstance(value, torch.device):
            return SeenObject("device", value.type)
        return SeenObject(type(value).__name__, repr(value)[:200])

    def _describe_tensor(self, tensor: Any) -> SeenTensor:
        strides = offset = alias = None
        if self._shows_strides:
            strides, offset = tensor.stride(), tensor.storage_offset()
        if self._shows_aliasing:
            alias = self._owners.get(tensor.untyped_storage()._cdata, -1)
        return SeenTensor(
            dtype_name(tensor.dtype),
            tuple(tensor.shape),
            strides,
            offset,
            device_of(tensor),
            tensor.is_conj(),
            tensor.is_neg(),
            tensor.requires_grad,
            alias,
            self.memory.elements(tensor)
            if alias in (None, -1) or not self._shows_mutation
            else None,
        )


def final_snapshot(scene: Scene, case: Case, results: Sequence[Any]) -> Snapshot:
    """Of a case whose steps were invisible, from its outputs."""
    changed = scene.changes()
    first, outputs = len(scene.variables), dict(zip(outputs_of(case), results))
    *others, last = [scene.add(outputs.get(at)) for at in range(first, first + len(case.steps))]
    tensors = {at: seen for at, seen in enumerate(others, first) if type(seen) is SeenTensor}
    return Snapshot(len(others), last, changed, tensors)


def device_of(tensor: Any) -> str:
    kind: str = tensor.device.type
    if kind not in ("cpu", "cuda") or type(tensor) is not sys.modules["torch"].Tensor:
        # The legacy type names cover no other device, and describe a wrapper's shell.
        return kind
    on_cuda = kind == "cuda"
    # Nor is there one for a quantized tensor on CUDA.
    legacy = "torch.cuda.quantized" if on_cuda and tensor.is_quantized else tensor.type()
    if (tensor.is_cpu, tensor.is_cuda, ".cuda." in legacy) == (kind == "cpu", on_cuda, on_cuda):
        return kind
    return f"{kind}, but is_cpu={tensor.is_cpu}, is_cuda={tensor.is_cuda} and type()={legacy}"
