"""Operations that compare elements with a scalar: thresholds, shrinks and searches."""

from collections.abc import Collection

from zerodim.reference.case import Argument, TensorInput
from zerodim.reference.numeric.dtypes import (
    BOOL,
    FLOAT32,
    FLOATS,
    INEXACT,
    INT32,
    INT64,
    ORDERED,
    DType,
    Number,
)
from zerodim.reference.numeric.rounding import last_place
from zerodim.reference.semantics.layout import Shape
from zerodim.strategies.arguments import number_in
from zerodim.strategies.boundaries import INF, NAN, all_held, held_by
from zerodim.strategies.feed import Builder, choice, feed
from zerodim.strategies.operands import SCALARS, SHORTCUTS, TENSORS, operand_elements
from zerodim.strategies.tensors import Layout, dense, guarded, listed, rotated, tensor_of, zero_dim
from zerodim.strategies.ways import Way, every_way

_VIEWS = choice(dense(67), dense(), dense(1), guarded(3), Layout((5,), (2,), 1), core=2)


def _around(dtype: DType, scalar: Argument) -> list[Number]:
    """The element nearest to the scalar, its negative, and their neighbours."""
    number = number_in(scalar).real
    is_ordinary = abs(number) < INF
    centre = held_by(dtype, int(number) if is_ordinary and not dtype.is_inexact else number)
    if centre is None:
        return operand_elements(dtype)[2]
    unit = last_place(centre.real, dtype.form) if dtype.is_inexact and is_ordinary else 1
    near = [sign * (centre + step) for sign in (1, -1) for step in (0, unit, -unit)]
    return all_held(dtype, [*near, 0])


def _compared(name: str, required: Collection[DType], *others: tuple[Argument, ...]) -> None:
    """In each of `others`, the arguments after the tensor, `...` stands for the scalar."""
    arguments, ways = choice(*others, core=2), every_way(name)

    @feed(
        name,
        required=required,
        weight=0.35,
        tensor=TENSORS,
        scalar=SCALARS,
        arguments=arguments,
        way=ways,
    )
    def build(
        case: Builder, tensor: TensorInput, scalar: Argument, given: tuple[Argument, ...], way: Way
    ) -> None:
        way.write(case, tensor, *(scalar if argument is ... else argument for argument in given))

    @feed(
        name,
        dtypes=required,
        weight=0.3,
        view=_VIEWS,
        scalar=SCALARS,
        arguments=arguments,
        way=ways,
    )
    def at_the_bound(
        case: Builder, view: Layout, scalar: Argument, given: tuple[Argument, ...], way: Way
    ) -> None:
        build(case, tensor_of(case.dtype, view, _around(case.dtype, scalar)), scalar, given, way)

    @feed(name, dtypes=required, weight=0.12, shape=choice((), (1,)), at=choice(*range(6), core=6))
    def alone_at_the_bound(case: Builder, shape: Shape, at: int) -> None:
        tensor = listed(case.dtype, shape, (_around(case.dtype, 2) * 2)[at : at + 1])
        build(case, tensor, 2, others[0], Way(f"F.{name}"))


_compared("threshold", ORDERED, (..., 7), (2, ...), (..., ...), (0, ...))
_compared("hardtanh", ORDERED, (..., 100), (0, ...), (-100, ...), (..., ...))
_compared("hardshrink", FLOATS, (...,))
_compared("softshrink", FLOATS, (...,))

_STAND_INS = (2, -0.0, None, 0, 0.1, 1e5, 1e39, 2**24 + 1, INF, -INF, NAN, 1e-46, -1.5)


@feed(
    "nan_to_num",
    required=INEXACT,
    weight=0.5,
    view=_VIEWS,
    start=choice(0, 1, 2, core=3),
    nan=choice(*_STAND_INS, core=3),
    posinf=choice(*_STAND_INS[2:], core=2),
    neginf=choice(*_STAND_INS[2:], core=2),
    way=every_way("nan_to_num"),
)
def nan_to_num(
    case: Builder,
    view: Layout,
    start: int,
    nan: Argument,
    posinf: Argument,
    neginf: Argument,
    way: Way,
) -> None:
    numbers = (NAN, INF, -INF, -0.0, 1.5, complex(1, NAN), complex(INF, -INF), complex(-INF, 2), 1)
    elements = all_held(case.dtype, rotated(numbers, start))
    way.write(case, tensor_of(case.dtype, view, elements), nan, posinf, neginf)


