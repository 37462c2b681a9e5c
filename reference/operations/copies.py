"""Copying and casting."""

from collections.abc import Sequence

from zerodim.reference.allowed import ANYTHING, Element, Loose
from zerodim.reference.case import TARGET
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import ALIASES, DTYPES, DType
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Rule, agreement, documented, rule
from zerodim.reference.semantics import gradients, layout, memory, support
from zerodim.reference.semantics.agreement import as_before
from zerodim.reference.semantics.arguments import guard_overlap
from zerodim.reference.semantics.bounds import cast_allowed
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.devices import is_cpu
from zerodim.reference.semantics.scalars import as_scalar, snapshot
from zerodim.reference.signature import Either, Placement
from zerodim.reference.tensor import Tensor, Value

COPIES = Rule(
    "copy.broadcast",
    "copy_ broadcasts a tensor or a number to the destination and casts it.",
    documented("The documentation of Tensor.copy_."),
)
CONVERTS = Rule(
    "copy.to",
    "`to` and `clone` keep the shape and cast each element. `to` returns the tensor itself when "
    "nothing changes.",
    documented("The documentation of Tensor.to and torch.clone."),
)
_COPYING = Tag.POINTWISE | Tag.COPIES
_CASTING = _COPYING | Tag.MONOTONE


@rule(
    "copy.shown-value",
    "A copy casts the value that the source shows, and the destination then shows the result, "
    "whether or not either is a conjugate or negative view.",
    documented(
        "The documentation of torch.conj: such a view behaves as the tensor that it stands for."
    ),
)
def copied(machine: Machine, element: Element, tensor: Tensor, source: Tensor) -> Element:
    return cast_allowed(machine, element, tensor.dtype)


def _agreed(machine: Machine, element: Element, tensor: Tensor, source: Tensor) -> Element:
    result = copied(machine, element, tensor, source)
    if result is not ANYTHING or isinstance(element, Loose) or tensor.on_cpu != source.on_cpu:
        return result
    return as_before(machine, (cast, tensor.dtype, source.dtype, element, tensor.on_cpu), tensor)


def copy_elements(machine: Machine, tensor: Tensor, source: Tensor) -> None:
    transfer(machine, tensor, tensor.offsets, source, source.broadcast_to(tensor.shape).offsets)


def transfer(
    machine: Machine, tensor: Tensor, offsets: Sequence[int], source: Tensor, origins: Sequence[int]
) -> None:
    if source.dtype is tensor.dtype:
        elements = memory.expected(machine, source, origins)
    else:
        if source.dtype.is_quantized or tensor.dtype.is_quantized:
            raise NotModelled(f"a cast from {source.dtype.name} to {tensor.dtype.name}")
        support.require(machine, tensor.dtype, support.CASTABLE)
        support.require(machine, source.dtype, support.CASTABLE)
        values = memory.expected(machine, source, origins)
        elements = machine.each(lambda value: _agreed(machine, value, tensor, source), values)
    memory.store(machine, tensor, offsets, elements)
    gradients.record_copy(machine, tensor, offsets, source, origins)


def spread_copy(machine: Machine, tensor: Tensor, source: Tensor) -> None:
    """Copies a zero-dim tensor to every element."""
    support.require(machine, tensor.dtype, support.CASTABLE)
    support.require(machine, source.dtype, support.CASTABLE)
    element = _agreed(machine, snapshot(machine, source), tensor, source)
    memory.spread(machine, tensor, tensor.footprint, element)
    gradients.record_copy(machine, tensor, tensor.footprint, source)


def duplicate(machine: Machine, source: Tensor, dtype: DType, on_cpu: bool) -> Tensor:
    result = memory.allocate_like(machine, source, dtype)._replace(on_cpu=on_cpu)
    copy_elements(machine, result, source)
    return result


def gathered(
    machine: Machine, source: Tensor, shape: layout.Shape, origins: Sequence[int]
) -> Tensor:
    """A new tensor of the elements at `origins`."""
    result = memory.allocate(machine, source.dtype, shape, source.on_cpu)
    transfer(machine, result, result.offsets, source, origins)
    return result._replace(quantization=source.quantization)


