"""Fills through a mask, an index or an assignment."""

from functools import lru_cache, partial

from zerodim.reference.case import Argument, ListOf, Slice, TensorInput
from zerodim.reference.numeric.dtypes import (
    BITS,
    BOOL,
    COMPLEX32,
    FLOAT32,
    INT32,
    INT64,
    NUMERIC,
    STANDARD,
    UINT8,
)
from zerodim.reference.semantics.layout import Shape
from zerodim.strategies.axes import SELECTED_FROM, VALUES, value_for
from zerodim.strategies.feed import Builder, choice, feed
from zerodim.strategies.tensors import Layout, dense, listed, zero_dim

_selective = partial(feed, dtypes=(*NUMERIC, *BITS[:2]), required=(*STANDARD, COMPLEX32))

MASKS = ("some", "all", "none", "last", "zero-dim", "row", "larger", "uint8", "cpu")
_ODD_INDICES = ("empty", "beyond", "int32", "2-d", "float", "cpu")
INDICES = ("last", "several", "zero-dim", "negative", *_ODD_INDICES)


@lru_cache(maxsize=1024)
def mask_for(shape: Shape, kind: str, on_device: bool) -> TensorInput:
    if kind == "last" and 0 < (count := len(listed(BOOL, shape, [True]).data)) < 300:
        return listed(BOOL, shape, [False] * (count - 1) + [True])
    some = [True, False, True, True, False, False, True]
    pattern = {"all": [True], "none": [False]}.get(kind, some)
    shape = {"zero-dim": (), "row": shape[-1:], "larger": (2, *shape)}.get(kind, shape)
    return listed(
        UINT8 if kind == "uint8" else BOOL, shape, pattern, on_cpu=kind == "cpu" and on_device
    )


@lru_cache(maxsize=1024)
def index_for(size: int, kind: str, on_device: bool) -> TensorInput:
    last = max(size - 1, 0)
    if kind == "zero-dim":
        return zero_dim(INT64, last)
    values = {
        "several": [last, 0, 0, last // 2],
        "negative": [-max(size, 1)],
        "empty": [],
        "beyond": [size],
    }
    chosen = values.get(kind, [last])
    dtype = {"int32": INT32, "float": FLOAT32}.get(kind, INT64)
    shape = (1, 1) if kind == "2-d" else (len(chosen),)
    return listed(dtype, shape, chosen, on_cpu=kind == "cpu" and on_device)


def _declare(suffix: str, weight: float) -> None:
    selective = partial(_selective, weight=weight, value=VALUES, view=SELECTED_FROM)

    @selective(f"masked_fill{suffix}", mask=choice(*MASKS))
    def masked(case: Builder, value: Argument, view: Layout, kind: str) -> None:
        tensor = case.destination(view)
        mask = case.given(mask_for(view.shape, kind, case.context.on_device))
        case.call(f".masked_fill{suffix}()", tensor, mask, value_for(case, value, tensor))

    @selective(f"index_fill{suffix}", index=choice(*INDICES), dim=choice(0, -1, 5, core=2))
    def indexed(case: Builder, value: Argument, view: Layout, kind: str, dim: int) -> None:
        tensor = case.destination(view)
        size = view.shape[dim] if view.shape and dim < 1 else 1
        index = case.given(index_for(size, kind, case.context.on_device))
        case.call(f".index_fill{suffix}()", tensor, dim, index, value_for(case, value, tensor))

    @selective(f"scatter{suffix}", index=choice(*INDICES), dim=choice(0, -1, core=2))
    def scattered(case: Builder, value: Argument, view: Layout, kind: str, dim: int) -> None:
        tensor = case.destination(view)
        index = index_for(view.shape[dim] if view.shape else 1, kind, case.context.on_device)
        if len(index.shape) == 1 and len(view.shape) > 1:
            shape = [1] * len(view.shape)
            shape[dim] = index.shape[0]
            index = index._replace(shape=tuple(shape), strides=(1,) * len(shape))
        case.call(
            f".scatter{suffix}()", tensor, dim, case.given(index), value_for(case, value, tensor)
        )


_declare("_", 2)
_declare("", 0.7)

_BASIC = (
    *(..., 0, Slice(), -1, Slice(1), Slice(None, None, 2), Slice(0, 0)),
    *(None, True, False, (), (..., 0), (0, -1), 999),
)


@feed(
    "setitem",
    dtypes=(*NUMERIC, *BITS[:2]),
    required=NUMERIC,
    weight=3,
    value=VALUES,
    view=SELECTED_FROM,
    index=choice(*_BASIC, core=2),
)
def assign_basic(case: Builder, value: Argument, view: Layout, index: Argument) -> None:
    tensor = case.destination(view)
    case.call("[]=", tensor, index, value_for(case, value, tensor))


@_selective("setitem", weight=1.5, value=VALUES, view=SELECTED_FROM, mask=choice(*MASKS))
def assign_masked(case: Builder, value: Argument, view: Layout, kind: str) -> None:
    tensor = case.destination(view)
    mask = case.given(mask_for(view.shape, kind, case.context.on_device))
    case.call("[]=", tensor, mask, value_for(case, value, tensor))


@_selective(
    "setitem",
    weight=1.5,
    value=VALUES,
    view=SELECTED_FROM,
    index=choice(*INDICES),
    place=choice("first", "last", "list", "both"),
)
def assign_indexed(case: Builder, value: Argument, view: Layout, kind: str, place: str) -> None:
    tensor = case.destination(view)
    size = view.shape[-1 if place == "last" else 0] if view.shape else 1
    index: Argument = ListOf((0, size - 1))
    if place != "list":
        index = case.given(index_for(size, kind, case.context.on_device))
    index = {"last": (..., index), "both": (index, ListOf((0,)))}.get(place, index)
    case.call("[]=", tensor, index, value_for(case, value, tensor))


@feed("setitem", weight=0.2, value=VALUES, masked=choice(False, True, core=2))
def index_put_(case: Builder, value: Argument, masked: bool) -> None:
    if type(value) is TensorInput:
        on_device = case.context.on_device
        tensor = case.destination(Layout((3,), (1,), 1, 1))
        index = mask_for((3,), "some", on_device) if masked else index_for(3, "last", on_device)
        case.call(".index_put_()", tensor, (case.given(index),), case.given(value))


def _declare_beyond_nothing(op: str) -> None:
    @feed(op, dtypes=NUMERIC, weight=0.05, index=choice(0, -1), shape=choice((1,), ()))
    def beyond_nothing(case: Builder, index: int, shape: Shape) -> None:
        """Every index into an empty tensor is out of range, though nothing is to be written."""
        tensor = case.destination(dense(0))
        case.call(f".{op}()", tensor, 0, case.given(listed(INT64, shape, [index])), 1)


for _op in ("index_fill", "index_fill_", "scatter", "scatter_"):
    _declare_beyond_nothing(_op)
