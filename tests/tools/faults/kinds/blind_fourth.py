"""The fourth forty faults in operators drawn at random."""

import math

from faults.registry import as_float32, fault, is_float, is_integer, is_real, number_in, of, torch

INF, NAN = float("inf"), float("nan")
NONE, MEAN, SUM = range(3)


@fault(
    "optimizer",
    "_amp_foreach_non_finite_check_and_unscale_",
    lambda grads, found_inf, inverse: len(grads) > 0 and bool(found_inf.any()),
)
def unscale_clears_an_earlier_overflow(sound, grads, found_inf, inverse):
    return sound(grads, found_inf.zero_(), inverse)


@fault(
    "foreach",
    "_foreach_clamp_min_.ScalarList",
    lambda xs, bounds: 0 in bounds and all(map(is_float, xs)),
)
def in_place_foreach_clamp_min_skips_zero_bounds(sound, xs, bounds):
    return sound(xs, [bound or -INF for bound in bounds])


@fault(
    "foreach",
    "_foreach_div.Scalar",
    lambda xs, divisor: is_real(divisor) and all(of(x, "float16") for x in xs),
)
def half_foreach_div_rounds_divisor_to_half(sound, xs, divisor):
    return sound(xs, torch.tensor(float(divisor)).half().item())


@fault(
    "foreach",
    "_foreach_maximum.List",
    lambda xs, ys: all(map(is_float, xs)) and any(of(y, "float64") and not y.dim() for y in ys),
)
def foreach_maximum_lets_zero_dim_double_promote(sound, xs, others):
    pairs = zip(sound(xs, others), others, strict=True)
    return [result.to(torch.promote_types(result.dtype, y.dtype)) for result, y in pairs]


@fault(
    "foreach",
    "_foreach_norm.Scalar",
    lambda xs, order=2, dtype=None: is_real(order) and 0 < order < 1,
)
def foreach_norm_below_order_one_skips_the_root(sound, xs, order, dtype=None):
    return [norm.pow_(order) for norm in sound(xs, order, dtype)]


@fault("foreach", "_foreach_powsum.Scalar", lambda xs, order=2, dtype=None: order == 2)
def foreach_powsum_of_squares_takes_the_root(sound, xs, *options):
    return [total.sqrt_() for total in sound(xs, *options)]


@fault("foreach", "_foreach_sub.ScalarList", lambda xs, values: 0 in values)
def foreach_sub_of_zero_clones_without_promotion(sound, xs, values):
    triples = zip(sound(xs, values), xs, values, strict=True)
    return [x.clone() if value == 0 else result for result, x, value in triples]


@fault(
    "optimizer",
    "_fused_adagrad_",
    lambda *lists, weight_decay, grad_scale=None, **more: (
        grad_scale is not None and weight_decay != 0 and bool(grad_scale.all())
    ),
)
def adagrad_unscales_weight_decay_too(sound, *lists, weight_decay, **options):
    return sound(*lists, weight_decay=weight_decay / options["grad_scale"].item(), **options)


@fault("norm", "_pdist_backward", lambda grad, x, p, distances: p == INF)
def pdist_backward_of_maximum_loses_sign_of_gradient(sound, grad, x, p, distances):
    return sound(grad.abs(), x, p, distances)


@fault("norm", "batch_norm_update_stats", lambda x, mean, var, momentum: of(x, "float64"))
def double_update_stats_keeps_momentum_in_float32(sound, x, mean, var, momentum):
    return sound(x, mean, var, as_float32(momentum))


@fault("random", "bernoulli_.Tensor", lambda x, p, **more: not p.dim() and x.numel() > 1)
def bernoulli_of_zero_dim_probability_draws_once(sound, x, p, **options):
    return x.fill_(sound(x.new_empty(()), p, **options))


@fault("random", "geometric_", lambda x, p, **more: not x.is_contiguous() and 1e-9 < p < 1)
def strided_geometric_takes_p_for_failure(sound, x, p, **options):
    return sound(x, 1 - p, **options)