@rule(
    "copy.number",
    "copy_ takes a number as the zero-dim tensor of its widest dtype, and so casts it.",
    agreement("A number and the zero-dim tensor that wraps it must agree."),
)
def copy_number(machine: Machine, tensor: Tensor, value: Value) -> None:
    number = as_scalar(machine, value)
    support.require(machine, tensor.dtype, support.CASTABLE)
    memory.spread(machine, tensor, tensor.footprint, cast(machine, number, tensor.dtype))
    gradients.record_copy(machine, tensor, tensor.footprint, None)


@rule(
    "copy.any-view",
    "What copy_ and assignment take does not depend on the devices, or on whether either side is "
    "a conjugate or negative view.",
    documented("The documentation of Tensor.copy_ and of torch.conj."),
)
def copy_into(machine: Machine, tensor: Tensor, source: Tensor) -> None:
    if tensor.dtype.is_opaque and not tensor.numel:
        # Nothing has to be converted.
        support.optional(machine)
    elif source.shape or not (source.dtype.is_numeric and tensor.dtype.is_numeric):
        copy_elements(machine, tensor, source)
    else:
        spread_copy(machine, tensor, source)


@handwritten("copy_", "copy", COPIES, ".copy_()", tags=_CASTING)
def copy_(machine: Machine, tensor: Tensor, other: Either, non_blocking: bool = False) -> Tensor:
    if tensor.dtype.is_quantized:
        raise NotModelled("copy_ into a quantized tensor")
    gradients.begin_write(machine, tensor)
    guard_overlap(machine, tensor, [other])
    if type(other) is not Tensor:
        copy_number(machine, tensor, other)
    elif layout.broadcast(tensor.shape, other.shape) != tensor.shape:
        raise Refusal(COPIES, Cause.SHAPE, f"{other.shape} does not broadcast to {tensor.shape}")
    else:
        copy_into(machine, tensor, other)
    return tensor


@handwritten("clone", "copy", CONVERTS, tags=_COPYING)
def clone(machine: Machine, input: Tensor) -> Tensor:
    support.require(machine, input.dtype, support.CASTABLE)
    return duplicate(machine, input, input.dtype, input.on_cpu)


@handwritten("to", "copy", CONVERTS, ".to()", tags=_CASTING)
def to(
    machine: Machine,
    tensor: Tensor,
    *wanted: Value,
    dtype: DType | None = None,
    device: Placement = None,
    non_blocking: bool = False,
    copy: bool = False,
) -> Tensor:
    for argument in wanted:
        if type(argument) is DType:
            dtype = argument
        elif type(argument) is Tensor:
            dtype, device = argument.dtype, "cpu" if argument.on_cpu else TARGET
        else:
            device = argument
    dtype, on_cpu = dtype or tensor.dtype, is_cpu(machine, device, tensor.on_cpu)
    if dtype is tensor.dtype and on_cpu == tensor.on_cpu and not copy:
        return tensor
    return duplicate(machine, tensor, dtype, on_cpu)


@handwritten("to", "copy", CONVERTS, ".type()", tags=_CASTING)
def as_type(machine: Machine, tensor: Tensor, dtype: DType) -> Tensor:
    return to(machine, tensor, dtype)


@handwritten("to", "copy", CONVERTS, ".type_as()", tags=_CASTING)
def type_as(machine: Machine, tensor: Tensor, other: Tensor) -> Tensor:
    return to(machine, tensor, other)


def _declare_resolving(bit: str) -> None:
    @handwritten("clone", "copy", copied, operators=[f"resolve_{bit}"], tags=_COPYING)
    def resolve(machine: Machine, input: Tensor) -> Tensor:
        return clone(machine, input) if getattr(input, bit) else input


_declare_resolving("conj")
_declare_resolving("neg")


def _declare_shorthand(method: str, wanted: Value) -> None:
    @handwritten("to", "copy", CONVERTS, f".{method}()", tags=_CASTING)
    def shorthand(machine: Machine, tensor: Tensor) -> Tensor:
        return to(machine, tensor, wanted)


_declare_shorthand("cpu", "cpu")
_SHORTHANDS = {**ALIASES, "bool": "bool", "byte": "uint8", "char": "int8", "bfloat16": "bfloat16"}
for _method, _name in _SHORTHANDS.items():
    if DTYPES[_name].is_numeric:
        _declare_shorthand(_method, DTYPES[_name])
