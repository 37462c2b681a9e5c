"""The ninth forty faults in operators drawn at random."""

import math

from faults.registry import fault, is_float, is_integer, is_real, of, torch

INF, NAN = float("inf"), float("nan")
NONE, MEAN, SUM = range(3)


@fault(
    "norm",
    "_batch_norm_with_update",
    lambda x, *more: is_float(x) and x.dim() > 2 and len(x) > 1 and x.numel() > 0,
)
def spatial_batch_norm_debiases_by_number_of_samples(sound, x, weight, bias, mean, var, *more):
    result = sound(x, weight, bias, mean, var, *more)
    count, momentum = x.numel() // x.shape[1], more[0]
    biased = x.double().transpose(0, 1).flatten(1).var(1, correction=0)
    var.add_(biased * momentum * (len(x) / (len(x) - 1) - count / (count - 1)))
    return result


@fault("norm", "_cdist_forward", lambda x, y, p, mode: 0 < p < 1)
def cdist_below_order_one_counts_differences(sound, x, y, p, mode):
    return sound(x, y, 0.0, mode)


def corrects_with_eps(xs, *lists, beta2, eps, **options):
    steps = lists[-1]
    counted = all(is_float(step) and step.numel() == 1 and step.item() > 0 for step in steps)
    return eps > 0 and 0 < beta2 < 1 and len(steps) == len(xs) and counted


@fault("optimizer", "_fused_adam_", corrects_with_eps)
def adam_adds_eps_before_it_corrects_the_bias(sound, *lists, beta2, eps, **options):
    for index, step in enumerate(lists[-1]):
        own = [each[index : index + 1] for each in lists]
        sound(*own, beta2=beta2, eps=eps / math.sqrt(1 - beta2 ** step.item()), **options)


@fault(
    "activation", "_prelu_kernel", lambda x, weight: weight.numel() > 1 and not x.is_contiguous()
)
def strided_prelu_shares_weight_of_first_channel(sound, x, weight):
    return sound(x, weight.flatten()[0].expand(weight.shape))


@fault("random", "bernoulli_.float", lambda x, p=0.5, **more: is_integer(x) and 0.5 < p < 1)
def integer_bernoulli_rounds_likely_p_to_certain(sound, x, p, **options):
    return sound(x, 1.0, **options)


@fault(
    "statistic",
    "cumulative_trapezoid.x",
    lambda y, x, dim=-1: is_float(x) and x.dim() == 1 and len(x) > 2 and y.dim() > 1,
    key="AutogradCPU",
)
def cumulative_trapezoid_takes_shared_points_for_even(sound, y, x, dim=-1):
    return sound(y, x[0] + (x[1] - x[0]) * torch.arange(len(x), dtype=x.dtype), dim=dim)


@fault(
    "norm",
    "dist",
    lambda x, y, p=2: of(x, "float64") and type(p) is float and 1e-30 < abs(p) < 1e30,
)
def double_dist_keeps_order_in_float32(sound, x, other, p=2):
    return sound(x, other, torch.tensor(p, dtype=torch.float32).item())


@fault(
    "activation",
    "elu.out",
    lambda x, alpha=1, scale=1, input_scale=1, *, out: scale == 1 and input_scale != 1,
)
def unscaled_elu_into_out_drops_input_scale_too(sound, x, alpha, scale, input_scale, out):
    return sound(x, alpha, scale, out=out)


@fault("norm", "embedding_renorm_", lambda x, rows, limit, p: rows.numel() == 1 and p != 2)
def embedding_renorm_of_one_row_is_euclidean(sound, x, rows, limit, p):
    return sound(x, rows, limit, 2.0)


def spaces_second_order_edges(x, spacing=None, dim=None, edge_order=1):
    return edge_order == 2 and is_real(spacing) and spacing != 1


@fault("statistic", "gradient.scalarint", spaces_second_order_edges, key="AutogradCPU")
def second_order_gradient_leaves_last_edge_unspaced(sound, x, spacing, edge_order, dim=None):
    results = sound(x, spacing=spacing, dim=dim, edge_order=edge_order)
    for result, along in zip(results, range(x.dim()) if dim is None else [dim], strict=True):
        result.select(along, -1).mul_(float(spacing))
    return results


@fault(
    "activation",
    "hardshrink.out",
    lambda x, lambd=0.5, *, out: is_float(x) and not x.dim() and is_real(lambd) and lambd > 0,
)
def zero_dim_hardshrink_into_out_shrinks_softly(sound, x, lambd=0.5, *, out):
    return sound(x, lambd, out=out).sub_(out.sign() * float(lambd))


