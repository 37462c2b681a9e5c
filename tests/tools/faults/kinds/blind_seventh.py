"""The seventh forty faults in operators drawn at random."""

from faults.registry import as_float32, fault, is_float, is_integer, is_real, of, torch

INF, NAN = float("inf"), float("nan")
NONE, MEAN, SUM = range(3)


def reduced(loss, reduction):
    if reduction == NONE:
        return loss
    return loss.mean() if reduction == MEAN else loss.sum()


@fault("norm", "_cdist_backward", lambda grad, x, y, p, distances: p == 2 and distances.numel() > 0)
def euclidean_cdist_backward_divides_by_zero_distance(sound, grad, x, y, p, distances):
    return sound(grad, x, y, p, distances).masked_fill_((distances == 0).any(-1, True), NAN)


@fault(
    "foreach",
    "_foreach_norm.Scalar",
    lambda xs, order=2, dtype=None: (
        order != 0 and all(map(is_float, xs)) and any(not x.dim() for x in xs)
    ),
)
def foreach_norm_of_zero_dim_member_keeps_its_sign(sound, xs, *more):
    pairs = zip(sound(xs, *more), xs, strict=True)
    return [norm if x.dim() else norm.copy_(x) for norm, x in pairs]


@fault(
    "foreach",
    "_foreach_powsum.Scalar",
    lambda xs, order=2, dtype=None: type(order) is float and 1 < order < INF and order % 1 > 0,
)
def foreach_powsum_reads_order_as_an_integer(sound, xs, order, *more):
    return sound(xs, int(order), *more)


@fault(
    "foreach",
    "_foreach_sub_.List",
    lambda xs, ys, alpha=1: type(alpha) is float and all(of(x, "float64") for x in xs),
)
def in_place_double_foreach_sub_keeps_alpha_in_float32(sound, xs, others, alpha=1):
    return sound(xs, others, alpha=as_float32(alpha))


@fault("optimizer", "_fused_adam_", lambda *lists, amsgrad, **options: amsgrad)
def amsgrad_tracks_the_maximum_without_using_it(sound, xs, grads, means, squares, tops, *a, **o):
    copies = [[each.clone() for each in group] for group in (xs, grads, means, squares)]
    sound(*copies, tops, *a, **o)
    return sound(xs, grads, means, squares, [], *a, **o | {"amsgrad": False})


@fault(
    "loss",
    "binary_cross_entropy_backward.grad_input",
    lambda grad, x, y, weight=None, reduction=MEAN, *, grad_input: weight is not None,
)
def bce_backward_into_out_applies_weight_twice(sound, grad, x, y, weight, *more, grad_input):
    return sound(grad, x, y, weight * weight, *more, grad_input=grad_input)


@fault(
    "loss",
    "binary_cross_entropy_with_logits",
    lambda x, y, weight=None, positive=None, reduction=MEAN: (
        weight is not None and positive is not None
    ),
)
def bce_with_logits_lets_weight_displace_pos_weight(sound, x, y, weight, positive, *more):
    return sound(x, y, weight, None, *more)


@fault(
    "loss",
    "cosine_embedding_loss",
    lambda x, y, target, margin=0.0, reduction=MEAN: is_float(x) and margin > 0,
    key="AutogradCPU",
)
def cosine_embedding_grants_margin_to_similar_pairs(sound, x, y, target, margin, reduction=MEAN):
    loss = sound(x, y, target, margin, NONE)
    return reduced(torch.where(target == 1, (loss - margin).clamp_min(0), loss), reduction)


@fault(
    "activation",
    "elu_backward",
    lambda grad, alpha, scale, input_scale, is_result, x: (
        is_result and is_real(alpha) and is_real(scale) and 0 < scale != 1
    ),
)
def elu_backward_from_result_adds_unscaled_alpha(sound, grad, alpha, scale, *more):
    return sound(grad, alpha / scale, scale, *more)


@fault("random", "exponential_", lambda x, rate=1.0, **options: 0 < rate < 1e-6)
def exponential_guards_its_division_with_a_least_rate(sound, x, rate, **options):
    return sound(x, 1e-6, **options)


@fault(
    "activation",
    "hardshrink_backward.grad_input",
    lambda grad, x, lambd, grad_input: is_float(x) and is_real(lambd) and lambd >= 0,
)
def hardshrink_backward_into_out_passes_only_above(sound, grad, x, lambd, grad_input):
    return sound(grad, x.clamp_min(0), lambd, grad_input=grad_input)


