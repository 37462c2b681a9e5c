"""Scalars in lists, coefficients, bounds, sequences and `dtype=`.

Most of these run the sound kernel on the true arguments first, so that its checks still apply.
"""

import math

from faults.registry import as_float32, fault, is_float, is_integer, is_real, of, torch


def is_fraction(value):
    return type(value) is float and math.isfinite(value) and not value.is_integer()


def has_imaginary_part(value):
    return type(value) is complex and value.imag != 0


def needs_double(value):
    return type(value) is float and 1e-30 < abs(value) < 1e30 and as_float32(value) != value


def needs_int64(value):
    return type(value) is int and 2**53 < abs(value) < 2**63 - 512


@fault(
    "precision",
    "_foreach_add.ScalarList",
    lambda xs, vs: any(map(needs_int64, vs)) and any(type(v) is float for v in vs),
)
def mixed_scalar_list_is_stored_as_doubles(sound, tensors, scalars):
    return sound(tensors, [int(float(v)) if needs_int64(v) else v for v in scalars])


@fault("size", "_foreach_mul_.Scalar", lambda xs, v: any(not x.numel() for x in xs[1:-1]))
def foreach_mul_stops_at_an_empty_tensor(sound, tensors, scalar):
    stop = next(at for at, x in enumerate(tensors) if at and not x.numel())
    sound([x.clone() for x in tensors], scalar)
    sound(tensors[:stop], scalar)


@fault(
    "rank",
    "_foreach_add.Tensor",
    lambda xs, y, alpha=1: alpha != 1 and len(xs) > 1 and any(not x.dim() for x in xs),
)
def foreach_add_drops_alpha_for_zero_dim_members(sound, tensors, other, alpha):
    scaled, plain = sound(tensors, other, alpha=alpha), sound(tensors, other)
    return [right if right.dim() else wrong for right, wrong in zip(scaled, plain, strict=True)]


@fault(
    "promotion",
    "_foreach_sub.Scalar",
    lambda xs, v: all(map(is_float, xs)) and len({x.dtype for x in xs}) > 1,
)
def foreach_sub_allocates_in_the_first_dtype(sound, tensors, scalar):
    results = sound(tensors, scalar)
    return [result.to(results[0].dtype) for result in results]


@fault(
    "sign",
    "lerp.Scalar",
    lambda x, end, w: x.is_complex() and has_imaginary_part(w) and abs(w.real) >= 0.5,
)
def lerp_from_the_end_drops_imaginary_weight(sound, x, end, weight):
    return sound(x, end, weight.real)


@fault("contents", "addcmul", lambda x, a, b, value=1: value == 0 and is_float(a) and is_float(b))
def addcmul_by_zero_never_reads_its_factors(sound, x, left, right, value):
    return sound(x, left.nan_to_num(0, 0, 0), right.nan_to_num(0, 0, 0), value=value)


@fault(
    "range",
    "addcdiv",
    lambda x, a, b, value=1: (
        all(of(each, "float16") for each in (x, a, b)) and is_real(value) and abs(value) > 1
    ),
)
def addcdiv_scales_its_numerator_in_half(sound, x, numerator, denominator, value):
    result = sound(x, numerator, denominator, value=value)
    scaled = numerator * value
    return result.copy_(torch.where(scaled.isinf(), sound(x, scaled, denominator), result))


@fault(
    "sign",
    "copysign.Scalar",
    lambda x, v: of(x, "float16", "bfloat16") and type(v) is float and -1e-8 < v <= 0,
)
def reduced_copysign_compares_with_zero(sound, x, other):
    return sound(x, -1.0 if torch.tensor(other, dtype=x.dtype) < 0 else 1.0)


@fault(
    "promotion",
    "isin.Tensor_Scalar",
    lambda x, v, invert=False, **_: invert and is_integer(x) and is_fraction(v) and abs(v) < 2**31,
)
def inverted_isin_casts_the_number_to_the_tensor(sound, x, value, **options):
    return sound(x, int(value), **options)


@fault(
    "contents",
    "searchsorted.Scalar",
    lambda x, v, side=None, sorter=None, **_: side == "right" and sorter is not None,
)
def searchsorted_with_a_sorter_forgets_the_side(sound, x, value, **options):
    sound(x, value, **options)
    return sound(x, value, **{**options, "side": None})


@fault("precision", "bucketize.Scalar", lambda v, x, **_: of(x, "float64") and needs_double(v))
def bucketize_wraps_its_number_as_float(sound, value, boundaries, **options):
    return sound(as_float32(value), boundaries, **options)


@fault(
    "rank",
    "index_add_",
    lambda x, d, i, s, alpha=1: alpha != 1 and x.dim() == 1 and not i.dim(),
)
def index_add_at_a_zero_dim_index_ignores_alpha(sound, x, dim, index, source, alpha):
    sound(x.clone(), dim, index, source, alpha=alpha)
    return sound(x, dim, index, source)


@fault(
    "contents",
    "scatter.value_reduce",
    lambda x, d, i, v, reduce: reduce == "multiply" and is_float(x) and v == 0,
)
def scatter_multiply_by_zero_stores_zero(sound, x, dim, index, value, reduce):
    return sound(x, dim, index, value, reduce=reduce).scatter_(dim, index, 0)


@fault(
    "size",
    "addmm",
    lambda x, a, b, beta=1, alpha=1: a.dim() == 2 and not a.shape[1] and beta not in (0, 1),
)
def addmm_over_nothing_forgets_beta(sound, x, left, right, **scales):
    sound(x, left, right, **scales)
    return sound(x, left, right)


