"""A `_foreach_` form, as one call of its operation for each member of its lists."""

from collections.abc import Callable, Mapping, Sequence

from zerodim.reference.case import NumpyScalar
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import COMPLEX32, STANDARD
from zerodim.reference.rules import Latitude, agreement, observed, rule
from zerodim.reference.schemas import Overload
from zerodim.reference.semantics import memory, support
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.tensor import Tensor, Value

Apply = Callable[..., Value]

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


def as_taken(
    overloads: Sequence[Overload],
    args: Sequence[Value],
    kwargs: Mapping[str, Value],
    number_of: Callable[[Value], Value],
) -> tuple[list[Value], dict[str, Value]] | None:
    """The arguments, with a number for each scalar that no overload takes as it is."""

    def plain(value: Value) -> Value:
        if type(value) in (list, tuple) and not all(type(each) is Tensor for each in value):
            return list(map(plain, value))
        is_scalar = type(value) is NumpyScalar or (type(value) is Tensor and not value.shape)
        return number_of(value) if is_scalar else value

    named = {name: plain(value) for name, value in kwargs.items()}
    if any(each.accepts(args, named) for each in overloads):
        return list(args), named
    converted = list(map(plain, args))
    return (converted, named) if any(each.accepts(converted, named) for each in overloads) else None


def on_lists(
    apply: Apply,
    overloads: Sequence[Overload],
    in_place: bool,
    machine: Machine,
    *given: Value,
    **options: Value,
) -> Value:
    taken = as_taken(overloads, given, options, lambda scalar: as_scalar(machine, scalar))
    if taken is None:
        raise NotModelled("a _foreach_ form with arguments that fit none of its overloads")
    args, kwargs = taken
    if len(args) == 4 and type(args[3]) is Tensor:
        args[3] = _unpacked(machine, args[3])
    lengths = {len(each) for each in args if type(each) in (list, tuple)}
    if len(lengths) > 1 or 0 in lengths:
        raise Refusal(for_member, Cause.ARGUMENT, "the lists are empty, or differ in length")
    args = [_for_all(machine, each) if type(each) is Tensor else each for each in args]
    results = []
    for row in rows_of(args):
        if in_place and any(type(each) is Tensor and (each.conj or each.neg) for each in row):
            support.optional(machine)
        results.append(for_member(machine, apply, *with_value_named(row, kwargs)))
        if machine.refusals:
            break
        machine.keeps_writes = in_place and not machine.takes(ALL_OR_NONE)
    return args[0] if in_place else tuple(results)


def with_value_named(
    row: list[Value], kwargs: dict[str, Value]
) -> tuple[list[Value], dict[str, Value]]:
    """addcmul and addcdiv take their scalar by name, and their _foreach_ forms by position."""
    return (row[:3], {**kwargs, "value": row[3]}) if len(row) == 4 else (row, kwargs)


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
    count = min(len(each) for each in args if type(each) in (list, tuple))
    return [
        [each[at] if type(each) in (list, tuple) else each for each in args] for at in range(count)
    ]
