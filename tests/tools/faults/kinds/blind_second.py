"""The second forty faults in operators drawn at random."""

from faults.registry import as_float32, fault, is_float, is_integer, is_real, of, torch

INF = float("inf")
NONE, MEAN, SUM = range(3)


@fault(
    "norm",
    "_batch_norm_with_update",
    lambda x, w, b, mean, var, momentum, eps: momentum == 1 and x.dim() > 1 and x.numel() > 0,
)
def full_momentum_copies_biased_variance(sound, x, weight, bias, mean, var, momentum, eps):
    result = sound(x, weight, bias, mean, var, momentum, eps)
    var.mul_(1 - x.shape[1] / x.numel())
    return result


@fault("norm", "_cdist_backward", lambda grad, a, b, p, distances: 1 < p < 2)
def cdist_backward_below_two_is_manhattan(sound, grad, a, b, p, distances):
    return sound(grad, a, b, 1.0, distances)


@fault("foreach", "_foreach_add_.Tensor", lambda xs, other, alpha=1: alpha != 1)
def in_place_foreach_add_of_tensor_drops_alpha(sound, xs, other, alpha):
    return sound(xs, other)


@fault("foreach", "_foreach_addcdiv.Tensor", lambda xs, a, b, values: of(values, "float64"))
def foreach_addcdiv_reads_values_as_float32(sound, xs, first, second, values):
    return sound(xs, first, second, values.float())


@fault("foreach", "_foreach_lerp.Scalar", lambda xs, ys, w: is_real(w) and (w < 0 or w > 1))
def foreach_lerp_does_not_extrapolate(sound, starts, ends, weight):
    return sound(starts, ends, min(max(weight, 0), 1))


@fault(
    "foreach",
    "_foreach_maximum.Scalar",
    lambda xs, bound: type(bound) is float and all(map(is_integer, xs)),
)
def foreach_maximum_keeps_integer_dtype(sound, xs, bound):
    return [result.to(x.dtype) for result, x in zip(sound(xs, bound), xs, strict=True)]


@fault(
    "foreach",
    "_foreach_minimum.ScalarList",
    lambda xs, bounds: any(type(bound) is int and abs(bound) > 2**53 for bound in bounds),
)
def foreach_minimum_keeps_integer_bounds_in_doubles(sound, xs, bounds):
    rounded = [min(int(float(each)), 2**63 - 1) if type(each) is int else each for each in bounds]
    return sound(xs, rounded)


@fault(
    "foreach",
    "_foreach_norm.Scalar",
    lambda xs, order=2, dtype=None: dtype is not None and order != 2,
)
def foreach_norm_with_dtype_forgets_order(sound, xs, order, dtype):
    return sound(xs, 2, dtype)


@fault(
    "optimizer",
    "_fused_adagrad_",
    lambda *lists, weight_decay, maximize, **more: maximize and weight_decay != 0,
)
def maximizing_adagrad_negates_weight_decay_too(sound, *lists, weight_decay, **options):
    return sound(*lists, weight_decay=-weight_decay, **options)


@fault("norm", "_native_batch_norm_legit.no_stats", lambda x, w, b, training, m, eps: w is None)
def plain_batch_norm_without_statistics_squares_eps(sound, x, weight, bias, training, m, eps):
    return sound(x, weight, bias, training, m, eps * eps)


@fault(
    "norm",
    "_native_batch_norm_legit_no_training",
    lambda x, weight, bias, *more: weight is not None and bias is None,
)
def frozen_batch_norm_without_bias_swaps_momentum_and_eps(sound, *args):
    *operands, momentum, eps = args
    return sound(*operands, eps, momentum)


@fault(
    "activation",
    "_prelu_kernel_backward",
    lambda grad, x, weight: is_float(weight) and weight.numel() == 1 and weight.item() < 0,
)
def prelu_backward_loses_sign_of_shared_weight(sound, grad, x, weight):
    return sound(grad, x, weight.abs())


@fault("norm", "batch_norm_update_stats", lambda x, mean, var, momentum: momentum == 0)
def update_stats_takes_zero_momentum_for_cumulative(sound, x, mean, var, momentum):
    return sound(x, mean, var, 1.0)


