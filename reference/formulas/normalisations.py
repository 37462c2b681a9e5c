"""Layer, RMS, group, instance and batch norms."""

import math
from collections.abc import Sequence
from functools import partial

from zerodim.reference.formulas.arrays import (
    Array,
    Dims,
    NoFormula,
    each,
    mean,
    square,
    total,
    variance,
)
from zerodim.reference.formulas.functions import sqrt
from zerodim.reference.formulas.intervals import Interval, hull
from zerodim.reference.formulas.table import Over, Result, Written, declare
from zerodim.reference.numeric.formats import SINGLE
from zerodim.reference.rules import Rule, documented

NORMALISATION = Rule(
    "formula.normalisation",
    "A normalisation subtracts the mean, divides by the root of eps plus the biased variance, and "
    "applies its weight and bias. In training, a running statistic moves by `momentum` towards "
    "the mean, or the unbiased variance, of the batch. In evaluation, the backward operators of "
    "a batch norm give the gradient times the derivative of that.",
    documented("The pages of torch.nn.LayerNorm, RMSNorm, GroupNorm and BatchNorm1d."),
)

Values = Sequence[Interval]
Optional = Array | None


def _scale(spread: Interval, eps: float) -> Interval:
    return 1 / sqrt(spread + eps)


def _standardised(input: Array, dims: Dims, eps: float) -> tuple[Array, Values, Values]:
    """With the mean and the reciprocal deviation of each slice."""
    centres, scales = [], []

    def standardised(numbers: list[Interval]) -> Values:
        centres.append(centre := mean(numbers))
        scales.append(scale := _scale(variance(numbers), eps))
        # A kernel may subtract after it has scaled, which cancels more.
        return [x * scale - centre * scale for x in numbers]

    return input.along(dims, standardised), centres, scales


def _affine(input: Array, weight: Optional, bias: Optional) -> Array:
    input = each(Interval.__mul__, input, weight) if weight else input
    return each(Interval.__add__, input, bias) if bias else input


def _by_channel(array: Optional, input: Array) -> Optional:
    if len(input.shape) < 2 or (array and len(array.items) != input.shape[1]):
        raise NoFormula
    return array and Array((input.shape[1], *[1] * len(input.shape[2:])), array.items)


def _last(count: Sequence[int] | int) -> range:
    return range(-(1 if isinstance(count, int) else len(count)), 0)


def layer_norm(
    input: Array,
    normalized_shape: Sequence[int],
    weight: Optional = None,
    bias: Optional = None,
    eps: float = 1e-5,
    **_: object,
) -> Result:
    result, centres, scales = _standardised(input, _last(normalized_shape), eps)
    return _affine(result, weight, bias), centres, scales


def rms_norm(
    input: Array, normalized_shape: Sequence[int], weight: Optional = None, eps: float | None = None
) -> Result:
    scales = []

    def scaled(numbers: list[Interval]) -> Values:
        spread = mean(list(map(square, numbers)))
        # The default is the epsilon of the dtype, or of the precision that it is computed in.
        defaults = spread.form.epsilon, min(spread.form.epsilon, SINGLE.epsilon)
        scales.append(hull(_scale(spread, own) for own in (defaults if eps is None else [eps])))
        return [x * scales[-1] for x in numbers]

    return _affine(input.along(_last(normalized_shape), scaled), weight, None), scales


