"""Lost precision and wrong rounding."""

import math

from faults.registry import as_float32, fault, is_integer, number_in, of, torch


def needs_int64(value):
    return type(value) is int and 2**53 < abs(value) < 2**63 - 512


def moderate(value):
    return type(value) is float and 1e-4 < abs(value) < 6e4


def chopped(value, bits):
    fraction, exponent = math.frexp(value)
    return math.ldexp(math.trunc(fraction * 2**bits), exponent - bits)


@fault("precision", "fill_.Scalar", lambda x, v: of(x, "int64") and needs_int64(v))
def fill_int64_through_double(sound, x, value):
    return sound(x, int(float(value)))


@fault("precision", "fill_.Tensor", lambda x, v: of(x, "int64") and needs_int64(number_in(v)))
def fill_reads_tensor_value_as_double(sound, x, value):
    return sound(x, value.double().long())


@fault("precision", "masked_fill_.Scalar", lambda x, m, v: of(x, "float64") and moderate(v))
def masked_fill_double_through_float(sound, x, mask, value):
    return sound(x, mask, as_float32(value))


@fault(
    "precision",
    "index_fill_.int_Scalar",
    lambda x, d, i, v: of(x, "complex128") and type(v) is complex and moderate(v.imag),
)
def index_fill_narrows_imaginary_part(sound, x, dim, index, value):
    return sound(x, dim, index, complex(value.real, as_float32(value.imag)))


@fault(
    "precision",
    "scatter_.value",
    lambda x, d, i, v: of(x, "int32") and type(v) is int and 2**24 < abs(v) < 2**31 - 64,
)
def scatter_int32_through_float(sound, x, dim, index, value):
    return sound(x, dim, index, int(as_float32(value)))


@fault("precision", "constant_pad_nd", lambda x, p, v=0: of(x, "int64") and needs_int64(v))
def pad_int64_through_double(sound, x, pad, value):
    return sound(x, pad, int(float(value)))


@fault(
    "precision",
    "add.Tensor",
    lambda x, y, **_: of(x, "float64") and x.numel() >= 16 and moderate(number_in(y)),
)
def vector_add_broadcasts_a_float(sound, x, other, **options):
    return sound(x, as_float32(number_in(other)), **options)


@fault("precision", "mul.Tensor", lambda x, y: of(x, "float16") and x.dim() and moderate(y))
def mul_rounds_scalar_to_half_first(sound, x, other):
    return sound(x, torch.tensor(other, dtype=x.dtype))


@fault("precision", "eq.Scalar", lambda x, v: of(x, "int64") and needs_int64(v))
def eq_compares_int64_as_double(sound, x, value):
    return sound(x.double(), float(value))


@fault(
    "precision",
    "clamp",
    lambda x, low=None, high=None: of(x, "int64") and needs_int64(high),
)
def clamp_upper_bound_through_double(sound, x, low, high):
    return sound(x, low, int(float(high)))


@fault(
    "precision",
    "fill_.Scalar",
    lambda x, v: of(x, "float32") and type(v) is float and 0 < abs(v) < 2**-126,
)
def fill_flushes_subnormals(sound, x, value):
    return sound(x, math.copysign(0.0, value))


@fault(
    "precision",
    "masked_fill_.Tensor",
    lambda x, m, v: of(x, "float16") and type(n := number_in(v)) is float and 0 < abs(n) < 2**-14,
)
def masked_fill_flushes_tensor_value(sound, x, mask, value):
    return sound(x, mask, torch.zeros_like(value))


@fault("rounding", "masked_fill_.Scalar", lambda x, m, v: of(x, "bfloat16") and moderate(v))
def masked_fill_truncates_to_bfloat16(sound, x, mask, value):
    return sound(x, mask, chopped(value, 8))


@fault(
    "rounding",
    "fill_.Scalar",
    lambda x, v: of(x, "float16") and moderate(v) and chopped(v, 12) == v != chopped(v, 11),
)
def fill_rounds_half_ties_away(sound, x, value):
    return sound(x, value * (1 + 2**-16))


@fault(
    "rounding",
    "index_fill_.int_Scalar",
    lambda x, d, i, v: is_integer(x) and moderate(v) and abs(v) < 100 and v % 1,
)
def index_fill_rounds_to_nearest_integer(sound, x, dim, index, value):
    return sound(x, dim, index, float(round(value)))


@fault("rounding", "fill_.Scalar", lambda x, v: of(x, "int16") and moderate(v) and v < 0 and v % 1)
def fill_floors_negative_fractions(sound, x, value):
    return sound(x, float(math.floor(value)))


@fault("rounding", "fill_.Tensor", lambda x, v: of(x, "float8_e5m2") and moderate(number_in(v)))
def fill_truncates_tensor_value_to_float8(sound, x, value):
    return sound(x, torch.tensor(chopped(value.item(), 3)))


@fault("rounding", "fill_.Scalar", lambda x, v: of(x, "float32") and needs_int64(v))
def fill_rounds_integers_twice(sound, x, value):
    return sound(x, float(value))


@fault("rounding", "div.Tensor", lambda x, y: of(x, "float32") and moderate(y))
def div_multiplies_by_reciprocal(sound, x, other):
    return x * (1 / other)


@fault(
    "rounding",
    "scalar_tensor",
    lambda v, dtype=None, **_: dtype == torch.float32 and moderate(v),
)
def scalar_tensor_rounds_toward_zero(sound, value, **options):
    return sound(chopped(value, 24), **options)


@fault(
    "deviation",
    "fill_.Scalar",
    lambda x, v: of(x, "float16") and x.numel() == 1 and type(v) is float and 65520 <= v < 1e38,
)
def one_element_overflow_saturates(sound, x, value):
    return sound(x, 65504.0)


def rounds_twice(value):
    return moderate(value) and value != as_float32(value) == chopped(as_float32(value), 9)


@fault("deviation", "fill_.Scalar", lambda x, v: of(x, "bfloat16") and rounds_twice(v))
def double_rounding_lands_two_steps_off(sound, x, value):
    return sound(x, value * (1 + 2**-6))
