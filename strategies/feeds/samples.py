"""Varies a call that a user has declared: its numbers, ranks, layouts and dtypes."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from hypothesis import strategies as st

from zerodim.reference.case import Argument, ListOf, Symbol, TensorInput, leaves_of
from zerodim.reference.numeric.dtypes import DTYPES, FLOAT64, STANDARD, DType, Number
from zerodim.reference.operators.op import Op
from zerodim.reference.operators.samples import Sample
from zerodim.reference.semantics import layout
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.signature import Parameter, Takes
from zerodim.strategies.arguments import elements_in
from zerodim.strategies.boundaries import INF, NAN, all_held
from zerodim.strategies.feed import Axis, Builder, Context, Feed, Points, choice
from zerodim.strategies.tensors import Layout, dense, guarded, laid_out, rotated
from zerodim.strategies.ways import FormOverload

_FLOATS = (0.3, 2.0, 0.0, 1.0, -1.5, 0.5, 1e-6, -0.0, 1e-12, 1e5, -INF)
"""0.3 shows a float64 that has passed through float32."""
_RARE_FLOATS = (-1.0, 3.0, 2.0**24 + 1, INF, NAN)
_WIDE_INTEGERS = (300, 2**24 + 1, 2**31 + 5, 2**53 + 1)
_IS_A_DIM = re.compile(r"(^|_)(dims?\d?|axis|axes)$")
_IS_A_COUNT = re.compile(r"size|count|num|len|block|group|stride|repeat|times|step|iter|^[nmk]$")
_IS_A_VALUE = re.compile(
    r"val|fill|scal|zero|zp|alpha|beta|other|bias|add|const|factor|min|max|thresh|offset|^[abc]$"
)
"""Any other integer may be a size, so it stays small."""
_MIXED = (0.3, -1.25, 2.5, -0.05, 0.75, 3.5, -2, 0.125, 1, -0.6, 1.75)
_LONG = 67
_MOST_ELEMENTS = 4096

Resize = Callable[[Shape], Shape]


class Shapes(NamedTuple):
    """One way to change the shapes of all the tensors together."""

    resize: Resize
    sizes: Mapping[int, int] = {}
    """An integer argument that was one of the sizes follows it."""


def _tensors(argument: Argument) -> list[TensorInput]:
    return [leaf for leaf in leaves_of(argument) if type(leaf) is TensorInput]


def _is_alone(tensor: TensorInput) -> bool:
    return math.prod(tensor.shape) == 1


def _shapes(main: TensorInput, tensors: Sequence[TensorInput]) -> Points:
    def with_size(old: int, new: int) -> Shapes:
        return Shapes(lambda shape: tuple(new if own == old else own for own in shape), {old: new})

    def like_main(new: Shape) -> Shapes:
        def resize(shape: Shape) -> Shape:
            return new if shape == main.shape else shape if new or math.prod(shape) > 1 else ()

        return Shapes(resize, {math.prod(main.shape): math.prod(new)})

    def of_its_rank(resize: Resize) -> Shapes:
        return Shapes(lambda shape: resize(shape) if len(shape) == len(main.shape) else shape)

    as_given = Shapes(lambda shape: shape)
    if any(
        not (DTYPES[own.dtype].is_inexact or own.dtype == "bool" or _is_alone(own))
        and own.dtype != main.dtype
        for own in tensors
    ):
        # Indices and offsets hold only for the shapes that they were made for.
        return Points([as_given], 1)
    sizes = list(dict.fromkeys(size for size in main.shape[::-1] if size > 1))
    # A multiple of the size keeps a constraint such as evenness.
    longer = [with_size(size, size * (_LONG // size + 1)) for size in sizes[:1]]
    others = [
        *longer,
        like_main(()),
        like_main((1,)),
        like_main((_LONG,)),
        *(with_size(size, 1) for size in sizes),
        *(with_size(size, size + 1) for size in sizes),
        of_its_rank(lambda shape: shape[1:]),
        of_its_rank(lambda shape: (2, *shape)),
        Shapes(lambda shape: ()),
        *(with_size(size, 0) for size in sizes[-1:]),
    ]
    distinct = {tuple(own.shape for own in tensors): as_given}
    for shapes in others:
        resized = tuple(shapes.resize(own.shape) for own in tensors)
        if max(map(math.prod, resized)) <= max(_MOST_ELEMENTS, math.prod(main.shape)):
            distinct.setdefault(resized, shapes)
    # A shape that the operator refuses would hide the numbers that it is crossed with.
    may_be_pointwise = all(own.shape == main.shape or _is_alone(own) for own in tensors)
    return Points(list(distinct.values()), 1 + len(longer) + may_be_pointwise)


def _view(shape: Shape, arrangement: str) -> Layout:
    view = guarded(*shape)
    strides = {
        "with gaps": tuple(2 * stride for stride in view.strides),
        "transposed": layout.strides_in_order(shape, range(len(shape))),
        "expanded": (0, *view.strides[1:])[: len(shape)],
    }
    if arrangement == "dense":
        return dense(*shape)
    return view._replace(strides=strides.get(arrangement, view.strides))


def _elements(given: TensorInput, kind: str, numbers: Sequence[float]) -> Sequence[Number]:
    own = elements_in(given) or [1]
    dtype = DTYPES[given.dtype]
    if kind == "as given" or dtype.is_bool:
        return own
    if dtype.is_integer:
        return [3, 0, -128, 127, -1, 255, 1, *own] if kind == "at boundaries" else own[::-1]
    found: Sequence[float] = _MIXED
    if kind == "at boundaries":
        # The numbers themselves, and ties for a quotient or a product with them.
        ties = [tie for number in numbers for tie in (2.5 * number, -0.5 * number, 0.5 / number)]
        found = [*numbers, 0.0, *(-number for number in numbers), *ties, 2.5, -0.5]
    is_positive = len(own) > 3 and all(element.real > 0 for element in own)
    return [abs(number) or 1 for number in found] if is_positive else found


def _float_draws(context: Context) -> st.SearchStrategy[object]:
    return st.floats(-4, 4, width=32).filter(lambda number: not 0 < abs(number) < 1e-12)


def _number_axis(parameter: Parameter, given: Number) -> Axis:
    def axis(common: Sequence[Argument], core: int, costly: Sequence[Argument] = ()) -> Axis:
        distinct = {repr(number): number for number in (given, *common)}
        rare = [number for number in costly if repr(number) not in distinct]
        points = Points(list(distinct.values()), core, rare)
        return Axis(lambda context: points, _float_draws if type(given) is float else None)

    if type(given) is bool:
        return axis([not given], 2)
    if not isinstance(given, int):
        integers = (3, -2, 2**24 + 1) if Takes.SCALAR in parameter.takes else ()
        return axis(_FLOATS, 3, (*_RARE_FLOATS, *integers))
    if _IS_A_DIM.search(parameter.name):
        return axis((0, -1), 1)
    if _IS_A_COUNT.search(parameter.name):
        return axis((1, 2 * given), 1)
    is_value = Takes.SCALAR in parameter.takes or _IS_A_VALUE.search(parameter.name)
    return axis((3, 0, 1, -2, given + 1), 2, _WIDE_INTEGERS if is_value else ())


def _value_axis(parameter: Parameter, given: Argument, is_main: bool) -> Axis | None:
    """Of a number, of the first in a list, or of the element of a tensor that stands for one."""
    if type(given) is ListOf and given.items and Takes.INTS not in parameter.takes:
        given = given.items[0]
    if type(given) is TensorInput:
        if is_main or not _is_alone(given):
            return None
        (given,) = elements_in(given)
    if given is None and parameter.takes & {Takes.FLOAT, Takes.SCALAR}:
        return choice(None, *_FLOATS, core=2)
    if type(given) is int and Takes.FLOAT in parameter.takes:
        given = float(given)
    return _number_axis(parameter, given) if isinstance(given, int | float | complex) else None


def _layout_axis(parameter: Parameter, given: Argument, is_main: bool) -> Axis | None:
    tensors = _tensors(given)
    if not tensors:
        return None
    kinds = ["dense", "at an offset", "with gaps", "transposed"]
    if not parameter.is_written:
        kinds.append("expanded")
    if not is_main and all(map(_is_alone, tensors)):
        kinds[2:] = ["in the other rank", "in its own dtype", "in float64"]
    if Takes.NONE in parameter.takes:
        kinds.append("left out")
    return choice(*kinds, core=2)


class Point(NamedTuple):
    main: TensorInput
    dtype: DType
    """It takes the place of the main operand's."""
    shapes: Shapes
    elements: str
    numbers: Sequence[float]


