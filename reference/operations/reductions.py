"""Reductions, and the operations along a dimension that leave one element as it is."""

import math
from collections.abc import Callable, Container
from fractions import Fraction
from typing import Any

from zerodim.reference.allowed import (
    EITHER_ZERO,
    Element,
    admits,
    from_parts,
    one_of,
    parts_of,
)
from zerodim.reference.arithmetic import complexes
from zerodim.reference.arithmetic.binary import admit
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import BOOL, FLOATS, INT64, REAL, STANDARD, UINT8, DType, Kind
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import FloatFormat
from zerodim.reference.operation import CALLS, operation
from zerodim.reference.operations.choosing import ZERO_TIE
from zerodim.reference.operations.views import unsqueeze
from zerodim.reference.rules import Latitude, Rule, documented, observed, standard
from zerodim.reference.semantics import gradients, layout, memory, support
from zerodim.reference.semantics.arguments import integers, resize_output, wrap_dim
from zerodim.reference.semantics.bounds import around, near
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.signature import Dim, Ints, Number
from zerodim.reference.tensor import Tensor, Value

REDUCES = Rule(
    "reduce.rank",
    "A reduction drops the dimensions that it reduces, or keeps them at size 1 with `keepdim`. A "
    "zero-dim tensor stays zero-dim either way. sum and prod count integers in int64.",
    documented("pytorch/pytorch#10333, and the documentation of each reduction."),
)
ALONG = Rule(
    "reduce.along",
    "sort, topk, cumsum, cumprod and softmax keep the shape of a zero-dim or one-element tensor.",
    observed("pytorch/pytorch#10333, and the documentation of each."),
)
SUM_ORDER = Latitude(
    "reduce.sum-order",
    "A float sum that is not exact is within one epsilon of the magnitudes for each term, and a "
    "sum of zero has either sign. It may also overflow if its terms of one sign do, and be NaN if "
    "those of both signs do. In a complex mean, a component that is not finite may make the other "
    "NaN.",
    standard("IEEE 754 leaves the order of a reduction's additions open."),
)
FIRST_NAN = Latitude(
    "reduce.which-nan",
    "The position of an extreme may be that of any NaN.",
    documented("Only ties between equal values are said to go to the first."),
)

Reducer = Callable[[Machine, list[Element], DType], Element]


def _groups(
    machine: Machine, tensor: Tensor, dim: Number | None, keepdim: bool
) -> tuple[layout.Shape, list[Any]]:
    """The result's shape, and for each of its elements the offsets that it reduces."""
    rank = len(tensor.shape)
    named = () if dim is None else integers((dim,))
    reduced = [wrap_dim(machine, each, rank) for each in named] or list(range(rank))
    if len(set(reduced)) < len(reduced):
        raise Refusal(REDUCES, Cause.INDEX, "a dimension is named twice")
    outer = tuple(1 if at in reduced else size for at, size in enumerate(tensor.shape))
    inner = tuple(size if at in reduced else 1 for at, size in enumerate(tensor.shape))
    starts = layout.offsets(outer, tensor.strides, tensor.offset)
    shape = outer if keepdim else tuple(size for at, size in enumerate(outer) if at not in reduced)
    return shape, [layout.offsets(inner, tensor.strides, start) for start in starts]


def _reduce(
    machine: Machine,
    reducer: Reducer,
    tensor: Tensor,
    dim: Element,
    keepdim: bool,
    dtype: DType,
    out: Tensor | None = None,
) -> Tensor:
    shape, groups = _groups(machine, tensor, dim, keepdim)
    elements = [reducer(machine, memory.read(machine, tensor, group), dtype) for group in groups]
    if out is None:
        result = memory.create(machine, dtype, shape, tensor.on_cpu, elements)
    elif out.dtype is not dtype or out.storage == tensor.storage or out.on_cpu != tensor.on_cpu:
        raise NotModelled("a reduction into this `out`")
    else:
        result = resize_output(machine, out, shape)
        memory.store(machine, result, result.offsets, elements)
    if gradients.requires_grad(machine, tensor) and dtype.is_inexact:
        tangents = []
        for group in groups:
            weight = (
                1 if reducer is _sum else 1 / max(len(group), 1) if reducer is _mean else math.nan
            )
            terms = ((weight, gradients.tangent_at(machine, tensor, offset)) for offset in group)
            tangents.append(gradients.combine(terms, dtype))
        gradients.record(machine, result, result.offsets, tangents, [tensor])
    return result


