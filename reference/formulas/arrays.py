"""Tensors of intervals, for the formulas of operators that are not pointwise."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from zerodim.reference.formulas.functions import INF, exp, log, sqrt
from zerodim.reference.formulas.intervals import Interval, greatest, least, where
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.numeric.formats import DOUBLE
from zerodim.reference.semantics import layout
from zerodim.reference.semantics.layout import Shape

MOST_ELEMENTS = 256

Dims = int | Sequence[int] | None
"""None, or no dimension at all, stands for every one."""


class NoFormula(Exception):
    """The formula does not say what these arguments give."""


class Array(NamedTuple):
    shape: Shape
    items: Sequence[Interval]
    """In row-major order."""
    imag: Sequence[Interval] | None = None
    """Of a complex tensor, whose real parts are the `items`."""
    dtype: DType | None = None
    """Of a result that counts or decides."""

    @property
    def parts(self) -> tuple["Array", "Array"]:
        """Real and imaginary."""
        imag = self.imag or [x.of(0) for x in self.items]
        return Array(self.shape, self.items), Array(self.shape, imag)

    def broadcast_to(self, shape: Shape) -> "Array":
        if layout.broadcast(self.shape, shape) != shape:
            raise NoFormula
        strides = layout.broadcast_strides(self.shape, layout.contiguous_strides(self.shape), shape)
        return Array(shape, [self.items[at] for at in layout.offsets(shape, strides, 0)])

    def _chosen(self, dims: Dims) -> list[int]:
        rank = len(self.shape) or 1
        chosen = [dims] if isinstance(dims, int) else dims or range(rank)
        return sorted({dim % rank for dim in chosen})

    def without(self, dims: Dims, keepdim: bool = False) -> Shape:
        """The shape of a reduction."""
        inner = self._chosen(dims)
        kept = (dim for dim in range(len(self.shape)) if keepdim or dim not in inner)
        return tuple(1 if dim in inner else self.shape[dim] for dim in kept)

    def reduced(
        self, dims: Dims, reduce: Callable[[list[Interval]], Interval], keepdim: bool = False
    ) -> "Array":
        return Array(self.without(dims, keepdim), list(map(reduce, self.slices(dims))))

    def positions(self, dims: Dims) -> list[Sequence[int]]:
        """Of the items of each slice along `dims`, in the order of the other dimensions."""
        shape = self.shape or (1,)
        inner = self._chosen(dims)
        outer = [dim for dim in range(len(shape)) if dim not in inner]
        strides = layout.contiguous_strides(shape)

        def offsets(own: Sequence[int], start: int) -> Sequence[int]:
            sizes, steps = (tuple(of[dim] for dim in own) for of in (shape, strides))
            return layout.offsets(sizes, steps, start)

        return [offsets(inner, start) for start in offsets(outer, 0)]

    def slices(self, dims: Dims) -> list[list[Interval]]:
        return [[self.items[at] for at in own] for own in self.positions(dims)]

    def along(self, dims: Dims, change: Callable[[list[Interval]], Sequence[Interval]]) -> "Array":
        """With each slice replaced by one of the same length."""
        items = list(self.items)
        for own in self.positions(dims):
            for at, item in zip(own, change([self.items[at] for at in own]), strict=True):
                items[at] = item
        return Array(self.shape, items)


def integers(items: Sequence[Interval]) -> list[int]:
    """Labels, indices or lengths. One that the format would round has no single value."""
    if any(item.value % 1 for item in items):
        raise NoFormula
    return [int(item.value) for item in items]


def each(function: Callable[..., Interval], *arrays: Array) -> Array:
    shape = layout.broadcast(*(array.shape for array in arrays))
    if shape is None:
        raise NoFormula
    columns = (array.broadcast_to(shape).items for array in arrays)
    return Array(shape, list(map(function, *columns)))


def single(item: Interval) -> Array:
    return Array((), [item])


def total(terms: Sequence[Interval]) -> Interval:
    """In any order. Each addition may be off by an epsilon of all the terms."""
    if not terms:
        return Interval.exactly(0.0, DOUBLE)
    if not all(term.ends for term in terms):
        return terms[0].of(math.nan)
    if any(term.has_nan for term in terms):
        raise NoFormula
    if infinite := [term for term in terms if math.isinf(term.value)]:
        return sum(infinite, total([term for term in terms if term not in infinite]))
    if any(term.size > term.form.largest for term in terms):
        raise NoFormula
    form, size = terms[0].form, sum(term.size for term in terms)
    if len(terms) == 1:
        return terms[0]
    if 2 * size > form.largest:
        raise NoFormula
    low, high = math.fsum(term.low for term in terms), math.fsum(term.high for term in terms)
    error = len(terms) * form.epsilon * size
    is_positive = all(term.low >= 0 for term in terms)
    return Interval(max(low - error, 0.0) if is_positive else low - error, high + error, form)


def mean(terms: Sequence[Interval]) -> Interval:
    return total(terms) / len(terms)


def square(x: Interval) -> Interval:
    return abs(x) * abs(x)


def magnitudes(array: Array) -> Array:
    return each(lambda real, imag: sqrt(square(real) + square(imag)), *array.parts)


def power(x: Interval, exponent: float) -> Interval:
    """Of what is not negative."""
    if exponent in (1, 2, 0.5):
        return x if exponent == 1 else square(x) if exponent == 2 else sqrt(x)
    return exp(log(x) * exponent)


def norm(numbers: Sequence[Interval], p: float) -> Interval:
    sizes = list(map(abs, numbers))
    if not (sizes or 0 <= p < INF):
        raise NoFormula
    if math.isinf(p):
        return greatest(sizes) if p == INF else least(sizes)
    if p == 0:
        return total([where(x > 0, x.of(1), 0) if x.ends else x.of(1) for x in sizes])
    return power(total([power(size, p) for size in sizes]), 1 / p)


def variance(numbers: Sequence[Interval], correction: float = 0) -> Interval:
    if len(numbers) <= max(correction, 0):
        raise NoFormula
    centre = mean(numbers)
    squares = total([square(number - centre) for number in numbers])
    return squares / (len(numbers) - squares.of(correction))
