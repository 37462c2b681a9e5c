"""Follows a call on DTensors as each of two ranks makes it, for the twins of their defects."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise, product

from zerodim.conformance.known.wrapped import (
    Call,
    overwrite,
    tensors_in,
    traced_terms,
    two_terms,
)
from zerodim.reference.allowed import ANYTHING, Element, Loose, alternatives, one_of, sample
from zerodim.reference.case import references
from zerodim.reference.interpreter import evaluate, receive_inputs
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.operations.views import narrow
from zerodim.reference.operators.op import Style
from zerodim.reference.programs.choices import branch
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.bounds import near
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.tensor import Tensor, Value, is_list_or_tuple

RANKS = (0, 1)
_REDUCES_FIRST = (2, 10)
"""From here on, a pending reduction is done before one that does not commute with it."""
REDUCES_BY = {
    "sum": "sum",
    "mean": "avg",
    "prod": "product",
    "norm": "norm",
    "linalg_vector_norm": "norm",
    "amax": "max",
    "max": "max",
    "amin": "min",
    "min": "min",
}
REDUCERS: dict[str, Callable[[Number, Number], Number]] = {
    "sum": lambda one, other: one + other,
    "avg": lambda one, other: (one + other) / 2,
    "product": lambda one, other: one * other,
    "norm": lambda one, other: math.hypot(_size(one), _size(other)),
    "max": lambda one, other: max(one.real, other.real),
    "min": lambda one, other: min(one.real, other.real),
}


def _size(number: Number) -> float:
    """`abs` raises for a huge complex number."""
    return math.hypot(number.real, number.imag)


def are_alike(one: Tensor, other: Tensor) -> bool:
    """Another twin may have changed the dtype of one."""
    return (one.dtype, one.shape) == (other.dtype, other.shape)


def sharded_dim(wrapping: str) -> int | None:
    return int(wrapping[len("Shard(") : -1]) if wrapping.startswith("Shard") else None


def shard_of(machine: Machine, tensor: Tensor, dim: int, rank: int) -> Tensor:
    first = (tensor.shape[dim] + 1) // 2
    return narrow(machine, tensor, dim, first * rank, tensor.shape[dim] - first if rank else first)


def _owners(tensor: Tensor, dim: int) -> list[bool]:
    """For each element, whether the second rank has it."""
    first = (tensor.shape[dim] + 1) // 2
    return [index[dim] >= first for index in product(*map(range, tensor.shape))]


def _op_of(call: Call, variable: int) -> str:
    return call.machine.forms[call.case.steps[variable - len(call.case.inputs)].call].op.name


def _sharded_dim_of(call: Call, variable: int) -> int | None:
    """A view or a call by element stays sharded, if each rank can keep the elements that it has."""
    _, *sources = call.lineage(variable)
    if not sources:
        return sharded_dim(call.wrapping_at(variable))
    dim = None if _op_of(call, variable) in REDUCES_BY else _sharded_dim_of(call, sources[0])
    made, source = (call.machine.variables[at] for at in (variable, sources[0]))
    if dim is None or type(made) is not Tensor or type(source) is not Tensor:
        return None
    owners = _owners(source, dim)
    if made.storage == source.storage:
        by_offset = dict(zip(source.offsets, owners, strict=True))
        owners = [by_offset.get(offset, False) for offset in made.offsets]
    return next((own for own in range(len(made.shape)) if _owners(made, own) == owners), None)


def pending_of(call: Call, tensor: Tensor) -> str:
    """The reduction that it may be waiting for, such as `sum`."""
    *later, first = call.lineage(call.variable_of(tensor))
    wrapping, terms = call.wrapping_at(first), call.terms_at(first)
    pending = wrapping[len("Partial(") : -1] if wrapping.startswith("Partial") else ""
    pending = terms.reduction if terms else pending
    for source, variable in pairwise((first, *reversed(later))):
        reduction = REDUCES_BY.get(_op_of(call, variable), "")
        commutes = reduction in ("", pending) or {reduction, pending} == {"sum", "avg"}
        if reduction and _sharded_dim_of(call, source) is not None:
            pending = reduction
        elif not commutes and call.machine.edition.release >= _REDUCES_FIRST:
            pending = ""
    return pending


def partials_of(call: Call) -> list[Tensor]:
    return [tensor for tensor in call.tensors if pending_of(call, tensor)]


def _on_rank(call: Call, rank: int) -> Machine:
    """After the earlier steps, had the rank never heard from the other."""
    local = branch(call.machine)
    receive_inputs.right(local, call.case)
    local.wrapped = None
    for at in range(len(call.case.inputs)):
        if call.wrapping_at(at).startswith("Partial"):
            elements = memory.read(local, local.tensor(at))
            if terms := call.terms_at(at):
                elements = [pair[rank] for pair in traced_terms(terms, local.tensor(at).dtype)]
            elif call.wrapping_at(at) == "Partial(sum)":
                elements = [two_terms(element)[rank] for element in elements]
            else:
                turns = enumerate(elements)
                elements = [0 if turn % 2 == rank and x.real > 0 else x for turn, x in turns]
            overwrite(local, local.tensor(at), elements)
    for step in call.earlier:
        whole = local.variables.copy()
        for at in references(step)[:1] if local.forms[step.call].op.name in REDUCES_BY else ():
            if (dim := _sharded_dim_of(call, at)) is not None:
                local.variables[at] = shard_of(local, local.tensor(at), dim, rank)
        if evaluate(local, [step]).refusals:
            break
        local.variables[: len(whole)] = whole
    return local


def with_parts(call: Call, rank: int, partials: Sequence[Tensor]) -> Call:
    """On a branch of the machine, with a copy of the rank's part in place of each of those."""
    local, machine = _on_rank(call, rank), branch(call.machine)

    def part(tensor: Tensor) -> Tensor:
        own = tensors_in(local.variables[call.variable_of(tensor) :][:1])
        if tensor not in partials or not own or own[0].shape != tensor.shape:
            return tensor
        elements = list(map(sample, memory.expected(local, own[0])))
        return memory.create(machine, tensor.dtype, tensor.shape, True, elements)

    return call.with_operands(machine, part)


