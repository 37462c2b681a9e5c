"""Turns the steps that merely build a tensor into an input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from zerodim.reference import gradients, interpreter
from zerodim.reference.case import (
    Case,
    NumpyScalar,
    Ref,
    Step,
    TensorInput,
    references,
)
from zerodim.reference.editions import NEWEST, edition_of, spell
from zerodim.reference.machine import Machine
from zerodim.reference.operation import CALLS, placed
from zerodim.reference.scalars import NUMBERS
from zerodim.reference.source.validation import advance_checked
from zerodim.reference.tensor import Tensor


def as_input(value: Any, steps: Sequence[Step], first: int, default_dtype: str) -> Any:
    """The input that `value` stands for, or None. The steps define variables from `first` on."""
    if type(value) is not Ref:
        return value if type(value) in (*NUMBERS, NumpyScalar) and not steps else None
    if not steps or any(number < first for number in (value.number, *references(tuple(steps)))):
        return None
    machine = _machine(Case((None,) * first, (), default_dtype))
    for step in steps:
        advance_checked(machine, placed(step))
        if machine.refusals:
            return None
    result = machine.variables[value.number]
    exact = type(result) is Tensor and not machine.storages[result.storage].loose
    return _frozen(machine, result) if exact else None


def value_of(case: Case, variable: Ref) -> Any:
    """What the reference makes of a variable, or None if the case raises before it."""
    machine = _machine(case)
    for step in case.steps[: variable.number + 1 - len(case.inputs)]:
        advance_checked(machine, step)
        if machine.refusals:
            return None
    return machine.variables[variable.number]


def hoisted(case: Case) -> tuple[Case, int]:
    """Makes inputs of a snippet's leading constructors, so that a compiler receives them.

    Also returns how many steps went. Variables keep their numbers, and the last step stays.
    """
    machine = _machine(case)
    inputs = list(case.inputs)
    for step in case.steps[:-1]:
        if case.earlier or not CALLS[step.call].makes_tensor or references(step):
            break
        advance_checked(machine, step)
        if machine.refusals:
            break
        inputs.append(_frozen(machine, machine.variables[-1]))
    count = len(inputs) - len(case.inputs)
    return case._replace(inputs=tuple(inputs), steps=case.steps[count:]), count


def _machine(case: Case) -> Machine:
    # Any device but the CPU will do: it keeps apart what the text pins to the CPU.
    return interpreter.start(case, edition_of(spell(NEWEST)), "device")


def _frozen(machine: Machine, tensor: Tensor) -> TensorInput:
    return TensorInput(
        tensor.dtype.name,
        machine.storages[tensor.storage].data,
        tensor.shape,
        tensor.strides,
        tensor.offset,
        tensor.on_cpu,
        tensor.conj,
        tensor.neg,
        gradients.requires_grad(machine, tensor),
        tensor.quantization,
    )