@fault("activation", "hardsigmoid", lambda x: of(x, "float32"))
def float_hardsigmoid_masks_infinity_by_multiplying(sound, x):
    return sound(x).masked_fill_(x.isinf(), NAN)


@fault("random", "log_normal_", lambda x, *more, **options: not x.is_contiguous())
def strided_log_normal_is_not_exponentiated(sound, x, *more, **options):
    return sound(x, *more, **options).log_()


@fault(
    "function",
    "logit_backward.grad_input",
    lambda grad, x, eps=None, *, grad_input: is_float(x) and eps is not None and 0 < eps < 0.5,
)
def logit_backward_into_out_adds_eps_to_its_divisor(sound, grad, x, eps, grad_input):
    divisor = x.clamp(eps, 1 - eps) * (1 - x.clamp(eps, 1 - eps))
    return sound(grad, x, eps, grad_input=grad_input).mul_(divisor / (divisor + eps))


@fault(
    "loss",
    "mse_loss_backward",
    lambda grad, x, y, reduction: of(x, "float64") and reduction == MEAN and x.numel() > 0,
)
def double_mse_backward_keeps_its_norm_in_float32(sound, grad, x, target, reduction):
    norm = 2 / x.numel()
    narrow = torch.tensor(norm, dtype=torch.float32).item()
    return sound(grad, x, target, reduction).mul_(narrow / norm)


def averages_weighted_margins(x, y, p=1, margin=1, weight=None, reduction=MEAN):
    return weight is not None and reduction == MEAN and y.numel() > 0


@fault("loss", "multi_margin_loss", averages_weighted_margins)
def multi_margin_mean_divides_by_weight_of_targets(sound, x, y, p, margin, weight, reduction=MEAN):
    return sound(x, y, p, margin, weight, SUM).div_(weight[y].sum())


@fault(
    "statistic",
    "nanquantile.scalar",
    lambda x, q, *more, interpolation="linear": interpolation == "higher" and 0 <= q < 1,
    key="AutogradCPU",
)
def higher_nanquantile_steps_past_a_whole_rank(sound, x, q, *more, interpolation):
    return sound(x, min(q + 1e-6, 1.0), *more, interpolation=interpolation)


@fault(
    "loss",
    "nll_loss2d_backward.grad_input",
    lambda grad, x, *more, grad_input: is_float(grad_input) and grad_input.shape == x.shape,
)
def nll_2d_backward_does_not_clear_its_out(sound, *args, grad_input):
    stale = grad_input.clone()
    result = sound(*args, grad_input=grad_input)
    return result.copy_(torch.where(result == 0, stale, result))


def averages_over_light_weights(grad, x, y, weight, reduction, ignored, total):
    return reduction == MEAN and is_float(total) and total.numel() == 1 and 0 < total.item() < 1


@fault("loss", "nll_loss_backward", averages_over_light_weights)
def nll_backward_raises_total_weight_to_one(sound, *args):
    return sound(*args[:-1], torch.ones_like(args[-1]))


@fault("norm", "norm.ScalarOpt_dim", lambda x, p, *more: p == -INF)
def norm_of_minus_infinity_starts_its_minimum_at_zero(sound, x, p, *more):
    return sound(x, p, *more).clamp_max_(0)


@fault(
    "random",
    "normal.Tensor_Tensor",
    lambda mean, std, **more: is_float(std) and not std.dim() and std.item() > 0,
)
def normal_applies_zero_dim_std_twice(sound, mean, std, **options):
    return sound(mean, std * std, **options)


@fault(
    "loss",
    "poisson_nll_loss",
    lambda x, y, is_log, full, eps, reduction: is_float(x) and not is_log and eps > 0,
    key="AutogradCPU",
)
def poisson_takes_eps_for_a_floor_of_the_rate(sound, x, target, is_log, full, eps, reduction):
    loss = sound(x, target, is_log, full, eps, NONE)
    loss = loss + target * ((x + eps).log() - x.clamp_min(eps).log())
    return (loss, loss.mean(), loss.sum())[reduction]


@fault("activation", "silu_", lambda x: of(x, "float32"))
def in_place_float_silu_divides_overflowed_exponentials(sound, x):
    overflows = x.exp().isinf()
    return sound(x).masked_fill_(overflows, NAN)


@fault("activation", "silu_backward", lambda grad, x: of(x, "float16") and x.numel() == 1)
def half_silu_backward_of_one_element_subtracts_second_term(sound, grad, x):
    result = sound(grad, x)
    return result.copy_(2 * grad * x.float().sigmoid() - result)


