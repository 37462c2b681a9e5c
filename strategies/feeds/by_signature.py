"""The feeds that follow from a signature: its options, its kernel's paths and its operands."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from hypothesis import strategies as st

from zerodim.reference.case import Argument, TensorInput
from zerodim.reference.formulas.table import FORMULAS, Over
from zerodim.reference.numeric.dtypes import (
    BFLOAT16,
    BOOL,
    COMPLEX64,
    COMPLEX128,
    DTYPES,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    FLOATS,
    INT8,
    INT64,
    STANDARD,
    UINT8,
    DType,
)
from zerodim.reference.operators.op import Op, Style
from zerodim.reference.operators.tags import Tag
from zerodim.reference.semantics import layout
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.signature import Overload, Parameter, Takes
from zerodim.strategies import arguments, draws
from zerodim.strategies.boundaries import INF, NAN, all_held
from zerodim.strategies.feed import SMOKE_BUDGET, Axis, Builder, Context, Feed, Points, choice
from zerodim.strategies.feeds import roles
from zerodim.strategies.feeds.own_roles import Maker
from zerodim.strategies.tensors import (
    Layout,
    dense,
    guarded,
    laid_out,
    listed,
    takes_neg,
    zero_dim,
)
from zerodim.strategies.ways import FormOverload

_CLASSES = (0.5, 3, True, -0.0, 1e5, 2**53 + 1, 1e-50, 1e39, INF, -INF, NAN)
_SCALAR_CLASSES = (1.5 - 0.1j, zero_dim(FLOAT64, 0.3), laid_out(INT64, guarded(), [2]))
"""What only a `Scalar` can be."""
_ARRANGEMENTS = choice("dense", "with gaps", "transposed", core=3)


class Signature(NamedTuple):
    """The overloads that have the same parameters apart from an output, each in every spelling."""

    parameters: Sequence[Parameter]
    ways: Sequence[Sequence[FormOverload]]


def _inputs(overload: Overload) -> list[Parameter]:
    return [parameter for parameter in overload.parameters if not parameter.is_output]


def signatures(ways: Sequence[FormOverload]) -> list[Signature]:
    found: dict[object, dict[object, list[FormOverload]]] = {}
    for way in sorted(ways, key=lambda way: (bool(way.overload.written), way.form.in_place)):
        inputs = tuple((parameter.name, parameter.takes) for parameter in _inputs(way.overload))
        found.setdefault(inputs, {}).setdefault((way.overload, way.form.in_place), []).append(way)
    return [
        Signature(_inputs(next(iter(own.values()))[0].overload), list(own.values()))
        for own in found.values()
    ]


@lru_cache(maxsize=512)
def _arranged(value: TensorInput, arrangement: str) -> TensorInput:
    if arrangement == "dense":
        return value
    shape, view = value.shape, guarded(*value.shape)
    if arrangement == "with gaps":
        view = view._replace(strides=tuple(2 * stride for stride in view.strides))
    else:
        view = view._replace(strides=layout.strides_in_order(shape, range(len(shape))))
    return laid_out(DTYPES[value.dtype], view, arguments.elements_in(value))


def _all_arranged(
    given: Mapping[str, Argument], chosen: Mapping[str, object], first: str, others: str
) -> dict[str, Argument]:
    """A tensor that was chosen to stand for a number stays as it is."""
    found, arrangement = dict(given), first
    for name, value in given.items():
        if type(value) is TensorInput and value is not chosen.get(name):
            found[name], arrangement = _arranged(value, arrangement), others
    return found


def _number_draws(context: Context) -> st.SearchStrategy[object]:
    return st.floats(-4, 4) | st.integers(-3, 5) | draws.numbers(context.dtype)


def _element_draws(context: Context) -> st.SearchStrategy[object]:
    return st.lists(st.floats(-30, 30), min_size=3, max_size=7).map(tuple)


def _axis_of(op: Op, parameter: Parameter) -> Axis | None:
    """None for an argument that follows from the others."""
    options = roles.choices(op, parameter)
    if not parameter.has_default:
        options = [option for option in options if option is not roles.LEFT_OUT]
    if not (options and roles.is_number(op, parameter)):
        is_count = parameter.name in roles.COUNTS
        return choice(*options, core=3 if is_count else len(options)) if options else None
    classes = (*_CLASSES, *(_SCALAR_CLASSES if Takes.SCALAR in parameter.takes else ()))
    points = Points(options, 3, [own for own in classes if repr(own) not in map(repr, options)])
    return Axis(lambda context: points, _number_draws)


def options_feed(op: Op, signature: Signature) -> Feed | None:
    """Each option and each number is an axis of its own. None for a function of one tensor."""
    options = {own.name: axis for own in signature.parameters if (axis := _axis_of(op, own))}
    if not options and len(_operands(signature)) < 2:
        return None

    def build(
        case: Builder,
        spellings: Sequence[FormOverload],
        spelling: int,
        shape: Shape,
        elements: Sequence[float],
        first: str,
        others: str,
        *values: Argument,
    ) -> None:
        if case.dtype.is_integer and not roles.takes_integers(op):
            # The result is mostly a float, which no integer tensor could be given.
            spellings = signature.ways[0]
        if TensorInput in map(type, values):
            # Only Python's functions take a tensor for a number.
            spellings = [way for way in spellings if way.form.style is not Style.ATEN] or spellings
        way, chosen = spellings[spelling % len(spellings)], dict(zip(options, values, strict=True))
        if given := roles.arguments(op, way, shape, case.dtype, chosen, elements):
            way.write(case, _all_arranged(given, chosen, first, others))

    spellings = max(map(len, signature.ways))
    axes = {
        "way": choice(*signature.ways, core=len(signature.ways)),
        "spelling": choice(*range(spellings), core=spellings),
        "shape": Axis(lambda context: roles.shapes(op, context.dtype)),
        "elements": Axis(lambda context: Points(roles.ELEMENTS, 4), _element_draws),
        "first": _ARRANGEMENTS,
        "others": _ARRANGEMENTS,
    }
    axes |= {f"{name}=": axis for name, axis in options.items()}
    dtypes, required = [*FLOATS, INT64], [FLOAT32, FLOAT64]
    if roles.takes_integers(op):
        dtypes = required = [INT64]
    elif roles.converts_integers(op) and options:
        required.append(INT64)
    elif {(op.name, Over.COMPLEX_ARRAYS), (op.name, Over.COMPLEXES)} & FORMULAS.keys():
        dtypes += COMPLEX64, COMPLEX128
    return Feed(op.name, build, axes, dtypes, required, 0.2, "", is_pairwise=True)


def _options_in(op: Op, signature: Signature, turn: int = 0) -> dict[str, Argument | Maker]:
    """In turn 0, the most telling value of each."""
    options = {own.name: roles.choices(op, own) for own in signature.parameters}
    return {name: own[turn % len(own)] for name, own in options.items() if own}


class Path(NamedTuple):
    """A way through a kernel: how its first tensor and its others are arranged."""

    first: str = "dense"
    others: str = "dense"
    shape: Shape | None = None
    """Unless it is the plainest, which for a pointwise operator has a vector loop and a tail."""


_PATHS = (
    Path(),
    Path("with gaps", "with gaps", (35,)),
    Path("transposed", "dense", (5, 7)),
    Path("dense", "transposed", (5, 7)),
)
_BRANCHES = Axis(lambda context: Points((0.3, 7, -0.7, -5), 4, (1e-4, 0, -0.0, INF, -INF, NAN)))


def _dtypes_of(op: Op) -> tuple[Sequence[DType], Sequence[DType]]:
    """Those that show most, and those that have kernels of their own beside them."""
    if roles.takes_integers(op):
        return (INT64,), ()
    return (FLOAT32, FLOAT64), (FLOAT16, BFLOAT16)


def paths_feeds(op: Op, signature: Signature) -> list[Feed]:
    """Each overload, in each dtype, on each path that a kernel may have.

    All have the same numbers and elements, whose true values are then worked out once.
    """
    chosen, is_pointwise = _options_in(op, signature), Tag.POINTWISE in op.tags

    def build(case: Builder, point: tuple[FormOverload, Path]) -> None:
        way, path = point
        shape = path.shape or roles.plainest_shape(op, case.dtype)
        elements = roles.DOMAIN if is_pointwise else roles.ELEMENTS[0]
        if given := roles.arguments(op, way, shape, case.dtype, chosen, elements):
            way.write(case, _all_arranged(given, chosen, path.first, path.others))

    def on(dtypes: Collection[DType], paths: Sequence[Path]) -> Feed:
        points = [
            (way, path)
            for *_, way in signature.ways
            for path in paths
            if path is not _PATHS[-1] or _tensor_count(way.overload) > 1
        ]
        weight = len(points) / SMOKE_BUDGET
        return Feed(op.name, build, {"point": choice(*points)}, dtypes, dtypes, weight, "")

    wide, narrow = _dtypes_of(op)
    if is_pointwise:
        return [on(wide, _PATHS), on(narrow, _PATHS[:2]), on({INT64} - {*wide}, _PATHS[:1])]
    return [on((*wide, *narrow), _PATHS[:1])]


def zero_dim_feed(op: Op, signature: Signature) -> Feed:
    """For a pointwise operator. One element shows one branch, so each overload meets each."""
    chosen = _options_in(op, signature)

    def build(case: Builder, way: FormOverload, element: float) -> None:
        if given := roles.arguments(op, way, (), case.dtype, chosen, (element, 1.5)):
            way.write(case, _all_arranged(given, chosen, "with gaps", "with gaps"))

    wide, narrow = _dtypes_of(op)
    ways = [way for *_, way in signature.ways]
    axes = {"way": choice(*ways, core=len(ways)), "element": _BRANCHES}
    return Feed(op.name, build, axes, (*wide, *narrow, COMPLEX64), wide, 0.05, "", is_pairwise=True)


def _tensor_count(overload: Overload) -> int:
    return sum(Takes.TENSOR in parameter.takes for parameter in overload.parameters)


class Holder(NamedTuple):
    """How an operand holds its elements."""

    view: Layout | None
    """None keeps its shape."""
    is_expanded: bool = False
    on_cpu: bool = False


def _holders(context: Context) -> Points:
    common = Holder(guarded()), Holder(None), Holder(guarded(1)), Holder(guarded(), True)
    costly = (
        Holder(dense()),
        Holder(dense(1, 1)),
        Holder(guarded()._replace(neg=True, conj=True)),
        Holder(guarded(), on_cpu=context.on_device),
    )
    return Points(common, 1, costly)


_HOLDERS = Axis(_holders)
_SPECIAL = (0.0, 1, INF, -INF, NAN)
_PROMOTED = (BOOL, UINT8, INT8, INT64, FLOAT16, BFLOAT16, FLOAT32, COMPLEX64, COMPLEX128)
"""With float64, these stand for every dtype that promotion tells apart."""
_OTHER_DTYPES = Axis(lambda context: Points((None, FLOAT64), 2, _PROMOTED))


_UNCHECKED_SIZES = [("_segment_reduce_backward", "data")]
"""If one is too small, the kernel writes past its own result, and a later case dies of that."""


def _changed(tensor: TensorInput, holder: Holder, dtype: DType, broadcasts: bool) -> TensorInput:
    """It keeps its role: a label stays one, and a weight stays positive."""
    view = holder.view or dense(*tensor.shape)
    if holder.is_expanded:
        view = view._replace(shape=tensor.shape, strides=(0,) * len(tensor.shape))
    # Some kernels trust the size that the role implies, and would leave a smaller storage.
    view = view._replace(spare=math.prod(tensor.shape) if view.offset or not broadcasts else 0)
    view = view._replace(conj=view.conj and dtype.is_complex, neg=view.neg and takes_neg(dtype))
    elements = [element.real for element in arguments.elements_in(tensor)]
    if not dtype.is_inexact:
        elements = list(map(round, filter(math.isfinite, elements)))
    elif dtype.name != tensor.dtype:
        # No narrower dtype holds these.
        elements = [element * 0.99 for element in elements]
    held = all_held(dtype, elements) or [1]
    return laid_out(dtype, view, held[:1] if holder.view else held)._replace(on_cpu=holder.on_cpu)


def _operands(signature: Signature) -> list[str]:
    tensors = (own for own in signature.parameters if Takes.TENSOR in own.takes)
    return [own.name for own in tensors if arguments.is_operand(own)]


def operands_feed(op: Op, signatures: Sequence[Signature]) -> Feed | None:
    """One tensor at a time takes each zero-dim form and each dtype. None if there is only one."""
    signature = max(signatures, key=lambda signature: len(_operands(signature)))
    names = [name for name in _operands(signature) if (op.name, name) not in _UNCHECKED_SIZES]
    if len(names) < 2:
        return None
    turns = [_options_in(op, signature, turn) for turn in range(2)]

    def build(
        case: Builder,
        name: str,
        way: FormOverload,
        shape: Shape,
        holder: Holder,
        of: DType | None,
        special: float | None,
        chosen: Mapping[str, Argument | Maker],
    ) -> None:
        elements: Sequence[float] = roles.ELEMENTS[0]
        if special is not None and is_pointwise:
            # The other operands have that number too, and the rest of its kind.
            elements, shape = (*_SPECIAL, 0.3, -1.25), (7,) if shape else ()
        given = roles.arguments(op, way, shape, case.dtype, chosen, elements)
        if given and type(tensor := given[name]) is TensorInput:
            if special is not None and (held := all_held(DTYPES[tensor.dtype], [special])):
                tensor = listed(DTYPES[tensor.dtype], tensor.shape, held)
            dtype = of or DTYPES[tensor.dtype]
            is_quick = not arguments.takes_too_long(way.overload.by_name[name], tensor)
            if dtype in case.context.available and is_quick:
                way.write(case, given | {name: _changed(tensor, holder, dtype, is_pointwise)})

    is_pointwise = Tag.POINTWISE in op.tags
    axes = {
        "operand": choice(*names, core=len(names)),
        "way": choice(*(spellings[-1] for spellings in signature.ways)),
        "shape": choice(
            *([(3,), ()] if is_pointwise else roles.shapes(op, FLOAT32).common[::2][:2])
        ),
        "holder": _HOLDERS,
        "of": _OTHER_DTYPES,
        "special": choice(None, -0.75, *(_SPECIAL if is_pointwise and op.operator else ())),
        "options": choice(*turns[: 1 if is_pointwise else 2], core=2),
    }
    home = INT64 if roles.takes_integers(op) else FLOAT32
    dtypes = STANDARD if is_pointwise else FLOATS
    return Feed(op.name, build, axes, dtypes, (home,), 0.1, "", is_pairwise=True)
