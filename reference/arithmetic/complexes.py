"""Complex products and quotients."""

import cmath
import math
from fractions import Fraction

from zerodim.reference.allowed import EITHER_ZERO, NOT_FINITE, Element, Parts, from_parts, one_of
from zerodim.reference.arithmetic.precision import computed
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import DOUBLE, FloatFormat
from zerodim.reference.rules import Latitude, standard
from zerodim.reference.semantics.bounds import around, near

COMPLEX_BOUND = Latitude(
    "arithmetic.complex-bound",
    "A complex product or quotient that cannot be computed exactly is within 6 epsilons of its "
    "larger component, and the sign of a zero component is open. A component of a product may "
    "also overflow, or be NaN, where a term of the textbook formula overflows.",
    standard(
        "Annex G of the C standard lets terms overflow. They cancel, so no bound holds for each."
    ),
)
COMPLEX_INFINITY = Latitude(
    "arithmetic.complex-infinity",
    "A product with a component that is not finite follows the textbook formula, or scales each "
    "component if one factor is real. Where the formula gives two NaNs, an infinite factor may "
    "give an infinite product. A finite number over an infinite one is zero, or NaN if neither "
    "component of the divisor is finite. Any other quotient by zero, and any other quotient or "
    "sum with `alpha` of operands that are not finite, is not finite.",
    standard(
        "Annex G of the C standard, which fixes no components. Python and NumPy use the textbook "
        "formula, and C++ scales (pytorch/pytorch#36469)."
    ),
)

ZERO = Parts(EITHER_ZERO, EITHER_ZERO)


def largest_part(number: complex) -> float:
    return max(abs(number.real), abs(number.imag))


def quotient(machine: Machine, left: complex, right: complex, dtype: DType) -> Element:
    by_power_of_two = right.imag == 0 and abs(math.frexp(right.real)[0]) == 0.5
    if by_power_of_two and is_moderate(left, right, dtype.form):
        machine.apply(COMPLEX_BOUND)
        return _up_to_zero_signs(machine, left / right, dtype.form)
    return bounded_quotient(machine, left, right, dtype)


def is_moderate(left: complex, right: complex, form: FloatFormat) -> bool:
    """Whether every way to divide the two stays in range."""
    if not (cmath.isfinite(left) and cmath.isfinite(right)):
        return False
    top, bottom = largest_part(left), largest_part(right)
    in_range = form.smallest_normal <= bottom * bottom <= form.largest / 2
    return in_range and top * max(bottom, 1 / bottom) <= form.largest / 4


def bounded_quotient(machine: Machine, left: complex, right: complex, dtype: DType) -> Element:
    if not (right and cmath.isfinite(left) and cmath.isfinite(right)):
        machine.apply(COMPLEX_INFINITY)
        if not (cmath.isfinite(left) and cmath.isinf(right)):
            return NOT_FINITE
        has_direction = math.isfinite(right.real) or math.isfinite(right.imag)
        return ZERO if has_direction else one_of([ZERO, complex(math.nan, math.nan)])
    machine.apply(COMPLEX_BOUND)
    form, bottom = dtype.form, largest_part(right)
    # A subnormal term loses its last place, which a small divisor magnifies.
    underflow = 4 * max(form.smallest, form.smallest / bottom) if left else 0
    if is_moderate(left, right, form):
        return near(left / right, 6 * form.epsilon * largest_part(left / right) + underflow, dtype)
    (a, b), (c, d) = _exact(left), _exact(right)
    parts = [part / (c * c + d * d) for part in (a * c + b * d, b * c - a * d)]
    radius = Fraction(6 * form.epsilon) * max(map(abs, parts)) + Fraction(underflow)
    return from_parts(*(around(part, radius, form) for part in parts))


def _exact(number: complex) -> tuple[Fraction, Fraction]:
    return Fraction(number.real), Fraction(number.imag)


def product(
    machine: Machine, left: complex, right: complex, dtype: DType, addend: complex | None = None
) -> Element:
    form, extra = dtype.form, addend or 0j
    if not all(map(cmath.isfinite, (left, right, extra))):
        machine.apply(COMPLEX_INFINITY)
        return _non_finite_product(machine, left, right, form) if addend is None else NOT_FINITE
    machine.apply(COMPLEX_BOUND)
    if not addend and 0 in (left.real, left.imag, right.real, right.imag):
        return _up_to_zero_signs(machine, left * right, form)
    size = largest_part(left) * largest_part(right)
    if 2 * size + largest_part(extra) > form.largest:
        return _huge_product(left, right, extra, form)
    pairs = [(one, other) for one in (left.real, left.imag) for other in (right.real, right.imag)]
    if not addend and all(_is_exact_product(one, other, form) for one, other in pairs):
        return _up_to_zero_signs(machine, left * right, form)
    radius = form.epsilon * 6 * size + form.epsilon * 4 * largest_part(extra) + 2 * form.smallest
    return near(left * right + extra, radius, dtype)


def _huge_product(left: complex, right: complex, addend: complex, form: FloatFormat) -> Element:
    (a, b), (c, d), extras = _exact(left), _exact(right), _exact(addend)
    size = 6 * max(abs(a), abs(b)) * max(abs(c), abs(d)) + 4 * max(map(abs, extras))
    parts = []
    for terms, extra in zip(((a * c, -b * d), (a * d, b * c)), extras, strict=True):
        overflows = {term > 0 for term in (*terms, terms[0] + terms[1]) if abs(term) > form.largest}
        options = [math.inf if positive else -math.inf for positive in sorted(overflows)]
        right_one = around(sum(terms, extra), Fraction(form.epsilon) * size, form)
        if len(options) > 1:
            options.append(math.nan)
        parts.append(one_of([right_one, *options]))
    return from_parts(*parts)


def _non_finite_product(
    machine: Machine, left: complex, right: complex, form: FloatFormat
) -> Element:
    terms = [one * other for one in (left.real, left.imag) for other in (right.real, right.imag)]
    finite = filter(math.isfinite, (left.real, left.imag, right.real, right.imag))
    if math.prod(sorted(map(abs, finite))[-2:]) > form.largest:
        return NOT_FINITE
    textbook = complex(terms[0] - terms[3], terms[1] + terms[2])
    options: list[Element] = [textbook]
    lost = math.isnan(textbook.real) and math.isnan(textbook.imag)
    if lost and (cmath.isinf(left) or cmath.isinf(right)):
        direction = _direction(left) * _direction(right)
        options.append(complex(math.inf * direction.real, math.inf * direction.imag))
    for factor, other in ((left, right), (right, left)):
        if factor.imag == 0:
            parts = (
                computed(machine, factor.real * part, form) for part in (other.real, other.imag)
            )
            options.append(from_parts(*parts))
    return one_of(options)


def _direction(factor: complex) -> complex:
    """An infinite number as ones and zeros, and any other without its NaNs."""
    parts = (factor.real, factor.imag)
    if cmath.isinf(factor):
        return complex(*(math.copysign(math.isinf(part), part) for part in parts))
    return complex(*(0.0 if math.isnan(part) else part for part in parts))


def _is_exact_product(left: float, right: float, form: FloatFormat) -> bool:
    product = left * right
    return round_to(product, form) == product and (
        form is not DOUBLE or Fraction(left) * Fraction(right) == product
    )


def _up_to_zero_signs(machine: Machine, number: complex, form: FloatFormat) -> Element:
    parts = (computed(machine, part, form) for part in (number.real, number.imag))
    return from_parts(*(EITHER_ZERO if part == 0 else part for part in parts))
