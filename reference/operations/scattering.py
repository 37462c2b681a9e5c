"""Sending values to the elements that an index names: scatter, index_add and put."""

from collections.abc import Callable, Sequence

from zerodim.reference.allowed import sample
from zerodim.reference.arithmetic.accumulation import accumulate, combined, terms_of
from zerodim.reference.arithmetic.formulas import Term
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import INT32, INT64, STANDARD
from zerodim.reference.operations.copies import duplicate, transfer
from zerodim.reference.operations.fills import write
from zerodim.reference.operations.selective import (
    UNUSED_VALUE,
    allow_repeats,
    keep_the_others,
    may_want_same_dtype,
    require_index_dtype,
    selected_element,
)
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Rule, documented, rule
from zerodim.reference.semantics import gradients, layout, memory, support
from zerodim.reference.semantics.arguments import (
    allow_overlap,
    guard_overlap,
    shares_bytes,
    wrap_dim,
)
from zerodim.reference.semantics.coefficients import coefficient, narrow_or_wide
from zerodim.reference.semantics.conversion import is_narrow_float
from zerodim.reference.semantics.devices import require_same_device
from zerodim.reference.semantics.indexing import bounded
from zerodim.reference.semantics.results import deliver, staging
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Dim, Either, Output, Scalar
from zerodim.reference.tensor import Tensor, Value

PUTS = Rule(
    "select.put",
    "put writes each element of its source to the place that the index gives in the flattened "
    "tensor. Only their numbers of elements must agree, so each may be zero-dim.",
    documented("The documentation of Tensor.put_."),
)

_REDUCTIONS = ("sum", "prod", "mean", "amax", "amin")
_OLD_NAMES = {None: "", "add": "sum", "multiply": "prod"}


def along(machine: Machine, owner: Rule, tensor: Tensor, dim: int, index: Tensor) -> list[int]:
    """The offsets that gather reads and scatter writes."""
    require_index_dtype(machine, owner, index.dtype)
    shape, strides, index_shape = tensor.shape or (1,), tensor.strides or (1,), index.shape or (1,)
    if len(index_shape) != len(shape):
        raise Refusal(owner, Cause.RANK, "the index and the tensor differ in rank")
    if any(index_shape[other] > shape[other] for other in range(len(shape)) if other != dim):
        raise Refusal(owner, Cause.SHAPE, "the index is larger than the tensor")
    starts = layout.offsets(index_shape, (*strides[:dim], 0, *strides[dim + 1 :]), tensor.offset)
    indices = bounded(owner, memory.indices(machine, index), shape[dim], negative=False)
    return [start + at * strides[dim] for start, at in zip(starts, indices, strict=True)]


def _begin(machine: Machine, tensor: Tensor, index: Tensor, value: Value) -> None:
    require_same_device(machine, tensor, index)
    guard_overlap(machine, tensor, [])
    if any(type(operand) is Tensor and shares_bytes(tensor, operand) for operand in (index, value)):
        allow_overlap(machine)
    if type(value) is Tensor:
        require_same_device(machine, tensor, value)
        if value.dtype is not tensor.dtype:
            may_want_same_dtype(machine)
        if tensor.dtype not in STANDARD:
            support.optional(machine)


def _send(
    machine: Machine,
    tensor: Tensor,
    offsets: Sequence[int],
    source: Tensor,
    origins: Sequence[int],
    how: str,
    include_self: bool = True,
) -> None:
    if how:
        terms = terms_of(machine, source, origins, tensor.dtype)
        accumulate(machine, tensor, offsets, terms, [source], how, include_self)
    else:
        allow_repeats(machine, offsets)
        transfer(machine, tensor, offsets, source, origins)


@rule(
    "select.scatter",
    "scatter writes, for each position of the index, the element whose coordinate along `dim` is "
    "the index's value there. A tensor source has the same rank. An empty index does "
    "nothing.",
    documented("The documentation of Tensor.scatter_."),
)
def scattered(
    machine: Machine,
    tensor: Tensor,
    dim: int,
    index: Tensor,
    value: Value,
    how: str,
    include_self: bool = True,
) -> Tensor:
    dim = wrap_dim(machine, dim, len(tensor.shape))
    _begin(machine, tensor, index, value)
    keep_the_others(machine, tensor)
    # Narrow floats are scattered into a float32 copy, which is then written back whole.
    if is_narrow_float(tensor.dtype) and tensor.overlaps_itself:
        allow_overlap(machine)
    if how and not tensor.on_cpu and not (how == "sum" or tensor.dtype.is_float):
        # A device needs an atomic instruction for each way to combine each dtype.
        support.optional(machine)
    if type(value) is not Tensor:
        _scatter_number(machine, tensor, dim, index, as_scalar(machine, value), how)
    elif index.numel:
        wanted, held = index.shape or (1,), value.shape or (1,)
        if len(wanted) != len(held) or any(map(int.__gt__, wanted, held)):
            raise Refusal(scattered, Cause.SHAPE, "the source is smaller than the index")
        offsets = along(machine, scattered, tensor, dim, index)
        origins = layout.offsets(wanted, value.strides or (1,), value.offset)
        _send(machine, tensor, offsets, value, origins, how, include_self)
    return tensor


def _scatter_number(
    machine: Machine, tensor: Tensor, dim: int, index: Tensor, number: Value, how: str
) -> None:
    if not tensor.dtype.is_numeric:
        support.optional(machine)
    if not index.numel:
        if machine.takes(UNUSED_VALUE):
            selected_element(machine, number, tensor)
        return
    support.require(machine, tensor.dtype, STANDARD)
    element = selected_element(machine, number, tensor)
    offsets = along(machine, scattered, tensor, dim, index)
    if how:
        accumulate(machine, tensor, offsets, [Term((sample(element),))] * len(offsets), (), how)
    else:
        write(machine, tensor, offsets, element)


