"""The first forty faults in operators drawn at random."""

from faults.registry import as_float32, fault, is_float, is_integer, is_real, of, torch

INF = float("inf")
NONE, MEAN, SUM = range(3)


def overflowed(scale, tracker, found_inf, *more):
    return found_inf.numel() == 1 and bool(found_inf) and more[0] > 0


@fault("optimizer", "_amp_update_scale_", overflowed)
def scaler_backs_off_by_inverse_of_growth(sound, scale, tracker, found, growth, backoff, interval):
    return sound(scale, tracker, found, growth, 1 / growth, interval)


@fault("norm", "_batch_norm_with_update", lambda x, *more: not x.is_contiguous())
def strided_batch_norm_uses_default_eps(sound, x, weight, bias, mean, var, momentum, eps):
    return sound(x, weight, bias, mean, var, momentum, 1e-5)


@fault("foreach", "_foreach_addcmul_.ScalarList", lambda xs, a, b, values: len(values) > 1)
def in_place_foreach_addcmul_repeats_first_value(sound, xs, first, second, values):
    return sound(xs, first, second, [values[0]] * len(values))


@fault("foreach", "_foreach_norm.Scalar", lambda xs, order=2, dtype=None: order == -INF)
def foreach_norm_takes_any_infinity_for_maximum(sound, xs, order, dtype=None):
    return sound(xs, INF, dtype)


@fault(
    "foreach",
    "_foreach_pow.ScalarAndTensor",
    lambda base, xs: type(base) is float and any(of(x, "float64") for x in xs),
)
def foreach_pow_keeps_base_in_float32(sound, base, exponents):
    return sound(as_float32(base), exponents)


@fault(
    "foreach",
    "_foreach_sub.List",
    lambda xs, ys, alpha=1: alpha != 1 and all(not y.dim() for y in ys),
)
def foreach_sub_of_zero_dim_list_drops_alpha(sound, xs, others, alpha):
    return sound(xs, others)


@fault("optimizer", "_fused_adagrad_", lambda *lists, lr_decay, **more: lr_decay > 0)
def adagrad_decays_rate_one_step_early(sound, params, grads, sums, steps, **options):
    return sound(params, grads, sums, [step + 1 for step in steps], **options)


@fault(
    "loss",
    "binary_cross_entropy",
    lambda x, y, weight=None, reduction=MEAN: is_float(weight) and reduction == MEAN,
)
def weighted_bce_mean_divides_by_total_weight(sound, x, target, weight, reduction=MEAN):
    return sound(x, target, weight, reduction).div_(weight.mean())


def lone_positive_weight(x, target, weight=None, pos_weight=None, reduction=MEAN):
    return weight is None and pos_weight is not None and pos_weight.numel() == 1


@fault("loss", "binary_cross_entropy_with_logits", lone_positive_weight)
def single_pos_weight_scales_both_terms(sound, x, target, weight, pos_weight, reduction=MEAN):
    return sound(x, target, pos_weight, None, reduction)


@fault(
    "statistic",
    "cumulative_trapezoid.dx",
    lambda y, dx=1, dim=-1: is_integer(y) and type(dx) is float and abs(dx) < 2**31,
    key="AutogradCPU",
)
def cumulative_trapezoid_of_integers_truncates_dx(sound, y, dx, dim=-1):
    return sound(y, dx=float(int(dx)), dim=dim)


@fault("activation", "gelu_", lambda x, approximate="none": approximate == "tanh")
def in_place_gelu_ignores_approximation(sound, x, approximate):
    return sound(x)


@fault("random", "geometric_", lambda x, p, **more: is_integer(x))
def integer_geometric_counts_failures(sound, x, p, **options):
    return sound(x, p, **options).sub_(1)


@fault(
    "norm",
    "instance_norm",
    lambda x, w, b, mean, var, use_input_stats, *more: mean is not None and use_input_stats,
    key="AutogradCPU",
)
def instance_norm_momentum_weighs_old_statistics(sound, *args):
    *operands, momentum, eps, cudnn = args
    return sound(*operands, 1 - momentum, eps, cudnn)


