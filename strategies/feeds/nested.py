"""Padding the rows of a nested tensor."""

from zerodim.reference.case import Argument, TensorInput, Wrapping
from zerodim.reference.semantics.wrapped import PADS_ROWS
from zerodim.strategies.axes import VALUES
from zerodim.strategies.feed import Builder, choice, feed
from zerodim.strategies.tensors import Layout, dense, destination


@feed(
    PADS_ROWS,
    weight=10,
    value=VALUES,
    rows=choice((dense(3), (2,)), (dense(4, 2), (1, 1)), (dense(1), ())),
    call=choice("torch.nested.to_padded_tensor", ".to_padded_tensor()"),
    has_size=choice(False, True),
)
def to_padded_tensor(
    case: Builder, value: Argument, rows: tuple[Layout, tuple[int, ...]], call: str, has_size: bool
) -> None:
    if type(value) is TensorInput and value.shape:
        return
    view, cuts = rows
    size = {"output_size": (len(cuts) + 1, 5, *view.shape[1:])} if has_size else {}
    nested = destination(case.dtype, view)._replace(wrapping=Wrapping("strided rows", cuts))
    tensor = case.given(nested)
    case.call(call, tensor, case.given(value), **size)
