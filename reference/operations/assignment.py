"""Assignment through an index."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from zerodim.reference import gradients, layout, support
from zerodim.reference.arguments import allow_overlap, guard_overlap
from zerodim.reference.conversion import checked, relaxed
from zerodim.reference.editions import Change
from zerodim.reference.errors import NotModelled
from zerodim.reference.indexing import Selector, select, split
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import E4M3FN, E4M3FNUZ, E5M2, E5M2FNUZ, INT64, DType
from zerodim.reference.operation import operation
from zerodim.reference.operations.copies import copy_elements, transfer
from zerodim.reference.operations.fills import FILLABLE, fill_element, fill_from_tensor, write
from zerodim.reference.operations.selective import SELECTABLE, allow_expanded, selected_element
from zerodim.reference.rules import Latitude, Rule, rule
from zerodim.reference.scalars import as_scalar, may_refuse_foreign
from zerodim.reference.tensor import Tensor

INDEX_PUT = SELECTABLE | {E4M3FN, E5M2, E4M3FNUZ, E5M2FNUZ}

ASSIGNS = Rule(
    "assign.selected",
    "Assignment writes the elements that the same index would read, and no others.",
    "NumPy's indexing rules, which PyTorch's documentation adopts.",
)
ASSIGNS_TENSOR = Rule(
    "assign.tensor",
    "A tensor value loses leading dimensions of size 1 and broadcasts. Basic indices cast it. One "
    "mask reads a one-element CPU value as a checked scalar. Otherwise the dtypes must match.",
    "ATen/TensorIndexing.h, and the documentation of Tensor.index_put_.",
)
REPEATED_INDEX = Latitude(
    "assign.repeated-index",
    "In the gradient of an assigned value, an element that the index names several times counts "
    "at least once, and at most once for each time.",
    "The documentation of Tensor.index_put_ leaves repeated indices undefined.",
)
OTHER_DEVICE = Latitude(
    "assign.other-device",
    "On a device other than the CPU and CUDA, an assigned number may be checked.",
    "There it is made by scalar_tensor on the device, which may be a fill.",
)


@rule(
    "assign.any-scalar",
    "Every Python number that fill_ takes can be assigned.",
    "x[...] = v must agree with x.fill_(v) wherever v fits.",
)
def assigned_number(machine: Machine, value: Any, dtype: DType) -> Any:
    return as_scalar(machine, value)


@rule(
    "assign.number",
    "An assigned number is converted by relaxed conversion, or, where the edition calls a fill, "
    "as that fill converts it.",
    "ATen/TensorIndexing.h.",
)
def assigned_element(machine: Machine, number: Any, view: Tensor, selectors: list[Selector]) -> Any:
    dtype = view.dtype
    if _one_mask(selectors):
        admit_mask(machine, selectors[0].tensor)
    if dtype.is_quantized:
        support.optional(machine)
        if selectors or Change.ASSIGNMENT_CALLS_FILLS not in machine.edition:
            return selected_element(machine, number, view)
    if selectors:
        support.require(machine, dtype, SELECTABLE if _one_mask(selectors) else INDEX_PUT)
    if Change.ASSIGNMENT_CALLS_FILLS in machine.edition:
        if not selectors:
            return fill_element(machine, number, view)
        if _one_mask(selectors):
            return checked(machine, number, dtype)
        if calls_index_fill(view, selectors):
            if type(number) is complex and not dtype.is_complex:
                machine.reject(assigned_element, Cause.DTYPE, "a complex value for a real tensor")
            return checked(machine, number, dtype)
    support.require(machine, dtype, FILLABLE)
    foreign = not view.on_cpu and (machine.device != "cuda" or bool(selectors))
    if foreign and machine.takes(OTHER_DEVICE):
        return checked(machine, number, dtype)
    return relaxed(machine, number, dtype)


@rule(
    "assign.mask-dtype",
    "A mask that can read can also assign: bool, or the deprecated uint8.",
    "Indexing warns about a uint8 mask and takes it, and so does assigning several values.",
)
def admit_mask(machine: Machine, mask: Tensor) -> None:
    """Indexing has refused the other dtypes already."""


def _one_mask(selectors: list[Selector]) -> bool:
    return len(selectors) == 1 and selectors[0].is_mask


def calls_index_fill(view: Tensor, selectors: list[Selector]) -> bool:
    index = selectors[0].tensor
    return (
        len(selectors) == 1
        and index.dtype is INT64
        and index.on_cpu == view.on_cpu
        and (len(index.shape) == 1 or index.is_contiguous)
        and view.dtype in SELECTABLE
    )


@operation("setitem", "assignment", ASSIGNS, "[]=")
def setitem(machine: Machine, tensor: Tensor, index: Any, value: Any) -> None:
    if tensor.dtype.is_quantized and type(value) is Tensor:
        raise NotModelled("assigning a tensor to a quantized tensor")
    if type(value) is list:
        raise NotModelled("assigning a list")
    may_refuse_foreign(machine, value)
    number = None if type(value) is Tensor else assigned_number(machine, value, tensor.dtype)
    if index is False:
        if number is not None and Change.ASSIGNMENT_CALLS_FILLS not in machine.edition:
            assigned_element(machine, number, tensor, [])
        return
    try:
        view, selectors = split(machine, tensor, None if index is True else index)
    except Refusal:
        # A value that does not fit, or that overlaps, may be reported before the index is.
        if number is not None:
            assigned_element(machine, number, tensor, [])
        else:
            _may_report_overlap(machine, tensor, value)
        raise
    gradients.begin_write(machine, tensor)
    if selectors:
        allow_expanded(machine, view, selectors[0].tensor)
    if number is not None:
        element = assigned_element(machine, number, view, selectors)
        offsets = select(machine, view, selectors)[1] if selectors else view.footprint
        write(machine, view, offsets, element)
        return
    try:
        if selectors:
            _put(machine, view, selectors, value)
        else:
            _copy(machine, view, value)
    except Refusal:
        _may_report_overlap(machine, tensor, value)
        raise


def _may_report_overlap(machine: Machine, tensor: Tensor, value: Tensor) -> None:
    """A call with two faults may report either. It must still raise."""
    if value.storage == tensor.storage:
        allow_overlap(machine)


@operation("setitem", "assignment", ASSIGNS, ".index_put_()", "torch.index_put_")
def index_put_(machine: Machine, tensor: Tensor, indices: list[Tensor], values: Tensor) -> Tensor:
    # Indexing reads a zero-dim index as a number, which makes it another operation.
    if not indices or not all(index.shape for index in indices) or len(values.shape) > 1:
        raise NotModelled("index_put_ with a zero-dim index, or values of several dimensions")
    setitem(machine, tensor, tuple(indices), values)
    return tensor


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
    guard_overlap(machine, view, [value])
    copy_elements(machine, view, source)


def _put(machine: Machine, view: Tensor, selectors: list[Selector], value: Tensor) -> None:
    shape, offsets = select(machine, view, selectors)
    source = _fitted(machine, value, shape)
    if _one_mask(selectors) and value.numel == 1 and value.on_cpu:
        admit_mask(machine, selectors[0].tensor)
        element = selected_element(machine, value.restride((), ()), view)
        write(machine, view, offsets, element, value)
        return
    if value.dtype is not view.dtype:
        raise Refusal(ASSIGNS_TENSOR, Cause.DTYPE, "the value has another dtype")
    if view.dtype not in INDEX_PUT:
        support.optional(machine)
    if value.on_cpu != view.on_cpu and value.shape:
        machine.reject(ASSIGNS_TENSOR, Cause.DEVICE, "the value is on another device")
    if value.storage == view.storage:
        allow_overlap(machine)
    machine.tainted |= value.numel > 1 and len(set(offsets)) < len(offsets)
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
                lane: gradients.Slope(middle * slope, reach * abs(slope) + count * error)
                for lane, (slope, error) in tangent.items()
            }
            gradients.record(machine, view, [offset], [between], [value])
