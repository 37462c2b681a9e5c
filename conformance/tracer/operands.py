"""Copies a real call's tensors into the inputs of a case, and then describes what it did."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import Any

import torch

from zerodim.conformance.executor import host
from zerodim.conformance.executor.protocol import SeenTensor, Shows
from zerodim.conformance.executor.scene import Scene, dtype_name
from zerodim.conformance.tracer.spelling import Untraceable
from zerodim.reference.case import Ref, Step, TensorInput
from zerodim.reference.semantics.layout import contiguous_strides

MOST_ELEMENTS = 4096
"""The size of the largest tensor that is always judged whole."""
SAMPLE = 95
"""Whole vectors of every width, and a tail."""
_MARGIN = 16
_TOO_LARGE = "too large to follow"


def require_plain(tensor: Any) -> None:
    is_plain = (
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.layout is torch.strided
        and not (tensor.is_nested or tensor.is_quantized or tensor._is_zerotensor())
        and not (
            torch._C._functorch.is_functorch_wrapped_tensor(tensor)
            or torch._is_functional_tensor(tensor)
        )
    )
    if not is_plain:
        raise Untraceable("on a kind of tensor that zerodim leaves out")


def _span(tensor: Any) -> range:
    reach = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    start = tensor.storage_offset()
    return range(start, start + reach + 1 if tensor.numel() else start)


class Operands:
    """Each way of copying is a subclass. It raises Untraceable for tensors that it cannot take."""

    size = 0
    """The elements of the real call, if only a sample of them is copied."""

    def __init__(self, most: int = MOST_ELEMENTS) -> None:
        self._most = most
        self.inputs: list[TensorInput] = []
        self.views: list[Step] = []
        """Steps that come before the call."""
        self._numbers: dict[int, int] = {}

    def refer(self, tensor: Any) -> Ref:
        if id(tensor) not in self._numbers:
            raise Untraceable("with an argument that zerodim cannot hold")
        return Ref(self._numbers[id(tensor)])

    def changes(self) -> dict[int, Any] | None:
        now = self._contents()
        if None in now:
            return None
        return {at: data for at, data in enumerate(now) if data != self.inputs[at].data}

    def describe(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            require_plain(value)
            return self._seen(value)
        if isinstance(value, (list, tuple)) and type(value) is not torch.Size:
            parts = [self.describe(part) for part in value]
            return parts if isinstance(value, list) else tuple(parts)
        return Scene(None, (), "cpu", Shows.ALL).describe(value)

    def _contents(self) -> list[Any]:
        raise NotImplementedError

    def _seen(self, tensor: Any) -> SeenTensor:
        raise NotImplementedError


class InStorage(Operands):
    """CPU tensors as they lie in memory, with their neighbours."""

    def __init__(self, tensors: Sequence[Any], most: int = MOST_ELEMENTS) -> None:
        super().__init__(most)
        groups: dict[int, list[Any]] = {}
        for tensor in tensors:
            groups.setdefault(tensor.untyped_storage()._cdata, []).append(tensor)
        self._owners = {storage: at for at, storage in enumerate(groups)}
        self._windows = [self._window(group) for group in groups.values()]
        for group, (_, start, _, size), data in zip(
            groups.values(), self._windows, self._contents()
        ):
            first, name = group[0], dtype_name(group[0].dtype)
            places = [
                (tuple(tensor.shape), tensor.stride(), tensor.storage_offset() - start)
                for tensor in group
            ]
            if not group[1:]:
                self._numbers[id(first)] = len(self.inputs)
                self.inputs.append(
                    TensorInput(name, data, *places[0], False, first.is_conj(), first.is_neg())
                )
                continue
            for tensor, place in zip(group, places):
                self._numbers[id(tensor)] = len(groups) + len(self.views)
                self.views.append(
                    Step(".as_strided()", (Ref(len(self.inputs)), *place), hidden=True)
                )
            self.inputs.append(TensorInput(name, data, (len(data) // size,), (1,)))

    def _window(self, group: Sequence[Any]) -> tuple[Any, int, int | None, int]:
        """The storage, the start and the end of the elements that are watched, and their size."""
        first, size = group[0], group[0].element_size()
        if group[1:] and any(
            tensor.dtype != first.dtype or tensor.is_conj() or tensor.is_neg() for tensor in group
        ):
            raise Untraceable("on operands that share memory irregularly")
        held, spans = first.untyped_storage().nbytes() // size, list(map(_span, group))
        start, stop = min(span.start for span in spans), max(span.stop for span in spans)
        if (
            stop - start > self._most
            or max(tensor.numel() for tensor in group) > self._most
            or stop > held
        ):
            raise Untraceable(_TOO_LARGE)
        if held <= min(max(MOST_ELEMENTS, 4 * (stop - start)), self._most):
            return first.untyped_storage(), 0, None, size
        return first.untyped_storage(), max(start - _MARGIN, 0), min(stop + _MARGIN, held), size

    @property
    def is_partial(self) -> bool:
        return any(stop is not None for _, _, stop, _ in self._windows)

    def _contents(self) -> list[Any]:
        return [
            host.read(
                storage.data_ptr() + start * size,
                (storage.nbytes() if stop is None else stop * size) - start * size,
                size,
            )
            for storage, start, stop, size in self._windows
        ]

    def _seen(self, tensor: Any) -> SeenTensor:
        if tensor.numel() > self._most or tensor.device.type != "cpu":
            raise Untraceable(_TOO_LARGE)
        alias = self._owners.get(tensor.untyped_storage()._cdata, -1)
        offset, data = tensor.storage_offset(), None
        if alias < 0:
            data = host.elements_in(tensor.untyped_storage(), tensor)
        else:
            _, start, _, size = self._windows[alias]
            offset -= start * size // tensor.element_size()
        place = tuple(tensor.shape), tensor.stride(), offset, "cpu"
        return SeenTensor(
            dtype_name(tensor.dtype), *place, tensor.is_conj(), tensor.is_neg(), None, alias, data
        )


class Copied(Operands):
    """Dense copies, of tensors on any device. Given a shape, of a sample of its elements."""

    def __init__(
        self,
        tensors: Sequence[Any],
        written: Sequence[Any],
        device: str,
        sampled: Sequence[int] | None = None,
        most: int = MOST_ELEMENTS,
    ) -> None:
        super().__init__(most)
        self._tensors, self._shape = tensors, sampled and tuple(sampled)
        if not _are_apart(tensors, written):
            raise Untraceable("on operands that share memory irregularly")
        if any(tensor.is_conj() or tensor.is_neg() for tensor in tensors):
            raise Untraceable("on a large or distant conjugate or negative view")
        if self._shape:
            self.size = math.prod(self._shape)
            self._index = sample_of(self._shape, SAMPLE)
        for tensor in tensors:
            shape, data = self._read(tensor)
            self._numbers[id(tensor)] = len(self.inputs)
            blank = bytes(math.prod(shape) * tensor.element_size())
            self.inputs.append(
                TensorInput(
                    dtype_name(tensor.dtype),
                    blank if data is None else data,
                    shape,
                    contiguous_strides(shape),
                    0,
                    device != "cpu" and tensor.device.type == "cpu",
                )
            )

    def _read(self, tensor: Any) -> tuple[tuple[int, ...], Any]:
        part = tensor.detach()
        if self._shape and part.numel() > 1:
            part = part.expand(self._shape)[tuple(index.to(part.device) for index in self._index)]
        elif self._shape and part.dim():
            part = part.reshape(1)
        if part.numel() > self._most:
            raise Untraceable(_TOO_LARGE)
        if part.is_meta:
            return tuple(part.shape), None
        part = part.cpu().resolve_conj().resolve_neg()
        return tuple(part.shape), host.elements_in(part.untyped_storage(), part)

    def _contents(self) -> list[Any]:
        return [self._read(tensor)[1] for tensor in self._tensors]

    def _seen(self, tensor: Any) -> SeenTensor:
        is_odd = self._shape and tuple(tensor.shape) != self._shape
        if is_odd and tensor.numel() > 1:
            raise Untraceable(_TOO_LARGE)
        shape, data = self._read(tensor)
        return SeenTensor(
            dtype_name(tensor.dtype),
            shape,
            None,
            None,
            tensor.device.type,
            False,
            False,
            None,
            None,
            data,
        )


def _are_apart(tensors: Sequence[Any], written: Sequence[Any]) -> bool:
    """Whether a write reaches only the element that it is meant for."""
    storages = [tensor.untyped_storage()._cdata for tensor in tensors]
    return all(
        storages.count(tensor.untyped_storage()._cdata) == 1
        and torch._debug_has_internal_overlap(tensor) != 1
        for tensor in written
    )


@lru_cache(256)
def sampled_positions(count: int, wanted: int) -> Sequence[int]:
    """The first and the last elements, where kernels change their loops, and some between."""
    if count <= wanted:
        return range(count)
    end = wanted // 3
    between = Random(count).sample(range(end, count - end), wanted - 2 * end)
    return [*range(end), *sorted(between), *range(count - end, count)]


@lru_cache(256)
def sample_of(shape: tuple[int, ...], wanted: int) -> tuple[Any, ...]:
    """The index that takes those elements."""
    positions = sampled_positions(math.prod(shape), wanted)
    return tuple(
        torch.tensor([at // stride % size for at in positions], device="cpu")
        for size, stride in zip(shape, contiguous_strides(shape))
    )
