"""The `_foreach_` forms, on lists that mix dtypes, ranks and empty tensors."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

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
    Number,
)
from zerodim.reference.operators.catalogue import Catalogue
from zerodim.reference.operators.op import Form, Style
from zerodim.reference.signature import Parameter, Takes
from zerodim.strategies.arguments import number_in, operand
from zerodim.strategies.boundaries import INF, NAN, held_by
from zerodim.strategies.feed import Axis, Builder, Feed, Points, choice
from zerodim.strategies.operands import SCALARS, SHORTCUTS, operand_elements
from zerodim.strategies.tensors import Layout, dense, guarded, laid_out, listed, rotated
from zerodim.strategies.ways import FormOverload, keep_if_it_fits

_PLAIN, _SPECIAL, _LIMITS, _MIXED = 0, 1, 2, -1
"""The groups of `operand_elements`, and the first two together."""


def _another(dtype: DType) -> DType:
    return FLOAT64 if dtype is FLOAT32 else FLOAT32


class Member(NamedTuple):
    view: Layout
    group: int = _PLAIN
    dtype: Callable[[DType], DType] = lambda of_cell: of_cell


_ZERO_DIM, _EMPTY, _SHORT = Member(guarded()), Member(dense(0)), Member(dense(3))
_LISTS: Sequence[Sequence[Member]] = (
    [_SHORT, Member(dense(2), dtype=_another)],
    [Member(dense()), Member(dense(19), _SPECIAL), _EMPTY, Member(dense(2, 2), _LIMITS)],
    [Member(dense(1)), Member(dense(), dtype=_another), Member(dense(5), dtype=_another)],
    [_SHORT],
    [Member(dense(67), _LIMITS), Member(dense(67))],
    [_EMPTY, Member(dense(), _SPECIAL)],
)
_BESIDE_DOUBLES = [_SHORT, Member(dense(2))]
"""Any later list has zero-dim float64 tensors in their places."""
_TELLING: Sequence[Sequence[Member]] = (
    [Member(guarded(15), _MIXED), _EMPTY, _ZERO_DIM],
    [Member(dense(35), _MIXED), Member(dense(1)), Member(dense(2, 2))],
)
"""Lists that take a device's fast path, with elements that let every scalar show."""
_ODD: Sequence[Sequence[Member]] = (
    [_ZERO_DIM, Member(dense())],
    [Member(Layout((3, 5), (1, 3)), _MIXED), Member(Layout((3,), (2,), 1, 1))],
    [Member(dense(2), dtype=lambda _: BFLOAT16), _SHORT],
    _BESIDE_DOUBLES,
)
_FRACTIONS = Axis(
    lambda _: Points(
        (0.3, -1.7, 2, 0.0, 1, -1, 0.5, INF, -INF, NAN), 2, (0, True, -0.0, -0.5, 2**53 + 1)
    )
)


def _elements(dtype: DType, group: int) -> list[Number]:
    plain, special, *_ = groups = operand_elements(dtype)
    if dtype.is_float:
        plain = [2.5, *plain]  # A tie.
    return {_PLAIN: plain, _MIXED: plain + special}.get(group) or groups[group]


def _tensors(dtype: DType, members: Sequence[Member], shift: int) -> list[TensorInput]:
    found = []
    for place, (view, group, dtype_of) in enumerate(members):
        own = dtype_of(dtype)
        if shift and members is _BESIDE_DOUBLES:
            own, view = FLOAT64, dense()
        elements = _elements(own, _PLAIN if shift and group != _MIXED else group)
        found.append(laid_out(own, view, rotated(elements, shift + place)))
    return found


def _argument(case: Builder, parameter: Parameter, value: Argument, count: int) -> Argument:
    if Takes.SCALARS in parameter.takes:
        return ListOf((number_in(value), 0.5, 2, -1)[:count])
    if parameter.name == "scalars":
        held = (held_by(FLOAT64, number) for number in (number_in(value), 0.5, 2, -1)[:count])
        packed = listed(FLOAT64, (count,), [1.0 if number is None else number for number in held])
        return case.given(packed._replace(on_cpu=case.context.on_device))
    given = operand(parameter, value, case.dtype, converts=True)
    if type(given) is TensorInput and given is not value:
        given = laid_out(case.dtype, guarded(), [number_in(given)])
    return case.given(given)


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
    _build(case, [_SHORT], FormOverload(form, form.overloads[0]), 1)


def _is_scalar(parameter: Parameter) -> bool:
    return bool(parameter.takes & {Takes.SCALAR, Takes.SCALARS, Takes.TENSOR})


def _by_overload(name: str, ways: Sequence[FormOverload]) -> list[Feed]:
    def build(
        case: Builder, way: FormOverload, members: Sequence[Member], value: Argument, told: bool
    ) -> None:
        _build(case, members, way, value, FLOAT64 if told else None)

    def of(dtypes: Sequence[DType], shared: int, members: Axis, numbers: Axis) -> Feed:
        takes_dtype = any("dtype" in way.overload.by_name for way in ways)
        axes = {"way": choice(*ways, core=len(ways)), "members": members, "scalar": numbers}
        axes["told"] = choice(False, True, core=2) if takes_dtype else choice(False)
        return Feed(name, build, axes, dtypes, dtypes[:shared], 0.1, "", is_pairwise=True)

    floats = FLOAT32, FLOAT64, FLOAT16, BFLOAT16, COMPLEX64
    if not _takes_scalar(ways):
        return [of(floats, 4, choice(_TELLING[0], _ODD[1], crossed=1), choice(1))]
    # Integers hide most numbers, so they get a pass of their own.
    integers = choice([Member(dense(9), _LIMITS), _EMPTY, _SHORT])
    return [
        of(floats, 3, choice(*_TELLING, *_ODD, core=2, crossed=len(_ODD)), _FRACTIONS),
        of((INT64,), 1, integers, choice(2**53 + 1, 2.5, 0.0, 1.0, core=4)),
    ]


def _takes_scalar(ways: Sequence[FormOverload]) -> bool:
    return any(_is_scalar(parameter) for way in ways for parameter in way.overload.parameters)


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
        if takes_scalar := _takes_scalar(own):
            axes["scalar"] = SCALARS
        weight = 0.25 if takes_scalar else 0.04
        found[name] = [Feed(name, _build, axes, STANDARD, STANDARD, weight, "")]
        if takes_scalar:
            axes = {**axes, "members": choice(_LISTS[0]), "scalar": SHORTCUTS}
            found[name].append(Feed(name, _build, axes, STANDARD, STANDARD, 0.1, ""))
        found[name] += _by_overload(name, own)
    return found
