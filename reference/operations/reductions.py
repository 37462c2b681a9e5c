"""Reductions."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from zerodim.reference.allowed import Element
from zerodim.reference.arithmetic import reducers
from zerodim.reference.arithmetic.binary import admit
from zerodim.reference.arithmetic.reducers import Reducer
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import BOOL, INT64, REAL, STANDARD, UINT8, DType, Kind, Number
from zerodim.reference.operations.choosing import maximum, minimum
from zerodim.reference.operations.copies import to
from zerodim.reference.operations.views import unsqueeze
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.op import Apply
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Latitude, Rule, documented, rule
from zerodim.reference.semantics import gradients, layout, memory
from zerodim.reference.semantics.arguments import allow_overlap, distinct_dims, shares_bytes
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.promotion import can_cast
from zerodim.reference.semantics.results import deliver, into, into_pair, staging
from zerodim.reference.signature import Ints, Output
from zerodim.reference.tensor import Tensor, Value, expect_tensor, is_list_or_tuple

REDUCES = Rule(
    "reduce.rank",
    "A reduction drops the dimensions that it reduces, or keeps them at size 1 with `keepdim`. A "
    "zero-dim tensor stays zero-dim in both cases. sum and prod count integers in int64.",
    documented("pytorch/pytorch#10333, and the documentation of each reduction."),
)
LOWER_OUTPUT = Latitude(
    "reduce.lower-output",
    "Without a dtype, a reduction or a scan may refuse an output of a lower category.",
    documented("The out= contract in PyTorch's developer FAQ, which eager kernels do not check."),
)

Choose = Callable[..., Number]
"""Python's `max` or `min`."""


def groups_of(
    machine: Machine, tensor: Tensor, dim: Value, keepdim: bool
) -> tuple[layout.Shape, list[Sequence[int]]]:
    """The result's shape, and for each of its elements the offsets that it reduces."""
    rank = len(tensor.shape)
    reduced = distinct_dims(machine, () if dim is None else dim, rank) or list(range(rank))
    outer = tuple(1 if at in reduced else size for at, size in enumerate(tensor.shape))
    inner = tuple(size if at in reduced else 1 for at, size in enumerate(tensor.shape))
    starts = layout.offsets(outer, tensor.strides, tensor.offset)
    shape = outer if keepdim else tuple(size for at, size in enumerate(outer) if at not in reduced)
    return shape, [layout.offsets(inner, tensor.strides, start) for start in starts]


