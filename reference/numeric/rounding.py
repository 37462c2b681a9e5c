"""Rounding to nearest, ties to even, from the exact value."""

import math
from fractions import Fraction

from zerodim.reference.numeric.formats import FloatFormat

Real = int | float | Fraction


def round_exactly(number: Real, form: FloatFormat) -> float:
    """Gives infinity past the largest number and zero below the smallest, with the sign.

    A format that lacks those has a policy for them, which is `conversion.py`'s business.
    """
    if number == 0 or (isinstance(number, float) and not math.isfinite(number)):
        return float(number)
    numerator, denominator = number.as_integer_ratio()
    numerator = abs(numerator)
    exponent = max(floor_log2(numerator, denominator), form.min_exponent)
    last_place = exponent - form.mantissa_bits
    if last_place < 0:
        numerator <<= -last_place
    else:
        denominator <<= last_place
    units, rest = divmod(numerator, denominator)
    if 2 * rest > denominator or (2 * rest == denominator and units % 2):
        units += 1
    try:
        magnitude = math.ldexp(units, last_place)
    except OverflowError:
        magnitude = math.inf
    if magnitude > form.largest:
        magnitude = math.inf
    return -magnitude if number < 0 else magnitude


def floor_log2(numerator: int, denominator: int) -> int:
    guess = numerator.bit_length() - denominator.bit_length()
    if guess >= 0:
        return guess - (numerator < denominator << guess)
    return guess - (numerator << -guess < denominator)


def last_place(number: float, form: FloatFormat) -> float:
    """The spacing of the format's numbers at a finite `number`: one ULP."""
    exponent = math.frexp(number)[1] - 1 if number else form.min_exponent
    return math.ldexp(1, max(exponent, form.min_exponent) - form.mantissa_bits)
