"""A `_foreach_` form, as one call of its operation for each member of its lists."""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile

from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import COMPLEX32, STANDARD
from zerodim.reference.operators.binding import (
    bind_to_schema,
    stands_for_a_number,
    with_value_named,
)
from zerodim.reference.operators.op import Apply, Form
from zerodim.reference.rules import Latitude, agreement, observed, rule
from zerodim.reference.semantics import memory, support
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Overload, Parameter, Takes
from zerodim.reference.tensor import Tensor, Value, is_list_or_tuple

ALL_OR_NONE = Latitude(
    "arithmetic.foreach-all-or-none",
    "In place, a _foreach_ form that refuses one member has written those before it, or none.",
    observed("Eager kernels go through the list. A functionalized call writes at its end."),
)
ONE_ELEMENT = Latitude(
    "arithmetic.foreach-one-element",
    "Where a _foreach_ form takes one zero-dim tensor, it may take any tensor of one element so.",
    observed("The CPU refuses it, and CUDA's fast path does not look at its rank."),
)
UNPACKED = Latitude(
    "arithmetic.foreach-packed",
    "_foreach_addcmul and _foreach_addcdiv take their scalars as a contiguous CPU vector. They may "
    "refuse any other tensor there, a zero-dim one too.",
    observed("PyTorch does, although addcmul takes a zero-dim tensor as its value."),
)


@rule(
    "arithmetic.foreach",
    "A _foreach_ form does for each member of its lists what the operation does. The lists are of "
    "one length, and not empty.",
    agreement("The two calls must agree."),
)
def for_member(machine: Machine, apply: Apply, row: list[Value], kwargs: dict[str, Value]) -> Value:
    return apply(machine, *row, **kwargs)


def on_lists(
    machine: Machine, form: Form, apply: Apply, args: list[Value], kwargs: dict[str, Value]
) -> Value:
    try:
        call = bind_to_schema(form, args, kwargs)
    except NotModelled as error:
        raise NotModelled(f"a _foreach_ form {error}") from None
    parameters, in_place = call.overload.by_name, form.in_place
    kwargs = {name: _as_taken(machine, parameters[name], kwargs[name]) for name in kwargs}
    args = list(map(partial(_as_taken, machine), call.overload.positional, args))
    if not form.op.handwritten:
        args, kwargs = _as_for_a_member(call.overload, args, kwargs)
    if len(args) == 4 and type(args[3]) is Tensor:
        args[3] = _unpacked(machine, args[3])
    lengths = {len(arg) for arg in args if is_list_or_tuple(arg)}
    if not lengths:
        raise NotModelled("a _foreach_ form whose lists are given by name")
    if len(lengths) > 1 or 0 in lengths:
        raise Refusal(for_member, Cause.ARGUMENT, "the lists are empty, or differ in length")
    args = [_for_all(machine, arg) if type(arg) is Tensor else arg for arg in args]
    results = []
    for row in rows_of(args):
        if in_place and any(type(arg) is Tensor and arg.is_lazy for arg in row):
            support.optional(machine)
        results.append(for_member(machine, apply, *with_value_named(row, kwargs)))
        if machine.refusals:
            break
        machine.keeps_writes = in_place and not machine.takes(ALL_OR_NONE)
    return args[0] if in_place else tuple(results)


def _as_for_a_member(
    overload: Overload, args: list[Value], kwargs: dict[str, Value]
) -> tuple[list[Value], dict[str, Value]]:
    """A member's operator has other names for its leading arguments, and takes a dtype by name."""
    named = dict(zip(overload.by_name, args, strict=False)) | kwargs
    leading = takewhile(lambda name: name in named and name != "dtype", overload.by_name)
    return [named.pop(name) for name in list(leading)], named


def _as_taken(machine: Machine, parameter: Parameter, value: Value) -> Value:
    """With a number for each zero-dim tensor or NumPy scalar that stands for one."""
    if parameter.takes.isdisjoint((Takes.SCALAR, Takes.SCALARS)):
        return value
    if is_list_or_tuple(value):
        return [_as_taken(machine, parameter, item) for item in value]
    return as_scalar(machine, value) if stands_for_a_number(value) else value


def _for_all(machine: Machine, tensor: Tensor) -> Tensor:
    if tensor.shape and not (tensor.numel == 1 and machine.takes(ONE_ELEMENT)):
        raise Refusal(for_member, Cause.RANK, "the one tensor for all members is not zero-dim")
    return tensor.restride((), ())


def _unpacked(machine: Machine, scalars: Tensor) -> Value:
    if len(scalars.shape) > 1:
        raise Refusal(for_member, Cause.RANK, "the scalars are no vector")
    if not (scalars.shape and scalars.on_cpu and scalars.is_contiguous):
        machine.may_reject(UNPACKED, Cause.ANY, "the scalars are no contiguous CPU vector")
    support.require(machine, scalars.dtype, (*STANDARD, COMPLEX32))
    numbers = memory.read(machine, scalars)
    return numbers if scalars.shape else numbers[0]


def rows_of(args: Sequence[Value]) -> list[list[Value]]:
    count = min(len(arg) for arg in args if is_list_or_tuple(arg))
    return [[arg[at] if is_list_or_tuple(arg) else arg for arg in args] for at in range(count)]
