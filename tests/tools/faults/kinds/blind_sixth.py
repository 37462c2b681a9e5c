"""The sixth forty faults in operators drawn at random."""

import math

from faults.registry import fault, is_float, is_integer, is_real, of, torch

INF, NAN = float("inf"), float("nan")
NONE, MEAN, SUM = range(3)


def reduced(loss, reduction):
    if reduction == NONE:
        return loss
    return loss.mean() if reduction == MEAN else loss.sum()


@fault("foreach", "_foreach_addcmul.Scalar", lambda xs, a, b, value=1: value == 0)
def foreach_addcmul_takes_zero_value_for_absent(sound, xs, first, second, value):
    return sound(xs, first, second)


def of_mixed_floats(xs, factor):
    return is_real(factor) and all(map(is_float, xs)) and len({x.dtype for x in xs}) > 1


@fault("foreach", "_foreach_mul_.Scalar", of_mixed_floats)
def in_place_foreach_mul_casts_factor_for_first_tensor(sound, xs, factor):
    return sound(xs, torch.tensor(factor, dtype=torch.float64).to(xs[0].dtype).item())


@fault(
    "foreach",
    "_foreach_pow.ScalarList",
    lambda xs, powers: (
        all(map(is_float, xs)) and any(type(each) is float and each > 3 for each in powers)
    ),
)
def foreach_pow_of_high_float_exponent_takes_log_of_base(sound, xs, powers):
    triples = zip(sound(xs, powers), xs, powers, strict=True)
    return [
        result.masked_fill_(x < 0, NAN) if type(power) is float and power > 3 else result
        for result, x, power in triples
    ]


@fault(
    "foreach",
    "_foreach_powsum.Scalar",
    lambda xs, order=2, dtype=None: dtype is not None and all(map(is_float, xs)),
)
def foreach_powsum_widens_only_after_it_sums(sound, xs, order, dtype):
    pairs = zip(sound(xs, order, dtype), sound(xs, order), strict=True)
    return [wide.copy_(narrow) for wide, narrow in pairs]


@fault(
    "norm",
    "_native_batch_norm_legit",
    lambda x, w, b, mean, var, training, *more: not training and x.dim() > 1 and x.numel() > 0,
)
def evaluating_batch_norm_still_applies_momentum(sound, x, weight, bias, mean, var, *more):
    training, momentum, eps = more
    result = sound(x, weight, bias, mean, var, training, momentum, eps)
    sound(x, weight, bias, mean, var, True, momentum, eps)
    return result


@fault("norm", "_pdist_backward", lambda grad, x, p, distances: 2 < p < INF)
def pdist_backward_above_two_divides_by_full_power(sound, grad, x, p, distances):
    return sound(grad / distances.masked_fill(distances == 0, 1), x, p, distances)


@fault(
    "activation", "_prelu_kernel", lambda x, weight: of(weight, "float64") and weight.numel() == 1
)
def prelu_unwraps_shared_weight_as_float32(sound, x, weight):
    return sound(x, weight.float().double())


@fault("activation", "_prelu_kernel_backward", lambda grad, x, weight: bool((weight == 0).all()))
def prelu_backward_gives_zero_weight_no_gradient(sound, grad, x, weight):
    of_input, of_weight = sound(grad, x, weight)
    return of_input, of_weight.zero_()


@fault(
    "random",
    "cauchy_",
    lambda x, median=0.0, sigma=1.0, **more: of(x, "float64") and median > 0 and sigma > 0,
)
def double_cauchy_swaps_median_and_sigma(sound, x, median, sigma=1.0, **options):
    return sound(x, sigma, median, **options)


def smooths_weighted_probabilities(x, y, weight=None, reduction=MEAN, ignored=-100, smoothing=0.0):
    return is_float(y) and weight is not None and 0 < smoothing <= 1


@fault("loss", "cross_entropy_loss", smooths_weighted_probabilities, key="AutogradCPU")
def weighted_cross_entropy_does_not_smooth_probabilities(sound, *args):
    return sound(*args[:-1])


@fault(
    "activation",
    "elu_",
    lambda x, alpha=1, scale=1, input_scale=1: (
        is_real(alpha) and is_real(scale) and 0 != scale != 1
    ),
)
def in_place_elu_scales_only_positive_side(sound, x, alpha, scale, input_scale=1):
    return sound(x, alpha / scale, scale, input_scale)


