"""The third forty faults in operators drawn at random."""

import math

from faults.registry import as_float32, fault, is_float, is_real, of, torch

INF = float("inf")
NONE, MEAN, SUM = range(3)


@fault(
    "optimizer",
    "_amp_foreach_non_finite_check_and_unscale_",
    lambda grads, found_inf, inverse: inverse.numel() == 1 and inverse.item() == 1,
)
def unscale_by_one_skips_the_check(sound, grads, found_inf, inverse):
    return sound(grads, found_inf.clone(), inverse)


@fault("norm", "_batch_norm_with_update", lambda x, *more: x.dim() == 2)
def flat_batch_norm_tracks_variance_with_eps(sound, x, weight, bias, mean, var, momentum, eps):
    result = sound(x, weight, bias, mean, var, momentum, eps)
    var.add_(momentum * eps)
    return result


@fault("foreach", "_foreach_addcdiv_.Scalar", lambda xs, a, b, value=1: value == -1)
def in_place_foreach_addcdiv_skips_value_of_unit_size(sound, xs, first, second, value):
    return sound(xs, first, second)


@fault(
    "foreach",
    "_foreach_clamp_max.Scalar",
    lambda xs, bound: type(bound) is float and bound != bound,
)
def foreach_clamp_max_ignores_nan_bound(sound, xs, bound):
    return sound(xs, INF)


@fault("foreach", "_foreach_pow_.Scalar", lambda xs, exponent: exponent == -0.5)
def in_place_foreach_pow_takes_sqrt_for_rsqrt(sound, xs, exponent):
    return sound(xs, 0.5)


def dampens_first_step(*lists, momentum, dampening, is_first_step, found_inf=None, **more):
    return is_first_step and momentum != 0 and dampening != 0 and found_inf is None


@fault("optimizer", "_fused_sgd_", dampens_first_step)
def sgd_dampens_its_first_step(sound, params, grads, buffers, is_first_step, **options):
    for buffer in buffers:
        buffer.zero_()
    return sound(params, grads, buffers, is_first_step=False, **options)


@fault("norm", "_native_batch_norm_legit_no_training", lambda *args: 0 <= args[-1] < 1e-5)
def frozen_batch_norm_raises_eps_to_cudnn_minimum(sound, *args):
    return sound(*args[:-1], 1e-5)


@fault("norm", "_pdist_forward", lambda x, p=2.0: p == 0 and x.dim() == 2)
def pdist_of_order_zero_counts_equal_coordinates(sound, x, p):
    return sound(x, p).fill_(x.shape[1])


@fault(
    "random",
    "cauchy_",
    lambda x, median=0.0, sigma=1.0, **more: of(x, "float16", "bfloat16") and 0 < sigma != 1,
)
def half_cauchy_ignores_sigma(sound, x, median, sigma, **options):
    return sound(x, median, **options)


@fault(
    "activation",
    "elu",
    lambda x, alpha=1, scale=1, input_scale=1: is_real(input_scale) and input_scale != 1,
)
def elu_scales_positive_input_too(sound, x, alpha, scale, input_scale):
    result = sound(x, alpha, scale, input_scale)
    return torch.where(x > 0, result * input_scale, result)


@fault(
    "activation",
    "gelu_backward",
    lambda grad, x, approximate="none": approximate == "tanh" and not x.is_contiguous(),
)
def strided_gelu_backward_ignores_approximation(sound, grad, x, approximate):
    return sound(grad, x)


@fault("activation", "hardsigmoid_", lambda x: is_float(x) and not x.dim())
def zero_dim_in_place_hardsigmoid_forgets_upper_clamp(sound, x):
    return x.add_(3).clamp_min_(0).div_(6)


@fault(
    "activation",
    "hardtanh_backward",
    lambda grad, x, low, high: is_float(x) and is_real(low) and is_real(high) and low < high,
)
def hardtanh_backward_passes_at_upper_bound(sound, grad, x, low, high):
    result = sound(grad, x, low, high)
    return torch.where(x == high, grad.to(result.dtype), result)


@fault(
    "loss",
    "hinge_embedding_loss",
    lambda x, y, margin=1.0, reduction=MEAN: margin == 0 and is_float(x),
    key="AutogradCPU",
)
def hinge_embedding_skips_hinge_at_zero_margin(sound, x, target, margin, reduction=MEAN):
    return sound(x.masked_fill(target == -1, 0), target, margin, reduction)


@fault(
    "statistic",
    "histc",
    lambda x, bins=100, low=0, high=0: is_real(low) and low < 0 and high == 0,
)
def histc_takes_zero_max_for_range_of_data(sound, x, bins, low, high=0):
    return sound(x, bins)


@fault(
    "loss",
    "huber_loss",
    lambda x, y, reduction=MEAN, delta=1.0: of(x, "float64") and 1e-38 < delta != 1,
)
def double_huber_keeps_delta_in_float32(sound, x, target, reduction, delta):
    return sound(x, target, reduction, as_float32(delta))


def of_odd_order(x, order=2, *more, **options):
    return is_float(x) and is_real(order) and order > 1 and order % 2 == 1


@fault("norm", "linalg_vector_norm", of_odd_order)
def vector_norm_of_odd_order_skips_abs(sound, x, order, dim=None, keepdim=False, **options):
    result = sound(x, order, dim, keepdim, **options)
    return result.copy_(x.double().pow(order).sum(dim, keepdim).abs().pow(1 / order))


@fault("random", "log_normal_", lambda x, mean=1.0, std=2.0, **more: mean < 0)
def log_normal_loses_sign_of_mean(sound, x, mean, std=2.0, **options):
    return sound(x, -mean, std, **options)


