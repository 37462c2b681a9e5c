"""What every elementwise operation shares: broadcasting, devices, outputs and gradients."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from zerodim.reference.allowed import ANYTHING, Element, Loose, parts_of, sample
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import FLOAT8, NUMBERS, DType, Number
from zerodim.reference.rules import Latitude, Rule, documented, observed, rule
from zerodim.reference.semantics import gradients, layout, memory
from zerodim.reference.semantics.agreement import agreeing, as_before
from zerodim.reference.semantics.arguments import guard_overlap, resize_output, result_strides
from zerodim.reference.semantics.bounds import cast_allowed
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.devices import common_device
from zerodim.reference.semantics.promotion import can_cast, result_type
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Slope, Tangent, Tensor, Value, tensors_among

BROADCASTS = Rule(
    "elementwise.broadcast",
    "Operands broadcast, and the result is zero-dim only if all of them are. In place, the result "
    "must have the shape of the tensor: () cannot take (1,).",
    documented("The broadcasting notes in PyTorch's documentation, and pytorch/pytorch#10333."),
)
OUTPUTS = Rule(
    "elementwise.output",
    "In place and with `out=`, the result is cast to the output, if can_cast allows it. `out=` "
    "takes no operand that requires grad.",
    documented("The type promotion section of the torch.dtype documentation."),
)
EXACT_OUTPUT = Latitude(
    "elementwise.exact-output",
    "An output of another dtype may be refused by where, lerp, clamp by numbers, an operation on "
    "one tensor, and one that is not elementwise.",
    observed("PyTorch mostly does, although the other operations cast to it."),
)

Partials = Callable[..., Sequence[complex | Slope]]
"""From the operands' elements to the derivative with respect to each."""


class Operand(NamedTuple):
    value: Tensor | Number
    dtype: DType
    """What its elements are cast to before they are used."""


def operand_of(machine: Machine, value: Value) -> Tensor | Number:
    return value if type(value) is Tensor else as_scalar(machine, value)


def runs_on_cpu(machine: Machine, values: Sequence[Value], output: Output) -> bool:
    return common_device(machine, tensors_among(values), output.tensor)


@rule(
    "elementwise.common-dtype",
    "An operation computes in the dtype that its operands promote to, whatever its output has.",
    documented("The type promotion section of the torch.dtype documentation."),
)
def common_dtype(machine: Machine, values: Sequence[Tensor | Number], output: Output) -> DType:
    return result_type(machine, values)


def elementwise(
    machine: Machine,
    compute: Callable[..., Element],
    operands: Sequence[Operand],
    dtype: DType,
    on_cpu: bool,
    output: Output,
    partials: Partials | None = None,
    identity: object = None,
) -> Tensor:
    """`compute` gives an element of `dtype` from one element of each operand.

    Calls with the same `identity` and the same elements must give the same result.
    """
    tensors = [value for value, _ in operands if type(value) is Tensor]
    shape = layout.broadcast((), *[tensor.shape for tensor in tensors])
    if shape is None:
        raise Refusal(BROADCASTS, Cause.SHAPE, "the operands do not broadcast together")
    machine.apply(BROADCASTS)
    tracked = any(gradients.requires_grad(machine, tensor) for tensor in (*tensors, output.tensor))
    result = destination(machine, output, tensors, shape, dtype, on_cpu, tracked)
    columns = [column_of(machine, operand, shape) for operand in operands]

    def stored(*row: Element) -> Element:
        answer = compute(*row)
        if dtype in FLOAT8:
            # The arithmetic knows IEEE 754's zeros and infinities, which these formats may lack.
            answer = cast_allowed(machine, answer, dtype)
        if machine.refusals:
            return answer
        if result.dtype is not dtype:
            return cast_allowed(machine, answer, result.dtype)
        is_open = answer is ANYTHING and identity
        return as_before(machine, (identity, dtype, *row), result) if is_open else answer

    elements = machine.each(stored, *columns)
    if machine.refusals:
        elements = [ANYTHING] * len(elements)
    elif identity and output.tensor is None and not {*map(type, elements)} <= {*NUMBERS}:
        elements = agreeing(machine, identity, repr((identity, dtype, shape, columns)), elements)
    tangents = _tangents(machine, operands, shape, columns, partials, dtype) if tracked else ()
    memory.store(machine, result, result.offsets, elements)
    if tracked:
        gradients.record(machine, result, result.offsets, tangents, tensors, saved=tensors)
    return result


def may_want_exact_output(machine: Machine, out: Tensor | None, dtype: DType) -> None:
    if out is not None and out.dtype is not dtype:
        machine.may_reject(EXACT_OUTPUT, Cause.DTYPE, f"the output is not {dtype.name}")


def unary(
    machine: Machine,
    compute: Callable[..., Element],
    tensor: Tensor,
    output: Output,
    partials: Partials | None = None,
) -> Tensor:
    """For an operation that keeps the dtype."""
    may_want_exact_output(machine, output.tensor, tensor.dtype)
    on_cpu, operands = runs_on_cpu(machine, [tensor], output), [Operand(tensor, tensor.dtype)]
    return elementwise(machine, compute, operands, tensor.dtype, on_cpu, output, partials)


