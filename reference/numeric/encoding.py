"""Between a format's numbers and their bit patterns."""

import math

from zerodim.reference.numeric.formats import FloatFormat, Specials


def decode(code: int, form: FloatFormat) -> float:
    negative, magnitude_code = divmod(code, 1 << (form.bits - form.sign_bits))
    if negative and magnitude_code == 0 and not form.has_negative_zero:
        return math.nan
    if magnitude_code <= form.largest_code:
        magnitude = form.magnitude(magnitude_code)
    elif form.has_infinity and magnitude_code == form.largest_code + 1:
        magnitude = math.inf
    else:
        return math.nan
    return -magnitude if negative else magnitude


def encode(number: float, form: FloatFormat) -> int:
    """The pattern of a number that the format holds exactly."""
    if math.isnan(number):
        return _nan_code(form)
    sign = (math.copysign(1, number) < 0) << (form.bits - 1)
    if math.isinf(number):
        return sign | (form.largest_code + 1)
    if number == 0:
        return sign
    exponent = max(math.frexp(number)[1] - 1, form.min_exponent)
    significand = int(math.ldexp(abs(number), form.mantissa_bits - exponent))
    # The leading 1 of a normal number carries into the exponent field; a subnormal has none.
    return sign | (((exponent + form.bias - 1) << form.mantissa_bits) + significand)


def _nan_code(form: FloatFormat) -> int:
    if form.specials is Specials.NEGATIVE_ZERO_IS_NAN:
        return 1 << (form.bits - 1)
    infinity = form.largest_code + 1
    return infinity | (1 << (form.mantissa_bits - 1)) if form.has_infinity else infinity