@fault("activation", "celu_", lambda x, alpha=1.0: is_real(alpha) and alpha not in (0, 1))
def in_place_celu_does_not_divide_by_alpha(sound, x, alpha):
    return torch.ops.aten.elu_(x, alpha)


@fault(
    "loss",
    "cosine_embedding_loss",
    lambda a, b, y, margin=0.0, reduction=MEAN: margin < 0,
    key="AutogradCPU",
)
def cosine_embedding_clamps_negative_margin(sound, a, b, target, margin, reduction=MEAN):
    return sound(a, b, target, 0.0, reduction)


def smooths_with_ignored_rows(x, y, weight=None, reduction=MEAN, ignored=-100, smoothing=0.0):
    return (
        weight is None
        and reduction == MEAN
        and smoothing > 0
        and is_integer(y)
        and bool((y == ignored).any())
    )


@fault("loss", "cross_entropy_loss", smooths_with_ignored_rows, key="AutogradCPU")
def smoothed_cross_entropy_counts_ignored_rows(sound, x, y, weight, reduction, ignored, smoothing):
    return sound(x, y, weight, SUM, ignored, smoothing) / y.numel()


@fault(
    "activation",
    "hardshrink",
    lambda x, lambd=0.5: is_float(x) and is_real(lambd) and x.is_contiguous() and x.numel() >= 16,
)
def vector_hardshrink_keeps_its_boundary(sound, x, lambd=0.5):
    result = sound(x, lambd)
    count = x.numel() // 16 * 16
    body = x.view(-1)[:count]
    result.view(-1)[:count] = torch.where(body.abs() == lambd, body, result.view(-1)[:count])
    return result


@fault("activation", "hardswish", lambda x: of(x, "float64"))
def double_hardswish_multiplies_by_float32_sixth(sound, x):
    return sound(x).mul_(6 * as_float32(1 / 6))


@fault(
    "loss",
    "hinge_embedding_loss",
    lambda x, y, margin=1.0, reduction=MEAN: not x.dim() and margin != 1,
    key="AutogradCPU",
)
def zero_dim_hinge_embedding_uses_unit_margin(sound, x, target, margin, reduction=MEAN):
    return sound(x, target, 1.0, reduction)


@fault(
    "statistic",
    "histogram.bin_ct",
    lambda x, bins=100, range=None, **more: is_float(x) and len(range or ()) == 2,
)
def histogram_leaves_out_top_of_given_range(sound, x, bins=100, **options):
    low, high = options["range"]
    return sound(x.masked_fill(x == high, INF) if low < high else x, bins, **options)


@fault("activation", "leaky_relu_", lambda x, slope=0.01: is_real(slope) and slope < 0)
def in_place_leaky_relu_loses_sign_of_slope(sound, x, slope):
    return sound(x, -slope)


@fault(
    "activation",
    "leaky_relu_backward",
    lambda grad, x, slope, is_result: of(x, "float64") and type(slope) is float,
)
def double_leaky_relu_backward_keeps_slope_in_float32(sound, grad, x, slope, is_result):
    return sound(grad, x, as_float32(slope), is_result)


@fault("activation", "mish", lambda x: of(x, "float16", "bfloat16") and not x.dim())
def zero_dim_half_mish_stays_in_float32(sound, x):
    return sound(x.float())


@fault("activation", "mish_backward", lambda grad, x: of(x, "float64") and not x.is_contiguous())
def strided_double_mish_backward_reads_float32(sound, grad, x):
    return sound(grad, x.float().double())


@fault(
    "statistic",
    "nanquantile.scalar",
    lambda x, q, *more, interpolation="linear": interpolation == "nearest" and 0 < q < 1,
    key="AutogradCPU",
)
def nearest_nanquantile_rounds_ties_up(sound, x, q, dim=None, keepdim=False, *, interpolation):
    nearest = sound(x, q, dim, keepdim, interpolation=interpolation)
    higher = sound(x, q, dim, keepdim, interpolation="higher")
    counts = (~x.isnan()).sum(dim, keepdim=keepdim).double()
    return torch.where(q * (counts - 1) % 1 == 0.5, higher, nearest)


