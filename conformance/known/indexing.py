"""Defects in indexing."""

from __future__ import annotations

from zerodim.conformance.known.registry import SHARED_AS_READ, Deviation
from zerodim.reference.machine import Machine
from zerodim.reference.semantics.indexing import Selector, split
from zerodim.reference.tensor import Tensor, Value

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


def _empty_slice_of_scalar(machine: Machine, tensor: Tensor, index: Value) -> bool:
    empty = type(index) is slice and not index.start and index.stop == 0 and index.step in (None, 1)
    return empty and not tensor.shape and machine.operation == "setitem"


@ZERO_DIM_SLICE.swaps(split, _empty_slice_of_scalar)
def _whole_tensor(machine: Machine, tensor: Tensor, index: Value) -> tuple[Tensor, list[Selector]]:
    return tensor, []
