"""Defects in indexing."""

from __future__ import annotations

from zerodim.conformance.known.registry import (
    CPU_ONLY,
    LOW,
    MEDIUM,
    SHARED_AS_INTERPRETED,
    SHARED_AS_READ,
    Deviation,
    upstream,
)
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric.dtypes import INT64
from zerodim.reference.operations.assignment import through_mask
from zerodim.reference.operations.triangles import cleared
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
    severity=MEDIUM,
)


def _empty_slice_of_scalar(machine: Machine, tensor: Tensor, index: Value) -> bool:
    empty = type(index) is slice and not index.start and index.stop == 0 and index.step in (None, 1)
    return empty and not tensor.shape and machine.operation == "setitem"


@ZERO_DIM_SLICE.swaps(split, _empty_slice_of_scalar)
def _whole_tensor(machine: Machine, tensor: Tensor, index: Value) -> tuple[Tensor, list[Selector]]:
    return tensor, []


ZERO_DIM_MASK = Deviation(
    "zero-dim-mask-needs-dtype",
    "Assigning one value through a zero-dim mask needs the tensor's own dtype",
    "Through a mask of shape (1,) the value is converted, and may be an element of the tensor. A "
    "zero-dim mask is made an index first.",
    "x = torch.zeros((), dtype=torch.int64)\n"
    "x[torch.tensor(True)] = torch.tensor(6, dtype=torch.int16, device='cpu')",
    upstream(150017),
    site=SHARED_AS_INTERPRETED,
    severity=MEDIUM,
)


ZERO_DIM_MASK.refuses(
    through_mask,
    Cause.DTYPE,
    lambda _, view, mask, value: not mask.shape and value.dtype is not view.dtype,
)
ZERO_DIM_MASK.refuses(
    through_mask,
    Cause.OVERLAP,
    lambda _, view, mask, value: not mask.shape and value.storage == view.storage,
)


DIAGONAL_WRAPS = Deviation(
    "triangle-diagonal-wraps",
    "triu and tril with a diagonal near 2**63 keep what they should zero, or the reverse",
    "Such a diagonal lies beyond every element. Adding the row to it wraps around.",
    "torch.ones(2, 2).tril(2**63 - 1)",
    upstream(153240, "pull"),
    fixed=(2, 10),
    site=CPU_ONLY,
    severity=LOW,
)


@DIAGONAL_WRAPS.swaps(
    cleared, lambda _, tensor, offset, upper: offset + tensor.shape[-2] > INT64.highest
)
def _by_a_wrapped_sum(machine: Machine, tensor: Tensor, offset: int, upper: bool) -> list[bool]:
    rows, columns = tensor.shape[-2:]
    places = ((at // columns % rows, at % columns) for at in range(tensor.numel))
    return [
        column < INT64.wrap(row + offset) if upper else column >= INT64.wrap(row + offset + 1)
        for row, column in places
    ]
