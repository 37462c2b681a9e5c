"""Defects of the atomic additions by which CUDA accumulates."""

import cmath
from collections.abc import Sequence

from zerodim.conformance.known.registry import CUDA_AS_INTERPRETED, INTENDED, LOW, Deviation
from zerodim.reference.allowed import Element, Near, OneOf, Parts, identical, one_of
from zerodim.reference.arithmetic.accumulation import accumulate, combined
from zerodim.reference.arithmetic.formulas import Term
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import BFLOAT16, FLOAT16, FLOAT32, DType, Number
from zerodim.reference.semantics import memory
from zerodim.reference.tensor import Tensor

_LEAST_NORMAL = FLOAT32.form.smallest_normal


def _adds_atomically(machine: Machine, how: str) -> bool:
    """index_put sorts its indices instead."""
    return how in ("sum", "mean") and machine.operation.startswith(("index_add", "scatter", "put"))


FLUSHES = Deviation(
    "cuda-atomic-add-flushes",
    "On CUDA, index_add, scatter_add and put with `accumulate` flush float32 subnormals to zero",
    "add and index_put keep them. The PTX ISA has atom.add.f32 flush its operands and its result.",
    "torch.zeros(1).index_add(0, torch.tensor([0]), torch.tensor([1e-40]))",
    site=CUDA_AS_INTERPRETED,
    severity=INTENDED,
)


@FLUSHES.swaps(
    combined,
    lambda machine, how, own, values, dtype: (
        dtype.is_inexact and dtype.real is FLOAT32 and _adds_atomically(machine, how)
    ),
)
def _without_subnormals(
    machine: Machine, how: str, own: list[Number], values: list[Term], dtype: DType
) -> Element:
    lost = (2 * len(values) + 1) * _LEAST_NORMAL * (2 if dtype.is_complex else 1)
    return _short_of(combined.right(machine, how, own, values, dtype), lost)


def _short_of(allowed: Element, lost: float) -> Element:
    if type(allowed) is OneOf:
        return one_of(_short_of(option, lost) for option in allowed.options)
    if type(allowed) is Parts:
        return Parts(_short_of(allowed.real, lost), _short_of(allowed.imag, lost))
    if isinstance(allowed, Near):
        return Near(allowed.centre, allowed.radius + lost)
    if type(allowed) is complex:
        return _short_of(Parts(allowed.real, allowed.imag), lost)
    return Near(allowed, lost) if type(allowed) is float and cmath.isfinite(allowed) else allowed


IN_PAIRS = Deviation(
    "cuda-atomic-add-touches-a-neighbour",
    "On CUDA, a float16 or bfloat16 index_add, scatter_add or put turns the next element's -0.0 "
    "into 0.0",
    "No index names that element. The kernel adds to two at once, and adds 0.0 to the other.",
    "x = torch.tensor([-0.0, 1.0], dtype=torch.float16)\n"
    "x.index_add_(0, torch.tensor([1]), torch.tensor([1.0], dtype=torch.float16))",
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)


@IN_PAIRS.swaps(
    accumulate,
    lambda machine, tensor, offsets, values, sources=(), how="sum", *_: (
        tensor.dtype in (FLOAT16, BFLOAT16) and _adds_atomically(machine, how)
    ),
)
def _with_neighbours(
    machine: Machine,
    tensor: Tensor,
    offsets: Sequence[int],
    values: Sequence[Term],
    sources: Sequence[Tensor] = (),
    how: str = "sum",
    include_self: bool = True,
) -> None:
    accumulate.right(machine, tensor, offsets, values, sources, how, include_self)
    # Which of the two shares the pair depends on the address of the result.
    beside = {offset + step for offset in offsets for step in (-1, 1)}.difference(offsets)
    for offset in sorted(beside.intersection(range(memory.capacity(machine, tensor)))):
        (element,) = memory.expected(machine, tensor, [offset])
        if type(element) is float and identical(element, -0.0):
            memory.store(machine, tensor, [offset], [one_of([-0.0, 0.0])])