def _sum(machine: Machine, elements: list[Element], dtype: DType, divisor: int = 1) -> Element:
    if not dtype.is_inexact:
        return cast(machine, sum(elements), dtype)
    if dtype.is_complex:
        parts = ([getattr(each, part) for each in elements] for part in ("real", "imag"))
        real, imag = (_sum(machine, each, dtype.real, divisor) for each in parts)
        return from_parts(real, imag)
    machine.apply(SUM_ORDER)
    form, finite = dtype.form, list(filter(math.isfinite, elements))
    magnitude = sum(map(abs, finite))
    if len(finite) < len(elements) or (len(elements) > 1 and magnitude > form.largest / 2):
        return _extreme_sum(elements, form, divisor)
    total = math.fsum(elements)
    exact = len(elements) == 1 or (
        all(4 * each % 1 == 0 for each in elements) and 2 * magnitude * form.epsilon <= 1
    )
    if exact and divisor == 1:
        return round_to(total, form) or EITHER_ZERO
    return near(
        total / divisor, len(elements) * form.epsilon * magnitude / divisor, dtype, places=1
    )


def _extreme_sum(elements: list[float], form: FloatFormat, divisor: int) -> Element:
    finite = [Fraction(each) for each in elements if math.isfinite(each)]
    error = len(elements) * Fraction(form.epsilon) * sum(map(abs, finite))
    overflows = [
        sign * math.inf
        for sign in (1, -1)
        if len(finite) > 1
        and sign * sum(each for each in finite if sign * each > 0) + error > form.largest
    ]
    if special := [each for each in elements if not math.isfinite(each)]:
        return one_of(sum(special, start) for start in (0.0, *overflows))
    right = around(Fraction(sum(finite), divisor), error / divisor + Fraction(form.smallest), form)
    return one_of([right, *overflows, *[math.nan] * (len(overflows) > 1)])


def _mean(machine: Machine, elements: list[Number], dtype: DType) -> Element:
    if not elements:
        return complex(math.nan, math.nan) if dtype.is_complex else math.nan
    mean = _sum(machine, elements, dtype, len(elements))
    if not dtype.is_complex:
        return mean
    real, imag = parts_of(mean)
    return from_parts(_beside(real, imag), _beside(imag, real))


def _beside(part: Element, other: Element) -> Element:
    """A complex division by the count multiplies the other component by zero."""
    spoils = any(admits(other, each) for each in (math.inf, -math.inf, math.nan))
    return one_of([part, math.nan]) if spoils else part


def _only(machine: Machine, elements: list[Element], dtype: DType) -> Element:
    """A product of one factor, which may start from 1 + 0j."""
    if len(elements) != 1:
        raise NotModelled("a product of other than one element")
    if dtype.is_complex:
        return complexes.product(machine, 1 + 0j, elements[0], dtype)
    return cast(machine, elements[0], dtype)


def _extreme(choose: Callable[..., Element]) -> Reducer:
    def reducer(machine: Machine, elements: list[Number], dtype: DType) -> Number:
        if not elements:
            raise NotModelled("an extreme of no elements")
        best = next((each for each in elements if each != each), None) or choose(elements)
        if best == 0 and dtype.is_float:
            machine.apply(ZERO_TIE)
        return one_of(each for each in elements if each == best) if best == best else best

    return reducer


def _position(choose: Callable[..., Element]) -> Reducer:
    def reducer(machine: Machine, elements: list[Number], dtype: DType) -> Number:
        if not elements:
            raise NotModelled("an extreme of no elements")
        nans = [at for at, each in enumerate(elements) if each != each]
        if nans[1:]:
            machine.apply(FIRST_NAN)
        return one_of(nans) if nans else elements.index(choose(elements))

    return reducer


def _counting(dtype: DType) -> DType:
    return dtype if dtype.is_inexact else INT64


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
        if type(dim) in (tuple, list) and name in ("prod", "argmax", "argmin"):
            raise NotModelled(f"{name} over a sequence of dimensions, which PyTorch refuses")
        if dim in ((), []) and name in ("any", "all"):
            # Unlike the others, these take an empty sequence to mean no dimension.
            input, dim, keepdim = unsqueeze(machine, input, 0), 0, False
        if dim is None and keepdim and name in ("sum", "prod", "mean"):
            raise NotModelled(f"{name} with `keepdim` and no `dim`")
        # One element has a position without being ordered, so it need not be refused.
        lone = input.numel == 1 and name.startswith("arg")
        admit(machine, input.dtype, required, () if lone else refused, ())
        return _reduce(machine, reducer, input, dim, keepdim, result(input.dtype), out)