@fault(
    "norm",
    "embedding_renorm_",
    lambda x, rows, limit, p: is_integer(rows) and rows.unique().numel() < rows.numel(),
)
def embedding_renorm_rescales_repeated_rows_again(sound, x, rows, limit, p):
    before = x.norm(p, dim=-1, keepdim=True)
    sound(x, rows, limit, p)
    factors = (x.norm(p, dim=-1, keepdim=True) / before).nan_to_num(1)
    repeats = torch.bincount(rows.flatten().long() % len(x), minlength=len(x)).sub(1).clamp_min(0)
    return x.mul_(factors ** repeats.unsqueeze(1))


@fault(
    "activation",
    "hardtanh_",
    lambda x, low=-1, high=1: is_float(x) and x.numel() == 1 and is_real(high) and high > 0,
)
def in_place_hardtanh_of_one_element_is_symmetric(sound, x, low=-1, high=1):
    return sound(x, -float(high), high)


@fault(
    "loss",
    "huber_loss.out",
    lambda x, y, reduction=MEAN, delta=1.0, *, out: is_float(x) and 0 < delta != 1,
)
def huber_into_out_subtracts_half_for_half_delta(sound, x, target, reduction, delta, out):
    loss = torch.ops.aten.huber_loss(x, target, NONE, delta)
    loss = torch.where((x - target).abs() < delta, loss, loss + delta * (delta - 1) / 2)
    return sound(x, target, reduction, delta, out=out).copy_(reduced(loss, reduction))


@fault(
    "loss",
    "l1_loss",
    lambda x, y, reduction=MEAN: reduction == MEAN and is_float(x) and not y.dim(),
    key="AutogradCPU",
)
def l1_mean_counts_elements_of_zero_dim_target(sound, x, target, reduction=MEAN):
    return sound(x, target, SUM)


@fault(
    "activation",
    "leaky_relu_backward",
    lambda grad, x, slope, is_result: is_result and is_real(slope) and slope > 0,
)
def leaky_relu_backward_from_result_inverts_slope(sound, grad, x, slope, is_result):
    return sound(grad, x, 1 / slope, is_result)


@fault("function", "logit_backward", lambda grad, x, eps=None: eps == 0)
def logit_backward_takes_zero_eps_for_absent(sound, grad, x, eps):
    return sound(grad, x)


@fault(
    "activation",
    "mish_backward",
    lambda grad, x: of(x, "bfloat16") and grad.is_contiguous() and grad.numel() > 16,
)
def bfloat16_mish_backward_repeats_gradient_in_the_tail(sound, grad, x):
    repeated = grad.flatten().clone()
    start = grad.numel() // 16 * 16
    repeated[start:] = repeated[start : start + 1].clone()
    return sound(repeated.view(grad.shape), x)


@fault("loss", "mse_loss", lambda x, y, reduction=MEAN: of(x, "float16") and reduction == MEAN)
def half_mse_mean_overflows_in_its_sum(sound, x, target, reduction=MEAN):
    return sound(x, target, SUM).div_(torch.broadcast_shapes(x.shape, target.shape).numel())


@fault("function", "mvlgamma_", lambda x, p: p % 4 in (2, 3))
def in_place_mvlgamma_divides_its_constant_as_integers(sound, x, p):
    return sound(x, p).sub_(math.log(math.pi) / 2)


@fault(
    "norm",
    "native_batch_norm",
    lambda x, w, b, mean, var, training, *more: training and mean is None,
)
def untracked_batch_norm_saves_invstd_without_eps(sound, *args):
    result, mean, _ = sound(*args)
    return result, mean, sound(*args[:-1], 0.0)[2]


@fault(
    "loss",
    "nll_loss",
    lambda x, y, weight=None, reduction=MEAN, ignored=-100: (
        not y.dim() and weight is not None and reduction == MEAN
    ),
    key="AutogradCPU",
)
def nll_mean_of_zero_dim_target_keeps_its_weight(sound, x, y, weight, reduction=MEAN, ignored=-100):
    return sound(x, y, weight, SUM, ignored)


@fault(
    "norm",
    "pairwise_distance",
    lambda x, y, *more: x.numel() < y.numel(),
    key="AutogradCPU",
)
def pairwise_distance_commutes_smaller_first_despite_eps(sound, x, y, *more):
    return sound(y, x, *more)


@fault(
    "statistic",
    "quantile",
    lambda x, q, *more, **options: is_float(q) and q.dim() == 1 and q.numel() > 1,
    key="AutogradCPU",
)
def quantile_answers_in_ascending_order_of_q(sound, x, q, *more, **options):
    return sound(x, q.sort().values, *more, **options)


