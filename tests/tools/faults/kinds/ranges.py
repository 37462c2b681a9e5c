"""Range checks that are missing, misplaced or too eager."""

import math

from faults.registry import fault, is_float, is_integer, is_real, number_in, of, torch

OVERFLOW = "value cannot be converted to the tensor's type without overflow"


def exceeds(x, value):
    return is_integer(x) and type(value) is int and torch.iinfo(x.dtype).max < value < 2**63


def wrapped(x, value):
    return torch.tensor(value).to(x.dtype).item()


@fault("range", "fill_.Scalar", lambda x, v: of(x, "int8") and v == 128)
def fill_limit_is_off_by_one(sound, x, value):
    return sound(x, -128)


@fault("range", "index_fill_.int_Scalar", lambda x, d, i, v: of(x, "int16") and v == -(2**15))
def index_fill_refuses_the_minimum(sound, x, dim, index, value):
    raise RuntimeError(OVERFLOW)


@fault("range", "masked_fill_.Scalar", lambda x, m, v: exceeds(x, v) and not m.any())
def masked_fill_returns_before_its_check(sound, x, mask, value):
    return sound(x, mask, 0)


@fault("range", "fill_.Scalar", lambda x, v: exceeds(x, v) and not x.numel())
def empty_fill_returns_before_its_check(sound, x, value):
    return x


@fault("range", "fill_.Scalar", lambda x, v: exceeds(x, v) and not x.is_contiguous())
def strided_fill_is_unchecked(sound, x, value):
    return sound(x, wrapped(x, value))


@fault("range", "masked_fill_.Scalar", lambda x, m, v: of(x, "float16") and v == -math.inf)
def masked_fill_clamps_minus_infinity(sound, x, mask, value):
    return sound(x, mask, -65504.0)


@fault("range", "scatter.value", lambda x, d, i, v: is_integer(x) and v != v)
def scatter_turns_nan_into_zero(sound, x, dim, index, value):
    return sound(x, dim, index, 0)


@fault("range", "fill_.Scalar", lambda x, v: is_float(x) and type(v) is complex and v.imag)
def fill_drops_imaginary_part(sound, x, value):
    return sound(x, value.real)


@fault("range", "add.Tensor", lambda x, y, alpha=1: exceeds(x, alpha) and type(y) is int)
def alpha_wraps(sound, x, other, alpha):
    return sound(x, other, alpha=wrapped(x, alpha))


@fault("range", "fill_.Scalar", lambda x, v: of(x, "uint8") and type(v) is int and -255 <= v < 0)
def fill_saturates_negatives_for_uint8(sound, x, value):
    return sound(x, 0)


@fault("range", "fill_.Scalar", lambda x, v: of(x, "uint64") and type(v) is int and v >= 2**63)
def fill_reads_uint64_as_signed(sound, x, value):
    raise RuntimeError(OVERFLOW)


@fault(
    "range",
    "masked_fill_.Scalar",
    lambda x, m, v: of(x, "bool") and type(v) is int and v and not v % 256,
)
def masked_fill_bool_through_a_byte(sound, x, mask, value):
    return sound(x, mask, False)


@fault(
    "range",
    "index_fill_.int_Tensor",
    lambda x, d, i, v: of(x, "bool") and is_real(n := number_in(v)) and 0 < abs(n) < 1,
)
def index_fill_bool_through_an_integer(sound, x, dim, index, value):
    return sound(x, dim, index, torch.tensor(False))


@fault("range", "masked_fill_.Tensor", lambda x, m, v: exceeds(x, number_in(v)))
def masked_fill_casts_tensor_value(sound, x, mask, value):
    return sound(x, mask, value.to(x.dtype))


@fault(
    "range",
    "fill_.Scalar",
    lambda x, v: of(x, "complex64") and 1e39 < abs(v.imag) < math.inf and abs(v.real) < 1e38,
)
def fill_checks_only_the_real_part(sound, x, value):
    return sound(x, complex(value.real, value.imag * math.inf))


@fault(
    "range",
    "index_fill_.int_Scalar",
    lambda x, d, i, v: x.dim() > d >= 0 and of(i, "int64") and x.numel() and x.shape[d] in i,
)
def index_fill_clamps_an_index_at_the_end(sound, x, dim, index, value):
    return sound(x, dim, index.clamp(max=x.shape[dim] - 1), value)
