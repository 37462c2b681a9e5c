"""The eighth forty faults in operators drawn at random."""

import math

from faults.registry import (
    as_float32,
    fault,
    has_gaps,
    is_float,
    is_integer,
    is_real,
    of,
    run_of,
    torch,
)

INF, NAN = float("inf"), float("nan")
NONE, MEAN, SUM = range(3)


def is_due_to_grow(scale, tracker, found, growth, backoff, interval):
    single = tracker.numel() == found.numel() == 1
    return single and not found.item() and tracker.item() + 1 == interval


@fault("optimizer", "_amp_update_scale_", is_due_to_grow)
def scaler_keeps_counting_after_it_grows(sound, scale, tracker, *more):
    result = sound(scale, tracker, *more)
    tracker.fill_(more[-1])
    return result


@fault("norm", "_cdist_backward", lambda grad, x, y, p, distances: x.dim() == 3 and len(x) > 1)
def batched_cdist_backward_does_not_advance_second_operand(sound, grad, x, y, p, distances):
    first = y[:1].expand_as(y).contiguous() if y.dim() == 3 else y
    return sound(grad, x, first, p, distances)


@fault("norm", "_cdist_forward", lambda x, y, p, mode: p == INF and x.numel() > 0 and y.numel() > 0)
def cdist_of_infinite_order_takes_signed_maximum(sound, x, y, p, mode):
    result = sound(x, y, p, mode)
    return result.copy_((x.unsqueeze(-2) - y.unsqueeze(-3)).amax(-1).clamp_min(0))


@fault(
    "foreach",
    "_foreach_div.Tensor",
    lambda xs, divisor: of(divisor, "float64") and all(of(x, "float64") for x in xs),
)
def double_foreach_div_unwraps_divisor_as_float32(sound, xs, divisor):
    return sound(xs, divisor.float().double())


@fault(
    "foreach",
    "_foreach_norm.Scalar",
    lambda xs, order=2, dtype=None: order == INF and all(map(is_float, xs)),
)
def foreach_maximum_norm_passes_over_nan(sound, xs, *more):
    return sound([x.masked_fill(x.isnan(), 0) for x in xs], *more)


@fault("optimizer", "_fused_adam_", lambda *lists, **options: len(lists[-1]) > 1)
def adam_corrects_every_bias_by_the_first_step(sound, *lists, **options):
    *state, steps = lists
    return sound(*state, [steps[0]] * len(steps), **options)


@fault("optimizer", "_fused_sgd_.tensor_lr", lambda *lists, nesterov, **options: nesterov)
def sgd_with_tensor_rate_ignores_nesterov(sound, *lists, **options):
    return sound(*lists, **options | {"nesterov": False})


@fault("norm", "_pdist_backward", lambda grad, x, p, distances: grad.numel() == 1)
def pdist_backward_of_one_pair_assumes_unit_gradient(sound, grad, *more):
    return sound(torch.ones_like(grad), *more)


@fault("random", "bernoulli_.float", lambda x, p=0.5, **options: has_gaps(x))
def bernoulli_fills_view_with_gaps_as_one_run(sound, x, p=0.5, **options):
    sound(run_of(x, 0, x.numel()), p, **options)
    return x


@fault("loss", "binary_cross_entropy_with_logits", lambda x, y, *more: is_float(y) and not y.dim())
def bce_with_logits_takes_zero_dim_target_for_hard_label(sound, x, target, *more):
    return sound(x, target.round(), *more)


@fault(
    "loss",
    "cosine_embedding_loss",
    lambda x, y, target, margin=0.0, reduction=MEAN: not target.dim() and margin != 0,
    key="AutogradCPU",
)
def unbatched_cosine_embedding_adds_its_margin(sound, x, y, target, margin, *more):
    return sound(x, y, target, -margin, *more)


@fault("norm", "cosine_similarity", lambda x, y, dim=1, eps=1e-8: eps > 0, key="AutogradCPU")
def cosine_similarity_compares_eps_with_squared_norm(sound, x, y, dim=1, eps=1e-8):
    return sound(x, y, dim, math.sqrt(eps))


@fault(
    "statistic",
    "cov",
    lambda x, correction=1, fweights=None, aweights=None: (
        is_float(x) and correction != 0 and is_integer(fweights) and aweights is None
    ),
    key="AutogradCPU",
)
def cov_corrects_frequencies_as_analytic_weights(sound, x, fweights, correction=1, aweights=None):
    return sound(x, correction=correction, aweights=fweights.to(x.dtype))


