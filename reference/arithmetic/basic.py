"""Addition, multiplication, true division and negation."""

import cmath
import math
from fractions import Fraction

from zerodim.reference.allowed import ANYTHING, EITHER_ZERO, Element, from_parts, one_of
from zerodim.reference.machine import Machine
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import DOUBLE, SINGLE, FloatFormat
from zerodim.reference.rules import Latitude, rule
from zerodim.reference.semantics.bounds import near
from zerodim.reference.signature import Number

FUSED = Latitude(
    "arithmetic.fused",
    "With `alpha`, the product may be rounded before it is added, or not.",
    "Vector loops fuse the two and their scalar tails do not. The results can be far apart.",
)
COMPLEX_BOUND = Latitude(
    "arithmetic.complex-bound",
    "A complex product or quotient that cannot be computed exactly is within 4 epsilons of its "
    "norm, and the sign of a zero component is open. It is unspecified if the textbook "
    "formula would overflow or divide by a subnormal, and so is a quotient, or a sum with `alpha`, "
    "of operands that are not finite.",
    "Components cancel, so no bound holds for each. C++ leaves complex infinities to the library.",
)
COMPLEX_INFINITY = Latitude(
    "arithmetic.complex-infinity",
    "A product with a component that is not finite follows the textbook formula, or scales each "
    "component if one factor is real. Where the formula gives two NaNs, an infinite factor may "
    "give an infinite product.",
    "Python and NumPy do the first and C++ the second (pytorch/pytorch#36469). Annex G of the C "
    "standard asks for the third, and CUDA's complex32 kernel follows it.",
)


def computed(number: Element, form: FloatFormat) -> Element:
    """A narrow float may be computed in float32 and rounded again, which seldom matters."""
    once = round_to(number, form)
    if form.bits >= 32 or once == number:
        return once
    twice = round_to(round_to(number, SINGLE), form)
    return once if once == twice else one_of([once, twice])


def _whole(number: int, dtype: DType) -> Number:
    return bool(number) if dtype.is_bool else dtype.wrap(number)


@rule(
    "arithmetic.add",
    "add gives left + alpha * right, correctly rounded, by component if complex. Integers wrap, "
    "and bools add as `or`. sub negates alpha, and rsub swaps the operands of sub.",
    "IEEE 754, and the documentation of torch.add and torch.sub.",
)
def add(
    machine: Machine, left: Element, right: Element, dtype: DType, alpha: Element = 1
) -> Element:
    if not dtype.is_inexact:
        return _whole(left + alpha * right, dtype)
    form = dtype.form
    if alpha == 1 or alpha == -1:
        sign = alpha.real
        real = computed(left.real + sign * right.real, form)
        return (
            from_parts(real, computed(left.imag + sign * right.imag, form))
            if dtype.is_complex
            else real
        )
    if dtype.is_complex:
        return complex_product(machine, complex(alpha), right, dtype, left)
    machine.apply(FUSED)
    fused = computed(ieee.multiply_add(alpha, right, left), form)
    unfused = [
        computed(left + round_to(alpha * right, each), form) for each in {form, working(form)}
    ]
    return one_of([fused, *unfused])


def working(form: FloatFormat) -> FloatFormat:
    """The format in which kernels compute."""
    return DOUBLE if form is DOUBLE else SINGLE


@rule(
    "arithmetic.mul",
    "mul gives the correctly rounded product. Integers wrap, and bools multiply as `and`.",
    "IEEE 754, and the documentation of torch.mul.",
)
def multiply(machine: Machine, left: Element, right: Element, dtype: DType) -> Element:
    if dtype.is_complex and not (cmath.isfinite(left) and cmath.isfinite(right)):
        return _non_finite_product(machine, left, right, dtype.form)
    if dtype.is_complex:
        return complex_product(machine, left, right, dtype)
    return computed(left * right, dtype.form) if dtype.is_float else _whole(left * right, dtype)


