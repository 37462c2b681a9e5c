"""Sums of products, whose order of evaluation is open."""

import cmath
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from zerodim.reference.allowed import ANYTHING, EITHER_ZERO, NOT_FINITE, Element, from_parts, one_of
from zerodim.reference.arithmetic.basic import wrapped_to
from zerodim.reference.machine import Machine
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import FloatFormat
from zerodim.reference.rules import Latitude, standard
from zerodim.reference.semantics.bounds import between, near

ANY_ORDER = Latitude(
    "formula.any-order",
    "A sum of products is exact if every order of evaluation is. Otherwise it is within one "
    "epsilon of its terms' magnitudes for each operation, or four if complex, and may overflow or "
    "underflow wherever some order does. A complex one is not finite if a factor is not, and is "
    "unspecified if a product, or the square of a divisor, may leave the range.",
    standard("The documentation gives formulas and no order, and IEEE 754 rounds each step."),
)

_MOST_FACTORS = 4096


class Term(NamedTuple):
    factors: Sequence[Number]
    divisor: Number = 1


def product_of(factors: Iterable[Number]) -> Number:
    return math.prod(factors, start=1)


def formula(
    machine: Machine,
    terms: Sequence[Term],
    dtype: DType,
    inner: FloatFormat | None = None,
    keeps_zero_sign: bool = False,
) -> Element:
    """`inner` is the narrowest format that a step may be rounded to, if that is not the dtype's."""
    if not dtype.is_inexact:
        return wrapped_to(sum(product_of(term.factors) for term in terms), dtype)
    machine.apply(ANY_ORDER)
    inner = inner or dtype.form
    steps = max(len(terms) + max((len(term.factors) for term in terms), default=1) - 1, 1)
    if dtype.is_complex:
        return _complex(terms, dtype, inner, 4 * steps * inner.epsilon)
    if not all(_is_moderate(term, inner, len(terms)) for term in terms):
        return _extreme(terms, dtype.form, inner, steps)
    values = [(math.prod(term.factors, start=1.0) / term.divisor).real for term in terms]
    total, magnitude = math.fsum(values), sum(map(abs, values))
    if not _is_exact(terms, magnitude, inner):
        error = steps * inner.epsilon * magnitude
        return between(total - error, total + error, dtype.form)
    if total:
        return round_to(total, dtype.form)
    return sum(values, -0.0) if keeps_zero_sign and values else EITHER_ZERO


def _size(number: Number) -> float:
    return float(abs(number.real) + abs(number.imag))


def _reach(term: Term) -> tuple[float, float]:
    """The least and the greatest magnitude that a partial product can have, zeros aside."""
    least = greatest = 1.0
    for size in (*map(_size, term.factors), ieee.divide(1.0, _size(term.divisor))):
        if not size <= 1:
            greatest *= size
        elif size:
            least *= size
    return least, greatest


def _is_moderate(term: Term, form: FloatFormat, count: int) -> bool:
    least, greatest = _reach(term)
    in_range = least >= math.ldexp(2, form.min_exponent) and 2 * count * greatest <= form.largest
    return in_range and cmath.isfinite(term.divisor)


def grain_of(*numbers: Number | Fraction) -> float:
    """The greatest power of two that divides each component."""
    parts = (part for number in numbers for part in (number.real, number.imag) if part)
    ratios = (part.as_integer_ratio() for part in parts)
    return float(min(((top & -top) / bottom for top, bottom in ratios), default=math.inf))


def _is_exact(terms: Sequence[Term], magnitude: float, form: FloatFormat) -> bool:
    """Whether all partial results are multiples of one power of two, and have few enough digits."""
    finest = math.inf
    for factors, divisor in terms:
        if all(factors):
            if divisor != 1 and grain_of(divisor) != _size(divisor):
                return False
            finest = min(finest, math.prod(map(grain_of, factors)) / _size(divisor))
    return finest >= form.smallest and magnitude * form.epsilon <= 2 * finest


