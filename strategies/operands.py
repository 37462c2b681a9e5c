"""The axes of arithmetic: a tensor, and a scalar beside it."""

from collections.abc import Iterable
from functools import cache, lru_cache

from hypothesis import strategies as st

from zerodim.reference.case import Argument, NumpyScalar, TensorInput
from zerodim.reference.numeric.dtypes import (
    COMPLEX128,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT64,
    STANDARD,
    DType,
    Number,
)
from zerodim.reference.semantics.layout import Shape
from zerodim.strategies import axes, draws
from zerodim.strategies.boundaries import INF, NAN, all_held, distinct, elements, own_boundaries
from zerodim.strategies.feed import Axis, Context, Points
from zerodim.strategies.tensors import GRAIN, Layout, dense, guarded, listed, tensor_of, zero_dim

_SCALARS = (
    *(3, 2.5, 2, -1, 0, 1, True, False, -3, 7, 0.0, -0.0, 0.5, -0.5, 0.1, -2.0, 1e-5, 1e-10, 1e5),
    *(64, 300, -129, 2049, 70000, 2**24 + 1, 2**31, 2**53 + 1, -(2**63), 2**63, 2**64),
    *(1e30, 1e39, 1e-46, INF, -INF, NAN, 1j, 2 + 0j, 1.5 - 0.1j, complex(INF, 1)),
)
_LONG = 67
"""Two vectors of the widest kind, and a ragged tail."""


def _exact(dtype: DType, numbers: Iterable[Number]) -> list[Number]:
    return list(distinct(all_held(dtype, numbers)))


@cache
def operand_elements(dtype: DType) -> list[list[Number]]:
    """Groups of elements. Each has an odd length, so that every element meets every lane."""
    plain = _exact(dtype, (5, -7, 1.5, 100, 0.3, -2.25, 3 - 4j, 0.1 + 0.7j, 1, 0))
    if dtype.is_inexact:
        largest = dtype.form.largest
        limits: list[Number] = [largest, -largest, dtype.form.smallest, 1e30, 1e-3, 1e-5]
        special = [0.0, -0.0, INF, -INF, NAN, 1, -1, complex(-0.0, -0.0), complex(1, INF)]
    else:
        high, low = dtype.highest, dtype.lowest
        limits = [high, low, high - 1, low + 1, high // 3]
        special = [0, 1, -1, 2, 44, 8 * dtype.size, 8 * dtype.size - 1]
    nonzero = [element for element in plain if element]
    groups = [nonzero, _exact(dtype, special), _exact(dtype, limits), list(elements(dtype)[::5])]
    return [group[: len(group) - 1 + len(group) % 2] for group in groups if group]


def _tensors(context: Context) -> Points:
    dtype = context.dtype
    groups = operand_elements(dtype)
    long = [tensor_of(dtype, dense(_LONG), group) for group in groups]
    singles = distinct(element for group in groups for element in group)
    found = [long[0], zero_dim(dtype, singles[0]), *long[1:]]
    found += [listed(dtype, shape, [element]) for element in singles for shape in ((), (1,))]
    strided = Layout((5,), (2,), 1), Layout((3, 2), (1, 3)), Layout((3,), (0,))
    views = dense(2), guarded(9), *strided, dense(0), dense(1, 1)
    found += [tensor_of(dtype, view, groups[0]) for view in views]
    if dtype.is_complex:
        found += [
            tensor_of(dtype, view._replace(conj=True), groups[0]) for view in (dense(), dense(9))
        ]
    elif dtype.is_float and dtype in STANDARD:
        found.append(tensor_of(dtype, dense(9)._replace(neg=True), groups[0]))
    large = [tensor_of(dtype, dense(GRAIN + 3), groups[0])] if dtype in (FLOAT32, INT64) else []
    return Points(
        found,
        core=min(len(long) + 1, 4),
        costly=[tensor_of(dtype, guarded(259), groups[0]), *large],
    )


def _tensor_draws(context: Context) -> st.SearchStrategy[TensorInput]:
    def tensor(stored: list[Number], view: Layout) -> TensorInput:
        return tensor_of(context.dtype, view, stored)

    views = st.sampled_from((dense(), dense(1), dense(19), dense(_LONG), guarded(35)))
    return st.builds(tensor, st.lists(draws.elements(context.dtype), min_size=1, max_size=5), views)


def _scalars(context: Context) -> Points:
    dtype = context.dtype
    numbers = distinct((*_SCALARS, *own_boundaries(dtype)[:: 6 if dtype.is_inexact else 3]))
    own = _exact(dtype, _SCALARS) + operand_elements(dtype)[-2]
    found: list[Argument] = [numbers[0], zero_dim(dtype, own[0]), *numbers[1:]]
    found += [
        listed(dtype, shape, [element])
        for at, element in enumerate(own)
        for shape in ((), (1,))[: 1 + (at % 3 == 0)]
    ]
    for source in (FLOAT64, FLOAT32, INT64, COMPLEX128):
        found += [
            zero_dim(source, element) for element in _exact(source, _SCALARS)[source.size % 3 :: 3]
        ]
    for source in axes.carriers(context):
        held = _exact(source, (2049, 3, 0.1, 1))
        found += [zero_dim(source, held[0]), listed(source, (1,), held[-2:][:1])]
    if context.has_numpy:
        found += [
            NumpyScalar(source.name, _exact(source, (1 + 2j, 0.1, 3, 1))[0])
            for source in axes.NUMPY_DTYPES
        ]
    if context.on_device:
        found += [
            scalar._replace(on_cpu=True) for scalar in found[1::3] if type(scalar) is TensorInput
        ]
    return Points(distinct(found), core=3)


def _scalar_draws(context: Context) -> st.SearchStrategy[Argument]:
    dtype = context.dtype
    own = draws.elements(dtype)
    return st.one_of(
        own, own.map(lambda element: zero_dim(dtype, element)), axes.value_draws(context)
    )


TENSORS = Axis(_tensors, _tensor_draws)
SCALARS = Axis(_scalars, _scalar_draws)

PARTNER_KINDS = ("plain", "zero-dim", "special", "limits", "other dtype", "at an offset")


@lru_cache(maxsize=1024)
def partner(dtype: DType, shape: Shape, kind: str, shift: int = 1) -> TensorInput:
    """A further operand. Its elements have a period of their own, so that the pairs vary."""
    if kind == "other dtype":
        dtype, shape = FLOAT32 if dtype is FLOAT64 else FLOAT64, ()
    group = operand_elements(dtype)[{"special": 1, "limits": 2}.get(kind, 0)]
    start = shift % len(group)
    view = {"zero-dim": dense(), "at an offset": guarded()}.get(kind, dense(*shape))
    return tensor_of(dtype, view, [*group[start:], *group[: start + 1]])


def shortcuts(dtype: DType) -> tuple[Number, ...]:
    """The scalars for which a kernel may skip its work, or that it may read too narrowly."""
    if dtype.is_complex:
        return 0, 1j, 1.5 - 0.1j, 1
    if dtype is FLOAT16:
        return 0, 1e3, -0.0, 1, 0.1
    if dtype is INT64:
        return 0, 2**53 + 1, 2.5, 1
    return (0, 0.1, -0.0, 1, INF) if dtype.is_inexact else (0, 2.5, 1, -1)


SHORTCUTS = Axis(lambda context: Points(numbers := shortcuts(context.dtype), core=len(numbers)))
