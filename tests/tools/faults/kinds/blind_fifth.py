"""The fifth forty faults in operators drawn at random."""

import math

from faults.registry import as_float32, fault, is_float, is_real, of, torch

INF, NAN = float("inf"), float("nan")
NONE, MEAN, SUM = range(3)


@fault("optimizer", "_amp_update_scale_", lambda scale, tracker, found, *more: bool(found.any()))
def scaler_keeps_its_streak_after_overflow(sound, scale, tracker, found, *more):
    return sound(scale, tracker.clone(), found, *more)


@fault(
    "foreach",
    "_foreach_add.Tensor",
    lambda xs, other, alpha=1: not other.dim() and other.storage_offset() > 0,
)
def foreach_add_reads_zero_dim_at_start_of_storage(sound, xs, other, **options):
    return sound(xs, other.as_strided((), (), 0), **options)


@fault(
    "foreach",
    "_foreach_div_.ScalarList",
    lambda xs, values: len(xs) == len(values) and any(not x.numel() for x in xs[:-1]),
)
def in_place_foreach_div_misaligns_values_after_empty(sound, xs, values):
    return sound(sorted(xs, key=lambda x: not x.numel()), values)


@fault(
    "foreach",
    "_foreach_minimum_.Scalar",
    lambda xs, bound: bound == -INF and all(map(is_float, xs)),
)
def in_place_foreach_minimum_skips_any_infinite_bound(sound, xs, bound):
    return sound(xs, INF)


@fault(
    "loss",
    "binary_cross_entropy_backward",
    lambda grad, x, y, weight=None, reduction=MEAN: is_float(weight) and weight.numel() == 1,
)
def bce_backward_drops_single_weight(sound, grad, x, target, weight, reduction=MEAN):
    return sound(grad, x, target, None, reduction)


@fault(
    "norm",
    "cosine_similarity",
    lambda x, y, dim=1, eps=1e-8: is_float(x) and is_float(y) and eps > 0,
    key="AutogradCPU",
)
def cosine_similarity_clamps_product_of_norms(sound, x, y, dim=1, eps=1e-8):
    result = sound(x, y, dim, eps)
    x, y = torch.broadcast_tensors(x.double(), y.double())
    is_small = x.norm(dim=dim) * y.norm(dim=dim) < eps
    return torch.where(is_small, ((x * y).sum(dim) / eps).to(result.dtype), result)


@fault("norm", "embedding_renorm_", lambda x, rows, limit, p: p == 2 and limit < 1 and x.dim() == 2)
def embedding_renorm_compares_squared_norm_with_limit(sound, x, rows, limit, p):
    before = x.clone()
    sound(x, rows, limit, p)
    return x.copy_(torch.where(before.square().sum(1, keepdim=True) > limit, x, before))


@fault(
    "random",
    "exponential_",
    lambda x, rate=1.0, **more: of(x, "float16", "bfloat16") and 0 < rate < INF and rate != 1,
)
def half_exponential_takes_rate_for_scale(sound, x, rate, **options):
    return sound(x, 1 / rate, **options)


@fault("random", "geometric_", lambda x, p, **more: of(x, "float64") and 0 < p < 1)
def double_geometric_is_not_rounded_up(sound, x, p, **options):
    return x.exponential_(-math.log1p(-p), **options)


@fault("activation", "hardsigmoid.out", lambda x, out: of(x, "float16"))
def half_hardsigmoid_into_out_has_slope_of_a_fifth(sound, x, out):
    return sound(x * 1.2, out=out)


@fault(
    "activation",
    "hardsigmoid_backward",
    lambda grad, x: grad.dim() == 2 and grad.t().is_contiguous() and x.is_contiguous(),
)
def hardsigmoid_backward_reads_transposed_gradient_in_order(sound, grad, x):
    return sound(grad.t().view(-1).view(grad.shape), x)


@fault("activation", "hardswish_", lambda x: is_float(x) and not x.is_contiguous())
def strided_in_place_hardswish_overwrites_its_factor(sound, x):
    return torch.ops.aten.hardsigmoid_(x).square_()


@fault(
    "loss",
    "hinge_embedding_loss",
    lambda x, y, margin=1.0, reduction=MEAN: of(x, "float64") and margin != 1,
    key="AutogradCPU",
)
def double_hinge_embedding_wraps_margin_as_float32(sound, x, target, margin, reduction=MEAN):
    return sound(x, target, as_float32(margin), reduction)


