"""Vector norms, and the distances that are made of them."""

import math
from collections.abc import Sequence
from itertools import combinations

from zerodim.reference.formulas.arrays import Array, Dims, NoFormula, each, norm, power, total
from zerodim.reference.formulas.intervals import Interval, greatest, where
from zerodim.reference.formulas.table import Over, Written, declare
from zerodim.reference.rules import Rule, documented

NORM = Rule(
    "formula.norm",
    "A vector norm of order p is the p-th root of the sum of the p-th powers of the magnitudes, "
    "their greatest or least for an infinite p, and the count of those that are not zero for 0. "
    "Distances, cosine_similarity and renorm are built from it. renorm may add 1e-7 to the norm.",
    documented("The documentation of torch.linalg.vector_norm, and of each of the others."),
)

Values = Sequence[Interval]
_MOST_ROWS = 25
"""With more, cdist takes a Euclidean distance from a matrix product, which cancels."""


def vector_norm(
    input: Array, p: float | None = None, ord: float = 2, dim: Dims = None, **_: object
) -> Values:
    return [norm(numbers, ord if p is None else p) for numbers in input.slices(dim)]


def linalg_norm(
    input: Array, ord: float | str | None = None, dim: Dims = None, **_: object
) -> Values:
    """Of a matrix, only the default is a vector norm."""
    count = 1 if isinstance(dim, int) else len(dim or input.shape)
    if isinstance(ord, str) or (ord is not None and count != 1):
        raise NoFormula
    return vector_norm(input, ord, dim=dim)


def power_sum(input: Array, ord: float = 2, dim: Dims = None, **_: object) -> Values:
    if not 0 < abs(ord) < math.inf:
        raise NoFormula
    return [total([power(abs(x), ord) for x in numbers]) for numbers in input.slices(dim)]


def _distance(one: Values, other: Values, p: float) -> Interval:
    if p < 0:
        raise NoFormula
    return norm(list(map(Interval.__sub__, one, other)), p)


def dist(input: Array, other: Array, p: float = 2) -> Values:
    return [norm(each(Interval.__sub__, input, other).items, p)]


def cdist(x1: Array, x2: Array, p: float = 2, compute_mode: int | None = None) -> Values:
    if min(len(x1.shape), len(x2.shape)) < 2 or x1.shape[:-2] != x2.shape[:-2]:
        raise NoFormula
    heights = x1.shape[-2], x2.shape[-2]
    if p == 2 and (compute_mode == 1 or (not compute_mode and max(heights) > _MOST_ROWS)):
        raise NoFormula
    others = x2.slices(-1)
    return [
        _distance(row, other, p)
        for at, row in enumerate(x1.slices(-1))
        for other in others[at // heights[0] * heights[1] :][: heights[1]]
    ]


def pdist(input: Array, p: float = 2) -> Values:
    return [_distance(one, other, p) for one, other in combinations(input.slices(-1), 2)]


def pairwise_distance(x1: Array, x2: Array, p: float = 2, eps: float = 1e-6, **_: object) -> Values:
    return vector_norm(each(lambda x, y: x - y + eps, x1, x2), p, dim=-1)


def cosine_similarity(x1: Array, x2: Array, dim: int = 1, eps: float = 1e-8) -> Values:
    def unit(numbers: list[Interval]) -> Values:
        length = norm(numbers, 2)
        return [x / greatest([length, length.of(eps)]) for x in numbers]

    first, second = each(lambda x, _: x, x1, x2), each(lambda _, y: y, x1, x2)
    products = each(Interval.__mul__, first.along(dim, unit), second.along(dim, unit))
    return list(map(total, products.slices(dim)))


def renorm(input: Array, p: float, dim: int, maxnorm: float) -> Values:
    def limited(numbers: list[Interval]) -> Values:
        length = norm(numbers, p)
        divisor = Interval(length.low, (length + 1e-7).high, length.form)
        return [where(length > maxnorm, x * (maxnorm / divisor), x) for x in numbers]

    rank = len(input.shape)
    return input.along([other for other in range(rank) if other != dim % rank], limited).items


def embedding_renorm(input: Array, indices: Array, max_norm: float, norm_type: float) -> Written:
    if len(input.shape) != 2:
        raise NoFormula
    chosen = {index.value % input.shape[0] for index in indices.items}
    limited = renorm(input, norm_type, 0, max_norm)
    rows = (at // input.shape[1] for at in range(len(limited)))
    new = [(limited if row in chosen else input.items)[at] for at, row in enumerate(rows)]
    return Written((), {"self": new})


declare(
    NORM,
    Over.ARRAYS,
    {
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
