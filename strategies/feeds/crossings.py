"""Combinations that varying one axis at a time would meet only by luck."""

from zerodim.reference.case import Argument, Slice, TensorInput
from zerodim.reference.numeric.dtypes import BOOL, INT64
from zerodim.strategies.axes import symbol
from zerodim.strategies.boundaries import nearest_element
from zerodim.strategies.feed import Axis, Builder, Context, Points, choice, feed
from zerodim.strategies.feeds.selective import index_for, mask_for
from zerodim.strategies.paths import LENGTHS, PATHS, TELLING, telling_numbers
from zerodim.strategies.tensors import Layout, dense, guarded, tensor_of, zero_dim


def _write(
    case: Builder, op: str, view: Layout, value: Argument, selector: TensorInput | None = None
) -> None:
    if op == "full":
        case.call("torch.full", view.shape, case.given(value), dtype=symbol(case.dtype))
        return
    tensor, value = case.destination(view), case.given(value)
    if op == "setitem":
        case.call("[]=", tensor, Slice() if view.shape else ..., value)
    elif op == "constant_pad_nd":
        case.call("torch.constant_pad_nd", tensor, (1, 34) if view.shape else (), value)
    elif op.startswith("masked_fill"):
        case.call(f".{op}()", tensor, case.given(selector), value)
    elif selector:
        case.call(f".{op}()", tensor, -1, case.given(selector), value)
    else:
        case.call(f".{op}()", tensor, value)


def _values_on_paths(op: str, weight: float, paths: Axis = PATHS) -> None:
    @feed(op, weight=weight, value=TELLING, view=paths)
    def build(case: Builder, value: Argument, view: Layout) -> None:
        selector = None
        if op == "masked_fill_":
            selector = mask_for(view.shape, "some", False)
        elif op in ("index_fill_", "scatter_"):
            selector = index_for(view.shape[-1] if view.shape else 1, "several", False)
        _write(case, op, view, value, selector)


_VECTORS = choice(guarded(67), Layout((21,), (2,), 1, 1), dense(), guarded(1031))
_values_on_paths("fill_", 2)
_values_on_paths("masked_fill_", 0.6, _VECTORS)
_values_on_paths("index_fill_", 0.4, _VECTORS)
_values_on_paths("scatter_", 0.2, _VECTORS)
_values_on_paths("constant_pad_nd", 0.3, _VECTORS)
_values_on_paths("full", 0.3)
_values_on_paths("setitem", 0.3)


def _plain_values(context: Context) -> Points:
    element = nearest_element(context.dtype, telling_numbers(context.dtype)[0])
    return Points((element, zero_dim(context.dtype, element)), core=2)


_PLAIN = Axis(_plain_values)


def _at_lengths(op: str, weight: float) -> None:
    @feed(op, weight=weight, view=LENGTHS, value=_PLAIN)
    def build(case: Builder, view: Layout, value: Argument) -> None:
        _write(case, op, view, value)


_at_lengths("fill_", 0.35)
_at_lengths("full", 0.05)


@feed("zero_", weight=0.1, view=LENGTHS)
def zero_at_lengths(case: Builder, view: Layout) -> None:
    case.call(".zero_()", case.destination(view))


def _masks() -> list[tuple[Layout, TensorInput]]:
    """Masks that are themselves views, broadcast or long, each with a destination."""
    pairs = [
        (dense(9), Layout((9,), (2,), 1)),
        (dense(3, 4), Layout((3, 4), (1, 3))),
        (dense(3, 4), dense(3, 1)),
        (dense(3, 4), Layout((3, 4), (0, 1), 0, 9)),
        (Layout((3, 4), (1, 3)), dense(3, 4)),
        (dense(2, 3, 4), dense(2, 1, 4)),
        (dense(35), guarded(35)),
        (dense(4099), dense(4099)),
    ]
    pattern = [True, False, True, True, True, False, False]
    return [(view, tensor_of(BOOL, mask, pattern)) for view, mask in pairs]


def _indices(rank: int) -> list[tuple[Layout, TensorInput]]:
    """Indices that are views, many or large. scatter wants them of the destination's rank."""
    rows = dense(2, 5) if rank > 1 else dense(5)
    triples = [
        (dense(7), Layout((3,), (2,), 1), [0, 5, 1, 2, 4, 6]),
        (dense(41), dense(35), list(range(40, 0, -1))),
        (dense(300), dense(3), [299, 256, 127]),
        (dense(70_001), dense(2), [70_000, 32_768]),
        (dense(3, 7), rows, [6, 0, 3, 2, 5, 1, 4]),
        (Layout((3, 7), (1, 4), 1), rows, [6, 0, 3, 2, 5, 1, 4]),
        (dense(7), guarded(3), [0, -1, 2, -4] if rank == 1 else [0, 6, 2, 3]),
    ]
    return [(view, tensor_of(INT64, index, values)) for view, index, values in triples]


def _selected(op: str, pairs: list[tuple[Layout, TensorInput]], weight: float) -> None:
    @feed(op, weight=weight, pair=choice(*pairs), value=_PLAIN)
    def build(case: Builder, pair: tuple[Layout, TensorInput], value: Argument) -> None:
        view, selector = pair
        if op == "setitem":
            tensor, key = case.destination(view), case.given(selector)
            index = key if selector.dtype == "bool" else (..., key)
            case.call("[]=", tensor, index, case.given(value))
        else:
            _write(case, op, view, value, selector)


for _suffix, _weight in (("_", 0.2), ("", 0.06)):
    _selected(f"masked_fill{_suffix}", _masks(), _weight)
    _selected(f"index_fill{_suffix}", _indices(1), _weight)
    _selected(f"scatter{_suffix}", _indices(2), _weight / 2)
_selected("setitem", [*_masks(), *_indices(1)], 0.15)


@feed(
    "constant_pad_nd",
    weight=0.08,
    amounts=choice((1, 0, 0, 1, 2, 1), (0, 0, 1, 1), (1, -1, -1, 2), (0, 0, 0, 0, 0, 0, 1, 1)),
    view=choice(dense(1, 2, 2, 3), Layout((2, 3, 2, 2), (12, 1, 6, 3))),
    value=_PLAIN,
)
def pad_several(case: Builder, amounts: tuple[int, ...], view: Layout, value: Argument) -> None:
    tensor = case.destination(view)
    case.call("torch.constant_pad_nd", tensor, amounts, case.given(value))