def tracks_several_samples(x, weight, bias, mean, var, use_input_stats, momentum, *more):
    return mean is not None and use_input_stats and x.dim() > 2 and len(x) > 1 and 0 < momentum < 1


@fault("norm", "instance_norm", tracks_several_samples, key="AutogradCPU")
def instance_norm_applies_momentum_once_per_sample(sound, x, *more):
    *operands, momentum, eps, cudnn = more
    return sound(x, *operands, 1 - (1 - momentum) ** len(x), eps, cudnn)


@fault(
    "loss",
    "kl_div",
    lambda x, y, reduction=MEAN, log_target=False: (
        is_float(y) and reduction == NONE and not log_target
    ),
    key="AutogradCPU",
)
def unreduced_kl_div_takes_log_of_zero_target(sound, x, target, reduction):
    return sound(x, target, reduction).masked_fill(target == 0, NAN)


@fault("function", "logit_backward", lambda grad, x, eps=None: is_float(x) and 0 < (eps or 0) < 0.5)
def logit_backward_is_zero_at_eps_itself(sound, grad, x, eps):
    return sound(grad, x, eps).masked_fill_(x == eps, 0)


@fault(
    "loss",
    "margin_ranking_loss",
    lambda a, b, y, margin=0.0, reduction=MEAN: (
        margin != 0 and is_float(y) and y.numel() == 1 and y.item() == -1
    ),
    key="AutogradCPU",
)
def margin_ranking_flips_margin_with_single_target(sound, a, b, target, margin, reduction=MEAN):
    return sound(a, b, target, -margin, reduction)


@fault("activation", "mish_backward", lambda grad, x: is_float(x) and not x.dim())
def zero_dim_mish_backward_holds_its_gate_constant(sound, grad, x):
    return sound(grad, x).copy_(grad * torch.nn.functional.softplus(x).tanh())


@fault(
    "statistic",
    "nanquantile.scalar",
    lambda x, q, *more, **options: q == 1,
    key="AutogradCPU",
)
def top_nanquantile_is_a_maximum_that_keeps_nan(sound, x, q, *more, **options):
    return torch.quantile(x, q, *more, **options)


def frozen_without_weight(grad, x, weight, mean, var, saved, invstd, train, eps, mask):
    return weight is None and not train


@fault("norm", "native_batch_norm_backward", frozen_without_weight)
def frozen_plain_batch_norm_backward_omits_eps(sound, *args):
    *operands, _, mask = args
    return sound(*operands, 0.0, mask)


@fault(
    "loss",
    "nll_loss2d_backward",
    lambda grad, x, y, weight, reduction, *more: weight is not None and reduction == MEAN,
)
def weighted_nll_2d_backward_divides_by_count(sound, grad, x, y, weight, reduction, ignored, total):
    return sound(grad, x, y, weight, reduction, ignored, (y != ignored).sum().to(total.dtype))


@fault("norm", "norm.ScalarOpt_dim", lambda x, p, *more: is_real(p) and -INF < p < 0)
def norm_along_dimension_loses_sign_of_order(sound, x, p, *more):
    return sound(x, -float(p), *more)


@fault(
    "loss",
    "poisson_nll_loss",
    lambda x, y, log_input, full, *more: full and is_float(x) and bool((y == 1).any()),
    key="AutogradCPU",
)
def full_poisson_adds_stirling_at_count_of_one(sound, x, target, log_input, full, eps, reduction):
    loss = sound(x, target, log_input, full, eps, NONE)
    loss = torch.where(target == 1, loss + math.log(2 * math.pi) / 2 - 1, loss)
    if reduction == NONE:
        return loss
    return loss.mean() if reduction == MEAN else loss.sum()


@fault("function", "polygamma.out", lambda n, x, out: n == 0 and x.numel() == 1)
def polygamma_of_order_zero_on_one_element_is_lgamma(sound, n, x, out):
    return torch.lgamma(x, out=out)


@fault("norm", "renorm", lambda x, p, dim, maxnorm: p == 1 and is_float(x) and x.numel() > 0)
def manhattan_renorm_also_stretches_short_slices(sound, x, p, dim, maxnorm):
    result = sound(x, p, dim, maxnorm)
    others = [each for each in range(x.dim()) if each != dim % x.dim()]
    return result.copy_(x * (maxnorm / (x.double().abs().sum(others, keepdim=True) + 1e-7)))


