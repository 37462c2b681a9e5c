"""Assignment through an index."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeGuard

from zerodim.reference.allowed import Element
from zerodim.reference.arithmetic import accumulation
from zerodim.reference.editions import Change
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import (
    E4M3FN,
    E4M3FNUZ,
    E5M2,
    E5M2FNUZ,
    INT32,
    INT64,
    STANDARD,
    WIDE_UNSIGNED,
    DType,
    Number,
)
from zerodim.reference.operations import constructors
from zerodim.reference.operations.copies import copy_into, duplicate, transfer
from zerodim.reference.operations.factories import CUDA_SCALAR_TENSOR
from zerodim.reference.operations.fills import FILLABLE, fill_element, fill_from_tensor, write
from zerodim.reference.operations.selective import (
    REPEATED_INDEX,
    SELECTABLE,
    allow_repeats,
    begin_selecting,
    may_refuse_complex,
    may_want_same_dtype,
    selected_element,
)
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.rules import Latitude, Rule, agreement, observed, rule, standard
from zerodim.reference.semantics import gradients, layout, support
from zerodim.reference.semantics.arguments import allow_overlap, guard_operands, guard_overlap
from zerodim.reference.semantics.conversion import checked, relaxed_or_checked
from zerodim.reference.semantics.devices import follows_cuda
from zerodim.reference.semantics.indexing import Selector, select, split
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Scalar
from zerodim.reference.tensor import Slope, Tensor, Value

INDEX_PUT = SELECTABLE | {E4M3FN, E5M2, E4M3FNUZ, E5M2FNUZ}

ASSIGNS = Rule(
    "assign.selected",
    "Assignment writes the elements that the same index would read, and no others.",
    standard("NumPy's indexing rules, which PyTorch's documentation adopts."),
)
ASSIGNS_TENSOR = Rule(
    "assign.tensor",
    "A tensor value loses leading dimensions of size 1 and broadcasts. It is cast.",
    standard("NumPy's indexing rules, which PyTorch's documentation adopts."),
)
LISTED_VALUE = Latitude(
    "assign.list",
    "Assignment may refuse a list, or take it as a tensor of the destination's dtype.",
    observed("PyTorch refuses it, and NumPy takes it."),
)


@rule(
    "assign.any-scalar",
    "Every Python number that fill_ takes can be assigned.",
    agreement("x[...] = v must agree with x.fill_(v) wherever v fits."),
)
def assigned_number(machine: Machine, value: Value, dtype: DType) -> Number:
    return as_scalar(machine, value)


@rule(
    "assign.number",
    "An assigned number is converted by relaxed conversion, or, where the release calls a fill, "
    "as that fill converts it.",
    observed("ATen/TensorIndexing.h."),
)
def assigned_element(
    machine: Machine, number: Number, view: Tensor, selectors: list[Selector]
) -> Element:
    dtype = view.dtype
    masked = bool(selectors) and single_mask(machine, selectors) is not None
    if dtype.is_quantized:
        support.optional(machine)
        if selectors or Change.ASSIGNMENT_CALLS_FILLS not in machine.edition:
            return selected_element(machine, number, view)
    if selectors:
        support.require(machine, dtype, SELECTABLE if masked else INDEX_PUT)
    if Change.ASSIGNMENT_CALLS_FILLS in machine.edition:
        if not selectors:
            return fill_element(machine, number, view)
        if masked:
            return checked(machine, number, dtype)
        if calls_index_fill(view, selectors):
            may_refuse_complex(machine, number, dtype)
            return checked(machine, number, dtype)
        if machine.device == "cuda" and follows_cuda(machine, view.on_cpu):
            machine.apply(CUDA_SCALAR_TENSOR)
            return checked(machine, number, dtype)
    support.require(machine, dtype, FILLABLE)
    return relaxed_or_checked(machine, number, dtype)


@rule(
    "assign.mask-dtype",
    "A mask that can read can also assign: bool, or the deprecated uint8.",
    agreement(
        "Indexing warns about a uint8 mask and takes it, and so does assigning several values."
    ),
)
def single_mask(machine: Machine, selectors: list[Selector]) -> Tensor | None:
    """The mask, if there is no other index."""
    return selectors[0].tensor if len(selectors) == 1 and selectors[0].is_mask else None


def calls_index_fill(view: Tensor, selectors: list[Selector]) -> bool:
    index = selectors[0].tensor
    return (
        len(selectors) == 1
        and index.dtype is INT64
        and index.on_cpu == view.on_cpu
        and (len(index.shape) == 1 or index.is_contiguous)
        and view.dtype in SELECTABLE
    )


@handwritten("setitem", "assignment", ASSIGNS, "[]=")
def setitem(machine: Machine, tensor: Tensor, index: Value, value: Value) -> None:
    if tensor.dtype.is_quantized and type(value) is Tensor:
        raise NotModelled("assigning a tensor to a quantized tensor")
    if type(value) is list:
        if not machine.takes(LISTED_VALUE):
            raise Refusal(LISTED_VALUE, Cause.ARGUMENT, "the value is a list")
        value = constructors.new_tensor(machine, tensor, value)
    source = value if type(value) is Tensor else assigned_number(machine, value, tensor.dtype)
    index = _with_indices_kept(machine, tensor, index, source)
    if index is False:
        if type(source) is not Tensor and Change.ASSIGNMENT_CALLS_FILLS not in machine.edition:
            assigned_element(machine, source, tensor, [])
        return
    try:
        view, selectors = split(machine, tensor, None if index is True else index)
    except Refusal:
        # A value that does not fit, or that overlaps, may be reported before the index is.
        if type(source) is Tensor:
            _may_report_overlap(machine, tensor, source)
        else:
            assigned_element(machine, source, tensor, [])
        raise
    gradients.begin_write(machine, tensor)
    if selectors:
        begin_selecting(machine, view, selectors[0].tensor)
    if type(source) is not Tensor:
        element = assigned_element(machine, source, view, selectors)
        offsets = select(machine, view, selectors)[1] if selectors else view.footprint
        write(machine, view, offsets, element)
        return
    try:
        if selectors:
            _put(machine, view, selectors, source)
        else:
            _copy(machine, view, source)
    except Refusal:
        _may_report_overlap(machine, tensor, source)
        raise


def _with_indices_kept(machine: Machine, tensor: Tensor, index: Value, value: Scalar) -> Value:
    """Gives a dimension to each zero-dim index that the edition does not read as an integer."""
    if not machine.is_cuda(tensor.on_cpu) or Change.INDEX_STAYS_ON_DEVICE not in machine.edition:
        return index

    def stays(part: Value, dtypes: tuple[DType, ...]) -> TypeGuard[Tensor]:
        if type(part) is not Tensor or part.on_cpu or part.storage == tensor.storage:
            return False
        return not part.shape and part.dtype in dtypes

    one_value = type(value) is not Tensor or stays(value, (tensor.dtype,))
    if not one_value or tensor.dtype.is_quantized or tensor.dtype in WIDE_UNSIGNED:
        return index
    entries = [
        entry.restride((1,), (1,)) if stays(entry, (INT64, INT32)) else entry
        for entry in (index if type(index) is tuple else (index,))
    ]
    return tuple(entries) if type(index) is tuple else entries[0]


def _may_report_overlap(machine: Machine, tensor: Tensor, value: Tensor) -> None:
    """A call with two faults may report either. It must still raise."""
    if value.storage == tensor.storage:
        allow_overlap(machine)


@handwritten("setitem", "assignment", ASSIGNS, operators=["index_put_"])
def index_put_(
    machine: Machine,
    tensor: Tensor,
    indices: list[Tensor],
    values: Tensor,
    accumulate: bool = False,
) -> Tensor:
    if not indices or any(
        not index.shape and index.dtype not in (INT64, INT32) for index in indices
    ):
        raise NotModelled("index_put_ without an index, or with a zero-dim mask")
    # Indexing would read a zero-dim index as a number, which makes it another operation.
    lifted = tuple(index if index.shape else index.restride((1,), (1,)) for index in indices)
    view, selectors = split(machine, tensor, lifted)
    shape, offsets = select(machine, view, selectors)
    rank = len(shape) - (not any(index.shape for index in indices))
    if len(values.shape) > max(rank, 1):
        raise Refusal(
            ASSIGNS_TENSOR, Cause.SHAPE, "the values have more dimensions than the places"
        )
    if accumulate:
        _add(machine, view, offsets, _fitted(machine, values, shape))
    else:
        setitem(machine, tensor, lifted, values)
    return tensor


@handwritten("index_put", "assignment", ASSIGNS)
def index_put(
    machine: Machine, input: Tensor, indices: list[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    result = duplicate(machine, input, input.dtype, input.on_cpu)
    return index_put_(machine, result, indices, values, accumulate)


def _add(machine: Machine, view: Tensor, offsets: Sequence[int], source: Tensor) -> None:
    gradients.begin_write(machine, view)
    support.require(machine, view.dtype, STANDARD)
    if source.dtype is not view.dtype:
        may_want_same_dtype(machine)
    if source.on_cpu != view.on_cpu and any(source.strides):
        machine.reject(ASSIGNS_TENSOR, Cause.DEVICE, "the value is on another device")
    if source.storage == view.storage:
        allow_overlap(machine)
    terms = accumulation.terms_of(machine, source, source.offsets, view.dtype)
    accumulation.accumulate(machine, view, offsets, terms, [source])


def _fitted(machine: Machine, value: Tensor, shape: layout.Shape) -> Tensor:
    machine.apply(ASSIGNS_TENSOR)
    while value.shape[:1] == (1,):
        value = value.restride(value.shape[1:], value.strides[1:])
    if layout.broadcast(shape, value.shape) != shape:
        raise Refusal(ASSIGNS_TENSOR, Cause.SHAPE, f"{value.shape} does not broadcast to {shape}")
    return value.broadcast_to(shape)


def _copy(machine: Machine, view: Tensor, value: Tensor) -> None:
    if not value.shape and view.shape and value.on_cpu:
        machine.apply(ASSIGNS_TENSOR)
        fill_from_tensor(machine, view, value)
        return
    source = _fitted(machine, value, view.shape)
    # One value does no harm in an expanded view.
    (guard_overlap if value.shape else guard_operands)(machine, view, [value])
    copy_into(machine, view, source if value.shape else value)


@rule(
    "assign.one-mask",
    "Assignment through one mask reads a one-element CPU value as a checked scalar, whatever the "
    "mask's rank and wherever it lives.",
    agreement("It must agree with masked_fill_."),
)
def through_mask(machine: Machine, view: Tensor, mask: Tensor, value: Tensor) -> Element:
    return selected_element(machine, value.restride((), ()), view)


def _put(machine: Machine, view: Tensor, selectors: list[Selector], value: Tensor) -> None:
    shape, offsets = select(machine, view, selectors)
    source = _fitted(machine, value, shape)
    mask = None
    if value.numel == 1 and value.on_cpu:
        mask = single_mask(machine, selectors) or (None if selectors[1:] else selectors[0].flag)
    if mask is not None:
        element = through_mask(machine, view, mask, value)
        write(machine, view, offsets, element, value)
        return
    if value.dtype is not view.dtype:
        may_want_same_dtype(machine)
    if view.dtype not in INDEX_PUT:
        support.optional(machine)
    if value.on_cpu != view.on_cpu and value.numel != 1:
        machine.reject(ASSIGNS_TENSOR, Cause.DEVICE, "the value is on another device")
    if value.storage == view.storage:
        allow_overlap(machine)
    if value.numel > 1:
        allow_repeats(machine, offsets)
    transfer(machine, view, offsets, source, source.offsets)
    if value.numel == 1 and gradients.requires_grad(machine, value):
        _loosen_repeats(machine, view, offsets, value)


def _loosen_repeats(machine: Machine, view: Tensor, offsets: Sequence[int], value: Tensor) -> None:
    tangent = gradients.tangent_at(machine, value, value.offset)
    for offset, count in Counter(offsets).items():
        if count > 1:
            machine.apply(REPEATED_INDEX)
            middle, reach = (count + 1) / 2, (count - 1) / 2
            between = {
                lane: Slope(middle * slope, reach * abs(slope) + count * error)
                for lane, (slope, error) in tangent.items()
            }
            gradients.record(machine, view, [offset], [between], [value])
