"""Hypothesis strategies for the parts of a case. Each shrinks towards the plainest value."""

import math
from functools import cache

from hypothesis import strategies as st

from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.numeric.encoding import decode
from zerodim.reference.numeric.formats import FloatFormat
from zerodim.reference.numeric.rounding import last_place
from zerodim.reference.semantics import layout
from zerodim.strategies.boundaries import around, boundaries, held_by
from zerodim.strategies.tensors import Layout, takes_neg


@cache
def _near_ties(form: FloatFormat) -> st.SearchStrategy[float]:
    """Left to itself, Hypothesis would hardly ever hit a midpoint."""

    def near_tie(code: int, which: int, sign: int) -> float:
        below = form.magnitude(code)
        tie = below + last_place(below, form) / 2
        if not math.isfinite(tie):
            return sign * below
        if which < 5 or not 2 <= tie < 2**64:
            return sign * around(tie)[which % 5]
        return sign * (int(below) + int(last_place(below, form)) // 2 + which - 6)

    return st.builds(
        near_tie, st.integers(0, form.largest_code), st.integers(0, 7), st.sampled_from((1, -1))
    )


@cache
def numbers(dtype: DType) -> st.SearchStrategy[Number]:
    if dtype.is_inexact:
        near = _near_ties(dtype.form)
    else:
        span = dtype.highest + 2
        near = st.integers(-span, span) | st.floats(-2.0 * span, 2.0 * span)
    reals = st.one_of(st.integers(-(2**63) - 2, 2**64 + 2), near, st.floats().map(_quiet))
    parts = reals.map(float)
    imaginary = parts if dtype.is_complex else st.sampled_from((0.0, -0.0, 1.0))
    return st.one_of(
        reals, st.sampled_from(boundaries(dtype)), st.builds(complex, parts, imaginary)
    )


def _quiet(number: float) -> float:
    return number if number == number else math.nan


@cache
def elements(dtype: DType) -> st.SearchStrategy[Number]:
    if dtype.is_bool:
        return st.booleans()
    if not dtype.is_inexact:
        return st.integers(max(dtype.lowest, -9), 9) | st.integers(dtype.lowest, dtype.highest)
    form = dtype.form
    ordinary = st.floats(-300, 300).map(lambda number: held_by(dtype.real, number) or 1.0)
    part = ordinary | st.integers(0, 2**form.bits - 1).map(lambda code: decode(code, form))
    if dtype.is_complex:
        return st.builds(complex, part, part).map(lambda number: dtype.unpack(dtype.pack(number)))
    return part


@cache
def layouts(dtype: DType) -> st.SearchStrategy[Layout]:
    def arrange(dims: list[tuple[int, int, int]], offset: int, spare: int, flags: int) -> Layout:
        shape = tuple(size for size, _, _ in dims)
        strides = [0] * len(dims)
        step = 1
        for dim in sorted(range(len(dims)), key=lambda dim: (dims[dim][2], -dim)):
            # A gap of 0 expands the dimension, and -1 makes it overlap the one inside it.
            gap = dims[dim][1]
            strides[dim] = step * gap if gap >= 0 else max(step - 1, 1)
            step = max(step, layout.extent((shape[dim],), (strides[dim],)) + step - 1)
        conj, neg = flags in (5, 7) and dtype.is_complex, flags >= 6 and takes_neg(dtype)
        return Layout(shape, tuple(strides), offset, spare, conj, neg)

    gaps = st.sampled_from((1, 1, 1, 2, 3, 0, -1))
    short = st.tuples(st.sampled_from((1, 2, 3, 4, 0)), gaps, st.integers(0, 2))
    long = st.tuples(st.integers(1, 300), gaps, st.just(0))
    dims = st.lists(short, max_size=4) | long.map(lambda dim: [dim])
    return st.builds(arrange, dims, st.integers(0, 9), st.integers(0, 3), st.integers(0, 7))