def _reduction(reduce: str | None) -> str:
    if reduce not in _OLD_NAMES:
        raise Refusal(combined, Cause.ARGUMENT, f"there is no reduction {reduce!r}")
    return _OLD_NAMES[reduce]


def _written(
    machine: Machine, input: Tensor, out: Output, writer: Callable[[Tensor], object]
) -> Tensor:
    if out.in_place:
        gradients.begin_write(machine, input)
        writer(input)
        return input
    with staging(machine, out):
        writer(result := duplicate(machine, input, input.dtype, input.on_cpu))
        if out.tensor is None:
            return result
        elements = memory.expected(machine, result)
        return deliver(machine, out, [result], result.shape, result.dtype, elements)


@handwritten("scatter_", "selective-fill", scattered)
def scatter_(
    machine: Machine,
    tensor: Tensor,
    dim: Dim,
    index: Tensor,
    value: Either,
    *,
    reduce: str | None = None,
) -> Tensor:
    gradients.begin_write(machine, tensor)
    return scattered(machine, tensor, dim, index, value, _reduction(reduce))


@handwritten("scatter", "selective-fill", scattered)
def scatter(
    machine: Machine,
    input: Tensor,
    dim: Dim,
    index: Tensor,
    value: Either,
    *,
    reduce: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    how = _reduction(reduce)
    return _written(
        machine, input, Output(out), lambda own: scattered(machine, own, dim, index, value, how)
    )


@handwritten("scatter_add", "arithmetic", combined, number_first=False, tags=Tag.ROUNDS)
def scatter_add(
    machine: Machine, input: Tensor, dim: Dim, index: Tensor, src: Tensor, *, out: Output
) -> Tensor:
    return _written(
        machine, input, out, lambda own: scattered(machine, own, dim, index, src, "sum")
    )


@handwritten("scatter_reduce", "arithmetic", combined, number_first=False, tags=Tag.ROUNDS)
def scatter_reduce(
    machine: Machine,
    input: Tensor,
    dim: Dim,
    index: Tensor,
    src: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
    out: Output,
) -> Tensor:
    if reduce not in _REDUCTIONS:
        raise Refusal(combined, Cause.ARGUMENT, f"there is no reduction {reduce!r}")
    if (input.dtype.is_complex and reduce.startswith("a")) or (
        input.dtype.is_bool and reduce == "mean"
    ):
        support.optional(machine)
        if index.numel:
            machine.reject(combined, Cause.UNSUPPORTED, f"{input.dtype.name} has no {reduce}")
    return _written(
        machine,
        input,
        out,
        lambda own: scattered(machine, own, dim, index, src, reduce, include_self),
    )


@rule(
    "select.add-index",
    "The indices of index_add lie from 0 to below the size of the dimension.",
    documented("The documentation of Tensor.index_add_."),
)
def places_in(machine: Machine, index: Tensor, shape: layout.Shape, dim: int) -> list[int]:
    return bounded(places_in, memory.indices(machine, index), shape[dim], negative=False)


@handwritten("index_add", "arithmetic", combined, number_first=False, tags=Tag.ROUNDS)
def index_add(
    machine: Machine,
    input: Tensor,
    dim: Dim,
    index: Tensor,
    source: Tensor,
    *,
    alpha: Scalar = 1,
    out: Output,
) -> Tensor:
    number, dtype = as_scalar(machine, alpha), input.dtype
    dim = wrap_dim(machine, dim, len(input.shape))

    def writer(tensor: Tensor) -> None:
        _begin(machine, tensor, index, source)
        own = narrow_or_wide(machine, dtype, narrow_first=True)
        scale = coefficient(machine, number, own, bool(source.numel and tensor.numel))
        if index.dtype not in (INT64, INT32):
            raise Refusal(combined, Cause.DTYPE, f"an index of {index.dtype.name}")
        shape, strides = tensor.shape or (1,), tensor.strides or (1,)
        wanted = (*shape[:dim], index.numel, *shape[dim + 1 :])
        is_alike = (source.shape or (1,), bool(source.shape)) == (wanted, bool(tensor.shape))
        if len(index.shape) > 1 or not is_alike:
            raise Refusal(
                combined, Cause.SHAPE, "the source does not suit the tensor and the index"
            )
        indices = places_in(machine, index, shape, dim)
        starts = layout.offsets(wanted, (*strides[:dim], 0, *strides[dim + 1 :]), tensor.offset)
        if not indices:
            return
        offsets = [
            start + indices[layout.unravel(at, wanted)[dim]] * strides[dim]
            for at, start in enumerate(starts)
        ]
        terms = terms_of(machine, source, source.offsets, dtype, scale)
        accumulate(machine, tensor, offsets, terms, [source])

    return _written(machine, input, out, writer)


@handwritten("put", "selective-fill", PUTS, number_first=False)
def put(
    machine: Machine,
    input: Tensor,
    index: Tensor,
    source: Tensor,
    accumulate: bool = False,
    *,
    out: Output,
) -> Tensor:
    def writer(tensor: Tensor) -> None:
        _begin(machine, tensor, index, source)
        if index.dtype is not INT64:
            raise Refusal(PUTS, Cause.DTYPE, f"an index of {index.dtype.name}")
        if index.numel != source.numel:
            raise Refusal(PUTS, Cause.SHAPE, "the index and the source differ in size")
        places = bounded(PUTS, memory.indices(machine, index), tensor.numel)
        offsets = [tensor.offsets[at] for at in places]
        _send(machine, tensor, offsets, source, source.offsets, "sum" if accumulate else "")

    return _written(machine, input, out, writer)
