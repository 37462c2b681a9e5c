"""Filling the elements that a mask or an index selects."""

from collections.abc import Sequence
from itertools import compress

from zerodim.reference.allowed import Element, sample
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import (
    BOOL,
    COMPLEX32,
    FLOAT32,
    INT32,
    INT64,
    STANDARD,
    DType,
    Number,
)
from zerodim.reference.operations.copies import duplicate
from zerodim.reference.operations.fills import write
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Latitude, Rule, agreement, documented, observed, rule
from zerodim.reference.semantics import gradients, layout, memory, support
from zerodim.reference.semantics.arguments import allow_overlap, shares_bytes, wrap_dim
from zerodim.reference.semantics.conversion import checked
from zerodim.reference.semantics.devices import follows_cuda, require_same_device
from zerodim.reference.semantics.indexing import bounded
from zerodim.reference.semantics.quantization import quantize
from zerodim.reference.semantics.scalars import as_number
from zerodim.reference.signature import Dim, Either
from zerodim.reference.tensor import Tensor, Value

SELECTABLE = frozenset((*STANDARD, COMPLEX32))

MASKED = Rule(
    "select.masked-fill",
    "masked_fill writes where a bool mask is true. In place the mask broadcasts to the tensor; "
    "otherwise the two broadcast together.",
    documented("The documentation of Tensor.masked_fill_."),
)
INDEXED = Rule(
    "select.index-fill",
    "index_fill writes the slices along `dim` that an int64 index lists. A negative index "
    "counts from the end.",
    observed("The documentation of Tensor.index_fill_ does not mention negative indices."),
)
SAME_DTYPE = Latitude(
    "assign.same-dtype",
    "Assignment through index tensors, and scatter, may refuse a tensor value of another dtype, "
    "but for one CPU value through one mask.",
    observed("PyTorch does. Basic indices cast the value, as NumPy does everywhere."),
)
REPEATED_INDEX = Latitude(
    "assign.repeated-index",
    "If an index of an assignment or of scatter names an element several times, different values "
    "leave the result unspecified. In the gradient of one value, the element counts at least "
    "once, and at most once for each time.",
    documented("The documentation of Tensor.index_put_ leaves repeated indices undefined."),
)
ODD_INDEX_FILL = Latitude(
    "select.index-fill-refusals",
    "index_fill may refuse an index of several dimensions, and a complex value for a real tensor "
    "even if its imaginary part is zero.",
    observed("PyTorch does. The other fills take such a value."),
)
UNUSED_VALUE = Latitude(
    "select.unused-value",
    "scatter with an empty index, and a pad that adds nothing, may check their value or not.",
    observed("PyTorch does not, although masked_fill and index_fill do."),
)
NARROW_INDEX = Latitude(
    "select.int32-index",
    "An int32 index may be taken or refused where the documentation asks for int64.",
    observed("Releases differ, and the result is the same."),
)
EXPANDED = Latitude(
    "select.expanded",
    "A selective fill may refuse an expanded destination.",
    documented("PyTorch warns that this use is deprecated."),
)


@rule(
    "select.value",
    "A selective fill checks its value even when nothing is selected. A tensor value is zero-dim, "
    "and is read as a scalar.",
    agreement("Whether a call is valid must not depend on the data in the mask."),
)
def selected_element(machine: Machine, value: Value, tensor: Tensor) -> Element:
    number = as_number(machine, value)
    support.require(machine, tensor.dtype, SELECTABLE)
    if tensor.dtype.is_quantized:
        return quantize(machine, sample(checked(machine, number, FLOAT32)), tensor)
    return checked(machine, number, tensor.dtype)


def require_index_dtype(machine: Machine, owner: Rule, dtype: DType) -> None:
    if dtype is not INT64 and (dtype is not INT32 or machine.takes(NARROW_INDEX)):
        raise Refusal(owner, Cause.DTYPE, f"an index of {dtype.name}")


def selection(machine: Machine, tensor: Tensor, mask: Tensor) -> list[int]:
    chosen = memory.read(machine, mask.broadcast_to(tensor.shape))
    if machine.tainted:
        return list(tensor.offsets)
    return list(compress(tensor.offsets, chosen))


@rule(
    "select.others-stay",
    "A selective fill leaves the bits of every element that it does not select.",
    documented("Each is documented to write the selected elements."),
)
def keep_the_others(machine: Machine, tensor: Tensor) -> None:
    """There is nothing to do, unless a deviation rewrites them."""