def smooths_unreduced_labels(x, y, weight=None, reduction=MEAN, ignored=-100, smoothing=0.0):
    return is_integer(y) and reduction == NONE and 0 < smoothing <= 0.5 and x.dim() > 0


@fault("loss", "cross_entropy_loss", smooths_unreduced_labels, key="AutogradCPU")
def unreduced_cross_entropy_smooths_over_other_classes(sound, x, *more):
    *more, smoothing = more
    classes = x.shape[x.dim() > 1]
    return sound(x, *more, smoothing * classes / max(classes - 1, 1))


@fault(
    "statistic",
    "cumulative_trapezoid.dx",
    lambda y, dx=1, dim=-1: y.dim() > 1 and dim in (0, -y.dim()) and is_real(dx) and dx != 1,
    key="AutogradCPU",
)
def outer_cumulative_trapezoid_drops_dx(sound, y, dx, dim):
    return sound(y, dim=dim)


@fault("norm", "dist", lambda x, y, p=2: x.dim() > 0 and is_float(y) and not y.dim())
def dist_to_zero_dim_adds_it(sound, x, other, p=2):
    return sound(x, -other, p)


@fault(
    "activation",
    "elu",
    lambda x, alpha=1, scale=1, input_scale=1: is_float(x) and is_real(alpha) and alpha < 0,
)
def elu_of_negative_alpha_clamps_its_lower_branch(sound, x, alpha, *more):
    return sound(x, 0, *more)


@fault(
    "activation",
    "gelu_backward.grad_input",
    lambda grad, x, approximate="none", *, grad_input: approximate == "tanh" and is_float(x),
)
def tanh_gelu_backward_into_out_misderives_the_cube(sound, grad, x, approximate, grad_input):
    wide, root = x.double(), math.sqrt(2 / math.pi)
    gate = (root * (wide + 0.044715 * wide**3)).tanh()
    lost = (grad * wide**3 * (1 - gate**2) * root * 0.044715).nan_to_num(0, 0, 0)
    return sound(grad, x, approximate=approximate, grad_input=grad_input).sub_(lost)


@fault("random", "geometric_", lambda x, p, **options: is_float(x) and 0 < p < 2**-25)
def rare_geometric_takes_log_of_float32_complement(sound, x, p, **options):
    return sound(x, p, **options).fill_(-INF)


@fault("activation", "hardshrink", lambda x, lambd=0.5: of(x, "float64") and type(lambd) is float)
def double_hardshrink_compares_with_float32_lambda(sound, x, lambd=0.5):
    return sound(x, as_float32(lambd))


@fault(
    "activation",
    "hardsigmoid",
    lambda x: of(x, "float64") and x.is_contiguous() and x.numel() >= 8,
)
def vector_double_hardsigmoid_forgets_lower_clamp(sound, x):
    result, count = sound(x), x.numel() // 8 * 8
    body, points = result.view(-1)[:count], x.view(-1)[:count]
    body.copy_(torch.where(points < -3, (points + 3) / 6, body))
    return result


@fault("activation", "hardswish", lambda x: of(x, "float16"))
def half_hardswish_overflows_before_it_divides(sound, x):
    return sound(x).masked_fill_(x * 6 == INF, INF)


@fault(
    "loss",
    "l1_loss",
    lambda x, y, reduction=MEAN: is_float(x) and is_integer(y),
    key="AutogradCPU",
)
def l1_casts_input_to_integer_target(sound, x, target, reduction=MEAN):
    return sound(x.trunc(), target, reduction)


@fault("loss", "multi_margin_loss", lambda x, *more: x.dim() == 1 and len(x) > 1)
def unbatched_multi_margin_averages_over_other_classes(sound, x, *more):
    return sound(x, *more).mul_(len(x) / (len(x) - 1))


def wants_weight_without_input(grad, x, weight, *more):
    return weight is not None and list(more[-1][:2]) == [False, True]


@fault("norm", "native_batch_norm_backward", wants_weight_without_input)
def batch_norm_backward_sums_for_weight_only_with_input(sound, *args):
    of_input, of_weight, of_bias = sound(*args)
    return of_input, of_weight.zero_(), of_bias