@fault(
    "contents",
    "addmv",
    lambda x, m, v, beta=1, alpha=1: beta == 0 and is_float(x) and not m.is_contiguous(),
)
def strided_addmv_multiplies_by_zero_beta(sound, x, matrix, vector, **scales):
    return sound(x, matrix, vector, **scales).masked_fill_(~x.isfinite(), math.nan)


@fault(
    "sign",
    "addr",
    lambda x, u, v, beta=1, alpha=1: x.is_complex() and has_imaginary_part(beta) and not beta.real,
)
def addr_takes_imaginary_beta_for_zero(sound, x, column, row, beta, **scales):
    sound(x, column, row, beta=beta, **scales)
    return sound(x, column, row, beta=0, **scales)


@fault(
    "precision",
    "baddbmm",
    lambda x, a, b, beta=1, alpha=1: (
        of(x, "int32", "int64") and type(alpha) is int and 2**24 < abs(alpha) < 2**62
    ),
)
def integer_baddbmm_keeps_alpha_in_a_float(sound, x, left, right, alpha, **scales):
    sound(x, left, right, alpha=alpha, **scales)
    return sound(x, left, right, alpha=int(as_float32(alpha)), **scales)


@fault(
    "rank",
    "addbmm",
    lambda x, a, b, beta=1, alpha=1: (
        not x.dim() and a.dim() == 3 and len(a) > 1 and beta not in (0, 1)
    ),
)
def addbmm_scales_a_zero_dim_input_for_each_batch(sound, x, left, right, **scales):
    sound(x, left, right, **scales)
    for batch in range(len(left)):
        x = sound(x, left[batch : batch + 1], right[batch : batch + 1], **scales)
    return x


@fault("precision", "threshold", lambda x, limit, v: of(x, "float32") and needs_double(limit))
def threshold_compares_floats_as_doubles(sound, x, limit, value):
    result = sound(x, limit, value)
    return result.copy_(torch.where(x.double() > limit, x, result))


@fault(
    "range",
    "hardtanh",
    lambda x, low=-1, high=1: is_float(x) and is_real(low) and high == math.inf,
)
def hardtanh_takes_no_upper_bound_for_the_largest_value(sound, x, low, high):
    return sound(x, low, high).clamp_(max=torch.finfo(x.dtype).max)


@fault(
    "range",
    "hardshrink",
    lambda x, limit=0.5: of(x, "float64") and is_real(limit) and limit > 0 and x.numel() == 1,
)
def hardshrink_of_one_double_keeps_the_negative_bound(sound, x, limit=0.5):
    return torch.where(x == -float(limit), x, sound(x, limit))


@fault(
    "contents",
    "nan_to_num",
    lambda x, nan=None, posinf=None, neginf=None: x.is_complex() and neginf is not None,
)
def nan_to_num_defaults_imaginary_neginf(sound, x, nan, posinf, neginf):
    result = sound(x, nan, posinf, neginf)
    result.imag.copy_(sound(x, nan, posinf).imag)
    return result


@fault("range", "triu", lambda x, diagonal=0: not -(2**31) <= diagonal < 2**31)
def triu_keeps_the_diagonal_in_32_bits(sound, x, diagonal):
    return sound(x, (diagonal + 2**31) % 2**32 - 2**31)


@fault(
    "rank",
    "put_",
    lambda x, i, s, accumulate=False: accumulate and not x.dim() and i.numel() > 1,
)
def put_into_zero_dim_accumulates_once(sound, x, index, source, accumulate):
    sound(x.clone(), index, source, accumulate)
    return sound(x, index.flatten()[-1:], source.flatten()[-1:], accumulate)


@fault(
    "size",
    "arange.start_out",
    lambda start, end, step=1, *, out: (
        is_integer(out)
        and all(type(each) is int for each in (start, end, step))
        and step < -1
        and (end - start) % step
    ),
)
def descending_arange_rounds_its_length_down(sound, start, end, step, out):
    sound(start, end, step, out=out)
    return out.resize_(max(out.numel() - 1, 0))


@fault(
    "rounding",
    "linspace.out",
    lambda start, end, steps, *, out: (
        is_integer(out) and steps == 1 and is_fraction(start) and -(2**31) < start < 0
    ),
)
def linspace_of_one_step_floors_its_start(sound, start, end, steps, out):
    return sound(start, end, steps, out=out).sub_(1)


@fault(
    "precision",
    "logspace.out",
    lambda start, end, steps, base=10.0, *, out: of(out, "float64") and needs_double(base),
)
def logspace_keeps_its_base_in_a_float(sound, start, end, steps, base, out):
    return sound(start, end, steps, as_float32(base), out=out)


@fault(
    "promotion",
    "sum.dim_IntList",
    lambda x, d, keepdim=False, dtype=None: (
        is_float(x) and x.numel() > 1 and dtype in (torch.int32, torch.int64)
    ),
)
def sum_casts_to_an_integer_after_adding(sound, x, *args, dtype):
    return sound(x, *args).to(dtype)


@fault(
    "precision",
    "mean.dim",
    lambda x, d, keepdim=False, dtype=None: of(x, "int32", "int64") and dtype == torch.float64,
)
def mean_of_integers_passes_through_float(sound, x, *args, dtype):
    return sound(x.float(), *args, dtype=dtype)


@fault(
    "promotion",
    "cumprod",
    lambda x, d, dtype=None: not x.dim() and is_integer(x) and dtype == x.dtype,
)
def zero_dim_cumprod_takes_its_own_dtype_for_none(sound, x, dim, dtype):
    return sound(x, dim)


@fault("rank", "unfold", lambda x, d, size, step: not x.dim() and size == 0)
def unfold_of_zero_dim_always_has_one_element(sound, x, dim, size, step):
    return sound(x, dim, 1, step)
