"""IEEE 754's operations on doubles, where Python would raise instead of answering.

A double has more than twice the bits of float32, so rounding one of these results to float32 or a
narrower format gives what that format's own arithmetic gives.
"""

import math
from fractions import Fraction

from zerodim.reference.numeric.rounding import Real


def divide(left: float, right: float) -> float:
    if right:
        return left / right
    if left == 0 or math.isnan(left):
        return math.nan
    return math.copysign(math.inf, left) * math.copysign(1, right)


def fmod(left: float, right: float) -> float:
    return math.nan if right == 0 or math.isinf(left) else math.fmod(left, right)


def truncate(number: float) -> float:
    return math.copysign(math.trunc(number), number) if math.isfinite(number) else number


def multiply_add(left: float, right: float, addend: float) -> Real:
    """`left * right + addend`, with no rounding at all."""
    if not (math.isfinite(left) and math.isfinite(right)) or not (left and right):
        return left * right + addend
    if not math.isfinite(addend):
        return addend
    return Fraction(left) * Fraction(right) + Fraction(addend) or 0.0


def power(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError) as error:
        if base and isinstance(error, ValueError):
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf
