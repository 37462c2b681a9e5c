"""Finds out what a transport carries faithfully, before any verdict depends on it."""

from __future__ import annotations

from typing import Any

import torch

from zerodim.conformance.executor import host
from zerodim.conformance.executor.protocol import CannotRun
from zerodim.conformance.executor.scene import dtype_name
from zerodim.reference.case import Case, TensorInput


class RoundTrips:
    def __init__(self, device: str, transport: Any, has_raw_storage: bool) -> None:
        self._has_raw_storage = has_raw_storage
        self._kind = device.partition(":")[0]
        self._transport = transport
        self._faithful: dict[tuple[str, bool, bool, bool], bool] = {}

    def carries(
        self, dtype: str, view: bool = False, conj: bool = False, neg: bool = False
    ) -> bool:
        key = (dtype, view, conj, neg)
        if key not in self._faithful:
            try:
                self._faithful[key] = self._round_trip(*key)
            except Exception:
                self._faithful[key] = False
        return self._faithful[key]

    def require_dtype(self, dtype: str) -> None:
        if not self.carries(dtype):
            raise CannotRun(f"{dtype} does not survive a round trip to the device")

    def require_inputs(self, case: Case) -> None:
        for given in case.inputs:
            if type(given) is not TensorInput or given.on_cpu:
                continue
            self.require_dtype(given.dtype)
            if self._has_raw_storage or not isinstance(given.data, bytes):
                continue
            view = not host.is_whole(given, len(given.data) // _size(given.dtype))
            if not self.carries(given.dtype, view, given.conj, given.neg):
                raise CannotRun("the device cannot hold such a view of a base")

    def _round_trip(self, dtype: str, view: bool, conj: bool, neg: bool) -> bool:
        transport, size = self._transport, _size(dtype)
        # Every bit of every width counts, so that a silent narrowing shows. None is a NaN.
        units = [bytes(range(first, first + size)) for first in (0x11, 0x23, 0x35, 0x47)]
        units = [b"\1", b"\0", b"\0", b"\1"] if dtype == "bool" else units
        data = b"".join(units)
        given = TensorInput(dtype, data, *(((2,), (2,), 1) if view else ((4,), (1,), 0)))
        quantization = (0.5, 0) if dtype.startswith("q") else None
        tensor, handle = transport.build(
            given._replace(conj=conj, neg=neg, quantization=quantization)
        )
        if tensor.device.type != self._kind:
            return False
        seen = (
            dtype_name(tensor.dtype),
            tensor.is_conj(),
            tensor.is_neg(),
            transport.elements(tensor),
            transport.contents([(handle, size), (handle, size)]),
        )
        if seen != (dtype, conj, neg, b"".join(units[1::2] if view else units), [data, data]):
            return False
        if not (view or conj or neg):
            return True
        # A write through the view must reach the base, or nothing that a case writes would show.
        zeros = given._replace(data=bytes(len(data)), conj=conj, neg=neg)
        tensor.copy_(transport.build(zeros)[0])
        transport.synchronize()
        units[1 if view else 0 :: 2 if view else 1] = [bytes(size)] * tensor.numel()
        return bool(transport.contents([(handle, size)]) == [b"".join(units)])


def _size(dtype: str) -> int:
    size: int = getattr(torch, dtype).itemsize
    return size