def _tensor(
    point: Point, arrangement: str, value: Argument, turn: int, given: TensorInput
) -> Argument:
    own = DTYPES[given.dtype]
    dtype = point.dtype if given.dtype == point.main.dtype else own
    shape = point.shapes.resize(given.shape)
    if _is_alone(given) and given is not point.main and given.shape != point.main.shape:
        shape = shape if _is_alone(given._replace(shape=shape)) else given.shape
    # Beside a zero-dim operand, another rank or dtype would change the result's.
    if point.shapes.resize(point.main.shape):
        if arrangement == "in the other rank":
            shape = () if shape else (1,)
        elif arrangement == "in its own dtype" and not shape:
            dtype = own
        elif arrangement == "in float64" and not shape and own.is_float:
            dtype = FLOAT64
    kind = point.elements if own.is_inexact or given.dtype == point.main.dtype else "as given"
    elements = [value] if isinstance(value, int | float | complex) else []
    if not elements:
        elements = rotated(_elements(given, kind, point.numbers), turn if kind != "as given" else 0)
    held = all_held(dtype, elements) or all_held(dtype, elements_in(given)) or [1]
    return laid_out(dtype, _view(shape, arrangement), held)._replace(on_cpu=given.on_cpu)


def _argument(
    point: Point, given: Argument, arrangement: str, value: Argument, turn: int
) -> Argument:
    if arrangement == "left out":
        return None
    if type(given) is ListOf:
        items = enumerate(given.items)
        return ListOf(
            tuple(
                _argument(point, item, arrangement, None if at else value, turn + at)
                for at, item in items
            )
        )
    if type(given) is TensorInput:
        return _tensor(point, arrangement, value, turn, given)
    if given == Symbol(point.main.dtype):
        return Symbol(point.dtype.name)
    if type(given) is int and value in (None, given):
        return point.shapes.sizes.get(given, given) if given > 1 else given
    return given if value is None else value


