"""Moves bytes in and out of CPU tensors without calling any kernel that is under test."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Sequence
from typing import Any

import torch

from zerodim.conformance.executor.scene import dtype_name
from zerodim.reference.case import HUGE_BYTES, Case, Repeat, TensorInput
from zerodim.reference.semantics.layout import contiguous_strides
from zerodim.reference.source import views

_CHUNK = 1 << 22
_ADDRESS_SPACE: Any = (ctypes.c_char * sys.maxsize).from_address(0)
"""A slice of it is several times as quick as `ctypes.string_at`."""


class HostMemory:
    """The CPU's. Those of other devices override its methods."""

    def stage(self, cases: Sequence[Case]) -> None:
        """Announces the batch that follows."""

    def build(self, given: TensorInput) -> tuple[Any, Any]:
        """The tensor, and the handle through which `contents` reads its whole storage."""
        data: Any = given.data
        dtype = getattr(torch, given.dtype)
        plain = type(data) is bytes and not given.quantization
        if plain and views.is_whole(given, len(data) // dtype.itemsize):
            # The usual input, made with one call in place of four.
            tensor = torch.empty(given.shape, dtype=dtype, device="cpu")
            storage = tensor.untyped_storage()
            if storage.nbytes() == len(data):
                ctypes.memmove(storage.data_ptr(), data, len(data))
                return flagged(tensor, given), storage
        storage = host_storage(data)
        return view_of(storage, given), storage

    def contents(self, handles: Sequence[tuple[Any, int]]) -> list[Any]:
        """Takes each handle with the size of its elements."""
        return [read_storage(handle, size) for handle, size in handles]

    def elements(self, tensor: Any) -> Any:
        return elements_in(tensor.untyped_storage(), tensor)

    def dense(self, tensor: Any) -> Any:
        """The plain tensor that a result stands for."""
        return tensor

    def synchronize(self) -> None:
        pass


def host_storage(data: Any) -> Any:
    if type(data) is not Repeat:
        storage = torch.UntypedStorage(len(data))
        ctypes.memmove(storage.data_ptr(), data, len(data))
        return storage
    storage = torch.UntypedStorage(sum(len(unit) * count for unit, count in data.runs))
    address = storage.data_ptr()
    for unit, count in data.runs:
        chunk, end = unit * (_CHUNK // len(unit)), address + len(unit) * count
        for start in range(address, end, _CHUNK):
            ctypes.memmove(start, chunk, min(_CHUNK, end - start))
        address = end
    return storage


def view_of(storage: Any, given: TensorInput) -> Any:
    dtype = getattr(torch, given.dtype)
    if given.quantization:
        scale, zero_point = given.quantization
        tensor = torch._empty_affine_quantized(
            0, scale=scale, zero_point=zero_point, dtype=dtype, device=storage.device
        )
    else:
        tensor = torch.empty(0, dtype=dtype, device=storage.device)
    # `data` gives the tensor a new version counter: set_ has raised the old one.
    return flagged(tensor.set_(storage, given.offset, given.shape, given.strides).data, given)


def base_of(given: TensorInput) -> Any:
    """The whole storage as a contiguous CPU tensor, in the input's shape if it has that."""
    storage = host_storage(given.data)
    count = storage.nbytes() // getattr(torch, given.dtype).itemsize
    return view_of(storage, views.base_of(given, count))


def blank_like(tensor: Any) -> TensorInput:
    shape = tuple(tensor.shape)
    return TensorInput(
        dtype_name(tensor.dtype),
        bytes(tensor.numel() * tensor.element_size()),
        shape,
        contiguous_strides(shape),
        on_cpu=tensor.device.type == "cpu",
        conj=tensor.is_conj(),
        neg=tensor.is_neg(),
        quantization=(1.0, 0) if tensor.is_quantized else None,
    )


def bytes_of(memory: Any) -> bytes:
    return ctypes.string_at(memory.data_ptr(), len(memory)) if len(memory) else b""


def flagged(tensor: Any, given: TensorInput) -> Any:
    if given.conj:
        tensor = tensor.conj()
    if given.neg:
        tensor = torch._neg_view(tensor)
    return tensor.requires_grad_() if given.requires_grad else tensor


def read_storage(storage: Any, size: int) -> Any:
    return read(storage.data_ptr(), storage.nbytes(), size)


def elements_in(storage: Any, tensor: Any) -> Any:
    """The tensor's elements in row-major order, from a CPU storage with the same layout."""
    size, count = tensor.element_size(), tensor.numel()
    if not count:
        return b""
    if tensor._is_zerotensor():
        return bytes(count * size)
    start = tensor.storage_offset() * size
    if tensor.is_contiguous():
        return read(storage.data_ptr() + start, min(count * size, storage.nbytes() - start), size)
    data = ctypes.string_at(storage.data_ptr(), storage.nbytes())
    starts = [start]
    for length, stride in zip(tensor.shape, tensor.stride()):
        starts = [first + index * stride * size for first in starts for index in range(length)]
    return b"".join([data[first : first + size] for first in starts])


def read(address: int, length: int, size: int) -> Any:
    if length < HUGE_BYTES:
        return _ADDRESS_SPACE[address : address + length]
    runs: list[tuple[bytes, int]] = []
    for start in range(0, length, _CHUNK):
        add_runs(runs, ctypes.string_at(address + start, min(_CHUNK, length - start)), size)
    return Repeat(tuple(runs))


def add_runs(runs: list[tuple[bytes, int]], data: bytes, size: int) -> None:
    unit, count = data[:size], len(data) // size
    if len(runs) > 1000 or data == unit * count:
        # Past a thousand runs the storage is wrong anyway, and the rest is only outlined.
        runs.append((unit, count + runs.pop()[1] if runs and runs[-1][0] == unit else count))
    else:
        middle = count // 2 * size
        add_runs(runs, data[:middle], size)
        add_runs(runs, data[middle:], size)