_SET_SIZES = choice((3,), (67,), (), (1,), (0,), (2, 9), core=2)
"""isin sorts from about ten test elements up."""


@feed(
    "isin",
    required=ORDERED,
    weight=0.7,
    scalar=SCALARS,
    shape=_SET_SIZES,
    place=choice("first", "second", "in a tensor", core=2),
    holds=choice(True, False),
    options=choice({}, {"invert": True}, {"assume_unique": True}),
    way=every_way("isin"),
)
def isin(
    case: Builder,
    scalar: Argument,
    shape: Shape,
    place: str,
    holds: bool,
    options: dict[str, bool],
    way: Way,
) -> None:
    nearest, *others = _around(case.dtype, scalar)
    tensor = listed(case.dtype, shape, [nearest, *others] if holds else others)
    if place == "in a tensor":
        scalar = listed(case.dtype, (5,), [nearest, *operand_elements(case.dtype)[1]])
    operands = (tensor, scalar) if place == "second" else (scalar, tensor)
    way.write_into(case, (BOOL, getattr(operands[0], "shape", ())), *operands, **options)


@feed(
    "isin",
    dtypes=ORDERED,
    weight=0.25,
    scalar=SHORTCUTS,
    place=choice("second", "first", core=2),
    options=choice({"invert": True}, {}, core=2),
    shape=choice((3,), (67,)),
)
def isin_at_shortcuts(
    case: Builder, scalar: Argument, place: str, options: dict[str, bool], shape: Shape
) -> None:
    isin(case, scalar, shape, place, True, options, Way("torch.isin"))


def _searching(name: str, *variants: dict[str, Argument]) -> None:
    @feed(
        name,
        required=ORDERED,
        weight=0.5,
        scalar=SCALARS,
        count=choice(5, 1, 0, 2, 67, core=2),
        values=choice(None, (3,), (2, 2), (0,)),
        options=choice({}, {"right": True}, {"out_int32": True}, *variants, core=2),
        way=every_way(name),
    )
    def build(
        case: Builder,
        scalar: Argument,
        count: int,
        shape: Shape | None,
        options: dict[str, Argument],
        way: Way,
    ) -> None:
        near = _around(case.dtype, scalar)
        pool = [
            element for element in (*near, *operand_elements(case.dtype)[2]) if element == element
        ]
        ordered = sorted((pool * count)[:count], key=lambda element: element.real)
        if "sorter" in options:
            options = {**options, "sorter": listed(INT64, (count,), range(count)[::-1])}
            ordered.reverse()
        value = scalar if shape is None else listed(case.dtype, shape, near)
        operands = listed(case.dtype, (count,), ordered), value
        result = INT32 if "out_int32" in options else INT64, getattr(value, "shape", ())
        way.write_into(case, result, *operands[:: 1 if variants else -1], **options)

    @feed(
        name,
        dtypes=ORDERED,
        weight=0.2,
        scalar=SHORTCUTS,
        options=choice({}, {"right": True}, *variants, core=2),
    )
    def at_shortcuts(case: Builder, scalar: Argument, options: dict[str, Argument]) -> None:
        build(case, scalar, 5, None, options, Way(f"torch.{name}"))


_searching("bucketize")
_searching(
    "searchsorted",
    {"side": "right"},
    {"side": "left", "right": True},
    {"sorter": None},
    {"sorter": None, "side": "right"},
)


@feed("threshold_backward", dtypes=(FLOAT32,), weight=0.01, element=choice(1.0, 3.0))
def backward_with_a_cpu_operand(case: Builder, element: float) -> None:
    if case.context.on_device:
        gradient = case.given(listed(FLOAT32, (2,), [5.0, 7.0]))
        input = case.given(zero_dim(FLOAT32, element, on_cpu=True))
        case.call("torch.ops.aten.threshold_backward.default", gradient, input, 2)
