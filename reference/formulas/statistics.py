"""Deviations, quantiles and histograms, and the trapezoid rule and finite differences."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

from zerodim.reference.formulas.arrays import Array, Dims, NoFormula, each, mean, total, variance
from zerodim.reference.formulas.functions import sqrt
from zerodim.reference.formulas.intervals import Interval, hull
from zerodim.reference.formulas.table import Over, declare
from zerodim.reference.rules import Rule, documented

STATISTIC = Rule(
    "formula.statistic",
    "std, std_mean, var_mean, quantile, histc, the trapezoid rules and gradient with an even "
    "spacing give what their documented formulas may give. Where rounding leaves a rank or a bin "
    "open, either may be taken.",
    documented("The page of each."),
)

Values = Sequence[Interval]


def var_mean(
    input: Array,
    dim: Dims = None,
    unbiased: bool = True,
    correction: float | None = None,
    **_: object,
) -> tuple[Values, Values]:
    slices, lost = input.slices(dim), float(unbiased) if correction is None else correction
    return [variance(numbers, lost) for numbers in slices], list(map(mean, slices))


def std_mean(
    input: Array,
    dim: Dims = None,
    unbiased: bool = True,
    correction: float | None = None,
    **_: object,
) -> tuple[Values, Values]:
    variances, means = var_mean(input, dim, unbiased, correction)
    return list(map(sqrt, variances)), means


_RANKS: dict[str, Callable[[float], float]] = {
    "linear": float,
    "lower": math.floor,
    "higher": math.ceil,
    "nearest": round,
    "midpoint": lambda rank: (math.floor(rank) + math.ceil(rank)) / 2,
}


def quantile(
    input: Array, q: Array | float, dim: Dims = None, interpolation: str = "linear", **_: object
) -> Values:
    def at_rank(ordered: Values, rank: float) -> Interval:
        rank = _RANKS[interpolation](min(max(rank, 0), len(ordered) - 1))
        low, high = ordered[math.floor(rank)], ordered[math.ceil(rank)]
        # The interpolation may start from either end.
        return hull((low + (high - low) * (rank % 1), high - (high - low) * (1 - rank % 1)))

    if not input.items or (isinstance(q, Array) and len(q.shape) > 1):
        raise NoFormula
    slices = [sorted(numbers, key=lambda x: x.value) for numbers in input.slices(dim)]
    shares = q.items if isinstance(q, Array) else [input.items[0].of(q)]
    return [
        hull(at_rank(ordered, rank) for rank in (share * (len(ordered) - 1)).ends)
        for share in shares
        for ordered in slices
    ]


def histc(input: Array, bins: int = 100, **bounds: float) -> Values:
    numbers = [x.value for x in input.items]
    low, high = bounds.get("min", 0), bounds.get("max", 0)
    if low == high and numbers:
        low, high = min(numbers), max(numbers)
    if not (low < high and numbers):
        raise NoFormula
    certain, possible = [0] * bins, [0] * bins
    for x in input.items:
        if (x < low) or (x > high):
            continue
        place = ((x - low) * bins / (x.of(high) - low)).widened(2 * bins * x.form.epsilon)
        if place.has_nan or place.size == math.inf:
            raise NoFormula
        first, last = (min(max(math.floor(end), 0), bins - 1) for end in (place.low, place.high))
        for at in range(first, last + 1):
            possible[at] += 1
        certain[first] += first == last and (x < low) is False and (x > high) is False
    form = input.items[0].form
    return [Interval(float(a), float(b), form) for a, b in zip(certain, possible, strict=True)]


def _areas(y: Array, x: Array | None, dx: float, dim: int) -> list[list[Interval]]:
    """Of the trapezoids of each slice."""
    heights = y.slices(dim)
    if x is None:
        # The kernel may sum the heights first, and take half of the outer two off again.
        return [[(a + b) * dx / 2 for a, b in pairwise(own)] for own in heights]
    if len(x.shape) == 1 and y.shape:
        places = [list(x.items)] * len(heights)
    else:
        places = each(lambda place, _: place, x.broadcast_to(y.shape), y).slices(dim)
    if any(len(own) != len(at) for own, at in zip(heights, places, strict=True)):
        raise NoFormula
    return [
        [
            (a + b) * (end - start) / 2
            for (a, b), (start, end) in zip(*map(pairwise, pair), strict=True)
        ]
        for pair in zip(heights, places, strict=True)
    ]


def trapezoid(y: Array, x: Array | None = None, dx: float = 1, dim: int = -1) -> Values:
    sums = list(map(total, _areas(y, x, dx, dim)))
    if x is not None:
        return sums
    # The kernel sums the heights, and takes half of the outer two off again, which may cancel.
    plain = [(total(own) - (own[0] + own[-1]) / 2) * dx for own in y.slices(dim)]
    return list(map(hull, zip(sums, plain, strict=True)))


def cumulative_trapezoid(y: Array, x: Array | None = None, dx: float = 1, dim: int = -1) -> Values:
    if not (y.shape and y.items):
        raise NoFormula
    rows, shape = _areas(y, x, dx, dim), list(y.shape)
    shape[dim] -= 1
    sums = ([total(areas[: at + 1]) for at in range(len(areas))] for areas in rows)
    return Array(tuple(shape), y.items[: math.prod(shape)]).along(dim, lambda _: next(sums)).items


def _differences(y: Values, step: float, edge_order: int) -> Values:
    inner = [(after - before) / step / 2 for before, after in zip(y, y[2:], strict=False)]
    if edge_order == 1:
        return [(y[1] - y[0]) / step, *inner, (y[-1] - y[-2]) / step]
    first = total([-1.5 * y[0], 2 * y[1], -0.5 * y[2]])
    last = total([0.5 * y[-3], -2 * y[-2], 1.5 * y[-1]])
    return [first / step, *inner, last / step]


def gradient(
    input: Array,
    spacing: float | Sequence[float | Array] | None = None,
    dim: Dims = None,
    edge_order: int = 1,
) -> tuple[Values, ...]:
    dims = [dim] if isinstance(dim, int) else range(len(input.shape)) if dim is None else dim
    steps = (
        spacing
        if isinstance(spacing, Sequence)
        else [1 if spacing is None else spacing] * len(dims)
    )
    results = []
    for own, step in zip(dims, steps, strict=False):
        if isinstance(step, Array):
            raise NoFormula
        results.append(
            input.along(own, partial(_differences, step=step, edge_order=edge_order)).items
        )
    return tuple(results)


declare(
    STATISTIC,
    Over.ARRAYS,
    {
        "cumulative_trapezoid": cumulative_trapezoid,
        "gradient": gradient,
        "histc": histc,
        "quantile nanquantile": quantile,
        "std std_mean": std_mean,
        "trapezoid trapz": trapezoid,
        "var_mean": var_mean,
    },
)
