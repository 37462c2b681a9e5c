"""Bounds on a result, and casts of elements that have more than one allowed value."""

import math
from fractions import Fraction

from zerodim.reference.allowed import (
    ANYTHING,
    EITHER_ZERO,
    NOT_FINITE,
    Element,
    Loose,
    Near,
    OneOf,
    Parts,
    from_parts,
    one_of,
    settled,
    within,
)
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import DOUBLE, FloatFormat
from zerodim.reference.numeric.rounding import Real, last_place
from zerodim.reference.semantics.conversion import cast


def cast_allowed(machine: Machine, element: Element, dtype: DType) -> Element:
    """Casts every value that an element is allowed to have."""
    element = settled(element)
    if not isinstance(element, Loose):
        return cast(machine, element, dtype)
    if isinstance(element, OneOf):
        return one_of(cast_allowed(machine, option, dtype) for option in element.options)
    if isinstance(element, Parts) and dtype.is_complex:
        return from_parts(
            *(cast_allowed(machine, part, dtype.real) for part in (element.real, element.imag))
        )
    if element is NOT_FINITE and dtype.is_complex:
        return element
    if not isinstance(element, Near) or not dtype.is_inexact:
        return ANYTHING
    centre = element.centre if dtype.is_complex else element.centre.real
    widened = near(centre, element.radius, dtype, places=1)
    return from_parts(widened, 0.0) if dtype.is_complex and type(centre) is not complex else widened


def near(centre: Number, radius: float, dtype: DType, places: float = 0) -> Element:
    """Within `radius` and `places` ULP of a finite number, or infinite if that may overflow."""
    form = dtype.form
    size = max(abs(centre.real), abs(centre.imag))
    radius += places * last_place(min(size, form.largest), form)
    if size + radius <= form.largest:
        return Near(centre, radius)
    if isinstance(centre, complex):
        return from_parts(*(near(part, radius, dtype.real) for part in (centre.real, centre.imag)))
    return around(Fraction(centre), Fraction(min(radius, DOUBLE.largest)), form)


def around(centre: Fraction, radius: Fraction, form: FloatFormat) -> Element:
    """Like `near`, for a centre or a radius that a double may not hold."""
    largest = Fraction(form.largest)
    low, high = max(centre - radius, -largest), min(centre + radius, largest)
    options: list[Element] = []
    if low <= high:
        middle = float((low + high) / 2)
        options.append(Near(middle, float((high - low) / 2) + last_place(abs(middle), DOUBLE)))
    options += [sign * math.inf for sign in (1, -1) if sign * centre + radius > largest]
    return one_of(options)


def between(low: Real, high: Real, form: FloatFormat) -> Element:
    """Whatever a number from `low` to `high` rounds to."""
    least, greatest = round_to(low, form), round_to(high, form)
    if least == greatest:
        return least or EITHER_ZERO
    overflows = list(filter(math.isinf, (least, greatest)))
    least, greatest = max(least, -form.largest), min(greatest, form.largest)
    span = within(least, greatest)
    is_wide = greatest - least > min(abs(least), abs(greatest))
    return one_of([span if is_wide else Near(span.centre, span.radius), *overflows])
