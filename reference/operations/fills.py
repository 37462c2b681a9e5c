"""Filling a whole tensor, its diagonal or its padding."""

from collections.abc import Sequence

from zerodim.reference.allowed import Element
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import (
    BCOMPLEX32,
    NUMERIC,
    PACKED_QUANTIZED,
    QUANTIZED,
    Number,
)
from zerodim.reference.operations.copies import spread_copy
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Evidence, Rule, agreement, documented, observed, rule
from zerodim.reference.semantics import gradients, memory, support
from zerodim.reference.semantics.conversion import checked
from zerodim.reference.semantics.devices import follows_cuda
from zerodim.reference.semantics.quantization import quantize
from zerodim.reference.semantics.scalars import as_scalar, snapshot
from zerodim.reference.signature import Either, Scalar
from zerodim.reference.tensor import Tensor, Value

FILLABLE = frozenset((*NUMERIC, *QUANTIZED)) - {BCOMPLEX32}

EVERY_ELEMENT = Rule(
    "fill.every-element",
    "A fill gives every element of the view the converted value, whatever its strides. A "
    "conjugate or negative view shows that value afterwards.",
    documented("The documentation of Tensor.fill_."),
)
CUDA_HOST_VALUE = Rule(
    "cuda.fill-from-host",
    "fill_ reads a zero-dim value from another device as a scalar, and so checks it.",
    observed("Fill.cpp takes item() of a value whose device differs."),
    Evidence.HOST_CODE,
)
_TRAITS = Tag.POINTWISE | Tag.FILL


@rule(
    "fill.size-independent",
    "A scalar is converted and checked alike for every shape: (), (1,), (n,) and empty.",
    agreement("The calls must agree. One element has a path of its own (pytorch/pytorch#50383)."),
)
def fill_element(machine: Machine, number: Number, tensor: Tensor) -> Element:
    support.require(machine, tensor.dtype, FILLABLE)
    if not tensor.dtype.is_quantized:
        return checked(machine, number, tensor.dtype)
    if type(number) is complex or not tensor.is_contiguous or not tensor.on_cpu:
        support.optional(machine)
    return quantize(machine, number, tensor)


def fill_number(machine: Machine, tensor: Tensor, number: Number) -> Tensor:
    write(machine, tensor, tensor.footprint, fill_element(machine, number, tensor))
    return tensor


def write(
    machine: Machine,
    tensor: Tensor,
    offsets: Sequence[int],
    element: Element,
    source: Value = None,
) -> None:
    memory.spread(machine, tensor, offsets, element)
    gradients.record_copy(machine, tensor, offsets, source)


@rule(
    "fill.tensor-value",
    "A tensor value must be zero-dim. It is read before anything is written, so it may alias the "
    "destination, and it is cast. Every destination that takes a number takes it.",
    agreement("The two overloads of fill_ must agree wherever the value fits."),
)
def fill_from_tensor(machine: Machine, tensor: Tensor, value: Tensor) -> None:
    if value.shape:
        raise Refusal(fill_from_tensor, Cause.RANK, "the value has dimensions")
    if tensor.dtype.is_quantized:
        fill_number(machine, tensor, snapshot(machine, value))
        return
    if tensor.dtype.is_opaque and (value.dtype is tensor.dtype or not tensor.numel):
        # Nothing has to be converted.
        support.optional(machine)
        write(machine, tensor, tensor.footprint, memory.item(machine, value) if tensor.numel else 0)
    elif value.on_cpu != tensor.on_cpu and follows_cuda(machine, on_cpu=False):
        machine.apply(CUDA_HOST_VALUE)
        element = fill_element(machine, snapshot(machine, value), tensor)
        write(machine, tensor, tensor.footprint, element, value)
    else:
        spread_copy(machine, tensor, value)


def fill_any(machine: Machine, tensor: Tensor, value: Value) -> Tensor:
    if type(value) is Tensor:
        fill_from_tensor(machine, tensor, value)
        return tensor
    return fill_number(machine, tensor, as_scalar(machine, value))


@handwritten("fill_", "fill", EVERY_ELEMENT, tags=_TRAITS | Tag.MONOTONE)
def fill_(machine: Machine, tensor: Tensor, value: Either) -> Tensor:
    gradients.begin_write(machine, tensor)
    return fill_any(machine, tensor, value)