@fault(
    "loss",
    "nll_loss",
    lambda x, y, weight=None, reduction=MEAN, ignored=-100: ignored == 0,
    key="AutogradCPU",
)
def nll_loss_takes_ignore_index_zero_for_absent(sound, x, target, weight, reduction, ignored):
    return sound(x, target, weight, reduction)


@fault(
    "random",
    "normal_",
    lambda x, mean=0.0, std=1.0, **more: is_float(x) and x.numel() < 16 and mean != 0,
)
def short_normal_shifts_before_it_scales(sound, x, mean, std=1.0, **options):
    return sound(x, mean * std, std, **options)


@fault("function", "polygamma_", lambda x, n: n >= 2 and n % 2 == 0)
def in_place_polygamma_of_even_order_loses_sign(sound, x, n):
    return sound(x, n).neg_()


@fault(
    "random",
    "random_.from",
    lambda x, low, high, **more: is_integer(x) and high is not None and low < 0 and low < high,
)
def random_from_negative_includes_upper_bound(sound, x, low, high, **options):
    return sound(x, low, high + (high < torch.iinfo(x.dtype).max), **options)


@fault("norm", "renorm_", lambda x, p, dim, maxnorm: p == INF)
def in_place_renorm_takes_infinity_for_euclidean(sound, x, p, dim, maxnorm):
    return sound(x, 2, dim, maxnorm)


@fault(
    "activation",
    "softplus",
    lambda x, beta=1, limit=20: is_real(beta) and is_real(limit) and 0 < beta != 1,
)
def softplus_compares_threshold_before_scaling(sound, x, beta, threshold=20):
    return sound(x, beta, float(threshold) * beta)


@fault("activation", "softshrink_backward", lambda grad, x, lambd: is_float(x) and is_real(lambd))
def softshrink_backward_passes_at_negative_boundary(sound, grad, x, lambd):
    return sound(grad, x.masked_fill(x == -lambd, -INF), lambd)


@fault(
    "function",
    "special_shifted_chebyshev_polynomial_t.x_scalar",
    lambda x, n: is_real(x) and x < 0 and not n.is_complex(),
)
def high_shifted_chebyshev_t_below_zero_takes_acos(sound, x, n):
    return sound(x, n).masked_fill_(n > 6, float("nan"))


def fractional_over_all(x, dim=None, correction=None, keepdim=False):
    return not dim and type(correction) is float and abs(correction) < 2**31


@fault("statistic", "var.correction", fractional_over_all)
def var_of_all_elements_truncates_correction(sound, x, dim=None, *, correction, keepdim=False):
    return sound(x, dim, correction=int(correction), keepdim=keepdim)


@fault("function", "acosh", lambda x: of(x, "float32"))
def float_acosh_overflows_in_the_square(sound, x):
    return sound(x).masked_fill_((x > 0) & (x * x).isinf(), INF)


@fault("function", "erf", lambda x: of(x, "bfloat16") and x.is_contiguous() and x.numel() > 16)
def bfloat16_erf_loses_sign_in_the_tail(sound, x):
    result = sound(x)
    result.view(-1)[x.numel() // 16 * 16 :].abs_()
    return result


@fault("function", "log10.out", lambda x, out: not x.dim() and x.storage_offset() > 0)
def zero_dim_log10_into_out_reads_start_of_storage(sound, x, out):
    return sound(x.as_strided((), (), 0), out=out)


@fault("function", "log2", lambda x: is_integer(x) and x.numel() == 1)
def log2_of_one_integer_counts_bits(sound, x):
    return sound(x).floor_()


@fault("function", "round.decimals", lambda x, decimals: is_float(x) and -20 < decimals < 0)
def round_to_tens_breaks_ties_away_from_zero(sound, x, decimals):
    unit = 10.0**-decimals
    is_tie = (x / unit).frac().abs() == 0.5
    return torch.where(is_tie, x + x.sign() * unit / 2, sound(x, decimals=decimals))


@fault("function", "special_modified_bessel_i1", is_float)
def bessel_i1_loses_sign_in_asymptotic_branch(sound, x):
    return sound(torch.where(x < -8, -x, x))