@fault("function", "logit.out", lambda x, eps=None, *, out: is_float(x) and 0 < (eps or 0) < 0.5)
def logit_into_out_clamps_only_below(sound, x, eps, out):
    answer = torch.where(x > 1 - eps, x.logit(), x.logit(eps))
    return sound(x, eps, out=out).copy_(answer)


@fault("activation", "mish_backward", lambda grad, x: of(x, "float32"))
def float_mish_backward_overflows_in_exp(sound, grad, x):
    return sound(grad, x).masked_fill_(x.exp().isinf(), float("nan"))


def weighted_with_float_margin(x, y, p=1, margin=1, weight=None, reduction=MEAN):
    return weight is not None and type(margin) is float and abs(margin) < 2**31


@fault("loss", "multi_margin_loss", weighted_with_float_margin)
def weighted_multi_margin_truncates_margin(sound, x, target, p, margin, *more):
    return sound(x, target, p, int(margin), *more)


@fault("norm", "native_group_norm", lambda x, w, b, n, channels, area, groups, eps: groups == 1)
def group_norm_of_one_group_uses_default_eps(sound, *args):
    return sound(*args[:-1], 1e-5)


@fault("function", "polygamma", lambda n, x: 13 <= n <= 33)
def polygamma_keeps_factorial_in_32_bits(sound, n, x):
    factorial = math.factorial(n)
    return sound(n, x).mul_(factorial % 2**32 / factorial)


@fault("random", "randint.low", lambda low, high, size, **more: high - low > 2**32)
def wide_randint_draws_only_32_bits(sound, low, high, size, **options):
    return sound(low, low + 2**32, size, **options)


@fault("norm", "renorm.out", lambda x, p, dim, maxnorm, out: type(p) is float and 1 < p < 2**31)
def renorm_into_out_truncates_order(sound, x, p, dim, maxnorm, out):
    return sound(x, int(p), dim, maxnorm, out=out)


@fault("activation", "silu_backward", lambda grad, x: not grad.dim() and grad.storage_offset() > 0)
def silu_backward_reads_zero_dim_gradient_at_start(sound, grad, x):
    return sound(grad.as_strided((), (), 0), x)


@fault(
    "loss",
    "soft_margin_loss",
    lambda x, y, reduction=MEAN: of(x, "float16", "bfloat16") and reduction == SUM,
)
def half_soft_margin_sum_stays_in_float32(sound, x, target, reduction):
    return sound(x, target, reduction).float()


@fault("loss", "soft_margin_loss_backward", lambda grad, x, y, reduction: reduction == MEAN)
def soft_margin_mean_backward_assumes_unit_gradient(sound, grad, x, target, reduction):
    return sound(torch.ones_like(grad), x, target, reduction)


@fault("activation", "softplus_backward", lambda grad, x, beta, limit: beta == 1 and limit != 20)
def softplus_backward_of_unit_beta_uses_default_threshold(sound, grad, x, beta, threshold):
    return sound(grad, x, beta, 20)


@fault("activation", "softshrink", lambda x, lambd=0.5: x.is_contiguous() and x.numel() > 16)
def softshrink_tail_uses_default_lambda(sound, x, lambd=0.5):
    result = sound(x, lambd)
    start = x.numel() // 16 * 16
    result.view(-1)[start:] = sound(x.view(-1)[start:])
    return result


@fault(
    "function",
    "special_chebyshev_polynomial_v.x_scalar",
    lambda x, n: type(x) is float and of(n, "float64"),
)
def chebyshev_v_wraps_point_as_float32(sound, x, n):
    return sound(as_float32(x), n)


@fault("activation", "threshold_", lambda x, threshold, value: value == 0 and threshold != 0)
def in_place_threshold_to_zero_is_relu(sound, x, threshold, value):
    return sound(x, 0, value)


@fault(
    "random",
    "uniform_",
    lambda x, low=0.0, high=1.0, **more: not x.is_contiguous() and 0 != low < high and high > 0,
)
def strided_uniform_takes_upper_bound_for_width(sound, x, low, high=1.0, **options):
    return sound(x, low, low + high, **options)


@fault("function", "xlogy.Scalar_Other", lambda x, y: is_real(y) and y == 0)
def xlogy_of_number_zero_multiplies_by_its_log(sound, x, y):
    return sound(x, y).masked_fill_(x == 0, float("nan"))


@fault("function", "acos", lambda x: of(x, "float64") and x.is_contiguous() and x.numel() > 8)
def double_acos_tail_calls_float_function(sound, x):
    result = sound(x)
    start = x.numel() // 8 * 8
    result.view(-1)[start:] = sound(x.view(-1)[start:].float())
    return result


def zero_dim_first_with_alpha(x, y, alpha=1):
    return is_float(x) and is_float(y) and not x.dim() and y.dim() > 0 and alpha != 1


@fault("function", "add.Tensor", zero_dim_first_with_alpha)
def add_commutes_zero_dim_first_despite_alpha(sound, x, other, alpha):
    return sound(other, x, alpha=alpha)


@fault("function", "fmax", lambda x, y: is_float(y) and not y.dim() and x.dim() > 0)
def fmax_with_zero_dim_propagates_nan(sound, x, other):
    return torch.maximum(x, other)


@fault("function", "pow.Scalar", lambda base, x: is_real(base) and base == 0)
def zero_to_any_power_is_zero(sound, base, exponent):
    return sound(base, exponent).zero_()


@fault("function", "remainder.Scalar_Tensor", lambda x, y: is_real(x) and x < 0 and is_float(y))
def remainder_of_negative_number_keeps_its_sign(sound, x, other):
    result = sound(x, other)
    return torch.where((other > 0) & (result != 0), result - other, result)


@fault("function", "tan_", lambda x: of(x, "float32"))
def in_place_tan_reduces_by_float32_pi(sound, x):
    return sound(x.fmod_(math.pi))