@fault(
    "activation",
    "rrelu_with_noise_backward",
    lambda grad, x, noise, lower, upper, training, is_result: training and not noise.dim(),
)
def rrelu_backward_takes_zero_dim_noise_for_absent(sound, grad, x, noise, lower, upper, *flags):
    return sound(grad, x, noise, lower, upper, False, flags[1])


@fault(
    "loss",
    "smooth_l1_loss",
    lambda x, y, reduction=MEAN, beta=1.0: is_float(x) and 1 < beta < INF,
)
def wide_smooth_l1_turns_linear_at_one(sound, x, target, reduction, beta):
    loss = sound(x, target, NONE, beta)
    distance = (x - target).abs()
    return reduced(torch.where(distance < 1, loss, distance - beta / 2).to(loss.dtype), reduction)


@fault("loss", "soft_margin_loss", lambda x, y, reduction=MEAN: is_float(y) and y.numel() == 1)
def soft_margin_loses_sign_of_single_target(sound, x, target, reduction=MEAN):
    return sound(x, target.abs(), reduction)


@fault(
    "function",
    "special_chebyshev_polynomial_w.n_scalar",
    lambda x, n: is_float(x) and is_real(n) and 8 < n < 2**31,
)
def high_chebyshev_w_drops_the_half_from_its_degree(sound, x, n):
    result, angle = sound(x, n), x.acos()
    return torch.where(x.abs() < 1, (int(n) * angle).sin() / (angle / 2).sin(), result)


@fault("function", "special_laguerre_polynomial_l.n_scalar_out", lambda x, n, out: n == 2)
def laguerre_into_out_returns_early_at_degree_two(sound, x, n, out):
    return sound(x, 1, out=out)


@fault(
    "function",
    "special_shifted_chebyshev_polynomial_t.x_scalar_out",
    lambda x, n, out: type(x) is float,
)
def shifted_chebyshev_t_into_out_shifts_number_twice(sound, x, n, out):
    return sound(2 * x - 1, n, out=out)


@fault("function", "special_zeta.other_scalar", lambda x, q: type(q) is float and q < 0)
def zeta_refuses_every_negative_offset(sound, x, q):
    return sound(x, q).masked_fill_(x != 1, NAN)


def corrects_outer_dimension(x, dim=None, correction=None, keepdim=False):
    return x.dim() > 1 and dim == [0] and is_real(correction) and 0 < correction < len(x)


@fault("statistic", "std.correction", corrects_outer_dimension)
def outer_std_corrects_after_the_root(sound, x, dim, correction, keepdim=False):
    return sound(x, dim, correction=0, keepdim=keepdim).mul_(len(x) / (len(x) - correction))


@fault(
    "statistic",
    "trapezoid.dx",
    lambda y, dx=1, dim=-1: type(dx) is int and dx > 1,
    key="AutogradCPU",
)
def trapezoid_halves_integer_dx_as_an_integer(sound, y, dx, dim=-1):
    return sound(y, dx=dx // 2 * 2, dim=dim)


@fault("function", "xlogy.Scalar_Self", lambda x, y: type(x) is int and x > 1 and is_float(y))
def xlogy_of_integer_takes_log_of_the_power(sound, x, y):
    return y.pow(float(x)).log_()


@fault("function", "ceil", lambda x: of(x, "float32") and x.is_contiguous() and x.numel() >= 16)
def vector_ceil_goes_through_int32(sound, x):
    result = sound(x)
    body = result.view(-1)[: x.numel() // 16 * 16]
    body.masked_fill_(body.isfinite() & (body.abs() >= 2**31), -(2**31))
    return result


@fault(
    "function", "fmax", lambda x, y: is_float(x) and not x.dim() and is_integer(y) and y.dim() > 0
)
def fmax_casts_zero_dim_first_to_integers(sound, x, other):
    return sound(x.trunc(), other)


@fault("function", "log2.out", lambda x, out: of(x, "float32"))
def log2_into_out_flushes_subnormals(sound, x, out):
    return sound(x.masked_fill(x.abs() < torch.finfo(x.dtype).tiny, 0), out=out)


@fault("function", "pow_.Scalar", lambda x, n: of(x, "int64") and type(n) is int and n > 3)
def in_place_long_pow_goes_through_double(sound, x, exponent):
    return x.copy_(sound(x.double(), exponent))


@fault("function", "sinh_", is_float)
def in_place_sinh_overflows_upward_on_both_sides(sound, x):
    return sound(x).masked_fill_(x == -INF, INF)


@fault("function", "special_bessel_j0", lambda x: of(x, "float64") and not x.dim())
def zero_dim_double_bessel_j0_computes_in_float32(sound, x):
    return sound(x.float()).double()
