"""A zero-dim tensor stays zero-dim: each call on (), and on (1,) beside it."""

from collections.abc import Collection, Mapping

from zerodim.reference.case import (
    TARGET,
    Argument,
    ListOf,
    Ref,
    Slice,
    Symbol,
    TensorInput,
    is_tuple,
)
from zerodim.reference.numeric.dtypes import (
    BOOL,
    FLOAT32,
    INT8,
    INT32,
    INT64,
    NUMERIC,
    STANDARD,
    UINT8,
    DType,
)
from zerodim.strategies.axes import OTHER_DTYPES
from zerodim.strategies.feed import Axis, Builder, Context, Points, choice, feed
from zerodim.strategies.operands import operand_elements
from zerodim.strategies.tensors import (
    Layout,
    background,
    dense,
    destination,
    guarded,
    listed,
    tame,
    tensor_of,
    zero_dim,
)

OUT_0D, OUT_1D, ITSELF = "a zero-dim out", "a one-element out", "the tensor itself"


def _subjects(context: Context) -> Points:
    dtype = context.dtype
    found = [tame(dtype, view) for view in (dense(), dense(1), guarded(), dense(1, 1))]
    found += [
        zero_dim(dtype, element) for group in operand_elements(dtype)[1:3] for element in group
    ]
    return Points(found, core=2)


_SUBJECTS = Axis(_subjects)
_LARGER = choice(dense(3), guarded(2, 3), Layout((3, 2), (1, 3)))


Variant = tuple[Argument | Mapping[str, Argument], ...]
"""A call, its arguments after the tensor, and perhaps its options."""


def _argument(case: Builder, value: Argument, subject: Ref) -> Argument:
    if type(value) is ListOf:
        return ListOf(tuple(_argument(case, item, subject) for item in value.items))
    if is_tuple(value):
        return tuple(_argument(case, item, subject) for item in value)
    if value is OUT_0D or value is OUT_1D:
        return case.destination(dense() if value is OUT_0D else dense(1))
    return subject if value is ITSELF else case.given(value)


def calls(
    op: str,
    *variants: Variant,
    dtypes: Collection[DType] = NUMERIC,
    larger: bool = False,
) -> None:
    def build(case: Builder, variant: Variant, tensor: TensorInput | Layout) -> None:
        if isinstance(tensor, Layout):
            tensor = tensor_of(case.dtype, tensor, background(case.dtype))
        call, *arguments = (part for part in variant if not isinstance(part, Mapping))
        options = variant[-1] if isinstance(variant[-1], Mapping) else {}
        assert isinstance(call, str)
        subject = case.given(tensor)
        takes_a_list = arguments and type(arguments[0]) is ListOf and call.startswith("torch.")
        case.call(
            call,
            *([] if takes_a_list else [subject]),
            *(_argument(case, argument, subject) for argument in arguments),
            **{name: _argument(case, option, subject) for name, option in options.items()},
        )

    weight, axis = (2 * len(variants) + 4) / 70, choice(*variants)
    feed(op, dtypes=dtypes, weight=weight, variant=axis, tensor=_SUBJECTS)(build)
    if larger:
        feed(op, weight=weight / 4, variant=axis, tensor=_LARGER)(build)


def _views(op: str, *arguments: Variant) -> None:
    calls(op, *((f".{op}()", *given) for given in arguments), dtypes=STANDARD, larger=True)


_views("view", (-1,), ((),), (1, 1), (2,))
_views("reshape", (-1,), ((),), (1, -1))
_views("flatten", (), (0, 0), (2,))
_views("squeeze", (), (0,), (-1,), (2,), ((0,),))
_views("unfold", (0, 1, 1), (-1, 0, 1), (0, 2, 1), (0, 1, 0), (-1, 2, 3))
_views("unsqueeze", (0,), (-1,), (3,))
_views("transpose", (0, 0), (0, -1), (0, 2))
_views("t", ())
_DERIVED: dict[str, list[tuple[Argument, ...]]] = {
    "t": [(".T",), (".mT",), (".H",), (".mH",), (".adjoint()",)],
    "transpose": [(".swapaxes()", 0, -1)],
    "permute": [(".movedim()", 0, -1), ("torch.moveaxis", (0, 1), (1, 0))],
    "flatten": [(".ravel()",), (".unflatten()", 0, (1, -1))],
    "split": [(".unbind()",), (".split()", 2), (".chunk()", 2, -1), (".tensor_split()", 2)],
    "view": [(".view()", Symbol(name)) for name in ("uint8", "int32", "complex64")],
    "real": [("torch.view_as_complex",)],
}
for _op, _variants in _DERIVED.items():
    calls(_op, *_variants, dtypes=STANDARD, larger=True)
