"""Evaluates a case's inputs and steps on a machine."""

from __future__ import annotations

from typing import Any

from zerodim.reference import gradients, operations, support
from zerodim.reference.case import Case, ListOf, Ref, Slice, Step, Symbol, TensorInput
from zerodim.reference.editions import Edition
from zerodim.reference.latitude import ANYTHING
from zerodim.reference.machine import Machine, Refusal
from zerodim.reference.numeric.dtypes import BCOMPLEX32, DTYPES
from zerodim.reference.operation import CALLS
from zerodim.reference.scalars import NUMBERS
from zerodim.reference.tensor import Storage, Tensor

operations.load_all()

_COMPOSITE = frozenset({Ref, Symbol, tuple, ListOf, Slice})


def start(case: Case, edition: Edition, device: str = "cpu") -> Machine:
    machine = Machine(edition, device, DTYPES[case.default_dtype])
    for given in case.inputs:
        machine.variables.append(load(machine, given) if type(given) is TensorInput else given)
    machine.consulted.clear()
    return machine


def load(machine: Machine, given: TensorInput) -> Tensor:
    name, data, shape, strides, offset, on_cpu, conj, neg, requires_grad, quantization = given
    dtype = DTYPES[name]
    number = len(machine.storages)
    machine.storages.append(Storage(dtype, data))
    on_cpu = on_cpu or machine.device == "cpu"
    tensor = Tensor(dtype, number, shape, strides, offset, on_cpu, conj, neg, quantization)
    return gradients.make_leaf(machine, tensor) if requires_grad else tensor


def advance(machine: Machine, step: Step) -> None:
    """Appends the step's result to the variables, or leaves `machine.refusals` non-empty."""
    operation = CALLS[step.call]
    machine.consulted.append(operation.rule)
    machine.operation = operation.name
    machine.layout_promised = machine.keeps_writes = machine.tainted = False
    before = machine.variables.copy(), machine.storages.copy()
    args, kwargs = arguments(machine, step)
    machine.operands = [*args, *kwargs.values()] if kwargs else args
    try:
        result = operation.function(machine, *args, **kwargs)
    except Refusal as refusal:
        machine.consulted.append(refusal.rule)
        machine.refusals.append(refusal.with_traceback(None))
    if machine.refusals:
        if not machine.keeps_writes:
            machine.variables, machine.storages = before
    else:
        machine.variables.append(
            ANYTHING if machine.tainted and type(result) in NUMBERS else result
        )


def arguments(machine: Machine, step: Step) -> tuple[list[Any], dict[str, Any]]:
    args = [resolve(machine, part) if type(part) in _COMPOSITE else part for part in step.args]
    return args, {name: resolve(machine, part) for name, part in step.kwargs}


def resolve(machine: Machine, argument: Any) -> Any:
    kind = type(argument)
    if kind is Ref:
        value = machine.variables[argument.number]
        if value is ANYTHING:
            machine.tainted = True
            return 0
        if type(value) is Tensor and value.dtype is BCOMPLEX32:
            # It has hardly any kernels, not even for its conjugate views.
            support.optional(machine)
        return value
    if kind is Symbol:
        return DTYPES.get(argument.name, argument)
    if kind is tuple:
        return tuple([resolve(machine, part) for part in argument])
    if kind is ListOf:
        return [resolve(machine, part) for part in argument.items]
    if kind is Slice:
        return slice(*(resolve(machine, part) for part in argument))
    return argument
