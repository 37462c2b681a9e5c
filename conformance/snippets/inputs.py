"""Turns the steps that merely build a tensor into an input."""

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import TypeGuard

from zerodim.conformance.snippets.constants import Meaning
from zerodim.conformance.snippets.effort import Limited
from zerodim.conformance.snippets.guards import guarded_call
from zerodim.reference.case import (
    Argument,
    Case,
    NumpyScalar,
    Ref,
    Step,
    TensorInput,
    references,
    window_of,
    with_hidden_intermediates,
)
from zerodim.reference.editions import NEWEST_EDITION
from zerodim.reference.interpreter import evaluate, start
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import Number
from zerodim.reference.operators.catalogue import op_of, placed
from zerodim.reference.semantics import gradients
from zerodim.reference.tensor import Tensor, Value, expect_tensor

_MOST_SPLITS = 6


def as_input(
    value: Meaning, steps: Sequence[Step], first: int, default_dtype: str, kind: type[Machine]
) -> Argument:
    """The input that `value` stands for, or None. The steps define variables from `first` on."""
    if type(value) is not Ref:
        return value if isinstance(value, Number | NumpyScalar) and not steps else None
    if not steps or any(number < first for number in (value.number, *references(tuple(steps)))):
        return None
    machine = _evaluated(Case((None,) * first, tuple(map(placed, steps)), default_dtype), kind)
    if machine.refusals:
        return None
    result = machine.variables[value.number]
    return _frozen(machine, result) if _is_exact(result, machine) else None


def _is_exact(value: Value, machine: Machine) -> TypeGuard[Tensor]:
    return type(value) is Tensor and not machine.storages[value.storage].loose


def value_of(case: Case, variable: Ref) -> Value:
    """What the reference makes of a variable, or None if the case raises before it."""
    machine = _evaluated(case._replace(steps=case.steps[: variable.number + 1 - len(case.inputs)]))
    return None if machine.refusals else machine.variables[variable.number]


def frozen_at(case: Case, variable: int) -> Argument:
    """The input that stands for a tensor, as its step leaves it. None if that is not known."""
    machine = _evaluated(case._replace(steps=case.steps[: variable + 1 - len(case.inputs)]))
    value = None if machine.refusals else machine.variables[variable]
    return _frozen(machine, value) if _is_exact(value, machine) else None


def hoisted(case: Case) -> tuple[Case, int]:
    """Makes inputs of a snippet's leading constructors, so that a compiler receives them.

    Also returns how many steps went. Variables keep their numbers, and the last step stays.
    """

    def is_constructor(step: Step) -> bool:
        is_free = not (case.earlier or step.hidden or references(step))
        return is_free and op_of(step).makes_tensor

    machine = _evaluated(case._replace(steps=tuple(takewhile(is_constructor, case.steps[:-1]))))
    made = [
        _frozen(machine, expect_tensor(value)) for value in machine.variables[len(case.inputs) :]
    ]
    return case._replace(inputs=(*case.inputs, *made), steps=case.steps[len(made) :]), len(made)


def _evaluated(case: Case, kind: type[Machine] = Limited) -> Machine:
    # Any device but the CPU will do: it keeps apart what the text pins to the CPU.
    return evaluate(start(kind, case, NEWEST_EDITION, "device"), case.steps, guarded_call)


def _frozen(machine: Machine, tensor: Tensor) -> TensorInput:
    data, tracked = machine.storages[tensor.storage].data, gradients.requires_grad(machine, tensor)
    flags = tensor.on_cpu, tensor.conj, tensor.neg, tracked
    return TensorInput(tensor.dtype.name, data, *window_of(tensor), *flags, tensor.quantization)


def splits(case: Case) -> Iterator[tuple[Case, int]]:
    """The ways to read a snippet as inputs and a program, each with how many steps made inputs.

    Intermediates are hidden. Variables keep their numbers. A snippet with marks has only its own.
    """
    if case.inputs or any(step.hidden for step in case.steps):
        yield case, 0
        return
    usual = hoisted(case)[1]
    others = (count for count in range(len(case.steps)) if count != usual)
    found = ((_split(case, count), count) for count in (usual, *others))
    yield from islice(((split, count) for split, count in found if split), _MOST_SPLITS)


def _split(case: Case, count: int) -> Case | None:
    machine = _evaluated(case._replace(steps=case.steps[:count]))
    used = {at for at in references(case.steps[count:]) if at < count}
    if machine.refusals or not all(_is_exact(machine.variables[at], machine) for at in used):
        return None
    # An input has a storage of its own, and no history.
    storages = {machine.tensor(at).storage for at in used}
    has_history = any(machine.storages[storage].history for storage in storages)
    if (has_history and count != hoisted(case)[1]) or len(storages) < len(used):
        return None
    made = (_frozen(machine, machine.tensor(at)) if at in used else 0 for at in range(count))
    return with_hidden_intermediates(case._replace(inputs=tuple(made), steps=case.steps[count:]))