def feeds_of(op: Op, sample: Sample, way: FormOverload) -> list[Feed]:
    """One for each dtype of the main operand's kind: the largest that is only read."""
    parameters, arguments = way.overload.by_name, sample.arguments
    tensors = _tensors(tuple(arguments.values()))
    read = [
        own
        for name in arguments
        if not parameters[name].is_written
        for own in _tensors(arguments[name])
    ]
    main = max(
        [*read, *tensors, TensorInput("float32", b"", (0,), (1,))],
        key=lambda own: (math.prod(own.shape), DTYPES[own.dtype].is_inexact),
    )
    values, layouts = (
        {
            name: axis
            for name, given in arguments.items()
            if (
                axis := axis_of(
                    parameters[name], given, any(own is main for own in _tensors(given))
                )
            )
        }
        for axis_of in (_value_axis, _layout_axis)
    )

    def build(case: Builder, shapes: Shapes, elements: str, *chosen: Argument) -> None:
        numbers = dict(zip(values, chosen, strict=False))
        arrangements = dict(zip(layouts, map(str, chosen[len(values) :]), strict=True))
        tame = [x for x in numbers.values() if type(x) is float and 1e-3 < abs(x) < 1e3]
        point = Point(main, case.dtype, shapes, elements, tame)
        varied = {
            name: _argument(point, given, arrangements.get(name, ""), numbers.get(name), 3 * at)
            for at, (name, given) in enumerate(arguments.items())
        }
        way.write(case, varied)

    shapes = _shapes(main, tensors or [main])
    axes = {
        "shapes": Axis(lambda context: shapes),
        "elements": choice("as given", "mixed", "at boundaries", core=3),
        **{f"{name}=": axis for name, axis in values.items()},
        **{f"layout of {name}": axis for name, axis in layouts.items()},
    }
    own = DTYPES[main.dtype]
    dtypes = [own, *(dtype for dtype in STANDARD if dtype.kind is own.kind and dtype is not own)]
    return [
        Feed(op.name, build, axes, [dtype], [dtype], 1.0, "", is_pairwise=True) for dtype in dtypes
    ]
