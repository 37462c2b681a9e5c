"""Deviations, quantiles and cumulative sums, and the trapezoid rule and finite differences."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise

from zerodim.reference.formulas.arrays import (
    Array,
    Dims,
    NoFormula,
    each,
    mean,
    single,
    total,
    variance,
)
from zerodim.reference.formulas.functions import exp, log1p, sqrt
from zerodim.reference.formulas.intervals import Interval, greatest, hull
from zerodim.reference.formulas.table import Over, declare
from zerodim.reference.rules import Rule, documented

STATISTIC = Rule(
    "formula.statistic",
    "std, std_mean, var_mean, cov, quantile, logcumsumexp, the trapezoid rules and gradient "
    "give what their documented formulas may give. Where rounding leaves a rank "
    "open, either may be taken.",
    documented("The page of each."),
)

Values = Sequence[Interval]


def _variance(numbers: Values, correction: float) -> Interval:
    """Without a degree of freedom, the documented formula divides by zero."""
    if len(numbers) == 1 <= correction:
        return numbers[0].of(math.nan)
    if 1 < len(numbers) <= correction and variance(numbers) > 0:
        return numbers[0].of(math.inf)
    return variance(numbers, correction)


def var_mean(
    input: Array,
    dim: Dims = None,
    unbiased: bool = True,
    correction: float | None = None,
    keepdim: bool = False,
) -> tuple[Array, Array]:
    spread = partial(_variance, correction=float(unbiased) if correction is None else correction)
    if input.imag is None:
        return input.reduced(dim, spread, keepdim), input.reduced(dim, mean, keepdim)
    spreads, (real, imag) = (
        [part.reduced(dim, reduce, keepdim) for part in input.parts] for reduce in (spread, mean)
    )
    return each(Interval.__add__, *spreads), real._replace(imag=imag.items)


def std_mean(
    input: Array,
    dim: Dims = None,
    unbiased: bool = True,
    correction: float | None = None,
    keepdim: bool = False,
) -> tuple[Array, Array]:
    variances, means = var_mean(input, dim, unbiased, correction, keepdim)
    return each(sqrt, variances), means


def covariance(
    input: Array, correction: int = 1, fweights: Array | None = None, aweights: Array | None = None
) -> Array:
    rows = input.slices(-1)
    if not input.items:
        raise NoFormula
    ones = [input.items[0].of(1)] * len(rows[0])
    counts, shares = (given.items if given else ones for given in (fweights, aweights))
    weights = list(map(Interval.__mul__, counts, shares))

    def weighted(numbers: Values) -> Interval:
        return total(list(map(Interval.__mul__, weights, numbers)))

    whole = total(weights)
    freedom = whole - correction * weighted(shares) / whole
    if not freedom > 0:
        raise NoFormula
    centred = [[x - weighted(row) / whole for x in row] for row in rows]
    items = [
        weighted(list(map(Interval.__mul__, one, other))) / freedom
        for one in centred
        for other in centred
    ]
    return Array((len(rows), len(rows)) if len(rows) > 1 else (), items)


def log_cumulative_sum(input: Array, dim: int) -> Array:
    def step(sum: Interval, x: Interval) -> Interval:
        return greatest([sum, x]) + log1p(exp(-abs(sum - x)))

    # A device joins the terms in another order, which makes as many errors of the same size.
    def sums(numbers: list[Interval]) -> Values:
        error = 2 * sum((x.size + 1) * x.form.epsilon for x in numbers)
        return [own.widened(error) for own in accumulate(numbers, step)]

    return input.along(dim, sums)


_RANKS: dict[str, Callable[[float], float]] = {
    "linear": float,
    "lower": math.floor,
    "higher": math.ceil,
    "nearest": round,
    "midpoint": lambda rank: (math.floor(rank) + math.ceil(rank)) / 2,
}


def quantile(
    input: Array,
    q: Array | float,
    dim: Dims = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    skips_nan: bool = False,
) -> Array:
    def at_rank(ordered: Values, rank: float) -> Interval:
        rank = _RANKS[interpolation](min(max(rank, 0), len(ordered) - 1))
        low, high = ordered[math.floor(rank)], ordered[math.ceil(rank)]
        # The interpolation may start from either end.
        return hull((low + (high - low) * (rank % 1), high - (high - low) * (1 - rank % 1)))

    if not input.items or (isinstance(q, Array) and len(q.shape) > 1):
        raise NoFormula

    def of_slice(share: Interval, numbers: Values) -> Interval:
        ordered = sorted((x for x in numbers if x.ends), key=lambda x: x.low)
        if not ordered or (len(ordered) < len(numbers) and not skips_nan):
            return share.of(math.nan)
        return hull(at_rank(ordered, rank) for rank in (share * (len(ordered) - 1)).ends)

    shares = q if isinstance(q, Array) else single(input.items[0].of(q))
    if any(share.has_nan for share in shares.items):
        raise NoFormula
    found = [of_slice(share, numbers) for share in shares.items for numbers in input.slices(dim)]
    return Array((*shares.shape, *input.without(dim, keepdim)), found)


def _areas(y: Array, x: Array | None, dx: float, dim: int) -> list[list[Interval]]:
    """Of the trapezoids of each slice."""
    heights = y.slices(dim)
    if x is None:
        # The kernel may sum the heights first, and take half of the outer two off again.
        return [[(a + b) * dx / 2 for a, b in pairwise(own)] for own in heights]
    if len(x.shape) == 1 and y.shape:
        places = [list(x.items)] * len(heights)
    else:
        # Differences are taken before they are broadcast, so each slice needs all its places.
        padded = (1,) * (len(y.shape) - len(x.shape)) + x.shape
        if y.shape and padded[dim] != y.shape[dim]:
            raise NoFormula
        places = x.broadcast_to(y.shape).slices(dim)
    if any(len(own) != len(at) for own, at in zip(heights, places, strict=True)):
        raise NoFormula
    return [
        [
            (a + b) * (end - start) / 2
            for (a, b), (start, end) in zip(*map(pairwise, pair), strict=True)
        ]
        for pair in zip(heights, places, strict=True)
    ]


def trapezoid(y: Array, x: Array | None = None, dx: float = 1, dim: int = -1) -> Array:
    if not y.items:
        raise NoFormula
    sums = Array(y.without(dim), list(map(total, _areas(y, x, dx, dim))))
    if x is not None:
        return sums
    # The kernel sums the heights, and takes half of the outer two off again, which may cancel.
    plain = y.reduced(dim, lambda own: (total(own) - (own[0] + own[-1]) / 2) * dx)
    return each(lambda *both: hull(both), sums, plain)


def cumulative_trapezoid(y: Array, x: Array | None = None, dx: float = 1, dim: int = -1) -> Array:
    if not (y.shape and y.items):
        raise NoFormula
    rows, shape = _areas(y, x, dx, dim), list(y.shape)
    shape[dim] -= 1
    sums = ([total(areas[: at + 1]) for at in range(len(areas))] for areas in rows)
    return Array(tuple(shape), y.items[: math.prod(shape)]).along(dim, lambda _: next(sums))


def _differences(y: Values, step: float, edge_order: int) -> Values:
    inner = [(after - before) / step / 2 for before, after in zip(y, y[2:], strict=False)]
    if edge_order == 1:
        return [(y[1] - y[0]) / step, *inner, (y[-1] - y[-2]) / step]
    first = total([-1.5 * y[0], 2 * y[1], -0.5 * y[2]])
    last = total([0.5 * y[-3], -2 * y[-2], 1.5 * y[-1]])
    return [first / step, *inner, last / step]


def _uneven_differences(y: Values, places: Values, edge_order: int) -> Values:
    def slope(first: int, at: int) -> Interval:
        """Of the parabola through three points, at one of them."""
        three, terms = range(first, first + 3), []
        for own in three:
            one, other = (places[rest] for rest in three if rest != own)
            weight = total([places[at] - one, places[at] - other])
            # A kernel adds two gaps to get the wide one.
            divisor = (places[own] - one) * (places[own] - other)
            terms.append(weight / divisor.widened(2 * divisor.form.epsilon * divisor.size) * y[own])
        return total(terms)

    last = len(y) - 1
    if len(places) != len(y) or not all(end > start for start, end in pairwise(places)):
        raise NoFormula
    inner = [slope(at - 1, at) for at in range(1, last)]
    if edge_order == 2:
        return [slope(0, 0), *inner, slope(last - 2, last)]
    start, end = ((y[at + 1] - y[at]) / (places[at + 1] - places[at]) for at in (0, last - 1))
    return [start, *inner, end]


def gradient(
    input: Array,
    spacing: float | Sequence[float | Array] | None = None,
    dim: Dims = None,
    edge_order: int = 1,
) -> tuple[Array, ...]:
    dims = [dim] if isinstance(dim, int) else range(len(input.shape)) if dim is None else dim
    steps = (
        spacing
        if isinstance(spacing, Sequence)
        else [1 if spacing is None else spacing] * len(dims)
    )
    results = []
    for own, step in zip(dims, steps, strict=False):
        if isinstance(step, Array):
            differences = partial(_uneven_differences, places=step.items, edge_order=edge_order)
        else:
            differences = partial(_differences, step=step, edge_order=edge_order)
        results.append(input.along(own, differences))
    return tuple(results)


declare(
    STATISTIC,
    Over.ARRAYS,
    {
        "cov": covariance,
        "cumulative_trapezoid": cumulative_trapezoid,
        "gradient": gradient,
        "logcumsumexp _logcumsumexp": log_cumulative_sum,
        "nanquantile": partial(quantile, skips_nan=True),
        "quantile": quantile,
        "std std_mean": std_mean,
        "trapezoid trapz": trapezoid,
        "var_mean": var_mean,
    },
)
declare(STATISTIC, Over.COMPLEX_ARRAYS, {"std std_mean": std_mean, "var_mean": var_mean})
