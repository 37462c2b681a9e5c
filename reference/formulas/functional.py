"""The functions of torch.nn.functional that no one operator stands behind."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from zerodim.reference.formulas import losses
from zerodim.reference.formulas.activations import log_sigmoid
from zerodim.reference.formulas.arrays import (
    Array,
    Dims,
    NoFormula,
    each,
    mean,
    norm,
    power,
    single,
    square,
    total,
)
from zerodim.reference.formulas.elementary import COMPOSED
from zerodim.reference.formulas.functions import log, tanh
from zerodim.reference.formulas.intervals import Interval, greatest, hull
from zerodim.reference.formulas.table import Over, declare
from zerodim.reference.rules import Rule, documented

FUNCTION = Rule(
    "formula.function",
    "A function of torch.nn.functional that is made of several operators gives what its documented "
    "formula may give. The mean of a weighted l1, mse or Huber loss may be over the elements or "
    "over the weights.",
    documented("The page of each function. Those of the three losses do not say which mean it is."),
)

Values = Sequence[Interval]


def _reduced(terms: Array, reduction: str) -> Array:
    return (
        terms
        if reduction == "none"
        else terms.reduced(None, mean if reduction == "mean" else total)
    )


def weighted(
    loss: Callable[..., Array],
    input: Array,
    target: Array,
    weight: Array,
    reduction: str,
    **options: float,
) -> Array:
    if not input.shape == target.shape == weight.shape:
        raise NoFormula
    terms = each(Interval.__mul__, loss(input, target, losses.NONE, **options), weight)
    if reduction == "mean":
        return single(hull((mean(terms.items), total(terms.items) / total(weight.items))))
    return _reduced(terms, reduction)


def batch_kl_div(input: Array, target: Array, reduction: str, log_target: bool) -> Array:
    (whole,) = losses.kl_div(input, target, losses.SUM, log_target).items
    return single(whole / input.shape[0] if input.shape else whole)


def gaussian_nll(
    input: Array, target: Array, var: Array | float, full: bool, eps: float, reduction: str
) -> Array:
    def loss(x: Interval, y: Interval, spread: Interval) -> Interval:
        spread = greatest([spread, spread.of(eps)])
        plain = 0.5 * (log(spread) + square(x - y) / spread)
        return plain + 0.5 * math.log(2 * math.pi) if full else plain

    if not isinstance(var, Array):
        var = Array(input.shape, [Interval.rounded(var, x.form) for x in input.items])
    elif var.shape == input.shape[:-1] != input.shape:
        var = Array((*var.shape, 1), var.items)
    return _reduced(each(loss, input, target, var), reduction)


def multilabel_soft_margin(
    input: Array, target: Array, weight: Array | None, reduction: str
) -> Array:
    terms = each(lambda x, y: -(y * log_sigmoid(x) + (1 - y) * log_sigmoid(-x)), input, target)
    terms = each(Interval.__mul__, terms, weight) if weight else terms
    if not input.shape or terms.shape != input.shape:
        raise NoFormula
    return _reduced(terms.reduced(-1, mean), reduction)


def normalize(input: Array, p: float, dim: Dims, eps: float) -> Array:
    def unit(numbers: list[Interval]) -> Values:
        length = norm(numbers, p)
        return [x / greatest([length, length.of(eps)]) for x in numbers]

    return input.along(dim, unit)


def local_response_norm(input: Array, size: int, alpha: float, beta: float, k: float) -> Array:
    def damped(channels: list[Interval]) -> Values:
        found = []
        for at, x in enumerate(channels):
            near = channels[max(at - size // 2, 0) : at + (size + 1) // 2]
            base = total(list(map(square, near))) / size * alpha + k
            if not base.low > 0:
                raise NoFormula
            found.append(x / power(base, beta))
        return found

    return input.along(1, damped)


declare(
    FUNCTION,
    Over.ARRAYS,
    {
        "F.gaussian_nll_loss": gaussian_nll,
        "F.huber_loss": partial(weighted, losses.huber),
        "F.kl_div": batch_kl_div,
        "F.l1_loss": partial(weighted, losses.l1),
        "F.local_response_norm": local_response_norm,
        "F.mse_loss": partial(weighted, losses.mse),
        "F.multilabel_soft_margin_loss": multilabel_soft_margin,
        "F.normalize": normalize,
    },
)
declare(
    COMPOSED,
    Over.REALS,
    {"F.softsign": lambda x: x / (abs(x) + 1), "F.tanhshrink": lambda x: x - tanh(x)},
)
