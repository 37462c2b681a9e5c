"""Whole-tensor fills, copies, diagonals and padding."""

from collections.abc import Collection

from zerodim.reference.case import Argument, ListOf
from zerodim.reference.numeric.dtypes import BITS, FLOAT32, NUMERIC, QUANTIZED, DType
from zerodim.strategies.axes import DESTINATIONS, SMALL_DESTINATIONS, VALUES, value_for
from zerodim.strategies.feed import Builder, choice, feed
from zerodim.strategies.tensors import Layout, dense, destination, guarded

STORABLE = (*NUMERIC, *QUANTIZED, *BITS)
HOLDS_NUMBERS = (*NUMERIC, *QUANTIZED)


def _whole_fill(op: str, call: str, weight: float, dtypes: Collection[DType] = STORABLE) -> None:
    @feed(op, dtypes=dtypes, required=HOLDS_NUMBERS, weight=weight, value=VALUES, view=DESTINATIONS)
    def build(case: Builder, value: Argument, view: Layout) -> None:
        tensor = case.destination(view)
        case.call(call, tensor, value_for(case, value, tensor))


_whole_fill("fill_", ".fill_()", 8)
_whole_fill("fill", "torch.fill", 1)
_whole_fill("constant_", "torch.nn.init.constant_", 0.5)
_whole_fill("copy_", ".copy_()", 1.5, NUMERIC)


@feed("zero_", dtypes=STORABLE, required=HOLDS_NUMBERS, weight=1.5, view=DESTINATIONS)
def zero_(case: Builder, view: Layout) -> None:
    case.call(".zero_()", case.destination(view))


@feed(
    "_foreach_zero_",
    dtypes=(*NUMERIC, *BITS),
    required=NUMERIC,
    weight=0.4,
    view=DESTINATIONS,
    others=choice((), (dense(),), (guarded(3), dense(0), dense(1)), None, core=2),
)
def foreach_zero_(case: Builder, view: Layout, others: tuple[Layout, ...] | None) -> None:
    tensors = [destination(case.dtype, layout) for layout in (view, *(others or ()))]
    if others is None:
        tensors.append(destination(FLOAT32, guarded(2)))
    case.call("torch._foreach_zero_", ListOf(tuple(map(case.given, tensors))))


def _matrices() -> list[Layout]:
    shapes = [(height, width) for width in (2, 1, 3) for height in range(1, 3 * width + 5)]
    found = [dense(1, 1), guarded(3, 3), dense(2, 2, 2), dense(0, 2), dense(3, 0), dense(2, 3, 2)]
    found += [dense(), dense(3), Layout((3, 3), (0, 1)), Layout((17, 17), (1, 17), 1, 1)]
    found += [dense(2, 2)._replace(conj=True), dense(1, 1)._replace(conj=True)]
    for height, width in shapes:
        found.append(dense(height, width))
        found.append(Layout((height, width), (width + 1, 1), 0, 1))
        found.append(Layout((height, width), (1, height), 1, height % 2 * 3 * height))
    return found


@feed(
    "fill_diagonal_",
    dtypes=STORABLE,
    required=NUMERIC,
    weight=1.5,
    value=VALUES,
    view=choice(*_matrices(), core=2),
    wrap=choice(False, True, core=2),
)
def fill_diagonal_(case: Builder, value: Argument, view: Layout, wrap: bool) -> None:
    tensor = case.destination(view._replace(conj=view.conj and case.dtype.is_complex))
    options = {"wrap": True} if wrap else {}
    case.call(".fill_diagonal_()", tensor, value_for(case, value, tensor), **options)


_AMOUNTS = choice(
    (1, 0), (0, 2), (), (0, 0), (-1, 1), (-1, 0), (1, 1, 2, 0), (17, 16), (1,), (-5, 0)
)


def _padding(op: str, call: str) -> None:
    @feed(
        op,
        dtypes=(*NUMERIC, *BITS),
        required=NUMERIC,
        weight=1.5,
        value=VALUES,
        view=SMALL_DESTINATIONS,
        amounts=_AMOUNTS,
    )
    def build(case: Builder, value: Argument, view: Layout, amounts: tuple[int, ...]) -> None:
        # A zero-dim tensor has nothing to pad, which would waste a quarter of the values.
        view = dense(0) if view == dense() and amounts == (1, 0) else view
        tensor = case.destination(view)
        case.call(call, tensor, amounts, value=value_for(case, value, tensor))


_padding("pad", "F.pad")
_padding("constant_pad_nd", "torch.constant_pad_nd")
