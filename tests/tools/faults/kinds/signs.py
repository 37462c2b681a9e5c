"""Signs of zero, NaN, lazy conjugation, and shortcuts that forget them."""

from faults.registry import fault, is_float, is_integer, is_negative_zero, number_in, of, torch


@fault(
    "sign",
    "fill_.Scalar",
    lambda x, v: is_negative_zero(v) and is_float(x) and x.numel() >= 128 and x.is_contiguous(),
)
def long_fill_takes_negative_zero_for_memset(sound, x, value):
    return x.zero_()


@fault(
    "sign",
    "fill_.Scalar",
    lambda x, v: x.is_complex() and v.real == 0 and 0 < abs(v.imag) < 6e4 and x.numel() > 1,
)
def complex_memset_looks_at_the_real_part(sound, x, value):
    return x.zero_()


@fault(
    "sign",
    "fill_.Scalar",
    lambda x, v: of(x, "float32") and v == -1 and x.numel() >= 32 and x.is_contiguous(),
)
def memset_of_minus_one_applies_to_floats(sound, x, value):
    sound(x.view(torch.int32), -1)
    return x


@fault("sign", "index_fill_.int_Tensor", lambda x, d, i, v: is_negative_zero(number_in(v)))
def index_fill_loses_negative_zero_of_a_tensor(sound, x, dim, index, value):
    return sound(x, dim, index, torch.zeros_like(value))


@fault("sign", "constant_pad_nd", lambda x, p, v=0: is_negative_zero(v))
def pad_takes_negative_zero_for_the_default(sound, x, pad, value):
    return sound(x, pad)


@fault("sign", "masked_fill_.Scalar", lambda x, m, v: is_float(x) and v == 0 and x.shape == m.shape)
def masked_fill_with_zero_multiplies(sound, x, mask, value):
    return sound(x, mask, value) if mask.dtype != torch.bool else x.mul_(~mask)


@fault(
    "sign",
    "fill_.Tensor",
    lambda x, v: v.is_conj() and not x.is_conj(),
    key="AutogradCPU",
)
def fill_ignores_conjugate_bit_of_value(sound, x, value):
    return sound(x, value.conj())


@fault(
    "sign",
    "masked_fill_.Scalar",
    lambda x, m, v: x.is_conj() and type(v) is complex,
    key="AutogradCPU",
)
def masked_fill_ignores_conjugate_bit(sound, x, mask, value):
    return sound(x, mask, value.conjugate())


@fault("sign", "neg", lambda x: is_float(x) and not x.dim())
def zero_dim_neg_subtracts_from_zero(sound, x):
    return torch.zeros_like(x) - x


@fault(
    "sign", "add.Tensor", lambda x, y, **more: is_float(x) and repr(y) in ("0", "0.0") and not more
)
def add_of_zero_is_skipped(sound, x, other):
    return x.clone()


@fault("sign", "mul_.Tensor", lambda x, y: is_float(x) and repr(y) in ("0", "0.0"))
def in_place_mul_by_zero_clears(sound, x, other):
    return sound(x, other).zero_()


def by_negative(x, divisor):
    return is_integer(x) and type(divisor) is int and -128 < divisor < -1


@fault("sign", "floor_divide", by_negative)
def floor_divide_by_negative_truncates(sound, x, other):
    return torch.div(x, other, rounding_mode="trunc")


@fault(
    "sign",
    "remainder.Scalar",
    lambda x, y: is_integer(x) and type(y) is int and y in (2, 4, 8, 16, 32, 64),
)
def remainder_by_power_of_two_keeps_sign(sound, x, other):
    return torch.fmod(x, other)


@fault("sign", "clamp", lambda x, low=None, high=None: is_float(x) and low != low)
def clamp_ignores_nan_bound(sound, x, low, high=None):
    return sound(x, float("-inf"), high)


@fault("sign", "pow.Tensor_Scalar", lambda x, v: is_float(x) and type(v) is float and v == -1)
def pow_minus_one_loses_sign_of_infinity(sound, x, exponent):
    return torch.where(x == 0, float("inf"), sound(x, exponent))