_views("permute", ((),), (0,), (1, 0))
_views("expand", ((),), (3,), (2, -1), (0,))
_views("narrow", (0, 0, 1), (0, 1, 1))
_views("select", (0, 0), (-1, -1))
_views("as_strided", ((), ()), ((1,), (1,), 0), ((9,), (1,)))
_views("diagonal", ())
_views("contiguous", ())
_views("clone", ())
_views("conj", ())
_views("flip", ((),), (0,), (-1,), (2,))
_views("nonzero", ())
calls("real", (".real",), dtypes=STANDARD)
calls("imag", (".imag",), dtypes=STANDARD)
calls(
    "size",
    (".shape",),
    (".size()", 0),
    (".size()", -1),
    (".dim()",),
    (".numel()",),
    (".dtype",),
    dtypes=STANDARD,
)
calls("len", ("len",), dtypes=STANDARD)
calls("iter", ("list",), dtypes=STANDARD)
calls(
    "device",
    (".device",),
    (".is_cpu",),
    (".is_cuda",),
    (".cpu()",),
    (".to()", "cpu", Symbol("float64")),
    dtypes=STANDARD,
)


@feed("device", weight=0.05, shape=choice((), (2,)))
def to_the_target(case: Builder, shape: tuple[int, ...]) -> None:
    if case.context.on_device:
        tensor = destination(case.dtype, dense(*shape))._replace(on_cpu=True)
        case.call(".to()", case.given(tensor), TARGET)


@feed("mul", dtypes=(FLOAT32, INT64), weight=0.03, view=choice(Layout((3, 2), (1, 3)), dense(2, 3)))
def resized_by_operand(case: Builder, view: Layout) -> None:
    tensor, out = (case.destination(layout) for layout in (view, dense(0)))
    case.call("torch.mul", tensor, 2, out=out)


_ZERO, _ONE_INDEX = zero_dim(INT64, 0), listed(INT64, (1,), [0])
_INDICES = (
    _ZERO,
    _ONE_INDEX,
    listed(INT64, (2,), [0]),
    zero_dim(INT64, 7),
    listed(INT64, (1, 1), [0]),
)
_TRUE, _FALSE = zero_dim(BOOL, True), zero_dim(BOOL, False)
_KEYS = (
    *(..., (), None, True, False, 0, -1, Slice(), (..., None), (None, 0), ListOf((0,)), *_INDICES),
    _TRUE,
    _FALSE,
    listed(BOOL, (1,), [True]),
    zero_dim(UINT8, 1),
    zero_dim(UINT8, 0),
    zero_dim(INT32, -1),
    zero_dim(INT8, 0),
    zero_dim(FLOAT32, 0.0),
    _ZERO._replace(on_cpu=True),
    (_ZERO, _ZERO),
    (..., _ZERO),
)


def _on_one_device(case: Builder, key: Argument) -> Argument:
    if type(key) is TensorInput and key.on_cpu and not case.context.on_device:
        return key._replace(on_cpu=False)
    return key


@feed(
    "getitem",
    dtypes=NUMERIC,
    weight=1.2,
    key=choice(*_KEYS),
    view=choice(dense(), dense(1), guarded(3), dense(2, 3), core=3),
)
def getitem(case: Builder, key: Argument, view: Layout) -> None:
    tensor = case.destination(view)
    case.call("[]", tensor, _argument(case, _on_one_device(case, key), tensor))


@feed(
    "setitem",
    weight=0.5,
    key=choice(*_KEYS),
    view=choice(dense(), guarded(3), dense(2, 3), core=2),
    value=choice(1, OUT_0D, OUT_1D),
)
def setitem(case: Builder, key: Argument, view: Layout, value: Argument) -> None:
    tensor = case.given(tensor_of(case.dtype, view, background(case.dtype)[::-1]))
    index = _argument(case, _on_one_device(case, key), tensor)
    case.call("[]=", tensor, index, _argument(case, value, tensor))


@feed(
    "setitem",
    weight=0.1,
    source=OTHER_DTYPES,
    mask=choice(_TRUE, _FALSE),
    view=choice(dense(), dense(2)),
)
def through_zero_dim_mask(case: Builder, source: DType, mask: TensorInput, view: Layout) -> None:
    operands = (destination(case.dtype, view), mask, tame(source, dense()))
    case.call("[]=", *map(case.given, operands))


calls("gather", *((".gather()", dim, index) for dim in (0, -1) for index in _INDICES), larger=True)
calls("take", *((".take()", index) for index in _INDICES), larger=True)
calls("index_select", *((".index_select()", 0, index) for index in _INDICES), larger=True)
calls(
    "masked_select",
    *((".masked_select()", mask) for mask in (_TRUE, _FALSE, listed(BOOL, (3,), [True, False]))),
    larger=True,
)
_JOINED = [
    ListOf(members) for members in ((ITSELF,), (ITSELF, ITSELF), (ITSELF, OUT_0D), (OUT_1D, ITSELF))
]
calls("cat", *(("torch.cat", members) for members in _JOINED), larger=True)
calls(
    "stack",
    *(("torch.stack", members) for members in _JOINED),
    ("torch.stack", _JOINED[1], -1),
    ("torch.stack", _JOINED[1], 3),
    larger=True,
)
calls(
    "broadcast_tensors",
    *(("torch.broadcast_tensors", other) for other in (OUT_0D, OUT_1D)),
    dtypes=STANDARD,
)