def _complex(terms: Sequence[Term], dtype: DType, inner: FloatFormat, relative: float) -> Element:
    squares = (Term((term.divisor, term.divisor)) for term in terms if term.divisor != 1)
    if not all(_is_moderate(square, inner, 1) and square.factors[0] for square in squares):
        return ANYTHING
    if not all(cmath.isfinite(factor) for term in terms for factor in term.factors):
        return NOT_FINITE
    # A quotient is a product with the conjugate, over the squared norm.
    reaches = [
        _reach(term if term.divisor == 1 else Term((*term.factors, term.divisor), term.divisor**2))
        for term in terms
    ]
    if 4 * sum(greatest for _, greatest in reaches) > inner.largest:
        return ANYTHING
    total = sum((math.prod(term.factors) / term.divisor for term in terms), 0j)
    magnitude = sum(
        2 * math.prod(map(_size, factors)) / _size(divisor) for factors, divisor in terms
    )
    normal = math.ldexp(2, inner.min_exponent)
    lost = sum(8 * inner.smallest * greatest for least, greatest in reaches if least < normal)
    if not lost and _is_exact(terms, magnitude, inner):
        parts = (round_to(part, dtype.form) or EITHER_ZERO for part in (total.real, total.imag))
        return from_parts(*parts)
    return near(total, relative * magnitude / 2 + lost, dtype, places=1)


class _Limits(NamedTuple):
    """Of a format, as fractions."""

    epsilon: Fraction
    smallest: Fraction
    nearly_subnormal: Fraction
    nearly_largest: Fraction
    """One rounding may take what lies above it out of the range."""
    largest: Fraction


@cache
def _limits_of(form: FloatFormat) -> _Limits:
    epsilon, largest = Fraction(form.epsilon), Fraction(form.largest)
    smallest, normal = Fraction(form.smallest), Fraction(form.smallest_normal)
    return _Limits(epsilon, smallest, 2 * normal, largest / (1 + epsilon), largest)


def _exact_product(powers: Sequence[tuple[int, int, int]]) -> Fraction:
    """Each is a numerator, a denominator and how often their ratio occurs."""
    numerator = denominator = 1
    for top, bottom, count in powers:
        numerator *= top**count
        denominator *= bottom**count
    return Fraction(numerator, denominator)


def _extreme(terms: Sequence[Term], form: FloatFormat, inner: FloatFormat, steps: int) -> Element:
    """Computes with fractions, since a partial result may be beyond the range of a double."""
    if any(len(term.factors) > _MOST_FACTORS for term in terms):
        return ANYTHING
    limits, values, error = _limits_of(inner), list[Fraction](), Fraction()
    certain, possible = 0.0, list[float]()
    for term in terms:
        factors, divisor = [factor.real for factor in term.factors], term.divisor.real
        numbers = [*factors, ieee.divide(1.0, divisor) if not 0 < abs(divisor) < math.inf else None]
        # A long product repeats a few factors, and a Fraction is costly.
        counts = Counter(factor for factor in numbers if factor is None or math.isfinite(factor))
        powers = [
            (*divisor.as_integer_ratio()[::-1], count)
            if factor is None
            else (*factor.as_integer_ratio(), count)
            for factor, count in counts.items()
        ]
        sizes = [(abs(top), abs(bottom), count) for top, bottom, count in powers if top]
        large = [(top, bottom, count) for top, bottom, count in sizes if top > bottom]
        small = [(top, bottom, count) for top, bottom, count in sizes if top < bottom]
        sign = math.prod(math.copysign(1, factor) for factor in (*factors, divisor))
        greatest, has_zero = _exact_product(large), 0 in counts
        underflows = _exact_product(small) < limits.nearly_subnormal
        may_round_up = sum(count for *_, count in large) > 1
        overflows = greatest > (limits.nearly_largest if may_round_up else limits.largest)
        if counts.total() < len(numbers):
            is_nan = has_zero or any(factor != factor for factor in numbers)
            certain += math.nan if is_nan else sign * math.inf
            if underflows:
                possible.append(math.nan)
            continue
        values.append(_exact_product(powers))
        if underflows:
            error += limits.smallest * greatest * len(numbers)
        if overflows and not has_zero:
            possible.append(sign * math.inf)
        if overflows and (underflows or has_zero):
            possible.append(math.nan)
    share, total, magnitude = steps * limits.epsilon, sum(values, Fraction()), sum(map(abs, values))
    error += share * magnitude
    for side in (1, -1) if magnitude * (1 + share) > limits.largest else ():
        reach = sum(side * value for value in values if side * value > 0)
        if reach * (1 + share) > limits.largest:
            possible.append(side * math.inf)
    if math.inf in possible and -math.inf in possible:
        possible.append(math.nan)
    if certain:
        return one_of(certain + special for special in (0.0, *possible))
    return one_of([between(total - error, total + error, form), *possible])
