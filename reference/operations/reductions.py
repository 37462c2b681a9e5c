"""Reductions."""

import math
from collections.abc import Callable, Container
from typing import Any

from zerodim.reference.arithmetic import reducers
from zerodim.reference.arithmetic.binary import admit
from zerodim.reference.arithmetic.reducers import Reducer
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import BOOL, INT64, REAL, STANDARD, UINT8, DType, Kind, Number
from zerodim.reference.operation import CALLS, operation
from zerodim.reference.operations.copies import to
from zerodim.reference.operations.views import unsqueeze
from zerodim.reference.rules import Latitude, Rule, documented, rule
from zerodim.reference.semantics import gradients, layout, memory
from zerodim.reference.semantics.arguments import (
    allow_overlap,
    distinct_dims,
    shares_bytes,
)
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.promotion import can_cast
from zerodim.reference.semantics.results import deliver, staging
from zerodim.reference.signature import Ints, Output
from zerodim.reference.tensor import Tensor, Value

REDUCES = Rule(
    "reduce.rank",
    "A reduction drops the dimensions that it reduces, or keeps them at size 1 with `keepdim`. A "
    "zero-dim tensor stays zero-dim either way. sum and prod count integers in int64.",
    documented("pytorch/pytorch#10333, and the documentation of each reduction."),
)
LOWER_OUTPUT = Latitude(
    "reduce.lower-output",
    "Without a dtype, a reduction or a scan may refuse an output of a lower category.",
    documented("The out= contract in PyTorch's developer FAQ, which eager kernels do not check."),
)


def groups_of(
    machine: Machine, tensor: Tensor, dim: Ints | None, keepdim: bool
) -> tuple[layout.Shape, list[Any]]:
    """The result's shape, and for each of its elements the offsets that it reduces."""
    rank = len(tensor.shape)
    reduced = distinct_dims(machine, () if dim is None else dim, rank) or list(range(rank))
    outer = tuple(1 if at in reduced else size for at, size in enumerate(tensor.shape))
    inner = tuple(size if at in reduced else 1 for at, size in enumerate(tensor.shape))
    starts = layout.offsets(outer, tensor.strides, tensor.offset)
    shape = outer if keepdim else tuple(size for at, size in enumerate(outer) if at not in reduced)
    return shape, [layout.offsets(inner, tensor.strides, start) for start in starts]


def _reduce(
    machine: Machine,
    reducer: Reducer,
    tensor: Tensor,
    dim: Ints | None,
    keepdim: bool,
    dtype: DType,
    out: Tensor | None = None,
) -> Tensor:
    shape, groups = groups_of(machine, tensor, dim, keepdim)
    elements = [reducer(machine, memory.read(machine, tensor, group), dtype) for group in groups]
    if out is not None:
        if shares_bytes(out, tensor):
            allow_overlap(machine)
        return deliver(machine, Output(out), [tensor], shape, dtype, elements)
    result = memory.create(machine, dtype, shape, tensor.on_cpu, elements)
    if gradients.requires_grad(machine, tensor) and dtype.is_inexact:
        tangents = []
        for group in groups:
            share = 1 / max(len(group), 1) if reducer is reducers.mean_of else math.nan
            weight = 1 if reducer is reducers.total else share
            terms = ((weight, gradients.tangent_at(machine, tensor, offset)) for offset in group)
            tangents.append(gradients.combine(terms, dtype))
        gradients.record(machine, result, result.offsets, tangents, [tensor])
    return result


@rule(
    "reduce.dtype",
    "Given a dtype, or an output, sum, prod, mean, the scans and softmax first cast their input "
    "to that.",
    documented("The documentation of torch.sum."),
)
def cast_first(machine: Machine, input: Tensor, dtype: DType) -> Tensor:
    return to(machine, input, dtype=dtype)


def with_dtype(
    machine: Machine, input: Tensor, dtype: DType | None, out: Tensor | None, counts: bool = True
) -> tuple[Tensor, DType]:
    """What is reduced, and the result's dtype. If it `counts`, integers become int64."""
    told = dtype or (None if out is None else out.dtype)
    if told is None:
        return input, INT64 if counts and not input.dtype.is_inexact else input.dtype
    if out is not None and out.dtype is not told:
        raise Refusal(cast_first, Cause.DTYPE, "`dtype` is not that of the output")
    if dtype is None and not can_cast(machine, input.dtype, told) and machine.takes(LOWER_OUTPUT):
        raise Refusal(LOWER_OUTPUT, Cause.DTYPE, f"{input.dtype.name} cannot be cast to the output")
    return cast_first(machine, input, told), told


