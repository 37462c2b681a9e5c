"""Finds out what a transport carries faithfully, before any verdict depends on it."""

from __future__ import annotations

import re
from collections.abc import Collection
from enum import Enum, auto
from typing import Any

import torch

from zerodim.conformance.executor.protocol import CannotRun, Obstacle
from zerodim.conformance.executor.scene import dtype_name, raised
from zerodim.reference.case import Case, TensorInput
from zerodim.reference.source import views

_DECLINES = re.compile(
    r"not (yet |currently )?(be )?(support|implement)|unsupported|n't support|no support"
    r"|NotImplementedError|only .*support|supports? only",
    re.I,
)
_ABOUT_DTYPES = re.compile(
    r"type\b|float|int\d|bool|complex|double|half|\blong\b|\bbits\d|quantized", re.I
)


class Trip(Enum):
    FAITHFUL = auto()
    REFUSED = auto()
    """An error, a tensor that stays behind, or a view that is only a copy."""
    CORRUPTED = auto()


class View(Enum):
    """Each with a shape, strides and an offset, and the elements of eight that those reach."""

    WHOLE = ((8,), (1,), 0), tuple(range(8))
    SLICED = ((3,), (2,), 1), (1, 3, 5)
    STRIDED = ((2, 2), (5, 1), 1), (1, 2, 6, 7)


class RoundTrips:
    def __init__(
        self, device: str, transport: Any, has_raw_storage: bool, declared: Collection[str] = ()
    ) -> None:
        self._declared = declared
        self._errors: dict[tuple[str, View, bool, bool], str] = {}
        self._has_raw_storage = has_raw_storage
        self._kind = device.partition(":")[0]
        self._transport = transport
        self._trips: dict[tuple[str, View, bool, bool], Trip] = {}

    def carries(self, dtype: str) -> bool:
        return self._trip(dtype) is Trip.FAITHFUL

    def _trip(
        self, dtype: str, view: View = View.WHOLE, conj: bool = False, neg: bool = False
    ) -> Trip:
        key = (dtype, view, conj, neg)
        if key not in self._trips:
            try:
                self._trips[key] = self._round_trip(*key)
            except Exception as error:
                self._trips[key], self._errors[key] = Trip.REFUSED, raised(error).summary
        return self._trips[key]

    def require_dtype(self, dtype: str) -> None:
        if self._trip(dtype) is Trip.CORRUPTED:
            raise CannotRun(f"a round trip to the device corrupts {dtype}", Obstacle.TARGETS_FAULT)
        if self.carries(dtype):
            return
        error = self._errors.get((dtype, View.WHOLE, False, False), "")
        reason = f"{dtype} does not survive a round trip to the device: "
        reason += error or "it stays where it was"
        says_so = _DECLINES.search(error) and _ABOUT_DTYPES.search(error)
        # PyTorch itself leaves a quantized tensor behind, if the device has no such tensors.
        if dtype not in self._declared and (says_so or (dtype.startswith("q") and not error)):
            raise CannotRun(reason, Obstacle.DTYPE_DECLINED)
        raise CannotRun(reason, Obstacle.TARGETS_FAULT)

    def require_inputs(self, case: Case) -> None:
        for given in case.inputs:
            if type(given) is not TensorInput or given.on_cpu:
                continue
            self.require_dtype(given.dtype)
            if self._has_raw_storage or not isinstance(given.data, bytes):
                continue
            count = len(given.data) // _size(given.dtype)
            view = View.WHOLE
            if not views.is_whole(given, count):
                view = View.SLICED if views.by_slicing(given, count) else View.STRIDED
            trip = self._trip(given.dtype, view, given.conj, given.neg)
            if trip is Trip.CORRUPTED:
                reason = f"a {view.name.lower()} view reads or writes the wrong elements"
                raise CannotRun(reason, Obstacle.TARGETS_FAULT)
            error = self._errors.get((given.dtype, view, given.conj, given.neg))
            if error and not _DECLINES.search(error):
                reason = f"a {view.name.lower()} view cannot be used: {error}"
                raise CannotRun(reason, Obstacle.TARGETS_FAULT)
            if trip is Trip.REFUSED:
                raise CannotRun("the device cannot hold such a view of a base")

    def _round_trip(self, dtype: str, view: View, conj: bool, neg: bool) -> Trip:
        transport, size = self._transport, _size(dtype)
        # Every bit of every width counts, so that a silent narrowing shows. None is a NaN.
        units = [bytes(range(first, first + size)) for first in range(0x11, 0x51, 8)]
        units = [bytes([at % 3 == 0]) for at in range(8)] if dtype == "bool" else units
        data, (window, places) = b"".join(units), view.value
        given = TensorInput(dtype, data, *window)
        quantization = (0.5, 0) if dtype.startswith("q") else None
        tensor, handle = transport.build(
            given._replace(conj=conj, neg=neg, quantization=quantization)
        )
        if (tensor.device.type, tensor.is_conj(), tensor.is_neg()) != (self._kind, conj, neg):
            return Trip.REFUSED
        seen = (
            dtype_name(tensor.dtype),
            transport.elements(tensor),
            transport.contents([(handle, size), (handle, size)]),
        )
        if seen != (dtype, b"".join(units[at] for at in places), [data, data]):
            return Trip.CORRUPTED
        if view is View.WHOLE and not (conj or neg):
            return Trip.FAITHFUL
        # A write through the view must reach the base, or nothing that a case writes would show.
        zeros = given._replace(data=bytes(len(data)), conj=conj, neg=neg)
        tensor.copy_(transport.build(zeros)[0])
        transport.synchronize()
        units = [bytes(size) if at in places else unit for at, unit in enumerate(units)]
        (held,) = transport.contents([(handle, size)])
        return {b"".join(units): Trip.FAITHFUL, data: Trip.REFUSED}.get(held, Trip.CORRUPTED)


def _size(dtype: str) -> int:
    size: int = getattr(torch, dtype).itemsize
    return size
