"""Gradients of a zero-dim fill value or operand, the version counter, and writes to leaves."""

from collections.abc import Callable

from zerodim.reference.case import Argument, Ref, Slice
from zerodim.reference.numeric.dtypes import (
    BFLOAT16,
    COMPLEX64,
    FLOAT32,
    FLOAT64,
    INEXACT,
    INT64,
    DType,
)
from zerodim.strategies.boundaries import all_held, nearest_element
from zerodim.strategies.feed import Builder, choice, feed
from zerodim.strategies.feeds.selective import index_for, mask_for
from zerodim.strategies.programs import mixed, program
from zerodim.strategies.tensors import (
    Layout,
    dense,
    destination,
    guarded,
    listed,
    tensor_of,
    wrapping,
    zero_dim,
)

Use = Callable[[Builder, Ref, Argument, Ref, Ref], Ref]
"""From a tensor, a value, a mask and an index to the tensor that holds the result."""


def _assigning(key: Callable[[Ref, Ref], Argument]) -> Use:
    def use(case: Builder, tensor: Ref, value: Argument, mask: Ref, index: Ref) -> Ref:
        case.call("[]=", tensor, key(mask, index), value)
        return tensor

    return use


def _calling(call: str, swapped: bool = False, **options: Argument) -> Use:
    return lambda case, tensor, value, *_: case.call(
        call, *((value, tensor) if swapped else (tensor, value)), **options
    )


def _masking(call: str) -> Use:
    return lambda case, tensor, value, mask, _: case.call(call, tensor, mask, value)


def _indexing(call: str) -> Use:
    return lambda case, tensor, value, _, index: case.call(call, tensor, 0, index, value)


def _through_view(case: Builder, tensor: Ref, value: Argument, mask: Ref, index: Ref) -> Ref:
    view = case.call("[]", case.call(".unsqueeze()", tensor, -1), Slice(None, None, 2))
    case.call(".fill_()", view, value)
    return tensor


WRITES: dict[str, Use] = {
    "fill_": _calling(".fill_()"),
    "copy_": _calling(".copy_()"),
    "masked_fill_": _masking(".masked_fill_()"),
    "index_fill_": _indexing(".index_fill_()"),
    "assign all": _assigning(lambda mask, index: ...),
    "assign masked": _assigning(lambda mask, index: mask),
    "assign indexed": _assigning(lambda mask, index: index),
    "through a view": _through_view,
    "constant_": _calling("torch.nn.init.constant_"),
    "zero_": lambda case, tensor, *_: case.call(".zero_()", tensor),
    "fill_diagonal_": _calling(".fill_diagonal_()"),
    "add_": _calling(".add_()"),
    "mul_": _calling(".mul_()"),
}
USES: dict[str, Use] = {
    **WRITES,
    "fill": _calling("torch.fill"),
    "masked_fill": _masking(".masked_fill()"),
    "index_fill": _indexing(".index_fill()"),
    "full": lambda case, tensor, value, *_: case.call("torch.full", (2,), value),
    "full_like": _calling("torch.full_like"),
    "pad": lambda case, tensor, value, *_: case.call("F.pad", tensor, (), value=value),
    "where": lambda case, tensor, value, mask, _: case.call("torch.where", mask, tensor, value),
    "neg": lambda case, tensor, value, *_: case.call("*", tensor, case.call("-x", value)),
    "alpha": _calling("torch.sub", alpha=3),
    "rsub": _calling("torch.rsub", alpha=2),
    "clamp": _calling("torch.clamp_min"),
    **{symbol: _calling(symbol) for symbol in ("+", "-", "*", "/", "%", "**")},
    **{f"reflected {symbol}": _calling(symbol, swapped=True) for symbol in ("-", "/", "**")},
    **{name: _calling(f"torch.{name}") for name in ("maximum", "minimum", "fmod")},
}
_VIEWS = choice(dense(3), dense(), dense(1), guarded(2, 3), dense(0), dense(9), core=2)


def _selectors(case: Builder, view: Layout) -> tuple[Ref, Ref]:
    on_device = case.context.on_device
    kind = "several" if len(view.shape) == 1 and view.shape[0] > 1 else "last"
    index = index_for(view.shape[0] if view.shape else 1, kind, on_device)
    return case.given(mask_for(view.shape, "some", on_device)), case.given(index)


@feed(
    "backward",
    dtypes=INEXACT,
    weight=2,
    use=choice(*USES),
    view=_VIEWS,
    value_dtype=choice(None, *INEXACT, core=2),
    tracked=choice(False, True),
)
def backward(
    case: Builder, use: str, view: Layout, value_dtype: DType | None, tracked: bool
) -> None:
    dtype, value_dtype = case.dtype, value_dtype or case.dtype
    elements = all_held(dtype, (1, 4, 2 + 1j if dtype.is_complex else 0.5))
    tensor = leaf = case.given(tensor_of(dtype, view, elements)._replace(requires_grad=tracked))
    value = case.given(wrapping(value_dtype, 2)._replace(requires_grad=True))
    # Weights that differ by position show which positions the gradient sums over.
    weights = case.given(listed(dtype, view.shape, elements[::-1]))
    selectors = _selectors(case, view)
    if tracked:
        tensor = case.call(".clone()", leaf)
    weighted = case.call("*", USES[use](case, tensor, value, *selectors), weights)
    case.call(".backward()", case.call(".sum()", case.call(".real", weighted)))
    case.call(".grad", value)
    if tracked:
        case.call(".grad", leaf)


program(
    "gradients",
    2.4,
    [FLOAT32, FLOAT64, BFLOAT16],
    use=mixed(*USES),
    view=mixed(dense(3), dense()),
    value_dtype=mixed(None, FLOAT64),
    tracked=mixed(True, False),
)(backward)


@feed(
    "backward",
    dtypes=INEXACT,
    weight=0.5,
    use=choice(*WRITES),
    view=_VIEWS,
    through=choice("", ".view()", ".detach()"),
)
def write_to_leaf(case: Builder, use: str, view: Layout, through: str) -> None:
    tensor = case.given(destination(case.dtype, view)._replace(requires_grad=True))
    selectors = _selectors(case, view)
    if through:
        tensor = case.call(through, tensor, *([view.shape] if through == ".view()" else []))
    WRITES[use](case, tensor, 2, *selectors)


@feed("backward", dtypes=INEXACT, weight=0.05, call=choice("*", "+", "/"))
def operand_written_since(case: Builder, call: str) -> None:
    tensor = case.given(tensor_of(case.dtype, dense(3), [nearest_element(case.dtype, 4)]))
    value = case.given(wrapping(case.dtype, 2)._replace(requires_grad=True))
    root = case.call(".sum()", case.call(".real", case.call(call, tensor, value)))
    case.call(".fill_()", tensor, 1)
    case.call(".backward()", root)
    case.call(".grad", value)


@feed("backward", dtypes=(INT64, COMPLEX64), weight=0.05, shape=choice((), (2,)))
def refused_roots(case: Builder, shape: tuple[int, ...]) -> None:
    case.call(".backward()", case.call(".requires_grad_()", case.destination(dense(*shape))))


@feed("_version", weight=0.4, use=choice(*WRITES), view=_VIEWS, wrapped=choice(False, True))
def version(case: Builder, use: str, view: Layout, wrapped: bool) -> None:
    tensor = case.destination(view)
    element = nearest_element(case.dtype, 1)
    value = case.given(zero_dim(case.dtype, element) if wrapped else element)
    selectors = _selectors(case, view)
    case.call("._version", tensor)
    WRITES[use](case, tensor, value, *selectors)
    case.call("._version", tensor)
