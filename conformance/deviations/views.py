"""Defects in copying between views, and in indexing."""

from __future__ import annotations

from typing import Any

from zerodim.conformance.deviations.registry import (
    CPU_ONLY,
    SHARED_AS_READ,
    Deviation,
)
from zerodim.reference import layout
from zerodim.reference.indexing import split
from zerodim.reference.latitude import transform
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import FLOAT16, FLOAT32
from zerodim.reference.operations.copies import copied
from zerodim.reference.tensor import Tensor

HALF_COPY_SIGN = Deviation(
    "half-copy-ignores-negation",
    "A copy between float32 and float16 ignores that one side is a negative view",
    "Every element gets the wrong sign. Other dtypes are right: these two have a fast path for "
    "equal, dense layouts. `z.conj().imag` is such a view.",
    "torch.zeros(1, dtype=torch.float16)._neg_view().copy_(torch.tensor([1.0]))",
    searched=True,
    site=CPU_ONLY,
)


def _takes_fast_path(_: Machine, element: Any, tensor: Tensor, source: Tensor) -> bool:
    return (
        tensor.neg != source.neg
        and {tensor.dtype, source.dtype} == {FLOAT16, FLOAT32}
        and tensor.shape == source.shape
        and tensor.is_dense
        and layout.same_strides(tensor.shape, tensor.strides, source.strides)
    )


@HALF_COPY_SIGN.swaps(copied, _takes_fast_path)
def _wrong_sign(machine: Machine, element: Any, tensor: Tensor, source: Tensor) -> Any:
    return transform(copied.right(machine, element, tensor, source), lambda value: -value)


ZERO_DIM_SLICE = Deviation(
    "zero-dim-empty-slice",
    "Assigning to the empty slice 0:0 of a zero-dim tensor overwrites it",
    "A zero-dim tensor takes no slice, and an empty slice selects nothing. The slice is skipped "
    "as if it covered a whole dimension of size 0.",
    "x = torch.tensor(1.0)\nx[0:0] = 2",
    fixed=(2, 9),
    searched=True,
    site=SHARED_AS_READ,
)


def _empty_slice_of_scalar(machine: Machine, tensor: Tensor, index: Any) -> bool:
    empty = type(index) is slice and not index.start and index.stop == 0 and index.step in (None, 1)
    return empty and not tensor.shape and machine.operation == "setitem"


@ZERO_DIM_SLICE.swaps(split, _empty_slice_of_scalar)
def _whole_tensor(machine: Machine, tensor: Tensor, index: Any) -> Any:
    return tensor, []
