"""Histograms with bins of equal width."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from zerodim.reference.formulas.arrays import Array, NoFormula, each, total
from zerodim.reference.formulas.intervals import Interval, hull
from zerodim.reference.formulas.table import Over, Result, declare
from zerodim.reference.rules import Rule, documented

HISTOGRAM = Rule(
    "formula.histogram",
    "A histogram divides its range, or else that of its elements, into bins of equal width. A bin "
    "holds the count or the weight of its elements, or their density. Where rounding leaves an "
    "element's bin open, either may be taken.",
    documented("The documentation of torch.histc, histogram and histogramdd."),
)


class Bins(NamedTuple):
    """Along one axis."""

    number: int
    low: Interval
    high: Interval

    @property
    def edges(self) -> Array:
        width = (self.high - self.low) / self.number
        edges = (
            hull((self.low + width * at, self.high - width * (self.number - at)))
            for at in range(self.number + 1)
        )
        return Array((self.number + 1,), list(edges))

    def places(self, x: Interval) -> list[int | None]:
        """The bins that `x` may fall into. None is outside them all."""
        if x.has_nan or x < self.low or x > self.high:
            return [None]
        span = self.high - self.low
        place = (x - self.low) * self.number / span
        if place.has_nan or place.size == math.inf:
            raise NoFormula
        # A kernel may compare with the edges, which are rounded in proportion to their size.
        place = place.widened(
            2 * self.number * x.form.epsilon * (1 + max(self.low.size, self.high.size) / span.low)
        )
        first, last = (
            min(max(math.floor(end), 0), self.number - 1) for end in (place.low, place.high)
        )
        inside: list[int | None] = list(range(first, last + 1))
        return [*inside, None] if None in (x < self.low, x > self.high) else inside


def _bins(numbers: Sequence[Interval], count: int, ends: Sequence[float] | None) -> Bins:
    if not numbers or (not ends and any(x.has_nan for x in numbers)):
        raise NoFormula
    if not (ends or min(x.high for x in numbers) < max(x.low for x in numbers)):
        raise NoFormula
    low, high = ends or (min(x.low for x in numbers), max(x.high for x in numbers))
    found = Bins(count, numbers[0].of(low), numbers[0].of(high))
    if not found.low < found.high:
        raise NoFormula
    return found


def _counts(input: Array, axes: Sequence[Bins], weight: Array | None, density: bool) -> Array:
    shape, one = tuple(axis.number for axis in axes), input.items[0].of(1)
    points = Array((len(input.items) // len(axes), len(axes)), input.items).slices(1)
    if weight and len(weight.items) != len(points):
        raise NoFormula
    terms: dict[tuple[int | None, ...], list[Interval]] = {
        cell: [] for cell in product(*map(range, shape))
    }
    for point, share in zip(points, weight.items if weight else [one] * len(points), strict=True):
        cells = list(product(*map(Bins.places, axes, point)))
        for cell in terms.keys() & cells:
            terms[cell].append(share if len(cells) == 1 else share.or_also(0))
    counts = Array(shape, [total(own) if weight else sum(own, one.of(0)) for own in terms.values()])
    if not density:
        return counts
    whole = total(counts.items)
    for axis in axes:
        edges = axis.edges.items
        whole *= hull(map(Interval.__sub__, edges[1:], edges))
    return each(lambda count: count / whole, counts)


def histogramdd(
    input: Array,
    bins: int | Sequence[int | Array],
    range: Sequence[float] | None = None,
    weight: Array | None = None,
    density: bool = False,
) -> tuple[Array, tuple[Array, ...]]:
    if len(input.shape) < 2 or not input.items:
        raise NoFormula
    width, axes = input.shape[-1], []
    for at, count in enumerate([bins] * width if isinstance(bins, int) else bins):
        if not isinstance(count, int):
            raise NoFormula
        axes.append(_bins(input.items[at::width], count, range and range[2 * at : 2 * at + 2]))
    return _counts(input, axes, weight, density), tuple(axis.edges for axis in axes)


def histogram(
    input: Array,
    bins: int | Array = 100,
    range: Sequence[float] | None = None,
    weight: Array | None = None,
    density: bool = False,
) -> Result:
    column = Array((len(input.items), 1), input.items)
    counts, (edges,) = histogramdd(column, [bins], range, weight, density)
    return counts, edges


def histc(input: Array, bins: int = 100, min: float = 0, max: float = 0) -> Array:
    axis = _bins(input.items, bins, None if min == max else (min, max))
    return _counts(input, [axis], None, False)


declare(
    HISTOGRAM,
    Over.ARRAYS,
    {
        "_histogramdd_bin_edges": lambda **given: histogramdd(**given)[1],
        "histc": histc,
        "histogram": histogram,
        "histogramdd _histogramdd_from_bin_cts": histogramdd,
    },
)