def reduce(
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
    admit(machine, dtype, STANDARD, (Kind.BOOL, Kind.INTEGER))


@handwritten("sum", "reduction", REDUCES, tags=Tag.REDUCTION | Tag.MONOTONE | Tag.CUDA_COMPLEX32)
def sum_(
    machine: Machine,
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    input, dtype = with_dtype(machine, input, dtype, out)
    admit(machine, input.dtype, STANDARD)
    return reduce(machine, reducers.total, input, dim, keepdim, dtype, out)


@handwritten("prod", "reduction", REDUCES, tags=Tag.REDUCTION | Tag.CUDA_COMPLEX32)
def prod(
    machine: Machine,
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    _require_one_dim(machine, dim)
    if dim is None and keepdim:
        raise NotModelled("prod with `keepdim` and no `dim`, which PyTorch refuses")
    input, dtype = with_dtype(machine, input, dtype, out)
    admit(machine, input.dtype, STANDARD)
    return reduce(machine, reducers.product, input, dim, keepdim, dtype, out)


@handwritten("mean", "reduction", REDUCES, tags=Tag.REDUCTION | Tag.MONOTONE)
def mean(
    machine: Machine,
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    mean_dtype(machine, dtype or input.dtype, None)
    with staging(machine, Output(out)):
        input, dtype = with_dtype(machine, input, dtype, out)
        mean_dtype(machine, dtype, out)
        admit(machine, input.dtype, STANDARD)
        return reduce(machine, reducers.mean_of, input, dim, keepdim, dtype, out)


def _require_one_dim(machine: Machine, dim: Ints | None) -> None:
    if is_list_or_tuple(dim):
        name = machine.operation
        raise NotModelled(f"{name} over a sequence of dimensions, which PyTorch refuses")


def _require_elements(machine: Machine, input: Tensor, dim: Ints | None) -> None:
    rank = len(input.shape)
    dims = distinct_dims(machine, () if dim is None else dim, rank) or range(rank)
    if input.shape and any(input.shape[at] == 0 for at in dims):
        raise Refusal(REDUCES, Cause.ANY, "there is no extreme of no elements")


def truth(
    test: Callable[[list[Number]], bool],
    machine: Machine,
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """any and all."""

    def reducer(machine: Machine, elements: list[Number], dtype: DType) -> Element:
        return cast(machine, test(elements), dtype)

    if dim in ((), []):
        # Unlike the others, these take an empty sequence to mean no dimension.
        input, dim, keepdim = unsqueeze(machine, input, 0), 0, False
    elif out is not None and out.dtype in (BOOL, UINT8):
        return reduce(machine, reducer, input, dim, keepdim, out.dtype, out)
    admit(machine, input.dtype, STANDARD)
    dtype = UINT8 if input.dtype is UINT8 else BOOL
    return reduce(machine, reducer, input, dim, keepdim, dtype, out)


def extreme_value(
    choose: Choose,
    machine: Machine,
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """amax and amin."""
    _require_elements(machine, input, dim)
    admit(machine, input.dtype, REAL, (Kind.COMPLEX,))
    return reduce(machine, reducers.extreme(choose), input, dim, keepdim, input.dtype, out)


def extreme_position(
    choose: Choose,
    machine: Machine,
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """argmax and argmin."""
    _require_one_dim(machine, dim)
    _require_elements(machine, input, dim)
    # One element has a position without being ordered, so it need not be refused.
    refused = () if input.numel == 1 else (Kind.COMPLEX,)
    admit(machine, input.dtype, set(REAL) - {BOOL}, refused)
    return reduce(machine, reducers.position(choose), input, dim, keepdim, INT64, out)


def extreme(
    choose: Choose,
    of_two: Apply,
    machine: Machine,
    input: Tensor,
    dim: Tensor | int | None = None,
    keepdim: bool = False,
    *,
    out: Tensor | list[Tensor] | None = None,
) -> Value:
    """max and min: of all elements, with positions along a dimension, or of two tensors."""
    if keepdim and type(dim) is not int:
        raise NotModelled(f"{machine.operation} with `keepdim` and no `dim`, which PyTorch refuses")
    single, pair = (out, None) if isinstance(out, Tensor) else (None, out)
    if (single if type(dim) is int else pair) is not None:
        raise NotModelled(f"{machine.operation} with another number of outputs than of results")
    if isinstance(dim, Tensor):
        return into(machine, single, expect_tensor(of_two(machine, input, dim, out=Output())))
    admit(machine, input.dtype, REAL, (Kind.COMPLEX,))
    _require_elements(machine, input, dim)
    values = reduce(machine, reducers.extreme(choose), input, dim, keepdim, input.dtype)
    if dim is None:
        return into(machine, single, values)
    positions = reduce(machine, reducers.position(choose), input, dim, keepdim, INT64)
    return into_pair(machine, pair, values, positions)


_MONOTONE = Tag.REDUCTION | Tag.MONOTONE
handwritten("any", "reduction", REDUCES, tags=Tag.REDUCTION)(partial(truth, any))
handwritten("all", "reduction", REDUCES, tags=Tag.REDUCTION)(partial(truth, all))
handwritten("amax", "reduction", REDUCES, tags=_MONOTONE)(partial(extreme_value, max))
handwritten("argmax", "reduction", REDUCES, tags=Tag.REDUCTION)(partial(extreme_position, max))
handwritten("max", "reduction", REDUCES, tags=Tag.REDUCTION)(partial(extreme, max, maximum))
handwritten("amin", "reduction", REDUCES, tags=_MONOTONE)(partial(extreme_value, min))
handwritten("argmin", "reduction", REDUCES, tags=Tag.REDUCTION)(partial(extreme_position, min))
handwritten("min", "reduction", REDUCES, tags=Tag.REDUCTION)(partial(extreme, min, minimum))
