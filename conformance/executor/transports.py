"""Moves bytes to and from a device other than the CPU. Each class is a target's `memory`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import torch

from zerodim.conformance.executor import host
from zerodim.conformance.executor.protocol import CannotRun, Obstacle, Unreadable
from zerodim.reference.case import HUGE_BYTES, Case, Repeat, TensorInput
from zerodim.reference.source import views

_CHUNK = 1 << 26


def _as_bytes(storage: Any) -> Any:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def _has_own_copy(device: str) -> bool:
    """Whether a library has put a kernel in the place of PyTorch's copy of memory."""
    try:
        key = torch._C._dispatch_key_for_device(device.partition(":")[0])
    except RuntimeError:
        return False
    registered = torch._C._dispatch_has_kernel_for_dispatch_key
    return any(registered(f"aten::{name}", key) for name in ("clone", "copy_"))


class DeviceMemory(host.HostMemory):
    """For a device with real storage. Only bytes cross, so no dtype's own kernel takes part."""

    def __init__(self, device: str, synchronize: Callable[[], Any]) -> None:
        self.device = device
        self._synchronize = synchronize
        self._staged: dict[bytes, Any] = {}
        self._copies_on_device = not _has_own_copy(device)
        """Otherwise that copy is under test, and every input comes straight from the host."""

    def stage(self, cases: Sequence[Case]) -> None:
        """Uploads the inputs of a whole batch in one transfer."""
        if not self._copies_on_device:
            return
        distinct = dict.fromkeys(
            given.data
            for case in cases
            for given in case.inputs
            if type(given) is TensorInput and type(given.data) is bytes and not given.on_cpu
        )
        slab = self._upload(b"".join(distinct))
        self._staged = dict(zip(distinct, slab.split(list(map(len, distinct))))) if distinct else {}

    def build(self, given: TensorInput) -> tuple[Any, Any]:
        if given.on_cpu:
            return super().build(given)
        if isinstance(given.data, Repeat):
            memory = self._repeated(given.data)
        elif given.data in self._staged:
            memory = self._staged[given.data].clone()
        else:
            memory = self._upload(given.data)
        return host.view_of(memory.untyped_storage(), given), memory.untyped_storage()

    def _upload(self, data: bytes) -> Any:
        return _as_bytes(host.host_storage(data)).to(self.device, copy=True)

    def _repeated(self, data: Repeat) -> Any:
        lengths = [len(unit) * count for unit, count in data.runs]
        memory = torch.empty(sum(lengths), dtype=torch.uint8, device=self.device)
        for (unit, count), run in zip(data.runs, memory.split(lengths)):
            chunk = _as_bytes(host.host_storage(unit * min(count, _CHUNK // len(unit))))
            if self._copies_on_device:
                chunk = chunk.to(self.device)
            for part in run.split(_CHUNK):
                part.copy_(chunk[: len(part)])
        return memory

    def contents(self, handles: Sequence[tuple[Any, int]]) -> list[Any]:
        return [self._download(_as_bytes(storage), size) for storage, size in handles]

    def elements(self, tensor: Any) -> Any:
        if not tensor.numel() or tensor._is_zerotensor():
            return super().elements(tensor)
        memory, size = _as_bytes(tensor.untyped_storage()), tensor.element_size()
        if not tensor.is_contiguous():
            return host.elements_in(memory.cpu().untyped_storage(), tensor)
        start = tensor.storage_offset() * size
        return self._download(memory[start : start + tensor.numel() * size], size)

    def _download(self, memory: Any, size: int) -> Any:
        if len(memory) < HUGE_BYTES:
            return host.bytes_of(memory.cpu())
        runs: list[tuple[bytes, int]] = []
        for part in memory.split(_CHUNK):
            host.add_runs(runs, host.bytes_of(part.cpu()), size)
        return Repeat(tuple(runs))

    def synchronize(self) -> None:
        self._synchronize()


class TypedTransfer(host.HostMemory):
    """For a device that hides its storage: a typed base goes across, and a view is taken there."""

    def __init__(
        self,
        device_type: str,
        to_device: Callable[[Any], Any],
        to_host: Callable[[Any], Any],
        synchronize: Callable[[], Any],
    ) -> None:
        self._device_type = device_type
        self._to_device = to_device
        self._to_host = to_host
        self._synchronize = synchronize

    def build(self, given: TensorInput) -> tuple[Any, Any]:
        if isinstance(given.data, Repeat):
            raise CannotRun("a huge tensor needs a device with raw storage")
        if given.on_cpu:
            return super().build(given)
        base = self._to_device(host.base_of(given))
        view = host.flagged(eval(f"base{views.view_source(given, base.numel())}"), given)
        return view, (base, base.shape, view, given)

    def contents(self, handles: Sequence[tuple[Any, int]]) -> list[Any]:
        return [
            self._whole(*handle) if type(handle) is tuple else host.read_storage(handle, size)
            for handle, size in handles
        ]

    def _whole(self, base: Any, shape: Any, view: Any, given: TensorInput) -> Any:
        outgrown = view.shape != given.shape and given.offset + view.numel() > base.numel()
        if base.shape != shape or outgrown:
            raise CannotRun("an input was resized, and the device hides its storage")
        return self.elements(base)

    def elements(self, tensor: Any) -> Any:
        if tensor.device.type == "cpu" and self._device_type != "cpu":
            return super().elements(tensor)
        detached = tensor.detach() if tensor.requires_grad else tensor
        try:
            copy = self._to_host(detached)
        except Exception as error:
            raise Unreadable(str(error)) from error
        # A transfer may resolve these bits, and elements are reported as stored.
        if copy.is_conj() != tensor.is_conj():
            copy = copy.conj().resolve_conj() if tensor.is_conj() else copy.resolve_conj()
        if copy.is_neg() != tensor.is_neg():
            copy = torch._neg_view(copy).resolve_neg() if tensor.is_neg() else copy.resolve_neg()
        return super().elements(copy)

    def synchronize(self) -> None:
        self._synchronize()


def holds_wrapped(values: Sequence[Any]) -> bool:
    return any(
        holds_wrapped(value)
        if isinstance(value, (list, tuple))
        else isinstance(value, torch.Tensor)
        and (
            type(value) is not torch.Tensor or value.layout is not torch.strided or value.is_nested
        )
        for value in values
    )


class WrappedTransfer(host.HostMemory):
    """For a kind of tensor on the CPU. An input that names no wrapping stays plain."""

    def __init__(self, wrap: Callable[..., Any], dense: Callable[[Any], Any]) -> None:
        self._wrap, self._dense = wrap, dense
        self._survives: Callable[[TensorInput], bool] = lru_cache(4096)(self._round_trip)

    def build(self, given: TensorInput) -> tuple[Any, Any]:
        if not given.wrapping:
            return super().build(given)
        if not self._survives(given):
            reason = (
                f"an input does not come back unchanged from its wrapping, {given.wrapping.name}"
            )
            raise CannotRun(reason, Obstacle.TARGETS_FAULT)
        tensor = self._wrapped(given)
        return tensor.requires_grad_() if given.requires_grad else tensor, tensor

    def _wrapped(self, given: TensorInput) -> Any:
        assert given.wrapping
        name, cuts, _ = given.wrapping
        return self._wrap(super().build(given._replace(requires_grad=False))[0], name, *cuts or ())

    def _round_trip(self, given: TensorInput) -> bool:
        back, plain = self.dense(self._wrapped(given)), super().build(given)[0]
        # `repr` holds one NaN equal to another.
        return (back.dtype, back.shape) == (plain.dtype, plain.shape) and (
            super().elements(back) == given.data or repr(back.tolist()) == repr(plain.tolist())
        )

    def contents(self, handles: Sequence[tuple[Any, int]]) -> list[Any]:
        return [
            self.elements(handle) if torch.is_tensor(handle) else host.read_storage(handle, size)
            for handle, size in handles
        ]

    def elements(self, tensor: Any) -> Any:
        return super().elements(self.dense(tensor))

    def dense(self, tensor: Any) -> Any:
        if not holds_wrapped([tensor]):
            return tensor
        try:
            return self._dense(tensor).detach().requires_grad_(tensor.requires_grad)
        except Exception as error:
            raise Unreadable(str(error)) from error


class NoMemory(host.HostMemory):
    """For tensors that have metadata and nothing else."""

    def __init__(self, device: str, real_cpu_tensors: bool) -> None:
        self._device = device
        self._real_cpu_tensors = real_cpu_tensors

    def build(self, given: TensorInput) -> tuple[Any, Any]:
        if given.quantization:
            raise CannotRun("a quantized tensor has no form without values")
        if given.on_cpu and self._real_cpu_tensors:
            return super().build(given)
        dtype, device = getattr(torch, given.dtype), "cpu" if given.on_cpu else self._device
        assert isinstance(given.data, bytes)
        base = torch.empty(len(given.data) // dtype.itemsize, dtype=dtype, device=device)
        view = base.as_strided(given.shape, given.strides, given.offset).detach()
        return host.flagged(view, given), None

    def elements(self, tensor: Any) -> Any:
        return None