def destination(
    machine: Machine,
    output: Output,
    tensors: list[Tensor],
    shape: layout.Shape,
    dtype: DType,
    on_cpu: bool,
    tracked: bool,
) -> Tensor:
    out = output.tensor
    if out is None:
        return memory.allocate(
            machine, dtype, shape, on_cpu, result_strides(machine, shape, tensors)
        )
    machine.apply(OUTPUTS)
    if not can_cast(machine, dtype, out.dtype):
        machine.reject(OUTPUTS, Cause.DTYPE, f"{dtype.name} cannot be cast to {out.dtype.name}")
    if tracked and not output.in_place:
        machine.reject(OUTPUTS, Cause.AUTOGRAD, "`out=` does not support autograd")
    guard_overlap(machine, out, tensors)
    if out.shape != shape and any(tensor is out for tensor in tensors):
        refuse_to_resize(machine, out, shape)
    return resize_output(machine, out, shape, tensors)


@rule(
    "elementwise.operand-keeps-its-shape",
    "An output that is also an operand is never resized.",
    documented("The in-place semantics in PyTorch's notes on broadcasting."),
)
def refuse_to_resize(machine: Machine, out: Tensor, shape: layout.Shape) -> None:
    raise Refusal(BROADCASTS, Cause.SHAPE, f"a result of shape {shape} does not fit {out.shape}")


def column_of(machine: Machine, operand: Operand, shape: layout.Shape) -> Sequence[Element]:
    value, dtype = operand
    if type(value) is not Tensor:
        return [cast(machine, value, dtype)] * math.prod(shape)
    if value.dtype is not dtype:
        return converted(machine, value, dtype, shape)
    if not value.shape:
        return [memory.item(machine, value)] * math.prod(shape)
    return memory.read(machine, value.broadcast_to(shape))


@rule(
    "elementwise.operand-cast",
    "A tensor of another dtype is cast to the one that the operation reads it in.",
    documented("The type promotion section of the torch.dtype documentation."),
)
def converted(machine: Machine, tensor: Tensor, dtype: DType, shape: layout.Shape) -> list[Element]:
    if not tensor.shape:
        return [cast(machine, memory.item(machine, tensor), dtype)] * math.prod(shape)
    elements = memory.read(machine, tensor.broadcast_to(shape))
    return machine.each(lambda element: cast(machine, element, dtype), elements)


def _farthest(
    machine: Machine, operand: Operand, column: Sequence[Element], shape: layout.Shape
) -> Sequence[Element]:
    """With each element that has latitude as far off as it may be, or NaN if it has no bound."""
    if type(operand.value) is not Tensor:
        return column
    found = []
    allowed = memory.expected(machine, operand.value.broadcast_to(shape))
    for element, own in zip(column, allowed, strict=True):
        reach = sum(2 * gradients.slope_of(part).error for part in parts_of(own))
        moved = sample(element) + reach if math.isfinite(reach) else math.nan
        found.append(moved if isinstance(own, Loose) else element)
    return found


def _slopes(partials: Partials | None, row: Sequence[Element]) -> Sequence[complex | Slope]:
    try:
        return partials(*row) if partials else [math.nan] * len(row)
    except (ArithmeticError, ValueError):
        return [math.nan] * len(row)


def _spanning(slope: complex | Slope, other: complex | Slope) -> Slope:
    (value, error), (far, _) = (x if isinstance(x, Slope) else Slope(x) for x in (slope, other))
    return Slope(value, error + 2 * abs(far - value)) if far == far else gradients.UNSPECIFIED


def _tangents(
    machine: Machine,
    operands: Sequence[Operand],
    shape: layout.Shape,
    columns: list[Sequence[Element]],
    partials: Partials | None,
    dtype: DType,
) -> list[Tangent]:
    rows = list(zip(*columns, strict=True))
    if not dtype.is_inexact:
        return [{}] * len(rows)
    sources = [
        (at, value, value.broadcast_to(shape).offsets)
        for at, (value, _) in enumerate(operands)
        if type(value) is Tensor and gradients.requires_grad(machine, value)
    ]
    # Where no step shows an operand's value, a slope is only as well known as that is.
    pairs = zip(operands, columns, strict=True) if machine.tainted else ()
    found, farthest = [], [_farthest(machine, *pair, shape) for pair in pairs]
    for position, row in enumerate(rows):
        slopes = _slopes(partials, row)
        if farthest:
            others = _slopes(partials, [column[position] for column in farthest])
            slopes = list(map(_spanning, slopes, others))
        terms = [
            (slopes[at], gradients.tangent_at(machine, value, offsets[position]))
            for at, value, offsets in sources
        ]
        found.append(gradients.combine(terms, dtype))
    return found
