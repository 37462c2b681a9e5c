"""torch.func.jvp: the value of a function, and its derivative in one direction."""

from collections.abc import Sequence

from zerodim.reference.allowed import admits
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.operations.chain_rule import ChainRule
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.rules import Latitude, Rule, documented, observed, rule, standard
from zerodim.reference.semantics import gradients, memory, support
from zerodim.reference.tensor import (
    Applied,
    Function,
    History,
    Slope,
    Tensor,
    Value,
    is_tuple_of_tensors,
)

JVP = "torch.func.jvp"

TANGENT = Rule(
    "gradient.tangent",
    "jvp gives the function's result, and the sum of each slope times its operand's tangent.",
    standard("The chain rule."),
)
HANDED_ON = Latitude(
    "gradient.tangent-handed-on",
    "jvp may give back a tangent that it was given, if that has the right elements.",
    observed("It does for a remainder. No document says that the result is a new tensor."),
)


@rule(
    "gradient.tangent-dtype",
    "A tangent has the dtype and the shape of its result, whichever numbers went into that.",
    documented("The documentation of torch.autograd.forward_ad.make_dual, and of torch.func.jvp."),
)
def tangent_dtype(machine: Machine, result: Tensor, calls: list[Applied]) -> DType:
    return result.dtype


@handwritten("jvp", "gradient", TANGENT, JVP)
def jvp(machine: Machine, func: Value, primals: Value, tangents: Value) -> Value:
    if not (
        type(func) is Function and is_tuple_of_tensors(primals) and is_tuple_of_tensors(tangents)
    ):
        raise NotModelled("jvp of other than a lambda and two tuples of tensors")
    looks = [[(own.dtype, own.shape, own.on_cpu) for own in given] for given in (primals, tangents)]
    if looks[0] != looks[1] or not all(own.dtype.is_inexact for own in primals):
        raise NotModelled("jvp whose tangents are not like its primals, or are not inexact")
    if any(storage.history for storage in machine.storages):
        raise NotModelled("jvp where a tensor requires grad")
    # Not every operator has a formula for forward mode.
    support.optional(machine)
    # One lane of a storage of its own stands for the direction.
    direction = machine.new_storage(primals[0].dtype, 0)
    duals = [_dual(machine, *pair, direction) for pair in zip(primals, tangents, strict=True)]
    before = machine.storages.copy()
    calls = func.apply(machine, duals)
    if any(refusal.cause is Cause.AUTOGRAD for refusal in machine.refusals):
        raise NotModelled("jvp of a call that takes a dual tensor for a number, or has `out=`")
    if machine.storages[: len(before)] != before:
        raise NotModelled("jvp of a function that writes to a tensor which it has not made")
    if machine.refusals:
        return None
    result = calls[-1].result
    if type(result) is not Tensor or not result.dtype.is_inexact or result.storage < len(before):
        raise NotModelled("jvp of a function that gives no new float or complex tensor")
    tangent = _tangent(machine, result, direction, tangent_dtype(machine, result, calls))
    tangent = _or_given(machine, tangent, tangents)
    for storage in range(direction, len(machine.storages)):
        gradients.set_history(machine, storage, None)
    machine.layout_promised = False
    return result, tangent


def _or_given(machine: Machine, tangent: Tensor, given: Sequence[Tensor]) -> Tensor:
    allowed = memory.expected(machine, tangent)
    for own in given:
        is_alike = (own.dtype, own.shape) == (tangent.dtype, tangent.shape)
        is_right = is_alike and all(map(admits, allowed, memory.read(machine, own)))
        if is_right and machine.takes(HANDED_ON):
            return own
    return tangent


def _dual(machine: Machine, primal: Tensor, tangent: Tensor, direction: int) -> Tensor:
    """A copy, whose slopes the machine carries as it does those of a leaf."""
    if primal.overlaps_itself or primal.is_lazy:
        raise NotModelled("jvp at an expanded, conjugate or negative view")
    machine.storages.append(machine.storages[primal.storage])
    dual, lanes = primal._replace(storage=len(machine.storages) - 1), {}
    for offset, number in zip(dual.offsets, memory.read(machine, tangent), strict=True):
        for (start, _), part in zip(
            gradients.lanes_of(dual, offset), (number.real, number.imag), strict=False
        ):
            lanes[start] = {
                (direction, 0): gradients.UNSPECIFIED if machine.tainted else Slope(part)
            }
    gradients.set_history(machine, dual.storage, History(frozenset(), lanes))
    return dual


def _tangent(machine: Machine, result: Tensor, direction: int, dtype: DType) -> Tensor:
    history = gradients.history_of(machine, result)
    chain, elements = ChainRule(machine, history, result.dtype, is_backward=False), []
    # A loose value does not make its slope any less known.
    machine.tainted = False
    for offset in result.offsets:
        whole = gradients.tangent_at(machine, result, offset)
        parts = (
            {lane: Slope((slope.value * unit).real, slope.error) for lane, slope in whole.items()}
            for unit in ((1, -1j) if dtype.is_complex else (1,))
        )
        terms = [chain.terms(part).get((direction, 0), []) for part in parts]
        elements.append(chain.allowed(terms, result.dtype))
    return memory.create(machine, dtype, result.shape, result.on_cpu, elements)
