"""Quick equivalents of `rounding` and `encoding`, tested against them."""

import math
from functools import lru_cache
from struct import Struct

from zerodim.reference.numeric.encoding import decode, encode
from zerodim.reference.numeric.formats import DOUBLE, HALF, SINGLE, FloatFormat
from zerodim.reference.numeric.rounding import Real, round_exactly

_NATIVE = {DOUBLE: Struct("<d"), SINGLE: Struct("<f"), HALF: Struct("<e")}

# A cache cannot tell 0.0 from -0.0 and never finds NaN, so neither reaches one.
_round_cached = lru_cache(maxsize=1 << 14)(round_exactly)


def round_to(number: Real, form: FloatFormat) -> float:
    if not number or number != number:
        return float(number)
    if type(number) is float:
        if form is DOUBLE:
            return number
        native = _NATIVE.get(form)
        if native and -form.largest <= number <= form.largest:
            rounded: float = native.unpack(native.pack(number))[0]
            return rounded
    return _round_cached(number, form)


def pack_float(number: float, form: FloatFormat) -> bytes:
    if number != number:
        return _pack_cached(math.nan, form)
    native = _NATIVE.get(form)
    if native:
        return native.pack(number)
    return _pack_cached(number, form) if number else _pack(number, form)


def unpack_float(data: bytes, form: FloatFormat) -> float:
    native = _NATIVE.get(form)
    number: float = native.unpack(data)[0] if native else _unpack_cached(data, form)
    return number


def _pack(number: float, form: FloatFormat) -> bytes:
    return encode(number, form).to_bytes(form.bits // 8, "little")


_pack_cached = lru_cache(maxsize=1 << 14)(_pack)


@lru_cache(maxsize=1 << 14)
def _unpack_cached(data: bytes, form: FloatFormat) -> float:
    return decode(int.from_bytes(data, "little"), form)
