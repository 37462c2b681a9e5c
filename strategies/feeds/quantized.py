"""The selective fills and assignments that a quantized tensor takes."""

from functools import partial

from zerodim.reference.case import Argument, ListOf, Slice, TensorInput
from zerodim.reference.numeric.dtypes import QUANTIZED
from zerodim.strategies.axes import VALUES, value_for
from zerodim.strategies.feed import Builder, choice, feed
from zerodim.strategies.feeds.selective import mask_for
from zerodim.strategies.tensors import Layout, dense, guarded

_VIEWS = choice(dense(1), guarded(3), dense(2, 3), dense(35), core=2)
_quantized = partial(feed, dtypes=QUANTIZED, required=QUANTIZED, weight=0.5)


@_quantized("setitem", value=VALUES, view=_VIEWS, index=choice(0, ..., Slice(1), ListOf((0,))))
def assign(case: Builder, value: Argument, view: Layout, index: Argument) -> None:
    if type(value) is not TensorInput:
        case.call("[]=", case.destination(view), index, value_for(case, value))


@_quantized("masked_fill_", value=VALUES, view=_VIEWS)
def masked_fill_(case: Builder, value: Argument, view: Layout) -> None:
    tensor = case.destination(view)
    mask = case.given(mask_for(view.shape, "some", case.context.on_device))
    case.call(".masked_fill_()", tensor, mask, value_for(case, value))


@_quantized("constant_pad_nd", value=VALUES, view=_VIEWS)
def pad(case: Builder, value: Argument, view: Layout) -> None:
    tensor = case.destination(view)
    case.call("torch.constant_pad_nd", tensor, (1, 2), value_for(case, value))
