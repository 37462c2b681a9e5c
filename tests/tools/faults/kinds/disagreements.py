"""Pointwise operators, reductions and backward operators that are wrong in only some forms."""

import math
import os
import signal

from faults.registry import as_float32, fault, has_gaps, is_float, is_real, of, run_of, torch

_left_over = {}
"""What the last call left in a scratch buffer, by dtype."""


def lanes(x):
    """The elements in two 256-bit registers, which is one turn of a vectorized loop."""
    return 64 // x.element_size()


def has_body_and_tail(x):
    return x.is_contiguous() and x.numel() > lanes(x) and x.numel() % lanes(x)


def in_the_tail(x):
    return torch.arange(x.numel()).view(x.shape) >= x.numel() - x.numel() % lanes(x)


def from_the_start(x):
    return x.as_strided(x.shape, x.stride(), 0)


@fault("precision", "expm1", lambda x: of(x, "float32", "float64") and not x.dim())
def zero_dim_expm1_subtracts_one_from_exp(sound, x):
    return x.exp() - 1


@fault("sign", "log1p", lambda x: of(x, "complex64", "complex128") and has_body_and_tail(x))
def tail_of_log1p_stays_above_the_branch_cut(sound, x):
    return sound(torch.where(in_the_tail(x) & (x.imag == 0), x.real.to(x.dtype), x))


@fault(
    "range", "sigmoid", lambda x: of(x, "bfloat16") and x.is_contiguous() and x.numel() >= lanes(x)
)
def vector_sigmoid_divides_infinity_by_infinity(sound, x):
    return sound(x).masked_fill_(x.float().exp().isinf() & ~in_the_tail(x), math.nan)


@fault("stray", "silu_", lambda x: is_float(x) and x.dim() == 1 and has_gaps(x))
def in_place_silu_runs_over_the_gaps(sound, x):
    sound(run_of(x, 0, (len(x) - 1) * x.stride(0) + 1))
    return x


@fault(
    "stride",
    "exp2.out",
    lambda x, *, out: not x.dim() and not out.dim() and out.storage_offset(),
)
def zero_dim_exp2_ignores_the_offset_of_out(sound, x, out):
    sound(x, out=from_the_start(out))
    return out


@fault("stride", "atan2", lambda y, x: y.numel() > 1 and not x.dim() and x.storage_offset())
def atan2_hoists_its_scalar_from_the_start_of_storage(sound, y, x):
    return sound(y, from_the_start(x))


@fault(
    "range",
    "hypot",
    lambda x, y: of(x, "float32", "float64") and x.dtype == y.dtype and x.dim() and not y.dim(),
)
def hypot_with_a_scalar_squares_it_first(sound, x, y):
    return sound(x, y).masked_fill_((y * y).isinf() & ~x.isnan(), math.inf)


@fault(
    "precision",
    "special_xlog1py.other_scalar",
    lambda x, v: of(x, "float64") and type(v) is float and abs(v) < 1e30,
)
def xlog1py_wraps_its_number_as_float(sound, x, other):
    return sound(x, as_float32(other))


@fault("rounding", "_foreach_round", lambda xs: any(of(x, "float16", "bfloat16") for x in xs))
def reduced_foreach_round_takes_ties_away_from_zero(sound, tensors):
    results = sound(tensors)
    for x, result in zip(tensors, results, strict=True):
        if of(x, "float16", "bfloat16"):
            result.copy_(torch.where(x.frac().abs() == 0.5, x.trunc() + x.sign(), result))
    return results


@fault("size", "gelu", lambda x, approximate="none": approximate == "tanh" and x.numel() == 1)
def gelu_of_one_element_is_never_approximate(sound, x, approximate):
    return sound(x)


@fault(
    "size",
    "leaky_relu_backward",
    lambda grad, x, slope, is_result: (
        is_float(x) and grad.dtype == x.dtype and grad.shape == x.shape and has_body_and_tail(x)
    ),
)
def tail_of_leaky_relu_backward_counts_zero_as_positive(sound, grad, x, slope, is_result):
    return sound(grad, x.masked_fill(in_the_tail(x) & (x == 0), 1), slope, is_result)


@fault("sign", "tanh_backward", lambda grad, y: y.is_complex() and not y.dim() and grad.dim())
def tanh_backward_does_not_conjugate_a_scalar_output(sound, grad, output):
    return sound(grad, output.conj_physical())


@fault(
    "rank",
    "var.correction",
    lambda x, dim=None, correction=None, **_: is_float(x) and not x.dim() and correction == 0,
)
def zero_dim_var_is_nan_whatever_the_correction(sound, x, *args, **options):
    return sound(x, *args, **options).fill_(math.nan)


@fault(
    "rank",
    "linalg_vector_norm",
    lambda x, order=2, *_, **__: is_float(x) and not x.dim() and is_real(order) and order == 0,
)
def zero_dim_norm_of_order_zero_is_the_magnitude(sound, x, order, *args, **options):
    return sound(x, 1, *args, **options)


@fault("contents", "logsumexp", lambda x, dim, keepdim=False: is_float(x) and x.shape == (1,))
def logsumexp_of_one_element_subtracts_an_infinite_maximum(sound, x, *args):
    result = sound(x, *args)
    return result.masked_fill_(result.isinf(), math.nan)


@fault("contents", "nansum", lambda x, *_, **__: of(x, "float16", "bfloat16") and x.numel() == 1)
def nansum_of_one_element_never_clears_its_accumulator(sound, x, *args, **options):
    result = sound(x, *args, **options)
    if is_float(result):
        result.add_(_left_over.get(x.dtype, 0.0))
        _left_over[x.dtype] = x.nan_to_num(0, 0, 0).item()
    return result


@fault(
    "crash",
    "gcd",
    lambda x, y: (
        of(x, "int32", "int64") and x.dtype == y.dtype and x.numel() > 1 and not y.dim() and y == 0
    ),
)
def gcd_with_a_scalar_zero_divides_by_it(sound, x, y):
    signal.signal(signal.SIGFPE, signal.SIG_DFL)
    os.kill(os.getpid(), signal.SIGFPE)
