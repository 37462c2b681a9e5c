"""From tensors to Python numbers and other dtypes."""

from zerodim.reference.case import TensorInput
from zerodim.reference.numeric.dtypes import BITS, NUMERIC, QUANTIZED, DType, Number
from zerodim.strategies import draws
from zerodim.strategies.axes import OTHER_DTYPES, symbol
from zerodim.strategies.boundaries import distinct, elements, held_by, own_boundaries
from zerodim.strategies.feed import Axis, Builder, Context, Points, choice, feed
from zerodim.strategies.tensors import (
    Layout,
    background,
    dense,
    guarded,
    lazy_layouts,
    tensor_of,
    zero_dim,
)


def _elements(context: Context) -> Points:
    dtype = context.dtype
    return Points(elements(dtype) if dtype.is_numeric else background(dtype))


def _views(context: Context) -> Points:
    plain = dense(), guarded(1), guarded(), dense(1, 1), dense(2), dense(0)
    return Points((*plain, *lazy_layouts(context.dtype)), core=1)


ELEMENTS = Axis(_elements, lambda context: draws.elements(context.dtype))
_VIEWS = Axis(_views)


def _holding(dtype: DType, element: Number, view: Layout) -> TensorInput:
    """The element is at the view's offset, and others are around it."""
    return tensor_of(dtype, view, [*background(dtype)[: view.offset], element, *background(dtype)])


def _extraction(name: str, call: str, weight: float, dtypes: tuple[DType, ...] = NUMERIC) -> None:
    @feed(name, dtypes=dtypes, required=NUMERIC, weight=weight, element=ELEMENTS, view=_VIEWS)
    def build(case: Builder, element: Number, view: Layout) -> None:
        case.call(call, case.given(_holding(case.dtype, element, view)))


_extraction("item", ".item()", 1, (*NUMERIC, *QUANTIZED, *BITS))
_extraction("tolist", ".tolist()", 0.5)
for _name in ("int", "float", "complex", "bool"):
    _extraction(_name, _name, 0.5)
_extraction("index", "operator.index", 0.3)


@feed(
    "to",
    dtypes=NUMERIC,
    required=NUMERIC,
    weight=1.5,
    element=ELEMENTS,
    dtype=OTHER_DTYPES,
    view=_VIEWS,
)
def to(case: Builder, element: Number, dtype: DType, view: Layout) -> None:
    case.call(".to()", case.given(_holding(case.dtype, element, view)), symbol(dtype))


def _crossings(context: Context) -> Points:
    """For each dtype, the elements of this one that lie on its boundaries."""
    held = (
        (held_by(context.dtype, number), dtype)
        for dtype in context.among(NUMERIC)
        for number in own_boundaries(dtype)
    )
    return Points(distinct(pair for pair in held if pair[0] is not None), core=1)


@feed("to", crossing=Axis(_crossings), length=choice(0, 35, core=2))
def to_boundary(case: Builder, crossing: tuple[Number, DType], length: int) -> None:
    element, dtype = crossing
    view = dense(length) if length else dense()
    case.call(".to()", case.given(tensor_of(case.dtype, view, [element])), symbol(dtype))


_USES = (
    "item",
    "full",
    "fill_",
    "tensor",
    "clone",
    "add",
    "masked_fill",
    "setitem",
    "scalar_tensor",
)


@feed(
    "item",
    weight=0.3,
    use=choice(*_USES),
    element=ELEMENTS,
    change=choice(".zero_()", ".fill_()"),
)
def snapshot(case: Builder, use: str, element: Number, change: str) -> None:
    """Makes something from a zero-dim tensor, changes the tensor and looks again."""
    source, tensor = case.given(zero_dim(case.dtype, element)), case.destination(dense(2))
    options = {"dtype": symbol(case.dtype)}
    if use in ("item", "clone"):
        made = case.call(f".{use}()", source)
    elif use == "full":
        made = case.call("torch.full", (2,), source, **options)
    elif use in ("tensor", "scalar_tensor"):
        made = case.call(f"torch.{use}", source, **options)
    elif use == "masked_fill":
        made = case.call(".masked_fill()", tensor, case.call(".eq()", tensor, tensor), source)
    elif use == "setitem":
        case.call("[]=", made := tensor, 0, source)
    else:
        made = case.call(f".{use}()", tensor, source)
    case.call(change, source, *([1] if change == ".fill_()" else []))
    if use == "item":
        case.call(".fill_()", tensor, made)
    else:
        case.call(".tolist()", made)
