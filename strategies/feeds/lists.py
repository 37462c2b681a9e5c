"""The `_foreach_` forms, on lists that mix dtypes, ranks and empty tensors."""

from collections.abc import Sequence

from zerodim.reference.case import Argument, ListOf, Symbol, TensorInput
from zerodim.reference.numeric.dtypes import (
    BFLOAT16,
    COMPLEX64,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT64,
    STANDARD,
    DType,
)
from zerodim.reference.operators.catalogue import Catalogue
from zerodim.reference.operators.op import Form, Style
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.signature import Parameter, Takes
from zerodim.strategies.arguments import number_in, operand
from zerodim.strategies.boundaries import INF, NAN, held_by
from zerodim.strategies.feed import Axis, Builder, Feed, Points, choice
from zerodim.strategies.operands import SCALARS, SHORTCUTS, operand_elements
from zerodim.strategies.tensors import dense, listed, rotated, tensor_of
from zerodim.strategies.ways import FormOverload, keep_if_it_fits

Member = tuple[Shape, int, bool]
"""A shape, a group of elements, and whether it is of another dtype than the cell's."""

_LISTS: Sequence[Sequence[Member]] = (
    [((3,), 0, False), ((2,), 0, True)],
    [((), 0, False), ((19,), 1, False), ((0,), 0, False), ((2, 2), 2, False)],
    [((1,), 0, False), ((), 0, True), ((5,), 0, True)],
    [((3,), 0, False)],
    [((67,), 2, False), ((67,), 0, False)],
    [((0,), 0, False), ((), 1, False)],
)
_BESIDE_DOUBLES: Sequence[Member] = [((3,), 0, False), ((2,), 0, False)]
"""Any later list has zero-dim float64 tensors in their places."""
_OF_ONE_DTYPE: Sequence[Sequence[Member]] = (
    [((), 0, False), ((), 0, False)],
    [((35,), 0, False), ((1,), 0, False), ((2, 2), 0, False)],
    [((7,), 1, False), ((3,), 0, False)],
    _BESIDE_DOUBLES,
)
"""Lists that take a device's fast path, with elements that let every scalar show."""
_NUMBERS = Axis(
    lambda _: Points((0.3, -1.7, 2, 0.0, 1, -1, INF, -INF), 2, (0.5, 0, True, -0.0, NAN, 2**53 + 1))
)
_MAIN = (FLOAT32, FLOAT64, FLOAT16, INT64, BFLOAT16, COMPLEX64)


def _tensors(dtype: DType, members: Sequence[Member], shift: int) -> list[TensorInput]:
    found = []
    for shape, group, is_other in members:
        own = (FLOAT64 if dtype is FLOAT32 else FLOAT32) if is_other else dtype
        if shift and members is _BESIDE_DOUBLES:
            own, shape = FLOAT64, ()
        elements = operand_elements(own)[group if not shift else 0]
        if own.is_float and not group:
            elements = [2.5, *elements]  # A tie.
        found.append(tensor_of(own, dense(*shape), rotated(elements, shift)))
    return found


def _argument(case: Builder, parameter: Parameter, value: Argument, count: int) -> Argument:
    if Takes.SCALARS in parameter.takes:
        return ListOf((number_in(value), 0.5, 2, -1)[:count])
    if parameter.name == "scalars":
        held = (held_by(FLOAT64, number) for number in (number_in(value), 0.5, 2, -1)[:count])
        packed = listed(FLOAT64, (count,), [1.0 if number is None else number for number in held])
        return case.given(packed._replace(on_cpu=case.context.on_device))
    return case.given(operand(parameter, value, case.dtype, converts=True))


def _build(
    case: Builder,
    members: Sequence[Member],
    way: FormOverload,
    value: Argument = 2,
    dtype: DType | None = None,
) -> None:
    args, kwargs = list[Argument](), dict[str, Argument]()
    for at, parameter in enumerate(way.overload.parameters):
        if Takes.TENSORS in parameter.takes:
            args.append(ListOf(tuple(map(case.given, _tensors(case.dtype, members, at)))))
        elif dtype and Takes.DTYPE in parameter.takes:
            kwargs[parameter.name] = Symbol(dtype.name)
        elif _is_scalar(parameter):
            is_second = parameter.keyword_only and args[1:] and type(args[1]) is not ListOf
            given = _argument(case, parameter, 2 if is_second else value, len(members))
            if given is None:
                return
            if parameter.keyword_only:
                kwargs[parameter.name] = given
            else:
                args.append(given)
    case.call(way.form.call, *args, **kwargs)
    keep_if_it_fits(case)


def write_plainest(case: Builder, form: Form) -> None:
    _build(case, [((3,), 0, False)], FormOverload(form, form.overloads[0]), 1)


def _is_scalar(parameter: Parameter) -> bool:
    return bool(parameter.takes & {Takes.SCALAR, Takes.SCALARS, Takes.TENSOR})


def _by_overload(name: str, ways: Sequence[FormOverload]) -> list[Feed]:
    def build(
        case: Builder, way: FormOverload, members: Sequence[Member], value: Argument, told: bool
    ) -> None:
        _build(case, members, way, value, FLOAT64 if told else None)

    def of(dtypes: Sequence[DType], members: Axis, numbers: Axis) -> Feed:
        takes_dtype = any("dtype" in way.overload.by_name for way in ways)
        axes = {"way": choice(*ways, core=len(ways)), "members": members, "scalar": numbers}
        axes["told"] = choice(False, True, core=2) if takes_dtype else choice(False)
        return Feed(name, build, axes, dtypes, dtypes[:4], 0.1, "", is_pairwise=True)

    return [
        of(_MAIN, choice(*_OF_ONE_DTYPE, core=4), _NUMBERS),
        of((INT64,), choice([((5,), 2, False), ((3,), 0, False)]), choice(2**53 + 1)),
    ]


def feeds(catalogue: Catalogue) -> dict[str, list[Feed]]:
    """By the name of each form, without the `_` of the one that works in place."""
    ways: dict[str, list[FormOverload]] = {}
    for call, form in catalogue.forms.items():
        if form.style is Style.FOREACH:
            own = ways.setdefault(call.removeprefix("torch.").removesuffix("_"), [])
            own += [FormOverload(form, overload) for overload in form.overloads]
    found = {}
    for name, own in ways.items():
        axes = {"members": choice(*_LISTS, core=2), "way": choice(*own, core=len(own))}
        if takes_scalar := any(any(map(_is_scalar, way.overload.parameters)) for way in own):
            axes["scalar"] = SCALARS
        weight = 0.25 if takes_scalar else 0.04
        found[name] = [Feed(name, _build, axes, STANDARD, STANDARD, weight, "")]
        if takes_scalar:
            axes = {**axes, "members": choice(_LISTS[0]), "scalar": SHORTCUTS}
            found[name].append(Feed(name, _build, axes, STANDARD, STANDARD, 0.1, ""))
            found[name] += _by_overload(name, own)
    return found