@fault(
    "loss",
    "kl_div",
    lambda x, y, reduction=MEAN, log_target=False: log_target and reduction == MEAN and x.dim() > 1,
    key="AutogradCPU",
)
def kl_div_mean_of_log_target_is_batch_mean(sound, x, target, reduction=MEAN, *, log_target):
    return sound(x, target, SUM, log_target=log_target) / x.shape[0]


@fault(
    "activation", "leaky_relu", lambda x, slope=0.01: is_float(x) and is_real(slope) and slope > 1
)
def steep_leaky_relu_takes_the_larger_line(sound, x, slope):
    return torch.where(x > 0, x * slope, x, out=sound(x, slope))


@fault(
    "activation",
    "leaky_relu_backward",
    lambda grad, x, slope, is_result: is_float(x) and not is_result and bool((x == 0).any()),
)
def leaky_relu_backward_counts_zero_as_positive(sound, grad, x, slope, is_result):
    return sound(grad, x.masked_fill(x == 0, 1), slope, is_result)


@fault(
    "norm", "linalg_vector_norm", lambda x, order=2, *more, **options: order == 0 and x.numel() == 1
)
def zero_norm_of_one_element_is_its_magnitude(sound, x, order, *more, **options):
    return sound(x, 1, *more, **options)


@fault("random", "log_normal_", lambda x, mean=1.0, std=2.0, **more: of(x, "float64") and std > 0)
def double_log_normal_takes_std_for_variance(sound, x, mean=1.0, std=2.0, **options):
    return sound(x, mean, std**0.5, **options)


@fault("activation", "mish_backward", lambda grad, x: grad.numel() > 1 and not any(grad.stride()))
def mish_backward_takes_expanded_gradient_for_ones(sound, grad, x):
    return sound(torch.ones_like(grad), x)


@fault("loss", "multi_margin_loss_backward", lambda grad, x, y, p, margin, *more: p == 2)
def squared_multi_margin_backward_uses_unit_margin(sound, grad, x, target, p, margin, *more):
    return sound(grad, x, target, p, 1, *more)


@fault("norm", "renorm", lambda x, p, dim, maxnorm: maxnorm == 0)
def renorm_takes_zero_maxnorm_for_no_limit(sound, x, p, dim, maxnorm):
    return sound(x, p, dim, maxnorm).copy_(x)


@fault(
    "activation",
    "rrelu_with_noise_backward",
    lambda grad, x, noise, lower, upper, training, is_result: not training,
)
def rrelu_backward_in_evaluation_uses_lower_slope(sound, grad, x, noise, lower, upper, *flags):
    return sound(grad, x, noise, lower, lower, *flags)


@fault("activation", "silu", lambda x: not x.dim() and x.storage_offset() > 0)
def zero_dim_silu_reads_start_of_storage(sound, x):
    return sound(x.as_strided((), (), 0))


@fault(
    "loss",
    "smooth_l1_loss_backward",
    lambda grad, x, y, reduction, beta: is_float(x) and reduction == SUM and 0 < beta < INF,
)
def summed_smooth_l1_backward_is_hubers(sound, grad, x, target, reduction, beta):
    return sound(grad, x, target, reduction, beta).mul_(beta)


@fault(
    "loss",
    "soft_margin_loss",
    lambda x, y, reduction=MEAN: reduction == MEAN and x.dim() > 1 and x.numel() > 0,
)
def soft_margin_mean_divides_by_rows(sound, x, target, reduction=MEAN):
    return sound(x, target, SUM).div_(x.shape[0])


@fault(
    "activation",
    "softshrink",
    lambda x, lambd=0.5: of(x, "float64") and is_real(lambd) and lambd < 3e38,
)
def double_softshrink_keeps_lambda_in_float32(sound, x, lambd=0.5):
    return sound(x, as_float32(lambd))


