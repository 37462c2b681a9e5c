"""Reductions, scans and sorts: of a zero-dim tensor, of hostile elements, and into other dtypes."""

from zerodim.reference.case import Argument, TensorInput
from zerodim.reference.numeric.dtypes import (
    FLOAT16,
    FLOAT32,
    FLOAT64,
    FLOATS,
    INT64,
    STANDARD,
    DType,
)
from zerodim.strategies.axes import symbol
from zerodim.strategies.boundaries import all_held
from zerodim.strategies.feed import Axis, Builder, Context, Points, choice, feed
from zerodim.strategies.feeds.rank import OUT_0D, OUT_1D, calls
from zerodim.strategies.operands import operand_elements
from zerodim.strategies.tensors import (
    Layout,
    background,
    dense,
    destination,
    guarded,
    hostile,
    tensor_of,
)

_KEEP = {"keepdim": True}
_EXTREMES = ("amax", "amin", "argmax", "argmin")
_REDUCTIONS = ("sum", "prod", "mean", *_EXTREMES, "any", "all", "max", "min")
for _name in _REDUCTIONS:
    _method = f".{_name}()"
    calls(
        _name,
        (_method,),
        (_method, 0),
        (_method, -1, _KEEP),
        (f"torch.{_name}", 0, _KEEP),
        (_method, 2),
        larger=True,
    )


def _hostile_inputs(context: Context) -> Points:
    dtype = context.dtype
    plain, *groups = operand_elements(dtype)
    odd = [[element] for element in hostile(dtype) if element not in background(dtype)]
    contents = [*(plain[:2] + alone for alone in odd), *groups, *odd]
    views = (dense(3), dense(67), Layout((3, 2), (1, 3)), guarded(2, 17))
    return Points([tensor_of(dtype, view, stored) for view in views for stored in contents])


HOSTILE = Axis(_hostile_inputs)


def _on_hostile_inputs(name: str, weight: float, *arguments: tuple[Argument, ...]) -> None:
    @feed(name, weight=weight, tensor=HOSTILE, arguments=choice(*arguments))
    def build(case: Builder, tensor: TensorInput, given: tuple[Argument, ...]) -> None:
        case.call(f".{name}()", case.given(tensor), *given)


for _name in _REDUCTIONS:
    _on_hostile_inputs(_name, 0.3, (), (0,), (-1,))
calls(
    "sum",
    *(
        ("torch.sum", 0, {"out": out, "keepdim": keep})
        for out in (OUT_0D, OUT_1D)
        for keep in (False, True)
    ),
    dtypes=(FLOAT32, INT64),
)
for _name in ("cumsum", "cumprod", "softmax", "sort"):
    calls(_name, (f".{_name}()", 0), (f"torch.{_name}", -1), (f".{_name}()", 2), larger=True)
calls("topk", (".topk()", 1), ("torch.topk", 1, 0), (".topk()", 2), larger=True)


for _name in ("cumsum", "cumprod", "softmax"):
    _on_hostile_inputs(_name, 0.12, (0,), (-1,))
_on_hostile_inputs("sort", 0.12, (0,), (-1, True))
_on_hostile_inputs("topk", 0.12, (2,), (1, 0, False))


def _to_be_cast(context: Context) -> Points:
    """Elements whose sum depends on whether they are cast first, at the sizes that have paths."""
    dtype = context.dtype
    plain, _, limits, _ = operand_elements(dtype)
    telling = all_held(dtype, (2049, -2048, 1.5, 100, 100, 2**24 + 1, -(2**24), 1))
    views = dense(3), dense(), dense(1), guarded(19), dense(2, 3), dense(0)
    found = [
        tensor_of(dtype, view, stored) for view in views for stored in (plain, telling, limits)
    ]
    return Points([tensor_of(dtype, dense(5), all_held(dtype, (0.75, 1))), *found], core=4)


def _into_a_dtype(name: str, needs_dim: bool) -> None:
    @feed(
        name,
        weight=0.1 if name == "softmax" else 0.4,
        tensor=Axis(_to_be_cast),
        dtype=choice(*dict.fromkeys((INT64, FLOAT16, FLOAT64, *STANDARD)), core=3),
        told=choice(*("along", "whole", "out")[: 1 if name == "softmax" else 3], core=2),
    )
    def build(case: Builder, tensor: TensorInput, dtype: DType, told: str) -> None:
        operand, dims = case.given(tensor), [0] if needs_dim or told != "whole" else []
        if told == "out":
            shape = tensor.shape if needs_dim else tensor.shape[1:]
            out = case.given(destination(dtype, guarded(*shape)))
            case.call(f"torch.{name}", operand, 0, out=out)
        else:
            case.call(f".{name}()", operand, *dims, dtype=symbol(dtype))


for _name in ("sum", "prod", "mean", "cumsum", "cumprod", "softmax"):
    _into_a_dtype(_name, needs_dim=_name not in ("sum", "prod", "mean"))


@feed("var", dtypes=FLOATS, weight=0.1, tensor=Axis(_to_be_cast), dtype=choice(FLOAT16, FLOAT64))
def var_into_another_dtype(case: Builder, tensor: TensorInput, dtype: DType) -> None:
    out = destination(dtype, guarded(*tensor.shape[1:]))
    case.call("torch.var", case.given(tensor), 0, out=case.given(out))