@handwritten("fill", "fill", EVERY_ELEMENT, tags=_TRAITS)
def fill(machine: Machine, input: Tensor, value: Either) -> Tensor:
    result = fill_any(machine, memory.allocate_like(machine, input), value)
    gradients.record(machine, result, (), (), [input])
    return result


@handwritten("constant_", "fill", EVERY_ELEMENT, "torch.nn.init.constant_", tags=_TRAITS)
def constant_(machine: Machine, tensor: Tensor, val: Either) -> Tensor:
    # It runs under no_grad, which is why it may write to a leaf.
    fill_(machine, tensor._replace(detached=True), val)
    return tensor


@handwritten("constant_", "fill", EVERY_ELEMENT, "torch.nn.init.ones_", tags=_TRAITS)
def ones_(machine: Machine, tensor: Tensor) -> Tensor:
    return constant_(machine, tensor, 1)


@rule(
    "fill.zero",
    "Zeroing gives every element of the view the value +0, in every dtype and at every size. A "
    "dtype without a zero gets all bits clear.",
    documented("The documentation of Tensor.zero_, which must agree with fill_(0)."),
)
def zero(machine: Machine, tensor: Tensor) -> Tensor:
    dtype = tensor.dtype
    needs_kernel = not (tensor.is_dense and tensor.on_cpu)
    if dtype in (*QUANTIZED, *PACKED_QUANTIZED) or (needs_kernel and dtype not in FILLABLE):
        support.optional(machine)
    element = (
        quantize(machine, 0, tensor) if tensor.quantization else dtype.unpack(bytes(dtype.size))
    )
    write(machine, tensor, tensor.footprint, element)
    return tensor


@handwritten("zero_", "fill", zero, tags=_TRAITS)
def zero_(machine: Machine, tensor: Tensor) -> Tensor:
    gradients.begin_write(machine, tensor)
    return zero(machine, tensor)


@handwritten("zero_", "fill", zero, "torch.nn.init.zeros_", tags=_TRAITS)
def zeros_(machine: Machine, tensor: Tensor) -> Tensor:
    zero_(machine, tensor._replace(detached=True))
    return tensor


@handwritten("_foreach_zero_", "fill", zero, "torch._foreach_zero_", tags=_TRAITS)
def foreach_zero_(machine: Machine, tensors: list[Tensor], /) -> list[Tensor]:
    if not tensors:
        raise Refusal(zero, Cause.ARGUMENT, "the list is empty")
    if any(tensor.is_lazy for tensor in tensors):
        support.optional(machine)
    for tensor in tensors:
        zero_(machine, tensor)
        machine.keeps_writes = not machine.refusals
    return tensors


@rule(
    "fill.diagonal",
    "fill_diagonal_ writes the elements whose indices are all equal. With `wrap`, a tall matrix "
    "starts a new diagonal every width + 1 rows. It needs two dimensions, or more of one size.",
    documented(
        "The documentation of Tensor.fill_diagonal_, and numpy.fill_diagonal, which it follows."
    ),
)
def diagonals(machine: Machine, tensor: Tensor, wrap: bool) -> list[Tensor]:
    shape = tensor.shape
    if len(shape) < 2:
        raise Refusal(diagonals, Cause.RANK, "there is no diagonal in fewer than two dimensions")
    if len(shape) > 2 and len(set(shape)) > 1:
        raise Refusal(diagonals, Cause.SHAPE, "the dimensions differ in size")
    height, width = shape[:2]
    tops = range(0, height, width + 1) if wrap and width and height else [0]
    step = (sum(tensor.strides),)
    return [
        tensor.restride((min(width, height - top),), step, tensor.offset + top * tensor.strides[0])
        for top in tops
    ]


@handwritten("fill_diagonal_", "diagonal", diagonals)
def fill_diagonal_(
    machine: Machine, tensor: Tensor, fill_value: Scalar, wrap: bool = False
) -> Tensor:
    gradients.begin_write(machine, tensor)
    number = as_scalar(machine, fill_value)
    if tensor.dtype.is_quantized:
        support.optional(machine)
    for diagonal in diagonals(machine, tensor, wrap):
        element = fill_element(machine, number, diagonal)
        if machine.refusals:
            break
        write(machine, diagonal, diagonal.footprint, element)
        machine.keeps_writes = True
    return tensor