@rule(
    "reduce.mean-dtype",
    "mean computes in a floating or complex dtype: the one given, or that of its output or input.",
    documented("The documentation of torch.mean."),
)
def mean_dtype(machine: Machine, dtype: DType, out: Tensor | None) -> None:
    admit(machine, dtype, STANDARD, (Kind.BOOL, Kind.INTEGER), ())


def _declare_arithmetic(name: str, reducer: Reducer) -> None:
    @operation(name, "reduction", REDUCES)
    def reduction(
        machine: Machine,
        input: Tensor,
        dim: Ints | None = None,
        keepdim: bool = False,
        *,
        dtype: DType | None = None,
        out: Tensor | None = None,
    ) -> Tensor:
        _require_overload(name, dim)
        if dim is None and keepdim and name == "prod":
            raise NotModelled("prod with `keepdim` and no `dim`, which PyTorch refuses")
        if name == "mean":
            mean_dtype(machine, dtype or input.dtype, None)
        with staging(machine, Output(out if name == "mean" else None)):
            input, dtype = with_dtype(machine, input, dtype, out)
            if name == "mean":
                mean_dtype(machine, dtype, out)
            admit(machine, input.dtype, STANDARD, (), ())
            return _reduce(machine, reducer, input, dim, keepdim, dtype, out)


def _require_overload(name: str, dim: Ints | None) -> None:
    if type(dim) in (tuple, list) and name in ("prod", "argmax", "argmin"):
        raise NotModelled(f"{name} over a sequence of dimensions, which PyTorch refuses")


def _require_elements(machine: Machine, input: Tensor, dim: Ints | None) -> None:
    rank = len(input.shape)
    dims = distinct_dims(machine, () if dim is None else dim, rank) or range(rank)
    if input.shape and any(input.shape[each] == 0 for each in dims):
        raise Refusal(REDUCES, Cause.ANY, "there is no extreme of no elements")


def _declare(
    name: str,
    reducer: Reducer,
    result: Callable[[DType], DType],
    required: Container[DType] = STANDARD,
    refused: Container[Kind] = (),
) -> None:
    @operation(name, "reduction", REDUCES)
    def reduction(
        machine: Machine,
        input: Tensor,
        dim: Ints | None = None,
        keepdim: bool = False,
        *,
        out: Tensor | None = None,
    ) -> Tensor:
        _require_overload(name, dim)
        if name not in ("any", "all"):
            _require_elements(machine, input, dim)
        elif dim in ((), []):
            # Unlike the others, these take an empty sequence to mean no dimension.
            input, dim, keepdim = unsqueeze(machine, input, 0), 0, False
        elif out is not None and out.dtype in (BOOL, UINT8):
            return _reduce(machine, reducer, input, dim, keepdim, out.dtype, out)
        # One element has a position without being ordered, so it need not be refused.
        lone = input.numel == 1 and name.startswith("arg")
        admit(machine, input.dtype, required, () if lone else refused, ())
        return _reduce(machine, reducer, input, dim, keepdim, result(input.dtype), out)


def _truth(test: Callable[[list[Any]], bool]) -> Reducer:
    return lambda machine, elements, dtype: cast(machine, test(elements), dtype)


def _declare_extremes(name: str, choose: Callable[..., Number]) -> None:
    _declare(f"a{name}", reducers.extreme(choose), lambda dtype: dtype, REAL, (Kind.COMPLEX,))
    _declare(
        f"arg{name}",
        reducers.position(choose),
        lambda _: INT64,
        set(REAL) - {BOOL},
        (Kind.COMPLEX,),
    )

    @operation(name, "reduction", REDUCES)
    def extreme(
        machine: Machine, input: Tensor, dim: Tensor | int | None = None, keepdim: bool = False
    ) -> Value:
        if keepdim and type(dim) is not int:
            raise NotModelled(f"{name} with `keepdim` and no `dim`, which PyTorch refuses")
        if isinstance(dim, Tensor):
            return CALLS[f"torch.{name}imum"].apply(machine, input, dim)
        admit(machine, input.dtype, REAL, (Kind.COMPLEX,), ())
        _require_elements(machine, input, dim)
        values = _reduce(machine, reducers.extreme(choose), input, dim, keepdim, input.dtype)
        if dim is None:
            return values
        return values, _reduce(machine, reducers.position(choose), input, dim, keepdim, INT64)


_declare_arithmetic("sum", reducers.total)
_declare_arithmetic("prod", reducers.product)
_declare_arithmetic("mean", reducers.mean_of)
_declare("any", _truth(any), lambda dtype: UINT8 if dtype is UINT8 else BOOL)
_declare("all", _truth(all), lambda dtype: UINT8 if dtype is UINT8 else BOOL)
_declare_extremes("max", max)
_declare_extremes("min", min)