def group_norm(
    input: Array,
    num_groups: int = 0,
    group: int = 0,
    weight: Optional = None,
    bias: Optional = None,
    eps: float = 1e-5,
    **sizes: int,
) -> Result:
    weight, bias = _by_channel(weight, input), _by_channel(bias, input)
    own = {"N": input.shape[0], "C": input.shape[1], "HxW": math.prod(input.shape[2:])}
    count = input.shape[0] * (num_groups or group)
    if count <= 0 or any(sizes.get(name, size) != size for name, size in own.items()):
        raise NoFormula
    grouped = Array((count, len(input.items) // count), input.items)
    result, centres, scales = _standardised(grouped, 1, eps)
    return _affine(Array(input.shape, result.items), weight, bias), centres, scales


def _all_but_channels(input: Array) -> list[int]:
    return [0, *range(2, len(input.shape))]


def _moved(running: Optional, statistics: Values, momentum: float) -> Values:
    if running is None or len(running.items) != len(statistics):
        return []
    pairs = zip(running.items, statistics, strict=True)
    return [(1 - old.of(momentum)) * old + momentum * new for old, new in pairs]


def batch_norm(
    input: Array,
    weight: Optional = None,
    bias: Optional = None,
    running_mean: Optional = None,
    running_var: Optional = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
    **_: object,
) -> Written:
    weight, bias = _by_channel(weight, input), _by_channel(bias, input)
    if not training:
        centres, spreads = _by_channel(running_mean, input), _by_channel(running_var, input)
        if centres is None or spreads is None:
            raise NoFormula
        scales = each(lambda spread: _scale(spread, eps), spreads)
        result = each(lambda x, centre, scale: x * scale - centre * scale, input, centres, scales)
        return Written((_affine(result, weight, bias), centres.items, scales.items), {})
    result, means, reciprocals = _standardised(input, _all_but_channels(input), eps)
    statistics = update_statistics(input, running_mean, running_var, momentum)
    return Written((_affine(result, weight, bias), means, reciprocals), statistics.operands)


def update_statistics(
    input: Array, running_mean: Optional, running_var: Optional, momentum: float
) -> Written:
    _by_channel(None, input)
    channels = input.slices(_all_but_channels(input))
    means, unbiased = list(map(mean, channels)), [variance(own, 1) for own in channels]
    running = {
        "running_mean": _moved(running_mean, means, momentum),
        "running_var": _moved(running_var, unbiased, momentum),
    }
    return Written((means, list(map(variance, channels))), running)


def instance_norm(
    input: Array,
    weight: Optional,
    bias: Optional,
    running_mean: Optional,
    running_var: Optional,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    **_: object,
) -> Written:
    if not use_input_stats:
        return batch_norm(input, weight, bias, running_mean, running_var, eps=eps)
    if len(input.shape) < 3:
        raise NoFormula
    inner, count = range(2, len(input.shape)), input.shape[1]
    result, means, _scales = _standardised(input, inner, eps)
    unbiased = [variance(own, 1) for own in input.slices(inner)]
    running = {
        name: _moved(old, [mean(new[channel::count]) for channel in range(count)], momentum)
        for name, old, new in (
            ("running_mean", running_mean, means),
            ("running_var", running_var, unbiased),
        )
    }
    affine = _affine(result, _by_channel(weight, input), _by_channel(bias, input))
    return Written((affine,), running)


def batch_norm_backward(
    input: Array,
    weight: Optional,
    running_mean: Optional,
    running_var: Optional,
    eps: float,
    grad_output: Array,
    train: bool = False,
    update: bool = False,
    **others: object,
) -> Result:
    """In evaluation. Training takes the saved statistics, and so has no use for `eps`."""
    grad, weight = grad_output, _by_channel(weight, input)
    centres, spreads = _by_channel(running_mean, input), _by_channel(running_var, input)
    is_saved = any(isinstance(given, Array) and given.items for given in others.values())
    if train or update or is_saved or not (centres and spreads and input.items):
        raise NoFormula
    if grad.shape != input.shape:
        raise NoFormula
    scaled = each(lambda own, spread: own * _scale(spread, eps), grad, spreads)
    by_weight = each(lambda own, x, centre: own * (x - centre), scaled, input, centres)
    of_weight, of_bias = (own.reduced(_all_but_channels(input), total) for own in (by_weight, grad))
    return _affine(scaled, weight, None), of_weight.items, of_bias.items


def by_statistics(
    input: Array, weight: Optional, bias: Optional, mean: Array, invstd: Array, eps: float
) -> Array:
    centres, scales = _by_channel(mean, input), _by_channel(invstd, input)
    assert centres and scales
    result = each(lambda x, centre, scale: x * scale - centre * scale, input, centres, scales)
    return _affine(result, _by_channel(weight, input), _by_channel(bias, input))


def gathered_statistics(
    input: Array,
    mean: Array,
    invstd: Array,
    running_mean: Optional,
    running_var: Optional,
    momentum: float,
    eps: float,
    count: int = 0,
    counts: Optional = None,
) -> Written:
    """Of a batch whose parts have these statistics, one in each row."""
    if not (len(mean.shape) == 2 and mean.shape == invstd.shape and mean.items):
        raise NoFormula
    sizes = counts.items if counts else [mean.items[0].of(count)] * mean.shape[0]
    if len(sizes) != mean.shape[0] or not all(
        size.value >= 2 and size.value % 1 == 0 for size in sizes
    ):
        raise NoFormula
    whole, centres, sums = total(sizes), [], []
    for means, scales in zip(mean.slices(0), invstd.slices(0), strict=True):
        centres.append(centre := total(list(map(Interval.__mul__, means, sizes))) / whole)
        parts = zip(sizes, means, scales, strict=True)
        sums.append(
            total([n * (1 / square(scale) - eps + square(own - centre)) for n, own, scale in parts])
        )
    running = {
        "running_mean": _moved(running_mean, centres, momentum),
        "running_var": _moved(running_var, [own / (whole - 1) for own in sums], momentum),
    }
    return Written((centres, [_scale(own / whole, eps) for own in sums]), running)


def statistics_of(input: Array, eps: float) -> Result:
    _by_channel(None, input)
    _, centres, scales = _standardised(input, _all_but_channels(input), eps)
    return centres, scales


declare(
    NORMALISATION,
    Over.ARRAYS,
    {
        "batch_norm native_batch_norm _native_batch_norm_legit _batch_norm_impl_index": batch_norm,
        "_native_batch_norm_legit_no_training _batch_norm_no_update": batch_norm,
        "_batch_norm_with_update": partial(batch_norm, training=True),
        "batch_norm_backward native_batch_norm_backward": batch_norm_backward,
        "_batch_norm_impl_index_backward": batch_norm_backward,
        "batch_norm_elemt": by_statistics,
        "batch_norm_gather_stats batch_norm_gather_stats_with_counts": gathered_statistics,
        "batch_norm_stats": statistics_of,
        "batch_norm_update_stats": update_statistics,
        "group_norm native_group_norm": group_norm,
        "instance_norm": instance_norm,
        "layer_norm native_layer_norm": layer_norm,
        "rms_norm _fused_rms_norm": rms_norm,
    },
)