def _truth(test: Callable[[list[Any]], bool]) -> Reducer:
    return lambda machine, elements, dtype: cast(machine, test(elements), dtype)


def _declare_extremes(name: str, choose: Callable[..., Element]) -> None:
    _declare(f"a{name}", _extreme(choose), lambda dtype: dtype, REAL, (Kind.COMPLEX,))
    _declare(f"arg{name}", _position(choose), lambda _: INT64, set(REAL) - {BOOL}, (Kind.COMPLEX,))

    @operation(name, "reduction", REDUCES)
    def extreme(
        machine: Machine, input: Tensor, dim: Tensor | int | None = None, keepdim: bool = False
    ) -> Value:
        if keepdim and type(dim) is not int:
            raise NotModelled(f"{name} with `keepdim` and no `dim`")
        if type(dim) is Tensor:
            return CALLS[f"torch.{name}imum"].apply(machine, input, dim)
        admit(machine, input.dtype, REAL, (Kind.COMPLEX,), ())
        values = _reduce(machine, _extreme(choose), input, dim, keepdim, input.dtype)
        if dim is None:
            return values
        return values, _reduce(machine, _position(choose), input, dim, keepdim, INT64)


_declare("sum", _sum, _counting)
_declare("prod", _only, _counting)
_declare("mean", _mean, lambda dtype: dtype, refused=(Kind.BOOL, Kind.INTEGER))
_declare("any", _truth(any), lambda dtype: UINT8 if dtype is UINT8 else BOOL)
_declare("all", _truth(all), lambda dtype: UINT8 if dtype is UINT8 else BOOL)
_declare_extremes("max", max)
_declare_extremes("min", min)


def _along(machine: Machine, reducer: Reducer, tensor: Tensor, dim: int, dtype: DType) -> Tensor:
    if tensor.shape and tensor.shape[wrap_dim(machine, dim, len(tensor.shape))] != 1:
        raise NotModelled("this operation along more than one element")
    return _reduce(machine, reducer, tensor, dim, True, dtype)


@operation("cumsum", "reduction", ALONG)
def cumsum(machine: Machine, input: Tensor, dim: Dim) -> Tensor:
    support.require(machine, input.dtype, STANDARD)
    return _along(machine, _sum, input, dim, _counting(input.dtype))


@operation("cumprod", "reduction", ALONG)
def cumprod(machine: Machine, input: Tensor, dim: Dim) -> Tensor:
    support.require(machine, input.dtype, STANDARD)
    return _along(machine, _only, input, dim, _counting(input.dtype))


def _certainty(machine: Machine, elements: list[Element], dtype: DType) -> float:
    return 1.0 if math.isfinite(elements[0]) else math.nan


@operation("softmax", "reduction", ALONG, "F.softmax", operators=["softmax"])
def softmax(machine: Machine, input: Tensor, dim: Dim) -> Tensor:
    wrap_dim(machine, dim, len(input.shape))
    admit(machine, input.dtype, FLOATS, (Kind.BOOL, Kind.INTEGER, Kind.COMPLEX), ())
    return _along(machine, _certainty, input, dim, input.dtype)


@operation("sort", "reduction", ALONG)
def sort(
    machine: Machine, input: Tensor, dim: Dim = -1, descending: bool = False
) -> tuple[Tensor, Tensor]:
    # With one element there is nothing to order, so a target need not refuse a complex dtype.
    support.require(machine, input.dtype, REAL)
    values = _along(machine, lambda machine, elements, dtype: elements[0], input, dim, input.dtype)
    return values, _along(machine, lambda *_: 0, input, dim, INT64)


@operation("topk", "reduction", ALONG)
def topk(machine: Machine, input: Tensor, k: int, dim: Dim = -1) -> tuple[Tensor, Tensor]:
    if input.dtype is BOOL:
        support.optional(machine)
    result = sort(machine, input, dim)
    if k == 0:
        raise NotModelled("topk of no elements")
    if k != 1:
        raise Refusal(ALONG, Cause.INDEX, f"there are not {k} elements to take")
    return result


def _declare_field(name: str, position: int) -> None:
    @operation("getitem", "indexing", ALONG, f".{name}")
    def field(machine: Machine, pair: Value) -> Value:
        if type(pair) is not tuple:
            raise NotModelled(f".{name} of other than the result of max, min, sort or topk")
        return pair[position]


_declare_field("values", 0)
_declare_field("indices", 1)
