"""Defects in extraction, in gradients and in questions about dtypes."""

from zerodim.conformance.known.registry import LOW, MEDIUM, SHARED_AS_RUN, Deviation
from zerodim.reference.allowed import Element
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric.dtypes import INT64, UINT64, DType
from zerodim.reference.operations.autograd import differentiate, gradient_of
from zerodim.reference.operations.extraction import integer, single, truth
from zerodim.reference.semantics import gradients, memory
from zerodim.reference.semantics.conversion import checked
from zerodim.reference.semantics.promotion import promote_types
from zerodim.reference.tensor import Tensor

LARGE_UINT64 = Deviation(
    "bool-of-large-uint64",
    "bool of a uint64 from 2**63 up raises",
    "item gives the number, and it is not zero. The test reads it as an int64.",
    "bool(torch.tensor(2**63, dtype=torch.uint64))",
    searched=True,
    site=SHARED_AS_RUN,
    severity=LOW,
)


def _in_top_half(machine: Machine, tensor: Tensor) -> bool:
    return (
        tensor.dtype is UINT64
        and tensor.numel == 1
        and memory.item(machine, tensor).real > INT64.highest
    )


LARGE_UINT64.refuses(truth, Cause.OVERFLOW, _in_top_half)


INT_THROUGH_INT64 = Deviation(
    "int-through-int64",
    "int of a uint64 or complex tensor fails beyond the range of int64",
    "item gives the number, and int of a float tensor has no such limit.",
    "int(torch.tensor(2**63, dtype=torch.uint64))",
    searched=True,
    site=SHARED_AS_RUN,
    severity=LOW,
)


@INT_THROUGH_INT64.swaps(
    integer, lambda _, tensor: tensor.dtype is UINT64 or tensor.dtype.is_complex
)
def _as_int64(machine: Machine, tensor: Tensor) -> Element:
    return checked(machine, single(machine, tensor), INT64)


COMPLEX_FILL_GRADIENT = Deviation(
    "complex-fill-gradient",
    "backward raises if a real value filled a complex tensor",
    "copy_ gives the real part of the gradient. The fills, and where, hand it on complex.",
    "v = torch.tensor(2.0, requires_grad=True)\n"
    "torch.zeros(3, dtype=torch.complex64).fill_(v).real.sum().backward()",
    searched=True,
    site=SHARED_AS_RUN,
    severity=MEDIUM,
)

_FILLS = ("fill", "setitem", "index_fill", "masked_fill", "where")


def _filled_complex_with_real(machine: Machine, root: Tensor) -> bool:
    return any(
        name.rstrip("_") in _FILLS and result.is_complex and not value.is_complex
        for name, value, result, _ in gradients.history_of(machine, root).trail
    )


COMPLEX_FILL_GRADIENT.refuses(differentiate, Cause.DTYPE, _filled_complex_with_real)


SHARED_GRADIENT = Deviation(
    "gradients-share-storage",
    "A real and a complex leaf of one element can get gradients that share storage",
    "Zeroing or accumulating into one changes the other. The real gradient is a view of the "
    "complex one, and each leaf keeps what it is handed.",
    "x = torch.tensor(1 + 0j, requires_grad=True)\n"
    "y = torch.tensor(2.0, requires_grad=True)\n"
    "((x.clone() + y) * (2 + 1j)).real.backward()\n"
    "y.grad\n"
    "x.grad",
    searched=True,
    site=SHARED_AS_RUN,
    severity=MEDIUM,
)


def _twin_gradient(machine: Machine, tensor: Tensor) -> Tensor | None:
    """A gradient that has been seen already, and is this one's real part or has it as its own."""
    own = gradient_of.right(machine, tensor)
    if not own or own.numel != 1:
        return None
    for storage in machine.storages:
        other = storage.history.grad if storage.history else None
        if not (other and other in machine.variables and other.numel == 1):
            continue
        if own.dtype is not other.dtype and own.dtype.real is other.dtype.real:
            return other
    return None


@SHARED_GRADIENT.swaps(gradient_of, _twin_gradient)
def _in_the_other_storage(machine: Machine, tensor: Tensor) -> Tensor:
    own, other = gradient_of.right(machine, tensor), _twin_gradient(machine, tensor)
    assert own and other
    if own.dtype.is_complex:
        machine.storages[other.storage] = machine.storages[own.storage]
    return own._replace(storage=other.storage)


PROMOTION_ASSERT = Deviation(
    "promote-types-assert",
    "promote_types trips an internal assertion on int1 to int7 and on float4",
    "Every other pair that does not promote gets an ordinary error.",
    "torch.promote_types(torch.int4, torch.int8)",
    since=(2, 6),
    searched=True,
    site=SHARED_AS_RUN,
    severity=LOW,
)


def _not_in_the_table(_: Machine, left: DType, right: DType) -> bool:
    missing = (
        dtype.is_opaque and dtype.name.startswith(("int", "float4")) for dtype in (left, right)
    )
    return left is not right and any(missing)


PROMOTION_ASSERT.refuses(promote_types, Cause.ASSERTION, _not_in_the_table)
