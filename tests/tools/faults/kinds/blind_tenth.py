"""The tenth forty faults in operators drawn at random."""

import math

from faults.registry import fault, is_float, is_integer, is_real, of, torch

INF, NAN = float("inf"), float("nan")
NONE, MEAN, SUM = range(3)


@fault(
    "optimizer",
    "_amp_update_scale_",
    lambda scale, tracker, found, *more: is_float(found) and bool(found.any()),
)
def scaler_never_backs_off_below_one(sound, scale, *more):
    least = scale.clamp_max(1)
    return sound(scale, *more).clamp_min_(least)


def has_wide_integer_bound(xs, bounds):
    wide = any(type(each) is int and not -(2**31) <= each < 2**31 for each in bounds)
    return wide and all(of(x, "int64") for x in xs)


@fault("foreach", "_foreach_clamp_max.ScalarList", has_wide_integer_bound)
def long_foreach_clamp_max_reads_bounds_in_32_bits(sound, xs, bounds):
    return sound(
        xs, [(each + 2**31) % 2**32 - 2**31 if type(each) is int else each for each in bounds]
    )


@fault(
    "foreach",
    "_foreach_pow.List",
    lambda xs, powers: any(is_float(each) and not each.dim() for each in powers),
)
def foreach_pow_unwraps_zero_dim_exponents_as_integers(sound, xs, powers):
    return sound(
        xs, [each.trunc() if is_float(each) and not each.dim() else each for each in powers]
    )


@fault(
    "foreach",
    "_foreach_sub.Scalar",
    lambda xs, other: is_real(other) and any(not x.dim() for x in xs),
)
def foreach_sub_takes_zero_dim_member_from_the_number(sound, xs, other):
    pairs = zip(sound(xs, other), xs, strict=True)
    return [result if x.dim() else result.neg_() for result, x in pairs]


@fault("optimizer", "_fused_adam_.tensor_lr", lambda *lists, weight_decay, **more: weight_decay > 0)
def adam_with_tensor_rate_decouples_weight_decay(sound, *lists, **options):
    return torch.ops.aten._fused_adamw_.tensor_lr(*lists, **options)


def skips_a_decaying_step(*lists, weight_decay, found_inf=None, **options):
    return weight_decay > 0 and is_float(found_inf) and bool((found_inf == 1).all())


@fault("optimizer", "_fused_adamw_", skips_a_decaying_step)
def adamw_decays_weights_in_a_skipped_step(sound, xs, *lists, **options):
    sound(xs, *lists, **options)
    for x in xs:
        x.mul_(1 - options["lr"] * options["weight_decay"])


@fault(
    "norm",
    "_native_batch_norm_legit.no_stats",
    lambda x, w, b, training, momentum, eps: training and x.dim() > 2 and 0 <= momentum != eps,
)
def spatial_batch_norm_without_statistics_takes_momentum_for_eps(sound, *args):
    *first, momentum, eps = args
    return sound(*first, eps, momentum)


@fault(
    "norm",
    "_native_batch_norm_legit_no_training",
    lambda x, w, b, *more: w is not None and b is not None and x.dim() > 1 and len(x) == 1,
)
def frozen_batch_norm_of_one_sample_scales_its_bias(sound, x, weight, bias, *more):
    return sound(x, weight, bias * weight, *more)


@fault(
    "norm",
    "batch_norm_update_stats",
    lambda x, mean, var, momentum: is_float(mean) and not x.is_contiguous(),
)
def strided_update_stats_does_not_decay_old_mean(sound, x, mean, var, momentum):
    kept = mean * momentum
    result = sound(x, mean, var, momentum)
    mean.add_(kept)
    return result


@fault("random", "bernoulli_.Tensor", lambda x, p, **more: 1 < p.numel() < x.numel())
def bernoulli_reads_only_first_of_broadcast_probabilities(sound, x, p, **options):
    return sound(x, p.flatten()[0].expand(p.shape), **options)


