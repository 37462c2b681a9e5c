"""What a formula allows for one element, in a dtype."""

import cmath
import math
from collections.abc import Sequence
from functools import lru_cache

from zerodim.reference.allowed import EITHER_ZERO, NOT_FINITE, Element, Near, one_of
from zerodim.reference.arithmetic.precision import working
from zerodim.reference.formulas import complexes
from zerodim.reference.formulas.elementary import ELEMENTARY
from zerodim.reference.formulas.functions import as_double, mp
from zerodim.reference.formulas.intervals import Interval
from zerodim.reference.formulas.table import Formula
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.numeric.formats import FloatFormat
from zerodim.reference.semantics.bounds import between

EPSILONS = 2
"""Of the result's dtype, for another order of the steps and for the last rounding."""

_REMEMBERED = 1 << 16


class _Spelt(tuple[object, ...]):
    """Arguments as the key of a cache, which would take -0.0 for 0.0 and never find a NaN."""

    def __hash__(self) -> int:
        return hash(repr(self))

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)


def of_reals(
    formula: Formula, arguments: Sequence[object], dtype: DType, steps: FloatFormat
) -> Element | None:
    """A float is an operand, and anything else an option. Each step is rounded to `steps`."""
    return _of_reals(formula, _Spelt(arguments), dtype, steps)


@lru_cache(_REMEMBERED)
def _of_reals(
    formula: Formula, arguments: _Spelt, dtype: DType, steps: FloatFormat
) -> Element | None:
    found = _evaluated(formula, arguments, steps)
    if found is None:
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
        if limit := _evaluated(formula, finite, steps):
            options += _options(limit, dtype.form, has_signed_zero=False)
    return one_of(options)


def bounded(interval: Interval, form: FloatFormat) -> Element | None:
    if interval.has_nan or interval.size > form.largest:
        return None
    return of_interval(interval, form)


def of_interval(interval: Interval, form: FloatFormat) -> Element:
    return one_of(_options(interval, form, has_signed_zero=False))


def _evaluated(
    formula: Formula, arguments: Sequence[object], steps: FloatFormat
) -> Interval | None:
    given = (Interval.exactly(x, steps) if isinstance(x, float) else x for x in arguments)
    found = formula.function(*given)
    return found if isinstance(found, Interval) else None


def _options(interval: Interval, form: FloatFormat, has_signed_zero: bool) -> list[Element]:
    options: list[Element] = []
    if math.isinf(interval.value) or (interval.value == 0 and has_signed_zero):
        options.append(interval.value)
    elif interval.value == 0:
        options.append(EITHER_ZERO)
    elif interval.ends:
        low, high = (
            end + side * max(EPSILONS * form.epsilon * abs(end), form.smallest_normal)
            for side, end in ((-1, interval.low), (1, interval.high))
        )
        options.append(between(low, high, form))
    return [*options, math.nan] if interval.has_nan else options


def of_complex(formula: Formula, z: complex, dtype: DType) -> Element | None:
    return _of_complex(formula, _Spelt([z]), dtype)


@lru_cache(_REMEMBERED)
def _of_complex(formula: Formula, operands: _Spelt, dtype: DType) -> Element | None:
    (z,) = operands
    assert isinstance(z, complex)
    if not (z and cmath.isfinite(z)):
        return None
    size = max(abs(z.real), abs(z.imag))
    # mpmath subtracts logarithms for some functions of a small number.
    with mp.extraprec(40 + max(0, -math.frexp(size)[1])):
        true = formula.function(mp.mpc(z))
        if isinstance(true, mp.mpc | mp.mpf) and not mp.isfinite(true):
            return NOT_FINITE
        if not (z.real and z.imag):
            # It has no signed zeros, so a tiny number picks the side of a cut.
            tiny = mp.ldexp(min(size, 1), -2400)
            true = formula.function(
                mp.mpc(*(x or math.copysign(1, x) * tiny for x in (z.real, z.imag)))
            )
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
