"""Where the result of an operation goes, if that is not elementwise."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from zerodim.reference.allowed import ANYTHING, Element
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.rules import Latitude, observed
from zerodim.reference.semantics import gradients, memory
from zerodim.reference.semantics.arguments import allow_overlap, shares_bytes
from zerodim.reference.semantics.bounds import cast_allowed
from zerodim.reference.semantics.devices import require_same_device
from zerodim.reference.semantics.elementwise import destination, may_want_exact_output
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor, flattened, tensors_among

STAGED = Latitude(
    "argument.staged-output",
    "A matrix product, scatter, index_add or mean that raises may have written its `out=`.",
    observed("They begin by copying or summing their input there. Nothing promises otherwise."),
)


def deliver(
    machine: Machine,
    output: Output,
    operands: Sequence[Tensor],
    shape: Shape,
    dtype: DType,
    elements: Sequence[Element],
) -> Tensor:
    """The output may be the first operand, and lives where that does."""
    first, *others = operands
    if (out := output.tensor) is not None:
        require_same_device(machine, first, out)
        may_want_exact_output(machine, out, dtype)
        if any(shares_bytes(out, other) for other in others):
            allow_overlap(machine)
    tracked = dtype.is_inexact and any(
        gradients.requires_grad(machine, operand) for operand in operands
    )
    result = destination(machine, output, list(operands), shape, dtype, first.on_cpu, tracked)
    if machine.refusals:
        elements = [ANYTHING] * len(elements)
    elif result.dtype is not dtype:
        elements = [cast_allowed(machine, element, result.dtype) for element in elements]
    memory.store(machine, result, result.offsets, elements)
    leave_gradient_open(machine, result, result.offsets, operands)
    return result


def into(machine: Machine, out: Tensor | None, result: Tensor) -> Tensor:
    """For an operation without scalars, whose `out=` is modelled only where it suits the result."""
    if out is None:
        return result
    sharing = [
        operand
        for operand in tensors_among(flattened(machine.operands))
        if operand.storage == out.storage
    ]
    is_plain = out.is_contiguous and not (out.is_lazy or gradients.requires_grad(machine, out))
    is_alike = (out.dtype, out.shape, out.on_cpu) == (result.dtype, result.shape, result.on_cpu)
    if sharing[1:] or not (is_plain and is_alike):
        raise NotModelled(f"{machine.operation} into an output that is not like its result")
    elements = memory.expected(machine, result)
    return deliver(machine, Output(out), [result], result.shape, result.dtype, elements)


def into_pair(
    machine: Machine, out: list[Tensor] | None, values: Tensor, indices: Tensor
) -> tuple[Tensor, Tensor]:
    if out is not None and len(out) != 2:
        raise NotModelled(f"{machine.operation} with other than two outputs")
    first, second = out or (None, None)
    return into(machine, first, values), into(machine, second, indices)


def leave_gradient_open(
    machine: Machine, result: Tensor, offsets: Sequence[int], operands: Sequence[Tensor]
) -> None:
    """The elements depend on the operands, by slopes that the reference does not compute."""
    sources = [operand for operand in operands if gradients.requires_grad(machine, operand)]
    if sources and result.dtype.is_inexact:
        terms = (
            (math.nan, gradients.tangent_at(machine, source, offset))
            for source in sources
            for offset in source.offsets
        )
        tangent = gradients.combine(terms, result.dtype)
        gradients.record(machine, result, offsets, [tangent] * len(offsets), sources, sources)


def may_have_written(machine: Machine, output: Output) -> None:
    """For a call that raises, which it may do after it has resized its output and begun."""
    if (out := output.tensor) is not None:
        machine.keeps_writes = True
        room = (
            out.footprint if output.in_place else range(out.offset, memory.capacity(machine, out))
        )
        memory.spread(machine, out, room, ANYTHING)


@contextmanager
def staging(machine: Machine, output: Output) -> Iterator[None]:
    """For an operation that works in its `out=`, and finds some faults only then."""
    is_refused = True
    try:
        yield
        is_refused = bool(machine.refusals)
    finally:
        if is_refused and output.tensor is not None and not output.in_place:
            machine.apply(STAGED)
            may_have_written(machine, output)
