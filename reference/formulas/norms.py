"""Vector norms, and the distances that are made of them."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import combinations

from zerodim.reference.formulas.arrays import (
    Array,
    Dims,
    NoFormula,
    each,
    integers,
    magnitudes,
    norm,
    power,
    total,
)
from zerodim.reference.formulas.intervals import Interval, greatest, hull, where
from zerodim.reference.formulas.matrices import matrix_norm
from zerodim.reference.formulas.table import Over, Written, declare
from zerodim.reference.rules import Rule, documented

NORM = Rule(
    "formula.norm",
    "A vector norm of order p is the p-th root of the sum of the p-th powers of the magnitudes, "
    "their greatest or least for an infinite p, and the count of those that are not zero for 0. "
    "Distances, their gradients, cosine_similarity and renorm are built from it. renorm may add "
    "1e-7 to the norm.",
    documented("The documentation of torch.linalg.vector_norm, and of each of the others."),
)

Values = Sequence[Interval]
_MOST_ROWS = 25
"""With more, cdist takes a Euclidean distance from a matrix product, which cancels."""


def vector_norm(
    input: Array,
    p: float | None = None,
    ord: float = 2,
    dim: Dims = None,
    keepdim: bool = False,
    **_: object,
) -> Array:
    sizes = input if input.imag is None else magnitudes(input)
    return sizes.reduced(dim, partial(norm, p=ord if p is None else p), keepdim)


def linalg_norm(
    input: Array,
    ord: float | str | None = None,
    dim: Dims = None,
    keepdim: bool = False,
    **_: object,
) -> Array:
    dims = [dim] if isinstance(dim, int) else dim or range(len(input.shape))
    if ord is not None and len(dims) == 2:
        return matrix_norm(input, ord, dims, keepdim)
    if isinstance(ord, str):
        raise NoFormula
    return vector_norm(input, ord, dim=dim, keepdim=keepdim)


def power_sum(
    input: Array, ord: float = 2, dim: Dims = None, keepdim: bool = False, **_: object
) -> Array:
    if not 0 < abs(ord) < math.inf:
        raise NoFormula
    return each(lambda x: power(abs(x), ord), input).reduced(dim, total, keepdim)


def _distance(one: Values, other: Values, p: float) -> Interval:
    if p < 0:
        raise NoFormula
    return norm(list(map(Interval.__sub__, one, other)), p)


def dist(input: Array, other: Array, p: float = 2) -> Array:
    return vector_norm(each(Interval.__sub__, input, other), p)


def complex_dist(input: Array, other: Array, p: float = 2) -> Array:
    real, imag = map(partial(each, Interval.__sub__), input.parts, other.parts)
    return vector_norm(real._replace(imag=imag.items), p)


def cdist(x1: Array, x2: Array, p: float = 2, compute_mode: int | None = None) -> Array:
    if min(len(x1.shape), len(x2.shape)) < 2 or x1.shape[:-2] != x2.shape[:-2]:
        raise NoFormula
    heights = x1.shape[-2], x2.shape[-2]
    if p == 2 and (compute_mode == 1 or (not compute_mode and max(heights) > _MOST_ROWS)):
        raise NoFormula
    others = x2.slices(-1)
    distances = [
        _distance(row, other, p)
        for at, row in enumerate(x1.slices(-1))
        for other in others[at // heights[0] * heights[1] :][: heights[1]]
    ]
    return Array((*x1.shape[:-2], *heights), distances)


def pdist(input: Array, p: float = 2) -> Array:
    distances = [_distance(one, other, p) for one, other in combinations(input.slices(-1), 2)]
    return Array((len(distances),), distances)


def _slope(gap: Interval, distance: Interval, p: float) -> Interval:
    """Of a distance, by one of the differences that it is made of."""
    if not distance.value >= 0 or (0 in gap and gap.value != 0):
        raise NoFormula
    if p == 0 or gap.value == 0:
        return gap.of(0)
    sign = gap.of(math.copysign(1, gap.low))
    if p == math.inf:
        return sign * where(
            abs(gap) < distance, gap.of(0), where(abs(gap) > distance, gap.of(0), 1)
        )
    if p == 1 or distance.value == 0:
        return sign * (p == 1)
    # A kernel may take each power apart, and the one of the difference in two steps.
    sizes = power(abs(gap), p - 1), abs(gap) * power(abs(gap), p - 2)
    return sign * hull(sizes) / power(distance, p - 1)


def _by_distances(
    row: Values, others: Iterable[tuple[Values, Interval, Interval]], p: float
) -> Values:
    """`others` have a row, its distance from this one, and the gradient of that."""
    terms = [
        [grad * _slope(x - y, distance, p) for x, y in zip(row, other, strict=True)]
        for other, distance, grad in others
    ]
    return [total([own[at] for own in terms]) for at in range(len(row))]


def cdist_backward(grad_output: Array, x1: Array, x2: Array, p: float, cdist: Array) -> Array:
    if min(len(x1.shape), len(x2.shape)) < 2 or not (x1.items and x2.items and p >= 0):
        raise NoFormula
    *batch, height, width = x1.shape
    count = x2.shape[-2]
    if x2.shape != (*batch, count, width) or {grad_output.shape, cdist.shape} != {
        (*batch, height, count)
    }:
        raise NoFormula
    others = x2.slices(-1)
    rows = (
        zip(others[at // height * count :][:count], *own, strict=True)
        for at, own in enumerate(zip(cdist.slices(-1), grad_output.slices(-1), strict=True))
    )
    return x1.along(-1, lambda row: _by_distances(row, next(rows), p))


def pdist_backward(grad_output: Array, input: Array, p: float, pdist: Array) -> Array:
    rows = input.slices(-1)
    pairs = list(combinations(range(len(rows)), 2))
    if not (len(input.shape) == 2 and grad_output.shape == pdist.shape == (len(pairs),) and p >= 0):
        raise NoFormula
    others: list[list[tuple[Values, Interval, Interval]]] = [[] for _ in rows]
    for (first, second), distance, own in zip(pairs, pdist.items, grad_output.items, strict=True):
        others[first].append((rows[second], distance, own))
        others[second].append((rows[first], distance, own))
    remaining = iter(others)
    return input.along(1, lambda row: _by_distances(row, next(remaining), p))


def pairwise_distance(
    x1: Array, x2: Array, p: float = 2, eps: float = 1e-6, keepdim: bool = False
) -> Array:
    return vector_norm(each(lambda x, y: x - y + eps, x1, x2), p, dim=-1, keepdim=keepdim)


def cosine_similarity(x1: Array, x2: Array, dim: int = 1, eps: float = 1e-8) -> Array:
    def unit(numbers: list[Interval]) -> Values:
        length = norm(numbers, 2)
        return [x / greatest([length, length.of(eps)]) for x in numbers]

    first, second = each(lambda x, _: x, x1, x2), each(lambda _, y: y, x1, x2)
    products = each(Interval.__mul__, first.along(dim, unit), second.along(dim, unit))
    return products.reduced(dim, total)


def renorm(input: Array, p: float, dim: int, maxnorm: float) -> Array:
    def limited(numbers: list[Interval]) -> Values:
        length = norm(numbers, p)
        divisor = Interval(length.low, (length + 1e-7).high, length.form)
        return [where(length > maxnorm, x * (maxnorm / divisor), x) for x in numbers]

    rank = len(input.shape)
    return input.along([other for other in range(rank) if other != dim % rank], limited)


def embedding_renorm(input: Array, indices: Array, max_norm: float, norm_type: float) -> Written:
    if len(input.shape) != 2:
        raise NoFormula
    chosen = {index % input.shape[0] for index in integers(indices.items)}
    limited = renorm(input, norm_type, 0, max_norm).items
    rows = (at // input.shape[1] for at in range(len(limited)))
    new = [(limited if row in chosen else input.items)[at] for at, row in enumerate(rows)]
    return Written((), {"self": new})


declare(
    NORM,
    Over.ARRAYS,
    {
        "_cdist_backward": cdist_backward,
        "_pdist_backward": pdist_backward,
        "cdist _cdist_forward": cdist,
        "cosine_similarity": cosine_similarity,
        "dist": dist,
        "embedding_renorm_": embedding_renorm,
        "linalg__powsum": power_sum,
        "linalg_norm": linalg_norm,
        "norm linalg_vector_norm": vector_norm,
        "pairwise_distance": pairwise_distance,
        "pdist _pdist_forward": pdist,
        "renorm": renorm,
    },
)
declare(
    NORM,
    Over.COMPLEX_ARRAYS,
    {"dist": complex_dist, "linalg_norm": linalg_norm, "norm linalg_vector_norm": vector_norm},
)
