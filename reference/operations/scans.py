"""Operations that map each line along a dimension to another: scans, softmax and sorting."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from zerodim.reference.allowed import Element, one_of
from zerodim.reference.arithmetic import reducers
from zerodim.reference.arithmetic.binary import admit
from zerodim.reference.arithmetic.reducers import Reducer
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import (
    ARITHMETIC,
    BOOL,
    FLOATS,
    INT64,
    REAL,
    STANDARD,
    DType,
    Kind,
    Number,
)
from zerodim.reference.operations.reductions import groups_of, with_dtype
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Latitude, Rule, documented, observed, standard
from zerodim.reference.semantics import memory, support
from zerodim.reference.semantics.arguments import wrap_dim
from zerodim.reference.semantics.bounds import between
from zerodim.reference.semantics.results import deliver, into, into_pair
from zerodim.reference.signature import Dim, Output
from zerodim.reference.tensor import Tensor, Value, is_list_or_tuple

ALONG = Rule(
    "reduce.along",
    "sort, topk, cumsum, cumprod and softmax work on each line along a dimension. A zero-dim "
    "tensor is a line of one element, and stays zero-dim. NaN sorts last.",
    observed("pytorch/pytorch#10333, and the documentation of each."),
)
TIES = Latitude(
    "reduce.ties",
    "topk, and a sort that is not stable, may give equal elements in any order.",
    documented("The documentation of torch.sort and torch.topk."),
)
SOFTMAX_BOUND = Latitude(
    "reduce.softmax-bound",
    "softmax of several elements is within 8 epsilons, and one more for each element and for each "
    "unit by which this one lies below the greatest, or within the least normal number.",
    standard("IEEE 754 rounds the difference, whose error exp magnifies, and each addition."),
)

_LONGEST_SCAN = 1024
"""Each partial result gets a bound of its own."""

Mapper = Callable[[list[Number]], Sequence[Element]]


def _along(
    machine: Machine,
    mapper: Mapper,
    tensor: Tensor,
    dim: int,
    dtype: DType,
    out: Output,
    length: int | None = None,
) -> Tensor:
    """`length` is that of a mapped line, if it differs."""
    dim = wrap_dim(machine, dim, len(tensor.shape))
    _, groups = groups_of(machine, tensor, dim, True)
    lines = [mapper(memory.read(machine, tensor, group)) for group in groups]
    sizes = enumerate(tensor.shape)
    shape = tuple(length if at == dim and length is not None else size for at, size in sizes)
    size, inner = shape[dim] if shape else 1, math.prod(shape[dim + 1 :])
    elements = [
        lines[at // (size * inner) * inner + at % inner][at // inner % size]
        for at in range(math.prod(shape))
    ]
    return deliver(machine, out, [tensor], shape, dtype, elements)


def _declare_scan(name: str, reducer: Reducer, tags: Tag) -> None:
    @handwritten(name, "reduction", ALONG, number_first=False, tags=tags)
    def scan(
        machine: Machine, input: Tensor, dim: Dim, *, dtype: DType | None = None, out: Output
    ) -> Tensor:
        input, dtype = with_dtype(machine, input, dtype, out.tensor)
        support.require(machine, input.dtype, STANDARD)
        support.require(machine, dtype, ARITHMETIC)

        def partial_results(line: list[Number]) -> list[Element]:
            if len(line) > _LONGEST_SCAN:
                raise NotModelled(f"a scan of more than the limit of {_LONGEST_SCAN} elements")
            return [reducer(machine, line[: at + 1], dtype) for at in range(len(line))]

        return _along(machine, partial_results, input, dim, dtype, out)


_declare_scan("cumsum", reducers.total, Tag.REDUCTION | Tag.MONOTONE)
_declare_scan("cumprod", reducers.product, Tag.REDUCTION)


def _shares(machine: Machine, dtype: DType, elements: list[Number]) -> list[Element]:
    if not elements:
        return []
    line, form = [element.real for element in elements], dtype.form
    greatest = max(line)
    if not math.isfinite(greatest) or any(map(math.isnan, line)):
        return [math.nan] * len(line)
    if len(line) == 1:
        return [1.0]
    machine.apply(SOFTMAX_BOUND)
    whole, found = math.fsum(math.exp(element - greatest) for element in line), []
    for element in line:
        share = math.exp(element - greatest) / whole
        error = share and share * form.epsilon * (8 + len(line) + greatest - element)
        error += form.smallest_normal
        found.append(between(max(share - error, 0), share + error, form))
    return found


@handwritten("softmax", "reduction", ALONG, "F.softmax", operators=["softmax"], tags=Tag.REDUCTION)
def softmax(
    machine: Machine,
    input: Tensor,
    dim: Dim,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    wrap_dim(machine, dim, len(input.shape))
    input, dtype = with_dtype(machine, input, dtype, None, counts=False)
    refused = (Kind.BOOL, Kind.INTEGER, Kind.COMPLEX) if input.numel else ()
    admit(machine, dtype, FLOATS, refused)
    shares = _along(machine, partial(_shares, machine, dtype), input, dim, dtype, Output())
    return into(machine, out, shares)


def _sorted(
    machine: Machine, input: Tensor, dim: int, descending: bool, stable: bool, count: int | None
) -> tuple[Tensor, Tensor]:
    length = input.shape[wrap_dim(machine, dim, len(input.shape))] if input.shape else 1
    # With one element there is nothing to order, so a target need not refuse a complex dtype.
    admit(machine, input.dtype, REAL, (Kind.COMPLEX,) if length > 1 and input.numel else ())
    if count is not None and not 0 <= count <= length:
        raise Refusal(ALONG, Cause.INDEX, f"there are not {count} elements to take")

    def places(line: list[Number]) -> list[list[int]]:
        """For each rank, where its element may come from."""
        keys = [(1, 0) if element != element else (0, element) for element in line]
        order = sorted(range(len(line)), key=keys.__getitem__, reverse=descending)
        tied: dict[object, list[int]] = {}
        for at in order:
            tied.setdefault(at if stable else keys[at], []).append(at)
        if len(tied) < len(line):
            machine.apply(TIES)
        return [tied[at if stable else keys[at]] for at in order]

    def values(line: list[Number]) -> list[Element]:
        return [one_of(line[at] for at in origins) for origins in places(line)]

    def indices(line: list[Number]) -> list[Element]:
        return list(map(one_of, places(line)))

    if length > _LONGEST_SCAN:
        raise NotModelled(f"sorting more than the limit of {_LONGEST_SCAN} elements")
    return (
        _along(machine, values, input, dim, input.dtype, Output(), count),
        _along(machine, indices, input, dim, INT64, Output(), count),
    )


@handwritten("sort", "reduction", ALONG, tags=Tag.REDUCTION)
def sort(
    machine: Machine,
    input: Tensor,
    dim: Dim = -1,
    descending: bool = False,
    *,
    stable: bool = False,
    out: list[Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    return into_pair(machine, out, *_sorted(machine, input, dim, descending, stable, None))


@handwritten("topk", "reduction", ALONG, tags=Tag.REDUCTION)
def topk(
    machine: Machine,
    input: Tensor,
    k: int,
    dim: Dim = -1,
    largest: bool = True,
    *,
    out: list[Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    if input.dtype is BOOL:
        support.optional(machine)
    if k == 0 and not input.shape:
        raise NotModelled("topk of none of a zero-dim tensor's elements")
    return into_pair(machine, out, *_sorted(machine, input, dim, largest, False, k))


def _declare_field(name: str, position: int) -> None:
    @handwritten("getitem", "indexing", ALONG, f".{name}", tags=Tag.COPIES | Tag.CUDA_COMPLEX32)
    def field(machine: Machine, pair: Value) -> Value:
        if type(pair) is list or not is_list_or_tuple(pair):
            raise NotModelled(f".{name} of other than the result of max, min, sort or topk")
        return pair[position]


_declare_field("values", 0)
_declare_field("indices", 1)