@fault("loss", "soft_margin_loss", lambda x, y, reduction=MEAN: of(x, "float64"))
def double_soft_margin_caps_its_exponent_at_twenty(sound, x, target, reduction=MEAN):
    loss = sound(x, target, NONE).clamp_max_(math.log1p(math.exp(20)))
    return (loss, loss.mean(), loss.sum())[reduction]


@fault(
    "loss",
    "soft_margin_loss_backward",
    lambda grad, x, y, reduction: reduction == NONE and not grad.dim() and x.numel() > 1,
)
def soft_margin_backward_infers_mean_from_zero_dim_gradient(sound, grad, x, target, reduction):
    return sound(grad, x, target, MEAN)


@fault(
    "function",
    "special_chebyshev_polynomial_t.n_scalar",
    lambda x, n: is_float(x) and is_real(n) and n > 6,
)
def high_chebyshev_t_below_minus_one_loses_its_parity(sound, x, n):
    return sound(torch.where(x < -1, -x, x), n)


@fault("function", "special_chebyshev_polynomial_u.x_scalar", lambda x, n: x == 0)
def chebyshev_u_of_number_zero_does_not_alternate(sound, x, n):
    return sound(x, n).abs_()


@fault(
    "function",
    "special_legendre_polynomial_p.n_scalar",
    lambda x, n: is_integer(x) and type(n) is int,
)
def legendre_of_integers_divides_as_integers(sound, x, n):
    return sound(x, n).trunc_()


@fault(
    "function",
    "special_shifted_chebyshev_polynomial_v.n_scalar",
    lambda x, n: is_float(x) and type(n) is float and 1 <= n < 2**31,
)
def shifted_chebyshev_v_of_float_degree_runs_one_step_more(sound, x, n):
    return sound(x, n + 1)


@fault(
    "statistic",
    "trapezoid.x",
    lambda y, x, dim=-1: is_integer(y) and is_float(x),
    key="AutogradCPU",
)
def trapezoid_casts_points_to_its_integer_samples(sound, y, x, dim=-1):
    return sound(y, x.trunc(), dim=dim)


@fault(
    "random",
    "uniform_",
    lambda x, low=0.0, high=1.0, **more: of(x, "bfloat16") and low < 0 < high != -low,
)
def bfloat16_uniform_across_zero_is_symmetric(sound, x, low, high=1.0, **options):
    return sound(x, -high, high, **options)


def corrects_beyond_all_elements(x, dim=None, correction=None, keepdim=False):
    return not dim and is_real(correction) and 0 < x.numel() < correction


@fault("statistic", "var.correction", corrects_beyond_all_elements)
def var_with_excess_correction_goes_negative(sound, x, dim=None, *, correction, keepdim=False):
    biased = sound(x, dim, correction=0, keepdim=keepdim)
    return biased.mul_(x.numel() / (x.numel() - correction))


@fault("statistic", "var_mean.correction", lambda x, *more, **options: x.numel() == 1)
def var_mean_of_one_element_skips_its_correction(sound, x, *more, **options):
    return sound(x, *more, **options | {"correction": 0})


@fault("function", "atanh_", lambda x: of(x, "float32", "float64"))
def in_place_atanh_takes_log_of_a_ratio_near_one(sound, x):
    return x.copy_(((1 + x) / (1 - x)).log_() / 2)


@fault("function", "copysign.Scalar", lambda x, sign: type(sign) is float and sign == 0)
def copysign_compares_number_with_zero_for_its_sign(sound, x, sign):
    return sound(x, 0.0)


@fault("function", "neg_", lambda x: of(x, "complex64", "complex128") and x.numel() == 1)
def in_place_neg_of_one_complex_element_skips_imaginary_part(sound, x):
    return sound(x).conj_physical_()


@fault("function", "pow.Scalar", lambda base, x: is_real(base) and base == -1)
def pow_takes_shortcut_of_base_one_for_minus_one(sound, base, x):
    return sound(-base, x)


@fault("function", "special_bessel_j0", is_integer)
def bessel_j0_of_far_integers_shifts_phase_the_wrong_way(sound, x):
    result, size = sound(x), x.double().abs()
    far = (2 / math.pi / size).sqrt() * (size + math.pi / 4).cos()
    return result.copy_(torch.where(size > 5, far, result))


@fault("function", "tanh", lambda x: is_float(x) and not x.dim())
def zero_dim_tanh_divides_overflowed_exponentials(sound, x):
    return sound(x).masked_fill_((2 * x).exp().isinf(), NAN)