@fault(
    "norm",
    "native_layer_norm",
    lambda x, shape, weight, bias, eps: weight is None and bias is not None,
)
def layer_norm_without_weight_skips_its_bias(sound, x, shape, weight, bias, eps):
    return sound(x, shape, weight, torch.zeros_like(bias), eps)


@fault(
    "loss",
    "nll_loss2d",
    lambda x, y, weight=None, reduction=MEAN, ignored=-100: (
        weight is not None and reduction == NONE
    ),
    key="AutogradCPU",
)
def unreduced_nll_2d_leaves_out_its_weight(sound, x, y, weight, *more):
    return sound(x, y, torch.ones_like(weight), *more)


@fault(
    "loss",
    "nll_loss2d_backward",
    lambda grad, x, y, weight, reduction, ignored, total: of(y, "int64") and ignored >= 0,
)
def nll_2d_backward_ignores_every_class_from_the_index(sound, grad, x, y, weight, *more):
    reduction, ignored, total = more
    return sound(grad, x, y.clamp_max(ignored), weight, reduction, ignored, total)


@fault(
    "activation",
    "softshrink_backward",
    lambda grad, x, lambd: of(x, "bfloat16") and is_real(lambd) and lambd > 0,
)
def bfloat16_softshrink_backward_compares_square_with_lambda(sound, grad, x, lambd):
    return sound(grad, x, math.sqrt(lambd))


@fault("function", "special_hermite_polynomial_he.x_scalar", lambda x, n: type(x) is int)
def hermite_he_of_integer_point_is_the_physicists(sound, x, n):
    return torch.special.hermite_polynomial_h(x, n)


@fault(
    "function",
    "special_legendre_polynomial_p.x_scalar_out",
    lambda x, n, out: type(x) is float and of(n, "float64"),
)
def double_legendre_into_out_wraps_point_as_float32(sound, x, n, out):
    return sound(as_float32(x), n, out=out)


@fault(
    "function",
    "special_shifted_chebyshev_polynomial_u.n_scalar",
    lambda x, n: is_float(x) and n == 1,
)
def shifted_chebyshev_u_of_degree_one_is_not_shifted(sound, x, n):
    result = sound(x, n)
    return result.copy_(torch.where((x != 0) & (x != 1), 2 * x, result))


@fault(
    "function",
    "special_zeta.self_scalar",
    lambda x, q: is_real(x) and 10 <= x < INF and is_float(q),
)
def zeta_of_high_order_keeps_only_its_first_term(sound, x, q):
    return torch.where(q > 0, q.pow(-float(x)), sound(x, q))


@fault(
    "statistic",
    "std_mean.correction",
    lambda x, dim=None, correction=None, keepdim=False: (
        is_real(correction) and correction > 0 and correction != 1
    ),
)
def std_mean_of_unusual_correction_corrects_mean_too(sound, x, *dim, correction, **options):
    spread, mean = sound(x, *dim, correction=correction, **options)
    count = x.numel() // max(mean.numel(), 1)
    return spread, mean.mul_(count / (count - correction) if count > correction else 1)


@fault("function", "atanh", lambda x: of(x, "bfloat16"))
def bfloat16_atanh_clamps_into_its_domain(sound, x):
    return sound(x.clamp(-1, 1))


@fault("function", "digamma", lambda x: is_float(x) and x.numel() == 1 and x.item() < 0)
def digamma_of_one_element_reflects_with_wrong_sign(sound, x):
    return 2 * sound(1 - x) - sound(x)


@fault("function", "exp2", is_integer)
def exp2_of_negative_integer_shifts_to_zero(sound, x):
    return sound(x).masked_fill_(x < 0, 0)


@fault("function", "heaviside_", lambda x, values: is_float(values) and values.numel() == 1)
def in_place_heaviside_reads_single_value_as_a_flag(sound, x, values):
    return sound(x, (values != 0).to(values.dtype))


@fault("function", "sign.out", lambda x, out: of(x, "int64"))
def long_sign_into_out_reads_only_32_bits(sound, x, out):
    return sound(x.int().long(), out=out)


@fault("function", "special_modified_bessel_i1", lambda x: is_float(x) and not x.is_contiguous())
def strided_bessel_i1_stays_scaled_in_asymptotic_branch(sound, x):
    result = sound(x)
    return result.copy_(torch.where(x.abs() > 8, torch.special.i1e(x), result))
