"""Evaluates a case's inputs and steps on a machine."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from zerodim.reference.allowed import ANYTHING
from zerodim.reference.case import (
    Argument,
    Case,
    Lambda,
    ListOf,
    Ref,
    Slice,
    Step,
    Symbol,
    TensorInput,
    is_tuple,
    wrappings_of,
)
from zerodim.reference.editions import Edition
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Ask, Machine, Refusal, SomeMachine
from zerodim.reference.numeric.dtypes import BCOMPLEX32, DTYPES, NUMBERS
from zerodim.reference.operators.calling import run
from zerodim.reference.operators.catalogue import SNAPSHOT, Catalogue
from zerodim.reference.rules import agreement, rule
from zerodim.reference.semantics import gradients, support
from zerodim.reference.semantics.wrapped import Caller, as_dense
from zerodim.reference.tensor import NOTHING, Applied, Function, Storage, Tensor, Value

_COMPOSITE = frozenset({Ref, Symbol, tuple, ListOf, Slice, Lambda})


def start(
    kind: type[SomeMachine],
    case: Case,
    edition: Edition,
    device: str = "cpu",
    ask: Ask | None = None,
    catalogue: Catalogue = SNAPSHOT,
) -> SomeMachine:
    machine = kind(edition, device, DTYPES[case.default_dtype])
    machine.ask, machine.forms = ask, catalogue.forms
    machine.wrapped = case if wrappings_of(case) else None
    receive_inputs.right(machine, case)
    machine.consulted.clear()
    return machine


@rule(
    "program.inputs",
    "A compiled function computes on the inputs of this call, as they show themselves. Earlier "
    "calls leave no trace.",
    agreement("The compiled function and the Python function must agree on every call."),
)
def receive_inputs(machine: Machine, case: Case) -> tuple[Step, ...]:
    """Makes the inputs the only variables, and returns the steps to take."""
    machine.storages = []
    machine.variables = [
        _loaded(machine, given) if type(given) is TensorInput else given for given in case.inputs
    ]
    return case.steps


def _loaded(machine: Machine, given: TensorInput) -> Tensor:
    dtype, on_cpu = DTYPES[given.dtype], given.on_cpu or machine.device == "cpu"
    place = len(machine.storages), given.shape, given.strides, given.offset
    machine.storages.append(Storage(dtype, given.data))
    tensor = Tensor(dtype, *place, on_cpu, given.conj, given.neg, given.quantization)
    return gradients.make_leaf(machine, tensor) if given.requires_grad else tensor


def stepping(machine: Machine, steps: Iterable[Step], call: Caller = run) -> Iterator[Step]:
    """Yields each step once it is taken. Its result is the last variable, unless it was refused.

    A refusal leaves the variables as they were, and ends the case.
    """
    for step in steps:
        form = machine.forms[step.call]
        op = form.op
        machine.consulted.append(op.rule)
        machine.operation, machine.tags, machine.spelling = op.name, op.tags, step.call
        machine.layout_promised = machine.keeps_writes = machine.tainted = False
        machine.ranked = NOTHING
        before = machine.variables.copy(), machine.storages.copy()
        args = [
            _resolved(machine, part, call) if type(part) in _COMPOSITE else part
            for part in step.args
        ]
        kwargs = {name: _resolved(machine, part, call) for name, part in step.kwargs}
        machine.operands = [*args, *kwargs.values()] if kwargs else args
        try:
            if machine.wrapped:
                result = as_dense(machine, call, form, args, kwargs)
            else:
                result = call(form, machine, args, kwargs)
        except Refusal as refusal:
            machine.consulted.append(refusal.rule)
            machine.refusals.append(refusal.with_traceback(None))
        if not machine.refusals:
            unknown = machine.tainted and isinstance(result, NUMBERS)
            machine.variables.append(ANYTHING if unknown else result)
        elif not machine.keeps_writes:
            machine.variables, machine.storages = before
        yield step
        if machine.refusals:
            return


def evaluate(machine: SomeMachine, steps: Iterable[Step], call: Caller = run) -> SomeMachine:
    for _ in stepping(machine, steps, call):
        pass
    return machine


def _applied(
    function: Lambda, call: Caller, machine: Machine, arguments: Sequence[Value]
) -> list[Applied]:
    if len(arguments) != function.parameters:
        raise NotModelled("a lambda that is given another number of arguments than it takes")
    outer = machine.variables, machine.operation, machine.tags, machine.spelling, machine.operands
    steps = function.inlined(len(machine.variables))
    machine.variables = [*machine.variables, *arguments]
    try:
        return [
            Applied(machine.operation, machine.spelling, machine.operands, machine.variables[-1])
            for _ in stepping(machine, steps, call)
        ]
    finally:
        machine.variables, machine.operation, machine.tags, machine.spelling, machine.operands = (
            outer
        )


def _resolved(machine: Machine, argument: Argument, call: Caller = run) -> Value:
    if type(argument) is Ref:
        value = machine.variables[argument.number]
        if value is ANYTHING:
            machine.tainted = True
            return 0
        if type(value) is Tensor and value.dtype is BCOMPLEX32:
            # It has hardly any kernels, not even for its conjugate views.
            support.optional(machine)
        return value
    if type(argument) is Symbol:
        return DTYPES.get(argument.name, argument)
    if is_tuple(argument):
        return tuple([_resolved(machine, part) for part in argument])
    if type(argument) is ListOf:
        return [_resolved(machine, part) for part in argument.items]
    if type(argument) is Lambda:
        return Function(partial(_applied, argument, call))
    if type(argument) is Slice:
        return slice(*(_resolved(machine, part) for part in argument))
    return argument