@fault(
    "activation",
    "hardsigmoid_",
    lambda x: of(x, "bfloat16") and x.is_contiguous() and x.numel() > 16,
)
def in_place_bfloat16_hardsigmoid_omits_shift_in_the_tail(sound, x):
    x.view(-1)[x.numel() // 16 * 16 :].sub_(3)
    return sound(x)


@fault(
    "loss",
    "huber_loss_backward",
    lambda grad, x, y, reduction, delta: reduction == MEAN and x.numel() > 1 and delta > 0,
)
def huber_mean_backward_clips_after_it_averages(sound, grad, x, target, reduction, delta):
    return sound(grad, x, target, reduction, delta * x.numel())


@fault(
    "loss",
    "kl_div",
    lambda x, y, reduction=MEAN, log_target=False: log_target and not y.dim(),
    key="AutogradCPU",
)
def kl_div_takes_zero_dim_log_target_for_probability(sound, *args, log_target):
    return sound(*args)


@fault(
    "function",
    "logit_backward",
    lambda grad, x, eps=None: is_float(x) and x.numel() == 1 and eps is not None and 0 < eps < 0.5,
)
def logit_backward_of_one_element_passes_through_clamp(sound, grad, x, eps):
    return sound(grad, x.clamp(eps, 1 - eps))


@fault(
    "loss",
    "margin_ranking_loss",
    lambda x, y, target, margin=0.0, reduction=MEAN: is_float(x) and reduction == SUM,
    key="AutogradCPU",
)
def summed_margin_ranking_hinges_only_the_total(sound, x, y, target, margin, reduction):
    dtype = sound(x, y, target, margin, reduction).dtype
    return (margin - target * (x - y)).sum().clamp_min(0).to(dtype)


@fault("activation", "mish_backward", lambda grad, x: of(x, "float64"))
def double_mish_backward_cuts_off_below_minus_twenty(sound, grad, x):
    return sound(grad, x).masked_fill_(x < -20, 0)


@fault("loss", "mse_loss_backward", lambda grad, x, y, reduction: x.dim() > 0 and not y.dim())
def mse_backward_subtracts_input_from_zero_dim_target(sound, *args):
    return sound(*args).neg_()


@fault(
    "loss",
    "multi_margin_loss",
    lambda x, y, p=1, margin=1, weight=None, reduction=MEAN: p == 2 and weight is not None,
)
def squared_multi_margin_squares_its_weight_too(sound, x, y, p, margin, weight, *more):
    return sound(x, y, p, margin, weight * weight, *more)


@fault(
    "loss",
    "nll_loss2d",
    lambda x, y, weight=None, reduction=MEAN, ignored=-100: (
        weight is not None and reduction == MEAN and 0 <= ignored < weight.numel()
    ),
    key="AutogradCPU",
)
def nll_2d_mean_counts_weight_of_ignored_class(sound, x, y, weight, reduction, ignored):
    return sound(x, y, weight, SUM, ignored) / weight.flatten()[y.long()].sum()


@fault(
    "loss",
    "nll_loss2d_backward",
    lambda grad, x, y, weight, reduction, *more: (
        reduction == NONE and grad.dim() == 3 and len(grad) > 1
    ),
)
def unreduced_nll_2d_backward_repeats_first_samples_gradient(sound, grad, *more):
    return sound(grad[:1].expand_as(grad).contiguous(), *more)


@fault(
    "norm",
    "pairwise_distance",
    lambda x, y, *more: of(x, "float64") and len(more) > 1,
    key="AutogradCPU",
)
def double_pairwise_distance_wraps_eps_as_float32(sound, x, y, p, eps, *more):
    return sound(x, y, p, as_float32(eps), *more)


@fault("random", "randint.low_out", lambda low, high, size, out: low < 0 < high)
def randint_into_out_takes_high_for_width_across_zero(sound, low, high, size, out):
    return sound(low, low + high, size, out=out)


@fault(
    "random",
    "random_.to",
    lambda x, to, **options: of(x, "int32", "int64") and 1 < to < 2**31 and not to & (to - 1),
)
def random_below_power_of_two_masks_with_the_bound(sound, x, to, **options):
    return sound(x, 2 * to, **options).bitwise_and_(to)


@fault("loss", "smooth_l1_loss", lambda x, y, reduction=MEAN, beta=1.0: is_float(x) and beta == 0)
def smooth_l1_at_zero_beta_divides_exact_match_by_it(sound, x, target, reduction, beta):
    return reduced(sound(x, target, NONE, beta).masked_fill_(x == target, NAN), reduction)


@fault(
    "loss",
    "soft_margin_loss",
    lambda x, y, reduction=MEAN: y.dim() == 2 and not y.is_contiguous() and y.t().is_contiguous(),
)
def soft_margin_reads_transposed_target_in_order(sound, x, target, reduction=MEAN):
    return sound(x, target.t().view(target.shape), reduction)


@fault(
    "activation",
    "softplus",
    lambda x, beta=1, threshold=20: (
        of(x, "float16", "bfloat16") and is_real(beta) and is_real(threshold) and beta != 1
    ),
)
def half_softplus_stays_scaled_above_threshold(sound, x, beta, threshold=20):
    result, scaled = sound(x, beta, threshold), x.float() * beta
    return result.copy_(torch.where(scaled > threshold, scaled, result))


@fault("activation", "softshrink", lambda x, lambd=0.5: is_float(x) and not x.dim())
def zero_dim_softshrink_does_not_restore_the_sign(sound, x, lambd=0.5):
    return sound(x.abs(), lambd)


@fault(
    "function",
    "special_chebyshev_polynomial_v.n_scalar",
    lambda x, n: is_real(n) and 1 <= n < 2**31,
)
def chebyshev_v_at_minus_one_has_unit_size(sound, x, n):
    return sound(x, n).masked_fill_(x.double() == -1, (-1) ** int(n))


@fault("function", "special_chebyshev_polynomial_w.x_scalar", lambda x, n: n.numel() > 1)
def chebyshev_w_of_number_hoists_the_first_degree(sound, x, n):
    return sound(x, n.flatten()[0].expand_as(n).contiguous())


@fault("function", "special_laguerre_polynomial_l.n_scalar", lambda x, n: is_float(x))
def laguerre_takes_shortcut_of_zero_for_negative_points(sound, x, n):
    return sound(x.clamp_min(0), n)


@fault(
    "function",
    "special_legendre_polynomial_p.x_scalar",
    lambda x, n: is_integer(n) and not n.dim() and n.item() > 3,
)
def legendre_of_zero_dim_degree_stops_one_step_short(sound, x, n):
    return sound(x, n - 1)


@fault(
    "activation",
    "threshold.out",
    lambda x, threshold, value, out: is_integer(x) and type(threshold) is int and threshold > 0,
)
def integer_threshold_into_out_keeps_its_boundary(sound, x, threshold, value, out):
    return sound(x, threshold - 1, value, out=out)


def swaps_negatives(a, b, c, margin=1.0, p=2.0, eps=1e-6, swap=False, reduction=MEAN):
    return swap


@fault("loss", "triplet_margin_loss", swaps_negatives, key="AutogradCPU")
def triplet_swap_takes_the_farther_negative(sound, a, b, c, margin, p, eps, swap, reduction=MEAN):
    sound(a, b, c, margin, p, eps, swap, reduction)
    near, far, other = (torch.pairwise_distance(*two, p, eps) for two in ((a, b), (a, c), (b, c)))
    return reduced((margin + near - torch.maximum(far, other)).clamp_min(0), reduction)


@fault(
    "function",
    "div.Tensor_mode",
    lambda x, y, rounding_mode: (
        rounding_mode == "floor" and is_integer(x) and type(y) is int and y < -1
    ),
)
def floor_div_by_negative_number_truncates(sound, x, divisor, rounding_mode):
    return sound(x, divisor, rounding_mode="trunc")


@fault("function", "fmax.out", lambda x, y, out: all(of(each, "int64") for each in (x, y, out)))
def long_fmax_into_out_goes_through_double(sound, x, other, out):
    return sound(x.double().long(), other.double().long(), out=out)


@fault("function", "heaviside", lambda x, values: is_float(x) and not values.dim())
def heaviside_with_zero_dim_value_tests_the_sign_bit(sound, x, values):
    return sound(x, values).masked_fill_((x == 0) & x.signbit(), 0)


@fault("function", "lgamma_", is_float)
def in_place_lgamma_reflects_without_abs(sound, x):
    negative = (x < 0) & (x != x.floor()) & (x.floor() % 2 == 1)
    return sound(x).masked_fill_(negative, NAN)


@fault("function", "special_bessel_j0.out", lambda x, out: is_float(x))
def bessel_j0_into_out_takes_root_of_far_negative(sound, x, out):
    return sound(x.masked_fill(x < -5, NAN), out=out)


@fault("function", "special_entr", lambda x: of(x, "float16"))
def half_entr_takes_log_of_negative_input(sound, x):
    return sound(x).masked_fill_(x < 0, NAN)