def begin_selecting(machine: Machine, tensor: Tensor, selector: Tensor) -> None:
    keep_the_others(machine, tensor)
    if tensor.is_expanded and machine.takes(EXPANDED):
        machine.reject(EXPANDED, Cause.OVERLAP, "the destination is expanded")
    # A conjugate or negative view is written back whole, the old values with the new.
    rewritten = tensor.is_lazy and tensor.overlaps_itself
    if rewritten or (shares_bytes(tensor, selector) and not selector.covers_the_same(tensor)):
        allow_overlap(machine)


def fill_masked(machine: Machine, tensor: Tensor, mask: Tensor, value: Value) -> Tensor:
    require_same_device(machine, tensor, mask)
    element = selected_element(machine, value, tensor)
    if mask.dtype is not BOOL:
        raise Refusal(MASKED, Cause.DTYPE, f"a mask of {mask.dtype.name}")
    if layout.broadcast(tensor.shape, mask.shape) != tensor.shape:
        raise Refusal(MASKED, Cause.SHAPE, f"{mask.shape} does not broadcast to {tensor.shape}")
    begin_selecting(machine, tensor, mask)
    if tensor.overlaps_itself and follows_cuda(machine, tensor.on_cpu):
        # CUDA's kernel also writes the old value back where the mask is false.
        allow_overlap(machine)
    write(machine, tensor, selection(machine, tensor, mask), element, value)
    return tensor


@handwritten("masked_fill_", "selective-fill", MASKED, tags=Tag.POINTWISE | Tag.MONOTONE)
def masked_fill_(machine: Machine, tensor: Tensor, mask: Tensor, value: Either) -> Tensor:
    gradients.begin_write(machine, tensor)
    return fill_masked(machine, tensor, mask, value)


@handwritten("masked_fill", "selective-fill", MASKED, tags=Tag.POINTWISE | Tag.MONOTONE)
def masked_fill(machine: Machine, input: Tensor, mask: Tensor, value: Either) -> Tensor:
    shape = layout.broadcast(input.shape, mask.shape) or input.shape
    result = duplicate(machine, input.broadcast_to(shape), input.dtype, input.on_cpu)
    return fill_masked(machine, result, mask, value)


def may_refuse_complex(machine: Machine, number: Number, dtype: DType) -> None:
    machine.apply(ODD_INDEX_FILL)
    if type(number) is complex and not dtype.is_complex:
        machine.may_reject(ODD_INDEX_FILL, Cause.DTYPE, "a complex value for a real tensor")


def may_want_same_dtype(machine: Machine) -> None:
    if not machine.takes(SAME_DTYPE):
        raise Refusal(SAME_DTYPE, Cause.DTYPE, "the value has another dtype")


def allow_repeats(machine: Machine, offsets: Sequence[int]) -> None:
    if len(set(offsets)) < len(offsets):
        machine.apply(REPEATED_INDEX)
        machine.tainted = True


def fill_indexed(machine: Machine, tensor: Tensor, dim: int, index: Tensor, value: Value) -> Tensor:
    require_same_device(machine, tensor, index)
    element = selected_element(machine, value, tensor)
    number = as_number(machine, value)
    may_refuse_complex(machine, number, tensor.dtype)
    require_index_dtype(machine, INDEXED, index.dtype)
    if len(index.shape) > 1 and not machine.takes(ODD_INDEX_FILL):
        raise Refusal(ODD_INDEX_FILL, Cause.RANK, "the index has more than one dimension")
    dim = wrap_dim(machine, dim, len(tensor.shape))
    begin_selecting(machine, tensor, index)
    shape, strides = tensor.shape or (1,), tensor.strides or (1,)
    rest = layout.offsets((*shape[:dim], 1, *shape[dim + 1 :]), strides, tensor.offset)
    indices = bounded(INDEXED, memory.indices(machine, index), shape[dim]) if rest else []
    offsets = [start + position * strides[dim] for position in set(indices) for start in rest]
    write(machine, tensor, offsets, element, value)
    return tensor


@handwritten("index_fill_", "selective-fill", INDEXED)
def index_fill_(machine: Machine, tensor: Tensor, dim: Dim, index: Tensor, value: Either) -> Tensor:
    gradients.begin_write(machine, tensor)
    return fill_indexed(machine, tensor, dim, index, value)


@handwritten("index_fill", "selective-fill", INDEXED)
def index_fill(machine: Machine, input: Tensor, dim: Dim, index: Tensor, value: Either) -> Tensor:
    result = duplicate(machine, input, input.dtype, input.on_cpu)
    return fill_indexed(machine, result, dim, index, value)
