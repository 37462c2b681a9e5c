"""Constructed boundaries: the numbers at which a conversion changes its answer."""

import math
from collections.abc import Iterable
from functools import cache
from typing import TypeVar

from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import SINGLE, FloatFormat
from zerodim.reference.numeric.rounding import last_place

Listed = TypeVar("Listed")

INF, NAN = math.inf, math.nan

_ORDINARY = (3, 1.5, True, False, 0, 1, -1, -4, 0.0, -0.0, -2.5, 0.5, -0.5, 0.1, 300, 1e5, -1e9)
_NON_FINITE = (INF, -INF, NAN)
_WIDE = (
    *(2**24 + 1, 2**31, -(2**31) - 1, 2**32 + 5, 2**53 + 1, -(2**53) - 1, 2**63 - 1, -(2**63)),
    *(2**63, 2**64 - 1, 2**64, -(2**63) - 1, 2**100 + 1, 2**1024),
    *(1e39, -1e300, 5e-324, -1e-50, 2.0**63),
)
_COMPLEX = (
    *(1 + 2j, 2 + 0j, 1j, 0j, complex(-0.0, -0.0), complex(1, -0.0), complex(0, 5e-324)),
    *(complex(1, NAN), complex(NAN, 0), complex(INF, -INF), complex(1e5, 0), complex(0.1, -1e39)),
)


def distinct(items: Iterable[Listed]) -> tuple[Listed, ...]:
    return tuple({repr(item): item for item in items}.values())


@cache
def boundaries(dtype: DType) -> tuple[Number, ...]:
    """Python numbers to convert to `dtype`, the plainest first."""
    return distinct((*_ORDINARY, *_NON_FINITE, *own_boundaries(dtype), *_WIDE, *_COMPLEX))


@cache
def own_boundaries(dtype: DType) -> tuple[Number, ...]:
    if dtype.is_bool:
        return (2, 256, 2**32, 1e-46)
    if not dtype.is_inexact:
        return _around_integers(dtype)
    reals = _around_format(dtype.form)
    if not dtype.is_complex:
        return reals
    floats = [number for number in reals if isinstance(number, float)]
    return (
        *reals,
        *(complex(1, part) for part in floats[::2]),
        *(complex(part, -2) for part in floats[1::4]),
    )


def _around_integers(dtype: DType) -> tuple[Number, ...]:
    edges = (dtype.highest, dtype.lowest, -dtype.highest)
    integers = [edge + step for edge in edges for step in (0, 1, -1)]
    floats = [float(edge) + step for edge in edges[:2] for step in (0, 0.5, -0.5, 1, -1)]
    ends = (dtype.highest + 1, dtype.highest, dtype.lowest)
    nudged = [math.nextafter(end, way) for end in ends for way in (INF, -INF)]
    return distinct(
        (*integers, *floats, *nudged, 2.5, 3.5, 0.999999999999, complex(dtype.highest, 0))
    )


def _around_format(form: FloatFormat) -> tuple[Number, ...]:
    normal = form.smallest_normal
    exact = [form.largest, form.smallest, normal, 1 + form.epsilon, 2 - form.epsilon]
    exact += [math.nextafter(form.largest, INF), math.nextafter(form.smallest, 0)]
    # Just below an even and an odd neighbour, in each region where the spacing has its own rule.
    below = (1.0, 1 + form.epsilon, 0.0, form.smallest, normal - form.smallest, form.largest)
    ties = [number + last_place(number, form) / 2 for number in below]
    near = [number for tie in ties if math.isfinite(tie) for number in around(tie)]
    floats = [*exact, *near]
    integers = [int(form.largest) + step for step in (0, 1) if form.largest < 2**63]
    for power in sorted({form.mantissa_bits + 1, 24, 31, 54, 62, 63}):
        if form.mantissa_bits < power and 2**power <= form.largest:
            half = 1 << (power - form.mantissa_bits - 1)
            integers += [2**power + half, 2**power + half + 1, 2**power + 3 * half - 1]
    signed = [*floats, *integers]
    return distinct((*signed, *(-number for number in signed[::3])))


def around(tie: float) -> tuple[float, ...]:
    """A midpoint and its neighbours in float64 and float32, which show up rounding twice."""
    step = last_place(tie, SINGLE)
    return (tie, math.nextafter(tie, INF), math.nextafter(tie, -INF), tie + step, tie - step)


def held_by(dtype: DType, number: Number) -> Number | None:
    """The nearest element that `dtype` has, or None where it has nothing like the number."""
    if isinstance(number, complex) and not dtype.is_complex:
        return None
    if dtype.is_float:
        return _component(number.real, dtype.form)
    if dtype.is_complex:
        real, imag = _component(number.real, dtype.form), _component(number.imag, dtype.form)
        return None if real is None or imag is None else complex(real, imag)
    if not dtype.lowest <= number.real <= dtype.highest or number.real % 1:
        return None
    return bool(number) if dtype.is_bool else int(number.real)


def all_held(dtype: DType, numbers: Iterable[Number]) -> list[Number]:
    """The element for each number that has one."""
    return [element for number in numbers if (element := held_by(dtype, number)) is not None]


def nearest_element(dtype: DType, number: Number) -> Number:
    """Like `held_by`, for a number that the dtype is sure to hold."""
    element = held_by(dtype, number)
    assert element is not None
    return element


def _component(number: float, form: FloatFormat) -> float | None:
    rounded = round_to(number, form)
    if math.isinf(rounded) and not (form.has_infinity and abs(number) == INF):
        return None
    lacks_sign = not form.sign_bits and math.copysign(1, rounded) < 0 and rounded == rounded
    if lacks_sign or (rounded == 0 and not form.has_zero):
        return None
    return 0.0 if rounded == 0 and not form.has_negative_zero else rounded


@cache
def elements(dtype: DType) -> tuple[Number, ...]:
    """Boundary values that `dtype` holds, the plainest first."""
    return distinct(all_held(dtype, boundaries(dtype)))
