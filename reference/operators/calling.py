"""Takes a call, in whichever form it is written, to the oracle of its operation."""

from functools import partial

from zerodim.reference.errors import NotModelled
from zerodim.reference.laws.lawful import lawful
from zerodim.reference.laws.mutation import mutating
from zerodim.reference.laws.witnesses import no_opinion
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.operators import lists
from zerodim.reference.operators.binding import (
    BoundCall,
    bind,
    by_position,
    first_fit,
    stands_for_a_number,
)
from zerodim.reference.operators.linking import DIFFERENTIABLE, linked
from zerodim.reference.operators.op import Apply, Form, Model, Style
from zerodim.reference.rules import Rule, agreement, documented, rule
from zerodim.reference.semantics.python_numbers import python_number
from zerodim.reference.semantics.results import may_have_written
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Output, Parameter, Takes
from zerodim.reference.source.calls import FUNCTIONS, ON_NUMBERS
from zerodim.reference.tensor import Tensor, Value, expect_tensor, is_list_or_tuple

TENSOR_FIRST = Rule(
    "arithmetic.tensor-first",
    "The comparison functions and fmod take no number as their first operand, and maximum and "
    "minimum take none at all.",
    documented("Their documented signatures."),
)


def run(form: Form, machine: Machine, args: list[Value], kwargs: dict[str, Value]) -> Value:
    if kwargs:
        args, kwargs = by_position(form, args, kwargs)
    if form.op.name in DIFFERENTIABLE and not (form.member or form.wrapper):
        return linked(machine, form, args, kwargs, partial(_by_oracle, form, machine))
    return _by_oracle(form, machine, args, kwargs)


def _by_oracle(form: Form, machine: Machine, args: list[Value], kwargs: dict[str, Value]) -> Value:
    model = form.model
    if form.member:
        return lists.on_lists(machine, form, partial(_on_member, form.member), args, kwargs)
    if model is None:
        return _run_by_schema(form, machine, args, kwargs)
    if form.call in ON_NUMBERS and Tensor not in map(type, args):
        return python_number(machine, form.call, args)
    if form.call in FUNCTIONS:
        return operator_form(machine, form.call, model.function, *args)
    if not model.takes_output:
        return model.function(machine, *args, **kwargs)
    if not form.in_place:
        return _with_out(model, machine, *args, **kwargs)
    if form.style is Style.OTHER:
        return augmented_form(machine, form.call.removesuffix("="), model.function, *args)
    return _in_place(model.function, machine, *args, **kwargs)


def _on_member(form: Form, machine: Machine, /, *args: Value, **kwargs: Value) -> Value:
    return run(form, machine, list(args), kwargs)


def _run_by_schema(
    form: Form, machine: Machine, args: list[Value], kwargs: dict[str, Value]
) -> Value:
    if not form.overloads:
        raise NotModelled("an operator that this build of PyTorch does not have")
    try:
        written = bind(form, args, kwargs)
    except NotModelled as error:
        raise NotModelled(f"{form.op.name} {error}") from None
    call, output = _functional(machine, written, len(args))
    if call and call.overload.written:
        result = mutating(machine, call)
    elif call and isinstance(form.op.oracle, Model):
        result = _by_model(machine, form.op.oracle, call, output)
    else:
        result = by_laws(machine, call, output)
    return result if form.style is Style.ATEN else _as_tuples(result)


def _functional(machine: Machine, call: BoundCall, count: int) -> tuple[BoundCall | None, Output]:
    """As a call of the overload that writes nothing, with each scalar a number, and its output.

    A mutating overload has none, and stays.
    """
    given, output = dict(call.arguments), Output()
    mutates = call.overload in call.operator.mutating
    for name, value in call.arguments.items():
        parameter = call.overload.by_name[name]
        if parameter.is_written and not mutates:
            output = Output(expect_tensor(value), in_place=not parameter.keyword_only)
            if parameter.keyword_only:
                del given[name]
        elif parameter.takes & {Takes.SCALAR, Takes.FLOAT} and _is_scalar(parameter, value):
            given[name] = as_scalar(machine, value)
        elif Takes.INTS in parameter.takes and type(value) is int:
            given[name] = [value]
    if mutates:
        return call._replace(arguments=given), output
    by_name = dict(given)
    args = [given.pop(parameter.name) for parameter in call.overload.positional[:count]]
    functional = first_fit(call.op, call.operator.functional, args, given)
    if functional is None and output.in_place:
        # polygamma_ has its parameters in another order than polygamma.
        functional = first_fit(call.op, call.operator.functional, [], by_name)
    return functional and functional._replace(style=call.style), output


def _is_scalar(parameter: Parameter, value: Value) -> bool:
    return value is not None if Takes.SCALAR in parameter.takes else stands_for_a_number(value)


def _by_model(machine: Machine, model: Model, call: BoundCall, output: Output) -> Value:
    named = {"input" if name == "self" else name: value for name, value in call.arguments.items()}
    if unknown := sorted(named.keys() - model.signature.keywords):
        raise NotModelled(f"{call.op.name} with `{unknown[0]}`, which its model does not take")
    return model.function(machine, **named, out=output)


def by_laws(machine: Machine, call: BoundCall | None, output: Output) -> Value:
    try:
        if call is None or machine.refusals:
            machine.refusals.clear()
            raise no_opinion(machine)
        return lawful(machine, call, output)
    except Refusal:
        may_have_written(machine, output)
        raise


def _as_tuples(result: Value) -> Value:
    return tuple(map(_as_tuples, result)) if is_list_or_tuple(result) else result


def _with_out(
    model: Model, machine: Machine, *args: Value, out: Value = None, **kwargs: Value
) -> Value:
    if args and not model.number_first and type(args[0]) is not Tensor:
        raise Refusal(TENSOR_FIRST, Cause.ARGUMENT, "the first operand is no tensor")
    output = Output() if out is None else Output(expect_tensor(out))
    return model.function(machine, *args, out=output, **kwargs)


def _in_place(
    function: Apply, machine: Machine, tensor: Value, *args: Value, **kwargs: Value
) -> Value:
    if type(tensor) is not Tensor:
        raise NotModelled("an in-place call on other than a tensor")
    return function(machine, tensor, *args, out=Output(tensor, in_place=True), **kwargs)


@rule(
    "arithmetic.operator",
    "An operator gives what its function gives, with the number on either side.",
    agreement("The two calls must agree."),
)
def operator_form(machine: Machine, symbol: str, function: Apply, *operands: Value) -> Value:
    if symbol in ("+", "*") and type(operands[0]) is not Tensor:
        # Python hands `number + tensor` to the tensor.
        operands = operands[::-1]
    return function(machine, *operands, out=Output())


@rule(
    "arithmetic.augmented",
    "An augmented assignment such as `x += y` does what the in-place method does.",
    agreement("The two calls must agree."),
)
def augmented_form(machine: Machine, symbol: str, function: Apply, *operands: Value) -> Value:
    return _in_place(function, machine, *operands)