def reduced(machine: Machine, reduction: str, dtype: DType, *parts: Element) -> Element:
    if ANYTHING in parts:
        return ANYTHING
    options = []
    for one, other in product(*map(alternatives, parts)):
        number = REDUCERS[reduction](sample(one), sample(other))
        is_rough = reduction == "norm" or isinstance(one, Loose) or isinstance(other, Loose)
        size = _size(sample(one)) + _size(sample(other))
        if is_rough and dtype.is_inexact and math.isfinite(size):
            options.append(near(number, size * (1e-5 if dtype.real.size > 2 else 0.02), dtype))
        else:
            options.append(cast(machine, number, dtype))
    return one_of(options)


def _has_parts(call: Call, member: int) -> bool:
    """A `_foreach_` call may have partial tensors in some members only."""
    if call.form.style is not Style.FOREACH:
        return True
    own = [part[member : member + 1] if is_list_or_tuple(part) else part for part in call.args]
    return any(pending_of(call, tensor) for tensor in tensors_in(own))


def merged(call: Call, local: Sequence[Call], merge: Callable[..., Element]) -> Value:
    """Each element of the outputs is `merge` of its dtype and of what the ranks give."""
    results = list(map(Call.outcome, local))
    result, machine = call.run(), call.machine
    if machine.refusals or any(own.machine.refusals for own in local):
        return result
    outputs = zip(call.outputs(result), *map(Call.outputs, local, results), strict=False)
    for member, (whole, *parts) in enumerate(outputs):
        if all(are_alike(part, whole) for part in parts) and _has_parts(call, member):
            columns = map(memory.expected, (own.machine for own in local), parts)
            overwrite(machine, whole, [merge(whole, *row) for row in zip(*columns, strict=True)])
    return result