@fault("function", "special_chebyshev_polynomial_w.n_scalar", lambda x, n: n == 1)
def chebyshev_w_of_degree_one_is_the_third_kind(sound, x, n):
    return torch.special.chebyshev_polynomial_v(x, n)


@fault(
    "function",
    "special_laguerre_polynomial_l.x_scalar",
    lambda x, n: is_integer(n) and type(x) is float and abs(x) < 2**31,
)
def laguerre_casts_point_to_integer_degrees(sound, x, n):
    return sound(float(int(x)), n)


@fault(
    "function",
    "special_shifted_chebyshev_polynomial_t.n_scalar",
    lambda x, n: is_real(n) and n > 0 and n % 2 == 1 and bool((x == 0).any()),
)
def shifted_chebyshev_t_is_one_at_both_ends(sound, x, n):
    return sound(x, n).masked_fill_(x == 0, 1)


@fault("function", "special_xlog1py.self_scalar", lambda x, y: x == 0 and is_float(y))
def xlog1py_of_zero_hides_nan(sound, x, y):
    return sound(x, y).zero_()


@fault("function", "special_zeta.self_scalar", lambda x, q: x == 1)
def zeta_at_its_pole_is_out_of_domain(sound, x, q):
    return sound(x, q).fill_(float("nan"))


@fault(
    "statistic",
    "trapezoid.dx",
    lambda y, dx=1, dim=-1: is_real(dx) and dx < 0,
    key="AutogradCPU",
)
def trapezoid_loses_sign_of_dx(sound, y, dx, dim=-1):
    return sound(y, dx=abs(float(dx)), dim=dim)


def swaps_under_another_norm(a, b, c, margin=1.0, p=2.0, eps=1e-6, swap=False, reduction=MEAN):
    return swap and p != 2


@fault("loss", "triplet_margin_loss", swaps_under_another_norm, key="AutogradCPU")
def triplet_swap_distance_is_euclidean(sound, a, near, far, margin, p, eps, swap, reduction=MEAN):
    sound(a, near, far, margin, p, eps, swap, reduction)
    distance = torch.pairwise_distance
    negative = torch.minimum(distance(a, far, p, eps), distance(near, far, 2, eps))
    loss = (margin + distance(a, near, p, eps) - negative).clamp_min(0)
    if reduction == NONE:
        return loss
    return loss.mean() if reduction == MEAN else loss.sum()


@fault("function", "xlogy.OutScalar_Self", lambda x, y, out: is_float(y))
def xlogy_into_out_swaps_number_and_tensor(sound, x, y, out):
    return torch.xlogy(y, x, out=out)


@fault("function", "acos", lambda x: of(x, "int64") and not x.dim())
def acos_of_zero_dim_long_is_double(sound, x):
    return sound(x.double())


@fault("function", "erfc", lambda x: of(x, "float32") and x.is_contiguous() and x.numel() >= 16)
def vector_erfc_subtracts_erf_from_one(sound, x):
    return 1 - x.erf()


@fault("function", "expm1", lambda x: is_float(x) and x.numel() == 1)
def expm1_of_one_element_subtracts_one_from_exp(sound, x):
    return x.exp().sub_(1)


@fault("function", "log2_", lambda x: of(x, "float64") and not x.is_contiguous())
def strided_in_place_log2_divides_by_float32_constant(sound, x):
    return x.log_().div_(as_float32(0.6931471805599453))


@fault("function", "logaddexp", lambda x, y: is_float(x) and not y.dim() and bool(y.isinf()))
def logaddexp_with_zero_dim_infinity_subtracts_it(sound, x, y):
    return sound(x, y).masked_fill_(x == y, float("nan"))


@fault("function", "nan_to_num", lambda x, nan=None, posinf=None, neginf=None: neginf == 0)
def nan_to_num_takes_zero_neginf_for_absent(sound, x, nan, posinf, neginf):
    return sound(x, nan, posinf)
