"""Binary floating-point formats, as data."""

import math
from enum import Enum


class Specials(Enum):
    """Which bit patterns are not ordinary numbers."""

    IEEE = "the top exponent holds infinity and NaN"
    TOP_IS_NAN = "the largest magnitude is NaN, and there is no infinity"
    NEGATIVE_ZERO_IS_NAN = "the pattern of -0 is NaN, and there is no infinity"


class FloatFormat:
    def __init__(
        self,
        name: str,
        exponent_bits: int,
        mantissa_bits: int,
        bias: int,
        specials: Specials,
        sign_bits: int = 1,
    ) -> None:
        self.name = name
        self.sign_bits = sign_bits
        self.exponent_bits = exponent_bits
        self.mantissa_bits = mantissa_bits
        self.bias = bias
        self.specials = specials
        self.bits = sign_bits + exponent_bits + mantissa_bits
        self.has_infinity = specials is Specials.IEEE
        self.has_negative_zero = bool(sign_bits) and specials is not Specials.NEGATIVE_ZERO_IS_NAN
        # Without a mantissa there are no subnormals, so exponent 0 is an ordinary power of two.
        self.has_zero = mantissa_bits > 0
        self.min_exponent = int(self.has_zero) - bias
        self.epsilon = math.ldexp(1, -mantissa_bits)
        self.smallest = math.ldexp(1, self.min_exponent - mantissa_bits)
        self.smallest_normal = math.ldexp(1, self.min_exponent)
        reserved = {Specials.IEEE: 1 << mantissa_bits, Specials.TOP_IS_NAN: 1}.get(specials, 0)
        self.largest_code = (1 << (exponent_bits + mantissa_bits)) - 1 - reserved
        self.largest = self.magnitude(self.largest_code)

    def magnitude(self, code: int) -> float:
        """The number that a finite pattern stands for, sign bit aside."""
        exponent, mantissa = divmod(code, 1 << self.mantissa_bits)
        if exponent == 0 and self.has_zero:
            return mantissa * self.smallest
        significand = (1 << self.mantissa_bits) + mantissa
        return math.ldexp(significand, exponent - self.bias - self.mantissa_bits)

    def __repr__(self) -> str:
        return self.name


DOUBLE = FloatFormat("float64", 11, 52, 1023, Specials.IEEE)
SINGLE = FloatFormat("float32", 8, 23, 127, Specials.IEEE)
HALF = FloatFormat("float16", 5, 10, 15, Specials.IEEE)
BRAIN = FloatFormat("bfloat16", 8, 7, 127, Specials.IEEE)
E5M2 = FloatFormat("float8_e5m2", 5, 2, 15, Specials.IEEE)
E4M3FN = FloatFormat("float8_e4m3fn", 4, 3, 7, Specials.TOP_IS_NAN)
E5M2FNUZ = FloatFormat("float8_e5m2fnuz", 5, 2, 16, Specials.NEGATIVE_ZERO_IS_NAN)
E4M3FNUZ = FloatFormat("float8_e4m3fnuz", 4, 3, 8, Specials.NEGATIVE_ZERO_IS_NAN)
E8M0FNU = FloatFormat("float8_e8m0fnu", 8, 0, 127, Specials.TOP_IS_NAN, sign_bits=0)
E5M3FNU = FloatFormat("float8_e5m3fnu", 5, 3, 15, Specials.TOP_IS_NAN, sign_bits=0)

FORMATS = (DOUBLE, SINGLE, HALF, BRAIN, E5M2, E4M3FN, E5M2FNUZ, E4M3FNUZ, E8M0FNU, E5M3FNU)