@rule(
    "arithmetic.div",
    "True division gives the correctly rounded quotient. Integers become the default dtype first.",
    "IEEE 754, and the documentation of torch.div.",
)
def divide(machine: Machine, left: Element, right: Element, dtype: DType) -> Element:
    if not dtype.is_complex:
        return computed(ieee.divide(left, right), dtype.form)
    machine.apply(COMPLEX_BOUND)
    by_power_of_two = right.imag == 0 and abs(math.frexp(right.real)[0]) == 0.5
    if by_power_of_two and _is_moderate(left, right, dtype.form):
        return _up_to_zero_signs(left / right, dtype.form)
    return bounded_quotient(left, right, dtype)


def _is_moderate(left: complex, right: complex, form: FloatFormat) -> bool:
    if not (cmath.isfinite(left) and cmath.isfinite(right)):
        return False
    top, bottom = _largest(left), _largest(right)
    normal = math.ldexp(1, form.min_exponent)
    in_range = normal <= bottom * bottom <= form.largest / 2
    return in_range and top * max(bottom, 1) <= form.largest / 2 and cmath.isfinite(left / right)


def bounded_quotient(left: complex, right: complex, dtype: DType) -> Element:
    form = dtype.form
    if not _is_moderate(left, right, form):
        return ANYTHING
    quotient, bottom = left / right, _largest(right)
    underflow = 4 * form.smallest * max(1, 1 / (bottom * bottom))
    return near(quotient, 4 * form.epsilon * 1.5 * _largest(quotient) + underflow, dtype)


def complex_product(
    machine: Machine, left: complex, right: complex, dtype: DType, addend: complex = 0j
) -> Element:
    machine.apply(COMPLEX_BOUND)
    form = dtype.form
    size = _largest(left) * _largest(right)
    if (
        not all(map(cmath.isfinite, (left, right, addend)))
        or 2 * size + _largest(addend) > form.largest
    ):
        return ANYTHING
    pairs = [(one, other) for one in (left.real, left.imag) for other in (right.real, right.imag)]
    product = left * right
    single_terms = not addend and (0 in (left.real, left.imag) or 0 in (right.real, right.imag))
    if single_terms or (
        all(_is_exact_product(one, other, form) for one, other in pairs) and not addend
    ):
        return _up_to_zero_signs(product, form)
    return near(
        product + addend,
        4 * form.epsilon * (1.5 * size + _largest(addend)) + 2 * form.smallest,
        dtype,
    )


def _non_finite_product(
    machine: Machine, left: complex, right: complex, form: FloatFormat
) -> Element:
    machine.apply(COMPLEX_INFINITY)
    terms = [one * other for one in (left.real, left.imag) for other in (right.real, right.imag)]
    finite = [
        part for each in (left, right) for part in (each.real, each.imag) if math.isfinite(part)
    ]
    if math.prod(sorted(map(abs, finite))[-2:]) > form.largest:
        return ANYTHING
    options = [complex(terms[0] - terms[3], terms[1] + terms[2])]
    lost = math.isnan(options[0].real) and math.isnan(options[0].imag)
    if lost and (cmath.isinf(left) or cmath.isinf(right)):
        direction = _direction(left) * _direction(right)
        options.append(complex(math.inf * direction.real, math.inf * direction.imag))
    for factor, other in ((left, right), (right, left)):
        if factor.imag == 0:
            parts = (computed(factor.real * part, form) for part in (other.real, other.imag))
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


def _up_to_zero_signs(number: complex, form: FloatFormat) -> Element:
    parts = (computed(part, form) for part in (number.real, number.imag))
    return from_parts(*(EITHER_ZERO if part == 0 else part for part in parts))


def _largest(number: complex) -> float:
    return max(abs(number.real), abs(number.imag))


@rule(
    "arithmetic.neg",
    "neg flips the sign of each component, of zeros too. Integers wrap, and bool is refused.",
    "IEEE 754: negation flips the sign bit and nothing else.",
)
def negate(machine: Machine, element: Element, dtype: DType) -> Element:
    return -element if dtype.is_inexact else _whole(-element, dtype)
