"""Two calls that must agree, although the rules leave open what either gives."""

import math

from zerodim.reference.numeric.dtypes import (
    BFLOAT16,
    BOOL,
    COMPLEX32,
    COMPLEX64,
    COMPLEX128,
    FLOAT16,
    FLOATS,
    INTEGERS,
    STANDARD,
    WIDE_UNSIGNED,
    DType,
    Number,
)
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.semantics.layout import Shape
from zerodim.strategies.axes import symbol
from zerodim.strategies.boundaries import INF, NAN, held_by
from zerodim.strategies.feed import Axis, Builder, Context, Points, choice, feed
from zerodim.strategies.tensors import dense, destination, listed, zero_dim

_SHAPES = choice(((1,), (2,)), ((2,), (1,)), ((), (67,)), ((67,), ()), ((2,), (67,)), core=2)
_LATER_CALLS = choice("long", "one", "number", "in place", "out")
_LONG = 67


def _borderline(context: Context) -> Points:
    dtype = context.dtype
    if dtype.is_inexact:
        beyond = math.nextafter(dtype.form.largest, INF)
        return Points((beyond, -beyond))
    return Points((dtype.lowest - 0.5, *((-1, -dtype.highest) if not dtype.signed else ())))


def _declare_fill(op: str) -> None:
    dtypes = {*STANDARD, COMPLEX32} - {BOOL}

    @feed(op, dtypes=dtypes, weight=0.1, number=Axis(_borderline), shapes=_SHAPES)
    def build(case: Builder, number: Number, shapes: tuple[Shape, Shape]) -> None:
        if op == "full":
            for shape in shapes:
                case.call("torch.full", shape, number, dtype=symbol(case.dtype))
            return
        tensors = [case.destination(dense(*shape)) for shape in shapes]
        mask = [case.given(zero_dim(BOOL, True))] if op == "masked_fill_" else []
        for tensor in tensors:
            case.call(f".{op}()", tensor, *mask, number)


for _op in ("fill_", "masked_fill_", "full"):
    _declare_fill(_op)


_AFTER_THE_NUMBER = {
    **dict.fromkeys(("leaky_relu", "hardshrink", "softshrink", "clamp", "pow"), ()),
    "threshold": (7,),
    "hardtanh": (100,),
}
_NUMBERS = choice(0.1, 0.3, -3, 2.5, 1e5, 300, True, 1e39, core=2)
"""Each is rounded up or down by a narrow dtype, does not fit one, or is of another category."""


def _declare_at_two_sizes(op: str) -> None:
    @feed(op, dtypes=STANDARD, required=FLOATS, weight=0.06, number=_NUMBERS, shapes=_SHAPES)
    def build(case: Builder, number: Number, shapes: tuple[Shape, Shape]) -> None:
        """The element is the one nearest to the number, where two readings of that differ."""
        element = held_by(case.dtype, number) or 1
        call = next(filter(SNAPSHOT.forms.__contains__, (f"torch.{op}", f"F.{op}")))
        for tensor in [case.given(listed(case.dtype, shape, [element])) for shape in shapes]:
            case.call(call, tensor, number, *_AFTER_THE_NUMBER[op])


for _op in _AFTER_THE_NUMBER:
    _declare_at_two_sizes(_op)


@feed(
    "where",
    dtypes=(FLOAT16, BFLOAT16),
    weight=0.05,
    number=choice(1e39),
    on_cpu=choice(True, False),
)
def overflows_alike(case: Builder, number: float, on_cpu: bool) -> None:
    mask = case.given(listed(BOOL, (1,), [False]))
    places = (on_cpu, not on_cpu) if case.context.on_device else ()
    for value in [case.given(zero_dim(case.dtype, 1.0, on_cpu=place)) for place in places]:
        case.call("torch.where", mask, value, number)


@feed(
    "to",
    dtypes=(*INTEGERS, *WIDE_UNSIGNED),
    weight=0.15,
    source=choice(*FLOATS),
    number=choice(NAN, -INF, INF, 3e9, -3e9, 7e4, -300.0, 1e30),
)
def undefined_cast(case: Builder, source: DType, number: float) -> None:
    element = held_by(source, number)
    if element is not None:
        one, many = (case.given(listed(source, shape, [element])) for shape in ((), (_LONG,)))
        case.call(".to()", one, symbol(case.dtype))
        case.call(".to()", many, symbol(case.dtype))


def _both(case: Builder, name: str, left: Number, right: Number, later: str) -> None:
    dtype = case.dtype
    first, second = case.given(zero_dim(dtype, left)), case.given(zero_dim(dtype, right))
    other = case.given(listed(dtype, (1,) if later == "one" else (_LONG,), [left]))
    out = {"out": case.given(destination(dtype, dense(_LONG)))} if later == "out" else {}
    case.call(f"torch.{name}", first, second)
    call = f".{name}_()" if later == "in place" else f"torch.{name}"
    case.call(call, other, right if later == "number" else second, **out)


@feed(
    "floor_divide",
    dtypes=[dtype for dtype in INTEGERS if dtype.signed],
    weight=0.05,
    later=_LATER_CALLS,
)
def overflowing_quotient(case: Builder, later: str) -> None:
    _both(case, "floor_divide", case.dtype.lowest, -1, later)


@feed("pow", dtypes=(COMPLEX64, COMPLEX128), weight=0.05, later=_LATER_CALLS)
def power_without_digits(case: Builder, later: str) -> None:
    _both(case, "pow", 1j, complex(2**60), later)


@feed(
    "pow",
    dtypes=(COMPLEX64, COMPLEX128),
    weight=0.15,
    exponent=choice(2, 0, 0.5, -1, 1j, 1 + 1j, 1),
    base=choice(0, INF, NAN, complex(-0.0, -0.0), core=1),
    shape=choice((), (_LONG,)),
)
def power_without_logarithm(case: Builder, exponent: Number, base: Number, shape: Shape) -> None:
    operands = listed(case.dtype, shape, [complex(base)]), zero_dim(case.dtype, complex(exponent))
    case.call("torch.pow", *map(case.given, operands))