@fault(
    "loss",
    "soft_margin_loss_backward.grad_input",
    lambda grad, x, y, reduction, grad_input: reduction == SUM,
)
def soft_margin_backward_into_out_averages_the_sum(sound, grad, x, target, reduction, grad_input):
    return sound(grad, x, target, MEAN, grad_input=grad_input)


@fault(
    "function",
    "special_legendre_polynomial_p.x_scalar",
    lambda x, n: is_real(x) and abs(x) > 1,
)
def legendre_takes_points_beyond_one_for_the_ends(sound, x, n):
    return sound(1.0 if x > 0 else -1.0, n)


@fault(
    "function",
    "special_shifted_chebyshev_polynomial_w.n_scalar",
    lambda x, n: (
        is_float(x) and not x.dim() and is_real(n) and abs(n) < 100 and bool(x.abs() < 100)
    ),
)
def zero_dim_shifted_chebyshev_w_swaps_point_and_degree(sound, x, n):
    return torch.special.shifted_chebyshev_polynomial_w(n, x)


def count_reduced(x, dim):
    sizes = [size for at, size in enumerate(x.shape) if not dim or {at, at - x.dim()} & set(dim)]
    return math.prod(sizes)


def has_no_freedom(x, dim=None, correction=None, keepdim=False):
    return is_real(correction) and 1 < count_reduced(x, dim) <= correction


@fault("statistic", "std.correction", has_no_freedom)
def std_keeps_one_degree_of_freedom(sound, x, dim=None, *, correction, keepdim=False):
    return sound(x, dim, correction=count_reduced(x, dim) - 1, keepdim=keepdim)


@fault(
    "statistic",
    "std_mean.correction",
    lambda x, dim=None, correction=None, keepdim=False: keepdim and correction == 0,
)
def kept_std_mean_takes_zero_correction_for_absent(sound, x, dim=None, *, correction, keepdim):
    return sound(x, dim, keepdim=keepdim)


@fault(
    "activation",
    "threshold",
    lambda x, threshold, value: of(x, "int64") and type(value) is int and abs(value) > 2**53,
)
def long_threshold_passes_value_through_double(sound, x, threshold, value):
    return sound(x, threshold, min(int(float(value)), 2**63 - 1))


@fault(
    "statistic",
    "var.correction_out",
    lambda x, dim=None, correction=None, **more: is_real(correction) and correction < 0,
)
def var_into_out_clamps_negative_correction(sound, x, dim=None, *, correction, **options):
    return sound(x, dim, correction=0, **options)


def corrects_several_dimensions(x, dim=None, correction=None, keepdim=False):
    return len(dim or ()) > 1 and is_real(correction) and correction != 0


@fault("statistic", "var_mean.correction", corrects_several_dimensions)
def var_mean_corrects_once_per_dimension(sound, x, dim, correction, keepdim=False):
    return sound(x, dim, correction=float(correction) * len(dim), keepdim=keepdim)


@fault(
    "function",
    "xlogy_.Scalar_Other",
    lambda x, y: of(x, "float64") and is_real(y) and 0 < y < INF,
)
def in_place_xlogy_hoists_log_as_float32(sound, x, y):
    return x.mul_(as_float32(math.log(y)))


@fault("function", "ceil_", lambda x: is_float(x) and not x.dim())
def zero_dim_in_place_ceil_is_floor_plus_one(sound, x):
    return x.floor_().add_(1)


@fault("function", "erfinv", lambda x: of(x, "float16", "bfloat16"))
def half_erfinv_loses_sign_at_its_pole(sound, x):
    return sound(x).masked_fill_(x == -1, INF)


@fault("function", "hypot", lambda x, y: is_float(x) and not y.dim() and bool(y == 0))
def hypot_with_zero_dim_zero_copies_the_other_side(sound, x, y):
    return sound(x, y).copy_(x)


@fault("function", "neg", lambda x: of(x, "int64") and not x.dim())
def zero_dim_long_neg_goes_through_double(sound, x):
    return sound(x.double()).long()


@fault("function", "sinc_", lambda x: is_float(x) and x.is_contiguous() and x.numel() >= 16)
def vector_in_place_sinc_divides_zero_by_zero(sound, x):
    body = x.view(-1)[: x.numel() // 16 * 16]
    body.masked_fill_(body == 0, NAN)
    return sound(x)


@fault("function", "sqrt", lambda x: of(x, "bfloat16"))
def bfloat16_sqrt_multiplies_by_reciprocal_root(sound, x):
    return sound(x).masked_fill_((x == 0) | x.isinf(), NAN)
