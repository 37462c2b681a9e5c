"""What a formula allows for one element, in a dtype."""

import cmath
import inspect
import math
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache

import mpmath

from zerodim.reference.allowed import EITHER_ZERO, NOT_FINITE, Element, Near, from_parts, one_of
from zerodim.reference.arithmetic.precision import working
from zerodim.reference.formulas import complexes
from zerodim.reference.formulas.arrays import NoFormula
from zerodim.reference.formulas.elementary import ELEMENTARY
from zerodim.reference.formulas.functions import as_double, mp
from zerodim.reference.formulas.intervals import Interval
from zerodim.reference.formulas.table import Formula
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.numeric.formats import DOUBLE, FloatFormat
from zerodim.reference.semantics.bounds import between

EPSILONS = 2
"""Of the result's dtype, for another order of the steps and for the last rounding."""

_REMEMBERED = 1 << 16


class _Spelt(str):
    """Arguments as the key of a cache, which would take -0.0 for 0.0 and never find a NaN."""

    arguments: Sequence[object]


def _spelt(arguments: Sequence[object]) -> _Spelt:
    spelt = _Spelt(repr(arguments))
    spelt.arguments = arguments
    return spelt


def of_reals(
    formula: Formula, arguments: Sequence[object], dtype: DType, steps: FloatFormat
) -> Element | None:
    """A float is an operand, and anything else an option. Each step is rounded to `steps`."""
    return _of_reals(formula, _spelt(arguments), dtype, steps)


@lru_cache(_REMEMBERED)
def _of_reals(formula: Formula, spelt: _Spelt, dtype: DType, steps: FloatFormat) -> Element | None:
    arguments = spelt.arguments
    found = _evaluated(formula, arguments, steps)
    if isinstance(found, tuple):
        real, imag = (of_interval(part, dtype.form) for part in found)
        return from_parts(real, imag)
    if not isinstance(found, Interval):
        return None
    if dtype.is_bool:
        return one_of(map(bool, found.ends))
    options = _options(found, dtype.form, has_signed_zero=formula.rule is ELEMENTARY)
    if found.has_nan and formula.rule is not ELEMENTARY and {math.inf, -math.inf} & {*arguments}:
        # The formula makes NaN of silu(-inf), whose limit is 0.
        finite = [
            math.copysign(1e100, x) if isinstance(x, float) and math.isinf(x) else x
            for x in arguments
        ]
        if isinstance(limit := _evaluated(formula, finite, steps), Interval):
            options += _options(limit, dtype.form, has_signed_zero=False)
    return one_of(options)


def of_arrays(formula: Formula, arguments: Mapping[str, object], steps: FloatFormat) -> object:
    """The arguments are by name, and their intervals are in the format `steps`."""
    return _of_arrays(formula, tuple(arguments), _spelt(list(arguments.values())), steps)


# A call is evaluated again for each operand that it writes, and for each latitude that is tried.
@lru_cache(maxsize=64)
def _of_arrays(formula: Formula, names: Sequence[str], spelt: _Spelt, steps: FloatFormat) -> object:
    if not _takes(formula, names):
        raise NoFormula
    return formula.function(**dict(zip(names, spelt.arguments, strict=True)))


@cache
def _takes(formula: Formula, names: Sequence[str]) -> bool:
    """A release may rename a parameter, or add one."""
    try:
        inspect.signature(formula.function).bind(**dict.fromkeys(names))
    except TypeError:
        return False
    return True


def bounded(interval: Interval, dtype: DType, beyond_finite: bool = False) -> Element | None:
    if beyond_finite and (
        not interval.ends or (math.isinf(interval.value) and not interval.has_nan)
    ):
        return interval.value
    if interval.has_nan or interval.size > (dtype.form if dtype.is_inexact else DOUBLE).largest:
        return None
    if dtype.is_float:
        return of_interval(interval, dtype.form)
    if dtype.is_complex or any(end % 1 for end in interval.ends):
        return None
    kind = bool if dtype.is_bool else int
    return one_of(map(kind, range(int(interval.low), int(interval.high) + 1)))


def of_interval(interval: Interval, form: FloatFormat) -> Element:
    return one_of(_options(interval, form, has_signed_zero=False))


def _evaluated(formula: Formula, arguments: Sequence[object], steps: FloatFormat) -> object:
    given = (Interval.exactly(x, steps) if isinstance(x, float) else x for x in arguments)
    return formula.function(*given)


def _options(interval: Interval, form: FloatFormat, has_signed_zero: bool) -> list[Element]:
    options: list[Element] = []
    value, low, high = interval.value, interval.low, interval.high
    if math.isinf(value) or (value == 0 and has_signed_zero):
        options.append(value)
    elif value == 0:
        options.append(EITHER_ZERO)
    elif interval.ends:
        options.append(between(low - _slack(low, form), high + _slack(high, form), form))
    return [*options, math.nan] if interval.has_nan else options


def _slack(end: float, form: FloatFormat) -> float:
    return max(EPSILONS * form.epsilon * abs(end), form.smallest_normal)


def of_complex(formula: Formula, numbers: Sequence[complex], dtype: DType) -> Element | None:
    return _of_complex(formula, _spelt(numbers), dtype)


def _of_one_complex(formula: Formula, z: complex) -> mpmath.mpc | complexes.Composed | None:
    if not z:
        return None
    size = max(abs(z.real), abs(z.imag))
    # mpmath subtracts logarithms for some functions of a small number.
    with mp.extraprec(40 + max(0, -math.frexp(size)[1])):
        true = formula.function(mp.mpc(z))
        if (z.real and z.imag) or _is_at_a_pole(true):
            return true
        # It has no signed zeros, so a tiny number picks the side of a cut.
        tiny = mp.ldexp(min(size, 1), -2400)
        return formula.function(
            mp.mpc(*(x or math.copysign(1, x) * tiny for x in (z.real, z.imag)))
        )


def _is_at_a_pole(true: object) -> bool:
    return isinstance(true, mp.mpc | mp.mpf) and not mp.isfinite(true)


@lru_cache(_REMEMBERED)
def _of_complex(formula: Formula, spelt: _Spelt, dtype: DType) -> Element | None:
    numbers = [z for z in spelt.arguments if isinstance(z, complex) and cmath.isfinite(z)]
    most = working(dtype.form).largest ** 0.25
    if len(numbers) < len(spelt.arguments):
        return None
    if len(numbers) == 1:
        true = _of_one_complex(formula, *numbers)
    elif all(1 / most < max(abs(z.real), abs(z.imag)) < most for z in numbers if z):
        true = formula.function(*map(mp.mpc, numbers))
    else:
        return None
    if _is_at_a_pole(true):
        return NOT_FINITE
    if true is None:
        return None
    true, scale = true if isinstance(true, complexes.Composed) else (true, abs(mp.mpc(true)))
    share = complexes.EPSILONS * working(dtype.form).epsilon + EPSILONS * dtype.form.epsilon
    radius = max(float(share * scale), dtype.form.smallest_normal)
    parts, largest = (as_double(mp.re(true)), as_double(mp.im(true))), dtype.form.largest
    overflow = NOT_FINITE if dtype.is_complex else math.inf
    if not max(map(abs, parts)) - radius < largest:
        return overflow
    centre = complex(*(min(max(part, -largest), largest) for part in parts))
    near = Near(centre if dtype.is_complex else centre.real, radius)
    return one_of([near, overflow]) if max(map(abs, parts)) + radius > largest else near