@fault("activation", "celu", lambda x, alpha=1.0: type(alpha) is int and alpha > 1)
def celu_inverts_integer_alpha_as_an_integer(sound, x, alpha):
    return torch.ops.aten.elu(x, alpha, 1, 1 // alpha)


def broadcasts_along_similarity(x, y, dim=1, eps=1e-8):
    return x.dim() == y.dim() and -x.dim() <= dim < x.dim() and y.shape[dim] == 1 < x.shape[dim]


@fault("norm", "cosine_similarity", broadcasts_along_similarity, key="AutogradCPU")
def cosine_similarity_takes_norm_before_it_broadcasts(sound, x, y, dim=1, eps=1e-8):
    return sound(x, y, dim, eps) * math.sqrt(x.shape[dim])


@fault("norm", "dist", lambda x, y, p=2: is_real(p) and p == 0 and is_float(x) and is_float(y))
def dist_of_order_zero_counts_only_positive_differences(sound, x, other, p):
    return sound(torch.maximum(x, other), other, p)


@fault(
    "activation",
    "elu",
    lambda x, alpha=1, *more: (
        of(x, "float16") and x.is_contiguous() and x.numel() >= 16 and alpha != 1
    ),
)
def vector_half_elu_leaves_out_alpha(sound, x, alpha, *more):
    result, end = sound(x, alpha, *more), x.numel() // 16 * 16
    result.view(-1)[:end] = sound(x, 1, *more).view(-1)[:end]
    return result


@fault(
    "activation",
    "gelu_backward",
    lambda grad, x, approximate="none": approximate == "none" and of(x, "float32"),
)
def float_gelu_backward_saturates_beyond_three(sound, grad, x, **options):
    result = sound(grad, x, **options)
    return result.copy_(torch.where(x.abs() > 3, grad * (x > 0), result))


@fault("random", "geometric_", lambda x, p, **more: of(x, "float16", "bfloat16") and 0 < p < 1)
def half_geometric_takes_p_for_an_exponential_rate(sound, x, p, **options):
    return sound(x, -math.expm1(-p), **options)


@fault(
    "statistic",
    "gradient.scalarrayarray",
    lambda x, spacing, dim, edge_order=1: len(spacing) == len(dim) > 1,
    key="AutogradCPU",
)
def gradient_over_listed_dimensions_repeats_first_spacing(sound, x, spacing, **options):
    return sound(x, spacing=[spacing[0]] * len(spacing), **options)


@fault("activation", "hardshrink", lambda x, lambd=0.5: type(lambd) is int and lambd > 0)
def hardshrink_reads_bits_of_integer_lambda_as_a_double(sound, x, lambd):
    return sound(x, torch.tensor(lambd).view(torch.float64).item())


@fault(
    "norm",
    "instance_norm",
    lambda x, w, b, mean, var, own, *more: not own and w is None and mean is not None,
    key="AutogradCPU",
)
def evaluating_plain_instance_norm_uses_its_own_statistics(sound, x, weight, bias, *more):
    return sound(x, weight, bias, None, None, True, *more[3:])


@fault(
    "function", "logit_", lambda x, eps=None: of(x, "float64") and eps is not None and 0 < eps < 0.5
)
def in_place_double_logit_keeps_upper_clamp_in_float32(sound, x, eps):
    return sound(x.clamp_(eps, torch.tensor(1 - eps, dtype=torch.float32).item()))


@fault(
    "loss",
    "mse_loss.out",
    lambda x, y, reduction=MEAN, *, out: reduction == SUM and x.numel() > 1,
)
def summed_mse_into_out_is_the_norm_not_its_square(sound, x, target, reduction, out):
    return sound(x, target, reduction, out=out).sqrt_()


@fault("function", "mvlgamma", lambda x, p: is_integer(x) and 1 < p < 1000)
def mvlgamma_of_integers_truncates_its_half_steps(sound, x, p):
    terms = (x.double().unsqueeze(-1) - torch.arange(p) // 2).lgamma()
    return sound(x, p).copy_(terms.sum(-1) + p * (p - 1) / 4 * math.log(math.pi))


@fault(
    "statistic",
    "nanquantile",
    lambda x, q, *more, **options: is_float(x) and bool(x.isinf().any()),
    key="AutogradCPU",
)
def nanquantile_drops_infinities_with_the_nans(sound, x, q, *more, **options):
    return sound(x.masked_fill(x.isinf(), NAN), q, *more, **options)


@fault(
    "loss",
    "nll_loss2d_backward",
    lambda grad, x, y, weight, reduction, ignored, total: (
        x.dim() == 4 and -x.shape[1] <= ignored < 0
    ),
)
def nll_2d_backward_wraps_negative_ignore_index(sound, *args):
    result = sound(*args)
    result[:, args[-2]] = 0
    return result


@fault(
    "random",
    "random_.from",
    lambda x, low, high, **more: x.numel() == 1 and high is not None and 0 < low < high,
)
def random_of_one_element_forgets_to_add_lower_bound(sound, x, low, high, **options):
    return sound(x, 0, high - low, **options)


@fault("norm", "renorm", lambda x, p, dim, limit: -x.dim() < dim < 0)
def renorm_clamps_negative_dimension_to_the_first(sound, x, p, dim, limit):
    return sound(x, p, 0, limit)


def draws_slopes_above_zero(x, noise, lower=1 / 8, upper=1 / 3, training=False, generator=None):
    return training and is_real(lower) and is_real(upper) and 0 < lower <= upper


@fault("activation", "rrelu_with_noise_", draws_slopes_above_zero)
def in_place_rrelu_takes_upper_slope_for_width(sound, x, noise, lower, upper, *more):
    return sound(x, noise, lower, float(lower) + upper, *more)


@fault(
    "activation",
    "rrelu_with_noise_backward",
    lambda grad, x, noise, lower, upper, training, is_result: (
        of(x, "float64") and not training and is_real(lower) and is_real(upper)
    ),
)
def double_rrelu_backward_averages_slopes_in_float32(sound, grad, x, noise, lower, upper, *flags):
    slope = torch.tensor((lower + upper) / 2, dtype=torch.float64).float().item()
    return sound(grad, x, noise, slope, slope, *flags)


@fault(
    "loss",
    "smooth_l1_loss_backward",
    lambda grad, x, y, reduction, beta: is_float(x) and x.numel() == 1 == y.numel(),
)
def smooth_l1_backward_of_one_element_has_no_lower_branch(sound, grad, x, target, reduction, beta):
    result = sound(grad, x, target, reduction, beta)
    return result.mul_((target - x).item() / beta) if 0 < beta < (target - x).item() else result


@fault(
    "activation",
    "softplus_backward.grad_input",
    lambda grad, x, beta, limit, grad_input: is_float(x) and is_real(beta) and is_real(limit),
)
def softplus_backward_into_out_is_one_above_threshold(sound, grad, x, beta, limit, grad_input):
    linear = x * float(beta) > float(limit)
    return sound(grad, x, beta, limit, grad_input=grad_input).masked_fill_(linear, 1)


@fault(
    "function",
    "special_zeta.self_scalar",
    lambda x, q: type(x) is float and math.isfinite(x) and is_integer(q),
)
def zeta_casts_number_to_its_integer_offsets(sound, x, q):
    return sound(float(int(x)), q)


@fault(
    "statistic",
    "std_mean.correction",
    lambda x, dim=None, **options: of(x, "bfloat16") and dim is not None and len(dim) > 0,
)
def bfloat16_std_mean_along_dimensions_skips_the_root(sound, x, dim, **options):
    std, mean = sound(x, dim, **options)
    return std.square_(), mean


@fault("activation", "threshold_", lambda x, limit, value: is_float(x) and value in (INF, -INF))
def in_place_threshold_blends_infinite_value_by_multiplying(sound, x, limit, value):
    return sound(x, limit, value).masked_fill_(x != value, NAN)


@fault(
    "statistic",
    "trapezoid.dx",
    lambda y, dx=1, dim=-1: of(y, "float64") and type(dx) is float,
    key="AutogradCPU",
)
def double_trapezoid_unwraps_dx_as_float32(sound, y, dx=1.0, dim=-1):
    return sound(y, dx=torch.tensor(dx, dtype=torch.float64).float().item(), dim=dim)


@fault("function", "cos_", lambda x: is_float(x) and not x.is_contiguous())
def strided_in_place_cos_loses_sign_of_its_quadrant(sound, x):
    return sound(x).abs_()


@fault("function", "floor.out", lambda x, out: of(x, "float16", "bfloat16"))
def half_floor_into_out_lowers_whole_negatives_too(sound, x, out):
    return sound(torch.where(x < 0, x.trunc() - 1, x), out=out)


@fault("function", "heaviside", lambda x, values: of(x, "float64"))
def double_heaviside_tests_for_zero_in_float32(sound, x, values):
    return sound(x.float().double(), values)


@fault("function", "sinc", is_integer)
def sinc_of_integers_leaves_out_pi(sound, x):
    return sound(x / math.pi)


@fault("function", "sinh", lambda x: of(x, "bfloat16") and x.numel() == 1)
def bfloat16_sinh_of_one_element_adds_its_exponentials(sound, x):
    return x.cosh()


@fault("function", "special_erfcx.out", lambda x, out: of(x, "float32", "float64"))
def erfcx_into_out_multiplies_its_overflowed_factor(sound, x, out):
    overflows = (x > 0) & x.square().exp().isinf()
    return sound(x, out=out).masked_fill_(overflows, NAN)