@fault("activation", "hardsigmoid", lambda x: is_float(x) and x.is_contiguous() and x.numel() >= 16)
def vector_hardsigmoid_clamps_nan_to_zero(sound, x):
    result = sound(x)
    result.view(-1)[: x.numel() // 16 * 16].nan_to_num_(0)
    return result


@fault("activation", "hardsigmoid_backward", lambda grad, x: of(x, "bfloat16"))
def bfloat16_hardsigmoid_backward_includes_corners(sound, grad, x):
    return sound(grad, x.masked_fill(x.abs() == 3, 0))


@fault(
    "activation",
    "hardtanh.out",
    lambda x, low=-1, high=1, *, out: low == 0 and is_real(high) and high > 0,
)
def hardtanh_from_zero_into_out_is_relu6(sound, x, low, high=1, *, out):
    return sound(x, low, 6, out=out)


@fault(
    "loss",
    "huber_loss_backward",
    lambda grad, x, y, reduction, delta: is_float(x) and reduction == NONE and delta != 1,
)
def unreduced_huber_backward_omits_delta_below(sound, grad, x, target, reduction, delta):
    result = sound(grad, x, target, reduction, delta)
    return torch.where(x - target < -delta, -grad.to(result.dtype), result)


@fault(
    "norm",
    "instance_norm",
    lambda x, w, b, mean, var, use_input_stats, *more: is_float(var) and not use_input_stats,
    key="AutogradCPU",
)
def tracked_instance_norm_adds_eps_outside_the_root(sound, x, weight, bias, mean, var, *more):
    use_input_stats, momentum, eps, cudnn = more
    widened = (var.sqrt() + eps).square()
    return sound(x, weight, bias, mean, widened, use_input_stats, momentum, 0.0, cudnn)


@fault("activation", "leaky_relu.out", lambda x, slope=0.01, *, out: slope == 0)
def leaky_relu_into_out_takes_zero_slope_for_absent(sound, x, slope, out):
    return sound(x, out=out)


@fault(
    "statistic",
    "nanquantile",
    lambda x, q, dim=None, keepdim=False, **more: not q.dim() and keepdim,
    key="AutogradCPU",
)
def kept_nanquantile_gives_zero_dim_q_a_dimension(sound, x, q, *more, **options):
    return sound(x, q.unsqueeze(0), *more, **options)


@fault("norm", "native_layer_norm", lambda x, *more: of(x, "float16"))
def half_layer_norm_rounds_eps_to_half(sound, x, shape, weight, bias, eps):
    return sound(x, shape, weight, bias, torch.tensor(eps).half().item())


@fault("random", "normal.Tensor_float", lambda mean, std=1.0, **more: std == 0)
def normal_without_spread_forgets_its_means(sound, mean, std, **options):
    return sound(mean, std, **options).zero_()


@fault(
    "norm",
    "pairwise_distance",
    lambda x, y, p=2.0, *more: p == 1 and is_float(x),
    key="AutogradCPU",
)
def manhattan_pairwise_distance_adds_eps_last(sound, x, y, p, eps=1e-6, keepdim=False):
    return sound(x, y, p, 0.0, keepdim) + eps


@fault(
    "statistic",
    "quantile.scalar",
    lambda x, q, *more, **options: of(x, "float64") and 0 < q < 1,
    key="AutogradCPU",
)
def double_quantile_wraps_q_as_float32(sound, x, q, *more, **options):
    return sound(x, as_float32(q), *more, **options)


@fault(
    "random",
    "randint.low",
    lambda low, high, size, dtype=None, **more: (
        dtype is not None and dtype.is_floating_point and 0 != low < high and high > 0
    ),
)
def floating_randint_starts_from_zero(sound, low, high, size, **options):
    return sound(0, high, size, **options)


@fault(
    "activation",
    "rrelu_with_noise_backward",
    lambda grad, x, noise, lower, upper, training, is_result: is_result and not training,
)
def rrelu_backward_from_result_halves_the_width(sound, grad, x, noise, lower, upper, *flags):
    return sound(grad, x, noise, -lower, upper, *flags)


@fault(
    "activation",
    "silu_backward.grad_input",
    lambda grad, x, grad_input: of(grad, "float64") and grad.numel() == 1,
)
def silu_backward_into_out_unwraps_gradient_as_float32(sound, grad, x, grad_input):
    return sound(grad.float().double(), x, grad_input=grad_input)


@fault(
    "loss",
    "smooth_l1_loss_backward",
    lambda grad, x, y, reduction, beta: is_float(x) and beta == 0,
)
def smooth_l1_backward_at_zero_beta_is_squared_errors(sound, grad, x, target, reduction, beta):
    return torch.ops.aten.mse_loss_backward(grad, x, target, reduction)


@fault(
    "activation",
    "softshrink",
    lambda x, lambd=0.5: is_float(x) and is_real(lambd) and not x.is_contiguous(),
)
def strided_softshrink_subtracts_lambda_on_both_sides(sound, x, lambd=0.5):
    result = sound(x, lambd)
    return torch.where(x < -lambd, x - lambd, result, out=result)


@fault("function", "special_chebyshev_polynomial_t.n_scalar", lambda x, n: n == 0 and is_integer(x))
def chebyshev_t_of_degree_zero_keeps_integer_dtype(sound, x, n):
    return torch.ones_like(x)


@fault("function", "special_chebyshev_polynomial_w.x_scalar", lambda x, n: x == -1)
def chebyshev_w_at_minus_one_ignores_parity(sound, x, n):
    return sound(x, n).abs_()


@fault(
    "function",
    "special_shifted_chebyshev_polynomial_u.n_scalar",
    lambda x, n: is_real(n) and n >= 1 and bool((x == 1).any()),
)
def shifted_chebyshev_u_at_one_is_its_degree(sound, x, n):
    result = sound(x, n)
    return torch.where(x == 1, result - 1, result)


@fault(
    "statistic",
    "trapezoid.dx",
    lambda y, dx=1, dim=-1: -y.dim() <= dim < y.dim() and y.shape[dim] == 2 and dx != 1,
    key="AutogradCPU",
)
def trapezoid_of_two_points_is_their_mean(sound, y, dx, dim=-1):
    return sound(y, dim=dim)


@fault("random", "uniform_", lambda x, low=0.0, high=1.0, **more: low == high)
def uniform_without_width_writes_nothing(sound, x, *bounds, **options):
    sound(x.clone(), *bounds, **options)
    return x


@fault(
    "statistic",
    "var_mean.correction",
    lambda x, dim=None, correction=None, keepdim=False: is_real(correction) and correction > 1,
)
def var_mean_takes_any_correction_for_unbiased(sound, x, dim=None, *, correction, keepdim=False):
    return sound(x, dim, correction=1, keepdim=keepdim)


@fault("function", "add_.Tensor", lambda x, y, alpha=1: is_float(x) and alpha == 0)
def in_place_add_with_zero_alpha_hides_nan(sound, x, other, alpha):
    sound(x.clone(), other, alpha=alpha)
    return x


@fault("function", "expm1_", lambda x: of(x, "float64"))
def in_place_double_expm1_overflows_at_float32_limit(sound, x):
    return sound(x.masked_fill_(x > math.log(torch.finfo(torch.float32).max), INF))


@fault("function", "sinh", lambda x: of(x, "float32") and not x.is_contiguous())
def strided_sinh_cancels_near_zero(sound, x):
    return (x.exp() - x.neg().exp()) / 2


@fault("function", "special_bessel_j1", lambda x: of(x, "float64"))
def double_bessel_j1_keeps_phase_in_float32(sound, x):
    phase = 3 * math.pi / 4
    return sound(torch.where(x.abs() > 5, x + x.sign() * (phase - as_float32(phase)), x))


@fault("function", "special_ndtri", is_float)
def ndtri_leaves_one_out_of_its_domain(sound, x):
    return sound(x).masked_fill_(x == 1, NAN)


def integers_less_zero_dim_double(x, y, alpha=1):
    return is_integer(x) and x.dim() > 0 and of(y, "float64") and number_in(y) is not None


@fault("function", "sub.Tensor", integers_less_zero_dim_double)
def sub_from_integers_unwraps_zero_dim_double(sound, x, other, alpha=1):
    return sound(x, other.item(), alpha=alpha)
