"""Matrix norms, and the operators that take a tolerance for singular values."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from mpmath import matrix

from zerodim.reference.formulas.arrays import Array, NoFormula, magnitudes, norm, single, total
from zerodim.reference.formulas.functions import as_double, mp
from zerodim.reference.formulas.intervals import Interval, clamp, greatest, least, where
from zerodim.reference.formulas.table import Over, declare
from zerodim.reference.numeric.dtypes import INT64
from zerodim.reference.rules import Rule, documented

EPSILONS = 16
MOST_SIDE = 8
"""mpmath takes too long for greater matrices."""

MATRIX = Rule(
    "formula.matrix",
    "A matrix norm, a condition number, a rank and a pseudoinverse are as documented for their "
    f"order or tolerances, for up to {MOST_SIDE} rows and columns. A singular value may be off by "
    f"{EPSILONS} epsilons of the greatest for each row or column, and an inverse by what an error "
    "of that size in the matrix makes.",
    documented("Their pages in torch.linalg. LAPACK's guide gives error bounds of this form."),
)

Order = float | str
Tolerance = Array | float | None


class Decomposed(NamedTuple):
    left: matrix
    values: matrix
    right: matrix
    error: Interval
    """What the decomposition may have added to the matrix, by its norm."""

    @property
    def singular(self) -> list[Interval]:
        exact = (Interval.exactly(as_double(value), self.error.form) for value in self.values)
        return [clamp(value.widened(self.error.high), 0, math.inf) for value in exact]

    def inverse(self, rank: int) -> Array:
        """From so many of the singular values."""
        shape, error = (self.right.cols, self.left.rows), 0.0
        if rank:
            last, after = [*self.singular, self.error.of(0)][rank - 1 : rank + 1]
            if not last > 2 * after + self.error:
                raise NoFormula
            error = (4 * self.error / (last * last)).high
        exact = (
            mp.fsum(self.right[at, i] * self.left[j, at] / self.values[at] for at in range(rank))
            for i in range(shape[0])
            for j in range(shape[1])
        )
        return Array(shape, [self.error.of(as_double(x)).widened(error) for x in exact])


def _decomposed(square: Array) -> Decomposed:
    side = max(square.shape)
    if square.imag or side > MOST_SIDE or not all(math.isfinite(x.value) for x in square.items):
        raise NoFormula
    left, values, right = mp.svd_r(mp.matrix([[x.value for x in row] for row in square.slices(1)]))
    form = square.items[0].form
    error = Interval.exactly(EPSILONS * side * form.epsilon * as_double(values[0]), form)
    return Decomposed(left, values, right, error)


def _matrices(input: Array, dim: Sequence[int] = (-2, -1)) -> list[Array]:
    """Each has the lesser of the two dimensions for its rows."""
    if len(input.shape) < 2 or not input.items:
        raise NoFormula
    rows, columns = (input.shape[own] for own in sorted(own % len(input.shape) for own in dim))
    return [Array((rows, columns), own) for own in input.slices(dim)]


def _norm(square: Array, ord: Order, rows: int = 0) -> Interval:
    if ord == "fro":
        return norm(square.items, 2)
    if isinstance(ord, str):
        return total(_decomposed(square).singular)
    if abs(ord) == 2:
        sizes = _decomposed(square).singular
    else:
        sums = square.reduced(rows if abs(ord) == 1 else 1 - rows, partial(norm, p=1))
        sizes = list(sums.items)
    return greatest(sizes) if ord > 0 else least(sizes)


def matrix_norm(
    input: Array,
    ord: Order = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    **_: object,
) -> Array:
    if input.imag is not None:
        if ord in ("nuc", 2, -2):
            raise NoFormula
        input = magnitudes(input)
    squares = _matrices(input, dim)
    first, second = (own % len(input.shape) for own in dim)
    norms = [_norm(square, ord, rows=first > second) for square in squares]
    return Array(input.without(dim, keepdim), norms)


def condition_number(input: Array, p: Order | None = None) -> Array:
    def of(square: Array) -> Interval:
        parts = _decomposed(square)
        first, last = parts.singular[0], parts.singular[-1]
        if p is None or p in (2, -2):
            return last / first if p == -2 else first / last
        if p == "nuc":
            return total(parts.singular) * total([1 / value for value in parts.singular])
        return _norm(square, p) * _norm(parts.inverse(len(parts.singular)), p)

    return Array(input.shape[:-2], list(map(of, _matrices(input))))


def _with_ranks(
    input: Array, atol: Tolerance, rtol: Tolerance, hermitian: bool
) -> list[tuple[Decomposed, Interval]]:
    squares, found = _matrices(input), []
    zero = input.items[0].of(0)

    def of_each(tolerance: Tolerance) -> Sequence[Interval]:
        given = tolerance if isinstance(tolerance, Array) else single(zero.of(tolerance or 0))
        return given.broadcast_to(input.shape[:-2]).items

    for square, absolute, relative in zip(squares, of_each(atol), of_each(rtol), strict=True):
        if rtol is None:
            default = max(square.shape) * zero.form.epsilon
            relative = where(absolute > 0, zero, default)
        parts = _decomposed(_from_lower_half(square) if hermitian else square)
        limit = greatest([absolute, relative * parts.singular[0]])
        found.append((parts, sum((where(x > limit, x.of(1), 0) for x in parts.singular), zero)))
    return found


def _from_lower_half(square: Array) -> Array:
    rows, places = square.slices(1), range(square.shape[0])
    return Array(square.shape, [rows[max(i, j)][min(i, j)] for i in places for j in places])


def rank(
    input: Array,
    tol: Tolerance = None,
    atol: Tolerance = None,
    rtol: Tolerance = None,
    hermitian: bool = False,
) -> Array:
    if tol is not None:
        atol, rtol = tol, 0
    ranked = _with_ranks(input, atol, rtol, hermitian)
    return Array(input.shape[:-2], [count for _, count in ranked], dtype=INT64)


def pseudoinverse(
    input: Array,
    rcond: Tolerance = None,
    atol: Tolerance = None,
    rtol: Tolerance = None,
    hermitian: bool = False,
) -> Array:
    items: list[Interval] = []
    for parts, count in _with_ranks(input, atol, rtol if rcond is None else rcond, hermitian):
        if count.low != count.high:
            raise NoFormula
        items += parts.inverse(int(count.value)).items
    return Array((*input.shape[:-2], input.shape[-1], input.shape[-2]), items)


declare(
    MATRIX,
    Over.ARRAYS,
    {
        "linalg_cond": condition_number,
        "linalg_matrix_norm": matrix_norm,
        "linalg_matrix_rank": rank,
        "linalg_pinv": pseudoinverse,
        "pinverse": partial(pseudoinverse, rcond=1e-15),
    },
)
declare(MATRIX, Over.COMPLEX_ARRAYS, {"linalg_matrix_norm": matrix_norm})
